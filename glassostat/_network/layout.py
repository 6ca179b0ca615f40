"""Reproducible node positions, in units of about the minimum distance between two nodes."""

import math

import numpy as np
from scipy.sparse import csr_array

from .._kernels.layout import NODE_SPACING, anneal_layout
from .._linalg.guarded import compute_eigenpairs, compute_gram_matrix
from .network import Network, average_networks

_COMMUNITY_SPACING = 1.9  # between nodes of different communities
_ATTRACTION_PER_NODE = 2.5  # the attractions of all edges sum to this times the node count
_BETWEEN_COMMUNITY_FACTOR = 0.3  # reduces the attraction of an edge between communities
_CLEARED_EDGES_PER_NODE = 0.8  # nodes avoid this many edges per node, the strongest

# In a larger network, no single edge can be traced. Wider gaps show its communities instead.
_MAX_SMALL_NODE_COUNT = 200
_LARGE_COMMUNITY_SPACING = 3.2

_COMMUNITY_RADIUS_FACTOR = 0.7  # a community's initial radius over the square root of its size
_CANDIDATE_CENTER_COUNT = 40  # random positions tried for each community
_CENTER_GRAVITY = 0.2  # prefers candidates near the origin
_OVERLAP_DECIMALS = 6  # overlaps that differ only by rounding error are ties
_MAX_STARTS = 8
_MAX_NODES_OVER_STARTS = 400  # bounds starts times nodes, so large networks get fewer starts
_ITERATION_COUNT = 250
_MIN_ISOLATES_PER_ROW = 8  # avoids a tall column of isolates under a narrow network


def compute_spring_layout(
    networks: list[Network], community_codes: np.ndarray, seed: int = 0
) -> np.ndarray:
    """Return positions, shape (p, 2), that keep strong edges short and communities apart.

    Isolated nodes are arranged in rows below the others.
    """
    mean_network = average_networks(networks)
    has_edges = mean_network.compute_degrees() > 0
    positions = np.zeros((mean_network.node_count, 2))
    if has_edges.any():
        _, community_codes = np.unique(community_codes[has_edges], return_inverse=True)
        subnetwork = mean_network.extract_subnetwork(np.flatnonzero(has_edges))
        positions[has_edges] = _optimize_positions(subnetwork, community_codes, seed)
    positions[~has_edges] = _arrange_isolates(int(np.sum(~has_edges)), positions)
    return positions


def compute_ring_layout(group_codes: np.ndarray, *, ring_per_group: bool) -> np.ndarray:
    """Return positions on one circle in the order of the groups, or on a circle for each group."""
    positions = np.empty((len(group_codes), 2))
    if not ring_per_group:
        positions[np.argsort(group_codes, kind="stable")] = _arrange_on_circle(len(group_codes))
        return positions
    codes, sizes = np.unique(group_codes, return_counts=True)
    max_diameter = 2 * np.linalg.norm(_arrange_on_circle(sizes.max())[0])
    centers = _arrange_on_circle(len(codes)) * (max_diameter + _COMMUNITY_SPACING) / NODE_SPACING
    for code, size, center in zip(codes, sizes, centers, strict=True):
        positions[group_codes == code] = center + _arrange_on_circle(size)
    return positions


def _arrange_on_circle(count: int) -> np.ndarray:
    """Return positions `NODE_SPACING` apart around the origin, clockwise from the top."""
    angles = 2 * np.pi * np.arange(count) / count
    radius = NODE_SPACING / 2 / math.sin(math.pi / count) if count > 1 else 0
    return radius * np.column_stack([np.sin(angles), np.cos(angles)])


def _arrange_isolates(count: int, positions: np.ndarray) -> np.ndarray:
    """Return `count` positions in rows, centred below `positions`."""
    left, bottom = positions.min(axis=0)
    fitting_count = np.ptp(positions[:, 0]) / NODE_SPACING + 1
    row_length = int(max(fitting_count, _MIN_ISOLATES_PER_ROW, math.sqrt(count)))
    rows, columns = np.divmod(np.arange(count), row_length)
    left += (fitting_count - min(count, row_length)) * NODE_SPACING / 2
    top = bottom - _COMMUNITY_SPACING
    return np.column_stack([left + NODE_SPACING * columns, top - NODE_SPACING * rows])


def _optimize_positions(network: Network, community_codes: np.ndarray, seed: int) -> np.ndarray:
    """Anneal from several starts, and rotate the best result so its long axis is horizontal."""
    p = network.node_count
    order = np.argsort(-network.weights, kind="stable")
    endpoints = np.column_stack(network.endpoints)[order]
    source_codes, target_codes = community_codes[endpoints].T
    factors = np.where(source_codes == target_codes, 1, _BETWEEN_COMMUNITY_FACTOR)
    attractions = network.weights[order] * factors
    attractions *= _ATTRACTION_PER_NODE * p / attractions.sum()

    is_small = p <= _MAX_SMALL_NODE_COUNT
    spacing = _COMMUNITY_SPACING if is_small else _LARGE_COMMUNITY_SPACING
    cleared_edge_count = int(_CLEARED_EDGES_PER_NODE * p) if is_small else 0
    radii = _COMMUNITY_RADIUS_FACTOR * np.sqrt(np.bincount(community_codes))
    later_and_earlier_codes = np.sort([source_codes, target_codes], axis=0)[::-1]
    community_attractions = csr_array(
        (attractions, tuple(later_and_earlier_codes)), shape=(len(radii), len(radii))
    )

    rng = np.random.default_rng(seed)
    candidates = []
    energies = []
    for _ in range(np.clip(_MAX_NODES_OVER_STARTS // p, 1, _MAX_STARTS)):
        centers = _pack_discs(community_attractions, radii + spacing / 2, rng)
        offsets = np.sqrt(rng.random(p)) * _draw_directions(p, rng)
        points = centers[community_codes] + radii[community_codes] * offsets
        energy = anneal_layout(
            points,
            endpoints,
            attractions,
            community_codes,
            spacing,
            cleared_edge_count,
            _ITERATION_COUNT,
            np.argsort(points.real),
            np.zeros((2, p), complex),
        )
        candidates.append(points - points.mean())
        energies.append(energy)

    positions = candidates[np.argmin(energies)].view(float).reshape(p, 2)
    _, principal_axes = compute_eigenpairs(compute_gram_matrix(positions))
    return positions @ principal_axes[:, ::-1]


def _pack_discs(attractions: csr_array, radii: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the complex centres of discs, each tangent to an earlier one.

    Among random candidates, the least overlap decides, and then attraction plus gravity.
    `attractions` is lower triangular.
    """
    centers = np.zeros(len(radii), complex)
    for k in range(1, len(radii)):
        neighbors = rng.integers(k, size=_CANDIDATE_CENTER_COUNT)
        directions = _draw_directions(_CANDIDATE_CENTER_COUNT, rng)
        candidates = centers[neighbors] + (radii[neighbors] + radii[k]) * directions
        distances = np.abs(candidates[:, None] - centers[: k + 1])
        overlaps = np.maximum(radii[:k] + radii[k] - distances[:, :k], 0).sum(axis=1)
        row = slice(attractions.indptr[k], attractions.indptr[k + 1])
        is_earlier = attractions.indices[row] < k
        energies = distances[:, attractions.indices[row]] @ (attractions.data[row] * is_earlier)
        energies += _CENTER_GRAVITY * np.abs(candidates)
        centers[k] = candidates[np.lexsort((energies, overlaps.round(_OVERLAP_DECIMALS)))[0]]
    return centers


def _draw_directions(count: int, rng: np.random.Generator) -> np.ndarray:
    return np.exp(2j * np.pi * rng.random(count))
