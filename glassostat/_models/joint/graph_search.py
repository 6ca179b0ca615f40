"""The graph search of the default rule, for several groups jointly."""

from __future__ import annotations

import numpy as np

from ..._covariance.estimate import CovarianceEstimate
from ..._linalg.correlation import DenseCorrelation
from ..._linalg.precision import Precision
from ..._utils.memory import require_matrix_memory
from ..estimator_input import EstimatorInput
from ..gaussian.default_rule.edge_prior import cap_insignificant_log_odds, compute_fdr_threshold
from ..gaussian.default_rule.graph_search import (
    MAX_PASSES,
    PenaltyWeightPrior,
    decode_pair_keys,
    has_converged,
    mark_keys,
    merge_keys,
)
from ..gaussian.default_rule.regressions import NodewiseRegressions, PairTester
from .edge_prior import JointPrior
from .edge_updates import GroupGraphs, update_group_graphs

# The difference in log odds between pairs in and not in a starting graph. The starting graphs
# reflect degrees and shared neighbours, which the joint prior omits.
_START_LOG_ODDS_RATIO = 1.0

# Every candidate is tested in every group, so without a limit the time would be quadratic in the
# groups. Two groups cannot exceed it.
_MAX_GROUP_CANDIDATES_PER_VARIABLE = 16


def pool_inputs(groups: list[EstimatorInput]) -> EstimatorInput:
    """Return an input with the groups' mean correlation, weighted by effective sample size."""
    effective_sizes = np.array(
        [
            group.require_nobs("A joint fit") / group.variance_inflation.total_factor
            for group in groups
        ]
    )
    require_matrix_memory(groups[0].size, 8 * (3 * len(groups) + 1), "Pooling the correlations")
    correlations = [group.covariance.correlation.to_dense() for group in groups]
    pooled_correlation = np.average(correlations, axis=0, weights=effective_sizes)
    covariance = CovarianceEstimate(
        correlation=DenseCorrelation(pooled_correlation),
        scale=np.ones(len(pooled_correlation)),
        nobs=float(effective_sizes.sum()),
    )
    return EstimatorInput(covariance, groups[0].options, None)


def search_joint_graphs(
    groups: list[EstimatorInput],
    group_graphs: list[Precision],
    pooled_input: EstimatorInput,
    pooled_graph: Precision,
    fdr: float,
) -> list[Precision]:
    """Search all groups, each from the union of its graph and the graph of `pooled_input`."""
    search = _JointGraphSearch(groups, group_graphs, pooled_input, pooled_graph, fdr)
    for _ in range(MAX_PASSES):
        previous_keys = search.group_edge_keys
        search.run_pass()
        if all(map(has_converged, previous_keys, search.group_edge_keys)):
            break
    p = pooled_input.size
    return [Precision.from_pairs(decode_pair_keys(keys, p), p) for keys in search.group_edge_keys]


class _JointGraphSearch:
    """The state of the search. `group_edge_keys` has the sorted edge keys of each group."""

    def __init__(
        self,
        groups: list[EstimatorInput],
        group_graphs: list[Precision],
        pooled_input: EstimatorInput,
        pooled_graph: Precision,
        fdr: float,
    ) -> None:
        self._testers = [PairTester(group) for group in groups]
        self._pooled_tester = PairTester(pooled_input)
        self._p = pooled_input.size
        self._fdr = fdr
        self._weight_prior = PenaltyWeightPrior(pooled_input)
        self._pooled_start_keys = pooled_graph.get_edge_keys()
        self._group_start_keys = [graph.get_edge_keys() for graph in group_graphs]
        self.group_edge_keys = [
            merge_keys(start_keys, self._pooled_start_keys) for start_keys in self._group_start_keys
        ]

    def run_pass(self) -> None:
        """Test the edges and the candidate pairs, fit the prior, and update every graph."""
        p = self._p
        pair_keys = self._collect_pair_keys()
        pairs = decode_pair_keys(pair_keys, p)
        is_edge = np.array([mark_keys(pair_keys, keys) for keys in self.group_edge_keys])
        graphs = GroupGraphs(self._testers, pairs, is_edge)

        # A common pair takes its offset from the pooled start, and any other from its group's.
        start_keys = (self._pooled_start_keys, *self._group_start_keys)
        is_in_start = np.array([np.isin(pair_keys, keys) for keys in start_keys])
        offsets = _START_LOG_ODDS_RATIO * (is_in_start - 0.5)
        offsets += self._weight_prior.compute_log_odds(pair_keys)
        pooled_offsets = offsets[0]
        group_offsets = offsets[1:]

        # Forced and forbidden pairs have infinite offsets, and inform neither prior nor threshold.
        unconstrained_indices = np.flatnonzero(np.isfinite(pooled_offsets))
        n_pairs = p * (p - 1) / 2 * self._pooled_tester.unconstrained_fraction
        prior = JointPrior.from_tests(
            graphs.test_pairs(unconstrained_indices), n_pairs, self._pooled_tester.nobs
        )

        def compute_log_odds(pair_indices: np.ndarray) -> np.ndarray:
            tests = graphs.test_pairs(pair_indices)
            max_z = np.maximum(np.abs(tests.z).max(axis=0), np.abs(tests.compute_pooled_z()))
            log_odds, is_common = prior.compute_log_odds(tests)
            return cap_insignificant_log_odds(log_odds, max_z, self._fdr) + np.where(
                is_common, pooled_offsets[pair_indices], group_offsets[:, pair_indices]
            )

        log_odds = compute_log_odds(np.arange(len(pair_keys)))
        threshold = compute_fdr_threshold(log_odds[:, unconstrained_indices].ravel(), self._fdr)
        update_group_graphs(graphs, log_odds, threshold, compute_log_odds)

        self.group_edge_keys = [pair_keys[is_group_edge] for is_group_edge in graphs.is_edge]

    def _collect_pair_keys(self) -> np.ndarray:
        """Return the sorted keys of all groups' edges and of the screened candidates.

        Each group is screened given its graph, and the pooled S given the majority graph.
        """
        union_keys, group_counts = np.unique(
            np.concatenate(self.group_edge_keys), return_counts=True
        )
        majority_keys = union_keys[2 * group_counts > len(self._testers)]
        pooled_keys = self._screen_candidates(self._pooled_tester, majority_keys)
        group_keys = list(map(self._screen_candidates, self._testers, self.group_edge_keys))
        return merge_keys(union_keys, pooled_keys, self._select_group_candidates(group_keys))

    def _screen_candidates(self, tester: PairTester, edge_keys: np.ndarray) -> np.ndarray:
        edges = decode_pair_keys(edge_keys, self._p)
        return merge_keys(NodewiseRegressions.from_edges(tester, edges).screen_candidate_keys())

    def _select_group_candidates(self, group_keys: list[np.ndarray]) -> np.ndarray:
        """Return the keys of the candidates with the largest |z| in a group that screened them."""
        keys = merge_keys(*group_keys)
        max_count = _MAX_GROUP_CANDIDATES_PER_VARIABLE * self._p
        if len(keys) <= max_count:
            return keys
        max_z = np.zeros(len(keys))
        for tester, edge_keys, candidate_keys in zip(
            self._testers, self.group_edge_keys, group_keys, strict=True
        ):
            pairs = decode_pair_keys(np.r_[candidate_keys, edge_keys], self._p)
            is_edge = np.arange(pairs.shape[1]) >= len(candidate_keys)
            tests = NodewiseRegressions(tester, pairs, is_edge).test_pairs(np.flatnonzero(~is_edge))
            np.maximum.at(max_z, keys.searchsorted(candidate_keys), np.abs(tests.z))
        return keys[max_z >= np.sort(max_z)[-max_count]]
