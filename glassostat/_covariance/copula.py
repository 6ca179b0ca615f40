"""The Gaussian copula of any mix of ordinal, binary, censored and skewed columns.

`Copula.bind_to_table` selects the cheapest computation that is valid for the table.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._data.observations import Observations
from .._data.table import InputTable
from .._linalg.correlation import DenseCorrelation
from .._linalg.guarded import compute_eigenvalues
from .._utils.diagnostic import Diagnostic
from .._utils.memory import require_memory
from .gross_errors import has_gross_errors
from .latent_correlation import estimate_latent_correlation
from .latent_intervals import LatentIntervals, compute_truncated_moments
from .methods import CorrelationResult, Method, Polychoric
from .ordinal import (
    MAX_ORDINAL_LEVELS,
    find_imputed_means,
    is_rating_scale,
)
from .outlying_cells import MIN_OUTLIER_Z, find_outlying_cells, standardize_robustly
from .pearson import Residuals, compute_residuals
from .probit import fit_error_intervals
from .ranks import compute_normal_scores
from .row_scales import compute_rescaled_residuals
from .transforms import NormalScoreTransform

# Ties that hide this fraction of a variance, times 1 / √n, bias a partial correlation by about a
# tenth of its standard error.
_MIN_SCALED_HIDDEN_FRACTION = 0.3
_MAX_ROW_OPERATIONS = 4e8  # of one pass over the rows, at about 0.1 s
_MIN_ROWS_PER_VARIABLE = 2  # with fewer, whole rows would be fitted almost exactly
_BYTES_PER_VALUE = 600  # for the sites, and the extrapolation's history of the cavities
# Pairwise estimates are as good as those from whole rows if their errors are at most this multiple
# of the smallest eigenvalue.
_MAX_RELATIVE_PAIRWISE_ERROR = 1.0
_TRANSFORM_ROUND_COUNT = 2  # a third changes the partial correlations by under 0.003
# The first transform omits the values beyond this. It would otherwise compress the outliers.
_MAX_INITIAL_Z = 5
_SELECTION_LEVEL = 0.1  # of the test that values are missing completely at random


class Copula(Method):
    """The copula of columns without ties: the multivariate t of their normal scores."""

    name = "copula"
    is_latent = True
    keeps_units = True
    has_columnwise_scores = False

    def bind_to_table(self, table: InputTable) -> Method:
        return select_copula_method(table.values, find_tied_columns(table.values))

    def compute_residuals(self, observations: Observations, center: bool) -> Residuals:
        scores = self.compute_scores(observations)
        return compute_rescaled_residuals(
            scores, observations.regressors, center, observations.weights
        )


class CellwiseCopula(Copula):
    """The copula of skewed columns with outlying values, which are treated as missing."""

    def prepare_observations(self, observations: Observations) -> Observations:
        """Alternate between the transform of the other values, and the outliers on its scale."""
        values, regressors, _ = super().prepare_observations(observations)
        z_scores = np.abs(standardize_robustly(values))
        is_outlier = z_scores > MIN_OUTLIER_Z
        masked = np.where(z_scores > _MAX_INITIAL_Z, np.nan, values)
        for _ in range(_TRANSFORM_ROUND_COUNT):
            scores = NormalScoreTransform.from_values(masked, observations.weights).apply(values)
            is_outlier = find_outlying_cells(scores, regressors, observations.weights, is_outlier)
            masked = np.where(is_outlier, np.nan, values)
        return observations._replace(values=masked)

    def prepare_jackknife(self, observations: Observations) -> tuple[Observations, Method]:
        return self.prepare_observations(observations), Copula()


class ResidualCopula(Copula):
    """The copula of the regression's errors, for covariates that add to skewed errors."""

    ranks_residuals = True

    def prepare_observations(self, observations: Observations) -> Observations:
        values, regressors, _ = super().prepare_observations(observations)
        residuals = compute_residuals(values, regressors, True, observations.weights)
        return observations._replace(values=residuals.get_unweighted_scores() * residuals.scale)


@dataclass(frozen=True)
class CopulaColumns(Diagnostic):
    """How many columns have ties that matter, and whether whole rows were used."""

    tied_count: int
    column_count: int
    uses_whole_rows: bool

    def format_message(self) -> str:
        source = "whole rows, by approximate likelihood" if self.uses_whole_rows else "each pair"
        return (
            f"In {self.tied_count} of the {self.column_count} columns, a tied value stands for an "
            f"interval of the latent variable. The correlations are estimated from {source}."
        )


@dataclass(frozen=True, eq=False)
class IntervalCopula(Polychoric):
    """The copula of columns with ties (`is_ordinal`) or missing values."""

    name = "copula"
    supports = Copula.supports
    keeps_units = True
    has_interval_likelihood = True
    max_table_levels = (
        MAX_ORDINAL_LEVELS  # a censored column has many, and the cost is their square
    )
    prior_row_count = 1.0

    uses_whole_rows: bool = True

    @property
    def has_score_variance(self) -> bool:
        return bool(np.mean(self.is_ordinal) < 0.5)

    def compute_scores(self, observations: Observations) -> np.ndarray:
        return compute_normal_scores(super().compute_scores(observations), observations.weights)

    def compute_correlations(
        self, observations: Observations, residuals: Residuals
    ) -> CorrelationResult:
        if not self.uses_whole_rows:
            return super().compute_correlations(observations, residuals)
        require_memory(
            _BYTES_PER_VALUE * observations.values.size, "The copula", "Use fewer rows or columns."
        )
        is_varying = ~residuals.is_constant
        matrix = np.eye(len(is_varying))
        inflation = np.ones(len(is_varying))
        if is_varying.sum() < 2:
            return CorrelationResult(DenseCorrelation(matrix), residuals.scale, inflation)
        intervals = self._find_intervals(self.prepare_observations(observations), residuals)
        latent = estimate_latent_correlation(
            LatentIntervals(*(bounds[:, is_varying] for bounds in intervals)),
            residuals.weights,
            self.prior_row_count,
        )
        matrix[np.ix_(is_varying, is_varying)] = latent.matrix
        inflation[is_varying] = latent.inflation
        correlation = DenseCorrelation(matrix)
        return CorrelationResult(correlation, residuals.scale, inflation, latent.progress)

    def prepare_jackknife(self, observations: Observations) -> tuple[Observations, Method]:
        observations, method = super().prepare_jackknife(observations)
        arguments = {field.name: getattr(method, field.name) for field in fields(self)}
        return observations, _WeakPriorCopula(**arguments)

    def describe_columns(self, names: pd.Index) -> list[Diagnostic]:
        columns = CopulaColumns(int(np.sum(self.is_ordinal)), len(names), self.uses_whole_rows)
        return [columns, *super().describe_columns(names)[1:]]

    def _find_intervals(self, observations: Observations, residuals: Residuals) -> LatentIntervals:
        """Bound each latent error. In a column without ties, it is the score's residual."""
        intervals = LatentIntervals.from_scores(residuals.get_unweighted_scores())
        is_tied = self.is_ordinal & ~residuals.is_constant
        tied = observations._replace(values=observations.values[:, is_tied])
        if residuals.covariate_rank:
            lower, upper = fit_error_intervals(tied)
        else:
            lower, upper, _ = LatentIntervals.from_ranks(tied)
        intervals.lower[:, is_tied] = lower
        intervals.upper[:, is_tied] = upper
        return intervals


class _WeakPriorCopula(IntervalCopula):
    """For intervals: near a correlation of 1, a whole row's prior biases Θ by several errors."""

    prior_row_count = 0.1


def compute_hidden_fractions(values: np.ndarray) -> np.ndarray:
    """Return the fraction of each column's latent variance that lies within its tied values."""
    n, p = values.shape
    columns = np.sort(values.T)  # missing values are last, and equal no other
    observed_counts = np.maximum(n - np.isnan(columns).sum(axis=1), 1)
    is_repeat = np.zeros((p, n + 1), bool)
    is_repeat[:, 1:-1] = columns[:, 1:] == columns[:, :-1]
    # A run of tied values has one change at its first value, and one at its last.
    column_indices, positions = np.divmod(np.flatnonzero(np.diff(is_repeat)), n)
    column_indices = column_indices[::2]
    lower = positions[::2] / observed_counts[column_indices]
    upper = (positions[1::2] + 1) / observed_counts[column_indices]
    variances = compute_truncated_moments(ndtri(lower), ndtri(upper))[1]
    return np.bincount(column_indices, variances * (upper - lower), p)


def find_tied_columns(values: np.ndarray) -> np.ndarray:
    """Mark the columns whose ties are enough to bias a correlation."""
    return compute_hidden_fractions(values) > _MIN_SCALED_HIDDEN_FRACTION / np.sqrt(len(values))


def select_copula_method(
    values: np.ndarray,
    is_tied: np.ndarray,
    correlate_plain: Callable[[Method], CorrelationResult] | None = None,
) -> Method:
    """Use normal scores, whole rows or pairs, as the ties, missing values and size require.

    A caller that will need a method's estimate from `values` without weights or covariates passes
    `correlate_plain`, and keeps its result.
    """
    n, p = values.shape
    has_errors = has_gross_errors(values, include_rows=True)
    is_missing = np.isnan(values)
    operation_count = np.sum((is_missing | is_tied).sum(axis=1) ** 3.0) + n * p**2
    is_affordable = operation_count <= _MAX_ROW_OPERATIONS and n >= _MIN_ROWS_PER_VARIABLE * p
    needs_whole_rows = is_affordable and _has_selective_missingness(values)
    if not is_tied.any() and not needs_whole_rows:
        return Copula(masks_gross_errors=has_errors)

    is_rating = np.array([is_rating_scale(column) for column in values.T])
    pairwise = IntervalCopula(
        is_tied,
        find_imputed_means(values, is_rating),
        uses_whole_rows=False,
        masks_gross_errors=has_errors,
    )
    # Whole rows are exact with one tied column. With more they have a small bias, which only the
    # pairs' larger errors outweigh.
    if is_affordable and not needs_whole_rows:
        correlate_plain = correlate_plain or partial(_correlate_plain, values)
        needs_whole_rows = is_tied.sum() == 1 or not _has_small_errors(
            correlate_plain(pairwise), is_missing
        )
    return replace(pairwise, uses_whole_rows=True) if needs_whole_rows else pairwise


def _has_selective_missingness(values: np.ndarray) -> bool:
    """Return whether a column lacks over √n values, in rows that differ in another column."""
    n, p = values.shape
    is_missing = np.isnan(values)
    indicators = is_missing[:, is_missing.sum(axis=0) > np.sqrt(n)].astype(float)
    if not indicators.size:
        return False
    scores = compute_residuals(compute_normal_scores(values), np.ones((n, 1)), True).scores
    indicators -= indicators.mean(axis=0)
    z_scores = indicators.T @ scores / np.sqrt((indicators**2).T @ scores**2 + 1e-300)
    return bool(np.abs(z_scores).max() > -ndtri(_SELECTION_LEVEL / 2 / (p * len(z_scores))))


def _correlate_plain(values: np.ndarray, method: Method) -> CorrelationResult:
    observations = Observations.from_independent_rows(values, np.ones((len(values), 1)))
    return method.compute_correlations(observations, method.compute_residuals(observations, True))


def _has_small_errors(pairwise: CorrelationResult, is_missing: np.ndarray) -> bool:
    """Compare the norm of the errors due to ties and missing values with the least eigenvalue."""
    n, p = is_missing.shape
    assert pairwise.inflation is not None
    inflation = pairwise.inflation / np.maximum(1 - is_missing.mean(axis=0), 1 / n)
    error_norm = 2 * np.sqrt(p / n) * (inflation.max() - 1)
    min_eigenvalue = compute_eigenvalues(pairwise.correlation.to_dense())[0]
    return bool(error_norm <= _MAX_RELATIVE_PAIRWISE_ERROR * min_eigenvalue)
