"""Contingency tables of pairs of items, and their likelihood under a bivariate normal."""

import math

import numpy as np

from . import compile_inline, compile_kernel
from .simd import LANE_COUNT, fill_vector, load_vector, store_vector

MIN_PROBABILITY = 1e-14
"""A smaller difference of normal distribution functions is rounding error."""

_PARTNER_BATCH_SIZE = 64  # their tables stay in the L1 cache
_SERIES_TOL = 1e-16  # on a term of the tetrachoric series, relative to the bound on the first


@compile_kernel
def tabulate_pairs(
    category_codes: np.ndarray, weights: np.ndarray, start: int, stop: int, tables: np.ndarray
) -> None:
    """Add the rows' weights to the tables of each item in range(start, stop) with all later ones.

    `category_codes` has shape (n, item_count), and `tables` has the pairs in row-major order.
    """
    n, item_count = category_codes.shape
    first_pair = 0
    for item in range(start, stop):
        for left in range(item + 1, item_count, _PARTNER_BATCH_SIZE):
            partner_count = min(_PARTNER_BATCH_SIZE, item_count - left)
            for row in range(n):
                level = category_codes[row, item]
                weight = weights[row]
                # Successive additions go to different tables, so that none waits for another.
                for k in range(partner_count):
                    partner_level = category_codes[row, np.uint64(left + k)]
                    tables[np.uint64(first_pair + k), level, partner_level] += weight
            first_pair += partner_count


@compile_kernel
def mark_monotone_tables(tables: np.ndarray, is_monotone: np.ndarray) -> None:
    """Mark the tables that have no concordant, or no discordant, pairs of rows.

    The last row and column of each table count the missing values, and are ignored.
    """
    level_count = tables.shape[1] - 1
    for pair in range(len(tables)):
        has_concordant = has_discordant = False
        lowest = level_count  # of the occupied columns in the earlier rows
        highest = -1
        for a in range(level_count):
            earlier_lowest = lowest
            earlier_highest = highest
            for b in range(level_count):
                if tables[pair, a, b] > 0:
                    has_concordant |= b > earlier_lowest
                    has_discordant |= b < earlier_highest
                    lowest = min(lowest, b)
                    highest = max(highest, b)
        is_monotone[pair] = not (has_concordant and has_discordant)


@compile_inline
def _sum_tetrachoric_series(
    thresholds: np.ndarray,
    first: int,
    second: int,
    row_count: int,
    column_count: int,
    rho: float,
    terms: np.ndarray,
    out: np.ndarray,
) -> None:
    """Overwrite `out` with Φ₂(h, k; ρ) − Φ(h)·Φ(k), at the finite thresholds of two items.

    That is Σ ρᵐ/m · u(m − 1, h) · u(m − 1, k), for the Hermite functions u(m) = φ·Heₘ / √m!. Rows
    0 and 1 of `terms` must hold φ at both items' thresholds. Rows 2 and 3 hold the earlier order.
    """
    zero = fill_vector(out, 0)
    width = max(row_count, column_count)
    for c in range(0, width, LANE_COUNT):
        store_vector(terms, 2, c, zero)
        store_vector(terms, 3, c, zero)
        for a in range(row_count):
            store_vector(out, a, c, zero)
    power = rho
    order = 1
    while abs(power) > _SERIES_TOL * order:
        coefficient = power / order
        for a in range(row_count):
            factor = coefficient * terms[0, a]
            for c in range(0, column_count, LANE_COUNT):
                store_vector(out, a, c, load_vector(out, a, c) + load_vector(terms, 1, c) * factor)
        earlier_factor = math.sqrt(order - 1)
        normalizer = 1 / math.sqrt(order)
        for side in range(2):
            item = second if side else first
            for c in range(0, width, LANE_COUNT):
                current = load_vector(terms, side, c)
                earlier = load_vector(terms, side + 2, c) * earlier_factor
                following = (load_vector(thresholds, item, c) * current - earlier) * normalizer
                store_vector(terms, side + 2, c, current)
                store_vector(terms, side, c, following)
        power *= rho
        order += 1


@compile_kernel
def score_tables(
    tables: np.ndarray,
    pairs: np.ndarray,
    margins: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    pair_indices: np.ndarray,
    rhos: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the score and the Fisher information of each of `pair_indices`, at its entry of `rhos`.

    `pairs`, of shape (2, pair_count), has the items of each table. `margins` has each item's number
    of levels, its finite thresholds, the normal density at those, and its levels' probabilities.
    The last three are padded with zeros to a multiple of the lane count. `out` has two rows.
    """
    level_counts, thresholds, densities, level_probabilities = margins
    width = thresholds.shape[1]
    terms = np.empty((4, width))
    excess = np.empty((width, width))
    # Of the row above: the differences along it of the excess and of its derivative.
    differences = np.empty((2, width))
    for index in range(len(pair_indices)):
        pair = pair_indices[index]
        first = pairs[0, pair]
        second = pairs[1, pair]
        rho = rhos[index]
        row_count = level_counts[first] - 1
        column_count = level_counts[second] - 1
        for c in range(width):
            terms[0, c] = densities[first, c]
            terms[1, c] = densities[second, c]
            differences[0, c] = differences[1, c] = 0
        _sum_tetrachoric_series(
            thresholds, first, second, row_count, column_count, rho, terms, excess
        )

        exponent_factor = -0.5 / (1 - rho * rho)
        density_factor = math.sqrt(-exponent_factor / math.pi)
        score = information = total = 0.0
        for a in range(row_count + 1):
            left_excess = left_density = 0.0
            for b in range(column_count + 1):
                corner_excess = density = 0.0  # both are 0 at an infinite threshold
                if a < row_count and b < column_count:
                    corner_excess = excess[a, b]
                    # Plackett's identity: the derivative of Φ₂ with respect to ρ is the density.
                    deviation = thresholds[second, b] - rho * thresholds[first, a]
                    density = math.exp(exponent_factor * deviation * deviation)
                    density *= density_factor * densities[first, a]
                probability = corner_excess - left_excess - differences[0, b]
                probability += level_probabilities[first, a] * level_probabilities[second, b]
                derivative = density - left_density - differences[1, b]
                differences[0, b] = corner_excess - left_excess
                differences[1, b] = density - left_density
                left_excess = corner_excess
                left_density = density

                ratio = derivative / max(probability, MIN_PROBABILITY)
                score += tables[pair, a, b] * ratio
                information += derivative * ratio
                total += tables[pair, a, b]
        out[0, index] = score
        out[1, index] = total * information
