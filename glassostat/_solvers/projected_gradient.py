"""Projected quasi-Newton ascent on the dual W, for a block whose graph is dense.

A sweep costs p · degree² operations that wait for memory. An iteration here is one inversion of W
in single precision, whatever the graph. The denser that is, the fewer entries of W are
free, and the better conditioned is their Hessian.
"""

from __future__ import annotations

import math

import numpy as np

from .._kernels.projected_gradient import DualIterate, apply_projected_step, compute_secant_products
from .._linalg.dense import invert_by_blocks
from .._linalg.precision import Precision
from .._utils.memory import can_allocate
from .certificate import certify_solution
from .records import Block, Solution, SolverOptions

_MIN_SIZE = 200  # the sweeps of a smaller W stay in the cache
_MIN_DENSITY = 0.25  # the fraction of pairs that are edges, from which this is faster than sweeps
_MIN_TOL = 1e-10  # single precision may not reach a smaller gap per variable
_BYTES_PER_ENTRY = 64  # peak memory, including the solution and its certificate

_FIRST_STEP_LENGTH = 0.7  # relative to the diagonal Newton step
_GAP_PER_SQUARED_GRADIENT = 3.5  # a typical upper value; each failed certificate updates it
_GAP_MARGIN = 1.5  # on that update, since a certificate costs as much as several iterations
# Sweeps are faster on a problem whose squared gradient falls more slowly than this.
_PROGRESS_INTERVAL = 10
_MIN_PROGRESS_RATIO = 10


def compute_min_dense_degree(p: int, options: SolverOptions) -> float:
    """Return the mean degree above which to use `solve_dense_graph`; infinite if there is none."""
    is_usable = p >= _MIN_SIZE and options.tol >= _MIN_TOL and can_allocate(_BYTES_PER_ENTRY * p**2)
    return _MIN_DENSITY * p if is_usable else math.inf


def solve_dense_graph(
    block: Block, state: np.ndarray, predicted_step: np.ndarray | None, options: SolverOptions
) -> tuple[Solution, np.ndarray] | None:
    """Return a certified solution and its padded W, or None if W is indefinite or converges slowly.

    `state` is that of `initialize_dual_state`. The start is its W plus any `predicted_step`.
    """
    p = len(block.covariance)
    iterate = _build_initial_iterate(state, predicted_step, p)
    gap_factor = _GAP_PER_SQUARED_GRADIENT
    max_squared_norm = min_squared_norm = math.inf
    for n_iter in range(1, options.max_iter + 1):
        options.raise_if_cancelled()
        if n_iter % _PROGRESS_INTERVAL == 0:
            if not min_squared_norm < max_squared_norm:
                break
            max_squared_norm = min_squared_norm / _MIN_PROGRESS_RATIO
        if not _invert_dual(iterate):
            if not iterate.step.any():
                break
            iterate.step[:] /= 2
            iterate.dual[:] -= iterate.step
            continue

        if min_squared_norm == math.inf:  # the gradient before the predicted step is unknown
            iterate.step[:] = 0
        squared_norm, *products = compute_secant_products(iterate, p)
        min_squared_norm = min(min_squared_norm, squared_norm)
        if gap_factor * squared_norm <= options.tol * p:
            dual = np.where(np.tri(len(iterate.dual), dtype=bool), iterate.dual.T, iterate.dual)
            dual[p:] = 0
            solution = certify_solution(block, _extract_precision(iterate, p), dual, n_iter)
            if solution is None or not squared_norm:
                break
            if solution.is_within_tolerance(options.tol):
                return solution, dual
            gap_factor = _GAP_MARGIN * solution.duality_gap / squared_norm
        apply_projected_step(iterate, p, *_compute_step_weights(*products))
        iterate = iterate._replace(
            inverse=iterate.previous_inverse, previous_inverse=iterate.inverse
        )
    return None


def _build_initial_iterate(
    state: np.ndarray, predicted_step: np.ndarray | None, p: int
) -> DualIterate:
    padded_size = state.shape[1]
    dual, covariance, penalties = np.split(state, [padded_size, 2 * padded_size])
    dual = dual.copy()
    np.fill_diagonal(dual[p:, p:], 1)  # so that the padded matrix is invertible
    step, inverse, previous_inverse = np.zeros((3, *dual.shape), dual.dtype)
    inverse_diagonal = np.empty((1, padded_size), dual.dtype)
    iterate = DualIterate(
        covariance, penalties, dual, step, inverse, previous_inverse, inverse_diagonal
    )
    if predicted_step is not None:
        radii = penalties[:p]
        predicted = np.clip(
            dual[:p] + predicted_step[:p], covariance[:p] - radii, covariance[:p] + radii
        )
        step[:p] = predicted - dual[:p]
        dual[:p] = predicted
    return iterate


def _invert_dual(iterate: DualIterate) -> bool:
    """Overwrite the inverse and its diagonal, and return whether W is positive definite."""
    iterate.inverse[:] = iterate.dual
    try:
        invert_by_blocks(iterate.inverse)
    except np.linalg.LinAlgError:
        return False
    iterate.inverse_diagonal[0] = iterate.inverse.diagonal()
    return True


def _compute_step_weights(
    sg: float, sy: float, ydg: float, ydy: float
) -> tuple[float, float, float]:
    """Return the weights of Dg, Dy and s in the step of L-BFGS with a history of one step."""
    if not (sy > 0 and ydy > 0):
        return _FIRST_STEP_LENGTH, 0.0, 0.0
    scale = sy / ydy
    return scale, -sg / ydy, 2 * sg / sy - ydg / ydy


def _extract_precision(iterate: DualIterate, p: int) -> Precision:
    """Return W⁻¹, with zeros at the free entries of W."""
    inverse = iterate.inverse[:p, :p]
    bounds = iterate.covariance[:p, :p] + np.copysign(iterate.penalties[:p, :p], inverse)
    upper = np.triu(inverse * (iterate.dual[:p, :p] == bounds), 1)
    matrix = upper + upper.T
    indices = np.flatnonzero(matrix != 0)
    rows, columns = np.divmod(indices, p)
    return Precision(
        inverse.diagonal().astype(float), rows, columns, matrix.take(indices).astype(float)
    )
