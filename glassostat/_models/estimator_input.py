"""What every estimator receives."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from .._covariance.counts.detection import is_count_table
from .._covariance.estimate import (
    CovarianceEstimate,
    compute_transformed_residuals,
    estimate_covariance,
)
from .._covariance.levels.inflation import estimate_level_inflation
from .._covariance.margins import Margins
from .._covariance.options import ModelOptions
from .._covariance.pearson import Residuals
from .._covariance.short_series import has_lag_one_correlation, is_small_table
from .._covariance.variance_inflation import (
    MIN_ROW_COUNT,
    VarianceInflation,
    estimate_variance_inflation,
)
from .._data.observations import Observations
from .._diagnostics.sampling import describe_sampling
from .._kernels.correlation_source import CorrelationSource
from .._linalg.correlation import DenseCorrelation, FactoredCorrelation
from .._linalg.dense import is_semidefinite
from .._linalg.guarded import compute_eigenvalues, compute_gram_matrix
from .._linalg.penalty_weights import PenaltyWeights
from .._solvers.problem import Problem
from .._utils.diagnostic import Diagnostic
from .._utils.errors import EstimationError
from .._utils.language import select_wording
from .._utils.memory import require_matrix_memory
from .._utils.text import format_argument

# A pair's penalty is raised once nobs exceeds its effective sample size by this factor. A smaller
# factor hardly changes the order in which edges enter the path.
_MIN_REWEIGHTED_SIZE_RATIO = 1.5
_BLOCK_LENGTH_PER_INFLATION = 4  # rows in a block of a series, per unit of its variance inflation
_MIN_BLOCK_COUNT = 8
_MAX_EIGENVALUE_SIZE = 1000  # with more variables, the eigenvalues would slow a summary down
_LEADING_EIGENVALUE_COUNT = 9  # enough for a summary to suggest up to eight hidden factors
_MIN_RESIDUAL_VARIANCE = 1e-9  # given hidden factors; below this it is rounding

# Shrinkage of S towards the identity in nodewise regressions. The minimum permits exactly
# collinear neighbours, with negligible bias.
_MIN_SHRINKAGE = 1e-6
# In standard errors of a correlation: enough to remove a singularity due to estimation error.
_SINGULAR_SHRINKAGE = 0.5
_SINGULARITY_TOL = 1e-7  # on the smallest eigenvalue of S


class EstimatorInput:
    """A covariance estimate, the model's options and, if there are any, the observations.

    Its values never change. What only some estimators need is derived on first use.
    """

    def __init__(
        self,
        covariance: CovarianceEstimate,
        options: ModelOptions,
        observations: Observations | None,
        *,
        residuals: Residuals | None = None,
        variance_inflation: VarianceInflation | None = None,
        serial_inflation: VarianceInflation | None = None,
        leading_eigenvalues: np.ndarray | None = None,
    ) -> None:
        self.covariance = covariance
        self.options = options
        self.observations = observations
        self.size = len(covariance.scale)
        self._cached_residuals = residuals  # spares `variance_inflation` a pass over the rows
        self.trial_estimate: Any = None  # the `Estimate` on which the method was chosen
        self._inherited_inflation = serial_inflation
        if variance_inflation is not None:
            self.variance_inflation = variance_inflation
        if leading_eigenvalues is not None:  # S was not saved, so they cannot be computed
            self.leading_eigenvalues = leading_eigenvalues
        factors = None if options.standardize else 1 / covariance.scale
        weights = PenaltyWeights(options.penalty_weights, factors, options.penalize_diagonal)
        self.problem = Problem(covariance.correlation, weights)

    @classmethod
    def from_observations(
        cls,
        observations: Observations,
        options: ModelOptions,
        serial_inflation: VarianceInflation | None = None,
        residuals: Residuals | None = None,
    ) -> EstimatorInput:
        """Estimate the covariance of the observations.

        If they are a resample, `serial_inflation` is that of the input from which they were drawn.
        `residuals` are those of the method, if the caller has computed them.
        """
        residuals = residuals or compute_transformed_residuals(observations, options)
        covariance = estimate_covariance(observations, residuals, options)
        return cls(
            covariance,
            options,
            observations,
            residuals=residuals,
            serial_inflation=serial_inflation,
        )

    @property
    def is_from_rows(self) -> bool:
        """Whether S was estimated from observations, and not given as a matrix."""
        return self.observations is not None

    @cached_property
    def row_count(self) -> int | None:
        """The number of fitted rows, if it is known."""
        return None if self.observations is None else len(self.observations.values)

    @cached_property
    def selection_problem(self) -> Problem:
        """The problem that rules search, with more penalty on pairs of small effective size.

        Their noise would otherwise enter the path before the other pairs' real edges.
        """
        pairwise_size = self.covariance.pairwise_size
        if pairwise_size is None:
            return self.problem
        require_matrix_memory(self.size, 32, "Weighting the pairs")
        size_ratios = self.covariance.nobs / pairwise_size.compute_all_pair_nobs()
        np.fill_diagonal(size_ratios, 1)
        if size_ratios.max() <= _MIN_REWEIGHTED_SIZE_RATIO:
            return self.problem
        matrix = np.where(size_ratios > _MIN_REWEIGHTED_SIZE_RATIO, np.sqrt(size_ratios), 1)
        matrix *= PenaltyWeights(self.options.penalty_weights).to_dense(self.size)
        return Problem(self.covariance.correlation, self.problem.weights._replace(matrix=matrix))

    @cached_property
    def correlation_source(self) -> CorrelationSource:
        """S with its shrinkage, in the form that the kernels of the nodewise regressions read."""
        correlation = self.covariance.correlation
        n = self.require_nobs("The graph search")
        matrix = np.ascontiguousarray(correlation[0])  # S, or its factor
        # If S is singular although n > p, every additional edge would appear significant.
        is_spuriously_singular = self.covariance.repair or (
            not self.observations
            and n > self.size
            and not is_semidefinite(matrix, _SINGULARITY_TOL)
        )
        shrinkage = _SINGULAR_SHRINKAGE / math.sqrt(n) if is_spuriously_singular else _MIN_SHRINKAGE
        return CorrelationSource(matrix, isinstance(correlation, FactoredCorrelation), shrinkage)

    @cached_property
    def variance_inflation(self) -> VarianceInflation:
        """The effect of dependent rows and heavy tails on the variance of a correlation."""
        if self.observations is None:
            return VarianceInflation()
        residuals = self._cached_residuals
        self._cached_residuals = None  # it is as large as the data, and not needed again
        if residuals is None:
            residuals = compute_transformed_residuals(self.observations, self.options)
        if self.options.cluster_level:
            return estimate_level_inflation(
                residuals, self.observations, self.options.cluster_level
            )
        return estimate_variance_inflation(
            residuals,
            self.covariance.correlation,
            self.observations,
            self.options.method.has_score_variance,
            self._inherited_inflation,
        )

    @property
    def serial_inflation(self) -> VarianceInflation | None:
        """The inflation that the resamples of a series inherit, or None for other rows.

        Their own spectra would understate it, because the dependence ends at each block's border.
        """
        return self.variance_inflation.remove_tails() if self.is_series else None

    @cached_property
    def has_row_multiplier(self) -> bool:
        """Whether the rows are counts with their own depths, or parts of a whole."""
        return is_count_table(self.require_observations("Detecting counts"))

    @cached_property
    def leading_eigenvalues(self) -> np.ndarray:
        """The largest eigenvalues of the correlation matrix, descending; none if it is large."""
        if self.size > _MAX_EIGENVALUE_SIZE:
            return np.empty(0)
        eigenvalues = compute_eigenvalues(self.covariance.correlation.to_dense())
        return eigenvalues[::-1][:_LEADING_EIGENVALUE_COUNT]

    @cached_property
    def margins(self) -> Margins:
        """The mapping of rows to the correlation scale, and back."""
        return Margins.from_estimate(self.covariance, self.observations, self.options.method)

    @cached_property
    def sampling_diagnostics(self) -> tuple[Diagnostic, ...]:
        """What the design and the variance inflation do to the effective sample size."""
        if self.observations is None:
            return ()
        nobs = self.require_nobs("The summary")
        return describe_sampling(self.observations, nobs, self.variance_inflation)

    @property
    def is_series(self) -> bool:
        """Whether the rows are treated as one series."""
        if self.observations is None:
            return False
        design = self.observations.design
        if design.serial is False or design.clusters is not None:
            return False
        return self.variance_inflation.dependence_loadings is not None

    @property
    def inference_input(self) -> EstimatorInput:
        """The input for intervals and tests, which take rows for a series on weaker evidence."""
        return self._short_series_input or self

    @cached_property
    def _short_series_input(self) -> EstimatorInput | None:
        observations = self.observations
        if observations is None or self.is_series:
            return None
        values, _, design = observations
        is_undecided = design.serial is None and design.clusters is None
        if not (is_undecided and len(values) >= MIN_ROW_COUNT and is_small_table(values)):
            return None
        residuals = compute_transformed_residuals(observations, self.options)
        if not has_lag_one_correlation(values, residuals):
            return None
        series = observations._replace(design=design._replace(serial=True))
        return EstimatorInput(self.covariance, self.options, series, residuals=residuals)

    @property
    def objective_offset(self) -> float:
        """The term that takes an objective from the correlation scale to that of the penalty."""
        return 0.0 if self.options.standardize else 2 * float(np.log(self.covariance.scale).sum())

    def compute_independent_nobs(self, purpose: str) -> float:
        """Return the effective sample size after allowing for a series or for clusters."""
        return max(self.require_nobs(purpose) / self.variance_inflation.dependence_factor, 1)

    def build_resampling_rows(self, purpose: str, block_multiplier: int = 1) -> Observations:
        """Return the observations to split or resample, in blocks if they are a series.

        Blocks that are `block_multiplier` times as long are more nearly independent, which
        matters to the level of a test.
        """
        observations = self.require_observations(purpose)
        design = observations.design._replace(serial=self.is_series)
        if design.clusters is not None and not np.ptp(design.clusters[design.row_indices]):
            raise EstimationError(
                f"{purpose} requires at least two clusters; all rows have the same label."
            )
        if self.is_series and design.block_length == 1:
            n = len(observations.values)
            dependence_span = (
                _BLOCK_LENGTH_PER_INFLATION * self.variance_inflation.dependence_factor
            )
            length = block_multiplier * max(n ** (1 / 3), dependence_span)
            design = design._replace(block_length=round(min(length, n / _MIN_BLOCK_COUNT)))
        return observations._replace(design=design)

    def compute_canonical_row_order(self, purpose: str) -> np.ndarray:
        """Return row indices in an order that only the values determine, or a series' own order.

        A random split of the rows in this order does not depend on how the table was sorted.
        """
        observations = self.require_observations(purpose)
        if self.is_series:
            return np.arange(len(observations.values))
        scores = compute_transformed_residuals(observations, self.options).scores
        # Square roots, because sums of ranks or of their squares could tie.
        return np.argsort(np.sqrt(np.abs(scores)).sum(axis=1), kind="stable")

    def condition_on_factors(self, loadings: np.ndarray | None) -> EstimatorInput:
        """Return the input for the residuals of hidden factors with these (p, k) `loadings`."""
        if loadings is None:
            return self
        require_matrix_memory(self.size, 32, "Removing hidden factors from the correlations")
        matrix = self.covariance.correlation.to_dense() - compute_gram_matrix(loadings.T)
        residual_variances = np.maximum(matrix.diagonal(), _MIN_RESIDUAL_VARIANCE)
        matrix /= np.sqrt(np.outer(residual_variances, residual_variances))
        np.fill_diagonal(matrix, 1)

        pairwise_size = self.covariance.pairwise_size
        if pairwise_size and not self.covariance.is_imputed:
            # The errors in S stay the same, so they are larger relative to a smaller variance.
            errors = pairwise_size.compute_error_variances()
            inflation = pairwise_size.inflation * (1 + errors / residual_variances) / (1 + errors)
            pairwise_size = pairwise_size._replace(inflation=inflation)
        covariance = self.covariance._replace(
            correlation=DenseCorrelation(matrix),
            scale=self.covariance.scale * np.sqrt(residual_variances),
            nobs=self.require_nobs("A fit with hidden factors") - loadings.shape[1],
            pairwise_size=pairwise_size,
        )
        variance_inflation = self.variance_inflation._replace(fourth_moments=None)
        return EstimatorInput(covariance, self.options, None, variance_inflation=variance_inflation)

    def require_nobs(self, purpose: str) -> float:
        """Return the effective sample size, or raise an error that names the `purpose`."""
        if self.covariance.nobs is None:
            remedy = select_wording(python="pass nobs to from_covariance", r="give nobs beside cov")
            raise ValueError(f"{purpose} needs the number of observations: {remedy}.")
        return self.covariance.nobs

    def require_observations(self, purpose: str) -> Observations:
        """Return the observations, or raise an error that names the `purpose`."""
        if self.observations is None:
            call = select_wording(python="GraphicalModel(data)", r="glassostat(x)")
            raise ValueError(
                f"{purpose} needs the rows, but this model was made from a covariance matrix and "
                f"stores no observations. Use {call}."
            )
        return self.observations


class RowlessInput(EstimatorInput):
    """The input of a fit that was saved without its rows. What depends on them raises."""

    def __init__(
        self,
        covariance: CovarianceEstimate,
        options: ModelOptions,
        margins: Margins,
        sampling_diagnostics: tuple[Diagnostic, ...],
        leading_eigenvalues: np.ndarray | None,
        row_count: int | None,
    ) -> None:
        super().__init__(covariance, options, None, leading_eigenvalues=leading_eigenvalues)
        self.margins = margins
        self.row_count = row_count
        self.sampling_diagnostics = sampling_diagnostics

    @property
    def is_from_rows(self) -> bool:
        return True

    @cached_property
    def variance_inflation(self) -> VarianceInflation:
        raise build_rowless_error("The variance of intervals, bounds and rules")

    def require_observations(self, purpose: str) -> Observations:
        raise build_rowless_error(purpose)


def build_rowless_error(purpose: str) -> ValueError:
    """Return the error for a `purpose` that needs the rows of a fit that was saved without them."""
    return ValueError(
        f"{purpose} needs the rows, but this fit was saved without them. Save it with "
        f"{format_argument('data', True)}."
    )
