"""Block coordinate ascent on the W of several groups, updating one column of all groups at a time.

Given the other columns of W, a column's off-diagonal entries θ and diagonal entry t of Θ minimise
the convex function Σ_k w_k (s_jj·t − log t + θᵀWθ / t + 2 sᵀθ) + 2·penalty(θ). The column of W is
then −Wθ / t. If t is optimal for θ, W stays positive definite, however inexact θ is.
"""

from typing import NamedTuple

import numpy as np

from . import compile_inline, compile_inline_allocating, compile_kernel
from .coupling import CURVATURE, LINEAR_TERM, PROX_ROW_COUNT, VALUE, apply_prox, minimize_coordinate


class JointProgram(NamedTuple):
    """The joint graphical lasso problem of several groups."""

    covariances: np.ndarray  # each group's S, shape (group_count, p, p)
    weights: np.ndarray  # shape (group_count,)
    penalties: np.ndarray  # each pair's sparsity penalty, shape (p, p)
    similarities: np.ndarray  # each pair's coupling penalty, shape (p, p)
    coupling: int  # GROUP_COUPLING, FUSED_COUPLING or CHAIN_COUPLING


ProxWorkspace = tuple[np.ndarray, np.ndarray]
"""The `scratch` and `order` buffers of `apply_prox`."""


@compile_inline
def _compute_optimal_diagonal(variance: float, coefs: np.ndarray, fitted: np.ndarray) -> float:
    """Return the t that minimises variance·t − log t + θᵀWθ / t, for θ = coefs and Wθ = fitted."""
    quadratic_form = 0.0
    for a in range(len(coefs)):
        quadratic_form += coefs[a] * fitted[a]
    return (0.5 + np.sqrt(0.25 + variance * max(quadratic_form, 0.0))) / variance


@compile_inline_allocating
def _solve_column(
    program: JointProgram,
    dual: np.ndarray,
    theta: np.ndarray,
    j: int,
    working_set: np.ndarray,
    tol: float,
    max_passes: int,
    prox_workspace: ProxWorkspace,
) -> None:
    """Overwrite theta[:, j, working_set] and theta[:, j, j], by coordinate descent.

    Stops when the squared change in a pass is below `tol`, or after `max_passes`.
    """
    covariances, weights, penalties, similarities, coupling = program
    scratch, order = prox_workspace
    group_count = len(weights)
    size = len(working_set)
    gram = np.empty((size, group_count, size))
    fitted = np.zeros((group_count, size))
    coefs = np.empty((group_count, size))
    targets = np.empty((group_count, size))
    scales = np.empty(group_count)  # w_k / t_k
    for k in range(group_count):
        for a, i in enumerate(working_set):
            coefs[k, a] = theta[k, j, i]
            targets[k, a] = weights[k] * covariances[k, j, i]
            for b in range(size):
                gram[a, k, b] = dual[k, i, working_set[b]]
            for b in range(size):
                fitted[k, b] += coefs[k, a] * gram[a, k, b]

    squared_change = np.inf
    for pass_count in range(max_passes + 1):
        for k in range(group_count):
            theta[k, j, j] = _compute_optimal_diagonal(covariances[k, j, j], coefs[k], fitted[k])
            scales[k] = weights[k] / theta[k, j, j]
        if squared_change < tol or pass_count == max_passes:
            break
        squared_change = 0.0
        for a, i in enumerate(working_set):
            for k in range(group_count):
                curvature = scales[k] * gram[a, k, a]
                scratch[VALUE, k] = coefs[k, a]
                scratch[CURVATURE, k] = curvature
                scratch[LINEAR_TERM, k] = (
                    curvature * coefs[k, a] - scales[k] * fitted[k, a] - targets[k, a]
                )
            minimize_coordinate(coupling, penalties[j, i], similarities[j, i], scratch, order)
            for k in range(group_count):
                coef = scratch[VALUE, k]
                change = coef - coefs[k, a]
                if change:
                    coefs[k, a] = coef
                    theta[k, j, i] = coef
                    squared_change += change * change * gram[a, k, a] / theta[k, j, j]
                    for b in range(np.uint64(size)):
                        fitted[k, b] += change * gram[a, k, b]


@compile_inline
def _compute_dual_column(
    dual: np.ndarray, theta: np.ndarray, j: int, working_set: np.ndarray, out: np.ndarray
) -> None:
    """Overwrite `out`, of shape (group_count, p), with each group's new column j of W, −Wθ / t."""
    for k in range(len(dual)):
        for b in range(out.shape[1]):
            out[k, b] = 0
        for i in working_set:
            coef = -theta[k, j, i] / theta[k, j, j]
            if coef:
                for b in range(np.uint64(out.shape[1])):
                    out[k, b] += coef * dual[k, i, b]
        out[k, j] = dual[k, j, j]


@compile_kernel
def sweep_joint_columns(
    program: JointProgram,
    dual: np.ndarray,
    theta: np.ndarray,
    column_limits: tuple[float, int],
    relaxation: float,
    start_column: int,
    stop_column: int,
) -> float:
    """Update columns [start_column, stop_column) of all groups, and return the squared step.

    Overwrites those rows and columns of `dual` and those rows of `theta`, both of shape
    (group_count, p, p). `column_limits` holds the `tol` and `max_passes` of `_solve_column`.
    """
    covariances, weights, penalties, similarities, coupling = program
    tol, max_passes = column_limits
    group_count = len(weights)
    p = dual.shape[1]
    squared_step = 0.0
    scratch = np.empty((PROX_ROW_COUNT, 2 * group_count))
    order = np.empty(group_count, np.int64)
    prox_workspace = (scratch, order)
    working_set = np.empty(p, np.uint64)
    is_active = np.empty(p, np.bool_)  # j and the working set
    dual_column = np.empty((group_count, p))
    for j in range(start_column, stop_column):
        size = 0
        for i in range(p):
            is_active[i] = i == j
            for k in range(group_count):
                is_active[i] |= theta[k, j, i] != 0
            working_set[size] = i
            size += int(is_active[i] and i != j)

        solved_size = -1
        while size > solved_size:  # until no variable outside the working set violates optimality
            solved_size = size
            _solve_column(
                program, dual, theta, j, working_set[:size], tol, max_passes, prox_workspace
            )
            _compute_dual_column(dual, theta, j, working_set[:size], dual_column)
            for i in range(p):
                if not is_active[i]:
                    for k in range(group_count):
                        scratch[VALUE, k] = weights[k] * (dual_column[k, i] - covariances[k, j, i])
                    if apply_prox(coupling, penalties[j, i], similarities[j, i], scratch, order):
                        is_active[i] = True
                        working_set[size] = i
                        size += 1

        for k in range(group_count):
            for i in range(p):
                change = dual_column[k, i] - dual[k, j, i]
                squared_step += weights[k] * change * change * theta[k, j, j] * theta[k, i, i]
                dual[k, j, i] = dual[k, i, j] = dual[k, j, i] + relaxation * change
    return squared_step
