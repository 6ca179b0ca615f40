"""The nested blocks of a pattern of missing values, such as that of series that start late.

If a row lacks all variables after some point in one order, the likelihood factors into regressions
of later variables on earlier ones, and those values need no imputation (Little and Rubin's monotone
pattern). Imputing them would make EM as slow as their regression extrapolates.
"""

from typing import NamedTuple

import numpy as np

from .._linalg.guarded import compute_pseudoinverse

# A new block starts where this fraction of the rows remains. EM converges quickly with fewer
# imputed rows than that leaves, and each block costs a factorisation in every iteration.
_MAX_NESTED_ROW_FRACTION = 0.85
_RANK_TOL = 1e-10  # a smaller eigenvalue, relative to the largest, leaves a slope unidentified


class MonotonePattern(NamedTuple):
    """Orders of the rows and columns, in which all observed values lie in some leading blocks.

    Block b has the first `row_counts`[b] rows and `column_counts`[b] columns. The former descend,
    and the latter ascend to p.
    """

    row_order: np.ndarray
    column_order: np.ndarray
    row_counts: list[int]
    column_counts: list[int]


def find_monotone_pattern(is_observed: np.ndarray) -> MonotonePattern:
    """Sort the columns by their numbers of observed values, and the rows by their last one."""
    p = is_observed.shape[1]
    column_order = np.argsort(-is_observed.sum(axis=0), kind="stable")
    depths = (p - is_observed[:, column_order[::-1]].argmax(axis=1)) * is_observed.any(axis=1)
    reaching_counts = np.bincount(depths, minlength=p + 1)[::-1].cumsum()[::-1][1:]
    row_counts = [len(depths)]
    column_counts = []
    for column, row_count in enumerate(reaching_counts.tolist()):
        if column and 0 < row_count < _MAX_NESTED_ROW_FRACTION * row_counts[-1]:
            row_counts.append(row_count)
            column_counts.append(column)
    row_order = np.argsort(-np.searchsorted(column_counts, depths), kind="stable")
    return MonotonePattern(row_order, column_order, row_counts, [*column_counts, p])


class Moments(NamedTuple):
    """The covariance of k variables' residuals, and their coefficients of shape (q, k)."""

    covariance: np.ndarray
    coefficients: np.ndarray

    def extend_variables(self, nested: "Moments") -> "Moments":
        """Add the later variables of `nested`, by their regression on these in its own rows."""
        k = len(self.covariance)
        cross_covariance = nested.covariance[:k, k:]
        inverse = compute_pseudoinverse(nested.covariance[:k, :k], _RANK_TOL, hermitian=True)
        slopes = inverse @ cross_covariance
        covariance = np.empty_like(nested.covariance)
        covariance[:k, :k] = self.covariance
        covariance[:k, k:] = self.covariance @ slopes
        covariance[k:, :k] = covariance[:k, k:].T
        covariance[k:, k:] = nested.covariance[k:, k:]
        covariance[k:, k:] += slopes.T @ (covariance[:k, k:] - cross_covariance)
        shifts = (self.coefficients - nested.coefficients[:, :k]) @ slopes
        coefficients = np.hstack([self.coefficients, nested.coefficients[:, k:] + shifts])
        return Moments(covariance, coefficients)
