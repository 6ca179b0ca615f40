"""The likelihoods of a pair's z statistics in several groups, and its posterior.

`_models/joint/edge_prior.py` describes the model. Its shared classes precede the independent ones.
"""

from typing import NamedTuple

import numpy as np

from . import compile_inline, compile_kernel
from .simd import LANE_COUNT, fill_vector, load_vector, reduce_sum, store_vector

_LIKELIHOOD_OFFSET = 1e-100  # keeps log-likelihoods finite where a likelihood underflows
_RESCALING_THRESHOLD = 1e-100  # a product above it cannot underflow by one more factor
_MIN_DIVISOR = 1e-200  # avoids 0 / 0 in the padding, and is negligible beside any likelihood


class GroupLikelihoods(NamedTuple):
    """The likelihoods of the z statistics, scaled to a maximum near 1 for each pair and group.

    The axis of the effect sizes is padded with zeros to a multiple of the lane count.

    Attributes
    ----------
    edge
        Given an edge of each effect size, shape (n_pairs, n_groups, n_effects).
    null
        Given no edge, shape (n_pairs, n_groups).
    shared
        The product over the groups in each shared class, divided by exp(`shared_log_scale`), shape
        (n_pairs, n_shared_classes, n_effects).
    shared_log_scale
        The log of the divisor that prevents underflow, shape (n_pairs, n_shared_classes).
    """

    edge: np.ndarray
    null: np.ndarray
    shared: np.ndarray
    shared_log_scale: np.ndarray


class GroupPosterior(NamedTuple):
    """The result of an E step.

    Attributes
    ----------
    class_probabilities
        Shape (n_classes, n_pairs).
    effect_counts
        The expected number of edges of each effect size, shape (1, n_effects).
    edge_probabilities
        Shape (n_groups, n_pairs), or (0, n_pairs) if they are not needed.
    """

    class_probabilities: np.ndarray
    effect_counts: np.ndarray
    edge_probabilities: np.ndarray


@compile_kernel
def write_group_likelihoods(
    z: np.ndarray,
    inverse_std_errors: np.ndarray,
    effect_sizes: np.ndarray,
    coefficient_of_variation: float,
    prior_probabilities: np.ndarray,
    out: GroupLikelihoods,
) -> None:
    """Overwrite `out` from `z` and `inverse_std_errors`, both of shape (n_groups, n_pairs).

    In class c, each group has the edge with probability prior_probabilities[c].
    """
    edge, null, shared, shared_log_scale = out
    pair_count, group_count, _ = edge.shape
    effect_count = len(effect_sizes)
    precisions = np.empty(effect_count)
    for pair in range(pair_count):
        for k in range(group_count):
            null_exponent = -z[k, pair] * z[k, pair] / 2
            max_exponent = null_exponent
            for e in range(effect_count):
                mean = inverse_std_errors[k, pair] * effect_sizes[e]
                spread = coefficient_of_variation * mean
                error = z[k, pair] - mean
                precisions[e] = 1 / (1 + spread * spread)
                edge[pair, k, e] = -error * error * precisions[e] / 2
                max_exponent = max(max_exponent, edge[pair, k, e])
            null[pair, k] = np.exp(null_exponent - max_exponent) + _LIKELIHOOD_OFFSET
            for e in range(effect_count):
                density = np.exp(edge[pair, k, e] - max_exponent) * np.sqrt(precisions[e])
                edge[pair, k, e] = density + _LIKELIHOOD_OFFSET

        for c in range(shared.shape[1]):
            probability = prior_probabilities[c]
            shared_log_scale[pair, c] = 0
            for e in range(effect_count):
                shared[pair, c, e] = 1
            for k in range(group_count):
                null_term = (1 - probability) * null[pair, k]
                total = 0.0
                for e in range(effect_count):
                    shared[pair, c, e] *= probability * edge[pair, k, e] + null_term
                    total += shared[pair, c, e]
                if total < _RESCALING_THRESHOLD:
                    shared_log_scale[pair, c] += np.log(total)
                    for e in range(effect_count):
                        shared[pair, c, e] /= total


@compile_inline
def _write_marginals(likelihoods: np.ndarray, effect_weights: np.ndarray, out: np.ndarray) -> None:
    """Overwrite `out` with the product of each row of `likelihoods` and `effect_weights`."""
    for row in range(len(out)):
        products = fill_vector(likelihoods, 0)
        for e in range(0, likelihoods.shape[1], LANE_COUNT):
            products = products + load_vector(likelihoods, row, e) * load_vector(
                effect_weights, 0, e
            )
        out[row] = reduce_sum(products)


@compile_inline
def _add_scaled_row(likelihoods: np.ndarray, row: int, factor: float, totals: np.ndarray) -> None:
    """Add factor · likelihoods[row] to `totals`, of shape (1, n_effects)."""
    for e in range(0, likelihoods.shape[1], LANE_COUNT):
        scaled = load_vector(likelihoods, row, e) * factor
        store_vector(totals, 0, e, load_vector(totals, 0, e) + scaled)


@compile_inline
def _compute_independent_log_likelihood(
    probability: float, edge_marginals: np.ndarray, null: np.ndarray, pair: int
) -> float:
    """Return the log-likelihood of a class in which each group has its own effect size."""
    log_scale = 0.0
    product = 1.0
    for k in range(len(edge_marginals)):
        product *= probability * edge_marginals[k] + (1 - probability) * null[pair, k]
        if product < _RESCALING_THRESHOLD:
            log_scale += np.log(product)
            product = 1.0
    return log_scale + np.log(product)


@compile_inline
def _normalize_log_weights(weights: np.ndarray) -> float:
    """Overwrite log weights with probabilities, and return the log of the weights' sum."""
    log_scale = -np.inf
    for c in range(len(weights)):
        log_scale = max(log_scale, weights[c])
    total = 0.0
    for c in range(len(weights)):
        weights[c] = np.exp(weights[c] - log_scale)
        total += weights[c]
    for c in range(len(weights)):
        weights[c] /= total
    return log_scale + np.log(total)


@compile_kernel
def write_group_posterior(
    likelihoods: GroupLikelihoods,
    prior_probabilities: np.ndarray,
    log_class_weights: np.ndarray,
    effect_weights: np.ndarray,
    out: GroupPosterior,
) -> float:
    """Overwrite `out`, and return the log-likelihood of all pairs, up to a constant.

    `effect_weights` has shape (1, n_effects), and is padded like the likelihoods.
    """
    edge, null, shared, shared_log_scale = likelihoods
    class_probabilities, effect_counts, edge_probabilities = out
    pair_count, group_count, effect_count = edge.shape
    shared_count = shared.shape[1]
    class_count = len(prior_probabilities)
    edge_marginals = np.empty(group_count)
    shared_marginals = np.empty(shared_count)
    posterior = np.empty(class_count)
    # One vector has all independent classes. Its other lanes have an edge probability of 0.
    independent = np.zeros((2, LANE_COUNT))
    for c in range(shared_count, class_count):
        independent[0, c - shared_count] = prior_probabilities[c]
    probabilities = load_vector(independent, 0, 0)
    complements = fill_vector(independent, 1) - probabilities
    for e in range(effect_count):
        effect_counts[0, e] = 0
    log_likelihood = 0.0
    for pair in range(pair_count):
        pair_edge = edge[pair]
        pair_shared = shared[pair]
        _write_marginals(pair_edge, effect_weights, edge_marginals)
        _write_marginals(pair_shared, effect_weights, shared_marginals)
        for c in range(class_count):
            posterior[c] = log_class_weights[c]
            if c < shared_count:
                posterior[c] += np.log(shared_marginals[c]) + shared_log_scale[pair, c]
            else:
                posterior[c] += _compute_independent_log_likelihood(
                    prior_probabilities[c], edge_marginals, null, pair
                )
        log_likelihood += _normalize_log_weights(posterior)
        for c in range(class_count):
            class_probabilities[c, pair] = posterior[c]
        for c in range(shared_count, class_count):
            independent[1, c - shared_count] = posterior[c] * prior_probabilities[c]

        for k in range(group_count):
            marginals = probabilities * edge_marginals[k] + complements * null[pair, k]
            # P(edge, independent class | z), divided by the edge's marginal.
            weight = reduce_sum(load_vector(independent, 1, 0) / marginals)
            _add_scaled_row(pair_edge, k, weight, effect_counts)
            if len(edge_probabilities):
                edge_probabilities[k, pair] = weight * edge_marginals[k]

        for c in range(shared_count):
            probability = prior_probabilities[c]
            weight = posterior[c] / shared_marginals[c]
            _add_scaled_row(pair_shared, c, weight, effect_counts)
            for k in range(len(edge_probabilities)):
                null_term = (1 - probability) * null[pair, k] + _MIN_DIVISOR
                total = fill_vector(pair_edge, 0)
                for e in range(0, effect_count, LANE_COUNT):
                    edge_terms = load_vector(pair_edge, k, e) * probability
                    terms = load_vector(pair_shared, c, e) * load_vector(effect_weights, 0, e)
                    total = total + terms * (edge_terms / (edge_terms + null_term))
                edge_probabilities[k, pair] += weight * reduce_sum(total)
    for e in range(effect_count):
        effect_counts[0, e] *= effect_weights[0, e]
    return log_likelihood
