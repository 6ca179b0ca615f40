"""Detect rows of means and other statistics that were appended to a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils.diagnostic import Diagnostic
from .._utils.text import format_names

_MAX_SUMMARY_ROWS = 8  # as many as pandas' describe returns
_MAX_COLUMN_COUNT = 16  # enough to rule out chance, and cheaper than computing S
_MIN_MATCHING_FRACTION = 0.75  # of the columns; an identifier's cell is not its mean
_SCREEN_TOL = 0.03  # on a row's distance from the means, as a fraction of each column's range
_MAX_DECIMALS = 6
# A value that is rounded more coarsely, in standard deviations, often equals the mean by chance.
_MAX_RELATIVE_UNIT = 0.25
_MAX_CHANCE_PROBABILITY = 1e-4  # that an observation matches in all those columns


@dataclass(frozen=True)
class SummaryRows(Diagnostic):
    """The `statistics` that the last rows hold. `row_labels` are neither stored nor summarised."""

    statistics: list[str]
    row_labels: tuple[Any, ...] = ()
    severity = "violation"

    def format_message(self) -> str:
        return (
            f"The last rows include the {' and '.join(self.statistics)} of the rows before them. "
            "Summary rows are not observations, and can make spurious edges. Remove them."
        )

    def format_warning(self) -> str:
        return f"{self.format_message()} Their row labels are {format_names(self.row_labels)}."


def find_summary_rows(values: np.ndarray, minima: np.ndarray, maxima: np.ndarray) -> dict[str, int]:
    """Return the row index of each appended statistic. They are recognised by a row of means."""
    n = len(values)
    values = values[:, :_MAX_COLUMN_COUNT]
    first_candidate = n - _MAX_SUMMARY_ROWS
    means = np.einsum("ij->j", values[:first_candidate]) / first_candidate
    if np.isnan(means.sum()):
        means, _ = _compute_moments(values[:first_candidate])
    # The second term allows for the observations that `means` omits.
    tolerances = (_SCREEN_TOL + 1 / n) * (maxima - minima)[:_MAX_COLUMN_COUNT]
    mismatch_counts = (np.abs(values[first_candidate:] - means) > tolerances).sum(axis=1)
    if mismatch_counts.min() > (1 - _MIN_MATCHING_FRACTION) * values.shape[1]:
        return {}

    row_index_by_statistic: dict[str, int] = {}
    units = _find_rounding_units(values[first_candidate:])
    # Mean imputation also gives values that equal the means, but those repeat in earlier rows.
    for unit_row, row in zip(units, values[first_candidate:], strict=True):
        is_repeated = (values[:first_candidate] == row).any(axis=0)
        unit_row[is_repeated & (unit_row == 0)] = np.inf
    for body_length in range(first_candidate, n):
        means, deviations = _compute_moments(values[:body_length])
        rows = values[body_length:]
        row_units = units[body_length - first_candidate :]
        for name, statistic in {"means": means, "standard deviations": deviations}.items():
            for offset in np.flatnonzero(_match_rows(rows, row_units, statistic, deviations)):
                row_index_by_statistic.setdefault(name, body_length + int(offset))
    return dict(sorted(row_index_by_statistic.items())) if "means" in row_index_by_statistic else {}


def _compute_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the means and standard deviations, without a warning for an empty column."""
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    means = np.nansum(values, axis=0) / np.maximum(counts, 1)
    variances = np.nansum((values - means) ** 2, axis=0) / np.maximum(counts - 1, 1)
    return means, np.sqrt(variances)


def _find_rounding_units(rows: np.ndarray) -> np.ndarray:
    """Return the largest power of ten, up to 1, of which each value is a multiple; otherwise 0."""
    units = np.zeros(rows.shape)
    for decimals in range(_MAX_DECIMALS, -1, -1):
        units[np.isclose(rows, rows.round(decimals), rtol=1e-12, atol=0)] = 10.0**-decimals
    return units


def _match_rows(
    rows: np.ndarray, units: np.ndarray, statistic: np.ndarray, deviations: np.ndarray
) -> np.ndarray:
    """Mark the rows that equal `statistic`, after rounding, more closely than chance explains."""
    tolerances = units / 2 + 10.0**-_MAX_DECIMALS * deviations
    is_match = np.abs(rows - statistic) <= tolerances
    is_informative = is_match & (2 * tolerances < _MAX_RELATIVE_UNIT * deviations)
    chances = np.divide(2 * tolerances, deviations, out=np.ones(rows.shape), where=is_informative)
    return (
        (is_match.sum(axis=1) >= _MIN_MATCHING_FRACTION * (~np.isnan(rows)).sum(axis=1))
        & (is_informative.sum(axis=1) > 1)
        & (chances.prod(axis=1) < _MAX_CHANCE_PROBABILITY)
    )
