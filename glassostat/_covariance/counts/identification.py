"""Choose among the covariances that differ by a·1ᵀ + 1·aᵀ, which ratios cannot tell apart.

Ratios determine Θ − u·uᵀ, where u is proportional to the row sums of Θ. The choice is the u that
makes Θ sparsest: a robust fit of rank one, in which the edges are the outliers.
"""

import math

import numpy as np

from ..._linalg.guarded import compute_eigenpairs, compute_gram_matrix

# The partial correlation at which an entry gets half of its weight. It falls gradually, down to
# that of significance, since the fit cannot move if it takes all entries for edges.
_THRESHOLDS = 0.15 * 0.85 ** np.arange(30)
_INITIAL_FRACTION = 0.3  # of independent columns' row sums; a larger start finds worse minima
# The inverse is regularised by a ridge of this multiple of p / n, and by the sampling noise until
# there are this many effective rows per column.
_RIDGE_RATIO = 2
_ROWS_PER_COLUMN = 20
# Least squares would fit the leading eigenvector of the noise if u is weaker than that, as it is
# for a positive chain. So its instrument, u, gets a constant of the noise's norm, times √(p / n).
_INSTRUMENT_OFFSET = 2
_MIN_SLOPE_FRACTION = 0.1  # bounds the step of a column that is linked to most others


def identify_covariance(
    covariance: np.ndarray, error_variances: np.ndarray, nobs: float
) -> np.ndarray:
    """Return the equivalent of `covariance`, from `nobs` rows, whose inverse is sparsest.

    Its entries are as noisy as those of columns with these measurement `error_variances`.
    """
    p = len(covariance)
    mean_reliability = np.mean(covariance.diagonal() / (covariance.diagonal() + error_variances))
    error_fraction = min(_ROWS_PER_COLUMN * p / (nobs * mean_reliability**2), 1)
    regularized = covariance + np.diag(error_fraction * error_variances)
    ratio_precision = remove_level(_invert_with_ridge(regularized, _RIDGE_RATIO * p / nobs))
    sandwich = (ratio_precision @ (covariance + np.diag(error_variances))) * ratio_precision
    # An entry's standard error is the product of its two columns' factors.
    error_factors = (sandwich.sum(axis=1) ** 2 / nobs) ** 0.25
    min_thresholds = math.sqrt(2 * math.log(p)) * np.outer(error_factors, error_factors)
    initial_row_sums = _INITIAL_FRACTION / regularized.diagonal()
    row_sums = _fit_row_sums(ratio_precision, initial_row_sums, min_thresholds, nobs)

    # A row's mean, weighted by the row sums, is independent of its ratios, and its variance is the
    # reciprocal of their total.
    total = row_sums.sum()
    mean_covariances = regularized @ row_sums / total
    shifts = (mean_covariances @ row_sums + 1) / (2 * total) - mean_covariances
    return covariance + (shifts + shifts[:, None])


def remove_level(precision: np.ndarray) -> np.ndarray:
    """Return the singular precision of the log abundances plus a row effect with a flat prior."""
    row_sums = precision.sum(axis=1)
    return precision - np.outer(row_sums, row_sums) / row_sums.sum()


def _fit_row_sums(
    ratio_precision: np.ndarray, row_sums: np.ndarray, min_thresholds: np.ndarray, nobs: float
) -> np.ndarray:
    """Improve Θ's `row_sums` by reweighted least squares. A fixed schedule keeps them smooth."""
    for threshold in _THRESHOLDS:
        u = row_sums / math.sqrt(row_sums.sum())
        theta = ratio_precision + np.outer(u, u)
        diagonal = theta.diagonal()
        scale_products = np.outer(np.sqrt(diagonal), np.sqrt(diagonal))
        ratios = theta / np.maximum(threshold * scale_products, min_thresholds)
        weights = 1 / (1 + np.square(np.square(ratios)))
        np.fill_diagonal(weights, 0)
        instruments = row_sums / diagonal + _INSTRUMENT_OFFSET * math.sqrt(len(u) / nobs)
        slopes = np.maximum(weights @ (u * instruments), _MIN_SLOPE_FRACTION * u @ instruments)
        u = (u - (weights * ratio_precision) @ instruments / slopes) / 2  # a full step oscillates
        row_sums = u * u.sum()
        # A total within its standard error of zero would give the level any variance.
        row_sums += diagonal * max(1 / math.sqrt(nobs) - row_sums.sum() / diagonal.sum(), 0)
    return row_sums


def _invert_with_ridge(covariance: np.ndarray, ridge: float) -> np.ndarray:
    """Invert the matrix after clipping its correlations' eigenvalues at 0, and adding `ridge`."""
    scale = np.sqrt(covariance.diagonal())
    eigenvalues, eigenvectors = compute_eigenpairs(covariance / np.outer(scale, scale))
    root = eigenvectors / np.sqrt(np.maximum(eigenvalues, 0) + ridge) / scale[:, None]
    return compute_gram_matrix(root.T)
