"""Several groups' networks, fitted together."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from .._data.table import InputTable
from .._models.factory import align_fold_groups, is_default_rule
from .._models.gaussian.default_rule.rule import Auto
from .._models.gaussian.rules.cross_validation import CV
from .._models.joint.cross_validation import DEFAULT_FOLD_COUNT
from .._models.joint.estimators import JointCV, JointEstimator, JointLasso, JointSearch
from .._models.joint.state import JointState
from .._models.method_choice.choice import choose_method
from .._models.method_choice.warning_times import select_deferred_diagnostics
from .._postestimation.joint_scores import compute_joint_scores
from .._postestimation.joint_summary import build_joint_edge_table, summarize_joint_fit
from .._postestimation.verification import Verification, verify_joint_fit
from .._reporting.summary import Summary
from .._resampling.joint_bootstrap import JointBootstrap, run_joint_bootstrap
from .._solvers.joint import COUPLINGS
from .._solvers.records import DEFAULT_MAX_ITER, DEFAULT_TOL, SolverOptions
from .._storage.results import save_result
from .._utils.diagnostic import emit_diagnostics
from .._utils.text import format_argument, format_count, format_names, format_value
from .._utils.validation import require_choice, require_number
from .common_model import build_common_model
from .fit import Fit
from .groups import GroupedData
from .model import GraphicalModel, read_solver_options
from .network_result import plot_fits
from .network_view import NetworkView
from .report.mixin import ReportMixin

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class JointModel:
    """The same variables in several independent groups, whose networks may be partly alike.

    Parameters
    ----------
    data
        The rows of all groups.
    by
        The name of the column with the groups' labels, or the labels. Groups are taken in sorted
        order, or in that of their categories.
    **options
        As for `GraphicalModel`. Means, scales and covariates' effects are each group's own.

    Examples
    --------
    >>> import pandas as pd, glassostat as gs
    >>> groups = {rho: gs.simulate.chain(3, rho).sample(300, seed=0) for rho in (0.5, -0.5)}
    >>> data = pd.concat(groups, names=["rho"]).reset_index("rho")
    >>> gs.JointModel(data, by="rho").fit().edges["differs"].tolist()
    [True, True]
    """

    def __init__(self, data: Any, by: Any, **options: Any) -> None:
        groups = GroupedData.from_data(data, by, options)
        unlabelled_indices = groups.observations.design.row_indices[groups.group_codes < 0]
        if len(unlabelled_indices) and groups.state.table:
            example = groups.state.table.row_labels.labels[unlabelled_indices[0]]
            raise ValueError(
                f"by has no label for {format_count(len(unlabelled_indices), 'row')}, such as row "
                f"{format_value(example)}. Drop them, or give them a label."
            )
        _require_several_clusters(groups)
        self.models = groups.build_models()

    def __repr__(self) -> str:
        return f"<JointModel: groups {format_names(self.models)}>"

    def fit(
        self,
        penalty: float | str | Auto | CV = "auto",
        *,
        similarity: float | None = None,
        coupling: str = "group",
        solver: str = "cd",
        tol: float = DEFAULT_TOL,
        max_iter: int = DEFAULT_MAX_ITER,
    ) -> JointFit:
        """Estimate all groups' networks.

        By default, a search decides for each pair whether it is absent, common to the groups, or
        different. With a number, it minimises the convex
        ``Σ w_k (tr S_kΘ_k − logdet Θ_k) + penalty · Σ ‖Θ_k‖₁ + similarity · P``, where w_k is the
        group's size over the mean size. Both terms cover both triangles, and not the diagonal.
        With ``"cv"``, each S_k is first shrunk toward the groups' mean, and cross-validation
        chooses that shrinkage and both penalties. That fit predicts best, but has many edges.

        Parameters
        ----------
        penalty
            A number, `Auto` or `CV`, or the name of one of those. ``"cv"`` has ten folds.
        similarity
            The weight of P; it goes with a number. With `CV`, it is fixed if it is given.
        coupling
            What P sums over the entries: their Euclidean norm across the groups (``"group"``), or
            their absolute differences between all groups (``"fused"``) or consecutive ones
            (``"chain"``).
        solver, tol, max_iter
            As for `GraphicalModel.fit`.
        """
        solver_options = read_solver_options(solver, tol, max_iter)
        models = [model.state for model in self.models.values()]
        table = models[0].table
        estimator = _build_joint_estimator(penalty, similarity, coupling, solver_options, table)
        if is_default_rule(penalty):
            models = choose_method(models)
        emit_diagnostics(select_deferred_diagnostics(models[0]))
        estimate = estimator.compute_estimate([model.estimator_input for model in models])
        emit_diagnostics(estimate.list_diagnostics())
        return JointFit(JointState(list(self.models), models, estimate))


def _require_several_clusters(groups: GroupedData) -> None:
    """Raise ValueError if a group is one cluster, whose sampling variance cannot be estimated."""
    design = groups.observations.design
    if design.clusters is None:
        return
    clusters_by_group = pd.Series(design.clusters[design.row_indices]).groupby(groups.group_codes)
    for code, cluster_count in clusters_by_group.nunique().items():
        if cluster_count < 2:
            raise ValueError(
                "clusters must have at least two labels in each group; all rows of group "
                f"{format_value(groups.labels[code])} have the same one. Omit clusters if it "
                "only repeats by."
            )


def _build_joint_estimator(
    penalty: object,
    similarity: object,
    coupling: str,
    solver: SolverOptions,
    table: InputTable | None,
) -> JointEstimator:
    require_choice("coupling", coupling, COUPLINGS)
    rule = penalty
    if isinstance(penalty, str):
        rule = {"auto": Auto(), "cv": CV(DEFAULT_FOLD_COUNT)}.get(penalty.lower())
    if similarity is None and coupling == "group" and not isinstance(rule, CV):
        if not isinstance(rule, Auto):
            raise ValueError(
                "For a joint fit, penalty must be Auto, CV, or a number together with similarity; "
                f"not {format_value(penalty)} alone."
            )
        return JointSearch(rule, solver)
    require_choice("solver", solver.name, ("cd", "cvxpy"))
    if isinstance(rule, CV):
        if similarity is not None:
            similarity = require_number("similarity", similarity, at_least=0)
        return JointCV(align_fold_groups(rule, table), similarity, coupling, solver)
    if similarity is None or isinstance(penalty, str | Auto):
        raise TypeError(
            f"The convex program with {format_argument('coupling', coupling)} requires numeric "
            f"penalty and similarity; got {format_argument('penalty', penalty)}, "
            f"{format_argument('similarity', similarity)}. "
            f"{format_argument('penalty', 'cv')} chooses both."
        )
    return JointLasso(
        penalty=require_number("penalty", penalty, at_least=0),
        similarity=require_number("similarity", similarity, at_least=0),
        coupling=coupling,
        solver=solver,
    )


class JointFit(ReportMixin):
    """Several groups' estimates, and which edges differ between them.

    Attributes
    ----------
    objective, duality_gap
        The convex program's value, and a bound on how far that is above its minimum. By default,
        the weighted sums of those of the groups' refits.
    converged
        Whether the duality gap is at most ``tol · p`` for every group.
    """

    def __init__(self, state: JointState) -> None:
        self.state = state
        self.objective = state.estimate.objective
        self.duality_gap = state.estimate.duality_gap
        self.converged = state.estimate.converged

    def __repr__(self) -> str:
        sizes = f"{len(self.edges)} edges, of which {self.edges['differs'].sum()} differ"
        return f"<JointFit: {len(self.fits)} groups, {sizes}>"

    @cached_property
    def fits(self) -> dict[Any, Fit]:
        """Each group's `Fit`, by label."""
        return {
            label: Fit(GraphicalModel.from_state(group.model), group.estimate, quiet=True)
            for label, group in zip(self.state.labels, self.state.groups, strict=True)
        }

    @cached_property
    def edges(self) -> pd.DataFrame:
        """A row for each pair that any group has: its partial correlation in each, and `differs`.

        By default, `differs` is a test of equal partial correlations, at the rule's false discovery
        rate. For the convex program it only describes the estimates: whether they are unequal or,
        with the ``"group"`` coupling, whether some groups lack the edge.
        """
        return build_joint_edge_table(self.state)

    @cached_property
    def common(self) -> Fit:
        """The group-level network: the default rule's fit to all rows, without groups' margins.

        With ten or more groups, those are the independent units. Its graph, intervals and bootstrap
        are then about the population from which the groups, such as subjects, were drawn.
        """
        estimator = self.state.estimate.estimator
        rule = estimator.rule if isinstance(estimator, JointSearch) else Auto()
        return build_common_model(self.state).fit(rule)

    @cached_property
    def selection(self) -> pd.DataFrame | None:
        """The settings that `CV` scored, with their held-out `loss`, the chosen ones first."""
        scores = self.state.estimate.scores
        return pd.DataFrame(scores) if scores else None

    def score_samples(self, new_rows: Any, by: Any, *, covariates: Any = None) -> pd.Series:
        """Return each row's log density under the fit of its group.

        Parameters
        ----------
        new_rows, covariates
            As for `Fit.score_samples`.
        by
            The name of the column with the rows' groups, or their labels.
        """
        return compute_joint_scores(self.state, new_rows, by, covariates)

    def score(self, new_rows: Any, by: Any, *, covariates: Any = None) -> float:
        """Return the mean of `score_samples`."""
        scores = self.score_samples(new_rows, by, covariates=covariates)
        if scores.isna().all():
            raise ValueError("There are no rows to score.")
        return float(scores.mean())

    def summary(self) -> Summary:
        """Describe the groups and their differences."""
        return summarize_joint_fit(self.state, self.edges)

    def verify(self, solver: str = "cvxpy") -> Verification:
        """Solve the same program with a reference, and report the group that agrees least."""
        return verify_joint_fit(self.state, solver)

    def plot(self, axes: Any = None, **options: Any) -> list[Axes]:
        """Draw the groups' networks side by side, as `plot_fits` does."""
        return plot_fits(self.fits, axes, **options)

    def bootstrap(
        self, n_resamples: int = 1000, *, seed: int | None = 0, n_jobs: int | None = None
    ) -> JointBootstrap:
        """Repeat the whole estimator on resamples within each group, as `Fit.bootstrap` does."""
        return run_joint_bootstrap(self.state, n_resamples, seed, n_jobs)

    def save(self, path: str | os.PathLike[str], data: bool = False) -> None:
        """Write a file that `load` opens, as `Fit.save` does."""
        save_result(self.state, path, include_rows=data)

    def _list_networks(self) -> list[tuple[str, NetworkView]]:
        return [(str(label), fit) for label, fit in self.fits.items()]

    def _list_edge_tables(self) -> dict[str, pd.DataFrame]:
        return {"Partial correlations in each group": self.edges}
