"""Sequencing counts whose log abundances have a known graph."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp

_MEAN_SPREAD = 1.5  # the standard deviation of the columns' mean log abundances
_DEVIATION_RANGE = (0.7, 1.5)


def draw_deviations(p: int, rng: np.random.Generator) -> np.ndarray:
    """Draw each column's standard deviation of log abundance."""
    return rng.uniform(*_DEVIATION_RANGE, p)


def draw_counts(
    latent: np.ndarray,
    rng: np.random.Generator,
    *,
    deviations: np.ndarray | None = None,
    zero_fraction: float = 0.3,
    log_depth_std: float = 0.7,
    dispersion: float = 0.0,
    dropout: float = 0.0,
) -> np.ndarray:
    """Draw multinomial counts from `latent`, whose (n, p) values are scaled by `deviations`.

    The median depth is the one at which `zero_fraction` of the counts are expected to be 0. Two
    options depart from the Poisson log-normal model: `dispersion` is the variance of a gamma factor
    on each abundance, and `dropout` is the largest probability with which a column's is set to 0.
    """
    n, p = latent.shape
    means = rng.normal(0, _MEAN_SPREAD, p)
    log_abundances = means + latent * (
        draw_deviations(p, rng) if deviations is None else deviations
    )
    if dispersion:
        log_abundances += np.log(rng.gamma(1 / dispersion, dispersion, (n, p)))
    proportions = np.exp(log_abundances - logsumexp(log_abundances, axis=1, keepdims=True))
    relative_depths = rng.lognormal(0, log_depth_std, n)
    rates = proportions * relative_depths[:, None]
    log_depth = brentq(lambda x: np.exp(-rates * np.exp(x)).mean() - zero_fraction, -10, 40)
    depths = np.ceil(np.exp(log_depth) * relative_depths).astype(np.int64)
    counts = rng.multinomial(depths, proportions)
    return counts * (rng.random((n, p)) >= rng.uniform(0, dropout, p))
