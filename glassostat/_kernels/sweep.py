"""Block coordinate ascent on the dual W."""

import numpy as np

from . import compile_inline, compile_kernel
from .conjugate_gradient import FITTED, clip_vector
from .lasso import LassoProblem, Workspace, allocate_workspace, solve_lasso
from .simd import (
    LANE_COUNT,
    fill_vector,
    load_masked,
    load_vector,
    reduce_min,
    reduce_sum,
    select_lanes,
    store_vector,
    to_bitmask,
    transpose_tile,
)
from .sweep_schedule import (
    COLUMN_TOL,
    CURRENT_COLUMN,
    CURRENT_STEP,
    MAX_INITIAL_DEGREE,
    PREDICTED_GAP,
    RELAXATION,
    SWEEP_COUNT,
    initialize_progress,
    record_sweep,
)

PANEL_WIDTH = 16
"""The number of columns of W that are written back together: one cache line of each row."""

# Status codes of `run_sweeps`.
STATUS_OK = 0
STATUS_INDEFINITE = 1
STATUS_CAPACITY_EXCEEDED = 2
STATUS_DENSE = 3

_CACHE_LINE_BYTES = 64
# A narrower W stays in the cache, where a strided write costs less than reading stale columns.
_MIN_WIDTH_FOR_PANELS = 200
# The weight of the change in W, relative to that in β, in the predicted gap. Tuned empirically.
_DUAL_CHANGE_WEIGHT = 0.03
# Entries of W with a smaller square are flushed to zero. Along a long chain they would decay to
# subnormal numbers, which are very slow on some processors.
_MIN_SQUARED_ENTRY = 1e-34


@compile_kernel
def initialize_dual_state(
    covariance: np.ndarray,
    penalties: np.ndarray,
    is_cold_start: bool,
    shrink_factor: float,
    state: np.ndarray,
) -> None:
    """Overwrite `state` with W, S and the penalties, stacked in that order, in its own dtype.

    `state` has shape (2 · width + len(penalties), width), where width is the padded p. On entry
    its W is a warm start, and W − S is multiplied by `shrink_factor`. If `is_cold_start`, W instead
    becomes the feasible point nearest to diag(S) on the line segment from S.
    """
    p = len(covariance)
    width = state.shape[1]
    max_factors = fill_vector(state, 1)
    for i in range(p):
        penalty_row = i if len(penalties) > 1 else 0
        for c in range(0, width, LANE_COUNT):
            store_vector(state, width + i, c, load_masked(covariance, i, c))
            if i == penalty_row:
                store_vector(state, 2 * width + i, c, load_masked(penalties, i, c))
        state[width + i, i] = 0  # excludes the diagonal from `max_factors`
        if is_cold_start:
            for c in range(0, p, LANE_COUNT):
                magnitude = abs(load_vector(state, width + i, c))
                penalty = load_vector(state, 2 * width + penalty_row, c)
                is_infeasible = magnitude * max_factors > penalty
                if to_bitmask(is_infeasible):
                    max_factors = select_lanes(is_infeasible, penalty / magnitude, max_factors)
        state[width + i, i] = covariance[i, i]

    zero = fill_vector(state, 0)
    factor = reduce_min(max_factors) if is_cold_start else shrink_factor
    for i in range(p):
        for c in range(0, width, LANE_COUNT):
            center = load_vector(state, width + i, c)
            initial = zero if is_cold_start else load_vector(state, i, c)
            store_vector(state, i, c, center + (initial - center) * factor)
        state[i, i] = covariance[i, i]
    for i in range(p, width):
        for c in range(0, width, LANE_COUNT):
            store_vector(state, i, c, zero)


@compile_inline
def _update_dual_row(
    problem: LassoProblem, j: int, workspace: Workspace, relaxation: float
) -> float:
    """Overwrite row j of W with an over-relaxed step toward FITTED, clipped to S ± penalty.

    Returns the squared norm of the change.
    """
    dual, covariance, penalties = problem
    scratch, _ = workspace
    diagonal_entry = dual[j, j]
    penalty_row = j if len(penalties) > 1 else 0
    zero = fill_vector(scratch, 0)
    squares = zero
    for c in range(0, dual.shape[1], LANE_COUNT):
        previous = load_vector(dual, j, c)
        relaxed = previous + (load_vector(scratch, FITTED, c) - previous) * relaxation
        center = load_vector(covariance, j, c)
        updated = clip_vector(relaxed, center, load_vector(penalties, penalty_row, c))
        is_significant = updated * updated > _MIN_SQUARED_ENTRY
        store_vector(dual, j, c, select_lanes(is_significant, updated, zero))
        change = updated - previous
        squares = squares + change * change
    dual[j, j] = diagonal_entry
    return reduce_sum(squares)


@compile_inline
def _copy_row_to_column(dual: np.ndarray, j: int, panel_start: int, p: int) -> None:
    """Copy row j of W to column j: in a wide W, within its panel until that is complete."""
    has_panels = len(dual) >= _MIN_WIDTH_FOR_PANELS
    start = panel_start if has_panels else 0
    stop = min(panel_start + PANEL_WIDTH, p) if has_panels else p
    for i in range(np.uint64(start), np.uint64(stop)):
        dual[i, j] = dual[j, i]
    if has_panels and (j + 1 == panel_start + PANEL_WIDTH or j + 1 == p):
        for c in range(0, p, LANE_COUNT):
            transpose_tile(dual, panel_start, c, dual, c, panel_start)
            transpose_tile(dual, panel_start + LANE_COUNT, c, dual, c, panel_start + LANE_COUNT)


@compile_inline
def _sum_sizes(sizes: np.ndarray, column_count: int) -> int:
    total_size = 0
    for j in range(column_count):
        total_size += int(sizes[j])
    return total_size


@compile_kernel
def run_sweeps(
    state: np.ndarray,
    neighbors: np.ndarray,
    coefs: np.ndarray,
    sizes: np.ndarray,
    residual_variances: np.ndarray,
    progress: np.ndarray,
    settings: tuple[float, float, float, float],
    max_sweeps: int,
) -> tuple[int, int]:
    """Sweep over W, updating each row and column by a lasso on the other variables.

    `state` comes from `initialize_dual_state`. `settings` holds the target gap per variable, the
    first sweep's column tolerance, the columns' absolute tolerance for rounding, and the maximum
    relaxation. Stops when the predicted gap reaches the target, or `progress` counts `max_sweeps`.
    Overwrites W, the working sets, `residual_variances` and `progress`.

    Returns a status code, and the total size of the working sets if it is STATUS_OK. It is
    STATUS_INDEFINITE if W is no longer positive definite, and STATUS_CAPACITY_EXCEEDED if a working
    set needs wider arrays, with which the next call resumes at the same column. It also resumes
    after STATUS_DENSE, which means that the first panel's mean degree exceeds MAX_INITIAL_DEGREE.
    """
    p = len(residual_variances)
    width = state.shape[1]
    target_gap, initial_column_tol, absolute_tol, max_relaxation = settings
    dual = state[:width]
    covariance = state[width : 2 * width]
    penalties = state[2 * width :]
    problem = (dual, covariance, penalties)
    working_sets = (neighbors, coefs, sizes)
    workspace = allocate_workspace(dual, neighbors.shape[1])
    if not progress[SWEEP_COUNT]:
        initialize_progress(progress, p, initial_column_tol)
    while True:
        column_tol = progress[COLUMN_TOL]
        relaxation = min(progress[RELAXATION], max_relaxation)
        for column in range(int(progress[CURRENT_COLUMN]), p):
            j = np.uint32(column)  # an unsigned index needs no wraparound check
            progress[CURRENT_COLUMN] = column
            if column == PANEL_WIDTH and progress[MAX_INITIAL_DEGREE]:
                max_total_size = PANEL_WIDTH * progress[MAX_INITIAL_DEGREE]
                progress[MAX_INITIAL_DEGREE] = 0
                if _sum_sizes(sizes, column) > max_total_size:
                    return STATUS_DENSE, 0
            panel_start = column & -PANEL_WIDTH if width >= _MIN_WIDTH_FOR_PANELS else column
            is_within_capacity, variance, decrease = solve_lasso(
                problem, working_sets, j, p, panel_start, workspace, column_tol, absolute_tol
            )
            if not variance > 0:
                return STATUS_INDEFINITE, 0
            if not is_within_capacity:
                return STATUS_CAPACITY_EXCEEDED, 0
            squared_change = _update_dual_row(problem, j, workspace, relaxation)
            residual_variances[j] = variance
            _copy_row_to_column(dual, j, panel_start, p)
            column_step = decrease + _DUAL_CHANGE_WEIGHT * squared_change / variance
            progress[CURRENT_STEP] += column_step / (variance * p)
        if not progress[CURRENT_STEP] < np.inf:
            return STATUS_INDEFINITE, 0
        total_size = _sum_sizes(sizes, p)
        record_sweep(progress, p, total_size / p, target_gap)
        if progress[PREDICTED_GAP] <= target_gap or progress[SWEEP_COUNT] >= max_sweeps:
            return STATUS_OK, total_size


@compile_kernel
def compute_alignment_offset(buffer: np.ndarray) -> np.int64:
    """Return the number of bytes from the start of `buffer` to its first cache line boundary."""
    return -np.int64(buffer.ctypes.data) % _CACHE_LINE_BYTES
