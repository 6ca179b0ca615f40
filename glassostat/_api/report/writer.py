"""Collect the parts of a report, and write the file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from ..._network.network import Network
from ..._postestimation.methods_text.paragraph import describe_methods
from ..._postestimation.methods_text.references import list_cited_references
from ..._reporting.diagram.content import Diagram, DiagramOptions, build_diagram
from ..._reporting.page.content import MAX_ROW_COUNT, Outline, Section
from ..._reporting.page.render import render_page, require_report_extra
from ..._reporting.summary import Summary
from ..._storage.disclosure import remove_row_labels
from ..._storage.files import open_replacement
from ..._utils.errors import TooLargeError
from ..._utils.memory import require_memory
from ..._utils.text import format_count
from ..network_view import NetworkView
from .analyses import ReportedAnalysis, collect_tables, describe_analysis

_MAX_VARIABLE_COUNT = 10_000  # beyond this, betweenness takes minutes
_BASE_BYTES = 100e6  # for routing the edges, and the copies of the scripts
_BYTES_PER_EDGE = 3000


def write_report(
    path: str | os.PathLike[str],
    state: Any,
    summary: Summary,
    views: list[tuple[str, NetworkView]],
    edge_tables: dict[str, pd.DataFrame],
    analyses: Sequence[Any],
    *,
    title: str | None,
    groups: Any,
    descriptions: Any,
) -> None:
    """Write the report of a fit, whose titled networks are `views`."""
    require_report_extra()
    networks = [view.state.network for _, view in views]
    _require_reportable_size(len(state.names), networks)
    reported = [_read_analysis(result, state, networks) for result in analyses]
    options = DiagramOptions(
        groups="communities" if groups is None else groups, descriptions=descriptions, isolates=True
    )
    with open_replacement(path) as file:
        diagram = build_diagram(state.names, networks, options, list(map(_limit_edges, networks)))
        sections = _clean_paragraphs(
            [
                Section("Data and fit", Outline.from_summary(summary), {}),
                Section("Edges", Outline([], [], [], []), edge_tables),
                _build_centrality_section(views, diagram),
                *(
                    Section(analysis.title, analysis.outline, tables)
                    for analysis, tables in reported
                ),
            ]
        )
        methods = [describe_methods(state, has_communities=diagram.groups.are_communities)]
        if reported:
            methods.append(" ".join(analysis.methods for analysis, _ in reported))
        page = render_page(
            diagram,
            [name for name, _ in views],
            sections,
            title="Network report" if title is None else str(title),
            subtitle=_build_subtitle(summary, len(state.names), views),
            version=import_module("glassostat").__version__,
            methods=methods,
            references=list_cited_references(" ".join(methods)),
            network_notes=_describe_networks(views),
        )
        file.write(page)


def _require_reportable_size(variable_count: int, networks: list[Network]) -> None:
    if variable_count > _MAX_VARIABLE_COUNT:
        raise TooLargeError(
            f"A report allows at most {_MAX_VARIABLE_COUNT:,} variables; got {variable_count:,}. "
            "Draw a part of the network with plot() and its argument nodes."
        )
    edge_count = sum(min(network.edge_count, MAX_ROW_COUNT) for network in networks)
    byte_count = _BASE_BYTES + _BYTES_PER_EDGE * edge_count
    require_memory(byte_count, "Writing the report", "Use a larger penalty.")


def _read_analysis(result: Any, state: Any, networks: list[Network]) -> ReportedAnalysis:
    """Describe a result, unless R's bridge already has, and check that it belongs to the fit."""
    analysis = (
        result.analysis if isinstance(result, ReportedAnalysis) else describe_analysis(result)
    )
    mismatch = analysis.provenance.describe_mismatch(state, networks)
    if mismatch:
        raise ValueError(
            f"analyses must belong to the fit; got a {analysis.title.lower()} of {mismatch}."
        )
    return result if isinstance(result, ReportedAnalysis) else collect_tables(analysis, result)


def _clean_paragraphs(sections: list[Section]) -> list[Section]:
    """Remove any row label, and the notes on the data that an analysis repeats from the fit."""
    fit_outline = sections[0].outline
    cleaned = []
    for index, section in enumerate(sections):
        repeated = {*fit_outline.notes, *fit_outline.warnings} if index else set()
        notes, warnings = (
            [remove_row_labels(text) for text in paragraphs if text not in repeated]
            for paragraphs in (section.outline.notes, section.outline.warnings)
        )
        outline = section.outline._replace(notes=notes, warnings=warnings)
        cleaned.append(section._replace(outline=outline))
    return cleaned


def _limit_edges(network: Network) -> Network:
    ranks = np.argsort(np.argsort(-np.abs(network.weights), kind="stable"))
    return network.select_edges(ranks < MAX_ROW_COUNT)


def _build_centrality_section(views: list[tuple[str, NetworkView]], diagram: Diagram) -> Section:
    """Tabulate each network's centralities, with the communities that the figure shows."""
    tables = {}
    notes = []
    for name, view in views:
        table = view.centrality()
        notes += table.attrs["notes"]
        table = table.reset_index(drop=True)
        table.insert(0, "variable", list(diagram.names))
        if diagram.groups.are_communities:
            codes = diagram.groups.codes
            table["community"] = np.where(codes < 0, "", (codes + 1).astype(str))
        tables[name] = table.sort_values("strength", ascending=False, kind="stable")
    return Section("Centralities", Outline([], [], list(dict.fromkeys(notes)), []), tables)


def _build_subtitle(
    summary: Summary, variable_count: int, views: list[tuple[str, NetworkView]]
) -> str:
    size = format_count(len(views), "network")
    if len(views) == 1:
        size = format_count(views[0][1].n_edges, "edge")
    return f"{summary.title}: {format_count(variable_count, 'variable')}, {size}"


def _describe_networks(views: list[tuple[str, NetworkView]]) -> list[str]:
    notes = []
    if any(view.state.network.edge_count > MAX_ROW_COUNT for _, view in views):
        notes.append(f"Only the {MAX_ROW_COUNT:,} strongest edges of a network are drawn.")
    if any(view.n_edges > view.state.network.edge_count for _, view in views):
        notes.append("Of a pair's effects at several lags, the strongest is drawn.")
    return notes
