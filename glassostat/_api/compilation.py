"""Compilation ahead of the first fit."""

import pathlib


def compile_kernels() -> pathlib.Path:
    """Compile the numerical code of every method now, so that no later call waits for it.

    Without this, each method is compiled when it is first used. Either way the machine code is
    cached, for this type of processor, in the directory that the environment variable
    `NUMBA_CACHE_DIR` names, or else beside the package. Later processes only need to read it.

    Returns
    -------
    pathlib.Path
        The cache directory.

    Raises
    ------
    OSError
        If no cache directory is writable.
    """
    from .._kernels.compiler.workers import compile_manifest

    return compile_manifest()
