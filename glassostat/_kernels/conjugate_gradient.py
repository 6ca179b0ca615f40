"""Minimise ½ βᵀGβ − sᵀβ + Σ penalty_i |β_i| for a small, dense G, by projected conjugate gradients.

Every vector of the algorithm is a row of one `scratch` array. Rows are padded to a multiple of the
lane count, with an infinite penalty or a zero target.
"""

import numpy as np

from . import compile_inline
from .simd import (
    LANE_COUNT,
    Vector,
    broadcast_entry,
    fill_vector,
    load_vector,
    reduce_min,
    reduce_sum,
    select_lanes,
    select_max,
    select_min,
    store_vector,
    to_bitmask,
)

# Row indices of `scratch`. A row's product with G must directly follow that row.
TARGET = 0  # s
PENALTY = 1
COEF = 2  # β
FITTED = 3  # Gβ
GRADIENT = 4  # s − Gβ, the negative gradient of the quadratic term
VIOLATION = 5  # the steepest descent direction off the support
RESIDUAL = 6  # the steepest descent direction on the support
RESIDUAL_PRODUCT = 7
DIRECTION = 8  # the conjugate search direction
DIRECTION_PRODUCT = 9
UPDATE = 10  # the initial β, and later a projected step
UPDATE_PRODUCT = 11
DESCENT_ROW_COUNT = 12

# The iteration limit is 100 + 40 * size.
_BASE_MAX_ITER = 100
_MAX_ITER_PER_COEF = 40
_MIN_CURVATURE = 1e-14  # relative to the squared residual; keeps the step finite if G is singular
_MIN_DECREASE_FRACTION = 0.01  # of the unprojected step's decrease, to accept a projected step
_BREAKPOINT_OVERSHOOT = 1 + 1e-6  # makes the blocking coefficient cross zero despite rounding


@compile_inline
def clip_vector(vector: Vector, center: Vector, radius: Vector) -> Vector:
    """Clip each lane to [center − radius, center + radius]."""
    return select_min(select_max(vector, center - radius), center + radius)


@compile_inline
def _multiply_strip(
    gram: np.ndarray, scratch: np.ndarray, size: int, source_row: int, left: int, vector_count: int
) -> None:
    """Compute up to four vectors of `_multiply_gram`'s product, from column `left` on.

    They are accumulated in registers, separately for even and odd rows of G. `vector_count` must
    be a constant, so that the compiler removes the tests of it.
    """
    c1 = left + LANE_COUNT
    c2 = left + 2 * LANE_COUNT
    c3 = left + 3 * LANE_COUNT
    even0 = even1 = even2 = even3 = odd0 = odd1 = odd2 = odd3 = fill_vector(scratch, 0)
    for a in range(0, size, 2):
        even_factor = broadcast_entry(scratch, source_row, a)
        odd_factor = broadcast_entry(scratch, source_row, a + 1)
        even0 = even0 + load_vector(gram, a, left) * even_factor
        odd0 = odd0 + load_vector(gram, a + 1, left) * odd_factor
        if vector_count > 1:
            even1 = even1 + load_vector(gram, a, c1) * even_factor
            odd1 = odd1 + load_vector(gram, a + 1, c1) * odd_factor
        if vector_count > 2:
            even2 = even2 + load_vector(gram, a, c2) * even_factor
            odd2 = odd2 + load_vector(gram, a + 1, c2) * odd_factor
        if vector_count > 3:
            even3 = even3 + load_vector(gram, a, c3) * even_factor
            odd3 = odd3 + load_vector(gram, a + 1, c3) * odd_factor
    store_vector(scratch, source_row + 1, left, even0 + odd0)
    if vector_count > 1:
        store_vector(scratch, source_row + 1, c1, even1 + odd1)
    if vector_count > 2:
        store_vector(scratch, source_row + 1, c2, even2 + odd2)
    if vector_count > 3:
        store_vector(scratch, source_row + 1, c3, even3 + odd3)


@compile_inline
def _multiply_gram(gram: np.ndarray, scratch: np.ndarray, size: int, source_row: int) -> None:
    """Overwrite scratch[source_row + 1] with G · scratch[source_row]."""
    left = 0
    while left < size:
        vector_count = (size - left + LANE_COUNT - 1) // LANE_COUNT
        if vector_count == 1:
            _multiply_strip(gram, scratch, size, source_row, left, 1)
            left += LANE_COUNT
        elif vector_count == 2:
            _multiply_strip(gram, scratch, size, source_row, left, 2)
            left += 2 * LANE_COUNT
        elif vector_count == 3 or vector_count == 5:  # 3 + 2 vectors hide more latency than 4 + 1
            _multiply_strip(gram, scratch, size, source_row, left, 3)
            left += 3 * LANE_COUNT
        else:
            _multiply_strip(gram, scratch, size, source_row, left, 4)
            left += 4 * LANE_COUNT


@compile_inline
def _update_direction(scratch: np.ndarray, size: int, momentum: float) -> float:
    """Overwrite DIRECTION with d = RESIDUAL + momentum · DIRECTION, and its product with Gd.

    Returns the curvature dᵀGd.
    """
    curvature = fill_vector(scratch, 0)
    for c in range(0, size, LANE_COUNT):
        residual = load_vector(scratch, RESIDUAL, c)
        direction = residual + load_vector(scratch, DIRECTION, c) * momentum
        residual_product = load_vector(scratch, RESIDUAL_PRODUCT, c)
        product = residual_product + load_vector(scratch, DIRECTION_PRODUCT, c) * momentum
        store_vector(scratch, DIRECTION, c, direction)
        store_vector(scratch, DIRECTION_PRODUCT, c, product)
        curvature = curvature + direction * product
    return reduce_sum(curvature)


@compile_inline
def _apply_step(
    scratch: np.ndarray, size: int, source_row: int, step: float
) -> tuple[float, float, float]:
    """Add step · scratch[source_row] to COEF, and update GRADIENT, RESIDUAL, VIOLATION and FITTED.

    Returns the squared norms of RESIDUAL and VIOLATION, and the explained variance βᵀGβ, whose
    error is of second order in the distance to the optimum.
    """
    zero = fill_vector(scratch, 0)
    residual_squares = violation_squares = explained_variance = zero
    for c in range(0, size, LANE_COUNT):
        coef = load_vector(scratch, COEF, c) + load_vector(scratch, source_row, c) * step
        gradient = load_vector(scratch, GRADIENT, c)
        gradient = gradient - load_vector(scratch, source_row + 1, c) * step
        penalty = load_vector(scratch, PENALTY, c)
        is_zero = coef == 0
        signed_penalty = select_lanes(coef > 0, penalty, zero - penalty)
        residual = select_lanes(is_zero, zero, gradient - signed_penalty)
        violation = select_lanes(is_zero, gradient - clip_vector(gradient, zero, penalty), zero)
        fitted = load_vector(scratch, TARGET, c) - gradient + residual
        store_vector(scratch, COEF, c, coef)
        store_vector(scratch, GRADIENT, c, gradient)
        store_vector(scratch, RESIDUAL, c, residual)
        store_vector(scratch, VIOLATION, c, violation)
        store_vector(scratch, FITTED, c, fitted)
        residual_squares = residual_squares + residual * residual
        violation_squares = violation_squares + violation * violation
        explained_variance = explained_variance + coef * (fitted + residual)
    return (
        reduce_sum(residual_squares),
        reduce_sum(violation_squares),
        reduce_sum(explained_variance),
    )


@compile_inline
def _find_sign_changes(scratch: np.ndarray, offset: int, step: float) -> Vector:
    """Return a mask of the penalised coefficients whose sign changes by step · DIRECTION."""
    is_penalized = load_vector(scratch, PENALTY, offset) > 0
    coef = select_lanes(is_penalized, load_vector(scratch, COEF, offset), fill_vector(scratch, 0))
    return coef * (coef + load_vector(scratch, DIRECTION, offset) * step) < 0


@compile_inline
def _project_step(
    gram: np.ndarray, scratch: np.ndarray, size: int, step: float, min_decrease: float
) -> float:
    """Overwrite UPDATE with step · DIRECTION, truncated so that no coefficient changes sign.

    Returns twice the objective's decrease. If that would be below `min_decrease`, the whole step
    is shortened to the first zero crossing instead.
    """
    while True:
        zero = fill_vector(scratch, 0)
        for c in range(0, size, LANE_COUNT):
            update = load_vector(scratch, DIRECTION, c) * step
            changes_sign = _find_sign_changes(scratch, c, step)
            update = select_lanes(changes_sign, zero - load_vector(scratch, COEF, c), update)
            store_vector(scratch, UPDATE, c, update)
        _multiply_gram(gram, scratch, size, np.int64(UPDATE))
        decreases = zero
        for c in range(0, size, LANE_COUNT):
            slope = load_vector(scratch, RESIDUAL, c) * 2 - load_vector(scratch, UPDATE_PRODUCT, c)
            decreases = decreases + slope * load_vector(scratch, UPDATE, c)
        decrease = reduce_sum(decreases)
        if not decrease < min_decrease:
            return decrease

        max_steps = fill_vector(scratch, step)
        for c in range(0, size, LANE_COUNT):
            changes_sign = _find_sign_changes(scratch, c, step)
            negated_direction = zero - load_vector(scratch, DIRECTION, c)
            divisor = select_lanes(changes_sign, negated_direction, fill_vector(scratch, 1))
            breakpoints = load_vector(scratch, COEF, c) / divisor
            max_steps = select_lanes(changes_sign, select_min(max_steps, breakpoints), max_steps)
        step = reduce_min(max_steps) * _BREAKPOINT_OVERSHOOT
        min_decrease = -np.inf


@compile_inline
def solve_dense_lasso(
    gram: np.ndarray,
    scratch: np.ndarray,
    size: int,
    variance: float,
    relative_tol: float,
    absolute_tol: float,
) -> tuple[float, float, float]:
    """Solve the lasso for TARGET and PENALTY, starting from the `size` coefficients in UPDATE.

    Stops when the squared violation of the optimality conditions is at most
    relative_tol · (residual variance)² + absolute_tol · size; the second term allows for rounding.
    Overwrites COEF with β and FITTED with Gβ, which on the support is set to the value that
    satisfies the optimality conditions.

    Returns that stopping threshold, the residual variance `variance` − βᵀGβ, and twice the
    objective's decrease.
    """
    float_type = scratch.dtype.type
    for c in range(0, size, LANE_COUNT):
        store_vector(scratch, COEF, c, fill_vector(scratch, 0))
        store_vector(scratch, DIRECTION, c, fill_vector(scratch, 0))
        store_vector(scratch, DIRECTION_PRODUCT, c, fill_vector(scratch, 0))
        store_vector(scratch, GRADIENT, c, load_vector(scratch, TARGET, c))
    source_row = np.int64(UPDATE)  # with a literal type, numba would compile each callee twice
    step = float_type(1)
    _multiply_gram(gram, scratch, size, source_row)
    remaining_iterations = _BASE_MAX_ITER + _MAX_ITER_PER_COEF * size
    total_decrease = 0.0
    squared_norm = float_type(1)
    while True:
        squared_residual, squared_violation, explained_variance = _apply_step(
            scratch, size, source_row, step
        )
        residual_variance = variance - explained_variance
        threshold = relative_tol * residual_variance * residual_variance + absolute_tol * size
        if not (
            squared_residual + squared_violation > threshold
            and residual_variance > 0
            and remaining_iterations
        ):
            return threshold, residual_variance, total_decrease
        remaining_iterations -= 1

        momentum = squared_residual / squared_norm if source_row == DIRECTION else float_type(0)
        squared_norm = squared_residual
        if squared_violation > squared_residual:  # add the violators to the support, and restart
            momentum = float_type(0)
            squared_norm = squared_residual + squared_violation
            for c in range(0, size, LANE_COUNT):
                residual = load_vector(scratch, RESIDUAL, c) + load_vector(scratch, VIOLATION, c)
                store_vector(scratch, RESIDUAL, c, residual)
        # Unlike G · DIRECTION, G · RESIDUAL has no data dependency on `momentum`.
        _multiply_gram(gram, scratch, size, np.int64(RESIDUAL))
        curvature = _update_direction(scratch, size, momentum)
        source_row = np.int64(DIRECTION)
        step = squared_norm / max(curvature, float_type(_MIN_CURVATURE) * squared_norm)

        decrease = step * squared_norm
        sign_change_bits = 0
        for c in range(0, size, LANE_COUNT):
            sign_change_bits |= to_bitmask(_find_sign_changes(scratch, c, step))
        if sign_change_bits:
            min_decrease = _MIN_DECREASE_FRACTION * decrease
            decrease = _project_step(gram, scratch, size, np.float64(step), min_decrease)
            source_row = np.int64(UPDATE)
            step = float_type(1)
        total_decrease += decrease
