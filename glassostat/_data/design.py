"""The sampling design of the rows, which determines every fold, resample and permutation."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.text import format_count, format_value
from .columns import to_float_array
from .source import TableSource


class SamplingDesign(NamedTuple):
    """The independent sampling units of some rows: single rows, blocks of rows, or clusters.

    `row_indices` holds each row's index in the original data of `total_row_count` rows, so that a
    split refers to the same rows in every resample. `clusters` (integer codes) and `weights` have
    length `total_row_count`. `serial` is whether the rows are serially dependent, or None if that
    is still to be detected from the data.
    """

    row_indices: np.ndarray
    total_row_count: int
    clusters: np.ndarray | None = None
    block_length: int = 1
    serial: bool | None = False
    weights: np.ndarray | None = None

    @property
    def unit(self) -> str:
        """The description of the sampling units, for summaries."""
        if self.clusters is not None:
            return "clusters"
        return f"blocks of {self.block_length}" if self.block_length > 1 else "rows"

    def select_rows(self, row_indices: np.ndarray) -> SamplingDesign:
        """Return the design of the rows at `row_indices`, which may also be a boolean mask."""
        return self._replace(row_indices=self.row_indices[row_indices])

    def draw_resample(self, rng: np.random.Generator) -> np.ndarray:
        """Draw units with replacement, and return the indices of their rows.

        Blocks are circular, so that every row is equally likely.
        """
        n = len(self.row_indices)
        if self.clusters is not None:
            unit_codes, unit_count = self.label_units(np.arange(n))
            drawn_units = rng.integers(unit_count, size=unit_count)
            draw_counts = np.bincount(drawn_units, minlength=unit_count)
            return np.repeat(np.arange(n), draw_counts[unit_codes])
        block_starts = rng.integers(n, size=math.ceil(n / self.block_length))
        row_indices = np.add.outer(block_starts, np.arange(self.block_length)).ravel()[:n]
        return np.arange(n).take(row_indices, mode="wrap")  # faster than the modulus

    def draw_subsample(self, fraction: float, rng: np.random.Generator) -> np.ndarray:
        """Draw `fraction` of the units without replacement, and return a mask of their rows."""
        unit_codes, unit_count = self.label_units(np.arange(len(self.row_indices)))
        subsample_size = max(round(fraction * unit_count), 1)
        return rng.permutation(unit_count)[unit_codes] < subsample_size

    def assign_folds(self, n_folds: int, rng: np.random.Generator) -> np.ndarray:
        """Return each row's fold. A unit's rows, and a row's copies in a resample, get the same."""
        unit_codes, unit_count = self.label_units(self.row_indices)
        return rng.permutation(unit_count)[unit_codes] % n_folds

    def label_distinct_clusters(self) -> np.ndarray:
        """Return each row's cluster code. Copies of a cluster in a resample get distinct codes."""
        cluster_codes, cluster_count = self.label_units(self.row_indices)
        copy_numbers = pd.Series(self.row_indices).groupby(self.row_indices).cumcount().to_numpy()
        return pd.factorize(cluster_codes + cluster_count * copy_numbers)[0]

    def label_units(self, time_indices: np.ndarray) -> tuple[np.ndarray, int]:
        """Return each row's unit code, and the number of units.

        Without clusters, the units are blocks of `block_length` consecutive `time_indices`.
        """
        if self.clusters is None:
            labels = time_indices // self.block_length
        else:
            labels = self.clusters[self.row_indices]
        unit_codes, distinct_labels = pd.factorize(labels)
        return unit_codes, len(distinct_labels)


def compute_kish_size(weights: np.ndarray) -> float:
    """Return the effective number of units that have these weights."""
    return float(weights.sum() ** 2 / max(weights @ weights, 1e-300))


def read_design(source: TableSource, weights: Any, clusters: Any, serial: Any) -> SamplingDesign:
    """Build the design from the `weights`, `clusters` and `serial` arguments of a model."""
    n = len(source.row_labels.labels)
    design = SamplingDesign(np.arange(n), n, serial=_read_serial(serial))
    if weights is not None:
        weight_column = source.read_column(weights, "weights")
        design = design._replace(weights=_read_weights(weight_column))
    if clusters is not None:
        cluster_codes, _ = pd.factorize(source.read_column(clusters, "clusters"))
        design = design._replace(clusters=cluster_codes)
    return design


def require_unit_labels(unit_codes: np.ndarray, parameter_name: str) -> None:
    """Raise ValueError unless every fitted row has a unit, and there are at least two units."""
    if unit_codes.min() < 0:
        unlabelled_rows = format_count(int((unit_codes < 0).sum()), "row")
        raise ValueError(
            f"{parameter_name} must have a label for every row; the label is missing in "
            f"{unlabelled_rows}. Supply the labels, or drop those rows."
        )
    if not np.ptp(unit_codes):
        raise ValueError(
            f"{parameter_name} must have at least two labels; all fitted rows have the same one."
        )


def _read_serial(serial: object) -> bool | None:
    """Return `serial` as a boolean, or None for "auto"."""
    if isinstance(serial, bool | np.bool_):
        return bool(serial)
    if not isinstance(serial, str) or serial != "auto":
        raise ValueError(
            f'serial must be {format_value(True)}, {format_value(False)} or "auto"; '
            f"got {format_value(serial)}."
        )
    return None


def _read_weights(column: pd.Series) -> np.ndarray | None:
    """Return the validated weights, or None if they are all equal and positive."""
    weights = to_float_array(column.to_frame("weights"))[:, 0]
    invalid_indices = np.flatnonzero(~(weights >= 0))
    if len(invalid_indices):
        i = invalid_indices[0]
        raise ValueError(
            f"weights must not be negative or missing; row {format_value(column.index[i])} has "
            f"{format_value(weights[i])}. To exclude a row, give it a weight of 0."
        )
    return None if len(np.unique(weights)) == 1 and weights.any() else weights
