"""Conditional distributions of missing values, and random draws, for a Gaussian with sparse Θ."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._utils.memory import require_memory

_ENTRY_BATCH_SIZE = 2**21  # bounds the memory of one linear system
_BYTES_PER_ENTRY = 40  # a sparse entry's value and indices, with their temporary copies
_SAMPLE_ARRAY_COUNT = 8  # of shape (n, p), held at once while draws are mapped to the data's units


class ConditionalDistribution:
    """The distribution of each row's missing values given its observed values.

    `scores` are standardised rows, shape (n, p), with NaN for missing values. All the missing
    values are the unknowns of one sparse block-diagonal system. A row's block is the submatrix of
    Θ for its missing variables.

    Attributes
    ----------
    imputed_scores : ndarray of shape (n, p)
        The scores, with each missing value replaced by its conditional mean.
    missing_logdets : ndarray of shape (n,)
        The log-determinant of each row's block.
    """

    def __init__(self, theta: csr_array, scores: np.ndarray) -> None:
        self._theta = theta
        self._is_missing = np.isnan(scores)
        self._missing_rows, missing_columns = np.nonzero(self._is_missing)
        self.imputed_scores = np.nan_to_num(scores)
        self.missing_logdets: np.ndarray = np.zeros(len(scores))
        if len(missing_columns):
            _require_entries(np.diff(theta.indptr)[missing_columns].sum())
            self._theta_rows = theta[missing_columns]  # one row of Θ per missing value
            self._factor = _factorize_ldl(self._build_system())
            right_hand_side = self._multiply_by_precision()[self._is_missing]
            self.imputed_scores[self._is_missing] = -self._factor.solve(right_hand_side)
            pivots = self._factor.U.diagonal()[self._factor.perm_c]
            self.missing_logdets = np.bincount(self._missing_rows, np.log(pivots), len(scores))

    @classmethod
    def iter_batches(
        cls, theta: csr_array, scores: np.ndarray
    ) -> Iterator[ConditionalDistribution]:
        """Yield the distributions of consecutive batches of rows, to bound the memory."""
        is_missing = np.isnan(scores)
        entry_counts = _count_regression_entries(theta, is_missing)
        batch_starts = np.flatnonzero(np.diff(np.cumsum(entry_counts) // _ENTRY_BATCH_SIZE)) + 1
        for batch in np.split(scores, batch_starts):
            yield cls(theta, batch)

    def compute_squared_distances(self) -> np.ndarray:
        """Return each row's squared Mahalanobis distance, over its observed values."""
        return np.einsum("ij,ij->i", self.imputed_scores, self._multiply_by_precision())

    def compute_standard_deviations(self) -> np.ndarray:
        """Return each missing value's conditional standard deviation, and 0 for observed values."""
        deviations = np.zeros(self.imputed_scores.shape)
        if len(self._missing_rows):
            deviations[self._is_missing] = np.sqrt(self._compute_missing_covariance().diagonal())
        return deviations

    def compute_fitted_values(self) -> np.ndarray:
        """Return each entry's conditional mean given the other observed values in its row."""
        return self.imputed_scores - self._multiply_by_precision() / self._compute_precisions()

    def compute_standardized_residuals(self) -> np.ndarray:
        """Return each residual over its conditional standard deviation; NaN for missing values."""
        residuals = self._multiply_by_precision() / np.sqrt(self._compute_precisions())
        return np.where(self._is_missing, np.nan, residuals)

    def _compute_precisions(self) -> np.ndarray:
        """Return each entry's inverse variance given the other observed values in its row."""
        n = len(self.imputed_scores)
        missing_count = len(self._missing_rows)
        diagonals = np.tile(self._theta.diagonal(), (n, 1))
        if missing_count:  # the precision of a row's observed values is a Schur complement of Θ
            _require_entries(_count_regression_entries(self._theta, self._is_missing).sum())
            row_membership = csr_array(
                (np.ones(missing_count), (self._missing_rows, np.arange(missing_count))),
                shape=(n, missing_count),
            )
            diagonals -= (
                row_membership
                @ (self._theta_rows * (self._compute_missing_covariance() @ self._theta_rows))
            ).toarray()
        diagonals[self._is_missing] = np.inf  # so that a missing value keeps its conditional mean
        return diagonals

    def _build_system(self) -> csr_array:
        """Return the block-diagonal matrix, with one row and column per missing value."""
        missing_count = len(self._missing_rows)
        unknown_indices = np.full(self._is_missing.shape, -1, np.int32)
        unknown_indices[self._is_missing] = np.arange(missing_count)
        entries = self._theta_rows.tocoo()
        column_indices = unknown_indices[self._missing_rows[entries.row], entries.col]
        is_in_block = column_indices >= 0
        coordinates = (entries.row[is_in_block].astype(np.int32), column_indices[is_in_block])
        return csr_array(
            (entries.data[is_in_block], coordinates), shape=(missing_count, missing_count)
        )

    def _multiply_by_precision(self) -> np.ndarray:
        """Return the imputed scores times Θ, shape (n, p)."""
        return (self._theta @ self.imputed_scores.T).T

    def _compute_missing_covariance(self) -> csr_array:
        """Invert the system. Its blocks are independent, so one solve gives a column of each."""
        missing_count = len(self._missing_rows)
        block_sizes = self._is_missing.sum(axis=1)
        block_starts = (np.cumsum(block_sizes) - block_sizes)[self._missing_rows]
        offsets = np.arange(block_sizes.max())
        _require_entries(missing_count * len(offsets))
        column_indices = block_starts[:, None] + offsets
        inverse_entries = self._factor.solve(
            (column_indices == np.arange(missing_count)[:, None]).astype(float)
        )
        is_in_block = offsets < block_sizes[self._missing_rows, None]
        coordinates = (np.nonzero(is_in_block)[0], column_indices[is_in_block])
        return csr_array(
            (inverse_entries[is_in_block], coordinates), shape=(missing_count, missing_count)
        )


def draw_gaussian_rows(theta: csr_array, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw n rows with covariance Θ⁻¹, by solving Θx = y for draws y with covariance Θ."""
    p = theta.shape[0]
    require_memory(
        8 * _SAMPLE_ARRAY_COUNT * n * p, f"A sample of {n:,} rows of {p:,} variables", "Reduce n."
    )
    factor = _factorize_ldl(theta)
    innovations = rng.standard_normal((n, p)) * np.sqrt(factor.U.diagonal())
    return factor.solve((factor.L @ innovations.T)[factor.perm_r]).T


def _count_regression_entries(theta: csr_array, is_missing: np.ndarray) -> np.ndarray:
    """Bound, for each row, the non-zero coefficients of its missing values on their neighbours."""
    neighbor_counts = np.minimum(is_missing @ np.diff(theta.indptr), theta.shape[0])
    return is_missing.sum(axis=1) * neighbor_counts


def _require_entries(entry_count: int) -> None:
    require_memory(
        _BYTES_PER_ENTRY * int(entry_count),
        "The conditional distribution of the missing values",
        "Pass rows with fewer missing values.",
    )


def _factorize_ldl(matrix: csr_array) -> Any:
    """Factorise a positive definite matrix as L·D·Lᵀ, with a fill-reducing ordering."""
    from scipy.sparse.linalg import splu

    options = {"SymmetricMode": True}
    try:
        return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)
    except RuntimeError as error:  # how SuperLU reports a zero pivot
        raise np.linalg.LinAlgError("The precision matrix is numerically singular.") from error
