"""The pairs' estimates from any S, with the errors that the jackknife finds."""

import math
from functools import partial

import numpy as np
from scipy.special import digamma, polygamma

from ..._covariance.estimate import CovarianceEstimate
from ..estimator_input import EstimatorInput
from .estimates import PairEstimates
from .jackknife import run_jackknife
from .scatter import compute_scatters

# A smaller jackknife variance is rounding error: all replicates agree, as with two equal clusters.
_MIN_FISHER_Z_VARIANCE = 1e-20


def estimate_by_jackknife(
    estimator_input: EstimatorInput, pairs: np.ndarray, neighbors: np.ndarray | None
) -> PairEstimates:
    """Condition each pair on the other variables, or on its neighbours, within S.

    The bias of z is small, and is not corrected, because its estimate would add more error.
    """
    row_count = len(estimator_input.require_observations("The jackknife").values)
    statistic = partial(_compute_statistics, pairs, neighbors, row_count)
    jackknife = run_jackknife(estimator_input, statistic)
    fisher_z, log_scale = jackknife.value
    (z_variance, covariance), (_, scale_variance) = jackknife.covariance
    is_estimable_pair = z_variance > _MIN_FISHER_Z_VARIANCE
    is_diagonal = pairs[0] == pairs[1]
    is_estimable_entry = is_diagonal & np.isfinite(scale_variance)
    max_bias = _compute_max_scale_bias(
        estimator_input.size,
        pairs,
        neighbors,
        np.where(is_diagonal, scale_variance / 2, z_variance),
    )
    scale_bias = np.clip(jackknife.bias[1], -max_bias, max_bias)

    # For a regression this is n / df: the factor by which S⁻¹ overstates Θ, and by which the
    # jackknife overstates a variance.
    overstatement = 1 + np.maximum(scale_bias, 0)
    pairwise_size = estimator_input.covariance.pairwise_size
    nobs = estimator_input.require_nobs("The jackknife")
    pair_nobs = pairwise_size.compute_pair_nobs(*pairs) if pairwise_size else nobs
    relative_variances = z_variance * pair_nobs / overstatement
    relative_variances[is_estimable_pair], pooled_df = moderate_variances(
        relative_variances[is_estimable_pair], jackknife.df
    )
    min_variance = np.zeros(len(fisher_z))
    if estimator_input.is_series:  # a drift outlasts any block, but Bartlett's formula includes it
        factors = estimator_input.variance_inflation.compute_pair_dependence_factors(*pairs)
        min_variance = factors / pair_nobs
    estimates = PairEstimates(
        pairs=pairs,
        fisher_z=fisher_z,
        fisher_z_std_error=np.sqrt(np.maximum(relative_variances / pair_nobs, min_variance)),
        log_scale=log_scale - np.log(overstatement) - np.minimum(scale_bias, 0),
        log_scale_std_error=np.sqrt(np.maximum(scale_variance / overstatement, min_variance)),
        error_correlation=covariance / np.sqrt(z_variance * scale_variance + 1e-300),
        df=np.where(is_estimable_pair, pooled_df, jackknife.df),
    )
    is_constant = np.isin(pairs, estimator_input.covariance.constant_columns).any(axis=0)
    return estimates.mask_unestimable_pairs((is_estimable_pair | is_estimable_entry) & ~is_constant)


def _compute_max_scale_bias(
    p: int, pairs: np.ndarray, neighbors: np.ndarray | None, z_variances: np.ndarray
) -> np.ndarray:
    """Return the largest bias of a smooth estimator: about one variance of z for each variable.

    The jackknife multiplies any discontinuity, such as a change of outliers, by the group count.
    """
    variable_counts = p if neighbors is None else neighbors.sum(axis=1)[pairs].sum(axis=0) + 2
    return (variable_counts + 1) * z_variances


def _compute_statistics(
    pairs: np.ndarray, neighbors: np.ndarray | None, n: int, covariance: CovarianceEstimate
) -> np.ndarray:
    """Return Fisher's z and the log scale, shape (2, n_pairs)."""
    try:
        scatters = compute_scatters(n * covariance.correlation.to_dense(), n, pairs, neighbors)
    except np.linalg.LinAlgError:  # S is singular without one group of units
        return np.full(pairs.shape, np.nan)
    fisher_z, log_scale = scatters.compute_statistics(
        pairs, covariance.scale, covariance.constant_columns
    )
    return np.array([fisher_z, log_scale + math.log(n)])


def moderate_variances(
    variances: np.ndarray, df: float, max_prior_df: float = math.inf
) -> tuple[np.ndarray, float]:
    """Shrink variances that have `df` degrees of freedom together, and return their new df.

    This is Smyth's (2004) empirical Bayes estimate. The less the variances differ beyond their
    sampling error, the more degrees of freedom their prior has.
    """
    if len(variances) < 2:
        return variances, df
    log_variances = np.log(variances)
    excess_variance = max(log_variances.var(ddof=1) - polygamma(1, df / 2), 1e-9)
    # The first term inverts the trigamma function. The second allows for pairs that share errors.
    prior_df = min(2 / excess_variance + 1, df * (math.sqrt(len(variances)) - 1), max_prior_df)
    prior_variance = math.exp(
        log_variances.mean() - _compute_log_bias(df) + _compute_log_bias(prior_df)
    )
    return (df * variances + prior_df * prior_variance) / (df + prior_df), df + prior_df


def _compute_log_bias(df: float) -> float:
    """Return the mean of log(χ² / df)."""
    return digamma(df / 2) - math.log(df / 2)
