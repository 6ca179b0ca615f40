"""Weighted least squares, which absorbs a factor by subtracting the means of its levels."""

import numpy as np
from scipy.sparse import csr_array

from .._data.regressors import FactorRegressors, Regressors


def scale_by_root_weights(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Multiply each row by √weight, so that cross-products of the result are weighted."""
    return values if weights is None else values * np.sqrt(weights)[:, None]


class LeastSquares:
    """The regression of any columns on `regressors`, whose numerical rank is `rank`.

    The columns must have been multiplied by √weight. A weight of 0 excludes a row. A factor costs
    one pass over the rows, whatever its number of levels.
    """

    def __init__(self, regressors: Regressors, weights: np.ndarray | None) -> None:
        self._regressors = regressors
        self._weights = weights
        columns = regressors if isinstance(regressors, np.ndarray) else regressors.other_columns
        self._columns = centered = scale_by_root_weights(columns, weights)
        self._level_leverages: np.ndarray | float = 0.0
        self.rank = 0
        if isinstance(regressors, FactorRegressors):
            n = len(regressors)
            codes = regressors.level_codes
            row_weights = np.ones(n) if weights is None else weights
            totals = np.bincount(codes, row_weights, regressors.levels.stop)
            entries = np.sqrt(row_weights) / np.maximum(totals[codes], 1e-300)
            self._averaging = csr_array((entries, (codes, np.arange(n))), (len(totals), n))
            self._is_occupied = totals > 0
            self._level_leverages = entries * np.sqrt(row_weights)
            self.rank = int(self._is_occupied.sum())
            means = self._averaging @ self._columns
            centered = self._columns - scale_by_root_weights(means[codes], weights)

        # Centring leaves only rounding error of a column that the levels determine, so the
        # tolerance is relative to the columns as they were.
        tolerance = np.finfo(float).eps * max(regressors.shape) * np.linalg.norm(self._columns)
        left, singular_values, right = np.linalg.svd(centered, full_matrices=False)
        slope_rank = int(np.sum(singular_values > tolerance))
        self._basis = left[:, :slope_rank]
        self._to_slopes = right[:slope_rank].T / singular_values[:slope_rank]
        self.rank += slope_rank

    def compute_coefficients(self, values: np.ndarray) -> np.ndarray:
        """Return the coefficients, shape (q, p). A level without rows has a coefficient of 0."""
        slopes = self._to_slopes @ (self._basis.T.astype(values.dtype, copy=False) @ values)
        regressors = self._regressors
        if isinstance(regressors, np.ndarray):
            return slopes
        effects = self._averaging @ values - (self._averaging @ self._columns) @ slopes
        if regressors.levels.start:  # the intercept is the effect of level 0
            baseline = effects[0]
            if not self._is_occupied[0]:  # then it minimises the norm of the coefficients
                baseline = effects.sum(axis=0) / (self._is_occupied.sum() + 1)
            slopes[0] += baseline
            effects = (effects - baseline * self._is_occupied[:, None])[1:]
        return regressors.merge_terms(slopes, effects)

    def subtract_fit(self, values: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Return the weighted residuals from any `coefficients`, in the precision of `values`."""
        if isinstance(self._regressors, FactorRegressors):
            fitted = scale_by_root_weights(self._regressors @ coefficients, self._weights)
            return np.subtract(values, fitted, dtype=values.dtype)
        fitted = np.dot(self._columns.astype(values.dtype), coefficients.astype(values.dtype))
        return np.subtract(values, fitted, out=fitted)

    def compute_leverages(self) -> np.ndarray:
        """Return the diagonal of the hat matrix."""
        return self._level_leverages + np.einsum("ij,ij->i", self._basis, self._basis)
