"""R's wire format: long vectors and damaged buffers."""

import struct

import pytest

from glassostat._r_bridge import r_serialization
from glassostat._r_bridge.conversion import to_python, to_vector
from glassostat._r_bridge.r_serialization import (
    CHARACTER,
    LIST,
    RAW,
    REAL,
    Vector,
    deserialize_vector,
    pack_length,
    serialize_vector,
)
from scenarios.rscript import run_r

HEADER = bytes(serialize_vector(None)[:-4])
NULL = 254
REFERENCE = 255
STRING = 9
HAS_ATTRIBUTES = 1 << 9
VALUE = {"raw": b"abc", "items": [1.5, "é", True, None]}


def pack_message(*integers):
    return HEADER + struct.pack(f"{len(integers)}i", *integers)


@pytest.mark.parametrize(
    ("length", "expected_integers"),
    [(2**31 - 1, [2**31 - 1]), (2**31, [-1, 0, -(2**31)]), (3 * 2**32 + 5, [-1, 3, 5])],
)
def test_long_length_is_marker_and_two_halves(length, expected_integers):
    assert HEADER + pack_length(length) == pack_message(*expected_integers)
    with pytest.raises(ValueError, match=f"declares {length} bytes"):
        deserialize_vector(pack_message(RAW, *expected_integers))


def test_long_encoding_round_trips(monkeypatch):
    short_message = serialize_vector(to_vector(VALUE))
    monkeypatch.setattr(r_serialization, "_MAX_SHORT_LENGTH", 0)
    long_message = serialize_vector(to_vector(VALUE))
    assert len(long_message) > len(short_message)
    assert to_python(deserialize_vector(long_message)) == VALUE


@pytest.mark.r
def test_r_reads_long_encoding(monkeypatch):
    monkeypatch.setattr(r_serialization, "_MAX_SHORT_LENGTH", 0)
    assert run_r("value", value=VALUE) == VALUE


@pytest.mark.r
def test_long_attribute_list_and_deep_formula_are_read():
    code = """
    attributes <- as.list(setNames(1:2000, paste0("a", 1:2000)))
    attributes$formula <- reformulate(paste0("x", 1:200), env = emptyenv())
    do.call(structure, c(list(7), attributes))
    """
    assert run_r(code) == 7


DAMAGED_MESSAGES = {
    "empty": b"",
    "xdr": b"X" + pack_message(NULL)[1:],
    "trailing_bytes": pack_message(NULL, 0),
    "short_vector": pack_message(REAL, 2, 0, 0),
    "negative_length": pack_message(RAW, -8),
    "negative_list_length": pack_message(LIST, -2),
    "huge_list": pack_message(LIST, 2**31 - 1, NULL),
    "short_string": pack_message(CHARACTER, 1, STRING, 5, 0),
    "negative_string_length": pack_message(CHARACTER, 1, STRING, -2),
    "number_as_string": pack_message(CHARACTER, 1, REAL, 0),
    "unknown_reference": pack_message(REFERENCE | 1 << 8),
    "negative_reference": pack_message(LIST, 2, 1, STRING, 0, REFERENCE, 0),
    "vector_as_attributes": pack_message(RAW | HAS_ATTRIBUTES, 0, RAW, 0),
    "unknown_type": pack_message(99),
    "deep_nesting": pack_message(*[LIST, 1] * 5000, NULL),
}


@pytest.mark.parametrize("message_name", DAMAGED_MESSAGES)
def test_damaged_message_raises_value_error(message_name):
    with pytest.raises(ValueError, match="truncated or damaged"):
        deserialize_vector(DAMAGED_MESSAGES[message_name])


def test_function_raises_type_error():
    with pytest.raises(TypeError, match="SEXPTYPE 3, such as a function"):
        deserialize_vector(pack_message(3))


@pytest.mark.parametrize("last_string", ["", "é\t日本", "x" * 70_000, None], ids=range(4))
def test_long_character_vector_round_trips_and_truncation_raises(last_string):
    strings = [*map(str, range(150)), "", last_string]
    data = serialize_vector(Vector(CHARACTER, strings, {"levels": Vector(CHARACTER, strings, {})}))
    vector = deserialize_vector(data)
    assert vector.items == vector.attributes["levels"].items == strings
    with pytest.raises(ValueError, match="truncated or damaged"):
        deserialize_vector(data[:-5])


@pytest.mark.r
def test_long_character_vector_is_decoded_from_latin1():
    code = """
    strings <- c(1:150, iconv("\\u00e9", "UTF-8", "latin1"))
    serialize(strings, NULL, xdr = FALSE, version = 2)
    """
    assert deserialize_vector(run_r(code)).items[-2:] == ["150", "é"]
