"""Gaussian populations with known graphs, beyond those of `glassostat.simulate`."""

from functools import cache

import networkx as nx
import numpy as np
from scipy.linalg import block_diag

import glassostat as gs
from glassostat.simulate import Population
from scenarios.datasets import load_dataset


def build_banded_population(p, *band_values):
    """Return a population whose precision has `band_values[k - 1]` on its k-th off-diagonals."""
    bands = (
        value * (np.eye(p, k=offset) + np.eye(p, k=-offset))
        for offset, value in enumerate(band_values, 1)
    )
    return Population(np.eye(p) + sum(bands))


def build_hub_population(p, spoke_count, edge_value):
    """Return disjoint stars, each with `spoke_count` precision entries of `edge_value`."""
    precision = np.eye(p)
    for hub in range(0, p - spoke_count, spoke_count + 1):
        spokes = slice(hub + 1, hub + spoke_count + 1)
        precision[hub, spokes] = precision[spokes, hub] = edge_value
    return Population(precision)


def build_classic_populations(side=8, strength=1.0, seed=0):
    """Return six graphs on side² variables, with Θ's off-diagonal entries times `strength`."""
    p = side * side
    smallest_eigenvalue = 1 - 0.9 * strength
    return {
        "chain": build_banded_population(p, -0.4 * strength),
        "grid": gs.simulate.grid(side, -0.22 * strength),
        "hubs": build_hub_population(p, 15, 0.22 * strength),
        "AR(2)": build_banded_population(p, 0.5 * strength, 0.25 * strength),
        "random": gs.simulate.random(p, smallest_eigenvalue=smallest_eigenvalue, seed=seed),
        "scale-free": gs.simulate.scale_free(p, smallest_eigenvalue=smallest_eigenvalue, seed=seed),
    }


@cache
def fit_population_to_dataset(name, p, threshold):
    """Return the maximum-likelihood model on the sample partial correlations above `threshold`."""
    observations = load_dataset(name).iloc[:, :p].dropna()
    if name == "stocks":
        observations = observations.rank()
    correlation = observations.corr().to_numpy()
    saturated_fit = gs.GraphicalModel.from_covariance(correlation).fit(0)
    weights = np.where(saturated_fit.partial_correlation.abs() > threshold, 0, np.inf)
    model = gs.GraphicalModel.from_covariance(correlation, penalty_weights=weights)
    return Population(model.fit(1, tol=1e-14))


def draw_causal_population(p, mean_degree, rng):
    """Return the moralised graph of a random linear causal model whose DAG has `mean_degree`."""
    effects = rng.uniform(0.4, 1, (p, p)) * rng.choice([-1, 1], (p, p))
    has_effect = rng.random((p, p)) < mean_degree / p
    precision_root = np.eye(p) - np.tril(effects * has_effect, -1)
    return Population(precision_root.T @ precision_root)


def draw_tree_population(p, min_correlation, max_correlation, rng):
    """Return a preferential-attachment tree with uniformly distributed edge correlations."""
    precision_root = np.eye(p)
    tree = nx.barabasi_albert_graph(p, 1, int(rng.integers(2**31)))
    for parent, child in nx.bfs_edges(tree, 0):
        rho = rng.uniform(min_correlation, max_correlation)
        precision_root[child, [child, parent]] = np.array([1, -rho]) / np.sqrt(1 - rho**2)
    return Population(precision_root.T @ precision_root)


def draw_population_on_graph(graph, negative_fraction, rng):
    """Give a graph log-normal weights; `negative_fraction` of partial correlations are negative."""
    upper_triangle = np.triu(nx.to_numpy_array(graph), 1)
    upper_triangle *= np.exp(0.4 * rng.standard_normal(upper_triangle.shape))
    upper_triangle *= np.where(rng.random(upper_triangle.shape) < negative_fraction, 1, -1)
    weights = upper_triangle + upper_triangle.T
    # Scaling by the weighted degrees keeps a dense subgraph from weakening all other edges.
    scale = np.sqrt(1 + np.abs(weights).sum(axis=0))
    weights = weights / np.outer(scale, scale)
    return Population(np.eye(len(weights)) - 0.9 * weights / np.linalg.eigvalsh(weights)[0])


def draw_sum_score_population(p, rng):
    """Return groups of independent items, each with its noisy sum, which masks their edges."""
    weights = np.r_[np.ones(rng.integers(3, 7)), -1]
    block = np.diag(weights > 0) + np.outer(weights, weights) * rng.uniform(0.5, 4)
    block_count = max(p // len(block), 1)
    return Population(block_diag(*[block] * block_count))


def combine_populations(*populations):
    """Return the population whose independent components are `populations`."""
    return Population(block_diag(*(population.precision for population in populations)))
