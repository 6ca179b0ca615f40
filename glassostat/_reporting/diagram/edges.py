"""A network's edges, curved where they would pass under a node."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np

from ..._network.network import Network
from .arrows import build_arrows

DASH_PATTERN = (4.0, 1.3)
"""The lengths in points of a negative edge's dashes and gaps. They do not grow with its width,
since a short, wide edge would then have only two dashes."""

# Widths are in points. The strongest edge adds a width that grows with the node radius.
_MIN_WIDTH = 0.25
_BASE_ADDED_WIDTH = 0.4
_ADDED_WIDTH_PER_RADIUS = 0.45
_MAX_ADDED_WIDTH = 6.5

# The opacity of the weakest edge is inversely proportional to the root of the edges per node.
_WEAK_OPACITY_FACTOR = 0.35
_WEAK_OPACITY_BOUNDS = (0.08, 0.45)
_FULL_OPACITY_THRESHOLD = 0.55  # the relative weight from which an edge is opaque
_OPACITY_EXPONENT = 1.5  # above 1, so that weak edges stay faint
# In a network of more nodes, long edges would cover the communities. So beyond a length in node
# radii, an edge's opacity is inversely proportional to its length.
_MAX_UNFADED_NODE_COUNT = 200
_MAX_UNFADED_LENGTH = 12

# A bend is the displacement of an edge's midpoint, in node radii.
_CANDIDATE_BENDS = np.array([0, 0.5, -0.5, 1, -1, 1.5, -1.5, 2, -2, 3, -3])  # by preference
_MAX_BEND_PER_WEIGHT = 5  # a bend above 1.5 + this * relative weight clutters, and is penalised
_MAX_FREE_BEND = 1.5
_MAX_ROUTED_PAIRS = 1_000_000  # of an edge and a node; only the strongest edges are curved
_NODE_CLEARANCE = 1.3  # in radii from a node's centre
_MIN_LENGTH = 1e-150  # avoids division by zero
_CURVE_FRACTIONS = np.linspace(0, 1, 25)  # of an edge's length, where it is sampled


class EdgeScale(NamedTuple):
    """Line widths: an absolute weight of `max_weight` adds `added_width` points to the minimum."""

    max_weight: float
    added_width: float

    @classmethod
    def from_node_radius(cls, max_weight: float, radius: float) -> Self:
        """Choose widths that grow with the node `radius`, which is in points."""
        added_width = _ADDED_WIDTH_PER_RADIUS * radius + _BASE_ADDED_WIDTH
        return cls(max_weight, min(added_width, _MAX_ADDED_WIDTH))

    def normalize_weights(self, weights: np.ndarray) -> np.ndarray:
        """Return the relative weights: absolute weights over `max_weight`, capped at 1."""
        return np.minimum(np.abs(weights) / self.max_weight, 1)

    def compute_widths(self, weights: np.ndarray) -> np.ndarray:
        """Return the line widths in points."""
        return _MIN_WIDTH + self.added_width * self.normalize_weights(weights)


class EdgeShapes(NamedTuple):
    """A network's edges in drawing order, the strongest last.

    `endpoints` has shape (edge_count, 2). Each of `curves` and `arrowheads` has the vertices of
    one edge, shape (count, 2). An undirected network has no arrowheads. Unlike
    `opacities`, `unfaded_opacities` do not depend on an edge's length.
    """

    endpoints: np.ndarray
    weights: np.ndarray
    opacities: np.ndarray
    unfaded_opacities: np.ndarray
    curves: list[np.ndarray]
    arrowheads: list[np.ndarray]

    @classmethod
    def from_network(
        cls, network: Network, positions: np.ndarray, node_radius: float, scale: EdgeScale
    ) -> EdgeShapes:
        """Route the edges. `node_radius` is in the units of `positions`."""
        order = np.argsort(np.abs(network.weights), kind="stable")
        endpoints = np.column_stack(network.endpoints)[order]
        weights = network.weights[order]
        relative_weights = scale.normalize_weights(weights)
        points = positions @ [1, 1j] / node_radius
        reverse_keys = endpoints[:, 1] * network.node_count + endpoints[:, 0]
        is_reciprocal = network.directed & np.isin(reverse_keys, network.keys)

        bends = np.where(is_reciprocal, _CANDIDATE_BENDS[1], 0)
        routed = slice(-max(_MAX_ROUTED_PAIRS // network.node_count, 1), None)
        bends[routed] = _choose_bends(
            points, endpoints[routed], relative_weights[routed], is_reciprocal[routed]
        )
        curves = list(positions[endpoints])
        for index in np.flatnonzero(bends):
            source, target = points[endpoints[index]]
            curves[index] = node_radius * _sample_curve(source, target, bends[index])
        arrowheads: list[np.ndarray] = []
        if network.directed:
            center = positions.mean(axis=0)
            curves, arrowheads = build_arrows(curves, relative_weights, node_radius, center)

        unfaded_opacities = _compute_opacities(relative_weights, network.node_count)
        opacities = unfaded_opacities.copy()
        if network.node_count > _MAX_UNFADED_NODE_COUNT:
            lengths = np.abs(np.subtract(*points[endpoints.T]))
            opacities *= _MAX_UNFADED_LENGTH / np.maximum(lengths, _MAX_UNFADED_LENGTH)
        return cls(endpoints, weights, opacities, unfaded_opacities, curves, arrowheads)


def sample_path(vertices: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Return the positions, shape (len(distances), 2), at these distances along a polyline."""
    vertex_distances = measure_path(vertices)
    return np.column_stack([np.interp(distances, vertex_distances, axis) for axis in vertices.T])


def measure_path(vertices: np.ndarray) -> np.ndarray:
    """Return each vertex's distance from the first, along a polyline."""
    return np.concatenate([[0], np.cumsum(np.hypot(*(vertices[1:] - vertices[:-1]).T))])


def _compute_opacities(relative_weights: np.ndarray, node_count: int) -> np.ndarray:
    edges_per_node = max(len(relative_weights), 1) / node_count
    min_opacity = np.clip(_WEAK_OPACITY_FACTOR / np.sqrt(edges_per_node), *_WEAK_OPACITY_BOUNDS)
    intensities = np.minimum(relative_weights / _FULL_OPACITY_THRESHOLD, 1) ** _OPACITY_EXPONENT
    return min_opacity + (1 - min_opacity) * intensities


def _compute_parabola(fractions: np.ndarray) -> np.ndarray:
    return 4 * fractions * (1 - fractions)


def _sample_curve(source: complex, target: complex, bend: float) -> np.ndarray:
    """Return the vertices of a parabola that bends to its own right."""
    direction = target - source
    normal = -1j * direction / max(abs(direction), _MIN_LENGTH)
    offsets = _CURVE_FRACTIONS * direction + bend * normal * _compute_parabola(_CURVE_FRACTIONS)
    return (source + offsets).view(float).reshape(-1, 2)


def _choose_bends(
    points: np.ndarray,
    endpoints: np.ndarray,
    relative_weights: np.ndarray,
    is_reciprocal: np.ndarray,
) -> np.ndarray:
    """Return for each edge the smallest bend that minimises its overlap with other nodes.

    `points` are the nodes' complex positions in radii. Edges marked in `is_reciprocal` bend to
    their own right, so that the two directions of a pair stay apart.
    """
    sources, targets = points[endpoints.T][..., None]
    lengths = np.maximum(np.abs(targets - sources), _MIN_LENGTH)
    # Shape (edge_count, p), in a frame where each edge starts at 0 and follows the real axis.
    offsets = (points - sources) * np.conj(targets - sources) / lengths
    is_near = (offsets.real > 0) & (offsets.real < lengths)
    is_near &= np.abs(offsets.imag) < _CANDIDATE_BENDS.max() + _NODE_CLEARANCE
    is_near[np.arange(len(endpoints)), endpoints.T] = False
    edge_indices, _ = np.nonzero(is_near)
    offsets = offsets[is_near]
    parabola = _compute_parabola(offsets.real / lengths[edge_indices, 0])

    max_bends = _MAX_FREE_BEND + _MAX_BEND_PER_WEIGHT * relative_weights
    costs = np.empty((len(_CANDIDATE_BENDS), len(endpoints)))
    for k, bend in enumerate(_CANDIDATE_BENDS):
        overlaps = np.maximum(_NODE_CLEARANCE - np.abs(offsets.imag + bend * parabola), 0)
        costs[k] = np.bincount(edge_indices, overlaps, len(endpoints))
        costs[k] += (abs(bend) > max_bends) * _NODE_CLEARANCE
        costs[k, is_reciprocal & (bend <= 0)] = np.inf
    return _CANDIDATE_BENDS[costs.argmin(axis=0)]
