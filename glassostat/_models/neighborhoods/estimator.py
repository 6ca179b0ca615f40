"""The estimator of Meinshausen and Bühlmann, and its estimate."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ..._network.network import Network
from ..._utils.memory import require_memory
from ..base import Estimate
from ..estimator_input import EstimatorInput
from .regression import compute_nodewise_coefficients

_BYTES_PER_COEFFICIENT = 80  # peak memory of the sparse matrix, and of the network built from it


@dataclass(frozen=True)
class NeighborhoodSelection:
    """Keep an edge if either of its two regressions has it (`rule` "or"), or both do ("and")."""

    penalty: float
    rule: str

    def compute_estimate(self, estimator_input: EstimatorInput) -> NeighborhoodEstimate:
        coefficients = compute_nodewise_coefficients(estimator_input.problem, self.penalty)
        byte_count = _BYTES_PER_COEFFICIENT * int(np.count_nonzero(coefficients))
        require_memory(byte_count, "Storing the selected edges", "Use a larger penalty.")
        return NeighborhoodEstimate(self, csr_array(coefficients))


@dataclass(frozen=True, eq=False)
class NeighborhoodEstimate(Estimate):
    """Row j of `coefficients` is the regression of variable j."""

    estimator: NeighborhoodSelection
    coefficients: csr_array

    @cached_property
    def network(self) -> Network:
        """The selected edges, each weighted by the mean of its two coefficients."""
        p = self.coefficients.shape[0]
        entries = self.coefficients.tocoo()
        sources = np.minimum(entries.row, entries.col).astype(int)
        targets = np.maximum(entries.row, entries.col)
        keys, edge_indices, regression_counts = np.unique(
            sources * p + targets, return_inverse=True, return_counts=True
        )
        weights = np.bincount(edge_indices, entries.data, len(keys)) / 2
        network = Network(p, keys, weights, weight_name="coefficient")
        return network.select_edges(regression_counts >= (2 if self.estimator.rule == "and" else 1))
