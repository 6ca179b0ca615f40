"""The tabulated integrals of one cell: a Poisson count whose log rate is Gaussian."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import wrightomega

from ..._kernels.poisson import MIN_LOG_SCALED_RATE, MIN_LOG_VARIANCE, TABLE_STEP, update_sites

HERMITE_ORDER = 4
"""The number of terms in the expansion of the scores' covariance in the latent correlation."""

MAX_PRIOR_VARIANCE = 100.0
"""The largest variance of a log rate that the tables cover."""

_MAX_LOG_SCALED_RATE = 10.0  # beyond it, the tabulated logarithms are linear
_TAIL_DEVIATIONS = 7  # where an integral is truncated
_SITE_NODE_COUNT = 96
_SENSITIVITY_NODE_COUNT = 40
_SUMMED_COUNT_LIMIT = 12  # smaller counts are summed over, and larger ones integrated over
# The axes of the sensitivities: `_compute_abundance_index`, and the log variance.
_ABUNDANCE_GRID = np.linspace(-9, 9, 55)
_LOG_VARIANCE_GRID = np.linspace(-7, 4, 17)


class Sites(NamedTuple):
    """Gaussian pseudo-observations of the log rates, as in expectation propagation."""

    values: np.ndarray
    precisions: np.ndarray


def compute_sites(counts: np.ndarray, means: np.ndarray, variances: np.ndarray) -> Sites:
    """Replace each count by a site, given its log rate's prior. All arrays have shape (n, p)."""
    sites = Sites(np.empty(counts.shape), np.empty(counts.shape))
    arrays = (np.ascontiguousarray(array) for array in (counts, means, variances))
    update_sites(*arrays, _build_site_tables(), *sites)
    return sites


def compute_log_probabilities(
    counts: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Return the log probability of each count, with its log rate integrated out."""
    rates = wrightomega(np.log(variances) + means + counts * variances) / variances
    rates = np.maximum(rates, 1e-300)
    _, _, log_integrals = _integrate_posterior(rates, variances, _SENSITIVITY_NODE_COUNT)
    log_priors = -((np.log(rates) - means) ** 2 / variances + np.log(2 * np.pi * variances)) / 2
    # At the mode, count − rate = (log rate − mean) / variance, which has no rounding error.
    excess = (np.log(rates) - means) / variances
    return _compute_log_poisson(counts, rates, excess) + log_priors + log_integrals


def compute_sensitivities(means: np.ndarray, variances: np.ndarray, order: int) -> np.ndarray:
    """Return E[e₁·e_order], where e_m is the posterior mean of the Hermite polynomial He_m(z).

    z is the standardised log rate. Order 1 is the fraction of its variance that the count reveals.
    Order 0 stands for E[e₂²]. `means` has shape (n, p), and `variances` (p,).
    """
    table = _build_sensitivity_tables()[order]
    columns = np.array([np.interp(np.log(variances), _LOG_VARIANCE_GRID, row) for row in table])
    indices = _compute_abundance_index(means, variances) - _ABUNDANCE_GRID[0]
    indices = np.clip(indices / (_ABUNDANCE_GRID[1] - _ABUNDANCE_GRID[0]), 0, len(table) - 1)
    lower_indices = np.minimum(indices.astype(int), len(table) - 2)
    lower = np.take_along_axis(columns, lower_indices, axis=0)
    upper = np.take_along_axis(columns, lower_indices + 1, axis=0)
    values = lower + (indices - lower_indices) * (upper - lower)
    return np.exp(values) if order < 2 else values * compute_sensitivities(means, variances, 1)


def _compute_abundance_index(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Rescale the mean log rate, so that counts become informative near 0 at any variance."""
    return (means + np.log(variances / (1 + variances))) / np.sqrt(1 + variances)


def _compute_log_poisson(counts: np.ndarray, rates: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """Return the Poisson log probability by Stirling's series. `excess` is counts − rates."""
    y = np.maximum(counts, 1)
    log_ratios = np.where(excess < y / 2, np.log1p(-np.minimum(excess / y, 0.5)), np.log(rates / y))
    remainder = np.log(2 * np.pi * y) / 2 + 1 / (12 * y + 0.4 / y)
    return np.where(counts > 0, -y * _compute_exp_remainder(log_ratios) - remainder, -rates)


def _compute_exp_remainder(x: np.ndarray) -> np.ndarray:
    """Return exp(x) − 1 − x, without cancellation near 0."""
    return np.where(np.abs(x) < 1e-6, x * x / 2, np.expm1(x) - x)


def _integrate_posterior(
    rates: np.ndarray, variances: np.ndarray, node_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return nodes and weights along a new last axis, and the log integral of density / maximum.

    The nodes are offsets from the posterior mode of the log rate, at which the rate is `rates`.
    """
    prior_range = _TAIL_DEVIATIONS * np.sqrt(variances)
    likelihood_range = _TAIL_DEVIATIONS / np.sqrt(rates) + _TAIL_DEVIATIONS**2 / (2 * rates)
    lower = -np.minimum(prior_range, likelihood_range)
    upper = np.minimum(prior_range + variances, np.log1p(likelihood_range))
    offsets = np.linspace(lower, upper, node_count, axis=-1)
    exponents = offsets**2 / (2 * variances[..., None])
    exponents += rates[..., None] * _compute_exp_remainder(offsets)
    densities = np.exp(-exponents)
    sums = densities.sum(axis=-1)
    return offsets, densities / sums[..., None], np.log(sums * (upper - lower) / (node_count - 1))


@cache
def _build_site_tables() -> np.ndarray:
    """Return the `tables` of `update_sites`. Stein's identity keeps tiny entries accurate."""
    scaled_rates, variances = np.meshgrid(
        np.exp(np.arange(MIN_LOG_SCALED_RATE, _MAX_LOG_SCALED_RATE, TABLE_STEP)),
        np.exp(np.arange(MIN_LOG_VARIANCE, np.log(MAX_PRIOR_VARIANCE) + TABLE_STEP, TABLE_STEP)),
        indexing="ij",
    )
    offsets, weights, _ = _integrate_posterior(
        scaled_rates / variances, variances, _SITE_NODE_COUNT
    )
    means = np.sum(weights * offsets, axis=-1)
    centered = offsets - means[..., None]
    weighted_growth = weights * np.expm1(offsets)
    shifts = np.where(scaled_rates < 1, scaled_rates * weighted_growth.sum(axis=-1), -means)
    covariances = np.sum(weighted_growth * centered, axis=-1)
    return np.log([shifts, scaled_rates * covariances / np.sum(weights * centered**2, axis=-1)])


@cache
def _build_sensitivity_tables() -> np.ndarray:
    """Tabulate the logarithms of orders 0 and 1, and the higher orders' ratios to order 1."""
    variances = np.exp(_LOG_VARIANCE_GRID)[:, None]
    means = _ABUNDANCE_GRID[:, None, None] * np.sqrt(1 + variances) + np.log1p(1 / variances)
    counts, count_weights = _build_count_nodes(means, variances)
    rates = wrightomega(np.log(variances) + means + counts * variances) / variances
    offsets, weights, _ = _integrate_posterior(rates, variances, _SENSITIVITY_NODE_COUNT)
    z = (offsets + (np.log(rates) - means)[..., None]) / np.sqrt(variances)[..., None]
    moments = np.einsum("...k,...km->m...", weights, hermevander(z, HERMITE_ORDER))
    probabilities = count_weights * np.exp(compute_log_probabilities(counts, means, variances))
    products = np.sum(probabilities * moments[1] * moments, axis=-1)
    tables = products / products[1]
    tables[0] = np.log(np.sum(probabilities * moments[2] ** 2, axis=-1))
    tables[1] = np.log(products[1])
    return tables


def _build_count_nodes(means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return counts and weights, along the last axis, for a sum over all counts."""
    deviations = np.sqrt(variances + np.exp(-np.maximum(means, np.log(_SUMMED_COUNT_LIMIT))))
    lower = np.maximum(means - _TAIL_DEVIATIONS * deviations, np.log(_SUMMED_COUNT_LIMIT - 0.5))
    upper = np.maximum(means + _TAIL_DEVIATIONS * deviations, lower + _TAIL_DEVIATIONS * deviations)
    nodes, weights = np.polynomial.legendre.leggauss(2 * _SUMMED_COUNT_LIMIT)
    large_counts = np.exp(lower + (upper - lower) * (nodes + 1) / 2)
    small_counts = np.arange(_SUMMED_COUNT_LIMIT) + np.zeros(means.shape)
    large_weights = large_counts * (upper - lower) * weights / 2
    return (
        np.concatenate([small_counts, large_counts], axis=-1),
        np.concatenate([np.ones(small_counts.shape), large_weights], axis=-1),
    )
