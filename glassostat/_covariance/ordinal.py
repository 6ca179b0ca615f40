"""Recognise rating scales among numeric columns, and code their categories."""

import numpy as np

from .ranks import compute_ranks

MAX_ORDINAL_LEVELS = 21  # of a numeric column treated as ordinal: up to a scale from 0 to 20
_MIN_ROWS_PER_LEVEL = 2  # on average; a short continuous column has few values, but no ties
_LEVEL_TOL = 1e-5  # a relative error that allows for single precision and for text files
_ROUNDED_MEAN_TOL = 0.005  # the error of a mean that was imputed with two decimals
_GRID_TOL = 0.03  # of a step; allows for standardised levels that were rounded to two decimals
_MIN_GRID_LEVELS = 4  # fewer levels are equally spaced by chance


def find_levels(column: np.ndarray) -> np.ndarray:
    """Return the distinct observed values, in ascending order."""
    return np.unique(column[~np.isnan(column)])


def is_integer_scale(column: np.ndarray, max_levels: int) -> bool:
    """Return whether the observed values are integers, with at most `max_levels` distinct ones."""
    levels = find_levels(column)
    return len(levels) <= max_levels and bool((levels % 1 == 0).all())


def is_rating_scale(column: np.ndarray) -> bool:
    """Return whether a column has few distinct values, which are integers or else are repeated.

    A level between two consecutive levels of the scale, such as a half-point, is not counted.
    """
    levels = find_levels(column)
    if (levels % 1 == 0).all():
        return len(levels) <= MAX_ORDINAL_LEVELS
    if np.count_nonzero(~np.isnan(column)) < _MIN_ROWS_PER_LEVEL * len(levels):
        return False
    if len(levels) <= MAX_ORDINAL_LEVELS:
        return True
    step = np.median(np.diff(levels))
    is_intermediate = levels[2:] - levels[:-2] <= step * (1 + _LEVEL_TOL)
    return bool(len(levels) - is_intermediate.sum() <= MAX_ORDINAL_LEVELS)


def find_imputed_mean(column: np.ndarray) -> float:
    """Return the level that was imputed as the mean of a rating scale, or NaN if there is none."""
    levels = find_levels(column)
    if len(levels) < 3 or (levels % 1 == 0).all():
        return np.nan
    level = _find_level_at_mean(column, levels)
    return _find_level_off_grid(column, levels) if np.isnan(level) else level


def find_imputed_means(values: np.ndarray, is_rating: np.ndarray) -> np.ndarray | None:
    """Return each column's imputed mean or NaN, if it `is_rating`; None if no column has one."""
    imputed_means = np.full(len(is_rating), np.nan)
    imputed_means[is_rating] = [find_imputed_mean(column) for column in values.T[is_rating]]
    return None if np.isnan(imputed_means).all() else imputed_means


def _find_level_at_mean(column: np.ndarray, levels: np.ndarray) -> float:
    """Return the level that equals the mean, or the rounded mean if the others are integers.

    A valid level can do so by chance, so the levels must not fit an equally spaced scale of at most
    MAX_ORDINAL_LEVELS.
    """
    fractional_levels = levels[levels % 1 != 0]
    span = levels[-1] - levels[0]
    has_integer_scale = len(fractional_levels) == 1
    candidates = fractional_levels if has_integer_scale else levels
    distances = np.abs(candidates - np.nanmean(column))
    if distances.min() > (_ROUNDED_MEAN_TOL if has_integer_scale else _LEVEL_TOL * span):
        return np.nan
    positions = (levels - levels[0]) / span
    step_counts = np.arange(1, MAX_ORDINAL_LEVELS)[:, None]
    errors = np.abs(positions - np.rint(positions * step_counts) / step_counts)
    is_equally_spaced = (errors <= _LEVEL_TOL).all(axis=1).any()
    return np.nan if is_equally_spaced else float(candidates[distances.argmin()])


def _find_level_off_grid(column: np.ndarray, levels: np.ndarray) -> float:
    """Return the one level near the mean that is no point or half-point of an equally spaced scale.

    Removing rows after the imputation moves the mean, by up to a few standard errors.
    """
    if len(levels) <= _MIN_GRID_LEVELS:
        return np.nan
    observed = column[~np.isnan(column)]
    step = (levels[-1] - levels[0]) / (len(levels) - 2)
    max_distance = 3 * observed.std() / np.sqrt(len(observed)) + step / 20
    positions = (levels - levels[0]) / step
    grid = np.arange(len(levels) - 1)
    for index in np.flatnonzero(np.abs(levels - observed.mean()) <= max_distance):
        is_half_point = abs(positions[index] % 1 - 0.5) <= _GRID_TOL
        errors = np.abs(np.delete(positions, index) - grid)
        # The second condition selects the imputed level where it is close to a valid one.
        is_off_grid = abs(positions[index] - np.rint(positions[index])) > errors.max()
        if errors.max() <= _GRID_TOL and is_off_grid and not is_half_point:
            return float(levels[index])
    return np.nan


def encode_categories(column: np.ndarray, max_levels: int) -> np.ndarray:
    """Code the distinct values from 0, and missing values as −1.

    More than `max_levels` of them are merged into at most MAX_ORDINAL_LEVELS quantile bins.
    """
    is_observed = ~np.isnan(column)
    observed = column[is_observed]
    levels, observed_codes = np.unique(observed, return_inverse=True)
    if len(levels) > max_levels:
        ranks = compute_ranks(observed[:, None])[:, 0]
        quantile_bins = ranks * MAX_ORDINAL_LEVELS // (len(observed) + 1)
        observed_codes = np.unique(quantile_bins, return_inverse=True)[1]
    category_codes = np.full(len(column), -1)
    category_codes[is_observed] = observed_codes
    return category_codes


def encode_items(values: np.ndarray, max_levels: int) -> np.ndarray:
    """Apply `encode_categories` to all columns, and return the codes with shape (p, n)."""
    category_codes = np.fmax(compute_ranks(values, ties="dense").T, 0).astype(int) - 1
    for j in np.flatnonzero(category_codes.max(axis=1) >= max_levels):
        category_codes[j] = encode_categories(values[:, j], max_levels)
    return category_codes
