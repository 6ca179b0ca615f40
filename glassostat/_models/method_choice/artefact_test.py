"""Test whether Pearson's partial correlations show the artefacts that a copula predicts.

If the columns are thresholded or transformed Gaussians, Pearson's correlations are attenuated by a
known function of the latent ones, and pairs without an edge get small partial correlations. If the
dependence is between the observed values, as in an Ising model or a linear one, they do not.
"""

from collections import defaultdict

import numpy as np
from scipy.special import ndtri

from ..._covariance.ordinal import find_levels
from ..._covariance.probit import compute_hermite_coefficients, predict_residual_correlation
from ..._linalg.dense import invert_positive_definite
from ..._linalg.precision import Precision
from ..._solvers.records import SolverOptions
from ..estimator_input import EstimatorInput
from ..gaussian.default_rule.rule import Auto

_RIDGE = 1e-6  # allows for duplicate columns
# An edge for which Pearson's |z| is below 1 is a parameter that only the copula needs. Each one
# costs this log likelihood.
_UNSUPPORTED_EDGE_PENALTY = 2
# Either model can fit a pair exactly at the cost of an edge, which needs |z| = 3.
_EDGE_DEVIANCE = 9


def compute_artefact_log_ratio(pearson: EstimatorInput, copula: EstimatorInput) -> float:
    """Return the log likelihood ratio of the predicted artefacts to none.

    It sums over the pairs for which the search finds no edge in the copula. The copula's default
    fit stays in `copula.trial_estimate`.
    """
    copula.trial_estimate = Auto().build_estimator(SolverOptions()).compute_estimate(copula)
    network = copula.trial_estimate.network
    graph = (network.searched or network).to_precision()  # the confirmed edges may not explain S
    predicted = _compute_partial_correlations(_predict_pearson_correlation(graph, copula))
    observed = _compute_partial_correlations(pearson.covariance.correlation.to_dense())
    is_edge = graph.to_dense() != 0
    nobs = pearson.require_nobs("Choosing the method") / pearson.variance_inflation.total_factor
    pearson_deviances = np.minimum(nobs * observed**2, _EDGE_DEVIANCE)
    copula_deviances = np.minimum(nobs * (observed - predicted) ** 2, _EDGE_DEVIANCE)
    log_ratios = np.where(
        is_edge,
        -_UNSUPPORTED_EDGE_PENALTY * (pearson_deviances < 1),
        (pearson_deviances - copula_deviances) / 2,
    )
    return float(np.triu(log_ratios, 1).sum())


def _compute_partial_correlations(correlation: np.ndarray) -> np.ndarray:
    precision = invert_positive_definite(correlation + _RIDGE * np.eye(len(correlation)))
    scale = np.sqrt(precision.diagonal())
    return -precision / np.outer(scale, scale)


def _predict_pearson_correlation(latent: Precision, copula: EstimatorInput) -> np.ndarray:
    """Apply Mehler's formula to the latent correlations and the observed margins."""
    covariance = invert_positive_definite(latent.to_dense())
    scale = np.sqrt(covariance.diagonal())
    latent_correlation = covariance / np.outer(scale, scale)
    method = copula.options.method
    observations = method.prepare_observations(copula.require_observations("Choosing the method"))
    if copula.covariance.covariate_rank and method.has_interval_likelihood:
        return predict_residual_correlation(observations, latent_correlation)
    values = observations.values
    weights = np.ones(len(values)) if observations.weights is None else observations.weights
    correlation = np.zeros(covariance.shape)
    for term in _expand_margins(values, weights)[::-1]:  # Horner's rule
        correlation = (correlation + np.outer(term, term)) * latent_correlation
    np.fill_diagonal(correlation, 1)
    return correlation


def _expand_margins(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the Hermite coefficients, shape (term_count, p), of the standardised columns.

    Each is a step function of its latent variable. Those with equally many steps are one batch.
    """
    batches = defaultdict[tuple[int, ...], dict[int, np.ndarray]](dict)
    for j, column in enumerate(values.T):
        steps = _find_steps(column, weights)
        batches[steps.shape][j] = steps
    coefficients = np.hstack(
        [
            compute_hermite_coefficients(*np.stack(list(batch.values()), axis=-1))
            for batch in batches.values()
        ]
    )
    return coefficients[:, np.argsort([j for batch in batches.values() for j in batch])]


def _find_steps(column: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the latent thresholds and the standardised jumps, shape (2, level_count − 1)."""
    is_observed = ~np.isnan(column)
    levels = find_levels(column)
    totals = np.bincount(np.searchsorted(levels, column[is_observed]), weights[is_observed])
    fractions = totals / totals.sum()
    thresholds = ndtri(np.clip(fractions.cumsum()[:-1], 1e-12, 1 - 1e-12))
    deviation = np.sqrt(fractions @ (levels - fractions @ levels) ** 2)
    return np.array([thresholds, np.diff(levels) / deviation])
