"""The options, inputs and outputs of the solvers."""

from __future__ import annotations

from concurrent.futures import CancelledError
from threading import Event
from typing import NamedTuple

import numpy as np
from scipy.sparse import block_array, csr_array

from .._linalg.guarded import (
    compute_cholesky,
    compute_gram_matrix,
    compute_signed_logdet,
    solve_linear_system,
)
from .._linalg.precision import Precision
from .._utils.memory import require_matrix_memory

DEFAULT_TOL = 1e-8
DEFAULT_MAX_ITER = 5000


class SolverOptions(NamedTuple):
    """The name of a solver, and its stopping criteria.

    It stops at a duality gap of `tol` · p, after `max_iter` iterations over all its attempts, or
    when the event `cancelled` is set.
    """

    name: str = "cd"
    tol: float = DEFAULT_TOL
    max_iter: int = DEFAULT_MAX_ITER
    cancelled: Event | None = None

    def raise_if_cancelled(self) -> None:
        """Raise CancelledError in a worker thread whose result is no longer needed."""
        if self.cancelled is not None and self.cancelled.is_set():
            raise CancelledError


class Block(NamedTuple):
    """The subproblem of minimising tr(covariance · Θ) − logdet Θ + Σ_{i≠j} penalties_ij |Θ_ij|.

    `covariance` has shape (p, p), and already includes any penalty on the diagonal. `penalties`
    has shape (p, p), or (1, p) if all rows are equal; its diagonal is ignored.
    """

    covariance: np.ndarray
    penalties: np.ndarray

    def expand_penalties(self) -> np.ndarray:
        """Return the penalties with shape (p, p) and a zero diagonal."""
        return np.where(np.eye(len(self.covariance), dtype=bool), 0.0, self.penalties)


class Solution(NamedTuple):
    """A positive definite Θ with its certificate: objective − optimum ≤ duality_gap.

    With hidden factors, `loadings` has shape (p, n_hidden) and `precision` is conditional on the
    factors. `logdet` and `trace` then refer to the matrix from `compute_observed_precision`.
    """

    precision: Precision
    logdet: float
    trace: float
    penalty_term: float
    duality_gap: float
    n_iter: int
    loadings: np.ndarray | None = None

    @property
    def n_hidden(self) -> int:
        """The number of hidden factors."""
        return 0 if self.loadings is None else self.loadings.shape[1]

    @property
    def n_parameters(self) -> int:
        """The number of free parameters: edges, diagonal entries, and loadings up to rotation."""
        p = len(self.precision.diagonal)
        n_hidden = self.n_hidden
        return self.precision.n_edges + p + p * n_hidden - n_hidden * (n_hidden - 1) // 2

    @property
    def objective(self) -> float:
        """The value of the penalised objective."""
        return self.loss + self.penalty_term

    @property
    def loss(self) -> float:
        """The objective without its penalty: tr(SΘ) − logdet Θ."""
        return self.trace - self.logdet

    def compute_observed_precision(self) -> np.ndarray:
        """Return the marginal precision of the observed variables, Θ − ΘΛ(I + ΛᵀΘΛ)⁻¹ΛᵀΘ."""
        # The factors' term, or the caller's conversion of units, is a second matrix.
        require_matrix_memory(len(self.precision.diagonal), 16, "The dense precision matrix")
        matrix = self.precision.to_dense()
        if self.loadings is not None:
            theta_loadings = matrix @ self.loadings
            factor_precision = np.eye(self.n_hidden) + self.loadings.T @ theta_loadings
            low_rank_root = solve_linear_system(
                compute_cholesky(factor_precision), theta_loadings.T
            )
            matrix -= compute_gram_matrix(low_rank_root)
        return matrix

    def build_augmented_precision(self) -> tuple[csr_array, float]:
        """Return the joint precision of the variables followed by the factors, and its logdet."""
        theta = self.precision.to_sparse()
        if self.loadings is None:
            return theta, self.logdet
        theta_loadings = theta @ self.loadings
        factor_precision = np.eye(self.n_hidden) + self.loadings.T @ theta_loadings
        blocks = [
            [theta, csr_array(-theta_loadings)],
            [csr_array(-theta_loadings.T), csr_array(factor_precision)],
        ]
        _, factor_logdet = compute_signed_logdet(factor_precision)
        return block_array(blocks, format="csr"), self.logdet + factor_logdet

    def is_within_tolerance(self, tol: float) -> bool:
        """Return whether the duality gap is at most `tol` · p."""
        return bool(self.duality_gap <= tol * len(self.precision.diagonal))
