"""Numba kernels on C-contiguous arrays. Kernels never print, warn or receive labels."""

import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from .compiler.cache import KernelCache
from .compiler.pipeline import KernelCompiler

njit: Any = numba.njit  # its type stubs lack some of the options

# "reassoc" is off, so that every copy of an inlined function rounds identically. "ninf" is off,
# because an infinite penalty forbids an edge.
_JIT_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"contract", "nsz"},
    "no_cfunc_wrapper": True,
    "pipeline_class": KernelCompiler,
}


@functools.cache
def _hash_sources(path: Path) -> str:
    """Hash a kernel's source file and, recursively, the modules of this package that it imports."""
    source = path.read_text(encoding="utf-8")
    for name in re.findall(r"^from \.(\w[\w.]*|) import", source, re.MULTILINE):
        source += _hash_sources(path.parent / f"{name.replace('.', '/') or '__init__'}.py")
    return hashlib.sha256(source.encode()).hexdigest()[:12]


def compile_kernel(function: Callable) -> Any:
    """Compile and cache a function that is called from Python, or from other kernels.

    A calling kernel does not copy its code, so each is compiled once, and they are compiled in
    parallel. A long function is therefore quicker to compile as a kernel than inlined.

    numba names a cache file after the function, and invalidates it only when that function's own
    source file changes. Appending the hash of its imports to the name makes a change to an
    inlined function trigger recompilation too.
    """
    function.__qualname__ += f"_{_hash_sources(Path(function.__code__.co_filename))}"
    # Without the explicit values, a kernel would inherit those of the first function to call it.
    kernel = njit(function, nogil=True, _nrt=True, forceinline=False, **_JIT_OPTIONS)
    if kernel is not function:  # NUMBA_DISABLE_JIT returns the function itself
        kernel._cache = KernelCache(function)
        kernel.compile = functools.partial(_load_or_compile, kernel, kernel.compile)
    return kernel


def _load_or_compile(kernel: Any, compile_signature: Callable, arg_types: tuple[Any, ...]) -> Any:
    if arg_types in kernel.overloads or kernel._cache.has_overload(arg_types):
        return compile_signature(arg_types)
    from .compiler.workers import share_compilation  # slow to import, and rarely needed

    with share_compilation(kernel, arg_types):
        return compile_signature(arg_types)


compile_inline = njit(no_cpython_wrapper=True, forceinline=True, _nrt=False, **_JIT_OPTIONS)
"""Compile a function that only kernels call, and that allocates nothing.

Inlining is forced: otherwise the process that compiles the function and those that load it from
the cache would run differently optimised copies, and round differently. Disabling numba's runtime
(NRT) removes the atomic reference counting.
"""

compile_inline_allocating = njit(no_cpython_wrapper=True, forceinline=True, **_JIT_OPTIONS)
"""Like `compile_inline`, for a function that allocates arrays and therefore needs the NRT."""
