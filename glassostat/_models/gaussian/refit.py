"""Unpenalised refits of another estimator's graph."""

from dataclasses import dataclass, replace

import numpy as np

from ..._linalg.precision import Precision
from ..._solvers.driver import solve_on_graph
from ..._solvers.records import DEFAULT_MAX_ITER, DEFAULT_TOL, Solution, SolverOptions
from ..._utils.errors import NoSolutionError
from ..estimator_input import EstimatorInput
from .estimates import PrecisionEstimate, PrecisionEstimator, RefittedEstimate

RIDGE = 1e-3
"""A graph whose maximum-likelihood estimate fails is refitted on (1 − RIDGE)·S + RIDGE·I."""

_LARGER_RIDGES = (0.01, 0.1)  # for nearly collinear graphs too large for Newton's method
_MAX_PRECISION = 1e9  # a larger entry is finite only through rounding error in a singular S
# The deviance error allowed in ranking graphs: small beside the complexity penalty of one edge.
_BASE_DEVIANCE_TOL = 0.02
_DEVIANCE_TOL_PER_EDGE = 0.002


@dataclass(frozen=True)
class Refit:
    """The maximum-likelihood estimate on the graph that `base` finds."""

    base: PrecisionEstimator

    @property
    def solver(self) -> SolverOptions:
        return self.base.solver

    @property
    def needs_rows(self) -> bool:
        return self.base.needs_rows

    def compute_estimate(self, estimator_input: EstimatorInput) -> PrecisionEstimate:
        return self.refit_estimate(self.base.compute_estimate(estimator_input), estimator_input)

    def refit_estimate(
        self, base_estimate: PrecisionEstimate, estimator_input: EstimatorInput
    ) -> PrecisionEstimate:
        """Continue from an estimate that `base` has already made."""
        if base_estimate.is_refit:
            return replace(base_estimate, estimator=self)
        graph = base_estimate.solution.precision
        return self._refit_on_graph(graph, base_estimate, estimator_input)

    def _refit_on_graph(
        self, graph: Precision, base_estimate: PrecisionEstimate, estimator_input: EstimatorInput
    ) -> RefittedEstimate:
        loadings = base_estimate.solution.loadings
        solution, ridge = refit_graph(estimator_input, graph, self.solver, loadings)
        return RefittedEstimate(self, solution, base_estimate.start, ridge)


def refit_graph(
    estimator_input: EstimatorInput,
    graph: Precision,
    solver: SolverOptions,
    loadings: np.ndarray | None = None,
) -> tuple[Solution, float]:
    """Return the refit with the smallest ridge that has one, and that ridge."""
    for ridge in (0.0, RIDGE, *_LARGER_RIDGES):
        try:
            return refit_or_raise(estimator_input, graph, solver, ridge, loadings), ridge
        except NoSolutionError as error:
            last_error = error
    raise last_error


def refit_or_raise(
    estimator_input: EstimatorInput,
    graph: Precision,
    solver: SolverOptions,
    ridge: float,
    loadings: np.ndarray | None = None,
) -> Solution:
    """Refit, and raise if the native solver misses its default tolerance in its default budget."""
    solution = solve_on_graph(estimator_input.problem, graph, solver, ridge, loadings)
    if loadings is not None and solution.compute_observed_precision().max() > _MAX_PRECISION:
        raise NoSolutionError(
            "The hidden factors explain some columns exactly, so the likelihood is unbounded. "
            "Drop columns that are linear combinations of others."
        )
    had_full_budget = solver.name == "cd" and solver.max_iter >= DEFAULT_MAX_ITER
    if had_full_budget and not solution.is_within_tolerance(max(solver.tol, DEFAULT_TOL)):
        raise NoSolutionError(
            f"The columns are too nearly collinear to refit a graph of {graph.n_edges:,} edges. "
            "Drop or combine those that almost repeat one another."
        )
    return solution


def get_scoring_solver(estimator_input: EstimatorInput, graph: Precision) -> SolverOptions:
    """Return options that solve just accurately enough to rank graphs."""
    deviance_tol = _BASE_DEVIANCE_TOL + _DEVIANCE_TOL_PER_EDGE * graph.n_edges
    tol = deviance_tol / (estimator_input.require_nobs("Scoring") * estimator_input.size)
    return SolverOptions(tol=min(max(tol, 1e-10), 1e-3))
