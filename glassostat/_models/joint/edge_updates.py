"""The updates of several groups' graphs in one pass of the joint search.

A pair's log odds depend on its tests in all groups, and almost any update makes some of those
stale. Testing every pair after each round of updates would take time quadratic in the number of
groups. So a sweep queues the pairs that need an update, and tests each again only in its turn.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ..._kernels.edge_updates import MAX_ADDITIONS_PER_PAIR, Urgencies, select_urgent_pairs
from ..gaussian.default_rule.regressions import NodewiseRegressions, PairTester
from .edge_prior import GroupTests

# In a dense graph, later sweeps would only exchange edges near the threshold, and the more groups
# there are, the longer. So they only remove edges.
_MAX_SWEEPS_WITH_ADDITIONS = 4

# Each group adds candidates to the screening, so they are narrowed again by their joint log odds.
_CANDIDATES_PER_VARIABLE = 8


class GroupGraphs:
    """The groups' mutable graphs among `pairs`, with each group's cached tests of those pairs.

    `pairs` has shape (2, n_pairs), and `is_edge` has shape (n_groups, n_pairs).
    """

    def __init__(self, testers: list[PairTester], pairs: np.ndarray, is_edge: np.ndarray) -> None:
        self.pairs = pairs
        self.is_edge = is_edge
        self._testers = testers
        self._regressions = [
            NodewiseRegressions(tester, pairs, is_group_edge)
            for tester, is_group_edge in zip(testers, is_edge, strict=True)
        ]
        self._z_factors = np.array([regressions.z_factors for regressions in self._regressions])
        self._strengths = self._regressions[0].compute_strengths()
        self._z = np.empty(is_edge.shape)
        # A test is stale if it is older than the last update at either of its variables.
        self._update_count = 0
        self._tested_at = np.full(is_edge.shape, -1)
        self._updated_at = np.zeros((len(testers), testers[0].correlation.size), int)

    @property
    def degrees(self) -> np.ndarray:
        """The degree of each variable in each group, shape (n_groups, p)."""
        return np.array([regressions.degrees for regressions in self._regressions])

    def iter_rounds(self, is_removal: np.ndarray, margins: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the pairs with positive `margins`, in rounds that can be updated together."""
        urgencies = Urgencies(is_removal, margins.copy(), self._strengths)
        slots = self._regressions[0].slots
        buffer = np.empty(len(margins), np.int64)
        while count := select_urgent_pairs(slots, self.degrees.min(axis=0), urgencies, buffer):
            urgencies.margins[buffer[:count]] = 0
            yield buffer[:count]

    def mark_stale_tests(self, pair_indices: np.ndarray) -> np.ndarray:
        """Return a mask of shape (n_groups, len(pair_indices))."""
        i, j = self.pairs[:, pair_indices]
        updated_at = np.maximum(self._updated_at[:, i], self._updated_at[:, j])
        return self._tested_at[:, pair_indices] < updated_at

    def test_pairs(self, pair_indices: np.ndarray) -> GroupTests:
        """Return the tests on the current graphs, computing only those that are stale."""
        for k, is_stale in enumerate(self.mark_stale_tests(pair_indices)):
            stale_indices = pair_indices[is_stale]
            if len(stale_indices):
                self._z[k, stale_indices] = self._regressions[k].test_pairs(stale_indices).z
        self._tested_at[:, pair_indices] = self._update_count
        df = np.array([[tester.df] for tester in self._testers])
        df = df - self.degrees[:, self.pairs[:, pair_indices]].mean(axis=1)
        inverse_std_errors = self._z_factors[:, pair_indices] * np.sqrt(np.maximum(df, 1))
        return GroupTests(self._z[:, pair_indices], inverse_std_errors)

    def toggle_edges(self, pair_indices: np.ndarray, is_toggled: np.ndarray) -> None:
        """Add or remove the pairs in the groups where `is_toggled`, shape (n_groups, n_indices)."""
        self._update_count += 1
        for k in np.flatnonzero(is_toggled.any(axis=1)):
            toggled_indices = pair_indices[is_toggled[k]]
            self._regressions[k].toggle_edges(toggled_indices)  # also updates `is_edge`
            self._updated_at[k, self.pairs[:, toggled_indices]] = self._update_count


def update_group_graphs(
    graphs: GroupGraphs,
    log_odds: np.ndarray,
    threshold: float,
    compute_log_odds: Callable[[np.ndarray], np.ndarray],
) -> None:
    """Add the pairs whose log odds exceed `threshold`, and remove edges until none is below it.

    Overwrites `log_odds`, of shape (n_groups, n_pairs). `compute_log_odds` takes indices of pairs,
    and evaluates them on the current graphs.
    """
    active_indices = _select_active_pairs(graphs, log_odds, threshold)
    addition_counts = np.zeros(log_odds.shape[1], int)

    def mark_updates(pair_indices: np.ndarray) -> np.ndarray:
        stale_indices = pair_indices[graphs.mark_stale_tests(pair_indices).any(axis=0)]
        if len(stale_indices):
            log_odds[:, stale_indices] = compute_log_odds(stale_indices)
        pair_log_odds = log_odds[:, pair_indices]
        can_add = addition_counts[pair_indices] < MAX_ADDITIONS_PER_PAIR
        return np.where(
            graphs.is_edge[:, pair_indices],
            pair_log_odds < threshold,
            (pair_log_odds > threshold) & can_add,
        )

    sweep_count = 0
    while (needs_update := mark_updates(active_indices)).any():
        is_pending = np.zeros(log_odds.shape, bool)
        is_pending[:, active_indices] = needs_update
        margins = np.where(is_pending, np.abs(log_odds - threshold), 0).max(axis=0)
        for pair_indices in graphs.iter_rounds((is_pending & graphs.is_edge).any(axis=0), margins):
            is_toggled = mark_updates(pair_indices)
            is_addition = is_toggled & ~graphs.is_edge[:, pair_indices]
            addition_counts[pair_indices] += is_addition.any(axis=0)
            graphs.toggle_edges(pair_indices, is_toggled)
        sweep_count += 1
        if sweep_count == _MAX_SWEEPS_WITH_ADDITIONS:
            addition_counts[:] = MAX_ADDITIONS_PER_PAIR
            active_indices = np.flatnonzero(graphs.is_edge.any(axis=0))


def _select_active_pairs(graphs: GroupGraphs, log_odds: np.ndarray, threshold: float) -> np.ndarray:
    """Return the indices of the edges, the pairs above `threshold`, and the best of the others."""
    max_log_odds = log_odds.max(axis=0)
    is_active = graphs.is_edge.any(axis=0) | (max_log_odds > threshold)
    candidate_count = _CANDIDATES_PER_VARIABLE * graphs.degrees.shape[1]
    cutoff = np.sort(max_log_odds[~is_active])[-candidate_count:].min(initial=np.inf)
    return np.flatnonzero(is_active | (max_log_odds >= cutoff))
