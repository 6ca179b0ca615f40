"""The observation model of counts."""

from __future__ import annotations

import math

import numpy as np

from ..._kernels.latent_draws import draw_log_rates
from ..._kernels.precision_moves import PrecisionState
from .observation_models import LATENT_DIAGONAL_PRIOR, DiagonalPrior, LatentRowModel, RowDesign

# The Beta prior on the probability of an excess zero. Small counts cannot identify it, so the
# prior's mode is 0.
DROPOUT_PSEUDO_COUNTS = (0.5, 10.0)
# The row effects can absorb one variable, whose variance is then 0. A larger shape of the Gamma
# prior on θ_jj favours that mode, in proportion to θ_jj to the power of the shape.
_DIAGONAL_SHAPE = 0.05
_SCALE_STEP = 2.0  # of the random walk on the log scale of a count variable, times √n
_PSEUDO_COUNT = 0.5  # added to the counts, for the initial log rates


class CountModel(LatentRowModel):
    """Poisson `counts`, shape (n, p), whose log rates are Gaussian rows plus an effect of each row.

    The effects have a flat prior. Any count may be a dropout: recorded as 0, whatever its rate.
    """

    name = "Poisson log-normal"
    identifies_common_factor = False  # the row effects absorb it
    latent_cell_cost = 50

    def __init__(self, counts: np.ndarray, units: np.ndarray, design: RowDesign) -> None:
        self._counts = np.array(counts.T, float, order="C")
        self._zero_indices = np.flatnonzero(self._counts == 0)
        self._observed_count = np.count_nonzero(~np.isnan(self._counts))
        self._dropout_probability = DROPOUT_PSEUDO_COUNTS[0] / sum(DROPOUT_PSEUDO_COUNTS)
        log_counts = np.log(self._counts + _PSEUDO_COUNT)
        log_counts = np.where(np.isnan(log_counts), np.nanmean(log_counts, 1)[:, None], log_counts)
        self._row_effects = log_counts.mean(axis=0)
        super().__init__(log_counts - self._row_effects, design)
        self.units = units
        self.latent_cell_count = self.cell_count
        # Larger counts resolve a smaller residual variance, so the prior has to allow that.
        rates = LATENT_DIAGONAL_PRIOR[1] / np.maximum(np.nanmean(self._counts, axis=1), 1)
        self.diagonal_prior = DiagonalPrior(np.full(len(rates), _DIAGONAL_SHAPE), rates)

    def convert_start(self, theta: np.ndarray) -> np.ndarray:
        """Also raise any variance that the fit put at 0, where the prior has no mass."""
        units = np.maximum(self.units, np.sqrt(self.diagonal_prior.rates))
        return theta / np.outer(units, units)

    def draw_latent_values(self, state: PrecisionState, rng: np.random.Generator) -> None:
        # The log rates stay fixed while each row's effect moves along the vector of ones.
        row_sums = state.theta.sum(axis=0)
        precision = row_sums.sum()
        changes = row_sums @ self.rows.residuals / precision
        changes += rng.standard_normal(len(changes)) / math.sqrt(precision)
        self._row_effects += changes
        self.rows.residuals[...] -= changes
        self._draw_dropouts(rng)
        draw_log_rates(self.rows, self._counts, self._row_effects, state.theta, rng)
        self._draw_scales(state, rng)

    def _draw_dropouts(self, rng: np.random.Generator) -> None:
        """Draw which zeros are dropouts, which then count as missing, and their probability."""
        log_rates = self.rows.residuals + self.rows.means + self._row_effects
        zero_probabilities = np.exp(-np.exp(log_rates.take(self._zero_indices)))
        odds = self._dropout_probability / (1 - self._dropout_probability)
        is_dropout = rng.random(len(zero_probabilities)) * (odds + zero_probabilities) < odds
        self._counts.put(self._zero_indices, np.where(is_dropout, np.nan, 0))
        cell_counts = np.array([is_dropout.sum(), self._observed_count - is_dropout.sum()])
        self._dropout_probability = rng.beta(*(cell_counts + DROPOUT_PSEUDO_COUNTS))

    def _draw_scales(self, state: PrecisionState, rng: np.random.Generator) -> None:
        """Rescale each variable's residuals together with Θ, by a random-walk step.

        Small counts say little about their latent values, so their variance would mix slowly.
        """
        residuals = self.rows.residuals
        p, n = residuals.shape
        factors = np.exp(_SCALE_STEP / math.sqrt(n) * rng.standard_normal(p))
        changes = residuals * (factors - 1)[:, None]
        rates = np.exp(residuals + self.rows.means + self._row_effects)
        gains = self._counts * changes - rates * np.expm1(changes)
        log_ratios = np.where(np.isnan(self._counts), 0, gains) @ self.design.weights
        log_ratios -= 2 * self.diagonal_prior.shapes * np.log(factors)
        log_ratios -= self.diagonal_prior.rates * state.theta.diagonal() * (factors**-2 - 1)
        factors = np.where(log_ratios > -rng.standard_exponential(p), factors, 1)
        residuals *= factors[:, None]
        state.theta[...] /= np.outer(factors, factors)
        state.covariance[...] *= np.outer(factors, factors)
