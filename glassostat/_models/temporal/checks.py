"""What a panel must have to be fitted, and the findings about it and about its fit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._linalg.guarded import compute_eigenpairs, compute_gram_matrix
from ..._utils.diagnostic import Diagnostic
from ..._utils.text import format_argument, format_count, format_names
from .autoregression import LaggedEstimate
from .dynamics import compute_spectral_radius
from .panel import Panel, find_varying_columns, remove_levels, sum_by_subject

_MIN_RESIDUAL_DF = 10  # with fewer, the innovations' variances are too uncertain for any test
_MAX_STATIONARY_RADIUS = 0.95  # random walks of 100 or more rows are mostly estimated above this
_COLLINEARITY_TOL = 1e-9  # on the smallest eigenvalue of a correlation matrix
_MIN_MEMBER_LOADING = 0.01  # in the eigenvector, for a column to be part of the combination
_ROUNDING_TOL = 1e-9  # a deviation, relative to the column's largest
_MIN_LAGGED_FRACTION = 0.2  # three prompts a day with half of them missed still give a third
_MAX_DAY_SECONDS = 20 * 3600  # from a day's first prompt to its last
_MAX_OVERNIGHT_FRACTION = 0.05  # of the rows; a few subjects may be awake all night
_MAX_EVEN_RATIO = 1.1  # of the gaps' quartiles, in a recording that goes on through the night


@dataclass(frozen=True)
class SubjectTrends(Diagnostic):
    """The columns in which linear trends were found, and whether they are removed."""

    names: list[Any]
    is_removed: bool

    def format_message(self) -> str:
        finding = f"Linear trends were found in {format_names(self.names)}"
        if self.is_removed:
            return f"{finding}, so each subject's trends are removed from all variables."
        return f"{finding}. With {format_argument('trend', False)}, they count as lagged effects."


@dataclass(frozen=True)
class ConstantInSubjects(Diagnostic):
    """The number of subjects in which each of some columns does not vary."""

    subject_counts: dict[Any, int]

    def format_message(self) -> str:
        return (
            f"Some subjects never vary {format_names(self.subject_counts)} (up to "
            f"{format_count(max(self.subject_counts.values()), 'subject')} for one column). Their "
            "own networks borrow those variables' effects from the group."
        )


@dataclass(frozen=True)
class FewLaggedRows(Diagnostic):
    """Few of the rows have their predecessors."""

    fraction: float
    severity = "caution"

    def format_message(self) -> str:
        return (
            f"Only {self.fraction:.0%} of the rows directly follow the rows that predict them. "
            "Check day and time, or set interval to the time between two prompts."
        )


@dataclass(frozen=True)
class OvernightLags(Diagnostic):
    """Unevenly spaced rows of different days count as successive."""

    severity = "caution"

    def format_message(self) -> str:
        return (
            "The times are unevenly spaced, and some nights are short enough to count as one step, "
            "which weakens the lagged effects. Give each row's date as day, or set interval."
        )


@dataclass(frozen=True)
class NearUnitRoot(Diagnostic):
    """The fitted dynamics hardly return to their mean."""

    radius: float
    severity = "caution"

    def format_message(self) -> str:
        return (
            f"The series may not be stationary: a deviation decays by a factor of only "
            f"{self.radius:.2f} at each step. The tests then find false effects. If the columns "
            "are prices or other random walks, use their differences."
        )


@dataclass(frozen=True)
class UnsolvedBias(Diagnostic):
    """The bias correction has no stationary solution."""

    severity = "caution"

    def format_message(self) -> str:
        return (
            "The series are too short for their persistence, so the bias from estimating each "
            "subject's means could not be removed exactly. The largest autoregressions are poorly "
            "determined."
        )


@dataclass(frozen=True)
class NoBetweenNetwork(Diagnostic):
    """The `reason` why several subjects have no network between them."""

    reason: str

    def format_message(self) -> str:
        return f"There is no between-subject network. {self.reason}"


def count_residual_df(panel: Panel, lags: int, *, trend: bool) -> int:
    """Return the degrees of freedom that the most incomplete column has beyond the minimum."""
    is_observed = ~np.isnan(panel.values[panel.target_rows])
    counts = sum_by_subject(is_observed, panel.timeline.select_rows(panel.target_rows))
    df = np.maximum(counts - 1 - trend, 0).sum(axis=0).min()
    return int(df) - lags * panel.values.shape[1] - _MIN_RESIDUAL_DF


def require_estimable_panel(panel: Panel, names: pd.Index, lags: int, *, trend: bool) -> None:
    """Raise ValueError if the lagged effects are not identified."""
    if not len(panel.target_rows):
        raise ValueError(
            f"No row directly follows {format_count(lags, 'other row')} of the same subject and "
            "day. If each day has one row, give the days as time, and not as day."
        )
    is_varying = find_varying_columns(panel.values, panel.timeline)
    if not is_varying.all():
        raise ValueError(
            f"These columns are constant within every subject: {format_names(names[~is_varying])}. "
            "Leave them out with columns, or make them covariates."
        )
    earlier_rows = panel.timeline.find_earlier_rows(lags)[panel.target_rows]
    is_observed = ~np.isnan(panel.values)
    is_paired = (is_observed[earlier_rows] & is_observed[panel.target_rows, None]).any(axis=0)
    if not is_paired.all():
        raise ValueError(
            f"These columns are never observed in successive rows: "
            f"{format_names(names[~is_paired.all(axis=0)])}. Leave them out with columns."
        )
    shortfall = -count_residual_df(panel, lags, trend=trend)
    if shortfall > 0:
        raise ValueError(
            f"With {format_count(len(names), 'variable')} and {format_argument('lags', lags)}, the "
            f"model needs at least {format_count(shortfall, 'more row')} that follow their "
            f"predecessors; got {len(panel.target_rows):,}. Each subject's means use up one. Use "
            "fewer columns."
        )
    _require_independent_columns(panel, names, panel.target_rows)
    _require_independent_columns(panel, names, earlier_rows[:, 0])


def _require_independent_columns(panel: Panel, names: pd.Index, rows: np.ndarray) -> None:
    """Raise ValueError if, within subjects, the columns, covariates and time are collinear."""
    rows = rows[~np.isnan(panel.values[rows]).any(axis=1)]
    timeline = panel.timeline.select_rows(rows)
    regressors = np.c_[panel.covariates[rows], timeline.times - panel.timeline.times[0]]
    subject_count = np.count_nonzero(timeline.count_rows())
    if len(rows) - subject_count < len(names) + regressors.shape[1] + _MIN_RESIDUAL_DF:
        return
    values = remove_levels(panel.values[rows], timeline, trend=False)
    values /= np.nanstd(panel.values, axis=0)
    norms = np.maximum(np.linalg.norm(values, axis=0), _ROUNDING_TOL)
    regressors = remove_levels(regressors, timeline, trend=False)
    regressors /= np.maximum(np.abs(regressors).max(axis=0), 1)
    values -= regressors @ np.linalg.lstsq(regressors, values, rcond=_ROUNDING_TOL)[0]
    eigenvalues, eigenvectors = compute_eigenpairs(compute_gram_matrix(values / norms))
    if eigenvalues[0] < _COLLINEARITY_TOL:
        members = names[np.abs(eigenvectors[:, 0]) > _MIN_MEMBER_LOADING]
        raise ValueError(
            f"Within subjects, {format_names(members)} must vary independently of the other "
            "columns, the covariates and time; got an exact linear relation in the lagged rows. "
            "Leave out any total, copy, counter or nearly constant item with columns."
        )


def check_panel(panel: Panel, names: pd.Index) -> Iterator[Diagnostic]:
    """Report items that some subjects never vary, and rows that lack their predecessors."""
    deviations = np.nan_to_num(np.abs(remove_levels(panel.values, panel.timeline, trend=False)))
    is_varying = sum_by_subject(deviations, panel.timeline) > _ROUNDING_TOL * deviations.max(axis=0)
    counts = np.sum(~is_varying[panel.timeline.count_rows() > 1], axis=0)
    if counts.any():
        yield ConstantInSubjects(
            {name: int(count) for name, count in zip(names, counts, strict=True) if count}
        )
    fraction = len(panel.target_rows) / len(panel.values)
    if fraction < _MIN_LAGGED_FRACTION:
        yield FewLaggedRows(fraction)


def check_nights(panel: Panel, interval_seconds: float) -> Iterator[Diagnostic]:
    """Report runs of unevenly spaced rows that last into the next day. Times are in seconds."""
    times = panel.timeline.times
    is_step = np.diff(panel.timeline.positions) == 1
    lower, upper = np.quantile(np.diff(times)[is_step], [0.25, 0.75])
    run_codes = np.r_[0, np.cumsum(~is_step)]
    run_seconds = times - times[np.r_[True, ~is_step]][run_codes]
    is_overnight = np.mean(run_seconds > _MAX_DAY_SECONDS) > _MAX_OVERNIGHT_FRACTION
    if interval_seconds < _MAX_DAY_SECONDS and upper > _MAX_EVEN_RATIO * lower and is_overnight:
        yield OvernightLags()


def check_autoregression(group: LaggedEstimate) -> Iterator[Diagnostic]:
    """Report dynamics for which the estimates or their tests do not hold."""
    radius = compute_spectral_radius(group.coefficients)
    if radius > _MAX_STATIONARY_RADIUS:
        yield NearUnitRoot(radius)
    elif not group.is_solved:
        yield UnsolvedBias()
