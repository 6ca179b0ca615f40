"""The tables and the summary of a temporal fit."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._diagnostics.levels import NoBetweenVariance
from .._models.temporal.autoregression import LaggedEstimate
from .._models.temporal.state import TemporalState
from .._network.tables import build_pair_table, tabulate_edges
from .._reporting import MAX_TEMPORAL_EDGES_SHOWN
from .._reporting.summary import Caption, Heading, Summary, SummaryPart
from .._utils.diagnostic import Diagnostic, format_diagnostics
from .facts import format_sample_sizes

EDGE_LEVEL = 0.95
"""The confidence level of the intervals in a table of edges."""


def adjust_pvalues(pvalues: np.ndarray) -> np.ndarray:
    """Return Benjamini and Hochberg's q-values, over all entries."""
    order = np.argsort(pvalues, axis=None)[::-1]
    qvalues = np.empty(pvalues.size)
    scaled = pvalues.flat[order] * pvalues.size / np.arange(pvalues.size, 0, -1)
    qvalues[order] = np.minimum.accumulate(scaled)
    return qvalues.reshape(pvalues.shape)


def compute_unit_factors(group: LaggedEstimate) -> np.ndarray:
    """Return the factors, shape (k, p), from standardised coefficients to the data's units."""
    return group.scale / np.tile(group.scale, group.lags)[:, None]


def build_effect_table(
    names: pd.Index, columns: dict[Any, np.ndarray], is_listed: np.ndarray | None = None
) -> pd.DataFrame:
    """Tabulate `columns` of shape (k, p). Those that `is_listed` marks go strongest first."""
    p = len(names)
    flat_columns = {name: column.ravel() for name, column in columns.items()}
    lag_indices, keys = np.divmod(np.arange(next(iter(columns.values())).size), p * p)
    flat_columns = {"lag": lag_indices + 1} | flat_columns
    if is_listed is None:
        return build_pair_table(names, keys, flat_columns)
    listed = {name: column[is_listed.ravel()] for name, column in flat_columns.items()}
    return build_pair_table(names, keys[is_listed.ravel()], listed, sort_by=listed["standardized"])


def build_temporal_edge_table(names: pd.Index, group: LaggedEstimate) -> pd.DataFrame:
    """Tabulate the selected effects. Each has the interval width of the fit without a graph."""
    factors = compute_unit_factors(group)
    half_widths = group.effects.compute_half_widths(EDGE_LEVEL)
    columns = {
        "coefficient": group.coefficients * factors,
        "lower": (group.coefficients - half_widths) * factors,
        "upper": (group.coefficients + half_widths) * factors,
        "standardized": group.coefficients,
    }
    if group.probabilities is not None:
        columns["probability"] = group.probabilities
    return build_effect_table(names, columns, group.coefficients != 0)


def build_temporal_inference_table(
    names: pd.Index, group: LaggedEstimate, level: float
) -> pd.DataFrame:
    """Tabulate the estimate, interval and test of every lagged effect."""
    factors = compute_unit_factors(group)
    effects = group.effects
    half_widths = effects.compute_half_widths(level)
    pvalues = effects.compute_pvalues()
    columns = {
        "selected": group.coefficients != 0,
        "coefficient": effects.estimates * factors,
        "std_err": effects.std_errors * factors,
        "lower": (effects.estimates - half_widths) * factors,
        "upper": (effects.estimates + half_widths) * factors,
        "standardized": effects.estimates,
        "pvalue": pvalues,
        "qvalue": adjust_pvalues(pvalues),
    }
    return build_effect_table(names, columns)


def collect_temporal_diagnostics(state: TemporalState) -> list[Diagnostic]:
    """Return the findings about the data, and what went wrong in any of the networks."""
    diagnostics = [*state.model.diagnostics, *state.diagnostics]
    for network in filter(None, (state.contemporaneous, state.between)):
        diagnostics += network.estimate.list_diagnostics()
    return diagnostics


def summarize_temporal_fit(state: TemporalState) -> Summary:
    """Describe the rows, and the strongest edges of each network."""
    settings = state.model.settings
    facts: dict[str, Any] = {
        "Variables": len(state.names),
        "Subjects": state.counts.subjects,
        "Rows": state.counts.rows,
        "Lagged rows": state.counts.lagged_rows,
        "Effective n": format_sample_sizes(state.contemporaneous.estimator_input)["Effective n"],
        "Lags": settings.lags,
        "Interval": _format_interval(settings.interval, is_seconds=settings.is_seconds),
    }
    if state.estimator.graph is None:
        facts["Target FDR"] = state.estimator.fdr
    temporal_edges = build_temporal_edge_table(state.names, state.group)
    tables = {"Temporal": temporal_edges.drop(columns="probability", errors="ignore")}
    for title, network in (("Contemporaneous", state.contemporaneous), ("Between", state.between)):
        if network:
            tables[title] = tabulate_edges(state.names, network.network).to_frame()
    parts: list[SummaryPart | Heading] = [facts]
    for title, edges in tables.items():
        parts.append(Heading(f"{title}: {len(edges):,} edge{'' if len(edges) == 1 else 's'}"))
        parts.append(edges.head(MAX_TEMPORAL_EDGES_SHOWN))
    if max(map(len, tables.values())) > MAX_TEMPORAL_EDGES_SHOWN:
        parts.append(
            Caption(f"The {MAX_TEMPORAL_EDGES_SHOWN} strongest edges of each network are shown.")
        )
    # Means that do not vary are usual, as in standardised scans, so that is not a warning here.
    findings = state.between.diagnostics if state.between else ()
    parts += [item.format_message() for item in findings if isinstance(item, NoBetweenVariance)]
    notes = format_diagnostics(collect_temporal_diagnostics(state))
    return Summary("Temporal networks", [*parts, *notes])


def _format_interval(interval: float, *, is_seconds: bool) -> str:
    if not is_seconds:
        return f"{interval:g}"
    for unit, seconds in (("d", 86400), ("h", 3600), ("min", 60)):
        if interval >= seconds:
            return f"{interval / seconds:.3g} {unit}"
    return f"{interval:.3g} s"
