"""The native solver of one dense block: fast dual ascent, with a conservative fallback."""

import numpy as np

from .._linalg.dense import invert_positive_definite
from .._linalg.guarded import compute_eigenvalues
from .._linalg.precision import Precision
from .._utils.errors import NoSolutionError
from .._utils.language import select_wording
from .ascent import DualAscent, WarmStart
from .certificate import certify_solution
from .newton import refine_with_newton
from .records import Block, Solution, SolverOptions

_SINGULAR_THRESHOLD = 1e-9  # a smaller eigenvalue can be rounding error
_INDEFINITE_THRESHOLD = -1e-7  # a smaller eigenvalue of S is reported as negative
MAX_PRECISION_DIAGONAL = 1e3 / _SINGULAR_THRESHOLD  # a larger entry means that W is singular

# The search for a feasible start, which adds a ridge to S and then reduces it.
_INITIAL_MIN_EIGENVALUE = 0.1  # of W, with the first ridge
_RIDGE_REDUCTION_FRACTION = 0.9  # of W's smallest eigenvalue, in each reduction
_RIDGE_REMOVAL_THRESHOLD = 1.1  # the ratio of that eigenvalue to a ridge that can be removed
_MAX_RIDGE_REDUCTIONS = 200  # far more than are needed to reach _SINGULAR_THRESHOLD
_RIDGE_ASCENT_TOL = 1e-4  # each ascent needs only to increase that eigenvalue, not to converge
_MAX_SWEEPS_PER_RIDGE = 8


def solve_native(
    block: Block, options: SolverOptions, warm_start: WarmStart | None
) -> tuple[Solution, WarmStart | None]:
    """Return the solution, and the warm start for the next penalty.

    Single precision suffices for most problems, and double precision continues where it fails.
    Neither guarantees that W stays positive definite, which is safe because every solution is
    certified. If both fail, a conservative ascent restarts from a verified feasible point.
    """
    # One pair rules out most blocks, without expanding the penalties.
    has_penalty = len(block.covariance) > 1 and block.penalties[0, 1] > 0
    if not has_penalty and not block.expand_penalties().any():
        return _solve_unpenalized(block), None
    if warm_start is not None and warm_start.newton_solution is not None:
        # Sweeps did not converge at the previous penalty, and a smaller one is no easier.
        solution = refine_with_newton(block, warm_start.newton_solution._replace(n_iter=0), options)
        if solution is not None:
            return solution, warm_start._replace(newton_solution=solution)
        warm_start = None

    ascent = DualAscent(block, np.float32, warm_start)
    solution = ascent.sweep_until_certified(options)
    if solution is not None:
        return solution, ascent.get_warm_start()

    if ascent.n_iter < options.max_iter:
        float64_start = warm_start if ascent.is_indefinite else ascent.get_warm_start()
        ascent = DualAscent(block, np.float64, float64_start, ascent.n_iter)
        solution = ascent.sweep_until_certified(options)

    if solution is None and (ascent.is_indefinite or ascent.n_iter < options.max_iter):
        n_iter = min(ascent.n_iter, options.max_iter - 1)
        ascent = DualAscent(
            block, np.float64, find_feasible_start(block, options), n_iter, is_conservative=True
        )
        solution = ascent.sweep_until_certified(options)
        if ascent.is_indefinite:
            raise build_no_solution_error(block)

    if solution is None:
        solution = ascent.certify_current_iterate()
        if solution.duality_gap == np.inf:
            find_feasible_start(block, options)  # raises if the cause is that no optimum exists
    return _require_nonsingular(block, solution), ascent.get_warm_start()


def find_feasible_start(block: Block, options: SolverOptions) -> WarmStart | None:
    """Return a feasible, positive definite W, or None if the cold start already is one.

    Such a W exists if and only if the problem has an optimum; otherwise NoSolutionError is raised.
    S plus a large enough ridge always has one. Each ascent then increases W's smallest eigenvalue,
    and the ridge can be reduced by that amount.
    """
    p = len(block.covariance)

    def compute_min_eigenvalue(ascent: DualAscent) -> float:
        return compute_eigenvalues(ascent.dual[:p, :p])[0]

    min_eigenvalue = compute_min_eigenvalue(DualAscent(block, np.float64, None))
    if min_eigenvalue > _SINGULAR_THRESHOLD:
        return None
    ridge = _INITIAL_MIN_EIGENVALUE - min_eigenvalue
    ridge_options = options._replace(tol=_RIDGE_ASCENT_TOL, max_iter=_MAX_SWEEPS_PER_RIDGE)
    warm_start = None
    for _ in range(_MAX_RIDGE_REDUCTIONS):
        ridge_block = block._replace(covariance=block.covariance + ridge * np.eye(p))
        ascent = DualAscent(ridge_block, np.float64, warm_start, is_conservative=True)
        solution = ascent.sweep_until_certified(ridge_options)
        min_eigenvalue = 0.0 if ascent.is_indefinite else compute_min_eigenvalue(ascent)
        if min_eigenvalue < _SINGULAR_THRESHOLD:
            break
        # The next ascent takes W's diagonal from its own block, which removes this ridge.
        warm_start = ascent.get_warm_start()
        if min_eigenvalue > _RIDGE_REMOVAL_THRESHOLD * ridge:
            return warm_start
        if solution is None:
            solution = ascent.certify_current_iterate()
        if solution.trace + solution.penalty_term < ridge * solution.precision.diagonal.sum():
            break  # without the ridge, the objective is unbounded along multiples of this Θ
        ridge -= _RIDGE_REDUCTION_FRACTION * min_eigenvalue
    raise build_no_solution_error(block)


def build_no_solution_error(block: Block) -> NoSolutionError:
    """Return the error for a block with no optimum, whose covariance is indefinite or singular."""
    eigenvalues = compute_eigenvalues(block.covariance)
    if eigenvalues[0] < _INDEFINITE_THRESHOLD:
        repair_call = select_wording(
            python="glassostat.nearest_covariance(S)", r="nearest_covariance(S)"
        )
        return NoSolutionError(
            "The covariance matrix is indefinite (smallest eigenvalue "
            f"{eigenvalues[0]:.3g} on the correlation scale), so the objective is unbounded at "
            f"small penalties. Repair it with {repair_call}, or use a larger penalty."
        )
    rank = np.count_nonzero(eigenvalues > _SINGULAR_THRESHOLD)
    return NoSolutionError(
        f"No optimum exists: the covariance matrix of {len(eigenvalues)} connected variables has "
        f"rank {rank}, and too many of their pairs have a zero or near-zero penalty. Use a larger "
        "penalty and positive penalty_weights, or drop columns that are linear combinations of "
        "others."
    )


def _solve_unpenalized(block: Block) -> Solution:
    """Return the certified inverse of S, which is the solution if all penalties are zero."""
    try:
        theta = invert_positive_definite(block.covariance)
    except np.linalg.LinAlgError:
        raise build_no_solution_error(block) from None
    solution = certify_solution(block, Precision.from_dense(theta), block.covariance, 0)
    return _require_nonsingular(block, solution)


def _require_nonsingular(block: Block, solution: Solution | None) -> Solution:
    """Reject a Θ that is finite only because of rounding error in collinear columns."""
    if solution is None or solution.precision.diagonal.max() > MAX_PRECISION_DIAGONAL:
        raise build_no_solution_error(block)
    return solution
