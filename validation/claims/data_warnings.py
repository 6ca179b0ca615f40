"""The claim about the warnings on misleading data."""

import numpy as np

import glassostat as gs
from glassostat._diagnostics.checks import DominantRow, TrendingColumns
from glassostat._diagnostics.derived_columns import LinearDependence
from glassostat._diagnostics.identifiers import RowCounter
from glassostat._diagnostics.missing_codes import MissingValueCodes
from glassostat._diagnostics.summary_rows import SummaryRows
from validation.claim import Claim, Limit

_MAX_SAMPLE_COST = 10  # milliseconds; a replicate builds seven models
_MIN_VARIABLE_COUNT = 3


def _add_dominant_row(values):
    values[0, 0] = 10 * len(values) * np.nanstd(values[:, 0])
    return values


def _accumulate_rows(values):
    return np.nancumsum(values, axis=0)


def _add_row_number(values):
    return np.column_stack([values, np.arange(1, len(values) + 1)])


def _add_mean_row(values):
    values[-1] = np.nanmean(values[:-1], axis=0)
    return values


def _add_missing_code(values):
    values[::10, 0] = -999
    return values


def _add_total(values):
    return np.column_stack([values, values[:, :_MIN_VARIABLE_COUNT].sum(axis=1)])


_DEFECTS = {
    DominantRow: _add_dominant_row,
    TrendingColumns: _accumulate_rows,
    RowCounter: _add_row_number,
    SummaryRows: _add_mean_row,
    MissingValueCodes: _add_missing_code,
    LinearDependence: _add_total,
}


def _list_warning_types(values, options):
    diagnostics = gs.GraphicalModel(values, **options).state.diagnostics
    return [type(diagnostic) for diagnostic in diagnostics if diagnostic.severity == "violation"]


def _run_replicate(scenario, rng):
    """Check the clean sample, and a copy with each defect under Pearson's method."""
    values, options = scenario.draw_sample(rng)
    metrics = {"false alarm": bool(_list_warning_types(values, options))}
    # EM is slow on collinear columns, and the manual claims less for wide tables.
    if scenario.study.missing or scenario.n < 2 * scenario.p:
        return metrics
    for warning_type, add_defect in _DEFECTS.items():
        warning_types = _list_warning_types(
            add_defect(values.copy()), options | {"method": "pearson"}
        )
        metrics[warning_type.__name__] = warning_type in warning_types
    return metrics


def _is_applicable(scenario):
    """Heavy tails and drifts are excluded, since a warning of them can be right."""
    return (
        scenario.study.tails is None
        and scenario.study.dependence != "drift"
        and scenario.p >= _MIN_VARIABLE_COUNT
        and scenario.estimate_cost() <= _MAX_SAMPLE_COST
    )


CLAIMS = [
    Claim(
        name="data_warnings",
        statement="clean data rarely get a warning, and each defect gets its own",
        limits=(
            Limit("false alarm", mean=(0, 0.02)),
            *(Limit(kind.__name__, mean=(0.8, 1), is_higher_better=True) for kind in _DEFECTS),
        ),
        run_replicate=_run_replicate,
        cost=lambda scenario: 30 + 7 * scenario.estimate_cost(),
        is_applicable=_is_applicable,
        min_replicate_count=1,
    )
]
