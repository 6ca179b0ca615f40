"""The numba compiler pipeline of the kernels."""

import copy
import gc
import sys
from collections import Counter
from typing import Any

from numba import types
from numba.core import ir, typed_passes, typing, untyped_passes
from numba.core.analysis import compute_cfg_from_blocks, must_use_alloca
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower

from .libraries import InlineLibrary, KernelLibrary, KernelReference
from .primitives import emit_indexed_pointer, find_primitive, is_element_access

# These passes only optimise closures, array expressions and overloads, which kernels avoid.
_OMITTED_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
    typed_passes.AnnotateTypes,
)
_OPERATOR_MODULES = ("_operator", "glassostat._kernels.simd")
_CONTAINER_TYPES = (types.Array, types.BaseTuple)

_operator_signatures: dict[tuple[Any, ...], Any] = {}


class KernelCompiler(CompilerBase):
    """numba's nopython pipeline, with less repeated work."""

    def define_pipelines(self) -> list[Any]:
        state = self.state
        library_class = InlineLibrary if state.flags.no_cpython_wrapper else KernelLibrary
        state.library = library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.typingctx = _extend_typing_context(state.typingctx)
        pipeline = DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [
            (_LoweringPass if pass_class is typed_passes.NativeLowering else pass_class, name)
            for pass_class, name in pipeline.passes
            if pass_class not in _OMITTED_PASSES
        ]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, func: Any) -> Any:
        # Compilation allocates millions of objects, which the collector would scan repeatedly.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if was_collecting:
                gc.enable()


def _extend_typing_context(context: Any) -> Any:
    """Return a copy of numba's typing context that knows the primitives, and memoises operators."""

    def resolve_function_type(function: Any, arg_types: Any, keywords: Any) -> Any:
        primitive = find_primitive(function)
        if primitive is not None or isinstance(function, types.Dispatcher):
            # Otherwise a function is compiled again for each integer constant that it is passed.
            arg_types = tuple(_remove_literal(arg_type) for arg_type in arg_types)
        return_type = primitive and not keywords and primitive.infer_type(context, arg_types)
        if return_type:
            return typing.signature(return_type, *arg_types)
        key = (function, *arg_types)
        is_operator = not keywords and _is_operator(function)
        if is_operator and key in _operator_signatures:
            return _operator_signatures[key]
        signature = context.resolve_function_type(function, arg_types, keywords)
        # The implementation of an operator that returns arrays depends on the compiler's flags.
        if is_operator and signature and not isinstance(signature.return_type, _CONTAINER_TYPES):
            _operator_signatures[key] = signature
        return signature

    extended_context = copy.copy(context)
    extended_context.resolve_function_type = resolve_function_type
    return extended_context


def _remove_literal(numba_type: Any) -> Any:
    is_constant = isinstance(numba_type, types.IntegerLiteral | types.BooleanLiteral)
    return numba_type.literal_type if is_constant else numba_type


def _is_operator(function: Any) -> bool:
    """Return whether this is an operator, a scalar conversion or a function of `simd.py`."""
    module = getattr(getattr(function, "typing_key", function), "__module__", None)
    return isinstance(function, types.NumberClass) or module in _OPERATOR_MODULES


class _KernelLower(Lower):
    """Emits less LLVM IR than numba's lowering, and calls other kernels instead of linking them."""

    def _find_singly_assigned_variable(self) -> None:
        """Drop the deletions that need no code, and select the variables that need no stack slot.

        numba selects only those that are used within one block.
        """
        assignments = [
            (statement, label)
            for label, block in self.blocks.items()
            for statement in block.find_insts(ir.Assign)
        ]
        counts = Counter(statement.target.name for statement, _ in assignments)
        assignments = [pair for pair in assignments if counts[pair[0].target.name] == 1]
        # The caller holds a reference to each argument until the function returns.
        self._borrowed_names = {
            statement.target.name
            for statement, _ in assignments
            if isinstance(statement.value, ir.Arg)
        }
        for block in self.blocks.values():
            block.body = [statement for statement in block.body if self._needs_code(statement)]
        labels = {statement.target.name: label for statement, label in assignments}
        self._singly_assigned_vars = labels.keys() - _find_stack_variables(self.func_ir, labels)
        self._blk_local_varmap: dict[str, Any] = {}

    def _needs_code(self, statement: Any) -> bool:
        """Return False for the deletion of a variable that owns no counted reference."""
        if not isinstance(statement, ir.Del):
            return True
        if not self.context.enable_nrt or statement.value in self._borrowed_names:
            return False
        return self.context.data_model_manager[self.typeof(statement.value)].contains_nrt_meminfo()

    def lower_assign(self, ty: Any, inst: Any) -> Any:
        if inst.target.name in self._borrowed_names:
            arg_type = self.typeof(f"arg.{inst.value.name}")
            if not isinstance(arg_type, types.Omitted):
                return self.context.cast(self.builder, self.fnargs[inst.value.index], arg_type, ty)
        return super().lower_assign(ty, inst)

    def _emit_element_pointer(self, array: Any, index: Any) -> Any:
        """Return a pointer to array[index], or None unless that is a single unchecked element."""
        arg_types = (self.typeof(array.name), self.typeof(index.name))
        if self.context.enable_boundscheck or not is_element_access(*arg_types):
            return None
        values = (self.loadvar(array.name), self.loadvar(index.name))
        return emit_indexed_pointer(self.context, self.builder, arg_types, *values)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        pointer = self._emit_element_pointer(value, index)
        if pointer is None:
            return super().lower_getitem(resty, expr, value, index, signature)
        element = self.builder.load(pointer)
        return self.context.cast(self.builder, element, signature.return_type, resty)

    def lower_setitem(self, target: Any, index: Any, value: Any, signature: Any) -> Any:
        pointer = self._emit_element_pointer(target, index)
        if pointer is None:
            return super().lower_setitem(target, index, value, signature)
        return self.builder.store(self._cast_var(value, self.typeof(target.name).dtype), pointer)

    def _lower_call_normal(self, function_type: Any, expr: Any, signature: Any) -> Any:
        primitive = None if expr.kws else find_primitive(function_type)
        if primitive and primitive.infer_type(self.context.typing_context, signature.args):
            args = self.fold_call_args(function_type, signature, expr.args, expr.vararg, expr.kws)
            return primitive.emit(self.context, self.builder, signature, args)
        if not _is_importable_kernel(function_type):
            return super()._lower_call_normal(function_type, expr, signature)

        kernel = function_type.dispatcher
        callee = KernelReference(kernel.__module__, kernel.__name__, signature.args)
        callee.load()
        self.library.callees.add(callee)
        descriptor = copy.copy(kernel.overloads[signature.args].fndesc)
        descriptor.mangled_name = callee.symbol
        args = self.fold_call_args(function_type, signature, expr.args, expr.vararg, expr.kws)
        return self.context.call_internal(self.builder, descriptor, signature, args)


def _find_stack_variables(function_ir: Any, assignment_labels: dict[str, int]) -> set[str]:
    """Return the variables that may be read or deleted where their assignment is not the last."""
    dominators = compute_cfg_from_blocks(function_ir.blocks).dominators()
    stack_names = must_use_alloca(function_ir.blocks)
    assigned_names = set()
    for label, block in sorted(function_ir.blocks.items()):  # in the order of lowering
        for statement in block.body:
            if isinstance(statement, ir.Del):
                # Two deletions can lie on one path, which is safe only if the first clears a slot.
                names = [statement.value]
                valid_labels = {label}
            else:
                names = [variable.name for variable in statement.list_vars()]
                valid_labels = dominators.get(label, {label})
            if isinstance(statement, ir.Assign):
                names.remove(statement.target.name)
            for name in names:
                if name not in assigned_names or assignment_labels.get(name) not in valid_labels:
                    stack_names.add(name)
            if isinstance(statement, ir.Assign):
                assigned_names.add(statement.target.name)
    return stack_names


def _is_importable_kernel(function_type: Any) -> bool:
    if not isinstance(function_type, types.Dispatcher):
        return False
    function = function_type.dispatcher
    return (
        not function.targetoptions.get("no_cpython_wrapper")
        and getattr(sys.modules[function.__module__], function.__name__, None) is function
    )


@register_pass(mutates_CFG=False, analysis_only=True)
class _LoweringPass(typed_passes.NativeLowering):
    _name = "glassostat_lowering"
    lowering_class = _KernelLower

    def run_pass(self, state: Any) -> bool:
        super().run_pass(state)
        # numba calls these functions before it loads the code from the cache.
        state.reload_init = [callee.load for callee in sorted(state.library.callees, key=str)]
        return False  # the IR need not be analysed again
