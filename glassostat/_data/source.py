"""The caller's table, from which columns are selected by label."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from .._utils.text import format_names, format_value
from .columns import require_unique_names
from .frames import as_frame, has_column_labels, is_anndata, require_dense_memory
from .labels import RowLabels, get_single_column


class TableSource(NamedTuple):
    """A DataFrame, a sparse matrix or AnnData. Only the columns that are selected become dense.

    `names` are the labels of the columns of `data`, or their indices unless `has_column_labels`.
    `annotations` is AnnData's `.obs`, whose columns are selected only by name. `reserved_names`
    are the columns that serve as covariates, weights or labels, and so are not variables.
    """

    data: Any
    names: pd.Index
    row_labels: RowLabels
    has_column_labels: bool
    is_array: bool = False
    annotations: pd.DataFrame | None = None
    layer: str | None = None
    reserved_names: tuple[Any, ...] = ()

    @classmethod
    def from_data(cls, data: Any, columns: Any = None, layer: Any = None) -> TableSource:
        """Wrap any supported table. For an array, `columns` may be a name for each column."""
        if isinstance(data, cls):
            return data
        if is_anndata(data):
            _require_layer(data, layer)
            row_labels = RowLabels(data.obs_names, is_explicit=True)
            return cls(data, data.var_names, row_labels, True, annotations=data.obs, layer=layer)
        if layer is not None:
            raise ValueError(f"layer requires AnnData; got type {type(data).__name__}.")

        is_labelled = has_column_labels(data)
        is_array = isinstance(data, np.ndarray)
        if issparse(data) and data.ndim == 2:
            row_labels = RowLabels(pd.RangeIndex(data.shape[0]), is_explicit=False)
            source = cls(data.tocsr(), pd.RangeIndex(data.shape[1]), row_labels, is_labelled)
        else:
            frame = as_frame(data)
            row_labels = RowLabels.from_data(data, frame)
            source = cls(frame, frame.columns, row_labels, is_labelled, is_array)
        if columns is None or is_labelled:
            return source
        labels = list_names(columns)
        if len(labels) == len(source.names) and all(isinstance(label, str) for label in labels):
            return source._replace(names=pd.Index(labels), has_column_labels=True)
        return source

    def list_labels(self) -> list[Any]:
        """Return every label that selects a column."""
        return [*self.names, *(() if self.annotations is None else self.annotations.columns)]

    def reserve_columns(self, *arguments: Any) -> TableSource:
        """Exclude from the variables each column that one of the `arguments` names."""
        names = tuple(argument for argument in arguments if _is_name(argument, self.names))
        return self._replace(reserved_names=self.reserved_names + names) if names else self

    def select_variables(self, columns: Any = None) -> pd.DataFrame:
        """Return the `columns`, or by default all of them, except those that are reserved."""
        if columns is not None:
            names = [name for name in list_names(columns) if name not in self.reserved_names]
            return self.select_columns(names, "columns")
        if not self.reserved_names:
            return self._read_columns(None)
        is_variable = [name not in self.reserved_names for name in self.names]
        return self._read_columns(np.flatnonzero(is_variable))

    def select_columns(self, names: list[Any], parameter_name: str) -> pd.DataFrame:
        """Return the columns with these labels, in this order."""
        annotation_names = () if self.annotations is None else self.annotations.columns
        annotated = [name for name in names if name in annotation_names]
        ambiguous_names = [name for name in annotated if name in self.names]
        if ambiguous_names:
            raise ValueError(
                f"{parameter_name} names {format_names(ambiguous_names)}, which is in both "
                "var_names and obs. Rename the column of obs."
            )
        other_names = [name for name in names if name not in annotation_names]
        unknown_names = [name for name in other_names if name not in self.names]
        if unknown_names:
            raise ValueError(
                f"{parameter_name} must name columns of the data; got "
                f"{format_names(unknown_names)}."
            )
        requested = pd.Index(other_names, dtype=object, tupleize_cols=False)
        frame = self._read_columns(self.names.get_indexer_for(requested))
        if annotated and self.annotations is not None:
            frame = pd.concat([frame, self.annotations[annotated]], axis=1)[names]
        require_unique_names(frame.columns)
        return frame

    def read_column(self, name_or_values: Any, parameter_name: str) -> pd.Series:
        """Return the named column, or else the values aligned with the rows."""
        if _is_name(name_or_values, self.names):
            table = self.select_columns([name_or_values], parameter_name)
        else:
            table = self.row_labels.align_table(name_or_values, parameter_name)
        return get_single_column(table, parameter_name)

    def _read_columns(self, column_indices: np.ndarray | None) -> pd.DataFrame:
        """Return the columns at `column_indices`, or all of them if that is None."""
        names = self.names if column_indices is None else self.names[column_indices]
        if not len(names):
            return pd.DataFrame(index=self.row_labels.labels)
        if isinstance(self.data, pd.DataFrame):
            frame = self.data if column_indices is None else self.data.iloc[:, column_indices]
        else:
            require_dense_memory(len(self.row_labels.labels), len(names))
            subset = self.data if column_indices is None else self.data[:, column_indices]
            frame = subset.to_df(self.layer) if is_anndata(subset) else as_frame(subset)
        return frame if frame.columns is names else frame.set_axis(names, axis=1)


def list_names(names: Any) -> list[Any]:
    """Return one name or a sequence of names as a list."""
    if np.isscalar(names):
        return [names]
    return names.to_pylist() if hasattr(names, "to_pylist") else list(names)


def _is_name(argument: Any, names: pd.Index) -> bool:
    """Return whether an argument names a column. A tuple may instead have a value per row."""
    return np.isscalar(argument) or (isinstance(argument, tuple) and argument in names)


def _require_layer(data: Any, layer: Any) -> None:
    layer_names = list(data.layers)
    if layer is not None and layer not in layer_names:
        raise ValueError(
            f"layer must be one of the data's layers, {format_value(layer_names)}; got "
            f"{format_value(layer)}."
        )
