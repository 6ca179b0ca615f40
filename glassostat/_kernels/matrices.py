"""Single-pass matrix operations, for which NumPy would need several passes and temporaries."""

import numpy as np

from . import compile_inline, compile_kernel

_TILE_WIDTH = 32  # columns per tile, so that transposed accesses stay in the cache
_SYMMETRY_TOL = 1e-5  # on the correlation scale; a smaller asymmetry is treated as rounding
_SCAN_BATCH_SIZE = 64  # entries per vectorised test for any magnitude above the lowest threshold


@compile_kernel
def to_correlation(covariance: np.ndarray, scale: np.ndarray, out: np.ndarray) -> float:
    """Overwrite `scale` with the standard deviations and `out` with the symmetrised correlations.

    Returns the number of lower-triangle entries that are not finite, or differ from their
    transposed entry by more than rounding. That includes all entries of a variable whose variance
    is not positive.
    """
    p = len(covariance)
    inverse_scale = np.empty(p)
    for i in range(p):
        scale[i] = np.sqrt(covariance[i, i])
        inverse_scale[i] = 1 / scale[i]
    invalid_count = 0
    for left in range(0, p, _TILE_WIDTH):
        for i in range(left, p):
            for j in range(np.uint32(left), np.uint32(min(left + _TILE_WIDTH, i + 1))):
                factor = inverse_scale[i] * inverse_scale[j]
                lower = covariance[i, j] * factor
                upper = covariance[j, i] * factor
                invalid_count += not abs(lower - upper) <= _SYMMETRY_TOL
                out[i, j] = out[j, i] = (lower + upper) / 2
    for i in range(p):
        out[i, i] = 1
    return invalid_count


@compile_kernel
def gather_submatrix(matrix: np.ndarray, variable_indices: np.ndarray, out: np.ndarray) -> None:
    """Overwrite `out` with the principal submatrix of `matrix` at `variable_indices`."""
    for a in range(len(variable_indices)):
        for b in range(len(variable_indices)):
            out[a, b] = matrix[variable_indices[a], np.uint64(variable_indices[b])]


@compile_kernel
def scatter_submatrix(matrix: np.ndarray, target_indices: np.ndarray, out: np.ndarray) -> None:
    """Write matrix[a, b] to out[target_indices[a], target_indices[b]], unless an index is < 0."""
    for a in range(len(target_indices)):
        if target_indices[a] < 0:
            continue
        for b in range(len(target_indices)):
            if target_indices[b] >= 0:
                out[target_indices[a], target_indices[b]] = matrix[a, b]


@compile_inline
def _find_root(parents: np.ndarray, level: int, node: int) -> int:
    """Return the root of `node` in the union-find forest parents[level], with path halving."""
    while parents[level, node] != node:
        parents[level, node] = parents[level, parents[level, node]]
        node = parents[level, node]
    return node


@compile_kernel
def label_components(rows: np.ndarray, columns: np.ndarray, parents: np.ndarray) -> None:
    """Label the connected components of the graph with edges (rows[a], columns[a]).

    Overwrites `parents`, of shape (1, p), with the smallest index in each variable's component.
    """
    level = np.int64(0)
    for i in range(parents.shape[1]):
        parents[0, i] = i
    for a in range(len(rows)):
        i = _find_root(parents, level, np.int64(rows[a]))
        j = _find_root(parents, level, np.int64(columns[a]))
        parents[0, max(i, j)] = min(i, j)
    for i in range(parents.shape[1]):
        parents[0, i] = parents[0, parents[0, i]]


@compile_kernel
def merge_components_by_threshold(
    tile: np.ndarray, top: int, left: int, thresholds: np.ndarray, parents: np.ndarray
) -> int:
    """At each threshold, merge the components of the pairs in `tile` whose magnitude exceeds it.

    `tile` starts at (top, left) of a symmetric matrix, and only its entries above that matrix's
    diagonal are used. `thresholds` is ascending. `parents`, of shape (len(thresholds), p), holds a
    union-find forest for each threshold, and is overwritten.

    Returns the number of merges at the highest threshold.
    """
    merge_count = 0
    level_count = len(thresholds)
    top_level = level_count - 1
    min_threshold = thresholds[0]
    for a in range(len(tile)):
        for start in range(max(top + a + 1 - left, 0), tile.shape[1], _SCAN_BATCH_SIZE):
            stop = min(start + _SCAN_BATCH_SIZE, tile.shape[1])
            has_edge = False
            for b in range(np.uint32(start), np.uint32(stop)):
                has_edge |= abs(tile[a, b]) > min_threshold
            if not has_edge:
                continue
            for b in range(start, stop):
                has_same_parent = parents[top_level, top + a] == parents[top_level, left + b]
                if has_same_parent | (not abs(tile[a, b]) > min_threshold):
                    continue
                level = 0
                while level < level_count and abs(tile[a, b]) > thresholds[level]:
                    level += 1
                while level > 0:
                    level -= 1
                    i = _find_root(parents, level, top + a)
                    j = _find_root(parents, level, left + b)
                    if i == j:  # components are nested, so all lower levels are merged too
                        break
                    parents[level, max(i, j)] = min(i, j)
                    merge_count += level == top_level
        if merge_count == parents.shape[1] - 1:
            break
    return merge_count
