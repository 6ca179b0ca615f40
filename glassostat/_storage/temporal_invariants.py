"""The invariants of a stored temporal fit."""

import numpy as np

from .._data.timeline import MAX_GAP, SortedRows, Timeline
from .._models.gaussian.estimates import PrecisionEstimate
from .._models.temporal.autoregression import (
    AutoregressionEstimator,
    LaggedEstimate,
    SubjectEstimates,
)
from .._models.temporal.effects import Effects
from .._models.temporal.panel import Levels
from .._models.temporal.state import TemporalSettings
from .._utils.validation import require_number
from .checks import (
    require,
    require_array,
    require_ascending_indices,
    require_finite,
    require_indices,
    require_integer,
    require_positive,
    require_symmetric,
)
from .invariants import Dimensions, validate_invariants
from .records import StoredTemporal


@validate_invariants.register
def _validate_fit(fit: StoredTemporal, dimensions: Dimensions) -> None:
    model = fit.model
    require(dimensions.p and fit.names.is_unique, "names must be unique, and not empty")
    require(fit.group.lags == fit.estimator.lags == model.settings.lags, "lags must agree")
    require(model.table.coding.intercept, "the table must have an intercept")
    for network in filter(None, (fit.contemporaneous, fit.between)):
        require(network.names.equals(fit.names), "each network must have the fit's names")
        require(isinstance(network.estimate, PrecisionEstimate), "a network needs a precision")
        require(bool(network.design) == bool(model.rows), "all parts or none must have rows")
    for count in fit.counts:
        require_integer("a count", count, 1, np.iinfo(np.int64).max)
    subject_count = model.rows.timeline.subject_count if model.rows else 1
    if fit.subjects:
        shape = (subject_count, fit.group.coefficients.size)
        require(fit.subjects.flat_coefficients.shape == shape, "each subject needs coefficients")
        require(fit.counts.subjects == subject_count, "the counts of subjects must agree")
    if model.rows:
        require(fit.subjects, "rows require the subjects' estimates")
        require_ascending_indices("innovation_rows", fit.innovation_rows, fit.counts.rows)
        require(fit.counts.rows == len(model.rows.row_indices), "the counts of rows must agree")
        design = fit.contemporaneous.design
        require(design and len(design.row_indices) == len(fit.innovation_rows), "rows must agree")


@validate_invariants.register
def _validate_settings(settings: TemporalSettings, dimensions: Dimensions) -> None:
    require(set(settings.column_names) <= {"subject", "day", "time"}, "unknown column_names")
    require_number("interval", settings.interval, above=0)
    require_integer("lags", settings.lags, 1, MAX_GAP)


@validate_invariants.register
def _validate_estimator(estimator: AutoregressionEstimator, dimensions: Dimensions) -> None:
    require_integer("lags", estimator.lags, 1, MAX_GAP)
    require_number("fdr", estimator.fdr, above=0, below=1)
    if estimator.graph is not None:
        shape = (estimator.lags * dimensions.p, dimensions.p)
        require_array("graph", estimator.graph, shape, np.bool_)


@validate_invariants.register
def _validate_group(group: LaggedEstimate, dimensions: Dimensions) -> None:
    p, _, q = dimensions
    require_positive("scale", group.scale, (p,))
    shape = (group.lags * p, p)
    require_finite("coefficients", group.coefficients, shape)
    require(group.effects.estimates.shape == shape, "effects must match the coefficients")
    if group.probabilities is not None:
        require_finite("probabilities", group.probabilities, shape)
    require_finite("mean", group.mean, (p,))
    require_finite("covariate_coefficients", group.covariate_coefficients, (q - 1, p))
    require_finite("covariance", group.covariance, (p, p))
    require_positive("the innovation variances", group.covariance.diagonal(), (p,))
    require_symmetric("covariance", group.covariance)
    require_finite("subject_variances", group.subject_variances, (2,))


@validate_invariants.register
def _validate_effects(effects: Effects, dimensions: Dimensions) -> None:
    require_finite("estimates", effects.estimates, (None, dimensions.p))
    require_positive("std_errors", effects.std_errors, effects.estimates.shape)
    require_positive("df", effects.df, effects.estimates.shape)


@validate_invariants.register
def _validate_subjects(subjects: SubjectEstimates, dimensions: Dimensions) -> None:
    count = len(subjects.levels.means)
    require_finite("coefficients", subjects.flat_coefficients, (count, None))
    require_finite("time_ranges", subjects.time_ranges, (count, 2))
    require(0 <= subjects.trend_carryover <= 1, "trend_carryover must be from 0 to 1")


@validate_invariants.register
def _validate_levels(levels: Levels, dimensions: Dimensions) -> None:
    require_array("means", levels.means, (None, dimensions.p))
    require_finite("slopes", levels.slopes, levels.means.shape)
    require_finite("centers", levels.centers, levels.means.shape)


@validate_invariants.register
def _validate_rows(rows: SortedRows, dimensions: Dimensions) -> None:
    require_indices("row_indices", rows.row_indices, len(rows.timeline.times), dimensions.n)
    require(len(rows.subject_labels) == rows.timeline.subject_count, "each subject needs a label")
    require(rows.subject_labels.is_unique, "subject_labels must be unique")


@validate_invariants.register
def _validate_timeline(timeline: Timeline, dimensions: Dimensions) -> None:
    n = len(timeline.times)
    require_finite("times", timeline.times, (n,))
    require_integer("subject_count", timeline.subject_count, 1, n)
    require_indices("subject_codes", timeline.subject_codes, n, timeline.subject_count)
    require((np.diff(timeline.subject_codes) >= 0).all(), "subject_codes must be ascending")
    require(timeline.count_rows().all(), "each subject needs a row")
    require_ascending_indices("positions", timeline.positions, (n + 1) * (MAX_GAP + 1))
    require(len(timeline.positions) == n, "each row needs a position")
