"""The lasso at a given penalty, and the two estimates of a precision matrix."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from ..._network.network import PartialCorrelationNetwork
from ..._solvers.driver import PathSolver, solve_on_graph
from ..._solvers.problem import Problem
from ..._solvers.records import Solution, SolverOptions
from ..._utils.diagnostic import Diagnostic
from ..._utils.text import format_argument, format_count
from ..base import Estimate
from ..estimator_input import EstimatorInput


class PrecisionEstimator(Protocol):
    """An `Estimator` of a precision matrix."""

    @property
    def solver(self) -> SolverOptions:
        """The solver of the final program."""

    @property
    def needs_rows(self) -> bool:
        """Whether S and n are not enough."""

    def compute_estimate(self, estimator_input: EstimatorInput) -> PrecisionEstimate:
        """Estimate Θ."""


@dataclass(frozen=True)
class Lasso:
    """The penalised estimator at a given penalty."""

    penalty: float
    solver: SolverOptions
    needs_rows = False

    def get_problem(self, estimator_input: EstimatorInput) -> Problem:
        return estimator_input.problem

    def solve_program(self, estimator_input: EstimatorInput, solver: SolverOptions) -> Solution:
        return PathSolver(self.get_problem(estimator_input), solver).solve(self.penalty)

    def compute_estimate(self, estimator_input: EstimatorInput) -> PenalizedEstimate:
        return PenalizedEstimate(self, self.solve_program(estimator_input, self.solver), self)


class NoiseWeightedLasso(Lasso):
    """The lasso that rules tune, with more penalty on pairs of small effective sample size."""

    def get_problem(self, estimator_input: EstimatorInput) -> Problem:
        return estimator_input.selection_problem


class RuleScores(NamedTuple):
    """A rule's `table` of columns, largest penalty first, and the name of its `criterion` column.

    `constant_counts` has, for each variable, the number of splits in which it did not vary.
    `stop_reason` says why the search ended before the rule was satisfied, if it did.
    """

    rule: object
    table: dict[str, np.ndarray]
    criterion: str
    constant_counts: np.ndarray | None = None
    stop_reason: str | None = None


@dataclass(frozen=True)
class NotConverged(Diagnostic):
    """A solution whose duality gap is above `max_gap`."""

    n_iter: int
    duality_gap: float
    max_gap: float
    reached_max_iter: bool
    severity = "convergence"

    def format_message(self) -> str:
        remedy = "Rounding stops it there: raise tol or the penalty."
        if self.reached_max_iter:
            remedy = "Raise max_iter."
        return (
            f"The fit has not converged: after {format_count(self.n_iter, 'iteration')} its "
            f"duality gap is {self.duality_gap:.2g}, above tol * p = {self.max_gap:.2g}. {remedy}"
        )


@dataclass(frozen=True)
class SearchStopped(Diagnostic):
    """A rule could not try the smaller penalties that might have scored better."""

    reason: str
    severity = "convergence"

    def format_message(self) -> str:
        return f"The search ended while the score was still improving. {self.reason}"


@dataclass(frozen=True, eq=False)
class PrecisionEstimate(Estimate):
    """A certified `solution`, which is or derives from the penalised estimate `start`."""

    is_refit: ClassVar[bool]

    estimator: PrecisionEstimator
    solution: Solution

    @property
    @abstractmethod
    def start(self) -> PenalizedEstimate:
        """The penalised estimate that selected the graph, or began the search for it."""

    @abstractmethod
    def solve_with(self, estimator_input: EstimatorInput, solver: SolverOptions) -> Solution:
        """Solve the final program again, with another solver."""

    def compute_trace(self) -> float:
        """Return tr(SΘ) on the correlation scale, for the observed variables' Θ."""
        return self.solution.trace

    def describe_selection(self, *, is_searched: bool) -> Iterator[str]:
        """Explain, for a summary, how the graph relates to the penalised one."""
        return iter(())

    @cached_property
    def network(self) -> PartialCorrelationNetwork:
        return PartialCorrelationNetwork.from_precision(self.solution.precision)

    @property
    def converged(self) -> bool:
        return self.solution.is_within_tolerance(self.estimator.solver.tol)

    def list_diagnostics(self) -> list[Diagnostic]:
        diagnostics: list[Diagnostic] = []
        if not self.converged:
            solver = self.estimator.solver
            diagnostics.append(
                NotConverged(
                    n_iter=self.solution.n_iter,
                    duality_gap=self.solution.duality_gap,
                    max_gap=solver.tol * len(self.solution.precision.diagonal),
                    reached_max_iter=self.solution.n_iter >= solver.max_iter,
                )
            )
        scores = self.start.scores
        if scores and scores.stop_reason:
            diagnostics.append(SearchStopped(scores.stop_reason))
        return diagnostics


@dataclass(frozen=True, eq=False)
class PenalizedEstimate(PrecisionEstimate):
    """The solution of a `lasso`, which is the `estimator` itself unless `scores` chose it."""

    is_refit = False

    lasso: Lasso
    scores: RuleScores | None = None

    @property
    def start(self) -> PenalizedEstimate:
        return self

    def solve_with(self, estimator_input: EstimatorInput, solver: SolverOptions) -> Solution:
        return self.lasso.solve_program(estimator_input, solver)


@dataclass(frozen=True, eq=False)
class RefittedEstimate(PrecisionEstimate):
    """The maximum-likelihood estimate for (1 − ridge)·S + ridge·I, on a graph from `penalized`.

    `probabilities` are the search's, in the order of the edges' keys. `unconfirmed_edge_count` is
    the number of its edges that failed the test given the common factors, and `searched_network`
    the refit with them. `omitted_edge_count` is positive only in files of earlier versions,
    whose search limited the size of a component.
    """

    is_refit = True

    penalized: PenalizedEstimate
    ridge: float
    omitted_edge_count: int = 0
    probabilities: np.ndarray | None = None
    unconfirmed_edge_count: int = 0
    searched_network: PartialCorrelationNetwork | None = None

    @cached_property
    def network(self) -> PartialCorrelationNetwork:
        network = PartialCorrelationNetwork.from_precision(self.solution.precision)
        return replace(network, probabilities=self.probabilities, searched=self.searched_network)

    @property
    def start(self) -> PenalizedEstimate:
        return self.penalized

    def solve_with(self, estimator_input: EstimatorInput, solver: SolverOptions) -> Solution:
        graph = self.solution.precision
        loadings = self.solution.loadings
        return solve_on_graph(estimator_input.problem, graph, solver, self.ridge, loadings)

    def compute_trace(self) -> float:
        if not self.ridge:
            return self.solution.trace
        diagonal = self.solution.precision.diagonal
        if self.solution.n_hidden:
            diagonal = self.solution.compute_observed_precision().diagonal()
        # The solution's own trace is that of the shrunken S.
        return float(self.solution.trace - self.ridge * diagonal.sum()) / (1 - self.ridge)

    def describe_selection(self, *, is_searched: bool) -> Iterator[str]:
        start_keys = self.start.network.keys
        added_count = len(np.setdiff1d(self.network.keys, start_keys))
        removed_count = len(np.setdiff1d(start_keys, self.network.keys))
        selection = "The penalty selected the graph"
        if is_searched or added_count or removed_count:
            selection = (
                "A search began from the lasso's graph at the penalty "
                f"{self.start.lasso.penalty:.4g}, added {format_count(added_count, 'edge')} and "
                f"removed {removed_count:,}"
            )
        yield f"{selection}; the estimates are the graph's unpenalised maximum-likelihood refit."
        if self.unconfirmed_edge_count:
            yield (
                f"The graph leaves out {format_count(self.unconfirmed_edge_count, 'edge')} that "
                "these rows cannot tell from a common factor, or from many weak edges. So it "
                "understates how much the variables share. To explore or predict, keep them with "
                f"Auto({format_argument('confirm', False)})."
            )
        if self.omitted_edge_count:
            yield (
                f"The search found {format_count(self.omitted_edge_count, 'more edge')}, which "
                "would have made a component too large to refit. So separate components here need "
                "not be independent."
            )
        if self.ridge:
            yield (
                "No maximum-likelihood estimate could be computed for this graph (nearly collinear "
                f"columns or too few rows), so the correlations were shrunk by {self.ridge:.1%} "
                "for the refit."
            )
