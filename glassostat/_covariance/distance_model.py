"""The distribution of the rows' Mahalanobis distances: a Student t's, with some outlying rows.

A row's `ratio` is its squared distance per variable. Under a t with ν degrees of freedom, that is a
multiple of an F(k, ν) variable, where k is the distance's own degrees of freedom.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, digamma, expit, polygamma

_MAX_DF = 1e6  # stands for Gaussian rows
_EM_STEP_COUNT = 6  # outliers that are well separated are classified after two or three
_INITIAL_OUTLIER_FRACTION = 0.05
_MAX_OUTLIER_FRACTION = 0.25
# An outlier's log ratio is beyond this many standard deviations, where Gaussian rows are rare. The
# excess is exponential, with the tail of a Cauchy's.
_OUTLIER_BOUNDARY = 2.5
_OUTLIER_MEAN_LOG_RATIO = 2.0
_MIN_LOG_RATIO = -8.0  # relative to the median; limits the influence of a row at the centre
_NORMAL_INTERQUARTILE_RANGE = 1.349


class DistanceModel(NamedTuple):
    """The fitted distribution, with each row's probability of not being an outlier."""

    df: float
    log_scale: float
    inlier_probabilities: np.ndarray
    log_likelihood: float


class RowDistances(NamedTuple):
    """Each row's log ratio, its degrees of freedom k, and its weight. All have shape (n,)."""

    log_ratios: np.ndarray
    dimensions: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_ratios(
        cls, ratios: np.ndarray, dimensions: np.ndarray, weights: np.ndarray
    ) -> RowDistances:
        """Take logarithms, relative to which a row at the centre is not extreme."""
        log_ratios = np.log(ratios + 1e-300)
        log_ratios = np.maximum(log_ratios, np.median(log_ratios) + _MIN_LOG_RATIO)
        return cls(log_ratios, dimensions, weights / weights.mean())

    def fit_model(self) -> DistanceModel:
        """Fit the t, and add the outliers if they pass the Bayesian information criterion."""
        n = len(self.weights)
        model = self.fit_student_t()
        mixture = self._fit_mixture()
        if mixture.log_likelihood > model.log_likelihood + self._get_design_effect() * np.log(n):
            return mixture
        return model

    def fit_student_t(self) -> DistanceModel:
        """Fit the t to all rows."""
        df, log_scale = self._match_moments(self.weights)
        log_likelihood = self.weights @ self._compute_log_densities(df, log_scale)
        return DistanceModel(df, log_scale, np.ones(len(self.weights)), log_likelihood)

    def compute_deviance(self, model: DistanceModel) -> float:
        """Return twice the log likelihood ratio of `model` to Gaussian rows."""
        log_scale = np.log(np.average(np.exp(self.log_ratios), weights=self.weights))
        gaussian = self.weights @ self._compute_log_densities(_MAX_DF, log_scale)
        return 2 * (model.log_likelihood - gaussian) / self._get_design_effect()

    def compute_row_precisions(self, model: DistanceModel) -> np.ndarray:
        """Return each row's expected precision relative to a typical row. An outlier has 0."""
        squared_distances = self.dimensions * np.exp(self.log_ratios - model.log_scale)
        precisions = (model.df + self.dimensions) / (model.df + squared_distances)
        return model.inlier_probabilities * precisions

    def compute_variance_factor(self, model: DistanceModel, p: int) -> float:
        """Return the factor by which the precisions' dependence on S amplifies its errors.

        It follows from the derivative of the estimating equation, and is 1 + 2 / (ν + p) for a t.
        """
        ratios = np.exp(self.log_ratios - model.log_scale)
        squared_distances = self.dimensions * ratios
        t_slopes = -squared_distances / (model.df + squared_distances)
        density_slopes = (self.dimensions + (self.dimensions + model.df) * t_slopes) / 2
        log_odds_slopes = density_slopes + 1 / _OUTLIER_MEAN_LOG_RATIO
        slopes = t_slopes + (1 - model.inlier_probabilities) * log_odds_slopes
        weights = self.weights * self.compute_row_precisions(model) * ratios
        return float(1 / np.clip(1 + 2 * np.average(slopes, weights=weights) / (p + 2), 0.5, 1))

    def _get_design_effect(self) -> float:
        return float(np.mean(self.weights**2))

    def _match_moments(
        self, weights: np.ndarray, variance: float | None = None
    ) -> tuple[float, float]:
        """Return the `df` and `log_scale` that give the log ratios their mean and variance."""
        weights = weights / weights.sum()
        half_dimension = 1 / (weights @ (2 / self.dimensions))
        mean = weights @ self.log_ratios
        if variance is None:
            variance = weights @ (self.log_ratios - mean) ** 2
        excess_variance = max(variance - polygamma(1, half_dimension), 2 / _MAX_DF)
        df = 2 / excess_variance + 1  # inverts the trigamma function at df / 2
        mean_log_f = digamma(half_dimension) - digamma(df / 2) + np.log(df / 2 / half_dimension)
        return float(df), float(mean - mean_log_f)

    def _compute_log_densities(self, df: float, log_scale: float) -> np.ndarray:
        log_odds = self.log_ratios - log_scale + np.log(self.dimensions / df)
        # Without missing values all rows have the same constant, which is slow to evaluate.
        dimensions = self.dimensions if np.ptp(self.dimensions) else self.dimensions[0]
        kernel = dimensions * log_odds - (dimensions + df) * np.log1p(np.exp(log_odds))
        return kernel / 2 - betaln(dimensions / 2, df / 2)

    def _fit_mixture(self) -> DistanceModel:
        """Run EM from the t that the quartiles give."""
        lower, median, upper = np.quantile(self.log_ratios, (0.25, 0.5, 0.75))
        spread = (upper - lower) / _NORMAL_INTERQUARTILE_RANGE
        boundary = median + _OUTLIER_BOUNDARY * spread
        is_inlier = self.log_ratios <= boundary
        df, log_scale = self._match_moments(self.weights * is_inlier, spread**2)
        excesses = (self.log_ratios - boundary) / _OUTLIER_MEAN_LOG_RATIO
        outlier_densities = np.where(excesses > 0, -excesses, -np.inf)
        outlier_densities -= np.log(_OUTLIER_MEAN_LOG_RATIO)
        fraction = _INITIAL_OUTLIER_FRACTION
        for _ in range(_EM_STEP_COUNT):
            inlier_terms = np.log1p(-fraction) + self._compute_log_densities(df, log_scale)
            outlier_terms = np.log(fraction) + outlier_densities
            probabilities = expit(inlier_terms - outlier_terms)
            fraction = 1 - self.weights @ probabilities / len(probabilities)
            fraction = min(max(fraction, 1e-12), _MAX_OUTLIER_FRACTION)
            df, log_scale = self._match_moments(self.weights * probabilities)
        log_likelihood = self.weights @ np.logaddexp(inlier_terms, outlier_terms)
        return DistanceModel(df, log_scale, probabilities, log_likelihood)
