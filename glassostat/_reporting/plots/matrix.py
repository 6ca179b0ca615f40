"""Heat maps of edge weights, and of the results of difference tests."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap, ListedColormap
from matplotlib.patches import Patch, Rectangle

from ..._network.communities import find_communities
from ..._network.differences import DifferenceTester
from ..._network.network import Network
from ..._utils.text import format_label
from ..diagram.colors import MUTED_COLOR, NEGATIVE_COLOR, POSITIVE_COLOR
from ..diagram.options import NodeGroups
from .style import PLAIN_TEXT, LegendEntry, add_legend, add_note, format_omission_note, prepare_axes

_MAX_CELLS_PER_SIDE = 250  # a cell then has two pixels at the default size and resolution
_SHADES_PER_SIGN = 127  # with white for zero, the colour map has 255 entries
_DIAGONAL_COLOR = "#DDDDDD"
_SIGNIFICANT_COLOR = "#2B2B2B"
_INSIGNIFICANT_COLOR = "#E3E3E3"
_EVIDENCE_COLORS = {
    "Present, positive": POSITIVE_COLOR,
    "Present, negative": NEGATIVE_COLOR,
    "Inconclusive": "#C8C8C8",
    "Absent": "white",
}

# In a large matrix, not every variable is labelled, and a cell is only a dot.
_LARGE_MATRIX_THRESHOLD = 50  # variables
_MAX_LARGE_MATRIX_TICKS = 25
_SATURATION_QUANTILE = 0.9  # of the absolute weights, from which an edge has the full colour
_MIN_EDGE_INTENSITY = 0.3  # of the colour scale, so that every edge is visible
_FRAME_PADDING = 0.005  # of a side, so that the frame does not cover the outermost cells


def plot_matrix(names: pd.Index, network: Network, groups: Any, ax: Axes | None) -> Axes:
    """Draw the weights, with exact zeros white. A cell of several pairs shows the strongest."""
    p = len(names)
    is_large = p > _LARGE_MATRIX_THRESHOLD
    node_groups = NodeGroups.from_option(groups, names, partial(find_communities, network))
    group_count = len(node_groups.labels)
    is_grouped = node_groups.codes >= 0
    order = np.argsort(np.where(is_grouped, node_groups.codes, group_count), kind="stable")

    ax = prepare_axes(ax, width=7.2, height=6)
    _draw_heat_map(ax, network, order, is_large=is_large)
    if network.directed:
        ax.set(xlabel="Target", ylabel="Source")
    group_sizes = np.bincount(node_groups.codes[is_grouped], minlength=group_count)
    group_starts = np.cumsum(group_sizes) - group_sizes - 0.5
    for start, size in zip(group_starts, group_sizes, strict=True):
        ax.add_patch(
            Rectangle((start, start), size, size, fill=False, edgecolor=MUTED_COLOR, linewidth=0.7)
        )

    if is_large and group_count:
        # A group needs half of the distance between ticks for its label.
        labeled_codes = np.flatnonzero(group_sizes >= p / 2 / _MAX_LARGE_MATRIX_TICKS)
        group_centers = (group_starts + group_sizes / 2)[labeled_codes]
        _label_both_axes(ax, group_centers, [node_groups.labels[code] for code in labeled_codes])
    else:
        ticks = np.arange(0, p, math.ceil(p / _MAX_LARGE_MATRIX_TICKS) if is_large else 1)
        _label_both_axes(ax, ticks, names[order[ticks]])
    return ax


def plot_differences(
    tester: DifferenceTester, what: str, level: float, top: int | None, ax: Axes | None, source: str
) -> Axes:
    """Draw a dark cell for each significant difference among the `top` edges or variables."""
    # The rows are in the order of the upper triangle, with the values in descending order.
    tests = tester.tabulate_differences(what, level, top)
    labels = pd.Index([*tests["first"][:1], *tests["second"]], dtype=object).unique()
    ax = prepare_axes(ax, width=7, height=7)
    side = max(len(labels), 1)
    cells = np.full((side, side), np.nan)
    i, j = np.triu_indices(len(labels), 1)
    cells[i, j] = cells[j, i] = tests["significant"]
    boundaries = np.arange(side + 1) - 0.5
    ax.pcolormesh(
        boundaries,
        boundaries,
        cells,
        cmap=ListedColormap([_INSIGNIFICANT_COLOR, _SIGNIFICANT_COLOR]),
        vmin=0,
        vmax=1,
        ec="white",
        lw=0.3,
    )
    ax.set(aspect="equal", ylim=(boundaries[-1], boundaries[0]))
    entries = [
        LegendEntry(Patch(facecolor=_SIGNIFICANT_COLOR), "Differ"),
        LegendEntry(Patch(facecolor=_INSIGNIFICANT_COLOR), "Not shown to differ"),
    ]
    title = f"{source} differences in {what.replace('_', ' ')}"
    add_legend(ax, entries, title=title, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    _label_both_axes(ax, np.arange(len(labels)), labels)
    value_count = tester.count_values(what)
    if top is not None and top < value_count:
        noun = "edges" if what == "edges" else "variables"
        add_note(ax, format_omission_note(int(top), value_count, noun))
    return ax


def plot_evidence(names: pd.Index, edges: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw a cell for each pair, coloured by its evidence and, if it is present, by its sign."""
    p = len(names)
    is_present = edges["evidence"] == "present"
    is_negative = edges["partial_correlation"] < 0
    conditions = [is_present & ~is_negative, is_present, edges["evidence"] == "inconclusive"]
    color_codes = np.select(conditions, [0, 1, 2], 3)
    sources, targets = (names.get_indexer(edges[end]) for end in ("source", "target"))
    cells = np.full((p, p), np.nan)
    cells[sources, targets] = cells[targets, sources] = color_codes

    ax = prepare_axes(ax, width=7, height=7)
    colormap = ListedColormap(list(_EVIDENCE_COLORS.values())).with_extremes(bad=_SIGNIFICANT_COLOR)
    ax.imshow(cells, cmap=colormap, vmin=-0.5, vmax=3.5, interpolation="none")
    counts = np.bincount(color_codes, minlength=len(_EVIDENCE_COLORS))
    entries = [
        LegendEntry(Patch(facecolor=color, edgecolor=MUTED_COLOR), f"{label} ({count:,})")
        for (label, color), count in zip(_EVIDENCE_COLORS.items(), counts, strict=True)
    ]
    add_legend(ax, entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
    step = math.ceil(p / _MAX_LARGE_MATRIX_TICKS) if p > _LARGE_MATRIX_THRESHOLD else 1
    _label_both_axes(ax, np.arange(0, p, step), names[::step])
    return ax


def _draw_heat_map(ax: Axes, network: Network, order: np.ndarray, *, is_large: bool) -> None:
    """Draw the weights and a colour bar, with the nodes in `order`, one data unit apart."""
    p = network.node_count
    nodes_per_cell = math.ceil(p / _MAX_CELLS_PER_SIDE)
    cell_indices = np.argsort(order) // nodes_per_cell
    sources, targets, weights = network.list_arcs()
    # Assign in ascending absolute weight, so that the strongest edge of a cell is assigned last.
    arc_order = np.argsort(np.abs(weights))
    cells = np.where(np.eye(cell_indices.max() + 1), 0 if network.directed else np.nan, 0.0)
    cells[cell_indices[sources[arc_order]], cell_indices[targets[arc_order]]] = weights[arc_order]

    magnitudes = np.abs(weights) if len(weights) else np.ones(1)
    color_limit = np.quantile(magnitudes, _SATURATION_QUANTILE) if is_large else magnitudes.max()
    if is_large:  # no edge may be rounded to white
        cells = np.sign(cells) * np.maximum(np.abs(cells), color_limit / _SHADES_PER_SIGN)
    start = -0.5
    end = len(cells) * nodes_per_cell - 0.5
    image = ax.imshow(
        cells,
        cmap=_build_colormap(is_large=is_large),
        vmin=-color_limit,
        vmax=color_limit,
        interpolation="nearest",
        extent=(start, end, end, start),
    )
    padding = _FRAME_PADDING * p if is_large else 0
    ax.set(xlim=(start - padding, end + padding), ylim=(end + padding, start - padding))
    ax.figure.colorbar(
        image,
        ax=ax,
        label=format_label(network.weight_name),
        shrink=0.8,
        extend="both" if color_limit < magnitudes.max() else "neither",
    )


def _build_colormap(*, is_large: bool) -> Colormap:
    """Return a diverging colour map. That of a large matrix omits the shades next to white."""
    colormap: Colormap = LinearSegmentedColormap.from_list(
        "signed", [NEGATIVE_COLOR, "white", POSITIVE_COLOR], N=2 * _SHADES_PER_SIGN + 1
    )
    if is_large:
        intensities = np.linspace(_MIN_EDGE_INTENSITY, 1, _SHADES_PER_SIGN)
        signed_intensities = np.r_[-intensities[::-1], 0, intensities]
        colormap = ListedColormap(colormap(signed_intensities / 2 + 0.5))
    return colormap.with_extremes(bad=_DIAGONAL_COLOR)


def _label_both_axes(ax: Axes, ticks: np.ndarray, labels: Any) -> None:
    """Set the same ticks on both axes, and show the whole frame."""
    texts = [str(label) for label in labels]
    ax.set_xticks(ticks, texts, rotation=90, fontsize=8, **PLAIN_TEXT)
    ax.set_yticks(ticks, texts, fontsize=8, **PLAIN_TEXT)
    ax.spines[:].set_visible(True)
