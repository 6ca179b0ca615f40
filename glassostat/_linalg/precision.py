"""A sparse precision matrix, and the connected components of its graph."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._kernels.matrices import label_components
from .._utils.memory import can_allocate, require_matrix_memory, require_memory
from .dense import invert_positive_definite
from .sparse_factor import SparseFactor

_MAX_DENSE_INVERSE_SIZE = 500  # up to this p, a dense inverse is faster than a sparse factor
_BYTES_PER_ENTRY = 32  # peak memory of converting a nonzero entry to COO format


class Precision(NamedTuple):
    """A sparse symmetric matrix: its diagonal, and its off-diagonal entries in COO format.

    Both triangles are stored, and the entries of one row are contiguous.
    """

    diagonal: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def from_dense(cls, matrix: np.ndarray) -> Precision:
        """Return the diagonal and the nonzero off-diagonal entries of a symmetric matrix."""
        if not can_allocate(_BYTES_PER_ENTRY * matrix.size):  # otherwise the count is not needed
            byte_count = _BYTES_PER_ENTRY * int(np.count_nonzero(matrix))
            require_memory(byte_count, "Listing the edges", "Use fewer columns.")
        rows, columns = np.nonzero(matrix)
        is_off_diagonal = rows != columns
        rows = rows[is_off_diagonal]
        columns = columns[is_off_diagonal]
        return cls(matrix.diagonal().copy(), rows, columns, matrix[rows, columns])

    @classmethod
    def from_pairs(cls, pairs: np.ndarray, p: int) -> Precision:
        """Return the graph of `pairs`, shape (2, pair_count), with zeros as placeholder values."""
        rows, columns = np.hstack([pairs, pairs[::-1]])
        order = rows.argsort(kind="stable")
        return cls(np.ones(p), rows[order], columns[order], np.zeros(len(rows)))

    @property
    def n_edges(self) -> int:
        """The number of pairs with a nonzero entry."""
        return len(self.values) // 2

    def select_entries(self, selection: np.ndarray) -> Precision:
        """Return the matrix with only the off-diagonal entries in a mask or an index array."""
        return Precision(
            self.diagonal, self.rows[selection], self.columns[selection], self.values[selection]
        )

    def drop_weak_edges(self, threshold: float) -> Precision:
        """Return the matrix without the edges whose |partial correlation| is below `threshold`."""
        return self.select_entries(np.abs(self.compute_partial_correlations()) >= threshold)

    def get_upper_triangle(self) -> Precision:
        """Return the diagonal and the entries above it, which list each edge once."""
        return self.select_entries(self.rows < self.columns)

    def get_edge_keys(self) -> np.ndarray:
        """Return the key i·p + j of each edge i < j."""
        return (self.rows * len(self.diagonal) + self.columns)[self.rows < self.columns]

    def compute_partial_correlations(self) -> np.ndarray:
        """Return the partial correlation of each stored off-diagonal entry."""
        sqrt_diagonal = np.sqrt(self.diagonal)
        return -self.values / (sqrt_diagonal[self.rows] * sqrt_diagonal[self.columns])

    def to_data_units(self, scale: np.ndarray) -> Precision:
        """Convert from the correlation scale to variables with standard deviations `scale`."""
        values = self.values / (scale[self.rows] * scale[self.columns])
        return Precision(self.diagonal / scale**2, self.rows, self.columns, values)

    def extract_submatrix(self, variable_indices: np.ndarray) -> Precision:
        """Return the principal submatrix of `variable_indices`, with entries in row-major order."""
        index_map = build_index_map(variable_indices, len(self.diagonal))
        rows = index_map[self.rows]
        columns = index_map[self.columns]
        entry_indices = np.flatnonzero((rows >= 0) & (columns >= 0))
        entry_indices = entry_indices[
            np.argsort(
                rows[entry_indices] * len(variable_indices) + columns[entry_indices], kind="stable"
            )
        ]
        return Precision(
            self.diagonal[variable_indices],
            rows[entry_indices],
            columns[entry_indices],
            self.values[entry_indices],
        )

    def to_dense(self) -> np.ndarray:
        """Return the matrix as an array, or raise TooLargeError if it does not fit in memory."""
        p = len(self.diagonal)
        require_memory(8 * p * p, f"A dense matrix of {p:,} variables", "Use the sparse results.")
        matrix = np.diag(self.diagonal)
        matrix[self.rows, self.columns] = self.values
        return matrix

    def to_sparse(self) -> csr_array:
        """Return the matrix as a SciPy sparse array."""
        p = len(self.diagonal)
        # Before version 1.15, SciPy's graph routines accept only 32-bit indices.
        rows = np.r_[self.rows, :p].astype(np.int32)
        columns = np.r_[self.columns, :p].astype(np.int32)
        return csr_array((np.r_[self.values, self.diagonal], (rows, columns)), shape=(p, p))

    def label_components(self) -> np.ndarray:
        """Label each variable by the smallest index in its connected component."""
        labels = np.empty((1, len(self.diagonal)), np.int64)
        label_components(self.rows, self.columns, labels)
        return labels[0]

    def compute_inverse(self) -> np.ndarray:
        """Return the dense inverse, computed one connected component at a time."""
        require_matrix_memory(len(self.diagonal), 16, "The covariance matrix")
        labels = self.label_components()
        inverse = self.to_dense()
        if not labels.any():  # there is one component
            return invert_positive_definite(inverse)
        np.fill_diagonal(inverse, 1 / self.diagonal)
        for variable_indices in list_components(labels):
            inverse[np.ix_(variable_indices, variable_indices)] = invert_positive_definite(
                self.extract_submatrix(variable_indices).to_dense()
            )
        return inverse

    def compute_inverse_on_graph(self) -> Precision:
        """Return the entries of the inverse on this matrix's sparsity pattern."""
        p = len(self.diagonal)
        if p <= _MAX_DENSE_INVERSE_SIZE:
            inverse = invert_positive_definite(self.to_dense())
            return self._replace(
                diagonal=inverse.diagonal(), values=inverse[self.rows, self.columns]
            )
        factor = SparseFactor(np.r_[:p, self.rows], np.r_[:p, self.columns], p)
        factor.factorize(np.r_[self.diagonal, self.values])
        diagonal, values = np.split(factor.compute_selected_inverse(), [p])
        return self._replace(diagonal=diagonal, values=values)


def build_index_map(variable_indices: np.ndarray, p: int) -> np.ndarray:
    """Map each of p variables to its index in `variable_indices`, or to −1 if it is absent."""
    index_map = np.full(p, -1)
    index_map[variable_indices] = np.arange(len(variable_indices))
    return index_map


def list_components(labels: np.ndarray) -> list[np.ndarray]:
    """Return the variable indices of each component of at least two variables, largest first."""
    component_sizes = np.bincount(labels)[labels]
    connected_count = np.count_nonzero(component_sizes > 1)
    order = np.lexsort((labels, -component_sizes))[:connected_count]
    if connected_count == 0:
        return []
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
