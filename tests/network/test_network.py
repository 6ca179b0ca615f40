"""A network that is directed, or has probabilities, can be the estimate of a result."""

from dataclasses import dataclass

import numpy as np
import pytest

import glassostat as gs
from glassostat._models.base import Estimate
from glassostat._network.network import Network

# a -> b, b -> a and the self-loop c -> c, among eight variables.
DIRECTED = Network(
    node_count=8,
    keys=np.array([1, 8, 18]),
    weights=np.array([0.2, -0.5, 0.3]),
    directed=True,
    probabilities=np.array([0.6, 0.9, 0.7]),
)


@dataclass(frozen=True)
class DirectedEstimate(Estimate):
    network = DIRECTED


@pytest.fixture
def result(data):
    return gs.NetworkResult(gs.GraphicalModel(data), DirectedEstimate())


def test_edge_table_has_directions_and_probabilities(result):
    assert result.edges.to_numpy().tolist() == [
        ["b", "a", -0.5, 0.9],
        ["c", "c", 0.3, 0.7],
        ["a", "b", 0.2, 0.6],
    ]


def test_directed_adjacency_is_not_symmetrized():
    expected = [[0, 0.2, 0], [-0.5, 0, 0], [0, 0, 0.3]]
    np.testing.assert_array_equal(DIRECTED.to_adjacency().toarray()[:3, :3], expected)


def test_subnetwork_keeps_the_attributes_of_its_edges():
    subnetwork = DIRECTED.extract_subnetwork(np.array([1, 2]))
    assert subnetwork.keys.tolist() == [3]
    assert subnetwork.probabilities.tolist() == [0.7]


def test_redundant_items_refuses_a_directed_network(result):
    with pytest.raises(ValueError, match="requires an undirected network"):
        result.redundant_items()
