"""Summarise each column's distribution by knots, none of which is the value of one row.

A column's sorted values are partitioned into bins, and each bin gives one knot. A bin is either a
point mass, which is one value that many rows share, or a run of at least MIN_BIN_ROWS other rows.

All columns are processed together. Arrays have shape (p, n), with each column's entries in
ascending order of their values and the missing ones last.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .ordinal import MAX_ORDINAL_LEVELS

MIN_BIN_ROWS = 5  # the usual minimum cell size in statistical disclosure control
TIE_TOL = 1e-10  # of a column's spread; sums and differences of ratings are tied only up to this

_ENTRY_BATCH_SIZE = 2**18  # bounds the memory of the temporary arrays
_MIN_WEIGHT_RATIO = 1e-6  # to the maximum weight; keeps the knots' scores strictly increasing
_DISTANCE_TOL = 1e-6  # so that rounding, which depends on the units, does not decide a tie
_FENCE_FACTOR = 3  # Tukey's outer fences, in interquartile ranges

# A bin is _BIN_WIDTH_FACTOR · n^(−1/5) wide in normal scores, which is the rate that is optimal for
# a density. The factor was chosen by the held-out log density of Gaussian, log-normal and t3 rows.
_BIN_WIDTH_FACTOR = 1.9
_MIN_BIN_WIDTH = 0.25  # limits a column to about 40 bins

_MAX_DISCRETE_LEVELS = 2 * MAX_ORDINAL_LEVELS  # the longest rating scale, with its half-points
_MAX_UNIQUE_FRACTION = 0.1  # of the rows of a discrete column; merging more would distort it
_MAX_RARE_FRACTION = 0.02  # of the rows; an extreme category with more is kept if it is repeated

# In a column that is not discrete, a point mass has MIN_BIN_ROWS times the mean number of rows per
# value, within these fractions of the rows. The ties of rounded measurements then do not qualify.
_POINT_MASS_FRACTION_RANGE = (0.01, 0.05)

# A positive column's lower bound, as a fraction of its first knot. Few rows lie below it.
_POSITIVE_BOUND_RATIO = 0.1


class Knots(NamedTuple):
    """The knots of p columns, in arrays of shape (k, p) that are padded with NaN.

    `values` and `scores` are a bin's mean value and mean normal score. A point mass covers the
    scores from `lower_scores` to `upper_scores`; at any other knot both equal `scores`.

    The other arrays have shape (2, p), for the lower and the upper end. `tail_scales` is the change
    in value per unit of score beyond the outer knots. `value_bounds` are the limits of the support,
    and `score_bounds` the scores of values that rank outside all fitted rows.
    """

    values: np.ndarray
    scores: np.ndarray
    lower_scores: np.ndarray
    upper_scores: np.ndarray
    tail_scales: np.ndarray
    value_bounds: np.ndarray
    score_bounds: np.ndarray


class _Runs(NamedTuple):
    """For each entry, the indices of the `first` and the `last` entry of its run."""

    first: np.ndarray
    last: np.ndarray

    @classmethod
    def from_starts(cls, is_start: np.ndarray) -> _Runs:
        """Build the runs that begin where `is_start`, which must include index 0."""
        n = is_start.shape[1]
        indices = np.arange(n)
        first = np.maximum.accumulate(np.where(is_start, indices, 0), axis=1)
        last_indices = np.where(np.roll(is_start, -1, axis=1), indices, n)
        return cls(first, np.minimum.accumulate(last_indices[:, ::-1], axis=1)[:, ::-1])

    @property
    def lengths(self) -> np.ndarray:
        return self.last - self.first + 1


def fit_knots(values: np.ndarray, weights: np.ndarray | None) -> Knots:
    """Fit the knots to `values`, of shape (n, p). An empty column is treated as constant."""
    n, p = values.shape
    batch_size = max(_ENTRY_BATCH_SIZE // n, 1)
    batches = [
        _fit_batch(values[:, start : start + batch_size].T, weights)
        for start in range(0, p, batch_size)
    ]
    return Knots(*(_concatenate_padded(arrays) for arrays in zip(*batches, strict=True)))


def _concatenate_padded(arrays: tuple[np.ndarray, ...]) -> np.ndarray:
    """Join arrays side by side, padding the shorter ones with NaN."""
    row_count = max(len(array) for array in arrays)
    return np.hstack(
        [np.pad(a, ((0, row_count - len(a)), (0, 0)), constant_values=np.nan) for a in arrays]
    )


def _fit_batch(columns: np.ndarray, row_weights: np.ndarray | None) -> Knots:
    sorted_values, weights = _sort_columns(columns, row_weights)
    is_observed = ~np.isnan(sorted_values)
    row_counts = is_observed.sum(axis=1, keepdims=True)
    sorted_values = _restore_ties(sorted_values, row_counts)
    merged_values, is_point_mass = _merge_rare_values(sorted_values, row_counts)

    ties = _Runs.from_starts(_mark_changes(merged_values))
    cumulative_weights = np.pad(weights.cumsum(axis=1), ((0, 0), (1, 0)))
    probabilities = (cumulative_weights + 0.5) / (row_counts + 1)
    lower_probabilities = np.take_along_axis(probabilities, ties.first, axis=1)
    upper_probabilities = np.take_along_axis(probabilities, ties.last + 1, axis=1)
    scores = ndtri((lower_probabilities + upper_probabilities) / 2)

    cells = _assign_grid_cells(scores, weights, row_counts)
    is_bin_start = _mark_bin_starts(merged_values, is_point_mass, cells)
    clipped_values = _clip_outliers(merged_values, _Runs.from_starts(is_bin_start))
    is_knot = is_bin_start & is_observed
    knot_values = _average_bins(clipped_values, is_knot, is_observed)
    knot_scores = _average_bins(scores, is_knot, is_observed)
    has_mass = _pack_entries(is_point_mass[is_knot], is_knot) == 1
    lower_scores = ndtri(_pack_entries(lower_probabilities[is_knot], is_knot))
    upper_scores = ndtri(_pack_entries(upper_probabilities[is_knot], is_knot))

    last_knots = is_knot.sum(axis=1) - 1
    end_knots = np.array([np.zeros_like(last_knots), last_knots])
    end_values = np.take_along_axis(knot_values, end_knots, axis=0)
    ends_in_mass = np.take_along_axis(has_mass, end_knots, axis=0)
    extremes = np.array([sorted_values[:, 0], np.nanmax(sorted_values, axis=1)])
    is_truncated = ends_in_mass & (end_values != extremes)
    tail_scales = _compute_tail_scales(knot_values, knot_scores, end_knots, is_truncated)
    has_one_knot = last_knots == 0
    if has_one_knot.any():
        knot_values[0, has_one_knot], tail_scales[:, has_one_knot] = _fit_location_and_scale(
            sorted_values[has_one_knot], clipped_values[has_one_knot]
        )
    support = _find_support(extremes[0], knot_values[0])
    min_scores = ndtri(probabilities[:, 0])
    return Knots(
        values=knot_values,
        scores=knot_scores,
        lower_scores=np.where(has_mass, lower_scores, knot_scores),
        upper_scores=np.where(has_mass, upper_scores, knot_scores),
        tail_scales=tail_scales,
        value_bounds=np.where(ends_in_mass, end_values, support),
        score_bounds=np.array([min_scores, -min_scores]),
    )


def _sort_columns(
    columns: np.ndarray, row_weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted values, and their weights: 1 on average, and 0 for a missing value.

    The MIN_BIN_ROWS largest weights are made equal, so that none marks its row in every column.
    """
    columns = np.array(columns, order="C")
    columns[np.isnan(columns).all(axis=1)] = 0
    if row_weights is None:
        columns.sort(axis=1)
        return columns, (~np.isnan(columns)).astype(float)
    order = columns.argsort(axis=1)
    columns = np.take_along_axis(columns, order, axis=1)
    is_observed = ~np.isnan(columns)
    row_counts = is_observed.sum(axis=1, keepdims=True)
    weights = row_weights[order] * is_observed
    cap_indices = -np.minimum(row_counts, MIN_BIN_ROWS)
    max_weights = np.take_along_axis(np.sort(weights, axis=1), cap_indices, axis=1)
    weights = np.clip(weights / max_weights, _MIN_WEIGHT_RATIO, 1) * is_observed
    return columns, weights * row_counts / weights.sum(axis=1, keepdims=True)


def _restore_ties(values: np.ndarray, row_counts: np.ndarray) -> np.ndarray:
    """Make values equal if they differ only by rounding, which would give a near-infinite slope."""
    trim_counts = np.minimum(row_counts // 4, MIN_BIN_ROWS)
    spreads = np.take_along_axis(values, row_counts - 1 - trim_counts, axis=1)
    spreads -= np.take_along_axis(values, trim_counts, axis=1)
    is_start = ~(np.diff(values, axis=1, prepend=np.nan) <= TIE_TOL * spreads)
    return np.take_along_axis(values, _Runs.from_starts(is_start).first, axis=1)


def _mark_changes(array: np.ndarray) -> np.ndarray:
    """Mark index 0, and each entry that differs from the previous one. NaN always differs."""
    return np.pad(array[:, 1:] != array[:, :-1], ((0, 0), (1, 0)), constant_values=True)


def _merge_rare_values(values: np.ndarray, row_counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Move the values that can form no bin to the nearest point mass, and mark the point masses.

    All values of a discrete column become point masses. In other columns, only runs of fewer than
    MIN_BIN_ROWS rows are moved.
    """
    is_observed = ~np.isnan(values)
    is_new_value = _mark_changes(values)
    ties = _Runs.from_starts(is_new_value)
    is_repeated = ties.lengths > 1
    level_counts = np.sum(is_new_value & is_observed, axis=1, keepdims=True)
    unique_counts = np.sum(is_observed & ~is_repeated, axis=1, keepdims=True)
    is_discrete = (level_counts <= _MAX_DISCRETE_LEVELS) & (2 * unique_counts <= level_counts)
    is_discrete &= (unique_counts <= _MAX_UNIQUE_FRACTION * row_counts) | _is_short_scale(values)

    tail_counts = np.minimum(ties.last + 1, row_counts - ties.first)
    is_extreme = tail_counts < np.minimum(_MAX_RARE_FRACTION * row_counts, MIN_BIN_ROWS)
    min_fractions = np.clip(MIN_BIN_ROWS / level_counts, *_POINT_MASS_FRACTION_RANGE)
    is_frequent = ties.lengths >= np.maximum(min_fractions * row_counts, MIN_BIN_ROWS)
    is_point_mass = np.where(is_discrete, is_repeated & ~is_extreme, is_frequent)
    if not is_point_mass.any():
        return values, is_point_mass

    runs = _Runs.from_starts(_mark_changes(is_point_mass) | ~is_observed)
    is_rare = is_observed & ~is_point_mass & (is_discrete | (runs.lengths < MIN_BIN_ROWS))
    is_rare &= is_point_mass.any(axis=1, keepdims=True)
    masses = np.where(is_point_mass, values, np.nan)
    mass_below = np.fmax.accumulate(masses, axis=1)
    mass_above = np.fmin.accumulate(masses[:, ::-1], axis=1)[:, ::-1]
    is_above_nearer = mass_above - values < (1 - _DISTANCE_TOL) * (values - mass_below)
    is_above_nearer |= np.isnan(mass_below)
    nearest_masses = np.where(is_above_nearer, mass_above, mass_below)
    return np.where(is_rare, nearest_masses, values), is_point_mass | is_rare


def _is_short_scale(values: np.ndarray) -> np.ndarray:
    """Mark, with shape (p, 1), the columns that span fewer than MAX_ORDINAL_LEVELS steps."""
    steps = np.diff(values, axis=1)
    min_steps = np.min(steps, axis=1, keepdims=True, initial=np.inf, where=steps > 0)
    return np.rint(np.nansum(steps, axis=1, keepdims=True) / min_steps) < MAX_ORDINAL_LEVELS


def _assign_grid_cells(
    scores: np.ndarray, weights: np.ndarray, row_counts: np.ndarray
) -> np.ndarray:
    """Return each entry's cell in a regular grid of scores, whose two outer cells are unbounded.

    Those have the weight of MIN_BIN_ROWS effective rows, and at least twice the maximum weight.
    """
    design_effects = np.sum(weights**2, axis=1, keepdims=True) / row_counts
    tail_weights = np.maximum(MIN_BIN_ROWS * design_effects, 2 * weights.max(axis=1, keepdims=True))
    limits = -ndtri(np.minimum((tail_weights + 0.5) / (row_counts + 1), 0.5))
    widths = np.maximum(_BIN_WIDTH_FACTOR * (row_counts / design_effects) ** -0.2, _MIN_BIN_WIDTH)
    inner_cell_counts = np.rint(2 * limits / widths)
    widths = np.divide(2 * limits, inner_cell_counts, out=widths, where=inner_cell_counts > 0)
    return np.clip(np.floor(scores / widths + inner_cell_counts / 2), -1, inner_cell_counts)


def _mark_bin_starts(
    values: np.ndarray, is_point_mass: np.ndarray, cells: np.ndarray
) -> np.ndarray:
    """Start a bin at each side of a point mass, and at each new cell that leaves enough rows."""
    is_required = _mark_changes(np.where(is_point_mass, values, np.inf)) | np.isnan(values)
    is_candidate = is_required | _mark_changes(cells)
    previous_lengths = np.roll(_Runs.from_starts(is_candidate).lengths, 1, axis=1)
    remaining_lengths = _Runs.from_starts(is_required).last + 1 - np.arange(values.shape[1])
    has_enough_rows = np.minimum(previous_lengths, remaining_lengths) >= MIN_BIN_ROWS
    return is_required | (is_candidate & has_enough_rows)


def _clip_outliers(values: np.ndarray, bins: _Runs) -> np.ndarray:
    """Clip each value to its bin's fences, since a mean would otherwise reveal an outlier."""
    quartile_offsets = bins.lengths // 4
    lower_quartiles = np.take_along_axis(values, bins.first + quartile_offsets, axis=1)
    upper_quartiles = np.take_along_axis(values, bins.last - quartile_offsets, axis=1)
    fence_distances = _FENCE_FACTOR * (upper_quartiles - lower_quartiles)
    return np.clip(values, lower_quartiles - fence_distances, upper_quartiles + fence_distances)


def _average_bins(array: np.ndarray, is_knot: np.ndarray, is_observed: np.ndarray) -> np.ndarray:
    """Return each bin's mean, shape (k, p). It is exact if the bin's entries are equal."""
    entries = array[is_observed]
    starts = np.flatnonzero(is_knot[is_observed])
    lengths = np.diff(starts, append=len(entries))
    offsets = entries - np.repeat(entries[starts], lengths)
    return _pack_entries(entries[starts] + np.add.reduceat(offsets, starts) / lengths, is_knot)


def _pack_entries(entries: np.ndarray, is_knot: np.ndarray) -> np.ndarray:
    """Arrange one entry for each knot, in row-major order of `is_knot`, with shape (k, p)."""
    knot_counts = is_knot.sum(axis=1, keepdims=True)
    is_filled = np.arange(knot_counts.max()) < knot_counts
    packed = np.full(is_filled.shape, np.nan)
    packed[is_filled] = entries
    return packed.T


def _compute_tail_scales(
    values: np.ndarray, scores: np.ndarray, end_knots: np.ndarray, is_truncated: np.ndarray
) -> np.ndarray:
    """Return the slopes of the two outer segments, shape (2, p); NaN if there is one knot.

    Where `is_truncated`, the extreme values were merged into a point mass, which flattens the outer
    segment. That slope is then at least the one between the two outer knots.
    """
    columns = np.arange(values.shape[1])

    def compute_slopes_to(other_knots: np.ndarray) -> np.ndarray:
        value_changes = values[end_knots, columns] - values[other_knots, columns]
        score_changes = scores[end_knots, columns] - scores[other_knots, columns]
        return value_changes / np.where(end_knots[1] > 0, score_changes, np.nan)

    inner_knots = np.clip(end_knots + np.array([[1], [-1]]), 0, end_knots[1])
    min_slopes = np.where(is_truncated, compute_slopes_to(end_knots[::-1]), 0)
    return np.maximum(compute_slopes_to(inner_knots), min_slopes)


def _fit_location_and_scale(
    values: np.ndarray, clipped_values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the standard deviation of columns that have one bin.

    If fewer than MIN_BIN_ROWS rows determine the scale, it is rounded to a power of 2. If they also
    determine the location, that is rounded to a multiple of the scale.
    """
    minima = clipped_values[:, :1]  # subtracted, so that a constant column gives exact results
    locations = minima[:, 0] + np.nanmean(clipped_values - minima, axis=1)
    scales = np.nanstd(clipped_values - minima, axis=1)
    raw_scales = np.nanstd(values - minima, axis=1)
    rounded_scales = 2 ** np.rint(np.log2(np.where(raw_scales > 0, raw_scales, 1)))
    is_short = np.sum(~np.isnan(values), axis=1) < MIN_BIN_ROWS
    return (
        np.where(is_short, np.rint(locations / rounded_scales) * rounded_scales, locations),
        np.where(is_short | (scales == 0), rounded_scales, scales),
    )


def _find_support(minima: np.ndarray, first_knots: np.ndarray) -> np.ndarray:
    """Return bounds, shape (2, p), that keep a column positive or non-negative if it is so."""
    lower_bounds = np.select(
        [minima > 0, minima == 0], [_POSITIVE_BOUND_RATIO * first_knots, 0], -np.inf
    )
    return np.array([lower_bounds, np.full(len(minima), np.inf)])
