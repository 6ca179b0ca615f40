"""What a report says about a posterior, a bootstrap or a comparison."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from ..._network.centrality import SUM_CENTRALITIES
from ..._postestimation.methods_text import references
from ..._reporting.page.content import Outline
from ..._utils.text import format_count
from .provenance import Provenance

# Beyond this size, each resample's betweenness and closeness would take minutes in all.
_MAX_BOOTSTRAP_CENTRALITY_SIZE = 100
_TEMPORAL_NETWORKS = ("temporal", "contemporaneous", "between")


class Analysis(NamedTuple):
    """The description of a result that is passed to a report.

    It has only values that JSON can hold, since R keeps it in results that Python cannot restore.
    `table_paths` has, by caption, the attributes that lead from the result to a table.
    """

    title: str
    methods: str
    outline: Outline
    table_paths: dict[str, list[str]]
    provenance: Provenance


class ReportedAnalysis(NamedTuple):
    """An analysis, and its tables by caption."""

    analysis: Analysis
    tables: dict[str, pd.DataFrame]


def is_analysis(result: Any) -> bool:
    """Return whether a report accepts this result."""
    return type(result).__name__ in _DESCRIBERS


def describe_analysis(result: Any) -> Analysis:
    """Describe a result, or raise TypeError if a report does not accept it."""
    if not is_analysis(result):
        raise TypeError(
            "analyses must be posteriors, bootstraps, case droppings or comparisons; got "
            f"{type(result).__name__}."
        )
    return _DESCRIBERS[type(result).__name__](result, Outline.from_summary(result.summary()))


def collect_tables(
    analysis: Analysis, result: Any, get_field: Callable[[Any, str], Any] = getattr
) -> ReportedAnalysis:
    """Follow the analysis's paths from `result`."""
    tables = {}
    for caption, path in analysis.table_paths.items():
        table = result
        for name in path:
            table = get_field(table, name)
        tables[caption] = table(SUM_CENTRALITIES) if callable(table) else table
    return ReportedAnalysis(analysis, tables)


def _describe_posterior(result: Any, outline: Outline) -> Analysis:
    estimate = result.state.estimate
    verdict = "" if result.converged else " The chains did not converge."
    thinning = f", thinned to one in {estimate.thinning}" if estimate.thinning > 1 else ""
    tempering = ""
    if round(1 / estimate.inflation, 2) < 1:
        tempering = (
            f"The likelihood was raised to the power {1 / estimate.inflation:.2g}, to allow for "
            "the rows' weights, dependence or tails. "
        )
    methods = (
        "We sampled the posterior distribution of the precision matrix, with a spike-and-slab "
        "prior whose parameters were learned from the data (observation model: "
        f"{estimate.model_name}). {tempering}"
        f"In {format_count(result.n_chains, 'chain')} of {result.n_draws:,} draws{thinning}, the "
        f"largest R-hat ({references.RHAT}) was {estimate.convergence.rhats.max():.3f}."
        f"{verdict}"
    )
    paths = {"Pairs": ["edges"], "Centralities, with 95% credible intervals": ["centrality"]}
    provenance = Provenance.from_networks(result.state.names, [estimate.fitted.network])
    return Analysis("Posterior", methods, outline, paths, provenance)


def _describe_units(result: Any) -> str:
    return re.sub(r"(blocks of \d+)", r"\1 rows", result.unit)


def _describe_resampling(result: Any, scope: str = "") -> str:
    failures = f" Of these, {result.n_failed:,} could not be fitted." if result.n_failed else ""
    return (
        f"To assess stability ({references.STABILITY}), we repeated the selection and estimation "
        f"of the edges on {format_count(result.n_resamples, 'bootstrap resample')} of "
        f"{_describe_units(result)}{scope}, with the same correlation method.{failures}"
    )


def _describe_bootstrap(result: Any, outline: Outline) -> Analysis:
    paths = {"Edges": ["edges"]}
    if len(result.names) <= _MAX_BOOTSTRAP_CENTRALITY_SIZE:
        paths["Centralities"] = ["centrality"]
    provenance = _identify_resampled_fit([result])
    return Analysis("Bootstrap", _describe_resampling(result), outline, paths, provenance)


def _describe_joint_bootstrap(result: Any, outline: Outline) -> Analysis:
    methods = _describe_resampling(result, " within each group")
    provenance = _identify_resampled_fit(list(result.groups.values()))
    return Analysis("Bootstrap", methods, outline, {"Edges": ["edges"]}, provenance)


def _describe_temporal_bootstrap(result: Any, outline: Outline) -> Analysis:
    names = [name for name in _TEMPORAL_NETWORKS if getattr(result, name)]
    paths = {name.capitalize(): [name, "edges"] for name in names}
    provenance = _identify_resampled_fit([getattr(result, name) for name in names])
    return Analysis("Bootstrap", _describe_resampling(result), outline, paths, provenance)


def _describe_case_dropping(result: Any, outline: Outline) -> Analysis:
    methods = (
        f"We computed correlation stability (CS) coefficients ({references.STABILITY}) from "
        f"{format_count(result.n_resamples, 'subsample')}, which dropped a random fraction of the "
        f"{_describe_units(result)}."
    )
    return Analysis("Case dropping", methods, outline, {}, _identify_resampled_fit([result]))


def _describe_comparison(result: Any, outline: Outline) -> Analysis:
    methods = (
        f"We compared the networks of {len(result.fits)} groups by a permutation test of the "
        "largest standardised difference in any partial correlation, with "
        f"{format_count(result.n_permutations, 'permutation')} (p = {result.pvalue:.3g}). The "
        "p-values of single edges and centralities were adjusted by the permutation distribution "
        "of the maximum."
    )
    paths = {"Edges": ["edges"], "Centralities": ["centrality"]}
    return Analysis("Comparison", methods, outline, paths, _identify_groups(result))


def _describe_temporal_comparison(result: Any, outline: Outline) -> Analysis:
    methods = (
        "We compared each lagged effect and contemporaneous partial correlation between two groups "
        "of subjects by Welch's test, with q-values over all of them "
        f"({references.FALSE_DISCOVERY_RATE}). The smallest q-value is Simes's test of any "
        f"difference (p = {result.pvalue:.3g})."
    )
    paths = {"Edges": ["edges"]}
    return Analysis("Comparison", methods, outline, paths, _identify_groups(result))


def _identify_resampled_fit(results: list[Any]) -> Provenance:
    return Provenance.from_networks(results[0].names, [result.network for result in results])


def _identify_groups(comparison: Any) -> Provenance:
    return Provenance.from_groups([fit.state for fit in comparison.fits.values()])


# By the name of the class, since the comparisons import the fits that write reports.
_DESCRIBERS: dict[str, Callable[[Any, Outline], Analysis]] = {
    "Posterior": _describe_posterior,
    "Bootstrap": _describe_bootstrap,
    "JointBootstrap": _describe_joint_bootstrap,
    "TemporalBootstrap": _describe_temporal_bootstrap,
    "CaseDropping": _describe_case_dropping,
    "Comparison": _describe_comparison,
    "TemporalComparison": _describe_temporal_comparison,
}
