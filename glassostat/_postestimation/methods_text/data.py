"""Sentences on the rows, and on how their correlations were estimated."""

from collections.abc import Iterator, Sequence

from ..._covariance.copula import IntervalCopula
from ..._covariance.methods import Method
from ..._covariance.options import ModelOptions
from ..._data.table import DroppedRows, InputTable
from ..._diagnostics.covariance import (
    EMResult,
    PairwiseDeletion,
    RepairedCorrelation,
    describe_missing_values,
)
from ..._diagnostics.derived_rows import DerivedRows
from ..._diagnostics.method_choice import UniformRows
from ..._diagnostics.sampling import ClusteredRows, InflatedVariance, WeightedRows
from ..._models.estimator_input import EstimatorInput
from ..._models.state import ModelState
from ..._utils.diagnostic import Diagnostic
from ..._utils.text import format_count, format_names
from ..facts import get_sample_sizes
from . import references

_MAX_NAMED_COVARIATES = 12
_CORRELATIONS = {
    "pearson": "Pearson's correlations",
    "spearman": "Spearman's rank correlations, transformed to those of latent Gaussian variables "
    f"({references.RANK_CORRELATIONS})",
    "kendall": "Kendall's rank correlations, transformed to those of latent Gaussian variables "
    f"({references.RANK_CORRELATIONS})",
    "nonparanormal": f"the correlations of normal scores ({references.NONPARANORMAL})",
    "polychoric": f"polychoric correlations ({references.POLYCHORIC}), or polyserial or "
    "normal-score ones where a variable is continuous",
    "student_t": f"the correlations of a multivariate t distribution ({references.STUDENT_T}), "
    "which gives extreme rows less weight",
    "cellwise": "Pearson's correlations, with single outlying values treated as missing",
    "copula": f"the latent correlations of a Gaussian copula ({references.NONPARANORMAL}), "
    "estimated by a multivariate t distribution of the normal scores",
    "counts": "the correlations of log abundances in a Poisson log-normal model "
    f"({references.COUNTS}) with a free effect for each row",
    "custom": "correlations from a user-supplied function",
}


def describe_sample(estimator_input: EstimatorInput) -> str:
    """Return a phrase such as '300 rows (effective sample size 280)'."""
    row_count, effective_size = get_sample_sizes(estimator_input)
    if not estimator_input.is_from_rows:
        size = "" if effective_size is None else f" of {effective_size:,.0f} observations"
        return f"a given covariance matrix{size}"
    if row_count is None:
        return f"rows with an effective sample size of {effective_size:,.0f}"
    if effective_size is None or round(effective_size) == row_count:
        return format_count(row_count, "row")
    return f"{format_count(row_count, 'row')} (effective sample size {effective_size:,.0f})"


def describe_data(models: Sequence[ModelState]) -> Iterator[str]:
    """Describe the input of one model, or of groups that share their table and options."""
    first = models[0]
    options = first.estimator_input.options
    if not first.estimator_input.is_from_rows:
        return
    yield from (
        item.format_message() for item in first.diagnostics if isinstance(item, DerivedRows)
    )
    yield from describe_dropped_rows(first.diagnostics)
    yield from describe_covariates(first.table)
    choice = " That estimator was chosen from the data." if first.has_chosen_method else ""
    yield f"The analysis was based on {_describe_correlations(options.method)}.{choice}"
    if options.method.masks_gross_errors:
        yield "Outlying values that appeared to be errors were treated as missing."
    if options.method.ranks_residuals:
        yield "The normal scores were those of the residuals from the covariates."
    if not options.center:
        yield "The variables were not centred."
    sentences = [text for model in models for text in _describe_design(model.estimator_input)]
    yield from dict.fromkeys(sentences)


def describe_dropped_rows(diagnostics: Sequence[Diagnostic]) -> Iterator[str]:
    """State which rows were not fitted."""
    for diagnostic in diagnostics:
        if isinstance(diagnostic, DroppedRows):
            yield diagnostic.format_message().replace("Left out", "We left out", 1)
        elif isinstance(diagnostic, UniformRows):
            rows = format_count(diagnostic.row_count, "row")
            yield f"We left out {rows} with the same answer to every item."


def describe_covariates(table: InputTable | None) -> Iterator[str]:
    """Name any covariates."""
    if table and len(table.coding.names):
        yield f"We adjusted for {format_names(table.coding.names, _MAX_NAMED_COVARIATES)}."


def describe_penalty_options(options: ModelOptions) -> Iterator[str]:
    """State how the penalty differs from the same one on each standardised pair."""
    if not options.standardize:
        yield "The penalty applied to the variables in their own units."
    if options.penalize_diagonal:
        yield "The penalty included the diagonal."
    if options.penalty_weights is not None:
        yield "The pairs had prespecified penalty weights."


def _describe_correlations(method: Method) -> str:
    if not isinstance(method, IntervalCopula):
        return _CORRELATIONS.get(method.name, f"the correlations of the method {method.name!r}")
    estimator = f"pair by pair, as polychoric correlations are ({references.POLYCHORIC})"
    if method.uses_whole_rows:
        estimator = "from whole rows, by approximate maximum likelihood (expectation propagation)"
    return (
        "the latent correlations of a Gaussian copula, in which a tied value stands for an "
        f"interval. They were estimated {estimator}"
    )


def _describe_design(estimator_input: EstimatorInput) -> Iterator[str]:
    """Describe the missing values, the weights and the dependence of the rows."""
    options = estimator_input.options
    for diagnostic in describe_missing_values(estimator_input.covariance):
        if isinstance(diagnostic, EMResult) and diagnostic.has_missing:
            model = f"by the EM algorithm ({references.EM_ALGORITHM})"
            if isinstance(options.method, IntervalCopula):
                model = "within that likelihood"
            yield f"Missing values were handled {model}, assuming that they are missing at random."
        elif isinstance(diagnostic, PairwiseDeletion):
            yield "Missing values were handled by pairwise deletion."
        elif isinstance(diagnostic, RepairedCorrelation):
            yield "An indefinite matrix was replaced by the nearest valid correlation matrix."
    for diagnostic in estimator_input.sampling_diagnostics:
        if isinstance(diagnostic, WeightedRows):
            yield "The rows were weighted."
        elif isinstance(diagnostic, ClusteredRows):
            yield f"The rows came in {format_count(diagnostic.cluster_count, 'cluster')}."
        elif isinstance(diagnostic, InflatedVariance):
            yield f"The effective sample size allows for {' and '.join(diagnostic.list_causes())}."
    if options.cluster_level:
        yield f"The network is that {options.cluster_level.name} clusters."
