"""Convert R vectors to and from NumPy, pandas and built-in Python values."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np
import pandas as pd

from .._utils.table import LabelColumn, Table
from .._utils.text import format_value
from .r_serialization import CHARACTER, INTEGER, LIST, LOGICAL, NA_INTEGER, RAW, REAL, Vector

_NA_REAL = np.array(0x7FF00000000007A2).view(float)  # a NaN with R's payload, 1954
_NA_INTEGER64 = -(2**63)  # as the bit64 package defines it
_MAX_INTEGER = 2**31 - 1  # R's integers have 32 bits, and the smallest value is NA
_TYPE_CODES = {bool: LOGICAL, int: INTEGER, float: REAL, np.float64: REAL}
_STRING_DTYPE = pd.Index([""]).dtype  # what pandas would infer, more slowly
_SECONDS_PER_UNIT = {"Date": 86400, "POSIXct": 1}


def to_python(vector: Vector | None) -> Any:
    """Convert an R value, preserving NA, levels and names. Length-one vectors become scalars."""
    if vector is None:
        return None
    if vector.type_code == RAW:
        return vector.items.tobytes()
    if vector.type_code != LIST and len(vector.items) == 1 and not vector.attributes:
        item = vector.items[0] if vector.type_code == CHARACTER else vector.items.item()
        if item == item and item != NA_INTEGER:  # most arguments, which need no array
            return item == 1 if vector.type_code == LOGICAL else item
    if "data.frame" in _get_attribute(vector, "class"):
        return _to_pandas_frame(vector)
    names = _get_attribute(vector, "names")
    if vector.type_code == LIST:
        items = [to_python(item) for item in vector.items]
        return dict(zip(names, items, strict=True)) if len(names) else items
    values = _to_array(vector)
    shape = tuple(_get_attribute(vector, "dim"))
    if len(shape) > 1:
        if not isinstance(values, np.ndarray):
            values = values.to_numpy(dtype=float, na_value=np.nan)
        matrix = values.reshape(shape, order="F")
        dimnames = [axis and axis.items for axis in _get_attribute(vector, "dimnames")]
        if len(dimnames) != 2:
            return matrix
        row_names, column_names = dimnames
        return pd.DataFrame(matrix, index=row_names, columns=column_names, copy=False)
    if len(values) == 1:
        return values.tolist()[0]
    return pd.Series(values, names) if len(names) else values


def to_vector(value: Any) -> Vector | None:
    """Convert a table, array, record, dict, list or scalar to an R value."""
    if value is None or isinstance(value, Vector):
        return value
    if isinstance(value, str):
        return to_r_strings([value])
    if type(value) in _TYPE_CODES and abs(value) <= _MAX_INTEGER:  # NaN is not
        return Vector(_TYPE_CODES[type(value)], [value], {})
    if isinstance(value, Table):
        return _convert_table(value)
    if isinstance(value, bytes):
        return Vector(RAW, np.frombuffer(value, np.uint8), {})
    if isinstance(value, np.ndarray | np.generic | int | float):
        return _to_r_array(np.asanyarray(value))
    if isinstance(value, pd.DataFrame):
        return _to_r_data_frame(value)
    if isinstance(value, pd.Series):
        return add_attributes(_to_r_column(value), {"names": to_r_strings(value.index)})
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        items = [to_vector(item) for item in value.values()]
        return Vector(LIST, items, {"names": to_r_strings(value)})
    if isinstance(value, list | tuple):
        return Vector(LIST, [to_vector(item) for item in value], {})
    if isinstance(value, pd.Index | pd.Categorical):
        return _to_r_column(pd.Series(value))
    raise TypeError(
        "Only tables, arrays, records, dicts, lists and scalars can be converted to R; "
        f"got type {type(value).__name__}."
    )


def to_r_matrix(values: Any, row_names: Any, column_names: Any = None) -> Vector:
    """Return a matrix with dimnames. `column_names` defaults to `row_names`."""
    vector = to_vector(np.asarray(values))
    assert vector is not None
    dimnames = [to_r_strings(row_names)] * 2
    if column_names is not None:
        dimnames[1] = to_r_strings(column_names)
    return add_attributes(vector, {"dimnames": Vector(LIST, dimnames, {})})


def to_r_named_vector(values: np.ndarray, names: Any) -> Vector:
    """Return a numeric vector with names."""
    return add_attributes(_to_r_numbers(values), {"names": to_r_strings(names)})


def attach_class(value: Any, *classes: str) -> Vector:
    """Convert `value` to an S3 object with the class attribute `classes`."""
    vector = to_vector(value)
    assert vector is not None
    return add_attributes(vector, {"class": to_r_strings(classes)})


def to_r_strings(values: Any) -> Vector:
    """Return a character vector."""
    if isinstance(values, Vector):
        return values
    values = values.tolist() if isinstance(values, pd.Index | LabelColumn) else values
    return Vector(CHARACTER, list(map(str, values)), {})


def add_attributes(vector: Vector, attributes: dict[str, Vector]) -> Vector:
    """Return `vector` with `attributes` added, without modifying it."""
    return Vector(vector.type_code, vector.items, vector.attributes | attributes)


def _get_attribute(vector: Vector, name: str) -> Any:
    """Return the items of an attribute, or an empty list if it is absent."""
    return vector.attributes[name].items if vector.attributes.get(name) else []


def _to_pandas_frame(vector: Vector) -> pd.DataFrame:
    names = _get_attribute(vector, "names")
    columns = vector.items
    row_labels = _read_row_labels(vector)
    type_codes = {None if column.attributes else column.type_code for column in columns}
    if type_codes in ({REAL}, {INTEGER}):
        # One conversion for all columns avoids pandas' overhead per column.
        values = np.array([column.items for column in columns])
        names = pd.Index(names, _STRING_DTYPE) if len(names) else names
        if type_codes == {REAL}:
            values[np.isnan(values)] = np.nan  # R's NA is a signalling NaN
            return pd.DataFrame(values.T, row_labels, names, copy=False)
        if values.min(initial=0) != NA_INTEGER:
            return pd.DataFrame(values.astype(np.int64).T, row_labels, names, copy=False)
    for name, column in zip(names, columns, strict=True):
        if column.type_code == LIST or math.prod(_get_attribute(column, "dim")[1:]) > 1:
            raise TypeError(
                f"Column {format_value(name)} must be an atomic vector; got a list or a matrix. "
                "Split it into separate columns."
            )
    frame = pd.DataFrame(dict(enumerate(map(_to_array, columns))), row_labels, copy=False)
    frame.columns = names
    return frame


def _read_row_labels(frame: Vector) -> pd.Index | None:
    """Return a data frame's row names, or None if they are the automatic ones."""
    labels = _get_attribute(frame, "row.names")
    if not (frame.items and len(labels) and len(labels) == len(frame.items[0].items)):
        return None
    # R stores 1:n as c(NA, -n), but only if n > 2.
    if labels[0] == NA_INTEGER or (len(labels) <= 2 and list(labels) == [1, 2][: len(labels)]):
        return None
    return pd.Index(labels, _STRING_DTYPE if isinstance(labels, list) else None)


def _to_array(vector: Vector) -> Any:
    """Convert an atomic vector to a NumPy array, or to a pandas array if NumPy lacks its type."""
    items = vector.items
    classes = _get_attribute(vector, "class")
    if vector.type_code == CHARACTER:
        strings = np.array(items, dtype=object)
        strings[_find_user_missing(vector, strings)] = None
        return strings
    if "integer64" in classes:
        integers = items.view(np.int64)
        return pd.arrays.IntegerArray(integers, integers == _NA_INTEGER64, copy=True)
    is_missing = np.isnan(items) if vector.type_code == REAL else items == NA_INTEGER
    is_missing[_find_user_missing(vector, items)] = True
    if "factor" in classes:
        levels = pd.Index(_get_attribute(vector, "levels"), dtype=object).fillna("NA")
        category_codes = np.where(is_missing, 0, items) - 1
        return pd.Categorical.from_codes(category_codes, levels, ordered="ordered" in classes)
    for class_name, seconds_per_unit in _SECONDS_PER_UNIT.items():
        if class_name in classes:
            seconds = np.where(is_missing, np.nan, items) * seconds_per_unit
            return pd.to_datetime(seconds, unit="s").array
    if vector.type_code == REAL:
        return np.where(is_missing, np.nan, items)
    if vector.type_code == LOGICAL:
        return pd.arrays.BooleanArray(items == 1, is_missing) if is_missing.any() else items == 1
    if is_missing.any():
        return pd.arrays.IntegerArray(items, is_missing, copy=True)
    return items.astype(np.int64)


def _find_user_missing(vector: Vector, values: np.ndarray) -> np.ndarray:
    """Return the indices of the `values` that haven's attributes declare as missing in SPSS."""
    if not {"na_values", "na_range"} & vector.attributes.keys():
        return np.empty(0, int)
    column = pd.Series(values)
    is_missing = column.isin(_get_attribute(vector, "na_values"))
    na_range = _get_attribute(vector, "na_range")
    if len(na_range):
        is_missing |= column.dropna().between(*na_range).reindex(column.index, fill_value=False)
    return np.flatnonzero(is_missing)


def _to_r_array(array: np.ndarray) -> Vector:
    flat_values = np.ravel(array, order="F")
    if type(flat_values) is np.ndarray and flat_values.dtype.kind in "biuf":
        vector = _to_r_numbers(flat_values)
    else:
        vector = _to_r_column(pd.Series(flat_values))
    if array.ndim > 1:
        return add_attributes(vector, {"dim": Vector(INTEGER, array.shape, {})})
    return vector


def _to_r_data_frame(frame: pd.DataFrame) -> Vector:
    n = len(frame)
    if set(frame.dtypes) == {np.dtype(float)}:
        # One conversion for all columns avoids pandas' overhead per column.
        values = _to_r_numbers(np.ascontiguousarray(frame.to_numpy().T)).items
        columns = [Vector(REAL, column, {}) for column in values]
    else:
        columns = [_to_r_column(column) for _, column in frame.items()]
    vector = _build_r_data_frame(columns, frame.columns, n)
    has_default_index = any(frame.index.equals(pd.RangeIndex(start, start + n)) for start in (0, 1))
    if not has_default_index:
        labels = frame.index.astype(str)
        if labels.is_unique:
            return add_attributes(vector, {"row.names": Vector(CHARACTER, list(labels), {})})
    return vector


def _convert_table(table: Table) -> Vector:
    """Convert plain columns to a data frame. Labels become strings, as R's names are."""
    columns = [
        to_r_strings(column) if isinstance(column, LabelColumn) else to_vector(column)
        for column in table.columns.values()
    ]
    return _build_r_data_frame(columns, table.columns, len(table))


def _build_r_data_frame(columns: list[Any], names: Any, row_count: int) -> Vector:
    attributes = {
        "names": to_r_strings(names),
        "class": to_r_strings(["data.frame"]),
        "row.names": Vector(INTEGER, [NA_INTEGER, -row_count], {}),  # R's compact form of 1:n
    }
    return Vector(LIST, columns, attributes)


def _to_r_numbers(values: np.ndarray, is_missing: np.ndarray | None = None) -> Vector:
    """Convert to a logical, integer or double vector, with NA for NaN and where `is_missing`.

    Integers outside R's range become doubles.
    """
    type_code = {"b": LOGICAL, "f": REAL}.get(values.dtype.kind, INTEGER)
    if type_code == INTEGER:
        max_magnitude = max(-int(values.min(initial=0)), int(values.max(initial=0)))
        if max_magnitude > _MAX_INTEGER:
            type_code = REAL
    is_missing = np.isnan(values) if is_missing is None else is_missing | np.isnan(values)
    if is_missing.any():
        na_value = _NA_REAL if type_code == REAL else np.int64(NA_INTEGER)
        values = np.where(is_missing, na_value, values)
    return Vector(type_code, values, {})


def _to_r_column(column: pd.Series) -> Vector:
    """Convert a Series, without its index, to an atomic vector, a factor or a POSIXct vector."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return _to_r_numbers(column.to_numpy())
    is_missing = column.isna().to_numpy()
    if isinstance(column.dtype, pd.CategoricalDtype):
        category_codes = np.where(is_missing, NA_INTEGER, column.cat.codes.to_numpy(int) + 1)
        classes = to_r_strings(["ordered", "factor"] if column.cat.ordered else ["factor"])
        levels = to_r_strings(column.cat.categories)
        return Vector(INTEGER, category_codes, {"levels": levels, "class": classes})
    if column.dtype == object:
        column = column.convert_dtypes(convert_string=False)
    dtype_kind = column.dtype.kind
    if dtype_kind == "M":
        epoch = pd.Timestamp(0, tz=column.dt.tz)
        seconds = _to_r_column((column - epoch).dt.total_seconds())
        return add_attributes(seconds, {"class": to_r_strings(["POSIXct", "POSIXt"])})
    if dtype_kind not in "biuf":
        strings = [
            None if is_na else str(value)
            for value, is_na in zip(column.tolist(), is_missing.tolist(), strict=True)
        ]
        return Vector(CHARACTER, strings, {})
    item_size = 1 if dtype_kind == "b" else 8
    return _to_r_numbers(column.to_numpy(dtype=f"{dtype_kind}{item_size}", na_value=0), is_missing)
