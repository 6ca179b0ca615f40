"""Remove zero coefficients from a lasso's working set, and add the violators of optimality."""

import numpy as np

from . import compile_inline
from .conjugate_gradient import COEF, DESCENT_ROW_COUNT, FITTED, VIOLATION
from .simd import (
    LANE_COUNT,
    count_bits,
    fill_vector,
    load_vector,
    reduce_sum,
    select_lanes,
    store_vector,
    to_bitmask,
)

WorkingSetArrays = tuple[np.ndarray, np.ndarray, np.ndarray]
"""`neighbors` and `coefs`, of shape (p, capacity), and `sizes`, of shape (p,).

The working set of column j is neighbors[j, :sizes[j]], in ascending order.
"""

SUPPORT_FITTED = DESCENT_ROW_COUNT
"""The index of an additional row of `scratch`, which holds FITTED on the support."""

_MIN_GROWTH_LIMIT = 12  # a working set may grow by its own size, or by this many if that is more
_TIE_MARGIN_FACTOR = 1 - 1e-3  # keeps a threshold below violations that all equal their mean

# Row b starts with the positions of the set bits of the byte b. It lists lanes without branching.
_BYTE_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
_SET_BIT_POSITIONS = np.argsort(1 - _BYTE_BITS, kind="stable").astype(np.uint32)


@compile_inline
def rebuild_working_set(
    working_sets: WorkingSetArrays,
    j: int,
    scratch: np.ndarray,
    width: int,
    row: int,
    threshold: float,
) -> None:
    """Overwrite working set j with the variables i < `width` where |scratch[row, i]| > `threshold`.

    Their coefficients are read from COEF.
    """
    neighbors, coefs, sizes = working_sets
    size = 0
    for c in range(0, width, LANE_COUNT):
        bitmask = to_bitmask(abs(load_vector(scratch, row, c)) > threshold)
        store_vector(neighbors, j, size, load_vector(_SET_BIT_POSITIONS, bitmask, 0) + c)
        size += count_bits(bitmask)
    sizes[j] = size
    for a in range(sizes[j]):
        coefs[j, a] = scratch[COEF, neighbors[j, a]]


@compile_inline
def drop_zero_coefs(working_sets: WorkingSetArrays, j: int, scratch: np.ndarray) -> None:
    """Compact working set j to its nonzero COEF, and copy their FITTED to SUPPORT_FITTED."""
    neighbors, coefs, sizes = working_sets
    nonzero_count = np.uint32(0)
    for a in range(sizes[j]):
        neighbors[j, nonzero_count] = neighbors[j, a]
        coefs[j, nonzero_count] = scratch[COEF, a]
        scratch[SUPPORT_FITTED, nonzero_count] = scratch[FITTED, a]
        nonzero_count = np.uint32(nonzero_count + (scratch[COEF, a] != 0))
    sizes[j] = nonzero_count


@compile_inline
def _find_violation_threshold(scratch: np.ndarray, max_count: int) -> tuple[float, int]:
    """Return a threshold and the number of violations above it: at most `max_count`, barring ties.

    The threshold is raised repeatedly to the mean of the violations above it.
    """
    threshold = 0.0
    zero = fill_vector(scratch, 0)
    one = fill_vector(scratch, 1)
    while True:
        counts = sums = zero
        for c in range(0, scratch.shape[1], LANE_COUNT):
            violation = load_vector(scratch, VIOLATION, c)
            is_above = violation > threshold
            counts = counts + select_lanes(is_above, one, zero)
            sums = sums + select_lanes(is_above, violation, zero)
        count = int(reduce_sum(counts))
        next_threshold = reduce_sum(sums) / max(count, 1) * _TIE_MARGIN_FACTOR
        if count <= max_count or not next_threshold > threshold:
            return threshold, count
        threshold = next_threshold


@compile_inline
def add_violators(working_sets: WorkingSetArrays, j: int, scratch: np.ndarray) -> bool:
    """Add the variables with the largest VIOLATION to working set j, at most about doubling it.

    Overwrites COEF and VIOLATION. Returns False, and changes nothing, if the set would exceed its
    capacity.
    """
    neighbors, coefs, sizes = working_sets
    width = scratch.shape[1]
    threshold, count = _find_violation_threshold(scratch, max(sizes[j], _MIN_GROWTH_LIMIT))
    if sizes[j] + count + LANE_COUNT > neighbors.shape[1]:
        return False
    for c in range(0, width, LANE_COUNT):
        store_vector(scratch, COEF, c, fill_vector(scratch, 0))
    for a in range(sizes[j]):
        i = neighbors[j, a]
        scratch[VIOLATION, i] = np.inf  # current members stay in the set
        scratch[COEF, i] = coefs[j, a]
    rebuild_working_set(working_sets, j, scratch, width, np.int64(VIOLATION), threshold)
    return True
