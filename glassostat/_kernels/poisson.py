"""The posterior of a Gaussian log rate, given one Poisson count."""

import math

import numpy as np

from . import compile_inline, compile_kernel

# The posterior's shape depends only on the prior variance v, and on u = v · the rate at the mode.
# These are the origins and the step of a table over log u and log v.
MIN_LOG_SCALED_RATE = -40.0
MIN_LOG_VARIANCE = -9.0
TABLE_STEP = 0.25

_HALLEY_STEP_COUNT = 3  # from an error of at most 1 to one of 1e-10
_MIN_LOG_PRECISION = -30.0  # keeps a pseudo-observation finite


@compile_inline
def _solve_log_omega(x: float) -> float:
    """Solve exp(t) + t = x for t, the logarithm of Wright's omega function."""
    t = math.log(x) if x > 1 else x
    for _ in range(_HALLEY_STEP_COUNT):
        u = math.exp(t)
        error = u + t - x
        step = error / (u + 1 - error * u / (2 * u + 2))
        t -= step
        if abs(step) < 1e-4:  # the convergence is cubic
            break
    return t


@compile_inline
def _interpolate(table: np.ndarray, row: float, column: float) -> float:
    """Interpolate bilinearly at fractional indices, and extrapolate linearly beyond the table."""
    i = int(min(max(row, 0), table.shape[0] - 2))
    j = int(min(max(column, 0), table.shape[1] - 2))
    lower = table[i, j] + (column - j) * (table[i, j + 1] - table[i, j])
    upper = table[i + 1, j] + (column - j) * (table[i + 1, j + 1] - table[i + 1, j])
    return lower + (row - i) * (upper - lower)


@compile_kernel
def update_sites(
    counts: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    tables: np.ndarray,
    site_values: np.ndarray,
    site_precisions: np.ndarray,
) -> None:
    """Overwrite `site_values` and `site_precisions` with each count's Gaussian pseudo-observation.

    It gives the log rate, whose prior has `means` and `variances`, the same posterior mean and
    variance as the count does. A missing count gets a precision of 0. All arrays but `tables` have
    shape (n, p). `tables` has log(mode − posterior mean), and log(site precision · v).
    """
    for i in range(counts.shape[0]):
        for j in range(counts.shape[1]):
            if math.isnan(counts[i, j]):
                site_values[i, j] = 0
                site_precisions[i, j] = 0
                continue
            mean = means[i, j]
            variance = variances[i, j]
            log_variance = math.log(variance)
            log_scaled_rate = _solve_log_omega(log_variance + mean + counts[i, j] * variance)
            row = (log_scaled_rate - MIN_LOG_SCALED_RATE) / TABLE_STEP
            column = (log_variance - MIN_LOG_VARIANCE) / TABLE_STEP
            mode = log_scaled_rate - log_variance
            shift = mode - mean - math.exp(_interpolate(tables[0], row, column))
            precision_ratio = math.exp(
                max(_interpolate(tables[1], row, column), _MIN_LOG_PRECISION)
            )
            site_values[i, j] = mean + shift * (1 + 1 / precision_ratio)
            site_precisions[i, j] = precision_ratio / variance
