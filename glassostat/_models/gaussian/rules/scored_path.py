"""A lasso path whose solutions are scored by an information criterion. Lower is better."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...._linalg.dense import is_semidefinite
from ...._linalg.guarded import compute_eigenvalues
from ...._linalg.precision import Precision
from ...._solvers.driver import PathSolver
from ...._solvers.native import build_no_solution_error
from ...._solvers.records import Solution, SolverOptions
from ...._utils.errors import NoSolutionError, TooLargeError
from ...._utils.parallel import track_progress
from ...estimator_input import EstimatorInput
from ..estimates import RuleScores
from ..refit import RIDGE, get_scoring_solver, refit_or_raise
from .base import ChosenPenalty, Rule
from .penalty_grid import solve_or_raise

# The path is past its minimum if the score exceeds the best by 40 and
# n_edges >= 1.6 * best.n_edges + 10.
_SCORE_INCREASE_THRESHOLD = 40
_STOP_EDGE_RATIO = 1.6
_STOP_EDGE_OFFSET = 10

# For large graphs, n_edges >= 1.25 * best.n_edges + 1000 suffices if the increase is steep: over 4%
# of the decrease from the first score to the best.
_STEEP_INCREASE_THRESHOLD = 0.04
_STEEP_STOP_EDGE_RATIO = 1.25
_STEEP_STOP_EDGE_OFFSET = 1000

# Rounding the entries of S, as in a published table, can explain an eigenvalue down to this value.
_MIN_EIGENVALUE = -0.05


class PathPoint(NamedTuple):
    """A penalty, with its score, its penalised solution and that solution's number of edges."""

    penalty: float
    score: float
    solution: Solution
    n_edges: int


class ScoredPath:
    """The points of a path that have been scored, in the order of evaluation.

    With `refit`, `compute_score` is applied to the unpenalised refit, once per distinct graph.
    """

    def __init__(
        self,
        estimator_input: EstimatorInput,
        solver: SolverOptions,
        compute_score: Callable[[Solution], float],
        refit: bool,
    ) -> None:
        self._estimator_input = estimator_input
        self._compute_score = compute_score
        self._refit = refit
        self._path_solver = PathSolver(estimator_input.selection_problem, solver)
        self._points: list[PathPoint] = []
        self._scores_by_graph: dict[bytes, float] = {}
        self._ridge = 0.0
        self._progress = iter(track_progress(itertools.count(), "Penalties"))
        self._stop_reason: str | None = None

        # Only a matrix that the caller supplied can be indefinite.
        self.is_indefinite = estimator_input.observations is None and not is_semidefinite(
            estimator_input.problem.correlation.to_dense()
        )
        if self.is_indefinite:
            block = estimator_input.problem.build_block(np.arange(estimator_input.size), 0)
            if compute_eigenvalues(block.covariance)[0] < _MIN_EIGENVALUE:
                raise build_no_solution_error(block)

    def score_penalty(self, penalty: float) -> PathPoint | None:
        """Solve and score at `penalty`, and record the point.

        If the fit fails, return None; but raise if there is no earlier point.
        """
        try:
            solution = solve_or_raise(self._path_solver, penalty)
            if self._refit:
                score = self._score_refit(solution.precision)
            else:
                score = self._compute_score(solution)
        except (NoSolutionError, TooLargeError) as error:
            if not self._points:
                raise
            is_improving = self._points[-1].score <= self.find_best_point().score
            if is_improving:
                if self.is_indefinite and isinstance(error, NoSolutionError):
                    raise  # the invalid S alone prevents a better score
                self._stop_reason = str(error)
            return None
        point = PathPoint(penalty, score, solution, solution.precision.n_edges)
        self._points.append(point)
        next(self._progress)
        return point

    def find_best_point(self) -> PathPoint:
        """Return the point with the lowest score. Ties go to the smallest penalty."""
        return min(self._points, key=lambda point: (point.score, point.penalty))

    def is_past_minimum(self) -> bool:
        """Return whether the score is increasing, and far from the best in value and in edges."""
        best = self.find_best_point()
        first = self._points[0]
        last = self._points[-1]
        previous = self._points[-2] if len(self._points) > 1 else first
        edge_threshold = _STOP_EDGE_RATIO * best.n_edges + _STOP_EDGE_OFFSET
        if last.score - best.score > _STEEP_INCREASE_THRESHOLD * (first.score - best.score):
            steep_threshold = _STEEP_STOP_EDGE_RATIO * best.n_edges + _STEEP_STOP_EDGE_OFFSET
            edge_threshold = min(edge_threshold, steep_threshold)
        score_threshold = max(previous.score, best.score + _SCORE_INCREASE_THRESHOLD)
        return last.n_edges >= edge_threshold and last.score > score_threshold

    def choose_best_penalty(self, rule: Rule, criterion: str) -> ChosenPenalty:
        """Return the best penalty, with a table of all scores in the column named `criterion`."""
        best = self.find_best_point()
        points = sorted(self._points, key=lambda point: -point.penalty)
        table = {
            "penalty": np.array([point.penalty for point in points]),
            "n_edges": np.array([point.n_edges for point in points]),
            criterion: np.array([point.score for point in points]),
        }
        scores = RuleScores(rule, table, criterion, stop_reason=self._stop_reason)
        return ChosenPenalty(best.penalty, scores, best.solution)

    def _score_refit(self, graph: Precision) -> float:
        """Return the score of the refit on `graph`. The first failed refit enables the ridge."""
        cache_key = np.sort(graph.get_edge_keys()).tobytes()
        if cache_key not in self._scores_by_graph:
            solver = get_scoring_solver(self._estimator_input, graph)
            try:
                solution = refit_or_raise(self._estimator_input, graph, solver, self._ridge)
            except NoSolutionError:
                if self._ridge:
                    raise
                # Scores are comparable only under the same ridge, so rescore the earlier points.
                self._ridge = RIDGE
                self._scores_by_graph.clear()
                self._points = [
                    point._replace(score=self._score_refit(point.solution.precision))
                    for point in self._points
                ]
                return self._score_refit(graph)
            self._scores_by_graph[cache_key] = self._compute_score(solution)
        return self._scores_by_graph[cache_key]
