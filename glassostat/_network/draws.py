"""The edge weights of many resamples or posterior draws, stored sparsely."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from .._utils.memory import require_memory
from .network import Network
from .tables import build_pair_table

_ENTRY_BATCH_SIZE = 2**19  # bounds the memory of the draws in dense form
_BYTES_PER_DRAW = 48  # peak memory of stacking the networks
BYTES_PER_TABLE_ROW = 160  # peak memory of building a table of pairs
_SPREAD_QUANTILES = (0.025, 0.975)
_SUMMARY_COLUMNS = ("mean", "std", "spread_lower", "spread_upper")


class Draws(NamedTuple):
    """Edge `weights`, with a row per resample and a column for each of the ascending `keys`."""

    keys: np.ndarray
    weights: csr_array

    @classmethod
    def from_networks(
        cls, networks: Sequence[Network], extra_keys: np.ndarray, count_name: str = "n_resamples"
    ) -> Draws:
        """Stack networks, with a column for each of their edges and for the `extra_keys`.

        `count_name` is the parameter that sets their number, for the memory check's message.
        """
        draw_count = sum(network.edge_count for network in networks)
        description = f"Storing {draw_count:,} resampled edges"
        require_memory(_BYTES_PER_DRAW * draw_count, description, f"Reduce {count_name}.")
        drawn_keys = np.concatenate([network.keys for network in networks])
        keys = np.union1d(extra_keys, pd.unique(drawn_keys))  # hashing is faster than sorting
        row_starts = np.cumsum([0] + [network.edge_count for network in networks])
        weights = np.concatenate([network.weights for network in networks])
        shape = (len(networks), len(keys))
        return cls(keys, csr_array((weights, keys.searchsorted(drawn_keys), row_starts), shape))

    def iter_networks(self, template: Network) -> Iterator[Network]:
        """Yield each resample's network, of the same kind as `template`."""
        for start, end in pairwise(self.weights.indptr):
            keys = self.keys[self.weights.indices[start:end]]
            weights = self.weights.data[start:end]
            yield replace(template, keys=keys, weights=weights, probabilities=None)

    def build_table(
        self, names: pd.Index, row_name: str, weight_name: str, count_name: str
    ) -> pd.DataFrame:
        """Tabulate each edge of each draw. `count_name` is as for `from_networks`."""
        description = f"A table of {self.weights.nnz:,} draws"
        require_memory(BYTES_PER_TABLE_ROW * self.weights.nnz, description, f"Reduce {count_name}.")
        entries = self.weights.tocoo()
        columns = {row_name: entries.row, weight_name: entries.data}
        return build_pair_table(names, self.keys[entries.col], columns)

    def build_incidence_matrix(self, node_count: int) -> csr_array:
        """Return the matrix, shape (len(keys), node_count), that sums columns by their nodes."""
        nodes = np.column_stack(np.divmod(self.keys, node_count)).ravel()
        row_starts = np.arange(0, len(nodes) + 1, 2)
        return csr_array((np.ones(len(nodes)), nodes, row_starts), (len(self.keys), node_count))

    def compute_inclusion(self) -> np.ndarray:
        """Return the fraction of the resamples that have each edge."""
        return np.bincount(self.weights.indices, minlength=len(self.keys)) / self.weights.shape[0]

    def summarize_weights(self) -> dict[str, np.ndarray]:
        """Return `summarize_draws` of the weights, zeros included."""
        columns = self.weights.tocsc()
        batch_size = max(_ENTRY_BATCH_SIZE // self.weights.shape[0], 1)
        batches = [
            summarize_draws(columns[:, start : start + batch_size].toarray())
            for start in range(0, len(self.keys) or 1, batch_size)
        ]
        return {name: np.hstack([batch[name] for batch in batches]) for name in _SUMMARY_COLUMNS}


def summarize_draws(draws: np.ndarray) -> dict[str, np.ndarray]:
    """Return the mean, the standard deviation and the central 95% range of each column."""
    lower, upper = np.quantile(draws, _SPREAD_QUANTILES, axis=0)
    summaries = (draws.mean(axis=0), draws.std(axis=0), lower, upper)
    return dict(zip(_SUMMARY_COLUMNS, summaries, strict=True))


def compute_difference_ranges(draws: np.ndarray, level: float) -> np.ndarray:
    """Return the central range of column i minus column j for each i < j, shape (2, pair count)."""
    series = np.ascontiguousarray(draws.T)
    # NumPy's vectorised sort is several times as fast as the selection in np.quantile.
    ranks = np.array([1 - level, 1 + level]) / 2 * (len(draws) - 1)
    lower_ranks = ranks.astype(int)
    upper_ranks = np.minimum(lower_ranks + 1, len(draws) - 1)
    ranges = [np.empty((0, 2))]
    for i in range(len(series) - 1):
        differences = series[i] - series[i + 1 :]
        differences.sort()
        below = differences[:, lower_ranks]
        ranges.append(below + (ranks - lower_ranks) * (differences[:, upper_ranks] - below))
    return np.vstack(ranges).T
