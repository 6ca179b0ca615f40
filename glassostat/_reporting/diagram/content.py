"""The content of a network figure, which does not depend on its size."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._data.variables import align_to_variables
from ..._network.communities import find_communities
from ..._network.layout import compute_ring_layout, compute_spring_layout
from ..._network.network import Network, average_networks
from ..._utils.text import format_count, format_value
from ..._utils.validation import require_choice, require_number
from .colors import build_group_colors
from .options import (
    NodeGroups,
    read_node_mask,
    read_node_values,
    read_positions,
    read_ring_fractions,
    select_connected_nodes,
    select_labeled_nodes,
    select_neighborhood,
)

_MIN_RELATIVE_RADIUS = 0.45  # of the largest node, where `size` scales the nodes
_MAX_LISTED_COMMUNITIES = 12  # more colours could not be matched to a legend


class DiagramOptions(NamedTuple):
    """The options of `Fit.plot`."""

    nodes: Any = None
    radius: int | None = None
    layout: Any = None
    groups: Any = None
    labels: bool | int | None = None
    descriptions: Any = None
    rings: Any = None
    size: Any = None
    threshold: float = 0.0
    maximum: float | None = None
    isolates: bool | None = None


class Diagram(NamedTuple):
    """Networks that share their positions, groups and edge scale.

    Every field covers only the drawn nodes, which are the variables at `node_indices`.
    `is_center` marks those whose neighbourhood is drawn. `relative_radii` and any `ring_fractions`
    have a row for each network. `note` says what is not drawn.
    """

    options: DiagramOptions
    node_indices: np.ndarray
    names: pd.Index
    networks: list[Network]
    positions: np.ndarray
    groups: NodeGroups
    is_center: np.ndarray
    labeled_nodes: np.ndarray
    descriptions: pd.Series | None
    relative_radii: np.ndarray
    ring_fractions: np.ndarray | None
    max_weight: float
    note: str

    @property
    def node_colors(self) -> list[str]:
        """The colour of each node."""
        group_colors = build_group_colors(len(self.groups.labels))
        return [group_colors[code] for code in self.groups.codes]

    @property
    def drawn_group_codes(self) -> np.ndarray:
        """The ascending codes of the groups that have a drawn node."""
        return np.setdiff1d(self.groups.codes, [-1])

    @property
    def has_numbered_communities(self) -> bool:
        """Whether the communities are numbered in the figure, and not listed in its legend."""
        if not self.groups.are_communities or self.options.nodes is not None:
            return False  # in a subset, a community's nodes need not be together
        return len(self.drawn_group_codes) > _MAX_LISTED_COMMUNITIES


def build_diagram(
    names: pd.Index,
    full_networks: list[Network],
    options: DiagramOptions,
    visible_networks: list[Network] | None = None,
) -> Diagram:
    """Validate the options, and select and arrange the nodes.

    Communities and centralities are those of the `full_networks`. Any `visible_networks` have the
    subsets of their edges to draw.
    """
    if isinstance(options.rings, bool):
        options = options._replace(rings="predictability" if options.rings else None)
    if options.layout is None:
        options = options._replace(layout="spring")
    if not isinstance(options.layout, Mapping):
        require_choice("layout", options.layout, ("spring", "circle", "groups"))
    if options.groups is None and options.layout == "groups":
        options = options._replace(groups="communities")
    threshold = require_number("threshold", options.threshold, at_least=0)
    networks = [network.drop_weak_edges(threshold) for network in visible_networks or full_networks]
    is_drawn, is_center = _select_nodes(options, names, networks)
    node_indices = np.flatnonzero(is_drawn)
    networks = [network.extract_subnetwork(node_indices) for network in networks]

    max_weight = options.maximum
    if max_weight is None:
        max_weight = max(np.abs(network.weights).max(initial=0) for network in networks) or 1.0
    ring_fractions = None
    if options.rings is not None:
        ring_fractions = np.array(
            [read_ring_fractions(options.rings, names, net, is_drawn) for net in full_networks]
        )
    descriptions = None
    if options.descriptions is not None:
        descriptions = align_to_variables(options.descriptions, names, "descriptions")[is_drawn]

    get_communities = cache(partial(find_communities, *full_networks))
    groups = NodeGroups.from_option(options.groups, names, get_communities)
    groups = groups._replace(codes=groups.codes[is_drawn])
    if isinstance(options.layout, Mapping):
        positions = read_positions(options.layout, names[is_drawn])
    elif options.layout != "spring":
        positions = compute_ring_layout(groups.codes, ring_per_group=options.layout == "groups")
    elif options.nodes is None:
        positions = compute_spring_layout(networks, get_communities()[is_drawn])
    else:  # the full network's communities would pull a neighbourhood apart
        positions = compute_spring_layout(networks, find_communities(average_networks(networks)))

    return Diagram(
        options=options,
        node_indices=node_indices,
        names=names[is_drawn],
        networks=networks,
        positions=positions,
        groups=groups,
        is_center=is_center[is_drawn],
        labeled_nodes=select_labeled_nodes(
            options.labels, average_networks(networks), is_center[is_drawn]
        ),
        descriptions=descriptions,
        relative_radii=_compute_relative_radii(options.size, names, full_networks)[:, is_drawn],
        ring_fractions=ring_fractions,
        max_weight=require_number("maximum", max_weight, above=0),
        note=_describe_omissions(options, hidden_count=len(names) - len(node_indices)),
    )


def _select_nodes(
    options: DiagramOptions, names: pd.Index, networks: list[Network]
) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the nodes to draw, and of the centres of a neighbourhood."""
    no_centers = np.zeros(len(names), bool)
    if options.nodes is None:
        if options.radius is not None:
            raise ValueError(
                f"radius requires nodes, from which it counts edges; got only radius "
                f"{format_value(options.radius)}."
            )
        return select_connected_nodes(options.isolates, networks), no_centers
    is_named = read_node_mask(options.nodes, names)
    is_drawn = select_neighborhood(is_named, options.radius, average_networks(networks))
    is_center = is_named if is_drawn.sum() > is_named.sum() else no_centers
    if options.isolates is not None:
        subnetworks = [network.extract_subnetwork(np.flatnonzero(is_drawn)) for network in networks]
        is_drawn[is_drawn.copy()] = select_connected_nodes(options.isolates, subnetworks)
    return is_drawn, is_center


def _compute_relative_radii(size: Any, names: pd.Index, networks: list[Network]) -> np.ndarray:
    """Return radii over the largest, shape (len(networks), p), with areas linear in `size`."""
    if size is None:
        return np.ones((len(networks), len(names)))
    values = np.array([read_node_values("size", size, names, network) for network in networks])
    values -= min(values.min(), 0)
    min_area = _MIN_RELATIVE_RADIUS**2
    return np.sqrt(min_area + (1 - min_area) * values / (values.max() or 1))


def _describe_omissions(options: DiagramOptions, hidden_count: int) -> str:
    omissions = []
    if options.threshold:
        omissions.append(f"edges under {options.threshold:g}")
    if hidden_count and options.nodes is not None:
        omissions.append(format_count(hidden_count, "other variable"))
    elif hidden_count:
        omissions.append(f"{format_count(hidden_count, 'variable')} with no edge")
    return f"Not drawn: {' and '.join(omissions)}" if omissions else ""
