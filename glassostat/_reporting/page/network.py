"""The interactive network: an empty Bokeh plot, and the data with which `network.js` fills it."""

from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from ..diagram import colors
from ..diagram.content import Diagram
from ..diagram.edges import DASH_PATTERN, EdgeScale, EdgeShapes
from ..diagram.legend import format_weight_name
from ..diagram.options import select_connected_nodes

# In the units of the layout. Nodes are large only if they are few, and can hold their labels.
_LARGE_RADIUS = 0.3
_SMALL_RADIUS = 0.17
_MAX_LARGE_NODE_COUNT = 100
_MAX_INSIDE_LABEL_LENGTH = 5
_MIN_EXTENT = 5.5  # a smaller layout is stretched, since its edges would be short beside the nodes
_DECIMALS = 2  # of a coordinate; at the largest zoom, that is a pixel
_WEIGHT_DECIMALS = 6
_LINE_COLUMNS = ("xs", "ys", "width", "alpha")


def encode_diagram(diagram: Diagram, titles: list[str]) -> dict[str, Any]:
    """Return the nodes, which the networks share, and each network's edges."""
    extent = np.ptp(diagram.positions, axis=0).max() or 1
    diagram = diagram._replace(positions=diagram.positions * max(_MIN_EXTENT / extent, 1))
    names = list(map(str, diagram.names))
    has_short_names = max(map(len, names)) <= _MAX_INSIDE_LABEL_LENGTH
    is_large = has_short_names and len(names) <= _MAX_LARGE_NODE_COUNT
    radius = _LARGE_RADIUS if is_large else _SMALL_RADIUS
    has_few_isolates = select_connected_nodes(None, diagram.networks).all()
    return {
        "names": names,
        "descriptions": _encode_descriptions(diagram.descriptions),
        "positions": diagram.positions.round(_DECIMALS).tolist(),
        "radius": radius,
        "groupCodes": diagram.groups.codes.tolist(),
        "groupLabels": list(map(str, diagram.groups.labels)),
        "groupColors": colors.build_group_colors(len(diagram.groups.labels)),
        "maxWeight": round(diagram.max_weight, _WEIGHT_DECIMALS),
        "showsIsolates": bool(has_few_isolates),
        "networks": [
            _encode_edges(diagram, index, title, radius) for index, title in enumerate(titles)
        ],
    }


def _encode_descriptions(descriptions: pd.Series | None) -> list[str] | None:
    if descriptions is None:
        return None
    return list(map(str, descriptions.astype(object).where(descriptions.notna(), "")))


def _encode_edges(
    diagram: Diagram, network_index: int, title: str, radius: float
) -> dict[str, Any]:
    """Return the edges by column, the strongest last. A path is a list of x and one of y."""
    network = diagram.networks[network_index]
    scale = EdgeScale(diagram.max_weight, added_width=1)
    edges = EdgeShapes.from_network(network, diagram.positions, radius, scale)

    def encode_paths(paths: list[np.ndarray]) -> list[Any]:
        return [path.T.round(_DECIMALS).tolist() for path in paths]

    return {
        "title": title,
        "weightName": format_weight_name(network.weight_name),
        "isDirected": network.directed,
        "sources": edges.endpoints[:, 0].tolist(),
        "targets": edges.endpoints[:, 1].tolist(),
        "weights": edges.weights.round(_WEIGHT_DECIMALS).tolist(),
        "opacities": edges.opacities.round(_DECIMALS).tolist(),
        "unfadedOpacities": edges.unfaded_opacities.round(_DECIMALS).tolist(),
        "curves": encode_paths(edges.curves),
        "arrowheads": encode_paths(edges.arrowheads),
    }


def build_plot() -> dict[str, Any]:
    """Return Bokeh's description of a plot with a named, empty data source for each layer."""
    # Bokeh's type stubs misdescribe its glyphs, and mypy does not follow these imports.
    embed = import_module("bokeh.embed")
    models = import_module("bokeh.models")
    plot = models.Plot(
        name="plot",
        x_range=models.Range1d(0, 1),
        y_range=models.Range1d(0, 1),
        sizing_mode="stretch_both",
        min_border=0,
        outline_line_color=None,
        toolbar_location=None,
        lod_threshold=None,
    )
    wheel_zoom = models.WheelZoomTool(modifiers={"ctrl": True}, zoom_on_axis=False)
    plot.add_tools(models.PanTool(), wheel_zoom)
    plot.toolbar.active_scroll = wheel_zoom

    def add_layer(name: str, columns: tuple[str, ...], glyph: Any) -> None:
        plot.add_glyph(models.ColumnDataSource({key: [] for key in columns}, name=name), glyph)

    line_style = {"xs": "xs", "ys": "ys", "line_width": "width", "line_alpha": "alpha"}
    dashes = [round(2 * length) for length in DASH_PATTERN]
    positive = models.MultiLine(line_color=colors.POSITIVE_COLOR, **line_style)
    negative = models.MultiLine(line_color=colors.NEGATIVE_COLOR, line_dash=dashes, **line_style)
    arrowheads = models.Patches(
        xs="xs", ys="ys", fill_color="color", fill_alpha="alpha", line_color=None
    )
    nodes = models.Scatter(
        x="x",
        y="y",
        size="size",
        fill_color="color",
        fill_alpha="alpha",
        line_color=colors.OUTLINE_COLOR,
        line_alpha="alpha",
        line_width="outline",
    )
    labels = models.Text(
        x="x",
        y="y",
        text="text",
        y_offset="offset",
        text_align="center",
        text_baseline="middle",
        text_font={"value": "sans-serif"},
        text_font_size="12px",
        text_color="#111111",
        background_fill_color="white",
        background_fill_alpha="backing",
    )
    add_layer("positive", _LINE_COLUMNS, positive)
    add_layer("negative", _LINE_COLUMNS, negative)
    add_layer("arrowheads", ("xs", "ys", "color", "alpha"), arrowheads)
    add_layer("nodes", ("x", "y", "size", "color", "alpha", "outline"), nodes)
    add_layer("labels", ("x", "y", "text", "offset", "backing"), labels)
    return dict(embed.json_item(plot, "canvas"))
