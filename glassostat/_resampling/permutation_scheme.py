"""The permutations of group labels that are equally likely if the groups do not differ."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln

from .._data.design import SamplingDesign

_UNMATCHED_STRATUM = -1  # contains the rows, blocks and clusters that occur in only one group


class PermutationScheme(NamedTuple):
    """A stratified permutation: the units within each stratum exchange their group labels.

    `unit_codes` has one entry per row. `unit_groups` and `unit_strata` have one entry per unit.
    """

    unit_codes: np.ndarray
    unit_groups: np.ndarray
    unit_strata: np.ndarray

    @classmethod
    def from_design(
        cls, design: SamplingDesign, group_codes: np.ndarray, pair_codes: np.ndarray | None
    ) -> PermutationScheme:
        """Find the exchangeable units, from each row's group and, for paired data, its pair.

        Within a pair, each group's rows form one unit, and the pairs in a cluster are permuted
        together. Without pairs, a cluster in one group is one unit, and a cluster that spans
        several groups is a stratum whose rows are permuted.
        """
        row_keys = pd.DataFrame({"group": group_codes})
        indices_in_group = row_keys.groupby("group").cumcount().to_numpy()
        group_sizes = np.bincount(group_codes)[group_codes]
        block_counts = np.maximum(group_sizes // design.block_length, 1)
        row_keys["block"] = indices_in_group * block_counts // group_sizes
        row_keys["cluster"] = _UNMATCHED_STRATUM
        row_keys["stratum"] = _UNMATCHED_STRATUM
        if design.clusters is None:
            cluster_codes = pair_codes
        else:
            cluster_codes = design.clusters[design.row_indices]
        if cluster_codes is not None:
            group_counts = row_keys["group"].groupby(cluster_codes).transform("nunique").to_numpy()
            spans_groups = group_counts > 1
            row_keys["cluster"] = cluster_codes
            row_keys["stratum"] = np.where(spans_groups, cluster_codes, _UNMATCHED_STRATUM)
            # Only an unpaired cluster that spans several groups is divided into blocks.
            row_keys["block"] *= spans_groups & (pair_codes is None)
        unit_codes = row_keys.groupby(["stratum", "cluster", "group", "block"]).ngroup().to_numpy()
        _, first_row_indices = np.unique(unit_codes, return_index=True)
        return cls(
            unit_codes=unit_codes,
            unit_groups=group_codes[first_row_indices],
            unit_strata=row_keys["stratum"].to_numpy()[first_row_indices],
        )

    def draw_groups(self, rng: np.random.Generator) -> np.ndarray:
        """Return each row's group code under a random permutation."""
        # The units are sorted by stratum, so this shuffles them within their strata.
        permutation = np.lexsort((rng.random(len(self.unit_strata)), self.unit_strata))
        return self.unit_groups[permutation][self.unit_codes]

    def compute_log_count(self) -> float:
        """Return the log of the number of distinct labellings, a product of multinomials."""
        _, stratum_sizes = np.unique(self.unit_strata, return_counts=True)
        cells = np.column_stack([self.unit_strata, self.unit_groups])
        _, cell_sizes = np.unique(cells, axis=0, return_counts=True)
        return float(gammaln(stratum_sizes + 1).sum() - gammaln(cell_sizes + 1).sum())
