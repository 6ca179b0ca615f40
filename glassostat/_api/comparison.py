"""A permutation test of whether groups' networks differ."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._data.design import require_unit_labels
from .._data.table import DroppedRows, InputTable
from .._data.variables import read_communities
from .._diagnostics.method_choice import MethodChoice
from .._models.estimator_input import EstimatorInput
from .._models.factory import build_estimator, is_default_rule
from .._models.gaussian.estimates import Lasso, PenalizedEstimate
from .._models.gaussian.refit import Refit
from .._models.gaussian.rules.base import Rule
from .._models.joint.graph_search import pool_inputs
from .._models.method_choice.choice import choose_method
from .._models.state import describe_constant_columns
from .._network.centrality import SUM_CENTRALITIES, Centralities
from .._network.communities import find_communities
from .._network.tables import build_pair_table, format_group_headers
from .._postestimation.facts import format_sample_sizes
from .._reporting.summary import Reportable, Summary
from .._resampling.permutation import PermutationTest, PValues, build_permutation_scheme
from .._resampling.permutation_pooling import PooledRows, pool_groups
from .._solvers.records import SolverOptions
from .._utils.diagnostic import Diagnostic, emit_diagnostics, format_diagnostics
from .._utils.parallel import draw_task_seeds
from .._utils.replicates import FailedReplicates
from .._utils.text import format_count, format_names
from .._utils.validation import require_count
from .fit import Fit
from .groups import GroupedData
from .model import GraphicalModel
from .network_result import plot_fits

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A permutation ties with its mirror image, so fewer distinct ones give no p-value under 0.05.
_MIN_DISTINCT_PERMUTATIONS = 40


class TooFewUnits(Diagnostic):
    """The groups have too few distinct permutations for the test to reject."""

    severity = "caution"

    def format_message(self) -> str:
        return "There are too few independent units for any p-value to be under 0.05."


@dataclass(frozen=True, eq=False)
class Comparison(Reportable):
    """The result of `compare`.

    Attributes
    ----------
    statistic, pvalue
        The largest difference in any pair's partial correlation, in standard errors on the scale
        of Fisher's z, and the overall test on it.
    strength_difference, strength_pvalue
        The difference in the sum of absolute partial correlations over the common graph, which is
        the lasso's for the groups' mean correlation, and its test.
    edges
        A row for each pair that any group or the common graph has, the most significant first: its
        debiased partial correlation in each group, their `difference`, its `pvalue`, and the
        `adjusted_pvalue`, which allows for all pairs through the permutation distribution of the
        maximum. Two groups' columns are `first` and `second`. More groups' are their labels, and
        the difference is then the range.
    centrality
        The same for each `variable` and `centrality` on the common graph, adjusted for all
        variables. Degree and predictability are those of `fits`, and their tests assume that the
        groups' rows are equally noisy.
    fits
        Each group's penalised fit, by label.
    penalty, n_permutations
        The shared penalty, and the number of permutations.
    """

    statistic: float
    pvalue: float
    strength_difference: float
    strength_pvalue: float
    edges: pd.DataFrame
    centrality: pd.DataFrame
    fits: dict[Any, Fit]
    penalty: float
    n_permutations: int
    _diagnostics: list[Diagnostic]

    def __repr__(self) -> str:
        return f"<Comparison of {format_names(self.fits)}: pvalue={self.pvalue:.3g}>"

    def summary(self) -> Summary:
        """Describe the tests and the largest differences."""
        ordinals = ("First", "Second") if len(self.fits) == 2 else range(1, len(self.fits) + 1)
        facts: dict[str, Any] = {
            str(ordinal): f"{label} ({_describe_group(fit)})"
            for ordinal, (label, fit) in zip(ordinals, self.fits.items(), strict=True)
        }
        facts |= {
            "Correlation": next(iter(self.fits.values())).method,
            "Shared penalty": self.penalty,
            "Permutations": self.n_permutations,
            "Largest difference / s.e.": self.statistic,
            "Its p-value": self.pvalue,
            "Strength difference": self.strength_difference,
            "Strength p-value": self.strength_pvalue,
        }
        parts = [
            facts,
            self.edges.head(10),
            self.centrality.sort_values(["adjusted_pvalue", "pvalue"], kind="stable").head(5),
            "The tables have each group's partial correlations without the lasso's shrinkage, "
            "and their centralities on one graph that is common to the groups.",
            *format_diagnostics(self._diagnostics),
        ]
        return Summary("Comparison of networks", parts)

    def plot(self, axes: Any = None, **options: Any) -> list[Axes]:
        """Draw the groups' networks side by side, as `plot_fits` does."""
        return plot_fits(self.fits, axes, **options)

    def plot_edges(self, ax: Axes | None = None, *, top: int | None = 20) -> Axes:
        """Draw each group's value of the `top` edges that differ most, with adjusted p-values."""
        from .._reporting.plots.intervals import plot_comparison

        return plot_comparison(self.edges, list(self.fits), top, ax)


def compare(
    data: Any,
    by: Any,
    *,
    paired: Any = None,
    clusters: Any = None,
    penalty: float | str | Rule | None = None,
    centrality: Any = SUM_CENTRALITIES,
    communities: Any = None,
    n_permutations: int = 1000,
    seed: int | None = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> Comparison:
    """Test whether two or more groups have the same network, by permuting their labels.

    All groups are fitted at one penalty, and the lasso's shrinkage is then removed. Differences are
    studentised, so the groups may differ in size, tails, missing values and autocorrelation.
    Differences in means and scales are removed first. A series is permuted in blocks.

    Parameters
    ----------
    data
        The rows of all groups.
    by
        The name of the column with the groups' labels, or the labels.
    paired
        In the same way, the unit that each row belongs to, if units are seen in several groups,
        as people are in the waves of a study. Each unit's groups are then swapped.
    clusters
        In the same way, each row's cluster. One that lies within a group is moved whole.
    penalty
        A number, or a rule to apply to the pooled rows. By default ``sqrt(log p / n)`` for the
        smallest group's effective sample size. By default, or with `Auto`, the method is chosen
        from the data, unless `options` name one.
    centrality
        The names of the centralities to test.
    communities
        For bridge centralities; by default, those of the groups' mean network.
    n_permutations
        The number of permutations.
    seed, n_jobs
        The result depends on the seed only.
    **options
        Passed to `GraphicalModel`.

    Examples
    --------
    >>> import pandas as pd, glassostat as gs
    >>> groups = {rho: gs.simulate.chain(4, rho).sample(200, seed=0) for rho in (0.0, 0.6)}
    >>> data = pd.concat(groups, names=["rho"]).reset_index("rho")
    >>> gs.compare(data, by="rho", n_permutations=99).pvalue
    0.01
    """
    n_permutations = require_count("n_permutations", n_permutations)
    groups = GroupedData.from_data(data, by, options | {"clusters": clusters}, paired)
    state = groups.state
    models = groups.build_models()
    if penalty is None or is_default_rule(penalty):
        chosen_states = choose_method([model.state for model in models.values()])
        models = dict(zip(models, map(GraphicalModel.from_state, chosen_states), strict=True))
    inputs = [model.state.estimator_input.inference_input for model in models.values()]
    has_group = groups.group_codes >= 0
    fitted_rows = [group.require_observations("Comparing").design.row_indices for group in inputs]
    is_fitted = np.isin(groups.observations.design.row_indices, np.concatenate(fitted_rows))
    pooled = pool_groups(
        groups.observations.select_rows(is_fitted), inputs[0].options, groups.group_codes[is_fitted]
    )
    pair_codes = None if paired is None else _read_pair_codes(groups.pair_labels, pooled)
    if pair_codes is None and pooled.options.cluster_level:  # a level needs whole series of rows
        pair_codes = pooled.observations.design.clusters
    lasso = _choose_shared_lasso(penalty, inputs, pooled, state.table)
    fits = {label: model.fit(lasso.penalty) for label, model in models.items()}
    networks = [fit.state.network for fit in fits.values()]

    def get_communities() -> np.ndarray:
        if communities is None:
            return find_communities(*networks)
        return read_communities(communities, state.names)

    test = PermutationTest(
        pooled=pooled,
        scheme=build_permutation_scheme(pooled, inputs, pair_codes),
        is_series=[group.is_series for group in inputs],
        lasso=lasso,
        common_lasso=_fit_common_lasso(inputs, lasso),
        centralities=Centralities.from_names(centrality, get_communities),
    )
    seeds = draw_task_seeds(seed, n_permutations, "n_permutations")
    pvalues, failures = test.compute_pvalues(seeds, n_jobs)

    diagnostics: list[Diagnostic] = []
    if not has_group.all():
        diagnostics.append(DroppedRows(int(np.sum(~has_group)), "no_group"))
    diagnostics += describe_constant_columns({label: fit.state for label, fit in fits.items()})
    if test.scheme.compute_log_count() < math.log(_MIN_DISTINCT_PERMUTATIONS):
        diagnostics.append(TooFewUnits())
    emit_diagnostics(diagnostics)
    chosen = next(iter(models.values())).state.diagnostics
    diagnostics += [item for item in chosen if isinstance(item, MethodChoice)]
    if failures:  # the runner has already warned of these
        diagnostics.append(FailedReplicates(failures, n_permutations))
    return _build_comparison(fits, test, pvalues, n_permutations, diagnostics)


def _read_pair_codes(labels: pd.Series, pooled: PooledRows) -> np.ndarray:
    """Return a code for the `paired` label of each row of the data."""
    pair_codes, _ = pd.factorize(labels)
    design = pooled.observations.design
    fitted_codes = pair_codes[design.row_indices]
    require_unit_labels(fitted_codes, "paired")
    if pd.Series(pooled.group_codes).groupby(fitted_codes).nunique().max() < 2:
        raise ValueError("No label of paired is seen in more than one group.")
    if design.clusters is not None:
        cluster_codes = pd.Series(design.clusters[design.row_indices])
        if cluster_codes.groupby(fitted_codes).nunique().max() > 1:
            raise ValueError("Rows with one label of paired must be in one cluster.")
    return pair_codes


def _choose_shared_lasso(
    penalty: object, inputs: list[EstimatorInput], pooled: PooledRows, table: InputTable | None
) -> Lasso:
    if penalty is None:
        min_nobs = min(group.compute_independent_nobs("Comparing") for group in inputs)
        penalty = math.sqrt(math.log(inputs[0].size) / min_nobs)
    estimator = build_estimator(penalty, SolverOptions(), table)
    if isinstance(estimator, Lasso):
        return estimator
    if isinstance(estimator, Refit):  # only the penalty is needed
        estimator = estimator.base
    pooled_input = EstimatorInput.from_observations(pooled.observations, pooled.options)
    return Lasso(estimator.compute_estimate(pooled_input).start.lasso.penalty, SolverOptions())


def _fit_common_lasso(inputs: list[EstimatorInput], lasso: Lasso) -> PenalizedEstimate:
    """Fit the groups' mean correlation. With inverse-variance weights, it favours no group."""
    scale = np.mean([group.covariance.scale for group in inputs], axis=0)
    covariance = pool_inputs(inputs).covariance._replace(scale=scale)
    return lasso.compute_estimate(EstimatorInput(covariance, inputs[0].options, None))


def _build_comparison(
    fits: dict[Any, Fit],
    test: PermutationTest,
    pvalues: PValues,
    n_permutations: int,
    diagnostics: list[Diagnostic],
) -> Comparison:
    names = next(iter(fits.values())).state.names
    has_two_groups = len(fits) == 2
    headers = ["first", "second"] if has_two_groups else format_group_headers(list(fits))

    def build_columns(
        values: np.ndarray, unadjusted: np.ndarray, adjusted: np.ndarray
    ) -> dict[Any, np.ndarray]:
        return dict(zip(headers, values, strict=True)) | {
            "difference": values[0] - values[1] if has_two_groups else np.ptp(values, axis=0),
            "pvalue": unadjusted.ravel(),
            "adjusted_pvalue": adjusted.ravel(),
        }

    weights = np.tanh(test.observed.select_pairs(test.edge_keys).fisher_z)
    edge_columns = build_columns(weights, pvalues.edges, pvalues.adjusted_edges)
    statistics = test.observed_differences
    strengths, node_values = test.compute_centralities(test.observed)
    node_values = node_values.reshape(len(fits), -1)
    node_table = pd.DataFrame(build_columns(node_values, pvalues.nodes, pvalues.adjusted_nodes))
    return Comparison(
        statistic=statistics.max_edge,
        pvalue=float(pvalues.max_edge),
        strength_difference=float(np.ptp(strengths)),
        strength_pvalue=float(pvalues.strength),
        edges=build_pair_table(names, test.edge_keys, edge_columns, sort_by=statistics.edges),
        centrality=test.centralities.build_label_table(names).join(node_table),
        fits=fits,
        penalty=test.lasso.penalty,
        n_permutations=n_permutations,
        _diagnostics=diagnostics,
    )


def _describe_group(fit: Fit) -> str:
    row_count, effective_size = format_sample_sizes(fit.state.estimator_input).values()
    return f"n = {row_count}, effective {effective_size}; {format_count(fit.n_edges, 'edge')}"
