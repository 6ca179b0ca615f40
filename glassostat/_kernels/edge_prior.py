"""The arithmetic of the default rule's prior: its fit by EM, and the posterior log odds."""

import math
from typing import NamedTuple

import numpy as np

from . import compile_inline, compile_kernel
from .pair_tests import COUNT_BINS

MIXTURE_MEANS = np.array([1.5, 3, 4.5, 7, 10])
"""The positive means of an edge's z. The mixture has these, followed by their negatives.

Smaller means are indistinguishable from the null, and at larger ones the posterior probability is
already 1.
"""
_MEAN_COUNT = len(MIXTURE_MEANS)
_MAX_MEAN = MIXTURE_MEANS[-1]
_DENSITY_RATIOS_AT_ZERO = np.exp(-(MIXTURE_MEANS**2) / 2)

DENSITY_PSEUDO_COUNT = 0.5
"""Added to the numbers of edges and of non-edges, as in the Jeffreys prior on a proportion."""

_FEATURE_COUNT = 4  # an intercept with a flat prior, and three slopes with a N(0, 1) prior
_LOG_COUNT_PER_BIN = math.log(2) / 2

# Screening misses some pairs with |z| up to this value, so EM treats all of those as censored.
_CENSORING_THRESHOLD = 1.0

_MAX_ITER = 40  # of EM, in one pass of the search
_CONVERGENCE_TOL = 0.01  # on the largest Newton step of a coefficient, in log odds


def _compute_censored_probability(mean: float) -> float:
    upper = math.erf((_CENSORING_THRESHOLD - mean) / math.sqrt(2))
    lower = math.erf((-_CENSORING_THRESHOLD - mean) / math.sqrt(2))
    return (upper - lower) / 2


# The likelihood ratio of a censored statistic at each mean, which does not depend on its sign.
_CENSORED_RATIOS = np.array([_compute_censored_probability(mean) for mean in MIXTURE_MEANS])
_CENSORED_RATIOS /= _compute_censored_probability(0)


class OddsModel(NamedTuple):
    """The prior's parameters, and the `cap` of `_cap_if_insignificant`."""

    coefficients: np.ndarray
    mixture_weights: np.ndarray
    cap: tuple[float, float]


@compile_inline
def _get_features(class_code: int) -> tuple[float, float, float, float]:
    """Return a row of the design matrix: 1, and log(1 + count) at the three bins of a class."""
    code = np.uint32(class_code)
    bin_count = np.uint32(COUNT_BINS)
    return (
        1.0,
        code // bin_count // bin_count * _LOG_COUNT_PER_BIN,
        code // bin_count % bin_count * _LOG_COUNT_PER_BIN,
        code % bin_count * _LOG_COUNT_PER_BIN,
    )


@compile_inline
def _compute_prior_log_odds(coefficients: np.ndarray, class_code: int) -> float:
    _, common, larger, smaller = _get_features(class_code)
    slope_terms = common * coefficients[1] + larger * coefficients[2] + smaller * coefficients[3]
    return coefficients[0] + slope_terms


@compile_inline
def _compute_likelihood_ratios(z: float, k: int) -> tuple[float, float]:
    """Return the density ratios of N(±mean k, 1) to N(0, 1), at z clipped to the largest mean."""
    growth = np.exp(min(max(z, -_MAX_MEAN), _MAX_MEAN) * MIXTURE_MEANS[k])
    return _DENSITY_RATIOS_AT_ZERO[k] * growth, _DENSITY_RATIOS_AT_ZERO[k] / growth


@compile_inline
def _take_newton_step(system: np.ndarray, coefficients: np.ndarray) -> float:
    """Add the step to `coefficients`, damped to a max norm of 1, and return its undamped norm.

    `system` has the likelihood's information, and its gradient as a last column. It is overwritten.
    """
    system[0, 0] += DENSITY_PSEUDO_COUNT
    system[0, _FEATURE_COUNT] -= DENSITY_PSEUDO_COUNT * np.tanh(coefficients[0] / 2)
    for a in range(1, _FEATURE_COUNT):
        system[a, a] += 1
        system[a, _FEATURE_COUNT] -= coefficients[a]
    for a in range(len(system)):  # Gauss–Jordan elimination
        for row in range(len(system)):
            multiplier = 0.0 if row == a else system[row, a] / system[a, a]
            for b in range(_FEATURE_COUNT + 1):
                system[row, b] -= multiplier * system[a, b]
    step_norm = 0.0
    for a in range(_FEATURE_COUNT):
        step_norm = max(step_norm, abs(system[a, _FEATURE_COUNT] / system[a, a]))
    for a in range(_FEATURE_COUNT):
        coefficients[a] += system[a, _FEATURE_COUNT] / system[a, a] / max(step_norm, 1.0)
    return step_norm


@compile_kernel
def fit_edge_prior(
    z: np.ndarray,
    class_indices: np.ndarray,
    class_codes: np.ndarray,
    class_sizes: np.ndarray,
    pseudo_counts: np.ndarray,
    coefficients: np.ndarray,
    mixture_weights: np.ndarray,
) -> None:
    """Overwrite `coefficients` and `mixture_weights` with the result of EM from those values.

    `class_codes` and `class_sizes` describe the classes that have any pair. Each tested pair has
    its `z`, and its index among those classes. The other pairs of a class count as censored.
    """
    class_count = len(class_codes)
    # One row per class for all its censored pairs, and then one per uncensored pair.
    ratios = np.empty((class_count + len(z), 2 * _MEAN_COUNT))
    frequencies = np.empty(len(ratios))
    row_classes = np.empty(len(ratios), np.uint64)
    for c in range(class_count):
        frequencies[c] = class_sizes[c]
        row_classes[c] = c
        for k in range(_MEAN_COUNT):
            ratios[c, k] = ratios[c, _MEAN_COUNT + k] = _CENSORED_RATIOS[k]
    row_count = class_count
    for pair in range(len(z)):
        if abs(z[pair]) > _CENSORING_THRESHOLD:
            c = class_indices[pair]
            frequencies[c] = max(frequencies[c] - 1, 0.0)
            frequencies[row_count] = 1
            row_classes[row_count] = c
            for k in range(_MEAN_COUNT):
                positive, negative = _compute_likelihood_ratios(z[pair], k)
                ratios[row_count, k] = positive
                ratios[row_count, _MEAN_COUNT + k] = negative
            row_count += 1

    odds_against = np.empty(class_count)
    expected_edges = np.empty(class_count)
    mean_counts = np.empty(2 * _MEAN_COUNT)
    system = np.empty((_FEATURE_COUNT, _FEATURE_COUNT + 1))
    for _ in range(_MAX_ITER):
        # E step.
        for c in range(class_count):
            odds_against[c] = np.exp(-_compute_prior_log_odds(coefficients, class_codes[c]))
            expected_edges[c] = 0
        for k in range(2 * _MEAN_COUNT):
            mean_counts[k] = 0
        for row in range(np.uint64(row_count)):
            bayes_factor = 0.0
            for k in range(2 * _MEAN_COUNT):
                bayes_factor += ratios[row, k] * mixture_weights[k]
            weight = frequencies[row] / (odds_against[row_classes[row]] + bayes_factor)
            expected_edges[row_classes[row]] += weight * bayes_factor
            for k in range(2 * _MEAN_COUNT):
                mean_counts[k] += weight * ratios[row, k]

        # M step of the mixture weights.
        total_count = 0.0
        for k in range(2 * _MEAN_COUNT):
            mean_counts[k] = mean_counts[k] * mixture_weights[k] + pseudo_counts[k]
            total_count += mean_counts[k]
        for k in range(2 * _MEAN_COUNT):
            mixture_weights[k] = mean_counts[k] / total_count

        # M step of the coefficients: one Newton step.
        for a in range(_FEATURE_COUNT):
            for b in range(_FEATURE_COUNT + 1):
                system[a, b] = 0
        for c in range(class_count):
            features = _get_features(class_codes[c])
            probability = 1 / (1 + odds_against[c])
            prior_edges = class_sizes[c] * probability
            for a in range(_FEATURE_COUNT):
                system[a, _FEATURE_COUNT] += (expected_edges[c] - prior_edges) * features[a]
                for b in range(_FEATURE_COUNT):
                    system[a, b] += prior_edges * (1 - probability) * features[a] * features[b]
        if _take_newton_step(system, coefficients) < _CONVERGENCE_TOL:
            break


@compile_inline
def _cap_if_insignificant(log_odds: float, z: float, cap: tuple[float, float]) -> float:
    """Cap `log_odds` unless |z| exceeds the critical value. `cap` has that value and its cap.

    The cap falls with |z|, since equal log odds would leave the order of the removals to the order
    of the columns.
    """
    critical_z, max_log_odds = cap
    shortfall = critical_z - abs(z)
    return log_odds if shortfall < 0 else min(log_odds, max_log_odds - shortfall)


@compile_kernel
def cap_group_log_odds(log_odds: np.ndarray, z: np.ndarray, cap: tuple[float, float]) -> None:
    """Cap each row of `log_odds`, of shape (group_count, len(z)), where `z` is insignificant."""
    for group in range(len(log_odds)):
        for pair in range(len(z)):
            log_odds[group, pair] = _cap_if_insignificant(log_odds[group, pair], z[pair], cap)


@compile_kernel
def compute_edge_log_odds(
    odds_model: OddsModel, z: np.ndarray, class_codes: np.ndarray, log_odds: np.ndarray
) -> None:
    """Overwrite `log_odds` with the capped posterior log odds that each tested pair is an edge."""
    coefficients, mixture_weights, cap = odds_model
    for pair in range(len(z)):
        bayes_factor = 0.0
        for k in range(_MEAN_COUNT):
            positive, negative = _compute_likelihood_ratios(z[pair], k)
            bayes_factor += positive * mixture_weights[k]
            bayes_factor += negative * mixture_weights[_MEAN_COUNT + k]
        # The ratios clip z at the largest mean. Beyond it, the log ratio grows as z² / 2.
        log_bayes_factor = np.log(bayes_factor) + max(z[pair] ** 2 - _MAX_MEAN**2, 0.0) / 2
        posterior = _compute_prior_log_odds(coefficients, class_codes[pair]) + log_bayes_factor
        log_odds[pair] = _cap_if_insignificant(posterior, z[pair], cap)
