"""Correct the scores of columns whose log abundances are not Gaussian.

Real abundances have excess zeros and skewed logarithms. Under the model, the average of a column's
posterior distributions is the standard normal, so the normal scores of that average measure the
departure. For large counts they are the normal scores of the ranks. For small ones, whose
posteriors are wide, they change nothing.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from ..._data.observations import Observations
from .independence import IndependenceFit, fit_independent_columns
from .regression import RowRegression

_KNOT_QUANTILES = np.r_[0, ndtr(np.linspace(-2.4, 2.4, 13)), 1]
_MIN_POSTERIOR_VARIANCE = 1e-4  # keeps the transform smooth
_SLOPE_STEP = 0.05  # of a central difference, in posterior standard deviations
_MIN_WEIGHT = 1e-30


def fit_count_margins(observations: Observations) -> IndependenceFit:
    """Fit each column's margin, and return the fit with its corrected scores."""
    regression = RowRegression.from_observations(observations)
    return _normalize_scores(fit_independent_columns(observations.values, regression), regression)


def _normalize_scores(fit: IndependenceFit, regression: RowRegression) -> IndependenceFit:
    """Transform each column's scores, and estimate the row effects again from the results."""
    weights = regression.weights
    deviations = np.sqrt(fit.variances)
    means = fit.scores * deviations  # of the standardised log abundances
    own_curvatures = fit.curvatures * (1 - fit.curvatures / fit.compute_row_precisions())
    spreads = np.sqrt(np.maximum(1 - fit.variances * own_curvatures, _MIN_POSTERIOR_VARIANCE))
    knots, knot_scores = _fit_knots(means, spreads, weights[:, None] * fit.is_observed)

    steps = _SLOPE_STEP * spreads
    lower, upper = (_interpolate(means + step, knots, knot_scores) for step in (-steps, steps))
    scores = (lower + upper) / 2 * fit.is_observed
    coefficients = regression.solve(fit.curvatures, regression.compute_gradients(scores))
    scores -= fit.curvatures * (regression.basis @ coefficients)
    rescaling = np.sqrt((weights @ means**2 + _MIN_WEIGHT) / (weights @ scores**2 + _MIN_WEIGHT))
    slopes = weights @ (fit.curvatures * (upper - lower) / (2 * steps)) * rescaling
    is_varying = slopes > 0
    slopes = np.where(is_varying, slopes / (weights @ fit.curvatures + _MIN_WEIGHT), 1)

    # A column's slope acts as a smaller standard deviation would.
    fit = fit._replace(curvatures=fit.curvatures * slopes**2, slopes=slopes)
    scores *= rescaling * slopes / deviations
    scores -= fit.curvatures * scores.sum(axis=1, keepdims=True) / fit.compute_row_precisions()
    return fit._replace(scores=scores)


def _fit_knots(
    means: np.ndarray, spreads: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return quantiles of the posterior `means`, and their normal scores, both of shape (k, p)."""
    knots = np.quantile(means, _KNOT_QUANTILES, axis=0)
    probabilities = np.array(
        [np.einsum("ij,ij->j", weights, ndtr((knot - means) / spreads)) for knot in knots]
    )
    # A quarter of a row at each end keeps the scores finite.
    scores = ndtri((probabilities + 0.25) / (weights.sum(axis=0) + 0.5))
    return np.vstack([knots[0] - 1, knots, knots[-1] + 1]), np.vstack(
        [scores[0] - 1, scores, scores[-1] + 1]
    )


def _interpolate(values: np.ndarray, knots: np.ndarray, knot_scores: np.ndarray) -> np.ndarray:
    columns = zip(values.T, knots.T, knot_scores.T, strict=True)
    return np.array([np.interp(*arguments) for arguments in columns]).T
