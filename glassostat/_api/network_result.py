"""The base class of every result that is one network."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

from .._models.base import Estimate
from .._models.state import ModelState, ResultState
from .._resampling.bootstrap import Bootstrap, run_bootstrap
from .._resampling.case_dropping import CaseDropping, run_case_dropping
from .._resampling.replay import prepare_resampling
from .._storage.results import save_result
from .._utils.diagnostic import emit_diagnostics
from .network_view import NetworkView
from .report.mixin import ReportMixin

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class NetworkResult(NetworkView, ReportMixin):
    """A network estimated from a model: its tables, centralities, figures, resampling and saving.

    The edge weights are partial correlations in a `Fit`, and coefficients in a `Neighborhoods`.

    Attributes
    ----------
    model
        The model that was fitted.
    """

    _state_class: ClassVar[type[ResultState]] = ResultState
    state: ResultState

    def __init__(self, model: Any, estimate: Estimate, *, quiet: bool = False) -> None:
        self.model = model
        self.state = self._state_class(**vars(model.state), estimate=estimate)
        if not quiet:
            emit_diagnostics(estimate.list_diagnostics())

    def bootstrap(
        self,
        n_resamples: int = 1000,
        *,
        block_length: int | None = None,
        clusters: Any = None,
        statistic: Callable[[Self], Any] | None = None,
        communities: Any = None,
        seed: int | None = 0,
        n_jobs: int | None = None,
    ) -> Bootstrap:
        """Measure the fit's stability by repeating the whole estimator on resamples.

        Parameters
        ----------
        n_resamples
            The number of resamples.
        block_length
            Resample runs of this many consecutive rows. A series gets a length by default.
        clusters
            A label for each row. Whole clusters are resampled; by default, the model's.
        statistic
            A function from a resample's result, such as a `Fit`, to a number, or to several.
        communities
            As for `centrality`, but by default those of `communities()`.
        seed
            Seeds the resamples. The result does not depend on `n_jobs`.
        n_jobs
            The number of processes, as in joblib. By default a long run uses every core, unless it
            has a `statistic`.
        """
        observations = prepare_resampling(self.state, block_length, clusters)
        measure = None
        if statistic is not None:
            measure = partial(_apply_statistic, statistic, type(self), type(self.model))
        return run_bootstrap(
            self.state,
            observations,
            statistic=measure,
            communities=None if communities is None else self._read_communities(communities),
            n_resamples=n_resamples,
            seed=seed,
            n_jobs=n_jobs,
        )

    def case_dropping(
        self,
        n_resamples: int = 1000,
        *,
        block_length: int | None = None,
        clusters: Any = None,
        communities: Any = None,
        seed: int | None = 0,
        n_jobs: int | None = None,
    ) -> CaseDropping:
        """Measure how stable edges and centralities are as 5% to 75% of the rows are dropped.

        The arguments are those of `bootstrap`.
        """
        return run_case_dropping(
            self.state,
            prepare_resampling(self.state, block_length, clusters),
            communities=self._read_communities(communities),
            n_resamples=n_resamples,
            seed=seed,
            n_jobs=n_jobs,
        )

    def save(self, path: str | os.PathLike[str], data: bool = False) -> None:
        """Write a file that `load` opens, in Python or R, in this and every later release.

        Parameters
        ----------
        path
            The file. It is replaced only once the new one is complete.
        data
            Store the rows too. Intervals, bounds, rules and resampling need them.
        """
        save_result(self.state, path, include_rows=data)

    def _list_networks(self) -> list[tuple[str, NetworkView]]:
        return [("", self)]


def plot_fits(fits: Any, axes: Any = None, **options: Any) -> list[Axes]:
    """Draw fits of the same variables side by side, with one layout and one scale.

    Parameters
    ----------
    fits
        A mapping from titles to fits, or a sequence of fits.
    axes
        An Axes for each; by default those of a new figure.
    **options
        As for `Fit.plot`. Communities and the layout are those of the fits' mean network.
    """
    from .._reporting.plots.network import plot_networks

    fits_by_title = fits if isinstance(fits, Mapping) else dict(enumerate(fits, 1))
    all_names = [fit.state.names for fit in fits_by_title.values()]
    if not all_names or not all(names.equals(all_names[0]) for names in all_names):
        raise ValueError("The fits must have the same variables, in the same order.")
    networks = {title: fit.state.network for title, fit in fits_by_title.items()}
    return plot_networks(all_names[0], networks, axes, **options)


def _apply_statistic(
    statistic: Callable[[Any], Any],
    result_class: type[NetworkResult],
    model_class: Any,
    model_state: ModelState,
    estimate: Estimate,
) -> Any:
    return statistic(result_class(model_class.from_state(model_state), estimate))
