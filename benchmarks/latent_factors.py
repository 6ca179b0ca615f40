"""Latent factors: speed compared with GGLasso, and a held-out score on the stocks."""

import contextlib
import io
import warnings
from functools import partial

import numpy as np

import glassostat as gs
from benchmarks.tables import print_table
from benchmarks.timing import time_call
from scenarios.datasets import load_dataset
from scenarios.rscript import run_r


def _fit_with_gglasso(observations, penalties):
    """Return the sparse and low-rank components."""
    from gglasso.problem import glasso_problem

    correlation = np.corrcoef(observations.T)
    problem = glasso_problem(correlation, len(observations), reg_params=penalties, latent=True)
    with contextlib.redirect_stdout(io.StringIO()):
        problem.solve()
    return problem.solution.precision_, problem.solution.lowrank_


def _fit_with_glassostat(observations, penalty, hidden_penalty):
    model = gs.GraphicalModel.from_covariance(np.corrcoef(observations.T))
    return model.fit(penalty, hidden_penalty=hidden_penalty)


def _compute_objective(observations, sparse, low_rank, penalty, hidden_penalty):
    precision = sparse - low_rank
    loss = np.vdot(np.corrcoef(observations.T), precision) - np.linalg.slogdet(precision)[1]
    off_diagonal_norm = np.abs(sparse).sum() - sparse.trace()
    return loss + penalty * off_diagonal_norm + hidden_penalty * low_rank.trace()


def report_speed():
    cases = [("spi", 0.05, 1), ("stocks", 0.1, 2), ("ALL 300", 0.1, 1)]
    records = []
    for name, penalty, hidden_penalty in cases:
        observations = load_dataset(name).to_numpy()
        peer_penalties = {"lambda1": penalty, "mu1": hidden_penalty}
        run_glassostat = partial(_fit_with_glassostat, observations, penalty, hidden_penalty)
        run_peer = partial(_fit_with_gglasso, observations, peer_penalties)
        run_glassostat()  # compile
        run_peer()
        seconds, fit = time_call(run_glassostat)
        peer_seconds, (sparse, low_rank) = time_call(run_peer)
        peer_objective = _compute_objective(observations, sparse, low_rank, penalty, hidden_penalty)
        records.append(
            {
                "case": name,
                "ours": seconds,
                "GGLasso": peer_seconds,
                "×": peer_seconds / seconds,
                "rank": fit.n_hidden,
                "objective": f"{fit.objective:.5f}",
                "theirs, less ours": peer_objective - fit.objective,
            }
        )
    print_table("Seconds, on one thread", records)


def report_stock_scores():
    """Fit four days in five, and score the fifth."""
    returns = load_dataset("stocks")
    sectors = run_r('data(stockdata, package = "huge"); stockdata$info[, 2]')
    sector_by_stock = dict(zip(returns, sectors, strict=True))
    is_held_out = np.arange(len(returns)) % 5 == 4
    model = gs.GraphicalModel(returns[~is_held_out], method="nonparanormal")
    records = []
    for hidden in (None, "auto"):
        fit = model.fit(hidden=hidden)
        source_sectors = fit.edges["source"].map(sector_by_stock)
        target_sectors = fit.edges["target"].map(sector_by_stock)
        records.append(
            {
                "factors": fit.n_hidden,
                "edges": fit.n_edges,
                "within sectors": (source_sectors == target_sectors).mean(),
                "held-out": f"{fit.score(returns[is_held_out]):.1f}",
            }
        )
    print_table("The stocks", records)


if __name__ == "__main__":
    warnings.simplefilter("ignore", gs.DataWarning)
    report_speed()
    report_stock_scores()
