"""Run cases in a worker process, which is started again after a crash or a timeout."""

import faulthandler
import json
import subprocess
import sys
import tempfile
import traceback
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from tests.helpers import REPOSITORY_ROOT

from .cases import CASE_RUNNERS, Corpus

CASE_TIMEOUT_SECONDS = 120  # a case takes milliseconds, unless it compiles a kernel
MEMORY_HEADROOM_BYTES = 2**30  # beyond the address space of the worker before its first case
READY_LINE = "ready"


class CaseResult(NamedTuple):
    """`outcome` is "rejected", "unchanged", "accepted" or "failed"."""

    kind: str
    case_index: int
    outcome: str
    details: str = ""


def run_cases(kinds, case_indices, seed):
    """Return a result for each kind and index. A case depends only on those and on `seed`."""
    cases = [(kind, case_index) for kind in kinds for case_index in case_indices]
    results = []
    while len(results) < len(cases):
        with tempfile.TemporaryDirectory() as directory:
            process = subprocess.run(
                [sys.executable, "-m", __name__, str(seed), directory],
                input=json.dumps(cases[len(results) :]),
                cwd=REPOSITORY_ROOT,
                capture_output=True,
                text=True,
            )
        lines = process.stdout.splitlines()
        if READY_LINE not in lines:
            raise RuntimeError(f"The worker did not start:\n{process.stderr}")
        # LAPACK also writes to standard output.
        results += [CaseResult(*json.loads(line)) for line in lines if line.startswith("[")]
        if len(results) < len(cases):
            details = f"exit code {process.returncode}\n{process.stderr[:2000]}"
            results.append(CaseResult(*cases[len(results)], "failed", details))
    return results


def limit_memory():
    """Limit the address space. Only Linux enforces such a limit."""
    if sys.platform == "linux":
        process = psutil.Process()
        limit = process.memory_info().vms + MEMORY_HEADROOM_BYTES
        process.rlimit(psutil.RLIMIT_AS, (limit, limit))


def run_case(corpus, kind, case_index, seed):
    rng = np.random.default_rng([seed, list(CASE_RUNNERS).index(kind), case_index])
    log = []
    try:
        return CaseResult(kind, case_index, CASE_RUNNERS[kind](corpus, rng, log))
    except Exception:
        details = "\n".join(["; ".join(log), traceback.format_exc(limit=-2, chain=False)])
        return CaseResult(kind, case_index, "failed", details)


def run_worker(seed, directory, cases):
    warnings.simplefilter("ignore")
    faulthandler.enable()
    corpus = Corpus(directory)
    limit_memory()
    print(READY_LINE, flush=True)
    for kind, case_index in cases:
        # Unlike a signal handler, this also ends a loop in compiled code.
        faulthandler.dump_traceback_later(CASE_TIMEOUT_SECONDS, exit=True)
        print(json.dumps(run_case(corpus, kind, case_index, seed)), flush=True)


if __name__ == "__main__":
    run_worker(int(sys.argv[1]), Path(sys.argv[2]), json.load(sys.stdin))
