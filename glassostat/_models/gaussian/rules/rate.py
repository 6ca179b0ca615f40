"""The theoretical penalty of Ravikumar, Wainwright, Raskutti and Yu, as a function of n and p."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...._solvers.records import SolverOptions
from ...._utils.validation import require_number
from ...estimator_input import EstimatorInput
from ..estimates import RuleScores
from .base import ChosenPenalty, Rule


@dataclass(frozen=True)
class Rate(Rule):
    """The penalty ``c · sqrt(log p / n)`` of Ravikumar, Wainwright, Raskutti and Yu.

    For a series or clustered rows, n is the effective sample size.

    Parameters
    ----------
    c
        The multiplier. The paper's simulations recover the true graph for `c` of about 2.5 or more.
    """

    c: float = 2.5

    def __post_init__(self) -> None:
        require_number("c", self.c, at_least=0)

    def choose_penalty(
        self, estimator_input: EstimatorInput, solver: SolverOptions
    ) -> ChosenPenalty:
        n = estimator_input.compute_independent_nobs("Rate")
        penalty = self.c * math.sqrt(math.log(estimator_input.size) / n)
        return ChosenPenalty(penalty, RuleScores(self, {"penalty": np.array([penalty])}, "penalty"))
