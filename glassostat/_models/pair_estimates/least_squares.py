"""The pairs' estimates where S is a cross-product, with Wishart theory and sandwich factors."""

import numpy as np

from ..._covariance.estimate import compute_transformed_residuals
from ..._covariance.pearson import Residuals, scale_by_root_weights
from ..estimator_input import EstimatorInput
from .estimates import PairEstimates
from .row_scales import combine_ratios
from .sandwich import Sandwich, compute_nodewise_residuals, compute_sandwich
from .scatter import compute_scatters

_KURTOSIS_DF_RATIO = 3  # t with this multiple of the degrees of freedom has the kurtosis of z
# If a few frequencies dominate both z and its error, their ratio is bounded. So its tails are no
# heavier than those of a t with these degrees of freedom.
_MIN_SERIAL_DF = 20


def estimate_by_least_squares(
    estimator_input: EstimatorInput, pairs: np.ndarray, neighbors: np.ndarray | None
) -> PairEstimates:
    """Regress each pair on the other variables, or on its neighbours."""
    i, j = pairs
    observations = estimator_input.observations
    options = estimator_input.options
    covariance = estimator_input.covariance
    n = count_rows(estimator_input)
    correlation = covariance.correlation.to_dense()
    scatters = compute_scatters(n * correlation, n - options.center, pairs, neighbors)
    fisher_z, log_scale = scatters.compute_statistics(
        pairs, covariance.scale, covariance.constant_columns
    )
    is_estimable = np.isfinite(log_scale)
    df = np.where(is_estimable, scatters.df, np.nan)
    log_scale += np.log(df - np.where(i == j, 1, 1.5))  # unbiased for a Wishart matrix
    z_variance = 1 / (df - 2)
    scale_variance = np.where(i == j, 2, 1) / (df - 2)
    error_df = _KURTOSIS_DF_RATIO * df

    if observations:
        residuals = compute_transformed_residuals(observations, options)
        sandwich = _estimate_sandwich(estimator_input, residuals, neighbors)
        z_ratio = sandwich.z_ratio[i, j]
        if sandwich.serial_ratio is not None:
            serial_ratio = np.sqrt(sandwich.serial_ratio[i] * sandwich.serial_ratio[j])
            # A fit absorbs part of a drift's few frequencies, so Bartlett's formula is a floor.
            factors = estimator_input.variance_inflation.compute_pair_dependence_factors(i, j)
            z_ratio = np.maximum(z_ratio, np.minimum(factors, serial_ratio))
            # The error is estimated from df / serial_ratio frequencies, with half as many df.
            serial_term = np.minimum(2 * (serial_ratio - 1) / df, 1 / _MIN_SERIAL_DF)
            error_df = 1 / (1 / error_df + serial_term)
        z_variance *= z_ratio
        influence = sandwich.scale_influence
        common_variance = 0.0
        if residuals.tails and residuals.scale_influence is not None:
            z_variance *= residuals.tails.variance_factor
            scale_variance *= residuals.tails.variance_factor
            if not options.method.is_latent:
                common_variance = -influence @ influence
                influence = influence + residuals.scale_influence
                common_variance += influence @ influence
        # The variance of log sqrt(Θ_ii Θ_jj), less the part that is due to z.
        squared_partial = np.tanh(fisher_z) ** 2
        robust_variance = scale_variance * (1 + squared_partial) * sandwich.scale_ratio[i, j]
        robust_variance -= squared_partial * z_variance
        scale_variance = np.maximum(robust_variance + common_variance, scale_variance)
        log_scale -= sandwich.log_bias[pairs].mean(axis=0)
    error_correlation = np.zeros(len(i))
    if options.method.is_latent:
        # The scores have fixed variances, so the errors of those variances pass into the scale.
        unexplained = np.minimum((scatters.first + scatters.second) / df, 2)
        scale_factor = np.maximum(2 + correlation[i, j] ** 2 - unexplained, 1e-12)
        scale_variance *= scale_factor
        error_correlation = np.tanh(fisher_z) * unexplained / 2 / np.sqrt(scale_factor)
    estimates = PairEstimates(
        pairs=pairs,
        fisher_z=fisher_z,
        fisher_z_std_error=np.sqrt(z_variance),
        log_scale=log_scale,
        log_scale_std_error=np.sqrt(scale_variance),
        error_correlation=np.clip(error_correlation, -1, 1),
        df=error_df,
    )
    return estimates.mask_unestimable_pairs(is_estimable)


def count_rows(estimator_input: EstimatorInput) -> float:
    """Return the number of rows less the covariates' rank, whatever their weights."""
    if estimator_input.observations is None:
        return estimator_input.require_nobs("Inference")
    return len(estimator_input.observations.values) - estimator_input.covariance.covariate_rank


def _estimate_sandwich(
    estimator_input: EstimatorInput, residuals: Residuals, neighbors: np.ndarray | None
) -> Sandwich:
    """Return the factors of the rows, combined for a series with those of its frequencies."""
    observations = estimator_input.require_observations("Inference")
    regressors = scale_by_root_weights(np.asarray(observations.regressors), residuals.weights)
    nodewise = compute_nodewise_residuals(residuals.scores, regressors, neighbors)
    factor = residuals.tails.variance_factor if residuals.tails else 1.0
    by_row = compute_sandwich(nodewise, residuals.weights, factor)
    if not estimator_input.is_series:
        return by_row

    from scipy.fft import dct

    # Frequency 0 is the mean, which is not random if the weights depend on the values.
    scores = dct(residuals.scores, axis=0, norm="ortho")[1:]
    regressors = dct(regressors, axis=0, norm="ortho")[1:, int(residuals.centered) :]
    spectral = compute_nodewise_residuals(scores, regressors, neighbors)
    by_frequency = compute_sandwich(spectral)
    return by_row._replace(
        z_ratio=combine_ratios(by_row.z_ratio, by_frequency.z_ratio, residuals.scores),
        scale_ratio=combine_ratios(by_row.scale_ratio, by_frequency.scale_ratio, residuals.scores),
        log_bias=by_row.log_bias + by_frequency.log_bias,
        # A Gaussian coefficient has a fourth moment of 3 times its squared variance.
        serial_ratio=np.maximum(len(scores) * np.sum(spectral.values**4, axis=0) / 3, 1),
    )
