"""Samples from the count model, with the depths, covariates and missing values of the data."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from .._covariance.counts.reads import convert_to_reads
from .._covariance.options import ModelOptions
from .._data.observations import Observations
from .._models.estimator_input import EstimatorInput
from .._utils.text import format_argument

_MAX_DEPTH = 2**53  # larger counts are not exact in double precision


class CountSampler(NamedTuple):
    """Draws multinomial rows of these `depths`, whose log abundances are `means` + E · `root`."""

    observations: Observations
    options: ModelOptions
    depths: np.ndarray
    means: np.ndarray
    root: np.ndarray

    @classmethod
    def from_input(
        cls, estimator_input: EstimatorInput, correlation_root: np.ndarray, purpose: str
    ) -> CountSampler:
        """Build the sampler for the correlation matrix that is `correlation_root` squared."""
        observations = estimator_input.require_observations(purpose)
        if estimator_input.is_series or observations.design.clusters is not None:
            raise ValueError(
                f"{purpose} with {format_argument('method', 'counts')} requires independent rows, "
                "but these are clustered or a series. Use inference, which allows for that."
            )
        margins = estimator_input.margins
        depths = np.nansum(convert_to_reads(observations.values), axis=1)
        return cls(
            observations=observations,
            options=estimator_input.options,
            depths=np.rint(np.minimum(depths, _MAX_DEPTH)).astype(np.int64),
            means=observations.regressors @ margins.coefficients,
            root=correlation_root * margins.scale,
        )

    def draw_input(self, rng: np.random.Generator) -> EstimatorInput:
        """Draw one sample, and estimate its covariance."""
        is_missing = np.isnan(self.observations.values)
        log_abundances = self.means + rng.standard_normal(self.means.shape) @ self.root
        proportions = softmax(np.where(is_missing, -np.inf, log_abundances), axis=1)
        counts = np.where(is_missing, np.nan, rng.multinomial(self.depths, proportions))
        observations = self.observations._replace(values=counts)
        return EstimatorInput.from_observations(observations, self.options)
