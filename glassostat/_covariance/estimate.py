"""The covariance estimate, and the effective sample size of its entries."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.design import compute_kish_size
from .._data.observations import Observations
from .._linalg.correlation import Correlation, DenseCorrelation
from .._linalg.precision import Precision
from .._utils.memory import require_memory
from .._utils.text import format_names, format_value
from .em import EMProgress, estimate_by_em
from .levels.moments import estimate_level_covariance
from .levels.residuals import compute_level_residuals
from .methods import split_covariance
from .options import ModelOptions
from .pearson import Residuals, Tails, compute_residuals
from .repair import CorrelationRepair, find_nearest_correlation


class PairwiseSampleSize(NamedTuple):
    """The effective sample size of each pair, out of the `nobs` that complete Gaussian rows have.

    That of pair (i, j) is ``counts[i, j] / (inflation[i] * inflation[j])``. `counts` reflects
    missing values, and `inflation` the method's variance relative to Pearson's.
    """

    nobs: float
    counts: np.ndarray
    inflation: np.ndarray

    def compute_pair_nobs(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Return the effective sample size of the pairs (i, j)."""
        return np.maximum(self.counts[i, j], 1) / (self.inflation[i] * self.inflation[j])

    def compute_all_pair_nobs(self) -> np.ndarray:
        """Return the effective sample size of every pair, shape (p, p)."""
        indices = np.arange(len(self.inflation))
        return self.compute_pair_nobs(indices[:, None], indices)

    def compute_mean_inflation(self) -> float:
        """Return the factor by which the method reduces the mean size of complete pairs."""
        efficiencies = 1 / self.inflation
        p = len(efficiencies)
        if p == 1:
            return float(self.inflation[0] ** 2)
        return float(p * (p - 1) / (efficiencies.sum() ** 2 - efficiencies @ efficiencies))

    def compute_mean_nobs(self) -> float:
        """Return the mean effective sample size of the pairs of distinct variables."""
        pair_nobs = self.compute_all_pair_nobs()
        p = len(pair_nobs)
        if p == 1:
            return float(pair_nobs[0, 0])
        return float((pair_nobs.sum() - pair_nobs.trace()) / (p * (p - 1)))

    def compute_error_variances(self) -> np.ndarray:
        """Return each variable's measurement error variance that would lose as much information."""
        return max(self.nobs, 1) * self.inflation / np.maximum(self.counts.diagonal(), 1) - 1


class CovarianceEstimate(NamedTuple):
    """S = diag(scale) · correlation · diag(scale), with the effective sample size `nobs`.

    `coefficients` are those of the intercept and the covariates, shape (q, p). `pairwise_size` is
    None if every pair has the same effective sample size as under Pearson's correlation.
    """

    correlation: Correlation
    scale: np.ndarray
    nobs: float | None
    coefficients: np.ndarray | None = None
    constant_columns: tuple[int, ...] = ()
    covariate_rank: int = 0
    pairwise_size: PairwiseSampleSize | None = None
    repair: CorrelationRepair | None = None
    em: EMProgress | None = None
    tails: Tails | None = None

    @property
    def is_imputed(self) -> bool:
        """Whether EM estimated S, and missing values are the only information that it lacks."""
        sizes = self.pairwise_size
        return self.em is not None and sizes is not None and bool(np.all(sizes.inflation == 1))

    def compute_edge_null_variances(self, precision: Precision) -> np.ndarray:
        """Return the null variance of each entry's partial correlation, in units of 1 / nobs.

        It exceeds 1 if the pair has a small effective sample size, and also because errors in the
        correlations of its neighbours propagate through Θ, as measurement errors would.
        """
        diagonal, rows, columns, values = precision
        if self.pairwise_size is None:
            return np.ones(len(rows))
        error_variances = self.pairwise_size.compute_error_variances()
        propagated = np.bincount(rows, values**2 * error_variances[columns], len(diagonal))
        unexplained = 1 - precision.compute_partial_correlations() ** 2

        def compute_amplification(node: np.ndarray, partner: np.ndarray) -> np.ndarray:
            # The edge's own term is removed from Θ, since under the null it is absent.
            from_others = (propagated[node] - values**2 * error_variances[partner]) / diagonal[node]
            from_node = diagonal[node] * unexplained * error_variances[node]
            return (1 + from_node + from_others) / (1 + error_variances[node])

        size_ratio = self.nobs / self.pairwise_size.compute_pair_nobs(rows, columns)
        return (
            size_ratio * compute_amplification(rows, columns) * compute_amplification(columns, rows)
        )


def compute_transformed_residuals(observations: Observations, options: ModelOptions) -> Residuals:
    """Return the standardised residuals of the scores that the method correlates."""
    if options.cluster_level:
        scores = options.method.compute_scores(observations)
        return compute_level_residuals(scores, observations, options.cluster_level)
    return options.method.compute_residuals(observations, options.center)


def estimate_covariance(
    observations: Observations,
    residuals: Residuals,
    options: ModelOptions,
    *,
    repaired: bool = True,
) -> CovarianceEstimate:
    """Estimate S, positive semidefinite if `repaired`. A constant column is uncorrelated."""
    if options.cluster_level:
        return _estimate_at_level(observations, residuals, options, repaired)
    n, p = observations.values.shape
    method = options.method
    has_missing = residuals.is_observed is not None
    if has_missing or not method.is_product_moment:
        remedy = 'Use fewer columns, or complete rows with method "pearson" or "nonparanormal".'
        require_memory(64 * p * p, f"This estimate of {p:,} variables' correlations", remedy)

    coefficients = residuals.coefficients
    em_progress: EMProgress | None
    if options.missing == "em" and has_missing and method.is_product_moment:
        covariance, shift, em_progress = estimate_by_em(residuals, observations.regressors)
        correlation, scale, inflation, _ = split_covariance(covariance, residuals.is_constant)
        scale = scale * residuals.scale
        coefficients = coefficients + shift * residuals.scale
    else:
        correlation, scale, inflation, em_progress = method.compute_correlations(
            observations, residuals
        )
    if method.keeps_units:
        values, regressors, _ = observations
        if method.masks_gross_errors and residuals.is_observed is not None:
            values = np.where(residuals.is_observed, values, np.nan)
        in_units = compute_residuals(values, regressors, options.center, observations.weights)
        scale = in_units.scale
        coefficients = in_units.coefficients
    elif method.is_latent:
        scale = np.ones(p)

    nobs = n / residuals.design_effect - residuals.covariate_rank
    pairwise_size = _build_pairwise_size(nobs, residuals, inflation)
    if pairwise_size:
        nobs = pairwise_size.compute_mean_nobs()

    repair = None
    if repaired and (pairwise_size or not method.is_product_moment):
        matrix, repair = _repair_correlation(correlation.to_dense(), pairwise_size)
        correlation = DenseCorrelation(matrix)
    return CovarianceEstimate(
        correlation=correlation,
        scale=scale,
        nobs=nobs,
        coefficients=coefficients,
        constant_columns=tuple(residuals.is_constant.nonzero()[0].tolist()),
        covariate_rank=residuals.covariate_rank,
        pairwise_size=pairwise_size,
        repair=repair,
        em=em_progress,
        tails=residuals.tails,
    )


def _estimate_at_level(
    observations: Observations, residuals: Residuals, options: ModelOptions, repaired: bool
) -> CovarianceEstimate:
    assert options.cluster_level
    matrix, scale, is_constant, nobs, counts, inflation = estimate_level_covariance(
        observations, residuals, options.cluster_level, is_screened=repaired
    )
    pairwise_size = None
    repair = None
    if counts is not None:
        pairwise_size = PairwiseSampleSize(nobs, counts, inflation)
        nobs = pairwise_size.compute_mean_nobs()
        if repaired:
            matrix, repair = _repair_correlation(matrix, pairwise_size)
    return CovarianceEstimate(
        correlation=DenseCorrelation(matrix),
        scale=np.ones(len(scale)) if options.method.is_latent else scale,
        nobs=nobs,
        coefficients=residuals.coefficients,
        constant_columns=tuple(np.flatnonzero(is_constant).tolist()),
        covariate_rank=min(residuals.covariate_rank, observations.regressors.shape[1] - 1),
        pairwise_size=pairwise_size,
        repair=repair,
    )


def _repair_correlation(
    matrix: np.ndarray, pairwise_size: PairwiseSampleSize | None
) -> tuple[np.ndarray, CorrelationRepair | None]:
    """Return the nearest valid matrix, which moves poorly known variables most."""
    reliability = 1 / (1 + pairwise_size.compute_error_variances()) if pairwise_size else None
    return find_nearest_correlation(matrix, reliability)


def _build_pairwise_size(
    nobs: float, residuals: Residuals, inflation: np.ndarray | None
) -> PairwiseSampleSize | None:
    p = len(residuals.scale)
    if residuals.is_observed is not None:
        counts = residuals.compute_pair_sample_sizes() - residuals.covariate_rank
    elif inflation is not None:
        counts = np.broadcast_to(nobs, (p, p))
    else:
        return None
    return PairwiseSampleSize(nobs, counts, np.ones(p) if inflation is None else inflation)


def require_estimable(
    covariance: CovarianceEstimate, names: pd.Index, observations: Observations
) -> None:
    """Raise if a variance or a correlation cannot be estimated from the observations."""
    n = len(observations.values)
    rank = covariance.covariate_rank
    if n - rank < 2:
        raise ValueError(
            f"The covariates have rank {rank}, which leaves fewer than two degrees of freedom in "
            f"{n} rows."
        )
    effective_size = compute_effective_size(observations)
    if effective_size - rank < 2:
        raise ValueError(
            f"The weights are so unequal that the {n} rows have an effective sample size of "
            f"{effective_size:.2g}."
        )
    if covariance.constant_columns:
        alternative = ", or determined by the covariates" if rank else ""
        raise ValueError(
            f"These columns are constant{alternative}: "
            f"{format_names(names[list(covariance.constant_columns)])}. "
            "Drop them, or leave them out with columns."
        )
    if covariance.pairwise_size:
        disjoint_pairs = np.argwhere(covariance.pairwise_size.counts + rank <= 0)
        is_unobserved = covariance.pairwise_size.counts.diagonal() + rank <= 0
        if is_unobserved.any():
            raise ValueError(
                f"These columns have no observed values: {format_names(names[is_unobserved])}. "
                "Leave them out with columns."
            )
        if len(disjoint_pairs):
            first, second = (format_value(name) for name in names[disjoint_pairs[0]])
            raise ValueError(
                f"Columns {first} and {second} are never observed together, so their correlation "
                "is not identified. Leave one of them out."
            )


def compute_effective_size(observations: Observations) -> float:
    """Return Kish's effective sample size of the weighted rows."""
    weights = observations.weights
    return len(observations.values) if weights is None else compute_kish_size(weights)
