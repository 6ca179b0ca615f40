"""Regress one variable on all the others, by the lasso or the scaled lasso."""

import numpy as np

from . import compile_kernel
from .lasso import allocate_workspace, solve_lasso

# Tolerances of the lasso. They apply to squared violations, so they are near double rounding error.
_RELATIVE_TOL = 1e-22
_ABSOLUTE_TOL = 1e-30
# Limits of the scaled lasso's fixed-point iteration on σ.
_MAX_ITER = 100
_CONVERGENCE_TOL = 1e-5  # on the relative change in σ
_MIN_RESIDUAL_VARIANCE = 1e-8  # keeps σ positive when the fit is exact


@compile_kernel
def regress_node(
    correlation: np.ndarray,
    penalties: np.ndarray,
    neighbors: np.ndarray,
    coefs: np.ndarray,
    sizes: np.ndarray,
    j: int,
    scaled: bool,
) -> bool:
    """Overwrite working set j with variable j's regression. Return False if it exceeds capacity.

    `correlation` is padded to shape (width, width), and `penalties` has shape (1, width). If
    `scaled`, the penalties are multiplied by the residual standard deviation σ, which is iterated
    to convergence.
    """
    workspace = allocate_workspace(correlation, neighbors.shape[1])
    sigma = 1.0
    for _ in range(_MAX_ITER):
        problem = (correlation, correlation, penalties * sigma)
        first_stale = j  # no column is stale
        is_within_capacity, variance, _decrease = solve_lasso(
            problem,
            (neighbors, coefs, sizes),
            np.uint32(j),
            len(sizes),
            first_stale,
            workspace,
            _RELATIVE_TOL,
            _ABSOLUTE_TOL,
        )
        if not is_within_capacity:
            return False
        for a in range(sizes[j]):
            if coefs[j, a] != 0:
                variance -= 2 * sigma * penalties[0, neighbors[j, a]] * abs(coefs[j, a])
        previous_sigma = sigma
        sigma = np.sqrt(max(variance, _MIN_RESIDUAL_VARIANCE))
        if not scaled or abs(sigma - previous_sigma) < _CONVERGENCE_TOL * sigma:
            break
    return True
