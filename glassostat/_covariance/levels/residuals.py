"""Residuals under a regression that has its own slopes within clusters and between them."""

from __future__ import annotations

import numpy as np

from ..._data.design import compute_kish_size
from ..._data.observations import Observations
from ..._utils.errors import EstimationError
from ..pearson import Residuals, compute_residuals, scale_by_root_weights
from .layout import ClusterLayout, ClusterLevel

_VARIATION_TOL = 1e-8  # a smaller fraction of a column's standard deviation is rounding error
# Clusters are weighted as would be optimal at this ratio of within to between variance. A fixed
# ratio cannot bias the estimate, and this one is that of an intraclass correlation of 0.25.
_REFERENCE_VARIANCE_RATIO = 3


def compute_level_residuals(
    scores: np.ndarray, observations: Observations, level: ClusterLevel
) -> Residuals:
    """Return the deviations within clusters, plus at the between level each cluster's residual."""
    pooled = compute_residuals(scores, observations.regressors, True, observations.weights)
    layout = ClusterLayout.from_observations(observations, level.min_lag)
    values = pooled.get_unweighted_scores()[layout.order]
    covariates = observations.regressors[layout.order, 1:]
    trends = _build_trend_regressors(layout) if level.is_serial else covariates[:, :0]
    values, rank = remove_within_effects(values, np.hstack([covariates, trends]), layout)
    means = layout.compute_means(values)
    values = values - means[layout.codes]
    if level.name == "between":
        means, rank = _regress_means(means, layout.compute_means(covariates), layout)
        values += means[layout.codes]

    values = layout.restore_order(values)
    is_observed = ~np.isnan(values)
    values = scale_by_root_weights(np.where(is_observed, values, 0), pooled.weights)
    scale = np.sqrt(np.sum(values**2, axis=0) / np.maximum(is_observed.sum(axis=0), 1))
    is_constant = scale <= _VARIATION_TOL
    scale[is_constant] = 1
    return pooled._replace(
        scores=values * (~is_constant / scale),
        scale=pooled.scale * scale,
        is_constant=is_constant,
        covariate_rank=rank,
    )


def compute_between_weights(layout: ClusterLayout) -> np.ndarray:
    """Return each cluster's weight at the between level, which is less if its mean is noisier."""
    reliabilities = 1 / (1 + _REFERENCE_VARIANCE_RATIO / layout.sizes)
    return layout.cluster_weights * reliabilities**2 * layout.has_distant_rows


def project_to_level(
    residuals: Residuals, observations: Observations, level: ClusterLevel | None
) -> Residuals:
    """At the between level, replace each row's residual by its cluster's mean."""
    if level is None or level.name == "within":
        return residuals
    layout = ClusterLayout.from_observations(observations)
    means = layout.compute_means(residuals.get_unweighted_scores()[layout.order])
    values = layout.restore_order(means[layout.codes])
    return compute_residuals(values, np.ones((len(values), 1)), True, residuals.weights)


def remove_within_effects(
    values: np.ndarray, regressors: np.ndarray, layout: ClusterLayout
) -> tuple[np.ndarray, int]:
    """Subtract the regressors' effects, at their slopes within clusters. Also return their rank."""
    if not regressors.shape[1]:
        return values, 0
    regressors = regressors - regressors.mean(axis=0)
    regressors /= np.maximum(regressors.std(axis=0), 1e-300)
    weights = layout.row_weights * layout.cluster_weights[layout.codes]
    deviations = np.nan_to_num(layout.subtract_means(values))

    def fit_slopes(is_observed: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, int]:
        centered = layout.subtract_means(np.where(is_observed[:, None], regressors, np.nan))
        return _solve_least_squares(np.nan_to_num(centered), deviations[:, columns], weights)

    slopes, rank = fit_slopes(np.ones(len(values), bool), np.arange(values.shape[1]))
    for j in np.flatnonzero(np.isnan(values).any(axis=0)):
        slopes[:, [j]], _ = fit_slopes(~np.isnan(values[:, j]), np.array([j]))
    return values - regressors @ slopes, rank


def _solve_least_squares(
    regressors: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, int]:
    """Return the coefficients and the rank, for regressors that had unit variance before centring.

    The threshold is absolute, because centring can leave nothing but rounding error.
    """
    weighted = scale_by_root_weights(regressors, weights)
    left, singular_values, right = np.linalg.svd(weighted, full_matrices=False)
    rank = int(np.sum(singular_values > _VARIATION_TOL * np.sqrt(weights.sum())))
    projections = left[:, :rank].T @ scale_by_root_weights(values, weights)
    return right[:rank].T @ (projections / singular_values[:rank, None]), rank


def _build_trend_regressors(layout: ClusterLayout) -> np.ndarray:
    """Return a quadratic in each row's position, both absolute and relative to its cluster's size.

    A trend that all clusters share would make distant rows negatively correlated.
    """
    relative_positions = (layout.positions + 0.5) / layout.sizes[layout.codes]
    positions = np.column_stack([layout.positions, relative_positions])
    return np.hstack([positions, positions**2])


def _regress_means(
    means: np.ndarray, covariate_means: np.ndarray, layout: ClusterLayout
) -> tuple[np.ndarray, int]:
    """Return the clusters' residuals, scaled up for the fitted degrees of freedom, and the rank."""
    weights = compute_between_weights(layout)
    regressors = np.column_stack([np.ones(len(means)), covariate_means])
    is_observed = ~np.isnan(means)
    values = np.nan_to_num(means)
    coefficients, rank = _solve_least_squares(regressors, values, weights)
    for j in np.flatnonzero(~is_observed.all(axis=0)):
        column_weights = weights * is_observed[:, j]
        coefficients[:, [j]], _ = _solve_least_squares(regressors, values[:, [j]], column_weights)
    cluster_count = compute_kish_size(weights)
    if cluster_count <= max(rank, 1):
        raise EstimationError(
            "The between-cluster covariance has no degrees of freedom: the effective number of "
            f"clusters with repeated rows is {cluster_count:.3g}, and the intercept and the "
            f"covariates have rank {rank}."
        )
    correction = np.sqrt(cluster_count / (cluster_count - rank))
    return (means - regressors @ coefficients) * correction, rank - 1
