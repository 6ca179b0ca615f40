"""Typing and code generation for the operations that kernels use most.

numba implements `min`, `max`, `int` and `np.empty` in Python, and compiles each signature as a
library of its own. It lowers an index into an array through a copy of the array's descriptor.
The functions here emit a few instructions in place, with the same semantics.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.typing.npydecl import parse_dtype, parse_shape
from numba.cpython.builtins import do_minmax
from numba.np import arrayobj

_REAL_TYPES = (types.Integer, types.Float)


class Primitive(NamedTuple):
    """The implementation of a function for some argument types.

    `infer_type(typing_context, arg_types)` gives the return type, or None to leave the call to
    numba. `emit(context, builder, signature, args)` generates the code.
    """

    infer_type: Callable
    emit: Callable


def find_primitive(function_type: Any) -> Primitive | None:
    """Return the primitive for the numba type of a function, if it has one."""
    if isinstance(function_type, types.Function):
        return _PRIMITIVES.get(function_type.typing_key)
    return None


def is_element_access(array_type: Any, index_type: Any) -> bool:
    """Return whether the index selects one real number of a C-contiguous array."""
    index_types = _unpack_types(index_type)
    return (
        isinstance(array_type, types.Array)
        and isinstance(array_type.dtype, _REAL_TYPES)
        and array_type.layout == "C"
        and array_type.aligned
        and array_type.ndim == len(index_types) > 0
        and all(isinstance(axis_type, types.Integer) for axis_type in index_types)
    )


def emit_indexed_pointer(context: Any, builder: Any, arg_types: Any, array: Any, index: Any) -> Any:
    """Return a pointer to array[index], where a negative index counts from the end of its axis."""
    array_type, index_type = arg_types
    model = context.data_model_manager[array_type]
    is_tuple = isinstance(index_type, types.BaseTuple)
    indices = cgutils.unpack_tuple(builder, index) if is_tuple else [index]
    offset = None
    for axis, axis_type in enumerate(_unpack_types(index_type)):
        length = builder.extract_value(array, [model.get_field_position("shape"), axis])
        position = context.cast(builder, indices[axis], axis_type, types.intp)
        if axis_type.signed:
            is_negative = builder.icmp_signed("<", position, position.type(0))
            position = builder.select(is_negative, builder.add(position, length), position)
        offset = position if offset is None else builder.add(builder.mul(offset, length), position)
    return builder.gep(model.get(builder, array, "data"), [offset])


def _unpack_types(index_type: Any) -> Sequence[Any]:
    return index_type.types if isinstance(index_type, types.BaseTuple) else [index_type]


def _infer_extremum_type(typing_context: Any, arg_types: Sequence[Any]) -> Any:
    if len(arg_types) > 1 and all(isinstance(arg_type, _REAL_TYPES) for arg_type in arg_types):
        return typing_context.unify_types(*arg_types)
    return None


def _emit_min(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return do_minmax(context, builder, signature.args, args, operator.lt)


def _emit_max(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return do_minmax(context, builder, signature.args, args, operator.gt)


def _infer_int_type(_typing_context: Any, arg_types: Sequence[Any]) -> Any:
    match arg_types:
        case [types.Integer() as integer_type]:
            return integer_type
        case [types.Float() | types.Boolean()]:
            return types.intp
    return None


def _emit_int(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.cast(builder, args[0], signature.args[0], signature.return_type)


def _infer_array_type(_typing_context: Any, arg_types: Sequence[Any]) -> Any:
    match arg_types:
        case [shape_type]:
            dtype = types.float64
        case [shape_type, types.DTypeSpec() as dtype_type]:
            dtype = parse_dtype(dtype_type)
        case _:
            return None
    ndim = parse_shape(shape_type)
    return types.Array(dtype, ndim, "C") if ndim else None


def _emit_allocation(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array_type, shape = arrayobj._parse_empty_args(context, builder, signature, args)
    return arrayobj._empty_nd_impl(context, builder, array_type, shape)


def _emit_empty(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _emit_allocation(context, builder, signature, args)._getvalue()


def _emit_zeros(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = _emit_allocation(context, builder, signature, args)
    cgutils.memset(builder, array.data, builder.mul(array.itemsize, array.nitems), 0)
    return array._getvalue()


_PRIMITIVES: dict[Any, Primitive] = {
    min: Primitive(_infer_extremum_type, _emit_min),
    max: Primitive(_infer_extremum_type, _emit_max),
    int: Primitive(_infer_int_type, _emit_int),
    np.empty: Primitive(_infer_array_type, _emit_empty),
    np.zeros: Primitive(_infer_array_type, _emit_zeros),
}
