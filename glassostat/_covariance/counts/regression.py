"""The Newton step of each column's regression of its log abundance on the covariates."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._data.observations import Observations
from ..._linalg.guarded import solve_linear_system
from ..._utils.memory import require_memory

# A weak prior keeps the slopes finite for a column that is absent at some level of a covariate.
_SLOPE_PRIOR_PRECISION = 0.1  # per standard deviation of the covariate
_INTERCEPT_PRIOR_PRECISION = 1e-12
_RANK_TOL = 1e-8
_BYTES_PER_VALUE = 160  # at the peak of the whole fit


class RowRegression(NamedTuple):
    """Row `weights`, and a `basis` of the intercept and uncorrelated covariates of variance 1.

    The basis is regressors · `to_coefficients`. `basis_products` has each row's weighted outer
    product, flattened. `prior_precisions` has one entry for each column of the basis.
    """

    weights: np.ndarray
    basis: np.ndarray
    to_coefficients: np.ndarray
    basis_products: np.ndarray
    prior_precisions: np.ndarray

    @classmethod
    def from_observations(cls, observations: Observations) -> RowRegression:
        """Orthonormalise the regressors, whose first column is the intercept."""
        n, p = observations.values.shape
        regressors = np.asarray(observations.regressors)
        q = regressors.shape[1]
        require_memory(
            _BYTES_PER_VALUE * n * p + 24 * (n + p) * q * q,
            f"The count model of {p:,} columns",
            "Use fewer columns or covariates.",
        )
        weights = np.ones(n) if observations.weights is None else observations.weights
        means = weights @ regressors[:, 1:] / n
        centered = (regressors[:, 1:] - means) * np.sqrt(weights / n)[:, None]
        _, deviations, directions = np.linalg.svd(centered, full_matrices=False)
        is_varying = deviations > _RANK_TOL
        slopes = directions[is_varying].T / deviations[is_varying]
        to_coefficients = np.column_stack([np.eye(q, 1), np.vstack([-means @ slopes, slopes])])
        basis = regressors @ to_coefficients
        products = (basis[:, :, None] * basis[:, None]).reshape(n, -1) * weights[:, None]
        prior_precisions = np.full(basis.shape[1], _SLOPE_PRIOR_PRECISION)
        prior_precisions[0] = _INTERCEPT_PRIOR_PRECISION
        return cls(weights, basis, to_coefficients, products, prior_precisions)

    def compute_gradients(self, scores: np.ndarray) -> np.ndarray:
        """Return the derivatives in the coefficients, shape (q, p), from those in the cells."""
        return (self.basis.T * self.weights) @ scores

    def solve(self, curvatures: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        """Return the step in the coefficients, for cells with these `curvatures`, shape (n, p)."""
        q, p = gradients.shape
        hessians = (curvatures.T @ self.basis_products).reshape(p, q, q)
        hessians += np.diag(self.prior_precisions)
        return solve_linear_system(hessians, gradients.T[:, :, None])[:, :, 0].T
