"""Two-step polychoric and polyserial correlations: thresholds first, then each pair's MLE."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from .._kernels.contingency import (
    MIN_PROBABILITY,
    mark_monotone_tables,
    score_tables,
    tabulate_pairs,
)
from .._kernels.simd import LANE_COUNT
from .._utils.memory import require_memory
from .._utils.text import format_argument
from .ordinal import encode_items
from .pearson import Residuals, correlate_residuals

MAX_INITIAL_CORRELATION = 0.9  # keeps the starting values of Fisher scoring away from ±1
_INFINITE_THRESHOLD = 9.0  # the finite substitute for an infinite threshold
_MAX_CORRELATION = 0.999  # beyond it, the cell probabilities are lost to rounding error
_CELL_BATCH_SIZE = 2**18  # keeps the tables in the CPU cache
_BYTES_PER_CELL = 48  # the continuity correction holds about six arrays of the tables' shape
# A pair's cost is quadratic in the number of levels, so a longer scale than 0 to 100 is merged into
# quantile bins. Those keep 98% of the information about a correlation.
MAX_UNMERGED_LEVELS = 101
_MAX_SCORING_ITER = 15  # Fisher scoring normally needs a few iterations
_MAX_ITER = 60  # the iterations after _MAX_SCORING_ITER are bisections, which always converge
_CONVERGENCE_TOL = 1e-6  # on the change in a correlation

ScoreFunction = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Maps (rho, pair_indices) to the score and the Fisher information of those pairs."""


def compute_polychoric_correlations(
    values: np.ndarray, is_ordinal: np.ndarray, residuals: Residuals, max_levels: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the latent correlations, and each variable's factor in their null variance.

    A pair of ordinal columns (items) gets the polychoric correlation, an item and a continuous
    column the polyserial, and two continuous columns the Pearson. An item with more than
    `max_levels` levels is merged into quantile bins.
    """
    correlation = correlate_residuals(residuals).to_dense().copy()
    inflation = np.ones(len(is_ordinal))
    item_indices = np.flatnonzero(is_ordinal & ~residuals.is_constant)
    item_count = len(item_indices)
    if not item_count:
        return correlation, inflation

    n = len(values)
    category_codes = encode_items(values[:, item_indices], max_levels)
    level_count = int(category_codes.max()) + 1
    weights = np.ones(n) if residuals.weights is None else residuals.weights
    thresholds, reliability = _estimate_thresholds(category_codes, level_count, weights)
    inflation[item_indices] = 1 / reliability
    initial_rho = np.clip(
        correlation * np.sqrt(np.outer(inflation, inflation)),
        -MAX_INITIAL_CORRELATION,
        MAX_INITIAL_CORRELATION,
    )

    item_block = np.ix_(item_indices, item_indices)
    correlation[item_block] = _correlate_items(
        category_codes, thresholds, weights, initial_rho[item_block]
    )

    continuous_indices = np.flatnonzero(~is_ordinal & ~residuals.is_constant)
    if len(continuous_indices):
        continuous_scores = residuals.get_unweighted_scores()[:, continuous_indices].T
        for item, k in enumerate(item_indices):
            score = _build_polyserial_score(
                category_codes[item], thresholds[item], continuous_scores, weights
            )
            rho = solve_score_equations(score, initial_rho[k, continuous_indices])
            correlation[k, continuous_indices] = correlation[continuous_indices, k] = rho
    return correlation, inflation


def compute_normal_density(x: np.ndarray) -> np.ndarray:
    """Return the standard normal density."""
    return np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


def solve_score_equations(compute_score: ScoreFunction, initial_rho: np.ndarray) -> np.ndarray:
    """Find each pair's root by Fisher scoring, bisecting where a step would leave its bracket."""
    rho = initial_rho.copy()
    lower = np.full(len(rho), -_MAX_CORRELATION)
    upper = np.full(len(rho), _MAX_CORRELATION)
    active = np.arange(len(rho))
    for iteration in range(_MAX_ITER):
        previous_rho = rho[active]
        score, information = compute_score(previous_rho, active)
        lower[active] = np.where(score > 0, previous_rho, lower[active])
        upper[active] = np.where(score < 0, previous_rho, upper[active])
        proposed_rho = previous_rho + score / np.maximum(information, 1e-300)
        is_accepted = (lower[active] <= proposed_rho) & (proposed_rho <= upper[active])
        is_accepted &= iteration < _MAX_SCORING_ITER
        rho[active] = np.where(is_accepted, proposed_rho, (lower[active] + upper[active]) / 2)
        active = active[np.abs(rho[active] - previous_rho) > _CONVERGENCE_TOL]
        if not len(active):
            break
    return rho


def _estimate_thresholds(
    category_codes: np.ndarray, level_count: int, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the thresholds, shape (item_count, level_count + 1), and the items' reliabilities.

    An item's reliability is the fraction that it retains of its latent variable's Fisher
    information about a small correlation.
    """
    counts = np.array(
        [np.bincount(codes + 1, weights, level_count + 1)[1:] for codes in category_codes]
    )
    cumulative_counts = counts.cumsum(axis=1)
    totals = cumulative_counts[:, -1:]
    cumulative_fractions = np.pad(cumulative_counts, ((0, 0), (1, 0))) / totals
    thresholds = np.clip(ndtri(cumulative_fractions), -_INFINITE_THRESHOLD, _INFINITE_THRESHOLD)
    density_differences = np.diff(compute_normal_density(thresholds))
    reliability = np.sum(density_differences**2 * totals / np.maximum(counts, 1e-9), axis=1)
    return thresholds, reliability


def _correlate_items(
    category_codes: np.ndarray, thresholds: np.ndarray, weights: np.ndarray, initial_rho: np.ndarray
) -> np.ndarray:
    """Return the matrix of polychoric correlations, from batches of contingency tables."""
    item_count = len(category_codes)
    table_size = thresholds.shape[1]  # the last row and column count the missing values
    require_memory(
        _BYTES_PER_CELL * item_count * table_size**2,
        f"Cross-tabulating {item_count:,} columns with up to {table_size - 1} levels",
        f"Merge levels, or use {format_argument('method', 'spearman')}.",
    )
    row_codes = np.where(category_codes < 0, table_size - 1, category_codes)
    row_codes = row_codes.T.astype(np.uint8, order="C")
    margins = _build_margins(thresholds, category_codes.max(axis=1) + 1)
    correlation = np.eye(item_count)
    batch_size = max(_CELL_BATCH_SIZE // (item_count * table_size**2), 1)
    for start in range(0, item_count - 1, batch_size):
        stop = min(start + batch_size, item_count)
        pairs = np.array(np.triu_indices(stop - start, start + 1, item_count))
        pairs[0] += start
        tables = np.zeros((pairs.shape[1], table_size, table_size))
        tabulate_pairs(row_codes, weights, start, stop, tables)
        _apply_continuity_correction(tables)
        i, j = pairs
        correlation[i, j] = correlation[j, i] = solve_score_equations(
            partial(_score_tables, tables, pairs, margins), initial_rho[i, j]
        )
    return correlation


def _build_margins(thresholds: np.ndarray, level_counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the items' margins in the form that `score_tables` takes."""
    item_count, table_size = thresholds.shape
    padded = np.zeros((3, item_count, table_size + -table_size % LANE_COUNT))
    padded[0, :, : table_size - 1] = thresholds[:, 1:]
    padded[1, :, : table_size - 1] = compute_normal_density(thresholds[:, 1:])
    padded[2, :, : table_size - 1] = np.diff(ndtr(thresholds))
    return (level_counts, *padded)


def _score_tables(
    tables: np.ndarray,
    pairs: np.ndarray,
    margins: tuple[np.ndarray, ...],
    rho: np.ndarray,
    pair_indices: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the score and the information of the multinomial likelihood of some tables."""
    out = np.empty((2, len(rho)))
    score_tables(tables, pairs, margins, pair_indices, rho, out)
    return out[0], out[1]


def _apply_continuity_correction(tables: np.ndarray) -> None:
    """Prevent an estimate of ±1 from a table with no concordant, or no discordant, pairs of rows.

    Such a table is mixed with its independence table so that its empty cells hold half an
    observation in total. For a 2×2 table this is the usual correction that preserves the margins.
    """
    is_monotone = np.empty(len(tables), bool)
    mark_monotone_tables(tables, is_monotone)
    counts = tables[is_monotone, :-1, :-1]
    totals = np.maximum(counts.sum(axis=(1, 2), keepdims=True), 1)
    expected = counts.sum(axis=2, keepdims=True) * counts.sum(axis=1, keepdims=True) / totals
    expected_in_empty_cells = np.sum(expected * (counts == 0), axis=(1, 2), keepdims=True)
    mixture_weight = 0.5 / np.maximum(expected_in_empty_cells, 1)
    tables[is_monotone, :-1, :-1] = counts + mixture_weight * (expected - counts)


def _build_polyserial_score(
    category_codes: np.ndarray,
    thresholds: np.ndarray,
    continuous_scores: np.ndarray,
    weights: np.ndarray,
) -> ScoreFunction:
    """Return the score function of one item given each row of `continuous_scores`.

    `continuous_scores` has shape (pair_count, n). The information is estimated by the sum of the
    observations' squared scores.
    """
    lower_thresholds = thresholds[category_codes]
    upper_thresholds = thresholds[category_codes + 1]
    is_observed = ~np.isnan(continuous_scores) & (category_codes >= 0)
    continuous_scores = np.nan_to_num(continuous_scores)

    def compute_score(rho: np.ndarray, pair_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rho = rho[:, None]
        z = continuous_scores[pair_indices]
        conditional_std = np.sqrt(1 - rho * rho)
        lower = (lower_thresholds - rho * z) / conditional_std
        upper = (upper_thresholds - rho * z) / conditional_std
        probabilities = np.maximum(ndtr(upper) - ndtr(lower), MIN_PROBABILITY)
        gradients = compute_normal_density(upper) * (upper_thresholds * rho - z)
        gradients -= compute_normal_density(lower) * (lower_thresholds * rho - z)
        gradients *= is_observed[pair_indices] / (probabilities * conditional_std**3)
        return gradients @ weights, gradients**2 @ weights

    return compute_score
