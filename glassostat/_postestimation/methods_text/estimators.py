"""Sentences on how one graph was selected and estimated."""

import numbers
from collections.abc import Iterator
from typing import Any

from ..._diagnostics.sampling import InflatedVariance
from ..._models.gaussian.default_rule.rule import Auto, PrunedRefit
from ..._models.gaussian.estimates import RefittedEstimate
from ..._models.gaussian.rules.cross_validation import CV
from ..._models.gaussian.rules.ebic import EBIC
from ..._models.gaussian.rules.rate import Rate
from ..._models.gaussian.rules.stars import StARS
from ..._models.gaussian.state import FitState
from ..._models.joint.estimators import JointGroupLasso
from ..._models.latent_factors.estimators import FactorLasso, FactorSearch
from ..._models.neighborhoods.estimator import NeighborhoodSelection
from ..._utils.text import format_count
from ..facts import get_search_fdr
from . import references


def describe_search(fdr: float) -> str:
    """Return a noun phrase for the default rule's search."""
    return (
        f"a search that starts from the graphical lasso ({references.GRAPHICAL_LASSO}), tests each "
        "pair given all other edges, and keeps the edges with the highest empirical Bayes "
        f"probabilities, at a target false discovery rate of {fdr:g}"
    )


def describe_cross_validation(rule: CV) -> str:
    """Return a noun phrase such as '5-fold cross-validation of the likelihood'."""
    if isinstance(rule.folds, numbers.Real):
        return f"{rule.folds:g}-fold cross-validation of the likelihood"
    return "cross-validation of the likelihood, with user-supplied splits"


def describe_neighborhoods(estimator: NeighborhoodSelection) -> Iterator[str]:
    """Describe neighbourhood selection."""
    condition = "both of its regressions" if estimator.rule == "and" else "either regression"
    yield (
        f"The graph was chosen by neighbourhood selection ({references.NEIGHBORHOODS}): a lasso "
        f"regression of each variable on the others, with a penalty of {estimator.penalty:.3g}."
    )
    yield (
        f"An edge was kept if {condition} selected it, and its weight is the mean of the two "
        "standardised coefficients."
    )


def describe_estimator(state: FitState) -> Iterator[str]:
    """Describe the selection of a Gaussian fit's graph, any factors, and any refit."""
    estimate = state.estimate
    steps: list[Any] = [estimate.estimator]  # each is applied to the result of the next
    while hasattr(steps[-1], "base"):
        steps.append(steps[-1].base)
    first_step = steps[-1]
    factors = format_count(estimate.solution.n_hidden, "hidden factor")
    fdr = get_search_fdr(estimate)
    if isinstance(first_step, JointGroupLasso):
        yield "The graph was selected together with those of other groups, in a joint fit."
    elif isinstance(first_step, FactorLasso):
        yield (
            "The precision matrix was estimated as a sparse minus a low-rank matrix "
            f"({references.HIDDEN_FACTORS}), with penalties of {first_step.penalty:.3g} and "
            f"{first_step.hidden_penalty:.3g}, which gave {factors}."
        )
    elif fdr is not None:
        yield f"The graph was selected by {describe_search(fdr)}."
        if isinstance(estimate, RefittedEstimate) and estimate.unconfirmed_edge_count:
            removed = format_count(estimate.unconfirmed_edge_count, "edge")
            yield f"A second test, given the leading principal components, removed {removed}."
    else:
        yield from _describe_lasso(state)
    if isinstance(first_step, FactorSearch):
        origin = "chosen by penalised likelihood"
        if first_step.factor_count is not None:
            origin = "fixed in advance"
        yield f"The model had {factors} ({references.HIDDEN_FACTORS}), a number that was {origin}."
    if any(isinstance(step, PrunedRefit) for step in steps):
        yield "Edges that a test given the other edges did not support were then removed."
    if isinstance(estimate, RefittedEstimate):
        yield from describe_refit([estimate])
    if estimate.solution.n_hidden:
        yield "The edges are conditional on the factors."


def describe_refit(estimates: list[RefittedEstimate]) -> Iterator[str]:
    """Describe the unpenalised estimates on one graph, or on each group's."""
    ridge = max(estimate.ridge for estimate in estimates)
    shrinkage = f", after shrinking the correlations by {ridge:.1%}" if ridge else ""
    graph = "that graph" if len(estimates) == 1 else "each group's graph"
    yield (
        f"The partial correlations are the maximum-likelihood estimates on {graph} "
        f"({references.COVARIANCE_SELECTION}){shrinkage}."
    )
    omitted_count = sum(estimate.omitted_edge_count for estimate in estimates)
    if omitted_count:
        edges = format_count(omitted_count, "selected edge")
        yield f"We left out {edges}, which would have made a component too large to refit."


def _describe_lasso(state: FitState) -> Iterator[str]:
    start = state.estimate.start
    subject = "The graph was selected" if state.estimate.is_refit else "The model was estimated"
    rule = f", chosen by {_describe_rule(start.scores.rule)}" if start.scores else ""
    yield (
        f"{subject} by the graphical lasso ({references.GRAPHICAL_LASSO}) with a penalty of "
        f"{start.lasso.penalty:.3g}{rule}."
    )
    has_heavy_tails = any(
        isinstance(diagnostic, InflatedVariance) and "heavy tails" in diagnostic.list_causes()
        for diagnostic in state.estimator_input.sampling_diagnostics
    )
    if has_heavy_tails and start.scores and isinstance(start.scores.rule, EBIC | Rate):
        yield "That rule's sample size was not reduced for heavy tails."
    if start.lasso.get_problem(state.estimator_input) is not state.estimator_input.problem:
        yield "Pairs with a small effective sample size had a larger penalty."


def _describe_rule(rule: object) -> str:
    if isinstance(rule, EBIC):
        scored = " of the unpenalised refits" if rule.refit else ""
        return f"the extended BIC{scored} with γ = {rule.gamma:g} ({references.EXTENDED_BIC})"
    if isinstance(rule, CV):
        return describe_cross_validation(rule)
    if isinstance(rule, StARS):
        return (
            f"StARS ({references.STARS}), with {rule.n_subsamples} subsamples and an instability "
            f"threshold of {rule.threshold:g}"
        )
    if isinstance(rule, Rate):
        return f"the rate {rule.c:g}·√(log p / n) ({references.PENALTY_RATE})"
    if isinstance(rule, Auto):
        return "the default rule's score, as the start of its search"
    return f"the rule {type(rule).__name__}"
