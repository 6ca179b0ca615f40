"""Find respondents who give one answer to every item."""

import numpy as np

from ..._covariance.ordinal import MAX_ORDINAL_LEVELS, find_levels
from ..._covariance.ranks import compute_ranks

_MIN_ITEM_COUNT = 8  # with fewer items, uniform answers are often genuine
# Genuine uniform rows come with about as many that differ in one or two answers, or with more.
_MIN_UNIFORM_PER_NEAR_ROW = 5
_MAX_NEAR_DIFFERENCE_COUNT = 2
_MIN_ROW_COUNT = 3
_ROW_FRACTION_RANGE = (0.005, 0.2)  # fewer do no harm, and more are part of the population
_MAX_LEVEL_FRACTION = 0.5  # a row of the usual answer, such as "never", is genuine


def _encode_items(values: np.ndarray) -> np.ndarray:
    """Return the category numbers of the columns that have the most common number of categories.

    The result does not depend on units, nor on other columns such as an age.
    """
    category_numbers = compute_ranks(values, ties="dense")
    level_counts = np.nan_to_num(np.fmax.reduce(category_numbers)).astype(int)
    frequencies = np.bincount(level_counts, minlength=2)[: MAX_ORDINAL_LEVELS + 1]
    return category_numbers[:, level_counts == frequencies.argmax()]


def find_uniform_rows(values: np.ndarray) -> np.ndarray:
    """Mark the rows of one repeated value, if there are too many of them to be genuine."""
    values = _encode_items(values)
    n, p = values.shape
    if p < _MIN_ITEM_COUNT:
        return np.zeros(n, bool)
    is_uniform = np.fmin.reduce(values, axis=1) == np.fmax.reduce(values, axis=1)
    observed_counts = p - np.isnan(values).sum(axis=1)
    is_eligible = observed_counts >= max(_MIN_ITEM_COUNT, p / 2)
    is_uniform &= is_eligible
    is_excess = np.zeros(n, bool)
    levels = find_levels(np.fmin.reduce(values[is_uniform], axis=1))
    for level in levels:
        match_counts = np.sum(values == level, axis=1)
        difference_counts = (observed_counts - match_counts)[is_eligible]
        uniform_count = np.sum(difference_counts == 0)
        near_count = np.sum(difference_counts <= _MAX_NEAR_DIFFERENCE_COUNT) - uniform_count
        is_usual = match_counts.sum() > _MAX_LEVEL_FRACTION * observed_counts.sum()
        if uniform_count > _MIN_UNIFORM_PER_NEAR_ROW * near_count and not is_usual:
            is_excess |= is_uniform & (match_counts > 0)
    min_fraction, max_fraction = _ROW_FRACTION_RANGE
    return is_excess & (
        max(_MIN_ROW_COUNT, min_fraction * n) <= is_excess.sum() <= max_fraction * n
    )
