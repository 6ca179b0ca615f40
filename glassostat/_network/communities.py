"""Communities of nodes, and pairs of nodes that may measure the same thing."""

import math
from collections import Counter
from functools import reduce

import numpy as np
from scipy.sparse import triu

from .._kernels.graphs import run_louvain
from .._utils.memory import require_memory
from .network import Network, PartialCorrelationNetwork, average_networks

# Louvain's result depends on the order of the nodes, so the best of several runs is kept. Large
# graphs get fewer.
_MAX_RUN_COUNT = 10
_MAX_EDGES_IN_ALL_RUNS = 1_000_000
_MODULARITY_TOL = 1e-9  # a later run must be better by more than rounding error
_MIN_AFFINITY = 1e-12  # lets a node join a neighbour even if none of its edges has any affinity

# Chance splits of one factor have a ratio near 1, less the effect of selecting the split. This is
# halfway to factors that correlate 0.6, which is about the most in personality inventories.
_MIN_MERGED_RATIO = 0.8
MAX_MERGED_NODE_COUNT = 2000  # the correlations are a dense inverse
_MIN_CORRELATION = 1e-12  # avoids 0 / 0

# Peak memory of an edge in Louvain's method, and of a pair in the topological overlap.
_BYTES_PER_EDGE = 160
_BYTES_PER_PAIR = 64


def find_communities(*networks: Network, max_run_count: int = _MAX_RUN_COUNT) -> np.ndarray:
    """Maximise the modularity of the networks' mean affinities, and merge indistinct communities.

    Code 0 is the largest community.
    """
    p = networks[0].node_count
    networks = tuple(map(_include_unconfirmed_edges, networks))
    if not any(network.drop_self_loops().edge_count for network in networks):
        return np.arange(p)
    affinity_networks = []
    correlation_matrices = []
    for network in networks:
        if isinstance(network, PartialCorrelationNetwork) and p <= MAX_MERGED_NODE_COUNT:
            correlations = network.compute_correlations()
            affinities = network.compute_affinities(correlations)
            correlation_matrices.append(np.abs(correlations))
        else:
            affinities = network.compute_affinities()
        affinity_networks.append(Network(p, network.keys, affinities, directed=network.directed))

    labels = _maximize_modularity(average_networks(affinity_networks), max_run_count)
    if correlation_matrices:
        _merge_indistinct_communities(labels, reduce(np.add, correlation_matrices))
    return _number_by_size(labels)


def _include_unconfirmed_edges(network: Network) -> Network:
    """Such edges may link the wrong pairs, but they show which variables share a factor."""
    if isinstance(network, PartialCorrelationNetwork) and network.searched:
        return network.searched
    return network


def _maximize_modularity(network: Network, max_run_count: int) -> np.ndarray:
    """Label each node by a node, equal within each community of the best run."""
    p = network.node_count
    require_memory(_BYTES_PER_EDGE * network.edge_count, "Community detection", "Use fewer edges.")
    sources, targets, weights = network.list_arcs()
    weights = weights.round(9) + _MIN_AFFINITY
    strengths = np.bincount(sources, weights, p)
    # Orders that derive from the strengths make the result independent of the column order.
    by_strength = np.argsort(-strengths.round(7), kind="stable")
    run_count = max(min(_MAX_EDGES_IN_ALL_RUNS // network.edge_count, max_run_count), 1)
    best_modularity = -math.inf
    for run in range(run_count):
        order = np.random.default_rng(run).permutation(by_strength) if run else by_strength
        labels = np.empty(p, np.int64)
        modularity = run_louvain(sources, targets, weights, strengths, order, labels)
        if modularity > best_modularity + _MODULARITY_TOL:
            best_modularity = modularity
            best_labels = labels
    return best_labels


def _merge_indistinct_communities(labels: np.ndarray, correlations: np.ndarray) -> None:
    """Merge communities whose variables correlate nearly as much between them as within them.

    Modularity splits any sparse graph, even a random selection of one factor's equal edges. The
    ratio of the mean absolute `correlations` estimates the correlation of two communities' factors.
    Overwrites both arguments.
    """
    np.fill_diagonal(correlations, 0)
    label_counts = np.bincount(labels)
    (communities,) = np.nonzero(label_counts > 1)
    sizes = label_counts[communities]
    membership = (labels[:, None] == communities).astype(float)
    sums = membership.T @ correlations @ membership
    while len(communities) > 1:
        within_scales = np.sqrt(sums.diagonal() / (sizes * (sizes - 1)) + _MIN_CORRELATION)
        scales = sizes * within_scales
        ratios = sums / scales / scales[:, None]
        np.fill_diagonal(ratios, 0)
        first, second = divmod(int(ratios.argmax()), len(communities))
        if ratios[first, second] < _MIN_MERGED_RATIO:
            break
        labels[labels == communities[second]] = communities[first]
        sizes[first] += sizes[second]
        sums[first] += sums[second]
        sums[:, first] += sums[:, second]
        communities = np.delete(communities, second)
        sizes = np.delete(sizes, second)
        sums = np.delete(np.delete(sums, second, axis=0), second, axis=1)


def _number_by_size(labels: np.ndarray) -> np.ndarray:
    """Return codes from 0, by descending size and then by the first node."""
    label_list = labels.tolist()
    code_by_label = {
        label: code for code, (label, _) in enumerate(Counter(label_list).most_common())
    }
    return np.array([code_by_label[label] for label in label_list])


def match_communities(reference_codes: np.ndarray, other_codes: np.ndarray) -> np.ndarray:
    """Mark the nodes whose other community is the one paired with their reference community.

    Communities are paired one to one, so that as many nodes as possible are marked.
    """
    from scipy.optimize import linear_sum_assignment

    shape = (int(reference_codes.max()) + 1, int(other_codes.max()) + 1)
    require_memory(24 * math.prod(shape), "Matching the communities", "Use fewer columns.")
    pair_codes = reference_codes.astype(np.int64) * shape[1] + other_codes
    overlap = np.bincount(pair_codes, minlength=math.prod(shape)).reshape(shape)
    paired_reference, paired_other = linear_sum_assignment(overlap, maximize=True)
    partners = np.full(len(overlap), -1)
    partners[paired_reference] = paired_other
    return partners[reference_codes] == other_codes


def compute_topological_overlaps(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Return the keys of the pairs that have any weighted topological overlap, and that overlap.

    With a = |weight|, it is (a_ij + Σ_k a_ik·a_kj) / (1 − a_ij + min(strength_i, strength_j)).
    """
    network.require_undirected("The topological overlap")
    path_count = np.sum(network.compute_degrees() ** 2.0)  # of two edges
    pair_count = min(path_count, network.node_count**2)
    require_memory(_BYTES_PER_PAIR * pair_count, "The topological overlap", "Use a larger penalty.")
    adjacency = abs(network.to_adjacency())
    numerators = triu(adjacency + adjacency @ adjacency, 1).tocoo()
    strengths = adjacency.sum(axis=1)
    i = numerators.row.astype(int)
    j = numerators.col.astype(int)
    direct = adjacency[i, j] if len(i) else 0
    overlaps = numerators.data / (1 - direct + np.minimum(strengths[i], strengths[j]))
    return i * network.node_count + j, overlaps
