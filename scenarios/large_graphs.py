"""Samples from connected graphs that are too large for a dense covariance matrix."""

import networkx as nx
import numpy as np
from scipy.sparse import eye_array
from scipy.sparse.linalg import cg

_SEED = 20
_LAPLACIAN_RIDGE = 0.3  # makes the graph Laplacian positive definite
_EXPRESSION_FACTOR_COUNT = 30


def draw_connected_sample(graph_type, p, n=500):
    """Return n rows with shuffled columns, and a penalty at which their graph stays connected.

    `graph_type` is "chain", "tree", "grid" or "random". A grid rounds p to a square.
    """
    rng = np.random.default_rng(_SEED)
    if graph_type in ("chain", "tree"):
        return _draw_tree_sample(p, n, rng, is_chain=graph_type == "chain"), 0.3
    if graph_type == "grid":
        side = round(p**0.5)
        return _draw_laplacian_sample(nx.grid_2d_graph(side, side), n, rng), 0.3
    return _draw_laplacian_sample(nx.gnm_random_graph(p, 2 * p, _SEED), n, rng), 0.22


def _draw_tree_sample(p, n, rng, is_chain):
    """Draw variables of unit variance, each with a correlation of 0.5 with its parent."""
    variables = rng.standard_normal((p, n))
    order = rng.permutation(p)
    for k in range(1, p):
        child = order[k]
        parent = order[k - 1 if is_chain else rng.integers(k)]
        variables[child] = 0.5 * variables[parent] + 0.75**0.5 * variables[child]
    return variables.T


def _draw_laplacian_sample(graph, n, rng):
    """Draw rows whose precision Θ is the graph's Laplacian plus a ridge."""
    nodes = list(graph)
    p = len(nodes)
    shuffled_nodes = [nodes[k] for k in rng.permutation(p)]
    incidence = nx.incidence_matrix(graph, shuffled_nodes, oriented=True)
    theta = incidence @ incidence.T + _LAPLACIAN_RIDGE * eye_array(p)
    observations = np.empty((p, n)).T
    for row in observations:
        edge_noise = incidence @ rng.standard_normal(incidence.shape[1])
        node_noise = _LAPLACIAN_RIDGE**0.5 * rng.standard_normal(p)
        # The right-hand side has covariance Θ, so the solution has covariance Θ⁻¹.
        row[:] = cg(theta, edge_noise + node_noise)[0]
    return observations


def draw_expression_sample(p, n=128, seed=_SEED):
    """Draw columns with common factors of decreasing strength, as in gene expression.

    Their default graph is connected, has many long cycles, and has a nearly singular refit.
    """
    rng = np.random.default_rng(seed)
    factor_scales = np.arange(1, _EXPRESSION_FACTOR_COUNT + 1) ** -0.5
    factors = rng.standard_normal((n, _EXPRESSION_FACTOR_COUNT)) * factor_scales
    loadings = rng.standard_normal((_EXPRESSION_FACTOR_COUNT, p))
    return factors @ loadings + rng.uniform(0.7, 2, p) * rng.standard_normal((n, p))
