"""The lasso with its penalty chosen by a rule, and the base class of rules."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from ...._solvers.records import DEFAULT_MAX_ITER, DEFAULT_TOL, Solution, SolverOptions
from ...estimator_input import EstimatorInput
from ..estimates import NoiseWeightedLasso, PenalizedEstimate, PrecisionEstimator, RuleScores


class ChosenPenalty(NamedTuple):
    """A rule's penalty, with the solution at that penalty if the rule computed it."""

    penalty: float
    scores: RuleScores
    solution: Solution | None = None


class Rule(ABC):
    """A way to choose the penalty."""

    needs_rows = False

    @abstractmethod
    def choose_penalty(
        self, estimator_input: EstimatorInput, solver: SolverOptions
    ) -> ChosenPenalty:
        """Choose the penalty, using `solver` for any fits on the way."""

    def build_estimator(self, solver: SolverOptions) -> PrecisionEstimator:
        """Return the estimator that `fit` runs for this rule."""
        return TunedLasso(self, solver)


@dataclass(frozen=True)
class TunedLasso:
    """The lasso at the penalty that a rule chooses."""

    rule: Rule
    solver: SolverOptions

    @property
    def needs_rows(self) -> bool:
        return self.rule.needs_rows

    def compute_estimate(self, estimator_input: EstimatorInput) -> PenalizedEstimate:
        # The search relies on its fits, so it is at least as strict as the default.
        search_solver = SolverOptions(
            name="cd",
            tol=min(self.solver.tol, DEFAULT_TOL),
            max_iter=max(self.solver.max_iter, DEFAULT_MAX_ITER),
        )
        chosen = self.rule.choose_penalty(estimator_input, search_solver)
        lasso = NoiseWeightedLasso(chosen.penalty, self.solver)
        solution = chosen.solution
        if solution is None or search_solver != self.solver:
            solution = lasso.solve_program(estimator_input, self.solver)
        return PenalizedEstimate(self, solution, lasso, chosen.scores)
