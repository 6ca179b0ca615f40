"""Repeated measures of many subjects, with one network within subjects and another between them."""

from typing import NamedTuple

import numpy as np


class Panel(NamedTuple):
    """Rows in time order, shape (n, p), and each row's subject."""

    values: np.ndarray
    subjects: np.ndarray


def draw_lag_matrix(within, autocorrelation, rng):
    """Return A, for a stationary y_t = A·y_(t−1) + e that has the covariance `within`.

    Its eigenvalues are from half of `autocorrelation` to all of it. It has cross-lagged effects.
    """
    p = len(within)
    rotation, _ = np.linalg.qr(rng.standard_normal((p, p)))
    mixing = np.linalg.cholesky(within) @ rotation
    return mixing * rng.uniform(0.5, 1, p) * autocorrelation @ np.linalg.inv(mixing)


def draw_panel(within, between, sizes, rng, lag_matrix=None):
    """Draw subjects with these numbers of rows. `between` may be singular, or zero."""
    p = len(within)
    sizes = np.asarray(sizes)
    lag_matrix = np.zeros((p, p)) if lag_matrix is None else lag_matrix
    innovation_root = np.linalg.cholesky(within - lag_matrix @ within @ lag_matrix.T)
    series = rng.standard_normal((len(sizes), sizes.max(), p))
    series[:, 0] = series[:, 0] @ np.linalg.cholesky(within).T
    series[:, 1:] = series[:, 1:] @ innovation_root.T
    for t in range(1, sizes.max()):
        series[:, t] += series[:, t - 1] @ lag_matrix.T
    series += rng.multivariate_normal(np.zeros(p), between, len(sizes))[:, None]
    is_observed = np.arange(sizes.max()) < sizes[:, None]
    return Panel(series[is_observed], np.repeat(np.arange(len(sizes)), sizes))
