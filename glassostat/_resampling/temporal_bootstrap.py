"""The stability of a temporal fit's networks, under resampling of subjects or of lagged rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._covariance.options import ModelOptions
from .._models.temporal.autoregression import build_temporal_network
from .._models.temporal.networks import (
    TemporalEstimator,
    build_between_input,
    build_innovation_rows,
    has_subject_units,
)
from .._models.temporal.panel import Panel
from .._models.temporal.state import TemporalState
from .._network.network import LabelledNetwork
from .._reporting import MAX_TEMPORAL_EDGES_SHOWN
from .._reporting.summary import Heading, Summary, SummaryPart
from .._utils.parallel import draw_task_seeds
from .._utils.replicates import ReplicateRunner
from .._utils.validation import require_count
from .bootstrap import Bootstrap
from .replay import (
    BYTES_PER_RESAMPLE,
    Resample,
    ResamplingResult,
    collect_resamples,
    require_converged,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class TemporalBootstrap(ResamplingResult):
    """How stable each network of a `TemporalFit` is.

    Attributes
    ----------
    temporal, contemporaneous, between
        A `Bootstrap` for each network, from the same resamples. `between` is None if the fit's is.
    n_resamples, n_failed, failures
        As for `Bootstrap`.
    """

    temporal: Bootstrap
    contemporaneous: Bootstrap
    between: Bootstrap | None = None

    def summary(self) -> Summary:
        """Describe the stability of each network's strongest edges."""
        parts: list[SummaryPart | Heading] = [self._get_facts()]
        for name in ("temporal", "contemporaneous", "between"):
            if bootstrap := getattr(self, name):
                edges = bootstrap.edges.drop(columns=["selected", "mean", "std"])
                parts += [Heading(name.capitalize()), edges.head(MAX_TEMPORAL_EDGES_SHOWN)]
        caveat = "The spreads describe stability; they are not confidence intervals."
        return Summary("Bootstrap stability", [*parts, caveat, *self.notes])

    def plot(self, ax: Axes | None = None, *, top: int | None = 30) -> Axes:
        """Draw the spread and the inclusion rate of the `top` strongest lagged effects."""
        return self.temporal.plot(ax, top=top)


def run_temporal_bootstrap(
    state: TemporalState, n_resamples: int, seed: int | None, n_jobs: int | None
) -> TemporalBootstrap:
    """Repeat the whole estimator on each resample."""
    panel = state.model.build_panel("Resampling")
    n_resamples = require_count("n_resamples", n_resamples)
    seeds = draw_task_seeds(seed, n_resamples, bytes_per_task=3 * BYTES_PER_RESAMPLE)
    estimator = TemporalEstimator(state.estimator, state.contemporaneous.estimate.estimator)
    has_between = state.between is not None
    fit_resample = partial(_fit_resample, panel, estimator, state.model.options, has_between)
    runner = ReplicateRunner(fit_resample, seeds, n_jobs, "Bootstrap")
    unit = "subjects" if has_subject_units(panel) else "lagged rows"
    measurements, counts = collect_resamples(runner, n_resamples, state.names, unit)

    networks = [build_temporal_network(state.group.coefficients), state.contemporaneous.network]
    if state.between:
        networks.append(state.between.network)
    bootstraps = [
        Bootstrap.from_networks(counts, LabelledNetwork(state.names, network), list(draws), seeds)
        for network, *draws in zip(networks, *filter(None, measurements), strict=True)
    ]
    return TemporalBootstrap(*vars(counts).values(), *bootstraps)


def _fit_resample(
    panel: Panel, estimator: TemporalEstimator, options: ModelOptions, has_between: bool, seed: int
) -> Resample:
    """Draw subjects or else rows, which keep their predecessors and so need no blocks."""
    rng = np.random.default_rng(seed)
    if has_subject_units(panel):
        subject_count = panel.timeline.subject_count
        panel = panel.select_subjects(rng.integers(subject_count, size=subject_count))
    else:
        target_rows = rng.choice(panel.target_rows, len(panel.target_rows))
        panel = panel._replace(target_rows=np.sort(target_rows))
    autoregression = estimator.autoregression.compute_estimate(panel)
    inputs = [build_innovation_rows(panel, autoregression, options).estimator_input]
    if has_between:
        inputs.append(build_between_input(panel, autoregression, options))
    networks = [build_temporal_network(autoregression.group.coefficients)]
    for estimator_input in inputs:
        estimate = estimator.networks.compute_estimate(estimator_input)
        require_converged(estimate.converged)
        networks.append(estimate.network)
    return Resample(networks, inputs[0].covariance.constant_columns)
