"""Dot plots with a row for each edge or variable, and intervals or a dot for each group."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..._network.centrality import BRIDGE_CENTRALITIES, SUM_CENTRALITIES
from ..._utils.text import format_label
from ..._utils.validation import require_count
from ..diagram.colors import MUTED_COLOR, NEGATIVE_COLOR, POSITIVE_COLOR
from .style import (
    PLAIN_TEXT,
    SERIES_COLORS,
    SERIES_MARKERS,
    LegendEntry,
    add_legend,
    add_note,
    build_marker_entry,
    format_omission_note,
    prepare_axes,
)

_LEGEND_ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 4}
_SERIES_OFFSET_RANGE = 0.5  # the fraction of a row over which several series are offset
_ROW_HEIGHT = 0.19  # inches
_MARGIN_HEIGHT = 1.5  # inches, for the legend and the x axis
_FIRST_GROUP_COLUMN = 2  # in a table of edges, the groups' columns follow source and target


def plot_intervals(inference: pd.DataFrame, level: float, top: int | None, ax: Axes | None) -> Axes:
    """Draw the confidence intervals of the `top` pairs by absolute partial correlation."""
    sorted_pairs = inference.sort_values(
        "partial_correlation", key=abs, ascending=False, kind="stable"
    )
    edges, note = _select_top_rows(sorted_pairs, top, "pairs")
    ax = _plot_edge_intervals(
        edges,
        ax,
        weight_column="partial_correlation",
        lower_column="partial_lower",
        upper_column="partial_upper",
    )
    ax.set_xlabel(f"Partial correlation, with {100 * level:g}% confidence interval")
    add_note(ax, note)
    return ax


def plot_stability(edges: pd.DataFrame, weight_name: str, top: int | None, ax: Axes | None) -> Axes:
    """Draw each edge's range over resamples, with its inclusion rate in the margin."""
    edges, note = _select_top_rows(edges, top, "pairs")
    ax = _plot_edge_intervals(
        edges,
        ax,
        weight_column=weight_name,
        lower_column="spread_lower",
        upper_column="spread_upper",
    )
    rates = [f"{rate:.0%}" for rate in edges["inclusion"]]
    _add_margin_labels(ax, rates, "Resamples with the edge")
    ax.set_xlabel(f"{format_label(weight_name)}, with the middle 95% of resamples")
    add_note(ax, note)
    return ax


def plot_credible_intervals(
    edges: pd.DataFrame, level: float, top: int | None, ax: Axes | None
) -> Axes:
    """Draw each pair's credible interval, with its probability in the margin."""
    edges = edges.assign(selected=edges["evidence"] == "present")
    edges, note = _select_top_rows(edges, top, "pairs")
    ax = _plot_edge_intervals(
        edges,
        ax,
        weight_column="partial_correlation",
        lower_column="lower",
        upper_column="upper",
    )
    probabilities = [f"{probability:.2f}" for probability in edges["probability"]]
    _add_margin_labels(ax, probabilities, "Probability of an edge")
    ax.set_xlabel(f"Partial correlation, with {100 * level:g}% credible interval")
    add_note(ax, note)
    return ax


def plot_centrality(
    table: pd.DataFrame,
    top: int | None,
    ax: Axes | None,
    spread_label: str = "the middle 95% of resamples",
) -> Axes:
    """Draw each centrality, for the `top` variables by the first of them.

    Several centralities are each divided by their largest absolute value, unless all are sums of
    edge weights and so have the same unit.
    """
    tables_by_name = dict(list(table.groupby("centrality", sort=False)))
    first_table = next(iter(tables_by_name.values()))
    order = np.argsort(-first_table["estimate"].to_numpy(), kind="stable")
    top_rows, note = _select_top_rows(first_table, top, "variables")
    order = order[: len(top_rows)]
    ax = _prepare_row_axes(first_table["variable"].iloc[order], ax)

    are_all_sums = set(tables_by_name) <= {*SUM_CENTRALITIES, *BRIDGE_CENTRALITIES}
    has_common_unit = len(tables_by_name) == 1 or are_all_sums
    series_by_label = {}
    for name, centrality_table in tables_by_name.items():
        values = centrality_table.iloc[order].drop(columns=["variable", "centrality"])
        if not has_common_unit:
            values = values / (values["estimate"].abs().max() or 1)
        series_by_label[format_label(name)] = values
    _draw_series(ax, series_by_label)

    x_label = "Centrality" if has_common_unit else "Centrality, as a fraction of the largest"
    if "spread_lower" in table:
        x_label += f", with {spread_label}"
    ax.set_xlabel(x_label)
    add_note(ax, note)
    return ax


def plot_comparison(
    edges: pd.DataFrame, groups: list[Any], top: int | None, ax: Axes | None
) -> Axes:
    """Draw each group's partial correlations, with the adjusted p-values in the margin."""
    edges, note = _select_top_rows(edges, top, "pairs")
    ax = _plot_group_values(edges, groups, ax)
    pvalues = [f"{pvalue:.3f}" for pvalue in edges["adjusted_pvalue"]]
    _add_margin_labels(ax, pvalues, "Adjusted p-value")
    ax.set_xlabel("Partial correlation")
    add_note(ax, note)
    return ax


def plot_inclusion(
    edges: pd.DataFrame, groups: list[Any], top: int | None, ax: Axes | None
) -> Axes:
    """Draw each edge's inclusion rate by group, with the rate at which it differs in the margin."""
    edges, note = _select_top_rows(edges, top, "pairs")
    ax = _plot_group_values(edges, groups, ax)
    rates = [f"{rate:.0%}" for rate in edges["differs"]]
    _add_margin_labels(ax, rates, "Resamples in which it differs")
    ax.set_xlabel("Fraction of resamples with the edge")
    add_note(ax, note)
    return ax


def _select_top_rows(table: pd.DataFrame, top: int | None, noun: str) -> tuple[pd.DataFrame, str]:
    """Return the first `top` rows, or all if it is None, and a note that counts the others."""
    if top is None or require_count("top", top) >= len(table):
        return table, ""
    top = int(top)
    note = format_omission_note(top, len(table), noun)
    if "selected" in table and table["selected"].iloc[top:].any():
        omitted_count = table["selected"].iloc[top:].sum()
        note += f", with {omitted_count:,} of the graph's {table['selected'].sum():,} edges"
    return table.head(top), note


def _plot_group_values(edges: pd.DataFrame, groups: list[Any], ax: Axes | None) -> Axes:
    """Draw a row for each edge, with a series for each group."""
    ax = _prepare_row_axes(_format_edge_labels(edges), ax)
    series_by_label = {
        group: edges.iloc[:, column_index].to_frame("estimate")
        for column_index, group in enumerate(groups, _FIRST_GROUP_COLUMN)
    }
    _draw_series(ax, series_by_label)
    return ax


def _draw_series(ax: Axes, series_by_label: dict[Any, pd.DataFrame]) -> None:
    """Draw each table's `estimate` as dots, and any `spread_lower` to `spread_upper` as lines."""
    entries = []
    styled_series = zip(
        series_by_label.items(), cycle(SERIES_COLORS), cycle(SERIES_MARKERS), strict=False
    )
    for k, ((label, table), color, marker) in enumerate(styled_series):
        offset = _SERIES_OFFSET_RANGE * ((k + 0.5) / len(series_by_label) - 0.5)
        y = np.arange(len(table)) + offset
        if "spread_lower" in table:
            ax.hlines(y, table["spread_lower"], table["spread_upper"], colors=color, linewidth=1)
        (dots,) = ax.plot(table["estimate"], y, marker, color=color, markersize=4)
        entries.append(LegendEntry(dots, label))
    ax.grid(axis="y", color="#EEEEEE")
    ax.set_axisbelow(True)
    add_legend(ax, entries, **_LEGEND_ABOVE)


def _plot_edge_intervals(
    edges: pd.DataFrame,
    ax: Axes | None,
    *,
    weight_column: str,
    lower_column: str,
    upper_column: str,
) -> Axes:
    """Draw each pair's weight and interval. An open dot marks a pair that is not `selected`."""
    ax = _prepare_row_axes(_format_edge_labels(edges), ax)
    y = np.arange(len(edges))
    colors = np.where(edges[weight_column] < 0, NEGATIVE_COLOR, POSITIVE_COLOR)
    ax.hlines(y, edges[lower_column], edges[upper_column], colors=list(colors))
    fill_colors = np.where(edges["selected"], colors, "white")
    ax.scatter(
        edges[weight_column], y, s=22, c=list(fill_colors), edgecolors=list(colors), zorder=3
    )
    entries = [
        build_marker_entry("In the graph", MUTED_COLOR, markeredgecolor=MUTED_COLOR),
        build_marker_entry("Not in it", "white", markeredgecolor=MUTED_COLOR),
    ]
    add_legend(ax, entries, **_LEGEND_ABOVE)
    return ax


def _prepare_row_axes(labels: Any, ax: Axes | None) -> Axes:
    """Return an Axes with a row for each label, from the top down, and a line at x = 0."""
    ax = prepare_axes(ax, height=_MARGIN_HEIGHT + _ROW_HEIGHT * len(labels))
    ax.axvline(0, color=MUTED_COLOR, linewidth=0.8)
    ax.set_yticks(np.arange(len(labels)), list(map(str, labels)), fontsize=8, **PLAIN_TEXT)
    ax.set_ylim(len(labels), -1)
    return ax


def _format_edge_labels(edges: pd.DataFrame) -> list[str]:
    pairs = zip(edges["source"], edges["target"], strict=True)
    separator = "→" if "standardized" in edges else "–"  # only lagged effects have that column
    return [f"{source} {separator} {target}" for source, target in pairs]


def _add_margin_labels(ax: Axes, labels: list[str], title: str) -> None:
    """Label each row in the right margin."""
    margin = ax.secondary_yaxis("right")
    margin.set_ticks(np.arange(len(labels)), labels)
    margin.tick_params(labelsize=8, length=0)
    margin.set_ylabel(title)
