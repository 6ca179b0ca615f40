"""Rows in time, and each subject's level: its means, and optionally its linear trends."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._covariance.pearson import compute_residuals
from ..._data.timeline import Timeline

_ROUNDING_TOL = 1e-9  # a standard deviation within subjects, relative to the largest deviation
_BACKTEST_FRACTION = 0.75  # of each subject's rows; the others test whether its trends last


class Panel(NamedTuple):
    """`values` of shape (n, p), with NaN for missing ones, and `covariates` of shape (n, q).

    `target_rows` are the ascending indices of the rows that are regressed on their predecessors.
    """

    values: np.ndarray
    covariates: np.ndarray
    timeline: Timeline
    target_rows: np.ndarray

    def select_subjects(self, subject_codes: np.ndarray) -> Panel:
        """Return the panel of these subjects. A repeated code is a new subject."""
        timeline, row_indices = self.timeline.select_subjects(subject_codes)
        target_rows = np.flatnonzero(np.isin(row_indices, self.target_rows))
        return Panel(self.values[row_indices], self.covariates[row_indices], timeline, target_rows)


class Levels(NamedTuple):
    """Each subject's lines, means + slopes · (time − centers). All have shape (n_subjects, p).

    A mean is NaN if the subject has no value of the variable.
    """

    means: np.ndarray
    slopes: np.ndarray
    centers: np.ndarray

    def evaluate(self, subject_codes: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return the level at each row, shape (n, p)."""
        levels = self.means.take(subject_codes, axis=0)
        if self.slopes.any():
            offsets = times[:, None] - self.centers.take(subject_codes, axis=0)
            levels += self.slopes.take(subject_codes, axis=0) * offsets
        return levels


def sum_by_subject(values: np.ndarray, timeline: Timeline) -> np.ndarray:
    """Return the column sums of each subject's rows, shape (n_subjects, p)."""
    row_starts = timeline.find_row_starts()
    has_rows = np.diff(row_starts) > 0
    sums = np.zeros((timeline.subject_count, values.shape[1]))
    sums[has_rows] = np.add.reduceat(values, row_starts[:-1][has_rows], dtype=float)
    return sums


def fit_levels(values: np.ndarray, timeline: Timeline, *, trend: bool) -> Levels:
    """Fit each subject's mean, and slope if `trend`, to the observed values of each column."""
    is_observed = ~np.isnan(values)
    if is_observed.all():  # all columns then share their counts and their times
        is_observed = is_observed[:, :1]
    else:
        values = np.where(is_observed, values, 0)
    counts = sum_by_subject(is_observed, timeline)
    means = sum_by_subject(values, timeline) / np.where(counts, counts, np.nan)
    if not trend:
        return Levels(means, np.zeros(means.shape), np.zeros(means.shape))
    first_times, elapsed = _split_times(timeline)
    centers = sum_by_subject(is_observed * elapsed[:, None], timeline) / np.maximum(counts, 1)
    offsets = is_observed * (elapsed[:, None] - centers[timeline.subject_codes])
    squares = sum_by_subject(offsets**2, timeline)
    has_spread = squares > _ROUNDING_TOL * centers**2
    slopes = sum_by_subject(offsets * values, timeline) / np.where(has_spread, squares, np.inf)
    return Levels(means, slopes, centers + first_times[:, None] + np.zeros(means.shape))


def remove_levels(values: np.ndarray, timeline: Timeline, *, trend: bool) -> np.ndarray:
    """Return the deviations of `values` from each subject's own levels."""
    levels = fit_levels(values, timeline, trend=trend)
    return values - levels.evaluate(timeline.subject_codes, timeline.times)


def estimate_trend_carryover(values: np.ndarray, timeline: Timeline) -> float:
    """Return the fraction of a trend's final deviation from the mean that lasts, from 0 to 1.

    Trends are fitted to each subject's earlier rows, and the later rows are regressed on them.
    """
    row_starts = timeline.find_row_starts()
    splits = row_starts[:-1] + np.ceil(_BACKTEST_FRACTION * np.diff(row_starts)).astype(int)
    is_earlier = np.arange(len(values)) < splits[timeline.subject_codes]
    levels = fit_levels(values[is_earlier], timeline.select_rows(is_earlier), trend=True)
    later_codes = timeline.subject_codes[~is_earlier]
    means = levels.means[later_codes]
    predicted = levels.evaluate(later_codes, timeline.times[splits - 1][later_codes]) - means
    products = predicted * (values[~is_earlier] - means)
    square_sum = np.sum(predicted**2, where=~np.isnan(products))
    return float(np.clip(np.nansum(products) / square_sum, 0, 1)) if square_sum else 0.0


def build_level_basis(timeline: Timeline, *, trend: bool) -> np.ndarray:
    """Return columns, shape (n, 1 + trend), that are orthonormal or zero within each subject."""
    basis = np.ones((len(timeline.times), 1))
    if trend:
        basis = np.c_[basis, center_times(timeline)]
    norms = np.sqrt(sum_by_subject(basis**2, timeline))
    return basis / np.where(norms, norms, 1)[timeline.subject_codes]


def center_times(timeline: Timeline) -> np.ndarray:
    """Return each row's time less its subject's mean time, shape (n, 1)."""
    return remove_levels(_split_times(timeline)[1][:, None], timeline, trend=False)


def _split_times(timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """Return each subject's first time, and each row's time since it: exactly 0 on one day."""
    first_times = np.r_[timeline.times, 0][timeline.find_row_starts()[:-1]]
    return first_times, timeline.times - first_times[timeline.subject_codes]


def find_varying_columns(values: np.ndarray, timeline: Timeline) -> np.ndarray:
    """Mark the columns that vary within at least one subject."""
    values = values - np.nanmean(values, axis=0)
    deviations = np.abs(remove_levels(values, timeline, trend=False))
    return np.nanmax(deviations, axis=0) > _ROUNDING_TOL * np.nanmax(np.abs(values), axis=0)


def regress_within_subjects(
    values: np.ndarray, regressors: np.ndarray, timeline: Timeline
) -> np.ndarray:
    """Return coefficients of shape (q, p), which are 0 for a regressor that no subject varies."""
    coefficients = np.zeros((regressors.shape[1], values.shape[1]))
    is_varying = find_varying_columns(regressors, timeline)
    if is_varying.any():
        centered = remove_levels(regressors[:, is_varying], timeline, trend=False)
        scale = centered.std(axis=0)
        deviations = remove_levels(values, timeline, trend=False)
        fitted = compute_residuals(deviations, centered / scale, center=False)
        coefficients[is_varying] = fitted.coefficients / scale[:, None]
    return coefficients
