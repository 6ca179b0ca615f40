"""Values, arguments and counts as messages show them, in the syntax of the caller's language."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from .language import select_wording

_R_LITERALS = {
    "True": "TRUE",
    "False": "FALSE",
    "None": "NULL",
    "nan": "NA",
    "inf": "Inf",
    "-inf": "-Inf",
}


def format_value(value: Any) -> str:
    """Format a label, a scalar or a list as the caller would type it."""
    if isinstance(value, list):
        items = ", ".join(map(format_value, value))
        return select_wording(python=f"[{items}]", r=f"c({items})")
    literal = repr(value.item() if isinstance(value, np.generic) else value)
    return select_wording(python=literal, r=_R_LITERALS.get(literal, literal))


def format_argument(name: str, value: Any) -> str:
    """Format a keyword argument, such as ``method="spearman"``."""
    is_text = isinstance(value, str)
    literal = json.dumps(value, ensure_ascii=False) if is_text else format_value(value)
    return select_wording(python=f"{name}={literal}", r=f"{name} = {literal}")


def format_missing_value() -> str:
    """Return the name of a missing number."""
    return select_wording(python="NaN", r="NA")


def format_names(names: Iterable[Any], max_count: int = 5) -> str:
    """Format the first `max_count` names, and count the others."""
    names = list(names)
    text = ", ".join(map(format_value, names[:max_count]))
    if len(names) > max_count:
        text += f" and {len(names) - max_count:,} more"
    return text


def format_count(count: float, noun: str) -> str:
    """Format a count with its noun, such as '1 row' or '2 rows'."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def format_label(identifier: str) -> str:
    """Format an identifier for display: 'bridge_strength' becomes 'Bridge strength'."""
    return identifier.replace("_", " ").capitalize()
