"""Summaries of results, rendered as text, HTML or LaTeX."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import pandas as pd

from .._utils.table import Table
from .cells import Cells
from .latex import escape_latex, render_tabular

_LINE_WIDTH = 88

SummaryPart: TypeAlias = str | dict[str, Any] | Table | pd.DataFrame
"""A paragraph, a mapping from labels to values, or a table."""


class Caption(str):
    """A paragraph about an excerpt of a table, which a report with the full table omits."""


@dataclass(frozen=True)
class Heading:
    """The title of a section."""

    text: str


class Reportable:
    """A result that a notebook displays as its summary."""

    def summary(self) -> Summary:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return self.summary().as_html()


class Summary:
    """A report in plain text (`str`), HTML (in notebooks) or LaTeX (with booktabs)."""

    def __init__(self, title: str, parts: Sequence[SummaryPart | Heading]) -> None:
        self.title = title
        self.parts = list(parts)

    @cached_property
    def _formatted_parts(self) -> list[str | Heading | Cells]:
        return [
            part if isinstance(part, str | Heading) else Cells.from_content(part)
            for part in self.parts
        ]

    def as_text(self) -> str:
        """Return the report as plain text."""
        blocks = self._render_parts(
            escape_text=str,
            render_heading=lambda text: f"{text}\n{'-' * len(text)}",
            render_paragraph=lambda text: textwrap.fill(text, _LINE_WIDTH, break_on_hyphens=False),
            render_table=_render_text_table,
        )
        return "\n\n".join([f"{self.title}\n{'=' * len(self.title)}", *blocks])

    def as_html(self) -> str:
        """Return the report as an HTML fragment."""
        blocks = self._render_parts(
            escape_text=html.escape,
            render_heading="<h4>{}</h4>".format,
            render_paragraph="<p>{}</p>".format,
            render_table=_render_html_table,
        )
        return "\n".join([f"<h3>{html.escape(self.title)}</h3>", *blocks])

    def as_latex(self) -> str:
        """Return the report as a LaTeX fragment."""
        blocks = self._render_parts(
            escape_text=escape_latex,
            render_heading=r"\paragraph{{{}}}\mbox{{}}".format,
            render_paragraph=str,
            render_table=render_tabular,
        )
        return "\n\n".join([rf"\subsection*{{{escape_latex(self.title)}}}", *blocks])

    def _render_parts(
        self,
        escape_text: Callable[[str], str],
        render_heading: Callable[[str], str],
        render_paragraph: Callable[[str], str],
        render_table: Callable[[Cells], str],
    ) -> Iterator[str]:
        """Yield each part in one output format, omitting tables that have no rows."""
        for part in self._formatted_parts:
            if isinstance(part, Heading):
                yield render_heading(escape_text(part.text))
            elif isinstance(part, str):
                yield render_paragraph(escape_text(part))
            elif part.has_rows:
                yield render_table(part)

    __str__ = __repr__ = as_text
    _repr_html_ = as_html


def _render_text_table(cells: Cells) -> str:
    columns = cells.columns
    if cells.headers:
        columns = [[header, *column] for header, column in zip(cells.headers, columns, strict=True)]
    row_format = "   ".join(f"%-{max(map(len, column))}s" for column in columns)
    lines = [row_format % row for row in zip(*columns, strict=True)]
    if cells.headers:
        lines.insert(1, "-" * len(lines[0]))
    return "\n".join(map(str.rstrip, lines))


def _render_html_table(cells: Cells) -> str:
    columns, headers, _ = cells.escape_cells(html.escape)
    lines = [f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in zip(*columns, strict=True)]
    if headers:
        lines.insert(0, f"<tr><th>{'</th><th>'.join(headers)}</th></tr>")
    return "\n".join(["<table>", *lines, "</table>"])
