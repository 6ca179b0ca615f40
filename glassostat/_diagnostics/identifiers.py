"""Detect columns that label the rows and measure nothing: counters, identifiers and dates."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._data.identifiers import is_balanced, is_identifier_name
from .._utils.diagnostic import Diagnostic
from .._utils.text import format_names

_SCREEN_ROW_COUNT = 8
_MIN_COUNTER_LENGTH = 15  # fewer distinct consecutive integers occur by chance
_MIN_COUNTER_SPAN = 0.9  # as a fraction of the rows; the others may have missing values
_MAX_RATING_LEVELS = 11  # a scale from 0 to 10, such as "party_id", is a measurement
_MIN_DATE = 19000101
_MAX_DATE = 21001231

# The names that pandas and readr give to a row index that was written to a file or reset.
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|index|level_0|\.\.\.1")


@dataclass(frozen=True)
class RowCounter(Diagnostic):
    """Columns that number the rows."""

    names: list[Any]
    severity = "violation"

    def format_message(self) -> str:
        return (
            f"Column {format_names(self.names)} looks like a row number or counter, which makes "
            "spurious edges. Leave it out with columns."
        )


@dataclass(frozen=True)
class IdentifierColumns(Diagnostic):
    """Columns that identify subjects or other units."""

    names: list[Any]
    severity = "violation"

    def format_message(self) -> str:
        return (
            f"Column {format_names(self.names)} looks like an identifier, not a measurement. "
            "Leave it out with columns, or pass it as clusters if its values repeat."
        )


@dataclass(frozen=True)
class DateColumns(Diagnostic):
    """Columns of dates that are stored as integers."""

    names: list[Any]
    severity = "violation"

    def format_message(self) -> str:
        return (
            f"Column {format_names(self.names)} looks like dates in the form YYYYMMDD, not a "
            "measurement. Leave it out with columns, or convert it to elapsed days."
        )


def check_identifiers(
    names: pd.Index, values: np.ndarray, minima: np.ndarray, maxima: np.ndarray
) -> list[Diagnostic]:
    """Examine the integer columns, given all columns' `minima` and `maxima`."""
    is_integer = (minima % 1 == 0) & (maxima % 1 == 0)
    if not is_integer.any():
        return []
    spans = maxima - minima + 1
    first_steps = np.diff(values[:_SCREEN_ROW_COUNT], axis=0)
    may_be_sorted = ~(first_steps < 0).any(axis=0) & ~(values[-1] < maxima)
    is_suspect = may_be_sorted | ~(first_steps <= 0).any(axis=0)
    is_suspect |= (spans >= _MIN_COUNTER_SPAN * len(values)) & (spans <= len(values))
    is_suspect |= (minima >= _MIN_DATE) & (maxima <= _MAX_DATE)

    names_by_kind: dict[Any, list[Any]] = {RowCounter: [], IdentifierColumns: [], DateColumns: []}
    labels = names.tolist()
    for j in np.flatnonzero(is_integer).tolist():
        text = labels[j] if isinstance(labels[j], str) else ""
        if is_suspect[j] or is_identifier_name(text) or _INDEX_NAME.fullmatch(text):
            kind = _classify_column(text, values[:, j])
            if kind:
                names_by_kind[kind].append(labels[j])
    return [kind(kind_names) for kind, kind_names in names_by_kind.items() if kind_names]


def _classify_column(name: str, column: np.ndarray) -> type[Diagnostic] | None:
    column = column[~np.isnan(column)]
    if (column % 1).any():
        return None
    distinct, counts = np.unique(column, return_counts=True)
    is_sorted = bool((np.diff(column) >= 0).all())
    has_many_values = len(distinct) > _MAX_RATING_LEVELS
    if _are_dates(distinct):
        return DateColumns
    if _is_counter(distinct, counts, is_sorted) or (
        has_many_values and _INDEX_NAME.fullmatch(name)
    ):
        return RowCounter
    if is_identifier_name(name):
        is_identifier = has_many_values or is_sorted or distinct[0] > _MAX_RATING_LEVELS
        return IdentifierColumns if is_identifier else None
    return IdentifierColumns if has_many_values and is_sorted and is_balanced(counts) else None


def _is_counter(distinct: np.ndarray, counts: np.ndarray, is_sorted: bool) -> bool:
    if len(distinct) < _MIN_COUNTER_LENGTH or counts.max() > 1:
        return False
    steps = np.diff(distinct)
    is_dense = np.ptp(distinct) * _MIN_COUNTER_SPAN < len(distinct)
    return bool(is_dense or (is_sorted and (np.median(steps) == 1 or not np.ptp(steps))))


def _are_dates(distinct: np.ndarray) -> bool:
    if distinct[0] < _MIN_DATE or distinct[-1] > _MAX_DATE:
        return False
    months, days = np.divmod(distinct % 10000, 100)
    return bool(((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all())
