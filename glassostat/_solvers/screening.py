"""Selection of the strongest pairs of a matrix, in one pass over its tiles."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._linalg.correlation import Tile
from .._linalg.precision import Precision
from .._utils.memory import require_memory

_ROW_BATCH_SIZE = 512  # limits the temporary arrays, since a dense matrix is a single tile
_BYTES_PER_PAIR = 72  # peak memory, including the copies in pruning


class StrongestPairs(NamedTuple):
    """Pairs i < j, shape (2, pair_count), with upper bounds on their strengths.

    No omitted pair has a strength above `cutoff`.
    """

    pairs: np.ndarray
    strengths: np.ndarray
    cutoff: float

    @classmethod
    def from_tiles(cls, tiles: Iterable[Tile], target_count: int) -> StrongestPairs:
        """Select between `target_count` and twice as many pairs, if there are enough."""
        batches = [cls(np.empty((2, 0), np.int64), np.empty(0), 0.0)]
        pair_count = 0
        cutoff = 0.0
        for tile in tiles:
            for start in range(0, len(tile.entries), _ROW_BATCH_SIZE):
                magnitudes = np.abs(tile.entries[start : start + _ROW_BATCH_SIZE])
                first_row = tile.first_row + start
                is_selected = magnitudes > cutoff - tile.max_error
                if first_row + len(magnitudes) > tile.first_column:  # it reaches the diagonal
                    is_selected = np.triu(is_selected, first_row - tile.first_column + 1)
                flat_indices = np.flatnonzero(is_selected)
                require_memory(
                    _BYTES_PER_PAIR * len(flat_indices), "Screening the pairs", "Use fewer columns."
                )
                offsets = [[first_row], [tile.first_column]]
                pairs = np.add(np.divmod(flat_indices, magnitudes.shape[1]), offsets)
                strengths = magnitudes.ravel()[flat_indices].astype(float)
                strengths += tile.max_error
                batches.append(cls(pairs, strengths, cutoff))
                del pairs, strengths  # so that pruning `batches` frees them
                pair_count += len(flat_indices)
                if pair_count > 2 * target_count:
                    batches = [cls._concatenate_batches(batches).select_strongest(target_count)]
                    pair_count = len(batches[0].strengths)
                    cutoff = batches[0].cutoff
        return cls._concatenate_batches(batches)

    @classmethod
    def _concatenate_batches(cls, batches: list[StrongestPairs]) -> StrongestPairs:
        return cls(
            pairs=np.hstack([batch.pairs for batch in batches]),
            strengths=np.concatenate([batch.strengths for batch in batches]),
            cutoff=max(batch.cutoff for batch in batches),
        )

    def select_strongest(self, max_count: int) -> StrongestPairs:
        """Return at most `max_count` pairs, omitting any that are tied at the new cutoff."""
        cutoff = float(np.partition(self.strengths, -max_count - 1)[-max_count - 1])
        is_selected = self.strengths > cutoff
        return StrongestPairs(self.pairs[:, is_selected], self.strengths[is_selected], cutoff)

    def build_graph(self, penalty: float, p: int) -> Precision:
        """Return the graph of the pairs stronger than `penalty`, which must be ≥ `cutoff`."""
        return Precision.from_pairs(self.pairs[:, self.strengths > penalty], p)
