"""A stepwise search that adds and removes edges by their posterior log odds.

Pairs are the columns (i, j) of an array of shape (2, n_pairs), or the keys i·p + j, with i < j.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from ...._linalg.penalty_weights import PenaltyWeights, compute_median_weight
from ...._linalg.precision import Precision
from ...estimator_input import EstimatorInput
from .edge_prior import EdgePrior, compute_fdr_threshold
from .regressions import NodewiseRegressions, PairTester, PairTests

DEFAULT_FDR = 0.05

MAX_PASSES = 4  # each scans S once; further passes only exchange edges near the threshold
_CONVERGENCE_TOL = 0.03  # on the fraction of the edges that a pass changes

# The difference in log odds between pairs in and not in the starting graph. The lasso's selection
# uses information that the test of a single pair omits.
_START_LOG_ODDS_RATIO = 1.0

# An edge's log odds assume that the other edges are right, though they were selected to suit it.
# This factor calibrates the reported probabilities in the validation suite. Selection ignores it.
_LOG_ODDS_SHRINKAGE = 0.55


def search_graph(
    estimator_input: EstimatorInput, start: Precision, fdr: float, *, grow: bool
) -> GraphSearch:
    """Search from the graph of `start`, or only among its subgraphs if `grow` is false."""
    search = GraphSearch(estimator_input, start, fdr)
    for _ in range(MAX_PASSES):
        previous_keys = search.edge_keys
        search.run_pass(grow)
        if has_converged(previous_keys, search.edge_keys):
            break
    return search


class PenaltyWeightPrior:
    """The penalty weights as a prior: a pair's odds are divided by (weight / median weight)².

    A weight of 0 forces an edge, and an infinite weight forbids it.
    """

    def __init__(self, estimator_input: EstimatorInput) -> None:
        matrix = estimator_input.options.penalty_weights
        self._p = estimator_input.size
        self._weights = PenaltyWeights(matrix)
        median_weight = compute_median_weight(matrix) if isinstance(matrix, np.ndarray) else None
        self._median_weight = median_weight or 1
        self.unpenalized_keys = self._weights.find_pair_keys(0)

    def compute_log_odds(self, pair_keys: np.ndarray) -> np.ndarray:
        """Return the term that the weights add to the log odds of each pair."""
        if self._weights.is_uniform:
            return np.zeros(len(pair_keys))
        with np.errstate(divide="ignore", over="ignore"):
            weights = self._weights.get_entries(*decode_pair_keys(pair_keys, self._p))
            return -2 * np.log(weights / self._median_weight)


class GraphSearch:
    """The state of the search: the sorted `edge_keys`, their log odds, and the fitted prior.

    `regressions` has the `pair_keys` of the last pass: its edges and its candidates.
    """

    def __init__(self, estimator_input: EstimatorInput, start: Precision, fdr: float) -> None:
        self.tester = PairTester(estimator_input)
        self._p = estimator_input.size
        self._fdr = fdr
        self._start_keys = np.sort(start.get_edge_keys())
        n_pairs = self._p * (self._p - 1) // 2
        self.initial_prior = EdgePrior.from_density(
            len(self._start_keys), n_pairs, self.tester.nobs
        )
        self.prior = self.initial_prior
        self.weight_prior = PenaltyWeightPrior(estimator_input)
        self.edge_keys = merge_keys(self._start_keys, self.weight_prior.unpenalized_keys)
        edges = decode_pair_keys(self.edge_keys, self._p)
        self.regressions = NodewiseRegressions.from_edges(self.tester, edges)

    @property
    def graph(self) -> Precision:
        """The graph of `edge_keys`."""
        return Precision.from_pairs(decode_pair_keys(self.edge_keys, self._p), self._p)

    def compute_probabilities(self, edge_keys: np.ndarray) -> np.ndarray:
        """Return the probabilities of some of the graph's edges."""
        log_odds = self.edge_log_odds[self.edge_keys.searchsorted(edge_keys)]
        return expit(_LOG_ODDS_SHRINKAGE * log_odds)

    def run_pass(self, grow: bool) -> None:
        """Test the edges and the candidate pairs, refit the prior, and update the graph."""
        candidate_keys = self.regressions.screen_candidate_keys() if grow else self._start_keys
        pair_keys = merge_keys(self.edge_keys, candidate_keys)
        pairs = decode_pair_keys(pair_keys, self._p)
        is_edge = mark_keys(pair_keys, self.edge_keys)
        self.regressions = regressions = NodewiseRegressions(self.tester, pairs, is_edge)
        offsets = _START_LOG_ODDS_RATIO * (mark_keys(pair_keys, self._start_keys) - 0.5)
        offsets += self.weight_prior.compute_log_odds(pair_keys)

        # Forced and forbidden pairs have infinite offsets, and inform neither prior nor threshold.
        tests = regressions.test_pairs(np.arange(len(pair_keys)))
        is_unconstrained = np.isfinite(offsets)
        self.prior = self.prior.run_em(
            PairTests(tests.z[is_unconstrained], tests.class_codes[is_unconstrained]),
            regressions.count_pair_classes(),
        )
        log_odds = self.prior.compute_log_odds(tests, self._fdr) + offsets
        threshold = compute_fdr_threshold(log_odds[is_unconstrained], self._fdr)
        odds_model = self.prior.build_odds_model(self._fdr)
        regressions.apply_edge_updates(log_odds, threshold, odds_model, offsets)
        self.pair_keys = pair_keys
        self.edge_keys = pair_keys[is_edge]
        self.edge_log_odds = log_odds[is_edge]


def decode_pair_keys(pair_keys: np.ndarray, p: int) -> np.ndarray:
    """Return the variable indices (i, j) of each key i·p + j, shape (2, n_pairs)."""
    return np.array(np.divmod(pair_keys, p))


def merge_keys(*key_arrays: np.ndarray) -> np.ndarray:
    """Return the sorted union. On a few hundred keys, `np.union1d` takes several times as long."""
    keys = np.concatenate([(-1,), *key_arrays])
    keys.sort()
    return keys[1:][keys[1:] != keys[:-1]]


def mark_keys(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    """Return a mask of the `keys` that are among `sorted_keys`."""
    return sorted_keys.searchsorted(keys) != sorted_keys.searchsorted(keys, "right")


def has_converged(previous_keys: np.ndarray, edge_keys: np.ndarray) -> bool:
    """Return whether the fraction of edges added or removed is within the tolerance."""
    union_size = len(merge_keys(previous_keys, edge_keys))
    change_count = 2 * union_size - len(previous_keys) - len(edge_keys)
    return change_count <= _CONVERGENCE_TOL * len(previous_keys)
