"""Measures of how far the columns, and the rows' norms, are from Gaussian ones."""

import numpy as np

from ..._covariance.gross_errors import are_unrelated
from ..._covariance.methods import Method
from ..._covariance.outlying_cells import MIN_OUTLIER_Z, standardize_robustly
from ..._covariance.pearson import Residuals, compute_residuals
from ..._covariance.ranks import compute_normal_scores
from ..._data.observations import Observations
from ..estimator_input import EstimatorInput

_MAX_CENTRAL_Z = 2
_MAX_SKEWNESS_STATISTIC = 2  # its mean is about 0.5 for Gaussian columns
# The screen's noise in m rows is about 2.4 / m, and its threshold 0.15 / √n.
_MOMENT_ROWS_PER_ROOT_N = 60
_TIE_SCREEN_ROW_COUNT = 200  # ties that matter occur among any this many rows


def may_have_ties(values: np.ndarray) -> bool:
    """Return whether any column repeats a value in its first rows."""
    columns = np.sort(values[:_TIE_SCREEN_ROW_COUNT].T)
    is_sparse = np.isnan(columns[:, len(columns.T) // 10])
    return bool((columns[:, 1:] == columns[:, :-1]).any() or is_sparse.any())


def approximate_distortion(estimator_input: EstimatorInput) -> float:
    """Approximate `compute_distortion` from the skewness and kurtosis, without sorting."""
    observations = estimator_input.require_observations("Choosing the method")
    covariance = estimator_input.covariance
    assert covariance.coefficients is not None
    stride = int(np.sqrt(len(observations.values)) / _MOMENT_ROWS_PER_ROOT_N)
    if stride > 1:
        observations = observations.select_rows(np.arange(0, len(observations.values), stride))
    residuals = observations.values - observations.regressors @ covariance.coefficients
    scores = (residuals / covariance.scale).astype(np.float32)
    weights = np.ones(len(scores)) if observations.weights is None else observations.weights
    weights = weights.astype(np.float32)
    totals = weights.sum()
    if covariance.pairwise_size:
        totals = np.maximum(weights @ ~np.isnan(scores), 1)
        scores = np.nan_to_num(scores)
    cubes = scores * scores * scores
    skewness = weights @ cubes / totals
    kurtosis = weights @ (cubes * scores) / totals - 3
    return _compute_root_mean_square(skewness**2 / 18 + kurtosis**2 / 96)


def compute_distortion(residuals: Residuals, is_included: np.ndarray) -> float:
    """Return the fraction of a column's variance that is not linear in its normal scores.

    It acts on Pearson's correlation as measurement error does. The result is the root mean square
    over the included columns, so that a few distorted ones are not averaged away.
    """
    scores = residuals.get_unweighted_scores()[:, is_included]
    intercept = np.ones((len(scores), 1))
    first, second = (
        compute_residuals(values, intercept, True, residuals.weights).scores
        for values in (scores, compute_normal_scores(scores, residuals.weights))
    )
    squared_products = np.einsum("ij,ij->j", first, second) ** 2
    norms = np.einsum("ij,ij->j", first, first) * np.einsum("ij,ij->j", second, second)
    return _compute_root_mean_square(1 - squared_products[norms > 0] / norms[norms > 0])


def _compute_root_mean_square(values: np.ndarray) -> float:
    return float(np.sqrt(values @ values / max(len(values), 1)))


def compute_companion_ratio(scores: np.ndarray) -> float:
    """Return the variance of the other values in the rows of extreme ones, relative to all rows.

    It is about 1 if single values are outliers, and larger if whole rows are. It is infinite if
    there is no extreme value.
    """
    squares = np.minimum(standardize_robustly(scores) ** 2, MIN_OUTLIER_Z**2)
    is_observed = ~np.isnan(squares)
    squares = np.nan_to_num(squares)
    extreme_counts = np.sum(squares == MIN_OUTLIER_Z**2, axis=1)
    companion_count = extreme_counts @ (is_observed.sum(axis=1) - 1)
    if not companion_count:
        return np.inf
    companion_sum = extreme_counts @ (squares.sum(axis=1) - MIN_OUTLIER_Z**2)
    return float(companion_sum / companion_count / (squares.sum() / is_observed.sum()))


def has_unrelated_extremes(scores: np.ndarray) -> bool:
    """Return whether the extreme values, or at least the most extreme ones, are errors."""
    z_scores = np.abs(standardize_robustly(scores))
    return any(are_unrelated(scores, z_scores > k * MIN_OUTLIER_Z) for k in (1, 2))


def compute_heteroscedasticity(observations: Observations, method: Method) -> float:
    """Return the sum of the squared correlations of the squared residual scores with the fit."""
    values, regressors, _ = observations
    weights = observations.weights
    scores = method.compute_scores(observations)
    squares = compute_residuals(scores, regressors, True, weights).get_unweighted_scores() ** 2
    ranked = compute_residuals(compute_normal_scores(values, weights), regressors, True, weights)
    first, second = (
        compute_residuals(columns, np.ones((len(values), 1)), True, weights).scores
        for columns in (squares, regressors @ ranked.coefficients)
    )
    return float(np.sum(np.mean(first * second, axis=0) ** 2))


def is_skewed(scores: np.ndarray, nobs: float) -> bool:
    """Return whether the columns' central values are asymmetric about their medians.

    Clipping limits the influence of heavy tails and outliers.
    """
    z_scores = np.nan_to_num(standardize_robustly(scores))
    means = np.mean(np.clip(z_scores, -_MAX_CENTRAL_Z, _MAX_CENTRAL_Z), axis=0)
    return bool(nobs * np.mean(means**2) > _MAX_SKEWNESS_STATISTIC)
