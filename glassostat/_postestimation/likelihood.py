"""The Gaussian log-likelihood of the fitted rows."""

import math

import numpy as np

from .._models.gaussian.state import FitState

LOG_2PI = math.log(2 * math.pi)


def compute_log_likelihood(state: FitState) -> float:
    """Return −n/2 · (p·log 2π + tr(SΘ) − logdet Θ), in the units of S."""
    estimator_input = state.estimator_input
    nobs = estimator_input.require_nobs("The likelihood")
    loss = state.estimate.compute_trace() - state.estimate.solution.logdet
    loss += 2 * float(np.log(estimator_input.covariance.scale).sum())
    return -nobs / 2 * (estimator_input.size * LOG_2PI + loss)


def compute_aic(state: FitState) -> float:
    """Return the deviance plus 2 for each parameter."""
    return -2 * compute_log_likelihood(state) + 2 * state.estimate.solution.n_parameters


def compute_bic(state: FitState) -> float:
    """Return the deviance plus log n for each parameter."""
    log_nobs = math.log(state.estimator_input.require_nobs("BIC"))
    return -2 * compute_log_likelihood(state) + log_nobs * state.estimate.solution.n_parameters
