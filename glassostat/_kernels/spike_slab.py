"""The spike-and-slab prior of partial correlations: proposals and log densities."""

import math
from typing import NamedTuple

import numpy as np

from . import compile_inline

ABSENT = -1
"""The label of a pair that has no edge."""

_MIN_EXPONENT = -500.0  # keeps the slabs' weights above the subnormal range


class SpikeSlabPrior(NamedTuple):
    """The prior's constants, and the current values of its learned parameters.

    A pair is an edge with the odds ``density_odds[0] · node_factors[i] · node_factors[j] ·
    odds_factors[i, j]``. An edge's partial correlation, divided by ``node_scales[i] ·
    node_scales[j]``, is a mixture of normal slabs.

    Attributes
    ----------
    slab_means, slab_variances, slab_weights : shape (slab_count,)
        The mixture.
    odds_factors : shape (p, p)
        0 for a forbidden pair and on the diagonal, and infinite for a known edge.
    density_odds : shape (1,)
        The odds of a typical pair.
    component_weights, component_index : shapes (component_count,) and (1,)
        The hyperprior of the slabs' weights is a mixture. These are the prior probabilities of its
        components, and the current component.
    slab_pseudo_counts : shape (component_count, slab_count)
        Each component's Dirichlet prior on the weights.
    density_pseudo_counts : shape (2,)
        The Beta prior on a typical pair's probability.
    node_factors, node_precision_prior : shapes (p,) and (2,)
        The factors' logarithms are normal about 0. Their precision is Gamma, with this shape and
        rate.
    node_scales, scale_precision_prior : shapes (p,) and (2,)
        The same for the scales.
    has_learned_scales
        If false, `node_scales` are constant.
    diagonal_shapes, diagonal_rates : shape (p,)
        The Gamma prior of each diagonal entry of Θ.
    """

    slab_means: np.ndarray
    slab_variances: np.ndarray
    slab_weights: np.ndarray
    odds_factors: np.ndarray
    density_odds: np.ndarray
    component_weights: np.ndarray
    component_index: np.ndarray
    slab_pseudo_counts: np.ndarray
    density_pseudo_counts: np.ndarray
    node_factors: np.ndarray
    node_precision_prior: np.ndarray
    node_scales: np.ndarray
    scale_precision_prior: np.ndarray
    has_learned_scales: bool
    diagonal_shapes: np.ndarray
    diagonal_rates: np.ndarray


@compile_inline
def compute_odds_factor(prior: SpikeSlabPrior, i: int, j: int) -> float:
    """Return the prior odds of the pair (i, j), over those of a typical pair."""
    return prior.node_factors[i] * prior.node_factors[j] * prior.odds_factors[i, j]


@compile_inline
def compute_prior_odds(prior: SpikeSlabPrior, i: int, j: int) -> float:
    """Return the prior odds that the pair (i, j) is an edge."""
    return prior.density_odds[0] * compute_odds_factor(prior, i, j)


@compile_inline
def compute_pair_scale(prior: SpikeSlabPrior, i: int, j: int) -> float:
    """Return the factor from a slab's value to the partial correlation of the pair (i, j)."""
    return prior.node_scales[i] * prior.node_scales[j]


@compile_inline
def compute_slab_log_ratio(
    prior: SpikeSlabPrior, label: int, entry: float, scale: float, reference_scale: float
) -> float:
    """Return the log ratio of the densities of Θ's `entry` under two scales of its slab."""
    if label == ABSENT:
        return 0.0
    mean = prior.slab_means[label]
    variance = prior.slab_variances[label]
    square_change = (entry / scale + mean) ** 2 - (entry / reference_scale + mean) ** 2
    return -square_change / (2 * variance) - math.log(scale / reference_scale)


@compile_inline
def _compute_exponential(exponent: float) -> float:
    """Return e to a non-positive `exponent`, by a Taylor series and repeated squaring.

    Unlike `math.exp`, it can be vectorised. Its relative error is under 1e-12 down to −40.
    """
    x = (exponent if exponent > _MIN_EXPONENT else _MIN_EXPONENT) / 1024
    tail = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040)))
    root = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * tail)))
    return _raise_to_32(_raise_to_32(root))


@compile_inline
def _raise_to_32(value: float) -> float:
    """Square `value` five times. A loop would prevent vectorisation of the caller's."""
    square = value * value
    fourth = square * square
    eighth = fourth * fourth
    sixteenth = eighth * eighth
    return sixteenth * sixteenth


@compile_inline
def weigh_slabs(
    prior: SpikeSlabPrior,
    pair: tuple[int, int],
    estimate: float,
    variance: float,
    slab_terms: np.ndarray,
) -> tuple[float, float, float]:
    """Combine the prior with a normal likelihood of a slab's value.

    Returns the probability of an edge, and the value's mean and mean square given an edge.
    Overwrites `slab_terms`, shape (3, slab_count), with each slab's probability given an edge, and
    the value's mean and mean square in it.
    """
    weights = slab_terms[0]
    means = slab_terms[1]
    mean_squares = slab_terms[2]
    for label in range(len(weights)):  # without sums, so that it is vectorised
        prior_variance = prior.slab_variances[label]
        inverse_variance = 1 / (variance + prior_variance)
        deviation = estimate - prior.slab_means[label]
        shrinkage = variance * inverse_variance
        density = _compute_exponential(-deviation * deviation * inverse_variance / 2)
        slab_mean = estimate - shrinkage * deviation
        weights[label] = math.sqrt(shrinkage) * density * prior.slab_weights[label]
        means[label] = slab_mean
        mean_squares[label] = slab_mean * slab_mean + shrinkage * prior_variance
    total = 0.0
    mean = 0.0
    mean_square = 0.0
    for label in range(len(weights)):
        total += weights[label]
        mean += weights[label] * means[label]
        mean_square += weights[label] * mean_squares[label]
    normalizer = 1 / total
    for label in range(len(weights)):
        weights[label] *= normalizer
    spike_weight = math.exp(-estimate * estimate / (2 * variance))
    spike_weight /= compute_prior_odds(prior, pair[0], pair[1])
    return total / (total + spike_weight), mean * normalizer, mean_square * normalizer


@compile_inline
def draw_index(probabilities: np.ndarray, rng: np.random.Generator) -> int:
    """Draw an index of `probabilities`, which sum to 1."""
    remainder = rng.random()
    last_index = 0  # of a positive probability, in case their sum rounds to less than 1
    for index in range(len(probabilities)):
        remainder -= probabilities[index]
        if remainder < 0:
            return index
        if probabilities[index] > 0:
            last_index = index
    return last_index


@compile_inline
def compute_slab_posterior(
    prior: SpikeSlabPrior, label: int, estimate: float, variance: float
) -> tuple[float, float]:
    """Return the mean and standard deviation of one slab's value, as `weigh_slabs`."""
    prior_mean = prior.slab_means[label]
    prior_variance = prior.slab_variances[label]
    shrinkage = variance / (variance + prior_variance)
    return estimate - shrinkage * (estimate - prior_mean), math.sqrt(shrinkage * prior_variance)
