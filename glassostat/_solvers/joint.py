"""The joint graphical lasso of several groups: its exact block split, solver and certificate."""

from __future__ import annotations

import math
import sys
from typing import NamedTuple

import numpy as np

from .._kernels.coupling import (
    CHAIN_COUPLING,
    FUSED_COUPLING,
    GROUP_COUPLING,
    apply_prox_to_columns,
)
from .._kernels.joint import JointProgram, sweep_joint_columns
from .._linalg.dense import compute_logdet
from .._linalg.guarded import invert_matrix
from .._linalg.precision import Precision
from .._utils.errors import NoSolutionError
from .problem import MAX_BATCH_SIZE, batch_components
from .records import SolverOptions
from .reference import iter_cvxpy_joint_solutions

COUPLINGS = {"group": GROUP_COUPLING, "fused": FUSED_COUPLING, "chain": CHAIN_COUPLING}
BYTES_PER_ENTRY = 100
"""Peak memory per entry of each group's matrix."""

_MIN_INITIAL_SHRINKAGE = 1e-3  # of S toward its diagonal, even if W is then infeasible
_MAX_INFEASIBLE_SWEEPS = 300  # with no feasible, positive definite W by then, no optimum is assumed
_UNBOUNDED_THRESHOLD = 1e9  # Θ's diagonal reaches this only if the objective is unbounded
_SINGULAR_THRESHOLD = 1e-9  # a smaller eigenvalue of W, on a unit diagonal, can be rounding error
_ENTRY_BATCH_SIZE = 2**17  # entries of W per kernel call; Ctrl-C is handled between calls
_INITIAL_STEP_SIZE = 0.1  # stands in for the previous step size in the first sweep
_MIN_COLUMN_TOL = 1e-26  # a smaller squared change is rounding error
_MAX_FAST_SWEEPS = 200  # after these, the solver restarts with the conservative settings
_WARMUP_SWEEP_COUNT = 4  # after these, an increasing step size indicates divergence


class SweepSettings(NamedTuple):
    """The settings that trade the speed of a sweep for its stability."""

    relaxation: float  # the over-relaxation factor
    column_tol_fraction: float  # a column's tolerance, relative to the last sweep's step size
    max_passes: int  # of coordinate descent on one column


# Over-relaxation saves a third of the sweeps. With it, or with a loose column tolerance, the sweeps
# can diverge.
_FAST_SETTINGS = SweepSettings(relaxation=1.3, column_tol_fraction=1e-2, max_passes=100)
_CONSERVATIVE_SETTINGS = SweepSettings(relaxation=1.0, column_tol_fraction=1e-7, max_passes=5000)


class JointSolution(NamedTuple):
    """Each group's Θ, shape (group_count, p, p), with objective − optimum ≤ duality_gap."""

    precisions: np.ndarray
    objective: float
    duality_gap: float
    n_iter: int


def solve_jointly(program: JointProgram, options: SolverOptions) -> JointSolution:
    """Solve until the duality gap is at most tol · p times the smallest group weight."""
    if _has_unpenalized_null_direction(program):
        raise _build_no_solution_error()
    group_count, p, _ = program.covariances.shape
    variances = program.covariances.diagonal(axis1=1, axis2=2)
    precisions = np.zeros((group_count, p, p))
    precisions[:, range(p), range(p)] = 1 / variances
    is_isolated = np.ones(p, bool)
    solve_block = _solve_with_sweeps if options.name == "cd" else _solve_with_cvxpy
    block_options = options._replace(tol=options.tol * program.weights.min())
    objective = 0.0
    duality_gap = 0.0
    n_iter = 0
    for variable_indices in _split_into_blocks(program):
        rows = variable_indices[:, None]
        block = program._replace(
            covariances=np.ascontiguousarray(program.covariances[:, rows, variable_indices]),
            penalties=np.ascontiguousarray(program.penalties[rows, variable_indices]),
            similarities=np.ascontiguousarray(program.similarities[rows, variable_indices]),
        )
        solution = solve_block(block, block_options)
        precisions[:, rows, variable_indices] = solution.precisions
        is_isolated[variable_indices] = False
        objective += solution.objective
        duality_gap += solution.duality_gap
        n_iter = max(n_iter, solution.n_iter)
    objective += program.weights @ np.sum(1 + np.log(variances[:, is_isolated]), axis=1)
    return JointSolution(precisions, float(objective), duality_gap, n_iter)


def _has_unpenalized_null_direction(program: JointProgram) -> bool:
    """Return whether the penalty is 0 and Θ can grow freely along a null vector of S.

    A fusion penalty does not change if all groups grow along a null vector that they share.
    """
    if program.penalties.any():
        return False
    if not program.similarities.any():
        return not _is_nonsingular(program.covariances)
    summed_covariance = program.covariances.sum(axis=0, keepdims=True)
    return program.coupling != GROUP_COUPLING and not _is_nonsingular(summed_covariance)


def _split_into_blocks(program: JointProgram) -> list[np.ndarray]:
    """Return the variable indices of each independent block.

    Two variables are connected if the proximal operator does not map their weighted covariances
    to zero. This screening rule is exact.
    """
    p = len(program.penalties)
    if p <= MAX_BATCH_SIZE:
        return [np.arange(p)]
    thresholded = _compute_proximal_points(
        program, program.weights[:, None, None] * program.covariances
    )
    graph = Precision.from_dense(np.abs(thresholded).max(axis=0))
    return batch_components(graph.label_components())


def _compute_proximal_points(program: JointProgram, points: np.ndarray) -> np.ndarray:
    """Apply the penalty's proximal operator to a copy of `points`, shape (group_count, p, p)."""
    flat_points = points.reshape(len(points), -1).copy()
    apply_prox_to_columns(
        program.coupling, program.penalties.ravel(), program.similarities.ravel(), flat_points
    )
    return flat_points.reshape(points.shape)


def _solve_with_cvxpy(program: JointProgram, options: SolverOptions) -> JointSolution:
    if not _is_nonsingular(_shrink_covariances(program, 0)):
        # This raises if no optimum exists, where SCS would run until its iteration limit.
        _solve_with_sweeps(program, SolverOptions(max_iter=_MAX_INFEASIBLE_SWEEPS))
    for theta, n_iter in iter_cvxpy_joint_solutions(program, options):
        solution = _certify_joint_solution(program, theta, invert_matrix(theta), n_iter)
        if solution.duality_gap <= options.tol * len(program.penalties):
            break
    return solution


def _solve_with_sweeps(
    program: JointProgram, options: SolverOptions, settings: SweepSettings = _FAST_SETTINGS
) -> JointSolution:
    """Solve one block column by column, and restart conservatively if the fast sweeps diverge."""
    p = len(program.penalties)
    dual = _shrink_covariances(program, _MIN_INITIAL_SHRINKAGE)
    theta = np.eye(p) / dual.diagonal(axis1=1, axis2=2)[:, None]
    column_tol = settings.column_tol_fraction * _INITIAL_STEP_SIZE
    previous_step_size = math.nan
    target_gap = options.tol
    batch_size = max(_ENTRY_BATCH_SIZE // (p * len(dual)), 1)
    for n_iter in range(1, options.max_iter + 1):
        column_limits = (max(column_tol, _MIN_COLUMN_TOL), settings.max_passes)
        relaxation = settings.relaxation if n_iter > 1 else 1.0
        squared_step = sum(
            sweep_joint_columns(
                program, dual, theta, column_limits, relaxation, start, min(start + batch_size, p)
            )
            for start in range(0, p, batch_size)
        )
        step_size = squared_step / p

        is_bounded = theta.max() < _UNBOUNDED_THRESHOLD
        is_diverging = n_iter > _WARMUP_SWEEP_COUNT and step_size > previous_step_size
        if settings is _FAST_SETTINGS and (
            not is_bounded or is_diverging or n_iter > _MAX_FAST_SWEEPS
        ):
            return _solve_with_sweeps(program, options, _CONSERVATIVE_SETTINGS)
        if not is_bounded:
            raise _build_no_solution_error()
        if n_iter == _MAX_INFEASIBLE_SWEEPS:
            _require_optimum(program, theta, dual)

        # The predicted gap per variable is the step size times its rate of decrease.
        if step_size == 0 or step_size * min(step_size / previous_step_size, 1) <= target_gap:
            solution = _certify_joint_solution(program, theta, dual, n_iter)
            if solution.duality_gap <= options.tol * p:
                return solution
            if step_size == 0:
                _require_optimum(program, theta, dual)
                return solution
            target_gap /= 2
        column_tol = min(column_tol, settings.column_tol_fraction * step_size)
        previous_step_size = step_size
    return _certify_joint_solution(program, theta, dual, options.max_iter)


def _shrink_covariances(program: JointProgram, min_shrinkage: float) -> np.ndarray:
    """Shrink each group's S toward its diagonal, as far as its penalties allow.

    The result is a feasible W, unless `min_shrinkage` forces a group further.
    """
    is_off_diagonal = ~np.eye(len(program.penalties), dtype=bool)
    bounds = program.penalties
    if program.coupling == GROUP_COUPLING:
        bounds = bounds + program.similarities / math.sqrt(len(program.weights))
    dual = program.covariances.copy()
    for matrix, weight in zip(dual, program.weights, strict=True):
        is_limiting = is_off_diagonal & (matrix != 0)
        max_shrinkage = np.min(
            bounds[is_limiting] / np.abs(weight * matrix[is_limiting]), initial=1
        )
        matrix[is_off_diagonal] *= 1 - max(max_shrinkage, min_shrinkage)
    return dual


def _require_optimum(program: JointProgram, theta: np.ndarray, dual: np.ndarray) -> None:
    """Raise NoSolutionError unless the iterate or the shrunk S gives a feasible, nonsingular W."""
    _, projected_dual = _take_proximal_step(program, theta, dual)
    if not any(map(_is_nonsingular, (projected_dual, _shrink_covariances(program, 0)))):
        raise _build_no_solution_error()


def _is_nonsingular(matrices: np.ndarray) -> bool:
    """Return whether every group's matrix is positive definite by more than rounding error."""
    shift = 1 - _SINGULAR_THRESHOLD * np.eye(matrices.shape[1])
    return not np.isnan(_compute_logdets(matrices * shift)).any()


def _take_proximal_step(
    program: JointProgram, theta: np.ndarray, dual: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a Θ with exact zeros and ties, and a feasible W that is complementary to it."""
    covariances = program.covariances
    weights = program.weights[:, None, None]
    p = len(program.penalties)
    diagonals = theta.diagonal(axis1=1, axis2=2)
    inverse_diagonal = 1 / diagonals.mean(axis=0)
    curvatures = np.outer(inverse_diagonal, inverse_diagonal) * weights.min()
    points = weights * (dual - covariances) + curvatures * theta
    points = (points + points.transpose(0, 2, 1)) / 2
    proximal_points = _compute_proximal_points(program, points)
    feasible_dual = covariances + (points - proximal_points) / weights
    feasible_dual[:, range(p), range(p)] = covariances.diagonal(axis1=1, axis2=2)
    precisions = proximal_points / curvatures
    precisions[:, range(p), range(p)] = diagonals
    return precisions, feasible_dual


def _certify_joint_solution(
    program: JointProgram, theta: np.ndarray, dual: np.ndarray, n_iter: int
) -> JointSolution:
    """Return the Θ of one proximal step, with its duality gap.

    Θ and W are complementary, so the penalty at Θ is Σ w_k tr((W_k − S_k)·Θ_k), and the duality
    gap is Σ w_k (tr W_kΘ_k − logdet W_kΘ_k − p).
    """
    p = len(program.penalties)
    precisions, feasible_dual = _take_proximal_step(program, theta, dual)
    logdets = _compute_logdets(precisions)
    while np.isnan(logdets).any():
        # Far from the optimum, Θ can be indefinite. Halving its edges keeps it complementary to W.
        precisions *= (1 + np.eye(p)) / 2
        logdets = _compute_logdets(precisions)
    objectives = np.einsum("kij,kij->k", feasible_dual, precisions) - logdets
    duality_gap = program.weights @ (objectives - _compute_logdets(feasible_dual) - p)
    # The gap is a difference of terms of size p, so rounding hides any smaller one.
    resolution = p * sys.float_info.epsilon
    duality_gap = math.inf if math.isnan(duality_gap) else max(float(duality_gap), resolution)
    return JointSolution(precisions, float(program.weights @ objectives), duality_gap, n_iter)


def _compute_logdets(matrices: np.ndarray) -> np.ndarray:
    return np.array([compute_logdet(matrix) for matrix in matrices])


def _build_no_solution_error() -> NoSolutionError:
    return NoSolutionError(
        "No optimum exists: a group's covariance matrix is singular, and too many pairs have a "
        "zero or near-zero penalty. Use a larger penalty."
    )
