"""The latent correlation matrix of interval-censored and missing values, from whole rows.

Each iteration updates the sites of expectation propagation, and takes a step of Fisher scoring on
the correlations. Anderson's extrapolation accelerates both together.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._linalg.dense import invert_positive_definite, is_semidefinite
from .._linalg.guarded import (
    compute_gram_matrix,
    invert_matrix,
    solve_linear_system,
)
from .._solvers.anderson import iterate_with_extrapolation
from .._utils.parallel import track_progress
from .em import EMProgress
from .imputation import impute_missing_values
from .interval_sites import Cavities, TiedValues
from .latent_intervals import LatentIntervals, compute_truncated_moments
from .pearson import scale_by_root_weights

_MAX_ITER = 80  # about ten are needed
_CONVERGENCE_TOL = 1e-4  # a hundredth of a standard error at n = 10,000
_MAX_LOG_RESIDUAL_INCREASE = 1.0  # there is no objective, so extrapolations are judged by residual
_MIN_PRIOR_COUNT = 1e-3  # keeps duplicate columns from making the matrix singular


class LatentCorrelation(NamedTuple):
    """The estimate, each variable's factor in its null variance, and how EM ended."""

    matrix: np.ndarray
    inflation: np.ndarray
    progress: EMProgress


class _State(NamedTuple):
    """The iterate. The cavities belong to the tied values, in the order of their flat indices.

    A column's observed values have the latent mean `shifts` and standard deviation `spreads`,
    which differ from 0 and 1 if the values that are missing are not typical.
    """

    correlation: np.ndarray
    shifts: np.ndarray
    spreads: np.ndarray
    cavity_means: np.ndarray
    cavity_log_deviations: np.ndarray


def estimate_latent_correlation(
    intervals: LatentIntervals, weights: np.ndarray | None, prior_row_count: float = 1
) -> LatentCorrelation:
    """Maximise the approximate posterior. No column may be constant."""
    problem = _Problem(intervals, weights, prior_row_count)
    iterates = iterate_with_extrapolation(
        problem.update_state, problem.build_initial_state(), _MAX_LOG_RESIDUAL_INCREASE
    )
    for n_iter, vectors in enumerate(track_progress(iterates, "EM"), 1):
        previous, matrix = (problem.unpack_state(vector).correlation for vector in vectors)
        max_change = float(np.abs(matrix - previous).max())
        progress = EMProgress(n_iter, max_change, regularized=False, tol=_CONVERGENCE_TOL)
        if (progress.converged and n_iter > 1) or n_iter == _MAX_ITER:
            break
    matrix = matrix.copy()
    np.fill_diagonal(matrix, 1)
    return LatentCorrelation(matrix, problem.inflation, progress)


class _Problem:
    """The intervals of some rows, and the fixed-point map on a packed `_State`."""

    def __init__(
        self, intervals: LatentIntervals, weights: np.ndarray | None, prior_row_count: float
    ) -> None:
        ties = self._ties = TiedValues(intervals)
        n, p = ties.known_values.shape
        self._weights = np.ones(n) if weights is None else weights
        self._observed_counts = self._weights @ ~ties.is_missing

        self._tie_means, variances = compute_truncated_moments(ties.lower, ties.upper)
        hidden_sums = np.bincount(ties.columns, variances * self._weights[ties.rows], p)
        hidden_fractions = hidden_sums / self._observed_counts
        # The prior adds some rows' unobserved variance to each sum of squares, which keeps the
        # matrix invertible. A stronger one acts as measurement error, and adds false edges.
        unobserved_fractions = hidden_fractions + 1 - self._observed_counts / n
        prior_counts = prior_row_count * unobserved_fractions + _MIN_PRIOR_COUNT
        self._prior_variances = prior_counts * np.mean(self._weights**2) / n
        self.inflation = 1 / np.maximum(1 - hidden_fractions, 1e-6)

    def build_initial_state(self) -> np.ndarray:
        """Start from the correlations of the marginal means, and from standard normal cavities."""
        means = self._ties.known_values.copy()
        means.flat[self._ties.indices] = self._tie_means
        n, p = means.shape
        scatter = compute_gram_matrix(scale_by_root_weights(means, self._weights)) / n
        scatter += np.diag(self._prior_variances)
        scale = np.sqrt(scatter.diagonal())
        zeros = np.zeros(len(self._ties.indices))
        correlation = scatter / np.outer(scale, scale)
        return self._pack_state(_State(correlation, np.zeros(p), np.ones(p), zeros, zeros))

    def _pack_state(self, state: _State) -> np.ndarray:
        """Concatenate the arrays. Dividing by √n gives all rows' cavities the weight of one."""
        root_n = np.sqrt(len(self._weights))
        cavities = (state.cavity_means / root_n, state.cavity_log_deviations / root_n)
        return np.concatenate([state.correlation.ravel(), state.shifts, state.spreads, *cavities])

    def unpack_state(self, vector: np.ndarray) -> _State:
        n, p = self._ties.known_values.shape
        correlation, shifts, spreads, cavities = np.split(vector, p * p + p * np.arange(3))
        cavities = cavities.reshape(2, -1) * np.sqrt(n)
        return _State(correlation.reshape(p, p), shifts, spreads, *cavities)

    def update_state(self, vector: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the next state, and the log norm of the step."""
        state = self.unpack_state(vector)
        precision = invert_positive_definite(state.correlation)  # rejects a bad extrapolation
        ties = self._ties
        tie_shifts = state.shifts[ties.columns]
        tie_spreads = state.spreads[ties.columns]
        sites = ties.match_sites(
            Cavities(state.cavity_means, state.cavity_log_deviations),
            tie_shifts + tie_spreads * ties.lower,
            tie_shifts + tie_spreads * ties.upper,
        )
        means = state.shifts + state.spreads * ties.known_values
        imputation = impute_missing_values(means, ties.is_unknown, precision, self._weights, sites)
        n = len(means)
        correlation = self._take_scoring_step(
            state.correlation,
            precision,
            compute_gram_matrix(scale_by_root_weights(means, self._weights)) / n,
            imputation.covariance_sum / n,
        )

        # All of a column's latent values together have a mean of 0 and a variance of 1.
        missing_sums = self._weights @ (means * ties.is_missing)
        missing_squares = self._weights @ ((means**2 + imputation.variances) * ties.is_missing)
        shifts = -missing_sums / self._observed_counts
        variances = (n - missing_squares) / self._observed_counts - shifts**2
        spreads = np.sqrt(np.maximum(variances, state.spreads**2 / 4))

        cavities = ties.compute_cavities(means, imputation, sites)
        next_vector = self._pack_state(_State(correlation, shifts, spreads, *cavities))
        return next_vector, float(np.log(np.linalg.norm(next_vector - vector) + 1e-300))

    def _take_scoring_step(
        self,
        correlation: np.ndarray,
        precision: np.ndarray,
        mean_products: np.ndarray,
        conditional_covariance: np.ndarray,
    ) -> np.ndarray:
        """Move the correlations as far as EM would if the rows lost no information.

        The Fisher information is about K ⊗ K, where K is the mean precision of a row's sites.
        Lagrange multipliers keep the diagonal at 1.
        """
        prior = np.diag(self._prior_variances)
        gradient = precision @ (mean_products + conditional_covariance + prior - correlation)
        gradient = gradient @ precision
        inverse_information = invert_matrix(
            precision - precision @ (conditional_covariance - prior) @ precision
        )
        step = inverse_information @ gradient @ inverse_information
        multipliers = solve_linear_system(inverse_information**2, step.diagonal())
        step -= (inverse_information * multipliers) @ inverse_information
        step = (step + step.T) / 2
        if not np.isfinite(step).all():
            raise np.linalg.LinAlgError
        while not is_semidefinite(correlation + 2 * step):  # at most halve any variance
            step /= 2
        return correlation + step
