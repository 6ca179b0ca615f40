"""Node labels: inside the nodes if all fit, and otherwise beside them with the least overlap.

All lengths are in points.
"""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

TextMeasure: TypeAlias = Callable[[str], float]
"""A function that returns the width of one line of text at font size 1."""

LINE_HEIGHT = 1.1
"""In units of the font size."""

_MIN_INSIDE_FONT_SIZE = 6  # smaller text is illegible in print
_MAX_INSIDE_FONT_SIZE = 10
_OUTSIDE_FONT_SIZE_BOUNDS = (6, 9)  # between these, it is the radius of a node
_MAX_LINE_LENGTH = 12  # characters, after which a label is wrapped at a space
_MAX_INSIDE_SPAN = 1.7  # in radii; under 2, to leave a margin within the node
_OUTSIDE_PADDING = 2.5  # between a node and its label
_OVERLAP_COST = 30  # covering a label or a node costs as much as this many points on edges
_NODE_BOX_FRACTION = 0.75  # of a radius: half the side of the square that stands for a node

# Candidate directions from a node to its label, by preference: below, above, sides, corners.
_DIRECTIONS = np.array([(0, -1), (0, 1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])
_UNIT_DIRECTIONS = _DIRECTIONS / np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)


class Label(NamedTuple):
    """A text centred at `offset` from its `anchor`, which is in the units of the layout.

    A label outside its node has the `half_extent` of a white background.
    """

    text: str
    anchor: np.ndarray
    offset: np.ndarray
    font_size: float
    half_extent: np.ndarray | None = None
    is_bold: bool = False


class NodeLabels(NamedTuple):
    """The wrapped `texts` of the nodes at `node_indices`, in order of priority.

    `extents`, shape (len(texts), 2), has each text's width and height at font size 1. The methods
    take the `positions` of all nodes in the units of the layout, and their `radii`.
    """

    node_indices: np.ndarray
    texts: list[str]
    extents: np.ndarray

    @classmethod
    def from_names(
        cls, names: pd.Index, node_indices: np.ndarray, measure_text: TextMeasure
    ) -> NodeLabels:
        """Wrap and measure the names at `node_indices`."""
        wrapped_names = [
            textwrap.wrap(str(name), _MAX_LINE_LENGTH, break_long_words=False) or [""]
            for name in names[node_indices]
        ]
        extents = [
            (max(map(measure_text, lines)), LINE_HEIGHT * len(lines)) for lines in wrapped_names
        ]
        texts = ["\n".join(lines) for lines in wrapped_names]
        return cls(node_indices, texts, np.array(extents).reshape(-1, 2))

    def select_first(self, count: int) -> NodeLabels:
        """Keep the `count` labels of the highest priority."""
        return NodeLabels(self.node_indices[:count], self.texts[:count], self.extents[:count])

    def can_fit_inside(self, radii: np.ndarray) -> bool:
        """Return whether every label is legible in its node."""
        return bool((self._compute_font_sizes(radii) >= _MIN_INSIDE_FONT_SIZE).all())

    def arrange_inside(self, positions: np.ndarray, radii: np.ndarray) -> list[Label]:
        """Put each label in its node, at the median font size unless it needs a smaller one."""
        font_sizes = self._compute_font_sizes(radii)
        if len(font_sizes):
            font_sizes = np.minimum(font_sizes, np.median(font_sizes))
        return [
            Label(self.texts[k], positions[self.node_indices[k]], np.zeros(2), font_sizes[k])
            for k in np.argsort(self.node_indices)
        ]

    def arrange_outside(
        self,
        positions: np.ndarray,
        radii: np.ndarray,
        *,
        points_per_unit: float,
        edge_samples: np.ndarray,
        bounds: np.ndarray,
    ) -> list[Label]:
        """Put each label beside its node, within `bounds`, avoiding nodes, edges and other labels.

        `edge_samples`, shape (count, 2), and the lower and upper `bounds` are in layout units.
        """
        font_size = float(np.clip(radii.max(), *_OUTSIDE_FONT_SIZE_BOUNDS))
        node_centers = positions * points_per_unit
        edge_samples = edge_samples * points_per_unit
        lower, upper = bounds * points_per_unit
        box_centers = node_centers
        box_half_extents = np.column_stack([radii, radii]) * _NODE_BOX_FRACTION
        labels = []
        for node, text, extent in zip(self.node_indices, self.texts, self.extents, strict=True):
            half_extent = extent * font_size / 2
            offsets = (radii[node] + _OUTSIDE_PADDING) * _UNIT_DIRECTIONS
            centers = node_centers[node] + offsets + half_extent * _DIRECTIONS
            centers = np.minimum(np.maximum(centers, lower + half_extent), upper - half_extent)
            costs = _count_overlaps(centers, edge_samples, half_extent)
            costs += _OVERLAP_COST * _count_overlaps(
                centers, box_centers, half_extent + box_half_extents
            )
            center = centers[np.argmin(costs)]
            box_centers = np.vstack([box_centers, center])
            box_half_extents = np.vstack([box_half_extents, half_extent + _OUTSIDE_PADDING])
            offset = center - node_centers[node]
            labels.append(Label(text, positions[node], offset, font_size, half_extent))
        return labels

    def _compute_font_sizes(self, radii: np.ndarray) -> np.ndarray:
        """Return the largest font size at which each label fits in its node."""
        widths, heights = self.extents.T
        spans = np.hypot(widths, heights / 2)
        font_sizes = _MAX_INSIDE_SPAN * radii[self.node_indices] / spans
        return np.minimum(font_sizes, _MAX_INSIDE_FONT_SIZE)


def _count_overlaps(centers: np.ndarray, obstacles: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Count for each centre the obstacles that are within `reach` along both axes."""
    is_close = np.abs(centers[:, None] - obstacles) < reach
    return np.sum(is_close[..., 0] & is_close[..., 1], axis=1)
