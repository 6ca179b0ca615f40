"""Predictions of each row from its predecessors, and forecasts past each subject's last row."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._data.labels import find_label_indices
from .._data.new_rows import read_new_rows
from .._data.source import TableSource
from .._data.timeline import SortedRows, TimeColumns, sort_rows
from .._models.temporal.dynamics import build_companion_matrix
from .._models.temporal.panel import sum_by_subject
from .._models.temporal.state import TemporalState
from .._models.temporal.subjects import estimate_subject_covariances
from .._utils.memory import require_memory

_BYTES_PER_FORECAST = 120  # a row of the table, with its temporary arrays
_FINAL_LEVEL_VARIANCE_FACTOR = 4  # the variance of a fitted line at its end, over that of the mean


class History(NamedTuple):
    """Transformed `values` and covariates' `offsets`, both (n, p), in the order of `rows`.

    `fitted_codes` has each subject's code in the fit, or −1 for a new subject.
    """

    values: np.ndarray
    offsets: np.ndarray
    rows: SortedRows
    fitted_codes: np.ndarray
    row_labels: pd.Index


def read_history(state: TemporalState, new_rows: Any, given: TimeColumns) -> History:
    """Read and sort `new_rows`, or if that is None the fitted ones."""
    model = state.model
    if new_rows is None:
        rows = model.require_rows("A prediction without new_rows")
        values = model.table.values
        regressors = model.table.coding.build_regressors(model.table.covariates)
        row_labels = model.table.row_labels.labels
    else:
        source = TableSource.from_data(new_rows, layer=model.table.layer)
        columns = _resolve_time_columns(state, source, given)
        observations, row_labels = read_new_rows(new_rows, state.names, model.table, None)
        values, regressors, _ = observations
        has_times = np.ones(len(values), bool)
        for name, argument in columns._asdict().items():
            if argument is not None:
                has_times &= source.read_column(argument, name).notna().to_numpy()
        row_indices = np.flatnonzero(has_times | ~np.isnan(values).all(axis=1))
        settings = model.settings
        interval = pd.Timedelta(seconds=settings.interval) if settings.is_seconds else None
        rows = sort_rows(source, columns, row_indices, interval or settings.interval)
        if columns.day is None and columns.time is None:  # they come after all fitted rows
            rows = rows._replace(
                timeline=rows.timeline._replace(times=rows.timeline.times + np.inf)
            )

    fitted_codes = np.full(len(rows.subject_labels), -1)
    if state.subjects:
        fitted_labels = model.rows.subject_labels if model.rows else [0]
        fitted_codes = find_label_indices(fitted_labels, rows.subject_labels)
    offsets = regressors[rows.row_indices, 1:] @ state.group.covariate_coefficients
    values = model.transform.apply(values[rows.row_indices])
    return History(values, offsets, rows, fitted_codes, row_labels)


def _resolve_time_columns(
    state: TemporalState, source: TableSource, given: TimeColumns
) -> TimeColumns:
    """Take each argument that the model had from the caller, or else from the same column."""
    arguments = {}
    for name, argument in given._asdict().items():
        if name not in state.model.settings.column_names:
            if argument is not None:
                raise ValueError(f"The model has no {name}, so new rows cannot have one.")
            continue
        column_name = state.model.settings.column_names[name]
        if argument is None and column_name not in source.list_labels():
            remedy = "" if column_name is None else f" as the column {column_name!r}, or"
            raise ValueError(f"The new rows need their {name},{remedy} in the argument {name}.")
        arguments[name] = column_name if argument is None else argument
    return TimeColumns(**arguments)


def predict_rows(state: TemporalState, history: History) -> pd.DataFrame:
    """Predict each row from the rows before it. A row that was not sorted gets NaN."""
    timeline = history.rows.timeline
    lags = state.group.lags
    levels = _compute_levels(state, history, is_forecast=False)
    deviations = _stack_deviations(state, history, levels, timeline.find_earlier_rows(lags))
    predictions = levels + history.offsets
    row_starts = timeline.find_row_starts()
    for code, coefficients in enumerate(_get_coefficients(state, history)):
        rows = slice(row_starts[code], row_starts[code + 1])
        predictions[rows] += deviations[rows] @ coefficients * state.group.scale
    table = np.full((len(history.row_labels), len(state.names)), np.nan)
    table[history.rows.row_indices] = state.model.transform.invert(predictions)
    return pd.DataFrame(table, history.row_labels, state.names)


def forecast_rows(state: TemporalState, history: History, steps: int, level: float) -> pd.DataFrame:
    """Forecast from each subject's last row, with covariates at the subject's means."""
    timeline = history.rows.timeline
    group = state.group
    subject_count = timeline.subject_count
    k, p = group.coefficients.shape
    byte_count = subject_count * (_BYTES_PER_FORECAST * steps * p + 64 * k * k)
    require_memory(byte_count, f"Forecasting {steps:,} steps", "Reduce steps.")
    row_counts = timeline.count_rows()
    last_rows = np.cumsum(row_counts) - 1
    levels = _compute_levels(state, history, is_forecast=True)
    latest_rows = np.c_[last_rows, timeline.find_earlier_rows(group.lags - 1)[last_rows]]
    deviations = _stack_deviations(state, history, levels, latest_rows)[:, :, None]
    offsets = sum_by_subject(np.nan_to_num(history.offsets), timeline) / row_counts[:, None]
    companions = build_companion_matrix(_get_coefficients(state, history))
    covariances = np.repeat(group.covariance[None], subject_count, axis=0)
    is_fitted = history.fitted_codes >= 0
    if state.model.rows and state.counts.subjects > 1:
        own_covariances = estimate_subject_covariances(state)[history.fitted_codes[is_fitted]]
        covariances[is_fitted] = own_covariances / np.outer(group.scale, group.scale)
        row_counts[is_fitted] = state.model.rows.timeline.count_rows()[
            history.fitted_codes[is_fitted]
        ]
    elif is_fitted.any():
        row_counts[:] = state.counts.rows

    means = np.empty((subject_count, steps, p))
    variances = np.empty(means.shape)
    responses = np.repeat(np.eye(k, p)[None], subject_count, axis=0)
    total_responses = np.zeros((subject_count, p, p))
    innovation_variances = np.zeros((subject_count, p))
    level_factor = _FINAL_LEVEL_VARIANCE_FACTOR if state.model.settings.trend else 1
    for step in range(steps):
        deviations = companions @ deviations
        means[:, step] = deviations[:, :p, 0] * group.scale + levels[last_rows] + offsets
        innovation_variances += _compute_variances(responses[:, :p], covariances)
        # An error in the level acts like a constant added to each innovation.
        total_responses += responses[:, :p]
        level_variances = _compute_variances(total_responses, covariances) / row_counts[:, None]
        variances[:, step] = innovation_variances + level_factor * level_variances
        responses = companions @ responses

    half_widths = ndtri((1 + level) / 2) * np.sqrt(variances) * group.scale
    limits = {"forecast": means, "lower": means - half_widths, "upper": means + half_widths}
    labels = [history.rows.subject_labels, range(1, steps + 1), state.names]
    codes = np.indices(means.shape).reshape(3, -1)
    columns = {
        name: pd.Index(values)[indices]
        for name, values, indices in zip(
            ("subject", "step", "variable"), labels, codes, strict=True
        )
    }
    if "subject" not in state.model.settings.column_names:
        del columns["subject"]
    for name, values in limits.items():
        columns[name] = state.model.transform.invert(values.reshape(-1, p)).ravel()
    return pd.DataFrame(columns)


def _compute_variances(responses: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    return np.sum(responses @ covariances * responses, axis=2)


def _get_coefficients(state: TemporalState, history: History) -> np.ndarray:
    """Return each subject's coefficients; a new subject has the group's."""
    known = [state.subjects.coefficients] if state.subjects else []
    return np.concatenate([*known, state.group.coefficients[None]])[history.fitted_codes]


def _compute_levels(state: TemporalState, history: History, *, is_forecast: bool) -> np.ndarray:
    """Return the level at each row or, if `is_forecast`, the level that it implies for the future.

    Outside a subject's fitted times, its trends are flat and damped. Where the fit has no level, it
    is the mean of the earlier rows and of the group's mean.
    """
    timeline = history.rows.timeline
    deviations = history.values - history.offsets - state.group.mean
    terms = np.hstack([np.nan_to_num(deviations), ~np.isnan(deviations)])
    totals = pd.DataFrame(terms).groupby(timeline.subject_codes).cumsum().to_numpy()
    sums, counts = np.hsplit(totals if is_forecast else totals - terms, 2)
    running_means = state.group.mean + sums / (counts + 1)
    if not state.subjects:
        return running_means
    codes = history.fitted_codes[timeline.subject_codes]
    times = np.clip(timeline.times, *state.subjects.time_ranges[codes].T)
    levels = state.subjects.levels.evaluate(codes, times)
    is_outside = (times != timeline.times) | is_forecast
    damping = is_outside[:, None] * (1 - state.subjects.trend_carryover)
    levels -= damping * (levels - state.subjects.levels.means[codes])
    return np.where(np.isnan(levels) | (codes < 0)[:, None], running_means, levels)


def _stack_deviations(
    state: TemporalState, history: History, levels: np.ndarray, row_indices: np.ndarray
) -> np.ndarray:
    """Return the standardised deviations of the rows at `row_indices` (m, lags), shape (m, k).

    A missing value, or a row that does not exist, counts as being at its level.
    """
    deviations = np.nan_to_num((history.values - history.offsets - levels) / state.group.scale)
    return (deviations[row_indices] * (row_indices >= 0)[..., None]).reshape(len(row_indices), -1)
