"""Independent solvers that check the native one: cvxpy's log-det cone program and R's glasso."""

import warnings
from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from .._kernels.coupling import FUSED_COUPLING, GROUP_COUPLING
from .._kernels.joint import JointProgram
from .._linalg.guarded import compute_pseudoinverse
from .._linalg.precision import Precision
from .._utils.embedded_r import call_r, import_robjects
from .._utils.errors import TooLargeError
from .._utils.language import select_wording
from .._utils.memory import require_matrix_memory
from .ascent import DualAscent, WarmStart
from .certificate import repair_and_certify
from .native import find_feasible_start
from .records import Block, Solution, SolverOptions

_MAX_CVXPY_SIZE = 200  # connected variables; cvxpy's semidefinite cone has 4p² entries
_CVXPY_BYTES_PER_ENTRY = 6000  # peak memory of compiling and solving, per matrix variable
_SCS_ITERATIONS_PER_SWEEP = 20  # scales `max_iter`: an SCS iteration does far less than a sweep
_MAX_GLASSO_PENALTY = 1e10  # the finite value that glasso receives for an infinite penalty

# The solvers' own tolerances, which are tried in turn until the duality gap is small enough.
_SCS_TOLS = (1e-9, 1e-11, 1e-13)
_GLASSO_TOLS = (1e-7, 1e-10, 1e-13)

_GLASSO_R_FUNCTION = """function(s, rho, w, p, thr, maxit) {
  fit <- suppressWarnings(glasso::glasso(
    matrix(s, p), matrix(rho, p), thr = thr, maxit = maxit, penalize.diagonal = FALSE,
    start = "warm", w.init = matrix(w, p), wi.init = diag(p)
  ))
  c(fit$niter, fit$wi)
}"""


def solve_with_cvxpy(
    block: Block, options: SolverOptions, warm_start: WarmStart | None
) -> tuple[Solution, None]:
    """Solve with SCS at decreasing tolerances until certified. `warm_start` is ignored."""
    import cvxpy as cp

    p = len(block.covariance)
    _validate_cvxpy_size(p)
    find_feasible_start(block, options)  # raises if no optimum exists
    theta = cp.Variable((p, p), symmetric=True)
    penalty_term, constraints = _build_lasso_term(theta, block.expand_penalties())
    objective = _build_loss_term(theta, block.covariance) + penalty_term
    for n_iter in _iter_scs_solves(objective, constraints, options):
        solution = sparsify_and_certify(block, theta.value, n_iter)
        if solution.is_within_tolerance(options.tol):
            break
    return solution, None


def iter_cvxpy_factor_solutions(
    block: Block, trace_penalties: np.ndarray, options: SolverOptions
) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """Yield Θ, the low-rank term L and the iteration count, at decreasing tolerances."""
    import cvxpy as cp

    p = len(trace_penalties)
    _validate_cvxpy_size(p, matrix_count=2)
    theta = cp.Variable((p, p), symmetric=True)
    low_rank = cp.Variable((p, p), PSD=True)
    penalty_term, constraints = _build_lasso_term(theta, block.expand_penalties())
    loss_term = _build_loss_term(theta - low_rank, block.covariance)
    objective = loss_term + penalty_term + trace_penalties @ cp.diag(low_rank)
    for n_iter in _iter_scs_solves(objective, constraints, options):
        yield np.array(theta.value), np.array(low_rank.value), n_iter


def iter_cvxpy_joint_solutions(
    program: JointProgram, options: SolverOptions
) -> Iterator[tuple[np.ndarray, int]]:
    """Yield Θ, shape (group_count, p, p), and the iteration count, at decreasing tolerances."""
    import cvxpy as cp

    p = len(program.penalties)
    _validate_cvxpy_size(p, len(program.weights))
    thetas = [cp.Variable((p, p), symmetric=True) for _ in program.weights]
    terms = []
    constraints = []
    for theta, covariance, weight in zip(thetas, program.covariances, program.weights, strict=True):
        penalties = Block(covariance, program.penalties).expand_penalties()
        penalty_term, group_constraints = _build_lasso_term(theta, penalties)
        terms.append(weight * _build_loss_term(theta, covariance) + penalty_term)
        constraints += group_constraints

    upper_indices = np.triu_indices(p, 1)
    group_entries = [theta[upper_indices] for theta in thetas]
    similarities = 2 * program.similarities[upper_indices]  # each pair is in both triangles
    if p > 1 and program.coupling == GROUP_COUPLING:
        terms.append(similarities @ cp.norm(cp.vstack(group_entries), axis=0))
    elif p > 1:
        is_fused = program.coupling == FUSED_COUPLING
        coupled_groups = combinations(group_entries, 2) if is_fused else pairwise(group_entries)
        terms += [similarities @ cp.abs(first - second) for first, second in coupled_groups]
    for n_iter in _iter_scs_solves(sum(terms), constraints, options):
        yield np.array([theta.value for theta in thetas]), n_iter


def _validate_cvxpy_size(p: int, matrix_count: int = 1) -> None:
    if p > _MAX_CVXPY_SIZE:
        remedy = select_wording(
            python='Use a larger penalty, or solver="r" as the reference.',
            r="Use a larger penalty.",
        )
        raise TooLargeError(
            f"The cvxpy solver accepts at most {_MAX_CVXPY_SIZE} connected variables, but this "
            f"problem has {p:,}. {remedy}"
        )
    require_matrix_memory(p, _CVXPY_BYTES_PER_ENTRY * matrix_count, "The cvxpy program")


def _build_loss_term(theta: Any, covariance: np.ndarray) -> Any:
    """Return the cvxpy expression for tr(SΘ) − logdet Θ."""
    import cvxpy as cp

    return cp.sum(cp.multiply(covariance, theta)) - cp.log_det(theta)


def _build_lasso_term(theta: Any, penalties: np.ndarray) -> tuple[Any, list[Any]]:
    """Return the expression for the finite penalties, and Θ_ij = 0 constraints for the others."""
    import cvxpy as cp

    is_forbidden = np.isinf(penalties)
    constraints = [theta[np.triu(is_forbidden)] == 0] if is_forbidden.any() else []
    finite_penalties = np.where(is_forbidden, 0, penalties)
    return cp.sum(cp.multiply(finite_penalties, cp.abs(theta))), constraints


def _iter_scs_solves(
    objective: Any, constraints: list[Any], options: SolverOptions
) -> Iterator[int]:
    """Minimise with SCS at each tolerance in turn, and yield the cumulative iteration count."""
    import cvxpy as cp

    program = cp.Problem(cp.Minimize(objective), constraints)
    n_iter = 0
    max_iter = _SCS_ITERATIONS_PER_SWEEP * options.max_iter
    for scs_tol in _SCS_TOLS:
        with warnings.catch_warnings():  # the duality gap measures the accuracy instead
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            program.solve(solver=cp.SCS, eps=scs_tol, max_iters=max_iter - n_iter, warm_start=True)
        n_iter += program.solver_stats.num_iters or 0
        yield n_iter
        if n_iter >= max_iter:
            return


def solve_with_r(
    block: Block, options: SolverOptions, warm_start: WarmStart | None
) -> tuple[Solution, None]:
    """Solve with R's glasso at decreasing tolerances until certified. `warm_start` is ignored."""
    if not call_r('function() nzchar(system.file(package = "glasso"))')[0]:
        raise ImportError(
            'The R package glasso is not installed. Run install.packages("glasso") in R.'
        )
    p = len(block.covariance)
    # glasso does not terminate unless its initial W is positive definite.
    initial_dual = DualAscent(block, np.float64, find_feasible_start(block, options)).dual[:p, :p]
    penalties = np.minimum(block.expand_penalties(), _MAX_GLASSO_PENALTY)
    r_covariance, r_penalties, r_dual = (
        import_robjects().FloatVector(matrix.ravel())
        for matrix in (block.covariance, penalties, initial_dual)
    )
    for glasso_tol in _GLASSO_TOLS:
        output = np.array(
            call_r(
                _GLASSO_R_FUNCTION,
                r_covariance,
                r_penalties,
                r_dual,
                p,
                glasso_tol,
                options.max_iter,
            )
        )
        n_iter = int(output[0])
        theta = output[1:].reshape(p, p)
        solution = sparsify_and_certify(block, theta, n_iter)
        if solution.is_within_tolerance(options.tol) or n_iter >= options.max_iter:
            break
    return solution, None


def sparsify_and_certify(block: Block, theta: Any, n_iter: int) -> Solution:
    """Zero the entries of a dense Θ that one proximal step would zero, and certify the result.

    A `theta` that is None or invalid, because its solver failed, is replaced by the identity.
    """
    if theta is None or not np.isfinite(theta).all() or theta.diagonal().min() <= 0:
        theta = np.eye(len(block.covariance))
    theta = (theta + theta.T) / 2
    dual = compute_pseudoinverse(theta, hermitian=True)
    dual = (dual + dual.T) / 2
    step_lengths = 1 / np.outer(dual.diagonal(), dual.diagonal())
    is_nonzero = (
        np.abs(theta + step_lengths * (dual - block.covariance))
        > step_lengths * block.expand_penalties()
    )
    is_nonzero &= np.isfinite(block.expand_penalties())
    np.fill_diagonal(is_nonzero, True)
    return repair_and_certify(block, Precision.from_dense(theta * is_nonzero), dual, n_iter)
