"""The model of one series, or of many subjects' series."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._covariance.estimate import compute_transformed_residuals, estimate_covariance
from .._covariance.options import ModelOptions
from .._covariance.registry import METHODS
from .._data.frames import as_frame
from .._data.labels import find_label_indices
from .._data.observations import Observations
from .._data.penalty_weights import read_penalty_weights
from .._data.source import TableSource
from .._data.table import InputTable, read_table
from .._data.timeline import MAX_GAP, TimeColumns, sort_rows
from .._diagnostics.checks import TrendingColumns, check_data
from .._models.factory import build_estimator
from .._models.gaussian.default_rule.rule import Auto
from .._models.gaussian.rules.base import Rule
from .._models.gaussian.rules.cross_validation import CV
from .._models.temporal.autoregression import AutoregressionEstimator
from .._models.temporal.checks import (
    SubjectTrends,
    check_nights,
    check_panel,
    count_residual_df,
    require_estimable_panel,
)
from .._models.temporal.networks import TemporalEstimator
from .._models.temporal.state import TemporalModelState, TemporalSettings, TemporalState
from .._models.temporal.trend_detection import find_trending_columns
from .._postestimation.temporal_tables import collect_temporal_diagnostics
from .._solvers.records import SolverOptions
from .._utils.diagnostic import Diagnostic, emit_diagnostics
from .._utils.text import format_count, format_names, format_value
from .._utils.validation import require_choice, require_count
from .temporal_fit import TemporalFit


class TemporalModel:
    """A sparse vector autoregression, with the networks of its innovations and of subjects' means.

    Each row's deviation from its subject's means is regressed on those of the rows before it. No
    lag crosses from one subject or day to the next, or over a missed prompt.

    Parameters
    ----------
    data
        A table with a row for each subject and time, as for `GraphicalModel`.
    subject
        A column's name, or a label for each row. Without it, the rows are one series.
    day
        A column's name, or each row's day or session.
    time
        A column's name, or each row's time within any day: a prompt's number, a date or a clock
        time. Without it, the rows must be in time order, with an empty row for a missed prompt.
    lags
        The number of earlier rows that predict a row.
    interval
        The time between two prompts; for dates, a duration such as ``"90min"``. A gap of 1.5 times
        as much is a missed prompt. By default it is the spacing of regular times, or else the
        median of the gaps without a missed prompt.
    trend
        Whether to remove each subject's linear trends. By default this is tested.
    columns, layer, covariates
        As for `GraphicalModel`.
    method
        ``"pearson"``, or ``"nonparanormal"`` to model each column's normal scores.
    missing
        ``"auto"`` uses every observed value. ``"drop"`` treats an incomplete row as a missed
        prompt, and ``"raise"`` refuses it.
    penalty_weights
        As for `GraphicalModel`. They apply to both undirected networks.

    Examples
    --------
    >>> import numpy as np, glassostat as gs
    >>> rows = np.random.default_rng(1).normal(size=(200, 3))
    >>> rows[1:, 2] += 0.6 * rows[:-1, 0]
    >>> list(gs.TemporalModel(rows).fit().temporal.graph.edges)
    [(0, 2)]
    """

    def __init__(
        self,
        data: Any,
        subject: Any = None,
        day: Any = None,
        time: Any = None,
        lags: int = 1,
        *,
        interval: Any = None,
        trend: bool | str = "auto",
        columns: Any = None,
        layer: str | None = None,
        covariates: Any = None,
        method: str = "pearson",
        missing: str = "auto",
        penalty_weights: Any = None,
    ) -> None:
        require_choice("method", method, ("pearson", "nonparanormal"))
        require_choice("missing", missing, ("auto", "drop", "raise"))
        lags = require_count("lags", lags)
        if lags > MAX_GAP:
            raise ValueError(f"lags must be at most {MAX_GAP}; got {lags}.")
        if not isinstance(trend, bool | np.bool_) and trend != "auto":
            choices = f'{format_value(True)}, {format_value(False)} or "auto"'
            raise ValueError(f"trend must be {choices}; got {format_value(trend)}.")

        time_columns = TimeColumns(subject, day, time)
        source = TableSource.from_data(data, columns, layer).reserve_columns(*time_columns)
        table, observations, diagnostics = read_table(
            source,
            columns=columns,
            covariates=covariates,
            center=True,
            missing=missing,
            weights=None,
            clusters=None,
            serial=False,
        )
        rows = sort_rows(source, time_columns, observations.design.row_indices, interval)
        column_names: dict[str, Any] = {
            name: argument if np.isscalar(argument) else None
            for name, argument in time_columns._asdict().items()
            if argument is not None
        }
        weights = read_penalty_weights(penalty_weights, table.names, False)
        state = TemporalModelState(
            table=table,
            rows=rows,
            settings=TemporalSettings(column_names, rows.interval, rows.is_seconds, lags, False),
            transform=METHODS[method].fit_transform(observations),
            options=ModelOptions(method=METHODS["pearson"], penalty_weights=weights),
        )

        panel = state.build_panel("The model")
        has_trend = trend != "auto" and bool(trend)
        require_estimable_panel(panel, table.names, lags, trend=has_trend)
        diagnostics += [
            *_check_values(table, observations, method),
            *check_panel(panel, table.names),
        ]
        if rows.is_seconds and day is None and interval is None:
            diagnostics += check_nights(panel, rows.interval)
        if not has_trend and count_residual_df(panel, lags, trend=True) >= 0:
            trending_names = list(table.names[find_trending_columns(panel, lags)])
            if trending_names:
                has_trend = trend == "auto"
                diagnostics.append(SubjectTrends(trending_names, is_removed=has_trend))
        settings = state.settings._replace(trend=has_trend)
        self.state = replace(state, settings=settings, diagnostics=tuple(diagnostics))
        emit_diagnostics(diagnostics)

    def __repr__(self) -> str:
        rows = self.state.require_rows("The model")
        subjects = format_count(len(rows.subject_labels), "subject")
        return f"<TemporalModel: {len(self.state.names)} variables, {subjects}>"

    def fit(self, penalty: float | str | Rule = "auto", *, effects: Any = "auto") -> TemporalFit:
        """Estimate the temporal, the contemporaneous and any between-subject network.

        Parameters
        ----------
        penalty
            As for `GraphicalModel.fit`, for both undirected networks. The `fdr` of `Auto` also
            applies to the lagged effects.
        effects
            ``"auto"`` selects the lagged effects, and ``"all"`` keeps them all. A table with the
            columns `source`, `target` and optionally `lag` lists those to fit.
        """
        return fit_temporal_model(self.state, penalty, effects)


def fit_temporal_model(model: TemporalModelState, penalty: Any, effects: Any) -> TemporalFit:
    """Read the arguments of `TemporalModel.fit`, estimate, and warn of what went wrong."""
    if isinstance(penalty, CV) and (penalty.groups is not None or not np.isscalar(penalty.folds)):
        raise ValueError(
            "For a temporal model, CV takes a number of folds and no groups. Its folds keep each "
            "subject's rows together."
        )
    settings = model.settings
    autoregression = AutoregressionEstimator(
        lags=settings.lags,
        trend=settings.trend,
        fdr=(penalty if isinstance(penalty, Auto) else Auto()).fdr,
        graph=_read_effects(effects, model.names, settings.lags),
    )
    estimator = TemporalEstimator(autoregression, build_estimator(penalty, SolverOptions()))
    state = TemporalState.from_estimator(model, estimator)
    emit_diagnostics(collect_temporal_diagnostics(state)[len(model.diagnostics) :])
    return TemporalFit(state)


def _check_values(
    table: InputTable, observations: Observations, method: str
) -> Iterator[Diagnostic]:
    """Run the checks of any table, except that for trends, which this model has its own for."""
    options = ModelOptions(method=METHODS[method])
    residuals = compute_transformed_residuals(observations, options)
    covariance = estimate_covariance(observations, residuals, options, repaired=False)
    for finding in check_data(table, observations, covariance, options):
        if not isinstance(finding, TrendingColumns):
            yield finding


def _read_effects(effects: Any, names: pd.Index, lags: int) -> np.ndarray | None:
    """Return a mask of shape (lags · p, p), or None to select the effects."""
    p = len(names)
    if isinstance(effects, str):
        require_choice("effects", effects, ("auto", "all"))
        return None if effects == "auto" else np.ones((lags * p, p), bool)
    table = as_frame(effects)
    if not {"source", "target"} <= set(table.columns):
        raise ValueError(
            'effects must be "auto", "all", or a table with the columns source and target; got '
            f"the columns {format_names(table.columns)}."
        )
    labels = pd.concat([table["source"], table["target"]])
    indices = find_label_indices(names, labels)
    if (indices < 0).any():
        unknown_names = format_names(labels[indices < 0].unique())
        raise ValueError(f"effects must name variables of the model; got {unknown_names}.")
    effect_lags = table.get("lag", pd.Series(1, table.index))
    is_valid = effect_lags.isin(range(1, lags + 1))
    if not is_valid.all():
        invalid_lag = format_value(effect_lags[~is_valid].iloc[0])
        raise ValueError(f"The lags in effects must be from 1 to {lags}; got {invalid_lag}.")
    sources, targets = indices.reshape(2, -1)
    graph = np.zeros((lags * p, p), bool)
    graph[(effect_lags.to_numpy(int) - 1) * p + sources, targets] = True
    return graph
