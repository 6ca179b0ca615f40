"""Detect numbers that stand for a missing answer."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from .._utils.diagnostic import Diagnostic
from .._utils.text import format_missing_value, format_names

# The usual survey codes for refusals, don't-knows and skipped questions.
_HIGH_CODES = [7, 8, 9, 66, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 9997, 9998, 9999]
_USUAL_CODES = np.array([*range(-9, 0), *_HIGH_CODES, *(-code for code in _HIGH_CODES)])
_USUAL_CODE_SET = frozenset(_USUAL_CODES.tolist())
_MAX_CODES_PER_END = 3
# A value is isolated if its distance from the others exceeds this multiple of their range.
_MIN_DISTANCE_IN_RANGES = 3
# Beside a rating scale, an unused value isolates a code if at least this many rows lie on each
# side of it, which a thin tail would not give.
_MIN_ADJACENT_ROWS = 4
_MAX_CODE_FRACTION = 0.3  # of the answers on a rating scale
_MAX_ZERO_FRACTION = 0.3  # with more, zeros are measurements, as in counts of genes
_MIN_SPARSE_ROWS = 8  # with a code of 7, 8 or 9 in such a column; the tail of a count has fewer
_SCREEN_ROW_COUNT = 64  # keeps the check cheaper than computing S


@dataclass(frozen=True)
class MissingValueCodes(Diagnostic):
    """Columns or covariates in which the `codes` repeat far from all other values."""

    names: list[Any]
    codes: list[float]
    are_covariates: bool = False
    severity = "violation"

    def format_message(self) -> str:
        codes = ", ".join(f"{code:g}" for code in self.codes)
        subject = f"value {codes} repeats" if len(self.codes) == 1 else f"values {codes} repeat"
        names = format_names(self.names)
        if self.are_covariates:
            names = f"the covariate{'s' if len(self.names) > 1 else ''} {names}"
        return (
            f"In {names}, the {subject} far from all others, like a code for "
            f"missing. If it is one, replace it with {format_missing_value()}."
        )


def check_missing_codes(
    names: pd.Index, values: np.ndarray, minima: np.ndarray, maxima: np.ndarray
) -> MissingValueCodes | None:
    """Look for codes at the ends of each column, given the columns' `minima` and `maxima`."""
    candidates = np.flatnonzero((minima % 1 == 0) | (maxima % 1 == 0))
    if not len(candidates):
        return None
    low = minima[candidates]
    high = maxima[candidates]
    sample = values[:: max(len(values) // _SCREEN_ROW_COUNT, 1), candidates]
    second_low = np.fmin.reduce(np.where(sample > low, sample, np.inf))
    second_high = np.fmax.reduce(np.where(sample < high, sample, -np.inf))
    is_suspect = second_low - low > _MIN_DISTANCE_IN_RANGES * (high - second_low)
    is_suspect |= high - second_high > _MIN_DISTANCE_IN_RANGES * (second_high - low)
    is_suspect |= (low < 0) & (low[:, None] == _USUAL_CODES).any(axis=1)
    is_suspect |= (high[:, None] == _HIGH_CODES[1:]).any(axis=1)

    coded_names = []
    all_codes: set[float] = set()
    for j in candidates[is_suspect]:
        codes = _find_codes(values[:, j])
        if codes:
            coded_names.append(names[j])
            all_codes |= codes
    return MissingValueCodes(coded_names, sorted(all_codes)) if coded_names else None


def _find_codes(column: np.ndarray) -> set[float]:
    """Try each number of codes at the low and the high end of the column."""
    distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if (np.diff(distinct) == 1).all():  # consecutive integers isolate no value
        return set()
    is_sparse = counts[distinct == 0].sum() > _MAX_ZERO_FRACTION * counts.sum()
    codes: set[float] = set()
    for low_count, high_count in product(range(_MAX_CODES_PER_END + 1), repeat=2):
        valid_values = distinct[low_count : max(len(distinct) - high_count, 0)]
        if len(valid_values) < 2:
            continue
        if low_count and not _is_isolated(distinct, counts, low_count, valid_values, is_sparse):
            continue
        if high_count and not _is_isolated(
            distinct[::-1], counts[::-1], high_count, valid_values, is_sparse
        ):
            continue
        codes.update(distinct[:low_count].tolist(), distinct[::-1][:high_count].tolist())
    return codes - set(distinct[counts == 1].tolist())  # a diagnostic holds no value of one row


def _is_isolated(
    distinct: np.ndarray,
    counts: np.ndarray,
    code_count: int,
    valid_values: np.ndarray,
    is_sparse: bool,
) -> bool:
    """Return whether the first `code_count` distinct values look like codes."""
    codes = distinct[:code_count]
    distance = abs(distinct[code_count] - distinct[code_count - 1])
    coded_row_count = counts[:code_count].sum()
    is_usual = _USUAL_CODE_SET.issuperset(codes.tolist())
    if is_sparse:  # it has few other values, so wide intervals between them occur by chance
        is_plausible_count = codes.min() > 0 and codes.max() < 10
        if not is_usual or (is_plausible_count and coded_row_count < _MIN_SPARSE_ROWS):
            return False
    if distance > _MIN_DISTANCE_IN_RANGES * np.ptp(valid_values):
        return coded_row_count > 1 and (is_usual or (code_count == 1 and codes[0] % 1 == 0))
    is_rating_scale = valid_values[0] >= 0 and bool((np.diff(valid_values) == 1).all())
    return (
        is_usual
        and is_rating_scale
        and distance > 1
        and min(coded_row_count, counts[code_count]) >= _MIN_ADJACENT_ROWS
        and coded_row_count < _MAX_CODE_FRACTION * counts.sum()
    )
