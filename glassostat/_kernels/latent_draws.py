"""Draws of the latent Gaussian values behind missing values, ties, categories and counts.

Arrays with a value for each cell have shape (p, n), so that a variable's values are contiguous.
A latent value is its regression mean plus its residual.
"""

import math
from typing import NamedTuple

import numpy as np

from . import compile_inline, compile_kernel

# The bounds between the three rejection samplers, where their acceptance rates are about equal.
_MIN_EXPONENTIAL_BOUND = 0.25
_MAX_UNIFORM_LOG_RATIO = 1.5

# A slice step reflects a value within its slice this often, instead of drawing it. That offsets
# the positive correlation of consecutive values in a tail.
_REFLECTION_PROBABILITY = 0.6
_MIN_WIDE_BOUND = 1.0  # on both sides of 0; an unbounded draw is then accepted in over 2 cases of 3
_THRESHOLD_STEP = 2.4  # in standard deviations: the optimal step of a one-dimensional random walk
# An update of the thresholds costs as much as one of the values, and Θ depends little on them.
_THRESHOLD_UPDATE_PROBABILITY = 0.25
_NEWTON_STEP_COUNT = 2  # from a start that already combines the count with the prior
_PROPOSAL_TAIL_PROBABILITY = 0.05  # of a proposal for a count, which then uses the prior instead


class LatentRows(NamedTuple):
    """The `residuals` and `means`, shape (p, n), and the factor of each row's precision, (n,)."""

    residuals: np.ndarray
    means: np.ndarray
    row_precisions: np.ndarray


class CellBounds(NamedTuple):
    """The bounds of the latent values, which are equal where a value is known.

    An ordinal variable j has `level_counts[j]` > 0 levels. Its `codes` run from 0, with −1 for a
    missing value, and level c lies between ``thresholds[j, c]`` and ``thresholds[j, c + 1]``.
    """

    lower: np.ndarray
    upper: np.ndarray
    codes: np.ndarray
    thresholds: np.ndarray
    level_counts: np.ndarray


@compile_inline
def _draw_truncated_normal(lower: float, upper: float, rng: np.random.Generator) -> float:
    """Draw a standard normal value between the bounds, by rejection (Robert 1995)."""
    sign = 1.0
    if lower + upper < 0:
        sign = -1.0
        lower, upper = -upper, -lower
    if not lower < upper:
        return sign * lower
    mode = max(lower, 0.0)
    if upper * upper - mode * mode < 2 * _MAX_UNIFORM_LOG_RATIO:
        while True:
            value = lower + (upper - lower) * rng.random()
            if value * value - mode * mode <= 2 * rng.standard_exponential():
                return sign * value
    if lower < _MIN_EXPONENTIAL_BOUND:
        while True:
            value = rng.standard_normal()
            if lower >= 0:
                value = abs(value)
            if lower <= value <= upper:
                return sign * value
    rate = (lower + math.sqrt(lower * lower + 4)) / 2
    while True:
        value = lower + rng.standard_exponential() / rate
        if value <= upper and (value - rate) ** 2 <= 2 * rng.standard_exponential():
            return sign * value


@compile_kernel
def draw_truncated_normals(
    lower: np.ndarray, upper: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw a standard normal value between each pair of bounds."""
    values = np.empty(len(lower))
    for index in range(len(lower)):
        values[index] = _draw_truncated_normal(lower[index], upper[index], rng)
    return values


@compile_inline
def _update_bounded_residuals(
    rows: LatentRows,
    bounds: CellBounds,
    j: int,
    diagonal: float,
    vectors: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Take a slice sampling step for each unknown residual of variable j. `diagonal` is θ_jj.

    The rows of `vectors`, shape (4, n), are the conditional means, the reciprocal square roots of
    the row precisions, and two of workspace. A slice step has no rejections, so it is vectorised.
    It is slow to change the square of a value whose bounds are wide, so those first try a draw.
    """
    residuals = rows.residuals[j]
    means = rows.means[j]
    lower_bounds = bounds.lower[j]
    upper_bounds = bounds.upper[j]
    centers = vectors[0]
    row_scales = vectors[1]
    square_increments = vectors[2]
    uniforms = vectors[3]
    scale = 1 / math.sqrt(diagonal)
    for i in range(len(centers)):
        if lower_bounds[i] < upper_bounds[i]:
            deviation = scale * row_scales[i]
            lower = lower_bounds[i] - means[i] - centers[i]
            upper = upper_bounds[i] - means[i] - centers[i]
            if min(-lower, upper) > _MIN_WIDE_BOUND * deviation:
                proposal = deviation * rng.standard_normal()
                if lower <= proposal <= upper:
                    residuals[i] = centers[i] + proposal
            square_increments[i] = 2 * deviation * deviation * rng.standard_exponential()
            uniforms[i] = rng.random()
    for i in range(len(centers)):
        lower = lower_bounds[i] - means[i] - centers[i]
        upper = upper_bounds[i] - means[i] - centers[i]
        value = min(max(residuals[i] - centers[i], lower), upper)  # rounding can leave it outside
        radius = math.sqrt(value * value + square_increments[i])
        lower = max(lower, -radius)
        upper = min(upper, radius)
        fraction = uniforms[i] * (1 / (1 - _REFLECTION_PROBABILITY))
        offset = (upper - lower) * fraction if fraction < 1 else upper - value
        is_latent = lower_bounds[i] < upper_bounds[i]
        residuals[i] = centers[i] + lower + offset if is_latent else residuals[i]


@compile_inline
def _compute_conditional_means(
    theta: np.ndarray, residuals: np.ndarray, j: int, centers: np.ndarray, neighbors: np.ndarray
) -> None:
    """Overwrite `centers` with the mean of variable j's residual, given the rest of each row.

    `neighbors`, shape (p,), is workspace. A pass adds four of them, to save loads and stores.
    """
    degree = 0
    for k in range(len(theta)):
        if k != j and theta[j, k] != 0:
            neighbors[degree] = k
            degree += 1
    for i in range(len(centers)):
        centers[i] = 0
    factor = -1 / theta[j, j]
    for start in range(0, degree - 3, 4):
        a, b, c, d = neighbors[start : start + 4]
        slopes = (theta[j, a], theta[j, b], theta[j, c], theta[j, d])
        for i in range(len(centers)):
            first_sum = slopes[0] * residuals[a, i] + slopes[1] * residuals[b, i]
            second_sum = slopes[2] * residuals[c, i] + slopes[3] * residuals[d, i]
            centers[i] += factor * (first_sum + second_sum)
    for k in neighbors[degree - degree % 4 : degree]:
        slope = factor * theta[j, k]
        for i in range(len(centers)):
            centers[i] += slope * residuals[k, i]


@compile_kernel
def draw_bounded_values(
    rows: LatentRows,
    bounds: CellBounds,
    theta: np.ndarray,
    variable_indices: np.ndarray,
    row_weights: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Overwrite the unknown residuals of these variables, and their inner thresholds."""
    vectors = np.zeros((4, len(row_weights)))
    centers = vectors[0]
    for i in range(len(row_weights)):
        vectors[1, i] = 1 / math.sqrt(rows.row_precisions[i])
    neighbors = np.empty(len(theta), np.int64)
    level_sums = np.empty((bounds.thresholds.shape[1], 6))
    shifts = np.empty(bounds.thresholds.shape[1])
    for j in variable_indices:
        _compute_conditional_means(theta, rows.residuals, j, centers, neighbors)
        _update_bounded_residuals(rows, bounds, j, theta[j, j], vectors, rng)
        if bounds.level_counts[j] > 3 and rng.random() < _THRESHOLD_UPDATE_PROBABILITY:
            _sum_levels(rows, bounds, j, centers, row_weights, level_sums)
            _draw_threshold_shifts(bounds, j, theta[j, j], level_sums, shifts, rng)
            _apply_threshold_shifts(rows, bounds, j, shifts)


@compile_inline
def _compute_level_fraction(rows: LatentRows, bounds: CellBounds, j: int, i: int) -> float:
    """Return where a latent value lies in its bounded level, from 0 to 1."""
    distance = rows.residuals[j, i] + rows.means[j, i] - bounds.lower[j, i]
    return distance / (bounds.upper[j, i] - bounds.lower[j, i])


@compile_inline
def _sum_levels(
    rows: LatentRows,
    bounds: CellBounds,
    j: int,
    centers: np.ndarray,
    row_weights: np.ndarray,
    level_sums: np.ndarray,
) -> None:
    """Overwrite `level_sums` with the statistics that `_compute_level_log_density` takes."""
    level_sums[:] = 0
    for i in range(len(centers)):
        code = bounds.codes[j, i]
        if 0 < code < bounds.level_counts[j] - 1:
            fraction = _compute_level_fraction(rows, bounds, j, i)
            error = rows.residuals[j, i] - centers[i]
            weight = row_weights[i]
            level_sums[code, 0] += weight
            level_sums[code, 1] += weight * error * (1 - fraction)
            level_sums[code, 2] += weight * error * fraction
            level_sums[code, 3] += weight * (1 - fraction) ** 2
            level_sums[code, 4] += weight * fraction * (1 - fraction)
            level_sums[code, 5] += weight * fraction**2


@compile_inline
def _compute_level_log_density(
    sums: np.ndarray, width: float, lower_shift: float, upper_shift: float, precision: float
) -> float:
    """Return the log density of a level's values after its bounds shift, with the Jacobian."""
    new_width = width + upper_shift - lower_shift
    if new_width <= 0:
        return -math.inf
    linear = lower_shift * sums[1] + upper_shift * (sums[2] + lower_shift * sums[4])
    quadratic = lower_shift**2 * sums[3] + upper_shift**2 * sums[5]
    return sums[0] * math.log(new_width) - precision * (linear + quadratic / 2)


@compile_inline
def _draw_threshold_shifts(
    bounds: CellBounds,
    j: int,
    precision: float,
    level_sums: np.ndarray,
    shifts: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Overwrite `shifts` with a random-walk step of each inner threshold, under a flat prior.

    The values of the two adjacent levels stretch with it. If they stayed fixed, the threshold could
    move only by about 1 / n. The outer thresholds fix the variable's location and scale.
    """
    thresholds = bounds.thresholds[j]
    shifts[:] = 0
    for code in range(2, bounds.level_counts[j] - 1):
        below = level_sums[code - 1]
        above = level_sums[code]
        lower_width = thresholds[code] - thresholds[code - 1]
        upper_width = thresholds[code + 1] - thresholds[code]
        span = lower_width + upper_width - shifts[code - 1]
        variance = (below[0] + 1) * (above[0] + 1) / (below[0] + above[0] + 2) ** 3
        shift = _THRESHOLD_STEP * span * math.sqrt(variance) * rng.standard_normal()
        log_ratio = (
            _compute_level_log_density(below, lower_width, shifts[code - 1], shift, precision)
            - _compute_level_log_density(below, lower_width, shifts[code - 1], 0.0, precision)
            + _compute_level_log_density(above, upper_width, shift, 0.0, precision)
            - _compute_level_log_density(above, upper_width, 0.0, 0.0, precision)
        )
        if log_ratio > -rng.standard_exponential():
            shifts[code] = shift


@compile_inline
def _apply_threshold_shifts(
    rows: LatentRows, bounds: CellBounds, j: int, shifts: np.ndarray
) -> None:
    for code in range(len(shifts)):
        bounds.thresholds[j, code] += shifts[code]
    for i in range(rows.residuals.shape[1]):
        code = bounds.codes[j, i]
        if 0 < code < bounds.level_counts[j] - 1:
            fraction = _compute_level_fraction(rows, bounds, j, i)
            rows.residuals[j, i] += shifts[code] * (1 - fraction) + shifts[code + 1] * fraction
            bounds.lower[j, i] = bounds.thresholds[j, code]
            bounds.upper[j, i] = bounds.thresholds[j, code + 1]


@compile_kernel
def draw_log_rates(
    rows: LatentRows,
    counts: np.ndarray,
    row_effects: np.ndarray,
    theta: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Overwrite the residuals with a Metropolis–Hastings step for Poisson `counts`.

    A count's log rate is its latent value plus its row's effect. A missing count is NaN.
    """
    residuals, means, _ = rows
    centers = np.empty(residuals.shape[1])
    neighbors = np.empty(len(theta), np.int64)
    for j in range(len(theta)):
        _compute_conditional_means(theta, residuals, j, centers, neighbors)
        for i in range(len(centers)):
            if math.isnan(counts[j, i]):
                residuals[j, i] = centers[i] + rng.standard_normal() / math.sqrt(theta[j, j])
                continue
            offset = means[j, i] + row_effects[i]
            log_rate = _draw_log_rate(
                counts[j, i], offset + residuals[j, i], offset + centers[i], theta[j, j], rng
            )
            residuals[j, i] = log_rate - offset


@compile_inline
def _draw_log_rate(
    count: float, current: float, center: float, precision: float, rng: np.random.Generator
) -> float:
    """Take one step for a log rate whose prior is normal, from a Laplace proposal.

    The target's left tail is heavier than that proposal's, so some steps propose from the prior.
    """
    if rng.random() < _PROPOSAL_TAIL_PROBABILITY:
        proposal = center + rng.standard_normal() / math.sqrt(precision)
        log_ratio = 0.0
    else:
        curvature = count + 0.5
        mode = (curvature * math.log(curvature) - 0.5 + precision * center) / (
            curvature + precision
        )
        mode = min(mode, max(center, math.log(curvature + precision)))
        for _ in range(_NEWTON_STEP_COUNT):
            rate = math.exp(mode)
            curvature = rate + precision
            mode += min((count - rate - precision * (mode - center)) / curvature, 1.0)
        proposal = mode + rng.standard_normal() / math.sqrt(curvature)
        log_ratio = curvature * ((proposal - mode) ** 2 - (current - mode) ** 2) / 2
        log_ratio -= precision * ((proposal - center) ** 2 - (current - center) ** 2) / 2
    log_ratio += count * (proposal - current) - math.exp(proposal) + math.exp(current)
    return proposal if log_ratio > -rng.standard_exponential() else current
