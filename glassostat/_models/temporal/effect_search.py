"""Select the lagged effects by their posterior odds, under the default rule's fitted prior.

Autoregressions and effects between variables each have their own prior and false discovery rate.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..._kernels.pair_tests import COUNT_BINS
from ..._linalg.guarded import compute_gram_matrix, invert_matrix
from ..._utils.memory import require_memory
from ..gaussian.default_rule.edge_prior import EdgePrior, compute_fdr_threshold
from ..gaussian.default_rule.regressions import PairTests
from .effects import mark_autoregressions
from .lagged_rows import LaggedRows

_ROUND_COUNT = 2  # of estimating the innovations' precision, and searching under it
_MAX_TOGGLE_COUNT = 4  # of one effect in a round; ends any cycle, with the effect as it began
_START_Z = 2  # the initial prior takes effects with larger statistics as present
# The bin that marks a lag above 1. The prior on its log odds ratio then has a deviation of 2.
_LATER_LAG_BIN = 6
_GAUSSIAN_FACTOR_VARIANCE = 4  # of mean(x²·e²) / (mean(x²) · mean(e²)), times the row count
_MIN_SCHUR_FRACTION = 1e-10  # of an effect's information; less is collinearity


class Selection(NamedTuple):
    """The `coefficients`, 0 unless selected, and each effect's posterior probability."""

    coefficients: np.ndarray
    probabilities: np.ndarray | None


class EffectPrior:
    """The priors of both kinds of effect, which each call fits again from their last values."""

    def __init__(self, shape: tuple[int, ...], nobs: float, fdr: float) -> None:
        is_autoregression = mark_autoregressions(shape)
        self._masks = [mask for mask in (is_autoregression, ~is_autoregression) if mask.any()]
        self._priors: dict[int, EdgePrior] = {}
        self._nobs = nobs
        self._fdr = fdr
        # Only the first of the prior's three features is used.
        is_later_lag = np.indices(shape)[0] >= shape[1]
        self._class_codes = is_later_lag * _LATER_LAG_BIN * COUNT_BINS**2

    def compute_margins(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each effect's log odds less the threshold for selection, and its probability."""
        margins = np.empty(z.shape)
        probabilities = np.empty(z.shape)
        for index, mask in enumerate(self._masks):
            tests = PairTests(z[mask], self._class_codes[mask])
            prior = self._priors.get(index) or EdgePrior.from_density(
                np.sum(np.abs(tests.z) > _START_Z), len(tests.z), self._nobs
            )
            prior = prior.run_em(tests, np.bincount(tests.class_codes, minlength=COUNT_BINS**3))
            self._priors[index] = prior
            log_odds = prior.compute_log_odds(tests, self._fdr)
            margins[mask] = log_odds - compute_fdr_threshold(log_odds, self._fdr)
            probabilities[mask] = expit(log_odds)
        return margins, probabilities


class SeriesRegression:
    """Generalised least squares for one series, whose Hessian is precision ⊗ XᵀX.

    Correlated innovations make each equation's errors predictable from the others', so an effect
    that the graph leaves out of one equation sharpens the estimates in all.
    """

    def __init__(
        self, rows: LaggedRows, estimate_precision: Callable[[np.ndarray, float], np.ndarray]
    ) -> None:
        self._rows = rows
        self._estimate_precision = estimate_precision
        self._gram = compute_gram_matrix(rows.predictors)
        self._products = rows.predictors.T @ rows.outcomes
        self._precision = np.eye(rows.outcomes.shape[1])

    def fit_graph(self, is_selected: np.ndarray) -> np.ndarray:
        """Return the coefficients of a given graph."""
        if is_selected.all():  # every equation has the same predictors, so no weight matters
            return invert_matrix(self._gram) @ self._products
        for _ in range(_ROUND_COUNT):
            self._update_precision(is_selected)
        return self._solve(is_selected)[0]

    def search_graph(self, fdr: float) -> Selection:
        """Add and remove effects, starting from the lag-1 autoregressions."""
        is_selected = np.eye(*self._products.shape) > 0
        prior = EffectPrior(is_selected.shape, self._rows.df.sum(), fdr)
        for _ in range(_ROUND_COUNT):
            residuals = self._update_precision(is_selected)
            variance_factors = self._compute_variance_factors(residuals)
            toggle_counts = np.zeros(is_selected.shape, int)
            while True:
                coefficients, z = self._test_effects(is_selected)
                margins, probabilities = prior.compute_margins(z / np.sqrt(variance_factors))
                gains = np.where(is_selected, -margins, margins)
                gains[toggle_counts >= _MAX_TOGGLE_COUNT] = 0
                is_toggled = _select_nonconflicting_moves(gains)
                if not is_toggled.any():
                    break
                is_selected ^= is_toggled
                toggle_counts += is_toggled
        return Selection(coefficients, probabilities)

    def _update_precision(self, is_selected: np.ndarray) -> np.ndarray:
        """Estimate the precision from the residuals of a graph, and return those."""
        residuals = self._rows.outcomes - self._rows.predictors @ self._solve(is_selected)[0]
        df = np.maximum(self._rows.df.sum() - is_selected.sum(axis=0), 1)
        covariance = compute_gram_matrix(residuals / np.sqrt(df))
        self._precision = self._estimate_precision(covariance, float(df.mean()))
        return residuals

    def _solve(self, is_selected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients, and the covariance of the selected ones."""
        sources, targets = np.nonzero(is_selected)
        byte_count = 32 * len(sources) * is_selected.size
        require_memory(byte_count, f"Fitting {len(sources):,} lagged effects", "Use fewer columns.")
        hessian = self._gram[np.ix_(sources, sources)] * self._precision[np.ix_(targets, targets)]
        covariance = invert_matrix(hessian)
        coefficients = np.zeros(is_selected.shape)
        coefficients[is_selected] = covariance @ (self._products @ self._precision)[is_selected]
        return coefficients, covariance

    def _test_effects(self, is_selected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients, and each effect's z statistic given all other selected ones."""
        coefficients, covariance = self._solve(is_selected)
        sources, targets = np.nonzero(is_selected)
        coupling = self._gram[sources, :, None] * self._precision[targets, None, :]
        coupling = coupling.reshape(len(sources), is_selected.size)
        explained = np.einsum("ij,ij->j", coupling, covariance @ coupling).reshape(
            is_selected.shape
        )
        information = np.outer(self._gram.diagonal(), self._precision.diagonal())
        remaining = np.maximum(information - explained, _MIN_SCHUR_FRACTION * information)
        z = (self._products - self._gram @ coefficients) @ self._precision / np.sqrt(remaining)
        z[is_selected] = coefficients[is_selected] / np.sqrt(covariance.diagonal())
        return coefficients, z

    def _compute_variance_factors(self, residuals: np.ndarray) -> np.ndarray:
        """Return each score's variance over the Gaussian one, and at least 1.

        It is large where an innovation's variance depends on the predictor, as at a scale's floor,
        and where two outliers happen to follow one another.
        """
        squares = (residuals @ self._precision) ** 2
        variances = (self._rows.predictors**2).T @ squares
        factors = variances / np.outer(self._gram.diagonal(), self._precision.diagonal())
        # The factors are shrunk together, by the fraction of their variance that is only chance.
        chance_variance = _GAUSSIAN_FACTOR_VARIANCE / len(residuals)
        shrinkage = chance_variance / max(factors.var(), chance_variance)
        return np.maximum(factors + shrinkage * (factors.mean() - factors), 1)


def _select_nonconflicting_moves(gains: np.ndarray) -> np.ndarray:
    """Mark the positive gains that are the largest of both their source and their target."""
    largest = np.maximum(gains.max(axis=0), gains.max(axis=1, keepdims=True))
    return (gains > 0) & (gains == largest)
