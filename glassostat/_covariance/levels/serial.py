"""The test of whether the rows of each cluster are a series."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import ndtri

from ..._data.observations import Observations
from ..._linalg.guarded import compute_gram_matrix
from ..._utils.memory import require_matrix_memory
from ..._utils.text import format_argument
from ..pearson import compute_residuals
from .layout import ClusterLayout
from .residuals import remove_within_effects

_TEST_LEVEL = 1e-3  # a false alarm makes the result depend on the order of independent rows
# A cluster that has no rows this far apart is left out, unless most clusters are that short. An
# autocorrelation of 0.5 has decayed to 0.03 there.
_MAX_LAG_FLOOR = 5
_MIN_RESIDUAL_VARIANCE = 1e-12  # of a standardised column; a smaller one is rounding error


def choose_min_lag(scores: np.ndarray, observations: Observations) -> int:
    """Return `ClusterLevel.min_lag`. If `design.serial` is None, a test decides on a series."""
    layout = ClusterLayout.from_observations(observations)
    serial = observations.design.serial
    repeated_sizes = layout.sizes[layout.sizes > 1]
    if serial is False or not len(repeated_sizes):
        return 1
    median_size = np.quantile(repeated_sizes, 0.5, method="lower")
    min_lag = min(math.ceil(median_size / 2), _MAX_LAG_FLOOR)
    if serial and min_lag == 1:
        raise ValueError(
            f"{format_argument('serial', True)} with cluster_level requires three or more rows in "
            "most clusters, to tell serial dependence from a cluster's mean; the median is 2."
        )
    if serial or (min_lag > 1 and _has_serial_dependence(scores, observations, layout)):
        return min_lag
    return 1


def compute_variogram(values: np.ndarray, layout: ClusterLayout, lag: int) -> np.ndarray:
    """Return half of each column's mean squared difference at `lag`, or NaN if it has none."""
    later_indices = np.flatnonzero(layout.positions >= lag)
    squares = (values[later_indices] - values[later_indices - lag]) ** 2
    counts = np.sum(~np.isnan(squares), axis=0)
    return np.nansum(squares, axis=0) / np.where(counts > 0, 2 * counts, np.nan)


def _has_serial_dependence(
    scores: np.ndarray, observations: Observations, layout: ClusterLayout
) -> bool:
    """Compare the products of adjacent rows with their mean over permutations within clusters.

    Each entry of the lag-1 covariance is tested, and so is its trace.
    """
    n, p = scores.shape
    require_matrix_memory(p, 48, "The test for serial dependence within clusters")
    layout = layout._replace(row_weights=np.ones(n), cluster_weights=np.ones(len(layout.sizes)))
    values = compute_residuals(scores, np.ones((n, 1)), True).get_unweighted_scores()[layout.order]
    sort_keys = _find_sort_keys(observations.values[layout.order], layout)
    regressors = np.hstack([observations.regressors[layout.order, 1:], sort_keys])
    values, _ = remove_within_effects(values, regressors, layout)
    deviations = np.nan_to_num(layout.subtract_means(values))
    variances = np.mean(deviations**2, axis=0)
    deviations /= np.sqrt(np.where(variances > _MIN_RESIDUAL_VARIANCE, variances, np.inf))

    later_indices = np.flatnonzero(layout.positions > 0)
    later = deviations[later_indices]
    earlier = deviations[later_indices - 1]
    cross_products = later.T @ earlier
    expected = -compute_gram_matrix(deviations / np.sqrt(layout.sizes[layout.codes, None]))
    excess = (cross_products + cross_products.T) / 2 - expected
    square_sums = (later**2).T @ earlier**2
    entry_variances = (square_sums + square_sums.T) / 4 + compute_gram_matrix(later * earlier) / 2
    entry_z = np.abs(excess) / np.sqrt(np.maximum(entry_variances, 1e-300))
    row_products = np.einsum("ij,ij->i", later, earlier)
    trace_z = abs(excess.trace()) / math.sqrt(max(row_products @ row_products, 1e-300))
    entry_count = p * (p + 1) / 2
    return bool(
        trace_z > -ndtri(_TEST_LEVEL / 4) or entry_z.max() > -ndtri(_TEST_LEVEL / 4 / entry_count)
    )


def _find_sort_keys(values: np.ndarray, layout: ClusterLayout) -> np.ndarray:
    """Return the columns, and the row total, that are monotone within every cluster.

    Sorting by one makes adjacent rows alike, but only through that key.
    """
    candidates = np.column_stack([values, values.sum(axis=1)])
    steps = np.diff(candidates, axis=0)[layout.positions[1:] > 0]
    keys = candidates[:, (steps > 0).any(axis=0) != (steps < 0).any(axis=0)]
    return np.nan_to_num(layout.subtract_means(keys))
