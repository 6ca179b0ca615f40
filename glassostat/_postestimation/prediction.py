"""A fit applied to rows: imputation, fitted values, likelihoods and sampling."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln

from .._covariance.interval_sites import TiedValues
from .._covariance.latent_intervals import LatentIntervals
from .._covariance.methods import Feature
from .._covariance.pearson import Tails
from .._covariance.transforms import NormalScoreTransform
from .._data.new_rows import read_new_covariates, read_new_rows
from .._data.observations import Observations
from .._data.regressors import Regressors
from .._models.gaussian.state import FitState
from .conditional import ConditionalDistribution, draw_gaussian_rows
from .likelihood import LOG_2PI

_LEVEL_REMEDY = "A row varies at both levels, and this fit describes one. Use a pooled fit."


class RowPredictor(NamedTuple):
    """A fit's `state`, and labelled `observations` that are coded as its own were."""

    state: FitState
    observations: Observations
    labels: pd.Index

    @classmethod
    def from_data(cls, state: FitState, new_rows: Any, covariates: Any) -> RowPredictor:
        """Read `new_rows`; if that is None, take the fitted rows."""
        state.estimator_input.options.require_pooled("Predicting or scoring rows", _LEVEL_REMEDY)
        if new_rows is not None:
            return cls(state, *read_new_rows(new_rows, state.names, state.table, covariates))
        observations = state.estimator_input.require_observations("A call without new rows")
        labels = pd.Index(observations.design.row_indices)
        if state.table:
            labels = state.table.row_labels.labels[labels]
        return cls(state, observations, labels)

    def impute_missing(self) -> pd.DataFrame:
        """Replace the missing values by their conditional means."""
        values = self.observations.values
        means = self._to_data_units(self._evaluate_batches(lambda batch: batch.imputed_scores))
        return _label_rows(self.state, np.where(np.isnan(values), means, values), self.labels)

    def compute_standard_deviations(self) -> pd.DataFrame:
        """Return half the distance, in the data's units, between the mean ± one deviation."""
        means, deviations = self._evaluate_batches(
            lambda batch: np.array([batch.imputed_scores, batch.compute_standard_deviations()]),
            axis=1,
        )
        lower = self._to_data_units(means - deviations)
        upper = self._to_data_units(means + deviations)
        half_widths = np.where(np.isnan(self.observations.values), (upper - lower) / 2, 0)
        return pd.DataFrame(half_widths, self.labels, self.state.names)

    def compute_fitted_values(self) -> pd.DataFrame:
        """Return each value's mean given the other values of its row."""
        scores = self._evaluate_batches(ConditionalDistribution.compute_fitted_values)
        return pd.DataFrame(self._to_data_units(scores), self.labels, self.state.names)

    def compute_standardized_residuals(self) -> pd.DataFrame:
        """Return each score's residual given the rest of its row, over its standard deviation."""
        residuals = self._evaluate_batches(
            ConditionalDistribution.compute_standardized_residuals, clip_outliers=False
        )
        return pd.DataFrame(residuals[:, : len(self.state.names)], self.labels, self.state.names)

    def compute_log_likelihoods(self) -> pd.Series:
        """Return each row's log density over its observed values; NaN if it has none."""
        estimator_input = self.state.estimator_input
        if Feature.DENSITY not in estimator_input.options.method.supports:
            raise ValueError("Ordinal rows have no Gaussian density. Compare penalties with CV.")
        values = self.observations.values
        regressors = self.observations.regressors
        is_observed = ~np.isnan(values + regressors @ np.ones((regressors.shape[1], 1)))
        if estimator_input.options.method.has_interval_likelihood:
            log_densities, is_exact = self._compute_interval_log_likelihoods(is_observed)
        else:
            log_densities = self._compute_score_log_densities(is_observed)
            is_exact = is_observed
        margins = estimator_input.margins
        values = values - margins.compute_offsets(regressors)
        log_jacobians = margins.transform.compute_log_jacobian(values) - np.log(margins.scale)
        log_densities += np.broadcast_to(log_jacobians, values.shape).sum(axis=1, where=is_exact)
        scores = np.where(is_observed.any(axis=1), log_densities, np.nan)
        return pd.Series(scores, self.labels, name="score")

    def _compute_interval_log_likelihoods(
        self, is_observed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return log likelihoods in which a point mass has a probability, and the other values."""
        margins = self.state.estimator_input.margins
        assert isinstance(margins.transform, NormalScoreTransform)
        values, regressors, _ = self.observations
        lower, upper = (
            (scores - regressors @ margins.coefficients) / margins.scale
            for scores in margins.transform.find_score_intervals(values)
        )
        lower[~is_observed] = -np.inf
        upper[~is_observed] = np.inf
        precision = self.state.estimate.solution.compute_observed_precision()
        ties = TiedValues(LatentIntervals(lower, upper, lower))
        return ties.compute_log_likelihoods(precision), lower == upper

    def _compute_score_log_densities(self, is_observed: np.ndarray) -> np.ndarray:
        # The marginal density is the joint one at the conditional mean, over the conditional one.
        distances, missing_logdets = self._evaluate_batches(
            lambda batch: np.array([batch.compute_squared_distances(), batch.missing_logdets]),
            axis=1,
            clip_outliers=False,
        )
        _, logdet = self.state.estimate.solution.build_augmented_precision()
        log_densities = _compute_radial_log_densities(
            distances, is_observed.sum(axis=1), self.state.estimator_input.covariance.tails
        )
        return log_densities + (logdet - missing_logdets) / 2

    def _evaluate_batches(
        self,
        evaluate: Callable[[ConditionalDistribution], np.ndarray],
        axis: int = 0,
        *,
        clip_outliers: bool = True,
    ) -> np.ndarray:
        """Concatenate `evaluate` over batches of rows. Hidden factors are missing columns."""
        solution = self.state.estimate.solution
        margins = self.state.estimator_input.margins
        scores = margins.standardize_rows(self.observations, clip_outliers=clip_outliers)
        scores = np.pad(scores, ((0, 0), (0, solution.n_hidden)), constant_values=np.nan)
        theta, _ = solution.build_augmented_precision()
        batches = ConditionalDistribution.iter_batches(theta, scores)
        return np.concatenate([evaluate(batch) for batch in batches], axis)

    def _to_data_units(self, scores: np.ndarray) -> np.ndarray:
        margins = self.state.estimator_input.margins
        return margins.restore_rows(
            scores[:, : len(self.state.names)], self.observations.regressors
        )


def _compute_radial_log_densities(
    squared_distances: np.ndarray, dimensions: np.ndarray, tails: Tails | None
) -> np.ndarray:
    """Return the log density of a spherical Gaussian or t, at distances under its covariance."""
    if tails is None:
        return -(squared_distances + dimensions * LOG_2PI) / 2
    distances = squared_distances / tails.scatter_ratio
    log_densities = _compute_t_log_densities(distances, dimensions, tails.df)
    if tails.outlier_fraction:  # the outliers' distances were modelled with a Cauchy's tail
        log_densities = np.logaddexp(
            np.log1p(-tails.outlier_fraction) + log_densities,
            np.log(tails.outlier_fraction) + _compute_t_log_densities(distances, dimensions, 1),
        )
    return log_densities - dimensions * np.log(tails.scatter_ratio) / 2


def _compute_t_log_densities(
    squared_distances: np.ndarray, dimensions: np.ndarray, df: float
) -> np.ndarray:
    constants = gammaln((df + dimensions) / 2) - gammaln(df / 2)
    constants -= dimensions * np.log(np.pi * df) / 2
    return constants - (df + dimensions) / 2 * np.log1p(squared_distances / df)


def sample_rows(state: FitState, n: int, seed: Any, covariates: Any) -> pd.DataFrame:
    """Draw n rows at the given `covariates`, or else at their means."""
    state.estimator_input.options.require_pooled("Sampling rows", _LEVEL_REMEDY)
    margins = state.estimator_input.margins
    regressors: Regressors = margins.mean_regressors
    if covariates is not None:
        regressors = read_new_covariates(covariates, n, state.table)
    theta, _ = state.estimate.solution.build_augmented_precision()
    rng = np.random.default_rng(seed)
    scores = draw_gaussian_rows(theta, n, rng)
    tails = state.estimator_input.covariance.tails
    if tails:
        scores *= np.sqrt(tails.scatter_ratio * tails.df / rng.chisquare(tails.df, (n, 1)))
    values = margins.draw_rows(scores[:, : len(state.names)], regressors, rng)
    return _label_rows(state, values, pd.RangeIndex(n))


def _label_rows(state: FitState, values: np.ndarray, labels: pd.Index) -> pd.DataFrame:
    """Build a table. A latent method keeps integer codes, so ordered columns are restored."""
    table = pd.DataFrame(values, labels, state.names)
    if state.table and state.estimator_input.options.method.is_latent:
        for name, levels in state.table.levels.items():
            category_codes = table[name].clip(1, len(levels)).fillna(0).astype(int) - 1
            table[name] = pd.Categorical.from_codes(category_codes, levels, ordered=True)
        for name, levels in (state.table.binary_levels or {}).items():
            table[name] = pd.Categorical.from_codes(table[name].fillna(-1).astype(int), levels)
    return table
