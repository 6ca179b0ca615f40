"""Read and validate covariance and precision matrices."""

from typing import Any

import numpy as np
import pandas as pd

from .._kernels.matrices import to_correlation
from .._linalg.guarded import compute_cholesky, compute_eigenvalues
from .._utils.memory import require_matrix_memory
from .._utils.text import format_missing_value, format_names, format_value
from .columns import require_unique_names, to_float_array
from .frames import as_frame

_PRECISION_ZERO_TOL = 1e-10  # on a unit diagonal, a smaller entry is rounding error


def read_covariance(
    matrix: Any, matrix_name: str = "covariance"
) -> tuple[np.ndarray, np.ndarray, pd.Index]:
    """Return the correlations, the standard deviations, and the variables' names or indices.

    Of a covariance matrix, one triangle is enough.
    """
    description = f"The {matrix_name} matrix"
    if type(matrix) is np.ndarray and matrix.dtype == float and matrix.ndim == 2:
        names = pd.RangeIndex(len(matrix))
    else:
        frame = align_square_frame(as_frame(_pad_triangle(matrix)), description)
        try:
            matrix = to_float_array(frame)
        except TypeError:
            matrix = to_float_array(_parse_blank_cells(frame))
        names = frame.columns
    p = len(matrix)
    if matrix.shape != (p, p) or not p:
        raise ValueError(f"{description} must be square and nonempty; got shape {matrix.shape}.")
    require_matrix_memory(p, 16, description)
    scale = np.empty(p)
    correlation = np.empty((p, p))
    # The kernel always receives a writable C-ordered array, so that it compiles only once.
    is_invalid = to_correlation(np.require(matrix, requirements=["C", "W"]), scale, correlation)
    if is_invalid and matrix_name == "covariance":
        matrix = _complete_triangle(matrix)
        is_invalid = to_correlation(matrix, scale, correlation)
    if is_invalid:
        raise ValueError(_describe_invalid_covariance(matrix, names, description))
    return correlation, scale, names


def read_precision(source: Any) -> tuple[np.ndarray, pd.Index]:
    """Return a positive definite precision matrix and its names, with rounding errors set to 0.

    `source` is a matrix, or an object with a `precision` attribute.
    """
    normalized, scale, names = read_covariance(getattr(source, "precision", source), "precision")
    normalized[np.abs(normalized) < _PRECISION_ZERO_TOL] = 0
    try:
        compute_cholesky(normalized)
    except np.linalg.LinAlgError:
        raise ValueError(
            "The precision matrix must be positive definite; scaled to a unit diagonal, its "
            f"smallest eigenvalue is {compute_eigenvalues(normalized)[0]:.3g}. Reduce the "
            "magnitude of its off-diagonal entries."
        ) from None
    return normalized * np.outer(scale, scale), names


def describe_entry(names: pd.Index, i: int, j: int, value: float) -> str:
    """Format an entry of a matrix for an error message."""
    return f"entry ({format_value(names[i])}, {format_value(names[j])}) is {format_value(value)}"


def align_square_frame(frame: pd.DataFrame, description: str) -> pd.DataFrame:
    """Reorder the rows to match the columns, if both axes have labels."""
    if frame.shape[0] != frame.shape[1]:
        raise ValueError(f"{description} must be square; got shape {frame.shape}.")
    require_unique_names(frame.columns)
    row_labels = frame.index.to_flat_index()
    if frame.columns.isin(row_labels).all():
        return frame.set_axis(row_labels).loc[frame.columns]
    has_default_labels = row_labels.equals(pd.RangeIndex(len(frame)))
    if has_default_labels or row_labels.astype(str).equals(frame.columns.astype(str)):
        return frame.set_axis(frame.columns)
    unmatched_columns = frame.columns[~frame.columns.isin(row_labels)]
    unmatched_rows = row_labels[~row_labels.isin(frame.columns) | row_labels.duplicated()]
    raise ValueError(
        f"{description} must have the same row and column labels; there is no row for column "
        f"{format_names(unmatched_columns)}, and no column for row {format_names(unmatched_rows)}."
    )


def _pad_triangle(matrix: Any) -> Any:
    """Pad nested lists that hold only a lower or an upper triangle with NaN."""
    if not (isinstance(matrix, list) and all(isinstance(row, list | tuple) for row in matrix)):
        return matrix
    p = len(matrix)
    row_lengths = [len(row) for row in matrix]
    if row_lengths == list(range(1, p + 1)):
        return [[*row, *[np.nan] * (p - len(row))] for row in matrix]
    if row_lengths == list(range(p, 0, -1)):
        return [[*[np.nan] * (p - len(row)), *row] for row in matrix]
    return matrix


def _parse_blank_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert a table that is text because of its blank cells to numbers, with NaN for those."""

    def parse_cell(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        try:
            return float(cell) if cell.strip() else np.nan
        except ValueError:
            return cell  # `to_float_array` reports it, with its column

    return frame.astype(object).map(parse_cell)


def _complete_triangle(matrix: np.ndarray) -> np.ndarray:
    """Return a C-ordered copy in which an omitted triangle is filled from the other one.

    A triangle of zeros counts as omitted only in a correlation matrix, since any other triangular
    matrix may be a Cholesky factor.
    """
    is_omitted = np.isnan(matrix)
    is_correlation = (matrix.diagonal() == 1).all() and (np.abs(matrix) <= 1).all()
    if is_correlation and _is_triangular(matrix):
        is_lower = np.tri(len(matrix), k=-1, dtype=bool)
        is_omitted = is_lower.T if matrix[is_lower].any() else is_lower
    has_one_entry_per_pair = (is_omitted != is_omitted.T) | np.eye(len(matrix), dtype=bool)
    if has_one_entry_per_pair.all():
        matrix = np.where(is_omitted, matrix.T, matrix)
    return np.array(matrix, order="C")


def _is_triangular(matrix: np.ndarray) -> bool:
    return not (np.triu(matrix, 1).any() and np.tril(matrix, -1).any())


def _describe_invalid_covariance(matrix: np.ndarray, names: pd.Index, description: str) -> str:
    """Return the error message for the first constraint that `matrix` violates."""

    def format_entry(i: int, j: int) -> str:
        return describe_entry(names, i, j, matrix[i, j])

    if not np.isfinite(matrix).all():
        # In a triangle, the entry to report is one whose transposed entry is also invalid.
        is_invalid = ~np.isfinite(matrix)
        is_pair_invalid = is_invalid & is_invalid.T
        i, j = np.argwhere(is_pair_invalid if is_pair_invalid.any() else is_invalid)[0]
        return f"{description} must be finite; {format_entry(i, j)}."
    if matrix.diagonal().min() <= 0:
        i = int(matrix.diagonal().argmin())
        return f"{description} must have a positive diagonal; {format_entry(i, i)}."
    scale = np.sqrt(matrix.diagonal())
    asymmetry = np.abs(matrix - matrix.T) / np.outer(scale, scale)
    i, j = divmod(int(asymmetry.argmax()), len(matrix))
    message = f"{description} must be symmetric; {format_entry(i, j)}, but {format_entry(j, i)}."
    if _is_triangular(matrix):
        message += (
            " It may be a Cholesky factor. If it is one triangle of a covariance matrix, fill the "
            f"other with {format_missing_value()}."
        )
    return message
