"""The speed of convex joint fits, compared with GGLasso."""

import contextlib
import io
import warnings
from functools import partial

import numpy as np
import pandas as pd

import glassostat as gs
from benchmarks.tables import print_table
from benchmarks.timing import time_call
from scenarios.datasets import load_dataset, load_leukemia_lineages
from scenarios.rscript import run_r


def iter_speed_cases():
    """Yield each case's name, observations, group labels, penalty and similarity."""
    bfi = load_dataset("bfi")
    stocks = load_dataset("stocks")
    expression = load_dataset("ALL 600")
    lineages = load_leukemia_lineages()
    yield "bfi by education", bfi, run_r("as.double(psych::bfi$education)"), 0.05, 0.03
    yield "spi by sex", load_dataset("spi"), run_r("as.double(psychTools::spi$sex)"), 0.05, 0.03
    period_codes = np.repeat(range(4), [len(days) for days in np.array_split(stocks.index, 4)])
    yield "stocks in four periods", stocks, period_codes, 0.2, 0.05
    yield "ALL 300 by lineage", expression.iloc[:, :300], lineages, 0.3, 0.1
    yield "ALL 600 by lineage", expression, lineages, 0.5, 0.1


def _compute_objective(thetas, covariances, penalty, similarity, coupling):
    off_diagonals = thetas * (1 - np.eye(thetas.shape[1]))
    if coupling == "group":
        coupling_terms = np.linalg.norm(off_diagonals, axis=0)
    else:
        coupling_terms = np.abs(np.diff(off_diagonals, axis=0))
    loss = np.vdot(covariances, thetas) - np.linalg.slogdet(thetas)[1].sum()
    return loss + penalty * np.abs(off_diagonals).sum() + similarity * coupling_terms.sum()


def _fit_with_gglasso(covariances, penalty, similarity, coupling):
    from gglasso.problem import glasso_problem

    regularizer = {"group": "GGL", "chain": "FGL"}[coupling]
    penalties = {"lambda1": penalty, "lambda2": similarity}
    problem = glasso_problem(covariances, np.full(len(covariances), 100), regularizer, penalties)
    with contextlib.redirect_stdout(io.StringIO()):
        problem.solve()
    return problem.solution.precision_


def _build_balanced_model(covariances):
    """Return a joint model of p synthetic rows for each group, with these correlation matrices.

    GGLasso weights all groups equally, which glassostat does only for groups of equal size.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(covariances)
    roots = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))[:, None]).transpose(0, 2, 1)
    group_codes = np.repeat(range(len(roots)), len(roots[0]))
    with warnings.catch_warnings(action="ignore"):
        return gs.JointModel(np.vstack(roots), group_codes, center=False)


def report_speed():
    records = []
    for name, observations, labels, penalty, similarity in iter_speed_cases():
        is_complete = observations.notna().all(axis=1).to_numpy() & pd.notna(labels)
        groups = observations[is_complete].groupby(labels[is_complete])
        covariances = np.array([group.corr() for _, group in groups])
        model = _build_balanced_model(covariances)
        for coupling in ("group", "chain"):
            options = {"penalty": penalty, "similarity": similarity, "coupling": coupling}
            _fit_with_gglasso(covariances[:, :5, :5].copy(), **options)  # compile
            model.fit(**options)
            seconds, fit = time_call(partial(model.fit, **options))
            peer_seconds, thetas = time_call(partial(_fit_with_gglasso, covariances, **options))
            peer_objective = _compute_objective(thetas, covariances, **options)
            records.append(
                {
                    "case": name,
                    "coupling": coupling,
                    "ours": seconds,
                    "GGLasso": peer_seconds,
                    "×": peer_seconds / seconds,
                    "objective": f"{fit.objective:.5f}",
                    "theirs, less ours": peer_objective - fit.objective,
                }
            )
    print_table("Seconds, on one thread", records)
    speedups = [record["×"] for record in records]
    print(f"\nGeometric mean: {np.exp(np.mean(np.log(speedups))):.3g}")


if __name__ == "__main__":
    report_speed()
