"""Metropolis–Hastings moves on a sparse precision matrix, which keep it positive definite.

The target is |Θ|^(df/2) · exp(−tr(scatter·Θ)/2) times the prior. A move proposes an entry from its
conditional distribution with the slabs' scale √(θ_ii·θ_jj) held at a reference value. The
acceptance step corrects for that scale, so it rarely rejects.
"""

import math
from typing import NamedTuple

import numpy as np

from . import compile_inline, compile_kernel
from .hyperparameter_moves import update_hyperparameters, update_node_scales
from .spike_slab import (
    ABSENT,
    SpikeSlabPrior,
    compute_pair_scale,
    compute_prior_odds,
    compute_slab_log_ratio,
    compute_slab_posterior,
    draw_index,
    weigh_slabs,
)

# An improbable pair is evaluated in at least this fraction of its visits, to estimate its odds.
_MIN_EVALUATION_PROBABILITY = 0.1


class PrecisionState(NamedTuple):
    """Θ, its inverse and each pair's slab, of shape (p, p), and `edge_sums`, of shape (p, p, 4).

    Each sweep adds to `edge_sums` a pair's probability of an edge at the reference scale, the
    correction to that for a rejection, and the probability times each of the partial correlation's
    first two moments.
    """

    theta: np.ndarray
    covariance: np.ndarray
    labels: np.ndarray
    edge_sums: np.ndarray


class GaussianLikelihood(NamedTuple):
    """The `scatter` matrix of residuals, shape (p, p), and its degrees of freedom."""

    scatter: np.ndarray
    df: float


@compile_kernel
def run_gibbs_sweeps(
    state: PrecisionState,
    prior: SpikeSlabPrior,
    likelihood: GaussianLikelihood,
    block_pairs: np.ndarray,
    sweep_count: int,
    rng: np.random.Generator,
) -> None:
    """Update every pair, up to p of the `block_pairs` and the prior, `sweep_count` times.

    `block_pairs` has shape (pair_count, 2). Overwrites `state` and the parameters of `prior`.
    """
    p = len(state.theta)
    vectors = np.empty((4, p))
    pair_odds = np.empty(p * p)
    slab_terms = np.empty((3, len(prior.slab_weights)))
    for _ in range(sweep_count):
        update_hyperparameters(prior, state.labels, pair_odds, slab_terms[0], rng)
        if prior.has_learned_scales:
            update_node_scales(prior, state.labels, state.theta, vectors[0], rng)
        for j in range(p):
            _update_column(state, prior, likelihood, j, vectors, slab_terms, rng)
        for _ in range(min(len(block_pairs), p)):
            i, j = block_pairs[int(rng.random() * len(block_pairs))]
            _update_block(state, prior, likelihood, i, j, vectors, slab_terms, rng)


@compile_inline
def _compute_edge_terms(
    state: PrecisionState, prior: SpikeSlabPrior, label: int, entry: float, j: int, k: int
) -> tuple[float, float, float]:
    """Return the terms of the edge (j, k) in `_compute_column_log_prior`'s sums for column j."""
    if label == ABSENT:
        return 0.0, 0.0, 0.0
    scaled_entry = entry / (math.sqrt(state.theta[k, k]) * compute_pair_scale(prior, j, k))
    weighted_entry = scaled_entry / prior.slab_variances[label]
    return 1.0, weighted_entry * prior.slab_means[label], weighted_entry * scaled_entry


@compile_inline
def _add_terms(
    sums: tuple[float, float, float], terms: tuple[float, float, float], sign: float
) -> tuple[float, float, float]:
    return sums[0] + sign * terms[0], sums[1] + sign * terms[1], sums[2] + sign * terms[2]


@compile_inline
def _sum_edge_terms(
    state: PrecisionState, prior: SpikeSlabPrior, j: int, excluded: int
) -> tuple[float, float, float]:
    sums = (0.0, 0.0, 0.0)
    for k in range(len(state.theta)):
        if state.labels[j, k] != ABSENT and k != excluded:
            terms = _compute_edge_terms(state, prior, state.labels[j, k], state.theta[j, k], j, k)
            sums = _add_terms(sums, terms, 1.0)
    return sums


@compile_inline
def _compute_column_log_prior(
    prior: SpikeSlabPrior, j: int, sums: tuple[float, float, float], diagonal: float
) -> float:
    """Return the log prior of θ_jj and of the edges in `sums`, as a function of θ_jj.

    The Gamma prior's rate is left out, since the moves add it to the scatter's diagonal.
    """
    edge_count, linear_sum, square_sum = sums
    exponent = prior.diagonal_shapes[j] - 1 - edge_count / 2
    slab_term = linear_sum / math.sqrt(diagonal) + square_sum / (2 * diagonal)
    return exponent * math.log(diagonal) - slab_term


@compile_inline
def _update_column(
    state: PrecisionState,
    prior: SpikeSlabPrior,
    likelihood: GaussianLikelihood,
    j: int,
    vectors: np.ndarray,
    slab_terms: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Update half of the entries of column j, and then its Schur complement θ_jj − uᵀQu.

    u is the column without θ_jj, and Q the inverse of Θ without row and column j. Given the Schur
    complement, the log-likelihood of u is the lasso's quadratic. Each pair belongs to one of its
    two columns. A second visit in a sweep, or a changing order, would undo the overrelaxation.
    """
    theta, covariance, labels, edge_sums = state
    p = len(theta)
    schur = 1 / covariance[j, j]
    old_column = vectors[0]
    old_slopes = vectors[1]
    product = vectors[2]  # Q·u
    for k in range(p):
        old_column[k] = covariance[j, k]
        old_slopes[k] = -covariance[j, k] * schur
        product[k] = old_slopes[k]
    sum_of_squares = likelihood.scatter[j, j] + 2 * prior.diagonal_rates[j]
    sums = _sum_edge_terms(state, prior, j, j)

    for k in range(p):
        odds = compute_prior_odds(prior, j, k)
        if odds == 0 or (j + k + (j < k)) % 2 == 0:
            continue
        label = labels[j, k]
        entry = theta[j, k]
        curvature = covariance[k, k] + old_column[k] * old_slopes[k]  # Q_kk
        slope = product[k] - curvature * entry
        gradient = -likelihood.scatter[j, k] - sum_of_squares * slope
        entry_variance = 1 / (sum_of_squares * curvature)
        mode = gradient * entry_variance

        # exp(z²/2) bounds the Bayes factor, so most absent pairs need no slab to be evaluated.
        evaluation_probability = 1.0
        if label == ABSENT:
            bound = odds * math.exp(gradient * mode / 2)
            evaluation_probability = min(max(bound, _MIN_EVALUATION_PROBABILITY), 1.0)
        uniform = rng.random()
        if uniform >= evaluation_probability:
            continue

        base_diagonal = theta[j, j] - entry * (2 * slope + curvature * entry)
        reference_diagonal = base_diagonal + mode * (2 * slope + curvature * mode)
        pair_scale = compute_pair_scale(prior, j, k)
        scale = pair_scale * math.sqrt(reference_diagonal * theta[k, k])
        estimate = -mode / scale
        variance = entry_variance / (scale * scale)
        pair = (j, k)
        probability, mean, mean_square = weigh_slabs(prior, pair, estimate, variance, slab_terms)
        edge_sums[j, k, 0] += probability / evaluation_probability
        edge_sums[j, k, 2] += probability / evaluation_probability * mean * pair_scale
        edge_sums[j, k, 3] += probability / evaluation_probability * mean_square * pair_scale**2

        new_label = ABSENT
        new_entry = 0.0
        # Flip the pair as often as detailed balance allows (Liu 1996).
        max_probability = max(probability, 1 - probability)
        flip_probability = (probability if label == ABSENT else 1 - probability) / max_probability
        if (uniform < flip_probability) == (label == ABSENT):
            new_label = draw_index(slab_terms[0], rng)
            score = rng.standard_normal()
            if label != ABSENT:
                # Overrelax (Adler 1981), the more the smaller the conditional variance is than the
                # marginal one, which is about 1 / df.
                correlation = min(pair_scale * math.sqrt(variance * likelihood.df) - 1, 0.0)
                mean, deviation = compute_slab_posterior(prior, label, estimate, variance)
                score *= math.sqrt(1 - correlation * correlation)
                score += correlation * (-entry / scale - mean) / deviation
            mean, deviation = compute_slab_posterior(prior, new_label, estimate, variance)
            new_entry = -scale * (mean + deviation * score)
        elif label == ABSENT:
            continue
        new_diagonal = base_diagonal + new_entry * (2 * slope + curvature * new_entry)
        other_sums = _add_terms(sums, _compute_edge_terms(state, prior, label, entry, j, k), -1.0)
        old_scale = pair_scale * math.sqrt(theta[j, j] * theta[k, k])
        new_scale = pair_scale * math.sqrt(new_diagonal * theta[k, k])
        log_ratio = (
            _compute_column_log_prior(prior, j, other_sums, new_diagonal)
            - _compute_column_log_prior(prior, j, other_sums, theta[j, j])
            + compute_slab_log_ratio(prior, new_label, new_entry, new_scale, scale)
            - compute_slab_log_ratio(prior, label, entry, old_scale, scale)
        )
        if not log_ratio > -rng.standard_exponential():
            correction = int(label != ABSENT) - int(new_label != ABSENT)
            edge_sums[j, k, 1] += max_probability * correction
            continue
        new_terms = _compute_edge_terms(state, prior, new_label, new_entry, j, k)
        sums = _add_terms(other_sums, new_terms, 1.0)
        _set_entry(state, j, k, new_label, new_entry)
        theta[j, j] = new_diagonal
        step = new_entry - entry
        column_step = step * old_slopes[k]
        covariance_row = covariance[k]
        for index in range(p):
            product[index] += step * covariance_row[index] + column_step * old_column[index]

    shape = prior.diagonal_shapes[j]
    new_schur = 2 * rng.standard_gamma(likelihood.df / 2 + shape) / sum_of_squares
    new_diagonal = theta[j, j] + new_schur - schur
    log_ratio = (
        _compute_column_log_prior(prior, j, sums, new_diagonal)
        - _compute_column_log_prior(prior, j, sums, theta[j, j])
        - (shape - 1) * math.log(new_schur / schur)
    )
    if log_ratio > -rng.standard_exponential():
        theta[j, j] = new_diagonal
        schur = new_schur
    product[j] = -1
    for k in range(p):
        vectors[3, k] = product[k] / schur
    _add_outer_products(covariance, vectors)


@compile_inline
def _update_block(
    state: PrecisionState,
    prior: SpikeSlabPrior,
    likelihood: GaussianLikelihood,
    i: int,
    j: int,
    vectors: np.ndarray,
    slab_terms: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Update θ_ii, θ_ij and θ_jj together, which a strongly correlated pair needs in order to mix.

    The likelihood of their 2×2 Schur complement A is Wishart. The proposal takes a_ij from a normal
    approximation, log a_ii from Laplace's, and a_jj − a_ij²/a_ii from its exact Gamma distribution.
    """
    theta, covariance, labels, _ = state
    determinant = covariance[i, i] * covariance[j, j] - covariance[i, j] ** 2
    a_ii = covariance[j, j] / determinant
    a_jj = covariance[i, i] / determinant
    a_ij = -covariance[i, j] / determinant
    s_ii = likelihood.scatter[i, i] + 2 * prior.diagonal_rates[i]
    s_jj = likelihood.scatter[j, j] + 2 * prior.diagonal_rates[j]
    s_ij = likelihood.scatter[i, j]
    shape = likelihood.df / 2 + 1
    gain = 2 * shape / (s_ii * s_jj - s_ij * s_ij)
    offset = theta[i, j] - a_ij
    mode = offset - gain * s_ij
    entry_variance = gain * gain * (s_ii * s_jj + s_ij * s_ij) / (2 * shape)
    pair_scale = compute_pair_scale(prior, i, j)
    scale = math.sqrt((theta[i, i] - a_ii + gain * s_jj) * (theta[j, j] - a_jj + gain * s_ii))
    scale *= pair_scale
    estimate = -mode / scale
    variance = entry_variance / (scale * scale)
    pair = (i, j)
    probability, _mean, _mean_square = weigh_slabs(prior, pair, estimate, variance, slab_terms)

    new_label = ABSENT
    new_entry = 0.0
    if rng.random() < probability:
        new_label = draw_index(slab_terms[0], rng)
        mean, deviation = compute_slab_posterior(prior, new_label, estimate, variance)
        new_entry = -scale * (mean + deviation * rng.standard_normal())
    elif labels[i, j] == ABSENT:
        return
    new_ij = new_entry - offset
    curvature = math.sqrt(shape * shape + s_ii * s_jj * new_ij * new_ij)
    new_ii = (shape + curvature) / s_ii * math.exp(rng.standard_normal() / math.sqrt(curvature))
    new_jj = 2 * rng.standard_gamma(shape) / s_jj + new_ij * new_ij / new_ii

    first_sums = _sum_edge_terms(state, prior, i, j)
    second_sums = _sum_edge_terms(state, prior, j, i)
    log_ratio = 0.0
    for sign, label, entry, first, cross, second in (
        (1.0, new_label, new_entry, new_ii, new_ij, new_jj),
        (-1.0, labels[i, j], theta[i, j], a_ii, a_ij, a_jj),
    ):
        first_diagonal = theta[i, i] - a_ii + first
        second_diagonal = theta[j, j] - a_jj + second
        curvature = math.sqrt(shape * shape + s_ii * s_jj * cross * cross)
        log_ratio += sign * (
            shape * math.log(first)
            - (s_ii * first + s_jj * cross * cross / first) / 2
            - s_ij * cross
            + (entry - mode) ** 2 / (2 * entry_variance)
            + (curvature * math.log(first * s_ii / (shape + curvature)) ** 2) / 2
            - math.log(curvature) / 2
            + _compute_column_log_prior(prior, i, first_sums, first_diagonal)
            + _compute_column_log_prior(prior, j, second_sums, second_diagonal)
            + compute_slab_log_ratio(
                prior, label, entry, pair_scale * math.sqrt(first_diagonal * second_diagonal), scale
            )
        )
    if not log_ratio > -rng.standard_exponential():
        return

    _set_entry(state, i, j, new_label, new_entry)
    theta[i, i] += new_ii - a_ii
    theta[j, j] += new_jj - a_jj
    # W changes by H·(A_new⁻¹ − A⁻¹)·Hᵀ, where H is its columns i and j times A.
    new_determinant = new_ii * new_jj - new_ij * new_ij
    change_ii = new_jj / new_determinant - covariance[i, i]
    change_jj = new_ii / new_determinant - covariance[j, j]
    change_ij = -new_ij / new_determinant - covariance[i, j]
    for k in range(len(theta)):
        vectors[0, k] = covariance[i, k] * a_ii + covariance[j, k] * a_ij
        vectors[2, k] = covariance[i, k] * a_ij + covariance[j, k] * a_jj
        vectors[1, k] = vectors[0, k] * change_ii + vectors[2, k] * change_ij
        vectors[3, k] = vectors[0, k] * change_ij + vectors[2, k] * change_jj
    _add_outer_products(covariance, vectors)


@compile_inline
def _set_entry(state: PrecisionState, i: int, j: int, label: int, entry: float) -> None:
    state.labels[i, j] = label
    state.labels[j, i] = label
    state.theta[i, j] = entry
    state.theta[j, i] = entry


@compile_inline
def _add_outer_products(matrix: np.ndarray, vectors: np.ndarray) -> None:
    """Add the outer product of rows 0 and 1 of `vectors`, and that of rows 2 and 3."""
    first = vectors[1]
    second = vectors[3]
    for i in range(len(matrix)):
        first_factor = vectors[0, i]
        second_factor = vectors[2, i]
        row = matrix[i]
        for k in range(len(matrix)):
            row[k] += first_factor * first[k] + second_factor * second[k]
