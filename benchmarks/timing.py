"""Timing of Python calls."""

import math
import time
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

_MIN_BATCH_SECONDS = 0.01  # faster calls run in batches, so that the clock's overhead is negligible


class Timing(NamedTuple):
    """The minimum time of a call, and its return value."""

    seconds: float
    value: Any


def time_call(call, thread_count=1, budget_seconds=2.0):
    """Repeat a call for `budget_seconds`, like the R function in `scenarios.rscript`."""
    min_seconds = math.inf
    batch_size = 1
    start = time.perf_counter()
    with threadpool_limits(thread_count):
        while True:
            batch_start = time.perf_counter()
            for _ in range(batch_size):
                value = call()
            min_seconds = min(min_seconds, (time.perf_counter() - batch_start) / batch_size)
            batch_size = math.ceil(_MIN_BATCH_SECONDS / min_seconds)
            if time.perf_counter() - start > budget_seconds:
                return Timing(min_seconds, value)
