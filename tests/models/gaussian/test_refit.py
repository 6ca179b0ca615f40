"""The maximum-likelihood refit on a selected graph, and pruning."""

import numpy as np
import pytest

import glassostat as gs
from tests.helpers import get_edge_set


def test_refit_is_constrained_maximum_likelihood_estimate(data):
    penalized = gs.GraphicalModel(data).fit(0.15, tol=1e-15)
    refit = penalized.refit()
    support = penalized.precision.to_numpy() != 0
    assert get_edge_set(refit) == get_edge_set(refit.penalized) == get_edge_set(penalized)
    np.testing.assert_allclose(
        refit.covariance.to_numpy()[support], data.cov(ddof=0).to_numpy()[support], atol=1e-6
    )
    assert refit.llf > penalized.llf
    assert refit.penalty == 0.15


def test_pruning_recovers_graph_that_ebic_overselects():
    bands = [(1, 0.5), (-1, 0.5), (2, 0.25), (-2, 0.25)]
    theta = np.eye(30) + sum(value * np.eye(30, k=offset) for offset, value in bands)
    fit = gs.GraphicalModel(gs.simulate.Population(theta).sample(3000, seed=0)).fit("ebic")
    assert fit.n_edges > 57
    assert ((fit.refit(prune=True).precision != 0) == (theta != 0)).all(axis=None)


def test_pruning_never_adds_edges():
    fit = gs.GraphicalModel(gs.simulate.random(30, seed=0).sample(1000, seed=0)).fit(0.25)
    lasso_edges = get_edge_set(fit)
    assert get_edge_set(fit.refit(prune=True)) <= lasso_edges
    assert get_edge_set(fit.model.fit()) - lasso_edges  # an unrestricted search does add edges


@pytest.mark.parametrize("p", [3, 30, 120])
def test_exact_collinearity_is_detected_despite_rounding(p):
    for seed in range(12):
        observations = gs.simulate.chain(p, 0.5).sample(100, seed=seed)
        observations[1] = (1, 3.7, -0.1)[seed % 3] * observations[0] + seed % 2
        fit = gs.GraphicalModel(observations).fit()
        assert "No maximum-likelihood estimate" in str(fit.summary())
        assert fit.precision.loc[0, 0] < 1e4


def test_refit_of_factor_that_explains_singular_covariance_uses_ridge():
    model = gs.GraphicalModel.from_covariance(np.ones((2, 2)), nobs=10)
    refit = model.fit(0.5, hidden_penalty=0.2).refit()
    np.testing.assert_allclose(refit.covariance, [[1, 0.999], [0.999, 1]], atol=1e-5)
