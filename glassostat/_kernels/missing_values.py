"""The Gaussian conditional distribution of each row's missing values, given its observed ones."""

import numpy as np

from . import compile_inline, compile_kernel
from .lasso import pad_to_lanes
from .simd import LANE_COUNT, fill_vector, load_masked, load_vector, reduce_sum, store_vector


@compile_inline
def _sweep_in_place(matrix: np.ndarray, size: int, pivot_row: np.ndarray) -> float:
    """Overwrite the upper triangle of a positive definite block with minus that of its inverse.

    The block is matrix[:size, :size], and its rows must be padded to a multiple of the lane count.
    `pivot_row` is a workspace of one such row. Returns the logdet of the input.
    """
    logdet = 0.0
    for k in range(np.uint32(size)):
        for c in range(0, size, LANE_COUNT):
            store_vector(pivot_row, 0, c, load_vector(matrix, k, c))
        for i in range(k):
            pivot_row[0, i] = matrix[i, k]
        logdet += np.log(matrix[k, k])
        reciprocal = 1 / matrix[k, k]
        for c in range(0, size, LANE_COUNT):  # long inner loops run down the columns
            scaled = load_vector(pivot_row, 0, c) * reciprocal
            for i in range(np.uint32(min(c + LANE_COUNT, size))):
                updated = load_vector(matrix, i, c) - scaled * pivot_row[0, i]
                store_vector(matrix, i, c, updated)
            store_vector(matrix, k, c, scaled)
        for i in range(k):
            matrix[i, k] = pivot_row[0, i] * reciprocal
        matrix[k, k] = -reciprocal
    return logdet


@compile_kernel
def multiply_at_missing_values(
    residuals: np.ndarray, precision: np.ndarray, is_missing: np.ndarray, products: np.ndarray
) -> None:
    """Overwrite `products` with residuals · Θ where `is_missing`. All three have shape (n, p)."""
    p = len(precision)
    missing_columns = np.zeros(p + 3, np.uint32)
    for r in range(len(residuals)):
        missing_count = 0
        for j in range(p):
            missing_columns[missing_count] = j
            missing_count += int(is_missing[r, j])
        # Four rows of Θ share each load. The last group may include columns that are not missing.
        for a in range(0, missing_count, 4):
            j0 = missing_columns[a]
            j1 = missing_columns[a + 1]
            j2 = missing_columns[a + 2]
            j3 = missing_columns[a + 3]
            sum0 = sum1 = sum2 = sum3 = fill_vector(precision, 0)
            for c in range(0, p, LANE_COUNT):
                values = load_masked(residuals, r, c)
                sum0 = sum0 + load_masked(precision, j0, c) * values
                sum1 = sum1 + load_masked(precision, j1, c) * values
                sum2 = sum2 + load_masked(precision, j2, c) * values
                sum3 = sum3 + load_masked(precision, j3, c) * values
            products[r, j0] = reduce_sum(sum0)
            products[r, j1] = reduce_sum(sum1)
            products[r, j2] = reduce_sum(sum2)
            products[r, j3] = reduce_sum(sum3)


@compile_kernel
def impute_conditional_means(
    precision: np.ndarray,
    is_missing: np.ndarray,
    precision_products: np.ndarray,
    row_weights: np.ndarray,
    site_precisions: np.ndarray,
    variances: np.ndarray,
    residuals: np.ndarray,
    covariance_sum: np.ndarray,
    logdets: np.ndarray,
) -> None:
    """Overwrite the missing values of the centred `residuals` with their conditional means.

    `residuals`, `is_missing` and `precision_products` have shape (n, p). The last is
    residuals · Θ, computed with zeros for the missing values.

    `site_precisions` and `variances` have shape (n, p), or no rows. The first is added to a row's
    diagonal of Θ, for a noisy measurement of a missing value. The second receives the conditional
    variances.

    Adds the rows' conditional covariances to the upper triangle of `covariance_sum`, weighted by
    `row_weights`. Writes minus their logdets to `logdets`.
    """
    p = len(precision)
    missing_columns = np.empty(p + 1, np.uint32)
    block = np.zeros((0, 0), precision.dtype)  # Θ on a row's missing columns, then −its inverse
    workspace = np.zeros((1, pad_to_lanes(p)), precision.dtype)
    gradients = np.empty(p)
    means = np.empty(p)
    for r in range(len(residuals)):
        missing_count = 0
        for j in range(p):
            missing_columns[missing_count] = j
            missing_count += int(is_missing[r, j])
        if missing_count > len(block):
            block = np.zeros((missing_count, pad_to_lanes(missing_count)), precision.dtype)
        for a in range(np.uint32(missing_count)):
            variable = missing_columns[a]
            for c in range(0, missing_count, LANE_COUNT):
                store_vector(block, a, c, fill_vector(block, 0))
            for b in range(a, np.uint32(missing_count)):
                block[a, b] = precision[variable, missing_columns[b]]
            if len(site_precisions):
                block[a, a] += site_precisions[r, variable]
            gradients[a] = precision_products[r, variable]
            means[a] = 0
        logdets[r] = _sweep_in_place(block, missing_count, workspace)
        weight = row_weights[r]
        for a in range(np.uint32(missing_count)):
            variable = missing_columns[a]
            gradient = gradients[a]
            mean = means[a]
            for b in range(a, np.uint32(missing_count)):
                mean += block[a, b] * gradients[b]
                means[b] += block[a, b] * gradient
                covariance_sum[variable, missing_columns[b]] -= weight * block[a, b]
            residuals[r, variable] = mean
            if len(variances):
                variances[r, variable] = -block[a, a]
