"""Networks as labelled tables and as networkx graphs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._utils.table import LabelColumn, Table
from .network import Network

if TYPE_CHECKING:
    import networkx as nx

_RESERVED_COLUMNS = (
    "source",
    "target",
    "variable",
    "centrality",
    "difference",
    "differs",
    "pvalue",
    "adjusted_pvalue",
    "qvalue",
    "lag",
)


def tabulate_pairs(
    names: pd.Index,
    keys: np.ndarray,
    columns: dict[Any, np.ndarray],
    sort_by: np.ndarray | None = None,
) -> Table:
    """Tabulate the pairs with these edge `keys`, by descending ``abs(sort_by)`` and then by key."""
    order: np.ndarray | slice = slice(None)
    if sort_by is not None:
        order = np.lexsort((keys, -np.abs(sort_by).round(12)))
    sources, targets = np.divmod(keys[order], len(names))
    endpoints = {"source": LabelColumn(names, sources), "target": LabelColumn(names, targets)}
    return Table({**endpoints, **{name: column[order] for name, column in columns.items()}})


def build_pair_table(
    names: pd.Index,
    keys: np.ndarray,
    columns: dict[Any, np.ndarray],
    sort_by: np.ndarray | None = None,
) -> pd.DataFrame:
    """Return `tabulate_pairs` as a DataFrame."""
    return tabulate_pairs(names, keys, columns, sort_by).to_frame()


def tabulate_edges(names: pd.Index, network: Network, **extra_columns: np.ndarray) -> Table:
    """Tabulate a network's edges, strongest first. `extra_columns` are in the order of its keys."""
    columns = {network.weight_name: network.weights} | extra_columns
    if network.probabilities is not None:
        columns["probability"] = network.probabilities
    return tabulate_pairs(names, network.keys, columns, sort_by=network.weights)


def format_group_headers(labels: list[Any]) -> list[Any]:
    """Return the groups' labels as column names that differ from a table's other columns."""
    return [f"{label} (group)" if label in _RESERVED_COLUMNS else label for label in labels]


def build_graph(network: Network, nodes: pd.DataFrame, edges: pd.DataFrame) -> nx.Graph:
    """Build a graph from tables of attributes, adding each edge's `weight` and `distance`."""
    import networkx as nx

    graph = nx.DiGraph() if network.directed else nx.Graph()
    graph.add_nodes_from(nodes.index.tolist())
    for name, column in nodes.items():  # GraphML holds only numbers and text, and nothing missing
        values = column.dropna().astype(object).infer_objects()
        if values.dtype.kind not in "biuf":
            values = values.astype(str)
        nx.set_node_attributes(graph, values.to_dict(), str(name))
    if network.directed:  # of a pair's effects at several lags, the first is the strongest
        edges = edges.drop_duplicates(["source", "target"])
    attributes = edges.drop(columns=["source", "target"])
    weights = edges[network.weight_name].abs()
    records = attributes.assign(weight=weights, distance=1 / weights).to_dict("records")
    graph.add_edges_from(
        zip(edges["source"].tolist(), edges["target"].tolist(), records, strict=True)
    )
    return graph
