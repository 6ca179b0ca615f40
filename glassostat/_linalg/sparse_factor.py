"""The LDLᵀ factorisation of a sparse positive definite matrix, with its logdet and inverse.

The leading columns of the factor, its head, are stored in sparse form. The Schur complement of the
other columns, its tail, is dense, and LAPACK factorises it.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from .._kernels.sparse_ldl import (
    build_elimination_tree,
    build_fill_pattern,
    compute_postorder,
    factorize_head,
    invert_head,
    solve_head,
)
from .._utils.memory import can_allocate, require_memory
from .guarded import compute_cholesky_in_place, invert_cholesky_in_place, multiply_symmetric

MIN_SPARSE_SIZE = 6000
"""The number of variables from which matrices are stored, and blocks are solved, in sparse form.

On smaller blocks the dense solver needs little memory, and is more robust to near collinearity.
"""

_SPARSE_FLOP_COST = 3.0  # nanoseconds for a column of the head, per squared entry count
_DENSE_FLOP_COST = 0.02  # nanoseconds for the tail, per cubed size
_BYTES_PER_HEAD_ENTRY = 32  # peak memory, including indices and the inverse
_BYTES_PER_TAIL_ENTRY = 10  # peak memory; the tail is factorised and inverted in place
_MIN_SINGLE_PRECISION_SIZE = 1000  # a smaller tail takes a minor part of the time
_COLUMN_BATCH_SIZE = 128  # limits the memory for the columns of the inverse


class SparseFactor:
    """Factorises matrices of shape (p, p) that have the sparsity pattern (rows, columns).

    The pattern includes both triangles and the diagonal. Values are passed and returned in the
    order of its entries.
    """

    def __init__(self, rows: np.ndarray, columns: np.ndarray, p: int) -> None:
        # `positions` maps each variable to its index in the elimination order.
        positions = _compute_minimum_degree_positions(rows, columns, p)
        parents, column_counts, max_subtree_counts = _analyze_fill(
            _build_lower_pattern(positions[rows], positions[columns], p)
        )
        is_in_tail = _select_tail_columns(column_counts, max_subtree_counts)
        # A postorder keeps each subtree contiguous. Its columns of the inverse have their large
        # entries in the same rows.
        postorder_positions = np.empty(p, np.int64)
        compute_postorder(parents, postorder_positions)
        positions = np.argsort(np.lexsort((postorder_positions, is_in_tail)))[positions]
        head_size = int(np.sum(~is_in_tail))
        tail_size = p - head_size
        self._elimination_order = np.argsort(positions)
        self._head_size = head_size
        self.is_single_precision = False

        head_bytes = _BYTES_PER_HEAD_ENTRY * float(column_counts[~is_in_tail].sum())
        tail_bytes = _BYTES_PER_TAIL_ENTRY * tail_size**2
        operation = f"Factorising {p:,} connected variables"
        require_memory(head_bytes + tail_bytes, operation, "Use a larger penalty.")

        # Each entry is stored at (i, j), with i ≤ j in the elimination order.
        i, j = np.sort([positions[rows], positions[columns]], axis=0)
        lower_pattern = _build_lower_pattern(j, i, p)
        parents, column_counts, _ = _analyze_fill(lower_pattern)
        column_starts = np.r_[0, np.cumsum(column_counts[:head_size])]
        entry_count = column_starts[-1]
        row_indices = np.empty(entry_count, np.int32)
        self._column_pattern = (column_starts, row_indices)
        self._row_pattern = (np.empty(p + 1, np.int64), np.empty(entry_count, np.int32))
        build_fill_pattern(
            lower_pattern, parents, head_size, self._column_pattern, self._row_pattern
        )

        # One buffer holds the head's off-diagonal entries, its pivots and the tail, in that order.
        tail_offset = entry_count + head_size
        self._buffer = np.empty(tail_offset + tail_size**2)
        self._entries, self._pivots, flat_tail = np.split(self._buffer, [entry_count, tail_offset])
        self._tail = flat_tail.reshape(tail_size, tail_size)
        head_keys = np.repeat(np.arange(head_size), column_counts[:head_size]) * p + row_indices
        self._buffer_indices = np.select(
            [i >= head_size, i == j],
            [tail_offset + (i - head_size) * tail_size + j - head_size, entry_count + i],
            default=head_keys.searchsorted(i * p + j),
        )

    def enable_single_precision(self) -> None:
        """Factorise and invert a large tail in a single-precision copy, which is twice as fast."""
        is_large = len(self._tail) >= _MIN_SINGLE_PRECISION_SIZE
        # The tail's own pages are not yet written, so they still count as available.
        self.is_single_precision = is_large and can_allocate(1.5 * self._tail.nbytes)

    def factorize(self, values: np.ndarray) -> float:
        """Factorise the matrix, and return its logdet, or NaN unless it is positive definite."""
        self._tail_factor = self._tail  # frees the previous copy
        self._buffer[:] = 0
        self._buffer[self._buffer_indices] = values
        if not factorize_head(
            self._column_pattern, self._row_pattern, self._entries, self._pivots, self._tail
        ):
            return np.nan
        tail_dtype = np.float32 if self.is_single_precision else np.float64
        self._tail_factor = self._tail.astype(tail_dtype, copy=False)
        if not compute_cholesky_in_place(self._tail_factor):
            return np.nan
        tail_logdet = 2 * np.log(self._tail_factor.diagonal(), dtype=float).sum()
        return float(np.log(self._pivots).sum() + tail_logdet)

    def compute_selected_inverse(self) -> np.ndarray:
        """Return the entries of the inverse on the pattern.

        It overwrites the tail's factor with its inverse, so call it only once after `factorize`.
        """
        invert_cholesky_in_place(self._tail_factor)
        self._tail[:] = self._tail_factor
        diagonal = np.r_[1 / self._pivots, self._tail.diagonal()]
        head_inverse = np.empty(len(self._entries))
        invert_head(self._column_pattern, self._entries, self._tail, diagonal, head_inverse)
        head_inverse = np.r_[head_inverse, diagonal[: self._head_size]]
        inverse = self._buffer[self._buffer_indices]
        is_in_head = self._buffer_indices < len(head_inverse)
        inverse[is_in_head] = head_inverse[self._buffer_indices[is_in_head]]
        return inverse

    def solve(self, right_hand_sides: np.ndarray) -> np.ndarray:
        """Return the inverse times a matrix of p rows. Call it after `compute_selected_inverse`."""
        order = self._elimination_order
        block = np.ascontiguousarray(right_hand_sides[order])
        is_nonzero = np.ones(len(block), bool)
        self._substitute_head(block, is_nonzero, 0, is_forward=True)
        block[self._head_size :] = multiply_symmetric(self._tail_factor, block[self._head_size :])
        is_nonzero[self._head_size :] = True
        self._substitute_head(block, is_nonzero, 0, is_forward=False)
        solution = np.empty(block.shape)
        solution[order] = block
        return solution

    def iter_inverse_blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield the row indices, column indices and values of rectangles of the inverse.

        They cover every pair with a nonzero entry. Call it after `compute_selected_inverse`.
        """
        order = self._elimination_order
        p = len(order)
        head_size = self._head_size
        tail = self._tail
        for start in range(0, len(tail), _COLUMN_BATCH_SIZE):
            # Only the upper triangle is stored, so mirror it into these columns.
            batch = slice(start, start + _COLUMN_BATCH_SIZE)
            tail[batch, batch] = np.triu(tail[batch, batch]) + np.triu(tail[batch, batch], 1).T
            tail[batch.stop :, batch] = tail[batch, batch.stop :].T
            yield order[head_size + start :], order[head_size:][batch], tail[start:, batch]

        block = np.zeros((p, _COLUMN_BATCH_SIZE))
        is_nonzero = np.zeros(p, bool)  # for each row of `block`
        for start in range(0, head_size, _COLUMN_BATCH_SIZE):
            columns = np.arange(start, min(start + _COLUMN_BATCH_SIZE, head_size))
            block[columns, columns - start] = 1
            is_nonzero[columns] = True
            self._substitute_head(block, is_nonzero, start, is_forward=True)
            tail_rows = np.flatnonzero(is_nonzero[head_size:])
            block[head_size:] = tail[tail_rows].T @ block[head_size + tail_rows]
            is_nonzero[head_size:] = True
            self._substitute_head(block, is_nonzero, start, is_forward=False)
            rows = np.flatnonzero(is_nonzero)
            yield order[rows], order[columns], block[rows, : len(columns)]
            block[rows] = 0
            is_nonzero[rows] = False

    def _substitute_head(
        self, block: np.ndarray, is_nonzero: np.ndarray, start_row: int, *, is_forward: bool
    ) -> None:
        pattern = self._column_pattern
        solve_head(pattern, self._entries, self._pivots, start_row, is_forward, block, is_nonzero)


def _compute_minimum_degree_positions(rows: np.ndarray, columns: np.ndarray, p: int) -> np.ndarray:
    """Return each variable's index in SuperLU's minimum-degree ordering.

    The ordering is read from an incomplete LU factorisation of a diagonally dominant matrix with
    this pattern, which is cheap because it drops every off-diagonal entry.
    """
    from scipy.sparse.linalg import spilu

    indices = (rows.astype(np.int32), columns.astype(np.int32))
    dominant_matrix = csr_array((np.where(rows == columns, 1.0, 1e-9), indices), (p, p)).tocsc()
    incomplete_factor = spilu(
        dominant_matrix,
        drop_tol=0.5,
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    )
    return incomplete_factor.perm_c.astype(np.int64)


def _build_lower_pattern(
    rows: np.ndarray, columns: np.ndarray, p: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the CSR row starts and column indices of the strict lower triangle."""
    rows, columns = np.divmod(np.unique((rows * p + columns)[columns < rows]), p)
    return rows.searchsorted(np.arange(p + 1)), columns


def _analyze_fill(
    lower_pattern: tuple[np.ndarray, np.ndarray],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the elimination tree, the column counts of L, and their maximum in each subtree."""
    row_starts, _ = lower_pattern
    parents, column_counts, max_subtree_counts = np.zeros((3, len(row_starts) - 1), np.int64)
    build_elimination_tree(lower_pattern, parents, column_counts, max_subtree_counts)
    return parents, column_counts, max_subtree_counts


def _select_tail_columns(column_counts: np.ndarray, max_subtree_counts: np.ndarray) -> np.ndarray:
    """Return the mask of the tail that minimises the estimated time of a factorisation.

    The tail includes all ancestors of its columns in the elimination tree.
    """
    p = len(column_counts)
    order = np.argsort(max_subtree_counts, kind="stable")
    head_flops = np.r_[0, np.cumsum(column_counts[order[:-1]] ** 2.0)]
    tail_flops = (p - np.arange(p)) ** 3.0
    head_size = np.argmin(_SPARSE_FLOP_COST * head_flops + _DENSE_FLOP_COST * tail_flops)
    return np.argsort(order) >= head_size
