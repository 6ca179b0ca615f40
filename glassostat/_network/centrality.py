"""Centralities of a network."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._kernels.graphs import measure_shortest_paths
from .._utils.validation import require_choice
from .network import Network

SUM_CENTRALITIES = ("strength", "expected_influence")
PATH_CENTRALITIES = ("betweenness", "closeness")
BRIDGE_CENTRALITIES = ("bridge_strength", "bridge_expected_influence")
STANDARD_CENTRALITIES = (*SUM_CENTRALITIES, *PATH_CENTRALITIES, "predictability", "degree")
ALL_CENTRALITIES = (*STANDARD_CENTRALITIES, *BRIDGE_CENTRALITIES)
DIRECTED_CENTRALITIES = (
    *(f"{way}_{name}" for name in (*SUM_CENTRALITIES, "degree") for way in ("out", "in")),
    "self_loop",
)

_ORIGIN_BATCH_SIZE = 256  # between batches, Python can handle an interrupt


class Centralities(NamedTuple):
    """The `names` of some centralities, and the community codes that the bridge ones need."""

    names: tuple[str, ...]
    communities: np.ndarray | None = None

    @classmethod
    def from_names(cls, names: Any, get_communities: Callable[[], np.ndarray]) -> Centralities:
        """Validate one name or several. `get_communities` is called only for bridge ones."""
        names = (names,) if isinstance(names, str) else tuple(names)
        for name in names:
            require_choice("A centrality", name, ALL_CENTRALITIES + DIRECTED_CENTRALITIES)
        has_bridge = bool(set(BRIDGE_CENTRALITIES) & set(names))
        return cls(names, get_communities() if has_bridge else None)

    def build_label_table(self, variables: pd.Index) -> pd.DataFrame:
        """Label the flattened result of `compute_values` by `variable` and `centrality`."""
        name_indices, variable_indices = np.divmod(
            np.arange(len(self.names) * len(variables)), len(variables)
        )
        return pd.DataFrame(
            {
                "variable": variables[variable_indices],
                "centrality": np.array(self.names)[name_indices],
            }
        )

    def compute_values(self, network: Network) -> np.ndarray:
        """Return the centralities, shape (len(names), node_count)."""
        p = network.node_count
        values = {}
        if network.directed:
            values = _compute_directed_sums(network)
            network = network.drop_self_loops()
        elif directed_names := [name for name in self.names if name in DIRECTED_CENTRALITIES]:
            raise ValueError(f"The centrality {directed_names[0]!r} requires a directed network.")
        undirected = replace(network, directed=False) if network.directed else network
        nodes, neighbors, weights = undirected.list_arcs()
        values |= zip(SUM_CENTRALITIES, _sum_weights(nodes, weights, p), strict=True)
        if "degree" in self.names:
            values["degree"] = np.bincount(nodes, minlength=p)
        if self.communities is not None:
            is_bridge = self.communities[nodes] != self.communities[neighbors]
            bridge_sums = _sum_weights(nodes, weights * is_bridge, p)
            values |= zip(BRIDGE_CENTRALITIES, bridge_sums, strict=True)
        if set(PATH_CENTRALITIES) & set(self.names):
            values |= zip(PATH_CENTRALITIES, _compute_path_centralities(network), strict=True)
        if "predictability" in self.names:
            values["predictability"] = network.compute_predictability()
        return np.array([values[name] for name in self.names], float).reshape(-1, p)


def list_centralities(network: Network, *, include_bridge: bool) -> tuple[str, ...]:
    """Return the names of the centralities that are defined for a network."""
    names: tuple[str, ...] = ALL_CENTRALITIES if include_bridge else STANDARD_CENTRALITIES
    if network.directed:
        names = DIRECTED_CENTRALITIES + names
    return tuple(name for name in names if name != "predictability" or network.has_predictability)


def _sum_weights(nodes: np.ndarray, weights: np.ndarray, p: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's sum of absolute weights, and of signed weights."""
    return np.bincount(nodes, np.abs(weights), p), np.bincount(nodes, weights, p)


def _compute_directed_sums(network: Network) -> dict[str, np.ndarray]:
    """Return the `DIRECTED_CENTRALITIES`."""
    p = network.node_count
    values = {"self_loop": network.get_weights(np.arange(p) * (p + 1))}
    network = network.drop_self_loops()
    for way, nodes in zip(("out", "in"), network.endpoints, strict=True):
        values[f"{way}_strength"] = np.bincount(nodes, np.abs(network.weights), p)
        values[f"{way}_expected_influence"] = np.bincount(nodes, network.weights, p)
        values[f"{way}_degree"] = np.bincount(nodes, minlength=p)
    return values


def _compute_path_centralities(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Return betweenness and closeness, with 1 / |weight| as an edge's length.

    Closeness is one over the summed distance to the other nodes. In a graph with several
    components it is scaled by the squared fraction that is reachable (Wasserman and Faust).
    Equally short paths between two nodes count as equal fractions of one path.
    """
    p = network.node_count
    sources, targets, weights = network.list_arcs()
    with np.errstate(divide="ignore"):
        lengths = 1 / np.abs(weights)
    betweenness = np.zeros(p)
    closeness = np.zeros(p)
    for start in range(0, p, _ORIGIN_BATCH_SIZE):
        end = min(start + _ORIGIN_BATCH_SIZE, p)
        measure_shortest_paths(sources, targets, lengths, start, end, betweenness, closeness)
    # An undirected path was counted from both ends.
    return betweenness / (1 if network.directed else 2), closeness
