"""What lagged coefficients imply: responses to an innovation, and the bias of centred rows.

Coefficients have shape (..., k, p): a row for each lagged source, and a column for each target.
"""

import numpy as np

from ..._data.timeline import MAX_GAP, Timeline
from ..._linalg.guarded import compute_general_eigenvalues

_RESPONSE_TOL = 1e-6  # on the standardised scale; later responses add nothing to a bias
_MAX_RADIUS = 0.999  # below 1 by more than the error of a repeated eigenvalue
_DOUBLING_COUNT = 7  # sums the responses of 128 steps, which is more than MAX_GAP


def build_companion_matrix(coefficients: np.ndarray) -> np.ndarray:
    """Return the matrix, shape (..., k, k), that takes a row's predictors to the next row's."""
    *batch_shape, k, p = coefficients.shape
    shift = np.broadcast_to(np.eye(k - p, k), (*batch_shape, k - p, k))
    return np.concatenate([coefficients.swapaxes(-1, -2), shift], axis=-2)


def compute_spectral_radius(coefficients: np.ndarray) -> float:
    """Return the factor by which the slowest deviation decays. A stationary series has under 1."""
    return float(np.abs(compute_general_eigenvalues(build_companion_matrix(coefficients))).max())


def limit_spectral_radius(coefficients: np.ndarray) -> np.ndarray:
    """Return stationary coefficients, by scaling all roots equally if the largest is too large."""
    k, p = coefficients.shape
    factor = _MAX_RADIUS / max(compute_spectral_radius(coefficients), _MAX_RADIUS)
    return coefficients * factor ** (1 + np.arange(k) // p)[:, None]


def sum_responses(coefficients: np.ndarray, gap_weights: np.ndarray) -> np.ndarray:
    """Return Σ_g gap_weights[..., g] · (the predictors' response g + 1 rows after an innovation).

    The leading axes of both arguments are broadcast, and the result has shape (..., k, p).
    """
    companion = build_companion_matrix(coefficients)
    response = np.eye(*coefficients.shape[-2:])
    total = np.zeros(np.broadcast_shapes(coefficients.shape, (*gap_weights.shape[:-1], 1, 1)))
    for weights in np.moveaxis(gap_weights, -1, 0):
        total += weights[..., None, None] * response
        response = companion @ response
        if np.abs(response).max() < _RESPONSE_TOL:
            break
    return total


def compute_autocovariances(
    coefficients: np.ndarray, covariance: np.ndarray, gap_count: int
) -> np.ndarray:
    """Return a stationary series' autocovariances at gaps from 0, shape (gap_count, p, p)."""
    k, p = coefficients.shape
    power = companion = build_companion_matrix(coefficients)
    state_covariance = np.pad(covariance, (0, k - p))
    for _ in range(_DOUBLING_COUNT):
        state_covariance = state_covariance + power @ state_covariance @ power.T
        power = power @ power
    autocovariances = [state_covariance[:, :p]]
    for _ in range(gap_count - 1):
        autocovariances.append(companion @ autocovariances[-1])
    return np.array(autocovariances)[:, :p]


def compute_gap_weights(timeline: Timeline, basis: np.ndarray) -> np.ndarray:
    """Sum each subject's projection onto its levels, over the pairs of rows 1, 2, … apart.

    The result has shape (n_subjects, n_gaps). A level contains later rows, which respond to a
    row's innovation. So the centred predictors times the innovations have an expectation of
    −sum_responses(coefficients, weights) · Σ, which is Nickell's (1981) bias for any gaps.
    """
    weights = np.zeros(timeline.subject_count * (MAX_GAP + 1))
    keys = timeline.subject_codes * (MAX_GAP + 1)
    for offset in range(1, min(MAX_GAP + 1, len(basis))):
        gaps = timeline.positions[offset:] - timeline.positions[:-offset]
        is_related = gaps <= MAX_GAP
        if not is_related.any():
            break
        products = np.einsum("ij,ij->i", basis[offset:], basis[:-offset])
        pair_keys = (keys[offset:] + gaps)[is_related]
        weights += np.bincount(pair_keys, products[is_related], len(weights))
    weights = weights.reshape(-1, MAX_GAP + 1)[:, 1:]
    return weights[:, : np.flatnonzero(weights.any(axis=0)).max(initial=0) + 1]
