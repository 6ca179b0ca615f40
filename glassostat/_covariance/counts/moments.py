"""The covariance of the log abundances, from the cross-products of the independence fit's scores.

Under independence a cross-product has mean zero, however rare the columns are. Otherwise its mean
is a power series in the latent correlation (Mehler's formula), which is inverted for each pair.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._linalg.guarded import compute_gram_matrix
from .cells import HERMITE_ORDER, compute_sensitivities
from .identification import identify_covariance
from .independence import MAX_VARIANCE, IndependenceFit

# The series is nearly flat at negative correlations of rare columns, so its inverse would amplify
# noise. A negative cross-product gets half of its correction at this many standard errors.
_HALF_CORRECTION_Z = 6.0
_MAX_CORRECTION_RATIO = 2.0
_MIN_SLOPE = 0.3  # of the series, in a Newton step
_NEWTON_STEP_COUNT = 6
_MIN_INFORMATION = 1e-12


class LatentCovariance(NamedTuple):
    """The log abundances' correlations and standard deviations, and the variance inflation."""

    correlation: np.ndarray
    scale: np.ndarray
    inflation: np.ndarray


def estimate_latent_covariance(
    fit: IndependenceFit, weights: np.ndarray | None, covariate_rank: int, max_standard_error: float
) -> LatentCovariance:
    """Estimate the covariance from rows with these `weights`, whose mean is 1.

    No correlation is corrected for sampling noise beyond `max_standard_error`.
    """
    n = len(fit.scores)
    weights = np.ones(n) if weights is None else weights
    nobs = max(n / np.mean(weights**2) - covariate_rank, 1)
    # On this scale, a row effect shifts all columns equally.
    deviations = np.sqrt(fit.variances) / fit.slopes
    root_weights = np.sqrt(weights)[:, None] * fit.is_observed
    products = compute_gram_matrix(fit.scores * deviations * root_weights)
    products *= n / max(n - covariate_rank, 1)
    # The estimated row effects make a row's scores sum to zero, which its Hessian accounts for.
    products += compute_gram_matrix(
        fit.curvatures * deviations * root_weights / np.sqrt(fit.compute_row_precisions())
    )
    products[np.diag_indices_from(products)] -= weights @ fit.curvatures * deviations**2

    slopes, *higher_terms = (
        compute_gram_matrix(compute_sensitivities(fit.log_rates, fit.variances, m) * root_weights)
        / math.factorial(m)
        for m in range(1, HERMITE_ORDER + 1)
    )
    slopes += _MIN_INFORMATION
    linear = products / slopes
    z = linear * np.sqrt(slopes * nobs / n)
    relative = _invert_series(linear, [term / slopes for term in higher_terms], z)
    np.fill_diagonal(relative, 1 + linear.diagonal())

    # A column carries as much information as a Gaussian one with this measurement error would.
    observed_weights = np.maximum(weights @ fit.is_observed, _MIN_INFORMATION)
    reliabilities = np.sqrt(slopes.diagonal() / observed_weights)
    error_variances = deviations**2 * np.maximum(1 / reliabilities - 1, 0)
    min_reliability = min(1 / (max_standard_error * math.sqrt(nobs)), 0.9)
    min_variances = error_variances * min_reliability / (1 - min_reliability)

    covariance = relative * np.outer(deviations, deviations)
    variances = np.maximum(covariance.diagonal(), deviations**2 / 100)
    np.fill_diagonal(covariance, variances)
    covariance = identify_covariance(covariance, error_variances, nobs)
    variances = np.maximum(covariance.diagonal(), variances / 100)
    bounded_variances = np.maximum(variances, min_variances)
    correlation = np.clip(covariance / np.sqrt(np.outer(*[bounded_variances] * 2)), -1, 1)
    np.fill_diagonal(correlation, 1)
    inflation = (variances + error_variances) / bounded_variances
    scale = np.sqrt(np.minimum(variances * fit.slopes**2, MAX_VARIANCE))
    return LatentCovariance(correlation, scale, np.maximum(inflation, 1))


def _invert_series(targets: np.ndarray, terms: list[np.ndarray], z: np.ndarray) -> np.ndarray:
    """Solve ρ + Σ terms[k] · ρ^(k + 2) = targets for each pair, whose test statistic is `z`."""
    lower, upper = np.sort([targets / _MAX_CORRECTION_RATIO**2, targets * _MAX_CORRECTION_RATIO], 0)
    solution = targets
    for _ in range(_NEWTON_STEP_COUNT):
        rho = np.clip(solution, -1, 1)  # beyond this range, the series continues linearly
        value = np.zeros(rho.shape)
        slope = np.zeros(rho.shape)
        for power, term in reversed(list(enumerate(terms, 2))):
            value = (value + term) * rho
            slope = (slope + power * term) * rho
        errors = solution * (1 + value) - targets
        solution = np.clip(solution - errors / np.maximum(1 + slope, _MIN_SLOPE), lower, upper)
    fractions = np.where(z < 0, z**2 / (z**2 + _HALF_CORRECTION_Z**2), 1)
    return targets + fractions * (solution - targets)
