"""Each variable's least-squares regression on its neighbours, updated one edge at a time.

A variable j has a *slot* for itself, followed by one for each partner that may be its neighbour.
Its *table* has a column for each slot, padded to whole vectors, and these rows:

- Row 0 has each slot's residual variance given j's neighbours.
- Row 1 + a has the coefficient of neighbour a in each slot's regression on j's neighbours. In the
  neighbours' own columns, it instead has the inverse of their correlation matrix.

Adding or removing a neighbour is one step of the sweep operator, in O(degree · slot count).
"""

from typing import NamedTuple

import numpy as np

from . import compile_inline, compile_kernel
from .cholesky import factorize_dense
from .correlation_source import CorrelationSource, get_correlation
from .lasso import pad_to_lanes
from .simd import LANE_COUNT, fill_vector, load_vector, store_vector

# Removing a neighbour reverses the arithmetic that added it. After a smaller pivot, that would
# lose too many digits, so the table is rebuilt.
_MIN_REVERSIBLE_PIVOT = 1e-3


class Slots(NamedTuple):
    """The pairs that may be edges, indexed by variable."""

    starts: np.ndarray  # shape (p + 1,): j has the slots starts[j] to starts[j + 1] − 1
    table_starts: np.ndarray  # shape (p + 1,): the same for the entries of its table
    partners: np.ndarray  # each slot's variable
    pair_indices: np.ndarray  # each slot's pair, except for a variable's own slot
    pair_slots: np.ndarray  # shape (2, pair_count): each pair's slot at either of its variables


class Regressions(NamedTuple):
    """The tables of one graph. Neighbour a of j is in the slot neighbor_slots[starts[j] + a]."""

    degrees: np.ndarray
    neighbor_slots: np.ndarray
    slot_rows: np.ndarray  # each slot's row of the table, or 0 unless it holds a neighbour
    min_pivots: np.ndarray  # of each table, since it was last built; 0 if it never was
    tables: np.ndarray  # shape (1, entry_count)


@compile_kernel
def assign_slots(pairs: np.ndarray, slots: Slots) -> None:
    """Overwrite `slots` with those of `pairs`, of shape (2, pair_count). `starts` must be zero."""
    starts, table_starts, partners, pair_indices, pair_slots = slots
    p = len(starts) - 1
    for side in range(2):
        for pair in range(pairs.shape[1]):
            j = pairs[side, pair]
            starts[j + 1] += 1
            pair_slots[side, pair] = starts[j + 1]  # relative to the variable's own slot
    table_starts[0] = 0
    for j in range(p):
        slot_count = starts[j + 1] + 1
        partners[starts[j]] = j
        starts[j + 1] = starts[j] + slot_count
        table_starts[j + 1] = table_starts[j] + slot_count * pad_to_lanes(slot_count)
    for side in range(2):
        for pair in range(pairs.shape[1]):
            slot = starts[pairs[side, pair]] + pair_slots[side, pair]
            pair_slots[side, pair] = slot
            partners[slot] = pairs[1 - side, pair]
            pair_indices[slot] = pair


@compile_inline
def _add_scaled_row(
    tables: np.ndarray, target_start: int, factor: float, source_start: int, width: int
) -> None:
    for c in range(0, width, LANE_COUNT):
        scaled = load_vector(tables, 0, source_start + c) * factor
        store_vector(tables, 0, target_start + c, load_vector(tables, 0, target_start + c) + scaled)


@compile_inline
def _add_neighbor(
    source: CorrelationSource, slots: Slots, regressions: Regressions, j: int, slot: int
) -> None:
    """Add the variable in `slot` to the regressors of j's table."""
    degrees, neighbor_slots, slot_rows, min_pivots, tables = regressions
    start = slots.starts[j]
    slot_count = slots.starts[j + 1] - start
    width = pad_to_lanes(slot_count)
    table_start = slots.table_starts[j]
    degree = degrees[j]
    column = slot - start

    # The new row starts as the variable's partial covariance with each slot.
    new_start = table_start + (1 + degree) * width
    store_vector(tables, 0, new_start + width - LANE_COUNT, fill_vector(tables, 0))
    variable = slots.partners[slot]
    for c in range(slot_count):
        tables[0, new_start + c] = get_correlation(source, variable, slots.partners[start + c])
    for a in range(degree):
        # The correlations with the neighbours are kept in row 0, which has no variance for those.
        neighbor_column = neighbor_slots[start + a] - start
        tables[0, table_start + neighbor_column] = tables[0, new_start + neighbor_column]
        tables[0, new_start + neighbor_column] = 0
    for c in range(0, width, LANE_COUNT):
        covariances = load_vector(tables, 0, new_start + c)
        for a in range(degree):
            correlation = tables[0, table_start + neighbor_slots[start + a] - start]
            coefs = load_vector(tables, 0, table_start + (1 + a) * width + c)
            covariances = covariances - coefs * correlation
        store_vector(tables, 0, new_start + c, covariances)

    pivot = max(tables[0, new_start + column], source.shrinkage)
    pivot_inverse = 1 / pivot
    tables[0, new_start + column] = 1
    for c in range(0, width, LANE_COUNT):
        covariances = load_vector(tables, 0, new_start + c)
        coefs = covariances * pivot_inverse
        variances = load_vector(tables, 0, table_start + c) - covariances * coefs
        store_vector(tables, 0, table_start + c, variances)
        store_vector(tables, 0, new_start + c, coefs)
    for row_start in range(table_start + width, new_start, width):
        coef = tables[0, row_start + column]
        _add_scaled_row(tables, row_start, -coef, new_start, width)
        tables[0, row_start + column] = -coef * pivot_inverse

    neighbor_slots[start + degree] = slot
    slot_rows[slot] = degree + 1
    degrees[j] = degree + 1
    min_pivots[j] = min(min_pivots[j], pivot)


@compile_inline
def _remove_neighbor(slots: Slots, regressions: Regressions, j: int, slot: int) -> None:
    """Remove the variable in `slot` from the regressors of j's table."""
    degrees, neighbor_slots, slot_rows, _, tables = regressions
    start = slots.starts[j]
    width = pad_to_lanes(slots.starts[j + 1] - start)
    table_start = slots.table_starts[j]
    column = slot - start
    row = slot_rows[slot]
    removed_start = table_start + row * width
    last_start = table_start + degrees[j] * width

    variance = 1 / tables[0, removed_start + column]
    for row_start in range(table_start + width, last_start + width, width):
        if row_start != removed_start:
            coef = -tables[0, row_start + column] * variance
            _add_scaled_row(tables, row_start, coef, removed_start, width)
            tables[0, row_start + column] = coef
    for c in range(0, width, LANE_COUNT):
        coefs = load_vector(tables, 0, removed_start + c)
        variances = load_vector(tables, 0, table_start + c) + coefs * coefs * variance
        store_vector(tables, 0, table_start + c, variances)
        store_vector(tables, 0, removed_start + c, load_vector(tables, 0, last_start + c))
    tables[0, table_start + column] = variance

    degrees[j] -= 1
    last_slot = neighbor_slots[start + degrees[j]]
    neighbor_slots[start + row - 1] = last_slot
    slot_rows[last_slot] = row
    slot_rows[slot] = 0


@compile_kernel
def update_regressions(
    source: CorrelationSource,
    slots: Slots,
    regressions: Regressions,
    is_edge: np.ndarray,
    is_stale: np.ndarray,
    start_variable: int,
    stop_variable: int,
) -> None:
    """Give each stale variable in [start_variable, stop_variable) the neighbours in `is_edge`.

    Overwrites `regressions`. Pivots are bounded below by the shrinkage of `source`.
    """
    degrees, _, slot_rows, min_pivots, tables = regressions
    for j in range(start_variable, stop_variable):
        if not is_stale[j]:
            continue
        start = slots.starts[j]
        stop = slots.starts[j + 1]
        if min_pivots[j] < _MIN_REVERSIBLE_PIVOT:
            degrees[j] = 0
            min_pivots[j] = 1
            for slot in range(start, stop):
                slot_rows[slot] = 0
            for c in range(0, stop - start, LANE_COUNT):
                store_vector(tables, 0, slots.table_starts[j] + c, fill_vector(tables, 1))
        for slot in range(start + 1, stop):
            if slot_rows[slot] and not is_edge[slots.pair_indices[slot]]:
                _remove_neighbor(slots, regressions, j, slot)
        for slot in range(start + 1, stop):
            if is_edge[slots.pair_indices[slot]] and not slot_rows[slot]:
                _add_neighbor(source, slots, regressions, j, slot)


@compile_kernel
def compute_fitted_rows(
    slots: Slots, regressions: Regressions, matrix: np.ndarray, fitted: np.ndarray
) -> None:
    """Add to each row j of `fitted` its neighbours' rows of `matrix`, times their coefficients."""
    for j in range(len(fitted)):
        start = slots.starts[j]
        width = pad_to_lanes(slots.starts[j + 1] - start)
        for a in range(regressions.degrees[j]):
            coef = regressions.tables[0, slots.table_starts[j] + (1 + a) * width]
            neighbor = np.uint64(slots.partners[regressions.neighbor_slots[start + a]])
            for c in range(np.uint64(matrix.shape[1])):
                fitted[np.uint64(j), c] += coef * matrix[neighbor, c]


@compile_kernel
def sum_log_residual_variances(
    source: CorrelationSource, rows: np.ndarray, columns: np.ndarray
) -> float:
    """Return the sum over variables of the log residual variance given their neighbours.

    `rows` and `columns` list each edge in both directions, with each row's entries contiguous.
    This needs no coefficients, so it takes a sixth of the arithmetic of the tables.
    """
    total = 0.0
    block = np.empty((0, 0))
    stop = 0
    while stop < len(rows):
        start = stop
        while stop < len(rows) and rows[stop] == rows[start]:
            stop += 1
        degree = stop - start
        if degree >= len(block):
            capacity = pad_to_lanes(degree + 1)
            block = np.empty((capacity, capacity))
        for a in range(degree + 1):  # the variable itself is last
            i = columns[start + a] if a < degree else rows[start]
            for c in range(0, degree + 1, LANE_COUNT):
                store_vector(block, a, c, fill_vector(block, 0))
            for b in range(a + 1):
                j = columns[start + b] if b < degree else rows[start]
                block[np.uint64(b), np.uint64(a)] = get_correlation(source, i, j)
        is_definite = factorize_dense(block, degree + 1, degree)
        total += np.log(max(block[degree, degree] if is_definite else 0.0, source.shrinkage))
    return total
