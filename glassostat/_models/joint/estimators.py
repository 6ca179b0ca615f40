"""Estimators of several groups at once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._linalg.precision import Precision
from ..._solvers.records import Solution, SolverOptions
from ..._utils.diagnostic import Diagnostic
from ..._utils.text import format_count
from ..estimator_input import EstimatorInput
from ..gaussian.default_rule.graph_search import search_graph
from ..gaussian.default_rule.rule import Auto
from ..gaussian.estimates import Lasso, PenalizedEstimate, PrecisionEstimate, RefittedEstimate
from ..gaussian.refit import Refit, refit_graph
from ..gaussian.rules.base import TunedLasso
from ..gaussian.rules.cross_validation import CV
from .cross_validation import choose_settings
from .differences import find_differing_edges
from .graph_search import pool_inputs, search_joint_graphs
from .program import (
    GroupSolutions,
    JointProgramSettings,
    compute_group_weights,
    solve_groups,
    solve_separately,
)


@dataclass(frozen=True)
class JointNotConverged(Diagnostic):
    """A joint solution in which some group's duality gap is above its tolerance."""

    n_iter: int
    duality_gap: float
    severity = "convergence"

    def format_message(self) -> str:
        return (
            f"The joint fit has not converged: after {format_count(self.n_iter, 'iteration')} its "
            f"duality gap is {self.duality_gap:.2g}. Raise max_iter."
        )


class JointEstimate(NamedTuple):
    """Each group's estimate, the keys of the pairs that differ, and the joint certificate.

    After cross-validation it has the chosen `settings`, and the columns of the table of `scores`.
    """

    estimator: JointEstimator
    groups: list[PrecisionEstimate]
    differing_keys: np.ndarray
    objective: float
    duality_gap: float
    settings: JointProgramSettings | None = None
    scores: dict[str, np.ndarray] | None = None

    @property
    def converged(self) -> bool:
        """Whether every group meets the tolerance."""
        return all(group.converged for group in self.groups)

    def list_diagnostics(self) -> list[Diagnostic]:
        """Report what went wrong in estimating."""
        if self.converged:
            return []
        n_iter = max(group.solution.n_iter for group in self.groups)
        return [JointNotConverged(n_iter, self.duality_gap)]


@dataclass(frozen=True)
class JointGroupLasso(Lasso):
    """The placeholder for a joint estimator in one group's estimate. It cannot be run alone."""

    def solve_program(self, estimator_input: EstimatorInput, solver: SolverOptions) -> Solution:
        raise ValueError("This is one group of a joint fit. Resample or verify the joint fit.")


@dataclass(frozen=True)
class JointLasso:
    """The convex program, in which `similarity` weights the penalty on group differences."""

    penalty: float
    similarity: float
    coupling: str
    solver: SolverOptions

    def compute_estimate(self, groups: list[EstimatorInput]) -> JointEstimate:
        settings = JointProgramSettings(self.penalty, self.similarity, self.coupling)
        solutions = solve_groups(groups, settings, self.solver)
        return _build_estimate(self, solutions, self.penalty)


@dataclass(frozen=True)
class JointCV:
    """The convex program on shrunk covariances, with the settings that predict best.

    `similarity` is None if it is to be tuned too.
    """

    rule: CV
    similarity: float | None
    coupling: str
    solver: SolverOptions

    def compute_estimate(self, groups: list[EstimatorInput]) -> JointEstimate:
        settings, scores = choose_settings(groups, self.rule, self.coupling, self.similarity)
        return self.solve_program(groups, settings)._replace(scores=scores)

    def solve_program(
        self, groups: list[EstimatorInput], settings: JointProgramSettings
    ) -> JointEstimate:
        """Estimate with settings that have been chosen."""
        solve = solve_groups if settings.similarity else solve_separately
        solutions = solve(groups, settings, self.solver)
        return _build_estimate(self, solutions, settings.penalty)._replace(settings=settings)


def _build_estimate(
    estimator: JointLasso | JointCV, result: GroupSolutions, penalty: float
) -> JointEstimate:
    placeholder = JointGroupLasso(penalty, estimator.solver)
    estimates: list[PrecisionEstimate] = [
        PenalizedEstimate(placeholder, solution, placeholder) for solution in result.solutions
    ]
    return JointEstimate(
        estimator, estimates, result.differing_keys, result.objective, result.duality_gap
    )


@dataclass(frozen=True)
class JointSearch:
    """The default rule's search in all groups together, each group's refit, and tests of edges."""

    rule: Auto
    solver: SolverOptions

    def compute_estimate(self, groups: list[EstimatorInput]) -> JointEstimate:
        pooled = pool_inputs(groups)
        starts, separate_graphs = zip(*map(self._search_separately, groups), strict=True)
        _, pooled_graph = self._search_separately(pooled)
        graphs = search_joint_graphs(
            groups, list(separate_graphs), pooled, pooled_graph, self.rule.fdr
        )

        estimates: list[PrecisionEstimate] = []
        certificates = []
        for group, graph, start in zip(groups, graphs, starts, strict=True):
            solution, ridge = refit_graph(group, graph, self.solver)
            placeholder = Refit(JointGroupLasso(start.lasso.penalty, self.solver))
            estimates.append(RefittedEstimate(placeholder, solution, start, ridge))
            certificates.append((solution.objective + group.objective_offset, solution.duality_gap))
        objective, duality_gap = (compute_group_weights(groups) @ certificates).tolist()
        refitted_graphs = [estimate.solution.precision for estimate in estimates]
        differing_keys = find_differing_edges(groups, refitted_graphs, self.rule.fdr)
        return JointEstimate(self, estimates, differing_keys, objective, duality_gap)

    def _search_separately(
        self, estimator_input: EstimatorInput
    ) -> tuple[PenalizedEstimate, Precision]:
        start = TunedLasso(self.rule, SolverOptions()).compute_estimate(estimator_input)
        graph = search_graph(
            estimator_input, start.solution.precision, self.rule.fdr, grow=True
        ).graph
        return start, graph


JointEstimator = JointLasso | JointCV | JointSearch
