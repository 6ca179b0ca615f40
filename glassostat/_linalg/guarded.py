"""Symmetric products and factorisations, with the memory check and the BLAS thread guard.

No other module may call the underlying routines: ruff's banned-api rule and
tests/linalg/test_guarded.py enforce that. Each function returns exactly what its routine does.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._utils.memory import require_memory
from .._utils.threads import limit_blas_threads, use_one_blas_thread

_MAX_UNGUARDED_ORDER = 256  # such a matrix has 0.5 MB, and the guards would add measurable time


def compute_gram_matrix(matrix: np.ndarray) -> np.ndarray:
    """Return matrixᵀ · matrix, the inner products of the columns."""
    order = matrix.shape[1]
    if order <= _MAX_UNGUARDED_ORDER:
        return matrix.T @ matrix
    _require_operation_memory(matrix.itemsize * order**2, "Computing", order)
    with limit_blas_threads(order):
        return matrix.T @ matrix


def _guard_routine(routine: Callable, action: str, copy_count: int) -> Callable[..., Any]:
    """Wrap a routine whose first argument is a square matrix, or a stack of them.

    `copy_count` is the size of its result and workspace, in multiples of that argument.
    """

    def call_routine(matrix: np.ndarray, *arguments: Any, **options: Any) -> Any:
        if matrix.size <= _MAX_UNGUARDED_ORDER**2:
            return routine(matrix, *arguments, **options)
        order = min(matrix.shape[-2:])
        _require_operation_memory(copy_count * matrix.nbytes, action, order)
        with limit_blas_threads(order):
            return routine(matrix, *arguments, **options)

    return call_routine


def _require_operation_memory(byte_count: int, action: str, order: int) -> None:
    require_memory(byte_count, f"{action} a {order:,}×{order:,} matrix", "Use fewer columns.")


compute_cholesky = _guard_routine(np.linalg.cholesky, "Factorising", 2)
compute_signed_logdet = _guard_routine(np.linalg.slogdet, "Factorising", 1)
solve_linear_system = _guard_routine(np.linalg.solve, "Factorising", 1)
invert_matrix = _guard_routine(np.linalg.inv, "Inverting", 3)
compute_pseudoinverse = _guard_routine(np.linalg.pinv, "Inverting", 5)
compute_eigenvalues = _guard_routine(np.linalg.eigvalsh, "Decomposing", 1)
compute_eigenpairs = _guard_routine(np.linalg.eigh, "Decomposing", 4)
compute_general_eigenvalues = _guard_routine(np.linalg.eigvals, "Decomposing", 2)

# SciPy's routines are imported on first use, which keeps the import of the package fast.


def compute_cholesky_in_place(matrix: np.ndarray) -> bool:
    """Overwrite the upper triangle of a C-contiguous matrix with its Cholesky factor.

    Returns whether the matrix is positive definite.
    """
    from scipy.linalg import get_lapack_funcs

    potrf = get_lapack_funcs("potrf", dtype=matrix.dtype)
    with limit_blas_threads(len(matrix)):
        _, error_code = potrf(matrix.T, lower=True, clean=False, overwrite_a=True)
    return not error_code


def invert_cholesky_in_place(factor: np.ndarray) -> None:
    """Overwrite the result of `compute_cholesky_in_place` with the inverse's upper triangle."""
    from scipy.linalg import get_lapack_funcs

    potri = get_lapack_funcs("potri", dtype=factor.dtype)
    with limit_blas_threads(len(factor)):
        potri(factor.T, lower=True, overwrite_c=True)


def multiply_symmetric(upper_triangle: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return a symmetric matrix, given by its C-contiguous upper triangle, times `matrix`."""
    from scipy.linalg import get_blas_funcs

    symm = get_blas_funcs("symm", dtype=upper_triangle.dtype)
    with limit_blas_threads(len(upper_triangle)):
        return symm(1, upper_triangle.T, matrix, lower=True)


def invert_with_logdet(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the inverse of a positive definite matrix in its own precision, and its logdet.

    Raises LinAlgError for any other matrix. It takes a third of the operations of `invert_matrix`.
    """
    if len(matrix) <= _MAX_UNGUARDED_ORDER:
        factor = np.linalg.cholesky(matrix)
        return np.linalg.inv(matrix), 2 * float(np.log(factor.diagonal()).sum())
    from scipy.linalg.lapack import get_lapack_funcs

    _require_operation_memory(3 * matrix.nbytes, "Inverting", len(matrix))
    factorize, invert = get_lapack_funcs(("potrf", "potri"), (matrix,))
    with use_one_blas_thread():  # see compute_product_eigenpairs
        factor, error_code = factorize(matrix.T, lower=True)
        if error_code:
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        logdet = 2 * float(np.log(factor.diagonal(), dtype=float).sum())
        triangle = invert(factor, lower=True, overwrite_c=True)[0].T
    inverse = triangle + triangle.T
    np.fill_diagonal(inverse, triangle.diagonal())
    return inverse, logdet


def solve_with_cholesky(upper_factor: np.ndarray, right_hand_side: np.ndarray) -> np.ndarray:
    """Solve UᵀU · x = right_hand_side. Triangular solves need neither guard."""
    from scipy.linalg import cho_solve

    return cho_solve((upper_factor, False), right_hand_side, check_finite=False)


def compute_product_eigenpairs(
    symmetric: np.ndarray, positive_definite: np.ndarray, **subset: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenpairs of symmetric · positive_definite, in a `subset` as for SciPy's eigh."""
    from scipy.linalg import eigh

    _require_operation_memory(3 * symmetric.nbytes, "Decomposing", len(symmetric))
    # One thread at any order: SciPy has its own BLAS, whose threads would compete with NumPy's.
    with use_one_blas_thread():
        return eigh(symmetric, positive_definite, type=2, check_finite=False, **subset)
