"""The error in the rows' mean scale that their own influences do not show.

That mean multiplies all of S. A sandwich or a jackknife sees only the rows that were drawn, and
takes them as independent. So it omits the rare rows of a heavy tail, and volatility.
"""

import math

import numpy as np
from scipy.special import expi, gammainc, gammaincinv, logsumexp, softmax

from ..._covariance.estimate import compute_transformed_residuals
from ..._covariance.pearson import compute_residuals
from ..._covariance.row_scales import compute_row_distances
from ..._covariance.series_detection import has_sort_key
from ..._covariance.variance_inflation import MIN_ROW_COUNT
from ..estimator_input import EstimatorInput

_MIN_DEVIANCE = 2.7  # of the t against Gaussian rows: a one-sided test at 0.05
_EXTREME_ROW_COUNT = 5  # under a t₃, this many observed rows contribute as much as the unsampled
# Independent rows exceed this in about 0.2% of samples, whose results then depend on their order.
_MIN_LOG_BAYES_FACTOR = 2.5
_BAND_COUNT = 40  # of the periodogram, with geometric widths
_CORRELATION_TIME_COUNT = 20
_SIGNAL_TO_NOISE_RATIOS = np.geomspace(0.02, 50, 20)[:, None]


def estimate_common_scale_variance(estimator_input: EstimatorInput) -> float:
    """Return the variance to add to that of the logarithm of every scale in S."""
    observations = estimator_input.observations
    options = estimator_input.options
    method = options.method
    if observations is None or options.cluster_level or len(observations.values) < MIN_ROW_COUNT:
        return 0.0
    if method.is_latent or not method.is_product_moment:  # S has no such factor
        return 0.0
    tails = estimator_input.covariance.tails
    if tails:  # the method's own residuals have had their scales removed
        residuals = compute_residuals(observations.values, observations.regressors, options.center)
    else:
        residuals = compute_transformed_residuals(observations, options)
    distances = compute_row_distances(residuals.get_unweighted_scores(), observations.regressors)
    model = distances.fit_student_t()
    if distances.compute_deviance(model) < _MIN_DEVIANCE:
        return 0.0

    ratios = np.sort(np.exp(distances.log_ratios))
    # The largest rows limit the extrapolation, since a bounded distribution can also fit a t.
    unsampled_fraction = min(
        _compute_unsampled_fraction(tails.df if tails else model.df, len(ratios)),
        ratios[-_EXTREME_ROW_COUNT:].sum() / ratios.sum(),
    )
    variance = unsampled_fraction**2
    serial = observations.design.serial
    if serial or (serial is None and not has_sort_key(observations.values)):
        variance += _estimate_volatility_variance(distances.log_ratios)
    return variance


def _compute_unsampled_fraction(df: float, row_count: int) -> float:
    """Return the fraction of a t's variance that is due to scales rarer than 1 / `row_count`."""
    if df <= 2:
        return 1.0
    return float(gammainc(df / 2 - 1, gammaincinv(df / 2, 1 / row_count)))


def _estimate_volatility_variance(log_ratios: np.ndarray) -> float:
    """Return what a serially dependent scale adds to the variance, or 0 if none is detected.

    The log scale is modelled as an autoregression in white noise, with Whittle's likelihood. A
    short series cannot show how slowly it varies, so the result is a posterior geometric mean over
    a grid of correlation times and signal-to-noise ratios.
    """
    from scipy.fft import dct

    n = len(log_ratios)
    band_limits = np.unique(np.geomspace(1, n, _BAND_COUNT + 1).round().astype(int))
    band_widths = np.diff(band_limits)
    band_power = np.add.reduceat(dct(log_ratios, norm="ortho") ** 2, band_limits[:-1])
    frequencies = math.pi / n * (band_limits[:-1] + band_limits[1:] - 1) / 2

    phi = 1 - 1 / np.geomspace(2, n / 2, _CORRELATION_TIME_COUNT)
    signal_spectra = (1 - phi**2) / (1 - 2 * phi * np.cos(frequencies[:, None]) + phi**2)
    spectra = 1 + _SIGNAL_TO_NOISE_RATIOS[..., None] * signal_spectra.T  # (ratio, phi, band)
    noise_variances = (1 / spectra) @ band_power / (n - 1)
    deviances = np.log(spectra) @ band_widths + (n - 1) * np.log(noise_variances)
    log_likelihood_ratios = ((n - 1) * math.log(band_power.sum() / (n - 1)) - deviances) / 2
    if logsumexp(log_likelihood_ratios) - math.log(deviances.size) < _MIN_LOG_BAYES_FACTOR:
        return 0.0

    signal_variances = _SIGNAL_TO_NOISE_RATIOS * noise_variances
    # The scales have the autocovariance expm1(v·φᵏ). Its sum is about Σ vᵐ / (m·m!) times Σ φᵏ.
    amplitudes = expi(np.minimum(signal_variances, 100)) - np.euler_gamma - np.log(signal_variances)
    mean_correlations = 2 * phi / (n * (1 - phi)) * (1 - (1 - phi**n) / (n * (1 - phi)))
    variances = np.log1p(amplitudes * mean_correlations)  # as for a log-normal mean
    return math.exp(np.sum(softmax(log_likelihood_ratios) * np.log(variances)))
