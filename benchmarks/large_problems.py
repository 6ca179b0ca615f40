"""Problems of genome size and larger, and start-up. A process for each case measures its memory."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

import glassostat as gs
from benchmarks.glassofast import GLASSOFAST_RSCRIPT
from benchmarks.tables import print_table
from glassostat._linalg.sparse_factor import MIN_SPARSE_SIZE
from scenarios.datasets import load_dataset
from scenarios.large_graphs import draw_connected_sample, draw_expression_sample
from scenarios.rscript import run_r

GLASSOFAST_SCRIPT = """
components <- split(seq_along(component_codes), component_codes)
blocks <- Filter(function(variable_indices) length(variable_indices) > 1, components)
sum(sapply(blocks, function(variable_indices) {
  correlation <- cor(x[, variable_indices])
  rho <- 0.7 * (1 - diag(nrow(correlation)))
  system.time(glassoFast::glassoFast(correlation, rho))[["elapsed"]]
}))
"""
CONNECTED_CASES = [
    ("chain", 100_000),
    ("tree", 100_000),
    ("grid", 100_000),
    ("random", 10_000),
    ("random", 50_000),
]
FIRST_FIT_SCRIPT = """import glassostat as gs
gs.GraphicalModel(gs.simulate.chain(50, 0.5).sample(200, 0)).fit()"""
INTERRUPT_DELAYS_SECONDS = (0.3, 1, 3)


def draw_block_sample(p, n=100):
    """Draw independent blocks of 20 variables, each with one common factor."""
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((n, p // 20))
    return np.repeat(factors, 20, axis=1) + 0.6 * rng.standard_normal((n, p))


def load_compiled_kernels():
    gs.GraphicalModel(draw_block_sample(3000)).fit(0.6)
    gs.GraphicalModel(draw_block_sample(300)).fit(0.2)
    observations, _ = draw_connected_sample("tree", MIN_SPARSE_SIZE + 500)
    gs.GraphicalModel(observations).fit()


def read_peak_memory_bytes():
    with open("/proc/self/status") as status:
        return 1024 * next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))


def measure_fit(data_path, penalty):
    """Return the time of a fit, and the peak memory of fitting, summarising and saving it."""
    load_compiled_kernels()
    observations = np.load(data_path)
    start = time.perf_counter()
    try:
        fit = gs.GraphicalModel(observations).fit(penalty)
        seconds = time.perf_counter() - start
        max_component_size = np.bincount(fit.state.precision.label_components()).max()
        outcome = f"{fit.graph.number_of_edges():,} edges, largest component {max_component_size:,}"
        outcome += f", duality gap {fit.duality_gap:.0e}"
        str(fit.summary())
        fit.save(data_path.with_suffix(".glassostat"))
    except gs.TooLargeError as error:
        seconds = time.perf_counter() - start
        outcome = str(error)
    return {"seconds": seconds, "peak GB": read_peak_memory_bytes() / 1e9, "result": outcome}


def measure_in_subprocess(name, observations, penalty):
    with tempfile.TemporaryDirectory() as directory:
        data_path = Path(directory, "observations.npy")
        np.save(data_path, observations)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            record = {"case": name} | pool.submit(measure_fit, data_path, penalty).result()
    print(record, file=sys.stderr, flush=True)
    return record | {"product": time_gram_matrix(observations)}


def time_gram_matrix(observations, tile_size=2048):
    """Return the seconds of the upper triangle of XᵀX, by tiles, in single precision."""
    variables = np.ascontiguousarray(observations.T, np.float32)
    start = time.perf_counter()
    for i in range(0, len(variables), tile_size):
        for j in range(i, len(variables), tile_size):
            variables[i : i + tile_size] @ variables[j : j + tile_size].T
    return time.perf_counter() - start


def iter_startup_timings():
    scripts = {
        "first fit after installing": FIRST_FIT_SCRIPT,
        "first fit of a later process": FIRST_FIT_SCRIPT,
        "the import alone": "import glassostat",
    }
    with tempfile.TemporaryDirectory() as cache_directory:
        for name, script in scripts.items():
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-c", script],
                env=os.environ | {"NUMBA_CACHE_DIR": cache_directory},
                check=True,
            )
            yield {"case": name, "seconds": time.perf_counter() - start}


def measure_interrupt_latency(observations, penalty, delay_seconds):
    """Interrupt a fit after `delay_seconds`, as Ctrl-C does; return the seconds until it stops."""
    model = gs.GraphicalModel(observations)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, delay_seconds)
    interrupt_time = time.perf_counter() + delay_seconds
    with contextlib.suppress(KeyboardInterrupt):
        model.fit(penalty)
    return time.perf_counter() - interrupt_time


def iter_expression_records():
    """Measure the default on real gene expression: 128 × 12,625 and 57 × 9000."""
    expression = load_dataset("ALL").to_numpy()
    yield measure_in_subprocess("ALL, auto", expression, "auto")
    yield measure_in_subprocess("ALL, unconfirmed", expression, gs.Auto(confirm=False))
    if not run_r('requireNamespace("bladderbatch", quietly = TRUE)'):
        print("Bioconductor's bladderbatch is not installed, so it is left out.")
        return
    tables = {
        "most variable": load_dataset("bladder 9000"),
        "first": load_dataset("bladder").iloc[:, :9000],
    }
    for name, table in tables.items():
        yield measure_in_subprocess(f"bladder, {name} 9000, auto", table.to_numpy(), "auto")


def iter_large_case_records():
    expression = load_dataset("ALL").to_numpy()
    for penalty in (0.7, 0.5):
        yield measure_in_subprocess(f"ALL, {penalty}", expression, penalty)
    yield from iter_expression_records()
    yield measure_in_subprocess("factors, 8000, auto", draw_expression_sample(8000), "auto")
    for graph_type, p in CONNECTED_CASES:
        observations, penalty = draw_connected_sample(graph_type, p)
        name = f"{graph_type}, {observations.shape[1]:,}, {penalty}"
        yield measure_in_subprocess(name, observations, penalty)
    observations, _ = draw_connected_sample("tree", 100_000)
    yield measure_in_subprocess("tree, 100,000, auto", observations, "auto")
    for penalty in (0.6, 0.3):
        name = f"blocks, 100,000, {penalty}"
        yield measure_in_subprocess(name, draw_block_sample(100_000), penalty)


def report_all_cases():
    print_table("Start-up, with the import", iter_startup_timings())
    records = list(iter_large_case_records())
    print_table("Large problems from rows, on all cores", records)

    expression = load_dataset("ALL").to_numpy()
    _, component_codes = connected_components(csr_array(np.abs(np.corrcoef(expression.T)) > 0.7))
    peer_seconds = run_r(
        GLASSOFAST_SCRIPT, GLASSOFAST_RSCRIPT, x=expression, component_codes=component_codes
    )
    speedup = peer_seconds / records[0]["seconds"]
    print_table("glassoFast on ALL at 0.7", [{"seconds": peer_seconds, "×": speedup}])

    latencies = [
        measure_interrupt_latency(observations, penalty, delay_seconds)
        for observations, penalty in ((expression, 0.55), (expression[:, :1400], 0.01))
        for delay_seconds in INTERRUPT_DELAYS_SECONDS
    ]
    print_table("Ctrl-C", [{"slowest, seconds": max(latencies)}])


def report_connected_case(graph_type, p):
    observations, penalty = draw_connected_sample(graph_type, p)
    print_table("From rows", [measure_in_subprocess(graph_type, observations, penalty)])


if __name__ == "__main__":
    if sys.argv[1:] == ["expression"]:
        print_table("The default on gene expression, on all cores", iter_expression_records())
    elif len(sys.argv) > 1:  # one connected graph, such as "chain 500000"
        report_connected_case(graph_type=sys.argv[1], p=int(sys.argv[2]))
    else:
        report_all_cases()
