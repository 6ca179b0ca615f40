"""The posterior distribution of a network."""

from __future__ import annotations

import os
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._data.variables import read_communities
from .._models.posterior.estimate import PosteriorEstimate, PosteriorState
from .._network.centrality import SUM_CENTRALITIES, Centralities
from .._network.communities import find_communities
from .._network.differences import DifferenceTester
from .._network.network import Network
from .._postestimation.posterior_tables import (
    build_convergence_table,
    build_evidence_table,
    select_present_edges,
    summarize_posterior,
)
from .._reporting.summary import Reportable, Summary
from .._storage.results import save_result
from .._utils.diagnostic import emit_diagnostics
from .._utils.memory import require_memory
from .._utils.parallel import track_progress
from .._utils.validation import require_number
from .prediction import PredictionMixin

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DEFAULT_CENTRALITIES = (*SUM_CENTRALITIES, "predictability")
_BYTES_PER_CENTRALITY_DRAW = 32  # including the temporary copies


class Posterior(PredictionMixin, Reportable):
    """The probability and the interval of every pair, and estimates averaged over graphs.

    `Fit.sample_posterior` returns it. Its matrices are on the fit's scale, and `predict`, `score`
    and `sample` use the posterior mean of the precision matrix.

    Attributes
    ----------
    model
        The model that was fitted.
    """

    state: PosteriorState

    def __init__(self, model: Any, estimate: PosteriorEstimate, *, quiet: bool = False) -> None:
        self.model = model
        self.state = PosteriorState(**vars(model.state), estimate=estimate)
        if not quiet:
            emit_diagnostics(estimate.list_diagnostics())

    def __repr__(self) -> str:
        draws = f"{self.n_chains} chains of {self.n_draws} draws"
        return f"<Posterior: {len(self.state.names)} variables, {draws}>"

    @property
    def n_chains(self) -> int:
        """The number of chains."""
        return self.state.estimate.chain_count

    @property
    def n_draws(self) -> int:
        """The number of draws that each chain kept."""
        return self.state.estimate.draw_count

    @property
    def converged(self) -> bool:
        """Whether every R-hat is at most 1.05, and every effective sample size at least 100."""
        return self.state.estimate.converged

    @cached_property
    def edges(self) -> pd.DataFrame:
        """A row for every pair, strongest first.

        It has `source` and `target`; the posterior mean `partial_correlation`, with the `lower` and
        `upper` limits of its 95% interval; the `probability` of an edge; its `bayes_factor`; and
        the `evidence`: "present", "absent" or "inconclusive".
        """
        return self.intervals()

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Return `edges` with intervals at this `level`, both overall and if the edge exists."""
        return build_evidence_table(self.state, require_number("level", level, above=0, below=1))

    @cached_property
    def precision(self) -> pd.DataFrame:
        """The posterior mean of Θ, with each variable rescaled to predict new rows best."""
        return self.state.label_matrix(self.state.precision_in_units.to_dense())

    @cached_property
    def covariance(self) -> pd.DataFrame:
        """The inverse of `precision`."""
        return self.state.label_matrix(self.state.compute_covariance())

    @cached_property
    def partial_correlation(self) -> pd.DataFrame:
        """The posterior mean of the partial correlations, with ones on the diagonal."""
        matrix = self.state.network.to_adjacency().toarray()
        np.fill_diagonal(matrix, 1)
        return self.state.label_matrix(matrix)

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """The rank-normalised `rhat` and the bulk `ess` of each monitored `quantity`."""
        return build_convergence_table(self.state)

    @cached_property
    def draws(self) -> pd.DataFrame:
        """A row for each edge of each `draw` of each `chain`, with its `partial_correlation`."""
        table = self.state.estimate.draws.build_table(
            self.state.names, "draw", self.state.network.weight_name, "n_draws"
        )
        chain_indices, table["draw"] = np.divmod(table["draw"].to_numpy(), self.n_draws)
        table.insert(2, "chain", chain_indices)
        return table

    def centrality(
        self, which: Any = _DEFAULT_CENTRALITIES, *, communities: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Return the posterior mean and the credible interval of each variable's centralities.

        Parameters
        ----------
        which
            One or more of the names in `Fit.centrality`.
        communities
            For the bridge centralities, as in `Fit.centrality`. By default they are detected.
        level
            The posterior probability of an interval.

        Returns
        -------
        pandas.DataFrame
            A row for each `variable` and `centrality`, with its `estimate`, `lower` and `upper`.
        """
        level = require_number("level", level, above=0, below=1)
        centralities = Centralities.from_names(which, partial(self._read_communities, communities))
        estimates, draws = self._compute_centralities(centralities)
        lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
        table = centralities.build_label_table(self.state.names)
        return table.assign(estimate=estimates, lower=lower, upper=upper)

    def communities(self) -> pd.Series:
        """Return each variable's community in the mean network, as `Fit.communities` does."""
        return pd.Series(self._read_communities(None) + 1, self.state.names, name="community")

    def difference_test(
        self,
        what: str = "edges",
        *,
        level: float = 0.95,
        top: int | None = None,
        communities: Any = None,
    ) -> pd.DataFrame:
        """Return the credible interval of the difference of each two edges, or two centralities.

        The arguments and the columns are those of `Bootstrap.difference_test`, with `communities`
        as in `centrality`. The edges are those whose evidence is "present".
        """
        return self._build_tester(communities).tabulate_differences(what, level, top)

    def summary(self) -> Summary:
        """Describe the posterior, in text, HTML and LaTeX."""
        return summarize_posterior(self.state, self.edges)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the evidence of every pair as a matrix: present, absent or inconclusive."""
        from .._reporting.plots.matrix import plot_evidence

        return plot_evidence(self.state.names, self.edges, ax)

    def plot_network(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the edges whose evidence is "present", with the options of `Fit.plot`."""
        from .._reporting.plots.network import plot_networks

        networks = {None: self.state.network}
        keys = self._present_network.keys
        return plot_networks(self.state.names, networks, [ax], keys, **options)[0]

    def plot_intervals(
        self, ax: Axes | None = None, *, level: float = 0.95, top: int | None = 30
    ) -> Axes:
        """Draw the credible intervals of the `top` strongest pairs, with their probabilities."""
        from .._reporting.plots.intervals import plot_credible_intervals

        return plot_credible_intervals(self.intervals(level), level, top, ax)

    def plot_centrality(
        self,
        ax: Axes | None = None,
        *,
        which: Any = SUM_CENTRALITIES,
        communities: Any = None,
        top: int = 40,
    ) -> Axes:
        """Draw the centralities named by `which`, with 95% intervals, for the `top` variables."""
        from .._reporting.plots.intervals import plot_centrality

        table = self.centrality(which, communities=communities)
        table = table.rename(columns={"lower": "spread_lower", "upper": "spread_upper"})
        return plot_centrality(table, top, ax, "95% credible intervals")

    def plot_differences(
        self, ax: Axes | None = None, *, what: str = "edges", level: float = 0.95, top: int = 40
    ) -> Axes:
        """Draw which of the `top` edges, or variables, differ by `difference_test`."""
        from .._reporting.plots.matrix import plot_differences

        return plot_differences(self._build_tester(None), what, level, top, ax, "Posterior")

    def save(self, path: str | os.PathLike[str], data: bool = False) -> None:
        """Write a file that `load` opens, with the draws. The arguments are those of `Fit.save`."""
        save_result(self.state, path, include_rows=data)

    @cached_property
    def _present_network(self) -> Network:
        return select_present_edges(self.state, self.edges)

    def _build_tester(self, communities: Any) -> DifferenceTester:
        def compute_centrality(name: str) -> tuple[np.ndarray, np.ndarray]:
            get_communities = partial(self._read_communities, communities)
            return self._compute_centralities(Centralities.from_names(name, get_communities))

        return DifferenceTester(
            self.state.names, self._present_network, self.state.estimate.draws, compute_centrality
        )

    def _read_communities(self, communities: Any) -> np.ndarray:
        if communities is None:
            return find_communities(self.state.network)
        return read_communities(communities, self.state.names)

    def _compute_centralities(self, centralities: Centralities) -> tuple[np.ndarray, np.ndarray]:
        """Return the flattened posterior means, and a row of values for each draw."""
        draws = self.state.estimate.draws
        value_count = len(centralities.names) * len(self.state.names) * draws.weights.shape[0]
        description = f"Measuring {value_count:,} centralities"
        require_memory(_BYTES_PER_CENTRALITY_DRAW * value_count, description, "Reduce n_draws.")
        networks = track_progress(draws.iter_networks(self.state.network), "Centralities")
        values = np.array([centralities.compute_values(network).ravel() for network in networks])
        return values.mean(axis=0), values
