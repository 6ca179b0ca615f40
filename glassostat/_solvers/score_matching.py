"""The asymptotic covariance of score matching, which approximates the inverse Hessian of a refit.

That inverse is the covariance of the maximum-likelihood estimate. Score matching is nearly as
efficient, and its covariance A⁻¹·V·A⁻¹ needs only sparse matrices. On the graph's pattern,
A = D ⊗ S and V = (DΘD ⊗ S + D ⊗ D) / 2. D holds the residual variances of the nodewise
regressions, and S approximates W = Θ⁻¹.

A and V are in single precision, and act on *packed* vectors, with one entry for each pair i ≤ j.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array, eye_array

from .._linalg.guarded import compute_cholesky, invert_matrix
from .._linalg.sparse_pattern import SymmetricPattern
from .._utils.threads import run_in_threads

_REGRESSION_RIDGE = 1e-6  # a variable may have more neighbours than S has rank

# The relative residuals of solves with A. The error of Woodbury's terms is of the second order.
_PRODUCT_TOL = 3e-3
_WOODBURY_TOL = 3e-2
_MAX_CG_ITER = 100  # 15 to 40 are typical

_TERM_BATCH_SIZE = 16  # fixed, so that the result does not depend on the number of threads
_NANOSECONDS_PER_VARIANCE_ENTRY = 20  # the estimated time of one thread's task

CovarianceLookup = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps index arrays i and j to S_ij."""


def count_variance_entries(pattern: SymmetricPattern) -> int:
    """Return the number of entries of V, which determines the time and the memory."""
    row_sizes = np.diff(pattern.row_starts)
    return int(row_sizes[pattern.rows] @ row_sizes[pattern.columns])


class ScoreMatchingCovariance:
    """A⁻¹·V·A⁻¹ on `pattern`. Raises LinAlgError if S is indefinite on a neighbourhood."""

    def __init__(self, pattern: SymmetricPattern, get_covariances: CovarianceLookup) -> None:
        rows = pattern.rows
        columns = pattern.columns
        entry_indices = np.arange(len(rows), dtype=np.int32)
        _, pair_indices = _find_distinct_pairs(rows, columns, pattern.size)
        unpacking_weights = np.where(pattern.is_diagonal, 1, 0.5**0.5)  # they preserve the norm
        self._unpacking = _to_single(csr_array((unpacking_weights, (entry_indices, pair_indices))))

        # The entry ((i, j), (k, l)) of Θ ⊗ S is Θ_ik·S_jl. This product holds the index of Θ_ik,
        # plus 1 because SciPy drops zeros.
        row_indicator = csr_array((np.ones_like(entry_indices), (entry_indices, rows)))
        product = row_indicator @ pattern.to_sparse(entry_indices + 1) @ row_indicator.T
        product.sort_indices()
        self._theta_indices = product.data - 1
        self._kronecker = _to_single(product)
        pairs, pair_indices = _find_distinct_pairs(
            np.repeat(columns, np.diff(product.indptr)), columns[product.indices], pattern.size
        )
        covariances = get_covariances(*pairs)[pair_indices]
        self._covariances = covariances.astype(np.float32)

        # I ⊗ S is block diagonal, with the covariance matrix of each variable and its neighbours.
        blocks = row_indicator @ eye_array(pattern.size) @ row_indicator.T
        blocks.sort_indices()
        blocks.data = covariances[pattern.is_diagonal[self._theta_indices]]
        inverse_blocks = _invert_blocks(blocks, pattern.row_starts)
        variances = 1 / inverse_blocks.diagonal()[pattern.is_diagonal]
        self._weights = (variances[rows] * variances[columns]).astype(np.float32)
        self._hessian = self._pack_matrix(blocks * variances[rows, None])
        # An edge is in the blocks of both its variables. Each inverse is weighted by its part of A.
        fractions = 2 * variances[rows] / (variances[rows] + variances[columns])
        scales = fractions / np.sqrt(variances[rows])
        self._approximate_inverse = self._pack_matrix(inverse_blocks * scales[:, None] * scales)

    def update(self, values: np.ndarray, terms: np.ndarray) -> None:
        """Set Θ to `values`, and add c·cᵀ to the Hessian for each column c of `terms`."""
        scaled_values = (self._weights * values).astype(np.float32)
        self._kronecker.data = scaled_values[self._theta_indices] * self._covariances
        # Woodbury's identity turns the terms into a low-rank downdate of V.
        batches = np.hsplit(
            self._pack_vectors(terms), np.arange(_TERM_BATCH_SIZE, terms.shape[1], _TERM_BATCH_SIZE)
        )
        solutions = self._map_in_threads(partial(self._solve_hessian, tol=_WOODBURY_TOL), batches)
        products = self._map_in_threads(self._multiply_variance, solutions)
        self._woodbury_basis = np.hstack(products, dtype=float)
        capacitance = np.eye(terms.shape[1]) + np.hstack(solutions).T @ self._woodbury_basis
        self._inverse_capacitance = invert_matrix(capacitance)

    def multiply(self, vectors: list[np.ndarray]) -> list[np.ndarray]:
        """Return the approximate inverse Hessian times each vector."""
        return self._map_in_threads(self._multiply_vector, vectors)

    def _multiply_vector(self, vector: np.ndarray) -> np.ndarray:
        solution = self._solve_hessian(self._pack_vectors(vector[:, None]), _PRODUCT_TOL)
        product = self._multiply_variance(solution)
        coefficients = self._inverse_capacitance @ (self._woodbury_basis.T @ solution)
        product -= self._woodbury_basis @ coefficients
        return (self._unpacking @ self._solve_hessian(product, _PRODUCT_TOL)[:, 0]).astype(float)

    def _map_in_threads(
        self, function: Callable[[np.ndarray], np.ndarray], arrays: list[np.ndarray]
    ) -> list[np.ndarray]:
        results = list(arrays)

        def process_batch(start: int, stop: int) -> None:
            results[start:stop] = [function(array) for array in arrays[start:stop]]

        nanoseconds = _NANOSECONDS_PER_VARIANCE_ENTRY * self._kronecker.nnz
        run_in_threads(process_batch, len(arrays), nanoseconds)
        return results

    def _pack_vectors(self, vectors: np.ndarray) -> np.ndarray:
        return self._unpacking.T @ vectors.astype(np.float32, copy=False)

    def _pack_matrix(self, matrix: csr_array) -> csr_array:
        return _to_single(self._unpacking.T @ matrix @ self._unpacking)

    def _multiply_variance(self, packed: np.ndarray) -> np.ndarray:
        """Return V times each column of `packed`."""
        unpacked = self._unpacking @ packed
        product = self._kronecker @ unpacked + self._weights[:, None] * unpacked
        return self._pack_vectors(product) / 2

    def _solve_hessian(self, packed: np.ndarray, tol: float) -> np.ndarray:
        """Return A⁻¹ times each column of `packed`, by preconditioned conjugate gradients."""
        residual = packed.copy()
        solution = np.zeros_like(residual)
        direction = self._approximate_inverse @ residual
        squared_norms = np.einsum("ij,ij->j", residual, direction)
        thresholds = tol**2 * squared_norms
        tiny = np.finfo(packed.dtype).tiny  # a column that is solved exactly would give 0 / 0
        for _ in range(_MAX_CG_ITER):
            if (squared_norms <= thresholds).all():
                break
            product = self._hessian @ direction
            step_lengths = squared_norms / (np.einsum("ij,ij->j", direction, product) + tiny)
            solution += step_lengths * direction
            residual -= step_lengths * product
            preconditioned = self._approximate_inverse @ residual
            previous_norms = squared_norms
            squared_norms = np.einsum("ij,ij->j", residual, preconditioned)
            direction *= squared_norms / (previous_norms + tiny)
            direction += preconditioned
        return solution


def _to_single(matrix: csr_array) -> csr_array:
    """Return a CSR copy with 32-bit values and indices, whose products are twice as fast."""
    matrix = matrix.tocsr()
    indices = (matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32))
    return csr_array((matrix.data.astype(np.float32), *indices), matrix.shape)


def _find_distinct_pairs(
    i: np.ndarray, j: np.ndarray, p: int
) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """Return the distinct unordered pairs, and the index among them of each (i[k], j[k])."""
    keys, pair_indices = np.unique(np.minimum(i, j) * p + np.maximum(i, j), return_inverse=True)
    return np.divmod(keys, p), pair_indices


def _invert_blocks(blocks: csr_array, block_starts: np.ndarray) -> csr_array:
    """Return the inverse of a block diagonal matrix with dense blocks and sorted indices."""
    inverse = blocks.copy()
    sizes = np.diff(block_starts)
    for size in np.unique(sizes):
        offsets = blocks.indptr[block_starts[:-1][sizes == size]]
        indices = offsets[:, None, None] + np.arange(size * size).reshape(size, size)
        matrices = blocks.data[indices] + _REGRESSION_RIDGE * np.eye(size)
        compute_cholesky(matrices)  # only checks positive definiteness
        inverse.data[indices] = invert_matrix(matrices)
    return inverse
