"""The residual scatter matrix of each pair, after regression on both variables' neighbours."""

import numpy as np

from . import compile_inline, compile_kernel
from .cholesky import factorize_dense
from .lasso import pad_to_lanes
from .simd import LANE_COUNT, fill_vector, store_vector

_RELATIVE_RIDGE = 1e-11  # keeps the pivots positive for collinear neighbours, and for i = j


@compile_inline
def _list_pair_variables(
    neighbor_lists: np.ndarray, i: int, j: int, variable_indices: np.ndarray
) -> int:
    """Write the union of the neighbours of i and j, and then i and j, to `variable_indices`.

    Returns their number.
    """
    size = 0
    sentinel = len(neighbor_lists)
    a = 0
    b = 0
    while True:  # merge the two sorted lists
        neighbor = min(neighbor_lists[i, a], neighbor_lists[j, b])
        if neighbor == sentinel:
            variable_indices[size] = i
            variable_indices[size + 1] = j
            return size + 2
        variable_indices[size] = neighbor
        size += (neighbor != i) & (neighbor != j)
        a += neighbor_lists[i, a] == neighbor
        b += neighbor_lists[j, b] == neighbor


@compile_kernel
def write_residual_scatters(
    scatter: np.ndarray,
    df: float,
    neighbor_lists: np.ndarray,
    pairs: np.ndarray,
    out: np.ndarray,
    start_pair: int,
    stop_pair: int,
) -> None:
    """Overwrite out[:, start_pair:stop_pair] with the residual scatter of those columns of `pairs`.

    `scatter` has `df` degrees of freedom. Row i of `neighbor_lists` holds variable i's neighbours
    in ascending order, followed by the sentinel p.

    `pairs` has shape (2, pair_count). The four rows of `out` are the residual sums of products ii,
    jj and ij, and their degrees of freedom, which are 0 if the regression fails.
    """
    capacity = pad_to_lanes(2 * neighbor_lists.shape[1])
    variable_indices = np.empty(capacity, np.uint32)
    block = np.empty((capacity, capacity))
    for pair in range(start_pair, stop_pair):
        size = _list_pair_variables(
            neighbor_lists, pairs[0, pair], pairs[1, pair], variable_indices
        )
        for a in range(size):
            for c in range(a & -LANE_COUNT, size, LANE_COUNT):
                store_vector(block, a, c, fill_vector(block, 0))
        for a in range(np.uint32(size)):
            for b in range(a, np.uint32(size)):
                block[a, b] = scatter[variable_indices[a], variable_indices[b]]
            block[a, a] += _RELATIVE_RIDGE * (block[a, a] + 1)

        regressor_count = size - 2
        is_factorized = factorize_dense(block, size, regressor_count)
        i = size - 2
        j = size - 1
        if is_factorized and block[i, i] > 0 and block[j, j] > 0:
            out[0, pair] = block[i, i]
            out[1, pair] = block[j, j]
            out[2, pair] = block[i, j]
            out[3, pair] = df - regressor_count
        else:
            out[0, pair] = 1
            out[1, pair] = 1
            out[2, pair] = 0
            out[3, pair] = 0
