"""Results as R's S3 lists of plain values, from whose `state` Python restores them."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._api.joint import JointFit
from .._api.loading import build_result
from .._api.neighborhoods import Neighborhoods
from .._api.network_view import NetworkView
from .._api.posterior import Posterior
from .._api.report.analyses import describe_analysis, is_analysis
from .._api.temporal_fit import TemporalFit
from .._network.network import Network, PartialCorrelationNetwork
from .._postestimation.edge_table import tabulate_fit_edges
from .._postestimation.facts import get_search_fdr
from .._postestimation.fit_summary import summarize_fit
from .._reporting.summary import Reportable, Summary
from .._resampling.bootstrap import Bootstrap
from .._resampling.replay import ResamplingResult
from .._storage.archive import FORMAT_VERSION, encode_members
from .._storage.invariants import Dimensions
from .._storage.results import encode_result
from .._storage.validation import validate_record
from .._utils.table import Table
from .conversion import attach_class, to_r_matrix, to_r_named_vector, to_r_strings
from .migration import LAST_LIST_FORMAT, migrate_list_fit
from .r_serialization import Vector
from .state import convert_members, is_plain_copy, read_state

_MAX_DENSE_SIZE = 5000  # with more variables, the p×p matrices are NULL

SAVED_CLASSES = {
    "glassostat",
    "glassostat_joint",
    "glassostat_neighborhoods",
    "glassostat_posterior",
    "glassostat_temporal",
}
"""The S3 classes of `convert_result`."""


def convert_result(result: Any) -> Vector:
    """Build the S3 list of any result that can be saved."""
    if isinstance(result, JointFit):
        return _convert_joint_fit(result)
    if isinstance(result, TemporalFit):
        return _convert_temporal_fit(result)
    if isinstance(result, Neighborhoods):
        return _convert_neighborhoods(result)
    if isinstance(result, Posterior):
        return _convert_posterior(result)
    return convert_fit(result)


def convert_network(view: NetworkView) -> Vector:
    """Build the S3 list of a network that has no estimator. Its state is the network itself."""
    names = view.state.names
    network = view.state.network
    state = {
        "variables": to_r_strings(names),
        "keys": network.keys,
        "weights": network.weights,
        "directed": network.directed,
    }
    fields = {
        "format_version": FORMAT_VERSION,
        "variables": to_r_strings(names),
        "edges": stringify_names(view.edges),
        "state": state,
    }
    return convert_report(view, "glassostat_network", fields)


def convert_bootstrap(result: Bootstrap) -> Vector:
    """Build the S3 list of a bootstrap."""
    fields = {"edges": stringify_names(result.edges)} | get_resampling_fields(result)
    fields |= {"format_version": FORMAT_VERSION, "state": convert_members(encode_members(result))}
    return convert_report(result, "glassostat_bootstrap", fields)


def convert_report(result: Reportable, r_class: str, fields: dict[str, Any]) -> Vector:
    """Build an S3 list that prints as the result's summary."""
    if "state" not in fields and is_analysis(result):  # all that an HTML report will know of it
        fields = fields | {"analysis": json.dumps(describe_analysis(result))}
    return attach_class(
        fields | {"summary": _convert_summary(result.summary())}, r_class, "glassostat_report"
    )


def restore_result(stored: dict[str, Any]) -> Any:
    """Rebuild a result or a bootstrap from its S3 list."""
    if stored["format_version"] <= LAST_LIST_FORMAT:
        return migrate_list_fit(stored)
    if stored["format_version"] > FORMAT_VERSION:
        raise ValueError("This result was saved by a newer glassostat. Upgrade to use it.")
    if isinstance(stored["state"], dict) and "document" not in stored["state"]:
        return _restore_network(**stored["state"])
    content = read_state(stored["state"])
    return content if isinstance(content, Bootstrap) else build_result(content, "This result")


def _restore_network(variables: Any, keys: Any, weights: Any, directed: bool) -> NetworkView:
    """Rebuild what `convert_network` stored, in which R has made any single value a scalar."""
    names = pd.Index(np.atleast_1d(variables))
    keys = np.atleast_1d(keys).astype(np.int64)
    network_class = Network if directed else PartialCorrelationNetwork
    network = network_class(len(names), keys, np.atleast_1d(weights), directed=directed)
    validate_record(network, Dimensions(len(names)))
    return NetworkView(names, network)


def get_fields(result: Any, *names: str) -> dict[str, Any]:
    """Return public attributes, which have the same names in R."""
    return {name: getattr(result, name) for name in names}


def get_resampling_fields(result: ResamplingResult) -> dict[str, Any]:
    """Return the counts that every result of resampling has."""
    counts = get_fields(result, "n_resamples", "n_failed", "constant")
    return counts | {"failures": pd.Series(result.failures, dtype=int)}


def stringify_names(table: pd.DataFrame) -> pd.DataFrame:
    """Convert a table's variable names to strings, as R's are."""
    columns = [
        column
        for column in ("source", "target", "variable")
        if column in table and not isinstance(table[column].dtype, pd.StringDtype)
    ]
    return table.astype(dict.fromkeys(columns, str)) if columns else table


def convert_fit(fit: Fit, frame: pd.DataFrame | None = None) -> Vector:
    """Convert the state's arrays, since the public DataFrames would cost more than a small fit.

    `frame` is the fitted table, if R has just sent it and so can keep its bytes.
    """
    state = fit.state
    names = to_r_strings(state.names)
    fields: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "variables": names,
        "covariate_names": to_r_strings(state.table.coding.names if state.table else ()),
    }
    is_dense = len(state.names) <= _MAX_DENSE_SIZE
    for name, compute_matrix in {
        "precision": state.compute_precision_matrix,
        "covariance": state.compute_covariance,
        "partial_correlation": state.compute_partial_correlations,
    }.items():
        fields[name] = to_r_matrix(compute_matrix(), names) if is_dense else None
    fields["edges"] = edges = tabulate_fit_edges(state)
    fields["method"] = fit.method
    fields["location"] = to_r_named_vector(state.compute_location(), names)
    fields["n_hidden"] = fit.n_hidden
    fields["loadings"] = None
    if fit.n_hidden:
        fields["loadings"] = to_r_matrix(fit.loadings, names, fit.loadings.columns)
    fields |= get_fields(fit, "penalty", "nobs", "objective", "duality_gap", "converged", "n_iter")
    for name in ("llf", "aic", "bic"):
        fields[name] = None if fit.nobs is None else getattr(fit, name)
    fields["fdr"] = get_search_fdr(fit.state.estimate)
    fields["refit"] = fit.state.estimate.is_refit
    scores = state.estimate.start.scores
    fields["selection"] = scores and {
        "criterion": scores.criterion,
        "table": Table({**scores.table}),
    }
    fields["summary"] = _convert_summary(summarize_fit(state, edges))
    if is_plain_copy(state.table, frame):
        members = encode_result(state, include_rows=True, has_external_table=True)
        fields["state"] = convert_members(members) | {"table": None}
    else:
        fields["state"] = _serialize_state(fit)
    return attach_class(fields, "glassostat")


def _convert_posterior(posterior: Posterior) -> Vector:
    names = posterior.model.names
    table = posterior.state.table
    fields: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "variables": to_r_strings(names),
        "covariate_names": to_r_strings(table.coding.names if table else ()),
        "edges": stringify_names(posterior.edges),
    }
    for name in ("precision", "covariance", "partial_correlation"):
        fields[name] = to_r_matrix(getattr(posterior, name), names)
    fields |= get_fields(posterior, "diagnostics", "n_chains", "n_draws", "converged")
    fields["state"] = _serialize_state(posterior)
    return convert_report(posterior, "glassostat_posterior", fields)


def _convert_joint_fit(fit: JointFit) -> Vector:
    fields = {
        "format_version": FORMAT_VERSION,
        "edges": stringify_names(fit.edges),
        "fits": {label: convert_fit(group) for label, group in fit.fits.items()},
        **get_fields(fit, "objective", "duality_gap", "converged", "selection"),
        "state": _serialize_state(fit),
    }
    return convert_report(fit, "glassostat_joint", fields)


def _convert_temporal_fit(fit: TemporalFit) -> Vector:
    model = fit.state.model
    column_names = model.settings.column_names
    fields = {
        "format_version": FORMAT_VERSION,
        "variables": to_r_strings(model.names),
        "covariate_names": to_r_strings(model.table.coding.names),
        "time_columns": {key: str(name) for key, name in column_names.items() if name is not None},
        "temporal": convert_network(fit.temporal),
        "contemporaneous": convert_fit(fit.contemporaneous),
        "between": fit.between and convert_fit(fit.between),
        "trend": fit.trend,
        "state": convert_members(encode_result(fit.state, include_rows=model.rows is not None)),
    }
    return convert_report(fit, "glassostat_temporal", fields)


def _convert_neighborhoods(result: Neighborhoods) -> Vector:
    fields = {
        "format_version": FORMAT_VERSION,
        "variables": to_r_strings(result.model.names),
        "edges": stringify_names(result.edges),
        "coefficients": to_r_matrix(result.coefficients, result.model.names),
        **get_fields(result, "penalty", "rule"),
        "state": _serialize_state(result),
    }
    return convert_report(result, "glassostat_neighborhoods", fields)


def _serialize_state(result: Fit | Posterior | JointFit | Neighborhoods) -> dict[str, Any]:
    """Include any rows, since R's later calls have only this state."""
    model = result.state.models[0] if isinstance(result, JointFit) else result.state
    has_rows = model.estimator_input.observations is not None
    return convert_members(encode_result(result.state, include_rows=has_rows))


def _convert_summary(summary: Summary) -> Vector:
    """Render the summary in each format, so that R can print it without Python."""
    formats = {"text": summary.as_text(), "html": summary.as_html(), "latex": summary.as_latex()}
    return attach_class(formats, "glassostat_summary")
