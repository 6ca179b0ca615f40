"""The stored form of values whose classes are from outside the package."""

import datetime
from collections.abc import Callable, Hashable
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from . import indexes
from .checks import require
from .small_integers import SmallIntegers, expand_matrix
from .time_zones import ZoneParts, build_time_zone, split_time_zone

_MAX_DECIMAL_EXPONENT = 10**4  # converting a decimal to an integer allocates this many digits


class Codec(NamedTuple):
    """How to `split` a value of `value_class` that it `accepts` into parts, and `build` it again.

    `part_types` is the annotation of the tuple of parts. A container's size is not bounded by the
    size of its JSON.
    """

    value_class: Any
    split: Callable[[Any], Any]
    build: Callable[..., Any]
    part_types: Any
    accepts: Callable[[Any], bool] = lambda value: True

    @property
    def is_container(self) -> bool:
        """Whether the value is a matrix or a pandas container."""
        return issubclass(self.value_class, _CONTAINER_CLASSES)


_CONTAINER_CLASSES = (pd.Index, pd.Categorical, pd.Series, pd.DataFrame, csr_array, SmallIntegers)


def _split_iso(value: Any) -> list[str]:
    return [value.isoformat()]


def _has_time_zone(value: Any) -> bool:
    return value.tzinfo is not None


def _split_zoned_timestamp(timestamp: pd.Timestamp) -> list[Any]:
    return [timestamp.tz_convert(None), timestamp.tzinfo]


def _build_zoned_timestamp(instant: pd.Timestamp, zone: datetime.tzinfo) -> pd.Timestamp:
    return instant.tz_localize("UTC").tz_convert(zone)


def _build_decimal(text: str) -> Decimal:
    number = Decimal(text)
    require(abs(number.adjusted()) <= _MAX_DECIMAL_EXPONENT, "a decimal's exponent is too large")
    return number


def _build_period(start: int | str, frequency: str) -> pd.Period:
    if isinstance(start, str):  # format 3 has the start time, and not the ordinal
        return pd.Period(start, frequency)
    return pd.Period(ordinal=start, freq=frequency)


def _split_frame(frame: pd.DataFrame) -> list[Any]:
    return [frame.index, frame.columns, *(column.values for _, column in frame.items())]


def _build_frame(index: pd.Index, columns: pd.Index, *values: Any) -> pd.DataFrame:
    require(isinstance(index, pd.Index) and isinstance(columns, pd.Index), "axes must be indexes")
    require(not any(isinstance(column, pd.Index) for column in values), "columns must be arrays")
    return pd.DataFrame(dict(enumerate(values)), index).set_axis(columns, axis=1)


def _build_sparse(
    data: np.ndarray, indices: np.ndarray, row_starts: np.ndarray, shape: tuple[int, int]
) -> csr_array:
    require(indices.dtype.kind == row_starts.dtype.kind == "i", "CSR indices must be integers")
    # SciPy checks the order of the row starts only if the last one is positive.
    require((row_starts[1:] >= row_starts[:-1]).all(), "CSR row starts must be ascending")
    matrix = csr_array((data, indices, row_starts), shape)
    matrix.check_format(full_check=True)
    return matrix


CODECS = {  # the first that accepts a value encodes it
    # Scalars
    "float": Codec(float, lambda x: [str(x)], float, tuple[str]),
    "bytes": Codec(bytes, lambda x: [x.hex()], bytes.fromhex, tuple[str]),
    "decimal": Codec(Decimal, lambda x: [str(x)], _build_decimal, tuple[str]),
    "uuid": Codec(UUID, lambda x: [str(x)], UUID, tuple[str]),
    "missing": Codec(type(pd.NA), lambda x: [], lambda: pd.NA, tuple[()]),
    "missing_time": Codec(type(pd.NaT), lambda x: [], lambda: pd.NaT, tuple[()]),
    "time_zone": Codec(datetime.tzinfo, split_time_zone, build_time_zone, ZoneParts),
    "zoned_timestamp": Codec(
        pd.Timestamp,
        _split_zoned_timestamp,
        _build_zoned_timestamp,
        tuple[pd.Timestamp, datetime.tzinfo],
        _has_time_zone,
    ),
    "timestamp": Codec(pd.Timestamp, _split_iso, pd.Timestamp, tuple[str]),
    "datetime": Codec(datetime.datetime, _split_iso, datetime.datetime.fromisoformat, tuple[str]),
    "date": Codec(datetime.date, _split_iso, datetime.date.fromisoformat, tuple[str]),
    "time": Codec(datetime.time, _split_iso, datetime.time.fromisoformat, tuple[str]),
    "timedelta": Codec(
        datetime.timedelta, lambda x: [pd.Timedelta(x).value], pd.Timedelta, tuple[int]
    ),
    "period": Codec(
        pd.Period, lambda x: [x.ordinal, x.freqstr], _build_period, tuple[int | str, str]
    ),
    "interval": Codec(
        pd.Interval,
        lambda x: [x.left, x.right, x.closed],
        pd.Interval,
        tuple[Hashable, Hashable, str],
    ),
    # Collections
    "tuple": Codec(tuple, list, lambda *items: items, tuple[Any, ...]),
    "mapping": Codec(
        dict, lambda x: map(list, x.items()), lambda *items: dict(items), tuple[list[Any], ...]
    ),
    # Indexes
    "range": Codec(
        pd.RangeIndex,
        lambda x: [x.start, x.stop, x.step, x.name],
        lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
        tuple[int, int, int, Hashable],
    ),
    "levels": Codec(
        pd.MultiIndex,
        lambda x: [list(x.levels), list(x.codes), list(x.names)],
        lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
        tuple[list[pd.Index], list[np.ndarray], list[Hashable]],
    ),
    "zoned_index": Codec(
        pd.DatetimeIndex,
        indexes.split_zoned_index,
        indexes.build_zoned_index,
        tuple[np.ndarray, datetime.tzinfo, Hashable],
        _has_time_zone,
    ),
    "period_index": Codec(
        pd.PeriodIndex,
        lambda x: [x.asi8, x.freqstr, x.name],
        indexes.build_period_index,
        tuple[np.ndarray, str, Hashable],
    ),
    "interval_index": Codec(
        pd.IntervalIndex,
        lambda x: [x.left, x.right, x.closed, x.name],
        pd.IntervalIndex.from_arrays,
        tuple[pd.Index, pd.Index, str, Hashable],
    ),
    "categorical_index": Codec(
        pd.CategoricalIndex,
        lambda x: [x.array, x.name],
        lambda values, name: pd.CategoricalIndex(values, name=name),
        tuple[pd.Categorical, Hashable],
    ),
    "arrow_dictionary_index": Codec(
        pd.Index,
        indexes.split_arrow_dictionary_index,
        indexes.build_arrow_dictionary_index,
        tuple[pd.Index, pd.Index, bool, Hashable],
        indexes.is_arrow_dictionary_index,
    ),
    "arrow_index": Codec(
        pd.Index,
        indexes.split_arrow_index,
        indexes.build_arrow_index,
        tuple[list[Hashable], str, Hashable],
        indexes.is_arrow_index,
    ),
    "index": Codec(
        pd.Index,
        indexes.split_index,
        indexes.build_index,
        tuple[np.ndarray | list[Hashable], str, Hashable],
    ),
    # Columns, tables and matrices
    "categorical": Codec(
        pd.Categorical,
        lambda x: [x.codes, x.categories, x.ordered],
        pd.Categorical.from_codes,
        tuple[np.ndarray, pd.Index, bool],
    ),
    "series": Codec(
        pd.Series,
        lambda x: [x.values, x.index, None, x.name],
        pd.Series,
        tuple[np.ndarray, pd.Index, None, Hashable],
    ),
    "table": Codec(
        pd.DataFrame,
        _split_frame,
        _build_frame,
        tuple[pd.Index | np.ndarray | pd.Categorical, ...],
    ),
    "small_integers": Codec(SmallIntegers, lambda x: [x.codes], expand_matrix, tuple[np.ndarray]),
    "sparse": Codec(
        csr_array,
        lambda x: [x.data, x.indices, x.indptr, x.shape],
        _build_sparse,
        tuple[np.ndarray, np.ndarray, np.ndarray, tuple[int, int]],
    ),
}
