"""Every type of index is restored, as row labels, as names and as levels."""

import datetime
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dateutil import tz

import glassostat as gs
from glassostat._storage.indexes import build_index

# In Paris, the first two are both 2:00.
INSTANTS = pd.to_datetime(["2021-10-31 00:00", "2021-10-31 01:00", "2021-10-31 02:00"], utc=True)
DECIMALS = [Decimal("1.50"), Decimal("-2.25"), None]
OFFSET = datetime.timedelta(hours=5, minutes=30)
NAMED_ZONE = datetime.timezone(OFFSET, "IST")
ARROW_DICTIONARY = pa.DictionaryArray.from_arrays(
    pa.array([2, None, 0], pa.int8()), ["low", "unused", "high"], ordered=True
)

ZONES = {
    "default": "Europe/Paris",
    "zoneinfo": ZoneInfo("Europe/Paris"),
    "dateutil": tz.gettz("Europe/Paris"),
    "dateutil_without_transitions": tz.gettz("Etc/GMT-3"),
    "dateutil_utc": tz.UTC,
    "dateutil_offset": tz.tzoffset("X", -3600),
    "dateutil_local": tz.tzlocal(),
    "utc": datetime.UTC,
    "offset": datetime.timezone(OFFSET),
    "named_offset": NAMED_ZONE,
    "offset_with_name_of_zone": datetime.timezone(OFFSET, "CET"),
}


def build_arrow_index(values, arrow_type=None):
    return pd.Index(pd.arrays.ArrowExtensionArray(pa.array(values, arrow_type)))


INDEXES = {
    "text": pd.Index(["a", None, "c"]),
    "string": pd.Index(["a", None, "c"], "string"),
    "nullable_integer": pd.Index([1, None, 2**62 + 1], "Int64"),
    "nullable_float": pd.Index([1.5, None, 2], "Float32"),
    "nullable_boolean": pd.Index([True, None, False], "boolean"),
    "unsigned": pd.Index([1, 2, 2**63], "uint64"),
    "seconds": pd.DatetimeIndex(np.array(["1500-01-01", "NaT", "2020-01-01"], "M8[s]")),
    "durations": pd.to_timedelta([1, None, 3], unit="D"),
    "old_periods": pd.PeriodIndex(["1500-01", None, "1500-03"], freq="M"),
    "categorical": pd.CategoricalIndex(["b", None, "a"], ["c", "b", "a"], ordered=True),
    "categorical_intervals": pd.CategoricalIndex(pd.cut([1, 5, 9], 3)),
    "categorical_times": pd.CategoricalIndex(INSTANTS.tz_convert(NAMED_ZONE)),
    "time_intervals": pd.interval_range(INSTANTS[0].tz_convert(NAMED_ZONE), periods=3),
    "levels": pd.MultiIndex.from_arrays([INSTANTS.tz_convert(NAMED_ZONE), ["a", None, "a"]]),
    "objects": pd.Index([UUID(int=1), datetime.time(9, 30), INSTANTS[0].tz_convert(NAMED_ZONE)]),
    "numpy_scalars": pd.Index([np.datetime64(1, "ns"), np.timedelta64(1, "ns"), "a"], object),
    "arrow_dictionary": build_arrow_index(ARROW_DICTIONARY),
    "arrow_chunks": build_arrow_index(ARROW_DICTIONARY[:1]).append(
        build_arrow_index(ARROW_DICTIONARY[1:])
    ),
    "arrow_decimal": build_arrow_index(DECIMALS, pa.decimal128(5, 2)),
    "arrow_wide_decimal": build_arrow_index(DECIMALS, pa.decimal256(50, 2)),
    "arrow_string": build_arrow_index(["a", None, "c"]),
    "arrow_integer": build_arrow_index([1, None, 2**62 + 1]),
    "arrow_date": build_arrow_index([1, None, 2], pa.date32()),
    "arrow_time": build_arrow_index([1, None, 2], pa.time64("us")),
    "arrow_duration": build_arrow_index([1, None, 2], pa.duration("ns")),
    "arrow_timestamp": build_arrow_index([1, None, 2], pa.timestamp("ns", "+05:30")),
}


@pytest.fixture
def save_and_load(tmp_path):
    def run_round_trip(observations, **options):
        gs.GraphicalModel(observations, **options).fit(0.1).save(tmp_path / "fit", data=True)
        return gs.load(tmp_path / "fit")

    return run_round_trip


def repeat_labels(labels, data):
    return labels[np.arange(len(data)) % len(labels)]


@pytest.mark.parametrize("index_name", INDEXES)
def test_round_trip_preserves_row_labels(save_and_load, data, index_name):
    labels = repeat_labels(INDEXES[index_name], data)
    restored_labels = save_and_load(data.set_axis(labels)).predict().index
    pd.testing.assert_index_equal(restored_labels, labels, exact=True)


@pytest.mark.parametrize("zone_name", ZONES)
def test_round_trip_preserves_time_zone(save_and_load, data, zone_name):
    try:
        times = INSTANTS.tz_convert(ZONES[zone_name])
        expected_texts = [time.strftime("%c %z %Z") for time in times]
    except AttributeError:
        pytest.skip("this pandas cannot read the transitions of this dateutil")
    labels = repeat_labels(times, data)
    observations = data.iloc[:, :3].set_axis(times, axis=1).set_axis(labels)
    fit = save_and_load(observations, covariates=pd.Series(pd.Categorical(labels), labels))
    pd.testing.assert_index_equal(fit.predict().index, labels, exact=True)
    pd.testing.assert_index_equal(fit.model.names, times, exact=True)
    assert [time.strftime("%c %z %Z") for time in fit.model.names] == expected_texts


@pytest.mark.parametrize(
    "labels",
    [
        build_arrow_index([b"ab", b"cd"], pa.binary(2)),
        pd.Index(pd.arrays.SparseArray([0.0, 1.5])),
        INSTANTS.tz_convert(datetime.timezone(-OFFSET)).astype(object),
    ],
    ids=["fixed_size_binary", "sparse", "timestamps"],
)
def test_labels_of_other_dtypes_are_restored_as_objects(save_and_load, data, labels):
    labels = repeat_labels(labels, data)
    assert list(save_and_load(data.set_axis(labels)).predict().index) == list(labels)


@pytest.mark.parametrize(
    "dtype_name",
    ["datetime64[ns, tzfile('/usr/share/zoneinfo/Europe/Paris')]", "datetime64[ns, IST]"],
)
def test_format_3_index_with_unparsable_dtype_keeps_its_labels(dtype_name):
    assert list(build_index(list(INSTANTS), dtype_name, None)) == list(INSTANTS)
