"""The working set of each column's lasso."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._linalg.precision import Precision
from .._utils.memory import require_memory

# Every capacity is an odd number of cache lines, so that rows do not evict one another.
_INITIAL_CAPACITY = 48
_CAPACITY_GROWTH_FACTOR = 3

_BYTES_PER_COEFFICIENT = 12
EDGE_MEMORY_MESSAGE = ("Storing the selected edges", "Use a larger penalty.")


class WorkingSets(NamedTuple):
    """The variables and coefficients of each column's lasso.

    `neighbors` and `coefs` have shape (p, capacity). Column j's working set is
    neighbors[j, :sizes[j]], in ascending order, and its coefficients are coefs[j, :sizes[j]].
    """

    neighbors: np.ndarray
    coefs: np.ndarray
    sizes: np.ndarray

    @classmethod
    def create_empty(cls, p: int, dtype: type, capacity: int = _INITIAL_CAPACITY) -> WorkingSets:
        """Return p empty working sets, with coefficients of type `dtype`."""
        require_memory(_BYTES_PER_COEFFICIENT * p * capacity, *EDGE_MEMORY_MESSAGE)
        shape = (p, capacity)
        return cls(np.empty(shape, np.uint32), np.zeros(shape, dtype), np.zeros(p, np.uint32))

    @classmethod
    def from_precision(cls, precision: Precision) -> WorkingSets:
        """Return the regressions that Θ implies. Its entries must be in row-major order."""
        p = len(precision.diagonal)
        sizes = np.bincount(precision.rows, minlength=p)
        capacity = _INITIAL_CAPACITY
        while capacity < sizes.max():
            capacity *= _CAPACITY_GROWTH_FACTOR
        working_sets = cls.create_empty(p, np.float32, capacity)
        is_used = np.arange(capacity) < sizes[:, None]
        working_sets.neighbors[is_used] = precision.columns
        working_sets.coefs[is_used] = -precision.values / precision.diagonal[precision.rows]
        working_sets.sizes[:] = sizes
        return working_sets

    def copy_with_dtype(self, dtype: type) -> WorkingSets:
        """Return a copy whose coefficients have type `dtype`."""
        return WorkingSets(self.neighbors.copy(), self.coefs.astype(dtype), self.sizes.copy())

    def expand_capacity(self) -> WorkingSets:
        """Return a copy with a larger capacity."""
        p, capacity = self.neighbors.shape
        expanded = self.create_empty(p, self.coefs.dtype.type, _CAPACITY_GROWTH_FACTOR * capacity)
        expanded.neighbors[:, :capacity] = self.neighbors
        expanded.coefs[:, :capacity] = self.coefs
        expanded.sizes[:] = self.sizes
        return expanded
