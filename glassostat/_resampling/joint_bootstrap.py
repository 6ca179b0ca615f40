"""The stability of a joint fit under resampling within each group."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._covariance.options import ModelOptions
from .._data.observations import Observations
from .._models.estimator_input import EstimatorInput
from .._models.joint.estimators import JointEstimator
from .._models.joint.state import JointState
from .._network.draws import Draws
from .._network.tables import build_pair_table, format_group_headers
from .._reporting import MAX_EDGES_SHOWN
from .._reporting.summary import Summary
from .._utils.parallel import draw_task_seeds
from .._utils.replicates import ReplicateRunner
from .._utils.validation import require_count
from .bootstrap import Bootstrap
from .replay import (
    BYTES_PER_RESAMPLE,
    Resample,
    ResamplingResult,
    collect_resamples,
    prepare_resampling,
    require_converged,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class JointBootstrap(ResamplingResult):
    """How stable a joint fit is.

    Attributes
    ----------
    groups
        Each group's `Bootstrap`, by label, with its spreads, centralities and difference tests.
    edges
        A row for each pair that any resample has: the fraction of the resamples in which each
        group has it, and the fraction in which it `differs`.
    """

    groups: dict[Any, Bootstrap]
    edges: pd.DataFrame

    def summary(self) -> Summary:
        """List the edges that most often differ."""
        caption = "The table has the fraction of resamples with the edge, and in which it differs."
        table = self.edges.head(MAX_EDGES_SHOWN)
        return Summary("Joint bootstrap", [self._get_facts(), table, caption, *self.notes])

    def plot(self, ax: Axes | None = None, *, top: int | None = 20) -> Axes:
        """Draw how often each group has the `top` edges that most often differ."""
        from .._reporting.plots.intervals import plot_inclusion

        return plot_inclusion(self.edges, list(self.groups), top, ax)


def run_joint_bootstrap(
    state: JointState, n_resamples: int, seed: int | None, n_jobs: int | None
) -> JointBootstrap:
    """Resample within each group, and repeat the joint estimator."""
    group_rows = [prepare_resampling(group, None, None) for group in state.groups]
    options = state.models[0].estimator_input.options
    fit_resample = partial(_fit_resample, group_rows, options, state.estimate.estimator)
    n_resamples = require_count("n_resamples", n_resamples)
    seeds = draw_task_seeds(seed, n_resamples, bytes_per_task=BYTES_PER_RESAMPLE * len(group_rows))
    unit = ", ".join(dict.fromkeys(observations.design.unit for observations in group_rows))
    runner = ReplicateRunner(fit_resample, seeds, n_jobs, "Bootstrap")
    measurements, counts = collect_resamples(runner, n_resamples, state.names, unit)

    networks_by_resample, differing_keys = zip(*filter(None, measurements), strict=True)
    networks_by_group = [list(networks) for networks in zip(*networks_by_resample, strict=True)]
    bootstraps = [
        Bootstrap.from_networks(counts, group, networks, seeds)
        for group, networks in zip(state.groups, networks_by_group, strict=True)
    ]
    keys = np.unique(np.concatenate([bootstrap.weight_draws.keys for bootstrap in bootstraps]))
    columns = {
        header: Draws.from_networks(networks, keys).compute_inclusion()
        for header, networks in zip(
            format_group_headers(state.labels), networks_by_group, strict=True
        )
    }
    differing_indices = keys.searchsorted(np.concatenate(differing_keys))
    columns["differs"] = np.bincount(differing_indices, minlength=len(keys)) / len(differing_keys)
    return JointBootstrap(
        **vars(counts),
        groups=dict(zip(state.labels, bootstraps, strict=True)),
        edges=build_pair_table(state.names, keys, columns, sort_by=columns["differs"]),
    )


def _fit_resample(
    group_rows: list[Observations],
    options: ModelOptions,
    estimator: JointEstimator,
    seed: int,
) -> Resample:
    rng = np.random.default_rng(seed)
    groups = []
    for observations in group_rows:
        resampled = observations.select_rows(observations.design.draw_resample(rng))
        groups.append(EstimatorInput.from_observations(resampled, options))
    estimate = estimator.compute_estimate(groups)
    require_converged(estimate.converged)
    networks = [group.network for group in estimate.groups]
    constant_columns = {j for group in groups for j in group.covariance.constant_columns}
    return Resample((networks, estimate.differing_keys), tuple(constant_columns))
