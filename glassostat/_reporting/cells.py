"""The cells of a table as text, before they are laid out in any output format."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from itertools import zip_longest
from typing import Any, NamedTuple

import pandas as pd

from .._utils.table import Table

_CONTROL_CHARACTER_ESCAPES = {
    code_point: repr(chr(code_point))[1:-1] for code_point in (*range(32), 0x85, 0x2028, 0x2029)
}
"""Line breaks and tabs in a name would misalign a table, so they are shown as escape sequences."""


class Cells(NamedTuple):
    """Cells without line breaks, by column. `headers` may be empty."""

    columns: list[list[str]]
    headers: list[str]
    is_numeric: list[bool]

    @classmethod
    def from_content(cls, content: dict[str, Any] | Table | pd.DataFrame) -> Cells:
        """Format a table, or lay out a dict as two label-value pairs per row."""
        columns: Any
        if isinstance(content, Table):
            headers = list(content.columns)
            columns = [column.tolist() for column in content.columns.values()]
        elif isinstance(content, pd.DataFrame):
            headers = content.columns.tolist()
            columns = content.to_numpy(object).T.tolist()
        else:
            entries = [(f"{label}:", value) for label, value in content.items()]
            row_count = (len(entries) + 1) // 2
            entry_pairs = zip_longest(entries[:row_count], entries[row_count:], fillvalue=("", ""))
            headers = []
            columns = list(zip(*(left + right for left, right in entry_pairs), strict=True))
        return cls(
            columns=[list(map(format_cell, column)) for column in columns],
            headers=[format_cell(str(header)) for header in headers],
            is_numeric=[all(map(_is_number_type, set(map(type, column)))) for column in columns],
        )

    @property
    def has_rows(self) -> bool:
        """Whether there is any cell below the headers."""
        return bool(self.columns and self.columns[0])

    def escape_cells(self, escape_text: Callable[[str], str]) -> Cells:
        """Escape the headers and the cells, with one call for each column."""

        def escape_column(cells: list[str]) -> list[str]:
            return escape_text("\n".join(cells)).split("\n") if cells else []

        columns = list(map(escape_column, self.columns))
        return Cells(columns, escape_column(self.headers), self.is_numeric)


def _is_number_type(value_type: type) -> bool:
    return issubclass(value_type, numbers.Real) and value_type is not bool


def format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    text = str(value)
    return text if text.isprintable() else text.translate(_CONTROL_CHARACTER_ESCAPES)
