"""The Gaussian conditional moments of each row's unknown values: the E-step of every EM here."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from .._kernels.missing_values import impute_conditional_means, multiply_at_missing_values
from .._utils.threads import run_in_threads

_MAX_OPERATIONS_PER_BATCH = 1e9  # multiplications per kernel call, which Ctrl-C cannot interrupt

# Long work is split into shards of rows for threads. Each shard has its own p×p sum, and their
# number is fixed, so that the rounding does not depend on the number of threads.
_SHARD_COUNT = 4
_MIN_PARALLEL_OPERATIONS = 5e7
_MIN_OPERATIONS_PER_ENTRY = 200  # so that the further sums add under a tenth to the time
_NANOSECONDS_PER_OPERATION = 0.1


class Sites(NamedTuple):
    """Gaussian measurements of the unknown values, as natural parameters of shape (n, p)."""

    precisions: np.ndarray
    shifts: np.ndarray


class Imputation(NamedTuple):
    """The weighted sum of the rows' conditional covariances, and minus each one's logdet.

    Without sites, `distances` has the squared Mahalanobis distance of each row's observed values.
    With sites, `variances` has each value's conditional variance.
    """

    covariance_sum: np.ndarray
    distances: np.ndarray
    logdets: np.ndarray
    variances: np.ndarray


def impute_missing_values(
    residuals: np.ndarray,
    is_missing: np.ndarray,
    precision: np.ndarray,
    weights: np.ndarray | None,
    sites: Sites | None = None,
    distances: np.ndarray | None = None,
) -> Imputation:
    """Overwrite the missing values in `residuals`, shape (n, p), with their conditional means.

    Without `sites`, the caller may supply `distances`, which saves a dense product with Θ.
    """
    n, p = is_missing.shape
    np.putmask(residuals, is_missing, 0)
    weights = np.ones(n) if weights is None else weights
    precision_products = residuals @ precision if distances is None else np.empty_like(residuals)
    site_precisions = np.empty((0, p), precision.dtype)
    if sites:
        precision_products -= sites.shifts
        site_precisions = sites.precisions
    variances = np.zeros_like(site_precisions)
    logdets = np.empty(n)
    missing_counts = np.count_nonzero(is_missing, axis=1)
    batch_size = max(int(_MAX_OPERATIONS_PER_BATCH / (1 + missing_counts.max()) ** 3), 1)
    operation_count = float(np.sum(missing_counts**3))
    is_long = operation_count > _MIN_PARALLEL_OPERATIONS + _MIN_OPERATIONS_PER_ENTRY * p * p
    shard_count = _SHARD_COUNT if is_long else 1
    shard_nanoseconds = (
        _NANOSECONDS_PER_OPERATION * operation_count / _SHARD_COUNT if is_long else 0
    )
    triangles = np.zeros((shard_count, p, p), precision.dtype)

    def impute_shards(start_row: int, stop_row: int, start_shard: int, stop_shard: int) -> None:
        for shard in range(start_shard, stop_shard):
            start, stop = (
                start_row + (stop_row - start_row) * k // shard_count for k in (shard, shard + 1)
            )
            if distances is not None:
                multiply_at_missing_values(
                    residuals[start:stop],
                    precision,
                    is_missing[start:stop],
                    precision_products[start:stop],
                )
            impute_conditional_means(
                precision,
                is_missing[start:stop],
                precision_products[start:stop],
                weights[start:stop],
                site_precisions[start:stop],
                variances[start:stop],
                residuals[start:stop],
                triangles[shard],
                logdets[start:stop],
            )

    for start in range(0, n, batch_size * shard_count):
        task = partial(impute_shards, start, min(start + batch_size * shard_count, n))
        run_in_threads(task, shard_count, shard_nanoseconds)
    triangle = reduce(np.add, triangles)
    covariance_sum = triangle + triangle.T
    covariance_sum.flat[:: p + 1] /= 2
    if distances is None:
        distances = np.einsum("ij,ij->i", residuals, precision_products)
    return Imputation(covariance_sum, distances, logdets, variances)
