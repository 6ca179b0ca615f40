"""Random sign flips that make columns uncorrelated, and retain the structure of the rows.

Both schemes take whitened residuals of shape (n, p). Each describes them by the norms of some
linear combinations of the rows, which determine the null distribution of their cross-products.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._data.observations import Observations

_SCALING_ITER = 5  # of scaling a series in frequency and in time
# The Gibbs sampler of the latent values mixes slowly if rows have less variance of their own.
_MIN_NOISE_FRACTION = 0.05
_MIN_NORM = 1e-9  # a smaller norm is rounding error


class SharedComponent(NamedTuple):
    """A draw of the `values` that dependent rows share, and the variance of the remainder."""

    values: np.ndarray
    noise_variance: float


class UnitFlips:
    """Flips the sign of each column in each independent unit: a row or a cluster."""

    def __init__(self, observations: Observations) -> None:
        n = len(observations.values)
        self._codes, self._unit_count = observations.design.label_units(np.arange(n))
        weights = np.ones(n) if observations.weights is None else observations.weights
        unit_weights = np.bincount(self._codes, weights)
        membership = (self._codes, np.arange(n))
        self._summation = csr_array((np.ones(n), membership))
        self._averaging = csr_array((weights / unit_weights[self._codes], membership))

    def compute_norms(self, residuals: np.ndarray) -> np.ndarray:
        """Return the norms of the rows, or of the clusters' means and the deviations from them."""
        return _compute_row_norms(self._split_rows(residuals))

    def flip_signs(
        self, residuals: np.ndarray, norms: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the `residuals` with random signs, and rescaled to these `norms`."""
        n, p = residuals.shape
        parts = _rescale_rows(self._split_rows(residuals), norms)
        rows = parts if self._unit_count == n else parts[:n] + parts[n:][self._codes]
        return rows * _draw_signs((self._unit_count, p), rng)[self._codes]

    def _split_rows(self, residuals: np.ndarray) -> np.ndarray:
        """Stack the deviations from the clusters' means on those means, if there are clusters."""
        if self._unit_count == len(residuals):
            return residuals
        means = self._averaging @ residuals
        return np.vstack([residuals - means[self._codes], means])

    def draw_shared_component(
        self, residuals: np.ndarray, rng: np.random.Generator
    ) -> SharedComponent:
        """Draw the clusters' random effects, given the residuals."""
        n, p = residuals.shape
        if self._unit_count == n:
            return SharedComponent(np.zeros((n, p)), 1.0)
        sizes = np.bincount(self._codes)[:, None]
        means = self._summation @ residuals / sizes
        variance = np.mean(residuals**2)
        noise_variance = np.sum((residuals - means[self._codes]) ** 2) / (n - len(sizes)) / p
        noise_variance = max(noise_variance, _MIN_NOISE_FRACTION * variance)
        effect_variance = max(variance - noise_variance, 0)
        effects = _draw_signal(means, effect_variance, noise_variance / sizes, rng)
        return SharedComponent(effects[self._codes], noise_variance)


class SpectralFlips:
    """Flips the sign of each cosine coefficient of each column of a series.

    The coefficients of a stationary series, or of a random walk, are nearly uncorrelated.
    """

    def compute_norms(self, residuals: np.ndarray) -> np.ndarray:
        """Return the norms of the rows, and then those of the coefficients at each frequency."""
        from scipy.fft import dct

        coefficients = dct(residuals - residuals.mean(axis=0), axis=0, norm="ortho")
        return _compute_row_norms(np.vstack([residuals, coefficients]))

    def flip_signs(
        self, residuals: np.ndarray, norms: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the series with random signs, and rescaled to about these `norms`.

        The flips alone would spread an outlying row, or a volatile period, over all rows.
        """
        from scipy.fft import dct, idct

        row_norms, frequency_norms = np.split(norms, 2)
        coefficients = dct(residuals, axis=0, norm="ortho") * _draw_signs(residuals.shape, rng)
        for _ in range(_SCALING_ITER):
            series = idct(_rescale_rows(coefficients, frequency_norms), axis=0, norm="ortho")
            series = _rescale_rows(series, row_norms)
            coefficients = dct(series, axis=0, norm="ortho")
        return series

    def draw_shared_component(
        self, residuals: np.ndarray, rng: np.random.Generator
    ) -> SharedComponent:
        """Draw the series less its white noise, given its spectrum in √n bands."""
        from scipy.fft import dct, idct

        coefficients = dct(residuals, axis=0, norm="ortho")
        band_codes = np.sqrt(np.maximum(np.arange(len(residuals)) - 1, 0)).astype(int)
        powers = np.mean(coefficients**2, axis=1)
        spectrum = (np.bincount(band_codes, powers) / np.bincount(band_codes))[band_codes, None]
        noise_variance = max(spectrum.min(), _MIN_NOISE_FRACTION * powers.mean())
        signal_variances = np.maximum(spectrum - noise_variance, 0)
        signal = _draw_signal(coefficients, signal_variances, noise_variance, rng)
        return SharedComponent(idct(signal, axis=0, norm="ortho"), noise_variance)


SignFlips = UnitFlips | SpectralFlips


def _draw_signs(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return 2 * rng.integers(2, size=shape, dtype=np.int8) - 1


def _compute_row_norms(matrix: np.ndarray) -> np.ndarray:
    return np.maximum(np.sqrt(np.einsum("ij,ij->i", matrix, matrix)), _MIN_NORM)


def _rescale_rows(matrix: np.ndarray, norms: np.ndarray) -> np.ndarray:
    return matrix * (norms / _compute_row_norms(matrix))[:, None]


def _draw_signal(
    values: np.ndarray,
    signal_variance: np.ndarray | float,
    noise_variance: np.ndarray | float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw a Gaussian signal from its posterior, given `values` that are it plus noise."""
    gain = signal_variance / (signal_variance + noise_variance)
    return gain * values + np.sqrt(gain * noise_variance) * rng.standard_normal(values.shape)
