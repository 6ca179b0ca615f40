"""The solver of blocks whose graph is dense."""

import numpy as np
import pytest

import glassostat as gs
from glassostat._solvers import ascent, projected_gradient
from tests.helpers import build_penalty_matrix, compute_reference_gap

P = 75  # not a multiple of the lane count, and large enough to be inverted by halves


@pytest.fixture
def outcomes(monkeypatch):
    """Lower the minimum size, and record whether each call returns a solution."""
    outcomes = []

    def record_call(*arguments):
        result = projected_gradient.solve_dense_graph(*arguments)
        outcomes.append(result is not None)
        return result

    monkeypatch.setattr(projected_gradient, "_MIN_SIZE", P)
    monkeypatch.setattr(ascent, "solve_dense_graph", record_call)
    return outcomes


@pytest.fixture(scope="module")
def correlation():
    return gs.simulate.random(P, seed=0).sample(300, seed=0).corr().to_numpy()


def assert_optimal(fit, model, penalties):
    """Compare with a solution by sweeps, whose optimality is checked independently."""
    exact = model.fit(fit.penalty, tol=1e-14)
    covariance = model.sample_covariance.to_numpy()
    assert compute_reference_gap(covariance, exact.precision, penalties) < 1e-9
    assert fit.objective - exact.objective <= fit.duality_gap <= 1e-8 * P


def test_path_is_optimal_and_passes_between_the_solvers(correlation, outcomes):
    model = gs.GraphicalModel.from_covariance(correlation)
    path = model.path([0.2, 0.03, 0.025, 0.02])
    assert outcomes == [True] * 3
    for fit in path:
        assert_optimal(fit, model, build_penalty_matrix(P, fit.penalty))
    assert path[-1].n_iter < model.fit(0.02).n_iter


def test_weights_force_and_forbid_edges(correlation, outcomes):
    weights = np.triu(np.random.default_rng(0).choice([0, 0.5, 2, np.inf], (P, P)), 1)
    weights += weights.T
    model = gs.GraphicalModel.from_covariance(correlation, penalty_weights=weights)
    fit = model.fit(0.02)
    assert outcomes == [True]
    assert fit.precision.to_numpy()[weights == 0].all()
    assert not fit.precision.to_numpy()[np.isinf(weights)].any()
    assert_optimal(fit, model, 0.02 * weights)


def test_sweeps_continue_if_convergence_is_slow(outcomes):
    walks = np.random.default_rng(0).standard_normal((100, P)).cumsum(axis=1)
    model = gs.GraphicalModel.from_covariance(np.corrcoef(walks.T))
    fit = model.fit(3e-4)
    assert outcomes == [False]
    assert_optimal(fit, model, build_penalty_matrix(P, 3e-4))
