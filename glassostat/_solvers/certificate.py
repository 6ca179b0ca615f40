"""The optimality certificate of every solver: the duality gap at a feasible dual point."""

import math
from functools import partial

import numpy as np

from .._kernels.certificate import MAX_DENSE_LOGDET_SIZE, GapTerms, compute_gap_terms
from .._kernels.cholesky import eliminate_sparse_variables
from .._kernels.residual import STRIP_WIDTH
from .._linalg.dense import compute_logdet
from .._linalg.precision import Precision
from .._utils.threads import run_in_threads
from .records import Block, Solution

_MAX_RESIDUAL_NORM = 0.5  # the bound r² / (2(1 − r)) is used only for a smaller r
_MAX_SQUARED_RESIDUAL_NORM = _MAX_RESIDUAL_NORM**2
_MIN_FALLBACK_GAP = _MAX_RESIDUAL_NORM - math.log(1 + _MAX_RESIDUAL_NORM)  # r − log(1 + r)

# The estimated time to compute one strip of the residual.
_STRIP_NANOSECONDS_PER_VARIABLE = 50
_STRIP_NANOSECONDS_PER_ENTRY = 4

# The multipliers of Θ's off-diagonal entries that a repair tries, in this order.
_REPAIR_SHRINK_FACTORS = (1, *(1 - np.logspace(-7, -1, 7)), 0.5, 0.1)


def certify_solution(
    block: Block,
    precision: Precision,
    dual_estimate: np.ndarray,
    n_iter: int,
    gap_terms: GapTerms | None = None,
) -> Solution | None:
    """Bound the suboptimality of Θ, given a symmetric estimate of its inverse.

    Returns None if Θ is not positive definite. `dual_estimate` is projected to a feasible W with
    W − S = penalty · sign(Θ) on the support. Then the gap is Σ (μ − log(1 + μ)) over the
    eigenvalues μ of E = ΘW − I, which are real because Θ is positive definite. With
    r² = tr(E²) < 1, W is positive definite and the sum is at most r² / (2(1 − r)).
    Unlike a difference of two objectives, this bound has no cancellation error.

    `gap_terms` are those of this Θ and `dual_estimate`, if a kernel has already computed them.
    """
    if gap_terms is None:
        gap_terms = _compute_block_gap_terms(block, precision, dual_estimate)
    squared_norm, trace, penalty_term, logdet = gap_terms
    if math.isnan(logdet):
        return None
    duality_gap = compute_gap_bound(squared_norm)
    if math.isinf(duality_gap):
        primal_objective = trace + penalty_term - logdet
        dual_objective = _compute_dual_objective(block, dual_estimate)
        duality_gap = max(primal_objective - dual_objective, _MIN_FALLBACK_GAP)
    return Solution(precision, logdet, trace, penalty_term, duality_gap, n_iter)


def compute_gap_bound(squared_residual_norm: float) -> float:
    """Return the bound r² / (2(1 − r)) on the duality gap, or infinity if r is too large for it."""
    if squared_residual_norm < _MAX_SQUARED_RESIDUAL_NORM:
        return squared_residual_norm / (2 * (1 - math.sqrt(squared_residual_norm)))
    return math.inf


def repair_and_certify(
    block: Block, precision: Precision, dual_estimate: np.ndarray, n_iter: int
) -> Solution:
    """Certify an unconverged Θ, after shrinking its edges until it is positive definite.

    If no shrink factor suffices, the identity matrix is certified instead.
    """
    for shrink_factor in _REPAIR_SHRINK_FACTORS:
        shrunk_precision = precision._replace(values=precision.values * shrink_factor)
        solution = certify_solution(block, shrunk_precision, dual_estimate, n_iter)
        if solution is not None:
            return solution
    identity = Precision.from_dense(np.eye(len(block.covariance)))
    solution = certify_solution(block, identity, dual_estimate, n_iter)
    assert solution is not None
    return solution


def _compute_block_gap_terms(
    block: Block, precision: Precision, dual_estimate: np.ndarray
) -> GapTerms:
    """Return the terms of the gap, with threads and a sparse factorisation for a large block."""
    p = len(block.covariance)
    strip_count = -(-p // STRIP_WIDTH)
    residual = np.empty((strip_count * strip_count * STRIP_WIDTH, STRIP_WIDTH), np.float32)
    # The remaining arguments are should_finalize, start_strip and stop_strip.
    compute_terms = partial(
        compute_gap_terms,
        block.covariance,
        block.penalties,
        dual_estimate,
        precision.diagonal,
        precision.rows,
        precision.columns,
        precision.values,
        residual,
    )
    if p <= MAX_DENSE_LOGDET_SIZE:
        return compute_terms(True, 0, strip_count)
    strip_nanoseconds = _STRIP_NANOSECONDS_PER_VARIABLE * p
    strip_nanoseconds += _STRIP_NANOSECONDS_PER_ENTRY * len(precision.values)
    run_in_threads(partial(compute_terms, False), strip_count, strip_nanoseconds)
    squared_norm, trace, penalty_term, _ = compute_terms(True, 0, 0)
    del compute_terms, residual  # free the residual before the factorisation allocates
    return squared_norm, trace, penalty_term, _compute_sparse_logdet(precision)


def _compute_sparse_logdet(precision: Precision) -> float:
    """Return logdet Θ by sparse elimination, or NaN unless Θ is positive definite."""
    p = len(precision.diagonal)
    tail = np.empty(p * p)  # only the pages that are written use memory
    head_logdet, tail_size = eliminate_sparse_variables(
        precision.diagonal, precision.rows, precision.columns, precision.values, tail
    )
    schur_complement = tail[: tail_size * tail_size].reshape(tail_size, tail_size)
    return head_logdet + compute_logdet(schur_complement)


def _compute_dual_objective(block: Block, dual_estimate: np.ndarray) -> float:
    """Return logdet W + p for the better of two feasible W, or −inf if both are indefinite.

    They are `dual_estimate` clipped to the penalties, and S shrunk toward its diagonal.
    """
    covariance = block.covariance
    penalties = block.expand_penalties()
    p = len(covariance)
    clipped_dual = np.clip(dual_estimate[:p, :p], covariance - penalties, covariance + penalties)
    off_diagonal = covariance - np.diag(covariance.diagonal())
    shrinkage = np.min(
        penalties[off_diagonal != 0] / np.abs(off_diagonal[off_diagonal != 0]), initial=1
    )
    logdets = [compute_logdet(clipped_dual), compute_logdet(covariance - shrinkage * off_diagonal)]
    return max((logdet + p for logdet in logdets if not math.isnan(logdet)), default=-math.inf)
