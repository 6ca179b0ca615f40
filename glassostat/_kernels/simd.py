"""Eight-lane SIMD vectors for numba, which LLVM maps to the target's instruction set.

The lasso's loops are too short to benefit from automatic vectorisation. The Python body of each
function is its reference implementation, and runs when the JIT is disabled. Compiled code uses
the lowering that is registered further down.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from .lowering import call_intrinsic, emit_element_pointer, register_lowering

LANE_COUNT = 8
"""The number of lanes in a vector."""

Vector = Any
"""An LLVM vector in compiled code, and a NumPy array of shape (8,) when the JIT is disabled."""

Index = int | np.integer

_INT32 = ir.IntType(32)
_ALIGNMENT_BYTES = 4  # a vector may start at any element of a 32-bit array
_ELEMENT_ARG_TYPES = (types.Array, types.Integer, types.Integer)  # array, row, column


def load_vector(array: np.ndarray, row: Index, column: int) -> Vector:
    """Load array[row, column : column + 8]."""
    return array[row, column + np.arange(LANE_COUNT)]


def load_masked(array: np.ndarray, row: int, column: int) -> Vector:
    """Load array[row, column : column + 8], with zeros in the lanes past the end of the row."""
    entries = array[row, column : column + LANE_COUNT]
    return np.r_[entries, np.zeros(LANE_COUNT - len(entries), array.dtype)]


def store_vector(array: np.ndarray, row: int, column: int, vector: Vector) -> None:
    """Overwrite array[row, column : column + 8]."""
    array[row, column + np.arange(LANE_COUNT)] = vector


def gather_vector(array: np.ndarray, row: int, columns: Vector) -> Vector:
    """Load the entries of a row at eight column indices."""
    return array[row, columns]


def broadcast_entry(array: np.ndarray, row: int, column: int) -> Vector:
    """Load array[row, column] into every lane."""
    return np.full(LANE_COUNT, array[row, column])


def fill_vector(array: np.ndarray, value: float) -> Vector:
    """Return a vector of the dtype of `array`, with `value` in every lane."""
    return np.full(LANE_COUNT, value, array.dtype)


def find_lanes_below(count: Index) -> Vector:
    """Return a mask of the first `count` lanes."""
    return np.arange(LANE_COUNT) < count


def select_lanes(mask: Vector, if_true: Vector, if_false: Vector) -> Vector:
    """Return `if_true` in the lanes where `mask` is set, and `if_false` in the others."""
    return np.where(mask, if_true, if_false)


def select_min(left: Vector, right: Vector) -> Vector:
    """Return the elementwise minimum."""
    return np.minimum(left, right)


def select_max(left: Vector, right: Vector) -> Vector:
    """Return the elementwise maximum."""
    return np.maximum(left, right)


def reduce_sum(vector: Vector) -> float:
    """Return the sum of the lanes."""
    return vector.sum()


def reduce_min(vector: Vector) -> float:
    """Return the minimum of the lanes."""
    return vector.min()


def to_bitmask(mask: Vector) -> int:
    """Pack a boolean vector into an integer, whose least significant bit is the first lane."""
    return int(np.packbits(mask, bitorder="little")[0])


def count_bits(number: Index) -> int:
    """Return the number of set bits of a non-negative integer."""
    return int(number).bit_count()


def transpose_tile(
    source: np.ndarray, row: int, column: int, target: np.ndarray, top: int, left: int
) -> None:
    """Copy the 8×8 tile at source[row, column], transposed, to target[top, left]."""
    tile = source[row : row + LANE_COUNT, column : column + LANE_COUNT].copy()
    target[top : top + LANE_COUNT, left : left + LANE_COUNT] = tile.T


class _VectorType(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        lane_type = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(lane_type, LANE_COUNT))


def _emit_vector_pointer(context: Any, builder: Any, arg_types: Any, args: Any) -> Any:
    """Return a pointer to the vector at array[row, column], where `args` start with those."""
    pointer = emit_element_pointer(context, builder, arg_types, args)
    # Explicitly vectorised code gains nothing from loop unrolling, which is slow to compile.
    builder.function.attributes.add("optsize")
    return builder.bitcast(pointer, ir.VectorType(pointer.type.pointee, LANE_COUNT).as_pointer())


def _emit_shuffle(builder: Any, first: Any, second: Any, lane_indices: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INT32, LANE_COUNT), lane_indices)
    return builder.shuffle_vector(first, second, mask)


def _cast_to_vector(
    context: Any, builder: Any, value: Any, value_type: Any, vector_type: _VectorType
) -> Any:
    """Broadcast a scalar to `vector_type`, or convert a vector to its precision."""
    llvm_type = context.get_value_type(vector_type)
    if isinstance(value_type, _VectorType):
        convert = builder.fpext if value_type.dtype == types.float32 else builder.fptrunc
        return convert(value, llvm_type)  # a no-op if the types are equal
    scalar = context.cast(builder, value, value_type, vector_type.dtype)
    vector = builder.insert_element(ir.Constant(llvm_type, None), scalar, _INT32(0))
    return _emit_shuffle(builder, vector, vector, [0] * LANE_COUNT)


def _emit_lane_mask(context: Any, builder: Any, count: Any, count_type: Any) -> Any:
    limits = _cast_to_vector(context, builder, count, count_type, _VectorType(types.int32))
    return builder.icmp_signed("<", ir.Constant(limits.type, list(range(LANE_COUNT))), limits)


@register_lowering(find_lanes_below, lambda count: _VectorType(types.boolean), types.Integer)
def _lower_find_lanes_below(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _emit_lane_mask(context, builder, *args, *signature.args)


@register_lowering(
    load_vector, lambda array, row, column: _VectorType(array.dtype), *_ELEMENT_ARG_TYPES
)
def _lower_load_vector(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = _emit_vector_pointer(context, builder, signature.args, args)
    return builder.load(pointer, align=_ALIGNMENT_BYTES)


@register_lowering(
    load_masked, lambda array, row, column: _VectorType(array.dtype), *_ELEMENT_ARG_TYPES
)
def _lower_load_masked(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array, _, column = args
    array_type, _, _ = signature.args
    shape = context.make_array(array_type)(context, builder, array).shape
    remaining_count = builder.sub(builder.extract_value(shape, 1), column)
    mask = _emit_lane_mask(context, builder, remaining_count, types.intp)
    zeros = ir.Constant(context.get_value_type(signature.return_type), None)
    pointer = _emit_vector_pointer(context, builder, signature.args, args)
    name = f"llvm.masked.load.v{LANE_COUNT}f{signature.return_type.dtype.bitwidth}.p0"
    return call_intrinsic(builder, name, zeros.type, pointer, _INT32(_ALIGNMENT_BYTES), mask, zeros)


@register_lowering(
    store_vector, lambda array, row, column, vector: types.none, *_ELEMENT_ARG_TYPES, _VectorType
)
def _lower_store_vector(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    _, _, _, vector = args
    array_type, _, _, vector_type = signature.args
    vector = _cast_to_vector(context, builder, vector, vector_type, _VectorType(array_type.dtype))
    pointer = _emit_vector_pointer(context, builder, signature.args, args)
    builder.store(vector, pointer, align=_ALIGNMENT_BYTES)
    return context.get_dummy_value()


@register_lowering(
    gather_vector,
    lambda array, row, columns: _VectorType(array.dtype),
    types.Array,
    types.Integer,
    _VectorType,
)
def _lower_gather_vector(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    _, _, columns = args
    row_pointer = emit_element_pointer(context, builder, signature.args, args)
    vector = ir.Constant(context.get_value_type(signature.return_type), None)
    for lane in map(_INT32, range(LANE_COUNT)):
        pointer = builder.gep(row_pointer, [builder.extract_element(columns, lane)])
        vector = builder.insert_element(vector, builder.load(pointer), lane)
    return vector


@register_lowering(
    broadcast_entry, lambda array, row, column: _VectorType(array.dtype), *_ELEMENT_ARG_TYPES
)
def _lower_broadcast_entry(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    entry = builder.load(emit_element_pointer(context, builder, signature.args, args))
    vector_type = signature.return_type
    return _cast_to_vector(context, builder, entry, vector_type.dtype, vector_type)


@register_lowering(
    fill_vector, lambda array, value: _VectorType(array.dtype), types.Array, types.Number
)
def _lower_fill_vector(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    _, value = args
    _, value_type = signature.args
    return _cast_to_vector(context, builder, value, value_type, signature.return_type)


@register_lowering(
    select_lanes, lambda mask, if_true, if_false: if_true, _VectorType, _VectorType, _VectorType
)
def _lower_select_lanes(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.select(*args)


@register_lowering(to_bitmask, lambda mask: types.intp, _VectorType)
def _lower_to_bitmask(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (mask,) = args
    bitmask = builder.bitcast(mask, ir.IntType(LANE_COUNT))
    return builder.zext(bitmask, context.get_value_type(types.intp))


@register_lowering(count_bits, lambda number: number, types.Integer)
def _lower_count_bits(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (number,) = args
    return builder.ctpop(number)


@register_lowering(
    abs, lambda vector: vector if isinstance(vector, _VectorType) else None, _VectorType
)
def _lower_abs(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (vector,) = args
    name = f"llvm.fabs.v{LANE_COUNT}f{signature.return_type.dtype.bitwidth}"
    return call_intrinsic(builder, name, vector.type, vector)


@register_lowering(
    transpose_tile,
    lambda source, row, column, target, top, left: types.none,
    *_ELEMENT_ARG_TYPES,
    *_ELEMENT_ARG_TYPES,
)
def _lower_transpose_tile(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    def emit_row_pointers(tile_arguments: slice) -> list[Any]:
        array, top, left = args[tile_arguments]
        arg_types = signature.args[tile_arguments]
        rows = [builder.add(top, top.type(offset)) for offset in range(LANE_COUNT)]
        return [
            _emit_vector_pointer(context, builder, arg_types, (array, row, left)) for row in rows
        ]

    source_arguments = slice(0, 3)
    target_arguments = slice(3, 6)
    vectors = [
        builder.load(pointer, align=_ALIGNMENT_BYTES)
        for pointer in emit_row_pointers(source_arguments)
    ]
    for size in (1, 2, 4):  # swap the off-diagonal blocks of each size in turn
        upper = [LANE_COUNT + lane - size if lane & size else lane for lane in range(LANE_COUNT)]
        lower = [LANE_COUNT + lane if lane & size else lane + size for lane in range(LANE_COUNT)]
        vectors = [
            _emit_shuffle(
                builder, vectors[i & ~size], vectors[i | size], lower if i & size else upper
            )
            for i in range(LANE_COUNT)
        ]
    for vector, pointer in zip(vectors, emit_row_pointers(target_arguments), strict=True):
        builder.store(vector, pointer, align=_ALIGNMENT_BYTES)
    return context.get_dummy_value()


def _emit_add(builder: Any, left: Any, right: Any) -> Any:
    if isinstance(left.type.element, ir.IntType):
        return builder.add(left, right)
    return builder.fadd(left, right)


def _emit_min(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _emit_max(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _register_reduction(function: Callable, emit_operation: Callable) -> None:
    """Lower `function` to a butterfly reduction of the lanes by a binary operation."""

    @register_lowering(function, lambda vector: vector.dtype, _VectorType)
    def lower_reduction(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (vector,) = args
        for stride in (4, 2, 1):
            lane_indices = [lane ^ stride for lane in range(LANE_COUNT)]
            swapped = _emit_shuffle(builder, vector, vector, lane_indices)
            vector = emit_operation(builder, vector, swapped)
        return builder.extract_element(vector, _INT32(0))


def _register_operator(
    function: Callable, emit_operation: Callable, *, returns_mask: bool = False
) -> None:
    """Lower `vector ∘ vector` and `vector ∘ scalar`, in the precision of the left operand."""

    def infer_return_type(left: Any, right: Any) -> _VectorType | None:
        if not isinstance(left, _VectorType):
            return None
        return _VectorType(types.boolean) if returns_mask else left

    @register_lowering(function, infer_return_type, _VectorType, types.Any)
    def lower_operator(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = args
        left_type, right_type = signature.args
        right = _cast_to_vector(context, builder, right, right_type, left_type)
        return emit_operation(builder, left, right)


def _register_comparison(function: Callable, symbol: str) -> None:
    """Lower a comparison operator. As in Python, a NaN operand satisfies only `!=`."""

    def emit_comparison(builder: Any, left: Any, right: Any) -> Any:
        compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        return compare(symbol, left, right)

    _register_operator(function, emit_comparison, returns_mask=True)


_register_reduction(reduce_sum, _emit_add)
_register_reduction(reduce_min, _emit_min)
_register_operator(operator.add, _emit_add)
_register_operator(operator.sub, ir.IRBuilder.fsub)
_register_operator(operator.mul, ir.IRBuilder.fmul)
_register_operator(operator.truediv, ir.IRBuilder.fdiv)
_register_operator(select_min, _emit_min)
_register_operator(select_max, _emit_max)
_register_comparison(operator.lt, "<")
_register_comparison(operator.gt, ">")
_register_comparison(operator.eq, "==")
_register_comparison(operator.ne, "!=")
