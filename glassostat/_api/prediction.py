"""The methods of a fit that take or return rows."""

from typing import Any

import pandas as pd

from .._models.gaussian.state import FitState
from .._postestimation.count_prediction import build_predictor
from .._postestimation.prediction import sample_rows
from .._utils.validation import require_count


class PredictionMixin:
    """Scores, predictions and draws. A rank method works through the fitted columns' margins."""

    state: FitState

    def score_samples(self, new_rows: Any = None, *, covariates: Any = None) -> pd.Series:
        """Return each row's log density in the data's units, over its observed values.

        With a rank method, it is that of a Gaussian copula with the columns' fitted distributions.
        For counts, it is the log probability given the row's total.
        A model made from a matrix takes the mean to be zero.

        Parameters
        ----------
        new_rows
            A table with the model's columns, and its covariates. By default, the fitted rows.
        covariates
            The new rows' covariates, if the model's came as a table of their own.
        """
        return build_predictor(self.state, new_rows, covariates).compute_log_likelihoods()

    def score(self, new_rows: Any, *, covariates: Any = None) -> float:
        """Return the mean of `score_samples`."""
        scores = self.score_samples(new_rows, covariates=covariates)
        if scores.isna().all():
            raise ValueError("There are no rows to score.")
        return float(scores.mean())

    def predict(
        self, new_rows: Any = None, *, covariates: Any = None, return_std: bool = False
    ) -> pd.DataFrame | tuple[pd.DataFrame, pd.DataFrame]:
        """Return the rows, with each missing value replaced by its conditional mean.

        A rank or polychoric method gives the median, which for a rating scale is a valid level.

        Parameters
        ----------
        new_rows, covariates
            As for `score_samples`.
        return_std
            Also return the conditional standard deviations, with 0 for the observed values.
        """
        predictor = build_predictor(self.state, new_rows, covariates)
        return (
            (predictor.impute_missing(), predictor.compute_standard_deviations())
            if return_std
            else predictor.impute_missing()
        )

    def fitted(self, new_rows: Any = None, *, covariates: Any = None) -> pd.DataFrame:
        """Return what `predict` would give for each value, if it were missing."""
        return build_predictor(self.state, new_rows, covariates).compute_fitted_values()

    def residuals(
        self, new_rows: Any = None, *, covariates: Any = None, standardize: bool = False
    ) -> pd.DataFrame:
        """Return the values minus their `fitted` ones.

        Parameters
        ----------
        new_rows, covariates
            As for `score_samples`.
        standardize
            Divide each residual by its standard deviation given the row's other observed values,
            so that columns are comparable whatever their units. With a rank or polychoric method,
            both are on the scale of the normal scores.
        """
        predictor = build_predictor(self.state, new_rows, covariates)
        if standardize:
            return predictor.compute_standardized_residuals()
        return predictor.observations.values - predictor.compute_fitted_values()

    def sample(self, n: int, seed: Any = None, *, covariates: Any = None) -> pd.DataFrame:
        """Draw independent rows from the fitted distribution.

        Parameters
        ----------
        n
            The number of rows.
        seed
            A seed or a NumPy generator. By default each call draws new rows.
        covariates
            A table with those of each row. By default they are held at their means.
        """
        return sample_rows(self.state, require_count("n", n), seed, covariates)
