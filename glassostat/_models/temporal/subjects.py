"""Each subject's covariance of innovations, shrunk towards the group's by cross-validation.

Subjects often differ more in their variances than in their correlations. So each one's target is
the group's covariance at the subject's own, less shrunken, scales. `JointModel` offers only the two
ends of that range, and on diaries both predict worse.
"""

import numpy as np

from ..._covariance.imputation import impute_missing_values
from ..._linalg.guarded import (
    compute_cholesky,
    compute_eigenpairs,
    compute_gram_matrix,
    invert_matrix,
)
from ..._utils.memory import require_memory
from .state import TemporalState

_FOLD_COUNT = 5  # runs of each subject's consecutive rows, so that a drift counts against it
# Candidates for the group's weight, in rows: in a subject's covariance, and in its target's scales.
_PRIOR_COUNTS = np.geomspace(1, 1e5, 41)
_SCALE_PRIOR_COUNTS = (3, 10, 30, 100, 1e5)
_MATRIX_COPY_COUNT = 12  # of a p×p matrix for each subject, including its result's tables


def estimate_subject_covariances(state: TemporalState) -> np.ndarray:
    """Return covariances of shape (n_subjects, p, p), in the units of the transformed data."""
    group_covariance = state.contemporaneous.compute_covariance()
    subject_count = state.counts.subjects
    p = len(group_covariance)
    byte_count = 8 * (_MATRIX_COPY_COUNT + _FOLD_COUNT) * subject_count * p * p
    require_memory(byte_count, f"The networks of {subject_count:,} subjects", "Use fewer columns.")
    timeline = state.model.require_rows("Each subject's networks").timeline
    row_counts = timeline.select_rows(state.innovation_rows).count_rows()
    if np.count_nonzero(row_counts) == 1:
        return np.repeat(group_covariance[None], subject_count, axis=0)

    scale = np.sqrt(group_covariance.diagonal())
    scale_products = np.outer(scale, scale)
    observations = state.contemporaneous.estimator_input.require_observations("Shrinkage")
    residuals = np.ascontiguousarray(observations.values / scale)
    precision = invert_matrix(group_covariance / scale_products)
    missing_scatter = np.zeros((p, p))
    if np.isnan(residuals.sum()):
        missing_scatter = impute_missing_values(residuals, np.isnan(residuals), precision, None)[0]
    folds = [
        np.array_split(rows, _FOLD_COUNT) for rows in np.split(residuals, row_counts.cumsum()[:-1])
    ]
    counts = np.array([[len(rows) for rows in subject] for subject in folds])
    scatters = np.array([[compute_gram_matrix(rows) for rows in subject] for subject in folds])
    scatters += counts[:, :, None, None] * missing_scatter / len(residuals)

    ridge = group_covariance / scale_products
    deviances = [_cross_validate(scatters, counts, ridge, count) for count in _SCALE_PRIOR_COUNTS]
    scale_index, index = np.unravel_index(np.argmin(deviances), np.shape(deviances))
    totals = scatters.sum(axis=1)
    scales, mean = _build_targets(totals, row_counts, ridge, _SCALE_PRIOR_COUNTS[scale_index])
    prior_count = _PRIOR_COUNTS[index]
    covariances = (totals + prior_count * mean * scales) / (row_counts + prior_count)[:, None, None]
    return covariances * scale_products


def _build_targets(
    scatters: np.ndarray, counts: np.ndarray, ridge: np.ndarray, scale_prior_count: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return products of each subject's shrunken scales, and the mean covariance in those units.

    One row's worth of `ridge` keeps that mean positive definite.
    """
    squares = scatters.diagonal(axis1=1, axis2=2)
    scales = np.sqrt((squares + scale_prior_count) / (counts[:, None] + scale_prior_count))
    products = scales[:, :, None] * scales[:, None]
    return products, (np.sum(scatters / products, axis=0) + ridge) / (counts.sum() + 1)


def _cross_validate(
    scatters: np.ndarray, counts: np.ndarray, ridge: np.ndarray, scale_prior_count: float
) -> np.ndarray:
    """Return the held-out deviance at each of `_PRIOR_COUNTS`, given each subject's folds."""
    deviances = np.zeros(len(_PRIOR_COUNTS))
    totals = scatters.sum(axis=1)
    for test_scatters, test_counts in zip(scatters.swapaxes(0, 1), counts.T, strict=True):
        train_scatters = totals - test_scatters
        train_counts = counts.sum(axis=1) - test_counts
        products, mean = _build_targets(train_scatters, train_counts, ridge, scale_prior_count)
        factor = compute_cholesky(mean)
        log_variances = np.log(products.diagonal(axis1=1, axis2=2) * factor.diagonal() ** 2)
        deviances += test_counts @ log_variances.sum(axis=1)

        # In the eigenvectors of a subject's whitened scatter, every blend is diagonal.
        whitening = invert_matrix(factor)
        whitened = whitening @ (train_scatters / products) @ whitening.T
        eigenvalues, eigenvectors = compute_eigenpairs(whitened)
        axes = whitening.T @ eigenvectors
        test_squares = np.sum(axes * (test_scatters / products @ axes), axis=1)
        for index, prior_count in enumerate(_PRIOR_COUNTS):
            variances = (eigenvalues + prior_count) / (train_counts[:, None] + prior_count)
            terms = test_counts[:, None] * np.log(variances) + test_squares / variances
            deviances[index] += terms.sum()
    return deviances
