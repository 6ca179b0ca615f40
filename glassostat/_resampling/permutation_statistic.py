"""One group's debiased partial correlations and their variances, for a studentised test.

A permutation test of unstudentised differences is valid only if the groups' rows are equally noisy.
Dividing by standard errors that are estimated again for each labelling removes that condition. The
permutations calibrate any factor that these variances have in common, so they need only track how
tails, weights, missing values, rare categories and dependent rows differ between labellings.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._covariance.estimate import CovarianceEstimate
from .._covariance.imputation import impute_missing_values
from .._covariance.pearson import Residuals
from .._covariance.variance_inflation import estimate_variance_inflation
from .._kernels.deviations import add_squared_deviations
from .._kernels.moments import scale_columns
from .._linalg.guarded import compute_gram_matrix
from .._linalg.precision import Precision
from .._models.estimator_input import EstimatorInput
from .._utils.memory import require_matrix_memory

_MAX_CORRELATION = 1 - 1e-12  # keeps Fisher's z finite for duplicated columns
_MAX_BATCH_COUNT = 32  # of units; each batch costs a p×p product, and more add little precision
_MIN_VARIANCE = 1e-150  # avoids division by zero for a constant column
_UNINFORMATIVE_VARIANCE = 1.0  # of Fisher's z at a constant column: that of four rows
_BYTES_PER_ENTRY = 96  # about twelve p×p arrays at the peak


class DebiasedEstimates(NamedTuple):
    """Fisher's z of partial correlations, and its variance. The last axis is over pairs."""

    fisher_z: np.ndarray
    variances: np.ndarray

    def select_pairs(self, indices: np.ndarray) -> DebiasedEstimates:
        """Return the estimates at these `indices` of the last axis."""
        return DebiasedEstimates(*(array.take(indices, axis=-1) for array in self))


def estimate_debiased_pairs(
    estimator_input: EstimatorInput,
    residuals: Residuals,
    precision: Precision,
    unit_codes: np.ndarray,
    prior_weight: float,
) -> DebiasedEstimates:
    """Remove the shrinkage of the lasso's `precision` from every pair i < j.

    `unit_codes` has each row's unit, and `prior_weight` is that of `GroupCovariance`.
    """
    covariance = estimator_input.covariance
    n, p = residuals.scores.shape
    require_matrix_memory(p, _BYTES_PER_ENTRY, "Testing every pair")
    upper = _list_upper_keys(p)
    theta = precision.to_dense()
    residual_covariance = theta @ covariance.correlation.to_dense() @ theta
    fisher_z = compute_debiased_z(theta, residual_covariance, upper)

    scores = _compute_nodewise_scores(residuals, theta)
    correlations = compute_gram_matrix(scores)
    square_sums = np.maximum(correlations.diagonal(), n * _MIN_VARIANCE)
    factors = np.sqrt(n / square_sums)
    correlations *= factors * factors[:, None] / n
    scale_columns(scores, factors)
    fourth_moments = compute_gram_matrix(scores * scores) / n
    overlaps = _compute_overlaps(covariance)
    # A pair's factor is large if one row determines its correlation. A small one is mostly noise.
    tail_factors = fourth_moments / ((1 + 2 * correlations * correlations) * overlaps)
    mean_tail_factor = tail_factors.take(upper).sum() / max(len(upper), 1)
    variances = np.maximum(tail_factors, max(mean_tail_factor, 1)) / n

    error_factors = _compute_error_factors(covariance, theta, residual_covariance.diagonal())
    pair_factors = error_factors * error_factors[:, None] / overlaps
    # The prior shrinks the part of an estimate that the missing values determine.
    variances *= pair_factors / (1 + prior_weight * (pair_factors - 1)) ** 2
    unit_factors = _estimate_unit_factors(scores, correlations, fourth_moments, unit_codes)
    variances *= np.maximum(
        unit_factors * unit_factors[:, None],
        _estimate_serial_factors(estimator_input, residuals._replace(scores=scores)),
    )
    variances[residuals.is_constant | residuals.is_constant[:, None]] = _UNINFORMATIVE_VARIANCE
    return DebiasedEstimates(fisher_z, variances.take(upper))


def compute_debiased_z(
    theta: np.ndarray, residual_covariance: np.ndarray, keys: np.ndarray
) -> np.ndarray:
    """Return Fisher's z of the partial correlations at `keys`, one Newton step from `theta`.

    The nodewise residuals have the `residual_covariance` ΘSΘ, which equals Θ if Θ is unpenalised.
    The step is the difference between the two.
    """
    return _compute_fisher_z(residual_covariance, keys) - 2 * _compute_fisher_z(theta, keys)


def _compute_nodewise_scores(residuals: Residuals, theta: np.ndarray) -> np.ndarray:
    """Return the scores times `theta`, with each missing value at its conditional mean.

    A score of 0 would give a strongly correlated neighbour a large residual, as an outlier does.
    """
    scores = residuals.scores
    if residuals.is_observed is not None:
        scores = scores.copy()
        impute_missing_values(scores, ~residuals.is_observed, theta, residuals.weights)
    return scores @ theta


def _list_upper_keys(p: int) -> np.ndarray:
    """Return the edge keys of all pairs, which index a flattened p×p matrix."""
    indices = np.arange(p)
    return np.flatnonzero(indices[:, None] < indices)


def _compute_fisher_z(covariance: np.ndarray, keys: np.ndarray) -> np.ndarray:
    scale = np.sqrt(np.maximum(covariance.diagonal(), _MIN_VARIANCE))
    correlations = (covariance / scale / scale[:, None]).take(keys)
    return np.arctanh(np.maximum(np.minimum(correlations, _MAX_CORRELATION), -_MAX_CORRELATION))


def _compute_overlaps(covariance: CovarianceEstimate) -> np.ndarray | float:
    """Return each pair's count of complete rows, over that under independent missingness."""
    if covariance.pairwise_size is None:
        return 1.0
    nobs, counts, _ = covariance.pairwise_size
    counts = np.maximum(counts, 1)
    return max(nobs, 1) * counts / np.outer(counts.diagonal(), counts.diagonal())


def _compute_error_factors(
    covariance: CovarianceEstimate, theta: np.ndarray, residual_variances: np.ndarray
) -> np.ndarray:
    """Return each variable's factor for missing values and the method, shape (p,).

    They act on S as measurement errors would, which propagate to the neighbours' residuals.
    """
    if covariance.pairwise_size is None:
        return np.ones(len(theta))
    error_variances = covariance.pairwise_size.compute_error_variances()
    if covariance.is_imputed:  # a value then lacks its residual variance, not its whole variance
        error_variances = error_variances / theta.diagonal()
        residual_variances = theta.diagonal()
    return 1 + theta**2 @ error_variances / np.maximum(residual_variances, _MIN_VARIANCE)


def _estimate_serial_factors(
    estimator_input: EstimatorInput, residuals: Residuals
) -> np.ndarray | float:
    """Return Bartlett's factor of each pair. It includes a drift, which outlasts any block."""
    observations = estimator_input.require_observations("Comparing")
    if not observations.design.serial:
        return 1.0
    inflation = estimate_variance_inflation(
        residuals, estimator_input.covariance.correlation, observations, include_tails=False
    )
    if inflation.dependence_loadings is None:
        return 1.0
    common_excess = inflation.common_excess + max(
        _estimate_mean_lag_factor(residuals) - inflation.dependence_factor, 0
    )
    return 1 + common_excess + 2 * compute_gram_matrix(inflation.dependence_loadings.T)


def _estimate_mean_lag_factor(residuals: Residuals) -> float:
    """Return Bartlett's factor as a mean over pairs, from the lags up to n / 2.

    It resolves the narrow spectral peaks of a long season, but needs weakly correlated columns.
    """
    from scipy import fft

    n, p = residuals.scores.shape
    lags = np.arange(1, n // 2)
    length = fft.next_fast_len(n + len(lags), real=True)
    power = np.abs(fft.rfft(residuals.scores, length, axis=0)) ** 2
    autocorrelations = fft.irfft(power, length, axis=0)[lags] / n
    products = autocorrelations.sum(axis=1) ** 2 - np.sum(autocorrelations**2, axis=1)
    # Each autocorrelation is shrunk by 1 − lag / n, and the formula has that factor only once.
    excess = 2 * np.sum(products / (1 - lags / n)) / (p * (p - 1))
    if residuals.weights is not None:  # the scores have their roots, which dilute the sum less
        excess /= residuals.design_effect * np.mean(np.sqrt(residuals.weights)) ** 4
    # Correlated columns share the errors of their autocorrelations.
    squared_correlations = (compute_gram_matrix(residuals.scores) / n) ** 2
    return float((1 + excess) / (1 + squared_correlations[np.triu_indices(p, 1)].mean()))


def _estimate_unit_factors(
    scores: np.ndarray, correlations: np.ndarray, fourth_moments: np.ndarray, unit_codes: np.ndarray
) -> np.ndarray:
    """Return factors whose product, for a pair, is its variance over that for independent rows.

    The cluster-robust variances are summed over each variable's pairs, because one pair's would be
    too noisy with few units.
    """
    n, p = scores.shape
    unit_codes, units = pd.factorize(unit_codes)
    if len(units) in (1, n):
        return np.ones(p)
    batch_codes = (unit_codes % _MAX_BATCH_COUNT).astype(np.uint8)  # NumPy sorts these by radix
    scores = scores.take(np.argsort(batch_codes, kind="stable"), axis=0)
    robust_variances = np.zeros((p, p))
    start = 0
    for row_count in np.bincount(batch_codes).tolist():
        products = compute_gram_matrix(scores[start : start + row_count])
        add_squared_deviations(products, correlations, row_count, n - row_count, robust_variances)
        start += row_count
    row_variances = fourth_moments - correlations**2
    np.fill_diagonal(robust_variances, 0)
    np.fill_diagonal(row_variances, 0)
    ratios = robust_variances.sum(axis=1) / np.maximum(row_variances.sum(axis=1), _MIN_VARIANCE)
    ratios = np.maximum(ratios, 1)
    return ratios / np.sqrt(ratios.sum() / p)
