"""R's serialisation format (version 2, native binary; see "R Internals"), for plain data.

Both bridges exchange only these bytes, because their built-in converters lose integer and logical
NA, names or classes, and differ between versions.
"""

from __future__ import annotations

import struct
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._kernels.r_strings import copy_r_strings

NA_INTEGER = -(2**31)

# The type codes (SEXPTYPE) of vectors.
LOGICAL = 10
INTEGER = 13
REAL = 14
CHARACTER = 16
LIST = 19
RAW = 24

# The type codes of other objects.
_SYMBOL = 1
_PAIRLIST = 2
_ENVIRONMENT = 4
_CALL = 6
_STRING = 9  # one element of a character vector
_EXTERNAL_POINTER = 22
_NULL = 254
_REFERENCE = 255  # to an object that was serialised earlier
_SINGLETONS = {241, 242, 250, 251, 252, 253, _NULL}  # no payload, such as the global environment
# Functions, promises, complex vectors, expressions, byte code, S4 objects, packages and the like.
_UNSUPPORTED_TYPES = {3, 5, 7, 8, 15, 17, 20, 21, 23, 25, 248, 249}

_NA_STRING_LENGTH = -1
_LONG_LENGTH_MARKER = -1
_MAX_SHORT_LENGTH = 2**31 - 1
_MIN_COMPILED_STRING_COUNT = 100  # fewer do not repay loading the kernel
_MAX_DEPTH = 300  # a level takes two stack frames, and Python's default limit is 1000

# The fields of the integer that precedes each object.
_TYPE_MASK = 255
_REFERENCE_INDEX_SHIFT = 8
_IS_OBJECT = 1 << 8
_HAS_ATTRIBUTES = 1 << 9
_HAS_TAG = 1 << 10
_IS_LATIN1 = 1 << 14
_IS_UTF8 = 1 << 15

_INTEGER = struct.Struct("i")
_TWO_INTEGERS = struct.Struct("2i")
_NULL_BYTES = _INTEGER.pack(_NULL)
_TAGGED_CELL_BYTES = _TWO_INTEGERS.pack(_PAIRLIST | _HAS_TAG, _SYMBOL)  # the tag's name follows

_FORMAT_MARKER = b"B\n" + struct.pack("i", 2)  # native binary, version 2
# The marker, the writer's R version (4.0.0), and the minimum R version of a reader (2.3.0).
_HEADER = _FORMAT_MARKER + struct.pack("2i", 0x040000, 0x020300)

_DTYPES: dict[int, np.dtype] = {
    LOGICAL: np.dtype("i4"),
    INTEGER: np.dtype("i4"),
    REAL: np.dtype("f8"),
    RAW: np.dtype("u1"),
}

WRITE_IN_R = """function(x, path) {
  connection <- file(path, "wb")
  on.exit(close(connection))
  serialize(x, connection, xdr = FALSE, version = 2)
}"""
"""The R function that writes a file for `deserialize_vector`. Its inverse in R is readRDS()."""


class Vector(NamedTuple):
    """An R vector, whose `items` are a numeric array or a list of strings or of vectors.

    R's NULL is represented by None.
    """

    type_code: int
    items: Any
    attributes: dict[str, Any]


def serialize_vector(vector: Vector | None) -> bytearray:
    """Return the bytes of `vector`, which R's unserialize() and readRDS() can read."""
    chunks: list[Any] = [_HEADER]

    @cache  # an edge table repeats the same few names
    def encode_string(text: str | None) -> bytes:
        data = b"" if text is None else text.encode()
        byte_count = _NA_STRING_LENGTH if text is None else len(data)
        return _TWO_INTEGERS.pack(_STRING | _IS_UTF8, byte_count) + data

    def write_vector(vector: Vector | None) -> None:
        if vector is None:
            chunks.append(_NULL_BYTES)
            return
        type_code, items, attributes = vector
        flags = _HAS_ATTRIBUTES | _IS_OBJECT * ("class" in attributes) if attributes else 0
        chunks.append(_INTEGER.pack(type_code | flags) + pack_length(len(items)))
        if type_code in _DTYPES:
            chunks.append(np.ascontiguousarray(items, _DTYPES[type_code]))
        elif type_code == CHARACTER:
            chunks.extend(map(encode_string, items))
        else:
            for item in items:
                write_vector(item)
        if attributes:
            for name, value in attributes.items():
                chunks.append(_TAGGED_CELL_BYTES + encode_string(name))
                write_vector(value)
            chunks.append(_NULL_BYTES)  # terminates the pairlist

    write_vector(vector)
    return bytearray().join(chunks)


def deserialize_vector(data: bytes | bytearray) -> Vector | None:
    """Parse the result of serialize(x, NULL, xdr = FALSE, version = 2).

    Numeric arrays are views of `data`. Invalid bytes raise ValueError, and an R object that is not
    plain data raises TypeError.
    """
    return _Reader(data).read_root()


def pack_length(length: int) -> bytes:
    """Encode a vector's length. That of a long vector is a marker and two 32-bit halves."""
    if length <= _MAX_SHORT_LENGTH:
        return _INTEGER.pack(length)
    return _INTEGER.pack(_LONG_LENGTH_MARKER) + struct.pack("2I", *divmod(length, 2**32))


def _build_damage_error(constraint: str) -> ValueError:
    return ValueError(f"The serialised R object is truncated or damaged: {constraint}.")


class _Reader:
    """A cursor over serialised bytes. A string, a pairlist and NULL become str, dict and None."""

    def __init__(self, data: bytes | bytearray) -> None:
        self._buffer = memoryview(data)
        self._offset = 0
        self._reference_table: list[str | None] = []

    def read_root(self) -> Any:
        """Read the header and the one object that fills the buffer."""
        if self._read_bytes(len(_HEADER))[: len(_FORMAT_MARKER)] != _FORMAT_MARKER:
            raise _build_damage_error("its header must be that of native binary format version 2")
        root = self._read_object(self._read_integer(), 0)
        if self._offset != len(self._buffer):
            raise _build_damage_error(f"it ends at byte {self._offset} of {len(self._buffer)}")
        return root

    def _require_bytes(self, byte_count: int) -> None:
        if not 0 <= byte_count <= len(self._buffer) - self._offset:
            raise _build_damage_error(
                f"it declares {byte_count} bytes at offset {self._offset} of {len(self._buffer)}"
            )

    def _read_bytes(self, byte_count: int) -> memoryview:
        start = self._offset
        data = self._buffer[start : start + byte_count]
        if len(data) != byte_count:
            self._require_bytes(byte_count)
        self._offset = start + byte_count
        return data

    def _read_integer(self) -> int:
        if self._offset + 4 > len(self._buffer):
            self._require_bytes(4)
        self._offset += 4
        return _INTEGER.unpack_from(self._buffer, self._offset - 4)[0]

    def _read_length(self) -> int:
        length = self._read_integer()
        if length != _LONG_LENGTH_MARKER:
            return length
        upper_half, lower_half = struct.unpack("2I", self._read_bytes(8))
        return upper_half * 2**32 + lower_half

    def _read_string(self) -> str | None:
        flags, byte_count = _TWO_INTEGERS.unpack(self._read_bytes(8))
        if flags & _TYPE_MASK != _STRING:
            raise _build_damage_error(f"a string has SEXPTYPE {flags & _TYPE_MASK}")
        if byte_count == _NA_STRING_LENGTH:
            return None
        encoding = "cp1252" if flags & _IS_LATIN1 else "utf-8"  # R treats Latin-1 as CP1252
        return str(self._read_bytes(byte_count), encoding, "backslashreplace")

    def _read_strings(self, string_count: int) -> list[Any]:
        """Decode many strings at once, unless one is NA, in Latin-1 or invalid."""
        if string_count >= _MIN_COMPILED_STRING_COUNT:
            data = np.frombuffer(self._buffer.toreadonly(), np.uint8, offset=self._offset)
            joined = np.empty(len(data), np.uint8)
            byte_count = copy_r_strings(data, string_count, joined)
            if byte_count >= 0:
                self._offset += byte_count + _TWO_INTEGERS.size * string_count
                end = byte_count + string_count - 1
                return str(joined.data[:end], "utf-8", "backslashreplace").split("\0")
        return [self._read_string() for _ in range(string_count)]

    def _read_reference(self, flags: int) -> str | None:
        index = flags >> _REFERENCE_INDEX_SHIFT or self._read_integer()  # 0 if it is too large
        if not 1 <= index <= len(self._reference_table):
            raise _build_damage_error(f"it refers to object {index}, which has not been read")
        return self._reference_table[index - 1]

    def _read_object(self, flags: int, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise _build_damage_error(f"it is nested more than {_MAX_DEPTH} levels deep")
        type_code = flags & _TYPE_MASK
        if type_code in _DTYPES or type_code in (CHARACTER, LIST):
            return self._read_vector(flags, depth + 1)
        if type_code in _SINGLETONS:
            return None
        if type_code == _REFERENCE:
            return self._read_reference(flags)
        if type_code == _SYMBOL:
            self._reference_table.append(self._read_string())
            return self._reference_table[-1]
        if type_code in (_PAIRLIST, _CALL):
            return self._read_pairlist(flags, depth + 1)
        if type_code in (_ENVIRONMENT, _EXTERNAL_POINTER):
            return self._skip_reference_object(flags, depth + 1)
        if type_code in _UNSUPPORTED_TYPES:
            raise TypeError(
                "Only numbers, logicals, strings, factors, matrices, data frames and lists can be "
                f"passed from R to Python; got an object with SEXPTYPE {type_code}, such as a "
                "function, a complex vector or an S4 object."
            )
        raise _build_damage_error(f"an object has SEXPTYPE {type_code}")

    def _read_vector(self, flags: int, depth: int) -> Vector:
        type_code = flags & _TYPE_MASK
        length = self._read_length()
        items: Any = []
        if type_code in _DTYPES:
            dtype = _DTYPES[type_code]
            items = np.frombuffer(self._read_bytes(length * dtype.itemsize), dtype)
        else:
            self._require_bytes(4 * length)  # each item has at least its flags
            if type_code == CHARACTER:
                items = self._read_strings(length)
            else:
                for _ in range(length):
                    items.append(self._read_object(self._read_integer(), depth))
        if not flags & _HAS_ATTRIBUTES:
            return Vector(type_code, items, {})
        attribute_flags = self._read_integer()
        if attribute_flags & _TYPE_MASK != _PAIRLIST:
            raise _build_damage_error("attributes must be a pairlist")
        return Vector(type_code, items, self._read_pairlist(attribute_flags, depth))

    def _read_pairlist(self, flags: int, depth: int) -> dict[Any, Any]:
        """Read the cells in a loop, so that the length of a pairlist does not count as depth."""
        entries = {}
        while flags & _TYPE_MASK in (_PAIRLIST, _CALL):
            if flags & _HAS_ATTRIBUTES:
                self._read_object(self._read_integer(), depth)
            tag = self._read_object(self._read_integer(), depth) if flags & _HAS_TAG else None
            if not isinstance(tag, str | None):
                raise _build_damage_error("the tag of a pairlist must be a symbol")
            entries[tag] = self._read_object(self._read_integer(), depth)
            flags = self._read_integer()
        if flags != _NULL:
            raise _build_damage_error("a pairlist must end with NULL")
        return entries

    def _skip_reference_object(self, flags: int, depth: int) -> None:
        """Skip an environment or an external pointer, which some tables have as attributes."""
        self._reference_table.append(None)
        if flags & _TYPE_MASK == _ENVIRONMENT:
            self._read_integer()  # the locked flag
            object_count = 4  # the enclosure, frame, hash table and attributes
        else:
            object_count = 3 if flags & _HAS_ATTRIBUTES else 2  # the protected value and the tag
        for _ in range(object_count):
            self._read_object(self._read_integer(), depth)
