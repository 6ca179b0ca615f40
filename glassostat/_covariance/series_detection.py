"""Distinguish a series from independent rows, which may have been sorted.

The test is whether rows within blocks of 2, 4, 8, ... consecutive rows are correlated, or rows at
any single lag. Short blocks detect autocorrelation, long ones a slow drift, and lags a season.
Sorting also makes neighbouring rows similar, but only through the sort keys, so the rows are a
series if the correlation remains without those.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import tee
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from .._kernels.block_products import add_block_products
from .._linalg.guarded import compute_eigenpairs, compute_gram_matrix
from .pearson import Residuals
from .ranks import compute_ranks

# The level of each block length's test is this divided by the number of rows tested, since taking
# sorted rows for a series would inflate their variances in proportion to that number.
_LEVEL_TIMES_N = 0.05
_MIN_BLOCK_COUNT = 4  # with fewer blocks, centring removes most of their variance
_MAX_SCREENING_ROWS = 1000  # enough to detect any autocorrelation that would affect the results
_MAX_LAG = 250  # as far as the screening rows reach
_MAX_REDUNDANCY_ROWS = 200  # their pairs estimate a mean square to within about 20%
_MIN_NORM = 1e-50  # a column with a smaller one counts as 0, since its fourth powers underflow

_KEY_SCREENING_ROWS = 64  # in which every column of an unsorted table both rises and falls
_MAX_SORT_KEYS = 10  # that many binary keys separate 1000 rows
_MIN_TIED_FRACTION = 0.25  # of adjacent rows; with fewer ties, a further key has little effect
_KEY_POLYNOMIAL_DEGREE = 3  # of a column's mean, as a function of a key's normal score
_TREND_BLOCK_COUNT = 16  # enough blocks to resolve the trend that an unrecorded key causes
_MIN_TREND_RANK_CORRELATION = 0.9  # with the blocks' order, of a trend that counts as monotone
_MIN_WEAK_KEY_RANK_CORRELATION = 0.6  # likewise, of a trend that an unrecorded key could cause
_MIN_TREND_FRACTION = 0.8  # of the variance between blocks; that of many random walks is 0.6
# The keys' effect is removed only approximately, so a smaller remainder of it is ignored.
_MIN_REMAINING_FRACTION = 0.05
_MIN_RESIDUAL_FRACTION = 1e-12  # of a column's sum of squares; a smaller one is rounding error
_MAX_CENTERED_MEAN = 1e-12  # of standardised scores; a smaller one is rounding error


class _Tests(NamedTuple):
    """The p-value of each of several tests, and the largest correlation that it measures."""

    pvalues: np.ndarray
    max_correlations: np.ndarray


def has_serial_dependence(values: np.ndarray, residuals: Residuals) -> bool:
    """Return whether the rows of `values`, shape (n, p), which have `residuals`, are a series."""
    scores = residuals.scores
    if residuals.weights is not None:
        scores = np.nan_to_num(residuals.get_unweighted_scores())
        scores -= scores.mean(axis=0)
    df_fraction = max(1 - (1 + residuals.covariate_rank) / len(scores), 1 / len(scores))

    # Screening the first rows and the block sums spares most tables the test of all rows.
    screening_level = _LEVEL_TIMES_N / min(len(scores), _MAX_SCREENING_ROWS)
    if all(tests.pvalues.min() > screening_level for tests in _screen_rows(scores, df_fraction)):
        return False
    return _has_remaining_correlation(scores, _remove_sort_keys(scores, values), df_fraction)


def has_sort_key(values: np.ndarray) -> bool:
    """Return whether a column of `values`, or their row total, is monotone."""
    _, keys, _ = _find_sort_keys(values)
    return bool(keys)


def _screen_rows(scores: np.ndarray, df_fraction: float) -> Iterator[_Tests]:
    """Test the first rows, and then the sums of blocks that span all rows."""
    yield from _test_dependence(scores[:_MAX_SCREENING_ROWS], df_fraction)
    if len(scores) > _MAX_SCREENING_ROWS:
        block_sums = _sum_blocks(scores, math.ceil(len(scores) / _MAX_SCREENING_ROWS))
        yield from _test_dependence(block_sums, df_fraction)


def _test_dependence(scores: np.ndarray, df_fraction: float) -> Iterator[_Tests]:
    """Test each block length, and then the lags, which cost more and may not be needed.

    `df_fraction` is the residual df over n.
    """
    norms = np.sqrt(np.einsum("ij,ij->j", scores, scores))
    factors = 1 / np.where(norms > _MIN_NORM, norms, np.inf)
    sample = scores[:: math.ceil(len(scores) / _MAX_REDUNDANCY_ROWS)]
    redundancy = _estimate_redundancy(sample * factors)
    yield _test_blocks(scores, factors, df_fraction, redundancy)
    yield _test_lags(scores * factors, df_fraction, redundancy)


def _test_lags(scores: np.ndarray, df_fraction: float, redundancy: float) -> _Tests:
    """Test the columns' mean autocorrelation at every lag, which finds seasons and oscillations.

    Returns Bonferroni's p-value, and the largest mean. The columns have unit norms.
    """
    n, p = scores.shape
    max_lag = min(n // _MIN_BLOCK_COUNT, _MAX_LAG)
    # Centring and covariates bias each autocorrelation by up to this much.
    max_bias = 1 / df_fraction - 1
    correlations = np.abs(_sum_lagged_products(scores, max_lag)) / p - max_bias
    # The floor is the mean over all orders of the rows. Without it, a lag at which no rare values
    # coincide would have almost no variance.
    variances = np.maximum(_sum_lagged_products(scores * scores, max_lag) / p**2, 1 / (n * p))
    statistics = correlations / np.sqrt(variances * redundancy)
    pvalue = 2 * max_lag * ndtr(-statistics.max())
    return _Tests(np.array([pvalue]), correlations.max(keepdims=True))


def _sum_lagged_products(columns: np.ndarray, max_lag: int) -> np.ndarray:
    """Return the sum of products of rows that are 1 to `max_lag` apart, over all columns."""
    from scipy import fft

    length = fft.next_fast_len(len(columns) + max_lag, real=True)
    spectra = fft.rfft(columns.T.astype(np.float32, order="C"), length)
    power = np.sum(spectra.real**2 + spectra.imag**2, axis=0, dtype=float)
    return fft.irfft(power, length)[1 : max_lag + 1]


def _sum_blocks(scores: np.ndarray, block_length: int) -> np.ndarray:
    """Return the column sums of each complete block of `block_length` consecutive rows."""
    block_count = len(scores) // block_length
    blocks = scores[: block_count * block_length].reshape(block_count, block_length, -1)
    return np.einsum("blj->bj", blocks)


def _test_blocks(
    scores: np.ndarray, factors: np.ndarray, df_fraction: float, redundancy: float
) -> _Tests:
    """Test the sum of products of distinct rows in a block, in each column and over all columns.

    Its null variance is estimated from the squares, so that the test allows for heavy tails, rare
    values and a changing variance. The `factors` give the columns unit norms.
    """
    n, p = scores.shape
    level_count = int(math.log2(n / _MIN_BLOCK_COUNT))
    adjacent = np.zeros((2, p))
    joined = np.zeros((2, level_count, p))
    workspace = np.empty((2, level_count + 1, p))
    add_block_products(np.ascontiguousarray(scores), adjacent, joined, workspace)
    # The last column is the mean over all columns.
    moments = np.empty((2, level_count, p + 1))
    moments[:, :, :p] = joined.cumsum(axis=1) * [[[2]], [[4]]]  # each pair in both orders
    # Blocks of two rows are tested at both offsets, which doubles the pairs of adjacent rows.
    moments[:, 0, :p] = adjacent
    products, variances = moments
    products[:, :p] *= factors**2
    variances[:, :p] *= factors**4
    moments[:, :, p] = moments[:, :, :p].sum(axis=2) / p
    variances[:, p] *= redundancy / p

    # The sum of squared block sums, 1 + products, is approximately a scaled χ² (Satterthwaite).
    statistics = df_fraction * (1 + products)
    df = 2 / np.maximum(variances, 1 / (n * p))
    pvalues = chdtrc(df, np.maximum(statistics, 0) * df)
    combined_pvalues = np.minimum(p * pvalues[:, :-1].min(axis=1), pvalues[:, -1])
    block_lengths = 2 ** np.arange(1, level_count + 1)
    max_correlations = products.max(axis=1) / (block_lengths - 1)
    return _Tests(combined_pvalues, max_correlations)


def _estimate_redundancy(sample: np.ndarray) -> float:
    """Return the factor by which correlated columns raise the variance of two rows' product."""
    squares = sample * sample
    gram = compute_gram_matrix(sample if len(sample) > sample.shape[1] else sample.T)
    row_sums = np.einsum("ij->i", squares)
    column_sums = np.einsum("ij->j", squares)
    variance = np.vdot(gram, gram) - row_sums @ row_sums
    uncorrelated_variance = column_sums @ column_sums - np.vdot(squares, squares)
    return float(min(max(variance / max(uncorrelated_variance, 1e-300), 1), sample.shape[1]))


def _has_remaining_correlation(
    scores: np.ndarray, remainder: np.ndarray, df_fraction: float
) -> bool:
    """Return whether `remainder`, a part of `scores`, has a material correlation within blocks."""
    if remainder is scores:
        all_tests, all_references = tee(_test_dependence(scores, df_fraction))
    else:
        remainder = remainder * (np.mean(remainder**2, axis=0) > _MIN_RESIDUAL_FRACTION)
        all_tests = _test_dependence(remainder, df_fraction)
        all_references = _test_dependence(scores, df_fraction)
    for tests, reference in zip(all_tests, all_references, strict=True):
        is_material = tests.max_correlations > _MIN_REMAINING_FRACTION * reference.max_correlations
        if (is_material & (tests.pvalues < _LEVEL_TIMES_N / len(scores))).any():
            return True
    return False


def _find_main_trend(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the block sums, and the unit vector of column weights along which they vary most."""
    block_sums = _sum_blocks(scores, len(scores) // _TREND_BLOCK_COUNT)
    _, eigenvectors = compute_eigenpairs(compute_gram_matrix(block_sums.T))
    direction = eigenvectors[:, -1] @ block_sums
    return block_sums, direction / max(float(np.linalg.norm(direction)), 1e-150)


def _has_one_monotone_trend(
    scores: np.ndarray, block_sums: np.ndarray, direction: np.ndarray
) -> bool:
    """Return whether the block sums change monotonically, and nearly all in one direction."""
    trend = block_sums @ direction
    if _compute_monotonicity(trend) <= _MIN_TREND_RANK_CORRELATION:
        return False
    noise_energy = np.vdot(scores, scores) * (1 - 1 / len(trend))
    trend_energy = trend @ trend - np.sum((scores @ direction) ** 2)
    return bool(trend_energy > _MIN_TREND_FRACTION * (np.sum(block_sums**2) - noise_energy))


def _compute_monotonicity(trend: np.ndarray) -> float:
    """Return the absolute rank correlation of `trend` with its own order."""
    positions = np.arange(1 - len(trend), len(trend), 2.0)
    return float(abs(positions[trend.argsort()] @ positions) / (positions @ positions))


def _append_totals(values: np.ndarray) -> np.ndarray:
    return np.column_stack([values, np.nansum(values, axis=1)])


def _find_sort_keys(values: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
    """Mark the columns that sort `values`. Also return each key's normal scores and values."""
    n, p = values.shape
    is_key = np.zeros(p + 1, bool)
    keys: list[np.ndarray] = []
    linear_terms: list[np.ndarray] = []
    first_steps = np.diff(_append_totals(values[:_KEY_SCREENING_ROWS]), axis=0)
    if ((first_steps > 0).any(axis=0) & (first_steps < 0).any(axis=0)).all():
        return is_key[:p], keys, linear_terms

    candidates = _append_totals(values)
    steps = np.nan_to_num(np.diff(candidates, axis=0))
    for _ in range(_MAX_SORT_KEYS):  # `steps` keeps the adjacent rows that tie on all keys so far
        signs = (steps > 0).any(axis=0).astype(int) - (steps < 0).any(axis=0)
        if not signs.any():
            break
        is_monotone = signs != 0
        is_monotone[p] &= not is_monotone[:p].any()  # the total depends on the columns' units
        is_key |= is_monotone
        ascending = candidates[:, is_monotone] * signs[is_monotone]
        standardized = (ascending - np.nanmean(ascending, axis=0)) / np.nanstd(ascending, axis=0)
        linear_terms.append(np.nan_to_num(standardized).mean(axis=1))
        ranks = compute_ranks(ascending)
        normal_scores = ndtri(ranks / (np.isfinite(ranks).sum(axis=0) + 1))
        keys.append(np.nan_to_num(normal_scores).mean(axis=1))
        steps = steps[~steps[:, is_monotone].any(axis=1)]
        if len(steps) < _MIN_TIED_FRACTION * n:
            break
    return is_key[:p], keys, linear_terms


def _remove_sort_keys(scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Regress the other columns of `scores` on any columns or row total that sort `values`.

    If there are none but there is one monotone trend, the row index stands for an unrecorded key.
    Returns `scores` itself if there is nothing to remove.
    """
    n = len(values)
    is_key, keys, linear_terms = _find_sort_keys(values)
    if is_key.all():
        return np.zeros((n, 1))
    trend = _find_main_trend(scores)
    if not keys and _has_one_monotone_trend(scores, *trend):
        keys.append(ndtri(np.arange(1, n + 1) / (n + 1)))
    residuals = scores
    if keys or np.abs(np.ones(n) @ scores).max() > n * _MAX_CENTERED_MEAN:
        powers = [key**power for key in keys for power in range(1, _KEY_POLYNOMIAL_DEGREE + 1)]
        design = np.transpose([np.ones(n), *powers, *linear_terms])
        others = scores[:, ~is_key]
        residuals = others - design @ np.linalg.lstsq(design, others, rcond=None)[0]
        trend = _find_main_trend(residuals)

    # One more trend can remain of the keys' effect or, if it is roughly monotone, be a weak key's.
    block_sums, direction = trend
    if keys or _compute_monotonicity(block_sums @ direction) > _MIN_WEAK_KEY_RANK_CORRELATION:
        return residuals - np.outer(residuals @ direction, direction)
    return residuals
