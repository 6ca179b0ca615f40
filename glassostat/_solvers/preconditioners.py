"""Approximations of the inverse Hessian, which precondition the sparse solver's L-BFGS."""

from __future__ import annotations

import contextlib

import numpy as np

from .._linalg.guarded import compute_eigenpairs, compute_gram_matrix
from .._linalg.sparse_pattern import SymmetricPattern
from .._utils.memory import can_allocate
from .score_matching import CovarianceLookup, ScoreMatchingCovariance, count_variance_entries

# The entries of score matching's V grow with the squared degrees. Hubs can make them too many.
_MAX_VARIANCE_ENTRIES_PER_VARIABLE = 5000
_BYTES_PER_VARIANCE_ENTRY = 90  # peak memory

_EIGENVECTOR_COUNT = 12
_SUBSPACE_ITERATION_COUNT = 2  # for each Θ, starting from the eigenvectors of the previous one
_MIN_LEADING_EIGENVALUE = 15  # L-BFGS is not slowed by a smaller eigenvalue of W
_MAX_EIGENVECTOR_PAIRS = 32  # each costs a linear solve for each Θ

_KRYLOV_BLOCK_COUNT = 4  # for the estimate of the longest feasible step
_MAX_BOUNDARY_FRACTION = 0.7  # of that step; closer to a singular Θ, later steps are very short

# The barrier starts after the first shorter step. Without common factors it would only do harm.
_BARRIER_STEP_LENGTH = 0.1
_INITIAL_BARRIER_WEIGHT_PER_VARIABLE = 0.015  # W's leading eigenvalues are proportional to p
_BARRIER_DECAY = 0.75  # in each iteration
_MIN_BARRIER_WEIGHT = 0.1

# After a step of a smaller squared norm under the Hessian, the preconditioner is still accurate.
_MIN_UPDATE_CURVATURE = 0.05


class Preconditioner:
    """The map G ↦ Θ·G·Θ on `pattern`, which is the inverse Hessian if the graph is complete."""

    history_length = 12

    def __init__(self, pattern: SymmetricPattern) -> None:
        self._pattern = pattern

    def update(self, values: np.ndarray, last_curvature: float) -> np.ndarray | float:
        """Adapt to Θ = `values`, and return the gradient of any barrier that the step should add.

        The factor must hold Θ's selected inverse. `last_curvature` is sᵀy of an earlier step.
        """
        self._values = values
        return 0.0

    def apply(self, vectors: list[np.ndarray]) -> list[np.ndarray]:
        """Return the approximate inverse Hessian times each vector."""
        return [self._pattern.multiply_sandwich(self._values, vector) for vector in vectors]

    def choose_step_length(self, direction: np.ndarray) -> float:
        """Return the first step length of the line search."""
        return 1.0


class RefitPreconditioner(Preconditioner):
    """The covariance of score matching, with corrections for W's leading eigenpairs (λ, u).

    Variables that share factors have a few λ of order p, so that Θ is nearly singular.

    - Score matching omits the curvature λ_a·λ_b·(u_aᵀ·Δ·u_b)², so the largest such terms are added.
    - A step can rotate u by only about 1 / √λ. If steps are short, a barrier Σ log λ keeps λ small
      until u is near its optimum. Its weight decays to 0, so the solution does not depend on it.
    """

    history_length = 30

    def __init__(self, pattern: SymmetricPattern, get_covariances: CovarianceLookup) -> None:
        super().__init__(pattern)
        self._covariance = ScoreMatchingCovariance(pattern, get_covariances)
        self._barrier_weight = 0.0
        self._has_started_barrier = False
        shape = (pattern.size, min(_EIGENVECTOR_COUNT, pattern.size))
        self._eigenvectors = np.random.default_rng(0).standard_normal(shape)

    def update(self, values: np.ndarray, last_curvature: float) -> np.ndarray | float:
        self._is_near_optimum = last_curvature < _MIN_UPDATE_CURVATURE and not self._barrier_weight
        if self._is_near_optimum:
            return 0.0
        self._barrier_weight *= _BARRIER_DECAY
        if self._barrier_weight < _MIN_BARRIER_WEIGHT or last_curvature < _MIN_UPDATE_CURVATURE:
            self._barrier_weight = 0.0
        self._theta = self._pattern.to_sparse(values)
        eigenvalues = self._update_eigenvectors()
        self._covariance.update(values, self._build_curvature_terms(eigenvalues))

        # The barrier's gradient is continuous as an eigenvalue passes the threshold.
        weights = self._barrier_weight * np.maximum(1 - _MIN_LEADING_EIGENVALUE / eigenvalues, 0)
        vectors = self._eigenvectors[:, weights > 0] * np.sqrt(weights[weights > 0])
        return -np.einsum("ij,ij->i", vectors[self._pattern.rows], vectors[self._pattern.columns])

    def apply(self, vectors: list[np.ndarray]) -> list[np.ndarray]:
        return self._covariance.multiply(vectors)

    def choose_step_length(self, direction: np.ndarray) -> float:
        """Keep Θ + t·Δ positive definite in a Krylov space of W·Δ, which saves factorisations."""
        if self._is_near_optimum:
            return 1.0
        delta = self._pattern.to_sparse(direction)
        blocks = [self._eigenvectors]
        while len(blocks) < _KRYLOV_BLOCK_COUNT:
            blocks.append(self._pattern.factor.solve(delta @ blocks[-1]))
        basis = self._orthonormalize(np.hstack(blocks))
        eigenvalues, _ = compute_eigenpairs(basis.T @ (delta @ basis))
        step_length = _MAX_BOUNDARY_FRACTION / max(-float(eigenvalues[0]), _MAX_BOUNDARY_FRACTION)
        if step_length < _BARRIER_STEP_LENGTH and not self._has_started_barrier:
            self._has_started_barrier = True
            self._barrier_weight = _INITIAL_BARRIER_WEIGHT_PER_VARIABLE * self._pattern.size
        return step_length

    def _update_eigenvectors(self) -> np.ndarray:
        """Set the columns of `_eigenvectors` to u·√λ, and return λ."""
        basis = self._eigenvectors
        for _ in range(_SUBSPACE_ITERATION_COUNT):
            basis = self._orthonormalize(self._pattern.factor.solve(basis))
        eigenvalues, rotation = compute_eigenpairs(compute_gram_matrix(basis))
        self._eigenvectors = basis @ rotation
        return eigenvalues

    def _build_curvature_terms(self, eigenvalues: np.ndarray) -> np.ndarray:
        """Return a multiple of u_a·u_bᵀ on the pattern for each leading pair a ≤ b, as columns."""
        a, b = np.triu_indices(len(eigenvalues))
        products = eigenvalues[a] * eigenvalues[b]
        selected = np.argsort(-products)[:_MAX_EIGENVECTOR_PAIRS]
        selected = selected[products[selected] > _MIN_LEADING_EIGENVALUE**2]
        a = a[selected]
        b = b[selected]
        weights = (1 + self._barrier_weight) * np.where(a == b, 1, 2)  # (b, a) has the same term
        left = self._eigenvectors[:, a].astype(np.float32, order="C")
        right = (self._eigenvectors[:, b] * np.sqrt(weights)).astype(np.float32, order="C")
        return left[self._pattern.rows] * right[self._pattern.columns]

    def _orthonormalize(self, vectors: np.ndarray) -> np.ndarray:
        """Return a basis Q of the span of `vectors`, with QᵀΘQ = I."""
        basis, _ = np.linalg.qr(vectors)
        eigenvalues, rotation = compute_eigenpairs(basis.T @ (self._theta @ basis))
        return basis @ (rotation / np.sqrt(np.abs(eigenvalues)))


def build_refit_preconditioner(
    pattern: SymmetricPattern, get_covariances: CovarianceLookup
) -> Preconditioner:
    """Return a `RefitPreconditioner`, or the simple one if it is too large or S is indefinite."""
    entry_count = count_variance_entries(pattern)
    if entry_count <= _MAX_VARIANCE_ENTRIES_PER_VARIABLE * pattern.size and can_allocate(
        _BYTES_PER_VARIANCE_ENTRY * entry_count
    ):
        with contextlib.suppress(np.linalg.LinAlgError):
            return RefitPreconditioner(pattern, get_covariances)
    return Preconditioner(pattern)
