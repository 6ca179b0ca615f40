"""Assertions about stored content. The message of a failure is the cause of the damage error."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

Shape = tuple[int | None, ...]
"""The length of each axis, where None allows any."""

_SYMMETRY_TOL = 1e-8  # far above the rounding of any estimate of a correlation
_ROW_BATCH_SIZE = 128  # keeps the transposed strip in the cache


def require(condition: Any, constraint: str) -> None:
    """Raise ValueError unless `condition` is true."""
    if not condition:
        raise ValueError(f"{constraint}.")


def require_array(name: str, array: Any, shape: Shape, dtype: type = np.float64) -> None:
    """Require an array of this `shape` and `dtype`."""
    is_valid = (
        isinstance(array, np.ndarray)
        and array.dtype == dtype
        and array.ndim == len(shape)
        and all(length in (None, actual) for length, actual in zip(shape, array.shape, strict=True))
    )
    if not is_valid:
        raise ValueError(f"{name} must be an array of {dtype.__name__} with shape {shape}.")


def require_finite(name: str, array: Any, shape: Shape) -> None:
    """Require an array of finite floats."""
    require_array(name, array, shape)
    require(np.isfinite(array).all(), f"{name} must be finite")


def require_positive(name: str, array: Any, shape: Shape) -> None:
    """Require an array of finite, positive floats."""
    require_finite(name, array, shape)
    require((array > 0).all(), f"{name} must be positive")


def require_probabilities(name: str, array: Any, length: int) -> None:
    """Require a vector of floats from 0 to 1."""
    require_array(name, array, (length,))
    require(((array >= 0) & (array <= 1)).all(), f"{name} must be from 0 to 1")


def require_indices(name: str, array: Any, length: int | None, stop: int, start: int = 0) -> None:
    """Require a vector of integers in ``range(start, stop)``."""
    require_array(name, array, (length,), np.int64)
    is_in_range = not len(array) or (array.min() >= start and array.max() < stop)
    require(is_in_range, f"{name} must be in range({start}, {stop})")


def require_ascending_indices(name: str, array: Any, stop: int) -> None:
    """Require a strictly ascending vector of integers in ``range(stop)``."""
    require_indices(name, array, None, stop)
    require((array[1:] > array[:-1]).all(), f"{name} must be strictly ascending")


def require_edge_keys(name: str, keys: Any, p: int, *, directed: bool = False) -> None:
    """Require ascending keys i·p + j, with i < j unless the edges are `directed`."""
    require_ascending_indices(name, keys, p * p)
    require(directed or (keys // p < keys % p).all(), f"{name} must be above the diagonal")


def require_integer(name: str, value: Any, minimum: int, maximum: int) -> None:
    """Require an int, and not a float, since it is used as an index or a length."""
    is_valid = type(value) is int and minimum <= value <= maximum
    require(is_valid, f"{name} must be an integer from {minimum} to {maximum}")


def require_symmetric(name: str, matrix: np.ndarray) -> None:
    """Require a square matrix to be symmetric up to rounding, without copying it."""
    for start in range(0, len(matrix), _ROW_BATCH_SIZE):
        strip = matrix[start : start + _ROW_BATCH_SIZE, start:]
        transposed = matrix[start:, start : start + _ROW_BATCH_SIZE].T
        is_symmetric = (strip == transposed).all() or np.allclose(
            strip, transposed, _SYMMETRY_TOL, _SYMMETRY_TOL
        )
        require(is_symmetric, f"{name} must be symmetric")


def require_sparse(name: str, matrix: csr_array, shape: tuple[int, int]) -> None:
    """Require a sparse matrix of floats. Its structure was validated when it was decoded."""
    is_valid = matrix.shape == shape and matrix.dtype == np.float64
    require(is_valid, f"{name} must be a sparse matrix of float64 with shape {shape}")
