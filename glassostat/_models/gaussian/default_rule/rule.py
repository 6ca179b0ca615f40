"""The default rule, and the estimators that run its graph search."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...._linalg.precision import Precision
from ...._network.communities import MAX_MERGED_NODE_COUNT
from ...._network.network import PartialCorrelationNetwork
from ...._solvers.records import Solution, SolverOptions
from ...._utils.validation import require_number
from ...estimator_input import EstimatorInput
from ..estimates import PrecisionEstimate, PrecisionEstimator
from ..refit import Refit, refit_graph
from ..rules.base import ChosenPenalty, Rule, TunedLasso
from ..rules.penalty_grid import compute_max_penalty
from ..rules.scored_path import ScoredPath
from .confirmation import find_confirmed_keys, find_factor_components
from .graph_search import DEFAULT_FDR, decode_pair_keys, search_graph
from .regressions import compute_search_nobs
from .restart import restart_search
from .start_graph import compute_min_start_penalty, scan_penalty_path, score_graph

# The scan counts edges, and at the default tolerance the column order can decide whether a tiny one
# is present. Up to this size, solving each fit more exactly adds little to the time.
_MAX_EXACT_SUPPORT_SIZE = 100
_EXACT_SUPPORT_TOL = 1e-12


@dataclass(frozen=True)
class Auto(Rule):
    """The default: a search over graphs that starts from the lasso's.

    It adds and removes edges by each pair's test given all other edges, and returns the
    unpenalised refit. Unlike any one penalty, it finds the true graph as the rows grow.
    ``fit.penalty``, ``fit.penalized`` and ``fit.selection`` describe the lasso fit it began from.

    Parameters
    ----------
    fdr
        The target false discovery rate. Raise it to find more of the real ones.
    confirm
        Whether to remove the edges that the rows cannot tell from a common factor. Without that,
        the fit predicts better, but half of its edges can be false.
        Joint fits and fits with hidden factors keep those edges in either case.
    """

    fdr: float = DEFAULT_FDR
    confirm: bool = True

    def __post_init__(self) -> None:
        require_number("fdr", self.fdr, above=0, below=1)

    def build_estimator(self, solver: SolverOptions) -> PrecisionEstimator:
        return SearchedRefit(TunedLasso(self, solver), self.fdr, self.confirm)

    def choose_penalty(
        self, estimator_input: EstimatorInput, solver: SolverOptions
    ) -> ChosenPenalty:
        estimator_input.require_nobs("Choosing the penalty")
        nobs = compute_search_nobs(estimator_input)
        if estimator_input.size <= _MAX_EXACT_SUPPORT_SIZE:
            solver = solver._replace(tol=min(solver.tol, _EXACT_SUPPORT_TOL))

        def score_solution(solution: Solution) -> float:
            return score_graph(estimator_input, nobs, solution.precision)

        path = ScoredPath(estimator_input, solver, score_solution, refit=False)
        min_penalty = compute_min_start_penalty(estimator_input, nobs)
        max_penalty = compute_max_penalty(estimator_input.selection_problem)
        scan_penalty_path(path, estimator_input, max_penalty, min_penalty)
        return path.choose_best_penalty(self, "score")


@dataclass(frozen=True)
class SearchedRefit(Refit):
    """The refit on the graph that the search reaches from the graph of `base`."""

    fdr: float
    confirm: bool = True

    def refit_estimate(
        self, base_estimate: PrecisionEstimate, estimator_input: EstimatorInput
    ) -> PrecisionEstimate:
        start_graph = base_estimate.solution.precision
        search = search_graph(estimator_input, start_graph, self.fdr, grow=True)
        components = find_factor_components(search.tester)
        has_factors = len(components.variances) > 0
        if has_factors:
            search = restart_search(estimator_input, search, self.fdr)
        kept_keys = search.edge_keys
        if has_factors and self.confirm:
            kept_keys = find_confirmed_keys(search, components, self.fdr)
        p = estimator_input.size
        graph = Precision.from_pairs(decode_pair_keys(kept_keys, p), p)
        estimate = self._refit_on_graph(graph, base_estimate, estimator_input)
        edge_keys = np.sort(estimate.solution.precision.get_edge_keys())
        unconfirmed_count = len(search.edge_keys) - len(kept_keys)
        searched_network = None
        if unconfirmed_count and p <= MAX_MERGED_NODE_COUNT:  # a larger refit can take minutes
            solution, _ = refit_graph(estimator_input, search.graph, SolverOptions())
            searched_network = PartialCorrelationNetwork.from_precision(solution.precision)
        return replace(
            estimate,
            probabilities=search.compute_probabilities(edge_keys),
            unconfirmed_edge_count=unconfirmed_count,
            searched_network=searched_network,
        )


class PrunedRefit(Refit):
    """The refit on those edges of `base` that the search keeps."""

    def refit_estimate(
        self, base_estimate: PrecisionEstimate, estimator_input: EstimatorInput
    ) -> PrecisionEstimate:
        solution = base_estimate.solution
        residual_input = estimator_input.condition_on_factors(solution.loadings)
        graph = search_graph(residual_input, solution.precision, DEFAULT_FDR, grow=False).graph
        return self._refit_on_graph(graph, base_estimate, estimator_input)
