"""Estimators of a graph given hidden factors."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..._solvers.latent_factors import (
    solve_with_factors,
)
from ..._solvers.records import Solution, SolverOptions
from ..._utils.errors import EstimationError, NoSolutionError
from ..estimator_input import EstimatorInput
from ..gaussian.default_rule.graph_search import has_converged, search_graph
from ..gaussian.default_rule.rule import Auto
from ..gaussian.estimates import Lasso, RefittedEstimate
from ..gaussian.refit import Refit, get_scoring_solver, refit_graph
from ..gaussian.rules.base import TunedLasso
from .factor_count import are_factors_supported, score_factor_model
from .start_loadings import anneal_loadings, compute_start_loadings

_MAX_ROUNDS = 6  # of searching given the loadings and refitting given the graph
# The score can rise until all true factors are in, so this many more are tried after the best.
_MAX_STEPS_WITHOUT_IMPROVEMENT = 4
_MIN_ROWS_PER_FACTOR = 5

# A summary suggests factors if the graph has at least this mean degree, and one of the leading
# eigenvalues of S exceeds the next by this ratio, with this cumulative fraction of the variance.
_HINT_MIN_DEGREE = 4
_HINT_MIN_EIGENVALUE_RATIO = 1.7
_HINT_MIN_VARIANCE_FRACTION = 0.15
_HINT_MIN_SIZE = 10  # variables


@dataclass(frozen=True)
class FactorLasso(Lasso):
    """The convex program with a sparse part and a low-rank part."""

    hidden_penalty: float

    def solve_program(self, estimator_input: EstimatorInput, solver: SolverOptions) -> Solution:
        return solve_with_factors(
            estimator_input.problem, self.penalty, self.hidden_penalty, solver
        )


@dataclass(frozen=True)
class FactorSearch:
    """The default rule's search given `factor_count` factors; if None, given the best number."""

    rule: Auto
    factor_count: int | None
    solver: SolverOptions
    needs_rows = False

    def compute_estimate(self, estimator_input: EstimatorInput) -> RefittedEstimate:
        max_count = compute_max_factor_count(estimator_input)
        if self.factor_count is None:
            best = self._select_factor_count(estimator_input, max_count)
        elif self.factor_count <= max_count:
            loadings = compute_start_loadings(estimator_input, self.factor_count)
            best = self._search_with_factors(estimator_input, loadings)
        else:
            nobs = estimator_input.require_nobs("A fit with hidden factors")
            raise EstimationError(
                f"hidden is {self.factor_count}, but {estimator_input.size} variables and "
                f"{nobs:.0f} rows identify at most {max_count}."
            )
        solution, ridge = refit_graph(
            estimator_input, best.solution.precision, self.solver, best.solution.loadings
        )
        return RefittedEstimate(self, solution, best.start, ridge)

    def _select_factor_count(
        self, estimator_input: EstimatorInput, max_count: int
    ) -> RefittedEstimate:
        # Anderson and Rubin's condition for unique loadings needs 2k + 1 variables for k factors.
        max_count = min(max_count, (estimator_input.size - 1) // 2)
        loadings = compute_start_loadings(estimator_input, max_count)
        best = self._search_with_factors(estimator_input, loadings[:, :0])
        best_score = score_factor_model(estimator_input, best.solution)
        for factor_count in range(1, max_count + 1):
            try:
                estimate = self._search_with_factors(estimator_input, loadings[:, :factor_count])
            except NoSolutionError:
                break
            score = score_factor_model(estimator_input, estimate.solution)
            if score < best_score and are_factors_supported(estimator_input, estimate.solution):
                best = estimate
                best_score = score
            if factor_count - best.solution.n_hidden == _MAX_STEPS_WITHOUT_IMPROVEMENT:
                break
        return self._drop_factors(estimator_input, best, best_score)

    def _drop_factors(
        self, estimator_input: EstimatorInput, best: RefittedEstimate, best_score: float
    ) -> RefittedEstimate:
        """Drop the weakest factor while that lowers the score.

        An extra factor can win only because the search with fewer ended at a local optimum.
        """
        while best.solution.loadings is not None and best.solution.n_hidden > 1:
            try:
                estimate = self._search_with_factors(
                    estimator_input, best.solution.loadings[:, :-1]
                )
            except NoSolutionError:
                break
            score = score_factor_model(estimator_input, estimate.solution)
            if score >= best_score or not are_factors_supported(estimator_input, estimate.solution):
                break
            best = estimate
            best_score = score
        return best

    def _search_with_factors(
        self, estimator_input: EstimatorInput, start_loadings: np.ndarray
    ) -> RefittedEstimate:
        """Alternately search given the loadings, and refit the loadings given the graph."""
        factor_count = start_loadings.shape[1]
        loadings = (
            anneal_loadings(estimator_input, start_loadings, self.rule) if factor_count else None
        )
        residual_input = estimator_input.condition_on_factors(loadings)
        start = TunedLasso(self.rule, SolverOptions()).compute_estimate(residual_input)
        graph = start.solution.precision
        for round_index in range(_MAX_ROUNDS if factor_count else 1):
            previous_keys = graph.get_edge_keys()
            graph = search_graph(residual_input, graph, self.rule.fdr, grow=True).graph
            solver = get_scoring_solver(estimator_input, graph)
            solution, ridge = refit_graph(estimator_input, graph, solver, loadings)
            if round_index and has_converged(previous_keys, graph.get_edge_keys()):
                break
            loadings = solution.loadings
            residual_input = estimator_input.condition_on_factors(loadings)
        return RefittedEstimate(Refit(start.estimator), solution, start, ridge)


def compute_max_factor_count(estimator_input: EstimatorInput) -> int:
    """Return Ledermann's bound on the factors that p variables identify, or the bound from n."""
    p = estimator_input.size
    n = estimator_input.require_nobs("Choosing hidden factors")
    return int(min((2 * p + 1 - math.sqrt(8 * p + 1)) / 2, n / _MIN_ROWS_PER_FACTOR))


def has_factor_structure(estimator_input: EstimatorInput, edge_count: int) -> bool:
    """Return whether a dense graph comes with a few large eigenvalues of S."""
    p = estimator_input.size
    if p < _HINT_MIN_SIZE or 2 * edge_count < _HINT_MIN_DEGREE * p:
        return False
    max_count = compute_max_factor_count(estimator_input)
    eigenvalues = estimator_input.leading_eigenvalues[: max_count + 1]
    is_separated = eigenvalues[:-1] >= _HINT_MIN_EIGENVALUE_RATIO * eigenvalues[1:]
    is_substantial = np.cumsum(eigenvalues[:-1]) >= _HINT_MIN_VARIANCE_FRACTION * p
    return bool(np.any(is_separated & is_substantial))
