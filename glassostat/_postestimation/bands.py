"""Simultaneous (Šidák) bounds on the largest error of any estimate of Θ or of Σ.

Each bound is the largest distance from the estimate to a limit of a simultaneous confidence band,
which is centred on an unbiased estimate. Diagonal entries are skewed, so their intervals are
computed on the log scale.
"""

import math
from typing import NamedTuple

import numpy as np

from .._covariance.estimate import CovarianceEstimate, compute_transformed_residuals
from .._linalg.guarded import compute_gram_matrix
from .._models.estimator_input import EstimatorInput
from .._models.pair_estimates.common_scale import estimate_common_scale_variance
from .._models.pair_estimates.estimates import PairEstimates, compute_critical_values
from .._models.pair_estimates.jackknife import run_jackknife, should_use_jackknife
from .._models.pair_estimates.least_squares import count_rows
from .._models.pair_estimates.row_scales import combine_ratios

_MAX_LOG_HALF_WIDTH = 300  # prevents overflow in exp


class _ConfidenceBand(NamedTuple):
    """Unbiased estimates of the entries, their standard errors, and the degrees of freedom."""

    center: np.ndarray
    std_error: np.ndarray
    df: np.ndarray


def compute_precision_error_bound(
    pairs: PairEstimates, precision: np.ndarray, level: float
) -> float:
    """Bound max |precision − Θ| at the confidence `level`."""
    i, j = pairs.pairs
    lower, upper = pairs.compute_entry_limits(_compute_sidak_alphas(i == j, level))
    return float(np.maximum(upper - precision[i, j], precision[i, j] - lower).max())


def _compute_sidak_alphas(is_diagonal: np.ndarray, level: float) -> np.ndarray:
    """Return each entry's error probability.

    The few diagonal entries have the widest intervals, so together they get half of the total.
    """
    family_sizes = np.where(is_diagonal, is_diagonal.sum(), (~is_diagonal).sum())
    return -np.expm1(math.log(level) / 2 / family_sizes)


def compute_covariance_error_bound(
    estimator_input: EstimatorInput, covariance: np.ndarray, level: float
) -> float:
    """Bound max |covariance − Σ| at the confidence `level`."""
    i, j = np.triu_indices(estimator_input.size)
    if should_use_jackknife(estimator_input):
        band = _compute_jackknife_band(estimator_input, i, j)
    else:
        band = _compute_moment_band(estimator_input, i, j)
    common_variances = band.center**2 * estimate_common_scale_variance(estimator_input)
    band = band._replace(std_error=np.sqrt(band.std_error**2 + common_variances))
    return _compute_max_distance(covariance[i, j], band, i == j, level)


def _compute_moment_band(
    estimator_input: EstimatorInput, i: np.ndarray, j: np.ndarray
) -> _ConfidenceBand:
    """Estimate each covariance's variance from fourth moments, floored at the Gaussian value."""
    covariance = estimator_input.covariance
    n = count_rows(estimator_input)
    df = max(n - estimator_input.options.center, 1)
    correlations = covariance.correlation.get_entries(i, j)
    variance = (1 + correlations**2) / df
    if estimator_input.observations is not None:
        residuals = compute_transformed_residuals(
            estimator_input.observations, estimator_input.options
        )
        squares = residuals.scores**2
        fourth_moments = compute_gram_matrix(squares)[i, j] / n
        tail_ratios = np.maximum((fourth_moments - correlations**2) / (1 + correlations**2), 1)
        serial_ratios = estimator_input.variance_inflation.compute_pair_dependence_factors(i, j)
        variance *= combine_ratios(tail_ratios, serial_ratios, residuals.scores)
        if residuals.tails and residuals.scale_influence is not None:
            variance *= residuals.tails.variance_factor
            weights = 1 if residuals.weights is None else residuals.weights
            influence = (squares.mean(axis=1) - weights) / n + residuals.scale_influence
            variance += correlations**2 * (influence @ influence)
    pair_scale = covariance.scale[i] * covariance.scale[j]
    return _ConfidenceBand(
        center=correlations * n / df * pair_scale,
        std_error=np.sqrt(variance) * pair_scale,
        df=np.full(len(i), estimator_input.compute_independent_nobs("Bounds")),
    )


def _compute_jackknife_band(
    estimator_input: EstimatorInput, i: np.ndarray, j: np.ndarray
) -> _ConfidenceBand:
    def compute_covariances(sample: CovarianceEstimate) -> np.ndarray:
        return (sample.correlation.to_dense()[i, j] * sample.scale[i] * sample.scale[j])[None]

    jackknife = run_jackknife(estimator_input, compute_covariances)
    return _ConfidenceBand(
        center=jackknife.value[0],
        std_error=np.sqrt(jackknife.covariance[0, 0]),
        df=np.full(len(i), jackknife.df),
    )


def _compute_max_distance(
    estimate: np.ndarray, band: _ConfidenceBand, is_diagonal: np.ndarray, level: float
) -> float:
    """Return the largest distance from an entry of `estimate` to a limit of its interval."""
    if np.isinf(band.std_error).any():
        return math.inf
    alphas = _compute_sidak_alphas(is_diagonal, level)
    half_width = compute_critical_values(band.df, alphas) * band.std_error
    lower = band.center - half_width
    upper = band.center + half_width
    diagonal = band.center[is_diagonal]
    ratio = np.exp(np.minimum(half_width[is_diagonal] / diagonal, _MAX_LOG_HALF_WIDTH))
    lower[is_diagonal] = diagonal / ratio
    upper[is_diagonal] = diagonal * ratio
    return float(np.maximum(upper - estimate, estimate - lower).max())
