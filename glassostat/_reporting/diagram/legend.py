"""The legend of a network figure."""

import math
import textwrap
from typing import NamedTuple

import numpy as np

from ..._utils.text import format_label
from .colors import (
    NEGATIVE_COLOR,
    OUTLINE_COLOR,
    POSITIVE_COLOR,
    RING_COLOR,
    build_group_colors,
)
from .content import Diagram

_MAX_ROWS = 45
_MAX_LINE_LENGTH = 48  # characters
_SMALL_FONT_THRESHOLD = 30  # entries
_KEY_FRACTIONS = (0.5, 0.2)  # of the strongest weight; rounded, these are also in the key


class EdgeEntry(NamedTuple):
    """A line with the width and the style of an edge of this `weight`."""

    label: str
    weight: float

    @property
    def color(self) -> str:
        """The colour of the weight's sign."""
        return NEGATIVE_COLOR if self.weight < 0 else POSITIVE_COLOR


class MarkerEntry(NamedTuple):
    """A disc, whose `diameter` and `outline_width` are in points."""

    label: str
    color: str
    diameter: float = 8
    outline_width: float = 0.5
    outline_color: str = OUTLINE_COLOR


class Legend(NamedTuple):
    """The entries below a `title`, which names the edge weights."""

    title: str
    entries: list[EdgeEntry | MarkerEntry]

    @property
    def column_count(self) -> int:
        """The number of columns."""
        return math.ceil(len(self.entries) / _MAX_ROWS)

    @property
    def font_size(self) -> int:
        """The font size in points."""
        return 8 if len(self.entries) < _SMALL_FONT_THRESHOLD else 7


def format_weight_name(weight_name: str) -> str:
    """Return the name of a network's weights, for display."""
    return "Standardised effect" if weight_name == "standardized" else format_label(weight_name)


def build_legend(diagram: Diagram) -> Legend:
    """Explain the edges' widths, and the nodes' colours, rings and sizes."""
    weight_names = {network.weight_name for network in diagram.networks}
    title = format_weight_name(weight_names.pop()) if len(weight_names) == 1 else "Weight"
    edge_entries = _list_edge_entries(diagram)
    entries: list[EdgeEntry | MarkerEntry] = [
        *edge_entries,
        *_list_group_entries(diagram),
        *_list_node_entries(diagram),
    ]
    return Legend(title if edge_entries else "", entries)


def _list_edge_entries(diagram: Diagram) -> list[EdgeEntry]:
    """List the strongest weight of each sign, and two round fractions of the strongest of all."""
    weights = np.concatenate([network.weights for network in diagram.networks])
    if not len(weights):
        return []
    magnitudes = np.abs(weights)
    strongest = weights[magnitudes.argmax()]
    widest = math.copysign(min(abs(strongest), diagram.max_weight), strongest)
    fractions = [float(f"{fraction * widest:.1g}") for fraction in _KEY_FRACTIONS]
    key_weights = {weights.max(initial=0), weights.min(initial=0), *fractions}
    weights_by_label = {
        f"{weight:+.2g}": weight
        for weight in sorted(key_weights, reverse=True)
        if abs(weight) >= magnitudes.min()
    }
    return [EdgeEntry(*item) for item in weights_by_label.items()]


def _list_group_entries(diagram: Diagram) -> list[MarkerEntry]:
    """List each drawn group, followed by the descriptions of its nodes. Ungrouped ones are last."""
    colors = build_group_colors(len(diagram.groups.labels))
    group_codes = diagram.drawn_group_codes
    entries = []
    if diagram.has_numbered_communities:
        label = f"{len(group_codes):,} communities,\nnumbered by size"
        entries.append(MarkerEntry(label, colors[group_codes[0]]))
    for code in (*group_codes, -1):
        if code >= 0 and not diagram.has_numbered_communities:
            entries.append(MarkerEntry(str(diagram.groups.labels[code]), colors[code]))
        if diagram.descriptions is None:
            continue
        for name, text in diagram.descriptions[diagram.groups.codes == code].dropna().items():
            label = textwrap.fill(f"{name}: {text}", _MAX_LINE_LENGTH, subsequent_indent="     ")
            entries.append(MarkerEntry(label, colors[code], diameter=3.5, outline_width=0))
    return entries


def _list_node_entries(diagram: Diagram) -> list[MarkerEntry]:
    rings = diagram.options.rings
    size = diagram.options.size
    entries = []
    if rings is not None:
        label = f"Ring: {rings.replace('_', ' ') if isinstance(rings, str) else 'fraction'}"
        entries.append(MarkerEntry(label, "#FFFFFF", 7, outline_width=2, outline_color=RING_COLOR))
    if isinstance(size, str):
        entries.append(MarkerEntry(f"Area: {size.replace('_', ' ')}", "#FFFFFF", diameter=9))
    return entries
