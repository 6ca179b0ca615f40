"""Read and validate the table of observations that a model is fitted to."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.diagnostic import Diagnostic
from .._utils.language import select_wording
from .._utils.text import format_argument, format_count, format_names
from .categories import BinaryColumns
from .columns import (
    DurationColumns,
    read_variables,
    require_representable_scale,
    require_unique_names,
)
from .covariates import CovariateCoding, describe_covariates, read_covariates, split_covariates
from .design import read_design, require_unit_labels
from .frames import has_default_labels
from .labels import RowLabels
from .observations import Observations
from .source import TableSource

_DROP_REASONS = {
    "zero_weight": "with a weight of 0",
    "empty": "with no values",
    "missing_covariate": "with a missing covariate",
    "incomplete": "with missing values",
    "no_group": "with no group",
}


class InputTable(NamedTuple):
    """Every row of the caller's table, fitted or dropped, with its labels and its coding.

    `levels` has the categories of each ordered column, and `binary_levels` those of each column
    with two unordered ones. `duration_names` are the variables and covariates that were time
    differences. `default_column_count` is the width of the caller's table if its columns had no
    labels. It is None if they may be the labels 0, 1, 2 and so on, and otherwise 0.
    """

    values: np.ndarray
    covariates: pd.DataFrame
    names: pd.Index
    row_labels: RowLabels
    coding: CovariateCoding
    levels: dict[Any, pd.Index]
    from_array: bool
    binary_levels: dict[Any, pd.Index] | None = None
    duration_names: tuple[Any, ...] = ()
    layer: str | None = None
    default_column_count: int | None = None


@dataclass(frozen=True)
class DroppedRows(Diagnostic):
    """Rows that were not fitted. `reason` is a key of `_DROP_REASONS`."""

    row_count: int
    reason: str

    def format_message(self) -> str:
        return f"Left out {format_count(self.row_count, 'row')} {_DROP_REASONS[self.reason]}."


def read_table(
    source: TableSource,
    *,
    columns: Any,
    covariates: Any,
    center: bool,
    missing: str,
    weights: Any,
    clusters: Any,
    serial: Any,
) -> tuple[InputTable, Observations, list[Diagnostic]]:
    """Select, convert and copy the data. Also return the rows to fit, and what was found."""
    design = read_design(source, weights, clusters, serial)
    source, covariate_frame = split_covariates(source, covariates)
    covariate_frame, duration_covariates = read_covariates(covariate_frame)
    frame = source.reserve_columns(weights, clusters).select_variables(columns)
    require_unique_names(frame.columns)
    if not frame.shape[1]:
        raise ValueError("The data have no columns to fit.")

    values, levels, binary_levels, duration_variables = read_variables(frame)
    require_representable_scale(values, frame.columns)
    _reject_covariance_matrix(values)
    is_fitted, dropped_rows = _select_rows(
        values, frame.columns, covariate_frame, design.weights, missing
    )
    row_count = is_fitted.sum()
    if row_count < 2:
        reasons = [diagnostic.format_message() for diagnostic in dropped_rows]
        raise ValueError(" ".join([f"At least two rows are needed; got {row_count}.", *reasons]))
    # A saved mean over all rows, beside one over the fitted rows, would reveal a dropped row.
    fitted_covariates = covariate_frame[is_fitted] if dropped_rows else covariate_frame
    coding = CovariateCoding.from_covariates(fitted_covariates, center)
    table = InputTable(
        values=values,
        covariates=covariate_frame,
        names=frame.columns,
        row_labels=source.row_labels,
        coding=coding,
        levels=levels,
        from_array=source.is_array,
        binary_levels=binary_levels,
        duration_names=(*duration_variables, *duration_covariates),
        layer=source.layer,
        default_column_count=_get_default_column_count(source),
    )

    observations = Observations(values, coding.build_regressors(covariate_frame), design)
    if dropped_rows:
        observations = observations.select_rows(is_fitted)
    if design.clusters is not None:
        require_unit_labels(design.clusters[observations.design.row_indices], "clusters")
    return table, observations, dropped_rows + _describe_coding(table)


def _get_default_column_count(source: TableSource) -> int | None:
    if not source.has_column_labels:
        return len(source.names)
    return None if has_default_labels(source.names) else 0


def _describe_coding(table: InputTable) -> list[Diagnostic]:
    diagnostics = describe_covariates(table.covariates)
    if table.binary_levels:
        positive_levels = {name: levels[1] for name, levels in table.binary_levels.items()}
        diagnostics.append(BinaryColumns(positive_levels))
    if table.duration_names:
        diagnostics.append(DurationColumns(list(table.duration_names)))
    return diagnostics


def _reject_covariance_matrix(values: np.ndarray) -> None:
    n, p = values.shape
    is_square = n == p > 1
    if is_square and (values.diagonal() > 0).all() and np.allclose(values, values.T, 1e-5, 0):
        call = select_wording(
            python="GraphicalModel.from_covariance(S, nobs)", r="glassostat(cov = S, nobs = n)"
        )
        raise ValueError(
            f"The data are a symmetric {p}×{p} matrix, not rows of observations. For a covariance "
            f"or correlation matrix use {call}."
        )


def _select_rows(
    values: np.ndarray,
    names: pd.Index,
    covariates: pd.DataFrame,
    weights: np.ndarray | None,
    missing: str,
) -> tuple[np.ndarray, list[Diagnostic]]:
    """Mark the rows that can be fitted and that `missing` admits, and count the others."""
    has_zero_weight = np.zeros(len(values), bool) if weights is None else weights == 0
    is_covariate_missing = pd.isna(covariates.to_numpy())
    if not (np.isnan(values.sum()) or is_covariate_missing.any() or has_zero_weight.any()):
        return np.ones(len(values), bool), []

    is_missing = np.isnan(values)
    empty_names = names[is_missing.all(axis=0)]
    if len(empty_names):
        raise ValueError(f"These columns have no values: {format_names(empty_names)}. Drop them.")
    is_unusable = is_missing.all(axis=1) | has_zero_weight
    is_incomplete = is_missing.any(axis=1) & ~is_unusable
    lacks_covariate = is_covariate_missing.any(axis=1) & ~is_unusable
    if missing == "raise" and (is_incomplete | lacks_covariate).any():
        incomplete_names = [
            *names[is_missing[~is_unusable].any(axis=0)],
            *covariates.columns[is_covariate_missing[~is_unusable].any(axis=0)],
        ]
        raise ValueError(
            f"These columns have missing values: {format_names(incomplete_names)}. "
            f'Use {format_argument("missing", "auto")} or "drop".'
        )

    masks = {
        "zero_weight": has_zero_weight,
        "empty": is_unusable & ~has_zero_weight,
        "missing_covariate": lacks_covariate,
        "incomplete": is_incomplete & ~lacks_covariate & (missing == "drop"),
    }
    diagnostics: list[Diagnostic] = [
        DroppedRows(int(mask.sum()), reason) for reason, mask in masks.items() if mask.any()
    ]
    return ~np.any(list(masks.values()), axis=0), diagnostics
