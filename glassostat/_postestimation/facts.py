"""What every report of a result states: its sample sizes, and how its graph was selected."""

from typing import Any, NamedTuple

from .._diagnostics.sampling import InflatedVariance
from .._models.estimator_input import EstimatorInput
from .._models.gaussian.default_rule.rule import Auto
from .._models.gaussian.estimates import PrecisionEstimate
from .._models.gaussian.state import FitState
from .._models.state import ModelState


class SampleSizes(NamedTuple):
    """The number of fitted rows, and their effective sample size. Each is None if unknown.

    The effective size is `nobs`, divided by any material factor for dependent rows or heavy tails.
    """

    row_count: int | None
    effective_size: float | None


def get_sample_sizes(estimator_input: EstimatorInput) -> SampleSizes:
    """Return both sizes. A given matrix has no row count, nor has an older file without rows."""
    effective_size = estimator_input.covariance.nobs
    for diagnostic in estimator_input.sampling_diagnostics:
        if isinstance(diagnostic, InflatedVariance):
            effective_size = diagnostic.effective_size
    return SampleSizes(estimator_input.row_count, effective_size)


def format_sample_sizes(estimator_input: EstimatorInput) -> dict[str, str]:
    """Return the labelled sizes, for a summary."""
    row_count, effective_size = get_sample_sizes(estimator_input)
    unknown = "not saved" if estimator_input.is_from_rows else "not given"
    return {
        "Rows": unknown if row_count is None else f"{row_count:,}",
        "Effective n": unknown if effective_size is None else f"{effective_size:,.0f}",
    }


def collect_data_facts(state: ModelState) -> dict[str, Any]:
    """Return the labelled facts about the data with which a summary begins."""
    estimator_input = state.estimator_input
    method_name = estimator_input.options.method.name if estimator_input.is_from_rows else "given"
    sizes = format_sample_sizes(estimator_input)
    facts = {"Variables": len(state.names), **sizes, "Correlation": method_name}
    if estimator_input.options.cluster_level:
        facts["Level"] = f"{estimator_input.options.cluster_level.name} clusters"
    return facts


def get_search_fdr(estimate: PrecisionEstimate) -> float | None:
    """Return the target FDR of the search that selected the graph; None if a penalty did."""
    scores = estimate.start.scores
    if estimate.is_refit and scores and isinstance(scores.rule, Auto):
        return scores.rule.fdr
    return None


def get_estimator_title(estimate: PrecisionEstimate) -> str:
    """Return the name of the procedure, as a heading."""
    if get_search_fdr(estimate) is not None:
        return "Graph search"
    return "Graphical lasso refit" if estimate.is_refit else "Graphical lasso"


def describe_predictability(state: FitState) -> list[str]:
    """State what predictability refers to, unless it is the R² of the observed columns."""
    notes = []
    if state.estimator_input.options.method.is_latent:
        notes.append(
            "Predictability is the R-squared of the latent variables. That of the observed values "
            "is usually lower."
        )
    if state.estimate.solution.n_hidden:
        notes.append("Predictability is a fraction of the variance that the hidden factors leave.")
    return notes
