import networkx as nx
import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Lasso

import glassostat as gs


@pytest.mark.parametrize("rule", ["or", "and"])
def test_neighborhoods_match_sklearn_lasso(rule):
    observations = gs.simulate.random(30, seed=0).sample(25, seed=0).to_numpy()
    z = stats.zscore(observations)
    expected = np.zeros((30, 30))
    for j in range(30):
        is_predictor = np.arange(30) != j
        lasso = Lasso(0.1, tol=1e-13, max_iter=10**6).fit(z[:, is_predictor], z[:, j])
        expected[j, is_predictor] = lasso.coef_
    result = gs.GraphicalModel(observations).neighborhoods(0.1, rule)
    np.testing.assert_allclose(result.coefficients, expected, atol=1e-7)
    combine_supports = np.logical_or if rule == "or" else np.logical_and
    expected_adjacency = combine_supports(expected, expected.T)
    assert (nx.to_numpy_array(result.graph, weight=None) == expected_adjacency).all()
