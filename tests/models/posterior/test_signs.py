"""Exceptions among many positive edges, which a prior that expects a common factor would hide."""

import numpy as np
import pytest

import glassostat as gs

pytestmark = pytest.mark.filterwarnings("ignore::glassostat.ConvergenceWarning")  # of short runs


def test_negative_edge_among_items_of_one_factor_keeps_its_sign():
    precision = np.linalg.inv(np.where(np.eye(20), 1, 0.49))
    precision[0, 1] = precision[1, 0] = 0.25 * precision[0, 0]
    fit = gs.GraphicalModel.from_covariance(np.linalg.inv(precision), nobs=300).fit()
    edges = fit.sample_posterior(300, n_chains=2).edges.set_index(["source", "target"])
    edge = edges.loc[0, 1]
    assert edge["evidence"] == "present"
    assert edge["lower"] < -0.25 < edge["partial_correlation"] < -0.15


def test_absent_pairs_of_a_positive_bipartite_graph_are_not_probable():
    adjacency = np.kron(1 - np.eye(2), np.ones((10, 10)))
    rows = gs.simulate.Population(np.eye(20) - 0.09 * adjacency).sample(300, seed=0)
    edges = gs.GraphicalModel(rows).fit().sample_posterior(300, n_chains=2).edges
    absent_pairs = edges[adjacency[edges["source"], edges["target"]] == 0]
    assert absent_pairs["probability"].mean() < 0.75
    assert (absent_pairs["lower"] > 0).mean() < 0.1
