"""Draw a sample from a known population, fit it, and compare the fit with the truth."""

from typing import NamedTuple

import numpy as np

from .._covariance.estimate import CovarianceEstimate
from .._covariance.options import ModelOptions
from .._data.matrices import read_covariance
from .._data.observations import Observations
from .._linalg.correlation import DenseCorrelation
from .._linalg.guarded import compute_eigenvalues, compute_gram_matrix
from .._models.estimator_input import EstimatorInput
from .._models.gaussian.estimates import PrecisionEstimator
from .._utils.memory import require_matrix_memory, require_memory
from .replay import require_converged

# Peak memory, including the temporary copies.
_BYTES_PER_DRAWN_VALUE = 16
_BYTES_PER_FITTED_VALUE = 48
_BYTES_PER_MATRIX_ENTRY = 32

FAILED_TRIAL = {"success": 0.0, "sensitivity": 0.0}
"""The measures of a trial that gave no estimate. Its other measures are undefined."""


def draw_rows(
    cholesky_factor: np.ndarray, n: int, df: float | None, rng: np.random.Generator
) -> np.ndarray:
    """Draw n rows with this covariance factor: Gaussian, or multivariate t if `df` is given."""
    p = len(cholesky_factor)
    description = f"Drawing {n:,} rows of {p:,} variables"
    require_memory(_BYTES_PER_DRAWN_VALUE * n * (p + 1), description, "Draw fewer rows.")
    rows = rng.standard_normal((n, p)) @ cholesky_factor.T
    return rows if df is None else rows * np.sqrt((df - 2) / rng.chisquare(df, (n, 1)))


def draw_scatter(cholesky_factor: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw XᵀX for n Gaussian rows. By Bartlett's decomposition, the cost does not grow with n."""
    p = len(cholesky_factor)
    require_matrix_memory(p, _BYTES_PER_MATRIX_ENTRY, "Drawing the covariance")
    if n < p:
        factor = draw_rows(cholesky_factor, n, None, rng).T
    else:
        diagonal = np.sqrt(rng.chisquare(float(n) - np.arange(p)))
        factor = cholesky_factor @ (np.tril(rng.standard_normal((p, p)), -1) + np.diag(diagonal))
    return compute_gram_matrix(factor.T)


def draw_gaussian_input(
    factor: np.ndarray, n: int, options: ModelOptions, rng: np.random.Generator
) -> EstimatorInput:
    """Draw the sample covariance of n Gaussian rows whose covariance is factor · factorᵀ."""
    scatter = draw_scatter(factor, n - options.center, rng)
    correlation, scale, _ = read_covariance(scatter / n)
    covariance = CovarianceEstimate(DenseCorrelation(correlation), scale, n)
    return EstimatorInput(covariance, options, None)


class Simulation(NamedTuple):
    """A population's precision and covariance factor, its t degrees of freedom, and how to fit."""

    true_precision: np.ndarray
    cholesky_factor: np.ndarray
    df: float | None
    options: ModelOptions
    estimator: PrecisionEstimator

    def run_trial(self, task: tuple[int, int]) -> dict[str, float]:
        """Return the measures of the fit to one sample, given its (size, seed)."""
        n, seed = task
        estimator_input = self._draw_input(n, np.random.default_rng(seed))
        estimate = self.estimator.compute_estimate(estimator_input)
        require_converged(estimate.converged)

        truth = self.true_precision
        require_matrix_memory(len(truth), _BYTES_PER_MATRIX_ENTRY, "Scoring the estimate")
        precision = estimate.solution.precision.to_data_units(estimator_input.covariance.scale)
        matrix = precision.to_dense()
        errors = matrix - truth
        true_count = np.count_nonzero(truth) - len(truth)
        selected_count = len(precision.rows)
        correct_count = np.count_nonzero(truth[precision.rows, precision.columns])
        return {
            "success": float((np.sign(matrix) == np.sign(truth)).all()),
            "sensitivity": correct_count / true_count if true_count else 1.0,
            "false_discovery": (selected_count - correct_count) / max(selected_count, 1),
            "n_edges": precision.n_edges,
            "penalty": estimate.start.lasso.penalty,
            "max_error": np.abs(errors).max(),
            "frobenius_error": float(np.linalg.norm(errors)),
            "spectral_error": np.abs(compute_eigenvalues(errors)).max(),
        }

    def _draw_input(self, n: int, rng: np.random.Generator) -> EstimatorInput:
        if self.df is None and not self.estimator.needs_rows:
            return draw_gaussian_input(self.cholesky_factor, n, self.options, rng)
        byte_count = _BYTES_PER_FITTED_VALUE * n * (len(self.true_precision) + 1)
        require_memory(byte_count, f"A trial with {n:,} rows", "Reduce nobs.")
        values = draw_rows(self.cholesky_factor, n, self.df, rng)
        intercept = np.ones((n, int(self.options.center)))
        observations = Observations.from_independent_rows(values, intercept)
        return EstimatorInput.from_observations(observations, self.options)
