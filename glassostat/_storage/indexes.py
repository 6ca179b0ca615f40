"""Split pandas indexes into plain parts, and rebuild them.

The name of a dtype is parsed only if it is on a list: pandas cannot parse all that it prints, and
some names declare items of any size. With any other dtype, the labels are restored as objects.
"""

import datetime
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .._utils.errors import import_optional
from .checks import require
from .npy import DTYPE_KINDS
from .time_zones import ZONE_KEY_PATTERN

_UNIT = r"(?:s|ms|us|ns)"
_ZONE = rf"(?:{ZONE_KEY_PATTERN}|(?:UTC)?[+-]\d\d:\d\d|tzlocal\(\)|tzutc\(\))"
_NUMPY_DTYPE = (
    rf"(?:bool|u?int\d+|float\d+|timedelta64\[{_UNIT}\]|datetime64\[{_UNIT}(?:, {_ZONE})?\])"
)
_ARROW_TIMESTAMP = rf"timestamp\[({_UNIT})(?:, tz=({_ZONE}))?\]"
_ARROW_ALIAS = (
    r"(?:bool|u?int\d+|float|double|(?:large_)?(?:string|binary)|date32\[day\]|date64\[ms\]"
    rf"|(?:time32|time64|duration)\[{_UNIT}\])"
)
_ARROW_DECIMAL = r"(decimal(?:32|64|128|256))\((\d{1,2}), (-?\d{1,2})\)"
_PANDAS_DTYPE = re.compile(
    rf"{_NUMPY_DTYPE}|boolean|U?Int\d+|Float\d+|string|category|period\[[\w-]+\]"
    rf"|interval\[{_NUMPY_DTYPE}, \w+\]|(?:{_ARROW_ALIAS}|{_ARROW_TIMESTAMP})\[pyarrow\]"
)


def split_index(index: pd.Index) -> tuple[Any, str, Any]:
    """Return the labels, the name of their dtype, and the index's name."""
    is_numeric = isinstance(index.dtype, np.dtype) and index.dtype.kind in DTYPE_KINDS
    return index.to_numpy() if is_numeric else index.tolist(), str(index.dtype), index.name


def build_index(labels: Any, dtype_name: str, name: Any) -> pd.Index:
    """Invert `split_index`. Format 3 stored every flat index except a range in this way."""
    if isinstance(labels, np.ndarray):
        require(str(labels.dtype) == dtype_name, "an index must have the dtype of its array")
    return pd.Index(labels, _parse_dtype(dtype_name), name=name, tupleize_cols=False)


def _parse_dtype(dtype_name: str) -> Any:
    if dtype_name == "str":  # pandas 3's default for text, which pandas 2 stores as objects
        return pd.Index([""]).dtype
    if _PANDAS_DTYPE.fullmatch(dtype_name):
        with suppress(TypeError):  # such as for the name of a fixed offset, in format 3
            return pd.api.types.pandas_dtype(dtype_name)
    return object


def split_zoned_index(index: pd.DatetimeIndex) -> tuple[np.ndarray, datetime.tzinfo, Any]:
    """Return the instants in UTC, the time zone and the name."""
    return index.tz_convert(None).to_numpy(), index.tz, index.name


def build_zoned_index(instants: np.ndarray, zone: datetime.tzinfo, name: Any) -> pd.DatetimeIndex:
    """Invert `split_zoned_index`."""
    require(instants.dtype.kind == "M", "instants must be dates")
    return pd.DatetimeIndex(instants, name=name).tz_localize("UTC").tz_convert(zone)


def build_period_index(ordinals: np.ndarray, frequency: str, name: Any) -> pd.PeriodIndex:
    """Return the periods with these `ordinals`."""
    return pd.PeriodIndex.from_ordinals(ordinals, freq=frequency, name=name)


def is_arrow_index(index: pd.Index) -> bool:
    """Return whether the index has an Arrow dtype."""
    return isinstance(index.dtype, pd.ArrowDtype)


def split_arrow_index(index: pd.Index) -> tuple[list[Any], str, Any]:
    """Return the labels, the name of their Arrow type, and the index's name."""
    return index.tolist(), str(index.dtype.pyarrow_dtype), index.name


def build_arrow_index(labels: list[Any], type_name: str, name: Any) -> pd.Index:
    """Invert `split_arrow_index`."""
    arrow_type = _parse_arrow_type(type_name)
    if arrow_type is None:
        return pd.Index(labels, object, name=name, tupleize_cols=False)
    values = [None if label is pd.NA else label for label in labels]
    return _wrap_arrow_array(_import_pyarrow().array(values, arrow_type), name)


def is_arrow_dictionary_index(index: pd.Index) -> bool:
    """Return whether the index is an Arrow dictionary of values whose type can be rebuilt."""
    if not is_arrow_index(index):
        return False
    arrow_type = index.dtype.pyarrow_dtype
    if not _import_pyarrow().types.is_dictionary(arrow_type):
        return False
    return _parse_arrow_type(str(arrow_type.value_type)) is not None


def split_arrow_dictionary_index(index: pd.Index) -> tuple[pd.Index, pd.Index, bool, Any]:
    """Return the codes, the dictionary, whether that is ordered, and the index's name."""
    pyarrow = _import_pyarrow()
    array = pyarrow.array(index.array)
    if isinstance(array, pyarrow.ChunkedArray):
        array = array.unify_dictionaries().combine_chunks()
    codes = _wrap_arrow_array(array.indices)
    return codes, _wrap_arrow_array(array.dictionary), array.type.ordered, index.name


def build_arrow_dictionary_index(
    codes: pd.Index, dictionary: pd.Index, ordered: bool, name: Any
) -> pd.Index:
    """Invert `split_arrow_dictionary_index`. Arrow validates the codes."""
    pyarrow = _import_pyarrow()
    array = pyarrow.DictionaryArray.from_arrays(
        pyarrow.array(codes.array), pyarrow.array(dictionary.array), ordered=ordered
    )
    return _wrap_arrow_array(array, name)


def _parse_arrow_type(type_name: str) -> Any:
    """Return the Arrow type of this name, or None if it is not on the list."""
    pyarrow = _import_pyarrow()
    if re.fullmatch(_ARROW_ALIAS, type_name):
        return pyarrow.type_for_alias(type_name)
    timestamp = re.fullmatch(_ARROW_TIMESTAMP, type_name)
    if timestamp:
        return pyarrow.timestamp(*timestamp.groups())
    decimal = re.fullmatch(_ARROW_DECIMAL, type_name)
    if decimal:
        return getattr(pyarrow, decimal[1])(int(decimal[2]), int(decimal[3]))
    return None


def _wrap_arrow_array(array: Any, name: Any = None) -> pd.Index:
    return pd.Index(pd.arrays.ArrowExtensionArray(array), name=name)


def _import_pyarrow() -> Any:
    return import_optional("pyarrow", "Install it, since this fit has labels of an Arrow type.")
