"""Text and tables in LaTeX, with booktabs."""

import re
from collections.abc import Sequence

from .cells import Cells

_ESCAPES = (
    {char: "\\" + char for char in "#$%&_{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # after a line break, these parse as its options
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_SPECIAL_CHARACTER = re.compile(f"[{re.escape(''.join(_ESCAPES))}]")
_INTEGER_PART = re.compile(r"^(-?(?:[\d,]+|\w+))", re.MULTILINE)


def escape_latex(text: str) -> str:
    """Return the code that typesets `text` literally."""
    return _SPECIAL_CHARACTER.sub(lambda match: _ESCAPES[match[0]], text)


def render_tabular(cells: Cells) -> str:
    """Render a table that fits on one page."""
    column_spec, header_lines, row_lines = _render_lines(cells)
    lines = [rf"\begin{{tabular}}{{{column_spec}}}", *header_lines, *row_lines]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def render_longtable(cells: Cells, caption: str) -> str:
    """Render a captioned table that repeats its headers on each page."""
    column_spec, header_lines, row_lines = _render_lines(cells)
    lines = [
        r"% Requires \usepackage{booktabs, longtable}",
        rf"\begin{{longtable}}{{{column_spec}}}",
        rf"\caption{{{escape_latex(caption)}}} \\",
        *header_lines,
        r"\endfirsthead",
        *header_lines,
        r"\endhead",
        r"\bottomrule",
        r"\endfoot",
    ]
    return "\n".join([*lines, *row_lines, r"\end{longtable}"])


def _render_lines(cells: Cells) -> tuple[str, list[str], list[str]]:
    """Return the column specification, the lines above the rows, and the rows.

    Each numeric column is split in two, to align the decimal points.
    """
    cells = cells.escape_cells(escape_latex)
    column_spec = "".join("r@{}l" if is_numeric else "l" for is_numeric in cells.is_numeric)
    header_lines = [r"\toprule"]
    if cells.headers:
        headers = [
            rf"\multicolumn{{2}}{{c}}{{{header}}}" if is_numeric else header
            for header, is_numeric in zip(cells.headers, cells.is_numeric, strict=True)
        ]
        header_lines += [_join_row(headers), r"\midrule"]
    columns = [
        _split_numbers(column) if is_numeric else column
        for column, is_numeric in zip(cells.columns, cells.is_numeric, strict=True)
    ]
    return column_spec, header_lines, list(map(_join_row, zip(*columns, strict=True)))


def _split_numbers(numbers: list[str]) -> list[str]:
    text = _INTEGER_PART.sub(lambda match: match[0] + " & ", "\n".join(numbers))
    return text.replace("-", "$-$").splitlines()


def _join_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
