"""Report what a cluster level estimates, and warn if pooling mixes two levels that differ."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._covariance.estimate import (
    CovarianceEstimate,
    compute_transformed_residuals,
    estimate_covariance,
    require_estimable,
)
from .._covariance.levels.layout import ClusterLayout, ClusterLevel
from .._covariance.levels.serial import compute_variogram
from .._covariance.options import ModelOptions
from .._covariance.pearson import compute_residuals
from .._data.observations import Observations
from .._data.table import InputTable
from .._utils.diagnostic import Diagnostic
from .._utils.errors import EstimationError
from .._utils.text import format_argument, format_count, format_names, format_value
from .checks import TrendingColumns, check_data

_MIN_NOBS = 3

# Two levels clearly differ if a pair's correlations do so significantly and by a minimum amount,
# and if the between level has enough of its variance to move the pooled correlation.
_DIFFERENCE_TEST_LEVEL = 0.01
_MIN_LEVEL_DIFFERENCE = 0.3
_MIN_POOLED_SHIFT = 0.1
_MIN_CLUSTER_COUNT = 8  # with fewer, the test of a between correlation is unreliable
_MAX_COMPARED_COLUMNS = 100  # bounds the cost; those that vary most between clusters are compared
_MAX_DISTANT_AUTOCORRELATION = 0.15  # above this, the bias of the between level is material


@dataclass(frozen=True)
class LevelsDiffer(Diagnostic):
    """The pair whose correlations differ most clearly between the two levels."""

    names: list[Any]
    within: float
    between: float
    severity = "caution"

    def format_message(self) -> str:
        first, second = map(format_value, self.names)
        return (
            f"The correlation of {first} and {second} is {self.within:+.2f} within clusters and "
            f"{self.between:+.2f} between them, and this model mixes the two levels. Choose "
            f'{format_argument("cluster_level", "within")} or "between", or "pooled" to keep it.'
        )


@dataclass(frozen=True)
class EstimatedLevel(Diagnostic):
    """The level, and the clusters that were too short to contribute to it."""

    level: ClusterLevel
    unused_count: int

    def format_message(self) -> str:
        message = "The network is that of the rows' deviations from their cluster's mean."
        if self.level.name == "between":
            message = (
                "The network is that of the clusters' true means. The noise in their observed "
                "means is removed, and lowers the effective sample size."
            )
        if self.level.is_serial:
            message += (
                " Each cluster's rows are taken as a series, in the table's order: their common "
                "trend is removed, and only distant rows are compared."
            )
        if self.unused_count:
            message += (
                f" Left out {format_count(self.unused_count, 'cluster')} with fewer than "
                f"{self.level.min_lag + 1} rows."
            )
        return message


@dataclass(frozen=True)
class NoBetweenVariance(Diagnostic):
    """Columns whose cluster means vary no more than noise would make them."""

    names: list[Any]
    severity = "caution"

    def format_message(self) -> str:
        return (
            f"The cluster means of {format_names(self.names)} vary no more than the noise within "
            "clusters explains. These columns have no edges, and their variances are placeholders."
        )


@dataclass(frozen=True)
class PersistentSeries(Diagnostic):
    """The autocorrelation that remains between the rows that are taken as independent."""

    lag: int
    autocorrelation: float
    severity = "violation"

    def format_message(self) -> str:
        return (
            f"The clusters are short for their serial dependence: rows {self.lag} apart still "
            f"correlate about {self.autocorrelation:.2f}. That part of the within-cluster "
            "covariance counts as between-cluster."
        )


def check_level(
    table: InputTable,
    observations: Observations,
    covariance: CovarianceEstimate,
    options: ModelOptions,
) -> list[Diagnostic]:
    """Raise ValueError if the model's level cannot be estimated, and else return the findings."""
    level = options.cluster_level
    assert level
    pooled_options = options._replace(cluster_level=None)
    pooled_residuals = compute_transformed_residuals(observations, pooled_options)
    pooled = estimate_covariance(observations, pooled_residuals, pooled_options, repaired=False)
    require_estimable(pooled, table.names, observations)
    if covariance.pairwise_size:
        counts = covariance.pairwise_size.counts.diagonal() + covariance.covariate_rank
        if (counts <= 0).any():
            raise ValueError(
                f"No cluster has two values of {format_names(table.names[counts <= 0])}, so the "
                "levels cannot be separated. Repeat a cluster's value in all of its rows."
            )
    if level.name == "within" and covariance.constant_columns:
        names = format_names(table.names[list(covariance.constant_columns)])
        raise ValueError(
            f"These columns are constant within clusters, apart from any covariates and common "
            f"trend: {names}. Leave them out with columns, or use "
            f"{format_argument('cluster_level', 'between')}."
        )
    require_estimable(covariance._replace(constant_columns=()), table.names, observations)
    complete_nobs = covariance.pairwise_size.nobs if covariance.pairwise_size else covariance.nobs
    if complete_nobs is not None and complete_nobs < _MIN_NOBS:
        raise ValueError(
            f"{format_argument('cluster_level', level.name)} requires an effective sample size of "
            f"at least {_MIN_NOBS}; these clusters give {complete_nobs:.3g}."
        )
    # The steps between the clusters' means look like a trend, but do no harm here.
    findings = check_data(table, observations, pooled, pooled_options)
    return [
        *(finding for finding in findings if not isinstance(finding, TrendingColumns)),
        *describe_level(table.names, observations, covariance, options),
    ]


def describe_level(
    names: pd.Index,
    observations: Observations,
    covariance: CovarianceEstimate,
    options: ModelOptions,
) -> Iterator[Diagnostic]:
    """Report how the model's level was estimated."""
    level = options.cluster_level
    assert level
    layout = ClusterLayout.from_observations(observations, level.min_lag)
    yield EstimatedLevel(level, int(np.sum(~layout.has_distant_rows)))
    if level.name == "within":
        return
    if covariance.constant_columns:
        yield NoBetweenVariance(list(names[list(covariance.constant_columns)]))
    if level.is_serial and level.distant_covariance is None:
        values = compute_transformed_residuals(observations, options).get_unweighted_scores()
        lag = int(np.median(layout.min_lags[layout.has_distant_rows]))
        autocorrelation = _estimate_decay_rate(values[layout.order], layout) ** lag
        if autocorrelation > _MAX_DISTANT_AUTOCORRELATION:
            yield PersistentSeries(lag, autocorrelation)


def _estimate_decay_rate(values: np.ndarray, layout: ClusterLayout) -> float:
    """Return the columns' mean φ, for a first-order autoregression with a variogram ∝ 1 − φᵏ."""
    first, second = (compute_variogram(values, layout, lag) for lag in (1, 2))
    is_varying = (first > 0) & (second > 0)
    if not is_varying.any():
        return 0.0
    return float(np.clip(np.mean(second[is_varying] / first[is_varying]) - 1, 0, 1))


def check_level_difference(
    names: pd.Index, observations: Observations, options: ModelOptions
) -> list[Diagnostic]:
    """Compare each pair's product-moment correlations at the two levels."""
    if observations.design.clusters is None or not options.center or len(names) < 2:
        return []
    layout = ClusterLayout.from_observations(observations)
    if layout.has_distant_rows.sum() < _MIN_CLUSTER_COUNT:
        return []
    scores = options.method.compute_scores(observations)
    columns = _select_compared_columns(scores, layout)
    observations = observations._replace(values=scores[:, columns])
    try:
        within, between = (_estimate_level(observations, name) for name in ("within", "between"))
    except EstimationError:  # the covariates leave a level no degrees of freedom
        return []

    i, j = np.triu_indices(len(columns), 1)
    within_r, within_variances = _get_pair_correlations(within, i, j)
    between_r, between_variances = _get_pair_correlations(between, i, j)
    differences = np.abs(between_r - within_r)
    z = differences / np.sqrt(within_variances + between_variances)
    between_shares = between.scale / np.hypot(between.scale, within.scale)
    is_clear = z > -ndtri(_DIFFERENCE_TEST_LEVEL / 2 / len(i))
    is_clear &= differences > _MIN_LEVEL_DIFFERENCE
    is_clear &= differences * between_shares[i] * between_shares[j] > _MIN_POOLED_SHIFT
    is_clear &= ~np.isin([i, j], within.constant_columns + between.constant_columns).any(axis=0)
    if not is_clear.any():
        return []
    k = np.argmax(z * is_clear)
    pair_names = list(names[columns[[i[k], j[k]]]])
    return [LevelsDiffer(pair_names, float(within_r[k]), float(between_r[k]))]


def _select_compared_columns(scores: np.ndarray, layout: ClusterLayout) -> np.ndarray:
    n, p = scores.shape
    if p <= _MAX_COMPARED_COLUMNS:
        return np.arange(p)
    standardized = compute_residuals(scores, np.ones((n, 1)), True).scores[layout.order]
    mean_squares = layout.sizes @ layout.compute_means(standardized) ** 2
    return np.sort(np.argsort(-mean_squares)[:_MAX_COMPARED_COLUMNS])


def _estimate_level(observations: Observations, name: str) -> CovarianceEstimate:
    """Ignore serial dependence, which can only make the two levels more alike."""
    options = ModelOptions(cluster_level=ClusterLevel(name))
    residuals = compute_transformed_residuals(observations, options)
    return estimate_covariance(observations, residuals, options)


def _get_pair_correlations(
    covariance: CovarianceEstimate, i: np.ndarray, j: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs' correlations, and their null variances, which bound the true ones."""
    sizes = covariance.pairwise_size
    nobs = sizes.compute_pair_nobs(i, j) if sizes else np.full(len(i), covariance.nobs)
    return covariance.correlation.get_entries(i, j), 1 / nobs
