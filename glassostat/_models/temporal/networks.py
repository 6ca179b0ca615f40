"""The whole estimator: the autoregression, and the two undirected networks beside it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._covariance.levels.layout import ClusterLayout
from ..._covariance.options import ModelOptions, apply_cluster_level, resolve_missing_strategy
from ..._data.design import SamplingDesign
from ..._data.observations import Observations
from ..._utils.errors import EstimationError
from ..estimator_input import EstimatorInput
from ..gaussian.estimates import PrecisionEstimator
from .autoregression import Autoregression, AutoregressionEstimator, build_lagged_rows
from .distant_rows import compute_distant_covariance
from .panel import Panel

MIN_SUBJECT_COUNT = 5
"""From this many, subjects are the units of resampling, and have a network between them."""

_MIN_BETWEEN_ROW_COUNT = 3  # of the median subject, to tell serial dependence from its mean
_MIN_DF_FRACTION = 0.25  # left by subjects' own regressions; with less, errors more than double
_RANK_TOL = 1e-9  # a smaller relative singular value is the rounding error of a constant item


@dataclass(frozen=True)
class TemporalEstimator:
    """The estimators of the lagged effects, and of both undirected `networks`."""

    autoregression: AutoregressionEstimator
    networks: PrecisionEstimator


class InnovationRows(NamedTuple):
    """The input of the contemporaneous network, and each of its rows' index in the panel."""

    estimator_input: EstimatorInput
    row_indices: np.ndarray


def has_subject_units(panel: Panel) -> bool:
    """Return whether enough subjects have two or more lagged rows."""
    row_counts = np.bincount(panel.timeline.subject_codes[panel.target_rows])
    return bool(np.sum(row_counts > 1) >= MIN_SUBJECT_COUNT)


def build_innovation_rows(
    panel: Panel, autoregression: Autoregression, options: ModelOptions
) -> InnovationRows:
    """Scale the residuals up for their subjects' levels, and return them in the data's units."""
    rows = autoregression.rows
    subject_codes = rows.timeline.subject_codes
    factors = np.sqrt(rows.timeline.count_rows() / np.maximum(rows.df, 1))[subject_codes]
    values = autoregression.residuals * factors[:, None] * autoregression.group.scale
    return _select_innovation_rows(panel, values, rows.df, options)


def build_own_residual_input(
    panel: Panel, lags: int, options: ModelOptions, *, trend: bool
) -> EstimatorInput | None:
    """Return the residuals of each subject's own regression, or None if the series are too short.

    Unlike those of shrunken coefficients, they contain none of the differences between subjects'
    dynamics. They are standardised, and not scaled up, so a subject's weight is its residual df.
    """
    _, rows = build_lagged_rows(panel, lags, trend=trend)
    residuals = rows.observed_outcomes.copy()
    df = rows.df.copy()
    for code, row_slice in enumerate(rows.list_subject_slices()):
        predictors = rows.predictors[row_slice]
        coefficients, _, rank, _ = np.linalg.lstsq(predictors, rows.outcomes[row_slice], _RANK_TOL)
        residuals[row_slice] -= predictors @ coefficients
        df[code] = max(df[code] - rank, 0)
    if np.count_nonzero(df) < MIN_SUBJECT_COUNT or df.sum() < _MIN_DF_FRACTION * rows.df.sum():
        return None
    return _select_innovation_rows(panel, residuals, df, options).estimator_input


def _select_innovation_rows(
    panel: Panel, residuals: np.ndarray, df: np.ndarray, options: ModelOptions
) -> InnovationRows:
    """Keep the `residuals` of the subjects whose `df` is positive."""
    subject_codes = panel.timeline.subject_codes[panel.target_rows]
    is_used = df[subject_codes] > 0
    values = residuals[is_used]
    n = len(values)
    clusters = _renumber(subject_codes[is_used]) if has_subject_units(panel) else None
    observations = Observations(values, np.ones((n, 1)), SamplingDesign(np.arange(n), n, clusters))
    missing = resolve_missing_strategy("auto", options.method, observations)
    estimator_input = EstimatorInput.from_observations(
        observations, options._replace(missing=missing)
    )
    return InnovationRows(estimator_input, panel.target_rows[is_used])


def build_between_input(
    panel: Panel, autoregression: Autoregression, options: ModelOptions
) -> EstimatorInput:
    """Estimate the covariance of the subjects' true means, from their pairs of distant rows."""
    row_counts = panel.timeline.count_rows()
    if np.quantile(row_counts[row_counts > 1], 0.5, method="lower") < _MIN_BETWEEN_ROW_COUNT:
        raise EstimationError(f"Most subjects have fewer than {_MIN_BETWEEN_ROW_COUNT} rows.")
    n = len(panel.values)
    design = SamplingDesign(np.arange(n), n, panel.timeline.subject_codes, serial=True)
    observations = Observations(panel.values, np.c_[np.ones(n), panel.covariates], design)
    options = apply_cluster_level(options, "between", "auto", observations)
    assert options.cluster_level
    layout = ClusterLayout.from_observations(observations, options.cluster_level.min_lag)
    trend = autoregression.rows.has_trend
    offset = compute_distant_covariance(autoregression, panel.timeline, layout, trend=trend)
    level = options.cluster_level._replace(distant_covariance=offset)
    return EstimatorInput.from_observations(observations, options._replace(cluster_level=level))


def _renumber(codes: np.ndarray) -> np.ndarray:
    return np.unique(codes, return_inverse=True)[1]
