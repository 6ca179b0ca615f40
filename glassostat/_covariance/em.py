"""The Gaussian maximum-likelihood covariance of data with missing values, by EM."""

import math
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import numpy as np

from .._data.regressors import Regressors
from .._linalg.guarded import compute_gram_matrix, invert_with_logdet
from .._solvers.anderson import iterate_with_extrapolation
from .._utils.memory import require_memory
from .._utils.parallel import track_progress
from .imputation import impute_missing_values
from .least_squares import LeastSquares
from .monotone_pattern import Moments, find_monotone_pattern
from .pearson import Residuals

MAX_ITER = 2000  # many missing values in few rows take hundreds of iterations
_CONVERGENCE_TOL = 1e-7  # on the correlation scale: far below any sampling error
_RELATIVE_STEP_TOL = 1e-4  # the last step, relative to the smallest conditional variance
_COLLINEARITY_THRESHOLD = 1e7  # a diagonal entry of Θ that only collinear columns exceed
_DEVIANCE_INCREASE_TOL = 1e-6  # allows for rounding error
_MIN_LEVERAGE_COMPLEMENT = 1e-6  # the only row with some level of a covariate has leverage 1

# With this many variables, the first iterations are in single precision, at twice the speed.
_MIN_SINGLE_PRECISION_SIZE = 300
_MAX_SINGLE_PRECISION_ITER = 20  # a well-conditioned problem needs fewer
# They have reached their rounding error if so small a step is over this fraction of the last.
_SINGLE_STALL_THRESHOLD = 1e-5
_SINGLE_STALL_RATIO = 0.6
# After a step this small, relative to the least conditional variance, they need no safeguard by the
# deviance, and the leverages no longer change the rate. So they reuse the rows' distances.
_FIXED_DISTANCE_THRESHOLD = 0.1
_SINGLE_DEVIANCE_TOL = 1e-6  # the rounding error of the deviance, for each value


class EMProgress(NamedTuple):
    """The convergence record of EM.

    If `regularized`, one pseudo-observation of independent variables was added.
    """

    n_iter: int
    max_change: float
    regularized: bool
    tol: float = _CONVERGENCE_TOL

    @property
    def converged(self) -> bool:
        """Whether the last step changed no entry by more than the tolerance."""
        return self.max_change <= self.tol


def estimate_by_em(
    residuals: Residuals, regressors: Regressors
) -> tuple[np.ndarray, np.ndarray, EMProgress]:
    """Return the covariance of the scores, their regression coefficients, and the progress.

    If the likelihood has no maximum, because of too few rows or collinear columns, the covariance
    is regularised.
    """
    assert residuals.is_observed is not None
    p = residuals.scores.shape[1]
    regressor_count = regressors.shape[1]
    require_memory(256 * p * p, f"EM on {p:,} variables", "Use fewer columns.")
    if residuals.is_observed.sum(axis=0).min() > p + regressor_count:
        try:
            return _run_em(residuals, regressors, prior_count=0)
        except np.linalg.LinAlgError:
            pass
    return _run_em(residuals, regressors, prior_count=1)


def _run_em(
    initial: Residuals, regressors: Regressors, prior_count: int
) -> tuple[np.ndarray, np.ndarray, EMProgress]:
    """Run EM with Anderson acceleration and `prior_count` pseudo-observations.

    Without a prior, LinAlgError is raised if the covariance tends to a singular matrix.
    """
    n, p = initial.scores.shape
    problem = _Problem(initial, regressors, prior_count)
    state = problem.build_initial_state()
    warm_up_count = 0
    if p >= _MIN_SINGLE_PRECISION_SIZE:
        state, warm_up_count = _iterate_in_single_precision(problem, state, n * p)
    iterates = iterate_with_extrapolation(problem.update_state, state, _DEVIANCE_INCREASE_TOL)
    for n_iter, (state, next_state) in enumerate(track_progress(iterates, "EM"), warm_up_count + 1):
        max_change = float(np.abs(next_state - state).max())
        progress = EMProgress(n_iter, max_change, regularized=bool(prior_count))
        # Collinear columns also give small steps, but not relative to their conditional variance.
        if progress.converged and max_change * problem.max_precision < _RELATIVE_STEP_TOL:
            state = next_state
            break
        if n_iter >= MAX_ITER:
            break
    else:
        if not prior_count:  # rounding error stopped a descent towards a singular matrix
            raise np.linalg.LinAlgError
    covariance, coefficients = problem.compute_final_moments(state)
    covariance = (covariance + covariance.T) * (n / (2 * (n - initial.covariate_rank)))
    return covariance, coefficients, progress


def _iterate_in_single_precision(
    problem: "_Problem", state: np.ndarray, value_count: int
) -> tuple[np.ndarray, int]:
    """Return a start for the iterations in double precision, and the number of steps to it."""
    iterates = iterate_with_extrapolation(
        problem.update_state, state.astype(np.float32), _SINGLE_DEVIANCE_TOL * value_count
    )
    n_iter = 0
    previous_change = math.inf
    with suppress(np.linalg.LinAlgError):  # whether the matrix is singular is decided later
        for previous, state in track_progress(iterates, "EM"):
            n_iter += 1
            max_change = np.abs(state - previous).max()
            is_stalled = (
                _SINGLE_STALL_RATIO * previous_change < max_change < _SINGLE_STALL_THRESHOLD
            )
            if is_stalled or max_change <= _CONVERGENCE_TOL or n_iter == _MAX_SINGLE_PRECISION_ITER:
                break
            previous_change = max_change
            if max_change * problem.max_precision < _FIXED_DISTANCE_THRESHOLD:
                problem.has_fixed_distances = True
    problem.has_fixed_distances = False
    return state.astype(float), n_iter


class _RowGroup(NamedTuple):
    """The `rows` that lie in one block of the monotone pattern and in no later one.

    `is_missing` covers the block's columns. `regression` is on all rows of the block, and
    `own_regression` on these. `diagonal_offset` is their addition to the sums of squares.
    """

    rows: slice
    is_missing: np.ndarray
    missing_rows: np.ndarray
    missing_columns: np.ndarray
    regression: LeastSquares
    own_regression: LeastSquares
    weights: np.ndarray
    total_weight: float
    diagonal_offset: np.ndarray


class _Problem:
    """The sorted rows, and EM's map on a state vector, in that vector's precision.

    For each group of rows, the state holds the sum of the missing values' conditional covariances
    divided by n, followed by their conditional means divided by √n. `max_precision` is the largest
    diagonal entry of Θ in the latest update. With `has_fixed_distances`, an update reuses the rows'
    Mahalanobis distances, which changes no fixed point, and reports a deviance of −inf.
    """

    def __init__(self, initial: Residuals, regressors: Regressors, prior_count: int) -> None:
        assert initial.is_observed is not None
        n = len(initial.scores)
        pattern = find_monotone_pattern(initial.is_observed)
        row_order, self._column_order, row_counts, column_counts = pattern
        self._scores = initial.scores.take(row_order, 0).take(self._column_order, 1)
        self._working_scores = self._scores
        self._is_constant = initial.is_constant[self._column_order]
        self._prior_count = prior_count
        self.max_precision = 1.0
        self.has_fixed_distances = False
        self._distances = np.empty(n)
        is_missing = ~initial.is_observed.take(row_order, 0).take(self._column_order, 1)
        weights = np.ones(n) if initial.weights is None else initial.weights[row_order]

        self._groups = []
        for start, stop, k in zip([*row_counts[1:], 0], row_counts, column_counts, strict=True):
            rows = slice(start, stop)
            pseudo_count = 0 if start else prior_count  # the pseudo-observations are complete
            missing_rows, missing_columns = is_missing[rows, :k].nonzero()
            group = _RowGroup(
                rows=rows,
                is_missing=is_missing[rows, :k].copy(),
                missing_rows=missing_rows,
                missing_columns=missing_columns,
                regression=LeastSquares(regressors[row_order[:stop]], weights[:stop]),
                own_regression=LeastSquares(regressors[row_order[rows]], weights[rows]),
                weights=weights[rows],
                total_weight=float(weights[rows].sum()) + pseudo_count,
                diagonal_offset=weights[rows].sum() * self._is_constant[:k] + pseudo_count,
            )
            self._groups.append(group)
        self._leverages = self._groups[0].regression.compute_leverages()

    def build_initial_state(self) -> np.ndarray:
        """Start from independent variables."""
        n = len(self._scores)
        parts = []
        for group in self._groups:
            parts.append(np.diag(group.is_missing.sum(axis=0) / n).ravel())
            parts.append(np.zeros(len(group.missing_rows)))
        return np.concatenate(parts)

    def _unpack_state(self, state: np.ndarray) -> list[tuple[_RowGroup, np.ndarray, np.ndarray]]:
        """Return each group, with views of its covariances and its means."""
        parts = []
        for group in self._groups:
            k = group.is_missing.shape[1]
            stop = k * k + len(group.missing_rows)
            parts.append((group, state[: k * k].reshape(k, k), state[k * k : stop]))
            state = state[stop:]
        return parts

    def _run_m_step(self, state: np.ndarray) -> Moments:
        """Return the moments that `state` implies, and write its means to `_working_scores`."""
        if self._working_scores.dtype != state.dtype:
            self._working_scores = self._scores.astype(state.dtype, copy=False)
        scores = self._working_scores
        n = len(scores)
        nested_moments = []
        added_scatter = None  # of the rows of the current block, beyond their cross-products
        total_weight = 0.0
        for group, covariances, means in reversed(self._unpack_state(state)):
            k = len(covariances)
            scores[group.rows][group.missing_rows, group.missing_columns] = means * math.sqrt(n)
            later_scatter = 0 if added_scatter is None else added_scatter[:k, :k]
            added_scatter = n * covariances + later_scatter
            added_scatter.flat[:: k + 1] += group.diagonal_offset
            total_weight += group.total_weight
            block = scores[: group.rows.stop, :k]
            coefficients = group.regression.compute_coefficients(block)
            scatter = compute_gram_matrix(group.regression.subtract_fit(block, coefficients))
            scatter += added_scatter
            scatter /= total_weight
            nested_moments.append(Moments(scatter, coefficients))
        return reduce(Moments.extend_variables, nested_moments[::-1])

    def update_state(self, state: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the next state, and the deviance of `state`."""
        covariance, coefficients = self._run_m_step(state)
        n = len(self._scores)
        next_state = state.copy()
        deviance = 0.0
        for group, covariances, means in self._unpack_state(next_state):
            k = len(covariances)
            precision, logdet = invert_with_logdet(covariance[:k, :k])
            self.max_precision = float(np.abs(precision.diagonal()).max())
            if self.max_precision > _COLLINEARITY_THRESHOLD and not self._prior_count:
                raise np.linalg.LinAlgError
            residuals = group.own_regression.subtract_fit(
                self._working_scores[group.rows, :k], coefficients[:, :k]
            )
            cells = (group.missing_rows, group.missing_columns)
            previous_means = residuals[cells]
            fixed_distances = self._distances[group.rows] if self.has_fixed_distances else None
            covariance_sum, distances, missing_logdets, _ = impute_missing_values(
                residuals, group.is_missing, precision, group.weights, distances=fixed_distances
            )
            self._distances[group.rows] = distances
            covariance_sum[self._is_constant[:k]] = 0
            np.divide(covariance_sum, n, out=covariances)
            # A row's imputed values enter the covariance from which they are imputed, which slows
            # convergence. Leave-one-out imputation is the same step divided by 1 − leverage.
            leverages = self._leverages[group.rows] + distances / (n + self._prior_count)
            divisors = np.maximum(1 - leverages, _MIN_LEVERAGE_COMPLEMENT) * math.sqrt(n)
            means += (residuals[cells] - previous_means) / divisors[group.missing_rows]
            deviance += distances.sum(dtype=float) + group.weights @ missing_logdets
            deviance += group.total_weight * logdet + group.diagonal_offset @ precision.diagonal()
        return next_state, -math.inf if self.has_fixed_distances else deviance

    def compute_final_moments(self, state: np.ndarray) -> Moments:
        """Return the moments that `state` implies, in the columns' original order."""
        covariance, coefficients = self._run_m_step(state)
        order = np.argsort(self._column_order)
        return Moments(covariance.take(order, 0).take(order, 1), coefficients.take(order, 1))
