"""Block coordinate ascent on the dual variable W of one block: its state and stopping rule."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.ascent import STATUS_ASSEMBLED, STATUS_OUTPUT_TOO_SMALL, run_ascent
from .._kernels.certificate import MAX_DENSE_LOGDET_SIZE, GapTerms
from .._kernels.matrices import scatter_submatrix
from .._kernels.sweep import (
    PANEL_WIDTH,
    STATUS_CAPACITY_EXCEEDED,
    STATUS_DENSE,
    STATUS_INDEFINITE,
    compute_alignment_offset,
    initialize_dual_state,
)
from .._kernels.sweep_schedule import (
    LAST_STEP,
    MAX_INITIAL_DEGREE,
    PREDICTED_GAP,
    PROGRESS_LENGTH,
    SWEEP_COUNT,
    SWEEPS_WITHOUT_IMPROVEMENT,
)
from .._linalg.precision import Precision
from .._utils.memory import can_allocate, require_memory
from .certificate import certify_solution, repair_and_certify
from .newton import MAX_NEWTON_UNKNOWNS, count_unknowns, refine_with_newton
from .projected_gradient import compute_min_dense_degree, solve_dense_graph
from .records import Block, Solution, SolverOptions
from .working_sets import EDGE_MEMORY_MESSAGE, WorkingSets

# The column tolerance of the first sweep.
_LOOSE_COLUMN_TOL = 3e-4  # in single precision, from a start that is far from the solution
_CONSERVATIVE_COLUMN_TOL = 1e-8  # in a conservative ascent
_DEFAULT_COLUMN_TOL = 3e-6  # otherwise
_DISTANT_START_THRESHOLD = 0.9  # a start with a smaller `shrink_factor` is far from the solution
_MIN_SLOPE_SHRINKAGE = 0.01  # between closer penalties, W's change is mostly the solver's error

# Sweeps over a small block are so short that Ctrl-C can wait for a batch of them.
_MAX_SIZE_FOR_SWEEP_BATCHES = 200
_SWEEP_BATCH_SIZE = 8

_MIN_TARGET_GAP_RATIO = 1e-3  # limits how far one failed certificate lowers the target gap
_ROUNDING_STEP_THRESHOLD = 1e-16  # a smaller step size is rounding error

# Bounds on the number of sweeps that cost about as much as Newton's method.
_MIN_SWEEPS_BEFORE_NEWTON = 200
_MAX_SWEEPS_BEFORE_NEWTON = 2000
_NEWTON_BYTES_PER_ENTRY = 32  # peak memory per entry of the Hessian

_INITIAL_ENTRY_CAPACITY = 1024  # of Θ; with more entries, a second kernel call is negligible
_BYTES_PER_PRECISION_ENTRY = 24

_CACHE_CONFLICT_STRIDE = 256  # at multiples of this, a column's entries evict one another


class _RoundingLimits(NamedTuple):
    """The accuracy that one floating-point type can attain, and when its sweeps have stalled."""

    min_squared_residual: float  # of a column
    min_gap: float  # per variable
    max_sweeps_without_improvement: int


_FLOAT32_LIMITS = _RoundingLimits(
    min_squared_residual=1e-14, min_gap=1e-12, max_sweeps_without_improvement=4
)
_FLOAT64_LIMITS = _RoundingLimits(
    min_squared_residual=1e-31, min_gap=0.0, max_sweeps_without_improvement=50
)


class WarmStart(NamedTuple):
    """The state from which an ascent starts.

    Attributes
    ----------
    dual
        W, padded to `compute_padded_size(p)`, or None to assemble it from `dual_submatrices`.
    working_sets
        The support and coefficients of each column's lasso.
    shrink_factor
        The multiplier of W − S, which keeps W feasible at a smaller penalty.
    dual_submatrices
        Principal submatrices of W, each with the indices of its variables in the block.
    newton_solution
        The previous solution, if it needed Newton's method because sweeps did not converge.
    dual_slope
        After `solve_dense_graph`, its change to W divided by 1 − `shrink_factor` of that ascent.
        It extrapolates W linearly in the penalty.
    """

    dual: np.ndarray | None
    working_sets: WorkingSets
    shrink_factor: float = 1.0
    dual_submatrices: Sequence[tuple[np.ndarray | None, np.ndarray]] = ()
    newton_solution: Solution | None = None
    dual_slope: np.ndarray | None = None


class DualAscent:
    """Sweeps over the columns of W in one floating-point type.

    With `is_conservative`, it trades speed for keeping W positive definite: it does not
    over-relax, and solves each column to a tight tolerance from the first sweep on. `n_iter`
    counts the sweeps, including those of earlier attempts on the same block.
    """

    def __init__(
        self,
        block: Block,
        dtype: type,
        warm_start: WarmStart | None,
        n_iter: int = 0,
        is_conservative: bool = False,
    ) -> None:
        p = len(block.covariance)
        padded_size = compute_padded_size(p)
        self.block = block
        self.n_iter = n_iter
        self.is_conservative = is_conservative
        self.is_indefinite = False
        self._newton_solution: Solution | None = None
        self._warm_start = warm_start
        self._dual_slope: np.ndarray | None = None
        self._limits = _FLOAT32_LIMITS if dtype is np.float32 else _FLOAT64_LIMITS
        self._progress = np.zeros(PROGRESS_LENGTH)
        # W, S and the penalties, stacked in that order.
        self._state = _allocate_aligned(2 * padded_size + len(block.penalties), padded_size, dtype)
        self.dual = self._state[:padded_size]
        if warm_start is None:
            self.working_sets = WorkingSets.create_empty(p, dtype)
            shrink_factor = 0.0
        else:
            self.working_sets = warm_start.working_sets.copy_with_dtype(dtype)
            shrink_factor = warm_start.shrink_factor
            self.dual[:] = 0 if warm_start.dual is None else warm_start.dual
            for submatrix, indices in warm_start.dual_submatrices:
                scatter_submatrix(submatrix, indices, self.dual)
        initialize_dual_state(
            block.covariance, block.penalties, warm_start is None, shrink_factor, self._state
        )
        self._residual_variances = np.empty(p)
        if is_conservative:
            self._first_column_tol = _CONSERVATIVE_COLUMN_TOL
        elif dtype is np.float32 and shrink_factor < _DISTANT_START_THRESHOLD:
            self._first_column_tol = _LOOSE_COLUMN_TOL
        else:
            self._first_column_tol = _DEFAULT_COLUMN_TOL

    def get_warm_start(self) -> WarmStart:
        """Return the current state, from which another ascent can continue."""
        return WarmStart(
            self.dual,
            self.working_sets,
            newton_solution=self._newton_solution,
            dual_slope=self._dual_slope,
        )

    def certify_current_iterate(self) -> Solution:
        """Return the current Θ with its duality gap, however large."""
        _, _, precision, _ = self._run_kernel(target_gap=0.0, max_sweeps=0)
        assert precision is not None
        return repair_and_certify(self.block, precision, self.dual, self.n_iter)

    def sweep_until_certified(self, options: SolverOptions) -> Solution | None:
        """Sweep until the duality gap is at most tol · p.

        If the first columns show a dense graph, `solve_dense_graph` is tried before the others.
        Returns None if `max_iter` is reached, if the sweeps stall, or if W loses positive
        definiteness, which sets `is_indefinite`.
        """
        tol = options.tol
        max_iter = options.max_iter
        p = len(self._residual_variances)
        initial_n_iter = self.n_iter
        limits = self._limits
        target_gap = max(tol, limits.min_gap)
        batch_size = _SWEEP_BATCH_SIZE if p <= _MAX_SIZE_FOR_SWEEP_BATCHES else 1
        has_tried_newton = False
        if limits is _FLOAT32_LIMITS:
            self._progress[MAX_INITIAL_DEGREE] = compute_min_dense_degree(p, options)
        while self.n_iter < max_iter:
            options.raise_if_cancelled()
            max_sweeps = min(self.n_iter + batch_size, max_iter) - initial_n_iter
            status, entry_count, precision, gap_terms = self._run_kernel(target_gap, max_sweeps)
            if status == STATUS_CAPACITY_EXCEEDED:
                self.working_sets = self.working_sets.expand_capacity()
                continue
            if status == STATUS_DENSE:
                solution = self._solve_dense_graph(options)
                if solution is None:
                    continue
                return solution
            progress_values = self._progress.tolist()
            self.n_iter = initial_n_iter + int(progress_values[SWEEP_COUNT])
            self.is_indefinite = status == STATUS_INDEFINITE
            if self.is_indefinite:
                break

            if precision is not None:  # the predicted gap has reached the target
                solution = certify_solution(
                    self.block, precision, self.dual, self.n_iter, gap_terms
                )
                if solution is not None and solution.duality_gap <= tol * p:
                    return solution
                if tol < limits.min_gap:
                    break
                # The prediction was too low, so lower the target by the ratio that is missing.
                gap_ratio = 0 if solution is None else tol * p / solution.duality_gap
                target_gap = progress_values[PREDICTED_GAP] * max(gap_ratio, _MIN_TARGET_GAP_RATIO)

            if not has_tried_newton and _should_try_newton(p, entry_count, self.n_iter):
                self._newton_solution = refine_with_newton(
                    self.block, self.certify_current_iterate(), options
                )
                if self._newton_solution is not None:
                    return self._newton_solution
                has_tried_newton = True

            # The step size also stays constant where the objective is nearly flat. A conservative
            # ascent has no fallback, so it continues until its steps are rounding error.
            has_stalled = (
                progress_values[SWEEPS_WITHOUT_IMPROVEMENT] >= limits.max_sweeps_without_improvement
            )
            if has_stalled and not (
                self.is_conservative and progress_values[LAST_STEP] > _ROUNDING_STEP_THRESHOLD
            ):
                break
        return None

    def _solve_dense_graph(self, options: SolverOptions) -> Solution | None:
        """Call `solve_dense_graph`, and adopt its W and Θ if it succeeds."""
        shrinkage = 0.0
        predicted_step = None
        if self._warm_start is not None:
            shrinkage = 1 - float(self._warm_start.shrink_factor)
            if self._warm_start.dual_slope is not None:
                predicted_step = shrinkage * self._warm_start.dual_slope
        result = solve_dense_graph(self.block, self._state, predicted_step, options)
        if result is None:
            return None
        solution, dual = result
        if shrinkage > _MIN_SLOPE_SHRINKAGE:
            self._dual_slope = (dual - self.dual) / shrinkage
        self.dual[:] = dual
        self.working_sets = WorkingSets.from_precision(solution.precision)
        return solution

    def _run_kernel(
        self, target_gap: float, max_sweeps: int, entry_capacity: int = _INITIAL_ENTRY_CAPACITY
    ) -> tuple[int, int, Precision | None, GapTerms | None]:
        """Return the status and entry count of `run_ascent`, and any Θ and gap terms from it."""
        p = len(self._residual_variances)
        diagonal = np.empty(p)
        rows = np.empty(entry_capacity, np.int64)
        columns = np.empty(entry_capacity, np.int64)
        values = np.empty(entry_capacity)
        max_relaxation = 1.0 if self.is_conservative else 2.0
        status, entry_count, gap_terms = run_ascent(
            *self.block,
            self._state,
            *self.working_sets,
            self._residual_variances,
            self._progress,
            (target_gap, self._first_column_tol, self._limits.min_squared_residual, max_relaxation),
            max_sweeps,
            (diagonal, rows, columns, values),
        )
        if status == STATUS_OUTPUT_TOO_SMALL:
            require_memory(_BYTES_PER_PRECISION_ENTRY * entry_count, *EDGE_MEMORY_MESSAGE)
            return self._run_kernel(target_gap, 0, entry_count)
        if status != STATUS_ASSEMBLED:
            return status, entry_count, None, None
        precision = Precision(
            diagonal, rows[:entry_count], columns[:entry_count], values[:entry_count]
        )
        return status, entry_count, precision, gap_terms if p <= MAX_DENSE_LOGDET_SIZE else None


def _should_try_newton(p: int, entry_count: int, sweep_count: int) -> bool:
    """Return whether Newton's method is feasible, and costs about as much as the sweeps so far."""
    unknown_count = count_unknowns(p, entry_count // 2)
    newton_cost_in_sweeps = _MIN_SWEEPS_BEFORE_NEWTON + unknown_count**2 / (10 * p)
    return (
        sweep_count >= min(newton_cost_in_sweeps, _MAX_SWEEPS_BEFORE_NEWTON)
        and unknown_count <= MAX_NEWTON_UNKNOWNS
        and can_allocate(_NEWTON_BYTES_PER_ENTRY * unknown_count**2)
    )


def compute_padded_size(p: int) -> int:
    """Return the row length that the kernels need for p variables."""
    padded_size = -(-p // PANEL_WIDTH) * PANEL_WIDTH
    return padded_size if padded_size % _CACHE_CONFLICT_STRIDE else padded_size + PANEL_WIDTH


def _allocate_aligned(row_count: int, column_count: int, dtype: type) -> np.ndarray:
    """Return an uninitialised matrix with the memory alignment that the kernels need."""
    buffer: np.ndarray = np.empty(row_count * column_count + PANEL_WIDTH, dtype)
    return np.ndarray((row_count, column_count), dtype, buffer, compute_alignment_offset(buffer))
