"""The logarithm, with what a count model needs to read new rows and to draw them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .counts.reads import compute_read_sizes, is_whole
from .transforms import Transform


@dataclass(frozen=True)
class CountTransform(Transform):
    """The logarithm of the proportions, and a description of the fitted table.

    `log_depth_mean` and `log_depth_std` describe the rows' numbers of reads. `mean_total` is the
    mean of their sums in the data's units.
    """

    is_integer: bool
    has_zeros: bool
    log_depth_mean: float
    log_depth_std: float
    mean_total: float

    @classmethod
    def from_values(cls, values: np.ndarray) -> CountTransform:
        """Describe a table of counts or proportions, of shape (n, p)."""
        is_integer = is_whole(values)
        has_zeros = bool((values == 0).any())
        values = values[(values > 0).any(axis=1)]
        totals = np.nanmean(values, axis=1) * values.shape[1]
        read_sizes = compute_read_sizes(values, is_integer=is_integer, has_zeros=has_zeros)
        log_depths = np.log(totals / read_sizes[:, 0])
        moments = (log_depths.mean(), log_depths.std(), totals.mean())
        return cls(is_integer, has_zeros, *map(float, moments))

    def compute_read_sizes(self, values: np.ndarray) -> np.ndarray:
        """Return the value that one read has in each row, shape (n, 1)."""
        return compute_read_sizes(values, is_integer=self.is_integer, has_zeros=self.has_zeros)

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Return the log proportions, with half a read for a zero."""
        positive = np.where(values == 0, self.compute_read_sizes(values) / 2, values)
        return np.log(positive / np.nansum(positive, axis=1, keepdims=True).clip(1e-300))

    def invert(self, transformed: np.ndarray) -> np.ndarray:
        """Return the composition with these log abundances, at the mean total."""
        abundances = np.exp(transformed - np.fmax.reduce(transformed, axis=1, keepdims=True))
        return self.mean_total * abundances / np.nansum(abundances, axis=1, keepdims=True)

    def compute_log_jacobian(self, values: np.ndarray) -> np.ndarray:
        return -np.log(np.where(values == 0, self.compute_read_sizes(values) / 2, values))

    def draw_values(self, transformed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw a depth for each row, and its reads. They are returned in the data's units."""
        composition = self.invert(transformed)
        if not (self.is_integer or self.has_zeros):
            return composition
        depths = rng.lognormal(self.log_depth_mean, self.log_depth_std, len(composition))
        depths = np.clip(np.rint(depths), 1, 2**53)
        reads = rng.multinomial(depths.astype(np.int64), composition / self.mean_total).astype(
            float
        )
        return reads if self.is_integer else reads * self.mean_total / depths[:, None]
