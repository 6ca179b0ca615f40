"""The weighted graph that every result has."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from .._linalg.guarded import invert_matrix
from .._linalg.precision import Precision, build_index_map
from .._utils.memory import require_matrix_memory


@dataclass(frozen=True, eq=False)
class Network:
    """Edges between `node_count` nodes, with signed `weights` and optional `probabilities`.

    `keys` is ascending, and has ``source * node_count + target`` for each edge. Unless the network
    is `directed`, source < target. `weight_name` is the column of the weights in tables.
    """

    node_count: int
    keys: np.ndarray
    weights: np.ndarray
    weight_name: str = "weight"
    directed: bool = False
    probabilities: np.ndarray | None = None

    @property
    def edge_count(self) -> int:
        """The number of edges."""
        return len(self.keys)

    @property
    def endpoints(self) -> tuple[np.ndarray, np.ndarray]:
        """The sources and the targets of the edges."""
        return np.divmod(self.keys, self.node_count)

    @property
    def has_predictability(self) -> bool:
        """Whether the weights determine the variance that a node's neighbours explain."""
        return False

    def get_weights(self, keys: np.ndarray) -> np.ndarray:
        """Return the weights at ascending `keys`, with 0 where there is no edge."""
        if not self.edge_count:
            return np.zeros(len(keys))
        indices = np.minimum(self.keys.searchsorted(keys), self.edge_count - 1)
        return np.where(self.keys[indices] == keys, self.weights[indices], 0.0)

    def list_arcs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return sources, targets and weights, with an undirected edge in both directions."""
        sources, targets = self.endpoints
        if self.directed:
            return sources, targets, self.weights
        return (
            np.concatenate([targets, sources]),
            np.concatenate([sources, targets]),
            np.concatenate([self.weights, self.weights]),
        )

    def compute_degrees(self) -> np.ndarray:
        """Return the number of edges that leave each node."""
        sources, _, _ = self.list_arcs()
        return np.bincount(sources, minlength=self.node_count)

    def to_adjacency(self) -> csr_array:
        """Return the matrix of weights, with a row for each source."""
        sources, targets, weights = self.list_arcs()
        # SciPy's graph routines take only 32-bit indices before version 1.15.
        indices = sources.astype(np.int32), targets.astype(np.int32)
        return csr_array((weights, indices), shape=(self.node_count, self.node_count))

    def select_edges(self, is_selected: np.ndarray) -> Self:
        """Keep the edges that a mask selects."""
        return replace(
            self,
            keys=self.keys[is_selected],
            weights=self.weights[is_selected],
            probabilities=None if self.probabilities is None else self.probabilities[is_selected],
        )

    def drop_weak_edges(self, threshold: float) -> Self:
        """Keep the edges whose absolute weight is at least `threshold`."""
        return self.select_edges(np.abs(self.weights) >= threshold)

    def drop_self_loops(self) -> Self:
        """Keep the edges between two different nodes."""
        return self.select_edges(np.not_equal(*self.endpoints)) if self.directed else self

    def to_undirected(self) -> Network:
        """Join each pair by the sum of its absolute weights in both directions, without loops."""
        if not self.directed:
            return self
        network = self.drop_self_loops()
        first, second = np.sort(network.endpoints, axis=0)
        keys, pair_codes = np.unique(first * self.node_count + second, return_inverse=True)
        weights = np.bincount(pair_codes, np.abs(network.weights), len(keys))
        return Network(self.node_count, keys, weights.astype(float))

    def extract_subnetwork(self, node_indices: np.ndarray) -> Self:
        """Keep the nodes at ascending `node_indices`, renumbered from 0."""
        new_indices = build_index_map(node_indices, self.node_count)
        sources, targets = (new_indices[nodes] for nodes in self.endpoints)
        is_inside = (sources >= 0) & (targets >= 0)
        keys = (sources * len(node_indices) + targets)[is_inside]
        return replace(self.select_edges(is_inside), node_count=len(node_indices), keys=keys)

    def compute_affinities(self) -> np.ndarray:
        """Return the non-negative edge weights that community detection uses."""
        return np.abs(self.weights)

    def compute_predictability(self) -> np.ndarray:
        """Return the fraction of each node's variance that its neighbours explain."""
        raise ValueError(
            f"Predictability requires partial correlations, but the weights of this network are "
            f"of type {self.weight_name!r}."
        )

    def require_undirected(self, purpose: str) -> None:
        """Raise if the network is directed, naming the `purpose`."""
        if self.directed:
            raise ValueError(f"{purpose} requires an undirected network.")


@dataclass(frozen=True, eq=False)
class PartialCorrelationNetwork(Network):
    """The network of a precision matrix, whose weights determine the matrix up to its scale.

    If the default rule removed unconfirmed edges, `searched` is its refit with those edges.
    """

    weight_name: str = "partial_correlation"
    searched: PartialCorrelationNetwork | None = None

    @classmethod
    def from_precision(cls, precision: Precision) -> PartialCorrelationNetwork:
        """Take the edges and the partial correlations of Θ."""
        keys = precision.get_edge_keys()
        order = np.argsort(keys)
        weights = precision.get_upper_triangle().compute_partial_correlations()
        return cls(len(precision.diagonal), keys[order], weights[order])

    @property
    def has_predictability(self) -> bool:
        return True

    def extract_subnetwork(self, node_indices: np.ndarray) -> Self:
        return replace(super().extract_subnetwork(node_indices), searched=None)

    def to_precision(self) -> Precision:
        """Return Θ scaled to a unit diagonal, with its entries in row-major order."""
        rows, columns, weights = self.list_arcs()
        order = np.argsort(rows, kind="stable")
        return Precision(np.ones(self.node_count), rows[order], columns[order], -weights[order])

    def compute_correlations(self) -> np.ndarray:
        """Return the dense correlation matrix that the partial correlations imply."""
        require_matrix_memory(self.node_count, 48, "Computing the network's correlations")
        covariance = self._compute_dense_covariance()
        scale = np.sqrt(covariance.diagonal())
        return covariance / scale / scale[:, None]

    def compute_affinities(self, correlation_matrix: np.ndarray | None = None) -> np.ndarray:
        """Return partial correlation times correlation, or 0 if their signs differ.

        The product is about the fraction of variance that the edge explains. An edge that only
        offsets other paths, as many between two traits do, does not join a community.
        `correlation_matrix` is the result of `compute_correlations`, if that is known.
        """
        if correlation_matrix is None:
            covariance = self.to_precision().compute_inverse_on_graph().get_upper_triangle()
            correlations = -covariance.compute_partial_correlations()
        else:
            correlations = correlation_matrix.take(self.keys)
        return np.maximum(self.weights * correlations, 0)

    def compute_predictability(self) -> np.ndarray:
        variances = self.to_precision().compute_inverse_on_graph().diagonal
        return np.maximum(1 - 1 / variances, 0)

    def _compute_dense_covariance(self) -> np.ndarray:
        sources, targets = self.endpoints
        precision = np.eye(self.node_count)
        precision[sources, targets] = precision[targets, sources] = -self.weights
        return invert_matrix(precision)


class LabelledNetwork(NamedTuple):
    """A network, and the names of its nodes."""

    names: pd.Index
    network: Network


def merge_edge_keys(networks: Sequence[Network]) -> np.ndarray:
    """Return the ascending keys of the edges that any of the networks has."""
    return np.unique(np.concatenate([network.keys for network in networks]))


def average_networks(networks: Sequence[Network]) -> Network:
    """Return the undirected network whose weights are the mean absolute weights of several."""
    networks = [network.to_undirected() for network in networks]
    if len(networks) == 1:
        return Network(networks[0].node_count, networks[0].keys, np.abs(networks[0].weights))
    keys = merge_edge_keys(networks)
    weights = np.mean([np.abs(network.get_weights(keys)) for network in networks], axis=0)
    return Network(networks[0].node_count, keys, weights)
