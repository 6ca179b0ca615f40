"""LLVM libraries that optimise each function, and generate its machine code, only once.

numba does both for every function, and again for each caller that it links the function into.
"""

import hashlib
import importlib
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary


class KernelReference(NamedTuple):
    """One signature of a module-level kernel, in a form that another process can resolve."""

    module: str
    name: str
    arg_types: tuple[Any, ...]

    @property
    def symbol(self) -> str:
        """The name by which other kernels call this one. Unlike numba's, it is reproducible."""
        digest = hashlib.sha256(str(self.arg_types).encode()).hexdigest()[:16]
        return f"{self.module}.{self.name}.{digest}"

    def import_kernel(self) -> Any:
        """Return the kernel's dispatcher."""
        return getattr(importlib.import_module(self.module), self.name)

    def load(self) -> None:
        """Compile the kernel or read it from the cache, and define its `symbol`."""
        kernel = self.import_kernel()
        kernel.compile(self.arg_types)
        result = kernel.overloads[self.arg_types]
        address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
        llvm.add_symbol(self.symbol, address)


class KernelLibrary(JITCodeLibrary):
    """The code of a kernel and its inlined functions.

    `callees` are the other kernels that it calls. They are not linked, and must be loaded first.
    """

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.callees: set[KernelReference] = set()
        self.enable_object_caching()

    def add_linking_library(self, library: Any) -> None:
        super().add_linking_library(library)
        if isinstance(library, KernelLibrary):
            self.callees |= library.callees

    def add_ir_module(self, ir_module: Any) -> None:
        if ir_module.name == "wrapper":  # long code that converts the arguments, and runs once
            for function in ir_module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(ir_module)

    def _optimize_functions(self, ll_module: Any) -> None:
        """Skip the passes over single functions, which those over the final module repeat."""
        ll_module.data_layout = self._codegen._data_layout


class InlineLibrary(KernelLibrary):
    """The code of a function that is only ever inlined, and so needs no machine code of its own."""

    def _optimize_final_module(self) -> None:
        """Leave the optimisation to the kernel."""

    def _finalize_final_module(self) -> None:
        """Keep the code for linking, and give the JIT engine only the global that numba sets."""
        self._finalize_dynamic_globals()
        self._finalized = True
        self._get_module_for_linking()
        declarations = [
            str(variable)
            for variable in self._final_module.global_variables
            if variable.name.startswith("_ZN08NumbaEnv")
        ]
        header = str(self._codegen._create_empty_module(self.name))
        self._final_module = llvm.parse_assembly("\n".join([header, *declarations]))
        super()._finalize_final_module()
