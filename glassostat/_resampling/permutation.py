"""Differences between groups' networks, under the observed labels and under permuted ones."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from .._covariance.estimate import compute_transformed_residuals, estimate_covariance
from .._covariance.levels.residuals import project_to_level
from .._covariance.pearson import Residuals
from .._data.observations import Observations
from .._models.estimator_input import EstimatorInput
from .._models.gaussian.estimates import Lasso, PenalizedEstimate
from .._network.centrality import Centralities
from .._network.network import Network, merge_edge_keys
from .._utils.replicates import ReplicateRunner
from .permutation_covariance import GroupCovariance, estimate_with_pooled_prior, is_estimated_by_em
from .permutation_pooling import PooledRows
from .permutation_scheme import PermutationScheme
from .permutation_statistic import DebiasedEstimates, compute_debiased_z, estimate_debiased_pairs
from .replay import require_converged

_TIE_TOL = 1e-6  # a difference within the solver's accuracy counts as at least the observed one
_BLOCK_MULTIPLIER = 5  # with shorter blocks, the test of a series rejects too often
_MIN_BLOCK_COUNT = 5  # in the smallest group; two groups then have over 250 permutations
_MAX_NULL_STATISTIC = 5  # in standard errors; chance rarely exceeds it, even among 20,000 pairs
_ADDED_PAIR_LEVEL = 0.005  # familywise; it bounds what the added pairs do to the tests' level
# These need a group's own graph or a positive definite matrix, so they are those of its lasso.
_LASSO_CENTRALITIES = ("degree", "predictability")


def build_permutation_scheme(
    pooled: PooledRows, groups: list[EstimatorInput], pair_codes: np.ndarray | None
) -> PermutationScheme:
    """Find the exchangeable units, which are long blocks if any of the `groups` is a series."""
    block_lengths = [
        group.build_resampling_rows("Comparing", _BLOCK_MULTIPLIER).design.block_length
        for group in groups
        if group.is_series
    ]
    max_block_length = np.bincount(pooled.group_codes).min() // _MIN_BLOCK_COUNT
    block_length = max(min(max(block_lengths, default=1), max_block_length), 1)
    design = pooled.observations.design._replace(block_length=block_length)
    if pair_codes is not None:
        pair_codes = pair_codes[design.row_indices]
    return PermutationScheme.from_design(design, pooled.group_codes, pair_codes)


class GroupEstimates(NamedTuple):
    """Each group's lasso, and its debiased estimates of all pairs, with a row for each group.

    `common_residual_covariances` has each group's ΘSΘ, for the Θ of the common lasso.
    """

    lassos: list[PenalizedEstimate]
    pairs: DebiasedEstimates
    common_residual_covariances: list[np.ndarray]

    def select_pairs(self, keys: np.ndarray) -> DebiasedEstimates:
        """Return the estimates of the pairs with these edge `keys`."""
        return self.pairs.select_pairs(_find_pair_indices(keys, self.lassos[0].network.node_count))


class Differences(NamedTuple):
    """The largest difference between any two groups, scaled for their standard errors.

    `max_edge` is over all pairs, and `edges` at the tested ones. `nodes` has a row per centrality.
    """

    max_edge: float
    strength: float
    edges: np.ndarray
    nodes: np.ndarray


class PValues(NamedTuple):
    """A p-value for each difference. The adjusted ones allow for all edges, or all variables."""

    max_edge: np.ndarray
    strength: np.ndarray
    edges: np.ndarray
    adjusted_edges: np.ndarray
    nodes: np.ndarray
    adjusted_nodes: np.ndarray


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """What is permuted, the `lasso` for each group, and the `common_lasso` of all groups.

    `is_series` has an entry for each group. An observed series can be dependent between its blocks,
    whereas a permutation assigns the blocks independently.
    """

    pooled: PooledRows
    scheme: PermutationScheme
    is_series: list[bool]
    lasso: Lasso
    common_lasso: PenalizedEstimate
    centralities: Centralities

    @cached_property
    def common_graph(self) -> Network:
        """The graph on which the centralities are compared. Its weights are placeholders.

        The common lasso can lack a small group's edges, so pairs that clearly differ are added.
        """
        network = self.common_lasso.network
        statistics = _compute_max_difference(*self.observed.pairs)
        critical_z = -ndtri(_ADDED_PAIR_LEVEL / (2 * max(len(statistics), 1)))
        keys = np.union1d(network.keys, self._all_keys[statistics > critical_z])
        return replace(network, keys=keys, weights=np.zeros(len(keys)))

    @cached_property
    def observed(self) -> GroupEstimates:
        """The estimates under the observed labels."""
        return self._estimate_groups(self.pooled.group_codes, self.is_series)

    @cached_property
    def edge_keys(self) -> np.ndarray:
        """The keys of the tested pairs: any group's edges, and the pair that differs most."""
        networks = [self.common_graph, *(lasso.network for lasso in self.observed.lassos)]
        statistics = _compute_max_difference(*self.observed.pairs)
        return np.union1d(merge_edge_keys(networks), self._all_keys[np.argsort(-statistics)[:1]])

    @cached_property
    def observed_differences(self) -> Differences:
        """The test statistics under the observed labels."""
        return self._compute_differences(self.observed)

    def compute_pvalues(
        self, seeds: list[int], n_jobs: int | None
    ) -> tuple[PValues, dict[str, int]]:
        """Also count the failed permutations. Each counts as extreme, which keeps the level."""
        observed = self.observed_differences
        runner = ReplicateRunner(self._measure_permutation, seeds, n_jobs, "Permutations")
        counts = [np.ones(np.shape(flags)) for flags in _mark_extreme(observed, observed)]
        for permuted in runner.iter_results():
            flags = _mark_extreme(permuted, observed) if permuted else [True] * len(counts)
            for count, is_extreme in zip(counts, flags, strict=True):
                count += is_extreme
        return PValues(*(count / (len(seeds) + 1) for count in counts)), runner.failures

    def compute_centralities(self, estimates: GroupEstimates) -> tuple[np.ndarray, np.ndarray]:
        """Return each group's total strength, and its centralities, shape (groups, names, p).

        The weights are the debiased estimates on the common graph. Centralities are not linear in
        them, and noise alone raises a strength. So a permutation's deviations from the mean of the
        groups are rescaled to the observed groups' standard errors.
        """
        observed_means, observed_scales = self._observed_null_moments
        edges = self._estimate_common_edges(estimates)
        means, scales = _compute_null_moments(edges)
        weights = np.tanh(observed_means + (edges.fisher_z - means) * observed_scales / scales)
        node_values = [
            self._compute_node_values(replace(self.common_graph, weights=row), lasso)
            for row, lasso in zip(weights, estimates.lassos, strict=True)
        ]
        return np.abs(weights).sum(axis=1), np.array(node_values)

    @cached_property
    def _all_keys(self) -> np.ndarray:
        p = self.common_lasso.network.node_count
        return np.ravel_multi_index(np.triu_indices(p, 1), (p, p))

    @cached_property
    def _common_theta(self) -> np.ndarray:
        return self.common_lasso.solution.precision.to_dense()

    @cached_property
    def _common_pair_indices(self) -> np.ndarray:
        return _find_pair_indices(self.common_graph.keys, self.common_graph.node_count)

    @cached_property
    def _tested_pair_indices(self) -> np.ndarray:
        return _find_pair_indices(self.edge_keys, self.common_graph.node_count)

    @cached_property
    def _observed_null_moments(self) -> tuple[np.ndarray, np.ndarray]:
        return _compute_null_moments(self._estimate_common_edges(self.observed))

    @cached_property
    def _pooled_correlation(self) -> np.ndarray:
        pooled_input = EstimatorInput.from_observations(
            self.pooled.observations, self.pooled.options
        )
        return pooled_input.covariance.correlation.to_dense()

    @cached_property
    def _relative_variances(self) -> np.ndarray:
        sizes = np.bincount(self.pooled.group_codes)
        return sizes.mean() / sizes

    def _estimate_common_edges(self, estimates: GroupEstimates) -> DebiasedEstimates:
        """Debias from the common lasso, or from the groups' own if they clearly differ.

        A noisier group's lasso overfits more, which biases every edge slightly and their sum
        greatly. The error of the step from the common lasso is quadratic in the true difference.
        """
        edges = estimates.pairs.select_pairs(self._common_pair_indices)
        if _compute_max_difference(*estimates.pairs).max(initial=0) > _MAX_NULL_STATISTIC:
            return edges
        fisher_z = [
            compute_debiased_z(self._common_theta, covariance, self.common_graph.keys)
            for covariance in estimates.common_residual_covariances
        ]
        return edges._replace(fisher_z=np.array(fisher_z))

    def _compute_node_values(self, debiased: Network, lasso: PenalizedEstimate) -> np.ndarray:
        names = self.centralities.names
        values = np.empty((len(names), debiased.node_count))
        for uses_lasso in (False, True):
            rows = [
                k for k, name in enumerate(names) if (name in _LASSO_CENTRALITIES) == uses_lasso
            ]
            if rows:
                centralities = self.centralities._replace(names=tuple(names[k] for k in rows))
                values[rows] = centralities.compute_values(
                    lasso.network if uses_lasso else debiased
                )
        return values

    def _measure_permutation(self, seed: int) -> Differences:
        group_codes = self.scheme.draw_groups(np.random.default_rng(seed))
        estimates = self._estimate_groups(group_codes, [False] * len(self.is_series))
        require_converged(all(lasso.converged for lasso in estimates.lassos))
        return self._compute_differences(estimates)

    def _compute_differences(self, estimates: GroupEstimates) -> Differences:
        strengths, node_values = self.compute_centralities(estimates)
        edges = _compute_max_difference(*estimates.pairs)
        return Differences(
            max_edge=float(edges.max(initial=0)),
            strength=float(_compute_max_difference(strengths, self._relative_variances)),
            edges=edges[self._tested_pair_indices],
            nodes=_compute_max_difference(node_values, self._relative_variances),
        )

    def _estimate_groups(self, group_codes: np.ndarray, is_series: list[bool]) -> GroupEstimates:
        options = self.pooled.options
        lassos = []
        pairs = []
        common_covariances = []
        common_theta = self._common_theta
        for code, serial in enumerate(is_series):
            row_indices = np.flatnonzero(group_codes == code)
            observations = self.pooled.observations.select_rows(row_indices)
            observations = observations._replace(design=observations.design._replace(serial=serial))
            residuals = compute_transformed_residuals(observations, options)
            covariance, prior_weight = self._estimate_covariance(observations, residuals)
            residuals = project_to_level(residuals, observations, options.cluster_level)
            group = EstimatorInput(covariance, options, observations)
            lasso = self.lasso.compute_estimate(group)
            unit_codes = self.scheme.unit_codes[row_indices]
            lassos.append(lasso)
            precision = lasso.solution.precision
            pairs.append(
                estimate_debiased_pairs(group, residuals, precision, unit_codes, prior_weight)
            )
            common_covariances.append(
                common_theta @ covariance.correlation.to_dense() @ common_theta
            )
        stacked_pairs = DebiasedEstimates(*map(np.array, zip(*pairs, strict=True)))
        return GroupEstimates(lassos, stacked_pairs, common_covariances)

    def _estimate_covariance(
        self, observations: Observations, residuals: Residuals
    ) -> GroupCovariance:
        options = self.pooled.options
        if is_estimated_by_em(residuals, options):
            prior = self._pooled_correlation
            return estimate_with_pooled_prior(observations, residuals, options, prior)
        return GroupCovariance(estimate_covariance(observations, residuals, options))


def _find_pair_indices(keys: np.ndarray, p: int) -> np.ndarray:
    """Return the index of each edge key among all pairs, in the order of `np.triu_indices`."""
    sources = keys // p
    return keys - (sources + 1) * (sources + 2) // 2


def _compute_null_moments(estimates: DebiasedEstimates) -> tuple[np.ndarray, np.ndarray]:
    """Return the inverse-variance mean of the groups, and the null sd of each one's deviation."""
    precisions = 1 / estimates.variances
    mean_variances = 1 / precisions.sum(axis=0)
    means = (estimates.fisher_z * precisions).sum(axis=0) * mean_variances
    return means, np.sqrt(estimates.variances - mean_variances)


def _mark_extreme(permuted: Differences, observed: Differences) -> list[Any]:
    """Mark where a permutation reaches the observed difference, for each field of `PValues`."""
    max_nodes = permuted.nodes.max(axis=1, keepdims=True)
    return [
        permuted.max_edge >= observed.max_edge - _TIE_TOL,
        permuted.strength >= observed.strength - _TIE_TOL,
        permuted.edges >= observed.edges - _TIE_TOL,
        permuted.max_edge >= observed.edges - _TIE_TOL,
        permuted.nodes >= observed.nodes - _TIE_TOL,
        max_nodes >= observed.nodes - _TIE_TOL,
    ]


def _compute_max_difference(values: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return the largest difference between two groups' `values`, over its standard error."""
    differences = [
        np.abs(values[a] - values[b]) / np.sqrt(variances[a] + variances[b])
        for a, b in combinations(range(len(values)), 2)
    ]
    return reduce(np.maximum, differences)
