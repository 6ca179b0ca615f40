"""The terms of the duality gap of a sparse Θ, computed in one kernel call."""

import numpy as np

from . import compile_inline_allocating, compile_kernel
from .cholesky import SymmetricCSR, compute_row_starts, factorize_dense
from .lasso import pad_to_lanes
from .residual import compute_squared_trace_bound, write_residual_strips
from .simd import LANE_COUNT, fill_vector, store_vector

MAX_DENSE_LOGDET_SIZE = 200
"""Up to this p, `compute_gap_terms` also computes logdet Θ, by a dense factorisation."""

GapTerms = tuple[float, float, float, float]
"""An upper bound on tr(E²) for E = ΘW − I, tr(SΘ), the penalty term, and logdet Θ."""


@compile_inline_allocating
def _compute_dense_logdet(theta: SymmetricCSR) -> float:
    """Return logdet Θ by dense Cholesky factorisation, or NaN unless Θ is positive definite."""
    diagonal, row_starts, columns, values = theta
    p = len(diagonal)
    matrix = np.empty((p, pad_to_lanes(p)))
    for i in range(p):
        for c in range(0, p, LANE_COUNT):
            store_vector(matrix, i, c, fill_vector(matrix, 0))
        matrix[i, i] = diagonal[i]
        for a in range(row_starts[i], row_starts[i + 1]):
            matrix[i, np.uint64(columns[a])] = values[a]
    if not factorize_dense(matrix, p, p):
        return np.nan
    logdet = 0.0
    for i in range(p):
        logdet += np.log(matrix[i, i])
    return logdet


@compile_kernel
def compute_gap_terms(
    covariance: np.ndarray,
    penalties: np.ndarray,
    dual_estimate: np.ndarray,
    diagonal: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    residual: np.ndarray,
    should_finalize: bool,
    start_strip: int,
    stop_strip: int,
) -> GapTerms:
    """Overwrite strips [start_strip, stop_strip) of `residual` with those of E = ΘW − I.

    Θ is given by its `diagonal` and its off-diagonal entries in row-major order.

    If `should_finalize`, all other strips must already be written, and the result is the gap's
    terms, with a logdet of 0 if p > MAX_DENSE_LOGDET_SIZE. Otherwise all four values are 0.
    """
    p = len(diagonal)
    row_starts = compute_row_starts(rows, p)
    theta = (diagonal, row_starts, columns, values)
    problem = (dual_estimate, covariance, penalties)
    write_residual_strips(problem, theta, residual, start_strip, stop_strip)
    if not should_finalize:
        return 0.0, 0.0, 0.0, 0.0
    trace = 0.0
    penalty_term = 0.0
    for i in range(p):
        penalty_row = i if len(penalties) > 1 else 0
        row_trace = covariance[i, i] * diagonal[i]
        row_penalty_term = 0.0
        for a in range(row_starts[i], row_starts[i + 1]):
            j = np.uint64(columns[a])
            row_trace += covariance[i, j] * values[a]
            row_penalty_term += penalties[penalty_row, j] * abs(values[a])
        trace += row_trace
        penalty_term += row_penalty_term
    squared_trace_bound = compute_squared_trace_bound(residual, p)
    logdet = _compute_dense_logdet(theta) if p <= MAX_DENSE_LOGDET_SIZE else 0.0
    return squared_trace_bound, trace, penalty_term, logdet
