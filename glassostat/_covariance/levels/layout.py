"""The rows of each cluster in time order, and sums over the pairs of rows that are far apart."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._data.observations import Observations

# In a long series, rows are far apart from this many times √length. The dependence that remains
# then vanishes as the series grows, and so does the fraction of pairs that is left out.
_LAG_PER_ROOT_LENGTH = 2


class ClusterLevel(NamedTuple):
    """The level to estimate, "within" or "between".

    Rows of a cluster count as independent, given its mean, from `min_lag` apart. That is 1 if their
    order is irrelevant. Otherwise it is a floor, and longer clusters use longer lags. If a model
    gives the `distant_covariance` that such rows still have, the between estimate subtracts it.
    """

    name: str
    min_lag: int = 1
    distant_covariance: np.ndarray | None = None

    @property
    def is_serial(self) -> bool:
        """Whether each cluster's rows are a series."""
        return self.min_lag > 1


class ClusterLayout(NamedTuple):
    """Rows sorted by cluster, and by time within each. All methods take rows in this `order`.

    `codes`, `positions` and `row_weights` have an entry for each row, and the other arrays one for
    each cluster. A row's weight is the product of `cluster_weights` and `row_weights`, of which the
    latter have a mean of 1 in each cluster.
    """

    order: np.ndarray
    codes: np.ndarray
    positions: np.ndarray
    row_weights: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    min_lags: np.ndarray
    cluster_weights: np.ndarray

    @classmethod
    def from_observations(cls, observations: Observations, min_lag: int = 1) -> ClusterLayout:
        """Sort the rows. The copies of a cluster in a resample are distinct clusters."""
        design = observations.design
        cluster_codes = design.label_distinct_clusters()
        order = np.lexsort((design.row_indices, cluster_codes))
        codes = cluster_codes[order]
        sizes = np.bincount(codes)
        starts = np.cumsum(sizes) - sizes
        weights = np.ones(len(order)) if observations.weights is None else observations.weights
        cluster_weights = np.bincount(cluster_codes, weights) / sizes
        min_lags = np.ones(len(sizes), int)
        if min_lag > 1:
            lags = np.ceil(np.minimum(sizes / 2, _LAG_PER_ROOT_LENGTH * np.sqrt(sizes)))
            min_lags = np.maximum(lags.astype(int), min_lag)
        return cls(
            order=order,
            codes=codes,
            positions=np.arange(len(order)) - starts[codes],
            row_weights=weights[order] / cluster_weights[codes],
            starts=starts,
            sizes=sizes,
            min_lags=min_lags,
            cluster_weights=cluster_weights,
        )

    @property
    def has_distant_rows(self) -> np.ndarray:
        """Whether each cluster has a pair of rows that are far apart, and so can be used."""
        return self.sizes > self.min_lags

    def restore_order(self, values: np.ndarray) -> np.ndarray:
        """Return sorted rows to the order of the observations."""
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored

    def sum_by_cluster(self, values: np.ndarray) -> np.ndarray:
        """Sum the rows of each cluster."""
        return np.add.reduceat(values, self.starts, axis=0)

    def compute_means(self, values: np.ndarray) -> np.ndarray:
        """Return each cluster's weighted mean of the values that are not NaN, or else NaN."""
        is_observed = ~np.isnan(values)
        weights = self.row_weights[:, None] * is_observed
        sums = self.sum_by_cluster(np.where(is_observed, values, 0) * weights)
        return sums / np.where((totals := self.sum_by_cluster(weights)) > 0, totals, np.nan)

    def subtract_means(self, values: np.ndarray) -> np.ndarray:
        """Return the deviations from the means of the clusters."""
        return values - self.compute_means(values)[self.codes]

    def sum_distant_rows(self, values: np.ndarray) -> np.ndarray:
        """For each row, sum the rows of its cluster that are at least `min_lags` away."""
        totals = self.sum_by_cluster(values)[self.codes]
        if self.min_lags.max() == 1:
            return totals - values
        cumulative = np.zeros((len(values) + 1, *values.shape[1:]))
        np.cumsum(values, axis=0, out=cumulative[1:])
        starts = self.starts[self.codes]
        lags = self.min_lags[self.codes]
        first_near = starts + np.maximum(self.positions - lags + 1, 0)
        end_near = starts + np.minimum(self.positions + lags, self.sizes[self.codes])
        return totals - (cumulative[end_near] - cumulative[first_near])

    def normalize_pair_weights(self, totals: np.ndarray) -> np.ndarray:
        """Return each row's factor that scales its cluster's pairs to the weight in `totals`."""
        sums = self.sum_by_cluster(self.row_weights * self.sum_distant_rows(self.row_weights))
        is_usable = self.has_distant_rows & (sums > 0)
        return (totals / np.where(is_usable, sums, np.inf))[self.codes]
