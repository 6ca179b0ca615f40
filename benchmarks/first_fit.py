"""The time of a new process that imports a package and fits, with and without compiled code."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.tables import print_table
from scenarios.first_fits import DEFAULT_FIT_SCRIPT, NORMAL_DATA_SCRIPT, RATINGS_FIT_SCRIPT

BUDGET_SECONDS = 5
SKLEARN_SCRIPT = "from sklearn.covariance import GraphicalLassoCV; GraphicalLassoCV().fit(x)"


def time_process(code, cache_directory=None, **variables):
    """Return the minimum seconds of a Python process, by default each with an empty cache."""
    environment = os.environ | variables
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # pip would have written the bytecode
    durations = []
    while sum(durations) < BUDGET_SECONDS:
        with tempfile.TemporaryDirectory() as empty_directory:
            environment["NUMBA_CACHE_DIR"] = cache_directory or empty_directory
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", code], env=environment, check=True)
            durations.append(time.perf_counter() - start)
    return min(durations)


def main():
    with tempfile.TemporaryDirectory() as cache_directory:
        time_process(DEFAULT_FIT_SCRIPT, cache_directory)  # compiles, and writes the bytecode
        seconds = {
            "GraphicalLassoCV": time_process(NORMAL_DATA_SCRIPT + SKLEARN_SCRIPT),
            "import glassostat": time_process("import glassostat"),
            "a later fit": time_process(DEFAULT_FIT_SCRIPT, cache_directory),
            "the first fit": time_process(DEFAULT_FIT_SCRIPT),
            "the first fit, one core": time_process(DEFAULT_FIT_SCRIPT, NUMBA_NUM_THREADS="1"),
            "the first fit, ratings": time_process(RATINGS_FIT_SCRIPT),
        }
    peer_seconds = seconds["GraphicalLassoCV"]
    records = [
        {"process": name, "seconds": duration, "over GraphicalLassoCV's": duration / peer_seconds}
        for name, duration in seconds.items()
    ]
    print_table("A new process. The first fit's target is at most 5", records)


if __name__ == "__main__":
    main()
