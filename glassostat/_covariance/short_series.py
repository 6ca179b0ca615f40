"""A sensitive test for autocorrelation in a small table, for intervals and hypothesis tests.

`series_detection` needs strong evidence, since a false detection can empty a graph. So it misses
many short series, and takes a short drift for sorted rows. An interval or a test has the opposite
risks: a missed series invalidates it, and a false detection only costs some power.
"""

import math

import numpy as np
from scipy.special import ndtr

from .._linalg.guarded import compute_gram_matrix
from .pearson import Residuals
from .series_detection import has_sort_key

_LEVEL = 0.01  # the fraction of small tables of independent rows whose order affects inference
# Beyond both limits, `series_detection` has enough power to tell a drift from an unrecorded key.
_MAX_ROW_COUNT = 200
_MAX_COLUMN_COUNT = 4
_MIN_SQUARED_NORM = 1e-12  # of a whitened row; a smaller one is rounding error


def is_small_table(values: np.ndarray) -> bool:
    """Return whether `has_lag_one_correlation` applies to a table of this shape."""
    n, p = values.shape
    return n <= _MAX_ROW_COUNT or p <= _MAX_COLUMN_COUNT


def has_lag_one_correlation(values: np.ndarray, residuals: Residuals) -> bool:
    """Return whether adjacent rows are more similar than others, unless a column sorts `values`.

    This is Mantel's test, with the normal approximation to its permutation distribution.
    """
    if has_sort_key(values):
        return False
    n = len(values)
    directions = _compute_row_directions(np.nan_to_num(residuals.get_unweighted_scores()))
    # The n×n matrix of cosines is not formed. These are sums over its off-diagonal entries.
    squared_norms = np.einsum("ij,ij->i", directions, directions)
    row_sums = directions @ directions.sum(axis=0) - squared_norms
    square_sum = np.sum(compute_gram_matrix(directions) ** 2) - squared_norms @ squared_norms
    # An additive fit to the cosines has these row effects. The test uses its residuals.
    effects = (row_sums - row_sums.sum() / (2 * (n - 1))) / (n - 2)
    statistic = np.vdot(directions[1:], directions[:-1]) - np.sum(effects[1:] + effects[:-1])
    variance = (square_sum - 2 * effects @ row_sums) / n
    return bool(ndtr(-statistic / math.sqrt(max(variance, _MIN_SQUARED_NORM))) < _LEVEL)


def _compute_row_directions(scores: np.ndarray) -> np.ndarray:
    """Return the whitened rows with unit norms, shape (n, min(n, p)).

    Whitening lets correlated columns give separate evidence, and unit norms remove heavy tails.
    Without the ridge, whitening p ≥ n columns would make all rows orthogonal.
    """
    n, p = scores.shape
    left, singular_values, _ = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
    rows = left * singular_values / np.sqrt(singular_values**2 + p * p / n)
    return rows / np.sqrt(np.maximum(np.sum(rows**2, axis=1, keepdims=True), _MIN_SQUARED_NORM))
