"""The summary of a Gaussian fit."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._diagnostics.covariance import ConstantInResamples
from .._linalg.principal_components import compute_min_factor_eigenvalue
from .._models.gaussian.default_rule.rule import SearchedRefit
from .._models.gaussian.estimates import RefittedEstimate
from .._models.gaussian.state import FitState
from .._models.latent_factors.estimators import FactorLasso, FactorSearch, has_factor_structure
from .._reporting import MAX_EDGES_SHOWN
from .._reporting.summary import Caption, Summary, SummaryPart
from .._utils.diagnostic import format_diagnostics
from .._utils.language import select_wording
from .._utils.table import Table
from .._utils.text import format_argument
from .facts import (
    collect_data_facts,
    describe_predictability,
    get_estimator_title,
    get_sample_sizes,
    get_search_fdr,
)
from .likelihood import compute_aic, compute_bic, compute_log_likelihood

_NEARLY_COMPLETE_FRACTION = 0.8  # of all pairs


def summarize_fit(state: FitState, edges: Table) -> Summary:
    """Describe a fit, given its edge table."""
    diagnostics = state.collect_diagnostics()
    scores = state.estimate.start.scores
    if scores and scores.constant_counts is not None and scores.constant_counts.any():
        counts = pd.Series(scores.constant_counts, state.names)
        diagnostics.insert(0, ConstantInResamples(counts[scores.constant_counts > 0]))
    parts: list[SummaryPart] = [
        _collect_facts(state),
        edges.select_first_rows(MAX_EDGES_SHOWN),
        *_describe_estimate(state),
        *describe_predictability(state),
        *format_diagnostics(diagnostics),
    ]
    return Summary(get_estimator_title(state.estimate), parts)


def _collect_facts(state: FitState) -> dict[str, Any]:
    estimate = state.estimate
    scores = estimate.start.scores
    p = len(state.names)
    facts = collect_data_facts(state)
    facts["Estimate"] = "refit" if estimate.is_refit else "penalised"
    fdr = get_search_fdr(estimate)
    if fdr is None:
        facts["Penalty"] = estimate.start.lasso.penalty
        facts["Chosen by"] = type(scores.rule).__name__ if scores else "caller"
    else:
        facts["Target FDR"] = fdr
    facts["Edges"] = f"{state.precision.n_edges:,} of {p * (p - 1) // 2:,}"
    if estimate.solution.n_hidden or isinstance(estimate.estimator, FactorLasso | FactorSearch):
        facts["Hidden factors"] = estimate.solution.n_hidden
    solver_name = estimate.estimator.solver.name
    facts["Converged"] = f"{'yes' if estimate.converged else 'NO'} ({solver_name})"
    facts["Duality gap"] = f"{estimate.solution.duality_gap:.1e}"
    if state.estimator_input.covariance.nobs is not None:
        facts["Log-likelihood"] = f"{compute_log_likelihood(state):.2f}"
        facts["AIC"] = f"{compute_aic(state):.2f}"
        facts["BIC"] = f"{compute_bic(state):.2f}"
    return facts


def _describe_estimate(state: FitState) -> Iterator[str]:
    estimator_input = state.estimator_input
    estimate = state.estimate
    p = len(state.names)
    edge_count = state.precision.n_edges
    if edge_count > MAX_EDGES_SHOWN:
        call = select_wording(python="fit.to_latex()", r="toLatex(fit)")
        yield Caption(
            f"The {MAX_EDGES_SHOWN} strongest edges are shown. {call} sets all for a paper."
        )
    yield from estimate.describe_selection(is_searched=get_search_fdr(estimate) is not None)
    is_default_fit = isinstance(estimate.estimator, SearchedRefit)
    searched_count = edge_count
    if isinstance(estimate, RefittedEstimate):
        searched_count += estimate.unconfirmed_edge_count
    if estimate.solution.n_hidden:
        yield _describe_factors(state)
    elif is_default_fit and has_factor_structure(estimator_input, searched_count):
        yield (
            "The search found many edges, and a few directions hold much of the variance. If "
            f"common causes were not measured, {format_argument('hidden', 'auto')} gives the graph "
            "that is left beside them."
        )
    if estimate.start.lasso.get_problem(estimator_input) is not estimator_input.problem:
        yield "Poorly known pairs had their penalty raised in proportion to their noise."
    if not edge_count and p > 1:
        yield f"The graph is empty: {_explain_empty_graph(state)}"
    if p > 3 and edge_count >= _NEARLY_COMPLETE_FRACTION * p * (p - 1) / 2:
        yield (
            "The graph is nearly complete: the penalty is small for this sample size. A common "
            "factor, or columns that sum to a constant, also link everything."
        )


def _explain_empty_graph(state: FitState) -> str:
    if not state.estimate.start.scores:
        return "no edge is strong enough for this penalty."
    estimator_input = state.estimator_input
    p = len(state.names)
    n = get_sample_sizes(estimator_input).effective_size or math.inf
    largest_eigenvalue = estimator_input.leading_eigenvalues.max(initial=0)
    has_factor = largest_eigenvalue > compute_min_factor_eigenvalue(p, n)
    if has_factor and not state.estimate.solution.n_hidden:
        return (
            f"the variables are correlated, with {largest_eigenvalue / p:.0%} of their variance "
            "in one direction, but that is spread over more weak edges than this rule admits. Use "
            f"the default rule with {format_argument('hidden', 'auto')}, which models common "
            "causes and finds the edges beside them."
        )
    return (
        "by this rule, no dependence stands out from the noise at this sample size. That does not "
        "show that the variables are independent."
    )


def _describe_factors(state: FitState) -> str:
    loadings = state.estimate.solution.loadings
    assert loadings is not None
    explained_fraction = np.sum(loadings**2) / len(loadings)
    note = (
        f"The edges are given the hidden factors, which explain {explained_fraction:.0%} of the "
        "variance. The paper's guarantee, intervals and bounds do not apply."
    )
    if state.estimate.is_refit:
        note += (
            " The refit is not convex: its duality gap is for the edges, or the loadings, alone."
        )
    return note
