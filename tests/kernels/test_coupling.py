import numpy as np
import pytest
from scipy.optimize import lsq_linear

from glassostat._kernels.coupling import CHAIN_COUPLING, FUSED_COUPLING, apply_prox_to_columns


@pytest.mark.parametrize("coupling", [FUSED_COUPLING, CHAIN_COUPLING])
@pytest.mark.parametrize("group_count", [2, 3, 12])
def test_fusion_prox_matches_its_dual_and_has_exact_ties(coupling, group_count):
    identity = np.eye(group_count)
    i, j = np.triu_indices(group_count, 1)
    differences = (identity[i] - identity[j])[(coupling == FUSED_COUPLING) | (j == i + 1)]
    similarities = np.r_[np.geomspace(1e-3, 10, 30), 1e12]
    points = np.random.default_rng(0).standard_normal((group_count, len(similarities)))
    actual = points.copy()
    apply_prox_to_columns(coupling, np.zeros(len(similarities)), similarities, actual)

    for point, similarity, values in zip(points.T, similarities, actual.T, strict=True):
        bound = min(similarity, 100)  # fuses all groups, and keeps the reference accurate
        dual = lsq_linear(differences.T, point, (-bound, bound), "bvls", tol=1e-14).x
        expected = point - differences.T @ dual
        np.testing.assert_allclose(values, expected, atol=1e-12)
        assert ((differences @ values == 0) == (np.abs(differences @ expected) < 1e-9)).all()
