"""Convert the columns of a DataFrame to floats."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.diagnostic import Diagnostic
from .._utils.text import format_missing_value, format_names, format_value
from .categories import encode_levels, find_binary_levels, is_ordered_categorical
from .frames import normalize_column, require_dense_memory

_MIN_MAGNITUDE = 1e-140  # below it, the inverse of a square can overflow
_MAX_MAGNITUDE = 1e150  # above it, a sum of squares can overflow


@dataclass(frozen=True)
class DurationColumns(Diagnostic):
    """Variables and covariates that are time differences."""

    names: list[Any]

    def format_message(self) -> str:
        return f"Time differences are converted to seconds: {format_names(self.names)}."


class NumericColumns(NamedTuple):
    """Columns as floats, shape (n, p), and how those that were not numbers were converted."""

    values: np.ndarray
    levels: dict[Any, pd.Index]
    binary_levels: dict[Any, pd.Index]
    duration_names: list[Any]


def require_unique_names(names: pd.Index) -> None:
    """Raise ValueError if `names` has duplicates."""
    # pandas builds a hash table of Arrow strings more slowly than Python does.
    if isinstance(names.dtype, pd.StringDtype) and len(set(names.tolist())) == len(names):
        return
    if not names.is_unique:
        duplicates = format_names(names[names.duplicated()].unique())
        raise ValueError(
            f"Column names must be unique; got duplicates of {duplicates}. Rename those columns."
        )


def is_number(value: Any) -> bool:
    """Return whether `value` is a real number, a Decimal or a boolean."""
    return isinstance(value, numbers.Real | Decimal | np.bool_)


def is_duration(column: pd.Series) -> bool:
    """Return whether a column holds time differences."""
    return normalize_column(column).dtype.kind == "m"


def read_variables(frame: pd.DataFrame) -> NumericColumns:
    """Derive the coding of each column, and copy the columns to floats with it."""
    values = _copy_numpy_numbers(frame)
    if values is not None:
        return NumericColumns(values, {}, {}, [])
    levels = {}
    binary_levels = {}
    duration_names = []
    for name, original_column in frame.items():
        column = normalize_column(original_column)
        if is_ordered_categorical(column.dtype):
            levels[name] = column.cat.categories
        elif column.dtype.kind == "m":
            duration_names.append(name)
        elif column.dtype.kind not in "biuf":
            column_levels = find_binary_levels(name, column)
            if column_levels is not None:
                binary_levels[name] = column_levels
    values = to_float_array(frame, levels, binary_levels)
    return NumericColumns(values, levels, binary_levels, duration_names)


def to_float_array(
    frame: pd.DataFrame,
    levels: Mapping[Any, pd.Index] | None = None,
    binary_levels: Mapping[Any, pd.Index] | None = None,
) -> np.ndarray:
    """Copy `frame` to a C-ordered float array.

    Missing values become NaN, and time differences become seconds. The columns that are named in
    `levels` become codes from 1, and those in `binary_levels` codes from 0.
    """
    values = None if levels or binary_levels else _copy_numpy_numbers(frame)
    if values is not None:
        return values
    require_dense_memory(*frame.shape)  # sparse columns expand
    values = np.empty(frame.shape)
    for j, (name, original_column) in enumerate(frame.items()):
        column = normalize_column(original_column)
        if levels and name in levels:
            values[:, j] = _convert_levels(name, column, levels[name]) + 1
        elif binary_levels and name in binary_levels:
            values[:, j] = _convert_levels(name, column, binary_levels[name])
        else:
            values[:, j] = _convert_numbers(name, column)
    return _validate_values(values, frame)


def _copy_numpy_numbers(frame: pd.DataFrame) -> np.ndarray | None:
    """Copy the columns at once, or return None unless all have NumPy's numeric dtypes."""
    dtypes = set(frame.dtypes.to_numpy())
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return None
    # With one dtype, the array is a view. Otherwise booleans beside numbers would become objects.
    values = frame.to_numpy(None if len(dtypes) == 1 else float)
    return _validate_values(values.astype(float, order="C"), frame)


def _validate_values(values: np.ndarray, frame: pd.DataFrame) -> np.ndarray:
    if not np.isfinite(np.einsum("ij,ij->", values, values)):
        values[np.isnan(values)] = np.nan  # R's NA is a signalling NaN, which makes NumPy warn
        _require_bounded_values(values, frame)
    return values


def _convert_levels(name: Any, column: pd.Series, levels: pd.Index) -> np.ndarray:
    category_codes = encode_levels(column, levels, f"Column {format_value(name)}")
    return np.where(category_codes < 0, np.nan, category_codes)


def _convert_numbers(name: Any, column: pd.Series) -> np.ndarray:
    """Convert one column to floats, or raise TypeError with an example of an invalid value."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=float, na_value=np.nan)
    if column.dtype.kind == "m":
        return column.to_numpy() / np.timedelta64(1, "s")
    observed_values = column.dropna()
    non_numeric = observed_values[[not is_number(value) for value in observed_values]]
    if len(non_numeric):
        # A value that cannot be parsed is the more informative example.
        unparsable = non_numeric[pd.to_numeric(non_numeric.astype(str), errors="coerce").isna()]
        example = (unparsable if len(unparsable) else non_numeric).iloc[0]
        raise TypeError(
            f"Column {format_value(name)} is not numeric: it contains {format_value(example)}. "
            "Convert it to numbers (check the decimal mark and the missing-value code), or omit "
            "it from the columns argument."
        )
    return np.array([np.nan if pd.isna(value) else float(value) for value in column])


def _require_bounded_values(values: np.ndarray, frame: pd.DataFrame) -> None:
    row_indices, column_indices = np.nonzero(np.abs(values) > _MAX_MAGNITUDE)
    if len(row_indices):
        i = row_indices[0]
        j = column_indices[0]
        value = values[i, j]
        constraint = "finite" if np.isinf(value) else f"at most {_MAX_MAGNITUDE:g} in magnitude"
        raise ValueError(
            f"Column {format_value(frame.columns[j])} must be {constraint}; got "
            f"{format_value(value)} in row {format_value(frame.index[i])}. Correct the value, or "
            f"mark it as missing with {format_missing_value()}."
        )


def require_representable_scale(values: np.ndarray, names: pd.Index) -> None:
    """Raise ValueError for nonzero columns so small that their precision would overflow."""
    # The first two rows rule out most columns without a pass over all the data.
    candidate_indices = np.flatnonzero(~(np.abs(values[:2]) > _MIN_MAGNITUDE).any(axis=0))
    max_magnitudes = np.fmax.reduce(np.abs(values[:, candidate_indices]), initial=0)
    invalid_indices = candidate_indices[(max_magnitudes > 0) & (max_magnitudes < _MIN_MAGNITUDE)]
    if len(invalid_indices):
        raise ValueError(
            f"All values of {format_names(names[invalid_indices])} are less than "
            f"{_MIN_MAGNITUDE:g} in magnitude, so the precision matrix would overflow. Multiply "
            "those columns by a large constant."
        )
