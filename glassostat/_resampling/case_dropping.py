"""The stability of a network as rows are dropped."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._data.observations import Observations
from .._models.base import Estimate
from .._models.state import ModelState, ResultState
from .._network.centrality import (
    BRIDGE_CENTRALITIES,
    PATH_CENTRALITIES,
    SUM_CENTRALITIES,
    Centralities,
)
from .._network.network import Network
from .._reporting.summary import Summary
from .._utils.parallel import draw_task_seeds
from .._utils.validation import require_count
from .replay import BYTES_PER_RESAMPLE, ResamplingResult, replay_estimator

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The CS coefficient as bootnet defines it.
_DROPPED_FRACTIONS = np.linspace(0.05, 0.75, 10)
_MIN_CORRELATION = 0.7
_MIN_STABLE_FRACTION = 0.95

_CONSTANT_TOL = 1e-12  # a smaller variation, relative to the sum of squares, is rounding error


@dataclass(frozen=True, eq=False, repr=False)
class CaseDropping(ResamplingResult):
    """How stable edges and centralities are as rows are dropped.

    Attributes
    ----------
    table
        A row per resample: the fraction `dropped`, and each statistic's correlation with its
        full-sample value. It is 0 where the fit failed or the statistic did not vary.
    cs_coefficient
        For each statistic, the largest fraction dropped at which 95% of resamples still correlate
        at least 0.7. Equal true values can give up to about 0.5, since a subsample shares the full
        sample's errors. So it does not show that the variables differ.
    n_resamples, n_failed, failures, constant
        As for `Bootstrap`.
    """

    table: pd.DataFrame
    cs_coefficient: pd.Series
    names: pd.Index
    network: Network

    def summary(self) -> Summary:
        """Tabulate the CS coefficients."""
        table = self.cs_coefficient.rename_axis("statistic").reset_index()
        definition = (
            "The CS coefficient is the largest fraction that can be dropped while 95% of resamples "
            "still correlate at least 0.7 with the full sample. At most 75% was tried."
        )
        parts = [self._get_facts(), table, definition, *self.notes]
        return Summary("Case-dropping stability", parts)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each statistic's correlation against the fraction dropped."""
        from .._reporting.plots.curves import plot_case_dropping

        return plot_case_dropping(self.table, ax)


def run_case_dropping(
    state: ResultState,
    observations: Observations,
    *,
    communities: np.ndarray,
    n_resamples: int,
    seed: int | None,
    n_jobs: int | None,
) -> CaseDropping:
    """Subsample the units of the observations, cycling through the fractions to drop."""
    n_resamples = require_count("n_resamples", n_resamples)
    seeds = draw_task_seeds(seed, n_resamples, bytes_per_task=BYTES_PER_RESAMPLE)
    fractions = np.resize(_DROPPED_FRACTIONS, n_resamples)
    samplers = [partial(observations.design.draw_subsample, 1 - fraction) for fraction in fractions]
    tasks = list(zip(samplers, seeds, strict=True))
    names = (*SUM_CENTRALITIES, *PATH_CENTRALITIES, *BRIDGE_CENTRALITIES)
    centralities = Centralities(names, communities)
    full_values = centralities.compute_values(state.network)
    measure = partial(_correlate_with_full_sample, centralities, state.network, full_values)
    rows, counts = replay_estimator(state, observations, measure, tasks, n_jobs, "Case dropping")

    failed_row = np.zeros(1 + len(names))
    correlations = np.array([failed_row if row is None else row for row in rows])
    table = pd.DataFrame(correlations, columns=["edges", *names])
    is_stable = (table >= _MIN_CORRELATION).groupby(fractions).mean() >= _MIN_STABLE_FRACTION
    cs_coefficient = is_stable.mul(is_stable.index, axis=0).max().rename("cs_coefficient")
    table.insert(0, "dropped", fractions)
    return CaseDropping(
        **vars(counts),
        table=table,
        cs_coefficient=cs_coefficient,
        names=state.names,
        network=state.network,
    )


def _correlate_with_full_sample(
    centralities: Centralities,
    full_network: Network,
    full_values: np.ndarray,
    model: ModelState,
    estimate: Estimate,
) -> np.ndarray:
    """Correlate a subsample's edge weights, and each centrality, with the full sample's."""
    network = estimate.network
    p = network.node_count
    values = centralities.compute_values(network)
    # The first entry of each sum is over all pairs, of which those without an edge add nothing.
    products = np.append(
        full_network.get_weights(network.keys) @ network.weights, np.vecdot(full_values, values)
    )
    lengths = np.array([p * (p - 1) // 2, *[p] * len(values)], float)
    full_sums, full_spreads = _compute_sums_and_spreads(full_network, full_values, lengths)
    sums, spreads = _compute_sums_and_spreads(network, values, lengths)
    return (lengths * products - full_sums * sums) / (full_spreads * spreads)


def _compute_sums_and_spreads(
    network: Network, centralities: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sum and √(length · Σx² − sum²) of the edge weights, and of each centrality.

    The second is infinite for a constant statistic, which then has a correlation of 0.
    """
    weights = network.weights
    sums = np.append(weights.sum(), centralities.sum(axis=1))
    squares = np.append(weights @ weights, np.vecdot(centralities, centralities))
    variations = lengths * squares - sums * sums
    return sums, np.sqrt(np.where(variations > _CONSTANT_TOL * squares, variations, np.inf))
