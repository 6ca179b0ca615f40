"""The shapes of a figure."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._reporting.diagram.edges import DASH_PATTERN, measure_path, sample_path
from ..conversion import to_r_strings

_NO_COLOR = "#FFFFFF00"


@dataclass
class Scene:
    """Shapes by layer, in the order in which they are drawn. Each shape is a record."""

    lines: list[dict[str, Any]] = field(default_factory=list)
    polygons: list[dict[str, Any]] = field(default_factory=list)
    circles: list[dict[str, Any]] = field(default_factory=list)
    backgrounds: list[dict[str, Any]] = field(default_factory=list)
    texts: list[dict[str, Any]] = field(default_factory=list)

    def add_edge(self, vertices: np.ndarray, weight: float, width: float, color: str) -> None:
        """Add a line. R's own dashes would grow with its width, so these are cut here."""
        if weight < 0:
            dash_length, gap_length = DASH_PATTERN
            starts = np.arange(0, measure_path(vertices)[-1], dash_length + gap_length)
            distances = starts[:, None] + [0, dash_length, np.nan]  # NaN interrupts R's line
            vertices = sample_path(vertices, distances.ravel())
        self.lines.append({"vertices": vertices, "color": color, "width": width})

    def add_circle(
        self, center: Any, radius: float, color: str, outline_width: float, outline_color: str
    ) -> None:
        circle = {"x": center[0], "y": center[1], "radius": radius, "color": color}
        if not outline_width:  # R requires a positive width
            outline_width = 1
            outline_color = _NO_COLOR
        self.circles.append(circle | {"width": outline_width, "outline": outline_color})

    def add_text(
        self,
        position: Any,
        text: str,
        size: float,
        *,
        alignment: float = 0.5,
        is_bold: bool = False,
        color: str = "#000000",
    ) -> None:
        """Add a text whose left end, centre or right end (`alignment` 0 to 1) is at `position`."""
        style = {"size": size, "alignment": alignment, "is_bold": is_bold, "color": color}
        self.texts.append({"x": position[0], "y": position[1], "text": text} | style)

    def convert_layers(self) -> dict[str, Any]:
        """Return each layer as R reads it."""
        return {layer: _convert_records(records) for layer, records in vars(self).items()}


def _convert_records(records: list[dict[str, Any]]) -> dict[str, Any]:
    """Return a vector for each field. Vertices are stacked, with the `count` of each record."""
    columns: dict[str, Any] = {}
    for name in records[0] if records else ():
        values = [record[name] for record in records]
        if name == "vertices":
            columns |= {name: np.vstack(values), "count": np.array(list(map(len, values)))}
        else:
            columns[name] = to_r_strings(values) if isinstance(values[0], str) else np.array(values)
    return columns
