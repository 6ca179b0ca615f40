"""Counts, proportions and percentages, all expressed as numbers of reads."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..._utils.diagnostic import Diagnostic
from ..._utils.text import format_argument, format_names

MIN_PART_COUNT = 4
"""The ratios of three parts can be explained without any edge."""

_WELL_IDENTIFIED_PART_COUNT = 20
_EXACT_READ_COUNT = 1e9  # given to a row's smallest part, so that sampling noise is negligible
_MAX_SMALLEST_COUNT = 20  # the search for the counts behind a row's proportions ends here
_INTEGER_TOL = 1e-3  # allows for proportions that were stored in single precision


@dataclass(frozen=True)
class LogAbundanceScale(Diagnostic):
    """What the count model's results describe, for a table of `part_count` columns."""

    part_count: int

    def format_message(self) -> str:
        message = (
            "The matrices are those of the log abundances, without sampling noise. Only the ratios "
            "within a row are used, so neither its depth nor a fixed total makes edges."
        )
        if self.part_count < _WELL_IDENTIFIED_PART_COUNT:
            message += (
                f" The ratios of only {self.part_count} columns can fit several sparse graphs "
                "about equally well, so more edges than usual may be false."
            )
        return message


def require_abundances(values: np.ndarray, names: pd.Index) -> None:
    """Raise unless the columns can be counts, or parts of a whole."""
    method = format_argument("method", "counts")
    is_negative = (values < 0).any(axis=0)
    if is_negative.any():
        raise ValueError(
            f"{method} requires counts or proportions, but these columns have negative values: "
            f"{format_names(names[is_negative])}. Use the values before any log or scaling."
        )
    if len(names) < MIN_PART_COUNT:
        raise ValueError(
            f"{method} requires at least {MIN_PART_COUNT} columns, because the ratios of fewer "
            f"cannot show an edge; got {len(names)}."
        )


def is_whole(values: np.ndarray) -> bool:
    """Return whether every observed value is an integer."""
    rounded = np.rint(values)
    return not ((rounded < values).any() or (rounded > values).any())


def compute_read_sizes(values: np.ndarray, *, is_integer: bool, has_zeros: bool) -> np.ndarray:
    """Return the value that one read has in each row, shape (n, 1). The flags describe the table.

    A table of fractions without zeros is exact. With zeros, a row's smallest positive value is
    the fewest reads that make all its values whole, or else one read: its detection limit.
    """
    if is_integer and is_whole(values):
        return np.ones((len(values), 1))
    smallest = np.min(values, axis=1, keepdims=True, where=values > 0, initial=np.inf)
    smallest[np.isinf(smallest)] = 1
    has_zero = (values == 0).any(axis=1)
    is_exact = ~has_zero & (not has_zeros)
    smallest_counts = np.where(is_exact, _EXACT_READ_COUNT, 1)
    row_indices = np.flatnonzero(~is_exact)
    for count in range(1, _MAX_SMALLEST_COUNT + 1):
        reads = count * values[row_indices] / smallest[row_indices]
        is_fractional = (np.abs(reads - np.rint(reads)) > _INTEGER_TOL).any(axis=1)
        # Values that were rounded to some decimals are whole in that unit too, without being reads.
        exponents = np.log10(smallest[row_indices, 0] / count)
        is_decimal = np.abs(exponents - np.rint(exponents)) < 1e-6
        is_fractional |= is_decimal & has_zero[row_indices] & (count > 1)
        smallest_counts[row_indices[~is_fractional]] = count
        row_indices = row_indices[is_fractional]
    return smallest / smallest_counts[:, None]


def convert_to_reads(values: np.ndarray) -> np.ndarray:
    """Return the table as reads. A row that says nothing about any ratio becomes missing."""
    reads = values / compute_read_sizes(
        values, is_integer=is_whole(values), has_zeros=bool((values == 0).any())
    )
    reads[:, ~(reads > 0).any(axis=0)] = np.nan
    reads[~(reads > 0).any(axis=1) | (np.sum(reads >= 0, axis=1) < 2)] = np.nan
    return reads
