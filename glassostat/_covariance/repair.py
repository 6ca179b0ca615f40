"""The nearest positive semidefinite correlation matrix."""

from typing import NamedTuple

import numpy as np

from .._linalg.dense import is_semidefinite
from .._linalg.guarded import compute_eigenpairs, compute_eigenvalues, compute_gram_matrix
from .._solvers.anderson import iterate_with_extrapolation
from .._utils.memory import require_matrix_memory

_CONVERGENCE_TOL = 1e-6  # on the relative error of the diagonal, before it is rescaled to 1
_BYTES_PER_ENTRY = 72  # peak memory, including the workspace of an eigendecomposition
_MAX_ITER = 200  # about six are needed
_OBJECTIVE_INCREASE_TOL = 1e-12  # allows for rounding error, relative to the squared norm
_MIN_HESSIAN_DIAGONAL = 1e-6  # bounds the step length


class CorrelationRepair(NamedTuple):
    """The smallest eigenvalue before a repair, and the largest change in a correlation."""

    min_eigenvalue: float
    max_change: float


def find_nearest_correlation(
    correlation: np.ndarray, variable_weights: np.ndarray | None = None
) -> tuple[np.ndarray, CorrelationRepair | None]:
    """Minimise Σ w_i w_j (X_ij − R_ij)² over correlation matrices X, for `variable_weights` w.

    The dual problem is smooth, with one Lagrange multiplier per diagonal entry. Its Hessian is
    nearly diagonal, so a few diagonal Newton steps solve it, each with one eigendecomposition.
    """
    if is_semidefinite(correlation):
        return correlation, None
    require_matrix_memory(len(correlation), _BYTES_PER_ENTRY, "Repairing the correlations")
    if variable_weights is None:
        weights = np.ones(len(correlation))
    else:
        weights = variable_weights / variable_weights.max()
    weighted_correlation = correlation * np.sqrt(np.outer(weights, weights))

    # Both are set by each call of `update_multipliers`.
    factor = np.empty(0)
    hessian_diagonal = np.empty(0)

    def update_multipliers(multipliers: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the next multipliers, and the dual objective at `multipliers`."""
        nonlocal factor, hessian_diagonal
        eigenvalues, eigenvectors = compute_eigenpairs(weighted_correlation + np.diag(multipliers))
        clipped_eigenvalues = np.maximum(eigenvalues, 0)
        factor = eigenvectors * np.sqrt(clipped_eigenvalues)
        hessian_diagonal = _compute_hessian_diagonal(eigenvalues, eigenvectors**2)
        gradient = np.einsum("ij,ij->i", factor, factor) - weights
        objective = clipped_eigenvalues @ clipped_eigenvalues / 2 - weights @ multipliers
        return multipliers - gradient / hessian_diagonal, objective

    increase_tol = _OBJECTIVE_INCREASE_TOL * np.vdot(weighted_correlation, weighted_correlation)
    iterates = iterate_with_extrapolation(update_multipliers, np.zeros_like(weights), increase_tol)
    for n_iter, (multipliers, next_multipliers) in enumerate(iterates, 1):
        diagonal_errors = (next_multipliers - multipliers) * hessian_diagonal / weights
        if n_iter == _MAX_ITER or np.abs(diagonal_errors).max() < _CONVERGENCE_TOL:
            break
    factor /= np.maximum(np.linalg.norm(factor, axis=1, keepdims=True), 1e-150)
    nearest = compute_gram_matrix(factor.T)
    np.fill_diagonal(nearest, 1)
    max_change = float(np.abs(nearest - correlation).max())
    min_eigenvalue = float(compute_eigenvalues(correlation)[0])
    return nearest, CorrelationRepair(min_eigenvalue, max_change)


def _compute_hessian_diagonal(eigenvalues: np.ndarray, squared_vectors: np.ndarray) -> np.ndarray:
    """Return the diagonal of the dual's Hessian, given the eigenvectors' squared entries."""
    is_positive = eigenvalues > 0
    positive_eigenvalues = eigenvalues[is_positive, None]
    divided_differences = positive_eigenvalues / (positive_eigenvalues - eigenvalues[~is_positive])
    cross_terms = np.einsum(
        "ij,ij->i",
        squared_vectors[:, is_positive] @ divided_differences,
        squared_vectors[:, ~is_positive],
    )
    positive_terms = squared_vectors[:, is_positive].sum(axis=1) ** 2
    return np.maximum(positive_terms + 2 * cross_terms, _MIN_HESSIAN_DIAGONAL)
