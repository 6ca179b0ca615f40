"""How observations arise from Gaussian rows. Each model turns a draw of Θ into a scatter matrix.

A model holds one chain's latent values. Arrays with a value for each cell have shape (p, n).
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ..._covariance.latent_intervals import LatentIntervals, compute_thresholds
from ..._covariance.ordinal import MAX_ORDINAL_LEVELS, encode_categories, find_levels
from ..._kernels.latent_draws import CellBounds, LatentRows, draw_bounded_values
from ..._kernels.precision_moves import GaussianLikelihood, PrecisionState
from ..._linalg.guarded import (
    compute_cholesky,
    compute_gram_matrix,
    invert_matrix,
)

# Gamma priors of a diagonal entry of Θ, as (shape, rate). The first is nearly scale-free.
_OBSERVED_DIAGONAL_PRIOR = (0.5, 1e-4)
# Categories and counts cannot exclude a residual variance of 0, so this one has to.
LATENT_DIAGONAL_PRIOR = (1.0, 0.05)
# A binary variable's scale is not identified, so this one only keeps it near 1.
_BINARY_DIAGONAL_PRIOR = (2.0, 2.0)

TAIL_DF_RANGE = (1.0, 200.0)  # of the log-uniform prior on a t distribution's degrees of freedom
_INITIAL_TAIL_DF = 8.0
_TAIL_DF_STEP = 5.0  # of the random walk on their logarithm, times √n


class DiagonalPrior(NamedTuple):
    """The Gamma prior of each diagonal entry of Θ; shapes (p,)."""

    shapes: np.ndarray
    rates: np.ndarray

    @classmethod
    def from_constants(cls, p: int, shape: float, rate: float) -> DiagonalPrior:
        """Give all p variables the same prior."""
        return cls(np.full(p, shape), np.full(p, rate))


class RowDesign(NamedTuple):
    """The rows' `regressors`, shape (q, n) and of full rank, and their `weights`, of mean 1.

    The likelihood is raised to the power 1 / `inflation`. `nobs` is the effective sample size.
    """

    regressors: np.ndarray
    weights: np.ndarray
    inflation: float
    nobs: float


class ObservationModel(ABC):
    """The part of the sampler that depends on the kind of data.

    Attributes
    ----------
    name
        The model's name in a summary.
    nobs, inflation
        The effective sample size, and the reciprocal of the likelihood's power.
    units
        The factor from the fit's correlation scale to the sampler's, for each variable.
    has_unit_variances
        Whether the fit's matrices are those of a latent correlation.
    identifies_common_factor
        Whether the likelihood depends on a component that all variables share.
    cell_count, latent_cell_count
        The values that `draw_likelihood` visits, and those that it draws.
    latent_cell_cost
        The approximate nanoseconds of one such draw.
    """

    name: str
    has_unit_variances = False
    identifies_common_factor = True
    cell_count = 0
    latent_cell_count = 0
    latent_cell_cost = 25

    def __init__(self, p: int, nobs: float, inflation: float) -> None:
        self.nobs = nobs
        self.inflation = inflation
        self.units = np.ones(p)
        self.diagonal_prior = DiagonalPrior.from_constants(p, *_OBSERVED_DIAGONAL_PRIOR)

    def convert_start(self, theta: np.ndarray) -> np.ndarray:
        """Return a fit's Θ on the sampler's scale."""
        return theta

    def bound_diagonal(self) -> None:
        """Keep the residual variances away from 0, where a singular S has unbounded likelihood."""
        rates = self.diagonal_prior.rates
        np.maximum(rates, LATENT_DIAGONAL_PRIOR[1], out=rates)

    def compute_scales(self, covariance: np.ndarray) -> np.ndarray:
        """Return each variable's divisor that gives a draw the scale of the fit's matrices."""
        return np.sqrt(covariance.diagonal()) if self.has_unit_variances else self.units

    @abstractmethod
    def draw_likelihood(
        self, state: PrecisionState, rng: np.random.Generator
    ) -> GaussianLikelihood:
        """Draw the latent values given Θ, and return the likelihood of Θ given those."""


class ScatterModel(ObservationModel):
    """Gaussian rows of which nothing is latent, so that their scatter matrix is sufficient."""

    name = "Gaussian"

    def __init__(self, likelihood: GaussianLikelihood, inflation: float = 1.0) -> None:
        super().__init__(len(likelihood.scatter), likelihood.df, inflation)
        self._likelihood = likelihood

    def draw_likelihood(
        self, state: PrecisionState, rng: np.random.Generator
    ) -> GaussianLikelihood:
        return self._likelihood


class LatentRowModel(ObservationModel):
    """Latent Gaussian rows, whose means are a regression with a flat prior on its coefficients."""

    def __init__(self, start: np.ndarray, design: RowDesign) -> None:
        p, n = start.shape
        super().__init__(p, design.nobs, design.inflation)
        self.cell_count = p * n
        self.design = design
        self.rows = LatentRows(np.array(start, order="C"), np.zeros((p, n)), np.ones(n))
        self._regress_residuals()

    @abstractmethod
    def draw_latent_values(self, state: PrecisionState, rng: np.random.Generator) -> None:
        """Overwrite `rows` with a draw given Θ and the means."""

    def draw_likelihood(
        self, state: PrecisionState, rng: np.random.Generator
    ) -> GaussianLikelihood:
        """Integrate the coefficients out of the likelihood, so that they do not slow Θ down."""
        self._draw_means(state, rng)
        self.draw_latent_values(state, rng)
        scatter = self._regress_residuals()
        q, n = self.design.regressors.shape
        return GaussianLikelihood(scatter / self.design.inflation, (n - q) / self.design.inflation)

    def _regress_residuals(self) -> np.ndarray:
        """Return the weighted scatter matrix about the regression, and keep that for the means."""
        root_weights = np.sqrt(self.design.weights * self.rows.row_precisions)
        regressors = self.design.regressors * root_weights
        residuals = self.rows.residuals * root_weights
        self._whitening = invert_matrix(compute_cholesky(compute_gram_matrix(regressors.T)))
        self._projections = self._whitening @ (regressors @ residuals.T)
        return compute_gram_matrix(residuals.T) - compute_gram_matrix(self._projections)

    def _draw_means(self, state: PrecisionState, rng: np.random.Generator) -> None:
        noise = rng.standard_normal(self._projections.shape) @ compute_cholesky(state.covariance).T
        coefficient_changes = (self._projections + noise).T @ self._whitening
        changes = np.dot(coefficient_changes, self.design.regressors)
        self.rows.residuals[...] -= changes
        self.rows.means[...] += changes


class BoundedRowModel(LatentRowModel):
    """Gaussian rows whose values are known, missing, or known to lie in an interval."""

    name = "Gaussian"

    def __init__(self, intervals: LatentIntervals, design: RowDesign) -> None:
        super().__init__(intervals.start.T, design)
        p, n = self.rows.residuals.shape
        self.bounds = CellBounds(
            lower=np.array(intervals.lower.T, order="C"),
            upper=np.array(intervals.upper.T, order="C"),
            codes=np.full((p, n), -1, np.int8),
            thresholds=np.zeros((p, MAX_ORDINAL_LEVELS + 1)),
            level_counts=np.zeros(p, np.int64),
        )
        is_latent = intervals.lower < intervals.upper
        self.latent_cell_count = int(is_latent.sum())
        self._latent_variables = np.flatnonzero(is_latent.any(axis=0))

    def draw_latent_values(self, state: PrecisionState, rng: np.random.Generator) -> None:
        draw_bounded_values(
            self.rows, self.bounds, state.theta, self._latent_variables, self.design.weights, rng
        )


class CopulaModel(BoundedRowModel):
    """Increasing functions of Gaussian rows. The thresholds of an ordinal variable are sampled.

    `values`, shape (n, p), are the observations that the `intervals` were derived from.
    """

    name = "Gaussian copula"

    def __init__(self, values: np.ndarray, intervals: LatentIntervals, design: RowDesign) -> None:
        super().__init__(intervals, design)
        for j, column in enumerate(values.T):
            level_count = len(find_levels(column))
            has_ties = level_count < np.count_nonzero(~np.isnan(column))
            if has_ties:
                self._set_diagonal_prior(j, level_count)
            if has_ties and level_count <= MAX_ORDINAL_LEVELS:
                self._set_levels(j, encode_categories(column, MAX_ORDINAL_LEVELS))

    def _set_diagonal_prior(self, j: int, level_count: int) -> None:
        if level_count > MAX_ORDINAL_LEVELS:
            return
        shape, rate = LATENT_DIAGONAL_PRIOR
        if level_count == 2:
            shape, rate = _BINARY_DIAGONAL_PRIOR
            shape += len(self.design.regressors) / 2  # offsets the coefficients' flat prior
        self.diagonal_prior.shapes[j] = shape
        self.diagonal_prior.rates[j] = rate

    def _set_levels(self, j: int, codes: np.ndarray) -> None:
        """Make every level of variable j an interval, even if only one row has it."""
        rows = np.flatnonzero(codes >= 0)
        thresholds = compute_thresholds(codes[rows], self.design.weights[rows])
        self.bounds.codes[j] = codes
        self.bounds.level_counts[j] = len(thresholds) - 1
        self.bounds.thresholds[j, : len(thresholds)] = thresholds
        self.bounds.lower[j, rows] = thresholds[codes[rows]]
        self.bounds.upper[j, rows] = thresholds[codes[rows] + 1]


class StudentModel(BoundedRowModel):
    """Gaussian rows, each with its own Gamma-distributed precision: a multivariate t."""

    name = "Student's t"
    tail_df = _INITIAL_TAIL_DF

    def draw_latent_values(self, state: PrecisionState, rng: np.random.Generator) -> None:
        super().draw_latent_values(state, rng)
        residuals = self.rows.residuals
        distances = np.einsum("ji,ji->i", state.theta @ residuals, residuals)
        self._draw_tail_df(distances, rng)
        gammas = rng.standard_gamma((self.tail_df + len(residuals)) / 2, len(distances))
        self.rows.row_precisions[...] = 2 * gammas / (self.tail_df + distances)
        self._draw_common_scale(state, rng)

    def compute_scales(self, covariance: np.ndarray) -> np.ndarray:
        """Give the scatter the fit's overall scale, since the t's variance may be infinite."""
        if self.has_unit_variances:
            return super().compute_scales(covariance)
        return np.full(len(covariance), np.exp(np.log(covariance.diagonal()).mean() / 2))

    def _draw_tail_df(self, distances: np.ndarray, rng: np.random.Generator) -> None:
        """Take a random-walk step, with the rows' precisions integrated out."""
        p, n = self.rows.residuals.shape

        def compute_log_likelihood(df: float) -> float:
            constant = math.lgamma((df + p) / 2) - math.lgamma(df / 2) - p / 2 * math.log(df)
            return n * constant - (df + p) / 2 * float(
                self.design.weights @ np.log1p(distances / df)
            )

        proposal = self.tail_df * math.exp(_TAIL_DF_STEP / math.sqrt(n) * rng.standard_normal())
        if TAIL_DF_RANGE[0] < proposal < TAIL_DF_RANGE[1]:
            log_ratio = compute_log_likelihood(proposal) - compute_log_likelihood(self.tail_df)
            if log_ratio > -rng.standard_exponential():
                self.tail_df = proposal

    def _draw_common_scale(self, state: PrecisionState, rng: np.random.Generator) -> None:
        """Multiply the rows' precisions by a factor, and divide Θ by it. The likelihood stays."""
        shapes, rates = self.diagonal_prior
        precisions = self.rows.row_precisions
        shape = len(precisions) * self.tail_df / 2
        factor = 2 * rng.standard_gamma(shape) / (self.tail_df * (self.design.weights @ precisions))
        log_ratio = -shapes.sum() * math.log(factor)
        log_ratio -= rates @ state.theta.diagonal() * (1 / factor - 1)
        if log_ratio > -rng.standard_exponential():
            precisions *= factor
            state.theta[...] /= factor
            state.covariance[...] *= factor
