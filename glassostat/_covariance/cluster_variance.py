"""The cluster-robust variance of single pairs' correlations."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtri

_MAX_BATCH_ENTRIES = 2**20  # of the (n, n_pairs) products held at one time
_HETEROGENEITY_LEVEL = 1e-3  # a pair's own factor is too noisy to use without such evidence


class ClusteredScores(NamedTuple):
    """Scores of shape (n, p), the rows' weights, and the indicator matrix (n_clusters, n).

    `baseline` is the factor in the variance by single rows that is accounted for elsewhere.
    """

    scores: np.ndarray
    weights: np.ndarray
    membership: csr_array
    baseline: float = 1.0

    def compute_variances(self, i: np.ndarray, j: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the variance of each pair's sum of products, by clusters and by single rows."""
        n = len(self.weights)
        leverage_corrections = 1 / (1 - self.membership @ self.weights / n)
        cluster_variances = np.empty(len(i))
        row_variances = np.empty(len(i))
        batch_size = max(_MAX_BATCH_ENTRIES // n, 1)
        for start in range(0, len(i), batch_size):
            batch = slice(start, start + batch_size)
            products = self.scores[:, i[batch]] * self.scores[:, j[batch]]
            products -= np.outer(self.weights, products.mean(axis=0))
            cluster_variances[batch] = leverage_corrections @ (self.membership @ products) ** 2
            row_variances[batch] = np.einsum("ij,ij->j", products, products)
        return cluster_variances, np.maximum(self.baseline * row_variances, 1e-300)

    def find_excessive(self, own_factors: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """Mark the pairs whose cluster-robust factor is significantly above `factors`.

        That happens if the pair's association varies between clusters.
        """
        cluster_sizes = self.membership @ self.weights
        df = max(cluster_sizes.sum() ** 2 / (cluster_sizes @ cluster_sizes) - 1, 1)
        return own_factors > factors * chdtri(df, _HETEROGENEITY_LEVEL) / df
