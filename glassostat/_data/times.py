"""Convert a column of times to numbers, and find the interval at which they were sampled."""

from __future__ import annotations

import datetime
import numbers
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.text import format_value
from .._utils.validation import require_number

_CLOCK_TIME_PATTERN = r"\s*\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?\s*"
_GRID_TOL = 1e-3  # in intervals; allows for times that were rounded to a few decimals
# If fewer gaps than this are the smallest, that gap is the clock's resolution and not an interval.
_MIN_GRID_GAP_FRACTION = 0.1
_MAX_STEP_RATIO = 1.5  # a longer gap, in intervals, is rounded to two steps
# If fewer gaps are single steps, the times are those of random events, with no typical gap.
_MIN_STEP_FRACTION = 0.25


class Times(NamedTuple):
    """Times as `values`, with NaN for missing ones. They are seconds if `is_seconds`."""

    values: np.ndarray
    is_seconds: bool


def read_times(column: pd.Series, parameter_name: str) -> Times:
    """Read numbers, dates, durations, periods, ordered categories, or text in ISO 8601 form."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.ordered and _convert_times(pd.Series(column.cat.categories))[1].any():
            return Times(column.cat.codes.where(column.notna()).to_numpy(float), False)
        column = pd.Series(np.asarray(column, object))
    times, is_invalid = _convert_times(column)
    if is_invalid.any():
        raise ValueError(
            f"{parameter_name} must be numbers, dates, or text such as '2024-03-31', "
            f"'2024-03-31 14:05' or '14:05'; got {format_value(column[is_invalid].iloc[0])}. "
            "Convert the column to dates with its format."
        )
    return times


def _convert_times(column: pd.Series) -> tuple[Times, np.ndarray]:
    """Also return a mask of the values that are not missing and could not be converted."""
    is_present = column.notna().to_numpy()
    if isinstance(column.dtype, pd.PeriodDtype):
        times = Times(np.where(is_present, column.array.asi8, np.nan), False)
    elif column.dtype.kind in "iuf":
        times = Times(column.to_numpy(float, na_value=np.nan), False)
    elif column.dtype.kind == "m":
        times = Times(pd.to_timedelta(column).dt.total_seconds().to_numpy(float), True)
    else:
        times = _parse_times(column)
    return times, is_present & ~np.isfinite(times.values)


def _parse_times(column: pd.Series) -> Times:
    """Read dates or text, in whichever form fits the most values."""
    if column.dtype.kind == "M":
        return _convert_timestamps(pd.to_datetime(column, utc=True))
    text = column.astype(str).where(column.notna(), "")
    clock_text = text.where(text.str.fullmatch(_CLOCK_TIME_PATTERN)).astype(object).str.strip()
    durations = pd.to_timedelta(clock_text.str.replace(r"^(\d+:\d+)$", r"\1:00", regex=True))
    candidates = [
        Times(pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan), False),
        Times(durations.dt.total_seconds().to_numpy(float), True),
        _convert_timestamps(pd.to_datetime(text, errors="coerce", format="ISO8601", utc=True)),
    ]
    return max(candidates, key=lambda times: np.isfinite(times.values).sum())


def _convert_timestamps(timestamps: pd.Series) -> Times:
    durations = timestamps - pd.Timestamp(0, tz="UTC").as_unit("s")
    return Times(durations.dt.total_seconds().to_numpy(float, na_value=np.nan), True)


def read_interval(interval: Any, *, is_seconds: bool) -> float:
    """Return the argument `interval` in the units of the times."""
    if not is_seconds:
        return require_number("interval", interval, above=0)
    seconds = np.nan
    if isinstance(interval, str | datetime.timedelta | np.timedelta64):
        is_unitless = isinstance(pd.to_numeric(str(interval), errors="coerce"), numbers.Integral)
        duration = pd.to_timedelta(interval, errors="coerce")
        seconds = np.nan if is_unitless or pd.isna(duration) else duration.total_seconds()
    if not seconds > 0:
        raise ValueError(
            "time has dates or clock times, so interval must be a positive duration such as "
            f"'90min' or '1D'; got {format_value(interval)}."
        )
    return seconds


def estimate_interval(gaps: np.ndarray) -> float:
    """Return the spacing of the grid on which the positive `gaps` lie, or else the typical gap.

    That is the median of the gaps without a missed prompt, so it is found as a fixed point.
    """
    if not len(gaps):
        return 1.0
    multiples = gaps / gaps.min()
    is_grid = np.abs(multiples - multiples.round()).max() < _GRID_TOL
    if is_grid and np.mean(multiples.round() == 1) >= _MIN_GRID_GAP_FRACTION:
        return float(gaps.min())
    median = interval = float(np.median(gaps))
    while True:
        is_single_step = gaps < _MAX_STEP_RATIO * interval
        if is_single_step.mean() < _MIN_STEP_FRACTION:
            return median
        step_median = float(np.median(gaps[is_single_step]))
        if step_median == interval:
            return interval
        interval = step_median
