"""The permutation of group labels within and between sampling units."""

import numpy as np
import pandas as pd
import pytest

from glassostat._data.design import SamplingDesign
from glassostat._resampling.permutation_scheme import PermutationScheme

ROW_INDICES = np.arange(560)


@pytest.mark.parametrize(
    ("group_codes", "pair_codes", "cluster_codes"),
    [
        pytest.param(ROW_INDICES // 200, ROW_INDICES % 200, None, id="three waves"),
        pytest.param(np.minimum(ROW_INDICES // 140, 1), None, ROW_INDICES % 20, id="crossed"),
        pytest.param(ROW_INDICES // 280, None, ROW_INDICES // 28, id="nested"),
    ],
)
def test_permutation_preserves_group_counts_within_units(
    group_codes, pair_codes, cluster_codes, rng
):
    unit_codes = cluster_codes if pair_codes is None else pair_codes
    design = SamplingDesign(np.arange(len(group_codes)), len(group_codes), cluster_codes)
    permuted_codes = PermutationScheme.from_design(design, group_codes, pair_codes).draw_groups(rng)
    original_counts = pd.crosstab(unit_codes, group_codes).to_numpy()
    permuted_counts = pd.crosstab(unit_codes, permuted_codes).to_numpy()
    assert (permuted_codes != group_codes).any()
    np.testing.assert_array_equal(np.sort(original_counts), np.sort(permuted_counts))
    spans_groups = np.count_nonzero(original_counts, axis=1) > 1
    np.testing.assert_array_equal(original_counts[spans_groups], permuted_counts[spans_groups])
