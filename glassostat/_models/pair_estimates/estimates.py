"""The estimates of some pairs, and the tests and intervals that follow from them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

_MAX_HALF_WIDTH = 15  # on a log scale; wider intervals would lose their precision to rounding


class PairEstimates(NamedTuple):
    """The partial correlation tanh(z) of each pair, and Θ_ij = −sinh(z) · exp(log_scale).

    exp(log_scale) is the root of the determinant of the pair's 2×2 block of Θ, in the units of the
    data. For elliptical rows, its error is uncorrelated with that of z and neither variance depends
    on z. If i = j, exp(log_scale) is Θ_ii and z is 0.

    The standard errors have `df` degrees of freedom, and are infinite for a pair that cannot be
    estimated. `error_correlation` is between z and `log_scale`.
    """

    pairs: np.ndarray
    fisher_z: np.ndarray
    fisher_z_std_error: np.ndarray
    log_scale: np.ndarray
    log_scale_std_error: np.ndarray
    error_correlation: np.ndarray
    df: np.ndarray

    @classmethod
    def from_unidentified(cls, pairs: np.ndarray) -> PairEstimates:
        """Return estimates of 0 with infinite standard errors."""
        zeros = np.zeros(pairs.shape[1])
        return cls(pairs, zeros, zeros + np.inf, zeros, zeros + np.inf, zeros, zeros + np.inf)

    @property
    def is_estimable(self) -> np.ndarray:
        """Whether each pair has finite standard errors."""
        return np.isfinite(self.log_scale_std_error)

    def mask_unestimable_pairs(self, is_estimable: np.ndarray) -> PairEstimates:
        """Return the estimates with every other pair as in `from_unidentified`."""
        placeholders = self.from_unidentified(self.pairs)
        columns = zip(self[1:], placeholders[1:], strict=True)
        return PairEstimates(self.pairs, *(np.where(is_estimable, *both) for both in columns))

    def add_scale_variance(self, variance: float) -> PairEstimates:
        """Return the estimates with a further, independent error of `log_scale`."""
        std_error = self.log_scale_std_error
        correlation = self.error_correlation / np.sqrt(1 + variance / (std_error**2 + 1e-300))
        return self._replace(
            log_scale_std_error=np.sqrt(std_error**2 + variance), error_correlation=correlation
        )

    def compute_pvalues(self) -> np.ndarray:
        """Test that each partial correlation is 0. Both kinds of interval invert this test."""
        return 2 * stdtr(self.df, -np.abs(self.fisher_z) / self.fisher_z_std_error)

    def compute_partial_limits(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the limits of the partial correlations, at the error probability `alpha`."""
        half_width = compute_critical_values(self.df, alpha) * self.fisher_z_std_error
        return np.tanh(self.fisher_z - half_width), np.tanh(self.fisher_z + half_width)

    def compute_entries(self) -> np.ndarray:
        """Return Θ_ij."""
        return 0 - np.sinh(self.fisher_z) * np.exp(self.log_scale)

    def compute_entry_std_errors(self) -> np.ndarray:
        """Return the standard errors of Θ_ij, by the delta method."""
        z_term = np.cosh(self.fisher_z) * self.fisher_z_std_error
        scale_term = np.sinh(self.fisher_z) * np.where(
            self.is_estimable, self.log_scale_std_error, 0
        )
        correlation = self.error_correlation
        variance = (z_term + correlation * scale_term) ** 2 + (1 - correlation**2) * scale_term**2
        return np.sqrt(variance) * np.exp(self.log_scale)

    def compute_entry_limits(self, alpha: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Return the limits of Θ_ij, at the error probability `alpha`.

        Off the diagonal they are Fieller's limits for the ratio of sinh(z) to exp(−log_scale), with
        each variance taken from that term's own limits (Donner and Zou's MOVER). So they exclude 0
        exactly if the partial correlation's do.
        """
        critical_values = compute_critical_values(self.df, alpha)
        z_margin = np.minimum(critical_values * self.fisher_z_std_error, _MAX_HALF_WIDTH)
        scale_margin = np.minimum(critical_values * self.log_scale_std_error, _MAX_HALF_WIDTH)
        lower = -self._compute_ratio_upper_limit(1, z_margin, scale_margin)
        upper = self._compute_ratio_upper_limit(-1, z_margin, scale_margin)
        is_diagonal = self.pairs[0] == self.pairs[1]
        lower = np.where(is_diagonal, np.exp(-scale_margin), lower) * np.exp(self.log_scale)
        upper = np.where(is_diagonal, np.exp(scale_margin), upper) * np.exp(self.log_scale)
        return np.where(self.is_estimable, lower, -np.inf), np.where(
            self.is_estimable, upper, np.inf
        )

    def _compute_ratio_upper_limit(
        self, sign: int, z_margin: np.ndarray, scale_margin: np.ndarray
    ) -> np.ndarray:
        """Return the upper limit of sinh(sign · z), divided by a denominator estimated as 1."""
        numerator = np.sinh(sign * self.fisher_z)
        numerator_limit = np.sinh(sign * self.fisher_z + z_margin)
        numerator_margin = numerator_limit - numerator
        is_positive = numerator_limit > 0
        denominator_margin = np.abs(np.expm1(np.where(is_positive, -scale_margin, scale_margin)))
        covariance = -sign * self.error_correlation * numerator_margin * denominator_margin
        # The limit is a root of a·x² − 2b·x + c. Each form below is free of cancellation.
        a = 1 - denominator_margin**2
        b = numerator - covariance
        c = numerator**2 - numerator_margin**2
        root = np.sqrt(np.maximum(b * b - a * c, 0))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(is_positive & (b > 0), (b + root) / a, c / (b - root))


def compute_critical_values(df: np.ndarray, alpha: np.ndarray | float) -> np.ndarray:
    """Return the two-sided t quantiles. They are slow, so each distinct one is computed once."""
    alphas = np.broadcast_to(alpha, df.shape)
    critical_values = np.empty(df.shape)
    for distinct_alpha in np.unique(alpha):
        has_alpha = alphas == distinct_alpha
        distinct_df, df_indices = np.unique(df[has_alpha], return_inverse=True)
        critical_values[has_alpha] = -stdtrit(distinct_df, distinct_alpha / 2)[df_indices]
    return critical_values
