"""Operations on dense symmetric matrices."""

from __future__ import annotations

import math

import numpy as np

from .._utils.memory import require_matrix_memory
from .guarded import compute_cholesky, compute_cholesky_in_place, invert_matrix

_MIN_SCIPY_CHOLESKY_SIZE = 3000  # from this size on, NumPy's second copy of the matrix is costly
_MAX_UNSPLIT_SIZE = 64  # a smaller block is faster to invert directly than by its halves


def invert_positive_definite(matrix: np.ndarray) -> np.ndarray:
    """Return an exactly symmetric inverse. Raises LinAlgError unless it is positive definite."""
    compute_cholesky(matrix)  # only checks positive definiteness
    inverse = invert_matrix(matrix)
    return (inverse + inverse.T) / 2


def invert_by_blocks(matrix: np.ndarray) -> None:
    """Overwrite a symmetric matrix, given by its upper triangle, with its inverse.

    Raises LinAlgError unless it is positive definite. It is less accurate than LAPACK's inverse,
    but consists of NumPy's products, which keep single precision, use threads and release the GIL.
    """
    if len(matrix) <= _MAX_UNSPLIT_SIZE:
        symmetric = np.where(np.tri(len(matrix), dtype=bool), matrix.T, matrix)
        matrix[:] = invert_positive_definite(symmetric)
        return
    half = len(matrix) // 2
    first = matrix[:half, :half]
    cross = matrix[:half, half:]
    second = matrix[half:, half:]
    invert_by_blocks(first)
    slopes = first @ cross
    second -= cross.T @ slopes
    invert_by_blocks(second)
    product = slopes @ second
    first += product @ slopes.T
    np.negative(product, out=cross)
    matrix[half:, :half] = cross.T


def is_semidefinite(correlation: np.ndarray, min_eigenvalue: float = -1e-8) -> bool:
    """Return whether all eigenvalues exceed `min_eigenvalue`, whose default allows for rounding."""
    require_matrix_memory(len(correlation), 24, "Checking the correlation matrix")
    try:
        compute_cholesky(correlation - min_eigenvalue * np.eye(len(correlation)))
    except np.linalg.LinAlgError:
        return False
    return True


def compute_logdet(matrix: np.ndarray) -> float:
    """Return the logdet, from the upper triangle, or NaN unless `matrix` is positive definite."""
    if len(matrix) >= _MIN_SCIPY_CHOLESKY_SIZE:
        require_matrix_memory(len(matrix), 8, "Factorising the matrix")
        factor = np.array(matrix, float, order="C")
        if not compute_cholesky_in_place(factor):
            return math.nan
        return 2 * float(np.log(factor.diagonal()).sum())
    # NumPy is preferred, because SciPy has its own BLAS, whose threads compete with NumPy's.
    try:
        factor = compute_cholesky(matrix.T)
    except np.linalg.LinAlgError:
        return math.nan
    return 2 * float(np.log(factor.diagonal()).sum())
