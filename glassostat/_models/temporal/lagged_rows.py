"""The regression of each row on its predecessors, as complete arrays.

A missing predictor is replaced by its mean given the other predictors, which leaves a valid
regression. A row with missing outcomes gets the working response of one Newton step from EM's
estimate. Least squares on the result then has the right estimate, and the right sandwich variance.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._covariance.em import estimate_by_em
from ..._covariance.imputation import impute_missing_values
from ..._covariance.pearson import compute_residuals
from ..._data.timeline import Timeline
from ..._linalg.dense import is_semidefinite
from ..._linalg.guarded import compute_gram_matrix, invert_matrix, solve_linear_system
from ..._utils.errors import EstimationError
from ..._utils.memory import require_memory
from .panel import build_level_basis, remove_levels, sum_by_subject

_MIN_VARIANCE = 1e-10  # of a standardised column; a smaller one is rounding error
_ROW_COPY_COUNT = 8  # of the lagged rows, at the peak of imputation or of a sandwich variance
_MOMENT_COPY_COUNT = 14  # of a (k, k) matrix for each subject and for each outcome


class LaggedRows(NamedTuple):
    """Deviations from each subject's levels: `outcomes` (n, p), and `predictors` (n, k).

    The k = lags · p predictors have all variables at lag 1, then at lag 2, and so on. `outcomes`
    are the working response, and `observed_outcomes` have NaN for missing values. A covariance of
    working residuals times `information`, shape (p, p), is that of the innovations. `basis` spans
    the levels, and `df` has each subject's number of rows less that of its level parameters.
    """

    predictors: np.ndarray
    outcomes: np.ndarray
    observed_outcomes: np.ndarray
    information: np.ndarray
    timeline: Timeline
    basis: np.ndarray
    df: np.ndarray

    @classmethod
    def from_values(
        cls, values: np.ndarray, timeline: Timeline, target_rows: np.ndarray, lags: int, trend: bool
    ) -> LaggedRows:
        """Lag standardised `values`. Every one of the `target_rows` must have all predecessors."""
        p = values.shape[1]
        k = lags * p
        entry_count = _ROW_COPY_COUNT * len(target_rows) * (k + p)
        entry_count += _MOMENT_COPY_COUNT * (timeline.subject_count + p) * k * k
        require_memory(8 * entry_count, f"Regressing on {k:,} lagged values", "Use fewer columns.")
        earlier_rows = timeline.find_earlier_rows(lags)[target_rows]
        timeline = timeline.select_rows(target_rows)
        predictors = remove_levels(values[earlier_rows].reshape(-1, k), timeline, trend=trend)
        outcomes = remove_levels(values[target_rows], timeline, trend=trend)
        observed_outcomes = outcomes
        information = np.eye(p)
        if np.isnan(predictors.sum()):
            predictors = remove_levels(_impute_predictors(predictors), timeline, trend=trend)
        if np.isnan(outcomes.sum()):
            outcomes, information = _build_working_outcomes(predictors, outcomes)
            outcomes = remove_levels(outcomes, timeline, trend=trend)
        _require_innovations(predictors, outcomes)
        basis = build_level_basis(timeline, trend=trend)
        df = timeline.count_rows() - sum_by_subject(basis**2, timeline).sum(axis=1).round()
        return cls(predictors, outcomes, observed_outcomes, information, timeline, basis, df)

    @property
    def is_panel(self) -> bool:
        """Whether more than one subject has information on the lagged effects."""
        return bool(np.count_nonzero(self.df) > 1)

    @property
    def has_trend(self) -> bool:
        """Whether the levels include each subject's linear trends."""
        return self.basis.shape[1] > 1

    def list_subject_slices(self) -> list[slice]:
        """Return the rows of each subject."""
        return [slice(start, stop) for start, stop in pairwise(self.timeline.find_row_starts())]

    def multiply_by_subject(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return leftᵀ · right over each subject's rows, shape (n_subjects, a, b)."""
        return np.array([left[rows].T @ right[rows] for rows in self.list_subject_slices()])


def _require_innovations(predictors: np.ndarray, outcomes: np.ndarray) -> None:
    """Raise EstimationError if the predictors are collinear, or determine an outcome."""
    min_square_sum = _MIN_VARIANCE * len(outcomes)
    gram = compute_gram_matrix(predictors)
    if is_semidefinite(gram, min_square_sum):
        products = predictors.T @ outcomes
        explained = np.sum(products * solve_linear_system(gram, products), axis=0)
        if (np.einsum("ij,ij->j", outcomes, outcomes) - explained > min_square_sum).all():
            return
    raise EstimationError(
        "In the lagged rows, a column is constant, or an exact function of the earlier values such "
        "as a lagged copy."
    )


def _fit_by_em(values: np.ndarray, regressors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the fitted values, shape (n, p), and the precision matrix of the residuals."""
    residuals = compute_residuals(values, regressors, center=False)
    covariance, shift, _ = estimate_by_em(residuals, regressors)
    coefficients = residuals.coefficients + shift * residuals.scale
    precision = invert_matrix(covariance) / np.outer(residuals.scale, residuals.scale)
    return regressors @ coefficients, precision


def _impute_predictors(predictors: np.ndarray) -> np.ndarray:
    means, precision = _fit_by_em(predictors, np.ones((len(predictors), 1)))
    deviations = np.ascontiguousarray(predictors - means)
    impute_missing_values(deviations, np.isnan(deviations), precision, None)
    return means + deviations


def _build_working_outcomes(
    predictors: np.ndarray, outcomes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Also return the fraction of the complete rows' information that is observed, a matrix."""
    # If values are missing at random, the means of the observed ones are shifted.
    fitted, precision = _fit_by_em(outcomes, np.c_[np.ones(len(outcomes)), predictors])
    residuals = np.ascontiguousarray(outcomes - fitted)
    covariance_sum = impute_missing_values(residuals, np.isnan(residuals), precision, None)[0]
    information = np.eye(len(precision)) - precision @ covariance_sum / len(residuals)
    return fitted + residuals @ invert_matrix(information), information
