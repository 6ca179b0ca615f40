"""Ranks, and the counts of concordant and discordant pairs of rows for Kendall's τ-b.

Each variable's ranks are partitioned into buckets, such that tied rows share a bucket. Pairs of
rows within a bucket are compared directly. The other pairs are counted from the contingency table
of two variables' buckets.
"""

import numpy as np

from . import compile_kernel
from .simd import LANE_COUNT, broadcast_entry, fill_vector, load_vector, select_lanes, store_vector

SortedVariables = tuple[np.ndarray, np.ndarray, np.ndarray]
"""`orders`, `ranks` and `buckets`, each of shape (variable_count, n).

orders[i] sorts the rows by variable i, and ranks[i] and buckets[i] are in that order. Missing
values come last, as NaN.
"""


@compile_kernel
def replace_with_ranks(
    values: np.ndarray, orders: np.ndarray, row_weights: np.ndarray, use_dense_ranks: bool
) -> None:
    """Overwrite `values`, of shape (p, n), with each variable's ranks from 1, and +inf with NaN.

    `orders` is the argsort of `values`, and `row_weights` are frequency weights. Tied values get
    their mean rank or, if `use_dense_ranks`, count as one value.
    """
    n = values.shape[1]
    for j in range(len(values)):
        start = 0
        distinct_count = 0
        weight_below = 0.0
        while start < n:
            value = values[j, orders[j, start]]
            stop = start
            tied_weight = 0.0
            while stop < n and values[j, orders[j, stop]] == value:
                tied_weight += row_weights[orders[j, stop]]
                stop += 1
            distinct_count += 1
            if value == np.inf:
                rank = np.nan
            elif use_dense_ranks:
                rank = distinct_count
            else:
                rank = weight_below + (tied_weight + 1) / 2
            weight_below += tied_weight
            for index in range(start, stop):
                values[j, orders[j, index]] = rank
            start = stop


@compile_kernel
def count_within_buckets(
    variables: SortedVariables,
    row_weights: np.ndarray,
    other_values: np.ndarray,
    net_concordance: np.ndarray,
    untied_counts: np.ndarray,
) -> None:
    """Count pairs of rows within each variable's buckets, against eight other variables.

    `other_values` has shape (n, 8), `row_weights` (n, 1), and both outputs (variable_count, 8).
    Adds to net_concordance[i] the concordant minus the discordant pairs within the buckets of
    variable i, and to untied_counts[i] all pairs that are not tied in variable i. A pair counts as
    the product of its weights, and only if both variables are observed in both rows.
    """
    orders, ranks, buckets = variables
    n = len(row_weights)
    zero = fill_vector(other_values, 0)
    bucket_values = np.empty_like(other_values)
    bucket_weights = np.empty_like(row_weights)
    for i in range(len(orders)):
        start = 0
        cumulative_weight = zero
        while start < n and not np.isnan(buckets[i, start]):
            stop = start
            tie_start = start
            weight_before_tie = cumulative_weight
            concordance = untied_count = zero
            while stop < n and buckets[i, stop] == buckets[i, start]:
                if ranks[i, stop] > ranks[i, tie_start]:
                    tie_start = stop
                    weight_before_tie = cumulative_weight
                row = orders[i, stop]
                value = load_vector(other_values, row, 0)
                weight = broadcast_entry(row_weights, row, 0)
                concordant = discordant = zero
                for index in range(tie_start - start):
                    earlier = load_vector(bucket_values, index, 0)
                    earlier_weight = broadcast_entry(bucket_weights, index, 0)
                    concordant = concordant + select_lanes(earlier < value, earlier_weight, zero)
                    discordant = discordant + select_lanes(earlier > value, earlier_weight, zero)
                store_vector(bucket_values, stop - start, 0, value)
                bucket_weights[stop - start, 0] = row_weights[row, 0]
                is_observed = value == value  # false for NaN
                weight = select_lanes(is_observed, weight, zero)
                concordance = concordance + (concordant - discordant) * weight
                untied_count = untied_count + weight_before_tie * weight
                cumulative_weight = cumulative_weight + weight
                stop += 1
            store_vector(net_concordance, i, 0, load_vector(net_concordance, i, 0) + concordance)
            store_vector(untied_counts, i, 0, load_vector(untied_counts, i, 0) + untied_count)
            start = stop


@compile_kernel
def count_across_buckets(
    variables: SortedVariables,
    row_weights: np.ndarray,
    other_buckets: np.ndarray,
    bucket_count: int,
    net_concordance: np.ndarray,
) -> None:
    """Add to `net_concordance` the pairs of rows that share a bucket in neither variable.

    `other_buckets`, of shape (n, 8), holds the buckets of eight other variables: from 1 to
    bucket_count − 1, and 0 for a missing value. The other arrays are as in `count_within_buckets`.
    """
    orders, _, buckets = variables
    n = len(row_weights)
    zero = fill_vector(row_weights, 0)
    # Weights by the other variables' buckets, for the current and all earlier buckets of i.
    current_histogram = np.zeros((bucket_count, LANE_COUNT), row_weights.dtype)
    earlier_histogram = np.empty((bucket_count, LANE_COUNT), row_weights.dtype)
    for i in range(len(orders)):
        start = 0
        earlier_total = zero
        earlier_histogram[:] = 0
        while start < n and not np.isnan(buckets[i, start]):
            stop = start
            while stop < n and buckets[i, stop] == buckets[i, start]:
                row = orders[i, stop]
                stop += 1
                weight = row_weights[row, 0]
                for lane in range(LANE_COUNT):
                    current_histogram[other_buckets[row, lane], lane] += weight
            # The weight of the earlier rows below `bucket`, minus that of those in or above it.
            net_weight_below = zero - earlier_total
            concordance = current_total = zero
            for bucket in range(1, bucket_count):
                current = load_vector(current_histogram, bucket, 0)
                earlier = load_vector(earlier_histogram, bucket, 0)
                concordance = concordance + current * (net_weight_below + earlier)
                current_total = current_total + current
                net_weight_below = net_weight_below + earlier * 2
                store_vector(earlier_histogram, bucket, 0, earlier + current)
                store_vector(current_histogram, bucket, 0, zero)
            store_vector(net_concordance, i, 0, load_vector(net_concordance, i, 0) + concordance)
            start = stop
            earlier_total = earlier_total + current_total
