"""The multivariate t: each row is Gaussian with its own scale, which is estimated and removed.

The cross-product of the rescaled rows is the t's scatter matrix, so everything that works for
Pearson's correlation works for them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._data.regressors import Regressors
from .._linalg.guarded import (
    compute_eigenpairs,
    compute_gram_matrix,
    invert_with_logdet,
)
from .distance_model import RowDistances
from .imputation import impute_missing_values
from .least_squares import LeastSquares
from .pearson import Residuals, Tails, compute_residuals, scale_by_root_weights

_MIN_ROW_COUNT = 10  # with fewer, the distances say nothing about the tails
_MAX_ITER = 20  # three to six are usual
_CONVERGENCE_TOL = 3e-3  # on the root mean square change in the rows' precisions
# The first scatter omits the rows beyond this quantile of the norms. Outliers that lie together
# would otherwise define a direction of large variance, in which they are not extreme.
_INITIAL_QUANTILE = 0.8
_MIN_LEVERAGE_COMPLEMENT = 1e-6
_IMPUTATION_STEP_COUNT = 3  # of EM, where only the distances are needed


class _RowScales(NamedTuple):
    """Each row's `multipliers` for its residuals from `fitted`, and what the fit found."""

    multipliers: np.ndarray
    fitted: np.ndarray
    tails: Tails
    scale_influence: np.ndarray


def compute_rescaled_residuals(
    values: np.ndarray, regressors: Regressors, center: bool, weights: np.ndarray | None
) -> Residuals:
    """Return the residuals of the rows, each divided by its estimated scale.

    A common factor gives them the covariance of the rows that are not outliers.
    """
    is_missing = np.isnan(values)
    is_informative = ~is_missing.all(axis=1)
    if is_informative.sum() < _MIN_ROW_COUNT + regressors.shape[1]:
        return compute_residuals(values, regressors, center, weights)
    location, scale = estimate_robust_margins(values, center)
    scores = np.ascontiguousarray(((values - location) / scale)[is_informative][:, scale < np.inf])
    if not scores.shape[1]:
        return compute_residuals(values, regressors, center, weights)
    row_weights = np.ones(len(values)) if weights is None else weights
    row_scales = _estimate_row_scales(
        scores, regressors[is_informative], row_weights[is_informative]
    )

    rescaled = values.copy()
    cells = np.ix_(is_informative, scale < np.inf)
    scores = row_scales.fitted + (scores - row_scales.fitted) * row_scales.multipliers[:, None]
    rescaled[cells] = location[cells[1]] + scale[cells[1]] * scores
    scale_influence = np.zeros(len(values))
    scale_influence[is_informative] = row_scales.scale_influence
    residuals = compute_residuals(rescaled, regressors, center, weights)
    return residuals._replace(tails=row_scales.tails, scale_influence=scale_influence)


def estimate_robust_margins(values: np.ndarray, center: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's median, and the scale of its deviations; infinite if it is constant.

    The scale is the squared mean of their square roots, which resists outliers as the median does,
    and is positive even if most values are tied.
    """
    columns = np.sort(values.T)  # missing values are last
    counts = np.maximum(np.sum(~np.isnan(columns), axis=1), 1)
    middle = np.take_along_axis(columns, np.c_[(counts - 1) // 2, counts // 2], axis=1)
    location = np.nan_to_num(middle.mean(axis=1)) * center
    scale = (np.nansum(np.sqrt(np.abs(values - location)), axis=0) / counts) ** 2
    return location, np.where(scale > 0, scale, np.inf)


def compute_row_distances(scores: np.ndarray, regressors: Regressors) -> RowDistances:
    """Return the distances of the rows that have a value, under the others' plain scatter."""
    is_informative = ~np.isnan(scores).all(axis=1)
    scores = np.ascontiguousarray(scores[is_informative])
    is_missing = np.isnan(scores)
    observed_counts = np.sum(~is_missing, axis=1)
    weights = np.ones(len(scores))
    scatter = _Scatter(np.nan_to_num(scores), is_missing, regressors[is_informative])
    for _ in range(_IMPUTATION_STEP_COUNT if is_missing.any() else 1):
        squared_distances, dimension = scatter.update_distances(weights)
    dimensions = dimension * observed_counts / scores.shape[1]
    return RowDistances.from_ratios(squared_distances / observed_counts, dimensions, weights)


def _estimate_row_scales(
    scores: np.ndarray, regressors: Regressors, weights: np.ndarray
) -> _RowScales:
    """Alternate between the regression and scatter, and the distances that they give."""
    p = scores.shape[1]
    is_missing = np.isnan(scores)
    observed_counts = p - is_missing.sum(axis=1)
    imputed = np.nan_to_num(scores)
    norms = np.einsum("ij,ij->i", imputed, imputed) / observed_counts
    max_norm = np.quantile(norms, _INITIAL_QUANTILE) * (1 + 1e-9)
    precisions = (norms <= max_norm) * 1.0
    scatter = _Scatter(imputed, is_missing, regressors)
    for _ in range(_MAX_ITER):
        squared_distances, dimension = scatter.update_distances(weights * precisions)
        distances = RowDistances.from_ratios(
            squared_distances / observed_counts, dimension * observed_counts / p, weights
        )
        model = distances.fit_model()
        previous_precisions = precisions
        precisions = distances.compute_row_precisions(model)
        precisions /= weights @ precisions / weights.sum()
        if np.mean((precisions - previous_precisions) ** 2) < _CONVERGENCE_TOL**2:
            break

    ratios = np.exp(distances.log_ratios - model.log_scale)
    inlier_weights = weights * model.inlier_probabilities
    mean_ratio = inlier_weights @ ratios / inlier_weights.sum()
    rescaled_ratios = weights * precisions * ratios
    tails = Tails(
        df=model.df,
        scatter_ratio=1 / mean_ratio,
        outlier_fraction=float(weights @ (1 - model.inlier_probabilities) / weights.sum()),
        variance_factor=distances.compute_variance_factor(model, p),
        deviance=distances.compute_deviance(model),
    )
    return _RowScales(
        multipliers=np.sqrt(precisions * mean_ratio * weights.sum() / rescaled_ratios.sum()),
        fitted=regressors @ _regress_rows(regressors, imputed, weights * precisions),
        tails=tails,
        scale_influence=inlier_weights * (ratios / mean_ratio - 1) / inlier_weights.sum()
        - (rescaled_ratios / rescaled_ratios.sum() - weights / weights.sum()),
    )


def _regress_rows(regressors: Regressors, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the coefficients of weighted least squares."""
    regression = LeastSquares(regressors, weights)
    return regression.compute_coefficients(scale_by_root_weights(values, weights))


class _Scatter:
    """The weighted scatter of some rows, with a ridge that keeps it invertible if p > n.

    It overwrites the missing values in `scores` with their conditional means.
    """

    def __init__(self, scores: np.ndarray, is_missing: np.ndarray, regressors: Regressors) -> None:
        n, p = scores.shape
        self._is_missing = is_missing if is_missing.any() else None
        if p > n and self._is_missing is None:  # the same distances, in n coordinates
            eigenvalues, eigenvectors = compute_eigenpairs(compute_gram_matrix(scores.T))
            scores = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
        self._scores = scores
        self._regressors = regressors
        self._p = p
        self._relative_ridge = (p / n) ** 2 / (1 + p / n)  # negligible once n is 10p
        self._missing_covariance: np.ndarray | float = 0.0

    def update_distances(self, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """Return each row's squared distance under the scatter of the other rows.

        Also returns the degrees of freedom that such a distance would have for Gaussian rows.
        """
        n = len(weights)
        fitted = self._regressors @ _regress_rows(self._regressors, self._scores, weights)
        residuals = self._scores - fitted
        scatter = compute_gram_matrix(scale_by_root_weights(residuals, weights))
        scatter += self._missing_covariance
        ridge = self._relative_ridge * scatter.trace() / self._p + 1e-12
        identity = np.eye(len(scatter))
        inverse, _ = invert_with_logdet(scatter + ridge * identity)
        if self._is_missing is None:
            distances = np.einsum("ij,ij->i", residuals @ inverse, residuals)
        else:
            # A row's conditional covariance is proportional to its scale, which its weight cancels.
            precision = inverse * n
            imputation = impute_missing_values(residuals, self._is_missing, precision, None)
            np.copyto(self._scores, fitted + residuals, where=self._is_missing)
            self._missing_covariance = imputation.covariance_sum
            distances = imputation.distances / n

        # The moments of the hat matrix: its mean diagonal entry, and mean squared other entry.
        shrinkage = identity - ridge * inverse  # it has the hat matrix's nonzero eigenvalues
        leverage = shrinkage.trace() / n
        mean_square = (np.vdot(shrinkage, shrinkage) - n * leverage**2) / n**2
        dimension = (leverage * (1 - leverage)) ** 2 / max(mean_square, 1e-12)
        complement = np.maximum(1 - weights * distances, _MIN_LEVERAGE_COMPLEMENT)
        return distances / complement, min(max(dimension, 1), self._p)
