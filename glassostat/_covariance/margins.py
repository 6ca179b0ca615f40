"""The marginal model of each column, which maps rows to the correlation scale and back."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._data.observations import Observations
from .._data.regressors import Regressors
from .estimate import CovarianceEstimate
from .latent_intervals import LatentIntervals, compute_truncated_moments
from .methods import Method
from .pearson import Residuals, compute_residuals
from .ranks import compute_normal_scores
from .transforms import IdentityTransform, Transform

_MIN_ATTENUATION = 0.01  # a constant column has 0
_MIN_ERROR_VARIANCE = 0.05  # the correction of the slopes is too large where they nearly separate


class Margins(NamedTuple):
    """The model ``transform(values) = regressors @ coefficients + scale * scores``.

    `coefficients` has shape (q, p), `mean_regressors` (q,) and `scale` (p,). If there are
    `offsets`, of shape (q, p), ``regressors @ offsets`` is first subtracted from the values.
    """

    coefficients: np.ndarray
    mean_regressors: np.ndarray
    scale: np.ndarray
    transform: Transform
    offsets: np.ndarray | None = None

    @classmethod
    def from_estimate(
        cls, covariance: CovarianceEstimate, observations: Observations | None, method: Method
    ) -> Margins:
        """Fit the margins to the observations. Without any, the mean is zero."""
        p = len(covariance.scale)
        if observations is None or covariance.coefficients is None:
            return cls(np.zeros((0, p)), np.zeros(0), covariance.scale, IdentityTransform())
        n = len(observations.values)
        weights = observations.weights
        mean_regressors = (np.ones(n) if weights is None else weights) @ observations.regressors / n
        transform = method.fit_transform(observations)
        if not method.is_latent:
            return cls(covariance.coefficients, mean_regressors, covariance.scale, transform)
        if not covariance.covariate_rank:
            return cls(np.zeros((len(mean_regressors), p)), mean_regressors, np.ones(p), transform)
        if method.masks_gross_errors or method.ranks_residuals:
            observations = method.prepare_observations(observations)
        scores = compute_normal_scores(observations.values, weights)
        residuals = compute_residuals(scores, observations.regressors, True, weights)
        if not method.has_interval_likelihood:
            offsets = covariance.coefficients if method.ranks_residuals else None
            return cls(residuals.coefficients, mean_regressors, residuals.scale, transform, offsets)
        return cls(*_disattenuate_regression(observations, residuals, mean_regressors), transform)

    @property
    def location(self) -> np.ndarray:
        """The mean of the transformed values, at the mean regressors."""
        return self.mean_regressors @ self.coefficients

    def compute_offsets(self, regressors: Regressors) -> np.ndarray | float:
        """Return what the regressors add to the values before these are transformed."""
        return 0.0 if self.offsets is None else regressors @ self.offsets

    def standardize_rows(
        self, observations: Observations, *, clip_outliers: bool = True
    ) -> np.ndarray:
        """Map rows to the scale that the correlation matrix describes.

        With `clip_outliers`, an outlier has the bounded score that a rank method would give it.
        """
        transformed = self.transform.apply(
            observations.values - self.compute_offsets(observations.regressors)
        )
        if clip_outliers:
            transformed = self.transform.clip_outliers(transformed)
        return (transformed - observations.regressors @ self.coefficients) / self.scale

    def restore_rows(self, scores: np.ndarray, regressors: Regressors) -> np.ndarray:
        """Map standardised rows back to the data's units."""
        values = self.transform.invert(scores * self.scale + regressors @ self.coefficients)
        return values + self.compute_offsets(regressors)

    def draw_rows(
        self, scores: np.ndarray, regressors: Regressors, rng: np.random.Generator
    ) -> np.ndarray:
        """Map standardised rows to the data's units, with any noise of their measurement."""
        transformed = scores * self.scale + regressors @ self.coefficients
        return self.transform.draw_values(transformed, rng) + self.compute_offsets(regressors)


def _disattenuate_regression(
    observations: Observations, residuals: Residuals, mean_regressors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Turn the regression of tied normal scores into that of latent variables of unit variance.

    Ties multiply the slopes by the covariance of the scores with the latent variable.
    """
    lower, upper, scores = LatentIntervals.from_ranks(observations)
    latent_means = np.where(lower < upper, compute_truncated_moments(lower, upper)[0], scores)
    weights = observations.weights
    observed_fractions = np.average(~np.isnan(observations.values), axis=0, weights=weights)
    attenuation = np.average(scores * latent_means, axis=0, weights=weights) / observed_fractions
    coefficients = residuals.coefficients / np.maximum(attenuation, _MIN_ATTENUATION)
    coefficients[0] -= mean_regressors @ coefficients
    explained = np.average((observations.regressors @ coefficients) ** 2, axis=0, weights=weights)
    return coefficients, mean_regressors, np.sqrt(np.maximum(1 - explained, _MIN_ERROR_VARIANCE))
