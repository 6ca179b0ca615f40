"""Nodewise regressions on a graph, and the test of each pair given all other edges.

Pairs and edges are the columns of an array of shape (2, n_pairs).
"""

from __future__ import annotations

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ...._kernels.component_tests import Components, score_slots
from ...._kernels.edge_prior import OddsModel
from ...._kernels.edge_updates import run_update_rounds
from ...._kernels.pair_tests import (
    COUNT_BINS,
    PairTestInput,
    count_pair_classes,
    score_pairs,
    update_top_candidates,
)
from ...._kernels.regressions import (
    Regressions,
    Slots,
    assign_slots,
    compute_fitted_rows,
    update_regressions,
)
from ...._linalg.correlation import Correlation, DenseCorrelation, FactoredCorrelation
from ...._utils.memory import require_memory
from ...._utils.threads import MAX_BATCH_NANOSECONDS, run_in_threads
from ...estimator_input import EstimatorInput

# Subtracted from n, so that the deviance of a non-edge is close to χ² even at small n.
BARTLETT_CORRECTION = 2.5

# In one pass. Testing more candidates costs more than running more passes.
_MAX_CANDIDATES_PER_VARIABLE = 8
# On the screening statistic, a lower bound that can be as small as half the deviance.
_SCREENING_DEVIANCE_THRESHOLD = 0.6


class PairTests(NamedTuple):
    """The signed root deviance `z` of each tested pair, and the code of its class.

    A class is a triple of bins: of the pair's shared neighbours, larger degree and smaller degree.
    Its code is its index in the result of `NodewiseRegressions.count_pair_classes`.
    """

    z: np.ndarray
    class_codes: np.ndarray


def compute_search_nobs(estimator_input: EstimatorInput) -> float:
    """Return the effective sample size of a typical pair."""
    n = estimator_input.require_nobs("The graph search")
    return max(n / estimator_input.variance_inflation.total_factor, 1)


class PairTester:
    """The inputs of the pair tests that do not depend on the graph.

    Attributes
    ----------
    correlation, source
        S, and S with its shrinkage in the form that the kernels read.
    nobs, df
        The effective sample size, and the degrees of freedom before any neighbour is fitted.
    error_variances
        For each variable, the measurement error variance that is equivalent to the information
        lost to missing values and to the correlation method.
    is_imputed
        Whether EM estimated S.
    screening_weights
        The factor on each pair's screening statistic, shape (p, p), or (1, p) if all are 1.
    unconstrained_fraction
        The fraction of pairs that the penalty weights neither force nor forbid.
    """

    def __init__(self, estimator_input: EstimatorInput) -> None:
        covariance = estimator_input.covariance
        pairwise_size = covariance.pairwise_size
        n = estimator_input.require_nobs("The graph search")
        p = estimator_input.size
        inflation = estimator_input.variance_inflation
        self._variance_inflation = inflation
        self._variable_dependence = inflation.compute_variable_dependence_factors(p)
        self.correlation = covariance.correlation
        self.source = estimator_input.correlation_source
        self.nobs = compute_search_nobs(estimator_input)
        self.is_imputed = covariance.is_imputed

        # The relative efficiency is a pair's fraction of the full sample size, excluding the loss
        # that `error_variances` already accounts for. It multiplies the pair's deviance.
        if pairwise_size:
            self.df = pairwise_size.nobs / inflation.total_factor - BARTLETT_CORRECTION
            self.error_variances = pairwise_size.compute_error_variances()
            self._relative_efficiency = pairwise_size.compute_all_pair_nobs() / pairwise_size.nobs
            self._relative_efficiency *= np.outer(
                1 + self.error_variances, 1 + self.error_variances
            )
        else:
            self.df = n / inflation.total_factor - BARTLETT_CORRECTION
            self.error_variances = np.zeros(p)
            self._relative_efficiency = np.ones((1, p))

        weights = estimator_input.problem.weights
        self.screening_weights = self._relative_efficiency
        if isinstance(weights.matrix, np.ndarray):  # forced and forbidden pairs are not screened
            self.screening_weights = self._relative_efficiency * (
                (weights.matrix > 0) & np.isfinite(weights.matrix)
            )
        constrained_count = len(weights.find_pair_keys(0)) + len(weights.find_pair_keys(np.inf))
        self.unconstrained_fraction = 1 - constrained_count / max(p * (p - 1) / 2, 1)

    def compute_z_factors(self, pairs: np.ndarray) -> np.ndarray:
        """Return the factor on each pair's z that corrects for its variance, relative to `df`."""
        i, j = pairs
        inflation = self._variance_inflation
        # A residual may drift at other frequencies than its variable, hence the floor.
        floors = np.minimum(self._variable_dependence[i], self._variable_dependence[j])
        pair_inflation = np.maximum(inflation.compute_pair_dependence_factors(i, j), floors)
        pair_inflation *= inflation.compute_pair_tail_factors(i, j, self.correlation)
        row_count = (self.df + BARTLETT_CORRECTION) * inflation.total_factor
        pair_df = np.maximum(row_count / pair_inflation - BARTLETT_CORRECTION, 0)
        df_ratios = pair_df / self.df if self.df > 0 else 0
        efficiency = self._relative_efficiency  # the modulus broadcasts a single row
        return np.sqrt(efficiency[i % len(efficiency), j] * df_ratios)


def build_slots(pairs: np.ndarray, p: int) -> Slots:
    """Return the index of `pairs` by variable."""
    slot_count = p + pairs.size
    slots = Slots(
        starts=np.zeros(p + 1, np.int64),
        table_starts=np.empty(p + 1, np.int64),
        partners=np.empty(slot_count, np.int64),
        pair_indices=np.empty(slot_count, np.int64),
        pair_slots=np.empty(pairs.shape, np.int64),
    )
    assign_slots(np.ascontiguousarray(pairs), slots)
    return slots


class NodewiseRegressions:
    """A mutable graph, with the least-squares regression of each variable on its neighbours.

    The graph has those of `pairs` for which `is_edge` is true. It keeps that mask, and updates it.
    """

    def __init__(self, tester: PairTester, pairs: np.ndarray, is_edge: np.ndarray) -> None:
        p = tester.correlation.size
        self._tester = tester
        self._pairs = pairs
        self.is_edge = is_edge
        self.slots = build_slots(pairs, p)
        entry_count = int(self.slots.table_starts[-1])
        require_memory(8 * entry_count, "The graph search", "Use fewer columns.")
        slot_count = len(self.slots.partners)
        self.degrees = np.empty(p, np.int64)
        self._regressions = Regressions(
            degrees=self.degrees,
            neighbor_slots=np.empty(slot_count, np.int64),
            slot_rows=np.empty(slot_count, np.int64),
            min_pivots=np.zeros(p),
            tables=np.empty((1, entry_count)),
        )
        matrix, is_factored, _ = tester.source
        entry_nanoseconds = matrix.shape[1] / 4 if is_factored else 1
        mean_degree = 2 * np.count_nonzero(is_edge) / p
        self._test_nanoseconds = 100 + (2 + mean_degree) * (mean_degree + 2 * entry_nanoseconds)
        self._update_regressions(np.ones(p, bool))

        self._error_variances = tester.error_variances
        if tester.is_imputed:  # EM predicts from the neighbours, so only the residual is missing
            self._error_variances = tester.error_variances * self._get_residual_variances()

    @classmethod
    def from_edges(cls, tester: PairTester, edges: np.ndarray) -> NodewiseRegressions:
        """Return the regressions of a graph that has no candidates to add."""
        return cls(tester, edges, np.ones(edges.shape[1], bool))

    def toggle_edges(self, pair_indices: np.ndarray) -> None:
        """Add the absent pairs among `pair_indices`, and remove the present ones."""
        self.is_edge[pair_indices] ^= True
        is_stale = np.zeros(len(self.degrees), bool)
        is_stale[self._pairs[:, pair_indices]] = True
        self._update_regressions(is_stale)

    def compute_strengths(self) -> np.ndarray:
        """Return each pair's absolute correlation."""
        return np.abs(self._tester.correlation.get_entries(*self._pairs))

    def test_pairs(self, pair_indices: np.ndarray) -> PairTests:
        """Test each of these pairs given all other edges."""
        tests = PairTests(np.empty(len(pair_indices)), np.empty(len(pair_indices), np.int64))
        task = partial(
            score_pairs, self._test_input, self.slots, self._regressions, pair_indices, *tests
        )
        run_in_threads(task, len(pair_indices), self._test_nanoseconds)
        return tests

    def test_pairs_given_components(self, components: Components) -> PairTests:
        """Test every pair by the mean z of its ends, given their neighbours and `components`."""
        p = len(self.degrees)
        z = np.empty(len(self.slots.partners))
        task = partial(score_slots, self._test_input, self.slots, self._regressions, components, z)
        run_in_threads(task, p, self._test_nanoseconds * len(z) / p)
        tests = self.test_pairs(np.arange(len(self.is_edge)))
        return tests._replace(z=z[self.slots.pair_slots].mean(axis=0))

    def apply_edge_updates(
        self, log_odds: np.ndarray, threshold: float, odds_model: OddsModel, offsets: np.ndarray
    ) -> None:
        """Add and remove edges until the graph has the pairs whose log odds exceed `threshold`.

        Updates `log_odds`, which has each pair's value under `odds_model`, plus its offset.
        """
        strengths = self.compute_strengths()
        addition_counts = np.zeros(len(log_odds), np.int64)
        is_finished = False
        while not is_finished:
            is_finished = run_update_rounds(
                self._test_input,
                self.slots,
                self._regressions,
                odds_model,
                offsets,
                threshold,
                strengths,
                self.is_edge,
                log_odds,
                addition_counts,
                int(MAX_BATCH_NANOSECONDS / self._test_nanoseconds),
            )

    def count_pair_classes(self) -> np.ndarray:
        """Return the number of pairs in each class of `PairTests`, shape (COUNT_BINS³,).

        The counts are scaled by the fraction of pairs that are neither forced nor forbidden.
        """
        counts = np.zeros(COUNT_BINS**3)
        count_pair_classes(self.slots, self._regressions, counts)
        fraction = self._tester.unconstrained_fraction
        return counts if fraction == 1 else counts * fraction

    def screen_candidate_keys(self) -> np.ndarray:
        """Return the keys of each variable's most promising non-edges, with repeats, in one scan.

        The statistic is a lower bound on the squared correlation that `test_pairs` would test.
        """
        tester = self._tester
        shape = (len(self.degrees), _MAX_CANDIDATES_PER_VARIABLE)
        threshold = _SCREENING_DEVIANCE_THRESHOLD / max(tester.df, _SCREENING_DEVIANCE_THRESHOLD)
        scores = np.full(shape, threshold)
        candidate_keys = np.empty(shape, np.int64)
        residual_variances = self._get_residual_variances()
        tiles = tester.correlation.iter_tiles()
        fitted_tiles = self._compute_fitted_covariance().iter_tiles()
        for tile, fitted_tile in zip(tiles, fitted_tiles, strict=True):
            update_top_candidates(
                (tile.entries, fitted_tile.entries),
                tile.first_row,
                tile.first_column,
                self.slots,
                self._regressions,
                residual_variances,
                tester.screening_weights,
                scores,
                candidate_keys,
            )
        return candidate_keys[scores > threshold]

    @cached_property
    def z_factors(self) -> np.ndarray:
        """The factor on each pair's z. A graph that is only screened does not need them."""
        return self._tester.compute_z_factors(self._pairs)

    @cached_property
    def _test_input(self) -> PairTestInput:
        tester = self._tester
        return PairTestInput(tester.source, self._error_variances, tester.df, self.z_factors)

    def _get_residual_variances(self) -> np.ndarray:
        variances = self._regressions.tables[0, self.slots.table_starts[:-1]]
        return np.maximum(variances, self._tester.source.shrinkage)

    def _update_regressions(self, is_stale: np.ndarray) -> None:
        source = self._tester.source
        task = partial(
            update_regressions, source, self.slots, self._regressions, self.is_edge, is_stale
        )
        pairs_per_variable = len(self.is_edge) / len(is_stale)
        run_in_threads(task, len(is_stale), self._test_nanoseconds * pairs_per_variable)

    def _compute_fitted_covariance(self) -> Correlation:
        """Return the covariance of the variables' fitted values."""
        matrix, is_factored, _ = self._tester.source
        require_memory(24 * matrix.size, "Combining the variables", "Use fewer columns.")
        fitted = np.zeros(matrix.shape)
        compute_fitted_rows(self.slots, self._regressions, matrix, fitted)
        if is_factored:
            return FactoredCorrelation(fitted)
        covariance = np.zeros(matrix.shape)
        compute_fitted_rows(self.slots, self._regressions, fitted.T.copy(), covariance)
        return DenseCorrelation(covariance)
