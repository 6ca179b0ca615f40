"""The geometry of one network of a diagram, in a box of a given size."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from .content import Diagram
from .edges import EdgeScale, EdgeShapes
from .labels import LINE_HEIGHT, Label, NodeLabels, TextMeasure
from .options import HUB_LABEL_COUNT

# The spacing is the distance between close nodes.
_MIN_SPACING_FRACTION = 0.7  # of the median distance, so nearly coincident nodes do not shrink all
_MARGIN_PER_SPACING = 0.75
_RADIUS_PER_SPACING = 0.29
_RADIUS_BOUNDS = (1.8, 19)  # points; in a smaller node, the colour could not be seen
_OUTSIDE_LABEL_RADIUS_FACTOR = 0.6  # shrinks the nodes if all have a label beside them
_MAX_OUTSIDE_LABELS = 100  # more would clutter the figure
_RADIUS_PER_OUTLINE_WIDTH = 14
_MAX_OUTLINE_WIDTH = 0.8  # points
_HUB_OUTLINE_WIDTH = 1.2  # points; it shows which nodes are labelled, if not all are
_CENTER_OUTLINE_WIDTH = 2.2  # points
_RING_WIDTH = 0.2  # of the radius
_SECTOR_VERTEX_COUNT = 48
_OBSTACLE_EDGES_PER_NODE = 2  # labels avoid only this many edges per node, the strongest
_OBSTACLE_FRACTIONS = np.linspace(0, 1, 17)[:, None]  # of a straight edge's length
_MAX_SINGLE_ROW_PANELS = 3

# The font size of a community's number grows with the logarithm of its node count.
_MAX_NUMBERED_COMMUNITIES = 100
_MIN_NUMBER_FONT_SIZE = 5
_NUMBER_FONT_GROWTH = 1.5


class Panel(NamedTuple):
    """The shapes of one network. Positions and radii are in layout units, and widths in points.

    `bounds` has the lower and the upper corner. A ring is a sector on a background, of which the
    node's disc covers all but the rim.
    """

    bounds: np.ndarray
    points_per_unit: float
    disc_radii: np.ndarray
    outline_widths: np.ndarray
    ring_backgrounds: list[np.ndarray]
    ring_sectors: list[np.ndarray]
    edges: EdgeShapes
    edge_scale: EdgeScale
    labels: list[Label]


def compute_grid_shape(panel_count: int) -> tuple[int, int]:
    """Return the numbers of rows and of columns of panels."""
    if panel_count <= _MAX_SINGLE_ROW_PANELS:
        return 1, panel_count
    column_count = math.ceil(math.sqrt(panel_count))
    return math.ceil(panel_count / column_count), column_count


def build_panel(
    diagram: Diagram, network_index: int, box_size: np.ndarray, measure_text: TextMeasure
) -> Panel:
    """Fit one network into a box, whose width and height are in points."""
    positions = diagram.positions
    spacing = _compute_spacing(positions)
    margin = _MARGIN_PER_SPACING * spacing
    bounds = np.array([positions.min(axis=0) - margin, positions.max(axis=0) + margin])
    points_per_unit = float(np.min(box_size / (bounds[1] - bounds[0])))
    radius = np.clip(_RADIUS_PER_SPACING * spacing * points_per_unit, *_RADIUS_BOUNDS)
    radius = min(radius / points_per_unit, spacing / 2)
    edge_scale = EdgeScale.from_node_radius(diagram.max_weight, radius * points_per_unit)

    relative_radii = diagram.relative_radii[network_index]
    disc_fraction = 1 if diagram.ring_fractions is None else 1 - _RING_WIDTH
    node_labels = NodeLabels.from_names(diagram.names, diagram.labeled_nodes, measure_text)
    # Every panel makes the same choice, so that all have the same node radius.
    labels_fit_inside = node_labels.can_fit_inside(
        radius * points_per_unit * diagram.relative_radii.min(axis=0) * disc_fraction
    )
    if not labels_fit_inside:
        if diagram.options.labels is None and len(node_labels.texts) > _MAX_OUTSIDE_LABELS:
            node_labels = node_labels.select_first(HUB_LABEL_COUNT)
        if len(node_labels.texts) == len(positions):
            radius *= _OUTSIDE_LABEL_RADIUS_FACTOR
    outer_radii = radius * relative_radii
    disc_radii = outer_radii * disc_fraction

    edges = EdgeShapes.from_network(diagram.networks[network_index], positions, radius, edge_scale)
    if labels_fit_inside:
        labels = node_labels.arrange_inside(positions, disc_radii * points_per_unit)
    else:
        labels = node_labels.arrange_outside(
            positions,
            outer_radii * points_per_unit,
            points_per_unit=points_per_unit,
            edge_samples=_sample_strongest_edges(edges, len(positions)),
            bounds=bounds,
        )
    if diagram.has_numbered_communities:
        labels += _number_communities(diagram, measure_text)

    ring_backgrounds = []
    ring_sectors = []
    if diagram.ring_fractions is not None:
        fractions = diagram.ring_fractions[network_index]
        ring_backgrounds = list(map(_build_sector, positions, outer_radii, np.ones(len(positions))))
        ring_sectors = list(map(_build_sector, positions, outer_radii, fractions))
    outline_width = min(radius * points_per_unit / _RADIUS_PER_OUTLINE_WIDTH, _MAX_OUTLINE_WIDTH)
    outline_widths = np.full(len(positions), outline_width)
    if not labels_fit_inside and len(node_labels.texts) < len(positions):
        outline_widths[node_labels.node_indices] = _HUB_OUTLINE_WIDTH
    outline_widths[diagram.is_center] = _CENTER_OUTLINE_WIDTH
    return Panel(
        bounds=bounds,
        points_per_unit=points_per_unit,
        disc_radii=disc_radii,
        outline_widths=outline_widths,
        ring_backgrounds=ring_backgrounds,
        ring_sectors=ring_sectors,
        edges=edges,
        edge_scale=edge_scale,
        labels=labels,
    )


def _compute_spacing(positions: np.ndarray) -> float:
    """Return the minimum distance between nodes, with a lower bound from the median distance."""
    if len(positions) <= 1:
        return 1.0
    distances, _ = KDTree(positions).query(positions, k=2)
    nearest_distances = distances[:, 1]  # column 0 is the node itself
    lower_bound = np.median(nearest_distances) * _MIN_SPACING_FRACTION
    return float(max(nearest_distances.min(), lower_bound)) or 1.0


def _sample_strongest_edges(edges: EdgeShapes, node_count: int) -> np.ndarray:
    """Return positions, shape (count, 2), along the edges that labels should avoid."""
    samples = [
        curve if len(curve) > 2 else curve[0] + _OBSTACLE_FRACTIONS * (curve[1] - curve[0])
        for curve in edges.curves[-_OBSTACLE_EDGES_PER_NODE * node_count :]
    ]
    return np.vstack([np.empty((0, 2)), *samples])


def _build_sector(center: np.ndarray, radius: float, fraction: float) -> np.ndarray:
    """Return a polygon that covers a `fraction` of a disc, clockwise from the top."""
    angles = np.linspace(2 * np.pi * fraction, 0, _SECTOR_VERTEX_COUNT)
    return np.vstack([center + radius * np.column_stack([np.sin(angles), np.cos(angles)]), center])


def _number_communities(diagram: Diagram, measure_text: TextMeasure) -> list[Label]:
    labels = []
    for code in diagram.drawn_group_codes[:_MAX_NUMBERED_COMMUNITIES]:
        member_positions = diagram.positions[diagram.groups.codes == code]
        text = str(code + 1)
        font_size = _MIN_NUMBER_FONT_SIZE + _NUMBER_FONT_GROWTH * math.log(len(member_positions))
        half_extent = np.array([measure_text(text), LINE_HEIGHT]) * font_size / 2
        center = np.median(member_positions, axis=0)
        labels.append(Label(text, center, np.zeros(2), font_size, half_extent, is_bold=True))
    return labels
