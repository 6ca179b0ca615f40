"""The forms in which penalty weights are accepted."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

from glassostat import GraphicalModel

NAMES = [2, 0, 1]
MATRIX = np.array([[1, np.inf, 1], [np.inf, 1, 0], [1, 0, 1]])
EDGES = {"source": [0, 0], "target": [2, 1], "weight": [np.inf, 0.0]}


@pytest.fixture
def numbered(data):
    return data.iloc[:, :3].set_axis(NAMES, axis=1)


@pytest.mark.parametrize(
    "weights",
    [
        MATRIX,
        pd.DataFrame(MATRIX, NAMES, NAMES).sort_index().sort_index(axis=1),
        pd.DataFrame(EDGES).assign(reason="theory"),
        pl.DataFrame(EDGES),
        nx.from_pandas_edgelist(pd.DataFrame(EDGES), edge_attr="weight"),
        nx.MultiDiGraph([(2, 0, {"weight": np.inf}), (0, 1, {"weight": 0}), (0, 1, {"weight": 0})]),
    ],
)
def test_every_form_matches_dict_of_pairs(numbered, weights):
    expected = GraphicalModel(numbered, penalty_weights={(2, 0): np.inf, (0, 1): 0}).fit(0.2)
    fit = GraphicalModel(numbered, penalty_weights=weights).fit(0.2)
    pd.testing.assert_frame_equal(fit.precision, expected.precision)


def test_matrix_of_variables_named_source_and_target_is_not_an_edge_table(numbered):
    names = ["source", "target", "weight"]
    weights = pd.DataFrame(MATRIX, names, names)
    fit = GraphicalModel(numbered.set_axis(names, axis=1), penalty_weights=weights).fit(0.2)
    expected = GraphicalModel(numbered, penalty_weights=MATRIX).fit(0.2)
    np.testing.assert_allclose(fit.precision, expected.precision)


@pytest.mark.parametrize(
    ("build_weights", "message"),
    [
        (lambda fit: nx.path_graph(3), r"0 to leave it .* inf to forbid it; the edge \(0, 1\)"),
        (lambda fit: fit.edges, 'must have a numeric "weight"'),
        (lambda fit: fit.graph, "the graph of a fit"),
        (lambda fit: fit.model.neighborhoods(0.1).graph, "the graph of a fit"),
        (lambda fit: pd.DataFrame(EDGES).assign(target=2), "one weight for each edge"),
        (lambda fit: pd.DataFrame(EDGES).assign(source=7), "variables of the model; got 7"),
    ],
)
def test_ambiguous_weights_are_refused(numbered, build_weights, message):
    weights = build_weights(GraphicalModel(numbered).fit(0.1))
    with pytest.raises(ValueError, match=message):
        GraphicalModel(numbered, penalty_weights=weights)


def test_graph_of_fit_is_accepted_with_new_weights(data):
    graph = GraphicalModel(data).fit().graph
    nx.set_edge_attributes(graph, 0, "weight")
    fit = GraphicalModel(data, penalty_weights=graph).fit(10)
    assert nx.utils.edges_equal(fit.graph.edges, graph.edges)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("penalty", ["auto", "ebic", 0.1])
@pytest.mark.parametrize("common_weight", [1e-200, 1.0, 1e200])
def test_weights_of_opposite_extremes_do_not_overflow(data, penalty, common_weight):
    weights = np.full((3, 3), common_weight)
    weights[0, 1] = weights[1, 0] = 1e-200
    weights[1, 2] = weights[2, 1] = 1e200
    precision = GraphicalModel(data.iloc[:, :3], penalty_weights=weights).fit(penalty).precision
    assert precision.iloc[0, 1] != 0
    if common_weight < 1e200:
        assert precision.iloc[1, 2] == 0
