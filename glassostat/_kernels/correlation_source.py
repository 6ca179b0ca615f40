"""The entries of a correlation matrix, whether it is stored densely or as a factor."""

from typing import NamedTuple

import numpy as np

from . import compile_inline
from .simd import LANE_COUNT, fill_vector, load_masked, reduce_sum


class CorrelationSource(NamedTuple):
    """A correlation matrix, whose off-diagonal entries are multiplied by 1 − shrinkage."""

    matrix: np.ndarray  # shape (p, p), or a factor F of shape (p, k) such that the matrix is FFᵀ
    is_factored: bool
    shrinkage: float


@compile_inline
def get_correlation(source: CorrelationSource, i: int, j: int) -> float:
    """Return entry (i, j), after shrinkage."""
    matrix, is_factored, shrinkage = source
    if is_factored:
        products = fill_vector(matrix, 0)
        for c in range(0, matrix.shape[1], LANE_COUNT):
            products = products + load_masked(matrix, i, c) * load_masked(matrix, j, c)
        entry = reduce_sum(products)
    else:
        entry = matrix[np.uint64(i), np.uint64(j)]
    return 1.0 if i == j else (1 - shrinkage) * entry
