"""Posterior log odds that a pair is an edge in each of several groups (empirical Bayes).

Each pair belongs to a latent class, which sets the probability that a group has the edge. In the
shared classes, the groups that have the edge have the same effect size. In the independent classes,
each group draws its effect size separately. Two classes are special: the common class (shared, with
probability 1) and the null class (probability 0). The mixture weights of the classes and of the
effect sizes are fitted to all pairs.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._kernels.group_posterior import (
    GroupLikelihoods,
    GroupPosterior,
    write_group_likelihoods,
    write_group_posterior,
)
from ..._kernels.simd import LANE_COUNT

# The probability that a group has the edge, in each latent class.
_SHARED_EDGE_PROBABILITIES = np.array([1, 0.85, 0.5])
_INDEPENDENT_EDGE_PROBABILITIES = np.array([0, 0.02, 0.08, 0.25, 0.6, 1])
_EDGE_PROBABILITIES = np.r_[_SHARED_EDGE_PROBABILITIES, _INDEPENDENT_EDGE_PROBABILITIES]
_SHARED_CLASS_COUNT = len(_SHARED_EDGE_PROBABILITIES)
_COMMON_CLASS = 0
_NULL_CLASS = _SHARED_CLASS_COUNT

# The absolute effect sizes are a geometric grid, from the size whose z in the pooled sample has
# mean 2. Each is the mean of a normal distribution that is wide enough to overlap the next.
_MIN_POOLED_Z = 2.0
_MAX_EFFECT_SIZE = 2.0
_EFFECT_GRID_RATIO = 1.4
_EFFECT_COEFFICIENT_OF_VARIATION = 0.15

# Dirichlet prior on the weights of the effect sizes: 3 pseudo-observations from N(0, 0.3²), as in
# the prior for one group.
_EFFECT_PSEUDO_COUNT = 3.0
_EFFECT_SCALE = 0.3
_EFFECT_WEIGHT_OFFSET = 1e-4  # keeps the weights of the largest effect sizes positive

# Dirichlet prior on the class weights. It favours the common class, so that a difference between
# the groups requires support from the data.
_CLASS_PSEUDO_COUNTS = np.r_[1, np.full(len(_EDGE_PROBABILITIES) - 1, 0.02)]
_INITIAL_NULL_WEIGHT = 10  # relative to the common class, since most pairs are not edges

_MAX_ITER = 100  # of EM
_CONVERGENCE_TOL = 0.02  # on the change in log-likelihood

_MAX_LOG_ODDS = 500.0  # keeps the log odds finite where a probability rounds to 0 or 1


class GroupTests(NamedTuple):
    """The z statistics of some pairs in every group. Both arrays have shape (n_groups, n_pairs).

    For an edge, the mean of `z` is its effect size times `inverse_std_errors`.
    """

    z: np.ndarray
    inverse_std_errors: np.ndarray

    def compute_pooled_z(self) -> np.ndarray:
        """Return the inverse-variance weighted z statistic for an effect common to all groups."""
        weights = self.inverse_std_errors
        norms = np.linalg.norm(weights, axis=0)  # 0 if no group has enough rows for the pair
        return np.sum(self.z * weights, axis=0) / np.maximum(norms, 1e-150)


class JointPrior(NamedTuple):
    """The grid of signed effect sizes, its mixture weights, and those of the latent classes."""

    effect_sizes: np.ndarray
    effect_weights: np.ndarray
    class_weights: np.ndarray

    @classmethod
    def from_tests(cls, tests: GroupTests, n_pairs: float, nobs: float) -> JointPrior:
        """Fit the prior by EM. Of the `n_pairs`, those not in `tests` count as edges in no group.

        `nobs` is the effective sample size of all groups together.
        """
        effect_sizes = _build_effect_grid(nobs)
        # The normal density times the spacing of the grid, which is proportional to |size|.
        effect_pseudo_counts = (
            np.abs(effect_sizes) * np.exp(-((effect_sizes / _EFFECT_SCALE) ** 2) / 2)
            + _EFFECT_WEIGHT_OFFSET
        )
        effect_pseudo_counts *= _EFFECT_PSEUDO_COUNT / effect_pseudo_counts.sum()
        initial_weights = _CLASS_PSEUDO_COUNTS**0.5
        initial_weights[_NULL_CLASS] = _INITIAL_NULL_WEIGHT
        prior = cls(
            effect_sizes=effect_sizes,
            effect_weights=effect_pseudo_counts / _EFFECT_PSEUDO_COUNT,
            class_weights=initial_weights / initial_weights.sum(),
        )

        likelihoods = _compute_likelihoods(tests, effect_sizes)
        n_groups, tested_count = tests.z.shape
        untested_count = max(n_pairs - tested_count, 0)
        previous_log_likelihood = -np.inf
        for _ in range(_MAX_ITER):
            posterior, log_likelihood = _compute_posterior(
                likelihoods, prior, has_edge_probabilities=False
            )
            # The joint probability of each class and of an edge in no group.
            no_edge_probabilities = prior.class_weights * (1 - _EDGE_PROBABILITIES) ** n_groups
            no_edge_total = no_edge_probabilities.sum()
            class_counts = (
                posterior.class_probabilities.sum(axis=1)
                + untested_count * no_edge_probabilities / no_edge_total
                + _CLASS_PSEUDO_COUNTS
            )
            effect_counts = posterior.effect_counts[0, : len(effect_sizes)] + effect_pseudo_counts
            prior = cls(
                effect_sizes=effect_sizes,
                effect_weights=effect_counts / effect_counts.sum(),
                class_weights=class_counts / class_counts.sum(),
            )
            log_likelihood += untested_count * np.log(no_edge_total)
            if abs(log_likelihood - previous_log_likelihood) < _CONVERGENCE_TOL:
                break
            previous_log_likelihood = log_likelihood
        return prior

    def compute_log_odds(self, tests: GroupTests) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior log odds, shape (n_groups, n_pairs), and a mask of the common pairs.

        A pair is common if the common class has over half its probability of being an edge. Every
        group then gets the mean probability, so that the pair is selected in all groups or in none.
        """
        likelihoods = _compute_likelihoods(tests, self.effect_sizes)
        posterior, _ = _compute_posterior(likelihoods, self, has_edge_probabilities=True)
        class_probabilities = posterior.class_probabilities
        probabilities = posterior.edge_probabilities
        max_probabilities = np.minimum(
            probabilities.max(axis=0), 1 - class_probabilities[_NULL_CLASS]
        )
        is_common = class_probabilities[_COMMON_CLASS] > max_probabilities / 2
        probabilities = np.clip(
            np.where(is_common, probabilities.mean(axis=0), probabilities), 0, 1
        )
        with np.errstate(divide="ignore"):
            log_odds = np.log(probabilities) - np.log1p(-probabilities)
        return np.clip(log_odds, -_MAX_LOG_ODDS, _MAX_LOG_ODDS), is_common


def _build_effect_grid(nobs: float) -> np.ndarray:
    """Return the negative effect sizes, followed by the positive ones."""
    min_size = _MIN_POOLED_Z / np.sqrt(nobs)
    step_count = np.log(_MAX_EFFECT_SIZE / min_size) / np.log(_EFFECT_GRID_RATIO)
    sizes = min_size * _EFFECT_GRID_RATIO ** np.arange(max(step_count, 1))
    return np.r_[-sizes, sizes]


def _compute_likelihoods(tests: GroupTests, effect_sizes: np.ndarray) -> GroupLikelihoods:
    n_groups, n_pairs = tests.z.shape
    padded_count = -(-len(effect_sizes) // LANE_COUNT) * LANE_COUNT
    likelihoods = GroupLikelihoods(
        edge=np.zeros((n_pairs, n_groups, padded_count)),
        null=np.empty((n_pairs, n_groups)),
        shared=np.zeros((n_pairs, _SHARED_CLASS_COUNT, padded_count)),
        shared_log_scale=np.empty((n_pairs, _SHARED_CLASS_COUNT)),
    )
    write_group_likelihoods(
        np.ascontiguousarray(tests.z),
        np.ascontiguousarray(tests.inverse_std_errors),
        effect_sizes,
        _EFFECT_COEFFICIENT_OF_VARIATION,
        _EDGE_PROBABILITIES,
        likelihoods,
    )
    return likelihoods


def _compute_posterior(
    likelihoods: GroupLikelihoods, prior: JointPrior, *, has_edge_probabilities: bool
) -> tuple[GroupPosterior, float]:
    """Return the posterior, and the log-likelihood up to a constant."""
    n_pairs, n_groups, padded_count = likelihoods.edge.shape
    effect_weights = np.zeros((1, padded_count))
    effect_weights[0, : len(prior.effect_weights)] = prior.effect_weights
    posterior = GroupPosterior(
        class_probabilities=np.empty((len(_EDGE_PROBABILITIES), n_pairs)),
        effect_counts=np.empty((1, padded_count)),
        edge_probabilities=np.empty((n_groups if has_edge_probabilities else 0, n_pairs)),
    )
    log_likelihood = write_group_posterior(
        likelihoods,
        _EDGE_PROBABILITIES,
        np.log(prior.class_weights),
        effect_weights,
        posterior,
    )
    return posterior, log_likelihood
