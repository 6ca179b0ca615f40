"""Recognise a table in which each row has its own multiplier: a depth, or a fixed total.

No table can tell a depth from a real factor that multiplies every column alike. So counts qualify
only if their common factor acts as a depth does, and anything that looks additive or bounded, as
ratings and test scores do, keeps its common factor.
"""

import numpy as np

from ..._data.observations import Observations
from ..._linalg.guarded import compute_gram_matrix
from .reads import MIN_PART_COUNT, is_whole

_MIN_ROW_COUNT = 10
_SCREENED_ROW_COUNT = 16
# The variance of the totals, relative to that for independent columns. A composition may have been
# rounded, or have lost its rarest parts.
_MAX_TOTAL_VARIANCE_RATIO = 0.1
_MAX_SCREENED_VARIANCE_RATIO = 0.5
_MAX_TOTAL_SLOPE = 0.5  # on the median part; it is 1 for a column that is not part of the whole

_MIN_COUNT_COLUMNS = 10  # among fewer, the common factor is too large a part of the dependence
_MIN_WHOLE_FRACTION = 0.9  # of the positive values; allows for imputed ones, or a measurement
_MIN_ABUNDANCE_VARIATION = 1.5  # the coefficient of variation of most columns
_MIN_ZERO_FRACTION = 0.005
_MAX_RATING = 10
_SUFFICIENT_LARGE_COLUMNS = 20  # with counts above any rating; or else half of the columns
_MAX_SHARED_CEILING_FRACTION = 0.5
_MIN_DISPERSION = 0.9  # a column's variance over its mean, which is at least 1 for counts
_MIN_COLUMN_FRACTION = 0.7  # that must be so dispersed, and that must follow the depth
_MAX_PAIRED_COLUMNS = 200
# The weakest correlations must reach a fraction of the median one, plus a constant.
_MIN_WEAKEST_FRACTION = 0.2
_MIN_DEPTH_CORRELATION = 0.02
_MIN_DEPTH_Z = 2  # of the median column
# The mean deviation grows as this power of the mean: 0 if additive, 0.5 to 1 for counts.
_MIN_SPREAD_EXPONENT = 0.35


def is_count_table(observations: Observations) -> bool:
    """Return whether the values are parts of a whole, or counts whose depth varies by row."""
    values = observations.values
    n, p = values.shape
    if n < _MIN_ROW_COUNT or p < MIN_PART_COUNT or (values[0] < 0).any():
        return False
    if is_composition(values):
        return True
    if p < _MIN_COUNT_COLUMNS or (values[:_SCREENED_ROW_COUNT] < 0).any():
        return False
    if is_whole(values[0]) and not (values > _MAX_RATING).any() and is_whole(values):
        return False
    if _is_normalized_by_geometric_mean(values):
        return True
    if not _has_count_margins(values):
        return False
    whole_fraction = np.mean(values[values > 0] % 1 == 0)
    if whole_fraction >= _MIN_WHOLE_FRACTION:
        return _has_long_tails(values) or _has_depth(values, error_allowance=1)
    # Expected counts are fractional, but unlike measurements they have zeros.
    is_fractional = whole_fraction < 1 - _MIN_WHOLE_FRACTION
    has_zeros = np.mean(values == 0) >= _MIN_ZERO_FRACTION
    is_eligible = is_fractional and has_zeros and p >= _SUFFICIENT_LARGE_COLUMNS
    return bool(is_eligible and _has_depth(values, error_allowance=0))


def _is_normalized_by_geometric_mean(values: np.ndarray) -> bool:
    """Return whether the logarithms have a nearly fixed total, as with size factors."""
    if _compute_log_total_ratio(values[:_SCREENED_ROW_COUNT]) > _MAX_SCREENED_VARIANCE_RATIO:
        return False
    if (values < 0).any() or is_whole(values):
        return False
    return _compute_log_total_ratio(values) < _MAX_TOTAL_VARIANCE_RATIO


def _compute_log_total_ratio(values: np.ndarray) -> float:
    """Compare the variance of the logarithms' total with that for independent columns."""
    rows = _select_complete_rows(values)
    if len(rows) < _MIN_ROW_COUNT:
        return np.inf
    smallest = np.min(rows, axis=1, keepdims=True, where=rows > 0, initial=np.inf)
    logs = np.log(np.maximum(rows, smallest / 2))
    return _compare_total_variance(logs)


def _has_long_tails(values: np.ndarray) -> bool:
    """Return whether the columns vary as abundances do, which can hide a depth from its test."""
    means, variances = _compute_moments(values, ~np.isnan(values))
    return bool(np.mean(variances > (_MIN_ABUNDANCE_VARIATION * means) ** 2) > 0.5)


def _select_complete_rows(values: np.ndarray) -> np.ndarray:
    """Return the rows that have no missing value, and are not all 0."""
    return values[values.sum(axis=1) > 0]


def _compute_total_variance_ratio(values: np.ndarray) -> float:
    rows = _select_complete_rows(values)
    if len(rows) < 2:
        return np.nan
    return _compare_total_variance(rows)


def _compare_total_variance(rows: np.ndarray) -> float:
    """Return the variance of the row totals, divided by the sum of the columns' variances."""
    centered = rows - rows.sum(axis=0) / len(rows)
    totals = centered.sum(axis=1)
    return float(totals @ totals / max(np.vdot(centered, centered), 1e-300))


def is_composition(values: np.ndarray) -> bool:
    """Return whether the values are not negative, and have a nearly fixed total in each row."""
    head_ratio = _compute_total_variance_ratio(values[:_SCREENED_ROW_COUNT])
    if head_ratio > _MAX_SCREENED_VARIANCE_RATIO or (values < 0).any():
        return False
    rows = _select_complete_rows(values)
    if (
        len(rows) < _MIN_ROW_COUNT
        or _compute_total_variance_ratio(rows) > _MAX_TOTAL_VARIANCE_RATIO
    ):
        return False
    # Rankings and indicators of one category have a fixed total too, and so have their squares.
    square_sums = np.einsum("ij,ij->i", rows, rows)
    if np.ptp(square_sums) <= 1e-9 * square_sums.max() or np.isin(rows, (0, 1)).all():
        return False
    centered = rows - rows.mean(axis=0)
    slopes = centered.sum(axis=1) @ centered / np.maximum(np.sum(centered**2, axis=0), 1e-300)
    return bool(abs(np.median(slopes)) < _MAX_TOTAL_SLOPE)


def _has_count_margins(values: np.ndarray) -> bool:
    """Return whether the columns have no common ceiling, and are not underdispersed."""
    if not np.any(values[:_SCREENED_ROW_COUNT] % 1 == 0):
        return False
    maxima = np.fmax.reduce(values)
    p = len(maxima)
    large_columns = np.sort(values[:, maxima > _MAX_RATING].T)
    step_counts = np.sum(np.diff(large_columns) > 0, axis=1)  # few, if they are rescaled ratings
    min_step_count = min(_MAX_RATING, len(values) / 4)
    if np.sum(step_counts >= min_step_count) < min(p / 2, _SUFFICIENT_LARGE_COLUMNS):
        return False
    _, ceiling_counts = np.unique(maxima[maxima > 1], return_counts=True)
    if ceiling_counts.max() > _MAX_SHARED_CEILING_FRACTION * p:
        return False
    if (values < 0).any():
        return False
    means, variances = _compute_moments(values, ~np.isnan(values))
    return bool(np.mean(variances >= _MIN_DISPERSION * means) > _MIN_COLUMN_FRACTION)


def _has_depth(values: np.ndarray, error_allowance: float) -> bool:
    """Return whether most columns' mean and spread follow the level of the other columns."""
    is_observed = ~np.isnan(values)
    logs = np.log1p(values)
    log_means, _ = _compute_moments(logs, is_observed)
    logs = np.where(is_observed, logs - log_means, 0)
    levels = logs.sum(axis=1, keepdims=True) - logs
    norms = np.sqrt(np.sum(logs**2, axis=0) * np.sum(levels**2, axis=0))
    correlations = np.sum(logs * levels, axis=0)[norms > 0] / norms[norms > 0]
    if not len(correlations):
        return False
    sign = np.sign(np.median(correlations))  # negative if the total is nearly fixed
    if sign > 0 and not _links_all_pairs(logs, error_allowance):
        return False
    correlations *= sign
    if (
        np.mean(correlations > 0) < _MIN_COLUMN_FRACTION
        or np.median(correlations) * np.sqrt(len(values)) < _MIN_DEPTH_Z
    ):
        return False

    is_deep = levels > np.median(levels, axis=0)
    # The depth's own variation is removed from the spread, since it need not grow with the depth.
    depths = np.exp(levels / (values.shape[1] - 1))
    depths = np.where(is_observed, depths - _compute_moments(depths, is_observed)[0], 0)
    slopes = np.nansum(values * depths, axis=0) / np.maximum(np.sum(depths**2, axis=0), 1e-300)
    deep, shallow = (
        np.array(
            [
                _compute_moments(values, is_observed & rows)[0],
                _compute_moments(values - slopes * depths, is_observed & rows, power=1)[1],
            ]
        )
        for rows in (is_deep, ~is_deep)
    )
    mean_growth, spread_growth = np.median(np.log((deep + 1e-9) / (shallow + 1e-9)), axis=1)
    return bool(spread_growth * mean_growth > _MIN_SPREAD_EXPONENT * mean_growth**2)


def _links_all_pairs(centered_logs: np.ndarray, error_allowance: float) -> bool:
    """Return whether even the weakest correlations are positive, unlike in a sparse graph.

    They are the 16% quantile, which noise lowers by one standard error. `error_allowance` standard
    errors are added back.
    """
    norms = np.linalg.norm(centered_logs, axis=0)
    column_indices = np.argsort(-norms)[: min(np.count_nonzero(norms), _MAX_PAIRED_COLUMNS)]
    matrix = compute_gram_matrix(centered_logs[:, column_indices] / norms[column_indices])
    correlations = matrix[np.triu_indices(len(matrix), 1)]
    if not len(correlations):
        return False
    weakest, median = np.quantile(correlations, (0.16, 0.5))
    weakest += error_allowance / np.sqrt(len(centered_logs))
    return bool(weakest > _MIN_WEAKEST_FRACTION * median + _MIN_DEPTH_CORRELATION)


def _compute_moments(values: np.ndarray, is_used: np.ndarray, power: int = 2) -> np.ndarray:
    """Return each column's mean and absolute central moment over `is_used`, shape (2, p)."""
    counts = np.maximum(is_used.sum(axis=0), 1)
    means = values.sum(axis=0, where=is_used) / counts
    moments = np.sum(np.abs(values - means) ** power, axis=0, where=is_used) / counts
    return np.array([means, moments])
