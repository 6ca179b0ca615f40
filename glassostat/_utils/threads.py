"""Thread counts, and the execution of compiled kernels in threads."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from threading import RLock
from typing import Any

_MIN_PARALLEL_NANOSECONDS = 2e6  # for shorter tasks, the threads' overhead exceeds the gain
MAX_BATCH_NANOSECONDS = 2e8  # bounds the delay before Ctrl-C takes effect
_MAX_COLUMNS_PER_THREAD = 10_000  # OpenBLAS's buffer holds about 10,900 columns with AVX-512


@dataclass
class _SharedLimit:
    """A threadpoolctl `limiter`, and the number of open contexts that rely on it."""

    limiter: Any = None
    holder_count: int = 0
    lock: Any = field(default_factory=RLock)


_single_thread_limit = _SharedLimit()


@cache
def get_blas_controller() -> Any:
    """Return the controller of NumPy's and SciPy's BLAS thread pools."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def get_thread_count() -> int:
    """Return the BLAS thread limit, so that one setting controls all of the package's threads."""
    libraries = get_blas_controller().lib_controllers
    if libraries:
        return min(library.num_threads for library in libraries)
    from joblib import cpu_count  # Apple's Accelerate has no controller

    return int(os.getenv("OMP_NUM_THREADS") or os.getenv("VECLIB_MAXIMUM_THREADS") or cpu_count())


@contextmanager
def use_one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread, until every Python thread has left this context.

    The limit is global, so the first thread to leave must not restore it.
    """
    with _single_thread_limit.lock:
        limiter = get_blas_controller().limit(limits=1)
        if _single_thread_limit.holder_count == 0:  # only this one records the caller's limits
            _single_thread_limit.limiter = limiter
        _single_thread_limit.holder_count += 1
    try:
        yield
    finally:
        with _single_thread_limit.lock:
            _single_thread_limit.holder_count -= 1
            if _single_thread_limit.holder_count == 0:
                _single_thread_limit.limiter.restore_original_limits()


def limit_blas_threads(column_count: int) -> AbstractContextManager:
    """Limit BLAS to one thread if a symmetric matrix is so large that OpenBLAS would crash.

    Its threaded products and factorisations assign a thread up to column_count / √thread_count
    columns, without checking the size of the buffer. Only `_linalg/guarded.py` calls this.
    """
    if column_count <= _MAX_COLUMNS_PER_THREAD:
        return nullcontext()
    # If another Python thread holds the limit, the count is 1, so this one holds it too.
    if column_count > _MAX_COLUMNS_PER_THREAD * get_thread_count() ** 0.5:
        return use_one_blas_thread()
    return nullcontext()


def run_in_threads(
    process_batch: Callable[[int, int], object],
    item_count: int,
    nanoseconds_per_item: float,
    thread_count: int | None = None,
) -> None:
    """Call process_batch(start, stop) on batches that partition range(item_count).

    `nanoseconds_per_item` is a rough estimate. It determines whether threads are used, and keeps
    the batches short enough for Ctrl-C to take effect between them. `thread_count` is for a caller
    that has limited BLAS to one thread, and so read the limit earlier.
    """
    total_nanoseconds = item_count * nanoseconds_per_item
    if total_nanoseconds <= _MIN_PARALLEL_NANOSECONDS:
        thread_count = 1
    thread_count = thread_count or get_thread_count()
    batches_per_thread = 1 + int(total_nanoseconds / MAX_BATCH_NANOSECONDS)
    batch_count = max(min(thread_count * batches_per_thread, item_count), 1)
    boundaries = [item_count * batch // batch_count for batch in range(batch_count + 1)]
    if thread_count == 1:
        for start, stop in pairwise(boundaries):
            process_batch(start, stop)
        return
    with ThreadPoolExecutor(thread_count) as pool:
        list(pool.map(process_batch, boundaries, boundaries[1:]))
