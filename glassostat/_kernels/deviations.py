"""The terms of a cluster-robust variance of cross-products."""

import numpy as np

from . import compile_kernel


@compile_kernel
def add_squared_deviations(
    sums: np.ndarray, means: np.ndarray, row_count: int, divisor: int, totals: np.ndarray
) -> None:
    """Add (sums − row_count · means)² / divisor to `totals`. All three matrices are p×p."""
    weight = 1 / divisor
    for i in range(len(totals)):
        for j in range(len(totals)):
            deviation = sums[i, j] - row_count * means[i, j]
            totals[i, j] += weight * deviation * deviation
