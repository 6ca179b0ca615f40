"""The time of features on real and difficult data, each compared with the usual peer package."""

import argparse
import tracemalloc
import warnings
from functools import cache, partial

import numpy as np
import sklearn.covariance

import glassostat as gs
import glassostat.sklearn
from benchmarks.glassofast import GLASSOFAST_RSCRIPT
from benchmarks.tables import print_table
from benchmarks.timing import time_call
from glassostat._diagnostics.checks import check_data
from glassostat._models.estimator_input import EstimatorInput
from scenarios.datasets import load_dataset
from scenarios.rscript import run_r

PARTS = ("python", "r", "standalone")
RESAMPLE_COUNT = 200
PEER_RESAMPLE_COUNT = 50
GIVEN_PENALTIES = {"bfi": 0.03, "spi": 0.03, "stocks": 0.1}
TALL_SHAPE = (100_000, 100)

# Each script runs all tasks of one package, since starting R takes longer than most of them.
QGRAPH_SCRIPT = """
library(qgraph)
fit_network <- function(x) EBICglasso(cor(x), nrow(x))
x <- as.matrix(surveys$bfi)
list(
  ebic = lapply(surveys, function(x) time_call(function() fit_network(x), 1)$seconds),
  resample = system.time(for (i in seq_len(resample_count)) {
    fit_network(x[sample(nrow(x), replace = TRUE), ])
  })[[3]] / resample_count,
  polychoric = time_call(function() cor_auto(incomplete))$seconds
)
"""
GLASSOSTAT_SCRIPT = """
library(glassostat)
time_fit <- function(x, penalty, ...) {
  glassostat(x, penalty, ...)
  time_call(function() glassostat(x, penalty, ...), 1)$seconds
}
time_resample <- function(rule) {
  fit <- glassostat(surveys$bfi, rule, method = method)
  bootstrap_network(fit, 2)
  system.time(bootstrap_network(fit, resample_count, n_jobs = 1))[[3]] / resample_count
}
list(
  ebic = lapply(surveys, time_fit, "ebic", method = method),
  auto = lapply(surveys, time_fit, "auto", method = method),
  resample = lapply(c(ebic = "ebic", auto = "auto"), time_resample),
  given = Map(time_fit, tables, penalties),
  independent = time_fit(tables$bfi, penalties$bfi, serial = FALSE),
  tall = time_fit(matrix(rnorm(prod(tall_shape)), tall_shape[1]), 0.1)
)
"""
GLASSOFAST_SCRIPT = """
time_fit <- function(x, penalty) {
  rho <- penalty * (1 - diag(ncol(x)))
  time_call(function() glassoFast::glassoFast(cor(x), rho), 1)$seconds
}
list(
  given = Map(time_fit, tables, penalties),
  tall = time_fit(matrix(rnorm(prod(tall_shape)), tall_shape[1]), 0.1)
)
"""


def fit_model(observations, penalty="auto", method="auto"):
    return gs.GraphicalModel(observations, method=method).fit(penalty)


def time_after_warm_up(call, thread_count=1):
    call()  # compile, and start any workers
    return time_call(call, thread_count, budget_seconds=1).seconds


@cache
def load_surveys():
    """Return the surveys as R has them, with integer columns."""
    return {name: load_dataset(name).dropna().astype(int) for name in ("bfi", "spi")}


@cache
def time_qgraph():
    return run_r(
        QGRAPH_SCRIPT,
        surveys=load_surveys(),
        incomplete=load_dataset("bfi"),
        resample_count=PEER_RESAMPLE_COUNT,
    )


def iter_python_timings(method):
    """Yield each task, glassostat's seconds, the peer's name and the peer's seconds."""
    qgraph = time_qgraph()
    for name, data in load_surveys().items():
        seconds = time_after_warm_up(partial(fit_model, data, "ebic", method))
        yield f"EBIC, {name}", seconds, "qgraph", qgraph["ebic"][name]
    build_model = partial(gs.GraphicalModel, load_dataset("bfi"), method="polychoric")
    yield "polychoric, bfi", time_after_warm_up(build_model), "cor_auto", qgraph["polychoric"]

    spi = load_dataset("spi")
    standardized = spi / spi.std()
    peer_seconds = time_call(
        partial(sklearn.covariance.GraphicalLassoCV().fit, standardized)
    ).seconds
    calls = {
        "CV, spi": partial(fit_model, spi, "cv", method),
        "GraphicalLassoCV, spi": partial(glassostat.sklearn.GraphicalLassoCV().fit, standardized),
    }
    for task, call in calls.items():
        yield task, time_after_warm_up(call), "GraphicalLassoCV", peer_seconds


def iter_r_timings(method):
    """Yield the same for calls from R."""
    qgraph = time_qgraph()
    inputs = {
        "tables": load_surveys() | {"stocks": load_dataset("stocks")},
        "penalties": GIVEN_PENALTIES,
        "tall_shape": np.array(TALL_SHAPE),
    }
    own = run_r(
        GLASSOSTAT_SCRIPT,
        surveys=load_surveys(),
        method=method,
        resample_count=RESAMPLE_COUNT,
        **inputs,
    )
    for label, rule in (("EBIC", "ebic"), ("The default", "auto")):
        for name, seconds in own[rule].items():
            yield f"{label}, {name}", seconds, "qgraph", qgraph["ebic"][name]
        yield f"{label}, one resample of bfi", own["resample"][rule], "qgraph", qgraph["resample"]

    peer = run_r(GLASSOFAST_SCRIPT, GLASSOFAST_RSCRIPT, **inputs)
    for name, penalty in GIVEN_PENALTIES.items():
        yield f"{name} at {penalty}", own["given"][name], "glassoFast", peer["given"][name]
    task = f"bfi at {GIVEN_PENALTIES['bfi']}, serial = FALSE"
    yield task, own["independent"], "glassoFast", peer["given"]["bfi"]
    yield "{:,} × {} noise at 0.1".format(*TALL_SHAPE), own["tall"], "glassoFast", peer["tall"]


def print_peer_timings(title, timings):
    records = [
        {"task": task, "ours": ours, "peer": peer, "theirs": theirs, "×": theirs / ours}
        for task, ours, peer, theirs in timings
    ]
    print_table(title, records)


def build_calls_without_peer():
    stocks = load_dataset("stocks")
    strong_chain_data = gs.simulate.chain(200, 0.99).sample(500, seed=0)
    return {
        "fit(), stocks": partial(fit_model, stocks),
        "fit(), chain 0.99, n=500, p=200": partial(fit_model, strong_chain_data),
        "constants, chain with p=375": partial(gs.theory.constants, gs.simulate.chain(375, 0.2)),
        "bounds(), stocks clipped at 5 sd": fit_model((stocks / stocks.std()).clip(-5, 5)).bounds,
    }


def time_data_checks(n, p):
    """Return the time of the data checks, and of estimating the covariance S."""
    state = gs.GraphicalModel(np.random.default_rng(0).standard_normal((n, p))).state
    estimator_input = state.estimator_input
    arguments = (estimator_input.observations, estimator_input.covariance, estimator_input.options)
    check_seconds = time_after_warm_up(partial(check_data, state.table, *arguments))
    covariance_seconds = time_after_warm_up(
        partial(
            EstimatorInput.from_observations, estimator_input.observations, estimator_input.options
        )
    )
    return {"n": n, "p": p, "checks, ms": 1000 * check_seconds, "S, ms": 1000 * covariance_seconds}


def measure_bootstrap_memory(p=300):
    fit = fit_model(gs.simulate.chain(p, 0.5).sample(400, seed=0), 0.3)
    peak_bytes = {}
    for resample_count in (50, 250):
        tracemalloc.start()
        fit.bootstrap(resample_count)
        _, peak_bytes[resample_count] = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    bytes_per_resample = (peak_bytes[250] - peak_bytes[50]) / 200
    return {"p": p, "kB a resample": bytes_per_resample / 1000, "kB a dense matrix": 8e-3 * p * p}


def print_standalone_timings():
    standalone_records = [
        {"task": task, "seconds": time_after_warm_up(call, thread_count=2)}
        for task, call in build_calls_without_peer().items()
    ]
    print_table("Seconds, on two threads", standalone_records)
    data_shapes = [(200, 101), (2000, 101), (1000, 500)]
    print_table("Checking the data", [time_data_checks(n, p) for n, p in data_shapes])
    print_table("Growth of the bootstrap's peak memory", [measure_bootstrap_memory()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="pearson", help="of glassostat's rules")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    setting = f"on one thread, with method {options.method} for the rules"
    if "python" in options.parts:
        print_peer_timings(f"Seconds in Python, {setting}", iter_python_timings(options.method))
    if "r" in options.parts:
        print_peer_timings(f"Seconds from R, {setting}", iter_r_timings(options.method))
    if "standalone" in options.parts:
        print_standalone_timings()


if __name__ == "__main__":
    main()
