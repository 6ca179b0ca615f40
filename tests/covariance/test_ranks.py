"""Spearman's and Kendall's correlations."""

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from glassostat._covariance.kendall import compute_kendall_correlations
from tests.helpers import estimate_correlation, mask_at_random


def test_rank_methods_match_pandas(data):
    tied = data.assign(a=data.a.round(), b=data.b.round())
    np.testing.assert_allclose(
        estimate_correlation(tied, method="spearman"), 2 * np.sin(np.pi / 6 * tied.corr("spearman"))
    )
    incomplete = mask_at_random(tied, 0.1)
    np.testing.assert_allclose(
        estimate_correlation(incomplete, method="kendall"),
        np.sin(np.pi / 2 * incomplete.corr("kendall")),
    )
    for method in ("spearman", "kendall"):
        assert gs.GraphicalModel(data, method=method).nobs == pytest.approx(
            400 * 9 / np.pi**2, rel=0.01
        )


@pytest.mark.parametrize(("n", "p"), [(5, 3), (60, 9), (700, 17), (9000, 4)])
@pytest.mark.parametrize("resolution", [1, 4, 1e9])
def test_kendall_matches_pandas_with_ties_and_missing_values(rng, n, p, resolution):
    latent = rng.standard_normal((n, p)) + rng.random((n, 1))
    observations = pd.DataFrame(np.round(resolution * latent))
    if n > 5:
        observations = mask_at_random(observations, 0.1)
    expected = np.sin(np.pi / 2 * observations.corr("kendall"))
    actual = compute_kendall_correlations(observations.to_numpy(), None)[0]
    np.testing.assert_allclose(actual, expected, atol=1e-12)
