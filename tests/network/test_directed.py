"""Centralities and figures of directed networks."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PolyCollection

from glassostat._api.network_view import NetworkView
from glassostat._network.network import Network


def build_view(matrix):
    keys = np.flatnonzero(matrix)
    network = Network(len(matrix), keys, matrix.flat[keys], directed=True)
    return NetworkView(pd.RangeIndex(len(matrix)), network)


@pytest.mark.parametrize("density", [0, 0.08, 0.3])
def test_centralities_match_networkx(density, rng):
    matrix = rng.normal(size=(15, 15)) * (rng.random((15, 15)) < density) + np.diag(rng.random(15))
    view = build_view(matrix)
    table = view.centrality()
    np.testing.assert_allclose(table["self_loop"], matrix.diagonal())
    graph = view.graph.copy()
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    expected = {
        "out_strength": dict(graph.out_degree(weight="weight")),
        "in_strength": dict(graph.in_degree(weight="weight")),
        "strength": dict(graph.degree(weight="weight")),
        "in_degree": dict(graph.in_degree),
        "degree": dict(graph.degree),
        "betweenness": nx.betweenness_centrality(graph, weight="distance", normalized=False),
        "closeness": pd.Series(nx.closeness_centrality(graph.reverse(), distance="distance")) / 14,
    }
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], pd.Series(values), atol=1e-12, err_msg=name)
    np.fill_diagonal(matrix, 0)
    np.testing.assert_allclose(table["out_expected_influence"], matrix.sum(axis=1))


def test_plot_has_arrowheads_at_targets_and_separates_opposite_edges():
    matrix = np.array([[0, 0.1, 0], [-0.2, 0, 0], [0, 0, 0.3]])
    positions = np.array([[0, 0], [1, 0], [0, 1.0]])
    ax = build_view(matrix).plot(layout=dict(enumerate(positions)))
    heads, shafts = (
        next(item for item in ax.collections if type(item) is kind)
        for kind in (PolyCollection, LineCollection)
    )
    tips = np.array([path.vertices[0] for path in heads.get_paths()])
    assert np.linalg.norm(tips[:, None] - positions, axis=2).argmin(axis=1).tolist() == [1, 0, 2]
    forward, backward, loop = shafts.get_segments()
    assert forward[:, 1].mean() * backward[:, 1].mean() < 0
    assert np.ptp(loop, axis=0).min() > 0.05


def test_undirected_network_refuses_a_directed_centrality():
    view = NetworkView(pd.RangeIndex(2), Network(2, np.array([1]), np.array([0.5])))
    with pytest.raises(ValueError, match="'in_strength' requires a directed network"):
        view.plot_centrality(which="in_strength")
