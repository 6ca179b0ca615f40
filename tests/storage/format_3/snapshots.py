"""Reduce loaded results to JSON values, through the public API only.

generate.py calls these functions under release 0.3.0 to write expected.json, and test_formats.py
calls them under the current code. This module must therefore run under both.
"""

import warnings

import numpy as np
import pandas as pd

import glassostat as gs

RESAMPLE_COUNT = 3
SAMPLE_ROW_COUNT = 2
LEADING_ROW_COUNT = 3  # Only the first row labels are recorded, to keep expected.json small.


def describe_labels(labels):
    """Return each label's type and text. The index dtype is omitted: it depends on pandas."""
    return [f"{type(label).__name__}: {label}" for label in labels]


def to_json_values(values):
    """Convert an array or a table to nested lists, with NaN and infinities as strings."""
    if np.ndim(values):
        return [to_json_values(item) for item in np.asarray(values, dtype=object)]
    value = values.item() if isinstance(values, np.generic) else values
    if isinstance(value, float):
        return float(f"{value:.12g}") if np.isfinite(value) else str(value)
    return value


def to_pair_mapping(table):
    """Key the rows by source and target, because the order of near ties depends on rounding."""
    labels = zip(table["source"], table["target"], strict=True)
    pairs = [f"{source} -- {target}" for source, target in labels]
    values = to_json_values(table.drop(columns=["source", "target"]))
    return dict(zip(pairs, values, strict=True))


def call_or_describe_error(function):
    """Return function(), or the string "ValueError" if the loaded fit refuses the call."""
    with warnings.catch_warnings():
        # The fixtures have tens of rows, for which inference and resampling warn.
        warnings.simplefilter("ignore", gs.DataWarning)
        warnings.simplefilter("ignore", gs.ConvergenceWarning)
        try:
            return function()
        except ValueError:
            return "ValueError"


def serialize_selection(selection):
    if selection is None:
        return None
    return {
        "rule": repr(selection.rule).replace(", confirm=True", ""),  # a later option's default
        "criterion": selection.criterion,
        "table": {name: to_json_values(column) for name, column in selection.table.items()},
    }


def serialize_fit(fit, new_rows):
    """Return the results that need no solver. new_rows has "values" and "covariates"."""
    rows = pd.DataFrame(new_rows["values"]).set_axis(fit.model.names, axis=1)
    covariates = pd.DataFrame(new_rows["covariates"]) if new_rows["covariates"] else None
    snapshot = {
        "names": describe_labels(fit.model.names),
        "edges": to_pair_mapping(fit.edges),
        "selection": serialize_selection(fit.selection),
        "sample_covariance": to_json_values(fit.model.sample_covariance),
        "sample": to_json_values(fit.sample(SAMPLE_ROW_COUNT, seed=1)),
        "llf": call_or_describe_error(lambda: to_json_values(fit.llf)),
        "score": call_or_describe_error(
            lambda: to_json_values(fit.score(rows, covariates=covariates))
        ),
        "start_edges": call_or_describe_error(lambda: to_pair_mapping(fit.penalized.edges)),
        "row_labels": call_or_describe_error(
            lambda: describe_labels(fit.fitted().index[:LEADING_ROW_COUNT])
        ),
    }
    attributes = ["precision", "location", "loadings", "penalty", "nobs", "objective"]
    for name in [*attributes, "duality_gap", "n_iter", "converged"]:
        snapshot[name] = to_json_values(getattr(fit, name))
    return snapshot


def serialize_bootstrap(bootstrap):
    return {
        "edges": to_pair_mapping(bootstrap.edges),
        "draws": to_json_values(bootstrap.draws[["resample", "partial_correlation"]]),
        "communities": to_json_values(bootstrap.communities),
        "names": describe_labels(bootstrap.communities.index),
        "statistic": to_json_values(bootstrap.statistic),
        "n_resamples": bootstrap.n_resamples,
        "n_failed": bootstrap.n_failed,
        "failures": dict(bootstrap.failures),
        "constant": {str(name): int(count) for name, count in bootstrap.constant.items()},
    }


def serialize_stored_results(result, new_rows):
    """Return what a Fit, a JointFit or a Bootstrap reports without estimating anything again."""
    if isinstance(result, gs.Bootstrap):
        return serialize_bootstrap(result)
    if isinstance(result, gs.Fit):
        return serialize_fit(result, new_rows)
    return {
        "labels": describe_labels(result.fits),
        "edges": to_pair_mapping(result.edges),
        "objective": to_json_values(result.objective),
        "duality_gap": to_json_values(result.duality_gap),
        "fits": [serialize_fit(fit, new_rows) for fit in result.fits.values()],
    }


def serialize_recomputed_results(result):
    """Return the analyses that run the stored estimator, or a refit, on the stored rows."""
    analyses = {
        "bootstrap": lambda: to_pair_mapping(result.bootstrap(RESAMPLE_COUNT, seed=1).edges),
    }
    fit = next(iter(result.fits.values())) if isinstance(result, gs.JointFit) else result
    analyses["refit"] = lambda: to_pair_mapping(fit.refit().edges)
    analyses["inference"] = lambda: to_pair_mapping(fit.inference())
    return {name: call_or_describe_error(analysis) for name, analysis in analyses.items()}


def format_summaries(result):
    """Return the summary, and each group's for a JointFit, with line wrapping removed."""
    group_fits = result.fits.values() if isinstance(result, gs.JointFit) else []
    text = " ".join(str(item.summary()) for item in [result, *group_fits])
    return " ".join(text.split())
