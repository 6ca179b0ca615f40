"""The elementwise passes of a projected quasi-Newton step on the dual W.

They read and write only the strict upper triangles. An entry is *free* unless it is at a bound
S ± penalty that the gradient W⁻¹ points beyond. Among the free entries, g is the gradient, s the
previous step, y the gradient's decrease in that step, and D the inverse of the Hessian's diagonal.
"""

from typing import NamedTuple

import numpy as np

from . import compile_inline, compile_kernel
from .conjugate_gradient import clip_vector
from .simd import (
    LANE_COUNT,
    Vector,
    fill_vector,
    find_lanes_below,
    load_vector,
    reduce_sum,
    select_lanes,
    store_vector,
)


class DualIterate(NamedTuple):
    """Matrices of shape (padded_size, padded_size), unless stated."""

    covariance: np.ndarray
    penalties: np.ndarray  # or one row; 0 in the padding
    dual: np.ndarray
    step: np.ndarray
    inverse: np.ndarray
    previous_inverse: np.ndarray
    inverse_diagonal: np.ndarray  # shape (1, padded_size)


@compile_inline
def _load_free_terms(iterate: DualIterate, i: int, c: int) -> tuple[Vector, Vector, Vector, Vector]:
    """Return g, s, y and D at row i and eight columns from c. All are 0 at other entries."""
    covariance, penalties, dual, step, inverse, previous_inverse, inverse_diagonal = iterate
    zero = fill_vector(dual, 0)
    one = fill_vector(dual, 1)
    gradient = load_vector(inverse, i, c)
    center = load_vector(covariance, i, c)
    radius = load_vector(penalties, i if len(penalties) > 1 else 0, c)
    entries = load_vector(dual, i, c)
    slack = select_lanes(gradient > 0, center + radius - entries, entries - (center - radius))
    is_free = select_lanes(find_lanes_below(i + 1 - c), zero, slack) > 0
    curvature = load_vector(inverse_diagonal, 0, c) * inverse_diagonal[0, i] + gradient * gradient
    return (
        select_lanes(is_free, gradient, zero),
        select_lanes(is_free, load_vector(step, i, c), zero),
        select_lanes(is_free, load_vector(previous_inverse, i, c) - gradient, zero),
        select_lanes(is_free, one / curvature, zero),
    )


@compile_kernel
def compute_secant_products(iterate: DualIterate, p: int) -> tuple[float, ...]:
    """Return gᵀg, sᵀg, sᵀy, yᵀDg and yᵀDy."""
    gg = sg = sy = ydg = ydy = fill_vector(iterate.dual, 0)
    for i in range(p):
        for c in range(i & -LANE_COUNT, p, LANE_COUNT):
            g, s, y, d = _load_free_terms(iterate, i, c)
            gg = gg + g * g
            sg = sg + s * g
            sy = sy + s * y
            ydg = ydg + y * d * g
            ydy = ydy + y * d * y
    return reduce_sum(gg), reduce_sum(sg), reduce_sum(sy), reduce_sum(ydg), reduce_sum(ydy)


@compile_kernel
def apply_projected_step(
    iterate: DualIterate, p: int, g_weight: float, y_weight: float, s_weight: float
) -> None:
    """Add D·(g_weight·g + y_weight·y) + s_weight·s to `dual`, clipped to S ± penalty.

    Overwrites `step` with the change.
    """
    penalties = iterate.penalties
    for i in range(p):
        penalty_row = i if len(penalties) > 1 else 0
        for c in range(i & -LANE_COUNT, p, LANE_COUNT):
            g, s, y, d = _load_free_terms(iterate, i, c)
            entries = load_vector(iterate.dual, i, c)
            updated = clip_vector(
                entries + d * (g * g_weight + y * y_weight) + s * s_weight,
                load_vector(iterate.covariance, i, c),
                load_vector(penalties, penalty_row, c),
            )
            store_vector(iterate.dual, i, c, updated)
            store_vector(iterate.step, i, c, updated - entries)
