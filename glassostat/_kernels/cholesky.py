"""Cholesky factorisation of small dense matrices, and of sparse ones in minimum-degree order."""

import numpy as np

from . import compile_inline, compile_inline_allocating, compile_kernel
from .simd import LANE_COUNT, count_bits, load_vector, store_vector

_ELIMINATED_DEGREE = 2**30  # a sentinel above any real degree
# Sparse elimination stops when the minimum degree exceeds 1/8 of the remaining variables.
_DENSE_DEGREE_DIVISOR = 8

SymmetricCSR = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""A symmetric matrix: `diagonal`, and `row_starts`, `columns` and `values` of the other entries."""

EliminationGraph = tuple[np.ndarray, np.ndarray, np.ndarray]
"""`adjacency`, `remaining` and `degrees`.

Row i of `adjacency` is the set of i's neighbours, as a bit set in 32-bit words. Its extra row p is
`remaining`, the set of variables that are not yet eliminated.
"""

PartialFactor = tuple[np.ndarray, np.ndarray, np.ndarray]
"""`spans`, `indices` and `entries`: column k of the factor is at spans[k, 0]:spans[k, 1]."""


@compile_inline
def factorize_dense(matrix: np.ndarray, size: int, pivot_count: int) -> bool:
    """Eliminate the first `pivot_count` variables from the upper triangle of matrix[:size, :size].

    Rows must be padded to a multiple of the lane count. Overwrites `matrix`, leaving the pivots on
    the diagonal and the Schur complement in the trailing block. Returns False at a pivot that is
    not positive.
    """
    for k in range(pivot_count):
        if not matrix[k, k] > 0:
            return False
        pivot_inverse = 1 / matrix[k, k]
        for i in range(k + 1, size):
            multiplier = matrix[k, np.uint64(i)] * pivot_inverse
            if multiplier != 0:
                for c in range(i & -LANE_COUNT, size, LANE_COUNT):
                    updated = load_vector(matrix, i, c) - load_vector(matrix, k, c) * multiplier
                    store_vector(matrix, i, c, updated)
    return True


@compile_inline_allocating
def compute_row_starts(rows: np.ndarray, p: int) -> np.ndarray:
    """Return the CSR row pointers, of shape (p + 1,), for the sorted row indices `rows`."""
    row_starts = np.empty(p + 1, np.uint32)
    for i in range(p + 1):
        row_starts[i] = 0
    for a in range(len(rows)):
        row_starts[np.uint64(rows[a] + 1)] = a + 1
    for i in range(p):
        if row_starts[i + 1] == 0:  # row i is empty
            row_starts[i + 1] = row_starts[i]
    return row_starts


@compile_inline_allocating
def _build_elimination_graph(rows: np.ndarray, columns: np.ndarray, p: int) -> EliminationGraph:
    adjacency = np.empty((p + 1, (p + 31) // 32), np.uint32)
    degrees = np.empty(p, np.uint32)
    for i in range(p + 1):
        for word in range(adjacency.shape[1]):
            adjacency[i, word] = 0
    for i in range(p):
        degrees[i] = 0
        adjacency[p, i >> 5] |= 1 << (i & 31)
    for a in range(len(rows)):
        degrees[rows[a]] += 1
        adjacency[rows[a], columns[a] >> 5] |= 1 << (columns[a] & 31)
    return adjacency, adjacency[p], degrees


@compile_inline
def _list_neighbors(
    graph: EliminationGraph, k: int, xor_mask: int, out: np.ndarray, offset: int
) -> int:
    """Write neighbours of k to `out` from `offset` on, and return the offset after the last.

    `xor_mask` is 0 to list the remaining neighbours, and −1 to list the eliminated ones.
    """
    adjacency, remaining, _ = graph
    for word in range(len(remaining)):
        bits = np.int64(adjacency[k, word] & (remaining[word] ^ xor_mask))
        while bits:
            lowest_bit = bits & -bits
            out[offset] = 32 * word + count_bits(lowest_bit - 1)
            bits &= bits - 1
            offset += 1
    return offset


@compile_inline
def _add_fill_edges(graph: EliminationGraph, k: int, i: int) -> None:
    """Connect i to the remaining neighbours of the eliminated variable k, and update its degree."""
    adjacency, remaining, degrees = graph
    degree = np.int32(-1)  # i is itself a neighbour of k
    for word in range(np.uint64(len(remaining))):
        adjacency[i, word] |= adjacency[k, word] & remaining[word]
        degree += count_bits(np.uint32(adjacency[i, word] & remaining[word]))
    degrees[i] = degree


@compile_inline
def _find_min_degree_variable(degrees: np.ndarray, k: int) -> int:
    """Return the first variable of minimum degree, searching cyclically from k."""
    min_degree = degrees[k]
    for i in range(len(degrees)):
        min_degree = degrees[i] if degrees[i] < min_degree else min_degree
    while degrees[k] != min_degree:
        k = k + 1 if k + 1 < len(degrees) else 0
    return k


@compile_inline
def _compute_schur_row(
    theta: SymmetricCSR,
    factor: PartialFactor,
    k: int,
    eliminated_neighbors: np.ndarray,
    row: np.ndarray,
) -> float:
    """Write row k of the Schur complement to `row`, and return its diagonal entry.

    On entry `row` is zero at the remaining variables. Also removes k from the factor's columns of
    `eliminated_neighbors`, so that they list only remaining variables.
    """
    diagonal, row_starts, columns, values = theta
    spans, indices, entries = factor
    pivot = diagonal[k]
    for a in range(row_starts[k], row_starts[k + 1]):
        row[np.uint64(columns[a])] = values[a]
    for column in eliminated_neighbors:
        start = spans[column, 0]
        position = start
        while indices[position] != k:
            position += 1
        multiplier = entries[position]
        indices[position] = indices[start]
        entries[position] = entries[start]
        spans[column, 0] = start + 1
        pivot -= multiplier * multiplier
        for a in range(spans[column, 0], spans[column, 1]):
            row[indices[a]] -= multiplier * entries[a]
    return pivot


@compile_kernel
def eliminate_sparse_variables(
    diagonal: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    tail: np.ndarray,
) -> tuple[float, int]:
    """Factorise Θ in minimum-degree order, for as long as the Schur complement stays sparse.

    Θ is given by its `diagonal` and its off-diagonal entries in row-major order. Writes the upper
    triangle of the final Schur complement, of shape (size, size), to the start of the flat array
    `tail`. Returns the sum of the log pivots (NaN unless all are positive) and that size.
    """
    p = len(diagonal)
    theta = (diagonal, compute_row_starts(rows, p), columns, values)
    graph = _build_elimination_graph(rows, columns, p)
    _, remaining, degrees = graph
    capacity = p * p // (2 * _DENSE_DEGREE_DIVISOR) + 2 * p
    spans = np.empty((p, 2), np.uint32)
    indices = np.empty(capacity, np.uint32)
    entries = np.empty(capacity)
    factor = (spans, indices, entries)
    eliminated_neighbors = np.empty(p, np.uint32)
    row = np.empty(p)
    for i in range(p):
        row[i] = 0
    # With literal types, numba would compile `_list_neighbors` once for each value.
    eliminated_mask = np.int64(-1)
    remaining_mask = np.int64(0)

    logdet = 0.0
    size = p
    k = np.int64(0)
    entry_count = np.int64(0)
    while size:
        k = _find_min_degree_variable(degrees, k)
        if degrees[k] > size / _DENSE_DEGREE_DIVISOR:
            break
        count = _list_neighbors(graph, k, eliminated_mask, eliminated_neighbors, np.int64(0))
        pivot = _compute_schur_row(theta, factor, k, eliminated_neighbors[:count], row)
        if not pivot > 0:
            return np.nan, 0
        logdet += np.log(pivot)
        size -= 1
        degrees[k] = _ELIMINATED_DEGREE
        remaining[k >> 5] ^= 1 << (k & 31)
        spans[k, 0] = entry_count
        entry_count = _list_neighbors(graph, k, remaining_mask, indices, entry_count)
        spans[k, 1] = entry_count
        for a in range(spans[k, 0], spans[k, 1]):
            neighbor = indices[a]
            entries[a] = row[neighbor] / np.sqrt(pivot)
            row[neighbor] = 0
            _add_fill_edges(graph, k, neighbor)

    tail_variables = indices[entry_count:]
    _list_neighbors(graph, p, remaining_mask, tail_variables, np.int64(0))
    for a in range(size):
        k = np.int64(tail_variables[a])
        count = _list_neighbors(graph, k, eliminated_mask, eliminated_neighbors, np.int64(0))
        row[k] = _compute_schur_row(theta, factor, k, eliminated_neighbors[:count], row)
        for b in range(a, size):
            variable = tail_variables[b]
            tail[a * size + b] = row[variable]
            row[variable] = 0
    return logdet, size
