"""The command that arranges networks, their titles and their legend in R's figure region."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..._api.posterior import Posterior
from ..._network.network import Network
from ..._postestimation.posterior_tables import select_present_edges
from ..._reporting.diagram import colors
from ..._reporting.diagram.content import Diagram, DiagramOptions, build_diagram
from ..._reporting.diagram.labels import TextMeasure
from ..._reporting.diagram.legend import build_legend
from ..._reporting.diagram.panel import Panel, build_panel, compute_grid_shape
from .legend import LegendBox
from .scene import Scene

_MARGIN = 6
_TITLE_FONT_SIZE = 12
_TITLE_HEIGHT = 22
_NOTE_FONT_SIZE = 8
_MAX_LEGEND_FRACTION = 0.45  # of the figure; a larger legend gets a smaller font
_BOUNDS_PADDING = 1.8  # about the margins of a panel, in the units of a spring layout
_LABEL_BACKGROUND = "#FFFFFFBF"
_BOX_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def arrange_networks(
    *results: Any,
    titles: list[str],
    options: dict[str, Any],
    node_options: pd.DataFrame,
    figure_size: np.ndarray,
    character_widths: pd.Series,
) -> dict[str, Any]:
    """Return the `layout` of all variables, the drawn `nodes`, and the figure's shapes.

    `node_options` has the options that are a value for each variable. `character_widths` are at
    font size 1.
    """
    names = pd.Index([str(name) for name in results[0].state.names])
    options = options | {name: column.set_axis(names) for name, column in node_options.items()}
    if isinstance(options["layout"], np.ndarray):
        options["layout"] = dict(zip(names, options["layout"], strict=True))
    diagram = build_diagram(
        names,
        [result.state.network for result in results],
        DiagramOptions(**options),
        list(map(_get_visible_network, results)),
    )
    layout = np.full((len(names), 2), np.nan)
    layout[diagram.node_indices] = diagram.positions
    widths = character_widths.to_dict()

    def measure_text(text: str) -> float:
        return sum(widths.get(character, 1) for character in text)

    scene = _build_scene(diagram, titles, figure_size, measure_text)
    group_labels = [*map(str, diagram.groups.labels), None]
    nodes = {
        "indices": diagram.node_indices + 1,
        "labeled": diagram.labeled_nodes + 1,
        "groups": pd.Categorical(
            [group_labels[code] for code in diagram.groups.codes], group_labels[:-1]
        ),
        "radii": diagram.relative_radii,
        "rings": diagram.ring_fractions,
    }
    return {"layout": layout, "nodes": nodes, "shapes": scene.convert_layers()}


def _get_visible_network(result: Any) -> Network:
    if isinstance(result, Posterior):
        return select_present_edges(result.state, result.edges)
    return result.state.network


def _build_scene(
    diagram: Diagram, titles: list[str], figure_size: np.ndarray, measure_text: TextMeasure
) -> Scene:
    """Arrange the panels in a grid, with the legend and any note."""
    lower = np.array([_MARGIN, _MARGIN + (2 * _NOTE_FONT_SIZE if diagram.note else 0)], float)
    upper = figure_size - _MARGIN
    row_count, column_count = compute_grid_shape(len(diagram.networks))
    grid_shape = np.array([column_count, row_count])
    grid_extent = (np.ptp(diagram.positions, axis=0) + _BOUNDS_PADDING) * grid_shape
    legend = LegendBox.from_legend(build_legend(diagram), measure_text)
    legend, is_below = _choose_legend_side(legend, upper - lower, grid_extent)
    legend_center = (lower + upper) / 2
    title_height = _TITLE_HEIGHT if any(titles) else 0
    if is_below:  # wide networks leave some height unused, which must not separate the legend
        grid_height = (upper[0] - lower[0]) * grid_extent[1] / grid_extent[0]
        used_height = grid_height + row_count * title_height + legend.size[1]
        padding = max(upper[1] - lower[1] - used_height, 0) / 2
        lower[1] += padding
        upper[1] -= padding
        legend_center[1] = lower[1] + legend.size[1] / 2
        lower[1] += legend.size[1]
    else:
        legend_center[0] = upper[0] - legend.size[0] / 2
        upper[0] -= legend.size[0]

    cell_size = (upper - lower) / grid_shape
    box_size = np.maximum(cell_size - (0, title_height), 1)
    scene = Scene()
    for network_index, title in enumerate(titles):
        row, column = divmod(network_index, column_count)
        center = lower + cell_size * (column, row_count - 1 - row) + box_size / 2
        panel = build_panel(diagram, network_index, box_size, measure_text)
        _add_panel(scene, diagram, panel, center)
        if title:
            height = np.ptp(panel.bounds[:, 1]) * panel.points_per_unit + title_height
            scene.add_text(center + np.array([0, height / 2]), title, _TITLE_FONT_SIZE)
    legend.add_to_scene(scene, panel.edge_scale, legend_center)
    if diagram.note:
        position = (figure_size[0] - _MARGIN, _MARGIN + _NOTE_FONT_SIZE / 2)
        scene.add_text(
            position, diagram.note, _NOTE_FONT_SIZE, alignment=1, color=colors.NOTE_COLOR
        )
    return scene


def _choose_legend_side(
    legend: LegendBox, available_size: np.ndarray, grid_extent: np.ndarray
) -> tuple[LegendBox, bool]:
    """Return the legend, and whether it is below the networks, which can then be larger."""
    beside = legend.shrink_to_fit(available_size * (_MAX_LEGEND_FRACTION, 1))
    below = legend._replace(column_count=int(available_size[0] / legend.column_width))
    below = below.shrink_to_fit(available_size * (1, _MAX_LEGEND_FRACTION))
    scale_beside = np.min((available_size - beside.size * (1, 0)) / grid_extent)
    scale_below = np.min((available_size - below.size * (0, 1)) / grid_extent)
    is_below = bool(scale_below * below.zoom > scale_beside * beside.zoom)
    return below if is_below else beside, is_below


def _add_panel(scene: Scene, diagram: Diagram, panel: Panel, center: np.ndarray) -> None:
    scale = panel.points_per_unit
    origin = center - scale * panel.bounds.mean(axis=0)
    edges = panel.edges
    edge_colors = [
        f"{colors.NEGATIVE_COLOR if weight < 0 else colors.POSITIVE_COLOR}{round(255 * alpha):02X}"
        for weight, alpha in zip(edges.weights.tolist(), edges.opacities.tolist(), strict=True)
    ]
    widths = panel.edge_scale.compute_widths(edges.weights)
    for index, curve in enumerate(edges.curves):
        scene.add_edge(
            origin + scale * curve, edges.weights[index], widths[index], edge_colors[index]
        )
    for vertices, color in zip(edges.arrowheads, edge_colors, strict=False):
        scene.polygons.append({"vertices": origin + scale * vertices, "color": color})
    for rings, color in (
        (panel.ring_backgrounds, colors.RING_BACKGROUND_COLOR),
        (panel.ring_sectors, colors.RING_COLOR),
    ):
        scene.polygons += [{"vertices": origin + scale * ring, "color": color} for ring in rings]
    for position, radius, color, width in zip(
        diagram.positions, panel.disc_radii, diagram.node_colors, panel.outline_widths, strict=True
    ):
        scene.add_circle(
            origin + scale * position, scale * radius, color, width, colors.OUTLINE_COLOR
        )
    for label in panel.labels:
        position = origin + scale * label.anchor + label.offset
        if label.half_extent is not None:
            corners = position + label.half_extent * _BOX_CORNERS
            scene.backgrounds.append({"vertices": corners, "color": _LABEL_BACKGROUND})
        scene.add_text(position, label.text, label.font_size, is_bold=label.is_bold)
