"""Pairs of ordinal columns whose latent correlation the data bound on one side only."""

import numpy as np

from .._covariance.methods import Polychoric
from .._models.estimator_input import EstimatorInput


def find_monotone_pairs(estimator_input: EstimatorInput) -> tuple[np.ndarray, np.ndarray]:
    """Return p×p masks of the ordinal pairs with no concordant, and with no discordant, rows.

    The likelihood of such a pair increases up to a latent correlation of −1 or of 1, respectively.
    Its estimate comes from a continuity correction, whose bias no standard error includes.
    """
    p = estimator_input.size
    has_no_concordant = np.zeros((p, p), bool)
    has_no_discordant = np.zeros((p, p), bool)
    method = estimator_input.options.method
    if isinstance(method, Polychoric) and estimator_input.observations:
        item_indices = np.flatnonzero(method.is_ordinal)
        items = estimator_input.observations.values[:, item_indices]
        for index, item in zip(item_indices, items.T, strict=True):
            minima, maxima = _compute_ranges_by_level(item, items)
            is_concordant = np.fmin.accumulate(minima)[:-1] < maxima[1:]
            is_discordant = np.fmax.accumulate(maxima)[:-1] > minima[1:]
            has_no_concordant[index, item_indices] = ~is_concordant.any(axis=0)
            has_no_discordant[index, item_indices] = ~is_discordant.any(axis=0)
    return has_no_concordant, has_no_discordant


def _compute_ranges_by_level(item: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the minima and maxima of `values` at each level of `item`: (n_levels, n_columns)."""
    observed_count = np.count_nonzero(~np.isnan(item))
    order = np.argsort(item)[:observed_count]
    level_starts = np.unique(item[order], return_index=True)[1]
    sorted_values = values[order]
    minima = np.fmin.reduceat(sorted_values, level_starts)
    maxima = np.fmax.reduceat(sorted_values, level_starts)
    return minima, maxima
