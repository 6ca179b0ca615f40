"""Random populations of any size, from a graph family, a density and a strength."""

from functools import partial

import networkx as nx
import numpy as np
from scipy.optimize import brentq

from glassostat.simulate import Population

_MIN_EIGENVALUE = 1e-3  # of Θ with a unit diagonal; some graphs cannot reach every strength


def _draw_seed(rng):
    return int(rng.integers(2**31))


def _draw_empty_graph(p, mean_degree, rng):
    return nx.empty_graph(p)


def _draw_chain(p, mean_degree, rng):
    return nx.path_graph(p)


def _draw_small_world(p, mean_degree, rng):
    neighbor_count = min(2 * max(round(mean_degree / 2), 1), p)
    return nx.watts_strogatz_graph(p, neighbor_count, 0.1, _draw_seed(rng))


def _draw_random_graph(p, mean_degree, rng):
    return nx.gnm_random_graph(p, max(round(p * mean_degree / 2), 1), _draw_seed(rng))


def _draw_scale_free_graph(p, mean_degree, rng):
    attachment_count = min(max(round(mean_degree / 2), 1), p - 1)
    return nx.barabasi_albert_graph(p, attachment_count, _draw_seed(rng))


def _draw_cliques(p, mean_degree, rng):
    clique_codes = np.arange(p) // (round(mean_degree) + 1)
    return nx.from_numpy_array((clique_codes[:, None] == clique_codes) & ~np.eye(p, dtype=bool))


def _draw_dense_graph(p, mean_degree, rng):
    """Link 20% to 60% of the pairs, so that the degree grows with p."""
    return _draw_random_graph(p, (0.2 + 0.4 * rng.random()) * (p - 1), rng)


def _compute_max_correlation(precision):
    covariance = np.linalg.inv(precision)
    scale = np.sqrt(covariance.diagonal())
    return np.abs(np.triu(covariance / np.outer(scale, scale), 1)).max()


def _draw_on_graph(draw_graph, p, mean_degree, strength, rng):
    """Give a graph uneven weights, scaled so that the largest correlation is `strength`."""
    weights = np.triu(nx.to_numpy_array(draw_graph(p, mean_degree, rng)), 1)
    if not weights.any():
        return np.eye(p)
    negative_fraction = rng.choice([0, 0.2, 0.5])
    weights *= np.exp(rng.uniform(0, 0.5) * rng.standard_normal((p, p)))
    weights *= np.where(rng.random((p, p)) < negative_fraction, -1, 1)
    weights += weights.T
    # Scaling by the weighted degrees keeps a dense subgraph from weakening all other edges.
    scale = np.sqrt(1 + np.abs(weights).sum(axis=0))
    weights /= np.outer(scale, scale)
    weights /= np.linalg.eigvalsh(weights)[-1]

    def compute_excess(factor):
        return _compute_max_correlation(np.eye(p) - factor * weights) - strength

    factor = 1 - _MIN_EIGENVALUE
    if compute_excess(factor) > 0:
        factor = brentq(compute_excess, 0, factor, xtol=1e-5)
    return np.eye(p) - factor * weights


def _draw_tree(p, mean_degree, strength, rng):
    """Draw a tree whose edges have correlations from half of `strength` to all of it."""
    root = np.eye(p)
    for child in range(1, p):
        rho = strength * (1 if child == 1 else rng.uniform(0.5, 1))
        root[child, [child, rng.integers(child)]] = np.array([1, -rho]) / np.sqrt(1 - rho**2)
    return root.T @ root


def _draw_autoregression(p, mean_degree, strength, rng):
    root = np.eye(p) - strength * np.eye(p, k=-1)
    root[1:] /= np.sqrt(1 - strength**2)
    return root.T @ root


def _draw_causal_model(p, mean_degree, strength, rng):
    """Draw a linear causal model. Its graph also links the parents of each child."""
    has_effect = np.tril(rng.random((p, p)) < min(mean_degree, 3) / p, -1)
    has_effect[1, 0] = True
    effects = strength * rng.uniform(0.5, 1.2, (p, p)) * rng.choice([-1, 1], (p, p))
    root = np.eye(p) - effects * has_effect
    return root.T @ root


def _draw_one_factor_model(p, mean_degree, strength, rng):
    """Draw items that share one factor, so that every pair is an edge."""
    loadings = np.sqrt(strength) * rng.uniform(0.6, 1, p)
    return np.linalg.inv(np.outer(loadings, loadings) + np.diag(1 - loadings**2))


def _draw_shared_hubs(p, mean_degree, strength, rng):
    """Draw `mean_degree` independent hubs, which explain about `strength` of the others."""
    hub_count = round(mean_degree)
    effects = rng.uniform(0.5, 1, (p - hub_count, hub_count))
    root = np.eye(p)
    root[hub_count:, :hub_count] = -effects
    root[hub_count:] /= np.sqrt(np.mean(effects**2) * hub_count * (1 / strength - 1))
    return root.T @ root


GRAPH_FAMILIES = {
    "empty": partial(_draw_on_graph, _draw_empty_graph),
    "chain": partial(_draw_on_graph, _draw_chain),
    "small world": partial(_draw_on_graph, _draw_small_world),
    "random": partial(_draw_on_graph, _draw_random_graph),
    "scale-free": partial(_draw_on_graph, _draw_scale_free_graph),
    "cliques": partial(_draw_on_graph, _draw_cliques),
    "dense": partial(_draw_on_graph, _draw_dense_graph),
    "tree": _draw_tree,
    "autoregression": _draw_autoregression,
    "causal": _draw_causal_model,
    "one factor": _draw_one_factor_model,
}
"""Functions of (p, mean_degree, strength, rng) that draw a precision matrix."""

_ALL_FAMILIES = GRAPH_FAMILIES | {
    "shared hubs": _draw_shared_hubs
}  # the last is never drawn at random


def draw_population(family, p, mean_degree, strength, rng):
    """Draw a population with unit variances, and with its variables in a random order."""
    order = rng.permutation(p)
    precision = _ALL_FAMILIES[family](p, mean_degree, strength, rng)[np.ix_(order, order)]
    return standardize_population(precision)


def standardize_population(precision):
    """Return the population that has the partial correlations of `precision` and unit variances."""
    scale = np.sqrt(np.linalg.inv(precision).diagonal())
    precision = precision * np.outer(scale, scale)
    return Population((precision + precision.T) / 2)


def compute_partial_correlations(precision):
    """Return the partial correlation of each pair i < j."""
    scale = np.sqrt(precision.diagonal())
    return -(precision / np.outer(scale, scale))[np.triu_indices(len(precision), 1)]
