"""A float matrix of small integers, such as ratings, stored in one byte for each value."""

from dataclasses import dataclass

import numpy as np

from .checks import require

_MISSING_CODE = -128
_SCREEN_ROW_COUNT = 4  # enough to rule out measurements without a pass over the rows


@dataclass(frozen=True, eq=False)
class SmallIntegers:
    """The stored form of the matrix. It is read back as the float matrix itself."""

    codes: np.ndarray


def compress_matrix(values: np.ndarray) -> np.ndarray | SmallIntegers:
    """Return `values` unchanged, unless each is NaN or an integer from −127 to 127."""
    if (values[:_SCREEN_ROW_COUNT] % 1 > 0).any():
        return values
    with np.errstate(invalid="ignore"):
        codes = values.astype(np.int8)
    is_exact = (codes == values) & (codes != _MISSING_CODE)
    if not is_exact.all():
        is_missing = np.isnan(values)
        if not (is_exact | is_missing).all():
            return values
        codes[is_missing] = _MISSING_CODE
    return SmallIntegers(codes)


def expand_matrix(codes: np.ndarray) -> np.ndarray:
    """Invert `compress_matrix`."""
    require(codes.dtype == np.int8, "small integers must have one byte")
    values = codes.astype(float)
    values[codes == _MISSING_CODE] = np.nan
    return values
