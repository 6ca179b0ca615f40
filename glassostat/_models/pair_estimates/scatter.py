"""The residual scatter matrix of each pair, and the estimates that it gives."""

import functools
from typing import NamedTuple

import numpy as np

from ..._kernels.pair_scatter import write_residual_scatters
from ..._linalg.guarded import invert_matrix
from ..._utils.threads import run_in_threads

COLLINEARITY_TOL = 1e-9  # a residual variance that rounding error alone can produce
_MIN_DF = 4  # with fewer degrees of freedom, Fisher's z is far from normal


class PairScatters(NamedTuple):
    """Each pair's residual sums of products, and their degrees of freedom."""

    first: np.ndarray
    second: np.ndarray
    cross: np.ndarray
    df: np.ndarray

    def compute_statistics(
        self, pairs: np.ndarray, scale: np.ndarray, constant_columns: tuple[int, ...]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return Fisher's z, and minus half the log determinant of the scatter in units of `scale`.

        Both are NaN for a pair that cannot be estimated.
        """
        i, j = pairs
        variance_product = np.abs(self.first * self.second)
        correlation = np.where(i == j, 0, self.cross / np.sqrt(variance_product))
        unexplained_fraction = np.maximum(1 - correlation**2, 0)
        residual_sum = np.minimum(self.first, self.second) * unexplained_fraction
        is_estimable = (self.df > _MIN_DF) & (residual_sum > COLLINEARITY_TOL * self.df)
        if constant_columns:  # their entries of S are placeholders
            is_estimable &= ~np.isin(pairs, constant_columns).any(axis=0)
        determinant = np.where(is_estimable, variance_product * unexplained_fraction, np.nan)
        log_scale = -np.log(determinant) / 2 - np.log(scale)[pairs].sum(axis=0)
        return np.arctanh(np.where(is_estimable, correlation, np.nan)), log_scale


def compute_scatters(
    scatter: np.ndarray, df: float, pairs: np.ndarray, neighbors: np.ndarray | None
) -> PairScatters:
    """Return the pairs' residual scatters, from a scatter matrix with `df` degrees of freedom."""
    if neighbors is not None:
        return _compute_scatters_given_neighbors(scatter, df, pairs, neighbors)
    i, j = pairs
    inverse = invert_matrix(scatter)
    inverse_ii = inverse[i, i]
    inverse_jj = inverse[j, j]
    inverse_ij = inverse[i, j] * (i != j)
    determinants = inverse_ii * inverse_jj - inverse_ij**2
    determinants[determinants <= 0] = np.nan  # not estimable if S is singular
    return PairScatters(
        first=inverse_jj / determinants,
        second=inverse_ii / determinants,
        cross=-inverse_ij / determinants,
        df=df - len(inverse) + 1 + (i != j),
    )


def _compute_scatters_given_neighbors(
    scatter: np.ndarray, df: float, pairs: np.ndarray, neighbors: np.ndarray
) -> PairScatters:
    p = len(neighbors)
    pair_count = pairs.shape[1]
    degrees = neighbors.sum(axis=1)
    # Each variable's neighbours in ascending order, padded with p.
    neighbor_lists = np.sort(np.where(neighbors, np.arange(p), p), axis=1)
    neighbor_lists = neighbor_lists[:, : degrees.max() + 1].copy()
    scatters = np.empty((4, pair_count))
    # The approximate cost of gathering and factorising one submatrix.
    submatrix_size = 2 * degrees.mean() + 2
    nanoseconds_per_entry = 2 + submatrix_size / 20
    process_batch = functools.partial(
        write_residual_scatters,
        np.ascontiguousarray(scatter),
        float(df),
        neighbor_lists,
        np.ascontiguousarray(pairs),
        scatters,
    )
    run_in_threads(process_batch, pair_count, submatrix_size**2 * nanoseconds_per_entry)
    return PairScatters(*scatters)
