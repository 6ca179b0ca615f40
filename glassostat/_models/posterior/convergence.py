"""Rank-normalised split R-hat and bulk effective sample size (Vehtari et al. 2021).

Draws have shape (quantity_count, chain_count, draw_count). A constant quantity has an R-hat of 1,
and the full sample size.
"""

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import ndtri

from ..._covariance.ranks import compute_ranks
from ..._network.draws import Draws
from .estimate import Convergence, ConvergenceLimits

_ENTRY_BATCH_SIZE = 2**18  # bounds the memory of the Fourier transforms
# A pair is monitored if this fraction of the draws has it. R-hat of a rarer one is mostly noise.
_MIN_MONITORED_INCLUSION = 0.1


def assess_convergence(
    draws: Draws, p: int, chain_count: int, limits: ConvergenceLimits
) -> Convergence | None:
    """Monitor the number of edges, the strengths, and the partial correlations of likely pairs.

    Returns None as soon as one of them misses the `limits`.
    """
    is_monitored = draws.compute_inclusion() >= _MIN_MONITORED_INCLUSION
    edge_counts = np.diff(draws.weights.indptr)
    strengths = abs(draws.weights) @ draws.build_incidence_matrix(p)
    columns = hstack(
        [csr_array(edge_counts[:, None]), strengths, draws.weights[:, is_monitored]], "csc"
    )
    batch_size = max(_ENTRY_BATCH_SIZE // len(edge_counts), 1)
    results = []
    for start in range(0, columns.shape[1], batch_size):
        batch = columns[:, start : start + batch_size].T.toarray()
        results.append(compute_convergence(batch.reshape(len(batch), chain_count, -1)))
        if limits.is_exceeded_by(*results[-1]):
            return None
    return Convergence(draws.keys[is_monitored], *np.hstack(results))


def compute_convergence(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each quantity's R-hat, the larger of the bulk's and the tails', and its bulk ESS."""
    half_count = draws.shape[2] // 2
    rhats = np.ones(len(draws))
    sample_sizes = np.full(len(draws), 2.0 * half_count * draws.shape[1])
    halves = np.concatenate([draws[..., :half_count], draws[..., -half_count:]], axis=1)
    indices = np.flatnonzero(np.ptp(halves, axis=(1, 2)) > 0)
    if len(indices):
        halves = halves[indices]
        scores = _normalize_ranks(halves)
        deviations = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
        rhats[indices] = np.fmax(_compute_rhat(scores), _compute_rhat(_normalize_ranks(deviations)))
        sample_sizes[indices] = _compute_sample_size(scores)
    return rhats, sample_sizes


def _normalize_ranks(draws: np.ndarray) -> np.ndarray:
    """Replace the pooled draws of each quantity by Blom's normal scores."""
    ranks = compute_ranks(draws.reshape(len(draws), -1).T).T
    size = ranks.shape[1]
    # Average ranks are multiples of one half, so a table of quantiles covers them.
    quantiles = ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))
    return quantiles[(2 * ranks).astype(int) - 2].reshape(draws.shape)


def _compute_variances(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean variance within the chains, and the estimate of the total variance."""
    draw_count = draws.shape[2]
    within = draws.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (draw_count - 1) / draw_count + draws.mean(axis=2).var(axis=1, ddof=1)


def _compute_rhat(draws: np.ndarray) -> np.ndarray:
    within, total = _compute_variances(draws)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(total / within)


def _compute_sample_size(draws: np.ndarray) -> np.ndarray:
    """Sum the autocorrelations over Geyer's initial monotone sequence."""
    from scipy import fft

    _, chain_count, draw_count = draws.shape
    length = fft.next_fast_len(2 * draw_count, real=True)
    spectra = fft.rfft(draws - draws.mean(axis=2, keepdims=True), length)
    power = (spectra.real**2 + spectra.imag**2).mean(axis=1)
    autocovariances = fft.irfft(power, length)[:, :draw_count] / draw_count
    within, total = _compute_variances(draws)
    correlations = 1 - (within[:, None] - autocovariances) / np.maximum(total, 1e-300)[:, None]
    correlations[:, 0] = 1

    pair_count = max((draw_count - 1) // 2, 1)
    even_lags = correlations[:, : 2 * pair_count : 2]
    pair_sums = even_lags + correlations[:, 1 : 2 * pair_count : 2]
    is_included = np.logical_and.accumulate(pair_sums > 0, axis=1)
    is_included[:, -1] = False
    time = 2 * np.sum(np.minimum.accumulate(pair_sums, axis=1), axis=1, where=is_included) - 1
    # The first excluded even lag reduces the variance of the estimate for antithetic chains.
    time += np.maximum(even_lags[np.arange(len(draws)), is_included.sum(axis=1)], 0)
    size = chain_count * draw_count
    return size / np.maximum(time, 1 / np.log10(size))
