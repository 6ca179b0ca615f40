"""Ranks and normal scores."""

import numpy as np
from scipy.special import ndtri

from .._kernels.ranks import replace_with_ranks
from .._utils.threads import run_in_threads

_NANOSECONDS_PER_VALUE = 50  # the approximate cost of sorting and ranking


def compute_ranks(
    values: np.ndarray, weights: np.ndarray | None = None, ties: str = "average"
) -> np.ndarray:
    """Rank each column's observed values from 1. Missing values remain NaN.

    Tied values get their mean rank or, if `ties` is "dense", count as one value.
    """
    # Missing values become infinite, because NaN disables NumPy's vectorised sort.
    columns = np.fmin(values.T, np.inf, order="C")
    row_weights = np.ones(len(values)) if weights is None else weights

    def rank_columns(start: int, stop: int) -> None:
        batch = columns[start:stop]
        replace_with_ranks(batch, batch.argsort(), row_weights, ties == "dense")

    run_in_threads(rank_columns, len(columns), _NANOSECONDS_PER_VALUE * len(values))
    return columns.T


def compute_normal_scores(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Return the van der Waerden scores: the normal quantiles of rank / (n + 1)."""
    n, p = values.shape
    ranks = compute_ranks(values, weights)
    is_observed = ~np.isnan(values)
    if weights is None and p > 2 and is_observed.all():  # the columns share 2n possible ranks
        quantiles = ndtri(np.arange(2 * n + 1) / 2 / (n + 1))
        return quantiles[(2 * ranks).astype(int)]
    row_weights = np.ones(n) if weights is None else weights
    return ndtri(ranks / (row_weights @ is_observed + 1))
