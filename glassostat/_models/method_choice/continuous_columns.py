"""Choose the method that leaves the columns without ties nearly Gaussian."""

from __future__ import annotations

import numpy as np

from ..._covariance.copula import CellwiseCopula, compute_hidden_fractions
from ..._covariance.estimate import compute_transformed_residuals
from ..._covariance.gross_errors import find_separated_values, has_gross_errors
from ..._covariance.methods import Method
from ..._covariance.robust import Cellwise, StudentT
from ..._diagnostics.method_choice import Reason
from ..estimator_input import EstimatorInput
from .candidates import (
    MAX_MILD_DISTORTION,
    MAX_REMAINING_DISTORTION,
    PURPOSE,
    Choice,
    compute_max_distortion,
    count_independent_rows,
    estimate_by_method,
    has_distorted_scores,
    is_copula_evident,
    try_copula,
)
from .marginal_tests import (
    approximate_distortion,
    compute_companion_ratio,
    compute_distortion,
    has_unrelated_extremes,
    is_skewed,
)

_MIN_MILD_DF = 4  # with heavier tails, the rows that were left out are the tail of a skewed t
_MIN_TAIL_DEVIANCE = 15  # Gaussian rows exceed it in about one sample of 10,000
_MAX_COMPANION_RATIO = 1.2  # t rows with ten degrees of freedom have about 1.6
_MIN_OUTLYING_ROW_RATIO = 3  # the companion ratio of outlying rows is 4 to 7
_MAX_TIED_KURTOSIS = 4  # that of a binary column with one value in six
_MAX_TIED_FRACTION = 0.25  # with more tied columns, ignoring ties harms more than outliers do
_MAX_CELLWISE_SIZE = 1000  # with more variables, its missing values make S slow to repair
_MAX_ROUNDING_FRACTION = 0.05  # of the variance: that of rounding to 0.8 standard deviations


def find_rounded_columns_with_outliers(pearson: EstimatorInput, is_tied: np.ndarray) -> np.ndarray:
    """Mark the finely rounded columns, if they have outliers that are not gross errors.

    The copula of tied columns keeps such outliers, which bias it more than ignoring the ties does.
    """
    if not is_tied.any() or pearson.size > _MAX_CELLWISE_SIZE:
        return np.zeros_like(is_tied)
    observations = pearson.require_observations(PURPOSE)
    is_fine = compute_hidden_fractions(observations.values) < _MAX_ROUNDING_FRACTION
    is_rounded = is_tied & is_fine
    if not is_rounded.any():
        return is_rounded
    scores = compute_transformed_residuals(observations, pearson.options).get_unweighted_scores()
    masked = _mask_scores(pearson, scores, has_errors=True)
    return is_rounded & has_unrelated_extremes(masked[:, is_fine])


def choose_for_continuous_columns(pearson: EstimatorInput, is_tied: np.ndarray) -> Choice | None:
    """Return the method that the other columns need, or None if they are nearly Gaussian."""
    observations = pearson.require_observations(PURPOSE)
    max_distortion = compute_max_distortion(pearson)
    has_heavy_tails = pearson.variance_inflation.variable_tail_factors is not None
    if not has_heavy_tails and approximate_distortion(pearson) < max_distortion / 2:
        return None
    residuals = compute_transformed_residuals(observations, pearson.options)
    scores = residuals.get_unweighted_scores()
    distortion = compute_distortion(residuals, ~is_tied)
    robust, is_sufficient = _try_robust_methods(pearson, scores, is_tied, distortion)
    if is_sufficient:
        return robust
    if distortion < max_distortion:
        return None

    if is_tied.mean() <= _MAX_TIED_FRACTION and pearson.size <= _MAX_CELLWISE_SIZE:
        has_errors = has_gross_errors(scores, include_rows=True)
        if has_unrelated_extremes(_mask_scores(pearson, scores, has_errors)[:, ~is_tied]):
            method = CellwiseCopula(masks_gross_errors=True)
            return Choice(estimate_by_method(pearson, method), "margins")
    choice = try_copula(
        pearson, is_tied, "margins", is_evident=is_copula_evident(pearson, distortion)
    )
    # With ties, covariates can act only on the latent variables. If they add to skewed errors,
    # ranks mix the two, and do not remove the skewness.
    if choice and pearson.covariance.covariate_rank and is_tied.any():
        copula = choice.estimator_input.options.method
        choice = None if has_distorted_scores(pearson, copula, ~is_tied) else choice
    return choice or robust or Choice(pearson, "no_artefacts")


def _try_robust_methods(
    pearson: EstimatorInput, scores: np.ndarray, is_tied: np.ndarray, distortion: float
) -> tuple[Choice | None, bool]:
    """Return any robust method that reduces the `distortion`, and whether that is sufficient."""
    observations = pearson.require_observations(PURPOSE)
    min_deviance = _MIN_TAIL_DEVIANCE * pearson.variance_inflation.dependence_factor
    for method in _list_robust_methods(pearson, scores, is_tied):
        residuals = method.compute_residuals(observations, center=True)
        tails = residuals.tails
        remaining = compute_distortion(residuals, ~is_tied)
        is_halved = remaining < distortion / 2
        if tails.deviance > min_deviance if tails else is_halved:
            break
    else:
        return None, False

    # Rescaling or masking also shortens the tail of a skewed column, which would hide its skewness.
    max_remaining = MAX_REMAINING_DISTORTION
    if not is_skewed(scores[:, ~is_tied], count_independent_rows(pearson)):
        max_remaining += compute_max_distortion(pearson)
    is_sufficient = remaining < max_remaining
    if not is_sufficient and tails and tails.outlier_fraction and tails.df > _MIN_MILD_DF:
        # Outlying rows that the copula cannot mask harm it more than mild skewness harms the t.
        is_sufficient = bool(
            remaining < min(MAX_MILD_DISTORTION, distortion / 3)
            and is_tied.mean() <= _MAX_TIED_FRACTION
            and not has_gross_errors(scores, include_rows=True)
        )
    if not (is_sufficient or (tails and is_halved)):
        return None, False
    reason: Reason = "tails" if tails else "cells"
    return Choice(estimate_by_method(pearson, method, residuals), reason), is_sufficient


def _list_robust_methods(
    pearson: EstimatorInput, scores: np.ndarray, is_tied: np.ndarray
) -> list[Method]:
    """Return the methods that suit the pattern of the extreme values, in the order to try them."""
    # A robust method would take the rows of a rare category for outliers.
    if np.any(np.nanmean(scores[:, is_tied] ** 4, axis=0) >= _MAX_TIED_KURTOSIS):
        return []
    can_mask = pearson.size <= _MAX_CELLWISE_SIZE
    if pearson.variance_inflation.variable_tail_factors is None:
        return [Cellwise()] if can_mask and has_unrelated_extremes(scores[:, ~is_tied]) else []
    if not can_mask:
        return [StudentT()]
    has_errors = has_gross_errors(scores, include_rows=False)
    masked = _mask_scores(pearson, scores, has_errors)
    if compute_companion_ratio(masked[:, ~is_tied]) < _MAX_COMPANION_RATIO:
        return [Cellwise()]
    if not has_errors:
        return [StudentT()]
    # The t masks only separated errors. Those within its tails need the cellwise copula.
    if (
        is_tied.mean() <= _MAX_TIED_FRACTION
        and compute_companion_ratio(scores[:, ~is_tied]) < _MIN_OUTLYING_ROW_RATIO
        and has_unrelated_extremes(masked[:, ~is_tied])
    ):
        return []
    return [StudentT(masks_gross_errors=True), Cellwise()]


def _mask_scores(pearson: EstimatorInput, scores: np.ndarray, has_errors: bool) -> np.ndarray:
    """Return the scores, with NaN for the gross errors if there are any."""
    if not has_errors:
        return scores
    return np.where(find_separated_values(pearson.require_observations(PURPOSE)), np.nan, scores)
