"""Validated observations, without their labels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .design import SamplingDesign
from .regressors import Regressors


class Observations(NamedTuple):
    """The data matrix, its regressors and its sampling design.

    `values` has shape (n, p), with NaN for missing values. `regressors` has n rows, and columns
    for the intercept and the covariates.
    """

    values: np.ndarray
    regressors: Regressors
    design: SamplingDesign

    @classmethod
    def from_independent_rows(cls, values: np.ndarray, regressors: Regressors) -> Observations:
        """Build observations in which each row is a sampling unit."""
        n = len(values)
        return cls(values, regressors, SamplingDesign(np.arange(n), n))

    @property
    def weights(self) -> np.ndarray | None:
        """The row weights, scaled to a mean of 1, or None if the design is unweighted."""
        if self.design.weights is None:
            return None
        weights = self.design.weights[self.design.row_indices]
        return weights / weights.mean()

    def select_rows(self, row_indices: np.ndarray) -> Observations:
        """Return the rows at `row_indices`, which may also be a boolean mask."""
        indices = np.asarray(row_indices)
        if indices.dtype == bool:
            indices = np.flatnonzero(indices)
        return Observations(
            self.values.take(indices, axis=0),  # twice as fast as indexing
            self.regressors.take(indices, axis=0),
            self.design.select_rows(indices),
        )
