"""The geometric grid of penalties that the rules search, and its limits."""

from __future__ import annotations

import math

import numpy as np

from ...._linalg.penalty_weights import PenaltyWeights, compute_median_weight
from ...._solvers.driver import PathSolver
from ...._solvers.problem import Problem
from ...._solvers.records import DEFAULT_TOL, Solution, SolverOptions
from ...._utils.errors import NoSolutionError
from ...estimator_input import EstimatorInput

GRID_RATIO = 0.995
"""The ratio of adjacent penalties: step k of the grid is ``max_penalty * GRID_RATIO**k``."""

# A penalty is negligible if it biases the estimates by less than this many standard errors.
_NEGLIGIBLE_BIAS_THRESHOLD = 0.05
# The bias grows with the diagonal of Θ, which is unbounded if S is singular. This cap ensures that
# the search still terminates.
_MAX_BIAS_AMPLIFICATION = 300.0

_MAX_SAMPLED_VARIABLES = 1000  # bounds the cost of the median penalty weight

# The default path is long enough unless typical edges enter below this fraction of its maximum.
_PATH_EXTENSION_THRESHOLD = 1 / 3

_MAX_PENALTY_MARGIN = 1e-9  # relative; prevents rounding from admitting the strongest edge
_PENALTY_INCREASE_FACTOR = 1.2  # small, to limit the overshoot of the maximum penalty
_MAX_PENALTY_INCREASES = 100  # together, eight orders of magnitude


def solve_or_raise(path: PathSolver, penalty: float) -> Solution:
    """Return the solution at `penalty`, or raise `NoSolutionError` if it did not converge."""
    solution = path.solve(penalty)
    if not solution.is_within_tolerance(max(path.options.tol, DEFAULT_TOL)):
        raise NoSolutionError(
            f"The fit at penalty {penalty:.3g} did not converge. The columns may be nearly "
            "collinear."
        )
    return solution


def compute_max_penalty(problem: Problem) -> float:
    """Return a penalty just large enough that the solution has no penalised edge."""
    max_penalty = problem.compute_max_strength() * (1 + _MAX_PENALTY_MARGIN) or 1.0
    weights = problem.weights
    if len(weights.find_pair_keys(0)):
        # Unpenalised edges induce correlations between other pairs, so |S_ij| gives no bound.
        for _ in range(_MAX_PENALTY_INCREASES):
            precision = PathSolver(problem, SolverOptions()).solve(max_penalty).precision
            if not weights.get_entries(precision.rows, precision.columns).any():
                break
            max_penalty *= _PENALTY_INCREASE_FACTOR
    return max_penalty


def compute_min_penalty_ratio(problem: Problem, default_ratio: float) -> float:
    """Return the ratio of the smallest to the largest penalty of a path.

    A few small weights, or columns in large units, raise the maximum penalty far above those at
    which the other edges enter. `default_ratio` is then reduced by the same factor.
    """
    weights = problem.weights
    if weights.is_uniform:
        return default_ratio
    variable_indices = np.arange(0, problem.size, 1 + problem.size // _MAX_SAMPLED_VARIABLES)
    median_weight = compute_median_weight(
        weights.get_entries(variable_indices[:, None], variable_indices)
    )
    if median_weight is None:
        return default_ratio
    max_correlation = Problem(problem.correlation, PenaltyWeights()).compute_max_strength()
    typical_entry_penalty = max_correlation / median_weight
    entry_ratio = typical_entry_penalty / (problem.compute_max_strength() or 1.0)
    if 0 < entry_ratio < _PATH_EXTENSION_THRESHOLD:
        return default_ratio * entry_ratio
    return default_ratio


def is_penalty_negligible(
    estimator_input: EstimatorInput, penalty: float, solution: Solution
) -> bool:
    """Return whether the bias from `penalty` is negligible beside the standard error 1 / √n."""
    max_weight = estimator_input.selection_problem.weights.compute_upper_bound()
    n = estimator_input.require_nobs("Penalty selection")
    diagonal = solution.precision.diagonal
    # Extreme weights give an infinite bias. Python's floats overflow without a warning.
    max_diagonal = diagonal.item(diagonal.argmax())
    max_bias = float(penalty) * max_weight * min(max_diagonal, _MAX_BIAS_AMPLIFICATION)
    return max_bias * math.sqrt(n) < _NEGLIGIBLE_BIAS_THRESHOLD
