"""The covariance that distant rows of a subject share apart from its mean, under the fitted model.

The between-subject covariance is the mean product of such rows. In a short series they are still
dependent, and a subject's trends make them deviate in opposite directions.
"""

import numpy as np

from ..._covariance.levels.layout import ClusterLayout
from ..._covariance.levels.residuals import compute_between_weights
from ..._data.timeline import MAX_GAP, Timeline
from .autoregression import Autoregression
from .dynamics import compute_autocovariances, compute_gap_weights, limit_spectral_radius
from .panel import build_level_basis, center_times


def compute_distant_covariance(
    autoregression: Autoregression, timeline: Timeline, layout: ClusterLayout, *, trend: bool
) -> np.ndarray:
    """Return the (p, p) mean over the pairs that `layout` uses, in the units of the panel."""
    group = autoregression.group
    subject_weights = compute_between_weights(layout)
    subject_weights /= subject_weights.sum()
    row_weights = layout.normalize_pair_weights(subject_weights)
    gap_weights = np.zeros(MAX_GAP + 1)
    for offset in range(layout.min_lags.min(), min(layout.sizes.max(), MAX_GAP + 1)):
        gaps = timeline.positions[offset:] - timeline.positions[:-offset]
        is_related = gaps <= MAX_GAP
        if not is_related.any():
            break
        is_related &= layout.min_lags[layout.codes[offset:]] <= offset
        gap_weights += np.bincount(gaps[is_related], row_weights[offset:][is_related], MAX_GAP + 1)

    covariance = np.zeros(group.covariance.shape)
    if trend:
        times = center_times(timeline)[:, 0]
        time_products = layout.sum_by_cluster(row_weights * times * layout.sum_distant_rows(times))
        square_sums = layout.sum_by_cluster(times**2)
        noise_weights = time_products / np.where(square_sums, square_sums, 1)
        slopes = autoregression.subjects.levels.slopes
        if time_products.any():  # the between estimate removes the common trend itself
            slopes = slopes - time_products @ slopes / time_products.sum()
        covariance += (slopes.T * time_products) @ slopes
        # The fitted slopes also contain noise, whose covariance is subtracted.
        slope_weights = compute_gap_weights(
            timeline, build_level_basis(timeline, trend=True)[:, 1:]
        )
        gap_weights[0] -= noise_weights.sum() / 2
        gap_weights[1 : 1 + slope_weights.shape[1]] -= noise_weights @ slope_weights

    gap_count = np.flatnonzero(gap_weights).max(initial=0) + 1
    coefficients = limit_spectral_radius(group.effects.estimates)
    autocovariances = compute_autocovariances(coefficients, group.covariance, gap_count)
    half = np.tensordot(gap_weights[:gap_count], autocovariances, 1)
    covariance += (half + half.T) * np.outer(group.scale, group.scale)
    return (covariance + covariance.T) / 2
