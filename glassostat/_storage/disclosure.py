"""Find what a result that is saved without its rows could still reveal about one of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._covariance.estimate import compute_transformed_residuals
from .._covariance.methods import Pearson
from .._covariance.pearson import Residuals, scale_by_root_weights
from .._linalg.correlation import DenseCorrelation
from .._linalg.dense import is_semidefinite
from .._linalg.guarded import compute_gram_matrix, solve_linear_system
from .._models.gaussian.estimates import PrecisionEstimate
from .._models.state import ResultState
from .._network.network import Network
from .._utils.diagnostic import Diagnostic
from .._utils.text import format_names

# A row with this leverage almost alone determines a linear combination of the columns, so the
# moments of that combination are close to the row's own values.
_MAX_LEVERAGE = 0.9
_MIN_OBSERVED_COUNT = 3  # a mean and a variance determine two values
_SINGULAR_TOL = 1e-8  # an eigenvalue of a correlation matrix that is only rounding
_MIN_COMPLETE_ROWS_PER_COLUMN = 3  # with fewer, a complete row has a high leverage by chance
_MIN_COEFFICIENT_RATIO = 0.1  # to the largest, for a column to count as part of a combination

# How the one message of format 3 that identifies a row does so.
_FORMAT_3_ROW_LABEL = re.compile(r" \(the first in row .*\)(?=\. Edges may come)", re.DOTALL)


@dataclass(frozen=True)
class RevealedByMeans(Diagnostic):
    """Some rows alone determine a mean or a covariate's coefficients."""

    covariate_names: list[Any]
    severity = "caution"

    def format_message(self) -> str:
        cause = "One row has nearly all of the weight"
        remedy = "Cap the weights"
        if self.covariate_names:
            cause = (
                f"A level or value of the covariates {format_names(self.covariate_names)} rests on "
                "one row"
            )
            remedy = "Merge rare levels"
        return (
            f"{cause}, so the saved means reveal values of that row. {remedy} before you share "
            "the fit."
        )


@dataclass(frozen=True)
class RevealedByVariances(Diagnostic):
    """Columns whose variance comes from one row, or from only two values."""

    names: list[Any]
    severity = "caution"

    def format_message(self) -> str:
        return (
            f"One row gives most of the variance of {format_names(self.names)}, so the saved "
            "estimates reveal its values there, and at their neighbours. Correct or drop those "
            "columns before you share the fit."
        )


@dataclass(frozen=True)
class RevealedByEdges(Diagnostic):
    """A graph with so many edges that they determine a singular S."""

    edge_count: int
    row_count: int
    severity = "caution"

    def format_message(self) -> str:
        return (
            f"With {self.edge_count:,} edges from {self.row_count:,} rows, the saved estimates can "
            "reveal a whole row to someone who knows part of it. Use a larger penalty before you "
            "share the fit."
        )


@dataclass(frozen=True)
class RevealedByCombination(Diagnostic):
    """Columns of which a combination isolates one row, and which share a neighbour."""

    names: list[Any]
    severity = "caution"

    def format_message(self) -> str:
        return (
            f"A combination of {format_names(self.names)} varies in only one row, so the saved "
            "estimates reveal that row's values at their common neighbours. Drop one of those "
            "columns before you share the fit."
        )


def remove_row_labels(message: str) -> str:
    """Return a summary's message without a row label, which only those of format 3 can have."""
    return _FORMAT_3_ROW_LABEL.sub("", message)


def assess_disclosure(state: ResultState) -> tuple[bool, list[Diagnostic]]:
    """Return whether S would reveal a row, and the ways in which the other estimates do."""
    estimator_input = state.estimator_input
    observations = estimator_input.observations
    if observations is None:  # a singular S confines each row to its column space
        correlation = estimator_input.covariance.correlation
        is_dense = isinstance(correlation, DenseCorrelation)
        return not (is_dense and is_semidefinite(correlation.to_dense(), _SINGULAR_TOL)), []

    residuals = compute_transformed_residuals(observations, estimator_input.options)
    regressors = scale_by_root_weights(np.asarray(observations.regressors), observations.weights)
    in_units = residuals
    if estimator_input.options.method.keeps_units:  # it stores the columns' own variances
        in_units = Pearson().compute_residuals(observations, center=True)
    diagnostics = [
        *_check_means(state, regressors, residuals),
        *_check_variances(state, in_units),
        *_check_edges(state, len(regressors)),
    ]
    n, p = residuals.scores.shape
    if n <= p:  # every row is isolated
        return True, diagnostics
    combinations = _find_isolating_combinations(regressors, residuals)
    diagnostics += _check_combinations(state, combinations)
    return len(combinations) > 0, diagnostics


def _regress_row_indicators(matrix: np.ndarray) -> np.ndarray:
    """Return the coefficients, shape (n, k), of each row's indicator on the k columns.

    The columns may be collinear.
    """
    gram = compute_gram_matrix(matrix)
    gram += _SINGULAR_TOL * np.diag(gram.diagonal() + _SINGULAR_TOL)
    return solve_linear_system(gram, matrix.T).T


def _compute_leverages(matrix: np.ndarray) -> np.ndarray:
    """Return the diagonal of the projection onto the columns."""
    return np.einsum("ij,ij->i", matrix, _regress_row_indicators(matrix))


def _find_isolating_combinations(regressors: np.ndarray, residuals: Residuals) -> np.ndarray:
    """Return the coefficients, shape (k, p), of the combinations of columns that isolate one row.

    The covariances of such a combination with the columns are proportional to that row. The zeros
    at missing values can hide it, so the complete rows are also searched on their own.
    """
    p = residuals.scores.shape[1]
    row_subsets: list[Any] = [slice(None)]
    if residuals.is_observed is not None:
        is_complete = residuals.is_observed.all(axis=1)
        if is_complete.sum() >= _MIN_COMPLETE_ROWS_PER_COLUMN * (p + regressors.shape[1]):
            row_subsets.append(is_complete)
    combinations = []
    for rows in row_subsets:
        matrix = np.hstack([residuals.scores[rows], regressors[rows]])
        coefficients = _regress_row_indicators(matrix)
        mean_leverages = _compute_leverages(regressors[rows])
        leverages = np.einsum("ij,ij->i", matrix, coefficients) - mean_leverages
        is_isolated = leverages > _MAX_LEVERAGE * np.maximum(1 - mean_leverages, 1 - _MAX_LEVERAGE)
        combinations.append(coefficients[is_isolated, :p])
    return np.vstack(combinations)


def _check_combinations(state: ResultState, combinations: np.ndarray) -> Iterator[Diagnostic]:
    """Report a combination whose covariance with another column is given by the edges."""
    magnitudes = np.abs(combinations)
    is_member = magnitudes > _MIN_COEFFICIENT_RATIO * magnitudes.max(axis=1, keepdims=True)
    member_counts = is_member.sum(axis=1, keepdims=True)
    edge_keys = _get_stored_edge_keys(state)
    adjacency = Network(len(state.names), edge_keys, np.ones(len(edge_keys))).to_adjacency()
    has_common_neighbor = (is_member @ adjacency.sign() == member_counts).any(axis=1)
    is_revealing = has_common_neighbor & (member_counts[:, 0] > 1)  # see _check_variances for one
    if is_revealing.any():
        yield RevealedByCombination(list(state.names[is_member[is_revealing.argmax()]]))


def _get_stored_edge_keys(state: ResultState) -> np.ndarray:
    if isinstance(state.estimate, PrecisionEstimate):  # a refit also stores its penalised start
        return np.union1d(state.network.keys, state.estimate.start.network.keys)
    return state.network.keys


def _check_means(
    state: ResultState, regressors: np.ndarray, residuals: Residuals
) -> Iterator[Diagnostic]:
    covariate_names = state.table.coding.names if state.table else []
    if not covariate_names and residuals.weights is None:
        return
    # Each column is regressed over its observed rows, so each pattern has its own leverages.
    patterns = np.ones((1, len(regressors)), bool)
    if residuals.is_observed is not None:
        patterns = np.unique(residuals.is_observed.T, axis=0)
    if any(np.any(_compute_leverages(regressors[rows]) > _MAX_LEVERAGE) for rows in patterns):
        yield RevealedByMeans(covariate_names)


def _check_variances(state: ResultState, residuals: Residuals) -> Iterator[Diagnostic]:
    """Report the columns of `residuals` whose variance would reveal a value."""
    squares = residuals.scores**2
    is_revealed = squares.max(axis=0) > _MAX_LEVERAGE * squares.sum(axis=0)
    observed_counts = len(squares)
    if residuals.is_observed is not None:
        observed_counts = residuals.is_observed.sum(axis=0)
    is_revealed |= observed_counts < _MIN_OBSERVED_COUNT
    if is_revealed.any():
        yield RevealedByVariances(list(state.names[is_revealed]))


def _check_edges(state: ResultState, row_count: int) -> Iterator[Diagnostic]:
    """Compare the entries of S that the edges give with the parameter count of a rank n − 1 S."""
    p = len(state.names)
    rank = row_count - 1
    parameter_count = rank * p - rank * (rank - 1) / 2
    edge_keys = _get_stored_edge_keys(state)
    # Fewer entries than parameters still constrain the matrix, so half of them is enough to warn.
    if rank < p and len(edge_keys) + p >= parameter_count / 2:
        yield RevealedByEdges(len(edge_keys), row_count)
