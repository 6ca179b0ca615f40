"""The time of one fit at a given penalty, compared with each peer, all at default tolerances.

The peers other than glassoFast take minutes on the large cases, where they are never the fastest.
`--all-peers` runs them there too. The last table is that of `benchmarks.first_fit`.
"""

import argparse
import platform
import warnings
from functools import partial
from importlib.metadata import version

import numpy as np
import pandas as pd
import pyhuge
from sklearn.covariance import graphical_lasso

import glassostat as gs
from benchmarks import first_fit
from benchmarks.glassofast import GLASSOFAST_RSCRIPT
from benchmarks.tables import print_table
from benchmarks.timing import Timing, time_call
from scenarios.datasets import load_dataset
from scenarios.rscript import run_r

CASES = [
    ("bfi", 0.03),
    ("moods", 0.02),
    ("spi", 0.03),
    ("stocks", 0.3),
    ("stocks", 0.1),
    ("stocks", 0.03),
    ("ALL 1000", 0.3),
    ("ALL 2000", 0.5),
    ("chain", 0.2),
    ("random", 0.1),
]
BUDGET_SECONDS = 1
MAX_SLOW_PEER_VARIABLES = 200  # without --all-peers
MAX_SKLEARN_VARIABLES = 500  # with more, scikit-learn takes minutes for each case
GLASSO_SCRIPT = """
time_call(function() glasso::glasso(s, rho, penalize.diagonal = FALSE)$wi, budget_seconds)
"""
GLASSOFAST_SCRIPT = """
rho <- rho * (1 - diag(nrow(s)))
time_call(function() glassoFast::glassoFast(s, rho)$wi, budget_seconds)
"""


def compute_correlation(name):
    """Return a data set's correlation matrix, exactly symmetric and with a unit diagonal."""
    if name == "chain":
        observations = gs.simulate.chain(1000, 0.5).sample(500, seed=0)
    elif name == "random":
        observations = gs.simulate.random(800, 3, seed=0).sample(400, seed=0)
    else:
        observations = load_dataset(name).dropna()
    upper_triangle = np.triu(np.corrcoef(observations.T), 1)
    return upper_triangle + upper_triangle.T + np.eye(len(upper_triangle))


def run_glassostat(correlation, penalty, penalize_diagonal=False, **options):
    model = gs.GraphicalModel.from_covariance(correlation, penalize_diagonal=penalize_diagonal)
    return model.fit(penalty, **options)


def run_pyhuge(correlation, penalty):
    return pyhuge.huge_glasso(correlation, [penalty], verbose=False).icov[0]


def run_sklearn(correlation, penalty):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _, precision = graphical_lasso(correlation, penalty)
    return precision


def compute_suboptimality(precision, correlation, penalty, penalize_diagonal=False):
    """Return the objective minus its optimum, per variable; infinity if Θ is not definite."""
    theta = np.asarray(precision.toarray() if hasattr(precision, "toarray") else precision)
    theta = (theta + theta.T) / 2
    eigenvalues = np.linalg.eigvalsh(theta)
    if eigenvalues[0] <= 0:
        return np.inf
    l1_norm = np.abs(theta).sum() - np.trace(theta) * (not penalize_diagonal)
    objective = np.sum(correlation * theta) + penalty * l1_norm - np.log(eigenvalues).sum()
    optimum = run_glassostat(correlation, penalty, penalize_diagonal, tol=1e-16).objective
    return (objective - optimum) / len(theta)


def time_solvers(correlation, penalty, run_all_peers):
    """Return the timing of each solver that is run on a problem of this size."""
    r_variables = {"s": correlation, "rho": penalty, "budget_seconds": BUDGET_SECONDS}

    def time_solver(run_solver, thread_count=1):
        return time_call(partial(run_solver, correlation, penalty), thread_count, BUDGET_SECONDS)

    run_glassostat(correlation, penalty)  # compile
    timings = {
        "ours": time_solver(run_glassostat),
        "ours, 2 threads": time_solver(run_glassostat, thread_count=2),
        "glassoFast": Timing(**run_r(GLASSOFAST_SCRIPT, GLASSOFAST_RSCRIPT, **r_variables)),
    }
    if run_all_peers or len(correlation) <= MAX_SLOW_PEER_VARIABLES:
        timings["glasso"] = Timing(**run_r(GLASSO_SCRIPT, **r_variables))
        timings["pyhuge"] = time_solver(run_pyhuge)
        if len(correlation) <= MAX_SKLEARN_VARIABLES:
            try:
                timings["scikit-learn"] = time_solver(run_sklearn)
            except FloatingPointError:
                print(f"scikit-learn raises FloatingPointError at p = {len(correlation)}.")
    return timings


def measure_case(name, penalty, run_all_peers):
    """Return a record of the solvers' times, and a record of their suboptimality."""
    correlation = compute_correlation(name)
    timings = time_solvers(correlation, penalty, run_all_peers)
    milliseconds = {solver: 1000 * timing.seconds for solver, timing in timings.items()}
    fastest_peer_milliseconds = min(
        duration for solver, duration in milliseconds.items() if not solver.startswith("ours")
    )
    speedups = {
        "× 1 thread": fastest_peer_milliseconds / milliseconds["ours"],
        "× 2 threads": fastest_peer_milliseconds / milliseconds["ours, 2 threads"],
    }
    suboptimality = {}
    for solver, timing in timings.items():
        if solver == "ours, 2 threads":
            continue
        precision = getattr(timing.value, "precision", timing.value)
        # pyhuge always penalises the diagonal, so it is compared with that problem's optimum.
        suboptimality[solver] = compute_suboptimality(
            precision, correlation, penalty, penalize_diagonal=solver == "pyhuge"
        )
    label = {"case": f"{name} ({penalty})"}
    return label | milliseconds | speedups, label | suboptimality


def print_versions():
    packages = ("numba", "numpy", "pyhuge", "scikit-learn")
    print(platform.platform(), *(f"{package} {version(package)}" for package in packages))
    print("glasso", run_r('format(packageVersion("glasso"))'))
    print("glassoFast", run_r('format(packageVersion("glassoFast"))', GLASSOFAST_RSCRIPT))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all-peers", action="store_true")
    run_all_peers = parser.parse_args().all_peers
    print_versions()
    records = [measure_case(name, penalty, run_all_peers) for name, penalty in CASES]
    time_records, suboptimality_records = zip(*records, strict=True)
    times = pd.DataFrame(time_records)
    print_table("Milliseconds, and the ratio of the fastest peer's time to glassostat's", times)
    print_table("Geometric mean", [np.exp(np.log(times.filter(like="×")).mean())])
    print_table("Objective above the optimum, per variable", suboptimality_records)
    first_fit.main()


if __name__ == "__main__":
    main()
