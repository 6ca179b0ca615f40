"""Write a .npy member, and read one without trusting its header."""

import math
from functools import lru_cache
from io import BytesIO
from typing import IO

import numpy as np

from .checks import require

DTYPE_KINDS = "biufmM"
"""The kinds of array that are stored: booleans, numbers, durations and dates."""

_MAX_HEADER_SIZE = 256  # NumPy writes 128 bytes for a vector or a matrix
_READ_CHUNK_SIZE = 2**22  # bounds the memory of the temporary copies


def encode_npy(array: np.ndarray) -> tuple[bytes, memoryview]:
    """Return the header and the data that np.save writes, without copying a contiguous array."""
    is_fortran_order = array.flags.f_contiguous and not array.flags.c_contiguous
    header = _format_header(array.dtype.str, is_fortran_order, array.shape)
    return header, array.ravel("F" if is_fortran_order else "C").view(np.uint8).data


@lru_cache
def _format_header(dtype_name: str, is_fortran_order: bool, shape: tuple[int, ...]) -> bytes:
    header = BytesIO()
    fields = {"descr": dtype_name, "fortran_order": is_fortran_order, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def read_npy(stream: IO[bytes], byte_count: int, max_length: int) -> np.ndarray:
    """Return the array in a ZIP member of `byte_count` bytes. No axis may exceed `max_length`."""
    # zipfile checks the CRC at the member's end, so all of it is read before any is interpreted.
    buffer = np.empty(byte_count, np.uint8)
    for start in range(0, byte_count, _READ_CHUNK_SIZE):
        chunk = buffer[start : start + _READ_CHUNK_SIZE]
        chunk.data[:] = stream.read(len(chunk))

    header = BytesIO(buffer[:_MAX_HEADER_SIZE].tobytes())
    require(np.lib.format.read_magic(header) == (1, 0), "arrays must have .npy version 1.0")
    shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(header)
    require(dtype.kind in DTYPE_KINDS, "arrays must be numeric")
    # An array with an empty axis has no data, whatever the length of the other.
    has_valid_axes = len(shape) <= 2 and all(0 <= length <= max_length for length in shape)
    require(has_valid_axes, "arrays must have at most two axes, of bounded length")
    data = buffer[header.tell() :]
    require(math.prod(shape) * dtype.itemsize == len(data), "a shape must match its member's size")
    array = data.view(dtype).reshape(shape, order="F" if is_fortran_order else "C")
    return np.require(array, dtype.newbyteorder("="), ["ALIGNED"])
