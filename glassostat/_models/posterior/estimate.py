"""What the sampler returns: draws, each pair's probability, and the convergence of the chains."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._network.draws import Draws
from ..._network.network import PartialCorrelationNetwork
from ..._solvers.records import Solution, SolverOptions
from ..._utils.diagnostic import Diagnostic
from ..estimator_input import EstimatorInput
from ..gaussian.estimates import PenalizedEstimate, PrecisionEstimate
from ..gaussian.state import FitState


class ConvergenceLimits(NamedTuple):
    """The largest R-hat and the smallest effective sample size that are acceptable."""

    max_rhat: float
    min_sample_size: float

    def is_exceeded_by(self, rhats: np.ndarray, sample_sizes: np.ndarray) -> bool:
        """Return whether any quantity misses either limit."""
        return bool(rhats.max() > self.max_rhat or sample_sizes.min() < self.min_sample_size)


CONVERGENCE_LIMITS = ConvergenceLimits(1.05, 100)
"""Beyond these, the chains have not converged (Vehtari et al. 2021)."""


class PairSummaries(NamedTuple):
    """Estimates for every pair i < j, in the order of their keys.

    They average conditional distributions, so they resolve what is too rare to occur in the draws.
    `means` and `deviations` are those of the partial correlation, given that the edge exists.
    """

    probabilities: np.ndarray
    means: np.ndarray
    deviations: np.ndarray


class Convergence(NamedTuple):
    """R-hat and the bulk effective sample size of the monitored quantities.

    These are the number of edges, each variable's strength, and the partial correlations at `keys`.
    """

    keys: np.ndarray
    rhats: np.ndarray
    sample_sizes: np.ndarray


@dataclass(frozen=True)
class ChainsNotConverged(Diagnostic):
    """The worst R-hat and effective sample size, after the equivalent of `draw_count` draws."""

    rhat: float
    sample_size: float
    draw_count: int
    severity = "convergence"

    def format_message(self) -> str:
        max_rhat, min_sample_size = CONVERGENCE_LIMITS
        return (
            f"The chains have not converged: the largest R-hat is {self.rhat:.3f} (limit "
            f"{max_rhat}), and the smallest effective sample size is {self.sample_size:.0f} (limit "
            f"{min_sample_size}). Set n_draws well above {self.draw_count:,}, or drop columns that "
            "nearly repeat others."
        )


@dataclass(frozen=True, eq=False)
class PosteriorEstimate(PrecisionEstimate):
    """The posterior, with the mean of Θ as its `solution`. The chains began at the `fitted` one.

    `draws` has partial correlations, with the rows of each of `chain_count` chains together. Of
    every `thinning` draws, one was kept. The likelihood had the power 1 / `inflation`.
    """

    is_refit = False

    fitted: PrecisionEstimate
    draws: Draws
    pairs: PairSummaries
    convergence: Convergence
    chain_count: int
    thinning: int
    model_name: str
    inflation: float

    @property
    def start(self) -> PenalizedEstimate:
        return self.fitted.start

    @cached_property
    def network(self) -> PartialCorrelationNetwork:
        """The mean partial correlations of the pairs that any draw has."""
        weights = self.draws.weights.sum(axis=0) / self.draws.weights.shape[0]
        node_count = len(self.solution.precision.diagonal)
        return PartialCorrelationNetwork(node_count, self.draws.keys, weights)

    @property
    def draw_count(self) -> int:
        """The number of kept draws in each chain."""
        return self.draws.weights.shape[0] // self.chain_count

    @property
    def converged(self) -> bool:
        _, rhats, sample_sizes = self.convergence
        return not CONVERGENCE_LIMITS.is_exceeded_by(rhats, sample_sizes)

    def solve_with(self, estimator_input: EstimatorInput, solver: SolverOptions) -> Solution:
        raise ValueError("A posterior mean is not the solution of a program.")

    def list_diagnostics(self) -> list[Diagnostic]:
        if self.converged:
            return []
        _, rhats, sample_sizes = self.convergence
        draw_count = self.draw_count * self.thinning
        return [ChainsNotConverged(float(rhats.max()), float(sample_sizes.min()), draw_count)]


@dataclass(frozen=True, eq=False, kw_only=True)
class PosteriorState(FitState):
    """A result whose estimate is a posterior."""

    estimate: PosteriorEstimate
