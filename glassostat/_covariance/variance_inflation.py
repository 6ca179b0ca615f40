"""The variance of sample correlations, relative to that for independent Gaussian observations."""

from __future__ import annotations

import math
import statistics
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._data.observations import Observations
from .._linalg.correlation import (
    Correlation,
    DenseCorrelation,
    FactoredCorrelation,
    compute_row_products,
)
from .._linalg.guarded import compute_gram_matrix
from .cluster_variance import ClusteredScores
from .pearson import Residuals, scale_by_root_weights
from .series_detection import has_serial_dependence

MIN_ROW_COUNT = 20  # with fewer rows, no inflation can be estimated
_MAX_SAMPLED_COLUMNS = 40  # their 780 pairs are enough to estimate a mean over all pairs
_MAX_DENSE_MOMENT_SIZE = 64  # with more variables, the search reads a small fraction of the pairs
_MOMENT_DECIMALS = 9  # columns whose moments differ only by rounding error are tied

# Tails are heavy if a fourth moment exceeds its Gaussian value both by _TAIL_Z_THRESHOLD standard
# errors and by its minimum excess.
_TAIL_Z_THRESHOLD = 4
_MIN_TAIL_FACTOR_EXCESS = 0.1
_MIN_EXCESS_KURTOSIS = 1


class VarianceInflation(NamedTuple):
    """Inflation factors of a correlation's variance, for a typical pair and for each pair.

    `dependence_factor` is the mean factor due to serial dependence or clustering, and `tail_factor`
    that of the median variable due to heavy tails. The dependence factor of the pair (i, j) is

        1 + common_excess + 2 · dependence_loadings[i] · dependence_loadings[j].

    For a time series this is Bartlett's formula: each variable's row holds its spectrum's deviation
    from a flat one. For clusters, it holds a multiple of the intraclass correlation.
    `fourth_moments` has the entries mean(z_i²·z_j²), and `variable_tail_factors` each variable's
    mean factor over its pairs. They are None unless the tails are heavy. `clustered_scores` is None
    unless some pairs' associations vary between clusters, and need their own factors.
    """

    dependence_factor: float = 1.0
    tail_factor: float = 1.0
    dependence_loadings: np.ndarray | None = None
    common_excess: float = 0.0
    fourth_moments: Correlation | None = None
    variable_tail_factors: np.ndarray | None = None
    clustered_scores: ClusteredScores | None = None

    @property
    def total_factor(self) -> float:
        """The product of both factors: n divided by it is the effective sample size."""
        return self.dependence_factor * self.tail_factor

    def compute_pair_dependence_factors(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Return the dependence factor of each pair (i, j)."""
        if self.dependence_loadings is None:
            return np.ones(len(i))
        factors = np.maximum(1 + 2 * compute_row_products(self.dependence_loadings, i, j), 1)
        factors += self.common_excess
        if self.clustered_scores is None:
            return factors
        own_factors = np.divide(*self.clustered_scores.compute_variances(i, j))
        is_excessive = self.clustered_scores.find_excessive(own_factors, factors)
        return np.where(is_excessive, own_factors, factors)

    def compute_variable_dependence_factors(self, p: int) -> np.ndarray:
        """Return the mean dependence factor of the pairs of each of the `p` variables."""
        if self.dependence_loadings is None:
            return np.ones(p)
        return _compute_variable_dependence(self.dependence_loadings) + self.common_excess

    def compute_pair_tail_factors(
        self, i: np.ndarray, j: np.ndarray, correlation: Correlation
    ) -> np.ndarray:
        """Return each pair's tail factor: mean(z_i²·z_j²) − 2κr², and at least κ.

        κ is the smaller of the two variables' factors. If all variables share a random scale, the
        mean is κ·(1 + 2r²). It is much larger if a single observation determines the correlation.
        """
        if self.variable_tail_factors is None:
            return np.full(len(i), self.tail_factor)
        floors = np.minimum(self.variable_tail_factors[i], self.variable_tail_factors[j])
        if self.fourth_moments is None:
            return floors
        r = correlation.get_entries(i, j)
        return np.maximum(self.fourth_moments.get_entries(i, j) - 2 * floors * r * r, floors)

    def remove_tails(self) -> VarianceInflation:
        """Return the inflation that is due to dependent rows alone."""
        return self._replace(tail_factor=1.0, fourth_moments=None, variable_tail_factors=None)


def estimate_variance_inflation(
    residuals: Residuals,
    correlation: Correlation,
    observations: Observations,
    include_tails: bool,
    serial_inflation: VarianceInflation | None = None,
) -> VarianceInflation:
    """Estimate the inflation due to dependent rows and, if `include_tails`, to heavy tails.

    If `design.serial` is None, a test for autocorrelation decides whether the rows are a series.
    If they were drawn from a series, its `serial_inflation` applies to them.
    """
    design = observations.design
    inflation = VarianceInflation()
    n, p = residuals.scores.shape
    if p < 2 or n < MIN_ROW_COUNT:
        return inflation
    if design.clusters is not None:
        inflation = _estimate_cluster_inflation(residuals, design.label_distinct_clusters())
    elif serial_inflation:
        inflation = serial_inflation
    elif design.serial or (
        design.serial is None and has_serial_dependence(observations.values, residuals)
    ):
        inflation = _estimate_serial_inflation(residuals)
    if include_tails:
        inflation = add_tail_inflation(inflation, residuals, correlation)
    if residuals.tails:  # the rows' scales depend on S, which their fourth moments do not show
        factor = residuals.tails.variance_factor
        # Outliers have scores of 0, which the fourth moments show only if there are many.
        tail_factor = max(inflation.tail_factor, 1 / (1 - residuals.tails.outlier_fraction))
        inflation = inflation._replace(tail_factor=tail_factor * factor)
        if inflation.variable_tail_factors is not None:
            variable_factors = inflation.variable_tail_factors * factor
            inflation = inflation._replace(variable_tail_factors=variable_factors)
    return inflation


def _estimate_serial_inflation(residuals: Residuals) -> VarianceInflation:
    """Apply Bartlett's formula over all lags: a pair's factor is the mean product of its spectra.

    The spectra are averaged in about 2√n bands, which are narrowest at the lowest frequencies,
    where a drift has its variance. The peaks of a long season are narrower than a band, and what
    they add is estimated over all pairs.
    """
    from scipy import fft

    scores = residuals.scores
    n = len(scores)
    weight_autocorrelation = 1.0
    if residuals.weights is not None:  # irregular weights add variance that is not serial
        weights = residuals.weights
        weight_autocorrelation = weights[1:] @ weights[:-1] / (weights @ weights)
        scores = np.nan_to_num(residuals.get_unweighted_scores())
    power = fft.dct(scores.T.astype(np.float32, order="C"), overwrite_x=True)[:, 1:] ** 2
    band_starts = np.arange(1, math.ceil(2 * math.sqrt(n - 1))) ** 2 // 4
    band_widths = np.diff(band_starts, append=n - 1) / (n - 1)
    band_power = np.add.reduceat(power, band_starts, axis=1).astype(float)
    total_power = band_power.sum(axis=1, keepdims=True)
    deviations = (band_power - total_power * band_widths) / np.maximum(total_power, 1e-300)
    loadings = deviations * np.sqrt(weight_autocorrelation / (2 * band_widths))
    banded_factor = _compute_mean_dependence(loadings)
    unbanded_excess = _compute_mean_spectral_product(power, total_power[:, 0]) - 1
    common_excess = max(1 + weight_autocorrelation * unbanded_excess - banded_factor, 0)
    return VarianceInflation(
        dependence_factor=banded_factor + common_excess,
        dependence_loadings=loadings,
        common_excess=common_excess,
    )


def _compute_mean_spectral_product(power: np.ndarray, total_power: np.ndarray) -> float:
    """Return Bartlett's factor as a mean over pairs, from periodograms and the sum of each.

    Adjacent frequencies are multiplied, since correlated columns share the noise of each one.
    """
    p, frequency_count = power.shape
    power = power.astype(float)
    factors = 1 / np.maximum(total_power, 1e-150)
    totals = factors @ power
    own_products = np.vecdot(power[:, 1:], power[:, :-1]) @ factors**2
    return float(totals[1:] @ totals[:-1] - own_products) * frequency_count / (p * (p - 1))


def _estimate_cluster_inflation(
    residuals: Residuals, cluster_codes: np.ndarray
) -> VarianceInflation:
    """Estimate each pair's Moulton factor from the two variables' intraclass correlations."""
    n = len(cluster_codes)
    weights = np.ones(n) if residuals.weights is None else residuals.weights
    membership = csr_array((np.ones(n), (cluster_codes, np.arange(n))))
    weighted_scores = scale_by_root_weights(residuals.scores, residuals.weights)
    cluster_sizes = membership @ weights
    # The weighted number of ordered pairs of distinct rows in the same cluster.
    row_pair_count = cluster_sizes @ cluster_sizes - weights @ weights
    if row_pair_count < 1e-9 * n or len(cluster_sizes) < 2:
        return VarianceInflation()
    squared_cluster_sums = np.sum((membership @ weighted_scores) ** 2, axis=0)
    squared_score_sums = np.sum(weighted_scores**2, axis=0)
    intraclass_correlations = (squared_cluster_sums - squared_score_sums) / row_pair_count
    size_factor = math.sqrt(row_pair_count / (weights @ weights) / 2)
    loadings = np.clip(intraclass_correlations, 0, 1)[:, None] * size_factor
    return add_cluster_excess(loadings, residuals, cluster_codes)


def add_cluster_excess(
    loadings: np.ndarray, residuals: Residuals, cluster_codes: np.ndarray, baseline: float = 1.0
) -> VarianceInflation:
    """Return the inflation with these `dependence_loadings`, and any that they do not explain.

    If the cluster-robust variance of the cross-products shows a larger mean factor, the excess is
    added to every pair. If some sampled pairs still exceed that, every pair is checked when tested.
    Factors are relative to `baseline`.
    """
    n = len(cluster_codes)
    weights = np.ones(n) if residuals.weights is None else residuals.weights
    membership = csr_array((np.ones(n), (cluster_codes, np.arange(n))))
    clustered = ClusteredScores(residuals.scores, weights, membership, baseline)
    column_indices = _subsample_columns(residuals.scores)
    i, j = column_indices[np.array(np.triu_indices(len(column_indices), 1))]
    cluster_variances, row_variances = clustered.compute_variances(i, j)
    modelled_factor = _compute_mean_dependence(loadings)
    common_excess = max(cluster_variances.sum() / row_variances.sum() - modelled_factor, 0)
    inflation = VarianceInflation(
        dependence_factor=modelled_factor + common_excess,
        dependence_loadings=loadings,
        common_excess=common_excess,
    )
    factors = inflation.compute_pair_dependence_factors(i, j)
    if clustered.find_excessive(cluster_variances / row_variances, factors).any():
        return inflation._replace(clustered_scores=clustered)
    return inflation


def _compute_variable_dependence(loadings: np.ndarray) -> np.ndarray:
    """Return each variable i's mean of 1 + 2 · loadings[i] · loadings[j] over j ≠ i."""
    sums = np.einsum("ij,ij->i", loadings, loadings.sum(axis=0) - loadings)
    return 1 + 2 * sums / (len(loadings) - 1)


def _compute_mean_dependence(loadings: np.ndarray) -> float:
    """Return the mean dependence factor over all pairs, floored at 1."""
    return max(float(_compute_variable_dependence(loadings).mean()), 1)


def add_tail_inflation(
    inflation: VarianceInflation, residuals: Residuals, correlation: Correlation
) -> VarianceInflation:
    """Add the tail factor, if the fourth moments significantly exceed their Gaussian values."""
    n, p = residuals.scores.shape
    moments, observed_fractions = _compute_fourth_moments(residuals)
    own_moments = moments.compute_diagonal()
    kurtosis = own_moments @ observed_fractions / p
    # By Isserlis' theorem, these are the sums of E[z_i²·z_j²] over j ≠ i for Gaussian data.
    gaussian_moment_sums = p - 3 + 2 * correlation.compute_row_square_sums()
    moment_sums = moments.compute_row_sums() - own_moments
    mean_factor = moment_sums.sum() / gaussian_moment_sums.sum()

    margin = _TAIL_Z_THRESHOLD * math.sqrt(
        inflation.dependence_factor * residuals.design_effect / (n * p)
    )
    kurtosis_margin = math.sqrt(24) * margin  # a Gaussian sample kurtosis has variance 24 / n
    tail_factor_threshold = 1 + max(margin, _MIN_TAIL_FACTOR_EXCESS)
    kurtosis_threshold = 3 + max(kurtosis_margin, _MIN_EXCESS_KURTOSIS)
    if mean_factor <= tail_factor_threshold and kurtosis <= kurtosis_threshold:
        return inflation
    variable_factors = np.maximum(moment_sums / gaussian_moment_sums, 1)
    if isinstance(moments, FactoredCorrelation):  # pairs are read by variable
        moments = FactoredCorrelation(np.ascontiguousarray(moments.factor))
    return inflation._replace(
        tail_factor=statistics.median(variable_factors.tolist()),  # NumPy's has 20 µs of overhead
        fourth_moments=moments,
        variable_tail_factors=variable_factors,
    )


def _compute_fourth_moments(residuals: Residuals) -> tuple[Correlation, np.ndarray]:
    """Return the matrix of mean(z_i²·z_j²), and the fraction of each column that is observed."""
    n, p = residuals.scores.shape
    squares = np.square(residuals.scores)
    observed_fractions = np.ones(p)
    if residuals.is_observed is not None:  # missing values have scores of 0, so rescale the others
        observed_fractions = np.maximum(residuals.is_observed.mean(axis=0), 1 / n)
        squares /= observed_fractions
    divisor = n * residuals.design_effect  # the effective sample size accounts for the weights
    if p <= _MAX_DENSE_MOMENT_SIZE:
        return DenseCorrelation(compute_gram_matrix(squares) / divisor), observed_fractions
    squares *= 1 / math.sqrt(divisor)
    return FactoredCorrelation(squares.T), observed_fractions


def _subsample_columns(scores: np.ndarray) -> np.ndarray:
    """Return the indices of at most _MAX_SAMPLED_COLUMNS columns, whatever the table's order.

    They are evenly spaced in the order of their kurtosis, and then of their squares' covariance
    with the rows' sums of squares.
    """
    p = scores.shape[1]
    if p <= _MAX_SAMPLED_COLUMNS:
        return np.arange(p)
    squares = scores * scores
    moments = [squares.mean(axis=1) @ squares, np.einsum("ij,ij->j", squares, squares)]
    order = np.lexsort(np.round(np.divide(moments, len(scores)), _MOMENT_DECIMALS))
    return order[:: math.ceil(p / _MAX_SAMPLED_COLUMNS)]
