import numpy as np
import pytest

import glassostat as gs
from glassostat._linalg import sparse_factor


@pytest.mark.parametrize("dense_flop_cost", [0, 0.02, 1e9])
def test_sparse_factor_matches_dense_logdet_and_inverse(monkeypatch, dense_flop_cost):
    monkeypatch.setattr(sparse_factor, "_DENSE_FLOP_COST", dense_flop_cost)
    theta = gs.simulate.random(300, 3, seed=0).precision
    nonzero_indices = np.nonzero(theta)
    expected = np.linalg.inv(theta)
    factor = sparse_factor.SparseFactor(*nonzero_indices, 300)
    indefinite = theta - 0.11 * np.eye(300)
    assert np.isnan(factor.factorize(indefinite[nonzero_indices]))
    assert factor.factorize(theta[nonzero_indices]) == pytest.approx(np.linalg.slogdet(theta)[1])
    np.testing.assert_allclose(
        factor.compute_selected_inverse(), expected[nonzero_indices], atol=1e-12
    )
    np.testing.assert_allclose(factor.solve(np.eye(300, 5)), expected[:, :5], atol=1e-11)
    inverse = np.zeros((300, 300))
    for row_indices, column_indices, values in factor.iter_inverse_blocks():
        inverse[np.ix_(row_indices, column_indices)] = values
    np.testing.assert_allclose(np.where(inverse, inverse, inverse.T), expected, atol=1e-11)
