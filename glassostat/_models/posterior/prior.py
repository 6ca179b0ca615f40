"""The prior's constants. docs/posterior.md states the prior."""

from __future__ import annotations

import math
from itertools import product

import numpy as np

from ..._kernels.spike_slab import SpikeSlabPrior
from ..estimator_input import EstimatorInput
from ..gaussian.default_rule.graph_search import PenaltyWeightPrior
from .observation_models import ObservationModel

# The weakest slab's mean, in standard errors. Weaker edges cannot be told from absent ones, so
# their mixture weight would follow its prior, and mix slowly.
_WEAKEST_SLAB_Z = 1.5
# With few rows it is capped, or edges of a typical size would count as evidence of absence.
_MAX_WEAKEST_SLAB_MEAN = 0.12
_STRONGEST_SLAB_MEAN = 0.5
_MAX_SLAB_RATIO = 2.0  # between consecutive means, so that the slabs overlap
_SLAB_RELATIVE_SD = 0.4  # of a slab's mean. Narrower ones mix slowly, and wider ones overlap 0

# A graph's edges tend to be alike. So in each component of the hyperprior, the slabs' weights are
# near a log-normal distribution of sizes about one slab's mean, with either sign equally likely.
_LOG_SIZE_SDS = (0.4, 1.0)
_PSEUDO_EDGE_COUNT = 6.0  # the weight of that distribution, against the graph's own edges
_MIN_PSEUDO_COUNT = 0.05  # keeps every slab possible
# A component's probability is proportional to this power of its typical size, so that as n grows,
# the weak slabs need evidence.
_SIZE_EXPONENT = 0.5

_PRIOR_MEAN_DEGREE = 3.0  # before the data; the prior on the density has the weight of one edge
# The shape and rate for the log node factors' precision: their SD is 0.25 to 1.2, at 90%.
_NODE_PRECISION_PRIOR = (1.5, 0.25)
# The same for the log node scales: 0.1 to 0.5, which is the range of items with a common factor.
_SCALE_PRECISION_PRIOR = (1.5, 0.04)
_MAX_SCALED_VARIABLE_COUNT = 60  # with more, the node scales mix too slowly for a run's budget

_MAX_LOG_ODDS = 200.0  # from a finite penalty weight, so that no product of odds overflows


def compute_odds_factors(estimator_input: EstimatorInput) -> np.ndarray:
    """Return the factor by which the penalty weights multiply each pair's odds, shape (p, p)."""
    p = estimator_input.size
    log_odds = PenaltyWeightPrior(estimator_input).compute_log_odds(np.arange(p * p))
    finite_log_odds = np.clip(log_odds, -_MAX_LOG_ODDS, _MAX_LOG_ODDS)
    factors = np.exp(np.where(np.isinf(log_odds), log_odds, finite_log_odds)).reshape(p, p)
    np.fill_diagonal(factors, 0)
    return factors


def compute_reference_odds(
    probabilities: np.ndarray, odds_factors: np.ndarray, p: int
) -> np.ndarray:
    """Return the odds against which each pair's Bayes factor is taken.

    They are those of the density of edges among the other pairs that are not known or forbidden.
    The arrays have a value for each pair.
    """
    is_free = (odds_factors > 0) & np.isfinite(odds_factors)
    edge_count, absent_count = _compute_density_pseudo_counts(p)
    edge_counts = edge_count + probabilities[is_free].sum() - probabilities * is_free
    absent_counts = (
        absent_count + (1 - probabilities[is_free]).sum() - (1 - probabilities) * is_free
    )
    return edge_counts / absent_counts


def _compute_density_pseudo_counts(p: int) -> np.ndarray:
    return np.array([1.0, max((p - 1) / _PRIOR_MEAN_DEGREE - 1, 1.0)])


def _compute_size_distribution(sizes: np.ndarray, median: float, log_sd: float) -> np.ndarray:
    """Return a log-normal distribution's probabilities on the geometric sequence `sizes`."""
    densities = np.exp(-((np.log(sizes / median) / log_sd) ** 2) / 2)
    return densities / densities.sum()


def _build_components(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each component's probability, and its pseudo-counts for the means ±`sizes`."""
    weights = []
    pseudo_counts = []
    for log_sd, size in product(_LOG_SIZE_SDS, sizes):
        counts = _PSEUDO_EDGE_COUNT * _compute_size_distribution(sizes, size, log_sd)
        weights.append(size**_SIZE_EXPONENT)
        pseudo_counts.append(np.tile(counts / 2 + _MIN_PSEUDO_COUNT, 2))
    return np.array(weights) / sum(weights), np.array(pseudo_counts)


def build_prior(odds_factors: np.ndarray, model: ObservationModel) -> SpikeSlabPrior:
    """Return the prior, with its learned parameters at their start."""
    p = len(odds_factors)
    weakest_mean = min(_WEAKEST_SLAB_Z / math.sqrt(model.nobs), _MAX_WEAKEST_SLAB_MEAN)
    step_count = math.ceil(math.log(_STRONGEST_SLAB_MEAN / weakest_mean, _MAX_SLAB_RATIO))
    sizes = np.geomspace(weakest_mean, _STRONGEST_SLAB_MEAN, step_count + 1)
    slab_means = np.r_[sizes, -sizes]
    probabilities, slab_counts = _build_components(sizes)
    density_counts = _compute_density_pseudo_counts(p)
    return SpikeSlabPrior(
        slab_means=slab_means,
        slab_variances=(_SLAB_RELATIVE_SD * slab_means) ** 2,
        slab_weights=np.full(len(slab_means), 1 / len(slab_means)),
        odds_factors=odds_factors,
        density_odds=density_counts[:1] / density_counts[1],
        component_weights=probabilities,
        component_index=np.zeros(1, np.int64),
        slab_pseudo_counts=slab_counts,
        density_pseudo_counts=density_counts,
        node_factors=np.ones(p),
        node_precision_prior=np.array(_NODE_PRECISION_PRIOR),
        node_scales=np.ones(p),
        scale_precision_prior=np.array(_SCALE_PRECISION_PRIOR),
        has_learned_scales=model.identifies_common_factor and p <= _MAX_SCALED_VARIABLE_COUNT,
        diagonal_shapes=model.diagonal_prior.shapes,
        diagonal_rates=model.diagonal_prior.rates,
    )
