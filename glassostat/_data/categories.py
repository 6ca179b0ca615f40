"""The levels of categorical variables, and their integer codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._utils.diagnostic import Diagnostic
from .._utils.language import select_wording
from .._utils.text import format_names, format_value
from .labels import find_label_indices

# In lower case. A column of one such marker and one other text is not a binary variable.
_MISSING_MARKERS = {"", ".", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "missing"}
_MAX_CODINGS_SHOWN = 10


@dataclass(frozen=True)
class BinaryColumns(Diagnostic):
    """For each column of two unordered levels, the level that is coded as 1."""

    positive_levels: dict[Any, Any]

    def format_message(self) -> str:
        codings = [
            f"{format_value(level)} in {format_value(name)}"
            for name, level in self.positive_levels.items()
        ]
        text = ", ".join(codings[:_MAX_CODINGS_SHOWN])
        if len(codings) > _MAX_CODINGS_SHOWN:
            text += f", and the second level in {len(codings) - _MAX_CODINGS_SHOWN:,} more"
        return f"Columns with two levels are coded as 0 and 1. The level coded as 1 is {text}."


def is_ordered_categorical(dtype: Any) -> bool:
    """Return whether `dtype` is an ordered categorical."""
    return isinstance(dtype, pd.CategoricalDtype) and bool(dtype.ordered)


def find_binary_levels(name: Any, column: pd.Series) -> pd.Index | None:
    """Return the two levels of unordered categories or of text; None for any other column.

    Unordered categories with another number of levels raise TypeError.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.categories
        if len(levels) != 2:
            levels = column.cat.remove_unused_categories().cat.categories
        if len(levels) == 2 and not any(map(_is_missing_marker, levels)):
            return levels
        if len(levels):
            raise TypeError(_describe_unordered_levels(name, levels))
    elif pd.api.types.infer_dtype(column) == "string" or pd.api.types.is_string_dtype(column):
        distinct = sorted(column.dropna().unique(), key=str.casefold)
        if _is_binary_text(distinct):
            return pd.Index(distinct, dtype=object)
    return None


def encode_levels(column: pd.Series, levels: pd.Index, description: str) -> np.ndarray:
    """Return each value's index in `levels`, or −1 if it is missing.

    `description` names the column in the error for a value that is not among `levels`.
    """
    category_codes, distinct = pd.factorize(column)
    level_indices = find_label_indices(levels, distinct)
    if (level_indices < 0).any():
        new_level = distinct[level_indices.argmin()]
        raise ValueError(f"{description} has the new level {format_value(new_level)}.")
    return np.append(level_indices, -1)[category_codes]


def _is_missing_marker(level: Any) -> bool:
    return isinstance(level, str) and level.strip().casefold() in _MISSING_MARKERS


def _is_binary_text(distinct: list[str]) -> bool:
    """Return whether the texts are two labels: not numbers, missing markers or one label twice."""
    if len(distinct) != 2 or any(map(_is_missing_marker, distinct)):
        return False
    normalized = pd.Series([text.strip().casefold().replace(",", ".") for text in distinct])
    return normalized.is_unique and bool(pd.to_numeric(normalized, errors="coerce").isna().all())


def _describe_unordered_levels(name: Any, levels: pd.Index) -> str:
    type_name = select_wording(python="unordered categorical", r="unordered factor")
    call = select_wording(
        python="pd.Categorical(column, categories=[lowest, ..., highest], ordered=True)",
        r="factor(column, levels = c(lowest, ..., highest), ordered = TRUE)",
    )
    return (
        f"Column {format_value(name)} must be numeric, ordered or binary; got an {type_name} with "
        f"the levels {format_names(levels)}. If they have an order, list them explicitly, as in "
        f"{call}: their current order may only be alphabetical. Otherwise pass the column in "
        "covariates, or omit it from the columns argument."
    )
