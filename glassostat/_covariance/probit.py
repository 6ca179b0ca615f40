"""Latent correlations given covariates, for columns with too many ties for linear residuals.

Such a column is modelled by an ordered probit: the category of a latent regression with a normal
error. Its generalised residual is the conditional mean of the error given the category. By Mehler's
formula, the covariance of two columns' residuals is a power series in the correlation of their
errors, and that equation is solved for the correlation.
"""

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval
from scipy.special import ndtr, ndtri

from .._data.observations import Observations
from .._linalg.guarded import compute_gram_matrix
from .._utils.memory import require_memory
from .latent_intervals import compute_interval_probability
from .ordinal import MAX_ORDINAL_LEVELS, encode_categories
from .pearson import (
    Residuals,
    compute_residuals,
    correlate_residuals,
    count_complete_pairs,
    scale_by_root_weights,
)
from .polychoric import MAX_INITIAL_CORRELATION, compute_normal_density, solve_score_equations

_SERIES_TERM_COUNT = 40  # each term is at most ρ times the previous one
_PROBIT_ARRAY_COUNT = 8  # of the shapes of its design and information matrices, held at once
_INFINITE_THRESHOLD = 7.0  # a finite substitute whose tail probability is not lost to rounding
_RIDGE_PENALTY = 0.01  # keeps a slope finite if a covariate's level has only one response category
_MAX_ITER = 100  # Newton's method needs about five
_CONVERGENCE_TOL = 1e-10  # on the squared Newton decrement per observation
# The probability that three rows tie. Below it, covariates that break ties induce no correlation.
_TRIPLE_TIE_THRESHOLD = 0.005


def has_frequent_ties(column: np.ndarray) -> bool:
    """Return whether the column has enough ties to require the ordered probit."""
    counts = np.unique(column[~np.isnan(column)], return_counts=True)[1].astype(float)
    tied_triple_count = np.sum(counts * (counts - 1) * (counts - 2))
    return bool(tied_triple_count > _TRIPLE_TIE_THRESHOLD * counts.sum() ** 3)


def correlate_given_covariates(
    observations: Observations, has_ties: np.ndarray, residuals: Residuals
) -> tuple[np.ndarray, np.ndarray]:
    """Return the errors' correlations, and each variable's factor in their null variance.

    The columns marked in `has_ties` are modelled by an ordered probit.
    """
    n, p = observations.values.shape
    parameter_count = MAX_ORDINAL_LEVELS + observations.regressors.shape[1]
    series_bytes = 8 * _SERIES_TERM_COUNT * p * (n + 2 * p)
    probit_bytes = 8 * _PROBIT_ARRAY_COUNT * parameter_count * (n + parameter_count)
    require_memory(
        series_bytes + probit_bytes,
        "Adjusting ordinal columns for covariates",
        "Use fewer columns or covariates.",
    )
    weights = np.ones(n) if residuals.weights is None else residuals.weights
    generalized_residuals = residuals.get_unweighted_scores().copy()
    is_observed = ~np.isnan(observations.values)
    hermite_coefficients = np.zeros((_SERIES_TERM_COUNT, p, n))
    hermite_coefficients[0] = is_observed.T  # a continuous column's residual equals its error
    for k in np.flatnonzero(has_ties & ~residuals.is_constant):
        row_mask = is_observed[:, k]
        category_codes, thresholds = _fit_column(observations, int(k))
        generalized_residuals[row_mask, k], hermite_coefficients[:, k, row_mask] = (
            _compute_hermite_expansion(category_codes, thresholds)
        )

    intercept = observations.regressors[:, :1]
    residual_correlation = correlate_residuals(
        compute_residuals(generalized_residuals, intercept, center=True, weights=residuals.weights)
    ).to_dense()
    pair_counts = np.maximum(count_complete_pairs(is_observed, residuals.weights), 1e-300)
    # The reliability is also the variance of the generalised residual.
    reliability = hermite_coefficients[0] @ weights / pair_counts.diagonal()
    reliability[~is_observed.any(axis=0)] = 1  # a resample can lack all of a column's values
    i, j = np.triu_indices(p, 1)
    series = np.zeros((_SERIES_TERM_COUNT + 1, len(i)))
    for power, coefficients in enumerate(hermite_coefficients, 1):
        coefficients = scale_by_root_weights(coefficients.T, residuals.weights)
        series[power] = (compute_gram_matrix(coefficients) / pair_counts)[i, j]
        series[power] /= np.sqrt(reliability[i] * reliability[j])
    derivative_series = polyder(series)
    # One uncorrelated pseudo-observation prevents an estimate of −1 for two rare categories that
    # never occur together.
    prior_weights = 1 / np.maximum(pair_counts[i, j], 1)

    def compute_score(rho: np.ndarray, pair_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the error of the moment equation at `rho`, and minus its derivative."""
        expected = polyval(rho, series[:, pair_indices], tensor=False)
        derivative = polyval(rho, derivative_series[:, pair_indices], tensor=False)
        observed = residual_correlation[i[pair_indices], j[pair_indices]]
        prior_weight = prior_weights[pair_indices]
        score = observed - expected - prior_weight * np.arctanh(rho)
        return score, derivative + prior_weight / (1 - rho**2)

    initial_rho = np.clip(
        residual_correlation[i, j], -MAX_INITIAL_CORRELATION, MAX_INITIAL_CORRELATION
    )
    correlation = np.eye(p)
    correlation[i, j] = correlation[j, i] = solve_score_equations(compute_score, initial_rho)
    return correlation, 1 / reliability


def predict_residual_correlation(
    observations: Observations, error_correlation: np.ndarray
) -> np.ndarray:
    """Return the correlation of linear regressions' residuals that ordered probits imply.

    Each residual also has the part of its conditional mean that is not linear in the covariates.
    """
    values, regressors, _ = observations
    n, p = values.shape
    weights = observations.weights
    require_memory(8 * _SERIES_TERM_COUNT * n * p, "Choosing the method", "Name a method.")
    means = np.full((n, p), np.nan)
    hermite_coefficients = np.zeros((_SERIES_TERM_COUNT, p, n))
    for k, column in enumerate(values.T):
        row_mask = ~np.isnan(column)
        category_codes, thresholds = _fit_column(observations, k)
        levels = np.bincount(category_codes, column[row_mask]) / np.bincount(category_codes)
        thresholds = thresholds[:, 1:-1].T.copy()
        jumps = np.diff(levels)[:, None]
        means[row_mask, k] = np.sum(jumps * ndtr(-thresholds), axis=0)
        hermite_coefficients[:, k, row_mask] = compute_hermite_coefficients(thresholds, jumps)
    nonlinear = compute_residuals(means, regressors, True, weights)
    product_sums = compute_gram_matrix(nonlinear.scores * nonlinear.scale)
    for power, coefficients in enumerate(hermite_coefficients, 1):
        coefficients = scale_by_root_weights(coefficients.T, weights)
        product_sums += compute_gram_matrix(coefficients) * error_correlation**power
    scale = compute_residuals(values, regressors, True, weights).scale
    pair_counts = np.maximum(count_complete_pairs(~np.isnan(values), weights), 1e-300)
    correlation = product_sums / pair_counts / np.outer(scale, scale)
    np.fill_diagonal(correlation, 1)
    return correlation


def fit_error_intervals(observations: Observations) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds of each value's error, shape (n, p); infinite if the value is missing."""
    lower = np.full(observations.values.shape, -np.inf)
    upper = np.full(observations.values.shape, np.inf)
    for k, column in enumerate(observations.values.T):
        category_codes, thresholds = _fit_column(observations, k)
        row_indices = np.arange(len(category_codes))
        lower[~np.isnan(column), k] = thresholds[row_indices, category_codes]
        upper[~np.isnan(column), k] = thresholds[row_indices, category_codes + 1]
    return lower, upper


def _fit_column(observations: Observations, column_index: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the categories and the thresholds of the rows in which a column is observed."""
    column = observations.values[:, column_index]
    row_mask = ~np.isnan(column)
    weights = np.ones(len(column)) if observations.weights is None else observations.weights
    category_codes = encode_categories(column[row_mask], MAX_ORDINAL_LEVELS)
    covariates = observations.regressors[row_mask, 1:]
    return category_codes, _fit_ordered_probit(category_codes, covariates, weights[row_mask])


def _fit_ordered_probit(
    category_codes: np.ndarray, covariates: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Fit by Newton's method with step halving, and return each row's thresholds on its error.

    The result has shape (n, level_count + 1), which includes the two infinite thresholds. The
    parameter vector `theta` holds the finite thresholds, followed by the slopes.
    """
    threshold_count = category_codes.max()
    slope_count = covariates.shape[1]
    indicators = np.eye(threshold_count + 1)[category_codes]
    upper_design = np.hstack([indicators[:, :-1], -covariates])
    lower_design = np.hstack([indicators[:, 1:], -covariates])
    ridge = np.r_[np.zeros(threshold_count), np.full(slope_count, _RIDGE_PENALTY)]
    is_highest = category_codes == threshold_count
    is_lowest = category_codes == 0

    def compute_error_intervals(theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lower = np.where(is_lowest, -2 * _INFINITE_THRESHOLD, lower_design @ theta)
        upper = np.where(is_highest, 2 * _INFINITE_THRESHOLD, upper_design @ theta)
        return lower, upper

    def compute_loss(theta: np.ndarray) -> float:
        lower, upper = compute_error_intervals(theta)
        log_likelihood = weights @ np.log(compute_interval_probability(lower, upper))
        return ridge @ theta**2 / 2 - log_likelihood

    cumulative_fractions = (weights @ indicators).cumsum()[:-1] / weights.sum()
    theta = np.r_[ndtri(cumulative_fractions), np.zeros(slope_count)]
    for _ in range(_MAX_ITER):
        lower, upper = compute_error_intervals(theta)
        probabilities = compute_interval_probability(lower, upper)
        lower_density = compute_normal_density(lower) / probabilities
        upper_density = compute_normal_density(upper) / probabilities
        scores = upper_density[:, None] * upper_design - lower_density[:, None] * lower_design
        information = scores.T * weights @ scores + np.diag(ridge)
        information += upper_design.T * (weights * upper * upper_density) @ upper_design
        information -= lower_design.T * (weights * lower * lower_density) @ lower_design
        gradient = weights @ scores - ridge * theta
        step = np.linalg.lstsq(information, gradient, rcond=None)[0]
        if step @ gradient < _CONVERGENCE_TOL * weights.sum():
            break
        current_loss = compute_loss(theta)
        while compute_loss(theta + step) > current_loss:
            step /= 2
        theta += step
    linear_predictor = covariates @ theta[threshold_count:]
    thresholds = np.r_[-np.inf, theta[:threshold_count], np.inf] - linear_predictor[:, None]
    return np.clip(thresholds, -_INFINITE_THRESHOLD, _INFINITE_THRESHOLD)


def _compute_hermite_expansion(
    category_codes: np.ndarray, thresholds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's generalised residual, and its Hermite coefficients.

    The residual is a step function of the error. Its coefficients, of orders 1 and above, have
    shape (_SERIES_TERM_COUNT, n).
    """
    n = len(category_codes)
    lower = thresholds[:, :-1]
    upper = thresholds[:, 1:]
    truncated_means = compute_normal_density(lower) - compute_normal_density(upper)
    truncated_means /= compute_interval_probability(lower, upper)
    truncated_means = np.clip(truncated_means, lower, upper)

    coefficients = compute_hermite_coefficients(
        thresholds[:, 1:-1].T.copy(), np.diff(truncated_means).T
    )
    return truncated_means[np.arange(n), category_codes], coefficients


def compute_hermite_coefficients(thresholds: np.ndarray, jumps: np.ndarray) -> np.ndarray:
    """Expand step functions of a standard normal variable, whose steps are along the first axis.

    In the result, that axis has the coefficients of the normalised polynomials of order 1 and up.
    """
    previous = np.zeros(thresholds.shape)
    current = jumps * compute_normal_density(thresholds)
    coefficients = np.empty((_SERIES_TERM_COUNT, *thresholds.shape[1:]))
    for k in range(_SERIES_TERM_COUNT):  # the three-term recurrence
        coefficients[k] = current.sum(axis=0) / np.sqrt(k + 1)
        next_term = (thresholds * current - np.sqrt(k) * previous) / np.sqrt(k + 1)
        previous = current
        current = next_term
    return coefficients
