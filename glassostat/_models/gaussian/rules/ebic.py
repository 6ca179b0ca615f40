"""Penalty selection by the extended Bayesian information criterion."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...._linalg.guarded import compute_signed_logdet
from ...._solvers.problem import Problem
from ...._solvers.records import Solution, SolverOptions
from ...._utils.validation import require_number
from ...estimator_input import EstimatorInput
from ..estimates import PrecisionEstimator
from ..refit import Refit
from .base import ChosenPenalty, Rule, TunedLasso
from .complexity import compute_edge_complexity
from .penalty_grid import compute_max_penalty, compute_min_penalty_ratio
from .scored_path import PathPoint, ScoredPath

# qgraph's grid: 100 penalties, log-spaced over two decades.
_GRID_INTERVALS = 99
_GRID_DECADES = 2
_MIN_PENALTY_RATIO = 0.01

# The stride of the first scan over the grid. If n <= p, a long stride overshoots the minimum.
_INITIAL_STRIDE = 8
_INITIAL_STRIDE_WIDE = 2

# Few edges leave the graph as the penalty decreases. The lower bound on the score assumes that at
# least 0.95 * n_edges - 2 of them remain.
_MIN_RETAINED_FRACTION = 0.95
_RETAINED_EDGE_MARGIN = 2


@dataclass(frozen=True)
class EBIC(Rule):
    """The extended BIC, ``deviance + E·log n + 4·gamma·E·log p``, as in qgraph's EBICglasso.

    E is the number of edges. The grid has 100 penalties, log-spaced from the largest absolute
    correlation down to 1% of it. A penalty is skipped if a lower bound from the adjacent fits
    exceeds the best score. With `refit`, or if p ≥ n, the scan stops once the score is well past
    its minimum.

    Parameters
    ----------
    gamma
        The weight of the complexity penalty for the number of candidate graphs; 0 gives BIC.
    refit
        Whether to score and return unpenalised refits instead of the penalised fits.
    """

    gamma: float = 0.5
    refit: bool = False

    def __post_init__(self) -> None:
        require_number("gamma", self.gamma, at_least=0)

    def build_estimator(self, solver: SolverOptions) -> PrecisionEstimator:
        return Refit(TunedLasso(self, solver)) if self.refit else TunedLasso(self, solver)

    def choose_penalty(
        self, estimator_input: EstimatorInput, solver: SolverOptions
    ) -> ChosenPenalty:
        n = estimator_input.compute_independent_nobs("EBIC")
        p = estimator_input.size
        complexity_per_edge = math.log(n) + 4 * self.gamma * math.log(p)

        def compute_score(solution: Solution) -> float:
            return n * solution.loss + compute_edge_complexity(
                estimator_input, solution.precision, complexity_per_edge
            )

        path = ScoredPath(estimator_input, solver, compute_score, self.refit)
        penalties = _build_penalty_grid(estimator_input.selection_problem)
        estimator_input.selection_problem.cache_components(penalties)

        def can_improve_score(point: PathPoint, min_loss: float) -> bool:
            """Return whether a penalty below that of `point` could have the best score.

            The loss decreases with the penalty, so the loss at the lower end of an interval of
            penalties is a valid `min_loss` for the interval.
            """
            complexity = point.score - n * point.solution.loss
            min_complexity = (
                _MIN_RETAINED_FRACTION * complexity - _RETAINED_EDGE_MARGIN * complexity_per_edge
            )
            return n * min_loss + min_complexity <= path.find_best_point().score

        if self.refit:
            stride = 1
        elif n > p:
            stride = _INITIAL_STRIDE
        else:
            stride = _INITIAL_STRIDE_WIDE
        use_lower_bound = n > p and not self.refit
        min_loss = -math.inf
        if use_lower_bound and not path.is_indefinite:
            min_loss = _compute_saturated_loss(estimator_input)

        points: dict[int, PathPoint] = {}  # by index in `penalties`
        last_index = len(penalties) - 1
        for index in (*range(0, last_index, stride), last_index):
            point = path.score_penalty(penalties[index])
            if not point:
                break
            points[index] = point
            if use_lower_bound:
                should_stop = not can_improve_score(point, min_loss)
            else:
                should_stop = path.is_past_minimum()
            if should_stop:
                break

        # Bisect each interval that could contain a better score.
        while stride > 1:
            stride //= 2
            for start, end in pairwise(sorted(points)):
                index = start + stride
                if index < end and can_improve_score(points[start], points[end].solution.loss):
                    point = path.score_penalty(penalties[index])
                    if point:
                        points[index] = point
        return path.choose_best_penalty(self, "ebic")


def _build_penalty_grid(problem: Problem) -> list[float]:
    """Return qgraph's descending grid, extended if unequal penalty weights require it."""
    decades = -math.log10(compute_min_penalty_ratio(problem, _MIN_PENALTY_RATIO))
    interval_count = round(_GRID_INTERVALS * decades / _GRID_DECADES)
    ratios = 10 ** (-_GRID_DECADES / _GRID_INTERVALS * np.arange(interval_count + 1))
    return (compute_max_penalty(problem) * ratios).tolist()


def _compute_saturated_loss(estimator_input: EstimatorInput) -> float:
    """Return the loss at Θ = S⁻¹, a lower bound for every fit; −inf if S is singular."""
    sign, logdet = compute_signed_logdet(estimator_input.covariance.correlation.to_dense())
    return logdet + estimator_input.size if sign > 0 else -math.inf
