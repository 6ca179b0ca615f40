"""The methods paragraph of each kind of fit."""

from collections.abc import Iterator

import numpy as np

from ..._covariance.transforms import IdentityTransform
from ..._models.gaussian.estimates import RefittedEstimate
from ..._models.gaussian.state import FitState
from ..._models.joint.estimators import JointCV, JointLasso, JointSearch
from ..._models.joint.state import JointState
from ..._models.neighborhoods.estimator import NeighborhoodEstimate
from ..._models.state import ResultState
from ..._models.temporal.state import TemporalState
from ..._network.communities import MAX_MERGED_NODE_COUNT
from ..._utils.text import format_count
from . import references
from .data import (
    describe_covariates,
    describe_data,
    describe_dropped_rows,
    describe_penalty_options,
    describe_sample,
)
from .estimators import (
    describe_cross_validation,
    describe_estimator,
    describe_neighborhoods,
    describe_refit,
    describe_search,
)

_NOT_CONVERGED = "The solver did not converge."
_COUPLINGS = {
    "group": "a group penalty",
    "fused": "a fused penalty on the differences between all groups",
    "chain": "a fused penalty on the differences between consecutive groups",
}


def describe_methods(
    state: ResultState | JointState | TemporalState, *, has_communities: bool
) -> str:
    """Return a paragraph on the data, the estimator and any communities."""
    if isinstance(state, JointState):
        sentences = [*_describe_joint_fit(state)]
    elif isinstance(state, TemporalState):
        sentences = [*_describe_temporal_fit(state)]
    else:
        sentences = [*_describe_single_fit(state)]
    if has_communities:
        sentences.append(_describe_communities(state))
    return " ".join(sentences)


def _describe_communities(state: ResultState | JointState | TemporalState) -> str:
    is_single = isinstance(state, ResultState)
    has_correlations = not is_single or isinstance(state, FitState)
    merging = ""
    if has_correlations and len(state.names) <= MAX_MERGED_NODE_COUNT:
        merging = ", and merged if they correlated nearly as much between as within them"
    return (
        f"Communities{'' if is_single else ' of the mean network'} were found by the Louvain "
        f"method ({references.LOUVAIN}){merging}."
    )


def _describe_single_fit(state: ResultState) -> Iterator[str]:
    p = len(state.names)
    yield (
        f"We estimated a Gaussian graphical model of {format_count(p, 'variable')} from "
        f"{describe_sample(state.estimator_input)}, with the glassostat package."
    )
    yield from describe_data([state])
    if isinstance(state, FitState):
        yield from describe_estimator(state)
    else:
        assert isinstance(state.estimate, NeighborhoodEstimate)
        yield from describe_neighborhoods(state.estimate.estimator)
    yield from describe_penalty_options(state.estimator_input.options)
    if not state.estimate.converged:
        yield _NOT_CONVERGED
    yield f"The graph has {state.network.edge_count:,} of the {p * (p - 1) // 2:,} possible edges."


def _describe_joint_fit(state: JointState) -> Iterator[str]:
    estimate = state.estimate
    estimator = estimate.estimator
    row_counts = [model.estimator_input.row_count for model in state.models]
    sizes = ""
    if None not in row_counts:
        smallest = min(filter(None, row_counts))
        largest = max(filter(None, row_counts))
        sizes = f" of {smallest:,}{f' to {largest:,}' if largest > smallest else ''} rows"
    yield (
        f"We estimated Gaussian graphical models of {format_count(len(state.names), 'variable')} "
        f"jointly in {len(state.labels):,} independent groups{sizes}, with the glassostat package."
    )
    yield from describe_data(state.models)
    if isinstance(estimator, JointSearch):
        yield f"The graphs were selected by {describe_search(estimator.rule.fdr)}."
        yield "The search learned from all pairs how often an edge is common to the groups."
        yield from describe_refit([g for g in estimate.groups if isinstance(g, RefittedEstimate)])
        yield (
            "An edge was taken to differ if Welch's test found its partial correlations unequal, "
            f"at the same false discovery rate ({references.FALSE_DISCOVERY_RATE})."
        )
    else:
        yield from _describe_joint_lasso(state)
    yield from describe_penalty_options(state.models[0].estimator_input.options)
    if not estimate.converged:
        yield _NOT_CONVERGED


def _describe_joint_lasso(state: JointState) -> Iterator[str]:
    estimator = state.estimate.estimator
    assert not isinstance(estimator, JointSearch)
    settings = state.estimate.settings
    program = estimator if isinstance(estimator, JointLasso) else settings
    assert program
    if settings and settings.shrinkage:
        yield (
            f"Each group's matrix was shrunk towards the groups' mean {settings.target}, with a "
            f"weight of {settings.shrinkage:.2g} for a group of the mean size and an exponent of "
            f"{settings.exponent:.2g} on its relative eigenvalues."
        )
    yield (
        f"The models were estimated by the joint graphical lasso ({references.JOINT_LASSO}), with "
        f"a sparsity penalty of {program.penalty:.3g}, and a weight of {program.similarity:.3g} on "
        f"{_COUPLINGS[program.coupling]}."
    )
    if isinstance(estimator, JointCV):
        rule = describe_cross_validation(estimator.rule)
        exception = "" if estimator.similarity is None else ", except for that weight,"
        yield f"These settings{exception} were chosen by {rule}."
    yield "Differences between the groups' estimates were not tested."


def _describe_temporal_fit(state: TemporalState) -> Iterator[str]:
    settings = state.model.settings
    counts = state.counts
    is_panel = counts.subjects > 1
    yield (
        f"We estimated a graphical vector autoregression ({references.TEMPORAL_NETWORKS}) of "
        f"{format_count(len(state.names), 'variable')} with {format_count(settings.lags, 'lag')}, "
        f"from {format_count(counts.rows, 'row')} of "
        f"{f'{counts.subjects:,} subjects' if is_panel else 'one series'}, with the glassostat "
        f"package. Of these rows, {counts.lagged_rows:,} had the earlier rows that the lags need."
    )
    yield from describe_dropped_rows(state.model.diagnostics)
    if not isinstance(state.model.transform, IdentityTransform):
        yield f"The variables were transformed to normal scores ({references.NONPARANORMAL})."
    yield from describe_covariates(state.table)
    if settings.trend:
        yield (
            "Each subject's linear trends were removed."
            if is_panel
            else "Linear trends were removed."
        )
    if is_panel:
        yield (
            "The lagged effects are a weighted mean over subjects, corrected for the bias of "
            f"centring each subject's series ({references.CENTERING_BIAS})."
        )
    else:
        yield "The lagged effects were estimated by generalised least squares."
    graph = state.estimator.graph
    if graph is None:
        yield (
            "They were selected by their empirical Bayes probabilities, at a target false "
            f"discovery rate of {state.estimator.fdr:g}."
        )
    else:
        yield "All were kept." if np.all(graph) else "Their graph was fixed in advance."
    yield "The contemporaneous network is a Gaussian graphical model of the innovations."
    yield from describe_estimator(state.contemporaneous)
    if state.between:
        yield "The between-subjects network is that of the subjects' true means."
        sentences = list(describe_estimator(state.between))
        is_same = sentences == list(describe_estimator(state.contemporaneous))
        yield from ["It was estimated in the same way."] if is_same else sentences
    yield from describe_penalty_options(state.model.options)
    networks = filter(None, (state.contemporaneous, state.between))
    if not all(network.estimate.converged for network in networks):
        yield _NOT_CONVERGED
