"""Worker processes that share a run's tasks with the calling process.

joblib's `Parallel` leaves the caller idle, even while its workers start, and cannot use one worker.
"""

import gc
import multiprocessing
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

_IDLE_TIMEOUT_SECONDS = 300  # after which a worker exits, as joblib's do
_MAX_BATCHES_PER_WORKER = 2  # one that runs, and one that starts while the caller is busy
# Batches shrink to this fraction of a process's remaining tasks, so that all finish together.
_MAX_BATCH_FRACTION = 1 / 4
_THREAD_LIMIT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)

BatchFunction = Callable[[Sequence[Any]], list[Any]]

# The worker count and executor that no run is using, by process ID: a forked child cannot use them.
_idle_pools: dict[int, tuple[int, Any]] = {}


def run_with_workers(
    run_batch: BatchFunction, tasks: Sequence[Any], job_count: int, max_batch_size: int
) -> Iterator[list[Any]]:
    """Yield the results of batches of `tasks` in order. `job_count` includes this process."""
    from joblib.externals.loky.backend.reduction import dumps

    worker_count = job_count - 1
    # The executor would pickle in another thread, while tasks in this one fill cached properties.
    pickled_function = bytes(dumps(run_batch))
    futures: deque[Future] = deque()
    running_sizes: dict[Future, int] = {}
    start = 0
    with _acquire_executor(worker_count) as executor:
        while start < len(tasks):
            while futures and futures[0].done():
                yield futures.popleft().result()
            running_sizes = {
                future: size for future, size in running_sizes.items() if not future.done()
            }
            remaining_count = len(tasks) - start
            size = min(int(_MAX_BATCH_FRACTION * remaining_count / job_count), max_batch_size) or 1
            submitted_count = sum(running_sizes.values())
            worker_share = (submitted_count + remaining_count) * worker_count / job_count
            has_capacity = len(running_sizes) < _MAX_BATCHES_PER_WORKER * worker_count
            if has_capacity and submitted_count + size <= worker_share:
                pickled_tasks = bytes(dumps(tasks[start : start + size]))
                futures.append(executor.submit(_run_pickled_batch, pickled_function, pickled_tasks))
                running_sizes[futures[-1]] = size
            else:
                size = size // _MAX_BATCHES_PER_WORKER or 1  # ends before a worker's queue is empty
                futures.append(_run_in_process(run_batch, tasks[start : start + size]))
                if futures[-1].exception():
                    break
            start += size
        last_results = [future.result() for future in futures]
    yield from last_results  # the workers are kept even if the caller never exhausts this iterator


def has_idle_workers() -> bool:
    """Return whether an earlier run's workers are still alive."""
    children = multiprocessing.active_children()
    return os.getpid() in _idle_pools and any(child.name.startswith("Loky") for child in children)


def stop_idle_workers() -> None:
    """End the workers that are kept for the next run."""
    with suppress(KeyError):
        _, executor = _idle_pools.pop(os.getpid())
        executor.shutdown(kill_workers=True)


@contextmanager
def _acquire_executor(worker_count: int) -> Iterator[Any]:
    """Reuse the idle executor if it has `worker_count` workers. An incomplete run ends them."""
    from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

    idle_count, executor = _idle_pools.pop(os.getpid(), (0, None))
    if executor:
        try:
            executor.submit(int)  # raises if a worker has been killed since the last run
        except BrokenProcessPool:
            idle_count = 0
        if idle_count != worker_count:
            executor.shutdown(kill_workers=True)
    if idle_count != worker_count:
        environment = dict.fromkeys(_THREAD_LIMIT_VARIABLES, "1")
        executor = ProcessPoolExecutor(
            worker_count, timeout=_IDLE_TIMEOUT_SECONDS, initializer=gc.disable, env=environment
        )
    try:
        yield executor
    except BaseException:
        executor.shutdown(kill_workers=True)
        raise
    stop_idle_workers()  # those of a run in another thread
    _idle_pools[os.getpid()] = worker_count, executor


def _run_in_process(run_batch: BatchFunction, tasks: Sequence[Any]) -> Future:
    """Return a finished future, so that an exception is raised in the order of the tasks."""
    future: Future = Future()
    try:
        future.set_result(run_batch(tasks))
    except Exception as error:
        future.set_exception(error)
    return future


def _run_pickled_batch(pickled_function: bytes, pickled_tasks: bytes) -> list[Any]:
    run_batch = pickle.loads(pickled_function)
    if not gc.isenabled():  # a new worker has now imported its modules, which need no collection
        gc.freeze()
        gc.enable()
    return run_batch(pickle.loads(pickled_tasks))
