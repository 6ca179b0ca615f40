"""Detect columns that are computed from others: totals, means, and parts of a whole."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._covariance.pearson import compute_residuals, correlate_residuals
from .._linalg.dense import is_semidefinite
from .._linalg.guarded import invert_matrix
from .._utils.diagnostic import Diagnostic
from .._utils.text import format_argument, format_names, format_value

_EXACT_TOL = 1e-7  # the residual variance that rounding to single precision leaves
# A mean of rating items, rounded to integers, has a smaller residual variance than this.
_MAX_SUSPECT_VARIANCE = 0.25
_MAX_SUSPECT_COUNT = 20  # the best determined; strongly correlated data have many
_MIN_EXCESS_ROWS = 15  # beyond p, so that no column is a combination of others by chance
_MAX_FULL_SEARCH_SIZE = 200  # with more variables, only nearly exact sums are detected
_NEARLY_EXACT_EIGENVALUE = 1e-3
_MAX_INVERSION_SIZE = 2000  # with more variables, only constant row totals are detected
_MAX_TOTAL_VARIANCE_RATIO = 1e-3  # of a constant row total, relative to independent columns
_MAX_NAMES_SHOWN = 12


@dataclass(frozen=True)
class LinearDependence(Diagnostic):
    """Columns that satisfy an exact linear constraint."""

    names: list[Any]
    severity = "violation"

    def format_message(self) -> str:
        return (
            f"The columns {format_names(self.names, _MAX_NAMES_SHOWN)} determine one another, as a "
            "total and its items do, or parts of a whole. That links them all, whatever their real "
            "dependence. Leave a total out of columns and covariates; for proportions of four or "
            f"more parts, use {format_argument('method', 'counts')}."
        )


@dataclass(frozen=True)
class RoundedSum(Diagnostic):
    """A column that is the rounded sum or mean of the columns `term_names`."""

    name: Any
    term_names: list[Any]
    severity = "violation"

    def format_message(self) -> str:
        return (
            f"Column {format_value(self.name)} is, but for rounding, a sum or mean of "
            f"{format_names(self.term_names, _MAX_NAMES_SHOWN)}. That links them all, whatever "
            "their real dependence. Leave it out of columns and covariates."
        )


def check_derived_columns(
    names: pd.Index,
    values: np.ndarray,
    correlation: np.ndarray | None,
    covariates: pd.DataFrame | None,
) -> Diagnostic | None:
    """Look for linear constraints, given Pearson's `correlation` of the values if it is known.

    A constraint may include numeric `covariates`: conditioning on a total also links its terms.
    """
    variable_count = len(names)
    if covariates is not None:
        covariates = _drop_redundant_covariates(covariates)
        names = pd.Index([*names, *covariates.columns], dtype=object, tupleize_cols=False)
        values = np.hstack([values, covariates.to_numpy()])
        correlation = None
    if correlation is None:
        values = values[~np.isnan(values.sum(axis=1))]
    n, p = values.shape
    if p < 3 or variable_count < 2 or n < _MIN_EXCESS_ROWS:
        return None
    if n < p + _MIN_EXCESS_ROWS or p > _MAX_INVERSION_SIZE:
        return _check_row_totals(names, values, variable_count)
    if correlation is None:
        residuals = compute_residuals(values, np.ones((n, 1)), True)
        correlation = correlate_residuals(residuals).to_dense()
    if p > _MAX_FULL_SEARCH_SIZE and is_semidefinite(correlation, _NEARLY_EXACT_EIGENVALUE):
        return None

    inverse = invert_matrix(correlation + _EXACT_TOL / 1000 * np.eye(p))
    residual_variances = 1 / inverse.diagonal()
    if residual_variances.min() > _MAX_SUSPECT_VARIANCE:
        return None
    # A duplicate correctly gets one edge to its copy, so it is not reported.
    is_duplicate = (np.abs(correlation) > 1 - _EXACT_TOL).sum(axis=1) > 1
    is_determined = (residual_variances < _EXACT_TOL) & ~is_duplicate
    if np.count_nonzero(is_determined) > 2 and is_determined[:variable_count].any():
        return LinearDependence(list(names[is_determined]))

    standard_deviations = np.maximum(values.std(axis=0), 1e-300)
    suspects = np.flatnonzero((residual_variances < _MAX_SUSPECT_VARIANCE) & ~is_duplicate)
    for j in suspects[np.argsort(residual_variances[suspects])[:_MAX_SUSPECT_COUNT]]:
        slopes = np.where(np.arange(p) == j, 0, -inverse[j] / standard_deviations)
        term_indices = np.flatnonzero(np.abs(slopes) > np.abs(slopes).max() / 2)
        terms = values[:, term_indices] * np.sign(slopes[term_indices])
        links_variables = np.count_nonzero(np.append(term_indices, j) < variable_count) > 1
        if len(term_indices) > 1 and links_variables and _is_rounded_sum(values[:, j], terms):
            return RoundedSum(names[j], list(names[term_indices]))
    return None


def _drop_redundant_covariates(covariates: pd.DataFrame) -> pd.DataFrame:
    """Drop each covariate that earlier ones determine, as in a full set of indicators."""
    centered = covariates.to_numpy() - covariates.to_numpy().mean(axis=0)
    residual_squares = np.diagonal(np.linalg.qr(centered, mode="r")) ** 2
    total_squares = (centered**2).sum(axis=0)[: len(residual_squares)]
    return covariates.iloc[:, np.flatnonzero(residual_squares > _EXACT_TOL * total_squares)]


def _check_row_totals(
    names: pd.Index, values: np.ndarray, variable_count: int
) -> Diagnostic | None:
    """Check whether the variables' total is constant, or proportional to one of the covariates."""
    variables = values[:, :variable_count]
    variable_names = list(names[:variable_count])
    totals = variables.sum(axis=1)
    max_variance = _MAX_TOTAL_VARIANCE_RATIO * variables.var(axis=0).sum()
    if totals.var() < max_variance:
        return LinearDependence(variable_names)
    for j in range(variable_count, len(names)):
        regressors = np.column_stack([np.ones(len(values)), values[:, j] - values[:, j].mean()])
        residuals = totals - regressors @ np.linalg.lstsq(regressors, totals)[0]
        if residuals.var() < max_variance:
            return LinearDependence([names[j], *variable_names])
    return None


def _is_rounded_sum(column: np.ndarray, terms: np.ndarray) -> bool:
    """Return whether the column differs from the terms' mean or sum only by rounding."""
    total = terms.sum(axis=1)
    term_count = terms.shape[1]
    unit = _find_rounding_unit(column)
    if np.ptp(column - total / term_count) <= 1.001 * unit < np.ptp(column):
        return True
    # Proportions are all rounded, but to a unit much smaller than their standard deviation.
    return bool(np.ptp(column - total) <= (term_count + 1) * unit < column.std() * 2)


def _find_rounding_unit(column: np.ndarray) -> float:
    """Return the power of ten, from 1 to 1e-6, to which a column was rounded; otherwise 0."""
    scaled = column[:100, None] * 10.0 ** np.arange(7)
    is_integer = (np.abs(scaled - scaled.round()) < 1e-3).all(axis=0)
    return 10.0 ** -is_integer.argmax() if is_integer.any() else 0.0
