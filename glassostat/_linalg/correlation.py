"""A correlation matrix, stored densely or as the standardised data whose Gram matrix it is."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._kernels.matrices import gather_submatrix
from .._utils.memory import require_matrix_memory, require_memory
from .._utils.parallel import track_progress
from .guarded import compute_gram_matrix
from .precision import Precision

MIN_REORDERED_SIZE = 800
"""The variable indices of a smaller block are always in ascending order."""

_ENTRY_BATCH_SIZE = 2**20  # keeps the gathered rows in the cache
_TILE_SIZE = 512  # a tile in single precision fits in the L2 cache
_GRAM_PAIR_DIVISOR = 20  # for more than p² / 20 pairs, BLAS computes all products faster


class Tile(NamedTuple):
    """A rectangle of the matrix, whose entries have an absolute error of at most `max_error`."""

    entries: np.ndarray
    first_row: int
    first_column: int
    max_error: float


class DenseCorrelation(NamedTuple):
    """A correlation matrix that is stored as an array of shape (p, p)."""

    matrix: np.ndarray

    @property
    def size(self) -> int:
        """The number of variables."""
        return len(self.matrix)

    def to_dense(self) -> np.ndarray:
        """Return the matrix itself, which the caller must not modify."""
        return self.matrix

    def extract_block(self, variable_indices: np.ndarray) -> np.ndarray:
        """Return the principal submatrix of `variable_indices`. The caller must not modify it."""
        size = len(variable_indices)
        if size == len(self.matrix) and (
            size < MIN_REORDERED_SIZE or (np.diff(variable_indices) > 0).all()
        ):
            return self.matrix
        require_matrix_memory(size, 8, "A block")
        submatrix = np.empty((size, size))
        gather_submatrix(self.matrix, variable_indices, submatrix)
        return submatrix

    def extract_rectangle(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the submatrix of shape (len(rows), len(columns))."""
        return self.matrix[rows][:, columns]

    def get_entries(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the correlation of each pair (rows[k], columns[k])."""
        return self.matrix[rows, columns]

    def compute_diagonal(self) -> np.ndarray:
        """Return the diagonal, which is 1 unless the matrix holds other moments."""
        return self.matrix.diagonal()

    def compute_row_sums(self) -> np.ndarray:
        """Return the sum of each row, shape (p,)."""
        return self.matrix.sum(axis=1)

    def compute_row_square_sums(self) -> np.ndarray:
        """Return the sum of squares of each row, shape (p,)."""
        return np.einsum("ij,ij->i", self.matrix, self.matrix)

    def multiply(self, columns: np.ndarray) -> np.ndarray:
        """Return the matrix times `columns`."""
        return self.matrix @ columns

    def iter_tiles(self) -> Iterator[Tile]:
        """Yield the whole matrix as one exact tile."""
        yield Tile(self.matrix, 0, 0, 0.0)

    def compute_trace(self, precision: Precision) -> float:
        """Return tr(SΘ)."""
        off_diagonal_term = self.matrix[precision.rows, precision.columns] @ precision.values
        return float(off_diagonal_term + self.matrix.diagonal() @ precision.diagonal)


class FactoredCorrelation(NamedTuple):
    """The matrix `factor @ factor.T`, evaluated on demand. `factor` has one row per variable."""

    factor: np.ndarray

    @property
    def size(self) -> int:
        """The number of variables."""
        return len(self.factor)

    def to_dense(self) -> np.ndarray:
        """Compute the whole matrix, or raise TooLargeError if it does not fit in memory."""
        description = f"The correlation matrix of {self.size:,} variables"
        require_memory(8 * self.size**2, description, "Use fewer columns.")
        return self.extract_block(np.arange(self.size))

    def extract_block(self, variable_indices: np.ndarray) -> np.ndarray:
        """Compute the principal submatrix of `variable_indices`."""
        submatrix = compute_gram_matrix(self.factor[variable_indices].T)
        np.fill_diagonal(submatrix, 1)
        return submatrix

    def extract_rectangle(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Compute the submatrix of shape (len(rows), len(columns))."""
        return self.factor[rows] @ self.factor[columns].T

    def get_entries(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Compute the correlation of each pair (rows[k], columns[k])."""
        return compute_row_products(self.factor, rows, columns)

    def compute_diagonal(self) -> np.ndarray:
        """Return the diagonal, which is 1 unless the matrix holds other moments."""
        return np.einsum("ij,ij->i", self.factor, self.factor)

    def compute_row_sums(self) -> np.ndarray:
        """Return the sum of each row, shape (p,)."""
        return self.factor @ (np.ones(self.size) @ self.factor)

    def compute_row_square_sums(self) -> np.ndarray:
        """Return the sum of squares of each row, shape (p,)."""
        return np.einsum("ij,ij->i", self.factor @ compute_gram_matrix(self.factor), self.factor)

    def multiply(self, columns: np.ndarray) -> np.ndarray:
        """Return the matrix times `columns`."""
        return self.factor @ (self.factor.T @ columns)

    def iter_tiles(self) -> Iterator[Tile]:
        """Yield tiles that cover the upper triangle, in single precision for twice the speed."""
        factor = self.factor.astype(np.float32)
        max_error = (factor.shape[1] + 2) * float(np.finfo(np.float32).eps)
        for first_row in track_progress(range(0, self.size, _TILE_SIZE), "Correlations"):
            row_factor = factor[first_row : first_row + _TILE_SIZE]
            for first_column in range(first_row, self.size, _TILE_SIZE):
                column_factor = factor[first_column : first_column + _TILE_SIZE]
                yield Tile(row_factor @ column_factor.T, first_row, first_column, max_error)

    def compute_trace(self, precision: Precision) -> float:
        """Return tr(SΘ)."""
        return float(np.vdot(self.factor, precision.to_sparse() @ self.factor))


Correlation = DenseCorrelation | FactoredCorrelation


def compute_row_products(matrix: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """Return the inner product of each pair of rows matrix[i[k]] and matrix[j[k]]."""
    pair_count = len(i)
    if pair_count > len(matrix) ** 2 / _GRAM_PAIR_DIVISOR:
        return compute_gram_matrix(matrix.T)[i, j]
    batch_count = 1 + pair_count * matrix.shape[1] // _ENTRY_BATCH_SIZE
    batches = np.array_split(np.arange(pair_count), batch_count)
    return np.concatenate(
        [np.einsum("ij,ij->i", matrix[i[batch]], matrix[j[batch]]) for batch in batches]
    )
