"""The frozen state of a temporal model and of its fit."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._covariance.options import ModelOptions
from ..._covariance.transforms import Transform
from ..._data.labels import RowLabels
from ..._data.table import InputTable
from ..._data.timeline import SortedRows
from ..._diagnostics.derived_rows import InnovationRows
from ..._diagnostics.levels import describe_level
from ..._utils.diagnostic import Diagnostic
from ..._utils.errors import EstimationError
from ..estimator_input import EstimatorInput, build_rowless_error
from ..gaussian.state import FitState
from .autoregression import AutoregressionEstimator, LaggedEstimate, SubjectEstimates
from .checks import NoBetweenNetwork, check_autoregression
from .networks import (
    TemporalEstimator,
    build_between_input,
    build_innovation_rows,
    has_subject_units,
)
from .panel import Panel


class TemporalSettings(NamedTuple):
    """How a table's rows are lagged.

    `column_names` has an entry for each of "subject", "day" and "time" that was given: the name of
    its column, or None if it was given as values. `interval` is as in `SortedRows`.
    """

    column_names: dict[str, Hashable]
    interval: float
    is_seconds: bool
    lags: int
    trend: bool


@dataclass(frozen=True, eq=False)
class TemporalModelState:
    """A table in time order. `rows` is None if it was saved without them.

    `options` are those of both undirected networks, whose rows have had the `transform`.
    """

    table: InputTable
    rows: SortedRows | None
    settings: TemporalSettings
    transform: Transform
    options: ModelOptions
    diagnostics: tuple[Diagnostic, ...] = ()

    @property
    def names(self) -> pd.Index:
        """The variables' names."""
        return self.table.names

    def require_rows(self, purpose: str) -> SortedRows:
        """Return the sorted rows, or raise an error that names the `purpose`."""
        if self.rows is None:
            raise build_rowless_error(purpose)
        return self.rows

    def build_panel(self, purpose: str) -> Panel:
        """Return the transformed values in time order."""
        rows = self.require_rows(purpose)
        regressors = self.table.coding.build_regressors(self.table.covariates)
        earlier_rows = rows.timeline.find_earlier_rows(self.settings.lags)
        return Panel(
            values=self.transform.apply(self.table.values[rows.row_indices]),
            covariates=regressors[rows.row_indices, 1:],
            timeline=rows.timeline,
            target_rows=np.flatnonzero((earlier_rows >= 0).all(axis=1)),
        )

    def select_subjects(self, subject_codes: np.ndarray) -> TemporalModelState:
        """Return the model of some subjects. Its table still has all rows."""
        rows = self.require_rows("Selecting subjects")
        timeline, row_indices = rows.timeline.select_subjects(subject_codes)
        rows = rows._replace(
            timeline=timeline,
            row_indices=rows.row_indices[row_indices],
            subject_labels=rows.subject_labels[subject_codes],
        )
        return replace(self, rows=rows)


class RowCounts(NamedTuple):
    """The numbers of subjects, of fitted rows, and of those rows that have all predecessors."""

    subjects: int
    rows: int
    lagged_rows: int


@dataclass(frozen=True, eq=False)
class TemporalState:
    """A model with its estimates.

    `subjects` is None if several were saved without rows. `innovation_rows` has the index in the
    panel of each row of `contemporaneous`, and is empty without rows.
    """

    model: TemporalModelState
    estimator: AutoregressionEstimator
    group: LaggedEstimate
    subjects: SubjectEstimates | None
    contemporaneous: FitState
    between: FitState | None
    innovation_rows: np.ndarray
    counts: RowCounts
    diagnostics: tuple[Diagnostic, ...]

    @property
    def names(self) -> pd.Index:
        """The variables' names."""
        return self.model.names

    @property
    def table(self) -> InputTable:
        """The caller's table."""
        return self.model.table

    @classmethod
    def from_estimator(
        cls, model: TemporalModelState, estimator: TemporalEstimator
    ) -> TemporalState:
        """Fit all three networks."""
        panel = model.build_panel("Fitting")
        autoregression = estimator.autoregression.compute_estimate(panel)
        diagnostics = list(check_autoregression(autoregression.group))
        innovations = build_innovation_rows(panel, autoregression, model.options)
        contemporaneous = _fit_network(
            model, estimator, innovations.estimator_input, innovations.row_indices
        )
        between = None
        if has_subject_units(panel):
            try:
                between_input = build_between_input(panel, autoregression, model.options)
                between = _fit_network(
                    model, estimator, between_input, np.arange(len(panel.values))
                )
            except EstimationError as error:
                diagnostics.append(NoBetweenNetwork(str(error)))
        return cls(
            model=model,
            estimator=estimator.autoregression,
            group=autoregression.group,
            subjects=autoregression.subjects,
            contemporaneous=contemporaneous,
            between=between,
            innovation_rows=innovations.row_indices,
            counts=RowCounts(
                panel.timeline.subject_count, len(panel.values), len(panel.target_rows)
            ),
            diagnostics=tuple(diagnostics),
        )


def _fit_network(
    model: TemporalModelState,
    estimator: TemporalEstimator,
    estimator_input: EstimatorInput,
    panel_rows: np.ndarray,
) -> FitState:
    """Estimate an undirected network, and give it a table of its own rows."""
    observations = estimator_input.require_observations("Fitting")
    row_indices = model.require_rows("Fitting").row_indices[panel_rows]
    labels = model.table.row_labels
    table = model.table._replace(
        values=observations.values,
        covariates=model.table.covariates.iloc[row_indices],
        row_labels=RowLabels(labels.labels[row_indices], labels.is_explicit),
        levels={},
        binary_levels=None,
    )
    diagnostics: tuple[Diagnostic, ...] = (InnovationRows(),)
    options = estimator_input.options
    if options.cluster_level:
        covariance = estimator_input.covariance
        diagnostics = tuple(describe_level(table.names, observations, covariance, options))
    else:  # the innovations are already free of the covariates
        table = table._replace(
            covariates=table.covariates.iloc[:, :0],
            coding=table.coding._replace(names=[], terms=[]),
        )
    estimate = estimator.networks.compute_estimate(estimator_input)
    return FitState(table.names, estimator_input, table, diagnostics, estimate=estimate)
