"""The edge table and the summary of a joint fit."""

from typing import Any

import numpy as np
import pandas as pd

from .._models.joint.estimators import JointSearch
from .._models.joint.state import JointState
from .._models.state import describe_constant_columns
from .._network.network import merge_edge_keys
from .._network.tables import build_pair_table, format_group_headers
from .._reporting import MAX_EDGES_SHOWN
from .._reporting.summary import Caption, Summary
from .._utils.diagnostic import format_diagnostics
from .facts import format_sample_sizes


def build_joint_edge_table(state: JointState) -> pd.DataFrame:
    """Tabulate each pair that any group has."""
    networks = [group.network for group in state.groups]
    keys = merge_edge_keys(networks)
    weights = np.array([network.get_weights(keys) for network in networks])
    columns = dict(zip(format_group_headers(state.labels), weights, strict=True))
    columns["differs"] = np.isin(keys, state.estimate.differing_keys)
    return build_pair_table(state.names, keys, columns, sort_by=np.abs(weights).max(axis=0))


def summarize_joint_fit(state: JointState, edges: pd.DataFrame) -> Summary:
    """Describe a joint fit, given its edge table."""
    estimator = state.estimate.estimator
    facts: dict[str, Any] = {
        "Variables": len(state.names),
        "Groups": len(state.groups),
        "Edges in any group": len(edges),
        "Edges that differ": int(edges["differs"].sum()),
        "Correlation": state.models[0].estimator_input.options.method.name,
    }
    if not isinstance(estimator, JointSearch):
        settings = state.estimate.settings
        program: Any = settings or estimator
        facts["Penalty"] = program.penalty
        facts["Similarity"] = f"{program.similarity:g} ({program.coupling})"
        if settings:
            facts["Shrinkage"] = f"{settings.shrinkage:.2f} (to the mean {settings.target})"
            facts["Exponent"] = f"{settings.exponent:.1f}"
            facts["Chosen by"] = "CV"
        estimator_note = (
            "The estimates are penalised, so edges and their differences are shrunk. Here differs "
            "describes the estimates, and is not a test."
        )
    else:
        facts["Target FDR"] = estimator.rule.fdr
        estimator_note = (
            "One search of all groups chose the graphs, and the estimates are each group's own "
            "refit. An edge differs if a test finds its partial correlations unequal, at a false "
            f"discovery rate of {estimator.rule.fdr:g}. An edge that a group lacks need not differ."
        )
    facts["Converged"] = "yes" if state.estimate.converged else "NO"
    facts["Duality gap"] = f"{state.estimate.duality_gap:.1e}"

    groups = dict(zip(state.labels, state.groups, strict=True))
    sampling_notes = [
        f"Group {label}: {diagnostic.format_message()}"
        for label, group in groups.items()
        for diagnostic in group.estimator_input.sampling_diagnostics
    ]
    diagnostics = [
        *state.models[0].diagnostics,  # of the whole table, which every group shares
        *(() if state.estimate.settings else describe_constant_columns(groups)),
        *state.estimate.list_diagnostics(),
    ]
    parts = [
        facts,
        _tabulate_groups(state),
        edges.sort_values("differs", ascending=False, kind="stable").head(MAX_EDGES_SHOWN),
        Caption("The table has partial correlations, with the strongest edges that differ first."),
        estimator_note,
        "The groups are taken as independent. The paper's guarantee does not cover a joint fit.",
        *sampling_notes,
        *format_diagnostics(diagnostics),
    ]
    is_search = isinstance(estimator, JointSearch)
    return Summary("Joint graph search" if is_search else "Joint graphical lasso", parts)


def _tabulate_groups(state: JointState) -> pd.DataFrame:
    rows = [
        (*format_sample_sizes(group.estimator_input).values(), group.precision.n_edges)
        for group in state.groups
    ]
    index = pd.Index(state.labels, name="group", tupleize_cols=False)
    return pd.DataFrame(rows, index, ["rows", "effective n", "edges"]).reset_index()
