"""The stability of a network under resampling with replacement."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._data.observations import Observations
from .._models.base import Estimate
from .._models.state import ModelState, ResultState
from .._network.centrality import SUM_CENTRALITIES, Centralities, list_centralities
from .._network.communities import find_communities, match_communities
from .._network.differences import DifferenceTester
from .._network.draws import Draws, summarize_draws
from .._network.network import LabelledNetwork, Network
from .._network.tables import build_pair_table
from .._reporting import MAX_EDGES_SHOWN
from .._reporting.summary import Summary
from .._utils.memory import require_memory
from .._utils.parallel import draw_task_seeds, run_tasks
from .._utils.validation import require_count
from .._utils.workers import is_joblib_configured
from .replay import BYTES_PER_RESAMPLE, Measure, ResamplingResult, replay_estimator

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Peak memory, including the temporary copies.
_BYTES_PER_DRAW = 32
_BYTES_PER_COMMUNITY_DRAW = 2


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(ResamplingResult):
    """How stable a network is. The spreads are not confidence intervals: see `Fit.inference`.

    Batches of one fit with different seeds can be added: ``first + second``. For a
    `Neighborhoods`, the tables have `coefficient` in place of `partial_correlation`.

    Attributes
    ----------
    statistic
        The user's statistic, if one was given, with a row for each resample that was fitted.
    n_resamples, n_failed, failures
        The resamples drawn, those that failed, and the count for each reason.
    constant
        For each column that did not vary in some resamples, their number.
    """

    names: pd.Index
    network: Network
    weight_draws: Draws
    seeds: np.ndarray
    given_communities: np.ndarray | None
    statistic: pd.DataFrame | None

    @classmethod
    def from_networks(
        cls,
        counts: ResamplingResult,
        state: ResultState | LabelledNetwork,
        networks: list[Network],
        seeds: list[int],
        communities: np.ndarray | None = None,
        statistic: pd.DataFrame | None = None,
    ) -> Bootstrap:
        return cls(
            **vars(counts),
            names=state.names,
            network=state.network,
            weight_draws=Draws.from_networks(networks, state.network.keys),
            seeds=np.array(seeds),
            given_communities=communities,
            statistic=statistic,
        )

    @cached_property
    def edges(self) -> pd.DataFrame:
        """A row for each pair that the fit or any resample selected.

        It has `source`, `target`, `selected` and the fit's `partial_correlation`; `inclusion`,
        the fraction of resamples with the edge; and the `mean`, `std` and the 2.5% and 97.5%
        quantiles (`spread_lower`, `spread_upper`) of its partial correlation, zeros included.
        """
        keys = self.weight_draws.keys
        weights = self.network.get_weights(keys)
        inclusion = self.weight_draws.compute_inclusion()
        is_selected = weights != 0
        columns = {"selected": is_selected, self.network.weight_name: weights}
        columns |= {"inclusion": inclusion} | self.weight_draws.summarize_weights()
        priority = np.where(is_selected, 1 + np.abs(weights), inclusion)
        return build_pair_table(self.names, keys, columns, sort_by=priority)

    @cached_property
    def draws(self) -> pd.DataFrame:
        """A row for each edge of each `resample`, with its `partial_correlation`."""
        weight_name = self.network.weight_name
        return self.weight_draws.build_table(self.names, "resample", weight_name, "n_resamples")

    @cached_property
    def centrality(self) -> pd.DataFrame:
        """A row for each `variable` and `centrality`: the fit's `estimate`, and as for `edges`."""
        return self._build_centrality_table(list_centralities(self.network, include_bridge=True))

    @cached_property
    def communities(self) -> pd.DataFrame:
        """Each variable's `community` in the fit, and its `stability`.

        That is the fraction of resamples in which the variable is in the community that matches
        its own.
        """
        self._require_node_memory(_BYTES_PER_COMMUNITY_DRAW)
        find_in_resample = partial(find_communities, max_run_count=1)
        resample_codes = run_tasks(find_in_resample, self._list_networks(), None, "Communities")
        # Matching imports scipy.optimize, which would take a worker longer than its tasks do.
        matches = [match_communities(self._community_codes, codes) for codes in resample_codes]
        columns = {"community": self._community_codes + 1, "stability": np.mean(matches, axis=0)}
        return pd.DataFrame(columns, self.names)

    def difference_test(
        self, what: str = "edges", *, level: float = 0.95, top: int | None = None
    ) -> pd.DataFrame:
        """Compare each two edges of the fit, or each two variables' centralities.

        As in bootnet, a difference is `significant` if the central `level` of its resampled values
        excludes 0. There is no correction for the number of comparisons.

        Parameters
        ----------
        what
            ``"edges"``, or the name of a centrality.
        level
            The fraction of the resamples that the interval holds.
        top
            Compare only this many, the largest in absolute value.

        Returns
        -------
        pandas.DataFrame
            `first` and `second`, of which the first is the greater; their `difference`; its
            `lower` and `upper` limits; and `significant`.
        """
        return self._build_tester().tabulate_differences(what, level, top)

    def __add__(self, other: Bootstrap) -> Bootstrap:
        if not isinstance(other, Bootstrap):
            return NotImplemented
        if not self._is_compatible(other):
            raise ValueError("Only bootstraps of one fit, with the same options, can be added.")
        if np.isin(self.seeds, other.seeds).any():
            raise ValueError(
                "These bootstraps have resamples in common. Give each batch its own seed."
            )
        networks = [*self._list_networks(), *other.weight_draws.iter_networks(other.network)]
        statistic = None
        if self.statistic is not None:
            statistic = pd.concat([self.statistic, other.statistic], ignore_index=True)
        return replace(
            self,
            **vars(self.merge_counts(other)),
            weight_draws=Draws.from_networks(networks, self.network.keys),
            seeds=np.r_[self.seeds, other.seeds],
            statistic=statistic,
        )

    def summary(self) -> Summary:
        """Describe the edges' stability."""
        inclusion = self.edges.loc[self.edges["selected"], "inclusion"]
        facts = self._get_facts()
        facts["Edges kept in 90%"] = f"{(inclusion >= 0.9).sum()} of {len(inclusion)}"
        table = self.edges.drop(columns=["selected", "mean", "std"]).head(MAX_EDGES_SHOWN)
        caveat = (
            "Each resample repeats the whole estimator, selection included. The spreads describe "
            "stability; they are not confidence intervals."
        )
        return Summary("Bootstrap stability", [facts, table, caveat, *self.notes])

    def plot(self, ax: Axes | None = None, *, top: int | None = 30) -> Axes:
        """Draw the spread and the inclusion rate of the `top` strongest edges."""
        from .._reporting.plots.intervals import plot_stability

        return plot_stability(self.edges, self.network.weight_name, top, ax)

    def plot_centrality(
        self, ax: Axes | None = None, *, which: Any = SUM_CENTRALITIES, top: int | None = 40
    ) -> Axes:
        """Draw the centralities named by `which`, with their spreads, for the `top` variables."""
        from .._reporting.plots.intervals import plot_centrality

        return plot_centrality(self._build_centrality_table(which), top, ax)

    def plot_differences(
        self, ax: Axes | None = None, *, what: str = "edges", level: float = 0.95, top: int = 40
    ) -> Axes:
        """Draw which of the `top` edges, or variables, differ by `difference_test`."""
        from .._reporting.plots.matrix import plot_differences

        return plot_differences(self._build_tester(), what, level, top, ax, "Bootstrapped")

    @cached_property
    def _community_codes(self) -> np.ndarray:
        if self.given_communities is not None:
            return self.given_communities
        return find_communities(self.network)

    def _build_tester(self) -> DifferenceTester:
        return DifferenceTester(
            self.names,
            self.network,
            self.weight_draws,
            lambda name: self._compute_centralities(name)[1:],
        )

    def _list_networks(self) -> list[Network]:
        return list(self.weight_draws.iter_networks(self.network))

    def _require_node_memory(self, bytes_per_draw: int) -> None:
        """Raise TooLargeError unless a value for each variable in each resample fits in memory."""
        p = len(self.names)
        description = f"Measuring {p:,} variables in {self.n_resamples:,} resamples"
        require_memory(bytes_per_draw * p * self.n_resamples, description, "Reduce n_resamples.")

    def _compute_centralities(self, names: Any) -> tuple[Centralities, np.ndarray, np.ndarray]:
        """Also return the fit's flattened values, and a row of those for each resample."""
        centralities = Centralities.from_names(names, lambda: self._community_codes)
        self._require_node_memory(_BYTES_PER_DRAW * len(centralities.names))
        estimates = centralities.compute_values(self.network).ravel()
        draws = run_tasks(centralities.compute_values, self._list_networks(), None, "Centralities")
        return centralities, estimates, np.array([values.ravel() for values in draws])

    def _build_centrality_table(self, names: Any) -> pd.DataFrame:
        centralities, estimates, draws = self._compute_centralities(names)
        labels = centralities.build_label_table(self.names)
        return labels.assign(estimate=estimates, **summarize_draws(draws))

    def _is_compatible(self, other: Bootstrap) -> bool:
        return (
            self.names.equals(other.names)
            and np.array_equal(self.network.keys, other.network.keys)
            and np.allclose(self.network.weights, other.network.weights, rtol=0, atol=1e-9)
            and np.array_equal(np.array(self.given_communities), np.array(other.given_communities))
            and self.unit == other.unit
            and (self.statistic is None) == (other.statistic is None)
        )


def run_bootstrap(
    state: ResultState,
    observations: Observations,
    *,
    statistic: Measure | None,
    communities: np.ndarray | None,
    n_resamples: int,
    seed: int | None,
    n_jobs: int | None,
) -> Bootstrap:
    """Resample the units of the observations with replacement."""
    n_resamples = require_count("n_resamples", n_resamples)
    seeds = draw_task_seeds(seed, n_resamples, bytes_per_task=BYTES_PER_RESAMPLE)
    tasks = [(observations.design.draw_resample, task_seed) for task_seed in seeds]
    measure = partial(_measure_resample, statistic)
    if statistic and n_jobs is None and not is_joblib_configured():
        n_jobs = 1  # the caller's function may have side effects, or be impossible to pickle
    measurements, counts = replay_estimator(
        state, observations, measure, tasks, n_jobs, "Bootstrap"
    )
    networks, values = zip(*filter(None, measurements), strict=True)
    table = pd.DataFrame(values).reset_index(drop=True) if statistic else None
    return Bootstrap.from_networks(counts, state, list(networks), seeds, communities, table)


def _measure_resample(
    statistic: Measure | None, model: ModelState, estimate: Estimate
) -> tuple[Network, Any]:
    """Return the network, and the caller's statistic as one row of a table."""
    value = statistic(model, estimate) if statistic else None
    if isinstance(value, pd.DataFrame):
        value = value.unstack()
    elif isinstance(value, np.ndarray):
        value = value.ravel()
    elif np.isscalar(value):
        value = {"statistic": value}
    return estimate.network, value
