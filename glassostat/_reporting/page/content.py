"""The text and the tables of a report, as plain values."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import pandas as pd

from ..._network.centrality import ALL_CENTRALITIES, DIRECTED_CENTRALITIES
from ..._utils.text import format_label
from ..cells import Cells, format_cell
from ..summary import Caption, Heading, Summary

MAX_ROW_COUNT = 50_000
"""The most rows of a table, and edges of a network, that a report holds."""

_WARNING_PREFIX = "Warning: "
_NAME_COLUMNS = ("source", "target", "variable")
_SIGNIFICANT_DIGITS = 6
_MIN_DECIMAL_COUNT = 3
_MAX_DECIMAL_COUNT = 8

# Any other column is named after one of the user's groups, and keeps that name.
_PLAIN_COLUMNS = (
    *_NAME_COLUMNS,
    *ALL_CENTRALITIES,
    *DIRECTED_CENTRALITIES,
    *("partial_correlation", "coefficient", "standardized", "lag", "probability", "community"),
    *("lower", "upper", "evidence", "bayes_factor", "selected", "inclusion", "mean", "estimate"),
    *("centrality", "first", "second", "difference", "differs", "network", "description"),
)
_HEADERS = {name: format_label(name) for name in _PLAIN_COLUMNS} | {
    "std": "SD",
    "spread_lower": "2.5%",
    "spread_upper": "97.5%",
    "pvalue": "p-value",
    "adjusted_pvalue": "Adjusted p-value",
    "qvalue": "q-value",
}


class Outline(NamedTuple):
    """A summary without its excerpts of the tables that a report has in full.

    Each of `tables` is a list of rows, of which the first has the headers.
    """

    facts: list[tuple[str, str]]
    tables: list[list[list[str]]]
    notes: list[str]
    warnings: list[str]

    @classmethod
    def from_summary(cls, summary: Summary) -> Outline:
        """Sort the parts of a summary by their kind."""
        outline = cls([], [], [], [])
        for part in summary.parts:
            if isinstance(part, Caption | Heading):
                continue
            if isinstance(part, str):
                paragraphs = outline.warnings if part.startswith(_WARNING_PREFIX) else outline.notes
                paragraphs.append(part.removeprefix(_WARNING_PREFIX))
            elif isinstance(part, dict):
                outline.facts.extend((str(key), format_cell(value)) for key, value in part.items())
            elif not any(name in part.columns for name in _NAME_COLUMNS):
                cells = Cells.from_content(part)
                rows = map(list, zip(*cells.columns, strict=True))
                outline.tables.append([cells.headers, *rows])
        return outline


class Section(NamedTuple):
    """A titled part of the page. `tables` are by caption, which may be empty."""

    title: str
    outline: Outline
    tables: dict[str, pd.DataFrame]


def encode_table(table: pd.DataFrame) -> dict[str, Any]:
    """Return the first `MAX_ROW_COUNT` rows by column, as values that JSON can hold."""
    columns = [_encode_column(name, column) for name, column in table.head(MAX_ROW_COUNT).items()]
    return {"columns": columns, "omittedCount": max(len(table) - MAX_ROW_COUNT, 0)}


def _encode_column(name: Any, column: pd.Series) -> dict[str, Any]:
    values = column.tolist()
    kind = {"f": "real", "i": "integer", "u": "integer"}.get(column.dtype.kind, "text")
    if name in _NAME_COLUMNS:
        kind = "variable"
    if kind == "real":
        values = list(map(_encode_real, values))
    elif kind != "variable" and column.dtype.kind == "b":
        values = ["yes" if value else "no" for value in values]
    elif kind != "integer":
        values = list(map(str, values))
    if name == "centrality":
        values = list(map(format_label, values))
    encoded: dict[str, Any] = {"header": _HEADERS.get(name, str(name)), "kind": kind}
    if kind == "real":
        encoded["decimalCount"] = _choose_decimal_count(name, column)
    return encoded | {"values": values}


def _choose_decimal_count(name: Any, column: pd.Series) -> int:
    """Show at least three digits of the largest value. Betweenness is nearly always whole."""
    if name == "betweenness":
        return 1
    largest = column.abs().max()
    if not 0 < largest < 1:
        return _MIN_DECIMAL_COUNT
    return min(_MIN_DECIMAL_COUNT - math.ceil(math.log10(largest)), _MAX_DECIMAL_COUNT)


def _encode_real(value: float) -> float | str:
    """Round a number. JSON lacks the others, so they become text that JavaScript's Number reads."""
    if math.isfinite(value):
        return float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
    return "NaN" if math.isnan(value) else f"{'-' if value < 0 else ''}Infinity"
