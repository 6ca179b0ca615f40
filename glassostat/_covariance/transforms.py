"""Fitted, column-wise transforms from the data's units to the scale on which S is estimated."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .knots import TIE_TOL, Knots, fit_knots


class Transform(ABC):
    """An increasing function of each column. Arrays have shape (n, p), and NaN stays NaN.

    No method may overwrite its argument.
    """

    @abstractmethod
    def apply(self, values: np.ndarray) -> np.ndarray:
        """Transform values that are in the data's units."""

    @abstractmethod
    def invert(self, transformed: np.ndarray) -> np.ndarray:
        """Return transformed values to the data's units."""

    @abstractmethod
    def compute_log_jacobian(self, values: np.ndarray) -> np.ndarray | float:
        """Return the log derivative of `apply` at each value, which a log density must add."""

    def draw_values(self, transformed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return transformed values to the data's units, with any noise of their measurement."""
        return self.invert(transformed)

    def clip_outliers(self, transformed: np.ndarray) -> np.ndarray:
        """Bound the transformed values, if the method bounds the influence of an outlier on S."""
        return transformed


@dataclass(frozen=True)
class IdentityTransform(Transform):
    """The transform of a method that uses the values as they are."""

    def apply(self, values: np.ndarray) -> np.ndarray:
        return values

    def invert(self, transformed: np.ndarray) -> np.ndarray:
        return transformed

    def compute_log_jacobian(self, values: np.ndarray) -> float:
        return 0.0


@dataclass(frozen=True, eq=False)
class NormalScoreTransform(Transform):
    """A piecewise-linear map from each column's values to its normal scores, with linear tails.

    `apply` is strictly increasing on the whole real line, so it defines a density. `invert` is its
    inverse, except that it restores point masses, keeps to the column's support, and rounds the
    columns marked in `is_integer`, of shape (p,).
    """

    knots: Knots
    is_integer: np.ndarray

    @classmethod
    def from_values(cls, values: np.ndarray, weights: np.ndarray | None) -> NormalScoreTransform:
        """Fit the transform to `values`, of shape (n, p), with optional row weights."""
        is_integer = np.all((values == np.rint(values)) | np.isnan(values), axis=0)
        return cls(fit_knots(values, weights), is_integer)

    def apply(self, values: np.ndarray) -> np.ndarray:
        knots = self.knots
        return _interpolate_columns(values, knots.values, knots.scores, 1 / knots.tail_scales)

    def invert(self, transformed: np.ndarray) -> np.ndarray:
        knots = self.knots
        scores = np.repeat(knots.lower_scores, 2, axis=0)
        scores[1::2] = knots.upper_scores
        values = _interpolate_columns(
            transformed, scores, np.repeat(knots.values, 2, axis=0), knots.tail_scales
        )
        lower_bounds, upper_bounds = knots.value_bounds
        lower_bounds = np.where(self.is_integer, np.ceil(lower_bounds), lower_bounds)
        values = np.clip(values, lower_bounds, upper_bounds)
        return np.rint(values, out=values, where=self.is_integer)

    def compute_log_jacobian(self, values: np.ndarray) -> np.ndarray:
        """At a knot, where tied values lie, return the mean of its two sides' log derivatives."""
        knots = self.knots
        lower_scales, upper_scales = knots.tail_scales
        scales = np.diff(knots.values, axis=0) / np.diff(knots.scores, axis=0)
        scales = np.vstack([lower_scales, scales, upper_scales])
        log_slopes = -np.log(np.where(np.isnan(scales), upper_scales, scales))
        tolerances = TIE_TOL * np.nanmin(scales, axis=0)
        left, right = (
            np.take_along_axis(log_slopes, _count_knots(knots.values, values + offsets), axis=0)
            for offsets in (-tolerances, tolerances)
        )
        return np.where(np.isnan(values), np.nan, (left + right) / 2)

    def find_score_intervals(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores that each value covers. They are equal unless it is a point mass."""
        knots = self.knots
        tolerances = TIE_TOL * knots.tail_scales.min(axis=0)
        indices = np.maximum(_count_knots(knots.values, values + tolerances) - 1, 0)
        knot_values, lower, upper = (
            np.take_along_axis(array, indices, axis=0)
            for array in (knots.values, knots.lower_scores, knots.upper_scores)
        )
        is_mass = (lower < upper) & (np.abs(values - knot_values) <= tolerances)
        lower[indices == 0] = -np.inf
        upper[indices == np.sum(~np.isnan(knots.values), axis=0) - 1] = np.inf
        scores = self.apply(values)
        return np.where(is_mass, lower, scores), np.where(is_mass, upper, scores)

    def clip_outliers(self, transformed: np.ndarray) -> np.ndarray:
        lower_bounds, upper_bounds = self.knots.score_bounds
        return np.clip(transformed, lower_bounds, upper_bounds)


def _count_knots(knot_x: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Count, for each entry of `x`, the knots of its column that are at most that entry."""
    counts = np.zeros(x.shape, np.int16)
    for knot_row in knot_x:
        counts += knot_row <= x
    return counts


def _interpolate_columns(
    x: np.ndarray, knot_x: np.ndarray, knot_y: np.ndarray, tail_slopes: np.ndarray
) -> np.ndarray:
    """Evaluate each column's piecewise-linear function at `x`, of shape (n, p).

    The knots have shape (k, p), are non-decreasing, and are padded with NaN. The function jumps
    where `knot_x` repeats. `tail_slopes`, of shape (2, p), apply below and above the knots.
    """
    lower_slopes, upper_slopes = tail_slopes
    widths = np.diff(knot_x, axis=0)
    slopes = np.diff(knot_y, axis=0) / np.where(widths == 0, 1, widths)
    slopes = np.vstack([lower_slopes, slopes, upper_slopes])
    slopes = np.where(np.isnan(slopes), upper_slopes, slopes)
    segments = _count_knots(knot_x, x)
    origins = np.maximum(segments - 1, 0)
    y = x - np.take_along_axis(knot_x, origins, axis=0)
    y *= np.take_along_axis(slopes, segments, axis=0)
    y += np.take_along_axis(knot_y, origins, axis=0)
    return y
