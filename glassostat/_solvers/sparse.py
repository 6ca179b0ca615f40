"""The solver of one large, sparse block, in memory proportional to its edges and their factor.

Quasi-Newton steps on a working set of pairs need W = Θ⁻¹ only at those pairs. One pass over the
other entries of W then finds the pairs that violate the optimality conditions, which are added to
the working set. If there are none, the duality gap equals that of the dense certificate.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._linalg.precision import Precision
from .._linalg.sparse_pattern import SymmetricPattern
from .._utils.errors import NoSolutionError
from .certificate import compute_gap_bound
from .lbfgs import StepHistory
from .preconditioners import Preconditioner, build_refit_preconditioner
from .records import Solution, SolverOptions

_MAX_ITER = 1500  # a few dozen are typical
_STEP_LENGTHS = 0.4 ** np.arange(30)  # the backtracking sequence
_ARMIJO_FRACTION = 1e-4  # of the linear decrease, that a step must achieve
_OBJECTIVE_TOL = 1e-15  # the rounding error of the objective, per variable
_SINGLE_PRECISION_OBJECTIVE_TOL = 1e-8  # the same, if the factor is in single precision
_MAX_UNVERIFIED_STEPS = 10  # in single precision, whose decrease is below that rounding error
_INITIAL_SHIFT = 0.02  # per edge, of the diagonal of an indefinite Θ; it is doubled as needed
_UNBOUNDED_THRESHOLD = 1e9  # Θ's diagonal reaches this only if the objective is unbounded
_MAX_EDGE_CORRELATION = 1 - 0.5 / _UNBOUNDED_THRESHOLD  # a larger one implies such a diagonal


class SparseBlock(NamedTuple):
    """A block whose S and penalties are evaluated on demand, and never stored as matrices.

    Attributes
    ----------
    variances
        The diagonal of S, shape (p,).
    initial_pairs
        The pairs i < j of the first working set, shape (2, pair_count).
    get_entries
        Maps index arrays i and j to S_ij and the penalties of those pairs.
    find_violating_pairs
        Maps the row indices, column indices and values of a rectangle of W to the pairs where
        |W_ij − S_ij| exceeds the penalty. None if only `initial_pairs` may be edges.
    """

    variances: np.ndarray
    initial_pairs: np.ndarray
    get_entries: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
    find_violating_pairs: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None


def solve_sparse(block: SparseBlock, options: SolverOptions) -> Solution:
    """Return the solution. Its duality gap is infinite if it stopped with violating pairs left."""
    p = len(block.variances)
    pairs = block.initial_pairs
    theta = None
    n_iter = 0
    while True:
        subproblem = _RestrictedProblem(block, pairs)
        if theta is None:
            initial_values = subproblem.compute_initial_values()
        else:
            initial_values = subproblem.flatten_precision(theta)
        solution = subproblem.minimize_objective(initial_values, options, n_iter)
        if block.find_violating_pairs is None:
            return solution
        theta = solution.precision
        n_iter = solution.n_iter

        violating_pairs = [np.empty((2, 0), int)]
        for rows, columns, dual in subproblem.pattern.factor.iter_inverse_blocks():
            options.raise_if_cancelled()
            violating_pairs.append(block.find_violating_pairs(rows, columns, dual))
        i, j = np.sort(np.hstack(violating_pairs), axis=0)
        new_pair_keys = np.setdiff1d((i * p + j)[i < j], pairs[0] * p + pairs[1])
        if len(new_pair_keys) == 0:
            return solution
        if not solution.is_within_tolerance(options.tol):
            return solution._replace(duality_gap=math.inf)
        pairs = np.hstack([pairs, np.divmod(new_pair_keys, p)])


class _RestrictedProblem:
    """The problem with Θ restricted to a working set. A matrix is a vector on `pattern`."""

    def __init__(self, block: SparseBlock, pairs: np.ndarray) -> None:
        covariances, penalties = block.get_entries(pairs[0], pairs[1])
        self._block = block
        self._p = len(block.variances)
        self._unverified_step_count = 0
        self._is_refit = block.find_violating_pairs is None
        self.pattern = SymmetricPattern(pairs, self._p)
        self._covariances = self.pattern.flatten(covariances, block.variances)
        self._penalties = self.pattern.flatten(penalties, np.zeros(self._p))

    def compute_initial_values(self) -> np.ndarray:
        """Return the closed-form Θ for soft-thresholded S, which is exact if the graph is a tree.

        On other graphs it may be indefinite, and `minimize_objective` then shifts it.
        """
        variances = self._covariances[self.pattern.is_diagonal]
        scales = np.sqrt(variances[self.pattern.rows] * variances[self.pattern.columns])
        r = self._soft_threshold(self._covariances) / scales * ~self.pattern.is_diagonal
        if np.abs(r).max() > _MAX_EDGE_CORRELATION:
            raise _build_collinearity_error()
        values = -r / (1 - r * r) / scales
        values[self.pattern.is_diagonal] = (
            1 + np.bincount(self.pattern.rows, r * r / (1 - r * r))
        ) / variances
        return values

    def flatten_precision(self, theta: Precision) -> np.ndarray:
        """Return `theta`, whose edges must be in the working set, as a vector on the pattern."""
        values = np.zeros(len(self.pattern.rows))
        entry_keys = self.pattern.rows * self._p + self.pattern.columns
        values[entry_keys.searchsorted(theta.rows * self._p + theta.columns)] = theta.values
        values[self.pattern.is_diagonal] = theta.diagonal
        return values

    def minimize_objective(
        self, values: np.ndarray, options: SolverOptions, n_iter: int
    ) -> Solution:
        """Run orthant-wise L-BFGS from `values`. The certificate is always in double precision.

        On return, the factor holds the factorisation and the selected inverse of the solution.
        """
        factor = self.pattern.factor
        if self._is_refit:  # the lasso's small entries would underflow, which is slow
            factor.enable_single_precision()
        values, logdet = self._shift_until_definite(values)
        is_stalled = False
        while True:
            options.raise_if_cancelled()
            if values.max() > _UNBOUNDED_THRESHOLD:
                raise _build_collinearity_error()
            gradient = self._covariances - factor.compute_selected_inverse()
            # Adding this minimum-norm subgradient to W makes it feasible and complementary.
            subgradient = np.where(
                values == 0,
                self._soft_threshold(gradient),
                gradient + self._penalties * np.sign(values),
            )
            squared_norm = float(subgradient @ self.pattern.multiply_sandwich(values, subgradient))
            duality_gap = compute_gap_bound(max(squared_norm, 0))
            is_converged = duality_gap <= options.tol * self._p
            if is_converged or is_stalled or n_iter >= min(options.max_iter, _MAX_ITER):
                if not factor.is_single_precision:
                    return self._build_solution(values, logdet, duality_gap, n_iter)
            else:
                accepted_point = self._take_step(values, logdet, gradient, subgradient)
                if accepted_point is not None:
                    values, logdet = accepted_point
                    n_iter += 1
                    continue

            # Repeat this iteration in double precision, then without the history, and then stop.
            if factor.is_single_precision:
                factor.is_single_precision = False
            else:
                is_stalled = not self._history.updates
                self._history.updates.clear()
            values, logdet = self._shift_until_definite(values)

    def _build_solution(
        self, values: np.ndarray, logdet: float, duality_gap: float, n_iter: int
    ) -> Solution:
        is_edge = (values != 0) & ~self.pattern.is_diagonal
        precision = Precision(
            diagonal=values[self.pattern.is_diagonal],
            rows=self.pattern.rows[is_edge],
            columns=self.pattern.columns[is_edge],
            values=values[is_edge],
        )
        return Solution(
            precision=precision,
            logdet=logdet,
            trace=float(self._covariances @ values),
            penalty_term=float(self._penalties @ np.abs(values)),
            duality_gap=duality_gap,
            n_iter=n_iter,
        )

    def _soft_threshold(self, vector: np.ndarray) -> np.ndarray:
        return vector - np.clip(vector, -self._penalties, self._penalties)

    def _shift_until_definite(self, values: np.ndarray) -> tuple[np.ndarray, float]:
        """Factorise Θ, with a larger diagonal if it is indefinite; return it and its logdet.

        Each variable's shift is proportional to its degree. A shift of 1 / S_ii for each edge makes
        the initial Θ a sum of positive definite 2×2 blocks. Shrinking the edges instead would move
        strongly correlated pairs far from their optimum.
        """
        degrees = np.diff(self.pattern.row_starts) - 1
        shift = _INITIAL_SHIFT * degrees / self._block.variances
        shifted = values
        while math.isnan(logdet := self.pattern.factor.factorize(shifted)):
            shifted = values.copy()
            shifted[self.pattern.is_diagonal] += shift
            # This multiple minimises the objective.
            shifted *= self._p / (self._covariances @ shifted + self._penalties @ np.abs(shifted))
            shift *= 2
        return shifted, logdet

    @cached_property
    def _preconditioner(self) -> Preconditioner:
        """Built at the first step, which a tree does not need."""
        if not self._is_refit:
            return Preconditioner(self.pattern)

        def get_covariances(i: np.ndarray, j: np.ndarray) -> np.ndarray:
            covariances, _ = self._block.get_entries(i, j)
            return np.where(i == j, self._block.variances[i], covariances)

        return build_refit_preconditioner(self.pattern, get_covariances)

    @cached_property
    def _history(self) -> StepHistory:
        return StepHistory(self._preconditioner.history_length)

    def _take_step(
        self, values: np.ndarray, logdet: float, gradient: np.ndarray, subgradient: np.ndarray
    ) -> tuple[np.ndarray, float] | None:
        """Backtrack along the L-BFGS direction; return the new values and their logdet, or None.

        Each penalised entry that would change its sign is set to zero. Overwrites the factor.
        """
        factor = self.pattern.factor
        preconditioner = self._preconditioner
        barrier_gradient = preconditioner.update(values, self._history.compute_last_curvature())
        subgradient = subgradient + barrier_gradient
        self._history.record_point(values, gradient + barrier_gradient)
        is_free = (values != 0) | (subgradient != 0)
        direction = self._history.compute_direction(subgradient, is_free, preconditioner.apply)

        signs = np.sign(np.where(values == 0, -subgradient, values)) * (self._penalties > 0)
        linear_coefficients = self._covariances + signs * self._penalties + barrier_gradient
        objective_tol = _OBJECTIVE_TOL * self._p
        if factor.is_single_precision:
            objective_tol = _SINGLE_PRECISION_OBJECTIVE_TOL * self._p
            self._unverified_step_count += -(subgradient @ direction) < objective_tol
            if self._unverified_step_count > _MAX_UNVERIFIED_STEPS:
                return None
        for step_length in preconditioner.choose_step_length(direction) * _STEP_LENGTHS:
            new_values = values + step_length * direction
            new_values[new_values * signs < 0] = 0
            slope = subgradient @ (new_values - values)
            if slope >= 0:
                continue
            new_logdet = factor.factorize(new_values)
            objective_change = linear_coefficients @ (new_values - values) + logdet - new_logdet
            if objective_change <= _ARMIJO_FRACTION * slope + objective_tol:
                return new_values, new_logdet
        return None


def _build_collinearity_error() -> NoSolutionError:
    return NoSolutionError(
        "No optimum exists: some connected columns are collinear. Use a larger penalty, or drop "
        "columns that are linear combinations of others."
    )
