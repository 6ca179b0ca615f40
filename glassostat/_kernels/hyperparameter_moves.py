"""Moves on the learned parameters of the spike-and-slab prior, given the graph.

Weak edges are nearly unidentified, so alternating draws of them and of these parameters is a slow
random walk. Overrelaxation, which reflects a parameter about its conditional mode, keeps the walk
going in one direction.
"""

import math
from typing import NamedTuple

import numpy as np

from . import compile_inline
from .spike_slab import ABSENT, SpikeSlabPrior, compute_odds_factor

# Reflections alone are not ergodic, so this fraction of the updates draws the parameters instead.
_REFRESH_PROBABILITY = 0.25
# For the mode of a log factor. An inexact one only lowers the acceptance rate.
_MAX_NEWTON_STEPS = 20
_NEWTON_TOL = 0.05
_SCALE_STEP = 2.4  # in standard deviations: the optimal step of a one-dimensional random walk
_SCALE_STEP_COUNT = 3  # about the autocorrelation time of that walk
_MAX_PRODUCT = 1e100  # of ratios that share one logarithm, so that the next cannot overflow it


class _FactorPosterior(NamedTuple):
    """The log density of the logarithm x of a factor that multiplies several pairs' `odds`.

    It is edge_count·x − precision·x² / 2 − pseudo_count·log(1 + eˣ) − Σ log(1 + eˣ·odds).
    """

    edge_count: float
    precision: float
    pseudo_count: float
    odds: np.ndarray


@compile_inline
def update_hyperparameters(
    prior: SpikeSlabPrior,
    labels: np.ndarray,
    pair_odds: np.ndarray,
    slab_counts: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Overwrite the learned parameters of `prior`.

    `pair_odds` and `slab_counts` are workspace, of shapes (p·p,) and (slab_count,).
    """
    for label in range(len(slab_counts)):
        slab_counts[label] = 0
    for i in range(len(labels)):
        for j in range(i):
            if labels[i, j] != ABSENT:
                slab_counts[labels[i, j]] += 1
    is_refresh = rng.random() < _REFRESH_PROBABILITY
    if is_refresh:
        _draw_component(prior, slab_counts, rng)
    _update_slab_weights(prior, slab_counts, is_refresh, rng)
    _update_density(prior, labels, pair_odds, is_refresh, rng)
    _update_node_factors(prior, labels, pair_odds, is_refresh, rng)


@compile_inline
def _draw_component(
    prior: SpikeSlabPrior, slab_counts: np.ndarray, rng: np.random.Generator
) -> None:
    """Draw the hyperprior's component with the slabs' weights integrated out, by Gumbel-max."""
    edge_count = _sum_values(slab_counts)
    best_score = -math.inf
    for index in range(len(prior.component_weights)):
        score = math.log(prior.component_weights[index] / rng.standard_exponential())
        pseudo_counts = prior.slab_pseudo_counts[index]
        score -= _compute_log_rising_factorial(_sum_values(pseudo_counts), edge_count)
        for label in range(len(slab_counts)):
            if slab_counts[label] > 0:
                score += _compute_log_rising_factorial(pseudo_counts[label], slab_counts[label])
        if score > best_score:
            best_score = score
            prior.component_index[0] = index


@compile_inline
def _compute_log_rising_factorial(start: float, count: float) -> float:
    return math.lgamma(start + count) - math.lgamma(start)


@compile_inline
def _update_slab_weights(
    prior: SpikeSlabPrior, slab_counts: np.ndarray, is_refresh: bool, rng: np.random.Generator
) -> None:
    """Draw or reflect the independent Gamma variables whose proportions are the weights."""
    weights = prior.slab_weights
    pseudo_counts = prior.slab_pseudo_counts[prior.component_index[0]]
    old_total = rng.standard_gamma(_sum_values(pseudo_counts) + _sum_values(slab_counts))
    for label in range(len(weights)):
        shape = pseudo_counts[label] + slab_counts[label]
        if is_refresh:
            weights[label] = rng.standard_gamma(shape)
        elif weights[label] > 0:
            value = weights[label] * old_total
            ratio = shape / value  # its square can overflow
            proposal = shape * ratio
            log_ratio = 2 * shape * math.log(ratio) - proposal + value
            weights[label] = proposal if log_ratio > -rng.standard_exponential() else value
    total = _sum_values(weights)
    for label in range(len(weights)):
        weights[label] /= total


@compile_inline
def _is_free(prior: SpikeSlabPrior, i: int, j: int) -> bool:
    """Return whether the pair (i, j) is neither forbidden nor known."""
    return 0 < prior.odds_factors[i, j] < math.inf


@compile_inline
def _update_density(
    prior: SpikeSlabPrior,
    labels: np.ndarray,
    pair_odds: np.ndarray,
    is_refresh: bool,
    rng: np.random.Generator,
) -> None:
    edge_count, absent_count = prior.density_pseudo_counts
    pseudo_count = edge_count + absent_count
    pair_count = 0
    for i in range(len(labels)):
        for j in range(i):
            if _is_free(prior, i, j):
                edge_count += labels[i, j] != ABSENT
                pair_odds[pair_count] = compute_odds_factor(prior, i, j)
                pair_count += 1
    start = math.log(edge_count / (pair_count + pseudo_count - edge_count))
    posterior = _FactorPosterior(edge_count, 0.0, pseudo_count, pair_odds[:pair_count])
    prior.density_odds[0] = _update_factor(prior.density_odds[0], posterior, start, is_refresh, rng)


@compile_inline
def _update_node_factors(
    prior: SpikeSlabPrior,
    labels: np.ndarray,
    pair_odds: np.ndarray,
    is_refresh: bool,
    rng: np.random.Generator,
) -> None:
    """Draw the precision of the log factors, and then update each factor."""
    factors = prior.node_factors
    precision = _draw_log_precision(factors, prior.node_precision_prior, rng)
    for i in range(len(factors)):
        degree = 0.0
        pair_count = 0
        for j in range(len(factors)):
            if _is_free(prior, i, j):
                degree += labels[i, j] != ABSENT
                pair_odds[pair_count] = (
                    prior.density_odds[0] * factors[j] * prior.odds_factors[i, j]
                )
                pair_count += 1
        posterior = _FactorPosterior(degree, precision, 0.0, pair_odds[:pair_count])
        factors[i] = _update_factor(factors[i], posterior, 0.0, is_refresh, rng)


@compile_inline
def _draw_log_precision(
    values: np.ndarray, gamma_prior: np.ndarray, rng: np.random.Generator
) -> float:
    """Draw the precision of the logarithms of `values`, given the Gamma prior's shape and rate."""
    shape, rate = gamma_prior
    for value in values:
        rate += math.log(value) ** 2 / 2
    return rng.standard_gamma(shape + len(values) / 2) / rate


@compile_inline
def update_node_scales(
    prior: SpikeSlabPrior,
    labels: np.ndarray,
    theta: np.ndarray,
    inverse_roots: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Overwrite `prior.node_scales` by random walks. `inverse_roots`, shape (p,), is workspace."""
    scales = prior.node_scales
    precision = _draw_log_precision(scales, prior.scale_precision_prior, rng)
    for i in range(len(scales)):
        inverse_roots[i] = 1 / math.sqrt(theta[i, i])
    for i in range(len(scales)):
        degree = 0
        linear_sum = 0.0
        square_sum = 0.0
        curvature = precision
        for j in range(len(scales)):
            label = labels[i, j]
            if label != ABSENT:
                value = -theta[i, j] * inverse_roots[i] * inverse_roots[j] / scales[j]
                mean = prior.slab_means[label]
                inverse_variance = 1 / prior.slab_variances[label]
                degree += 1
                linear_sum += value * mean * inverse_variance
                square_sum += value * value * inverse_variance
                curvature += 2 + mean * mean * inverse_variance
        for _ in range(_SCALE_STEP_COUNT):
            step = _SCALE_STEP * rng.standard_normal() / math.sqrt(curvature)
            proposal = scales[i] * math.exp(step)
            log_ratio = (
                linear_sum * (1 / proposal - 1 / scales[i])
                - square_sum * (1 / proposal**2 - 1 / scales[i] ** 2) / 2
                - step * (degree + precision * (math.log(scales[i]) + step / 2))
            )
            if log_ratio > -rng.standard_exponential():
                scales[i] = proposal


@compile_inline
def _find_mode(posterior: _FactorPosterior, start: float) -> tuple[float, float]:
    """Return the mode of the log factor, and the curvature there, by damped Newton steps."""
    mode = start
    curvature = 1.0
    for _ in range(_MAX_NEWTON_STEPS):
        factor = math.exp(mode)
        expected_count = posterior.pseudo_count * factor / (1 + factor)
        curvature = posterior.precision + expected_count / (1 + factor)
        for odds in posterior.odds:
            absence = 1 / (1 + factor * odds)
            expected_count += 1 - absence
            curvature += absence * (1 - absence)
        step = (posterior.edge_count - expected_count - posterior.precision * mode) / curvature
        mode += min(max(step, -1.0), 1.0)
        if abs(step) < _NEWTON_TOL:
            break
    return mode, curvature


@compile_inline
def _update_factor(
    factor: float,
    posterior: _FactorPosterior,
    start: float,
    is_refresh: bool,
    rng: np.random.Generator,
) -> float:
    """Reflect the log of `factor` about its mode, or propose it from a t distribution with 2 df.

    The search for the mode begins at `start`, which must not depend on `factor`.
    """
    mode, curvature = _find_mode(posterior, start)
    old_log = math.log(factor)
    new_log = 2 * mode - old_log
    log_ratio = 0.0
    if is_refresh:
        new_log = mode + rng.standard_normal() / math.sqrt(curvature * rng.standard_exponential())
        log_ratio = 1.5 * math.log(
            (2 + curvature * (new_log - mode) ** 2) / (2 + curvature * (old_log - mode) ** 2)
        )
    proposal = math.exp(new_log)
    log_ratio += (new_log - old_log) * (
        posterior.edge_count - posterior.precision * (new_log + old_log) / 2
    )
    log_ratio -= posterior.pseudo_count * math.log((1 + proposal) / (1 + factor))
    product = 1.0
    for odds in posterior.odds:
        product *= (1 + proposal * odds) / (1 + factor * odds)
        if not 1 / _MAX_PRODUCT < product < _MAX_PRODUCT:
            log_ratio -= math.log(product)
            product = 1.0
    log_ratio -= math.log(product)
    return proposal if log_ratio > -rng.standard_exponential() else factor


@compile_inline
def _sum_values(values: np.ndarray) -> float:
    total = 0.0
    for value in values:
        total += value
    return total
