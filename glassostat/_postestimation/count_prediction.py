"""A fit of the count model applied to rows. Each row's effect is inferred from its own values."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._covariance.count_transform import CountTransform
from .._covariance.counts.cells import compute_sites
from .._covariance.counts.reads import require_abundances
from .._covariance.counts.rows import compute_cavities
from .._linalg.guarded import invert_matrix
from .._models.gaussian.state import FitState
from .._utils.memory import require_matrix_memory
from .prediction import RowPredictor


class CountPredictor:
    """The counterpart of `RowPredictor` for counts and compositions."""

    def __init__(self, rows: RowPredictor, transform: CountTransform) -> None:
        self.observations = rows.observations
        self._labels = rows.labels
        self._names = rows.state.names
        values = rows.observations.values
        require_abundances(values, self._names)
        require_matrix_memory(len(self._names), 64, "Applying the count model to rows")
        margins = rows.state.estimator_input.margins
        precision = rows.state.estimate.solution.compute_observed_precision()
        precision /= np.outer(margins.scale, margins.scale)

        self._read_sizes = transform.compute_read_sizes(values)
        self._reads = values / self._read_sizes
        means = rows.observations.regressors @ margins.coefficients
        has_reads = (values > 0).any(axis=1) & ~np.isnan(means[:, 0])
        # A row without reads gets the median composition, at the mean total.
        self._means = np.log(transform.invert(means) / self._read_sizes)
        self._variances = np.tile(invert_matrix(precision).diagonal(), (len(values), 1))
        self._log_probabilities = np.full(len(values), np.nan)
        self._means[has_reads], self._variances[has_reads], self._log_probabilities[has_reads] = (
            compute_cavities(self._reads[has_reads], means[has_reads], precision)
        )
        self._reads[~has_reads] = np.nan

    def impute_missing(self) -> pd.DataFrame:
        """Replace the missing values by their fitted values."""
        values = self.observations.values
        return self._label_rows(np.where(np.isnan(values), self.compute_fitted_values(), values))

    def compute_fitted_values(self) -> pd.DataFrame:
        """Return the median of each value's rate, given the other values of its row."""
        return self._label_rows(np.exp(self._means) * self._read_sizes)

    def compute_standard_deviations(self) -> pd.DataFrame:
        """Return half the range of the log rate's mean ± one deviation, with the sampling noise."""
        rates = np.exp(self._means)
        deviations = np.sqrt((rates * np.sinh(np.sqrt(self._variances))) ** 2 + rates)
        is_missing = np.isnan(self.observations.values)
        return self._label_rows(np.where(is_missing, deviations * self._read_sizes, 0))

    def compute_standardized_residuals(self) -> pd.DataFrame:
        """Return each site's residual given the rest of its row, over its standard deviation."""
        values, precisions = compute_sites(self._reads, self._means, self._variances)
        residuals = (values - self._means) / np.sqrt(self._variances + 1 / precisions.clip(1e-300))
        return self._label_rows(np.where(np.isnan(self._reads), np.nan, residuals))

    def compute_log_likelihoods(self) -> pd.Series:
        """Return each row's log probability given its total, or for fractions, its log density."""
        free_counts = np.sum(self._reads >= 0, axis=1) - 1
        scores = self._log_probabilities - free_counts * np.log(self._read_sizes[:, 0])
        return pd.Series(scores, self._labels, name="score")

    def _label_rows(self, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values, self._labels, self._names)


def build_predictor(
    state: FitState, new_rows: Any, covariates: Any
) -> RowPredictor | CountPredictor:
    """Read `new_rows`, or take the fitted rows, and return the predictor for the fit's method."""
    rows = RowPredictor.from_data(state, new_rows, covariates)
    transform = state.estimator_input.margins.transform
    return CountPredictor(rows, transform) if isinstance(transform, CountTransform) else rows
