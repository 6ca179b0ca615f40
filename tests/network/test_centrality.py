"""Centralities, bridge centralities and redundant items."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import glassostat as gs


def test_centralities_match_networkx():
    fit = gs.GraphicalModel(gs.simulate.random(40, 2, seed=0).sample(300, seed=0)).fit()
    graph = fit.graph.copy()
    table = fit.centrality()
    assert not nx.is_connected(graph)
    for _, _, edge in graph.edges(data=True):
        edge["length"] = 1 / edge["weight"]
    expected = {
        "strength": dict(graph.degree(weight="weight")),
        "expected_influence": dict(graph.degree(weight="partial_correlation")),
        "betweenness": nx.betweenness_centrality(graph, weight="length", normalized=False),
        "closeness": pd.Series(nx.closeness_centrality(graph, distance="length")) / 39,
        "predictability": 1 - 1 / (np.diag(fit.precision) * np.diag(fit.covariance)),
        "degree": dict(graph.degree),
    }
    pd.testing.assert_frame_equal(
        table,
        pd.DataFrame({name: pd.Series(values) for name, values in expected.items()}),
        check_index_type=False,
        atol=1e-12,
    )


def test_bridge_centralities_degree_and_overlap_match_definitions(block_data, true_communities):
    fit = gs.GraphicalModel(block_data).fit(0.02)
    partials = fit.partial_correlation.to_numpy() - np.eye(22)
    table = fit.centrality(true_communities)
    bridges = partials * (true_communities[:, None] != true_communities)
    np.testing.assert_allclose(table["bridge_strength"], np.abs(bridges).sum(axis=1))
    np.testing.assert_allclose(table["bridge_expected_influence"], bridges.sum(axis=1), atol=1e-15)
    np.testing.assert_array_equal(table["degree"], np.count_nonzero(partials, axis=1))
    indices_by_community = {k: np.flatnonzero(true_communities == k).tolist() for k in range(1, 5)}
    assert table.equals(fit.centrality(indices_by_community))
    assert "bridge_strength" in fit.case_dropping(10).cs_coefficient
    with pytest.raises(ValueError, match="no label for 21"):
        fit.centrality(dict(enumerate(true_communities[:-1])))

    weights = np.abs(partials)
    strengths = weights.sum(axis=1)
    overlap = (weights @ weights + weights) / (np.minimum.outer(strengths, strengths) + 1 - weights)
    pairs = fit.redundant_items(0)
    np.testing.assert_allclose(pairs["overlap"], overlap[pairs["source"], pairs["target"]])


def test_near_duplicate_item_has_largest_overlap(block_data, rng):
    duplicate = block_data[3] + rng.standard_normal(1500) / 2
    pairs = gs.GraphicalModel(block_data.assign(duplicate=duplicate)).fit().redundant_items()
    assert pairs.loc[0, ["source", "target"]].tolist() == [3, "duplicate"]
    assert pairs["overlap"][0] > 1.5 * pairs["overlap"][1:].max()


@pytest.mark.parametrize("penalty", ["auto", 0.3])
@pytest.mark.parametrize("graph", [nx.cycle_graph(12), nx.hypercube_graph(3)], ids=["ring", "cube"])
def test_betweenness_splits_equally_short_paths(graph, penalty):
    adjacency = nx.to_numpy_array(graph)
    precision = np.eye(len(graph)) - 0.8 * adjacency / adjacency[0].sum()
    fit = gs.GraphicalModel.from_covariance(np.linalg.inv(precision), 1000).fit(penalty, tol=1e-12)
    expected = nx.betweenness_centrality(graph, normalized=False)
    np.testing.assert_allclose(fit.centrality()["betweenness"], list(expected.values()))
