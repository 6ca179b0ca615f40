"""The loadings from which the search with hidden factors starts. Its problem is not convex."""

import math

import numpy as np

from ..._linalg.penalty_weights import PenaltyWeights
from ..._solvers.latent_factors import (
    compute_optimal_loadings,
    require_factor_memory,
    solve_with_factors,
)
from ..._solvers.problem import Problem
from ..._solvers.records import SolverOptions
from ..estimator_input import EstimatorInput
from ..gaussian.default_rule.graph_search import search_graph
from ..gaussian.default_rule.rule import Auto
from ..gaussian.refit import get_scoring_solver, refit_graph
from ..gaussian.rules.base import TunedLasso

_PURPOSE = "A fit with hidden factors"

# The convex fit's penalties are these multiples of the theory's rates, √(log p / n) and √(p / n).
# A larger first one lets the factors absorb the smooth directions of a strong graph.
_PENALTY_FACTOR = 0.5
_HIDDEN_PENALTY_FACTOR = 0.65
_MAX_CONVEX_NOBS = 5000  # smaller penalties only slow the solver down
# At a looser tolerance, the starting graph depends on the order of the columns.
_CONVEX_SOLVER = SolverOptions(tol=1e-6, max_iter=200)

_INITIAL_NOBS = 150  # enough to find partial correlations of about 0.25
_NOBS_RATIO = 3  # between steps of the annealing


def compute_start_loadings(estimator_input: EstimatorInput, factor_count: int) -> np.ndarray:
    """Return the leading loadings, shape (p, factor_count), given the convex fit's sparse part.

    The principal components would be a poor start, since those of a strong graph can be larger
    than a factor on a few variables.
    """
    p = estimator_input.size
    if not factor_count:
        return np.empty((p, 0))
    require_factor_memory(p)
    n = min(estimator_input.require_nobs(_PURPOSE), _MAX_CONVEX_NOBS)
    correlation = estimator_input.covariance.correlation
    solution = solve_with_factors(
        Problem(correlation, PenaltyWeights(estimator_input.options.penalty_weights)),
        penalty=_PENALTY_FACTOR * math.sqrt(math.log(p) / n),
        hidden_penalty=_HIDDEN_PENALTY_FACTOR * math.sqrt(p / n),
        options=_CONVEX_SOLVER,
    )
    theta = solution.precision.to_dense()
    return compute_optimal_loadings(correlation.to_dense(), theta, factor_count)


def anneal_loadings(
    estimator_input: EstimatorInput, loadings: np.ndarray, rule: Auto
) -> np.ndarray:
    """Refit the loadings beside the graphs that a growing fraction of the sample size would find.

    With many rows, a search at once would add edges that offset the errors of the `loadings`, and
    given those edges the errors would remain.
    """
    nobs = estimator_input.require_nobs(_PURPOSE) / estimator_input.variance_inflation.total_factor
    fraction = _INITIAL_NOBS / nobs
    while fraction < 1:
        residual_input = _scale_nobs(estimator_input.condition_on_factors(loadings), fraction)
        start = TunedLasso(rule, SolverOptions()).compute_estimate(residual_input)
        graph = search_graph(residual_input, start.solution.precision, rule.fdr, grow=True).graph
        solver = get_scoring_solver(residual_input, graph)
        solution, _ = refit_graph(estimator_input, graph, solver, loadings)
        assert solution.loadings is not None
        loadings = solution.loadings
        fraction *= _NOBS_RATIO
    return loadings


def _scale_nobs(estimator_input: EstimatorInput, fraction: float) -> EstimatorInput:
    """Return the same covariance estimate, with this `fraction` of its sample sizes."""
    pairwise_size = estimator_input.covariance.pairwise_size
    if pairwise_size:
        pairwise_size = pairwise_size._replace(
            nobs=fraction * pairwise_size.nobs, counts=fraction * pairwise_size.counts
        )
    covariance = estimator_input.covariance._replace(
        nobs=fraction * estimator_input.require_nobs(_PURPOSE), pairwise_size=pairwise_size
    )
    inflation = estimator_input.variance_inflation
    return EstimatorInput(covariance, estimator_input.options, None, variance_inflation=inflation)
