"""The weight of the penalty on each entry of Θ."""

from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array

WeightMatrix: TypeAlias = np.ndarray | csr_array
"""A dense matrix of the weights, or, for many variables, a sparse matrix of the weights minus 1."""


class PenaltyWeights(NamedTuple):
    """The weights w_ij = matrix_ij · factors_i · factors_j, where None means all ones.

    `factors`, of shape (p,), converts a penalty in the data's units to the correlation scale.
    The diagonal of Θ is penalised only if `penalize_diagonal` is true.
    """

    matrix: WeightMatrix | None = None
    factors: np.ndarray | None = None
    penalize_diagonal: bool = False

    @property
    def is_uniform(self) -> bool:
        """Whether every pair has weight 1."""
        return self.matrix is None and self.factors is None

    def compute_upper_bound(self) -> float:
        """Return an upper bound on the finite weights."""
        upper_bound = 1.0 if self.factors is None else self.factors.max() ** 2
        if isinstance(self.matrix, np.ndarray):
            upper_bound *= self.matrix.max(where=np.isfinite(self.matrix), initial=0)
        elif self.matrix is not None:
            upper_bound *= 1 + self.matrix.data.max(where=np.isfinite(self.matrix.data), initial=0)
        return float(upper_bound)

    def get_entries(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the weights at the index arrays `rows` and `columns`, which are broadcast."""
        weights = np.ones(np.broadcast_shapes(rows.shape, columns.shape))
        if isinstance(self.matrix, np.ndarray):
            weights *= self.matrix[rows, columns]
        elif self.matrix is not None and weights.ndim == 2:
            weights += self.matrix[rows.ravel()][:, columns.ravel()].toarray()
        elif self.matrix is not None and weights.size:
            weights += self.matrix[rows, columns]
        if self.factors is not None:
            weights *= self.factors[rows] * self.factors[columns]
        return weights

    def to_dense(self, p: int) -> np.ndarray:
        """Return all weights, shape (p, p)."""
        return self.get_entries(np.arange(p)[:, None], np.arange(p))

    def find_pair_keys(self, weight: float) -> np.ndarray:
        """Return the sorted keys of the pairs with `weight`: 0 (unpenalised) or inf (forbidden)."""
        if self.matrix is None:
            return np.empty(0, int)
        stored_value = weight if isinstance(self.matrix, np.ndarray) else weight - 1
        i, j = (self.matrix == stored_value).nonzero()
        return np.sort((i.astype(int) * self.matrix.shape[0] + j)[i < j])


def compute_median_weight(weights: np.ndarray) -> float | None:
    """Return the median of the positive, finite weights above the diagonal, or None if none are."""
    pair_weights = weights[np.triu((weights > 0) & np.isfinite(weights), 1)]
    return float(np.median(pair_weights)) if len(pair_weights) else None
