"""The order of rows in time: each row's subject, and which rows follow one another."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.text import format_count, format_value
from .source import TableSource
from .times import estimate_interval, read_interval, read_times

MAX_GAP = 100
"""The number of intervals beyond which two rows count as unrelated."""


class Timeline(NamedTuple):
    """Rows sorted by subject and time. Each array has a value for each row.

    `positions` ascend by one for each sampling interval, and by more than `MAX_GAP` from one
    subject or day to the next. `times` is the scale of a trend: the day, or else the time.
    """

    subject_codes: np.ndarray
    positions: np.ndarray
    times: np.ndarray
    subject_count: int

    def select_rows(self, row_indices: np.ndarray) -> Timeline:
        """Return the timeline of the rows at the ascending `row_indices`."""
        return self._replace(
            subject_codes=self.subject_codes[row_indices],
            positions=self.positions[row_indices],
            times=self.times[row_indices],
        )

    def select_subjects(self, subject_codes: np.ndarray) -> tuple[Timeline, np.ndarray]:
        """Return the subjects' timeline and row indices. A repeated code is a new subject."""
        row_starts = self.find_row_starts()
        row_counts = np.diff(row_starts)[subject_codes]
        new_codes = np.repeat(np.arange(len(subject_codes)), row_counts)
        offsets = row_starts[subject_codes] - (np.cumsum(row_counts) - row_counts)
        row_indices = np.arange(len(new_codes)) + offsets[new_codes]
        steps = np.diff(self.positions, prepend=-MAX_GAP - 1)[row_indices]
        timeline = Timeline(
            new_codes, np.cumsum(steps), self.times[row_indices], len(subject_codes)
        )
        return timeline, row_indices

    def find_earlier_rows(self, lags: int) -> np.ndarray:
        """Return the index of the row at each lag, shape (n, lags), or −1 if there is none."""
        requested = self.positions[:, None] - np.arange(1, lags + 1)
        row_indices = np.searchsorted(self.positions, requested)
        return np.where(self.positions[row_indices] == requested, row_indices, -1)

    def find_row_starts(self) -> np.ndarray:
        """Return the index of each subject's first row, and then the number of rows."""
        return np.searchsorted(self.subject_codes, np.arange(self.subject_count + 1))

    def count_rows(self) -> np.ndarray:
        """Return each subject's number of rows."""
        return np.diff(self.find_row_starts())


class TimeColumns(NamedTuple):
    """The `subject`, `day` and `time` of a model: each a column's name, its values, or None."""

    subject: Any = None
    day: Any = None
    time: Any = None


class SortedRows(NamedTuple):
    """A `timeline`, with the index in the caller's table of each of its rows.

    `interval` is in seconds if `is_seconds`, and otherwise in the units of the times.
    """

    timeline: Timeline
    row_indices: np.ndarray
    subject_labels: pd.Index
    interval: float
    is_seconds: bool


def sort_rows(
    source: TableSource, columns: TimeColumns, row_indices: np.ndarray, interval: Any
) -> SortedRows:
    """Sort the rows at `row_indices`. Without times, any other row is a missed prompt."""
    row_count = len(source.row_labels.labels)
    subject_codes = np.zeros(row_count, int)
    labels = pd.RangeIndex(1)
    if columns.subject is not None:
        subject_column = source.read_column(columns.subject, "subject")
        _require_present(subject_column, row_indices, "subject")
        labels = pd.factorize(subject_column.iloc[row_indices], sort=True)[1]
        labels = pd.Index(labels.tolist(), tupleize_cols=False)
        subject_codes = labels.get_indexer(subject_column).astype(int)
    days = np.zeros(row_count)
    if columns.day is not None:
        day_column = source.read_column(columns.day, "day")
        _require_present(day_column, row_indices, "day")
        days = read_times(day_column, "day").values
    if columns.time is None:
        counter = pd.Series(days).groupby([subject_codes, days], dropna=False).cumcount()
        times, is_seconds = counter.to_numpy(float), False
    else:
        time_column = source.read_column(columns.time, "time")
        _require_present(time_column, row_indices, "time")
        times, is_seconds = read_times(time_column, "time")

    row_indices = row_indices[
        np.lexsort([key[row_indices] for key in (times, days, subject_codes)])
    ]
    subject_codes = subject_codes[row_indices]
    is_same_day = (np.diff(subject_codes) == 0) & (np.diff(days[row_indices]) == 0)
    gaps = np.diff(times[row_indices])
    _require_distinct_times(source, columns, row_indices, is_same_day & (gaps == 0))
    if interval is not None:
        interval = read_interval(interval, is_seconds=is_seconds)
    else:
        interval = 1.0 if columns.time is None else estimate_interval(gaps[is_same_day])
    steps = np.where(is_same_day, np.clip(np.rint(gaps / interval), 1, MAX_GAP + 1), MAX_GAP + 1)
    timeline = Timeline(
        subject_codes=subject_codes,
        positions=np.r_[0, np.cumsum(steps.astype(int))],
        times=(times if columns.day is None else days)[row_indices],
        subject_count=len(labels),
    )
    return SortedRows(timeline, row_indices, labels, interval, is_seconds)


def _require_present(column: pd.Series, row_indices: np.ndarray, parameter_name: str) -> None:
    missing_indices = row_indices[column.isna().to_numpy()[row_indices]]
    if len(missing_indices):
        raise ValueError(
            f"{parameter_name} is missing in {format_count(len(missing_indices), 'row')} with "
            f"values, such as row {format_value(column.index[missing_indices[0]])}. Supply it, or "
            "drop those rows."
        )


def _require_distinct_times(
    source: TableSource, columns: TimeColumns, row_indices: np.ndarray, is_repeated: np.ndarray
) -> None:
    """Raise ValueError if `is_repeated`, of length n − 1, marks any two successive rows."""
    if not is_repeated.any():
        return
    start = int(is_repeated.argmax())
    first, second = row_indices[start : start + 2]
    shared_values = [
        f"{name} {format_value(source.read_column(argument, name).iloc[first])}"
        for name, argument in columns._asdict().items()
        if argument is not None
    ]
    absent_names = [name for name, argument in columns._asdict().items() if argument is None]
    alternative = f", or give {' or '.join(absent_names)}" if absent_names else ""
    labels = source.row_labels.labels
    raise ValueError(
        f"time has {format_count(is_repeated.sum(), 'duplicate')}: rows "
        f"{format_value(labels[first])} and {format_value(labels[second])} both have "
        f"{', '.join(shared_values)}. Drop or average the duplicates{alternative}."
    )
