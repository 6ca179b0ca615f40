"""A fitted temporal model, its directed network, and its subjects."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from .._data.timeline import TimeColumns
from .._linalg.dense import invert_positive_definite
from .._linalg.precision import Precision
from .._models.gaussian.state import FitState
from .._models.temporal.autoregression import LaggedEstimate, build_temporal_network
from .._models.temporal.state import TemporalState
from .._models.temporal.subjects import estimate_subject_covariances
from .._network.network import PartialCorrelationNetwork
from .._postestimation.forecasts import forecast_rows, predict_rows, read_history
from .._postestimation.temporal_tables import (
    build_effect_table,
    build_temporal_edge_table,
    build_temporal_inference_table,
    compute_unit_factors,
    summarize_temporal_fit,
)
from .._reporting.summary import Summary
from .._resampling.temporal_bootstrap import TemporalBootstrap, run_temporal_bootstrap
from .._storage.results import save_result
from .._utils.validation import require_count, require_number
from .fit import Fit
from .model import GraphicalModel
from .network_result import plot_fits
from .network_view import NetworkView
from .report.mixin import ReportMixin

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class TemporalNetwork(NetworkView):
    """Lagged effects, as a directed network from each earlier `source` to its `target`.

    Its weights are `standardized`: in standard deviations within subjects. With several lags,
    centralities and figures use each pair's strongest effect.
    """

    def __init__(
        self, names: pd.Index, group: LaggedEstimate, own_coefficients: np.ndarray | None = None
    ) -> None:
        self._group = group
        self._is_subject = own_coefficients is not None
        self._coefficients = group.coefficients if own_coefficients is None else own_coefficients
        super().__init__(names, build_temporal_network(self._coefficients))

    @cached_property
    def edges(self) -> pd.DataFrame:
        """`source`, `target`, `lag`, `coefficient` and `standardized`, strongest first.

        The group's edges also have a 95% interval from `lower` to `upper`, and if they were
        selected, their posterior `probability`.
        """
        if not self._is_subject:
            return build_temporal_edge_table(self.state.names, self._group)
        in_units = self._coefficients * compute_unit_factors(self._group)
        columns = {"coefficient": in_units, "standardized": self._coefficients}
        return build_effect_table(self.state.names, columns, in_units != 0)

    @property
    def n_edges(self) -> int:
        """The number of effects, at all lags."""
        return int(np.count_nonzero(self._coefficients))

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The coefficients in the data's units: a row for each `lag` and `source`, by `target`."""
        names = self.state.names
        rows = [(lag + 1, name) for lag in range(self._group.lags) for name in names]
        return pd.DataFrame(
            self._coefficients * compute_unit_factors(self._group),
            pd.MultiIndex.from_tuples(rows, names=["lag", "source"]),
            names,
        )


class SubjectFit(NamedTuple):
    """One subject's estimates. Both networks are shrunk towards the group's, and are not sparse.

    Attributes
    ----------
    temporal, contemporaneous
        Its networks.
    mean, covariance
        Its means, and the covariance of its innovations.
    """

    temporal: TemporalNetwork
    contemporaneous: NetworkView
    mean: pd.Series
    covariance: pd.DataFrame


class TemporalFit(ReportMixin):
    """The networks of a `TemporalModel`.

    Attributes
    ----------
    temporal
        The lagged effects; with several subjects, their mean.
    contemporaneous
        The `Fit` of the innovations: what the earlier rows leave unexplained.
    between
        The `Fit` of the subjects' true means. It is None with fewer than five subjects.
    trend
        Whether each subject's linear trends were removed.
    """

    def __init__(self, state: TemporalState) -> None:
        self.state = state
        self.temporal = TemporalNetwork(state.names, state.group)
        self.contemporaneous = _wrap_fit(state.contemporaneous)
        self.between = _wrap_fit(state.between) if state.between else None
        self.trend = state.model.settings.trend

    def __repr__(self) -> str:
        counts = [f"{result.n_edges} {name.lower()}" for name, result in self._list_networks()]
        return f"<TemporalFit: {len(self.state.names)} variables; edges: {', '.join(counts)}>"

    @cached_property
    def subjects(self) -> dict[Any, SubjectFit]:
        """Each subject's `SubjectFit`, by label."""
        state = self.state
        labels = state.model.require_rows("Each subject's networks").subject_labels
        assert state.subjects
        covariances = estimate_subject_covariances(state)
        subjects = {}
        for code, label in enumerate(labels):
            precision = Precision.from_dense(invert_positive_definite(covariances[code]))
            subjects[label] = SubjectFit(
                TemporalNetwork(state.names, state.group, state.subjects.coefficients[code]),
                NetworkView(state.names, PartialCorrelationNetwork.from_precision(precision)),
                pd.Series(state.subjects.levels.means[code], state.names, name="mean", copy=True),
                state.contemporaneous.label_matrix(covariances[code]),
            )
        return subjects

    def inference(self, level: float = 0.95) -> pd.DataFrame:
        """Return an interval and a test for every lagged effect, selected or not.

        Each is adjusted for all other lagged variables, so none depends on the selection. With
        several subjects they concern the mean effect in the subjects' population.

        Returns
        -------
        pandas.DataFrame
            `source`, `target`, `lag` and `selected`; the `coefficient`, with its `std_err`, `lower`
            and `upper`; `standardized`; `pvalue`, and the Benjamini–Hochberg `qvalue`.
        """
        level = require_number("level", level, above=0, below=1)
        return build_temporal_inference_table(self.state.names, self.state.group, level)

    def predict(
        self, new_rows: Any = None, *, subject: Any = None, day: Any = None, time: Any = None
    ) -> pd.DataFrame:
        """Predict each row from the rows before it, and never from its own values.

        A fitted subject has its own levels and coefficients. A new one has the group's
        coefficients, and the mean of its earlier rows.

        Parameters
        ----------
        new_rows
            A table like the fitted one, which is the default. A row without its predecessor in
            this table is predicted at its subject's level.
        subject, day, time
            As for the model. By default they are the columns that it named.
        """
        history = read_history(self.state, new_rows, TimeColumns(subject, day, time))
        return predict_rows(self.state, history)

    def forecast(
        self,
        steps: int = 1,
        new_rows: Any = None,
        *,
        level: float = 0.95,
        subject: Any = None,
        day: Any = None,
        time: Any = None,
    ) -> pd.DataFrame:
        """Forecast the `steps` prompts after each subject's last row.

        The other arguments are those of `predict`, and the `level` of the prediction intervals.

        Returns
        -------
        pandas.DataFrame
            A row for any `subject`, `step` and `variable`, with `forecast`, `lower` and `upper`.
        """
        steps = require_count("steps", steps)
        level = require_number("level", level, above=0, below=1)
        history = read_history(self.state, new_rows, TimeColumns(subject, day, time))
        return forecast_rows(self.state, history, steps, level)

    def summary(self) -> Summary:
        """Describe the rows and the networks."""
        return summarize_temporal_fit(self.state)

    def plot(self, axes: Any = None, **options: Any) -> list[Axes]:
        """Draw the networks side by side, as `plot_fits` does."""
        return plot_fits(dict(self._list_networks()), axes, **options)

    def bootstrap(
        self, n_resamples: int = 1000, *, seed: int | None = 0, n_jobs: int | None = None
    ) -> TemporalBootstrap:
        """Repeat the whole estimator on resamples of the subjects, as `Fit.bootstrap` does.

        With fewer than five subjects, it resamples the rows, each with its predecessors.
        """
        return run_temporal_bootstrap(self.state, n_resamples, seed, n_jobs)

    def save(self, path: str | os.PathLike[str], data: bool = False) -> None:
        """Write a file that `load` opens. The subjects' own estimates need `data`."""
        save_result(self.state, path, include_rows=data)

    def _list_networks(self) -> list[tuple[str, NetworkView]]:
        networks = [("Temporal", self.temporal), ("Contemporaneous", self.contemporaneous)]
        return [*networks, ("Between", self.between)] if self.between else [*networks]


def _wrap_fit(state: FitState) -> Fit:
    return Fit(GraphicalModel.from_state(state.model), state.estimate, quiet=True)
