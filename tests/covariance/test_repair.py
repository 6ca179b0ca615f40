"""The projection of an indefinite matrix onto the positive semidefinite cone."""

import numpy as np
import pytest

import glassostat as gs
from tests.helpers import get_summary_text, mask_at_random


@pytest.mark.parametrize("method", ["pearson", "spearman", "kendall"])
def test_indefinite_estimates_are_repaired(method):
    observations = mask_at_random(gs.simulate.chain(20, 0.5).sample(30, seed=0), 0.4)
    fit = gs.GraphicalModel(observations, method=method).fit(0.02)
    assert np.linalg.eigvalsh(fit.model.sample_covariance)[0] > -1e-12
    assert "were repaired" in get_summary_text(fit)


def test_nearest_covariance_matches_cvxpy(rng):
    import cvxpy as cp

    upper_triangle = np.triu(rng.uniform(-1, 1, (6, 6)), 1)
    matrix = upper_triangle + upper_triangle.T + np.eye(6)
    nearest = cp.Variable((6, 6), PSD=True)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(nearest - matrix)), [cp.diag(nearest) == 1])
    problem.solve(cp.SCS, eps=1e-9)
    np.testing.assert_allclose(gs.nearest_covariance(matrix), nearest.value, atol=1e-5)
