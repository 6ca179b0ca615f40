"""A fit's edges: as plain columns, and as a table for a paper."""

import numpy as np

from .._models.gaussian.state import FitState
from .._network.tables import tabulate_edges, tabulate_pairs
from .._reporting.cells import Cells
from .._reporting.latex import render_longtable
from .._utils.table import Table
from .._utils.text import format_count
from .facts import get_estimator_title, get_sample_sizes, get_search_fdr
from .inference import build_inference_table

_DECIMALS = 3
_INTERVAL_HEADERS = {
    "partial_correlation": "Full model",
    "partial_lower": "Lower",
    "partial_upper": "Upper",
}


def tabulate_fit_edges(state: FitState) -> Table:
    """Return the columns of `Fit.edges`."""
    precision = state.precision_in_units
    entries = precision.get_upper_triangle().values[np.argsort(precision.get_edge_keys())]
    return tabulate_edges(state.names, state.network, precision=entries)


def render_edges_as_latex(state: FitState, level: float | None) -> str:
    """Set every edge in a captioned table, with intervals unless `level` is None."""
    network = state.network
    columns = {"Estimate": network.weights}
    if network.probabilities is not None:
        columns["Probability"] = network.probabilities
    if level is not None:
        pairs = build_inference_table(state, level)
        edges = pairs[pairs["selected"]]  # in the order of the network's keys
        columns |= {header: edges[name].to_numpy() for name, header in _INTERVAL_HEADERS.items()}
    numbers = {header: np.char.mod(f"%.{_DECIMALS}f", column) for header, column in columns.items()}
    cells = Cells.from_content(tabulate_pairs(state.names, network.keys, numbers, network.weights))
    cells = cells._replace(
        headers=["Variable 1", "Variable 2", *columns],
        is_numeric=[False, False, *[True] * len(columns)],
    )
    return render_longtable(cells, _format_caption(state, level))


def _format_caption(state: FitState, level: float | None) -> str:
    estimator_input = state.estimator_input
    fdr = get_search_fdr(state.estimate)
    setting = f"penalty {state.estimate.start.lasso.penalty:.3g}"
    if fdr is not None:
        setting = f"target false discovery rate {fdr:g}"
    details = [get_estimator_title(state.estimate).lower(), setting]
    if estimator_input.is_from_rows:
        details.append(f"correlation method {estimator_input.options.method.name}")
    if state.estimate.solution.n_hidden:
        details.append(f"given {format_count(state.estimate.solution.n_hidden, 'hidden factor')}")
    row_count, effective_size = get_sample_sizes(estimator_input)
    if row_count is not None:
        details.append(format_count(row_count, "row"))
    if effective_size is not None:
        details.append(f"effective sample size {effective_size:,.0f}")
    edges = format_count(state.network.edge_count, "edge")
    caption = f"Partial correlations of the {edges} ({'; '.join(details)})."
    if level is not None:
        caption += (
            " The full model's estimate does not depend on the selected graph. Lower and Upper are "
            f"its {100 * level:g}% confidence limits."
        )
    return caption
