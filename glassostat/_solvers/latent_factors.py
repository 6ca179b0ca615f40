"""A sparse Θ conditional on hidden factors, whose loadings Λ make the covariance Θ⁻¹ + ΛΛᵀ.

Given Θ, the optimal Λ comes from an eigendecomposition. Given Λ, Θ is the graphical lasso solution
for S − ΛΛᵀ. The convex problem and the refit with a fixed graph and rank both alternate between
these two steps. ΛΛᵀ is called the common covariance.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from .._linalg.dense import compute_logdet, invert_positive_definite
from .._linalg.guarded import compute_eigenvalues, compute_gram_matrix, compute_product_eigenpairs
from .._linalg.precision import Precision
from .._utils.errors import NoSolutionError
from .._utils.memory import require_memory
from .._utils.parallel import track_progress
from .anderson import iterate_with_extrapolation
from .ascent import WarmStart
from .native import solve_native
from .problem import Problem
from .records import Block, Solution, SolverOptions
from .reference import iter_cvxpy_factor_solutions, solve_with_cvxpy, sparsify_and_certify

_BYTES_PER_ENTRY = 260  # peak memory per entry of S

# The tolerance of the inner solver for Θ decreases with the progress of the alternation.
_INITIAL_INNER_TOL = 1e-5
_INNER_TOL_FRACTION = 1e-4  # of the last iteration's estimated gap per variable
_MIN_INNER_TOL = 1e-19

_LOSS_TOL = 1e-12  # the increase of the objective, per variable, that is attributed to rounding
_INITIAL_SCALES = (1, 0.5, 0)  # of ΛΛᵀ, tried in turn, since S − ΛΛᵀ may have no solution
_MAX_REFIT_ITER = 300  # a dozen are typical; more only approach a residual variance of 0 slowly

# The conjugate gradient solver that corrects the dual point.
_MAX_CORRECTION_ITER = 200
_CORRECTION_TOL = 1e-5
_CORRECTION_RIDGE = 1e-9  # with too few free entries, no exact correction exists


def solve_with_factors(
    problem: Problem, penalty: float, hidden_penalty: float, options: SolverOptions
) -> Solution:
    """Minimise tr S(Θ − L) − logdet(Θ − L) + penalty·‖Θ‖₁ + hidden_penalty·tr L, for L ⪰ 0."""
    block = _build_full_block(problem, penalty)
    p = problem.size
    weight_factors = problem.weights.factors
    # The penalty on each diagonal entry of L.
    trace_penalties = hidden_penalty * (np.ones(p) if weight_factors is None else weight_factors**2)
    if problem.weights.penalize_diagonal:
        diagonal_penalties = problem.compute_diagonal_penalties(penalty)
        block = block._replace(covariance=block.covariance + np.diag(diagonal_penalties))
        trace_penalties = trace_penalties + diagonal_penalties
    if options.name == "cd":
        initial_loadings = compute_optimal_loadings(
            block.covariance - np.diag(trace_penalties), np.diag(1 / block.covariance.diagonal())
        )
        candidates = _iter_alternating_solutions(
            block, trace_penalties, initial_loadings, None, options
        )
    else:
        candidates = _iter_cvxpy_solutions(block, trace_penalties, options)

    # A candidate's `duality_gap` is only an estimate: the improvement in its last iteration.
    target_gap = options.tol * p
    for candidate in candidates:
        if candidate.duality_gap <= target_gap:
            solution = _certify_factor_solution(block, trace_penalties, candidate)
            if solution.is_within_tolerance(options.tol):
                break
            target_gap = candidate.duality_gap / 2
    else:
        solution = _certify_factor_solution(block, trace_penalties, candidate)
    trace = problem.correlation.to_dense().ravel() @ solution.compute_observed_precision().ravel()
    return solution._replace(trace=trace, penalty_term=solution.objective + solution.logdet - trace)


def refit_with_factors(
    problem: Problem, graph: Precision, loadings: np.ndarray, options: SolverOptions, ridge: float
) -> Solution:
    """Find a local maximum of the likelihood, from `loadings`, with Θ zero outside `graph`.

    The problem is not convex. `duality_gap` bounds the improvement from changing only Θ, or only
    the loadings.
    """
    covariance = _build_full_block(problem, 0).covariance
    p = problem.size
    penalties = np.full((p, p), np.inf)
    penalties[graph.rows, graph.columns] = 0
    block = Block((1 - ridge) * covariance + ridge * np.eye(p), penalties)
    initial_loadings = loadings * math.sqrt(1 - ridge)
    rank = loadings.shape[1]
    for solution in _iter_alternating_solutions(
        block, np.zeros(p), initial_loadings, rank, options
    ):
        if solution.is_within_tolerance(options.tol):
            break
    return solution


def compute_optimal_loadings(
    covariance: np.ndarray, theta: np.ndarray, rank: int | None = None
) -> np.ndarray:
    """Return the optimal loadings given Θ, shape (p, rank), in order of decreasing eigenvalue.

    If `rank` is None, every factor that improves the objective is included.
    """
    p = len(theta)
    subset = (
        {"subset_by_value": (1, np.inf)} if rank is None else {"subset_by_index": (p - rank, p - 1)}
    )
    eigenvalues, eigenvectors = compute_product_eigenpairs(covariance, theta, **subset)
    loadings = (eigenvectors * np.sqrt(np.maximum(eigenvalues - 1, 0)))[:, ::-1]
    return loadings * np.where(loadings.sum(axis=0) < 0, -1, 1)


def require_factor_memory(p: int) -> None:
    """Raise TooLargeError unless hidden factors can be fitted to p variables."""
    operation = f"Fitting hidden factors to {p:,} variables"
    require_memory(_BYTES_PER_ENTRY * p * p, operation, "Use fewer columns.")


def _build_full_block(problem: Problem, penalty: float) -> Block:
    """Return the block of all variables, or raise TooLargeError if memory is insufficient."""
    require_factor_memory(problem.size)
    return problem.build_block(np.arange(problem.size), penalty)


def _iter_alternating_solutions(
    block: Block,
    trace_penalties: np.ndarray,
    initial_loadings: np.ndarray,
    rank: int | None,
    options: SolverOptions,
) -> Iterator[Solution]:
    """Yield the iterates of alternating minimisation, with Anderson acceleration of ΛΛᵀ."""
    p = len(trace_penalties)
    solve_block = solve_native if options.name == "cd" else solve_with_cvxpy
    inner_tol = _INITIAL_INNER_TOL if options.name == "cd" else options.tol / 2
    warm_start: WarmStart | None = None
    previous_common_covariance = np.zeros((p, p))
    solution: Solution

    def apply_step(common_covariance: np.ndarray) -> tuple[np.ndarray, float]:
        """Update `solution` by solving for Θ and then Λ, and return its ΛΛᵀ and its objective."""
        nonlocal warm_start, previous_common_covariance, solution
        if warm_start is not None and warm_start.dual is not None:
            warm_start.dual[:p, :p] += previous_common_covariance - common_covariance
        residual_covariance = block.covariance - common_covariance
        previous_common_covariance = common_covariance
        shifted_warm_start = warm_start
        warm_start = None  # if this step fails, the next one has a cold start
        if residual_covariance.diagonal().min() <= 0:
            raise np.linalg.LinAlgError("A residual variance is not positive.")
        try:
            conditional_solution, warm_start = solve_block(
                block._replace(covariance=residual_covariance),
                options._replace(tol=inner_tol),
                shifted_warm_start,
            )
        except NoSolutionError as error:
            raise np.linalg.LinAlgError(error) from None
        solution = _attach_optimal_loadings(
            block, trace_penalties, conditional_solution, common_covariance, rank
        )
        assert solution.loadings is not None
        return compute_gram_matrix(solution.loadings.T), solution.objective

    max_iter = options.max_iter if rank is None else min(options.max_iter, _MAX_REFIT_ITER)
    for scale in _INITIAL_SCALES:
        try:
            iterates = iterate_with_extrapolation(
                apply_step, scale * initial_loadings @ initial_loadings.T, _LOSS_TOL * p
            )
            for n_iter, _ in zip(
                range(1, max_iter + 1), track_progress(iterates, "Factors"), strict=False
            ):
                target_tol = _INNER_TOL_FRACTION * solution.duality_gap / p
                inner_tol = min(inner_tol, max(target_tol, _MIN_INNER_TOL))
                yield solution._replace(n_iter=n_iter)
            return
        except np.linalg.LinAlgError as error:
            error_message = str(error)
    raise NoSolutionError(error_message)


def _attach_optimal_loadings(
    block: Block,
    trace_penalties: np.ndarray,
    conditional_solution: Solution,
    common_covariance: np.ndarray,
    rank: int | None,
) -> Solution:
    """Extend the solution for S − `common_covariance` with the loadings that are optimal for it.

    The duality gap increases by tr(E²) / 2, where E = Θ(ΛΛᵀ − common_covariance).
    """
    theta = conditional_solution.precision.to_dense()
    loadings = compute_optimal_loadings(block.covariance - np.diag(trace_penalties), theta, rank)
    solution = conditional_solution._replace(loadings=loadings)
    observed_precision = solution.compute_observed_precision()
    factor_precisions = 1 + np.einsum("ij,ij->j", loadings, theta @ loadings)
    residual = solution.precision.to_sparse() @ (
        compute_gram_matrix(loadings.T) - common_covariance
    )
    low_rank_penalty = float(trace_penalties @ (theta - observed_precision).diagonal())
    return solution._replace(
        logdet=solution.logdet - float(np.log(factor_precisions).sum()),
        trace=float(np.vdot(block.covariance, observed_precision)),
        penalty_term=solution.penalty_term + low_rank_penalty,
        duality_gap=solution.duality_gap + float(np.einsum("ij,ji->", residual, residual)) / 2,
    )


def _iter_cvxpy_solutions(
    block: Block, trace_penalties: np.ndarray, options: SolverOptions
) -> Iterator[Solution]:
    """Yield cvxpy's solutions at decreasing tolerances, with exact zeros and with loadings."""
    for theta, low_rank, n_iter in iter_cvxpy_factor_solutions(block, trace_penalties, options):
        observed_covariance = invert_positive_definite(theta - low_rank)
        common_covariance = observed_covariance - invert_positive_definite(theta)
        residual_block = block._replace(covariance=block.covariance - common_covariance)
        conditional_solution = sparsify_and_certify(residual_block, theta, n_iter)
        yield _attach_optimal_loadings(
            block, trace_penalties, conditional_solution, common_covariance, None
        )


def _certify_factor_solution(
    block: Block, trace_penalties: np.ndarray, solution: Solution
) -> Solution:
    """Return `solution` with its duality gap in the convex problem.

    A feasible W is within the penalties of S, and has W − S + diag(trace_penalties) ⪰ 0. At the
    optimum, that matrix is zero on the range of L. Enforcing this, through the entries of W that
    are not at their bounds, makes the gap second order in the error.
    """
    theta = solution.precision.to_dense()
    penalties = block.expand_penalties()
    p = len(trace_penalties)
    # `dual_offset` is W − S.
    dual_offset = invert_positive_definite(solution.compute_observed_precision()) - block.covariance
    dual_offset = np.clip(dual_offset, -penalties, penalties)
    is_nonzero = theta != 0
    dual_offset[is_nonzero] = penalties[is_nonzero] * np.sign(theta[is_nonzero])
    assert solution.loadings is not None
    if solution.loadings.size:
        range_basis, _ = np.linalg.qr(theta @ solution.loadings)
        is_free = np.abs(dual_offset) < penalties
        target_product = -(dual_offset + np.diag(trace_penalties)) @ range_basis
        dual_offset += _compute_min_norm_correction(is_free, range_basis, target_product)
        dual_offset = np.clip(dual_offset, -penalties, penalties)
    # Dividing W − S by `divisor` satisfies the semidefinite constraint.
    eigenvalues = compute_eigenvalues(
        dual_offset / np.sqrt(np.outer(trace_penalties, trace_penalties))
    )
    divisor = max(-eigenvalues[0], 1)
    duality_gap = solution.objective - compute_logdet(block.covariance + dual_offset / divisor) - p
    duality_gap = math.inf if math.isnan(duality_gap) else max(duality_gap, 0.0)
    return solution._replace(duality_gap=duality_gap)


def _compute_min_norm_correction(
    is_free: np.ndarray, basis: np.ndarray, target_product: np.ndarray
) -> np.ndarray:
    """Return the minimum-norm symmetric C, zero outside `is_free`, with C · basis = target_product.

    `is_free` has shape (p, p), and `basis` and `target_product` have shape (p, rank).
    """
    from scipy.sparse.linalg import LinearOperator, cg

    def build_correction(multipliers: np.ndarray) -> np.ndarray:
        product = multipliers.reshape(basis.shape) @ basis.T
        return is_free * (product + product.T)

    def apply_operator(multipliers: np.ndarray) -> np.ndarray:
        return (build_correction(multipliers) @ basis).ravel() + _CORRECTION_RIDGE * multipliers

    operator = LinearOperator((basis.size, basis.size), apply_operator, dtype=float)
    multipliers, _ = cg(
        operator, target_product.ravel(), rtol=_CORRECTION_TOL, maxiter=_MAX_CORRECTION_ITER
    )
    return build_correction(multipliers)
