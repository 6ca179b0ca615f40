"""Read rows to score or predict, with the coding of the fitted table."""

from typing import Any

import numpy as np
import pandas as pd

from .._utils.text import format_count, format_names, format_value
from .columns import is_duration, is_number, read_variables, to_float_array
from .covariates import CovariateCoding, split_covariates
from .frames import has_column_labels, has_default_labels, is_anndata
from .labels import RowLabels, find_label_indices
from .observations import Observations
from .regressors import Regressors
from .source import TableSource
from .table import InputTable

_EMPTY_CODING = CovariateCoding(names=[], terms=[], intercept=False)


def read_new_rows(
    data: Any, names: pd.Index, table: InputTable | None, covariates: Any
) -> tuple[Observations, pd.Index]:
    """Return the coded rows and their labels. A one-dimensional array is one row."""
    if isinstance(data, pd.Series) and len(names) > 1:
        data = data.to_frame().T
    elif isinstance(data, np.ndarray | list) and np.ndim(data) == 1 and all(map(is_number, data)):
        data = np.reshape(data, (1, -1) if len(names) > 1 else (-1, 1))
    layer = table.layer if table and is_anndata(data) else None
    source = TableSource.from_data(data, layer=layer)
    is_labelled = source.has_column_labels or _has_fitted_layout(source, names, table)
    if covariates is None and table and table.coding.names:
        covariates = _find_covariate_labels(source, is_labelled, table)
    source, covariate_frame = split_covariates(source, covariates)
    frame = _select_variables(source, is_labelled, names).set_axis(names, axis=1)
    if not len(frame):
        raise ValueError("There are no rows to score.")

    values = _encode_variables(frame, table)
    are_covariates_labelled = isinstance(covariates, list) or has_column_labels(covariates)
    regressors = _build_regressors(covariate_frame, are_covariates_labelled, table)
    return Observations.from_independent_rows(values, regressors), frame.index


def read_new_covariates(covariates: Any, row_count: int, table: InputTable | None) -> Regressors:
    """Return the regressors of `row_count` rows that are to be sampled."""
    row_labels = RowLabels(pd.RangeIndex(row_count), is_explicit=False)
    frame = row_labels.align_table(covariates, "covariates")
    return _build_regressors(frame, has_column_labels(covariates), table)


def _has_fitted_layout(source: TableSource, names: pd.Index, table: InputTable | None) -> bool:
    """Return whether an array's column indices are those of the table that was fitted.

    Otherwise the array has only the model's variables, in the order of `names`.
    """
    fitted_count = table.default_column_count if table else None
    column_count = len(source.names)
    return column_count == fitted_count or (fitted_count != 0 and column_count != len(names))


def _find_covariate_labels(source: TableSource, is_labelled: bool, table: InputTable) -> list[Any]:
    """Return the labels of the model's covariates among the columns of the new rows."""
    covariate_names = table.coding.names
    labels = source.list_labels() if is_labelled else []
    indices = find_label_indices(labels, covariate_names)
    if (indices < 0).any() or any(name in table.names for name in covariate_names):
        raise ValueError(
            f"The model has the covariates {format_names(covariate_names)}. Include them as "
            "labelled columns of the new rows, or pass them in covariates."
        )
    return [labels[index] for index in indices]


def _select_variables(source: TableSource, is_labelled: bool, names: pd.Index) -> pd.DataFrame:
    """Match by label. Match by position if one side has no labels, or unrelated default ones."""
    if source.names.equals(names) and not source.reserved_names:
        return source.select_variables()
    column_count = sum(label not in source.reserved_names for label in source.names)
    if is_labelled:
        labels = source.list_labels()
        indices = find_label_indices(labels, names)
        if (indices >= 0).all():
            return source.select_columns([labels[index] for index in indices], "new_rows")
        is_either_default = has_default_labels(names) or has_default_labels(source.names)
        if (indices >= 0).any() or not is_either_default or column_count != len(names):
            raise ValueError(
                f"The new rows are missing the fitted columns {format_names(names[indices < 0])}."
            )
    elif column_count != len(names):
        raise ValueError(
            f"The new rows have no column labels, so they must have the {len(names)} fitted "
            f"columns {format_names(names)}, in order; got {format_count(column_count, 'column')}."
        )
    return source.select_variables()


def _encode_variables(frame: pd.DataFrame, table: InputTable | None) -> np.ndarray:
    """Apply the fitted coding. A model from a matrix has none, so it accepts no unordered level."""
    if table:
        _require_fitted_units(frame, table, accepts_seconds=True)
        return to_float_array(frame, table.levels, table.binary_levels)
    columns = read_variables(frame)
    uncoded_names = [*columns.binary_levels, *columns.duration_names]
    if uncoded_names:
        raise TypeError(
            f"A model from a covariance matrix has no coding for {format_names(uncoded_names)}. "
            "Convert those columns to the numbers from which the matrix was computed."
        )
    return columns.values


def _require_fitted_units(frame: pd.DataFrame, table: InputTable, *, accepts_seconds: bool) -> None:
    """Raise TypeError if only one of a fitted column and its new values are time differences.

    With `accepts_seconds`, numbers may replace time differences, as they do in `predict`'s result.
    """
    for name, dtype in zip(frame.columns, frame.dtypes, strict=True):
        was_duration = name in table.duration_names
        has_durations = dtype.kind in "mO" and is_duration(frame[name])
        if has_durations and not was_duration:
            raise TypeError(
                f"Column {format_value(name)} was not fitted as time differences, so its unit is "
                "unknown. Convert the new values to the fitted unit."
            )
        if was_duration and not (has_durations or accepts_seconds or frame[name].isna().all()):
            raise TypeError(
                f"Covariate {format_value(name)} was fitted as time differences; got values "
                "without a unit. Convert them to time differences."
            )


def _build_regressors(
    covariates: pd.DataFrame, is_labelled: bool, table: InputTable | None
) -> Regressors:
    """Match the covariates by label, or by position if no label is that of a fitted one."""
    coding = table.coding if table else _EMPTY_CODING
    indices = find_label_indices(covariates.columns if is_labelled else [], coding.names)
    if coding.names and (indices >= 0).all():
        covariates = covariates.iloc[:, indices]
    elif (indices >= 0).any() or covariates.shape[1] != len(coding.names):
        raise ValueError(
            f"The model's covariates are {format_value(coding.names)}, not "
            f"{format_value(list(covariates))}."
        )
    if table and coding.names:
        covariates = covariates.set_axis(pd.Index(coding.names, tupleize_cols=False), axis=1)
        _require_fitted_units(covariates, table, accepts_seconds=False)
    return coding.build_regressors(covariates)
