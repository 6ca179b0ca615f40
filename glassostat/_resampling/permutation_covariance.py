"""One group's covariance under a labelling, with an imputation model that the groups share.

With few rows for each variable, EM overfits the missing values. Its bias then separates an
incomplete group from a complete one, and no permutation reproduces that, since each mixes both.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._covariance.em import EMProgress
from .._covariance.estimate import CovarianceEstimate, estimate_covariance
from .._covariance.imputation import impute_missing_values
from .._covariance.least_squares import LeastSquares
from .._covariance.methods import split_covariance
from .._covariance.options import ModelOptions
from .._covariance.pearson import Residuals
from .._data.observations import Observations
from .._linalg.guarded import compute_gram_matrix, invert_matrix

_PRIOR_ROWS_PER_VARIABLE = 2  # the prior's effect on an estimate is then of order p / n
_RIDGE = 1e-8  # keeps the imputation model invertible if columns are collinear
_CONVERGENCE_TOL = 1e-3  # on a step, relative to the smallest conditional variance
_MAX_ITER = 100  # any number of steps gives a valid statistic


class GroupCovariance(NamedTuple):
    """A group's `estimate`, and the weight of the pooled correlations in its imputation model."""

    estimate: CovarianceEstimate
    prior_weight: float = 0.0


def is_estimated_by_em(residuals: Residuals, options: ModelOptions) -> bool:
    """Return whether `estimate_covariance` would impute missing values of these `residuals`."""
    uses_em = options.missing == "em" and options.method.is_product_moment
    return uses_em and residuals.is_observed is not None and not options.cluster_level


def estimate_with_pooled_prior(
    observations: Observations,
    residuals: Residuals,
    options: ModelOptions,
    pooled_correlation: np.ndarray,
) -> GroupCovariance:
    """Run EM with a prior at `pooled_correlation`, which affects only the missing values."""
    assert residuals.is_observed is not None
    n, p = residuals.scores.shape
    pairwise_options = options._replace(missing="pairwise")
    pairwise = estimate_covariance(observations, residuals, pairwise_options, repaired=False)
    prior_count = _PRIOR_ROWS_PER_VARIABLE * p
    prior_weight = prior_count / (prior_count + n / residuals.design_effect)
    prior = pooled_correlation + _RIDGE * np.eye(p)
    regression = LeastSquares(observations.regressors, residuals.weights)
    is_missing = ~residuals.is_observed
    scores = residuals.scores.copy()
    model = prior
    for n_iter in range(1, _MAX_ITER + 1):
        precision = invert_matrix(model)
        imputation = impute_missing_values(scores, is_missing, precision, residuals.weights)
        scores = regression.subtract_fit(scores, regression.compute_coefficients(scores))
        moments = (compute_gram_matrix(scores) + imputation.covariance_sum) / n
        scale = np.sqrt(np.where(residuals.is_constant, 1, moments.diagonal()))
        step = (1 - prior_weight) * moments + prior_weight * prior * np.outer(scale, scale) - model
        model = model + step
        relative_change = float(np.abs(step).max() * precision.diagonal().max())
        progress = EMProgress(n_iter, relative_change, regularized=True, tol=_CONVERGENCE_TOL)
        if progress.converged:
            break
    correlation, scale, _, _ = split_covariance(moments, residuals.is_constant)
    estimate = pairwise._replace(correlation=correlation, scale=scale * pairwise.scale, em=progress)
    return GroupCovariance(estimate, prior_weight)
