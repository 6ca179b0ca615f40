import networkx as nx
import numpy as np
import pandas as pd

import glassostat as gs


def test_graphml_preserves_node_attributes(block_data, true_communities, tmp_path):
    fit = gs.GraphicalModel(block_data.add_prefix("x")).fit()
    attributes = pd.DataFrame({"text": ["<a>", None], "reversed": [True, False]}, ["x1", "x2"])
    nx.write_graphml(fit.graph_with(fit.centrality().join(attributes)), tmp_path / "g")
    nodes = nx.read_graphml(tmp_path / "g").nodes
    expected = fit.centrality(true_communities).loc["x1"].to_dict()
    assert nodes["x1"] == expected | {"community": 1, "text": "<a>", "reversed": True}
    assert "text" not in nodes["x2"]
    assert fit.graph.nodes["x21"]["community"] == 4


def test_shortest_path_by_distance_follows_strong_edges():
    precision = np.array([[1, -0.5, -0.1], [-0.5, 1, 0.5], [-0.1, 0.5, 1]])
    fit = gs.GraphicalModel.from_covariance(np.linalg.inv(precision)).fit(0)
    assert nx.dijkstra_path(fit.graph, 0, 2, weight="distance") == [0, 1, 2]
