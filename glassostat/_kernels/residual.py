"""The residual E = ΘW − I that bounds the duality gap, for a sparse Θ.

E is computed in double precision and stored in single. It is stored as vertical strips of
STRIP_WIDTH columns, stacked in an array of shape (strip_count · padded_size, STRIP_WIDTH), where
padded_size is p rounded up to a multiple of STRIP_WIDTH.
"""

import numpy as np

from . import compile_inline, compile_inline_allocating
from .cholesky import SymmetricCSR
from .conjugate_gradient import clip_vector
from .lasso import LassoProblem
from .simd import (
    LANE_COUNT,
    fill_vector,
    load_masked,
    load_vector,
    reduce_sum,
    store_vector,
    transpose_tile,
)

STRIP_WIDTH = 4 * LANE_COUNT
"""The number of columns of E that are computed together."""

_IDENTITY = np.eye(STRIP_WIDTH + 1, STRIP_WIDTH)  # the extra row is zero
_ROUNDING_ERROR_BOUND = 3e-7  # relative, for a product of two entries rounded to single precision


@compile_inline
def _load_clipped_strip(problem: LassoProblem, left: int, strip: np.ndarray) -> None:
    """Overwrite `strip` with the columns of W from `left` on, clipped to S ± penalty.

    W is symmetric, so they are read as rows and transposed, which is much faster.
    """
    dual_estimate, covariance, penalties = problem
    p = len(covariance)
    for offset in range(0, STRIP_WIDTH, LANE_COUNT):
        for c in range(0, p, LANE_COUNT):
            for a in range(LANE_COUNT):
                column = left + offset + a
                j = min(column, p - 1)
                center = load_masked(covariance, j, c)
                radius = load_masked(penalties, j if len(penalties) > 1 else 0, c)
                # The sum has the precision of its left operand, which is double.
                entries = fill_vector(strip, 0) + load_masked(dual_estimate, j, c)
                clipped = clip_vector(entries, center, radius)
                is_in_bounds = j == column
                store_vector(strip, c + a, offset, clipped * is_in_bounds)
            transpose_tile(strip, c, offset, strip, c, offset)


@compile_inline_allocating
def write_residual_strips(
    problem: LassoProblem,
    theta: SymmetricCSR,
    residual: np.ndarray,
    start_strip: int,
    stop_strip: int,
) -> None:
    """Overwrite strips [start_strip, stop_strip) of `residual` with those of E.

    The W of `problem` is made feasible: it is S + penalty · sign(Θ) on the support of Θ, and is
    clipped to S ± penalty elsewhere.
    """
    _, covariance, penalties = problem
    diagonal, row_starts, columns, values = theta
    p = len(diagonal)
    padded_size = (p + STRIP_WIDTH - 1) & -STRIP_WIDTH
    strip = np.empty((padded_size, STRIP_WIDTH))
    for left in range(start_strip * STRIP_WIDTH, stop_strip * STRIP_WIDTH, STRIP_WIDTH):
        _load_clipped_strip(problem, left, strip)
        for j in range(
            left, min(left + STRIP_WIDTH, p)
        ):  # by symmetry, row j lists column j's support
            penalty_row = j if len(penalties) > 1 else 0
            strip_column = np.uint64(j - left)
            for a in range(row_starts[j], row_starts[j + 1]):
                k = np.uint64(columns[a])
                signed_penalty = np.copysign(penalties[penalty_row, k], values[a])
                strip[k, strip_column] = covariance[j, k] + signed_penalty
            strip[j, strip_column] = covariance[j, j]

        top = left // STRIP_WIDTH * padded_size
        for i in range(p):
            diagonal_entry = diagonal[i]
            sum0 = load_vector(strip, i, 0) * diagonal_entry
            sum1 = load_vector(strip, i, LANE_COUNT) * diagonal_entry
            sum2 = load_vector(strip, i, 2 * LANE_COUNT) * diagonal_entry
            sum3 = load_vector(strip, i, 3 * LANE_COUNT) * diagonal_entry
            for a in range(row_starts[i], row_starts[i + 1]):
                k = np.uint64(columns[a])
                value = values[a]
                sum0 = sum0 + load_vector(strip, k, 0) * value
                sum1 = sum1 + load_vector(strip, k, LANE_COUNT) * value
                sum2 = sum2 + load_vector(strip, k, 2 * LANE_COUNT) * value
                sum3 = sum3 + load_vector(strip, k, 3 * LANE_COUNT) * value
            identity_row = i - left if left <= i < left + STRIP_WIDTH else STRIP_WIDTH
            sum0 = sum0 - load_vector(_IDENTITY, identity_row, 0)
            sum1 = sum1 - load_vector(_IDENTITY, identity_row, LANE_COUNT)
            sum2 = sum2 - load_vector(_IDENTITY, identity_row, 2 * LANE_COUNT)
            sum3 = sum3 - load_vector(_IDENTITY, identity_row, 3 * LANE_COUNT)
            store_vector(residual, top + i, 0, sum0)
            store_vector(residual, top + i, LANE_COUNT, sum1)
            store_vector(residual, top + i, 2 * LANE_COUNT, sum2)
            store_vector(residual, top + i, 3 * LANE_COUNT, sum3)
        for i in range(p, padded_size):
            for c in range(0, STRIP_WIDTH, LANE_COUNT):
                store_vector(residual, top + i, c, fill_vector(residual, 0))


@compile_inline_allocating
def compute_squared_trace_bound(residual: np.ndarray, p: int) -> float:
    """Return an upper bound on tr(E²) = Σ E_ij·E_ji, allowing for E's single-precision rounding."""
    padded_size = (p + STRIP_WIDTH - 1) & -STRIP_WIDTH
    transposed = np.empty((LANE_COUNT, LANE_COUNT), np.float32)
    zero = fill_vector(_IDENTITY, 0)  # in double precision
    total_sum = total_abs_sum = zero
    for left in range(0, p, STRIP_WIDTH):
        for top in range(0, left + 1, STRIP_WIDTH):
            upper_start = left // STRIP_WIDTH * padded_size + top
            lower_start = top // STRIP_WIDTH * padded_size + left
            block_sum = block_abs_sum = zero
            for r in range(0, STRIP_WIDTH, LANE_COUNT):
                for c in range(0, STRIP_WIDTH, LANE_COUNT):
                    transpose_tile(residual, lower_start + r, c, transposed, 0, 0)
                    for a in range(LANE_COUNT):
                        upper_entries = zero + load_vector(residual, upper_start + c + a, r)
                        product = upper_entries * load_vector(transposed, a, 0)
                        block_sum = block_sum + product
                        block_abs_sum = block_abs_sum + abs(product)
            multiplicity = 2 if top < left else 1
            total_sum = total_sum + block_sum * multiplicity
            total_abs_sum = total_abs_sum + block_abs_sum * multiplicity
    return abs(reduce_sum(total_sum)) + _ROUNDING_ERROR_BOUND * reduce_sum(total_abs_sum)
