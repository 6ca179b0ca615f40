"""Expectation propagation over the intervals of tied values, under a given precision matrix.

A row's likelihood is a Gaussian integral over a box. Each interval is replaced by a Gaussian site,
chosen so that the value's mean and variance are right given its cavity, which is its distribution
given the rest of the row.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._linalg.dense import compute_logdet
from .imputation import Imputation, Sites, impute_missing_values
from .latent_intervals import (
    LatentIntervals,
    compute_interval_probability,
    compute_truncated_moments,
)

_MIN_CAVITY_PRECISION = 1e-3  # it is a difference, and at least 1 without rounding error
# The log probability is stationary at the fixed point, so a few damped sweeps are enough.
_SCORING_SWEEP_COUNT = 12
_DAMPING = 0.3


class Cavities(NamedTuple):
    """The mean and the log standard deviation of each tied value, given the rest of its row."""

    means: np.ndarray
    log_deviations: np.ndarray


class TiedValues:
    """The latent values of some rows: known, missing, or tied and within `lower` and `upper`.

    `indices` are the flat indices of the tied values, and `columns` their columns.
    """

    def __init__(self, intervals: LatentIntervals) -> None:
        lower = np.ascontiguousarray(intervals.lower)
        upper = np.ascontiguousarray(intervals.upper)
        self.is_unknown = lower < upper
        self.is_missing = np.isinf(lower) & np.isinf(upper)
        self.known_values = np.where(self.is_unknown, 0, lower)
        self.indices = np.flatnonzero(self.is_unknown & ~self.is_missing)
        self.rows, self.columns = np.divmod(self.indices, lower.shape[1])
        self.lower = lower.take(self.indices)
        self.upper = upper.take(self.indices)

    def match_sites(self, cavities: Cavities, lower: np.ndarray, upper: np.ndarray) -> Sites:
        """Return the sites that give each cavity the moments of its truncation."""
        deviations = np.exp(cavities.log_deviations)
        means, variances = compute_truncated_moments(
            (lower - cavities.means) / deviations, (upper - cavities.means) / deviations
        )
        precisions = (1 / variances - 1) / deviations**2
        shifts = cavities.means * precisions + means / (variances * deviations)
        sites = Sites(np.zeros(self.known_values.shape), np.zeros(self.known_values.shape))
        sites.precisions.put(self.indices, precisions)
        sites.shifts.put(self.indices, shifts)
        return sites

    def compute_cavities(self, means: np.ndarray, imputation: Imputation, sites: Sites) -> Cavities:
        """Divide each tied value's posterior by its site."""
        marginal_precisions = 1 / imputation.variances.take(self.indices)
        precisions = marginal_precisions - sites.precisions.take(self.indices)
        precisions = np.maximum(precisions, _MIN_CAVITY_PRECISION)
        shifts = means.take(self.indices) * marginal_precisions - sites.shifts.take(self.indices)
        return Cavities(shifts / precisions, -np.log(precisions) / 2)

    def compute_log_likelihoods(self, precision: np.ndarray) -> np.ndarray:
        """Return each row's log density of its known values, times the probability of its ties."""
        n = len(self.known_values)
        cavities = Cavities(*np.zeros((2, len(self.indices))))
        for _ in range(_SCORING_SWEEP_COUNT if len(self.indices) else 1):
            previous = cavities
            sites = self.match_sites(previous, self.lower, self.upper)
            means = self.known_values.copy()
            imputation = impute_missing_values(means, self.is_unknown, precision, None, sites)
            updated = self.compute_cavities(means, imputation, sites)
            cavities = Cavities(
                *(_DAMPING * np.array(previous) + (1 - _DAMPING) * np.array(updated))
            )

        known_counts = np.sum(~self.is_unknown, axis=1)
        log_likelihoods = compute_logdet(precision) - imputation.logdets
        log_likelihoods += np.sum(sites.shifts * means - (means @ precision) * self.known_values, 1)
        log_likelihoods -= known_counts * math.log(2 * math.pi)
        # Each site is scaled so that it has the interval's probability under the cavity.
        deviations = np.exp(updated.log_deviations)
        probabilities = compute_interval_probability(
            (self.lower - updated.means) / deviations, (self.upper - updated.means) / deviations
        )
        variances = imputation.variances.take(self.indices)
        site_terms = 2 * np.log(probabilities * deviations) - np.log(variances)
        site_terms += (updated.means / deviations) ** 2 - means.take(self.indices) ** 2 / variances
        return (log_likelihoods + np.bincount(self.rows, site_terms, n)) / 2
