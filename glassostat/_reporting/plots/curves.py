"""Curves against the penalty, the sample size or the fraction of rows dropped."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter, PercentFormatter

from ..._network.network import Network, merge_edge_keys
from ..._utils.text import format_label
from ..diagram.colors import MUTED_COLOR, NEGATIVE_COLOR, POSITIVE_COLOR
from .style import SERIES_COLORS, SERIES_MARKERS, LegendEntry, add_legend, prepare_axes

_MAX_CURVES = 1000  # more could not be distinguished

# The opacity of a path's curves is inversely proportional to the square root of their count.
_OPACITY_FACTOR = 7
_OPACITY_BOUNDS = (0.2, 0.9)

# The CS coefficient requires this quantile of the correlations to reach this threshold.
_CS_QUANTILE = 0.05
_CS_CORRELATION_THRESHOLD = 0.7

# Limits on the ratio of the largest x value to the smallest.
_LOG_SCALE_THRESHOLD = 4  # above it, the axis is logarithmic
_DECADE_TICKS_THRESHOLD = 2e3  # from it, ticks at 2 and 5 times a power of ten would overlap

_CRITERION_LABELS = {
    "ebic": "EBIC",
    "loss": "Held-out loss",
    "score": "Score of the starting graph",
}
_RECOVERY_LABELS = {
    "success": "Exact graph",
    "sensitivity": "Edges found",
    "false_discovery": "False edges",
}


def plot_path(penalties: np.ndarray, networks: list[Network], ax: Axes | None) -> Axes:
    """Draw weights against the penalty, for the edges with the largest peak absolute weights."""
    ax = prepare_axes(ax)
    edge_keys = merge_edge_keys(networks)
    peak_weights = np.zeros(len(edge_keys))
    for network in networks:
        peak_weights = np.maximum(peak_weights, np.abs(network.get_weights(edge_keys)))
    visible_keys = np.sort(edge_keys[np.argsort(-peak_weights)[:_MAX_CURVES]])
    curves = np.array([network.get_weights(visible_keys) for network in networks]).T
    lines = LineCollection(
        [np.column_stack([penalties, curve]) for curve in curves],
        colors=[POSITIVE_COLOR if curve.sum() > 0 else NEGATIVE_COLOR for curve in curves],
        linewidths=0.9,
        alpha=float(np.clip(_OPACITY_FACTOR / np.sqrt(len(curves) + 1), *_OPACITY_BOUNDS)),
    )
    ax.add_collection(lines)
    _configure_x_axis(ax, penalties, "Penalty")
    ax.axhline(0, color=MUTED_COLOR, linewidth=0.8)
    ax.autoscale_view()
    y_label = "Partial correlation"
    if len(visible_keys) < len(edge_keys):
        y_label += f" ({len(visible_keys):,} strongest edges)"
    ax.set_ylabel(y_label)
    entries = [
        LegendEntry(Line2D([], [], color=POSITIVE_COLOR), "Positive edge"),
        LegendEntry(Line2D([], [], color=NEGATIVE_COLOR), "Negative edge"),
    ]
    add_legend(ax, entries)
    return ax


def plot_selection(table: pd.DataFrame, criterion: str, chosen: float, ax: Axes | None) -> Axes:
    """Draw the column `criterion` against the penalty, and mark the `chosen` penalty."""
    ax = prepare_axes(ax)
    penalties = table["penalty"]
    values = table[criterion]
    ax.plot(penalties, values, color=POSITIVE_COLOR, marker="o", markersize=3)
    if "std_err" in table:
        lower = values - table["std_err"]
        upper = values + table["std_err"]
        ax.fill_between(penalties, lower, upper, color=POSITIVE_COLOR, alpha=0.15, linewidth=0)
    ax.axvline(chosen, color=NEGATIVE_COLOR, linestyle="--", label=f"Chosen: {chosen:.3g}")
    _configure_x_axis(ax, penalties.to_numpy(), "Penalty")
    ax.set_ylabel(_CRITERION_LABELS.get(criterion, criterion.capitalize()))
    ax.legend(frameon=False)
    return ax


def plot_recovery(table: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw the success rate, the sensitivity and the false discovery rate against n."""
    rates = table.set_index("nobs")[list(_RECOVERY_LABELS)]
    ax = _plot_columns(rates.rename(columns=_RECOVERY_LABELS), ax)
    _configure_x_axis(ax, table["nobs"].to_numpy(), "Rows")
    ax.set(ylabel="Fraction", ylim=(-0.03, 1.03))
    return ax


def plot_case_dropping(table: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw the correlation that 95% of resamples reach, which determines the CS coefficient."""
    quantiles = table.groupby("dropped").quantile(_CS_QUANTILE)
    ax = _plot_columns(quantiles.rename(columns=format_label), ax)
    ax.axhline(_CS_CORRELATION_THRESHOLD, color=MUTED_COLOR, linestyle=":")
    ax.xaxis.set_major_formatter(PercentFormatter(xmax=1, decimals=0))
    ax.set(xlabel="Dropped", ylabel="Correlation with the full sample (5th percentile)")
    return ax


def _plot_columns(table: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw each column against the index, with a legend."""
    ax = prepare_axes(ax)
    styled_columns = zip(table.items(), SERIES_COLORS, SERIES_MARKERS, strict=False)
    for (name, column), color, marker in styled_columns:
        ax.plot(table.index, column, color=color, marker=marker, markersize=4, label=name)
    ax.legend(frameon=False)
    return ax


def _configure_x_axis(ax: Axes, values: np.ndarray, label: str) -> None:
    """Label the x axis, and make it logarithmic if `values` are positive and span a wide range."""
    ax.set_xlabel(label)
    if values.min() > 0 and values.max() > _LOG_SCALE_THRESHOLD * values.min():
        ax.set_xscale("log")
        multiples = (1, 2, 5) if values.max() < _DECADE_TICKS_THRESHOLD * values.min() else (1,)
        ax.xaxis.set_major_locator(LogLocator(subs=multiples))
        ax.xaxis.set_major_formatter(FormatStrFormatter("%g"))
        ax.xaxis.set_minor_formatter(NullFormatter())
