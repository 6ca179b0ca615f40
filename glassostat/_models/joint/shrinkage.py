"""Shrinkage of each group's covariance toward the mean of all groups."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._covariance.estimate import CovarianceEstimate
from ..._linalg.correlation import DenseCorrelation
from ..._linalg.guarded import compute_eigenpairs, compute_gram_matrix
from ..._utils.memory import require_matrix_memory

SHRINKAGE_TARGETS = ("covariance", "correlation")
_RANK_TOL = 1e-10  # a smaller relative eigenvalue is rounding error


def shrink_matrix(
    matrix: np.ndarray,
    mean: np.ndarray,
    fraction: float,
    relative_size: float = 1.0,
    exponent: float = 1.0,
) -> np.ndarray:
    """Return the posterior mean of a group's covariance, under an inverse Wishart prior at `mean`.

    `fraction` is the weight of `mean` for a group of the mean size. `relative_size` is this group's
    size over that, so that a smaller group is shrunk more.

    The eigenvalues of `matrix` relative to `mean` are first raised to `exponent`. With few
    effective rows for each variable, they are spread too widely for any linear blend to correct.
    """
    if exponent != 1:
        matrix = _compute_relative_power(matrix, mean, exponent)
    weight = fraction / (fraction + (1 - fraction) * relative_size)
    return (1 - weight) * matrix + weight * mean


def _compute_relative_power(matrix: np.ndarray, mean: np.ndarray, exponent: float) -> np.ndarray:
    """Return L·(L⁺·matrix·L⁺ᵀ)^exponent·Lᵀ, for `mean` = L·Lᵀ: their weighted geometric mean."""
    scale = np.sqrt(mean.diagonal())
    variances, axes = compute_eigenpairs(mean / np.outer(scale, scale))
    is_positive = variances > _RANK_TOL * variances[-1]
    roots = np.sqrt(variances[is_positive])
    whitening = axes[:, is_positive] / roots / scale[:, None]
    ratios, directions = compute_eigenpairs(whitening.T @ matrix @ whitening)
    ratios = np.where(ratios > _RANK_TOL * ratios[-1], ratios, 0)
    factor = (scale[:, None] * axes[:, is_positive] * roots) @ directions * ratios ** (exponent / 2)
    return compute_gram_matrix(factor.T)


class GroupMean(NamedTuple):
    """The groups' mean `nobs` and `scale`, and the `correlation` of a shrinkage `target`.

    The target is their mean covariance, or their mean correlation at each group's own scale.
    """

    target: str
    correlation: np.ndarray
    scale: np.ndarray
    nobs: float

    @classmethod
    def from_estimates(cls, groups: Sequence[CovarianceEstimate], target: str) -> GroupMean:
        """Weight the groups by size."""
        require_matrix_memory(len(groups[0].scale), 48, "Averaging the groups' covariances")
        sizes = np.array([group.nobs for group in groups], float)
        is_varying = np.array([_mark_varying_columns(group) for group in groups])
        scales = np.array([group.scale for group in groups]) * is_varying
        mean_scale = np.sqrt(np.average(scales**2, axis=0, weights=sizes))
        mean_scale[mean_scale == 0] = 1
        factors = scales / mean_scale if target == "covariance" else is_varying
        total = sum(
            size * group.correlation.to_dense() * np.outer(factor, factor)
            for size, group, factor in zip(sizes, groups, factors, strict=True)
        )
        roots = np.sqrt(np.maximum(np.diagonal(total), 1e-300))
        correlation = total / np.outer(roots, roots)
        np.fill_diagonal(correlation, 1)
        return cls(target, correlation, mean_scale, float(sizes.mean()))

    def shrink_estimate(
        self, group: CovarianceEstimate, fraction: float, exponent: float = 1.0
    ) -> CovarianceEstimate:
        """Shrink one group's estimate, as `shrink_matrix` does.

        A constant column has no scale of its own, so it counts as one row of the mean variance.
        """
        assert group.nobs
        is_varying = _mark_varying_columns(group)
        has_mean_scale = ~is_varying | (self.target == "covariance")
        target_scale = np.where(has_mean_scale, self.scale / group.scale, 1)
        own_scale = np.where(is_varying, 1, target_scale / np.sqrt(group.nobs))
        matrix = shrink_matrix(
            group.correlation.to_dense() * np.outer(own_scale, own_scale),
            self.correlation * np.outer(target_scale, target_scale),
            fraction,
            group.nobs / self.nobs,
            exponent,
        )
        scale_ratios = np.sqrt(matrix.diagonal())
        matrix /= np.outer(scale_ratios, scale_ratios)
        np.fill_diagonal(matrix, 1)
        correlation = DenseCorrelation(np.ascontiguousarray(matrix))
        return group._replace(correlation=correlation, scale=group.scale * scale_ratios)


def _mark_varying_columns(group: CovarianceEstimate) -> np.ndarray:
    is_varying = np.ones(len(group.scale), bool)
    is_varying[list(group.constant_columns)] = False
    return is_varying
