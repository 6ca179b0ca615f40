"""Kendall's τ-b of all pairs of columns, with pairwise deletion of missing values."""

import math

import numpy as np

from .._kernels.ranks import SortedVariables, count_across_buckets, count_within_buckets
from .._kernels.simd import LANE_COUNT
from .._utils.threads import run_in_threads
from .ranks import compute_ranks

# With this many times ∛n rows per bucket, counting within and across buckets cost the same.
_BUCKET_SIZE_FACTOR = 1.5
_MAX_FLOAT32_COUNT = 2**23  # smaller counts are exact in single precision


def compute_kendall_correlations(
    values: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return sin(πτ/2), and each variable's variance inflation factor under independence.

    `values` has shape (n, p), with NaN for missing values.
    """
    n, p = values.shape
    ranks = compute_ranks(values).T
    buckets = 1 + ranks // np.ceil(_BUCKET_SIZE_FACTOR * np.cbrt(n))
    bucket_codes = np.nan_to_num(buckets).astype(np.uint32)  # 0 for a missing value
    # Single precision is twice as fast, so it is used whenever a bucket's counts are exact in it.
    is_float32_exact = (
        weights is None
        and n * max(np.bincount(codes).max() for codes in bucket_codes) < _MAX_FLOAT32_COUNT
    )
    dtype = np.float32 if is_float32_exact else float
    weights = np.ones(n) if weights is None else weights
    sort_orders = np.fmin(ranks, np.inf).argsort().astype(np.uint32)
    ranks = ranks.astype(dtype)
    buckets = buckets.astype(dtype)
    weight_column = weights[:, None].astype(dtype)
    sorted_ranks = np.take_along_axis(ranks, sort_orders, axis=1)
    sorted_buckets = np.take_along_axis(buckets, sort_orders, axis=1)

    # Concordant minus discordant pairs of rows, for variables i < j. `upper_sums[i, j]` covers the
    # pairs in the same bucket of i, or in different buckets of both variables. `lower_sums[j, i]`
    # covers the other pairs. The matrices are stored as tiles with one column per SIMD lane.
    tile_count = math.ceil(p / LANE_COUNT)
    upper_sums, lower_sums, untied_counts = np.zeros((3, tile_count, p, LANE_COUNT))

    def get_sorted_variables(variables: slice) -> SortedVariables:
        return sort_orders[variables], sorted_ranks[variables], sorted_buckets[variables]

    def count_tiles(start: int, stop: int) -> None:
        for tile in range(start, stop):
            column_indices = np.arange(tile * LANE_COUNT, (tile + 1) * LANE_COUNT) % p
            tile_ranks = np.ascontiguousarray(ranks[column_indices].T)
            tile_buckets = np.ascontiguousarray(buckets[column_indices].T)
            tile_codes = np.ascontiguousarray(bucket_codes[column_indices].T)
            code_count = int(tile_codes.max()) + 1

            upper_variables = get_sorted_variables(slice((tile + 1) * LANE_COUNT))
            count_within_buckets(
                upper_variables, weight_column, tile_ranks, upper_sums[tile], untied_counts[tile]
            )
            count_across_buckets(
                upper_variables, weight_column, tile_codes, code_count, upper_sums[tile]
            )

            lower = slice(tile * LANE_COUNT, None)
            untied_counts[tile, lower] = 0
            count_within_buckets(
                get_sorted_variables(lower),
                weight_column,
                tile_buckets,
                lower_sums[tile, lower],
                untied_counts[tile, lower],
            )

    run_in_threads(count_tiles, tile_count, 2 * LANE_COUNT * values.size)
    upper_sums = _join_tiles(upper_sums)
    lower_sums = _join_tiles(lower_sums)
    untied_counts = _join_tiles(untied_counts)
    tau = np.triu(upper_sums + lower_sums.T, 1)
    tau /= np.maximum(np.sqrt(untied_counts * untied_counts.T), 1e-300)
    inflation = [
        _compute_null_inflation(column_ranks, weights[order])
        for order, column_ranks in zip(sort_orders, sorted_ranks, strict=True)
    ]
    return np.sin(np.pi / 2 * (tau + tau.T + np.eye(p))), np.array(inflation)


def _join_tiles(tiles: np.ndarray) -> np.ndarray:
    """Convert shape (tile_count, p, lane_count) to (p, p), dropping the padding columns."""
    return np.hstack(list(tiles))[:, : tiles.shape[1]]


def _compute_null_inflation(sorted_ranks: np.ndarray, weights: np.ndarray) -> float:
    """Return one variable's factor in the null variance of sin(πτ/2), corrected for ties.

    It is π/3 without ties, and increases to π/2 for a balanced binary item.
    """
    is_observed = ~np.isnan(sorted_ranks)
    tie_group_starts = np.flatnonzero(np.diff(sorted_ranks[is_observed], prepend=0))
    if len(tie_group_starts) < 2:
        return 1.0
    fractions = np.add.reduceat(weights[is_observed], tie_group_starts) / weights[is_observed].sum()
    return np.pi / 3 * (1 - fractions**2 @ fractions) / (1 - fractions @ fractions)
