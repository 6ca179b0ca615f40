"""Match labels, and align every argument that has one value per row with the rows of the data."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.text import format_count, format_value
from .frames import as_frame, as_series, is_anndata, is_one_dimensional, normalize_column


class RowLabels(NamedTuple):
    """The row labels of the data. Unless `is_explicit`, they are only default positions."""

    labels: pd.Index
    is_explicit: bool

    @classmethod
    def from_data(cls, data: Any, frame: pd.DataFrame) -> RowLabels:
        """Return the row labels of `data`, which has been converted to `frame`."""
        return cls(frame.index, _has_labels(data))

    def align_table(self, values: Any, parameter_name: str) -> pd.DataFrame:
        """Align `values`, a column or a table, with the rows of the data.

        Rows are matched by label if both sides have labels, and otherwise by position. Different
        sets of labels raise ValueError, unless one side has the default labels 0, ..., n − 1.
        """
        if np.isscalar(values):
            raise TypeError(
                f"{parameter_name} must have a value for each row; got the scalar "
                f"{format_value(values)}."
            )
        table = as_series(values).to_frame() if is_one_dimensional(values) else as_frame(values)
        row_count = len(self.labels)
        if len(table) != row_count:
            raise ValueError(
                f"{parameter_name} must have {format_count(row_count, 'row')}, as the data do; "
                f"got {format_count(len(table), 'row')}."
            )
        if self.is_explicit and _has_labels(values) and not table.index.equals(self.labels):
            if self.labels.is_unique and self.labels.isin(table.index).all():
                return table.loc[self.labels]
            default_labels = pd.RangeIndex(row_count)
            if not (self.labels.equals(default_labels) or table.index.equals(default_labels)):
                raise ValueError(
                    f"The row labels of {parameter_name} do not match those of the data. To match "
                    "the rows by position, pass an array."
                )
        return table.set_axis(self.labels)

    def encode_labels(self, values: Any, parameter_name: str) -> np.ndarray:
        """Return an integer code for each row's label in `values`, or −1 if it is missing."""
        column = get_single_column(self.align_table(values, parameter_name), parameter_name)
        return pd.factorize(column)[0]


def get_single_column(table: pd.DataFrame, parameter_name: str) -> pd.Series:
    """Return the only column of `table`, or raise ValueError."""
    if table.shape[1] != 1:
        raise ValueError(f"{parameter_name} must be one column; got {table.shape[1]} columns.")
    return normalize_column(table.iloc[:, 0])


def find_label_indices(labels: Iterable[Any], requested: Iterable[Any]) -> np.ndarray:
    """Return the index in `labels` of each requested label, or −1 if it is absent.

    A label without an equal one matches by its text, since Polars and CSV files store 4 as "4".
    """
    index_by_label = {label: index for index, label in enumerate(labels)}
    requested = list(requested)
    indices = np.array([index_by_label.get(label, -1) for label in requested], int)
    if (indices < 0).any():
        index_by_text = {str(label): index for label, index in index_by_label.items()}
        for k in np.flatnonzero(indices < 0):
            indices[k] = index_by_text.get(str(requested[k]), -1)
    return indices


def _has_labels(data: Any) -> bool:
    if isinstance(data, dict):
        return any(map(_has_labels, data.values()))
    return isinstance(data, pd.DataFrame | pd.Series) or is_anndata(data)
