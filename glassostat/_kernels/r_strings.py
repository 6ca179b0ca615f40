"""The strings of a serialised R vector, such as a table's row names."""

import numpy as np

from . import compile_kernel

_STRING_TYPE_CODE = 9
_LATIN1_BIT = 64  # in the second byte of the flags
_HEADER_SIZE = 8  # the flags and the byte count, as little-endian 32-bit integers


@compile_kernel
def copy_r_strings(data: np.ndarray, string_count: int, out: np.ndarray) -> int:
    """Copy the strings at the start of `data` to `out`, each followed by a NUL byte.

    Both are byte arrays of one length. Returns the strings' total size without headers or NULs, or
    −1 if one is NA, in Latin-1 or invalid.
    """
    offset = 0
    end = 0
    for _ in range(string_count):
        if offset + _HEADER_SIZE > len(data) or data[offset] != _STRING_TYPE_CODE:
            return -1
        if data[offset + 1] & _LATIN1_BIT or data[offset + 7]:  # NA has a byte count of −1
            return -1
        size = int(data[offset + 4]) + 256 * int(data[offset + 5]) + 65536 * int(data[offset + 6])
        offset += _HEADER_SIZE
        if offset + size > len(data):
            return -1
        for index in range(size):
            if data[offset + index] == 0:
                return -1
            out[end + index] = data[offset + index]
        out[end + size] = 0
        offset += size
        end += size + 1
    return end - string_count
