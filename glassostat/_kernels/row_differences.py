"""Sums of products of the differences between rows of one cluster, with missing values."""

import numpy as np

from . import compile_kernel


@compile_kernel
def sum_difference_products(
    values: np.ndarray,
    indicators: np.ndarray,
    row_weights: np.ndarray,
    pair_factors: np.ndarray,
    clusters: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to `sums`, shape (4, p, p), over the pairs of distant rows that have both columns.

    Its entries (i, j) are the weighted sums of d_i·d_j, of d_i² and of 1, for the rows' difference
    d, and the number of rows that have an earlier partner. `values` is 0 where `indicators` is.
    Each row of `clusters` has a first row, a size and a minimum lag. Running sums over the earlier
    rows make the time linear in the size.
    """
    p = values.shape[1]
    earlier = np.empty((5, p, p))
    for c in range(len(clusters)):
        start = clusters[c, 0]
        lag = clusters[c, 2]
        earlier[:] = 0
        for t in range(start + lag, start + clusters[c, 1]):
            s = t - lag
            for i in range(p):
                weight = row_weights[s] * indicators[s, i]
                x = values[s, i]
                for j in range(p):
                    earlier[0, i, j] += weight * indicators[s, j]
                    earlier[1, i, j] += weight * indicators[s, j] * x
                    earlier[2, i, j] += weight * values[s, j]
                    earlier[3, i, j] += weight * values[s, j] * x
                    earlier[4, i, j] += weight * indicators[s, j] * x * x
                if not indicators[t, i]:
                    continue
                x = values[t, i]
                for j in range(p):
                    weight = pair_factors[t] * row_weights[t] * indicators[t, j]
                    count = earlier[0, i, j]
                    difference = x * count - earlier[1, i, j]
                    product = values[t, j] * difference - x * earlier[2, i, j] + earlier[3, i, j]
                    square = x * (difference - earlier[1, i, j]) + earlier[4, i, j]
                    sums[0, i, j] += weight * product
                    sums[1, i, j] += weight * square
                    sums[2, i, j] += weight * count
                    sums[3, i, j] += indicators[t, j] * (count > 0)
