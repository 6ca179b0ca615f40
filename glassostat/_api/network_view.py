"""The tables, centralities and figures of a labelled network."""

from __future__ import annotations

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._data.variables import align_to_variables, read_communities
from .._models.state import ResultState
from .._network.centrality import (
    BRIDGE_CENTRALITIES,
    SUM_CENTRALITIES,
    Centralities,
    list_centralities,
)
from .._network.communities import compute_topological_overlaps, find_communities
from .._network.network import LabelledNetwork, Network
from .._network.tables import build_graph, build_pair_table, tabulate_edges
from .._reporting import MAX_EDGES_SHOWN
from .._reporting.summary import Reportable, Summary
from .._utils.validation import require_number

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes


class NetworkView(Reportable):
    """A network's tables, centralities and figures."""

    state: LabelledNetwork | ResultState

    def __init__(self, names: pd.Index, network: Network) -> None:
        self.state = LabelledNetwork(names, network)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.state.names)} variables, {self.n_edges} edges>"

    def summary(self) -> Summary:
        """List the strongest edges."""
        facts = {"Variables": len(self.state.names), "Edges": self.n_edges}
        return Summary("Network", [facts, self.edges.head(MAX_EDGES_SHOWN)])

    @cached_property
    def edges(self) -> pd.DataFrame:
        """`source`, `target` and the weight of each edge, strongest first."""
        return tabulate_edges(self.state.names, self.state.network).to_frame()

    @property
    def n_edges(self) -> int:
        """The number of edges."""
        return self.state.network.edge_count

    @cached_property
    def graph(self) -> nx.Graph:
        """A networkx graph. Each edge has the columns of `edges`, a `weight` and a `distance`.

        The `weight` is absolute, and `distance` is its reciprocal, for functions that find paths.
        Each node has its `community`, and the centralities that are sums over its edges.
        """
        return self.graph_with({})

    def graph_with(self, attributes: Any) -> nx.Graph:
        """Return a new `graph` whose nodes also have the columns of a table, by variable."""
        nodes = self._tabulate_centralities(("degree", *SUM_CENTRALITIES, *BRIDGE_CENTRALITIES))
        nodes["community"] = self.communities()
        for name, column in attributes.items():
            nodes[name] = align_to_variables(column, self.state.names, "attributes")
        return build_graph(self.state.network, nodes, self.edges)

    def communities(self) -> pd.Series:
        """Return each variable's community, numbered from 1 for the largest.

        They are Louvain's, and the same at each call. In a `Fit`, each edge is weighted by its
        partial correlation times its correlation, and with up to 2000 variables two communities are
        merged if the correlations between them are at least 0.8 of those within them. A variable
        with no edge is its own community.
        """
        return pd.Series(self._community_codes + 1, self.state.names, name="community")

    def centrality(self, communities: Any = None) -> pd.DataFrame:
        """Return each variable's centralities.

        Parameters
        ----------
        communities
            Each variable's community, such as `communities()` gives, or a mapping from each
            community to its variables. It adds the bridge centralities.

        Returns
        -------
        pandas.DataFrame
            `strength` and `expected_influence`, the sums of absolute and of signed weights;
            `betweenness` and `closeness`, with ``1 / |weight|`` as an edge's length; in a `Fit`,
            `predictability`, the fraction of variance that the neighbours explain; `degree`, the
            number of edges. `bridge_strength` and `bridge_expected_influence` sum only the edges
            to other communities. In a directed network, the sums and the degree count both
            directions, and also have `in_` and `out_` forms. Only `self_loop` counts a variable's
            effect on itself, and `closeness` follows the paths that leave it. Under a latent
            method, `predictability` is that of the latent variables, as ``attrs["notes"]`` says.
        """
        names = list_centralities(self.state.network, include_bridge=communities is not None)
        table = self._tabulate_centralities(names, communities)
        table.attrs["notes"] = self._describe_centralities()
        return table

    def redundant_items(self, threshold: float = 0.25) -> pd.DataFrame:
        """List the pairs that may measure the same thing, by their weighted topological `overlap`.

        The default threshold is that of Christensen, Garrido and Golino (2023).
        """
        keys, overlaps = compute_topological_overlaps(self.state.network)
        is_redundant = overlaps >= require_number("threshold", threshold, at_least=0)
        overlaps = overlaps[is_redundant]
        return build_pair_table(
            self.state.names, keys[is_redundant], {"overlap": overlaps}, sort_by=overlaps
        )

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the network: blue edges are positive, and dashed orange ones negative.

        Parameters
        ----------
        ax
            Where to draw; by default a new figure.
        nodes
            Draw only these variables: a name, several names, or a boolean for each variable.
        radius
            Also draw the variables within this many edges of `nodes`. By default it is 1 for a
            single variable, and otherwise 0.
        layout
            ``"spring"``, ``"circle"``, ``"groups"`` (a ring for each), or positions by name,
            such as another fit's `layout()`.
        groups
            What colours the nodes: ``"communities"``, or as the communities of `centrality`.
        labels
            Whether to name the nodes, or how many of the strongest to name. By default all of
            up to 150 are named if they fit, and otherwise 20.
        descriptions
            A text for each variable, listed in the legend.
        rings
            True draws each variable's predictability around it; or give a fraction for each.
        size
            A centrality's name, or a value for each variable, to which its node's area grows.
        threshold
            Edges weaker than this are not drawn.
        maximum
            The weight of the widest edge. Give several plots the same.
        isolates
            Whether to draw variables with no edge. By default they are, unless they are many.
        """
        from .._reporting.plots.network import plot_networks

        return plot_networks(self.state.names, {None: self.state.network}, [ax], **options)[0]

    def layout(self, seed: int = 0) -> dict[Any, np.ndarray]:
        """Return reproducible node positions, to reuse in other plots."""
        from .._network.layout import compute_spring_layout

        positions = compute_spring_layout([self.state.network], self._community_codes, seed)
        return dict(zip(self.state.names, positions, strict=True))

    def plot_matrix(self, ax: Axes | None = None, *, groups: Any = None) -> Axes:
        """Draw the edge weights as a heat map, in the order of any `groups` of `plot`."""
        from .._reporting.plots.matrix import plot_matrix

        return plot_matrix(self.state.names, self.state.network, groups, ax)

    def plot_centrality(
        self,
        ax: Axes | None = None,
        *,
        which: Any = SUM_CENTRALITIES,
        communities: Any = None,
        top: int | None = 40,
    ) -> Axes:
        """Draw the centralities named by `which`, for the `top` variables by the first of them."""
        from .._reporting.plots.intervals import plot_centrality

        centralities = Centralities.from_names(which, partial(self._read_communities, communities))
        table = centralities.build_label_table(self.state.names)
        table["estimate"] = centralities.compute_values(self.state.network).ravel()
        return plot_centrality(table, top, ax)

    @cached_property
    def _community_codes(self) -> np.ndarray:
        return find_communities(self.state.network)

    def _describe_centralities(self) -> list[str]:
        return []

    def _read_communities(self, communities: Any) -> np.ndarray:
        """Return the codes of the caller's communities, or else of those that were detected."""
        if communities is None:
            return self._community_codes
        return read_communities(communities, self.state.names)

    def _tabulate_centralities(
        self, names: tuple[str, ...], communities: Any = None
    ) -> pd.DataFrame:
        centralities = Centralities.from_names(names, partial(self._read_communities, communities))
        values = centralities.compute_values(self.state.network)
        return pd.DataFrame(values.T, self.state.names, names).astype(
            {name: int for name in names if name.endswith("degree")}
        )
