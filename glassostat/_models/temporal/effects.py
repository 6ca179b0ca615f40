"""The estimates of all lagged effects, each adjusted for all the others."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from ..._linalg.guarded import compute_gram_matrix, invert_matrix
from .lagged_rows import LaggedRows

_MIN_PVALUE = 1e-300  # its normal quantile is finite
_MIN_LEVERAGE_COMPLEMENT = 1e-6  # a predictor that is nonzero in one row fits it exactly


class Effects(NamedTuple):
    """Estimates, with standard errors that have `df` degrees of freedom, all of one shape."""

    estimates: np.ndarray
    std_errors: np.ndarray
    df: np.ndarray

    def compute_pvalues(self) -> np.ndarray:
        """Test that each effect is 0."""
        return 2 * stdtr(self.df, -np.abs(self.estimates) / self.std_errors)

    def compute_z(self) -> np.ndarray:
        """Return the normal deviates that have the same p-values and signs."""
        return -np.sign(self.estimates) * ndtri(np.maximum(self.compute_pvalues(), _MIN_PVALUE) / 2)

    def compute_half_widths(self, level: float) -> np.ndarray:
        """Return half the width of each confidence interval."""
        return stdtrit(self.df, (1 + level) / 2) * self.std_errors

    def subtract(self, other: Effects) -> Effects:
        """Return the differences from independent estimates, with Welch's degrees of freedom."""
        variances = self.std_errors**2 + other.std_errors**2
        df = variances**2 / (self.std_errors**4 / self.df + other.std_errors**4 / other.df)
        return Effects(self.estimates - other.estimates, np.sqrt(variances), df)


def estimate_series_effects(rows: LaggedRows) -> Effects:
    """Return least squares estimates, with the larger of the Gaussian and the HC2 variance.

    The innovations are uncorrelated with the past, so no variance needs autocovariances.
    """
    predictors = rows.predictors
    inverse_gram = invert_matrix(compute_gram_matrix(predictors))
    influences = predictors @ inverse_gram
    estimates = influences.T @ rows.outcomes
    squares = (rows.outcomes - predictors @ estimates) ** 2
    df = rows.df.sum() - len(estimates)
    leverages = np.einsum("ij,ij->i", influences, predictors) + np.sum(rows.basis**2, axis=1)
    squares_per_df = squares / np.maximum(1 - leverages, _MIN_LEVERAGE_COMPLEMENT)[:, None]
    variances = np.maximum(
        np.outer(inverse_gram.diagonal(), squares.sum(axis=0) / df),
        (influences**2).T @ squares_per_df,
    )
    return Effects(estimates, np.sqrt(variances), np.full(estimates.shape, df))


def mark_autoregressions(shape: tuple[int, ...]) -> np.ndarray:
    """Return a mask of the effects of a variable on itself, for coefficients of `shape` (k, p)."""
    k, p = shape
    return np.tile(np.eye(p, dtype=bool), (k // p, 1))
