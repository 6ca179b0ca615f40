"""Evaluation of R code in a subprocess."""

import os
import subprocess
import tempfile
from pathlib import Path

from glassostat._r_bridge.conversion import to_python, to_vector
from glassostat._r_bridge.r_serialization import WRITE_IN_R, deserialize_vector, serialize_vector

_RUNNER_SCRIPT = """
file_paths <- commandArgs(TRUE)
request <- readRDS(file_paths[1])
# The minimum time of the runs that start within `budget_seconds`; fast calls run in batches.
time_call <- function(call, budget_seconds = 2) {
  read_clock <- function() as.numeric(Sys.time())
  min_seconds <- Inf
  batch_size <- 1
  start <- read_clock()
  repeat {
    batch_start <- read_clock()
    for (i in seq_len(batch_size)) value <- call()
    min_seconds <- min(min_seconds, (read_clock() - batch_start) / batch_size)
    batch_size <- ceiling(0.01 / min_seconds)
    if (read_clock() - start > budget_seconds) return(list(seconds = min_seconds, value = value))
  }
}
value <- suppressMessages(suppressWarnings(eval(parse(text = request$code), request)))
invisible(write_response(value, file_paths[2]))
"""


def run_r(code, rscript="Rscript", thread_count=1, timeout=None, **variables):
    """Evaluate R code with `thread_count` BLAS threads, and return its value.

    The code can read `variables` by name, and can call `time_call`.
    """
    with tempfile.TemporaryDirectory() as directory:
        script_path = Path(directory, "run.R")
        request_path = Path(directory, "request")
        response_path = Path(directory, "response")
        script_path.write_text(f"write_response <- {WRITE_IN_R}{_RUNNER_SCRIPT}")
        request_path.write_bytes(serialize_vector(to_vector({"code": code} | variables)))
        # rpy2, if loaded, has set R_HOME to its own R, which may not be that of `rscript`.
        environment = {name: value for name, value in os.environ.items() if name != "R_HOME"}
        environment |= dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), str(thread_count))
        process = subprocess.run(
            [rscript, script_path, request_path, response_path],
            env=environment,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        if process.returncode:
            raise RuntimeError(process.stderr)
        return to_python(deserialize_vector(response_path.read_bytes()))
