"""The variance inflation of one level's correlations, beyond their effective sample size."""

from __future__ import annotations

import numpy as np

from ..._data.observations import Observations
from ..pearson import Residuals, compute_residuals, correlate_residuals
from ..variance_inflation import (
    MIN_ROW_COUNT,
    VarianceInflation,
    add_cluster_excess,
    add_tail_inflation,
)
from .layout import ClusterLayout, ClusterLevel
from .residuals import compute_between_weights
from .serial import compute_variogram

_MAX_LAG = 30  # the cluster-robust variance accounts for what longer lags add


def estimate_level_inflation(
    residuals: Residuals, observations: Observations, level: ClusterLevel
) -> VarianceInflation:
    """Allow for heavy tails and, within clusters, for series and for networks that vary."""
    layout = ClusterLayout.from_observations(observations, level.min_lag)
    values = residuals.get_unweighted_scores()[layout.order]
    if level.name == "between":
        weights = compute_between_weights(layout)
        units = _standardize_units(layout.compute_means(values), weights)
        inflation = VarianceInflation()
    else:
        sizes = layout.sizes[layout.codes]
        weights = (
            layout.row_weights * (layout.cluster_weights * layout.has_distant_rows)[layout.codes]
        )
        units = _standardize_units(
            values * np.sqrt(sizes / np.maximum(sizes - 1, 1))[:, None], weights
        )
        loadings = _compute_serial_loadings(values, layout)
        _, codes = np.unique(layout.codes[weights > 0], return_inverse=True)
        # Centring makes a cluster's rows dependent, which the effective sample size has counted.
        centering_factor = len(codes) / (len(codes) - codes.max() - 1)
        inflation = VarianceInflation()
        if values.shape[1] > 1 and codes.max():
            inflation = add_cluster_excess(loadings, units, codes, centering_factor)
    if values.shape[1] < 2 or len(units.scores) < MIN_ROW_COUNT:
        return VarianceInflation()
    return add_tail_inflation(inflation, units, correlate_residuals(units))


def _standardize_units(values: np.ndarray, weights: np.ndarray) -> Residuals:
    """Return the standardised scores of the units that have a positive weight."""
    is_used = weights > 0
    weights = weights[is_used] / weights[is_used].mean()
    return compute_residuals(values[is_used], np.ones((len(weights), 1)), True, weights)


def _compute_serial_loadings(values: np.ndarray, layout: ClusterLayout) -> np.ndarray:
    """Return the loadings of Bartlett's formula, shape (p, lag_count)."""
    indicators = ~np.isnan(values) * 1.0
    filled = np.nan_to_num(values)
    partner_counts = layout.sum_distant_rows(indicators)
    squares = filled * (filled * partner_counts - layout.sum_distant_rows(filled))
    variances = squares.sum(axis=0) / np.maximum(np.sum(indicators * partner_counts, axis=0), 1)
    values = values / np.sqrt(np.where(variances > 0, variances, np.nan))
    loadings = [np.zeros(values.shape[1])]
    for lag in range(1, min(layout.min_lags.max(), _MAX_LAG)):
        autocorrelations = np.nan_to_num(1 - compute_variogram(values, layout, lag))
        pair_fraction = np.mean((layout.positions >= lag) & (layout.min_lags[layout.codes] > lag))
        loadings.append(np.clip(autocorrelations, -1, 1) * np.sqrt(pair_fraction))
    return np.column_stack(loadings)
