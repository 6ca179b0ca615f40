"""The report, from R."""

import json
import operator
from typing import Any

from .._api.report.analyses import Analysis, collect_tables
from .._api.report.provenance import Provenance
from .._reporting.page.content import Outline
from .results import restore_result


def write_report(
    fit: Any, path: str, analyses: list[dict[str, Any]], title: str | None, node_options: Any
) -> None:
    """Write the report. `node_options` is a table of the options with a value for each variable."""
    options = {name: column.set_axis(fit.state.names) for name, column in node_options.items()}
    fit.write_report(path, *map(_restore_analysis, analyses), title=title, **options)


def _restore_analysis(fields: dict[str, Any]) -> Any:
    """Rebuild a result from its state, or else read the description that `convert_report` kept."""
    if "state" in fields:
        return restore_result(fields)
    analysis = Analysis(*json.loads(fields["analysis"]))
    analysis = analysis._replace(
        outline=Outline(*analysis.outline), provenance=Provenance(*analysis.provenance)
    )
    return collect_tables(analysis, fields, operator.getitem)
