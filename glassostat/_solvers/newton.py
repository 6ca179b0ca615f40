"""Newton's method on the support of Θ, for blocks that are too ill-conditioned for sweeps.

The rows of W for nearly collinear columns must change together, but a sweep updates one at a time.
"""

from collections.abc import Callable

import numpy as np

from .._linalg.guarded import (
    compute_cholesky,
    compute_eigenvalues,
    compute_gram_matrix,
    invert_matrix,
    solve_with_cholesky,
)
from .._linalg.precision import Precision
from .._utils.memory import require_memory
from .certificate import certify_solution
from .records import Block, Solution, SolverOptions

MAX_NEWTON_UNKNOWNS = 5000
"""The size of the largest Hessian that is still fast to factorise."""

_MAX_ITER = 100  # a few dozen suffice, unless rounding error prevents convergence
_STALL_SLOPE_THRESHOLD = -1e-9  # above it, only rounding error keeps the slope from nearing 0
_STEP_LENGTHS = 0.7 ** np.arange(60)  # the backtracking sequence
_MAX_CURVATURE_FRACTION = 0.9  # of the linear decrease, that the higher-order terms may cancel

# Peak memory, including the temporary copies.
_BYTES_PER_ENTRY = 100
_BYTES_PER_HESSIAN_ENTRY = 32
_MEMORY_MESSAGE = ("Newton's method for nearly collinear columns", "Use a larger penalty.")

_LinearSolver = Callable[[np.ndarray], np.ndarray]


def count_unknowns(p: int, edge_count: int) -> int:
    """Return the size of the Newton system: that of Θ's support, or of its zeros if smaller."""
    return min(p + edge_count, p * (p - 1) // 2 - edge_count)


def refine_with_newton(
    block: Block, initial_solution: Solution, options: SolverOptions
) -> Solution | None:
    """Iterate from a positive definite Θ until it is certified, or return None if that fails."""
    require_memory(_BYTES_PER_ENTRY * block.covariance.size, *_MEMORY_MESSAGE)
    theta = initial_solution.precision.to_dense()
    penalties = block.expand_penalties()
    previous_slope = -np.inf
    max_iter = min(initial_solution.n_iter + _MAX_ITER, options.max_iter)
    for n_iter in range(initial_solution.n_iter, max_iter + 1):
        options.raise_if_cancelled()
        try:
            inverse_cholesky = invert_matrix(compute_cholesky(theta))
            inverse = compute_gram_matrix(inverse_cholesky)
            solution = certify_solution(block, Precision.from_dense(theta), inverse, n_iter)
            if solution is not None and solution.is_within_tolerance(options.tol):
                return solution
            step, slope = _compute_newton_step(
                theta, inverse, block.covariance - inverse, penalties
            )
        except np.linalg.LinAlgError:
            return None
        if _STALL_SLOPE_THRESHOLD < slope <= previous_slope:
            return None
        previous_slope = slope
        eigenvalues = compute_eigenvalues(inverse_cholesky @ step @ inverse_cholesky.T)
        theta = theta + _find_step_length(eigenvalues, slope) * step
    return None


def _compute_newton_step(
    theta: np.ndarray, inverse: np.ndarray, gradient: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return a step that reverses no penalised entry's sign, and the objective's slope along it.

    The unknowns are the support of Θ, and the zeros that most violate the optimality conditions.
    """
    p = len(theta)
    support_keys = np.flatnonzero(np.triu(theta))
    violations = np.triu(np.where(theta, 0, np.abs(gradient) - penalties)).ravel()
    violating_keys = np.flatnonzero(violations > 0)
    remaining_capacity = MAX_NEWTON_UNKNOWNS - count_unknowns(p, len(support_keys) - p)
    max_added_count = min(len(support_keys), max(remaining_capacity, 0))
    violation_order = np.argsort(-violations[violating_keys], kind="stable")
    added_keys = violating_keys[violation_order[:max_added_count]]
    i, j = np.divmod(np.r_[support_keys, added_keys], p)

    values = theta[i, j]
    entry_penalties = penalties[i, j]
    signs = np.sign(np.where(values, values, -gradient[i, j])) * (entry_penalties > 0)
    subgradient = gradient[i, j] + signs * entry_penalties
    # Each unknown is added to both triangles, so a diagonal one counts twice.
    upper_step = np.zeros(theta.shape)
    upper_step[i, j] = _minimize_in_orthant(
        _build_hessian_solver(theta, inverse, i, j), subgradient, values, signs
    )
    return upper_step + upper_step.T, 2 * float(subgradient @ upper_step[i, j])


def _build_hessian_solver(
    theta: np.ndarray, inverse: np.ndarray, i: np.ndarray, j: np.ndarray
) -> _LinearSolver:
    """Return a solver for the D, supported on the entries (i, j), with given W·D·W on them.

    It factorises a system on those entries or on their complement, whichever is smaller.
    """
    p = len(theta)
    if count_unknowns(p, len(i) - p) == len(i):
        return _build_kronecker_solver(inverse, i, j)
    is_complement = np.triu(np.ones((p, p), bool))
    is_complement[i, j] = False
    k, m = np.nonzero(is_complement)
    solve_complement = _build_kronecker_solver(theta, k, m)

    support_keys = i * p + j
    complement_keys = k * p + m
    multiplicities = 1 + (i == j)
    # The index of each entry of a symmetric matrix, among the support and then the complement.
    entry_indices = np.empty((p, p), int)
    entry_indices[i, j] = entry_indices[j, i] = np.arange(len(i))
    entry_indices[k, m] = entry_indices[m, k] = np.arange(len(k)) + len(i)

    def multiply_by_theta(entries: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Return Θ·R·Θ at `keys`, for each R that the last axis of `entries` lists."""
        product = theta @ entries.take(entry_indices, axis=-1) @ theta
        return product.reshape(*entries.shape[:-1], p * p).take(keys, axis=-1)

    def solve_system(right_hand_side: np.ndarray) -> np.ndarray:
        """Compute D = Θ·R·Θ, choosing R on the complement so that D is zero there."""
        system_count = right_hand_side.size // len(i)
        require_memory(_BYTES_PER_HESSIAN_ENTRY * system_count * p * p, *_MEMORY_MESSAGE)
        entries = np.zeros((*right_hand_side.shape[1:], len(i) + len(k)))
        entries[..., : len(i)] = right_hand_side.T
        entries[..., len(i) :] = -solve_complement(multiply_by_theta(entries, complement_keys).T).T
        return (multiply_by_theta(entries, support_keys) / multiplicities).T

    return solve_system


def _build_kronecker_solver(matrix: np.ndarray, i: np.ndarray, j: np.ndarray) -> _LinearSolver:
    """Return a solver for the symmetric Kronecker square of `matrix`, on the entries (i, j)."""
    require_memory(_BYTES_PER_HESSIAN_ENTRY * len(i) * (len(i) + len(matrix)), *_MEMORY_MESSAGE)
    rows_i = matrix[i]
    rows_j = matrix[j]
    kronecker = rows_i[:, i] * rows_j[:, j]
    kronecker += rows_i[:, j] * rows_j[:, i]
    upper_cholesky = compute_cholesky(kronecker).T

    def solve_system(right_hand_side: np.ndarray) -> np.ndarray:
        if len(right_hand_side) == 0:
            return right_hand_side
        return solve_with_cholesky(upper_cholesky, right_hand_side)

    return solve_system


def _minimize_in_orthant(
    solve_hessian: _LinearSolver, gradient: np.ndarray, values: np.ndarray, signs: np.ndarray
) -> np.ndarray:
    """Return the step from `values` toward a quadratic's minimum, within the orthant of `signs`.

    Each entry that reaches zero along the path is fixed there. A sign of 0 is no constraint.
    """
    position = values
    step = -solve_hessian(gradient)
    is_fixed = np.zeros(len(values), bool)
    downdates = np.empty((0, len(values)))  # its capacity doubles, so few pivots copy it
    rank = 0
    while True:
        (crossing_indices,) = ((values + step) * signs < 0).nonzero()
        if crossing_indices.size == 0:
            return step
        direction = values + step - position
        breakpoints = -position[crossing_indices] / direction[crossing_indices]
        first_breakpoint = breakpoints.min()
        position = position + first_breakpoint * direction
        blocking_indices = crossing_indices[breakpoints == first_breakpoint]
        new_rank = rank + len(blocking_indices)
        if new_rank > len(downdates):
            require_memory(2 * new_rank * values.nbytes, *_MEMORY_MESSAGE)
            downdates = np.vstack([downdates[:rank], np.empty((2 * new_rank - rank, len(values)))])

        # Fixing these entries subtracts a low-rank term from the inverse Hessian.
        unit_vectors = np.arange(len(values))[:, None] == blocking_indices
        inverse_rows = solve_hessian(unit_vectors).T
        inverse_rows -= np.dot(downdates[:rank, blocking_indices].T, downdates[:rank])
        inverse_cholesky = invert_matrix(compute_cholesky(inverse_rows[:, blocking_indices]))
        new_downdates = np.dot(inverse_cholesky, inverse_rows, out=downdates[rank:new_rank])
        step -= np.dot(inverse_cholesky @ (values + step)[blocking_indices], new_downdates)
        rank = new_rank
        is_fixed[blocking_indices] = True
        np.negative(values, out=step, where=is_fixed)


def _find_step_length(eigenvalues: np.ndarray, slope: float) -> float:
    """Backtrack until the objective decreases sufficiently, or return 0.

    `eigenvalues` are those of Θ⁻¹ · step, ascending. They give the change in the objective without
    cancellation error.
    """
    for step_length in _STEP_LENGTHS:
        scaled_eigenvalues = step_length * eigenvalues
        if scaled_eigenvalues[0] > -1:  # Θ stays positive definite
            curvature_term = np.sum(scaled_eigenvalues - np.log1p(scaled_eigenvalues))
            if curvature_term <= -_MAX_CURVATURE_FRACTION * step_length * slope:
                return float(step_length)
    return 0.0
