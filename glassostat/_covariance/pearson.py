"""Residuals and product-moment correlations, with pairwise deletion by matrix products."""

import math
from typing import NamedTuple

import numpy as np

from .._data.regressors import Regressors
from .._kernels.moments import scale_columns, subtract_means, sum_deviations
from .._linalg.correlation import Correlation, DenseCorrelation, FactoredCorrelation
from .._linalg.guarded import compute_gram_matrix
from .._utils.memory import require_matrix_memory
from .counts.independence import IndependenceFit
from .least_squares import LeastSquares, scale_by_root_weights

MIN_FACTORED_SIZE = 2500
"""With at least this many variables and n < p, the correlation matrix is stored as a factor."""

_OFFSET_ROUNDING_ERROR = 4 * np.finfo(float).eps  # relative to the values of a column
_RESIDUAL_SCALE_TOL = 1e-10  # a smaller ratio of residual to original scale is rounding error
_CANCELLATION_TOL = 1e-12  # likewise for the ratio of centred to uncentred sum of squares
_MAX_FLOAT32_COUNT = 2**24  # smaller counts are exact in single precision


class Tails(NamedTuple):
    """The multivariate t that rescaled the rows.

    Its scatter is `scatter_ratio` times the covariance. `variance_factor` is the variance of its
    correlations relative to Gaussian rows', and `deviance` compares its fit with the Gaussian's.
    """

    df: float
    scatter_ratio: float
    outlier_fraction: float
    variance_factor: float
    deviance: float


class Residuals(NamedTuple):
    """The residuals of each column on the regressors, divided by their root mean square.

    `scores` has shape (n, p). A missing value is 0 in `scores` and False in `is_observed`, which
    is None if no value is missing. A constant column has scores of 0. `covariate_rank` excludes
    the intercept. With `weights`, each row of `scores` is multiplied by the square root of its
    weight. If the rows were rescaled, `scale_influence` is what each adds to the log of their
    common variance, beyond what its scores show.
    """

    scores: np.ndarray
    is_observed: np.ndarray | None
    coefficients: np.ndarray
    scale: np.ndarray
    is_constant: np.ndarray
    covariate_rank: int
    centered: bool
    weights: np.ndarray | None = None
    count_fit: IndependenceFit | None = None  # the model whose scores they are, if they are counts'
    tails: Tails | None = None
    scale_influence: np.ndarray | None = None

    @property
    def design_effect(self) -> float:
        """Kish's design effect: the factor by which unequal weights inflate a mean's variance."""
        return 1.0 if self.weights is None else float(np.mean(self.weights**2))

    def get_unweighted_scores(self) -> np.ndarray:
        """Return the scores without their weights, and with NaN for missing values."""
        inverse_weights = None if self.weights is None else 1 / self.weights
        scores = scale_by_root_weights(self.scores, inverse_weights)
        return scores if self.is_observed is None else np.where(self.is_observed, scores, np.nan)

    def compute_pair_sample_sizes(self) -> np.ndarray:
        """Return Kish's effective sample size of each pair's complete rows, shape (p, p)."""
        assert self.is_observed is not None
        weight_sums = count_complete_pairs(self.is_observed, self.weights)
        if self.weights is None:
            return weight_sums
        effective_sizes = weight_sums**2 / np.maximum(
            count_complete_pairs(self.is_observed, self.weights**2), 1e-300
        )
        return np.minimum(effective_sizes, len(self.weights) / self.design_effect)


def compute_residuals(
    values: np.ndarray, regressors: Regressors, center: bool, weights: np.ndarray | None = None
) -> Residuals:
    """Regress each column of `values` on `regressors`, over the rows where it is observed.

    If `center`, the first column of `regressors` is the intercept.
    """
    n, p = values.shape
    values = np.ascontiguousarray(values, float)
    row_weights = np.ones(n) if weights is None else np.ascontiguousarray(weights, float)
    offset, means, observed_counts, is_missing = _compute_means(values, row_weights)
    rounding_error = _OFFSET_ROUNDING_ERROR * np.abs(offset)
    if not center:
        offset = means = np.zeros(p)
    scores = np.empty((n, p))
    square_sums = np.zeros(p)
    subtract_means(values, offset, means, row_weights, scores, square_sums)

    coefficients = np.zeros((regressors.shape[1], p))
    covariate_rank = 0
    if regressors.shape[1] > center:
        rounding_error += _RESIDUAL_SCALE_TOL * np.sqrt(square_sums / n)
        regression = LeastSquares(regressors, weights)
        covariate_rank = regression.rank - center
        coefficients = regression.compute_coefficients(scores)
        if is_missing is not None:
            for j in np.flatnonzero(is_missing.any(axis=0)):
                observed = LeastSquares(regressors, row_weights * ~is_missing[:, j])
                coefficients[:, [j]] = observed.compute_coefficients(scores[:, [j]])
        scores = regression.subtract_fit(scores, coefficients)
        if is_missing is not None:
            scores[is_missing] = 0
        square_sums = np.einsum("ij,ij->j", scores, scores)
    if center:
        coefficients[0] += offset + means

    scale = np.sqrt(square_sums / np.maximum(observed_counts - covariate_rank, 1))
    is_constant = scale <= rounding_error
    scale[is_constant] = 1
    scale_columns(scores, ~is_constant / scale)
    return Residuals(
        scores=scores,
        is_observed=None if is_missing is None else ~is_missing,
        coefficients=coefficients,
        scale=scale,
        is_constant=is_constant,
        covariate_rank=int(covariate_rank),
        centered=center,
        weights=weights,
    )


def _compute_means(
    values: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray | int, np.ndarray | None]:
    """Return an offset, the means' differences from it, their weights, and the mask of any NaN.

    The offset is the first observed value. Subtracting it gives exact zeros for a constant column,
    and avoids cancellation if the mean is large.
    """
    n, p = values.shape
    sums = np.zeros(p)
    sum_deviations(values, values[0], weights, sums)
    if not math.isnan(sums.sum()):
        return values[0], sums / weights.sum(), n, None
    is_missing = np.isnan(values)
    offset = np.nan_to_num(values[is_missing.argmin(axis=0), np.arange(p)])
    sums[:] = 0
    sum_deviations(np.where(is_missing, offset, values), offset, weights, sums)
    totals = weights @ ~is_missing
    return offset, sums / np.maximum(totals, 1e-300), totals, is_missing


def correlate_residuals(residuals: Residuals) -> Correlation:
    """Correlate each pair over its complete rows, with the means and scales of those rows."""
    scores = residuals.scores
    n, p = scores.shape
    if residuals.is_observed is None:
        divisor = max(n - residuals.covariate_rank, 1)
        if p >= MIN_FACTORED_SIZE and n < p:
            return FactoredCorrelation(np.divide(scores.T, np.sqrt(divisor), order="C"))
        correlation = compute_gram_matrix(scores)
        correlation /= divisor
    else:
        indicators = residuals.is_observed.astype(float)
        cross_products = compute_gram_matrix(scores)
        # Entry (i, j) sums variable i over the rows where j is observed.
        square_sums = (scores * scores).T @ indicators
        rounding_error = _CANCELLATION_TOL * square_sums
        if residuals.centered:
            sums = scale_by_root_weights(scores, residuals.weights).T @ indicators
            pair_counts = np.maximum(
                count_complete_pairs(residuals.is_observed, residuals.weights), 1e-300
            )
            cross_products -= sums * sums.T / pair_counts
            square_sums -= sums * sums / pair_counts
        # A variable that is constant over a pair's complete rows gets a correlation of 0.
        square_sums[square_sums <= rounding_error] = np.inf
        correlation = np.clip(cross_products / np.sqrt(square_sums * square_sums.T), -1, 1)
    correlation.flat[:: p + 1] = 1
    return DenseCorrelation(correlation)


def count_complete_pairs(is_observed: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Count the rows in which both variables of each pair are observed, or sum their weights."""
    require_matrix_memory(is_observed.shape[1], 16, "Counting the complete pairs")
    dtype = np.float32 if len(is_observed) < _MAX_FLOAT32_COUNT else float
    indicators = scale_by_root_weights(is_observed.astype(dtype), weights)
    return (compute_gram_matrix(indicators)).astype(float)
