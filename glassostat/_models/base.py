"""The interfaces that every model's estimators and estimates implement."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Protocol

from .._network.network import Network
from .._utils.diagnostic import Diagnostic
from .estimator_input import EstimatorInput


class Estimator(Protocol):
    """A procedure with its settings. It holds no data, so a resample can repeat it."""

    def compute_estimate(self, estimator_input: EstimatorInput) -> Estimate:
        """Estimate a network, or raise `EstimationError` if this input gives none."""


class Estimate(ABC):
    """The result of an `estimator`: a network, and whatever else its model determines."""

    estimator: Estimator

    @property
    @abstractmethod
    def network(self) -> Network:
        """The estimated graph, with its edge weights."""

    @property
    def converged(self) -> bool:
        """Whether the estimator met its tolerance."""
        return True

    def list_diagnostics(self) -> list[Diagnostic]:
        """Report what went wrong in estimating."""
        return []
