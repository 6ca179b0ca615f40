"""Unbiased estimates of both covariances, from the pairs of distant rows in each cluster.

Two such rows share only their cluster's mean. So their product estimates the between covariance,
and half the product of their differences estimates the within covariance. For independent rows in
clusters of equal size, these are the estimates of the analysis of variance.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._data.design import compute_kish_size
from ..._data.observations import Observations
from ..._kernels.row_differences import sum_difference_products
from ..._utils.errors import EstimationError
from ..._utils.memory import require_matrix_memory
from ..pearson import Residuals, count_complete_pairs
from .layout import ClusterLayout, ClusterLevel
from .residuals import compute_between_weights

# A between variance must be this many standard errors above 0 for its column to have correlations.
_MIN_VARIANCE_Z = 2
_MIN_VARIANCE = 1e-12  # of a standardised column; a smaller one is rounding error
_BYTES_PER_ENTRY = 128  # of a p×p matrix, at the peak
_MAX_OPERATIONS_PER_BATCH = 2e8  # in one kernel call, which Ctrl-C cannot interrupt


class LevelCovariance(NamedTuple):
    """One level's correlations, which may be indefinite, and its standard deviations.

    `nobs`, `counts` and `inflation` are as in `PairwiseSampleSize`. `counts` is None if every pair
    has `nobs`. The columns in `is_constant` have no variance at this level, and are uncorrelated.
    """

    correlation: np.ndarray
    scale: np.ndarray
    is_constant: np.ndarray
    nobs: float
    counts: np.ndarray | None
    inflation: np.ndarray


def estimate_level_covariance(
    observations: Observations, residuals: Residuals, level: ClusterLevel, *, is_screened: bool
) -> LevelCovariance:
    """Estimate the covariance at the level for which the `residuals` were computed.

    If `is_screened`, a column whose between variance is not significant counts as constant.
    """
    p = len(residuals.scale)
    require_matrix_memory(p, _BYTES_PER_ENTRY, f"The {level.name}-cluster covariance")
    layout = ClusterLayout.from_observations(observations, level.min_lag)
    if not layout.has_distant_rows.any():
        raise EstimationError(
            f"The {level.name}-cluster covariance requires clusters of at least "
            f"{level.min_lag + 1} rows; the largest has {layout.sizes.max()}."
        )
    values = residuals.get_unweighted_scores()[layout.order]
    if level.name == "within":
        estimate = _estimate_within(values, layout, residuals.covariate_rank)
    else:
        offset = 0 if level.distant_covariance is None else level.distant_covariance
        offset = offset / np.outer(residuals.scale, residuals.scale)
        estimate = _estimate_between(values, layout, residuals.covariate_rank, is_screened, offset)
    is_constant = estimate.is_constant | residuals.is_constant
    correlation = estimate.correlation * np.outer(~is_constant, ~is_constant)
    np.fill_diagonal(correlation, 1)
    return estimate._replace(
        correlation=correlation, scale=estimate.scale * residuals.scale, is_constant=is_constant
    )


def _estimate_within(values: np.ndarray, layout: ClusterLayout, rank: int) -> LevelCovariance:
    weights = layout.row_weights
    degrees_of_freedom = layout.sizes - layout.sum_by_cluster(weights**2) / layout.sizes
    pair_factors = layout.normalize_pair_weights(layout.cluster_weights * degrees_of_freedom)
    # The estimate is Yᵀ·L·Y / tr L, for the Laplacian L of the weighted pairs.
    degrees = pair_factors * weights * layout.sum_distant_rows(weights)
    off_diagonal_squares = (pair_factors * weights) ** 2 @ layout.sum_distant_rows(weights**2)
    full_nobs = degrees.sum() ** 2 / (degrees @ degrees + off_diagonal_squares)
    if full_nobs <= rank:
        raise EstimationError(
            f"The covariates have rank {rank} within clusters, which leaves none of the "
            f"{full_nobs:.3g} degrees of freedom."
        )

    counts = None
    if np.isnan(values.sum()):
        products, squares, pair_weights, row_counts = _sum_pairwise(values, layout, pair_factors)
        variances = squares.diagonal() / np.maximum(2 * pair_weights.diagonal(), 1e-300)
        squares[squares <= _MIN_VARIANCE * pair_weights] = np.inf
        correlation = products / np.sqrt(squares * squares.T)
        complete_count = np.maximum(layout.sizes - layout.min_lags, 0).sum()
        counts = full_nobs * row_counts / complete_count - rank
    else:
        distant_sums = layout.sum_distant_rows(weights[:, None] * values)
        differences = degrees[:, None] * values - (pair_factors * weights)[:, None] * distant_sums
        products = values.T @ differences / degrees.sum()
        variances = products.diagonal()
        roots = np.sqrt(np.maximum(variances, _MIN_VARIANCE))
        correlation = products / np.outer(roots, roots)
    is_constant = variances <= _MIN_VARIANCE
    return LevelCovariance(
        correlation=np.clip((correlation + correlation.T) / 2, -1, 1),
        scale=np.sqrt(np.where(is_constant, 1, variances) * full_nobs / (full_nobs - rank)),
        is_constant=is_constant,
        nobs=float(full_nobs - rank),
        counts=counts,
        inflation=np.ones(len(variances)),
    )


def _sum_pairwise(
    values: np.ndarray, layout: ClusterLayout, pair_factors: np.ndarray
) -> np.ndarray:
    """Return the four matrices of `sum_difference_products`."""
    n, p = values.shape
    filled = np.ascontiguousarray(np.nan_to_num(values))
    indicators = np.ascontiguousarray(~np.isnan(values), float)
    clusters = np.column_stack([layout.starts, layout.sizes, layout.min_lags])
    sums = np.zeros((4, p, p))
    for batch in np.array_split(clusters, 1 + int(n * p * p / _MAX_OPERATIONS_PER_BATCH)):
        sum_difference_products(filled, indicators, layout.row_weights, pair_factors, batch, sums)
    return sums


def _estimate_between(
    values: np.ndarray, layout: ClusterLayout, rank: int, is_screened: bool, offset: np.ndarray
) -> LevelCovariance:
    cluster_weights = compute_between_weights(layout)
    pair_factors = layout.normalize_pair_weights(cluster_weights)[:, None]
    # Each column's weights have a mean of 1 in each cluster that has it, whatever is missing.
    weights = layout.row_weights[:, None] * ~np.isnan(values)
    weight_means = layout.sum_by_cluster(weights) / layout.sizes[:, None]
    weights /= np.maximum(weight_means, 1e-300)[layout.codes]
    weighted_values = weights * np.nan_to_num(values)
    products = (pair_factors * weighted_values).T @ layout.sum_distant_rows(weighted_values)
    pair_weights = (pair_factors * weights).T @ layout.sum_distant_rows(weights)
    pair_weights = pair_weights + pair_weights.T
    is_identified = pair_weights > _MIN_VARIANCE * cluster_weights.sum()
    covariance = (products + products.T) / np.where(is_identified, pair_weights, np.inf)
    covariance -= offset * is_identified

    cluster_count = compute_kish_size(cluster_weights)
    counts = cluster_count * is_identified
    if not weight_means.all():
        counts = count_complete_pairs(weight_means > 0, cluster_weights) ** 2 * is_identified
        counts /= np.maximum(count_complete_pairs(weight_means > 0, cluster_weights**2), 1e-300)
    noise = _MeanNoise.from_values(values, weights, covariance.diagonal(), layout)
    null_errors = noise.compute_spread(0) * np.sqrt(2 / np.maximum(counts.diagonal(), 1))
    min_variances = np.maximum(null_errors, _MIN_VARIANCE)
    variances = np.maximum(covariance.diagonal(), min_variances)
    is_constant = is_screened & (variances < _MIN_VARIANCE_Z * min_variances)
    inflation = np.maximum(noise.compute_spread(variances) / variances, 1)
    # Constant columns must not move the mean effective sample size.
    inflation[is_constant] = 1 if is_constant.all() else np.median(inflation[~is_constant])
    return LevelCovariance(
        correlation=covariance / np.sqrt(np.outer(variances, variances)),
        scale=np.sqrt(variances),
        is_constant=is_constant,
        nobs=cluster_count - rank,
        counts=np.minimum(counts, cluster_count) - rank,
        inflation=inflation,
    )


class _MeanNoise(NamedTuple):
    """The error `variances` of the clusters' means. All arrays have shape (cluster_count, p).

    Subtracting an estimate of a variance adds `excess_ratios` times its square to the variance of
    the cluster's contribution, and those are averaged with the weights `shares`.
    """

    variances: np.ndarray
    excess_ratios: np.ndarray
    shares: np.ndarray

    @classmethod
    def from_values(
        cls,
        values: np.ndarray,
        weights: np.ndarray,
        between_variances: np.ndarray,
        layout: ClusterLayout,
    ) -> _MeanNoise:
        """Take each error variance as inversely proportional to the cluster's observed rows."""
        means = layout.compute_means(values)
        cluster_weights = compute_between_weights(layout)[:, None] * ~np.isnan(means)
        inverse_sizes = layout.sum_by_cluster(weights**2) / layout.sizes[:, None] ** 2
        excess = np.nansum(cluster_weights * (means**2 - between_variances), axis=0)
        long_run_variances = excess / np.maximum(np.sum(cluster_weights * inverse_sizes, 0), 1e-300)
        # With a series that estimate is noisy, and the variance of the deviations is its floor.
        deviations = np.nan_to_num(values - means[layout.codes])
        row_variances = np.sum(deviations**2, axis=0) / np.maximum(np.sum(weights > 0, axis=0), 1)
        excess_ratios = (2 * layout.min_lags - 1) / np.maximum(layout.sizes - 1, 1)
        return cls(
            variances=np.maximum(long_run_variances, row_variances) * inverse_sizes,
            excess_ratios=excess_ratios[:, None],
            shares=cluster_weights**2 / np.maximum(np.sum(cluster_weights**2, axis=0), 1e-300),
        )

    def compute_spread(self, between_variances: np.ndarray | float) -> np.ndarray:
        """Return the variance that exact means would need to give equally noisy covariances."""
        squares = (between_variances + self.variances) ** 2 + self.excess_ratios * self.variances**2
        return np.sqrt(np.sum(self.shares * squares, axis=0))
