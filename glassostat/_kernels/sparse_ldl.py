"""The L·D·Lᵀ factorisation of a sparse matrix in a given order, and entries of its inverse.

The head is the first `head_size` columns of L, which are sparse. The tail is their dense Schur
complement, which the caller factorises with LAPACK.
"""

import numpy as np

from . import compile_inline, compile_kernel

_DROP_TOL = 1e-14  # rounding error, relative to a diagonal of at least 1

SparsePattern = tuple[np.ndarray, np.ndarray]
"""`starts` and `indices`: row or column k has its entries at indices[starts[k]:starts[k + 1]]."""


@compile_kernel
def build_elimination_tree(
    lower_pattern: SparsePattern,
    parents: np.ndarray,
    column_counts: np.ndarray,
    max_subtree_counts: np.ndarray,
) -> None:
    """Compute the elimination tree of a matrix, given the rows of its strict lower triangle.

    Overwrites three arrays of shape (p,): `parents` with the tree (−1 at a root); `column_counts`,
    which must start at 0, with the number of off-diagonal entries in each column of L; and
    `max_subtree_counts` with the maximum of those counts over each column's subtree.
    """
    starts, indices = lower_pattern
    p = len(parents)
    last_visit = np.empty(p, np.int64)
    for i in range(p):
        parents[i] = -1
        last_visit[i] = i
        for k in indices[starts[i] : starts[i + 1]]:
            while last_visit[k] != i:
                if parents[k] < 0:
                    parents[k] = i
                column_counts[k] += 1
                last_visit[k] = i
                k = parents[k]
    max_subtree_counts[:] = column_counts
    for k in range(p):
        parent = parents[k]
        if parent >= 0:
            max_subtree_counts[parent] = max(max_subtree_counts[parent], max_subtree_counts[k])


@compile_kernel
def compute_postorder(parents: np.ndarray, positions: np.ndarray) -> None:
    """Overwrite `positions` with each node's index in a postorder of the forest `parents`."""
    p = len(parents)
    # A root's parent is −1, which indexes the extra last entry of both arrays.
    subtree_sizes = np.ones(p + 1, np.int64)
    subtree_stops = np.full(p + 1, p)
    for k in range(p):
        subtree_sizes[parents[k]] += subtree_sizes[k]
    for k in range(p - 1, -1, -1):
        position = subtree_stops[parents[k]] - 1
        positions[k] = position
        subtree_stops[k] = position
        subtree_stops[parents[k]] -= subtree_sizes[k]


@compile_kernel
def build_fill_pattern(
    lower_pattern: SparsePattern,
    parents: np.ndarray,
    head_size: int,
    column_pattern: SparsePattern,
    row_pattern: SparsePattern,
) -> None:
    """Compute the pattern of the head of L, by column and by row.

    Overwrites the indices of `column_pattern` in ascending order, given its starts, and both
    arrays of `row_pattern`.
    """
    starts, indices = lower_pattern
    column_starts, row_indices = column_pattern
    row_starts, column_indices = row_pattern
    last_visit = np.empty(len(parents), np.int64)
    entry_count = 0
    cursors = column_starts.copy()
    for i in range(len(parents)):
        last_visit[i] = i
        row_starts[i] = entry_count
        for k in indices[starts[i] : starts[i + 1]]:
            while k < head_size and last_visit[k] != i:
                row_indices[cursors[k]] = i
                column_indices[entry_count] = k
                last_visit[k] = i
                cursors[k] += 1
                entry_count += 1
                k = parents[k]
    row_starts[-1] = entry_count


@compile_kernel
def factorize_head(
    column_pattern: SparsePattern,
    row_pattern: SparsePattern,
    entries: np.ndarray,
    pivots: np.ndarray,
    tail: np.ndarray,
) -> bool:
    """Factorise the head in place, and return False at a pivot that is not positive.

    Overwrites the matrix's `entries` on `column_pattern` with L, its diagonal `pivots` with D, and
    the upper triangle of `tail` with the Schur complement.
    """
    starts, indices = column_pattern
    row_starts, column_indices = row_pattern
    head_size = len(pivots)
    cursors = starts.copy()
    update = np.zeros(head_size + len(tail))  # the contribution of earlier columns to column j
    for j in range(len(update)):
        for k in column_indices[row_starts[j] : row_starts[j + 1]]:
            multiplier = entries[cursors[k]] * pivots[k]
            for a in range(np.uint64(cursors[k]), np.uint64(starts[k + 1])):
                update[np.uint64(indices[a])] += multiplier * entries[a]
            cursors[k] += 1
        if j >= head_size:
            for i in range(j, len(update)):
                tail[j - head_size, i - head_size] -= update[i]
                update[i] = 0
            continue
        pivots[j] -= update[j]
        if not pivots[j] > 0:
            return False
        for a in range(starts[j], starts[j + 1]):
            entries[a] = (entries[a] - update[indices[a]]) / pivots[j]
            update[indices[a]] = 0
    return True


@compile_kernel
def invert_head(
    column_pattern: SparsePattern,
    entries: np.ndarray,
    tail_inverse: np.ndarray,
    diagonal: np.ndarray,
    out: np.ndarray,
) -> None:
    """Overwrite `out` with the inverse on `column_pattern`, by Takahashi's equations.

    `entries` holds L. On entry `diagonal`, of shape (p,), holds 1 / D followed by the diagonal of
    `tail_inverse`; it is overwritten with the diagonal of the inverse.
    """
    starts, indices = column_pattern
    head_size = len(diagonal) - len(tail_inverse)
    dense_column = np.zeros(len(diagonal))  # column j of L
    product = np.zeros(len(diagonal))  # the inverse times that column, on its pattern
    for j in range(head_size - 1, -1, -1):
        start = starts[j]
        stop = starts[j + 1]
        for a in range(start, stop):
            dense_column[indices[a]] = entries[a]
            product[indices[a]] = entries[a] * diagonal[indices[a]]
        for a in range(start, stop):
            k = indices[a]
            row_sum = 0.0
            if k < head_size:
                for b in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
                    i = np.uint64(indices[b])
                    product[i] += out[b] * entries[a]
                    row_sum += out[b] * dense_column[i]
            else:
                for b in range(np.uint64(a + 1), np.uint64(stop)):
                    inverse_entry = tail_inverse[k - head_size, np.uint64(indices[b] - head_size)]
                    product[np.uint64(indices[b])] += inverse_entry * entries[a]
                    row_sum += inverse_entry * entries[b]
            product[k] += row_sum
        for a in range(start, stop):
            out[a] = -product[indices[a]]
            dense_column[indices[a]] = 0
            diagonal[j] -= entries[a] * out[a]


@compile_inline
def _subtract_row(block: np.ndarray, target_row: int, factor: float, source_row: int) -> None:
    """Subtract factor · block[source_row] from block[target_row]."""
    for c in range(np.uint64(block.shape[1])):
        block[np.uint64(target_row), c] -= factor * block[np.uint64(source_row), c]


@compile_kernel
def solve_head(
    column_pattern: SparsePattern,
    entries: np.ndarray,
    pivots: np.ndarray,
    start_row: int,
    is_forward: bool,
    block: np.ndarray,
    is_nonzero: np.ndarray,
) -> None:
    """Overwrite block[start_row:] by forward substitution with the head's L·D, or backward with Lᵀ.

    `block` has shape (p, right_hand_side_count). `is_nonzero`, of shape (p,), marks its nonzero
    rows, and is updated. The other rows are skipped: for a column of the inverse, that is most of
    the rows far from its own variable.
    """
    starts, indices = column_pattern
    head_size = len(pivots)
    for step in range(head_size - start_row):
        j = start_row + step if is_forward else head_size - 1 - step
        if is_nonzero[j] or not is_forward:
            for a in range(starts[j], starts[j + 1]):
                if is_forward:
                    _subtract_row(block, indices[a], entries[a], j)
                    is_nonzero[indices[a]] = True
                elif is_nonzero[indices[a]]:
                    _subtract_row(block, j, entries[a], indices[a])
                    is_nonzero[j] = True
        if is_nonzero[j]:
            scale = 1 / pivots[j] if is_forward else 1.0
            has_nonzero = False
            for c in range(block.shape[1]):
                block[j, c] = block[j, c] * scale if abs(block[j, c]) > _DROP_TOL else 0
                has_nonzero |= block[j, c] != 0
            is_nonzero[j] = has_nonzero


@compile_kernel
def compute_sandwich_product(
    pattern: SparsePattern, outer_values: np.ndarray, middle_values: np.ndarray, out: np.ndarray
) -> None:
    """Overwrite `out` with A·B·A on `pattern`, for A = `outer_values` and B = `middle_values`.

    A and B are symmetric and share `pattern`, which includes both triangles.
    """
    starts, indices = pattern
    product_row = np.zeros(len(starts) - 1)  # row i of A·B
    for i in range(len(product_row)):
        for a in range(starts[i], starts[i + 1]):
            if outer_values[a]:
                for b in range(starts[indices[a]], starts[indices[a] + 1]):
                    product_row[indices[b]] += outer_values[a] * middle_values[b]
        for a in range(starts[i], starts[i + 1]):
            out[a] = 0
            for b in range(starts[indices[a]], starts[indices[a] + 1]):
                out[a] += product_row[indices[b]] * outer_values[b]
        for a in range(starts[i], starts[i + 1]):
            for b in range(starts[indices[a]], starts[indices[a] + 1]):
                product_row[indices[b]] = 0
