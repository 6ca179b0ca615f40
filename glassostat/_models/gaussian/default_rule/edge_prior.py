"""Posterior log odds that a pair is an edge, under a prior fitted to all pairs (empirical Bayes).

The z statistic is N(0, 1) for a non-edge. For an edge it is a mixture of N(mean, 1) over a fixed
grid of signed means. The prior probability of an edge is a logistic regression on log(1 + count)
of the pair's shared neighbours, larger degree and smaller degree. The data therefore determine
whether the prior favours clusters, hubs or positive edges.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from ...._kernels.edge_prior import (
    DENSITY_PSEUDO_COUNT,
    MIXTURE_MEANS,
    OddsModel,
    cap_group_log_odds,
    compute_edge_log_odds,
    fit_edge_prior,
)
from ...._kernels.pair_tests import COUNT_BINS
from .regressions import PairTests

_CLASS_SHAPE = (COUNT_BINS,) * 3

# The interval that each positive mean represents, bounded by the midpoints between the means.
_MEAN_INTERVAL_BOUNDS = np.r_[0, (MIXTURE_MEANS[:-1] + MIXTURE_MEANS[1:]) / 2, np.inf]

# Dirichlet prior on the mixture weights: 3 pseudo-observations of edges whose partial correlation
# is N(0, 0.3²). As n grows their mass moves to the large means, so that false edges vanish.
_MIXTURE_PSEUDO_COUNT = 3.0
_PARTIAL_CORRELATION_SCALE = 0.3
_MIXTURE_WEIGHT_OFFSET = 1e-9  # keeps every mixture weight positive

# A selected edge has a posterior probability of at least (1 − fdr)^7, which limits its local false
# discovery rate to about 7·fdr.
_MIN_PROBABILITY_EXPONENT = 7


class EdgePrior(NamedTuple):
    """The prior on whether a pair is an edge, and on the mean of its z statistic if it is.

    Attributes
    ----------
    coefficients
        The intercept and the three slopes of the prior log odds.
    mixture_weights, pseudo_counts
        The weight of each mixture mean, and its pseudo-count in the Dirichlet prior.
    """

    coefficients: np.ndarray
    mixture_weights: np.ndarray
    pseudo_counts: np.ndarray

    @classmethod
    def from_density(cls, n_edges: int, n_pairs: int, nobs: float) -> EdgePrior:
        """Return the initial prior, in which every pair has the odds of the graph's density."""
        density = (n_edges + DENSITY_PSEUDO_COUNT) / (n_pairs + 2 * DENSITY_PSEUDO_COUNT)
        z_scale = _PARTIAL_CORRELATION_SCALE * math.sqrt(nobs)
        cumulative = ndtr(_MEAN_INTERVAL_BOUNDS / z_scale)
        one_sided_weights = cumulative[1:] - cumulative[:-1] + _MIXTURE_WEIGHT_OFFSET
        mixture_weights = np.concatenate([one_sided_weights, one_sided_weights])
        return cls(
            coefficients=np.array([logit(density), 0.0, 0.0, 0.0]),
            mixture_weights=mixture_weights,
            pseudo_counts=_MIXTURE_PSEUDO_COUNT * mixture_weights,
        )

    def run_em(
        self, tests: PairTests, class_counts: np.ndarray, has_slope: np.ndarray | None = None
    ) -> EdgePrior:
        """Return the prior fitted by EM, starting from this one.

        `tests` covers the candidate pairs. `class_counts` has the number of pairs in each class,
        tested or not. An untested pair counts as censored. `has_slope` is a mask of the features
        that the prior may use.
        """
        (nonempty_codes,) = (class_counts > 0).nonzero()
        feature_codes = nonempty_codes
        if has_slope is not None:
            bins = np.unravel_index(nonempty_codes, _CLASS_SHAPE) * has_slope[:, None]
            feature_codes = np.ravel_multi_index(tuple(bins), _CLASS_SHAPE)
        coefficients = self.coefficients.copy()
        mixture_weights = self.mixture_weights.copy()
        fit_edge_prior(
            tests.z,
            nonempty_codes.searchsorted(tests.class_codes),
            feature_codes,
            class_counts[nonempty_codes].astype(float),
            self.pseudo_counts,
            coefficients,
            mixture_weights,
        )
        return EdgePrior(coefficients, mixture_weights, self.pseudo_counts)

    def build_odds_model(self, fdr: float) -> OddsModel:
        """Return the prior in the form that the kernels read."""
        return OddsModel(self.coefficients, self.mixture_weights, _compute_cap(fdr))

    def compute_log_odds(self, tests: PairTests, fdr: float) -> np.ndarray:
        """Return the posterior log odds that each tested pair is an edge."""
        log_odds = np.empty(len(tests.z))
        compute_edge_log_odds(self.build_odds_model(fdr), tests.z, tests.class_codes, log_odds)
        return log_odds


def cap_insignificant_log_odds(log_odds: np.ndarray, z: np.ndarray, fdr: float) -> np.ndarray:
    """Return `log_odds`, of shape (n_groups, len(z)), capped where `z` is insignificant."""
    capped = log_odds.copy()
    cap_group_log_odds(capped, z, _compute_cap(fdr))
    return capped


def compute_fdr_threshold(log_odds: np.ndarray, fdr: float) -> float:
    """Return the log odds above which the expected fraction of false edges is at most `fdr`.

    The threshold is midway between the last selected pair and the next, and at most
    logit(1 − fdr). It also has a minimum, since many near-certain edges would otherwise offset
    some that are almost certainly false.
    """
    negated = np.sort(-log_odds)
    selected_count = np.count_nonzero((expit(negated) - fdr).cumsum() <= 0)
    max_threshold = -float(logit(fdr))
    last_selected = -negated[selected_count - 1] if selected_count else math.inf
    first_unselected = -negated[selected_count] if selected_count < len(negated) else -math.inf
    midpoint = min(last_selected, max_threshold) / 2 + first_unselected / 2
    return float(min(max(midpoint, _compute_min_threshold(fdr)), max_threshold))


@lru_cache
def _compute_cap(fdr: float) -> tuple[float, float]:
    """Return the critical z of the one-sided test at level `fdr`, and the cap on log odds below it.

    The cap is under the minimum threshold. In a dense graph, the prior alone could otherwise select
    an edge.
    """
    return -float(ndtri(fdr)), _compute_min_threshold(fdr) - 1


def _compute_min_threshold(fdr: float) -> float:
    return float(logit((1 - fdr) ** _MIN_PROBABILITY_EXPONENT))
