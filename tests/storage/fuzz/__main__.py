"""Fuzz the loader and R's wire format, in a subprocess with limits on memory and time."""

import argparse
import sys
from collections import Counter

from .cases import CASE_RUNNERS
from .runner import run_cases

parser = argparse.ArgumentParser(prog="python -m tests.storage.fuzz", description=__doc__)
parser.add_argument("--count", type=int, default=1000, help="the number of cases of each kind")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--start", type=int, default=0, help="the index of the first case")
parser.add_argument("--kinds", nargs="+", choices=CASE_RUNNERS, default=list(CASE_RUNNERS))

if __name__ == "__main__":
    options = parser.parse_args()
    case_indices = range(options.start, options.start + options.count)
    results = run_cases(options.kinds, case_indices, options.seed)
    failures = [result for result in results if result.outcome == "failed"]
    for failure in failures:
        print(f"{failure.kind} {failure.case_index}: {failure.details}")
    for kind in options.kinds:
        print(kind, dict(Counter(result.outcome for result in results if result.kind == kind)))
    sys.exit(bool(failures))
