"""The number of worker processes for a caller that has not given `n_jobs`."""

import multiprocessing
import sys
from contextlib import AbstractContextManager, nullcontext

from .memory import get_memory_limit
from .threads import get_thread_count
from .worker_pool import has_idle_workers

# The time until workers deliver results. New ones import the package and load its kernels.
_NEW_WORKER_SECONDS = 1.3
_RUNNING_WORKER_SECONDS = 0.05


def is_joblib_configured() -> bool:
    """Return whether `joblib.parallel_config` has set the backend or the number of jobs."""
    from joblib.parallel import LokyBackend, get_active_backend

    backend, n_jobs = get_active_backend()
    return n_jobs is not None or not isinstance(backend, LokyBackend) or backend.nesting_level > 0


def prefer_threads() -> AbstractContextManager:
    """Return a context in which tasks run in threads on all cores, unless joblib is configured."""
    from joblib import parallel_config

    if is_joblib_configured():
        return nullcontext()
    return parallel_config("threading", n_jobs=count_usable_cores())


def count_usable_cores() -> int:
    """Return the smaller of the BLAS thread limit and the process's CPU quota."""
    from joblib import cpu_count

    if multiprocessing.parent_process():  # the caller has already divided the cores
        return 1
    return min(get_thread_count(), cpu_count())


def choose_job_count(seconds_per_task: float, task_count: int, core_count: int) -> int:
    """Count this process and the workers that fit in memory, unless they would save no time."""
    delay = _RUNNING_WORKER_SECONDS if has_idle_workers() else _NEW_WORKER_SECONDS
    if core_count == 1 or seconds_per_task * (task_count - 1) <= delay:
        return 1
    # This process has already run a task, so its peak bounds a worker's.
    return min(core_count, 1 + int(get_memory_limit() / _get_peak_memory()))


def _get_peak_memory() -> int:
    """Return the largest resident size that this process has had, in bytes."""
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
