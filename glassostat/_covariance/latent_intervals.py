"""The intervals in which the latent Gaussian values behind tied and missing observations lie."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from .._data.observations import Observations
from .polychoric import compute_normal_density
from .ranks import compute_normal_scores, compute_ranks

_MAX_BOUND = 30.0  # in standard deviations; the tail probability beyond it would underflow
_MIN_TRUNCATED_VARIANCE = 1e-7  # a smaller one is lost to cancellation


class LatentIntervals(NamedTuple):
    """Each latent value's bounds, which are equal if it is known, and its `start`; shape (n, p)."""

    lower: np.ndarray
    upper: np.ndarray
    start: np.ndarray

    @classmethod
    def from_scores(cls, scores: np.ndarray) -> LatentIntervals:
        """Treat the scores as known, except that missing ones are unbounded."""
        is_missing = np.isnan(scores)
        lower = np.where(is_missing, -np.inf, scores)
        upper = np.where(is_missing, np.inf, scores)
        means = np.nansum(scores, axis=0) / np.maximum(np.sum(~is_missing, axis=0), 1)
        return cls(lower, upper, np.where(is_missing, means, scores))

    @classmethod
    def from_ranks(cls, observations: Observations) -> LatentIntervals:
        """Use the normal scores, and bound a tied value by Φ⁻¹F(x−) and Φ⁻¹F(x)."""
        values = observations.values
        intervals = cls.from_scores(compute_normal_scores(values, observations.weights))
        weights = np.ones(len(values)) if observations.weights is None else observations.weights
        for j, ranks in enumerate(compute_ranks(values, ties="dense").T):
            rows = np.flatnonzero(~np.isnan(ranks))
            codes = ranks[rows].astype(int) - 1
            thresholds = compute_thresholds(codes, weights[rows])
            is_tied = np.bincount(codes)[codes] > 1
            intervals.lower[rows[is_tied], j] = thresholds[codes[is_tied]]
            intervals.upper[rows[is_tied], j] = thresholds[codes[is_tied] + 1]
        return intervals


def compute_thresholds(codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the normal quantiles, from −∞ to ∞, that bound the levels with `codes` from 0."""
    cumulative_weights = np.bincount(codes + 1, weights, minlength=1).cumsum()
    return ndtri(cumulative_weights / cumulative_weights[-1])


def compute_interval_probability(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Return Φ(upper) − Φ(lower), computed in the nearer tail to avoid cancellation."""
    sign = np.where(lower > 0, -1, 1)
    return np.maximum(sign * (ndtr(sign * upper) - ndtr(sign * lower)), 1e-300)


def compute_truncated_moments(
    lower: np.ndarray, upper: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the variance of a standard normal variable within each interval."""
    lower = np.clip(lower, -_MAX_BOUND - 1, _MAX_BOUND)
    upper = np.clip(upper, -_MAX_BOUND, _MAX_BOUND + 1)
    probabilities = compute_interval_probability(lower, upper)
    lower_density = compute_normal_density(lower) / probabilities
    upper_density = compute_normal_density(upper) / probabilities
    means = lower_density - upper_density
    variances = 1 + lower * lower_density - upper * upper_density - means**2
    return means, np.clip(variances, _MIN_TRUNCATED_VARIANCE, 1)
