"""Node-link diagrams of one network, or of several side by side, drawn by matplotlib."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from matplotlib.textpath import text_to_path

from ..._network.network import Network
from ..._utils.text import format_count
from ..diagram.colors import (
    NEGATIVE_COLOR,
    OUTLINE_COLOR,
    POSITIVE_COLOR,
    RING_BACKGROUND_COLOR,
    RING_COLOR,
)
from ..diagram.content import Diagram, DiagramOptions, build_diagram
from ..diagram.edges import DASH_PATTERN, EdgeScale
from ..diagram.labels import Label
from ..diagram.legend import EdgeEntry, Legend, MarkerEntry, build_legend
from ..diagram.panel import Panel, build_panel, compute_grid_shape
from .style import PLAIN_TEXT, LegendEntry, add_legend, add_note, build_marker_entry

_POINTS_PER_INCH = 72

# A new figure, in inches. A panel's side grows with the square root of the node count.
_PANEL_SIDE_FACTOR = 0.85
_PANEL_SIDE_BOUNDS = (6, 10)
_PANEL_SHRINK_EXPONENT = 0.3  # the side is divided by the column count to this power
_LEGEND_WIDTH = 1.5
_LEGEND_WIDTH_WITH_DESCRIPTIONS = 3.6

_LABEL_BACKGROUND = {
    "facecolor": "white",
    "edgecolor": "none",
    "alpha": 0.75,
    "boxstyle": "round,pad=0.1",
}


def plot_networks(
    names: pd.Index,
    networks: dict[Any, Network],
    axes: Any,
    visible_keys: np.ndarray | None = None,
    /,
    **options: Any,
) -> list[Axes]:
    """Draw a panel for each network, with the same positions, groups and edge scale.

    The keys of `networks` are the titles, or None for no title. The options are those of
    `Fit.plot`, and all are validated before a figure is created. If `visible_keys` are given, the
    other edges are not drawn.
    """
    full_networks = list(networks.values())
    visible_networks = None
    if visible_keys is not None:
        visible_networks = [
            network.select_edges(np.isin(network.keys, visible_keys)) for network in full_networks
        ]
    diagram = build_diagram(names, full_networks, DiagramOptions(**options), visible_networks)
    axes = _prepare_panels(axes, diagram)
    for network_index, (ax, title) in enumerate(zip(axes, networks, strict=True)):
        pixel_box = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
        box_size = pixel_box.size * _POINTS_PER_INCH / ax.figure.dpi
        panel = build_panel(diagram, network_index, box_size, _measure_text)
        ax.set(xlim=panel.bounds[:, 0], ylim=panel.bounds[:, 1], aspect="equal")
        ax.set_axis_off()
        _draw_edges(ax, panel)
        _draw_nodes(ax, diagram, panel)
        for label in panel.labels:
            _draw_label(ax, label)
        if title is not None:
            ax.set_title(str(title), **PLAIN_TEXT)
    _add_side_legend(axes[-1], build_legend(diagram), panel.edge_scale)
    add_note(axes[-1], diagram.note)
    return axes


def _prepare_panels(axes: Any, diagram: Diagram) -> list[Axes]:
    """Return `axes` as a flat list, or those of a new figure if it is None or [None]."""
    panel_count = len(diagram.networks)
    if axes is not None:
        axes = list(np.ravel(axes))
        if len(axes) != panel_count:
            raise ValueError(
                f"axes must have one Axes for each network; got {len(axes)} for "
                f"{format_count(panel_count, 'network')}."
            )
        if axes[0] is not None:
            return axes

    import matplotlib.pyplot as plt

    row_count, column_count = compute_grid_shape(panel_count)
    side = np.clip(_PANEL_SIDE_FACTOR * math.sqrt(len(diagram.names)), *_PANEL_SIDE_BOUNDS)
    side /= column_count**_PANEL_SHRINK_EXPONENT
    has_descriptions = diagram.descriptions is not None
    legend_width = _LEGEND_WIDTH_WITH_DESCRIPTIONS if has_descriptions else _LEGEND_WIDTH
    figure_size = (side * column_count + legend_width, side * row_count)
    figure = plt.figure(figsize=figure_size, layout="compressed")
    return [figure.add_subplot(row_count, column_count, k + 1) for k in range(panel_count)]


def _measure_text(text: str) -> float:
    font = FontProperties(size=1)
    width, _, _ = text_to_path.get_text_width_height_descent(text, font, ismath=False)
    return width


def _get_linestyle(weight: float, width: float) -> Any:
    """Return a solid line, or dashes in units of the `width`, by which matplotlib scales them."""
    return "-" if weight > 0 else (0, tuple(length / width for length in DASH_PATTERN))


def _draw_edges(ax: Axes, panel: Panel) -> None:
    edges = panel.edges
    colors = to_rgba_array([POSITIVE_COLOR, NEGATIVE_COLOR])[(edges.weights < 0).astype(int)]
    colors[:, 3] = edges.opacities
    if edges.arrowheads:
        ax.add_collection(
            PolyCollection(edges.arrowheads, facecolors=colors, linewidths=0, zorder=1)
        )
    widths = panel.edge_scale.compute_widths(edges.weights)
    linestyles = list(map(_get_linestyle, edges.weights, widths)) or "-"
    ax.add_collection(
        LineCollection(
            edges.curves, colors=colors, linewidths=widths, linestyles=linestyles, zorder=1
        )
    )


def _draw_nodes(ax: Axes, diagram: Diagram, panel: Panel) -> None:
    if panel.ring_sectors:
        layers = {RING_BACKGROUND_COLOR: panel.ring_backgrounds, RING_COLOR: panel.ring_sectors}
        for color, polygons in layers.items():
            ax.add_collection(PolyCollection(polygons, facecolor=color, linewidth=0, zorder=2))
    discs = PatchCollection(
        list(map(Circle, diagram.positions, panel.disc_radii)),
        facecolor=diagram.node_colors,
        edgecolor=OUTLINE_COLOR,
        linewidth=panel.outline_widths,
        zorder=3,
    )
    ax.add_collection(discs)


def _draw_label(ax: Axes, label: Label) -> None:
    ax.annotate(
        label.text,
        tuple(label.anchor),
        xytext=tuple(label.offset),
        textcoords="offset points",
        size=label.font_size,
        weight="bold" if label.is_bold else "normal",
        bbox=None if label.half_extent is None else _LABEL_BACKGROUND,
        horizontalalignment="center",
        verticalalignment="center",
        linespacing=1,
        zorder=4,
        **PLAIN_TEXT,
    )


def _add_side_legend(ax: Axes, legend: Legend, scale: EdgeScale) -> None:
    if not legend.entries:
        return
    add_legend(
        ax,
        [_convert_entry(entry, scale) for entry in legend.entries],
        title=legend.title,
        title_fontsize=legend.font_size,
        alignment="left",
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        ncols=legend.column_count,
        labelspacing=0.35,
        fontsize=legend.font_size,
    )


def _convert_entry(entry: EdgeEntry | MarkerEntry, scale: EdgeScale) -> LegendEntry:
    if isinstance(entry, MarkerEntry):
        return build_marker_entry(
            entry.label,
            entry.color,
            markersize=entry.diameter,
            markeredgewidth=entry.outline_width,
            markeredgecolor=entry.outline_color,
        )
    width = float(scale.compute_widths(np.array(entry.weight)))
    linestyle = _get_linestyle(entry.weight, width)
    line = Line2D(
        [], [], color=entry.color, linestyle=linestyle, linewidth=width, solid_capstyle="butt"
    )
    return LegendEntry(line, entry.label)
