"""The criteria that choose the number of hidden factors."""

import math

import numpy as np

from ..._covariance.estimate import compute_transformed_residuals
from ..._covariance.levels.residuals import project_to_level
from ..._linalg.dense import compute_logdet, invert_positive_definite
from ..._linalg.guarded import solve_linear_system
from ..._solvers.records import Solution
from ..estimator_input import EstimatorInput
from ..gaussian.rules.complexity import compute_graph_complexity

_PURPOSE = "Choosing hidden factors"

# A loading's complexity penalty is this multiple of log n: less than an edge's, since it was not
# selected from many. The minimum exceeds what the largest eigenvalue of pure noise gains.
_LOADING_PENALTY_PER_LOG_N = 0.5
_MIN_LOADING_PENALTY = 3.0
_MIN_GAIN_PER_LOADING = 2  # Akaike's penalty, for a factor's deviance at its own sample size


def score_factor_model(estimator_input: EstimatorInput, solution: Solution) -> float:
    """Return the deviance plus the complexity penalties of the loadings and of the edges.

    A latent or pairwise correlation is as noisy as that of variables with measurement errors. The
    deviance is of those variables, since otherwise factors would fit S's smallest eigenvalues.
    An edge's penalty omits those errors, or factors would replace the strongest edges.
    """
    covariance = estimator_input.covariance
    nobs = estimator_input.require_nobs(_PURPOSE)
    loss = solution.loss
    if covariance.pairwise_size and not covariance.is_imputed:
        errors = np.diag(covariance.pairwise_size.compute_error_variances())
        fitted = invert_positive_definite(solution.compute_observed_precision()) + errors
        observed = covariance.correlation.to_dense() + errors
        loss = solve_linear_system(fitted, observed).trace() + compute_logdet(fitted)
        nobs = covariance.pairwise_size.nobs
    n = max(nobs / estimator_input.variance_inflation.total_factor, 2)
    loading_count = solution.n_parameters - solution.precision.n_edges - estimator_input.size
    loading_penalty = max(_LOADING_PENALTY_PER_LOG_N * math.log(n), _MIN_LOADING_PENALTY)
    scored_input = EstimatorInput(
        covariance._replace(nobs=nobs, pairwise_size=None),
        estimator_input.options,
        None,
        variance_inflation=estimator_input.variance_inflation,
    )
    graph_penalty = compute_graph_complexity(scored_input, solution.precision, n)
    return n * loss + loading_penalty * loading_count + graph_penalty


def are_factors_supported(estimator_input: EstimatorInput, solution: Solution) -> bool:
    """Return whether each factor's gain in deviance rests on enough independent units.

    One outlying row, heavy weight, large cluster or drift adds a term of rank one to S, as a factor
    does. So each factor has its own sample size: that of Gaussian rows which would estimate the
    variance of its scores as precisely.
    """
    from scipy.fft import dct

    if not estimator_input.is_from_rows or solution.loadings is None:
        return True
    observations = estimator_input.build_resampling_rows(_PURPOSE)
    residuals = compute_transformed_residuals(observations, estimator_input.options)
    residuals = project_to_level(residuals, observations, estimator_input.options.cluster_level)
    n = len(observations.values)
    weights = np.ones(n) if observations.weights is None else observations.weights
    unit_codes, _ = observations.design.label_units(np.arange(n))
    score_coefficients = solution.precision.to_sparse() @ solution.loadings
    for loadings, coefficients in zip(solution.loadings.T, score_coefficients.T, strict=True):
        scores = residuals.scores @ coefficients
        squares = scores**2
        deviations = np.bincount(unit_codes, squares - weights * squares.mean())
        variance = deviations @ deviations
        if estimator_input.is_series:  # a drift outlasts any block, but has few frequencies
            # A Gaussian coefficient's square has a variance of 2/3 of its fourth moment.
            variance = max(variance, 2 / 3 * np.sum(dct(scores, norm="ortho") ** 4))
        signal_ratio = loadings @ coefficients
        gain_per_row = signal_ratio - math.log1p(signal_ratio)
        # The sample size is 2 · (Σ squares)² / variance.
        min_gain = _MIN_GAIN_PER_LOADING * estimator_input.size
        if 2 * squares.sum() ** 2 * gain_per_row <= min_gain * variance:
            return False
    return True
