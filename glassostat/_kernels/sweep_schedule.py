"""The progress of the dual ascent, and the column tolerance and over-relaxation of each sweep."""

import numpy as np

from . import compile_inline

# Indices into the `progress` array, which starts at zero and persists between kernel calls.
SWEEP_COUNT = 0  # the number of completed sweeps
CURRENT_COLUMN = 1  # the column at which an interrupted sweep resumes
CURRENT_STEP = 2  # the step size accumulated so far in the current sweep
LAST_STEP = 3  # the step size of the last completed sweep
MIN_STEP = 4  # the smallest step size of any sweep
SWEEPS_WITHOUT_IMPROVEMENT = 5  # the number of sweeps since the one with the smallest step size
PREDICTED_GAP = 6  # the predicted duality gap per variable
COLUMN_TOL = 7  # the relative tolerance of each column's lasso
RELAXATION = 8  # the over-relaxation factor
MAX_INITIAL_DEGREE = 9  # the caller's limit on the first panel's mean degree; 0 if there is none
PROGRESS_LENGTH = MAX_INITIAL_DEGREE + 1

# The constants below were tuned empirically, for minimum time on the speed benchmark's data.

# The first sweep's relaxation is 1 + min(p / 1e4, 0.15).
_FIRST_RELAXATION_DIVISOR = 1e4
_MAX_FIRST_OVERRELAXATION = 0.15
# The second sweep's relaxation is at most 1.4, which it reaches at mean degree 10 and p = 60.
_MAX_SECOND_OVERRELAXATION = 0.4
_DENSE_DEGREE_THRESHOLD = 10
_LARGE_SIZE_THRESHOLD = 60
# Young's rule applies to every second sweep from this one on.
_MIN_SWEEPS_FOR_YOUNG_RULE = 4
_MAX_RELAXATION_INCREASE = 0.15  # Young's rule overestimates the optimal relaxation
_MAX_RELAXATION = 1.93  # sweeps diverge at 2
# The column tolerance is this fraction of the next sweep's predicted step size.
_COLUMN_TOL_STEP_FRACTION = 0.03
# Upper bounds on the convergence rate in that prediction, after the first and later sweeps.
_MAX_FIRST_RATE = 0.05
_MAX_RATE = 0.2
_MAX_COLUMN_TOL = 3e-5  # sweeps diverge with a larger column tolerance
_COLUMN_TOL_GAP_FRACTION = 0.1  # of the target gap; a smaller column tolerance wastes time


@compile_inline
def initialize_progress(progress: np.ndarray, p: int, column_tol: float) -> None:
    """Write the settings of the first sweep to `progress`.

    The error of a large initial W lies in its slowest mode, so this sweep already over-relaxes.
    """
    progress[COLUMN_TOL] = column_tol
    progress[MIN_STEP] = np.inf
    progress[RELAXATION] = 1 + min(p / _FIRST_RELAXATION_DIVISOR, _MAX_FIRST_OVERRELAXATION)


@compile_inline
def _choose_relaxation(
    relaxation: float, rate: float, sweep_count: float, mean_degree: float, p: int
) -> float:
    """Return the next sweep's relaxation, given the last one's and its ratio of step sizes, `rate`.

    The second sweep over-relaxes large, dense graphs most. Later sweeps follow Young's rule for
    successive over-relaxation while convergence is slow.
    """
    if sweep_count == 1:
        fraction = min(mean_degree / _DENSE_DEGREE_THRESHOLD, p / _LARGE_SIZE_THRESHOLD, 1.0)
        return 1 + _MAX_SECOND_OVERRELAXATION * fraction
    contraction = np.sqrt(rate)
    if (
        sweep_count < _MIN_SWEEPS_FOR_YOUNG_RULE
        or sweep_count % 2
        or not relaxation - 1 < contraction * np.sqrt(contraction) < 1
    ):
        return relaxation
    shifted = contraction + relaxation - 1
    squared_jacobi_radius = shifted * shifted / (contraction * relaxation * relaxation)
    optimal_relaxation = 2 / (1 + np.sqrt(max(1 - squared_jacobi_radius, 0.0)))
    return min(optimal_relaxation, relaxation + _MAX_RELAXATION_INCREASE, _MAX_RELAXATION)


@compile_inline
def record_sweep(progress: np.ndarray, p: int, mean_degree: float, target_gap: float) -> None:
    """Record a completed sweep in `progress`, and write the settings of the next one."""
    step = progress[CURRENT_STEP]
    sweep_count = progress[SWEEP_COUNT] + 1
    rate = step / progress[LAST_STEP] if step < progress[LAST_STEP] else 1.0
    progress[SWEEP_COUNT] = sweep_count
    progress[CURRENT_COLUMN] = 0
    progress[CURRENT_STEP] = 0
    progress[PREDICTED_GAP] = step * rate
    progress[LAST_STEP] = step
    progress[SWEEPS_WITHOUT_IMPROVEMENT] = (
        0 if step < progress[MIN_STEP] else progress[SWEEPS_WITHOUT_IMPROVEMENT] + 1
    )
    progress[MIN_STEP] = min(step, progress[MIN_STEP])

    # The column tolerance is well below the next predicted step, but not far below `target_gap`.
    max_rate = _MAX_FIRST_RATE if sweep_count == 1 else _MAX_RATE
    step_tol = _COLUMN_TOL_STEP_FRACTION * step * min(rate, max_rate)
    column_tol = max(step_tol, _COLUMN_TOL_GAP_FRACTION * target_gap)
    progress[COLUMN_TOL] = min(progress[COLUMN_TOL], _MAX_COLUMN_TOL, column_tol)
    progress[RELAXATION] = _choose_relaxation(
        progress[RELAXATION], rate, sweep_count, mean_degree, p
    )
