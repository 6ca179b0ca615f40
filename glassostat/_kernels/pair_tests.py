"""The test of a pair given all other edges, the classes of pairs, and the screen for candidates."""

from typing import NamedTuple

import numpy as np

from . import compile_inline, compile_kernel
from .correlation_source import CorrelationSource, get_correlation
from .lasso import pad_to_lanes
from .regressions import Regressions, Slots
from .simd import LANE_COUNT, fill_vector, load_masked, reduce_sum

COUNT_BINS = 20
"""The number of bins for a count of neighbours. Its bin is 2·log2(1 + count), rounded."""

_MAX_BINNED_COUNT = 609  # the first count in the last bin
_BIN_BY_COUNT = np.rint(2 * np.log2(1 + np.arange(_MAX_BINNED_COUNT + 1))).astype(np.int8)

# Missing values and coarse scales add less noise to a strong correlation than to a weak one, so
# the noise is multiplied by (1 − r²) to this power. In simulated chains, that kept the null
# variance near or below 1 for every correlation method.
_NOISE_EXPONENT = 0.3
_MIN_EXPLAINED_VARIANCE = 1e-12  # avoids division by zero for a variable without neighbours


class PairTestInput(NamedTuple):
    """What the tests of a set of pairs need, apart from the graph."""

    source: CorrelationSource
    noise: np.ndarray  # the variance of each variable's measurement error
    df: float  # the degrees of freedom before any neighbour is fitted
    z_factors: np.ndarray  # the multiplier of each pair's statistic


@compile_inline
def _get_bin(count: int) -> int:
    return int(_BIN_BY_COUNT[np.uint64(min(count, _MAX_BINNED_COUNT))])


@compile_inline
def _encode_class(common_bin: int, bin_i: int, bin_j: int) -> int:
    """Return the code of the bins of the common neighbours, larger degree and smaller degree."""
    return (common_bin * COUNT_BINS + max(bin_i, bin_j)) * COUNT_BINS + min(bin_i, bin_j)


@compile_inline
def compute_noise_fraction(correlation: float) -> float:
    """Return the fraction of the measurement error that affects a pair with this correlation."""
    return max(1 - correlation**2, 0.0) ** _NOISE_EXPONENT


@compile_inline
def get_neighbor(slots: Slots, regressions: Regressions, j: int, a: int) -> int:
    """Return neighbour `a` of variable j."""
    slot = regressions.neighbor_slots[np.uint64(slots.starts[np.uint64(j)] + a)]
    return slots.partners[np.uint64(slot)]


@compile_inline
def _compute_fitted_covariance(
    source: CorrelationSource, regressors: np.ndarray, coefs: np.ndarray, counts: tuple[int, int]
) -> float:
    """Return the covariance of two linear combinations, without shrinkage.

    Combination k is coefs[k, :counts[k]] times the variables regressors[k, :counts[k]].
    """
    matrix = source.matrix
    count_i, count_j = counts
    if source.is_factored:
        products = fill_vector(matrix, 0)
        for c in range(0, matrix.shape[1], LANE_COUNT):
            fitted_i = fill_vector(matrix, 0)
            fitted_j = fill_vector(matrix, 0)
            for a in range(np.uint64(count_i)):
                fitted_i = fitted_i + load_masked(matrix, regressors[0, a], c) * coefs[0, a]
            for b in range(np.uint64(count_j)):
                fitted_j = fitted_j + load_masked(matrix, regressors[1, b], c) * coefs[1, b]
            products = products + fitted_i * fitted_j
        return reduce_sum(products)
    covariance = 0.0
    for a in range(0, count_i, 2):  # two rows share the loads of each column's index and weight
        row = regressors[0, np.uint64(a)]
        next_row = regressors[0, np.uint64(min(a + 1, count_i - 1))]
        fitted = 0.0
        next_fitted = 0.0
        for b in range(np.uint64(count_j)):
            fitted += coefs[1, b] * matrix[row, regressors[1, b]]
            next_fitted += coefs[1, b] * matrix[next_row, regressors[1, b]]
        next_coef = coefs[0, np.uint64(a + 1)] if a + 1 < count_i else 0.0
        covariance += coefs[0, np.uint64(a)] * fitted + next_coef * next_fitted
    return covariance


@compile_kernel
def score_pairs(
    test_input: PairTestInput,
    slots: Slots,
    regressions: Regressions,
    pair_indices: np.ndarray,
    z: np.ndarray,
    class_codes: np.ndarray,
    start_index: int,
    stop_index: int,
) -> None:
    """Test the pairs in pair_indices[start_index:stop_index], each given all other edges.

    The statistic is S_ij minus the covariance of the two variables' fitted values. It equals the
    sum of the pair's partial covariances given each variable's neighbours, minus the covariance of
    the two residuals; its variance follows from that decomposition. Each residual variance includes
    a fraction of the variable's own noise, and of the noise that its coefficients propagate.

    Overwrites that range of `z` with the signed root deviances, and of `class_codes` with the
    pairs' classes.
    """
    source, noise, df, z_factors = test_input
    degrees, neighbor_slots, slot_rows, _, tables = regressions
    p = len(degrees)
    capacity = 1
    has_noise = False
    # For each variable, the last test in which it was a regressor, and its coefficient there.
    last_tests = np.empty(p, np.int64)
    last_coefs = np.empty(p)
    for j in range(p):
        capacity = max(capacity, degrees[j])
        has_noise |= noise[j] != 0
        last_tests[j] = -1
        last_coefs[j] = 0
    regressors = np.empty((2, capacity), np.uint64)
    coefs = np.empty((2, capacity))
    # For either variable, the residual variances of itself and of the other given its regressors.
    variances = np.empty((2, 2))

    for index in range(start_index, stop_index):
        pair = np.uint64(pair_indices[index])
        i = slots.partners[slots.pair_slots[1, pair]]
        j = slots.partners[slots.pair_slots[0, pair]]
        correlation = get_correlation(source, i, j)
        noise_fraction = compute_noise_fraction(correlation) if has_noise else 0.0
        is_edge = slot_rows[slots.pair_slots[0, pair]] > 0
        common_count = 0
        common_product = 0.0
        for side in range(2):
            variable, partner = (j, i) if side else (i, j)
            slot = slots.pair_slots[side, pair]
            start = slots.starts[variable]
            width = pad_to_lanes(slots.starts[variable + 1] - start)
            own_start = slots.table_starts[variable]
            partner_start = own_start + slot - start
            own_variance = max(tables[0, own_start], source.shrinkage)
            partner_variance = tables[0, partner_start]
            partner_row = slot_rows[slot]
            partner_coef = 0.0
            partner_scale = 1.0  # converts the partner's column to its coefficients
            if is_edge:  # that column gives the partner's regression, and removes it from this one
                partner_variance = 1 / tables[0, partner_start + partner_row * width]
                partner_coef = tables[0, own_start + partner_row * width]
                partner_scale = -partner_variance
                own_variance += partner_coef * partner_coef * partner_variance
            own_noise = noise[variable]
            partner_noise = noise[partner]
            count = np.uint64(0)
            for row in range(1, degrees[variable] + 1):
                if row == partner_row:
                    continue
                neighbor_slot = np.uint64(neighbor_slots[np.uint64(start + row - 1)])
                neighbor = np.uint64(slots.partners[neighbor_slot])
                cross_coef = partner_scale * tables[0, np.uint64(partner_start + row * width)]
                coef = tables[0, np.uint64(own_start + row * width)] + partner_coef * cross_coef
                regressors[side, count] = neighbor
                coefs[side, count] = coef
                count += np.uint64(1)
                if side:
                    is_common = last_tests[neighbor] == index
                    common_count += is_common
                    common_product += last_coefs[neighbor] * coef if is_common else 0.0
                else:
                    last_tests[neighbor] = index
                    last_coefs[neighbor] = coef
                if has_noise:
                    own_noise += coef * coef * noise[neighbor]
                    partner_noise += cross_coef * cross_coef * noise[neighbor]
            variances[side, 0] = own_variance + noise_fraction * own_noise
            variances[side, 1] = max(partner_variance, source.shrinkage)
            variances[side, 1] += noise_fraction * partner_noise

        degree_i = degrees[i] - is_edge
        degree_j = degrees[j] - is_edge
        fitted = _compute_fitted_covariance(source, regressors, coefs, (degree_i, degree_j))
        # The shrinkage leaves the diagonal of S at 1, which only common neighbours read.
        statistic = correlation - fitted + source.shrinkage * (fitted - common_product)

        # The variances of the statistic's three terms, times their degrees of freedom.
        term_i = variances[0, 0] * variances[0, 1]
        term_j = variances[1, 0] * variances[1, 1]
        df_i = df - degree_i
        df_j = df - degree_j
        residual_term = min(variances[0, 0] * variances[1, 0], term_i, term_j)
        min_df = min(df_i, df_j)
        deviance = 0.0
        if min_df > 0:
            null_variance = term_i + term_j - residual_term
            pooled_df = null_variance / (term_i / df_i + term_j / df_j - residual_term / min_df)
            squared_correlation = statistic * statistic / null_variance
            deviance = -pooled_df * np.log(max(1 - squared_correlation, source.shrinkage))
        z[index] = np.copysign(np.sqrt(deviance), statistic) * z_factors[pair]
        class_codes[index] = _encode_class(
            _get_bin(common_count), _get_bin(degree_i), _get_bin(degree_j)
        )


@compile_kernel
def count_pair_classes(slots: Slots, regressions: Regressions, counts: np.ndarray) -> None:
    """Add the number of pairs in each class, among all p·(p − 1) / 2, to `counts`."""
    degrees = regressions.degrees
    p = len(degrees)
    bin_sizes = np.empty(COUNT_BINS, np.int64)
    common_counts = np.empty(p, np.int64)
    is_adjacent = np.empty(p, np.int64)
    for degree_bin in range(COUNT_BINS):
        bin_sizes[degree_bin] = 0
    # Count every pair as a non-edge without common neighbours, and then correct the others.
    for i in range(p):
        common_counts[i] = 0
        is_adjacent[i] = 0
        for degree_bin in range(COUNT_BINS):
            counts[_encode_class(0, _get_bin(degrees[i]), degree_bin)] += bin_sizes[degree_bin]
        bin_sizes[_get_bin(degrees[i])] += 1

    reached = np.empty(p + 1, np.int64)  # the variables within two steps of i that precede it
    for i in range(p):
        reached_count = 0
        for a in range(degrees[i]):
            k = get_neighbor(slots, regressions, i, a)
            is_adjacent[k] = 1
            reached[reached_count] = k
            reached_count += k < i
        for a in range(degrees[i]):
            k = get_neighbor(slots, regressions, i, a)
            for b in range(degrees[k]):
                j = get_neighbor(slots, regressions, k, b)
                reached[reached_count] = j
                reached_count += (j < i) & (common_counts[j] + is_adjacent[j] == 0)
                common_counts[j] += j < i
        for index in range(reached_count):
            j = reached[index]
            bin_i = _get_bin(degrees[i] - is_adjacent[j])
            bin_j = _get_bin(degrees[j] - is_adjacent[j])
            counts[_encode_class(0, _get_bin(degrees[i]), _get_bin(degrees[j]))] -= 1
            counts[_encode_class(_get_bin(common_counts[j]), bin_i, bin_j)] += 1
            common_counts[j] = 0
        for a in range(degrees[i]):
            is_adjacent[get_neighbor(slots, regressions, i, a)] = 0


@compile_kernel
def update_top_candidates(
    tiles: tuple[np.ndarray, np.ndarray],
    top: int,
    left: int,
    slots: Slots,
    regressions: Regressions,
    residual_variances: np.ndarray,
    pair_weights: np.ndarray,
    scores: np.ndarray,
    candidate_keys: np.ndarray,
) -> None:
    """Update each variable's highest-scoring non-edges from one tile of pairs.

    `tiles` holds the tiles at (top, left) of S and of the fitted values' covariance. A pair's score
    is a lower bound on the squared correlation of `score_pairs`, times its entry of `pair_weights`,
    which has shape (p, p) or (1, p). Overwrites `scores` and `candidate_keys`, of shape
    (p, candidate_count), whose rows are sorted by descending score.
    """
    correlations, fitted = tiles
    width = correlations.shape[1]
    last_index = scores.shape[1] - 1
    row_scores = np.empty(width)
    column_variances = np.empty(width)
    inverse_explained = np.empty(width)
    for b in range(width):
        column_variances[b] = residual_variances[left + b]
        inverse_explained[b] = 1 / max(1 - column_variances[b], _MIN_EXPLAINED_VARIANCE)
    for a in range(len(correlations)):
        i = top + a
        start = max(top + a + 1 - left, 0)
        variance_i = residual_variances[i]
        weight_row = i if len(pair_weights) > 1 else 0
        inverse_explained_i = 1 / max(1 - variance_i, _MIN_EXPLAINED_VARIANCE)
        for b in range(np.uint64(start), np.uint64(width)):
            statistic = correlations[a, b] - fitted[a, b]
            squared_fitted = fitted[a, b] * fitted[a, b]
            # Upper bounds on the terms of the null variance in `score_pairs`.
            term_j = (1 - squared_fitted * inverse_explained[b]) * column_variances[b]
            term_i = (1 - squared_fitted * inverse_explained_i) * variance_i
            residual_term = variance_i * column_variances[b]
            null_variance = max(term_j + term_i - residual_term, residual_term)
            weight = pair_weights[weight_row, np.uint64(left + b)]
            row_scores[b] = weight * statistic * statistic / null_variance
        for neighbor_index in range(regressions.degrees[i]):
            neighbor = get_neighbor(slots, regressions, i, neighbor_index)
            if left <= neighbor < left + width:
                row_scores[neighbor - left] = 0
        for b in range(start, width):
            j = left + b
            score = row_scores[b]
            if score <= min(scores[i, last_index], scores[j, last_index]):
                continue
            for variable in (i, j):
                index = last_index
                if score > scores[variable, index]:
                    while index and score > scores[variable, index - 1]:  # sorted insertion
                        scores[variable, index] = scores[variable, index - 1]
                        candidate_keys[variable, index] = candidate_keys[variable, index - 1]
                        index -= 1
                    scores[variable, index] = score
                    candidate_keys[variable, index] = i * len(scores) + j
