"""The principal components of a correlation matrix that stand out from sampling noise."""

import math

import numpy as np

from .correlation import Correlation
from .guarded import compute_eigenpairs

# Beside the largest eigenvalue of noise. Sparse graphs with few rows often reach a ratio of 2.
_MIN_FACTOR_EIGENVALUE_RATIO = 2.25

_MAX_DIRECT_SIZE = 80  # above it, subspace iteration is faster than a full decomposition
_SUBSPACE_SIZE = 16
_ITERATION_COUNT = 3  # each at least halves the ratio of the noise to a factor


def compute_min_factor_eigenvalue(p: int, nobs: float) -> float:
    """Return the eigenvalue above which a component is taken for a common factor."""
    noise_eigenvalue = (
        1 + math.sqrt(p / nobs)
    ) ** 2  # the upper edge of Marchenko and Pastur's law
    return _MIN_FACTOR_EIGENVALUE_RATIO * noise_eigenvalue


def compute_principal_components(correlation: Correlation) -> tuple[np.ndarray, np.ndarray]:
    """Return leading eigenvalues, in descending order, and the eigenvectors as columns.

    For a large matrix they are approximate, but the components are exactly uncorrelated, with those
    variances. The start of the iteration does not depend on the order of the variables.
    """
    p = correlation.size
    if p <= _MAX_DIRECT_SIZE:
        eigenvalues, eigenvectors = compute_eigenpairs(correlation.to_dense())
        return eigenvalues[::-1], eigenvectors[:, ::-1]
    start_indices = np.argsort(-correlation.compute_row_square_sums())[:_SUBSPACE_SIZE]
    product = correlation.extract_rectangle(start_indices, np.arange(p)).T
    for _ in range(_ITERATION_COUNT):
        basis, _ = np.linalg.qr(product)
        product = correlation.multiply(basis)
    eigenvalues, rotation = compute_eigenpairs(basis.T @ product)
    return eigenvalues[::-1], basis @ rotation[:, ::-1]
