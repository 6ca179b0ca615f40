"""Helpers that give a Python function a compiled implementation in LLVM IR."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable


def register_lowering(function: Callable, typer: Callable, *arg_types: Any) -> Callable:
    """Register the decorated code generator as the implementation of `function` for `arg_types`.

    `typer` maps the numba types of the arguments to the return type.
    """
    type_callable(function)(lambda context: typer)
    return lower_builtin(function, *arg_types)


def emit_element_pointer(context: Any, builder: Any, arg_types: Any, args: Any) -> Any:
    """Return a pointer to array[row, column], where `args` start with those three values.

    If the third argument is not an integer, the pointer is to array[row, 0].
    """
    array, row, column, *_ = args
    array_type, row_type, column_type, *_ = arg_types
    assert (array_type.ndim, array_type.layout) == (2, "C")
    array_model = context.data_model_manager[array_type]
    width = builder.extract_value(array, [array_model.get_field_position("shape"), 1])
    row = context.cast(builder, row, row_type, types.intp)
    offset = builder.mul(row, width, flags=["nsw"])
    if isinstance(column_type, types.Integer):
        column = context.cast(builder, column, column_type, types.intp)
        offset = builder.add(offset, column, flags=["nsw"])
    return builder.gep(array_model.get(builder, array, "data"), [offset])


def call_intrinsic(builder: Any, name: str, return_type: Any, *args: Any) -> Any:
    """Emit a call to the LLVM intrinsic `name`."""
    function_type = ir.FunctionType(return_type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)
