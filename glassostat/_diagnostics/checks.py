"""Run the checks for valid data that give a misleading graph: counters, trends and outliers.

Each check screens all columns cheaply, and examines only the suspects in full.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._covariance.counts.detection import is_composition, is_count_table
from .._covariance.estimate import CovarianceEstimate
from .._covariance.methods import Counts, Custom
from .._covariance.options import ModelOptions
from .._covariance.pearson import compute_residuals
from .._data.observations import Observations
from .._data.table import InputTable
from .._linalg.correlation import DenseCorrelation
from .._utils.diagnostic import Diagnostic
from .._utils.text import format_argument, format_count, format_names, format_value
from .derived_columns import check_derived_columns
from .identifiers import check_identifiers
from .missing_codes import check_missing_codes
from .row_effects import RowMultiplier
from .summary_rows import SummaryRows, find_summary_rows

_MIN_ROW_COUNT = 20  # with fewer, every check would fire by chance
# The part of the table that is checked for trends, which keeps that cheaper than computing S.
_TREND_ROW_COUNT = 500
_TREND_COLUMN_COUNT = 15
_MIN_TREND_AUTOCORRELATION = 0.75  # at lag 1; sorting the rows by a total does not reach it
# A trend leaves most of its variance between the means of long blocks of rows, and a stationary
# series, such as band-passed noise, does not. Blocks are twice as long as the lags that the
# variance inflation of a series covers, unless that gives too few of them.
_MIN_BETWEEN_BLOCK_FRACTION = 0.5
_BLOCK_LENGTH_PER_ROOT_N = 4
_MIN_BLOCK_COUNT = 5
_MIN_OUTLIER_SQUARED_Z = 25  # at small n, a row can give half of the variance by chance
# Among thousands of columns a few always have a dominant row, and they do not shape the graph.
_MIN_DOMINATED_FRACTION = 0.01
_MIN_REDUCED_ROW_LENGTH = 1000  # at which NumPy's overhead for each row is negligible


@dataclass(frozen=True)
class TrendingColumns(Diagnostic):
    """Examples of trending columns, and the median lag-1 autocorrelation of those checked."""

    names: list[Any]
    autocorrelation: float
    is_positive: bool
    severity = "violation"

    def format_message(self) -> str:
        remedy = "log returns" if self.is_positive else "differences"
        return (
            f"Successive rows are alike (median lag-1 autocorrelation {self.autocorrelation:.2f}) "
            f"in columns such as {format_names(self.names, 3)}. If they are prices or other "
            f"trending series, unrelated trends make edges: use their {remedy}."
        )


@dataclass(frozen=True)
class DominantRow(Diagnostic):
    """Columns in which one row gives most of the variance.

    `row_label` identifies that row for the first of them. It is neither stored nor summarised.
    """

    names: list[Any]
    row_label: Any = None
    severity = "violation"

    def format_message(self) -> str:
        return (
            f"One row gives over half of the variance in {format_count(len(self.names), 'column')}"
            f": {format_names(self.names)}. Edges may come from single rows. Correct them, or use "
            f'{format_argument("method", "cellwise")}, or "copula" if the columns are skewed.'
        )

    def format_warning(self) -> str:
        return (
            f"{self.format_message()} For {format_value(self.names[0])}, it is row "
            f"{format_value(self.row_label)}."
        )


def check_data(
    table: InputTable,
    observations: Observations,
    covariance: CovarianceEstimate,
    options: ModelOptions,
    has_row_effect: bool | None = None,
) -> list[Diagnostic]:
    """Return a diagnostic for each check that the observations fail.

    `has_row_effect` is the result of `is_count_table`, if the caller has it.
    """
    values = observations.values
    if len(values) < _MIN_ROW_COUNT:
        return []
    minima, maxima = _compute_range(values)
    method = options.method

    pearson_correlation = None
    dominant_row = None
    if method.has_columnwise_scores and not method.is_latent and options.center:
        scores = method.compute_scores(observations)
        is_untransformed = scores is values
        score_range = (minima, maxima) if is_untransformed else _compute_range(scores)
        dominant_row = _check_dominant_rows(table, observations, covariance, scores, score_range)
        is_unadjusted = not (covariance.pairwise_size or covariance.covariate_rank)
        is_dense = isinstance(covariance.correlation, DenseCorrelation)
        if is_untransformed and is_unadjusted and is_dense:
            pearson_correlation = covariance.correlation.to_dense()

    if isinstance(method, Counts):
        row_multiplier = None
        is_closed = is_composition(values)
    else:
        if has_row_effect is None:
            has_row_effect = not isinstance(method, Custom) and is_count_table(observations)
        row_multiplier = RowMultiplier() if has_row_effect else None
        is_closed = has_row_effect and is_composition(values)

    covariates = _select_slope_covariates(table, observations)
    results = [
        *check_identifiers(table.names, values, minima, maxima),
        _check_summary_rows(table, observations, minima, maxima),
        check_missing_codes(table.names, values, minima, maxima),
        None if covariates is None else _check_covariate_codes(covariates),
        _check_trends(table.names, observations),
        None
        if is_closed
        else check_derived_columns(table.names, values, pearson_correlation, covariates),
        row_multiplier or dominant_row,
    ]
    return [diagnostic for diagnostic in results if diagnostic]


def _compute_range(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the minima and maxima of the columns, without their missing values."""
    # NumPy reduces row by row, which is slow for short rows. So several are joined into one.
    n, p = values.shape
    joined_count = min(math.ceil(_MIN_REDUCED_ROW_LENGTH / p), n)
    joined_rows = values[n % joined_count :].reshape(-1, joined_count * p)
    minima, maxima = (
        extreme.reduce(
            np.vstack([extreme.reduce(joined_rows).reshape(-1, p), values[:joined_count]])
        )
        for extreme in (np.fmin, np.fmax)
    )
    return minima, maxima


def _check_summary_rows(
    table: InputTable, observations: Observations, minima: np.ndarray, maxima: np.ndarray
) -> Diagnostic | None:
    row_index_by_statistic = find_summary_rows(observations.values, minima, maxima)
    if not row_index_by_statistic:
        return None
    row_indices = observations.design.row_indices[list(row_index_by_statistic.values())]
    return SummaryRows(list(row_index_by_statistic), tuple(table.row_labels.labels[row_indices]))


def _select_slope_covariates(table: InputTable, observations: Observations) -> pd.DataFrame | None:
    """Return the numeric covariates of the fitted rows, or None if the model has none."""
    indices = [k for k, term in enumerate(table.coding.terms) if isinstance(term, tuple)]
    return table.covariates.iloc[observations.design.row_indices, indices] if indices else None


def _check_covariate_codes(covariates: pd.DataFrame) -> Diagnostic | None:
    """Check for codes, which attenuate the slopes so that the covariate's effects give edges."""
    values = covariates.to_numpy(float)
    codes = check_missing_codes(covariates.columns, values, *_compute_range(values))
    return replace(codes, are_covariates=True) if codes else None


def _check_trends(names: pd.Index, observations: Observations) -> Diagnostic | None:
    values = observations.values
    step = max(len(names) // _TREND_COLUMN_COUNT, 1)
    column_indices = np.arange(0, len(names), step)
    scores = None
    if observations.regressors.shape[1] > 1:  # a trend that the covariates explain is harmless
        scores = compute_residuals(values[:, column_indices], observations.regressors, True).scores
    sample = values[:_TREND_ROW_COUNT, ::step]
    series = sample if scores is None else scores[:_TREND_ROW_COUNT]
    if np.isnan(sample).any():  # a series may start late
        is_missing = np.isnan(values[:, ::step])
        row_indices = np.argsort(is_missing, axis=0, kind="stable")[:_TREND_ROW_COUNT]
        sample = values[row_indices, column_indices]
        series = sample if scores is None else np.take_along_axis(scores, row_indices, axis=0)
        is_observed = ~np.isnan(sample)
        series = np.where(is_observed, series, 0)
        means = series.sum(axis=0) / np.maximum(is_observed.sum(axis=0), 1)
        centered = (series - means) * is_observed
    else:
        centered = series - np.einsum("ij->j", series) / len(series)
    lagged_products = np.einsum("ij,ij->j", centered[1:], centered[:-1])
    squares = np.einsum("ij,ij->j", centered, centered)
    autocorrelations = lagged_products / np.where(squares > 0, squares, np.inf)

    median = np.sort(autocorrelations)[len(column_indices) // 2]
    if median < _MIN_TREND_AUTOCORRELATION:
        return None
    persistent_indices = np.flatnonzero(autocorrelations >= _MIN_TREND_AUTOCORRELATION)
    fractions = np.empty(len(persistent_indices))
    for k, index in enumerate(persistent_indices):
        column = values[:, column_indices[index]]
        adjusted = column if scores is None else scores[:, index]
        fractions[k] = _compute_between_block_fraction(adjusted[~np.isnan(column)])
    is_trending = fractions >= _MIN_BETWEEN_BLOCK_FRACTION
    if is_trending.mean() < 0.5:
        return None
    trending_names = names[column_indices[persistent_indices[is_trending]]]
    return TrendingColumns(list(trending_names), float(median), bool(np.nanmin(sample) > 0))


def _compute_between_block_fraction(series: np.ndarray) -> float:
    """Return the fraction of the variance of a series that lies between the means of its blocks."""
    n = len(series)
    block_count = max(round(np.sqrt(n) / _BLOCK_LENGTH_PER_ROOT_N), _MIN_BLOCK_COUNT)
    centered = series - series.mean()
    blocks = np.array_split(centered, min(block_count, n))
    return sum(block.sum() ** 2 / len(block) for block in blocks) / (centered @ centered)


def _check_dominant_rows(
    table: InputTable,
    observations: Observations,
    covariance: CovarianceEstimate,
    scores: np.ndarray,
    score_range: tuple[np.ndarray, np.ndarray],
) -> Diagnostic | None:
    n, p = scores.shape
    assert covariance.coefficients is not None
    pairwise_size = covariance.pairwise_size
    counts = pairwise_size.counts.diagonal() if pairwise_size else n - covariance.covariate_rank
    weights = np.ones((1, 1)) if observations.weights is None else observations.weights[:, None]
    variances = covariance.scale**2
    thresholds = np.maximum(counts / 2 / weights.max(), _MIN_OUTLIER_SQUARED_Z) * variances
    minima, maxima = score_range
    means = covariance.coefficients[0]
    suspects = np.flatnonzero(np.maximum(maxima - means, means - minima) ** 2 > thresholds)
    if not len(suspects):
        return None

    fitted = observations.regressors @ covariance.coefficients[:, suspects]
    squares = (scores[:, suspects] - fitted) ** 2
    squares *= weights * (squares > thresholds[suspects])
    is_dominated = np.fmax.reduce(squares) > (counts / 2 * variances)[suspects]
    if is_dominated.sum() < max(_MIN_DOMINATED_FRACTION * p, 1):
        return None
    row_index = observations.design.row_indices[np.nanargmax(squares[:, is_dominated.argmax()])]
    dominated_names = list(table.names[suspects[is_dominated]])
    return DominantRow(dominated_names, table.row_labels.labels[row_index])
