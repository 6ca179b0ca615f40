"""A Gibbs sampler of the latent Gaussian values behind missing and tied observations."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import polygamma

from .._covariance.latent_intervals import LatentIntervals
from .._covariance.pearson import compute_residuals
from .._data.observations import Observations
from .._kernels.latent_draws import draw_truncated_normals
from .._linalg.guarded import compute_gram_matrix
from .sign_flips import SignFlips

_SWEEP_COUNT = 20  # a sweep is also a step of stochastic EM on the dependence between rows
_TINY = 1e-300  # keeps a logarithm finite


class LatentImputer(NamedTuple):
    """The model of the latent values: a regression, plus residuals of correlation `root` squared.

    `whitening` is the inverse of `root`, and `flips` describes the dependence between rows.
    """

    observations: Observations
    center: bool
    flips: SignFlips
    root: np.ndarray
    whitening: np.ndarray

    def draw_latent_values(
        self, intervals: LatentIntervals, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the fitted values and the residuals of one draw, in residual standard units."""
        latent = intervals.start
        if np.any(intervals.lower < intervals.upper):
            for _ in range(_SWEEP_COUNT):
                latent = self._run_sweep(latent, intervals, rng)
        fitted, scale = self._regress_columns(latent)
        return fitted / scale, (latent - fitted) / scale

    def _regress_columns(self, latent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the fitted values, and each column's residual standard deviation."""
        regressors = self.observations.regressors
        residuals = compute_residuals(latent, regressors, self.center, self.observations.weights)
        return regressors @ residuals.coefficients, residuals.scale

    def _run_sweep(
        self, latent: np.ndarray, intervals: LatentIntervals, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw what the rows share, and then each column's unknown values given the others."""
        fitted, scale = self._regress_columns(latent)
        whitened = (latent - fitted) / scale @ self.whitening
        shared = self.flips.draw_shared_component(whitened, rng)
        means = fitted + shared.values @ self.root * scale
        noise = (latent - means) / scale
        # Ties are of Gaussian values, but a missing value has the tails of the rest of its row.
        is_missing = np.isnan(self.observations.values)
        row_scales = _draw_row_scales(whitened - shared.values, rng)
        precision = compute_gram_matrix(self.whitening)
        lower = (intervals.lower - means) / scale
        upper = (intervals.upper - means) / scale
        is_unknown = intervals.lower < intervals.upper
        for j in np.flatnonzero(is_unknown.any(axis=0)):
            rows = np.flatnonzero(is_unknown[:, j])
            centers = noise[rows, j] - (noise @ precision[j])[rows] / precision[j, j]
            spreads = np.where(is_missing[rows, j], row_scales[rows], 1)
            spreads *= np.sqrt(shared.noise_variance / precision[j, j])
            noise[rows, j] = centers + spreads * draw_truncated_normals(
                (lower[rows, j] - centers) / spreads, (upper[rows, j] - centers) / spreads, rng
            )
        return means + noise * scale


def _draw_row_scales(whitened: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw each row's scale from its posterior, under a log-normal prior of mean square 1."""
    n, p = whitened.shape
    log_variances = np.log(np.mean(whitened**2, axis=1) + _TINY)
    gaussian_variance = polygamma(1, p / 2)
    gain = 1 - gaussian_variance / max(log_variances.var(), gaussian_variance)
    deviations = gain * (log_variances - log_variances.mean())
    variances = np.exp(deviations + np.sqrt(gain * gaussian_variance) * rng.standard_normal(n))
    return np.sqrt(variances / variances.mean())
