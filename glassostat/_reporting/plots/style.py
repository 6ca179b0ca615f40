"""The style of all figures. Colours are Okabe and Ito's, safe for colour-blind readers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..diagram.colors import NOTE_COLOR

SERIES_COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
SERIES_MARKERS = "osD^vPX"

PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties that keep `$x$` in a variable's name from being parsed as mathematics."""


class LegendEntry(NamedTuple):
    """An artist to show in a legend, and its label."""

    handle: Artist
    label: Any


def prepare_axes(ax: Axes | None, width: float = 6.4, height: float = 4.2) -> Axes:
    """Return `ax`, or a new Axes of this size in inches, with its top and right spines hidden."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(width, height), layout="compressed")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def build_marker_entry(label: str, color: Any, **style: Any) -> LegendEntry:
    """Return a legend entry with a round marker. `style` has properties of `Line2D`."""
    defaults = {
        "marker": "o",
        "linestyle": "",
        "markerfacecolor": color,
        "markeredgecolor": "#333333",
    }
    return LegendEntry(Line2D([], [], **(defaults | style)), label)


def add_legend(ax: Axes, entries: Sequence[LegendEntry], **style: Any) -> None:
    """Add a legend in plain text. `style` has arguments of `Axes.legend`."""
    handles = [entry.handle for entry in entries]
    # The space keeps matplotlib from omitting a label that starts with an underscore.
    labels = [f" {entry.label}" for entry in entries]
    legend = ax.legend(handles, labels, **({"frameon": False, "fontsize": 8} | style))
    for text in (*legend.get_texts(), legend.get_title()):
        text.set(**PLAIN_TEXT)


def format_omission_note(drawn_count: int, total_count: int, noun: str) -> str:
    """Count what a figure omits. `noun` is plural."""
    return f"Not drawn: {total_count - drawn_count:,} of {total_count:,} {noun}"


def add_note(ax: Axes, note: str) -> None:
    """State what is not drawn, if anything, below the right corner and the x axis's labels."""
    if not note:
        return
    ax.annotate(
        note,
        (1, 0),
        xycoords=(ax.transAxes, ax.xaxis.label if ax.axison else ax.transAxes),
        xytext=(0, -3),
        textcoords="offset points",
        horizontalalignment="right",
        verticalalignment="top",
        size=8,
        color=NOTE_COLOR,
    )
