"""Convert the options of a network figure to a value for each node."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._data.variables import align_to_variables, read_groups
from ..._network.centrality import Centralities
from ..._network.communities import find_communities
from ..._network.network import Network
from ..._utils.text import format_names
from ..._utils.validation import require_choice, require_count

HUB_LABEL_COUNT = 20
"""How many of the strongest nodes are labelled by default, if not all can be."""

_MAX_LABELED_NODES = 150  # by default, a larger network has labels only on its hubs
_FRACTION_TOL = 1e-9  # a fraction may be negative by this rounding error

# By default, isolates are hidden if they exceed both limits, as they would dominate the figure.
_MAX_ISOLATE_COUNT = 12
_MAX_ISOLATE_FRACTION = 0.15


class NodeGroups(NamedTuple):
    """Each node's group code, −1 if it is in no group, and the label of each group."""

    codes: np.ndarray
    labels: list[Any]
    are_communities: bool = False

    @classmethod
    def from_option(
        cls, groups: Any, names: pd.Index, get_communities: Callable[[], np.ndarray]
    ) -> NodeGroups:
        """Read None, explicit groups, or "communities", which omits those of a single node."""
        if groups is None:
            return cls(np.full(len(names), -1), [])
        if not isinstance(groups, str):
            group_codes, labels = read_groups(groups, names, "groups")
            return cls(group_codes, list(labels))
        require_choice("groups", groups, ["communities"])
        community_codes = get_communities()
        group_count = int(np.sum(np.bincount(community_codes) > 1))
        return cls(
            codes=np.where(community_codes < group_count, community_codes, -1),
            labels=[f"Community {k + 1}" for k in range(group_count)],
            are_communities=True,
        )


def read_positions(layout: Mapping[Any, Any], names: pd.Index) -> np.ndarray:
    """Return positions, shape (len(names), 2), from a mapping of variables."""
    positions = np.array([layout.get(name, (np.nan, np.nan)) for name in names], float)
    if positions.shape != (len(names), 2):
        raise ValueError("layout must have two coordinates for each variable.")
    is_finite = np.isfinite(positions).all(axis=1)
    if not is_finite.all():
        raise ValueError(
            "layout must have a position for every variable that is drawn; it has no position for "
            f"{format_names(names[~is_finite])}."
        )
    return positions


def read_node_mask(nodes: Any, names: pd.Index) -> np.ndarray:
    """Return a mask of the variables, from one name, several names, or a boolean for each."""
    is_single = not pd.api.types.is_list_like(nodes) or (
        isinstance(nodes, tuple) and nodes in names
    )
    values = [nodes] if is_single else list(nodes)
    if pd.api.types.infer_dtype(values) == "boolean":
        is_selected = align_to_variables(nodes, names, "nodes").to_numpy(bool, na_value=False)
    else:
        unknown_names = [name for name in values if name not in names]
        if unknown_names:
            raise ValueError(
                f"nodes must name variables of the model; got {format_names(unknown_names)}."
            )
        is_selected = names.isin(values)
    if not is_selected.any():
        raise ValueError("nodes must select at least one variable; got none.")
    return is_selected


def select_neighborhood(is_center: np.ndarray, radius: Any, network: Network) -> np.ndarray:
    """Return a mask of the nodes within `radius` edges of a centre, in an undirected network."""
    if radius is None:
        radius = 1 if is_center.sum() == 1 else 0
    sources, targets, _ = network.list_arcs()
    is_reached = is_center.copy()
    for _ in range(require_count("radius", radius, at_least=0)):
        neighbors = targets[is_reached[sources]]
        if is_reached[neighbors].all():
            break
        is_reached[neighbors] = True
    return is_reached


def select_connected_nodes(isolates: bool | None, networks: list[Network]) -> np.ndarray:
    """Return a mask of the nodes to draw. A network without edges has all its nodes drawn."""
    endpoints = np.concatenate([nodes for network in networks for nodes in network.endpoints])
    has_edges = np.bincount(endpoints, minlength=networks[0].node_count) > 0
    if isolates is None:
        max_isolates = max(_MAX_ISOLATE_COUNT, _MAX_ISOLATE_FRACTION * len(has_edges))
        isolates = bool(np.sum(~has_edges) <= max_isolates)
    return has_edges | (isolates or not has_edges.any())


def select_labeled_nodes(
    labels: bool | int | None, network: Network, is_center: np.ndarray
) -> np.ndarray:
    """Return the indices of the nodes to label: any centres, and then by descending strength."""
    if labels is None:
        labels = True if network.node_count <= _MAX_LABELED_NODES else HUB_LABEL_COUNT
    if isinstance(labels, bool):
        label_count = network.node_count if labels else 0
    else:
        label_count = require_count("labels", labels, at_least=0)
    sources, _, weights = network.list_arcs()
    strengths = np.bincount(sources, np.abs(weights), network.node_count)
    return np.lexsort((-strengths, ~is_center))[:label_count]


def read_node_values(parameter: str, option: Any, names: pd.Index, network: Network) -> np.ndarray:
    """Return a value for each node, from the name of a centrality or from explicit numbers."""
    if isinstance(option, str):
        centralities = Centralities.from_names(option, lambda: find_communities(network))
        return centralities.compute_values(network)[0]
    values = align_to_variables(option, names, parameter).to_numpy(float, na_value=np.nan)
    is_finite = np.isfinite(values)
    if not is_finite.all():
        raise ValueError(
            f"{parameter} must have a finite number for every variable; it has no number for "
            f"{format_names(names[~is_finite])}."
        )
    return values


def read_ring_fractions(
    rings: Any, names: pd.Index, network: Network, is_visible: np.ndarray
) -> np.ndarray:
    """Return the filled fraction of each visible node's ring."""
    fractions = read_node_values("rings", rings, names, network)[is_visible]
    if fractions.min() < -_FRACTION_TOL or fractions.max() > 1:
        raise ValueError(
            f"rings must be fractions from 0 to 1; got values from {fractions.min():g} to "
            f"{fractions.max():g}."
        )
    return np.maximum(fractions, 0)
