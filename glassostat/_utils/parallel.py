"""Independent tasks in parallel, with one BLAS thread each, and progress bars."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import numpy as np

from .language import Language, get_language, use_language
from .memory import require_memory
from .threads import use_one_blas_thread
from .worker_pool import run_with_workers
from .workers import choose_job_count, count_usable_cores, is_joblib_configured

Task = TypeVar("Task")
Result = TypeVar("Result")

_PROGRESS_DELAY_SECONDS = 2
_BATCHES_PER_JOB = 25  # enough to balance the load and advance the bar, and few enough to send
_MAX_BATCH_SIZE = 200  # bounds the memory of the results that have not yet been yielded
_BYTES_PER_SEED = 64  # in an array, and as a Python integer in a list

_is_inside_task = ContextVar("is_inside_task", default=False)


def run_tasks(
    function: Callable[[Task], Result], tasks: Sequence[Task], n_jobs: int | None, label: str
) -> Iterator[Result]:
    """Yield function(task) for each task, in order, with a progress bar named `label`.

    If `n_jobs` is None and joblib is not configured, the tasks start in this process, and worker
    processes on the other cores join it once the remaining ones are known to take long enough.
    """
    if _is_inside_task.get():  # the outer call already has the cores and the bar
        yield from map(function, tasks)
        return
    run_batch = partial(_run_batch, function, get_language())
    if n_jobs is None and not is_joblib_configured():
        batches = _run_batches_adaptively(run_batch, tasks, count_usable_cores())
    else:
        batches = _run_batches(run_batch, tasks, n_jobs)
    with use_one_blas_thread(), create_progress_bar(label, len(tasks)) as bar:
        for results in batches:
            bar.update(len(results))
            yield from results


def _run_batches(
    run_batch: Callable[[Sequence[Task]], list[Result]], tasks: Sequence[Task], n_jobs: int | None
) -> Iterator[list[Result]]:
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import get_active_backend

    batch_size = _choose_batch_size(len(tasks), effective_n_jobs(n_jobs))
    calls = (
        delayed(run_batch)(tasks[start : start + batch_size])
        for start in range(0, len(tasks), batch_size)
    )
    backend, _ = get_active_backend()
    return_as = "generator" if backend.supports_return_generator else "list"
    # Without max_nbytes=None, joblib would write a large table's rows to a temporary file.
    yield from Parallel(n_jobs, return_as=return_as, batch_size=1, max_nbytes=None)(calls)


def _run_batches_adaptively(
    run_batch: Callable[[Sequence[Task]], list[Result]], tasks: Sequence[Task], core_count: int
) -> Iterator[list[Result]]:
    """Run and time growing batches, until worker processes would shorten the rest."""
    yield run_batch(tasks[:1])  # it may have to compile or load kernels, so it is not timed
    start = 1
    seconds_per_task = math.inf
    while start < len(tasks):
        batch = tasks[start : start + min(start, _choose_batch_size(len(tasks), 1))]
        start_time = time.perf_counter()
        results = run_batch(batch)
        seconds_per_task = min(seconds_per_task, (time.perf_counter() - start_time) / len(batch))
        yield results
        start += len(batch)
        remaining_count = len(tasks) - start
        job_count = choose_job_count(seconds_per_task, remaining_count, core_count)
        if job_count > 1:
            batch_size = _choose_batch_size(remaining_count, job_count)
            yield from run_with_workers(run_batch, tasks[start:], job_count, batch_size)
            return


def _choose_batch_size(task_count: int, job_count: int) -> int:
    return min(-(-task_count // (_BATCHES_PER_JOB * job_count)), _MAX_BATCH_SIZE)


def create_progress_bar(
    label: str, total: int | None = None, items: Iterable[Any] | None = None
) -> Any:
    """Return a bar that appears only for long work, and only on a terminal."""
    from tqdm import tqdm

    return tqdm(
        items, label, total, delay=_PROGRESS_DELAY_SECONDS, leave=False, disable=None, miniters=0
    )


def track_progress(items: Iterable[Task], label: str) -> Iterable[Task]:
    """Return the items, counted on a progress bar if one can be displayed."""
    is_visible = not _is_inside_task.get() and sys.stderr is not None and sys.stderr.isatty()
    return create_progress_bar(label, items=items) if is_visible else items


def draw_task_seeds(
    seed: int | np.random.Generator | None,
    count: int,
    name: str = "n_resamples",
    bytes_per_task: float = 0,
) -> list[int]:
    """Draw a seed for each task, so that results do not depend on which worker runs it.

    Raises TooLargeError unless the seeds fit in memory, with `bytes_per_task` for each task and
    its result. `name` is the parameter that gave `count`.
    """
    byte_count = count * (_BYTES_PER_SEED + bytes_per_task)
    require_memory(byte_count, f"Setting {name} to {count:,}", f"Reduce {name}.")
    return np.random.default_rng(seed).integers(2**63, size=count).tolist()


def _run_batch(
    function: Callable[[Task], Result], language: Language, tasks: Sequence[Task]
) -> list[Result]:
    token = _is_inside_task.set(True)
    try:
        with use_one_blas_thread(), use_language(language):
            return [function(task) for task in tasks]
    finally:
        _is_inside_task.reset(token)
