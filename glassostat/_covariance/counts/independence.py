"""Each column's mean and variance of log abundance, fitted as if the columns were independent.

The log rate of a cell is its row's effect, plus its column's regression, plus a Gaussian. The row
effects have a flat prior, which makes the likelihood the multinomial one given each row's total.
They are integrated out by expectation propagation. A variational fit would understate the
variances of rare columns.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .cells import Sites, compute_sensitivities, compute_sites
from .reads import convert_to_reads
from .regression import RowRegression

MAX_VARIANCE = 36.0
"""Of a log abundance. A column with a few large counts and otherwise zeros would have more."""

_MAX_ITER = 60
_SWEEP_COUNT = 6  # at fixed parameters
_CONVERGENCE_TOL = 0.02  # on each parameter's step, in standard errors
_MAX_STEP = 1.0  # in a log variance, and in a mean per 1 + its standard deviation
# A weak prior keeps the estimate finite for a column without overdispersion.
_LOG_VARIANCE_PRIOR_PRECISION = 0.1
_DEPTH_QUANTILES = (np.arange(12) + 0.5) / 12  # at which the expected information is evaluated
_MIN_PRECISION = 1e-12


class IndependenceFit(NamedTuple):
    """The fit, and the derivatives of each row's log-likelihood at it.

    `coefficients` has shape (q, p), `variances` and `slopes` (p,), and the others (n, p).
    `slopes` are those of any transform of the standardised log abundances. `log_rates` are the
    prior means, with the row effects. `scores` are the derivatives in them, and are 0 where
    `is_observed` is False. A row's Hessian is w·wᵀ / Σw − diag(w), for its `curvatures` w.
    """

    coefficients: np.ndarray
    variances: np.ndarray
    log_rates: np.ndarray
    scores: np.ndarray
    curvatures: np.ndarray
    is_observed: np.ndarray
    slopes: np.ndarray

    def compute_row_precisions(self) -> np.ndarray:
        """Return the posterior precision of each row effect, shape (n, 1)."""
        return self.curvatures.sum(axis=1, keepdims=True) + _MIN_PRECISION


class _RowPosterior(NamedTuple):
    """The row effects' means and precisions, shape (n, 1), and the cells' derivatives."""

    effects: np.ndarray
    precisions: np.ndarray
    scores: np.ndarray
    curvatures: np.ndarray

    @classmethod
    def from_sites(cls, sites: Sites, means: np.ndarray, variances: np.ndarray) -> _RowPosterior:
        curvatures = sites.precisions / (1 + variances * sites.precisions)
        precisions = curvatures.sum(axis=1, keepdims=True) + _MIN_PRECISION
        residuals = sites.values - means
        effects = np.einsum("ij,ij->i", curvatures, residuals)[:, None] / precisions
        return cls(effects, precisions, curvatures * (residuals - effects), curvatures)


def _update_sites(
    reads: np.ndarray, sites: Sites, means: np.ndarray, variances: np.ndarray
) -> Sites:
    """Recompute each site, with the row effect that the row's other sites imply."""
    posterior = _RowPosterior.from_sites(sites, means, variances)
    effect_variances = 1 / np.maximum(posterior.precisions - posterior.curvatures, 1 / MAX_VARIANCE)
    effects = posterior.effects - posterior.scores * effect_variances
    return compute_sites(reads, means + effects, variances + effect_variances)


def propagate_independently(reads: np.ndarray, means: np.ndarray, variances: np.ndarray) -> Sites:
    """Return the sites of `reads`, for independent log abundances with these parameters."""
    sites = _initialize_sites(reads)
    for _ in range(_SWEEP_COUNT):
        sites = _update_sites(reads, sites, means, variances)
    return sites


def _initialize_sites(reads: np.ndarray) -> Sites:
    """Return the Gaussian approximation of each count's own likelihood, after adding a half."""
    shifted = np.nan_to_num(reads) + 0.5
    return Sites(np.log(shifted), shifted * ~np.isnan(reads))


def fit_independent_columns(values: np.ndarray, regression: RowRegression) -> IndependenceFit:
    """Maximise the likelihood by Fisher scoring, with one update of all sites in each step."""
    n, p = values.shape
    reads = convert_to_reads(values)
    basis = regression.basis
    weights = regression.weights
    # The slopes use degrees of freedom, as in restricted maximum likelihood.
    df_ratio = max(n - basis.shape[1] + 1, 1) / n

    sites = _initialize_sites(reads)
    coefficients, variances = _initialize_parameters(sites, basis, weights)
    step_lengths = np.ones(p)
    previous_steps = np.zeros(p)
    for iteration in range(_MAX_ITER):
        means = basis @ coefficients
        sites = _update_sites(reads, sites, means, variances)
        posterior = _RowPosterior.from_sites(sites, means, variances)

        gradients = regression.compute_gradients(posterior.scores)
        gradients -= regression.prior_precisions[:, None] * coefficients
        coefficient_steps = regression.solve(posterior.curvatures, gradients)
        steps, information, mean_slopes = _compute_variance_steps(
            posterior, coefficients[0], variances, weights, df_ratio
        )
        steps = np.clip(steps, -_MAX_STEP, np.minimum(_MAX_STEP, np.log(MAX_VARIANCE / variances)))
        decrements = np.sum(coefficient_steps * gradients, axis=0) + steps**2 * information
        if decrements.max() < _CONVERGENCE_TOL**2 or iteration == _MAX_ITER - 1:
            break

        # The expected information can be too small, if the abundances are far from log-normal.
        has_overshot = steps * previous_steps < -(previous_steps**2) / 2
        step_lengths = np.where(has_overshot, step_lengths / 2, np.minimum(step_lengths * 1.2, 1))
        previous_steps = steps
        variance_changes = variances * np.expm1(step_lengths * steps)
        largest_steps = np.abs(basis @ coefficient_steps).max(axis=0)
        coefficients += coefficient_steps / np.maximum(
            largest_steps / (_MAX_STEP * (1 + np.sqrt(variances))), 1
        )
        coefficients[0] -= mean_slopes * variances * step_lengths * steps
        coefficients[1:] -= coefficients[1:].mean(axis=1, keepdims=True)  # the row effects have it
        variances = variances + variance_changes

    is_observed = ~np.isnan(reads)
    # The intercepts are identified up to a constant, and are those of a composition.
    coefficients[0] -= np.logaddexp.reduce(coefficients[0][is_observed.any(axis=0)])
    return IndependenceFit(
        coefficients=regression.to_coefficients @ np.nan_to_num(coefficients, posinf=0),
        variances=variances,
        log_rates=means + posterior.effects,
        scores=posterior.scores,
        curvatures=posterior.curvatures,
        is_observed=is_observed,
        slopes=np.ones(p),
    )


def _initialize_parameters(
    sites: Sites, basis: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Regress the centred log-ratios on the `basis`."""
    is_observed = sites.precisions > 0
    row_means = np.sum(sites.values * is_observed, axis=1) / np.maximum(is_observed.sum(axis=1), 1)
    log_ratios = (sites.values - row_means[:, None]) * is_observed
    observed_weights = np.maximum(weights @ is_observed, _MIN_PRECISION)
    coefficients = np.zeros((basis.shape[1], len(observed_weights)))
    coefficients[0] = weights @ log_ratios / observed_weights
    log_ratios = (log_ratios - coefficients[0]) * is_observed
    coefficients[1:] = (basis[:, 1:].T * weights) @ log_ratios / len(basis)
    residuals = (log_ratios - basis[:, 1:] @ coefficients[1:]) * is_observed
    variances = weights @ residuals**2 / observed_weights
    return coefficients, np.clip(variances, np.sqrt(_MIN_PRECISION), MAX_VARIANCE)


def _compute_variance_steps(
    posterior: _RowPosterior,
    intercepts: np.ndarray,
    variances: np.ndarray,
    weights: np.ndarray,
    df_ratio: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each log variance's scoring step and information, with its mean profiled out.

    The third array is the decrease in the best mean per unit of variance.
    """
    curvatures = posterior.curvatures
    own_curvatures = curvatures * (1 - curvatures / posterior.precisions)
    gradients = (weights @ posterior.scores**2 / df_ratio - weights @ own_curvatures) / 2
    # What the row effects leave of a column's information.
    retained = (weights @ own_curvatures + _MIN_PRECISION) / (weights @ curvatures + _MIN_PRECISION)

    is_used = curvatures.any(axis=1)
    effects = posterior.effects[is_used] if is_used.any() else posterior.effects
    log_rates = intercepts + np.quantile(effects, _DEPTH_QUANTILES)[:, None]
    variance_term, mean_term, cross_term = (
        compute_sensitivities(log_rates, variances, order).mean(axis=0) for order in range(3)
    )
    mean_slopes = cross_term / mean_term / (2 * np.sqrt(variances))
    information = np.maximum(variance_term - cross_term**2 / mean_term, 0) / 4
    information *= (weights @ (curvatures > 0)) * retained**2
    information += _LOG_VARIANCE_PRIOR_PRECISION
    gradients = variances * (gradients - mean_slopes * (weights @ posterior.scores))
    gradients -= _LOG_VARIANCE_PRIOR_PRECISION * np.log(variances)
    return gradients / information, information, mean_slopes
