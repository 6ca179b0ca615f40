"""Passes over the rows of a table. NumPy's broadcasting is slow on rows as short as most are."""

import numpy as np

from . import compile_kernel


@compile_kernel
def sum_deviations(
    values: np.ndarray, offset: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    """Add the weighted column sums of `values` − `offset` to `sums`. `values` has shape (n, p)."""
    for i in range(len(values)):
        weight = weights[i]
        for j in range(len(offset)):
            sums[j] += weight * (values[i, j] - offset[j])


@compile_kernel
def subtract_means(
    values: np.ndarray,
    offset: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
    square_sums: np.ndarray,
) -> None:
    """Overwrite `out` with √weight · (values − offset − means), or 0 for a missing value.

    Adds the sum of squares of each column of `out` to `square_sums`.
    """
    for i in range(len(values)):
        root_weight = np.sqrt(weights[i])
        for j in range(len(offset)):
            deviation = (values[i, j] - offset[j] - means[j]) * root_weight
            deviation = deviation if deviation == deviation else 0.0
            out[i, j] = deviation
            square_sums[j] += deviation * deviation


@compile_kernel
def scale_columns(values: np.ndarray, factors: np.ndarray) -> None:
    """Multiply each column of `values` by its factor, in place."""
    for i in range(len(values)):
        for j in range(len(factors)):
            values[i, j] *= factors[j]
