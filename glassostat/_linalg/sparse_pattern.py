"""The sparsity pattern of a symmetric matrix, on which matrices are stored as vectors."""

import numpy as np
from scipy.sparse import csr_array

from .._kernels.sparse_ldl import compute_sandwich_product
from .sparse_factor import SparseFactor


class SymmetricPattern:
    """Both triangles of `pairs`, shape (2, pair_count), and the diagonal, in row-major order.

    A vector of values in that order has the Frobenius norm of its matrix. `factor` factorises one.
    """

    def __init__(self, pairs: np.ndarray, p: int) -> None:
        rows, columns = np.hstack([pairs, pairs[::-1], np.tile(np.arange(p), (2, 1))])
        self._order = np.argsort(rows * p + columns)
        self.size = p
        self.rows = rows[self._order]
        self.columns = columns[self._order]
        self.row_starts = self.rows.searchsorted(np.arange(p + 1))
        self.is_diagonal = self.rows == self.columns
        self.factor = SparseFactor(self.rows, self.columns, p)
        self._transpose_order = np.argsort(self.columns * p + self.rows)

    def flatten(self, pair_values: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
        """Return the vector of a matrix with `pair_values` at the pairs."""
        return np.r_[pair_values, pair_values, diagonal][self._order]

    def to_sparse(self, values: np.ndarray) -> csr_array:
        """Return the vector `values` as a SciPy sparse array."""
        return csr_array((values, self.columns, self.row_starts), (self.size, self.size))

    def multiply_sandwich(self, outer_values: np.ndarray, middle_values: np.ndarray) -> np.ndarray:
        """Return A·B·A on the pattern, exactly symmetric, for A and B given as vectors."""
        product = np.empty(len(outer_values))
        pattern = (self.row_starts, self.columns)
        compute_sandwich_product(pattern, outer_values, middle_values, product)
        return (product + product[self._transpose_order]) / 2
