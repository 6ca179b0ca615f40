"""Parallel compilation: worker processes fill the cache with the kernels that a call will need.

The caller compiles kernels as it reaches them, while the workers start from the end of the
manifest's list. A file lock on each kernel prevents duplicate work. The caller depends on no
worker: if one fails, or locks are unsupported, it compiles the kernels itself.
"""

import atexit
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core.compiler_lock import global_compiler_lock

from .libraries import KernelReference
from .manifest import read_manifest

_MAX_WORKER_COUNT = 3  # each takes 200 MB, and with more the slowest kernel bounds the time
_MIN_UNCACHED_COUNT = 3  # with fewer signatures, a worker would start too late to help
_LOCK_TIMEOUT_SECONDS = 30  # far longer than any compilation: the holder is probably suspended
_LOCK_POLL_SECONDS = 0.02

# A call that needs one kernel of such a workload probably needs the others.
_SPECULATIVE_WORKLOADS = ("default", "ordinal")

_started_workloads: set[str] = set()


@contextmanager
def share_compilation(kernel: Any, arg_types: tuple[Any, ...]) -> Iterator[None]:
    """Wait until no other process compiles `kernel`, and start workers for the kernels after it."""
    # All processes take locks in one order: numba's, then a caller's, then its callees'.
    with global_compiler_lock, _try_lock(kernel._cache.lock_path, _LOCK_TIMEOUT_SECONDS):
        if not kernel._cache.has_overload(arg_types):
            reference = KernelReference(kernel.__module__, kernel.__name__, arg_types)
            for workload in _SPECULATIVE_WORKLOADS:
                if reference in read_manifest().get(workload, ()):
                    _start_workers(workload)
                    break
        yield


def compile_manifest() -> Path:
    """Compile every signature of the manifest that the cache lacks, and return its directory."""
    workloads = read_manifest()
    references = [reference for workload in workloads.values() for reference in workload]
    kernel_cache = getattr(references[0].import_kernel(), "_cache", None)
    if kernel_cache is None or not kernel_cache.is_writable:
        raise OSError(
            "The kernels cannot be cached. Set the environment variable NUMBA_CACHE_DIR to a "
            "writable directory, and unset NUMBA_DISABLE_JIT."
        )
    with global_compiler_lock:
        processes = _start_workers(*workloads)
    try:
        for reference in _list_uncached(*workloads):
            reference.load()
    finally:
        for process in processes:
            _stop_worker(process, os.getpid())
    return Path(kernel_cache.cache_path)


def run_worker(workloads: list[str]) -> None:
    """Compile the workloads' signatures that no other process has begun, from last to first."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _started_workloads.update(read_manifest())  # a worker starts no workers
    references = _list_uncached(*workloads)
    for slot_path in _list_slot_paths(references):
        with _try_lock(slot_path) as has_slot:
            if has_slot:
                for reference in reversed(references):
                    _compile_unless_locked(reference)
                return


def _compile_unless_locked(reference: KernelReference) -> None:
    kernel_cache = reference.import_kernel()._cache
    with _try_lock(kernel_cache.lock_path) as is_locked:
        if is_locked and not kernel_cache.has_overload(reference.arg_types):
            with suppress(numba.NumbaError, TypeError):  # the manifest is outdated
                reference.load()


def _exit_with_parent() -> None:
    """Exit when the parent's pipe closes, which needs no exit handler. R runs none."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _start_workers(*workloads: str) -> list[subprocess.Popen]:
    """Start a worker for each free slot, unless these workloads have had workers before."""
    if _started_workloads.issuperset(workloads):
        return []
    _started_workloads.update(workloads)
    references = _list_uncached(*workloads)
    # In an embedded or frozen interpreter, sys.executable is another program.
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    if len(references) < _MIN_UNCACHED_COUNT or not is_python or hasattr(sys, "frozen"):
        return []
    processes = []
    for slot_path in _list_slot_paths(references):
        with _try_lock(slot_path) as is_free:
            pass
        if is_free:
            with suppress(OSError, RuntimeError):  # a limit on processes, threads or memory
                processes.append(_start_worker(workloads))
    return processes


def _start_worker(workloads: tuple[str, ...]) -> subprocess.Popen:
    environment = {
        "PYTHONPATH": os.pathsep.join(os.path.abspath(path) for path in sys.path),
        "NUMBA_CACHE_DIR": numba.config.CACHE_DIR,
        "OPENBLAS_NUM_THREADS": "1",
    }
    code = f"from {__name__} import run_worker; run_worker({list(workloads)})"
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", code],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | environment,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    atexit.register(_stop_worker, process, os.getpid())
    threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie
    return process


def _stop_worker(process: subprocess.Popen, parent_pid: int) -> None:
    if os.getpid() == parent_pid:  # a forked process inherits the exit handler, but cannot wait
        process.kill()
        process.communicate()


def _list_uncached(*workloads: str) -> list[KernelReference]:
    references = dict.fromkeys(
        reference for workload in workloads for reference in read_manifest()[workload]
    )
    return [
        reference
        for reference in references
        if not reference.import_kernel()._cache.has_overload(reference.arg_types)
    ]


def _list_slot_paths(references: list[KernelReference]) -> list[Path]:
    """Return the lock files that bound the number of workers, over all users of one cache."""
    if not references:
        return []
    directory = references[0].import_kernel()._cache.cache_path
    # numba's limit follows the processor affinity, and is lowered in joblib's processes.
    slot_count = min(numba.config.NUMBA_NUM_THREADS - 1, _MAX_WORKER_COUNT)
    return [Path(directory, f"worker_{slot}.lock") for slot in range(slot_count)]


@cache
def _get_lock(path: Path) -> Any:
    """Return the one lock for `path`, so that a thread can acquire it recursively."""
    return FileLock(path)


@contextmanager
def _try_lock(path: Path, timeout_seconds: float = 0) -> Iterator[bool]:
    """Hold the file lock if it can be acquired in time, and yield whether it was."""
    with ExitStack() as stack:
        try:
            stack.enter_context(_get_lock(path).acquire(timeout_seconds, _LOCK_POLL_SECONDS))
            is_locked = True
        except (OSError, NotImplementedError):  # a timeout, or a file system without locks
            is_locked = False
        yield is_locked
