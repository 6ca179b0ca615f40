"""How a study samples a population: dependence, tails, weights, margins, missing values and order.

No property changes the population that the matching options estimate.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import signal
from scipy.special import expit, ndtr, ndtri

_BURN_IN_LENGTH = 200  # discarded, so that a filtered series is stationary
_IMPULSE_RESPONSE_LENGTH = 2000  # long enough for every filter's response to decay
_FMRI_BAND_PASS_FILTER = signal.butter(2, [0.01, 0.1], "bandpass", fs=0.5)
_FLOOR_THRESHOLDS = (0.5, 1.2, 1.8)
_LOG_SCALE_SD = 0.5  # of the clustered volatility

SERIAL_STRUCTURES = ("autoregressive", "moving average", "band-passed", "drift")
ORDINAL_MARGINS = ("ordinal", "floor", "binary")
OUTLIER_METHODS = {"outlying rows": "student_t", "outlying cells": "cellwise"}


class Sample(NamedTuple):
    """The rows of a study, and the `GraphicalModel` options that describe them."""

    values: np.ndarray
    options: dict


@dataclass(frozen=True)
class Study:
    """The properties of a sample. The defaults give independent, complete, Gaussian rows.

    Attributes
    ----------
    dependence, dependence_level
        "clusters", "seasonal" or one of `SERIAL_STRUCTURES`. The level is the largest intraclass
        correlation or autoregressive coefficient. It also sets the length of a moving average, and
        a drift has 0.6 times that fraction of the variance.
    cluster_size, period
        The mean number of rows in a cluster, and the number in a season.
    tails, tail_df
        "t" with `tail_df` degrees of freedom, "volatility", "outlying rows" or "outlying cells".
    weights, log_weight_sd
        "log-normal" and unrelated to the values, or "informative": inverse sampling probabilities.
    margins
        "skewed", "censored", "mixed" or one of `ORDINAL_MARGINS`.
    missing, missing_fraction
        "completely at random", "at random" given the first column, or "one column".
    order
        "by column" or "by total", for independent rows that were sorted.
    """

    dependence: str | None = None
    dependence_level: float = 0.5
    cluster_size: int = 10
    period: int = 12
    tails: str | None = None
    tail_df: float = 5
    weights: str | None = None
    log_weight_sd: float = 1
    margins: str | None = None
    method: str = "pearson"
    missing: str | None = None
    missing_fraction: float = 0.2
    order: str | None = None

    @property
    def is_modelled(self):
        """Whether the method is consistent for the population of the study."""
        if self.tails in OUTLIER_METHODS:
            return self.method == OUTLIER_METHODS[self.tails] and self.margins is None
        if self.method in ("pearson", "student_t"):
            return self.margins is None
        if self.method == "copula":
            return self.tails is None
        if self.margins in ("censored", "mixed"):
            return False
        return self.missing != "at random" and (self.tails is None or self.method == "kendall")

    @property
    def is_slow(self):
        """Whether the covariance estimate costs more than one cross-product."""
        return self.missing is not None or self.method not in ("pearson", "nonparanormal")

    def draw_sample(self, covariance, n, rng, mean=0):
        """Draw n rows. `mean` is added to the latent variables, before their margins are set."""
        p = len(covariance)
        options = {"method": self.method}
        if self.dependence == "clusters":
            options["clusters"] = _draw_cluster_codes(n, self.cluster_size, rng)
        noise = self._draw_noise((n, p), options.get("clusters"), rng)
        if self.weights == "informative":
            noise[:, 0], options["weights"] = _oversample_positive_values(noise[:, 0])
        elif self.weights == "log-normal":
            options["weights"] = np.exp(self.log_weight_sd * rng.standard_normal(n))

        values = self._add_tails(noise @ np.linalg.cholesky(covariance).T, rng)
        is_missing = self._draw_missing_mask(values, rng)
        values = self._apply_margins(values + mean)
        values[is_missing] = np.nan
        if self.order is None:
            return Sample(values, options)
        sort_keys = values[:, 0] if self.order == "by column" else np.nansum(values, axis=1)
        row_indices = np.argsort(sort_keys, kind="stable")
        for name in options.keys() - {"method"}:
            options[name] = options[name][row_indices]
        return Sample(values[row_indices], options)

    def _draw_noise(self, shape, cluster_codes, rng):
        """Draw independent columns of unit variance, which are unequally dependent along rows."""
        n, p = shape
        if self.dependence is None:
            return rng.standard_normal(shape)
        if self.dependence == "band-passed":
            return draw_filtered_noise(*_FMRI_BAND_PASS_FILTER, shape, rng)
        if self.dependence == "seasonal":
            denominator = np.r_[1, np.zeros(self.period - 1), -self.dependence_level]
            return draw_filtered_noise([1], denominator, shape, rng)
        if self.dependence == "moving average":
            return draw_filtered_noise(np.ones(2 + int(4 * self.dependence_level)), [1], shape, rng)
        levels = self.dependence_level * np.linspace(1, 0.5, p)
        if self.dependence == "autoregressive":
            return np.hstack([draw_filtered_noise([1], [1, -a], (n, 1), rng) for a in levels])
        if self.dependence == "clusters":
            common = rng.standard_normal((cluster_codes.max() + 1, p))[cluster_codes]
        else:  # random walks, whose variance about their mean is 1 on average
            levels *= 0.6
            common = rng.standard_normal(shape).cumsum(axis=0) / np.sqrt(n / 6)
            common -= common.mean(axis=0)
        return np.sqrt(levels) * common + np.sqrt(1 - levels) * rng.standard_normal(shape)

    def _add_tails(self, values, rng):
        n = len(values)
        if self.tails == "t":
            return values * np.sqrt((self.tail_df - 2) / rng.chisquare(self.tail_df, (n, 1)))
        if self.tails == "volatility":
            log_scale = _LOG_SCALE_SD * draw_filtered_noise([1], [1, -0.9], (n, 1), rng)
            return values * np.exp(log_scale - _LOG_SCALE_SD**2)
        if self.tails is not None:
            mask_shape = (n, 1) if self.tails == "outlying rows" else values.shape
            is_outlier = rng.random(mask_shape) < 0.02
            return np.where(is_outlier, 5 * rng.standard_normal(values.shape), values)
        return values

    def _draw_missing_mask(self, values, rng):
        probabilities = np.zeros(values.shape)
        if self.missing == "completely at random":
            probabilities[:] = self.missing_fraction
        elif self.missing == "at random":
            probabilities[:, 1::2] = 2 * self.missing_fraction * expit(2 * values[:, :1])
        elif self.missing == "one column":
            probabilities[:, -1] = 2.5 * self.missing_fraction
        else:
            return probabilities > 0
        return rng.random(values.shape) < probabilities

    def _apply_margins(self, values):
        if self.margins == "skewed":
            return np.exp(values)
        if self.margins == "censored":
            return np.maximum(values, 0)
        if self.margins is not None:
            for j, column in enumerate(values.T):
                is_continuous = self.margins == "mixed" and j % 2
                thresholds = _list_thresholds(self.margins, j)
                values[:, j] = np.exp(column) if is_continuous else thresholds.searchsorted(column)
        return values


def _list_thresholds(margins, column_index):
    """Return an item's thresholds, which depend on its index so that every sample has the same."""
    if margins == "floor":
        return np.array(_FLOOR_THRESHOLDS)
    shift = 0.3 * (column_index % 4) - 0.2
    level_count = 2 if margins == "binary" else 3 + column_index % 5
    return shift + ndtri(np.arange(1, level_count) / level_count)


def _draw_cluster_codes(n, cluster_size, rng):
    """Draw clusters of unequal sizes."""
    cluster_count = max(n // cluster_size, 2)
    probabilities = rng.dirichlet(np.full(cluster_count, 5))
    return np.sort(rng.choice(cluster_count, n, p=probabilities))


def _oversample_positive_values(column):
    """Return a standard normal column as a biased survey samples it, and its survey weights.

    Positive values are four times as likely. The map is monotone, so dependence is retained.
    """
    probabilities = ndtr(column)
    is_positive = probabilities > 0.2
    quantiles = np.where(is_positive, 0.5 + (probabilities - 0.2) / 1.6, probabilities / 0.4)
    return ndtri(quantiles), np.where(is_positive, 1.0, 4.0)


def draw_filtered_noise(numerator, denominator, shape, rng):
    """Draw columns of white noise, filter them in time, and scale them to unit variance."""
    impulse = np.eye(1, _IMPULSE_RESPONSE_LENGTH)[0]
    gain = np.linalg.norm(signal.lfilter(numerator, denominator, impulse))
    n, p = shape
    white_noise = rng.standard_normal((n + _BURN_IN_LENGTH, p))
    return signal.lfilter(numerator, denominator, white_noise, axis=0)[_BURN_IN_LENGTH:] / gain
