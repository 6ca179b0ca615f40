"""Minimise ½ βᵀWβ − sᵀβ + Σ penalty_i |β_i| subject to β_j = 0, on a working set.

This solver is shared by the columns of the graphical lasso, neighbourhood selection and the scaled
lasso. The rows of all matrices are padded with zeros to a multiple of the lane count.
"""

import numpy as np

from . import compile_inline, compile_inline_allocating
from .conjugate_gradient import COEF, FITTED, PENALTY, TARGET, UPDATE, VIOLATION, solve_dense_lasso
from .simd import (
    LANE_COUNT,
    broadcast_entry,
    fill_vector,
    find_lanes_below,
    gather_vector,
    load_vector,
    reduce_sum,
    select_lanes,
    select_max,
    store_vector,
    transpose_tile,
)
from .working_set import (
    SUPPORT_FITTED,
    WorkingSetArrays,
    add_violators,
    drop_zero_coefs,
    rebuild_working_set,
)

MAX_UNPACKED_WIDTH = 32
"""Up to this row length, the lasso is solved on all variables, and W is used without packing."""

_MAX_WORKING_SET_UPDATES = 60
# The squared violation outside the working set may be this multiple of the tolerance inside it.
_VIOLATION_TOL_FACTOR = 100

LassoProblem = tuple[np.ndarray, np.ndarray, np.ndarray]
"""W; `targets`, whose row j is column j's s; and `penalties`, with a row per column or one row."""

Workspace = tuple[np.ndarray, np.ndarray]
"""The `scratch` rows, and the Gram matrix of a working set."""


@compile_inline
def pad_to_lanes(size: int) -> int:
    """Round `size` up to a multiple of the lane count."""
    return (int(size) + LANE_COUNT - 1) & -LANE_COUNT


@compile_inline_allocating
def allocate_workspace(matrix: np.ndarray, capacity: int) -> Workspace:
    """Allocate the workspace for W = `matrix` and working sets of up to `capacity` variables."""
    width = matrix.shape[1]
    scratch = np.empty((SUPPORT_FITTED + 1, width), matrix.dtype)
    gram = matrix if width <= MAX_UNPACKED_WIDTH else np.empty((capacity, capacity), matrix.dtype)
    return scratch, gram


@compile_inline
def _load_full_problem(
    problem: LassoProblem, working_sets: WorkingSetArrays, j: int, scratch: np.ndarray
) -> None:
    """Overwrite TARGET, PENALTY and UPDATE with column j's problem on all variables."""
    _, targets, penalties = problem
    neighbors, coefs, sizes = working_sets
    penalty_row = j if len(penalties) > 1 else 0
    for c in range(0, targets.shape[1], LANE_COUNT):
        store_vector(scratch, UPDATE, c, fill_vector(scratch, 0))
        store_vector(scratch, TARGET, c, load_vector(targets, j, c))
        store_vector(scratch, PENALTY, c, load_vector(penalties, penalty_row, c))
    scratch[PENALTY, j] = np.inf  # enforces β_j = 0
    for a in range(sizes[j]):
        scratch[UPDATE, neighbors[j, a]] = coefs[j, a]


@compile_inline
def _pad_working_set(working_sets: WorkingSetArrays, j: int) -> None:
    """Fill the last vector of working set j with its last member, and zero coefficients."""
    neighbors, coefs, sizes = working_sets
    size = int(sizes[j])
    if size:
        c = (size - 1) & -LANE_COUNT
        is_member = find_lanes_below(size - c)
        last_member = broadcast_entry(neighbors, j, size - 1)
        members = select_lanes(is_member, load_vector(neighbors, j, c), last_member)
        store_vector(neighbors, j, c, members)
        padded_coefs = select_lanes(is_member, load_vector(coefs, j, c), fill_vector(coefs, 0))
        store_vector(coefs, j, c, padded_coefs)


@compile_inline
def _pack_subproblem(
    problem: LassoProblem,
    working_sets: WorkingSetArrays,
    j: int,
    first_stale: int,
    workspace: Workspace,
) -> None:
    """Overwrite TARGET, PENALTY, UPDATE and the Gram matrix with the problem on working set j.

    The entries that it needs from the stale columns of W are first refreshed from their rows.
    """
    matrix, targets, penalties = problem
    neighbors, coefs, sizes = working_sets
    scratch, gram = workspace
    size = sizes[j]
    penalty_row = j if len(penalties) > 1 else 0
    _pad_working_set(working_sets, j)
    for c in range(0, size, LANE_COUNT):
        members = load_vector(neighbors, j, c)
        is_member = find_lanes_below(size - c)
        target = gather_vector(targets, j, members)
        penalty = gather_vector(penalties, penalty_row, members)
        store_vector(scratch, UPDATE, c, load_vector(coefs, j, c))
        store_vector(scratch, TARGET, c, select_lanes(is_member, target, fill_vector(targets, 0)))
        # The infinite penalty keeps the padding at zero.
        penalty = select_lanes(is_member, penalty, fill_vector(penalties, np.inf))
        store_vector(scratch, PENALTY, c, penalty)
    for a in range(size if first_stale < j else 0):
        i = neighbors[j, a]
        if (first_stale <= i) & (i < j):
            for b in range(size):
                matrix[neighbors[j, b], i] = matrix[i, neighbors[j, b]]
    for top in range(0, size, LANE_COUNT):
        for left in range(0, top + 1, LANE_COUNT):
            columns = load_vector(neighbors, j, left)
            for a in range(top, top + LANE_COUNT):
                store_vector(gram, a, left, gather_vector(matrix, neighbors[j, a], columns))
        for left in range(0, top, LANE_COUNT):
            transpose_tile(gram, top, left, gram, left, top)


@compile_inline
def _compute_fitted(
    matrix: np.ndarray,
    working_sets: WorkingSetArrays,
    j: int,
    first_stale: int,
    scratch: np.ndarray,
) -> None:
    """Overwrite FITTED with Wβ for all variables, accumulating four rows of W at a time."""
    neighbors, coefs, sizes = working_sets
    size = sizes[j]
    zero = fill_vector(scratch, 0)
    _pad_working_set(working_sets, j)
    for c in range(0, matrix.shape[1], LANE_COUNT):
        store_vector(scratch, FITTED, c, zero)
    for a in range(0, size, 4):
        i0 = neighbors[j, a]
        i1 = neighbors[j, a + 1]
        i2 = neighbors[j, a + 2]
        i3 = neighbors[j, a + 3]
        coef0 = coefs[j, a]
        coef1 = coefs[j, a + 1]
        coef2 = coefs[j, a + 2]
        coef3 = coefs[j, a + 3]
        for c in range(0, matrix.shape[1], LANE_COUNT):
            fitted = (
                load_vector(scratch, FITTED, c)
                + load_vector(matrix, i0, c) * coef0
                + load_vector(matrix, i1, c) * coef1
                + load_vector(matrix, i2, c) * coef2
                + load_vector(matrix, i3, c) * coef3
            )
            store_vector(scratch, FITTED, c, fitted)
    for i in range(first_stale, j):  # stale columns are read from their rows
        products = zero
        for c in range(0, size, LANE_COUNT):
            entries = gather_vector(matrix, i, load_vector(neighbors, j, c))
            products = products + entries * load_vector(coefs, j, c)
        scratch[FITTED, i] = reduce_sum(products)


@compile_inline
def _compute_violations(
    problem: LassoProblem, working_sets: WorkingSetArrays, j: int, scratch: np.ndarray
) -> float:
    """Overwrite VIOLATION with max(|s − FITTED| − penalty, 0) off the support, and 0 on it.

    Also overwrites FITTED on the support with SUPPORT_FITTED. Returns VIOLATION's squared norm.
    """
    _, targets, penalties = problem
    neighbors, _, sizes = working_sets
    penalty_row = j if len(penalties) > 1 else 0
    scratch[FITTED, j] = targets[j, j]
    for a in range(sizes[j]):
        scratch[FITTED, neighbors[j, a]] = targets[j, neighbors[j, a]]
    zero = fill_vector(scratch, 0)
    squares = zero
    for c in range(0, targets.shape[1], LANE_COUNT):
        gradient = load_vector(targets, j, c) - load_vector(scratch, FITTED, c)
        penalty = load_vector(penalties, penalty_row, c)
        violation = select_max(abs(gradient) - penalty, zero)
        store_vector(scratch, VIOLATION, c, violation)
        squares = squares + violation * violation
    for a in range(sizes[j]):
        scratch[FITTED, neighbors[j, a]] = scratch[SUPPORT_FITTED, a]
    return reduce_sum(squares)


@compile_inline
def solve_lasso(
    problem: LassoProblem,
    working_sets: WorkingSetArrays,
    j: int,
    p: int,
    first_stale: int,
    workspace: Workspace,
    relative_tol: float,
    absolute_tol: float,
) -> tuple[bool, float, float]:
    """Solve column j's lasso to the tolerances of `solve_dense_lasso`, from its working set.

    Columns `first_stale` to j − 1 of W are stale, and are read from the corresponding rows.
    Overwrites working set j, and FITTED with Wβ.

    Returns whether the working set is still within its capacity, the residual variance
    W_jj − βᵀWβ, and twice the objective's decrease.
    """
    matrix, targets, _ = problem
    _, _, sizes = working_sets
    scratch, gram = workspace
    is_unpacked = matrix.shape[1] <= MAX_UNPACKED_WIDTH
    total_decrease = 0.0
    residual_variance = 0.0
    for _iteration in range(_MAX_WORKING_SET_UPDATES):
        if is_unpacked:
            _load_full_problem(problem, working_sets, j, scratch)
        else:
            _pack_subproblem(problem, working_sets, j, first_stale, workspace)
        size = p if is_unpacked else int(sizes[j])
        threshold, residual_variance, decrease = solve_dense_lasso(
            gram, scratch, size, matrix[j, j], relative_tol, absolute_tol
        )
        total_decrease += decrease
        if is_unpacked:
            rebuild_working_set(working_sets, j, scratch, p, np.int64(COEF), 0.0)
            scratch[FITTED, j] = targets[j, j]
            break
        drop_zero_coefs(working_sets, j, scratch)
        _compute_fitted(matrix, working_sets, j, first_stale, scratch)
        squared_violation = _compute_violations(problem, working_sets, j, scratch)
        if squared_violation > 0 and not add_violators(working_sets, j, scratch):
            return False, residual_variance, total_decrease
        if not squared_violation > _VIOLATION_TOL_FACTOR * threshold:
            break
    return True, residual_variance, total_decrease
