"""Estimate a candidate method's covariance, and test the copula against Pearson's correlation."""

from __future__ import annotations

import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ..._covariance.copula import Copula, ResidualCopula, select_copula_method
from ..._covariance.estimate import compute_effective_size
from ..._covariance.methods import CorrelationResult, Method
from ..._covariance.options import resolve_missing_strategy
from ..._covariance.pearson import Residuals
from ..._diagnostics.method_choice import Reason
from ..._utils.errors import EstimationError
from ..estimator_input import EstimatorInput
from .artefact_test import compute_artefact_log_ratio
from .marginal_tests import compute_distortion, compute_heteroscedasticity

PURPOSE = "Choosing the method"

# A distortion matters if it exceeds the sum of two terms. The first, over n, is about twice that of
# Gaussian columns. The second, over √n, biases a partial correlation by a tenth of its error.
_NULL_DISTORTION = 5
_HARMLESS_DISTORTION = 0.3
# Removing outliers distorts the margins a little too, so a robust method may leave this much more.
MAX_REMAINING_DISTORTION = 0.005
MAX_MILD_DISTORTION = 0.12  # that of a log-normal variable whose logarithm has a deviation of 0.5

# The artefact test inverts S, and fits the copula's graph.
MAX_TESTED_SIZE = 500
_MIN_ROWS_PER_VARIABLE = 2
# Beyond either of these, a few rows determine Pearson's correlations, so the test is not needed.
_EVIDENT_TAIL_FACTOR = 2
_EVIDENT_DISTORTION = 0.2
# The log likelihood ratio that a copula needs. Ties cost Pearson's no power, but skewness does.
_MIN_LOG_RATIO: dict[Reason, float] = {"ties": 1.0, "margins": -3.0}


class Choice(NamedTuple):
    """The chosen method's input, and the finding that decided."""

    estimator_input: EstimatorInput
    reason: Reason


def estimate_by_method(
    pearson: EstimatorInput, method: Method, residuals: Residuals | None = None
) -> EstimatorInput:
    """Estimate the same observations' covariance by `method`, whose `residuals` may be known."""
    observations = pearson.require_observations(PURPOSE)
    options = pearson.options._replace(method=method, chooses_method=False)
    if (method.masks_values or method.masks_gross_errors) and not pearson.covariance.pairwise_size:
        options = options._replace(missing=resolve_missing_strategy("auto", method, observations))
    return EstimatorInput.from_observations(observations, options, residuals=residuals)


def count_independent_rows(pearson: EstimatorInput) -> float:
    """Return the effective number of values in the least observed column."""
    observations = pearson.require_observations(PURPOSE)
    sizes = pearson.covariance.pairwise_size
    row_count = sizes.counts.diagonal().min() if sizes else compute_effective_size(observations)
    return max(row_count / pearson.variance_inflation.dependence_factor, 1)


def compute_max_distortion(pearson: EstimatorInput) -> float:
    """Return the largest distortion that is harmless at this sample size."""
    nobs = count_independent_rows(pearson)
    return _NULL_DISTORTION / nobs + _HARMLESS_DISTORTION / math.sqrt(nobs)


def has_distorted_scores(pearson: EstimatorInput, method: Method, is_included: np.ndarray) -> bool:
    """Return whether the included columns' residuals under `method` are far from Gaussian."""
    residuals = method.compute_residuals(pearson.require_observations(PURPOSE), center=True)
    max_distortion = compute_max_distortion(pearson) + MAX_REMAINING_DISTORTION
    return compute_distortion(residuals, is_included) > max_distortion


def is_copula_evident(pearson: EstimatorInput, distortion: float) -> bool:
    """Return whether skewed columns get the copula without the artefact test."""
    has_heavy_tails = pearson.variance_inflation.tail_factor > _EVIDENT_TAIL_FACTOR
    return distortion > _EVIDENT_DISTORTION or has_heavy_tails or not is_testable(pearson)


def is_testable(pearson: EstimatorInput) -> bool:
    """Return whether the table has a shape that the artefact test allows."""
    p = pearson.size
    has_enough_rows = pearson.require_nobs(PURPOSE) >= _MIN_ROWS_PER_VARIABLE * p
    return has_enough_rows and p <= MAX_TESTED_SIZE and not pearson.covariance.constant_columns


def _select_covariate_model(pearson: EstimatorInput, latent: Copula) -> Copula:
    """Return the copula of the residuals, unless the covariates act on the `latent` variables.

    Under the wrong model, the scores' variances depend on the covariates, or they stay skewed.
    """
    observations = pearson.require_observations(PURPOSE)
    additive = ResidualCopula(masks_gross_errors=latent.masks_gross_errors)
    difference = compute_heteroscedasticity(observations, latent)
    difference -= compute_heteroscedasticity(observations, additive)
    # Under the right model, n times the heteroscedasticity has the mean p.
    if count_independent_rows(pearson) * difference > pearson.size:
        return additive
    return (
        additive if has_distorted_scores(pearson, latent, np.ones(pearson.size, bool)) else latent
    )


def try_copula(
    pearson: EstimatorInput, is_tied: np.ndarray, reason: Reason, *, is_evident: bool = False
) -> Choice | None:
    """Return the copula, unless it fails or Pearson's graph lacks the predicted artefacts."""
    observations = pearson.require_observations(PURPOSE)
    estimate = cache(partial(estimate_by_method, pearson))

    def correlate(method: Method) -> CorrelationResult:
        covariance = estimate(method).covariance
        assert covariance.pairwise_size
        inflation = covariance.pairwise_size.inflation
        return CorrelationResult(covariance.correlation, covariance.scale, inflation)

    is_plain = observations.weights is None and observations.regressors.shape[1] == 1
    try:
        method = select_copula_method(observations.values, is_tied, correlate if is_plain else None)
        if isinstance(method, Copula) and pearson.covariance.covariate_rank:
            method = _select_covariate_model(pearson, method)
        copula = estimate(method)
        if copula.covariance.em and not copula.covariance.em.converged:
            return None
        is_evident |= method.masks_gross_errors
        if is_evident or compute_artefact_log_ratio(pearson, copula) > _MIN_LOG_RATIO[reason]:
            return Choice(copula, reason)
    except (EstimationError, np.linalg.LinAlgError):
        pass  # Pearson's, which has an estimate, remains
    return None
