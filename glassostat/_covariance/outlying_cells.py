"""Find single values that are far from what the rest of their row predicts.

Each column is a mixture of Gaussian values and outliers, whose own distribution is estimated.
"""

import numpy as np

from .._data.regressors import Regressors
from .._linalg.guarded import compute_gram_matrix, invert_with_logdet
from .._utils.memory import require_matrix_memory
from .imputation import impute_missing_values
from .pearson import compute_residuals, scale_by_root_weights
from .row_scales import estimate_robust_margins

MIN_OUTLIER_Z = 3.3  # one Gaussian value in a thousand exceeds it
_MAX_ROUND_COUNT = 10  # each marks at most one more value of a row
_ROOT_MEAN_SCALE = 0.676  # `estimate_robust_margins` of a standard normal variable
_NORMAL_MEDIAN_DEVIATION = 0.6745
_MIN_ROWS_PER_VARIABLE = 2  # with fewer, a value is compared with its own column only

# The outliers' distribution, in the column's standard deviations. Its prior is this many values of
# mean 0 and this variance.
_PRIOR_COUNT = 2
_PRIOR_VARIANCE = 16
_MIN_OUTLIER_VARIANCE = 0.3  # keeps the component from collapsing onto tied values
_MAX_OUTLIER_FRACTION = 0.2
_MAX_SCORE = 10  # a larger outlier would flatten the density of those that are hard to detect
_UNMODELLED_WIDTH = 10  # one more outlier per column, of this deviation, bounds the density below

_MIN_LOG_ODDS = -3.0  # the threshold that removes the bias lies between this and 0
_BISECTION_STEP_COUNT = 6
# With few outliers, masking Gaussian values adds more noise than it removes bias. So the threshold
# is shrunk towards these log odds, with the weight of this many outliers.
_PRIOR_LOG_ODDS = 1.0
_THRESHOLD_PRIOR_COUNT = 30


def standardize_robustly(values: np.ndarray) -> np.ndarray:
    """Return z-scores whose location and scale resist outliers. A constant column has zeros."""
    location, scale = estimate_robust_margins(values, center=True)
    deviations = values - location
    median_deviations, _ = estimate_robust_margins(np.abs(deviations), center=True)
    # Ties can make the median deviation zero, and outliers inflate the other scale.
    scale = scale / _ROOT_MEAN_SCALE
    return deviations / np.maximum(median_deviations / _NORMAL_MEDIAN_DEVIATION, 0.8 * scale)


def find_outlying_cells(
    values: np.ndarray,
    regressors: Regressors,
    weights: np.ndarray | None,
    initial_mask: np.ndarray | None = None,
) -> np.ndarray:
    """Return a mask of shape (n, p). Columns with at most two values are never marked.

    The search starts from the values that are extreme in their column, and those in `initial_mask`.
    """
    n, p = values.shape
    require_matrix_memory(p, 64, "Finding outlying values")
    if regressors.shape[1] > 1:
        is_extreme = np.abs(standardize_robustly(values)) > 2 * MIN_OUTLIER_Z
        first = compute_residuals(np.where(is_extreme, np.nan, values), regressors, True, weights)
        adjusted = values - regressors @ first.coefficients
    else:
        adjusted = values
    scores = np.ascontiguousarray(standardize_robustly(adjusted))
    is_missing = np.isnan(scores)
    is_interior = (values > np.fmin.reduce(values)) & (values < np.fmax.reduce(values))
    is_eligible = is_interior.any(axis=0) & ~is_missing
    is_outlier = is_eligible & (np.abs(scores) > MIN_OUTLIER_Z)
    if n < _MIN_ROWS_PER_VARIABLE * p:
        return is_outlier

    if initial_mask is not None:
        is_outlier |= is_eligible & initial_mask
    weights = np.ones(n) if weights is None else weights
    return _classify_cells(np.nan_to_num(scores), is_missing, is_eligible, is_outlier, weights)


def _classify_cells(
    scores: np.ndarray,
    is_missing: np.ndarray,
    is_eligible: np.ndarray,
    is_outlier: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Alternate steps of EM for the Gaussian and the outliers with updates of `is_outlier`."""
    n, p = scores.shape
    imputed = np.where(is_outlier, 0, scores)
    covariance_sum = np.diag(weights @ (is_missing | is_outlier))
    probabilities = is_outlier * 1.0
    for round_index in range(_MAX_ROUND_COUNT):
        mean = weights @ imputed / n
        scatter = compute_gram_matrix(scale_by_root_weights(imputed - mean, weights))
        ridge = (p / n) ** 2 * np.eye(p)
        precision, _ = invert_with_logdet((scatter + covariance_sum) / n + ridge)
        is_unknown = is_missing | is_outlier
        residuals = scores - mean
        covariance_sum = impute_missing_values(residuals, is_unknown, precision, weights)[0]
        variances = _compute_prediction_variances(precision, is_unknown)
        predictions = mean + residuals - residuals @ precision * variances
        squared_z = (scores - predictions) ** 2 / variances

        log_odds = _fit_outlier_log_densities(scores, predictions, probabilities, weights)
        log_odds += (squared_z + np.log(variances)) / 2
        log_odds[~is_eligible] = -np.inf
        probabilities = 1 / (1 + np.exp(-log_odds))
        is_selected = log_odds > _find_thresholds(log_odds, probabilities, squared_z, weights)
        if round_index and np.array_equal(is_selected, is_outlier):
            break
        # An outlier also raises its neighbours' odds, but by less than its own.
        is_new = is_selected & ~is_outlier
        max_log_odds = np.where(is_new, log_odds, -np.inf).max(axis=1, keepdims=True)
        is_deferred = is_new & (log_odds < max_log_odds - 1e-9)
        probabilities[is_deferred] = 0
        is_outlier = is_selected & ~is_deferred
        imputed = np.where(is_outlier | is_missing, predictions, scores)
        covariance_sum.flat[:: p + 1] += weights @ (variances * (is_outlier & ~is_unknown))
    return is_outlier


def _compute_prediction_variances(precision: np.ndarray, is_unknown: np.ndarray) -> np.ndarray:
    """Return each value's variance given the row's other known values; exact if one is unknown."""
    diagonal = precision.diagonal()
    squared_partials = precision**2 / np.outer(diagonal, diagonal)
    np.fill_diagonal(squared_partials, 0)
    return (1 + is_unknown @ (squared_partials / (1 - squared_partials))) / diagonal


def _fit_outlier_log_densities(
    scores: np.ndarray, predictions: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the log of an outlier's prior odds times its density, without the factor 1 / √(2π).

    A column's outliers are regressed on their predictions. The slope is 1 if an error was added to
    the true value, and 0 if it replaced that value.
    """
    n = len(scores)
    outlier_counts = weights @ probabilities
    totals = outlier_counts + _PRIOR_COUNT

    def average_outliers(values: np.ndarray) -> np.ndarray:
        return weights @ (probabilities * values) / totals

    scores = np.clip(scores, -_MAX_SCORE, _MAX_SCORE)
    prior_variances = _PRIOR_COUNT * _PRIOR_VARIANCE / totals
    predictions = predictions - average_outliers(predictions)
    slopes = average_outliers(scores * predictions)
    slopes /= average_outliers(predictions**2) + prior_variances
    squares = (scores - average_outliers(scores) - np.clip(slopes, 0, 1) * predictions) ** 2
    variances = np.maximum(average_outliers(squares) + prior_variances, _MIN_OUTLIER_VARIANCE)
    fractions = np.minimum((outlier_counts + 0.5) / n, _MAX_OUTLIER_FRACTION)
    log_factors = np.log(fractions / (1 - fractions) / np.sqrt(variances))
    return np.maximum(log_factors - squares / (2 * variances), -np.log(_UNMODELLED_WIDTH * n))


def _find_thresholds(
    log_odds: np.ndarray, probabilities: np.ndarray, squared_z: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the log odds above which a column's values have its outliers' excess variance.

    Undetected outliers act as measurement error, which gives false edges in a large sample. The
    Gaussian values above this threshold take as much variance away.
    """
    excesses = weights[:, None] * np.minimum(squared_z - 1, _MAX_SCORE**2)
    expected = np.einsum("ij,ij->j", probabilities, excesses)
    thresholds = np.zeros(len(expected))
    for step in _MIN_LOG_ODDS / 2 ** np.arange(1, _BISECTION_STEP_COUNT + 1):
        removed = np.einsum("ij,ij->j", log_odds > thresholds + step, excesses)
        thresholds += step * (removed <= expected)
    outlier_counts = weights @ probabilities
    shrinkage = _THRESHOLD_PRIOR_COUNT / (outlier_counts + _THRESHOLD_PRIOR_COUNT)
    return thresholds + shrinkage * (_PRIOR_LOG_ODDS - thresholds)
