"""The commands that R can call. A command on results receives them first, restored."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from .. import datasets, simulate, theory
from .._api.comparison import compare
from .._api.compilation import compile_kernels
from .._api.fit import Fit, likelihood_ratio
from .._api.joint import JointFit, JointModel
from .._api.loading import load
from .._api.model import nearest_covariance
from .._api.network_result import NetworkResult
from .._api.network_view import NetworkView
from .._api.posterior import Posterior
from .._api.temporal_fit import TemporalFit
from .._resampling.bootstrap import Bootstrap
from .arguments import build_model, number_rows_from_one, read_model_options
from .conversion import add_attributes, attach_class, to_r_matrix, to_r_strings
from .figures.networks import arrange_networks
from .report import write_report
from .results import (
    convert_bootstrap,
    convert_fit,
    convert_report,
    convert_result,
    get_fields,
    get_resampling_fields,
    stringify_names,
)
from .temporal import TEMPORAL_COMMANDS

_RECORD_CLASS = "glassostat_record"
_TAILS = {"sub_gaussian": theory.SubGaussian, "bounded_moments": theory.BoundedMoments}
_POPULATIONS: dict[str | None, Callable[..., simulate.Population]] = {
    None: simulate.Population,
    "chain": simulate.chain,
    "star": simulate.star,
    "grid": simulate.grid,
    "diamond": simulate.diamond,
    "random": simulate.random,
    "scale_free": simulate.scale_free,
}


def _fit_model(inputs: dict, **options: Any) -> Any:
    return convert_fit(build_model(inputs).fit(**options), inputs.get("data"))


def _fit_joint_model(inputs: dict, **options: Any) -> Any:
    return convert_result(JointModel(**read_model_options(inputs)).fit(**options))


def _select_neighborhoods(inputs: dict, **options: Any) -> Any:
    return convert_result(build_model(inputs).neighborhoods(**options))


def _fit_path(inputs: dict, penalties: Any, **options: Any) -> Any:
    penalties = None if penalties is None else np.atleast_1d(penalties)
    path = build_model(inputs).path(penalties, **options)
    edge_tables = [stringify_names(fit.edges).assign(penalty=fit.penalty) for fit in path]
    fields = get_fields(path, "penalties", "table")
    fields["edges"] = pd.concat(edge_tables, ignore_index=True)
    return attach_class(fields, "glassostat_path")


def _compare_groups(inputs: dict, **options: Any) -> Any:
    result = compare(**read_model_options(inputs), **options)
    fields = get_fields(
        result, "statistic", "pvalue", "strength_difference", "strength_pvalue", "penalty"
    )
    fields["edges"] = stringify_names(result.edges)
    fields["centrality"] = stringify_names(result.centrality)
    fields["fits"] = {label: convert_result(fit) for label, fit in result.fits.items()}
    return convert_report(result, "glassostat_comparison", fields)


def _compute_inference(fit: Fit, level: float) -> Any:
    table = fit.inference(level)
    vector = attach_class(stringify_names(table), "glassostat_inference", "data.frame")
    return add_attributes(vector, {"notes": to_r_strings(table.attrs["notes"])})


def _compute_centralities(network: NetworkView, communities: Any) -> Any:
    table = network.centrality(communities)
    if not table.attrs["notes"]:
        return table
    vector = attach_class(table, "glassostat_centralities", "data.frame")
    return add_attributes(vector, {"notes": to_r_strings(table.attrs["notes"])})


def _compute_edge_covariance(fit: Fit, of: str) -> Any:
    table = fit.edge_covariance(of)
    return to_r_matrix(table, [f"{source} -- {target}" for source, target in table.index])


def _report_bounds(fit: Fit, level: float) -> Any:
    result = fit.bounds(level)
    fields = get_fields(result, "optimization_error", "precision_max_error", "covariance_max_error")
    fields |= get_fields(result, "level", "guarantee", "conditions", "withheld")
    return convert_report(result, "glassostat_bounds", fields)


def _run_joint_bootstrap(fit: JointFit, **options: Any) -> Any:
    result = fit.bootstrap(**options)
    groups = {label: convert_bootstrap(group) for label, group in result.groups.items()}
    fields = {"edges": stringify_names(result.edges), "groups": groups}
    fields |= get_resampling_fields(result)
    return convert_report(result, "glassostat_joint_bootstrap", fields)


def _run_case_dropping(fit: NetworkResult, **options: Any) -> Any:
    result = fit.case_dropping(**options)
    fields = get_fields(result, "cs_coefficient", "table") | get_resampling_fields(result)
    return convert_report(result, "glassostat_case_dropping", fields)


def _get_draws(result: Bootstrap) -> Any:
    return stringify_names(result.draws).assign(resample=result.draws["resample"] + 1)


def _get_posterior_draws(result: Posterior) -> Any:
    table = stringify_names(result.draws)
    return table.assign(chain=table["chain"] + 1, draw=table["draw"] + 1)


def _test_differences(result: Bootstrap | Posterior, **options: Any) -> Any:
    return result.difference_test(**options).astype({"first": str, "second": str})


def _compute_constants(precision: Any) -> Any:
    result = theory.constants(precision)
    return attach_class(vars(result) | {"complexity": result.complexity}, _RECORD_CLASS)


def _compute_guarantee(tail: dict, **arguments: Any) -> Any:
    tail_class = _TAILS[tail.pop("kind")]
    return _call_as_record(theory.guarantee, tail=tail_class(**tail), **arguments)


def _build_population(graph: str | None = None, **arguments: Any) -> Any:
    population = _POPULATIONS[graph](**arguments)
    names = population.names
    if isinstance(names, pd.RangeIndex):
        names = [f"V{index + 1}" for index in names]
    matrices = {
        "precision": to_r_matrix(population.precision, names),
        "covariance": to_r_matrix(population.covariance, names),
    }
    return attach_class(matrices, "glassostat_population")


def _sample_population(precision: Any, **arguments: Any) -> Any:
    return simulate.Population(precision).sample(**arguments)


def _call_as_record(function: Callable[..., Any], *results: Any, **arguments: Any) -> Any:
    return attach_class(function(*results, **arguments), _RECORD_CLASS)


def _call_on_rows(
    method: Callable[..., Any], fit: Fit | JointFit, new_rows: Any = None, **options: Any
) -> Any:
    """Call a method on R's rows, whose columns have the fit's names as text."""
    if new_rows is not None:
        table = fit.state.models[0].table if isinstance(fit, JointFit) else fit.state.table
        covariate_names = table.coding.names if table else []
        names = [*fit.state.names, *covariate_names]
        new_rows = new_rows.rename(columns={str(name): name for name in names})
        number_rows_from_one(new_rows)
    return method(fit, new_rows, **options)


COMMANDS: dict[str, Callable[..., Any]] = {
    # Models
    "fit": _fit_model,
    "joint_fit": _fit_joint_model,
    "neighborhoods": _select_neighborhoods,
    "path": _fit_path,
    "compare_groups": _compare_groups,
    "nearest_covariance": lambda cov: np.asarray(nearest_covariance(cov)),
    "compile_kernels": lambda: str(compile_kernels()),
    # Any network
    "save": lambda fit, path, data: fit.save(path, data),
    "write_report": write_report,
    "load": lambda path: convert_result(load(path)),
    "centrality": _compute_centralities,
    "communities": NetworkView.communities,
    "redundant_items": lambda fit, threshold: stringify_names(fit.redundant_items(threshold)),
    "bootstrap": lambda fit, **options: convert_bootstrap(fit.bootstrap(**options)),
    "arrange_networks": arrange_networks,
    "case_dropping": _run_case_dropping,
    # Gaussian fits
    "refit": lambda fit, prune: convert_result(fit.refit(prune)),
    "penalized": lambda fit: convert_result(fit.penalized),
    "to_latex": Fit.to_latex,
    "verify": lambda fit: attach_class(fit.verify(), _RECORD_CLASS),
    "inference": _compute_inference,
    "edge_covariance": _compute_edge_covariance,
    "bounds": _report_bounds,
    "likelihood_ratio": likelihood_ratio,
    "sample": Fit.sample,
    "score": partial(_call_on_rows, Fit.score),
    "score_samples": partial(_call_on_rows, Fit.score_samples),
    "joint_score": partial(_call_on_rows, JointFit.score),
    "joint_score_samples": partial(_call_on_rows, JointFit.score_samples),
    "common": lambda fit: convert_result(fit.common),
    "predict": partial(_call_on_rows, Fit.predict),
    "fitted": partial(_call_on_rows, Fit.fitted),
    "residuals": partial(_call_on_rows, Fit.residuals),
    # Temporal fits
    **TEMPORAL_COMMANDS,
    "temporal_predict": partial(_call_on_rows, TemporalFit.predict),
    "temporal_forecast": partial(
        _call_on_rows, lambda fit, new_rows, **options: fit.forecast(new_rows=new_rows, **options)
    ),
    # Bootstraps
    "joint_bootstrap": _run_joint_bootstrap,
    "merge": lambda *batches: convert_bootstrap(reduce(operator.add, batches)),
    "bootstrap_draws": _get_draws,
    "bootstrap_centrality": lambda result: stringify_names(result.centrality),
    "bootstrap_communities": lambda result: result.communities,
    "bootstrap_difference_test": _test_differences,
    # Posteriors
    "sample_posterior": lambda fit, **options: convert_result(fit.sample_posterior(**options)),
    "posterior_intervals": lambda result, level: stringify_names(result.intervals(level)),
    "posterior_centrality": lambda result, **options: stringify_names(result.centrality(**options)),
    "posterior_communities": Posterior.communities,
    "posterior_draws": _get_posterior_draws,
    "posterior_difference_test": _test_differences,
    # Theory and simulation
    "constants": _compute_constants,
    "guarantee": _compute_guarantee,
    "witness": partial(_call_as_record, theory.witness),
    "population": _build_population,
    "sample_rows": _sample_population,
    "load_voters": datasets.load_voters,
    "recovery": simulate.recovery,
    "plan": partial(_call_as_record, simulate.plan),
}
"""Each command, under the name that the R package sends."""
