"""The arrangement of a legend in columns."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._reporting.diagram.edges import EdgeScale
from ..._reporting.diagram.labels import LINE_HEIGHT, TextMeasure
from ..._reporting.diagram.legend import EdgeEntry, Legend, MarkerEntry
from .scene import Scene

_KEY_WIDTH = 18  # of a line
_KEY_PADDING = 6
_ROW_PADDING = 3.5
_MIN_ROW_COUNT = 4  # so that the edges' key stays in one column


class LegendBox(NamedTuple):
    """A legend in at most `column_count` columns of equal width, reduced by the factor `zoom`."""

    legend: Legend
    column_count: int
    column_width: float
    zoom: float = 1

    @classmethod
    def from_legend(cls, legend: Legend, measure_text: TextMeasure) -> LegendBox:
        """Measure the legend at its full size."""
        lines = [line for entry in legend.entries for line in entry.label.split("\n")]
        label_width = legend.font_size * max(map(measure_text, lines), default=0)
        title_width = legend.font_size * measure_text(legend.title)
        width = max(_KEY_WIDTH + _KEY_PADDING + label_width, title_width) + 2 * _KEY_PADDING
        return cls(legend, legend.column_count, width)

    @property
    def columns(self) -> list[list[EdgeEntry | MarkerEntry]]:
        """The entries of each column."""
        entries = self.legend.entries
        row_count = max(math.ceil(len(entries) / max(self.column_count, 1)), _MIN_ROW_COUNT)
        return [entries[start : start + row_count] for start in range(0, len(entries), row_count)]

    @property
    def size(self) -> np.ndarray:
        """The width and the height."""
        heights = [
            self._measure_row(self.legend.title)
            + sum(self._measure_row(entry.label) for entry in column)
            for column in self.columns
        ]
        return self.zoom * np.array([self.column_width * len(heights), max(heights, default=0)])

    def shrink_to_fit(self, max_size: np.ndarray) -> LegendBox:
        """Reduce the legend until it is at most this wide and high."""
        return self._replace(zoom=min(1, *max_size / np.maximum(self.size, 1)))

    def add_to_scene(self, scene: Scene, edge_scale: EdgeScale, center: np.ndarray) -> None:
        """Add the title, the keys and the labels."""
        corner = center + self.size * (-0.5, 0.5)
        font_size = self.zoom * self.legend.font_size
        title_height = self._measure_row(self.legend.title)
        if self.legend.title:
            position = corner + self.zoom * np.array([_KEY_PADDING, -title_height / 2])
            scene.add_text(position, self.legend.title, font_size, alignment=0)
        for column_index, entries in enumerate(self.columns):
            depth = title_height
            for entry in entries:
                height = self._measure_row(entry.label)
                offset = (column_index * self.column_width + _KEY_PADDING, -depth - height / 2)
                start = corner + self.zoom * np.array(offset)
                self._add_key(scene, entry, edge_scale, start)
                position = start + self.zoom * np.array([_KEY_WIDTH + _KEY_PADDING, 0])
                scene.add_text(position, entry.label, font_size, alignment=0)
                depth += height

    def _add_key(
        self, scene: Scene, entry: EdgeEntry | MarkerEntry, edge_scale: EdgeScale, start: np.ndarray
    ) -> None:
        extent = self.zoom * np.array([_KEY_WIDTH, 0])
        if isinstance(entry, EdgeEntry):
            width = float(edge_scale.compute_widths(np.array(entry.weight)))
            scene.add_edge(np.array([start, start + extent]), entry.weight, width, entry.color)
        else:
            radius = self.zoom * entry.diameter / 2
            scene.add_circle(
                start + extent / 2, radius, entry.color, entry.outline_width, entry.outline_color
            )

    def _measure_row(self, label: str) -> float:
        return LINE_HEIGHT * self.legend.font_size * (1 + label.count("\n")) + _ROW_PADDING
