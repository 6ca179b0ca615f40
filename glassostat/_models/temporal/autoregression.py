"""The vector autoregression: levels, lagged effects and innovations."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._covariance.estimate import CovarianceEstimate
from ..._covariance.methods import split_covariance
from ..._covariance.options import ModelOptions
from ..._linalg.guarded import solve_linear_system
from ..._network.network import Network
from ..._solvers.records import SolverOptions
from ..._utils.errors import EstimationError
from ..estimator_input import EstimatorInput
from ..gaussian.default_rule.rule import Auto
from .effect_search import EffectPrior, Selection, SeriesRegression
from .effects import Effects, estimate_series_effects
from .lagged_rows import LaggedRows
from .panel import (
    Levels,
    Panel,
    center_times,
    estimate_trend_carryover,
    fit_levels,
    regress_within_subjects,
)
from .random_effects import RandomEffects
from .subject_moments import SubjectMoments, estimate_subject_variances


class LaggedEstimate(NamedTuple):
    """The group's lagged effects, in units of `scale`: the standard deviations within subjects.

    `coefficients`, shape (k, p), are 0 off the graph, and `effects` are estimated without a graph.
    `probabilities` is None for a given graph. `subject_variances` are those of `RandomEffects`.
    `covariance` is that of the innovations, and `mean` the mean of the subjects' means.
    """

    coefficients: np.ndarray
    probabilities: np.ndarray | None
    effects: Effects
    scale: np.ndarray
    mean: np.ndarray
    covariate_coefficients: np.ndarray
    covariance: np.ndarray
    subject_variances: np.ndarray
    is_solved: bool

    @property
    def lags(self) -> int:
        """The order of the autoregression."""
        return len(self.coefficients) // len(self.scale)


class SubjectEstimates(NamedTuple):
    """Each subject's `levels`, its flattened coefficients, and its first and last time.

    Outside those times, `trend_carryover` of a trend's deviation from the mean is kept.
    """

    levels: Levels
    flat_coefficients: np.ndarray
    time_ranges: np.ndarray
    trend_carryover: float

    @property
    def coefficients(self) -> np.ndarray:
        """The standardised coefficients, shape (n_subjects, k, p)."""
        subject_count, p = self.levels.means.shape
        return self.flat_coefficients.reshape(subject_count, -1, p)


class Autoregression(NamedTuple):
    """The estimates, and the standardised `residuals` of the lagged `rows`, NaN where missing."""

    group: LaggedEstimate
    subjects: SubjectEstimates
    rows: LaggedRows
    residuals: np.ndarray


class Standardization(NamedTuple):
    """What was removed from a panel's values to standardise them."""

    scale: np.ndarray
    levels: Levels
    covariate_coefficients: np.ndarray


@dataclass(frozen=True, eq=False)
class AutoregressionEstimator:
    """The settings of the fit. `graph` marks the (k, p) effects to fit, or is None to search."""

    lags: int
    trend: bool
    fdr: float
    graph: np.ndarray | None = None

    def compute_estimate(self, panel: Panel) -> Autoregression:
        """Fit the panel, or raise `EstimationError` or `LinAlgError` if it gives no estimate."""
        standardization, rows = build_lagged_rows(panel, self.lags, trend=self.trend)
        subject_count = panel.timeline.subject_count
        if rows.is_panel:
            effects, selection, coefficients, variances, is_solved = self._fit_panel(rows)
        else:
            effects = estimate_series_effects(rows)
            selection = self._fit_series(rows)
            coefficients = np.repeat(selection.coefficients[None], subject_count, axis=0)
            variances = (0.0, 0.0)
            is_solved = True

        residuals = rows.outcomes.copy()
        for subject_rows, own in zip(rows.list_subject_slices(), coefficients, strict=True):
            residuals[subject_rows] -= rows.predictors[subject_rows] @ own
        covariance = np.einsum("ti,tj->ij", residuals, residuals @ rows.information, optimize=True)
        group = LaggedEstimate(
            coefficients=selection.coefficients,
            probabilities=selection.probabilities,
            effects=effects,
            scale=standardization.scale,
            mean=np.nanmean(standardization.levels.means, axis=0),
            covariate_coefficients=standardization.covariate_coefficients,
            covariance=(covariance + covariance.T) / (2 * rows.df.sum()),
            subject_variances=np.array(variances, float),
            is_solved=is_solved,
        )
        row_starts = panel.timeline.find_row_starts()
        time_ranges = panel.timeline.times[np.c_[row_starts[:-1], row_starts[1:] - 1]]
        carryover = 1.0
        if self.trend:
            adjusted = panel.values - panel.covariates @ group.covariate_coefficients
            carryover = estimate_trend_carryover(adjusted / group.scale, panel.timeline)
        subjects = SubjectEstimates(
            standardization.levels, coefficients.reshape(subject_count, -1), time_ranges, carryover
        )
        residuals += rows.observed_outcomes - rows.outcomes
        return Autoregression(group, subjects, rows, residuals)

    def _fit_series(self, rows: LaggedRows) -> Selection:
        regression = SeriesRegression(rows, _estimate_sparse_precision)
        if self.graph is None:
            return regression.search_graph(self.fdr)
        return Selection(regression.fit_graph(self.graph), None)

    def _fit_panel(
        self, rows: LaggedRows
    ) -> tuple[Effects, Selection, np.ndarray, tuple[float, float], bool]:
        """Also return the subjects' coefficients, the variances, and whether it solved."""
        moments = SubjectMoments.from_rows(rows)
        pooled_model = RandomEffects(moments, moments.solve_least_squares())
        pooled, is_pooled_solved = pooled_model.solve_equations()
        variances = estimate_subject_variances(rows, moments, pooled)
        model = RandomEffects(moments, pooled, *variances)
        solution, is_solved = model.solve_equations()
        effects = model.estimate_effects(solution)
        estimates = effects.estimates
        if self.graph is None:
            prior = EffectPrior(estimates.shape, 1 / np.median(effects.std_errors) ** 2, self.fdr)
            margins, probabilities = prior.compute_margins(effects.compute_z())
            selection = Selection(np.where(margins > 0, estimates, 0), probabilities)
            center = probabilities * estimates
            coefficients = center + model.predict_deviations(center)
        else:
            center = _restrict_to_graph(estimates, moments.grams.sum(axis=0), self.graph)
            selection = Selection(center, None)
            coefficients = center + self.graph * model.predict_deviations(center)
        # The variances take any error of the pooled estimate for differences between subjects.
        return effects, selection, coefficients, variances, is_solved and is_pooled_solved


def build_lagged_rows(
    panel: Panel, lags: int, *, trend: bool
) -> tuple[Standardization, LaggedRows]:
    """Remove the covariates' effects and a trend that several subjects share, and lag the rest."""
    timeline = panel.timeline
    has_common_trend = trend or timeline.subject_count > 1
    times = center_times(timeline) * has_common_trend
    coefficients = regress_within_subjects(panel.values, np.c_[panel.covariates, times], timeline)
    values = panel.values - panel.covariates @ coefficients[:-1] - times * coefficients[-1]
    levels = fit_levels(values, timeline, trend=trend)
    deviations = values - levels.evaluate(timeline.subject_codes, timeline.times)
    scale = np.sqrt(np.nanmean(deviations**2, axis=0))
    if not (scale > 0).all():
        raise EstimationError("A column does not vary within any subject.")
    if has_common_trend:  # the levels of the values with their trend
        mean_times = fit_levels(timeline.times[:, None], timeline, trend=False).means
        centers = levels.centers if trend else np.broadcast_to(mean_times, levels.means.shape)
        means = levels.means + coefficients[-1] * (centers - mean_times)
        levels = Levels(means, levels.slopes + coefficients[-1], centers.copy())
    values = (values - np.nanmean(values, axis=0)) / scale
    rows = LaggedRows.from_values(values, timeline, panel.target_rows, lags, trend)
    return Standardization(scale, levels, coefficients[:-1]), rows


def build_temporal_network(coefficients: np.ndarray) -> Network:
    """Return the directed network in which each ordered pair has its strongest lag's effect."""
    p = coefficients.shape[1]
    by_lag = coefficients.reshape(-1, p * p)
    weights = by_lag[np.abs(by_lag).argmax(axis=0), np.arange(p * p)]
    keys = np.flatnonzero(weights)
    return Network(p, keys, weights[keys], "standardized", directed=True)


def _restrict_to_graph(estimates: np.ndarray, gram: np.ndarray, graph: np.ndarray) -> np.ndarray:
    """Return the coefficients on `graph` whose predictions are nearest to `estimates`'."""
    coefficients = np.zeros(estimates.shape)
    for target, is_source in enumerate(graph.T):
        coefficients[is_source, target] = solve_linear_system(
            gram[np.ix_(is_source, is_source)], gram[is_source] @ estimates[:, target]
        )
    return coefficients


def _estimate_sparse_precision(covariance: np.ndarray, nobs: float) -> np.ndarray:
    """Return the graph search's precision matrix, in the units of `covariance`."""
    correlation, scale, *_ = split_covariance(covariance, np.zeros(len(covariance), bool))
    estimator_input = EstimatorInput(
        CovarianceEstimate(correlation, scale, nobs), ModelOptions(), None
    )
    estimator = Auto(confirm=False).build_estimator(SolverOptions())
    estimate = estimator.compute_estimate(estimator_input)
    return estimate.solution.precision.to_data_units(scale).to_dense()
