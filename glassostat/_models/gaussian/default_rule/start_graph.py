"""The scan of the lasso path that selects the starting graph of the search."""

from __future__ import annotations

import math

from scipy.special import ndtri

from ...._kernels.regressions import sum_log_residual_variances
from ...._linalg.precision import Precision
from ...._linalg.sparse_factor import MIN_SPARSE_SIZE
from ...estimator_input import EstimatorInput
from ..rules.complexity import compute_graph_complexity
from ..rules.penalty_grid import GRID_RATIO, is_penalty_negligible
from ..rules.scored_path import ScoredPath
from .regressions import BARTLETT_CORRECTION

# Strides are numbers of steps on the penalty grid.
_INITIAL_STRIDE = 24  # lowers the penalty by 11%
_MIN_STRIDE = 4  # by 2%
_MAX_STRIDE = 64  # by 27%

# The stride adapts to limit the growth of the graph, because fits far past the best penalty are
# expensive. It aims to add half of max(n_edges, 6, p / 4) edges.
_MIN_TARGET_EDGES = 6
_MIN_TARGET_EDGES_PER_VARIABLE = 1 / 4

# A step that lowers the score by over 50 per added edge, several times an edge's complexity
# penalty, is far from the minimum. The next step may then be longer, and add more edges.
_STEEP_DECREASE_THRESHOLD = 50
_STEEP_TARGET_FACTOR = 3
_MAX_STEEP_STRIDE = 128  # lowers the penalty by 47%

# A point is an improvement if it lowers the score by over 1% of the total decrease so far. The
# scan stops once n_edges >= 1.25 * n_edges at the last improvement + 5, or after 3 changes of
# n_edges without an improvement. The starting graph need not be the exact minimiser.
_MIN_RELATIVE_IMPROVEMENT = 0.01
_STOP_EDGE_RATIO = 1.25
_STOP_EDGE_OFFSET = 5
_MAX_STEPS_WITHOUT_IMPROVEMENT = 3

# The expected number of false edges per variable at the minimum penalty of a large problem.
_MAX_NULL_DEGREE = 0.1


def score_graph(estimator_input: EstimatorInput, n: float, precision: Precision) -> float:
    """Return deviance + max(E·log n, E + 2·log C(M, E)), for a graph with E of M possible edges.

    The deviance is half the sum of the deviances of the nodewise regressions. A weak edge changes
    it as much as it would change the deviance of a refit, so no refit is needed.
    """
    source = estimator_input.correlation_source
    log_variance_sum = sum_log_residual_variances(source, precision.rows, precision.columns)
    deviance = max(n - BARTLETT_CORRECTION, 0) * log_variance_sum / 2
    return deviance + compute_graph_complexity(estimator_input, precision, n)


def compute_min_start_penalty(estimator_input: EstimatorInput, nobs: float) -> float:
    """Return the smallest penalty to scan, which is 0 except in a large standardised problem.

    There, false edges would cause fill-in in the sparse factorisation. The minimum is the critical
    value of a null correlation, by Fisher's z, at the two-sided level `_MAX_NULL_DEGREE` / p.
    """
    if estimator_input.size < MIN_SPARSE_SIZE or not estimator_input.options.standardize:
        return 0.0
    critical_z = -ndtri(_MAX_NULL_DEGREE / (2 * estimator_input.size))
    return math.tanh(critical_z / math.sqrt(nobs))


def scan_penalty_path(
    path: ScoredPath, estimator_input: EstimatorInput, max_penalty: float, min_penalty: float
) -> None:
    """Add decreasing penalties to `path` until the score stops improving.

    With a positive `min_penalty`, the problem is too large to continue past a rise in the score,
    or to risk an overshoot by a longer stride.
    """
    problem = estimator_input.selection_problem
    problem.cache_components(max_penalty * GRID_RATIO**k for k in range(_MAX_STRIDE))
    first = path.score_penalty(max_penalty)
    assert first  # a failure at the first penalty raises
    last = last_improvement = first
    step = 0
    stride = _INITIAL_STRIDE
    steps_without_improvement = 0
    while (
        steps_without_improvement < _MAX_STEPS_WITHOUT_IMPROVEMENT
        and last.n_edges < _STOP_EDGE_RATIO * last_improvement.n_edges + _STOP_EDGE_OFFSET
    ):
        if min_penalty and (last.penalty <= min_penalty or last.score > last_improvement.score):
            return
        step += stride
        problem.cache_components(
            max_penalty * GRID_RATIO**k for k in range(step, step + _MAX_STRIDE)
        )
        point = path.score_penalty(max(max_penalty * GRID_RATIO**step, min_penalty))
        if not point or is_penalty_negligible(estimator_input, point.penalty, point.solution):
            return

        added_edges = point.n_edges - last.n_edges
        total_decrease = first.score - last_improvement.score
        if last_improvement.score - point.score > _MIN_RELATIVE_IMPROVEMENT * total_decrease:
            last_improvement = point
            steps_without_improvement = 0
        elif added_edges:
            steps_without_improvement += 1

        decrease_per_edge = (last.score - point.score) / max(added_edges, 1)
        is_steep = decrease_per_edge > _STEEP_DECREASE_THRESHOLD and not min_penalty
        stride = _choose_stride(stride, point.n_edges, added_edges, estimator_input.size, is_steep)
        last = point


def _choose_stride(stride: int, n_edges: int, added_edges: int, p: int, is_steep: bool) -> int:
    """Return the next stride, after one of length `stride` has added `added_edges` edges."""
    target_edges = max(n_edges, _MIN_TARGET_EDGES, p * _MIN_TARGET_EDGES_PER_VARIABLE) / 2
    max_stride = _MAX_STRIDE
    if is_steep:
        target_edges *= _STEEP_TARGET_FACTOR
        max_stride = _MAX_STEEP_STRIDE
    # The second term of the maximum limits the stride to twice its previous value.
    scaled_stride = stride * target_edges / max(added_edges, target_edges / 2)
    return int(min(max(scaled_stride, _MIN_STRIDE), max_stride))
