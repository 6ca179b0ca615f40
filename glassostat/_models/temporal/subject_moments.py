"""Each subject's cross-products and scores, and the variances of subjects' coefficients."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._linalg.guarded import solve_linear_system
from .dynamics import compute_gap_weights, sum_responses
from .lagged_rows import LaggedRows

MIN_LEVERAGE_COMPLEMENT = 1e-3
"""The floor of 1 − leverage, which is 0 if one subject alone varies a predictor."""

# In a shorter series, the error in a score's expected variance exceeds what differences add to it.
_MIN_VARIANCE_DF = 5


class SubjectMoments(NamedTuple):
    """Each subject's XᵀX `grams`, XᵀY `products` and YᵀY `scatters`, and its `gap_weights`."""

    grams: np.ndarray
    products: np.ndarray
    scatters: np.ndarray
    gap_weights: np.ndarray
    df: np.ndarray
    information: np.ndarray

    @classmethod
    def from_rows(cls, rows: LaggedRows) -> SubjectMoments:
        return cls(
            grams=rows.multiply_by_subject(rows.predictors, rows.predictors),
            products=rows.multiply_by_subject(rows.predictors, rows.outcomes),
            scatters=rows.multiply_by_subject(rows.outcomes, rows.outcomes),
            gap_weights=compute_gap_weights(rows.timeline, rows.basis),
            df=rows.df,
            information=rows.information,
        )

    def pool_subjects(self, weights: np.ndarray) -> SubjectMoments:
        """Return the weighted sums, as the moments of one subject."""
        sums = [np.tensordot(weights, moment, 1)[None] for moment in self[:-1]]
        return SubjectMoments._make([*sums, self.information])

    def solve_least_squares(self) -> np.ndarray:
        """Return the pooled coefficients without the bias correction, shape (k, p)."""
        return solve_linear_system(self.grams.sum(axis=0), self.products.sum(axis=0))

    def compute_residual_covariances(self, coefficients: np.ndarray) -> np.ndarray:
        """Return each subject's covariance of the working residuals, shape (n_subjects, p, p)."""
        half = coefficients.swapaxes(-1, -2) @ (self.products - self.grams @ coefficients / 2)
        return (self.scatters - half - half.swapaxes(1, 2)) / np.maximum(self.df, 1)[:, None, None]

    def compute_bias(self, coefficients: np.ndarray) -> np.ndarray:
        """Return minus the expected product of the predictors and the residuals."""
        covariances = self.compute_residual_covariances(coefficients) @ self.information
        return sum_responses(coefficients, self.gap_weights) @ covariances

    def compute_scores(self, coefficients: np.ndarray) -> np.ndarray:
        """Return Xᵀ · residuals less its expectation, shape (n_subjects, k, p)."""
        return self.products - self.grams @ coefficients + self.compute_bias(coefficients)


def estimate_subject_variances(
    rows: LaggedRows, moments: SubjectMoments, coefficients: np.ndarray
) -> tuple[float, float]:
    """Return the two variances of `RandomEffects`, from products of different rows' scores.

    If subjects do not differ, those products have a mean of 0 whatever the innovations' variances.
    """
    k, p = coefficients.shape
    predictor_squares = rows.predictors**2
    residual_squares = (rows.outcomes - rows.predictors @ coefficients) ** 2
    row_counts = rows.timeline.count_rows()
    traces = np.trace(moments.grams, axis1=1, axis2=2)
    complements = np.maximum(1 - traces / traces.sum(), MIN_LEVERAGE_COMPLEMENT)
    weights = 1 / (traces + traces.mean()) ** 2  # bounds the influence of a long series
    weights *= rows.df >= _MIN_VARIANCE_DF
    row_weights = (weights * row_counts / np.maximum(rows.df, 1))[rows.timeline.subject_codes]
    weighted_squares = (predictor_squares * row_weights[:, None]).T

    score_squares = moments.compute_scores(coefficients) ** 2 / complements[:, None, None]
    score_squares += _compute_variance_deficits(moments, coefficients)
    excess = np.tensordot(weights, score_squares, 1) - weighted_squares @ residual_squares
    # The expectation of the excess for each unit of the two variances.
    terms = np.tensordot(weights, moments.grams**2, 1) - weighted_squares @ predictor_squares
    shared_terms = np.broadcast_to(terms.sum(axis=1, keepdims=True), (k, p))
    is_own = np.eye(k, p, dtype=bool)
    design = [[shared_terms[mask].sum(), terms[:, :p][mask].sum()] for mask in (~is_own, is_own)]
    totals = [excess[~is_own].sum(), excess[is_own].sum()]
    shared_variance = max(np.linalg.lstsq(design, totals, rcond=None)[0][0], 0) if k > 1 else 0
    extra_variance = 0
    if design[1][1] > 0:
        extra_variance = max((totals[1] - shared_variance * design[1][0]) / design[1][1], 0)
    return shared_variance, extra_variance


def _compute_variance_deficits(moments: SubjectMoments, coefficients: np.ndarray) -> np.ndarray:
    """Return how much less a corrected score varies than the sum of its rows' variances.

    The correction moves with the subject's residual covariance, and an innovation enters the score
    both directly and through the later predictors' mean.
    """
    k, p = coefficients.shape
    variables = np.arange(k) % p
    biases = moments.compute_bias(coefficients)
    own_biases = biases[:, np.arange(k), variables]
    deficits = biases**2 + own_biases[:, :, None] * own_biases[:, None, :p]
    deficits /= np.maximum(moments.df, 1)[:, None, None]
    later_weights = moments.gap_weights[:, 1:] * np.arange(1, moments.gap_weights.shape[1])
    slopes = sum_responses(coefficients, later_weights)[:, np.arange(k), variables]
    covariances = moments.compute_residual_covariances(coefficients)
    variances = covariances.diagonal(axis1=1, axis2=2)
    df = np.maximum(moments.df, 1)[:, None, None]
    # The squares of the covariances, less what their sampling error adds.
    squares = (df * covariances**2 - variances[:, :, None] * variances[:, None]) / (df + 1)
    return deficits + slopes[:, :, None] * squares[:, variables]
