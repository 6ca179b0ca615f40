"""The agreement of the native solver with the reference solvers, cvxpy and R's glasso."""

import numpy as np
import pytest

import glassostat as gs
from glassostat import GraphicalModel
from tests.helpers import compute_relative_difference, draw_correlated_sample


def draw_problem(seed):
    rng = np.random.default_rng(seed)
    p = rng.integers(3, 16)
    n = rng.choice([8, 30, 200])
    observations = draw_correlated_sample(rng, n, p) + (seed % 4 == 0) * rng.standard_normal((n, 1))
    weights = None
    if seed % 3 == 0:
        weights = np.triu(rng.choice([0.5, 1, 2, np.inf], (p, p)), 1)
        weights[0, 1] = 0
        weights = weights + weights.T + np.diag(rng.uniform(0, 2, p))
    model = gs.GraphicalModel(
        observations * rng.uniform(0.5, 2, p),
        standardize=seed % 2 == 0,
        penalty_weights=weights,
        penalize_diagonal=seed % 5 < 2,
    )
    return model, rng.choice([0.03, 0.1, 0.3])


@pytest.mark.parametrize("seed", range(36))
def test_native_solver_matches_cvxpy(seed):
    model, penalty = draw_problem(seed)
    native = model.fit(penalty, solver="cd", tol=1e-13)
    reference = model.fit(penalty, solver="cvxpy", tol=1e-13)
    assert ((native.precision == 0) == (reference.precision == 0)).all(axis=None)
    assert compute_relative_difference(native.precision, reference.precision) < 1e-5
    assert native.objective == pytest.approx(reference.objective, abs=1e-9)


@pytest.mark.r("rpy2", "glasso")
@pytest.mark.parametrize("seed", range(12))
def test_native_solver_matches_r_solver_for_every_option(seed):
    model, penalty = draw_problem(seed)
    verification = model.fit(penalty, tol=1e-13).verify("r")
    assert verification.agrees
    assert verification.max_difference < 1e-5


@pytest.mark.parametrize("solver", ["cd", "cvxpy"])
def test_solvers_respect_zero_and_infinite_penalty_weights(data, solver):
    weights = {("a", "h"): 0, ("b", "c"): np.inf}
    model = gs.GraphicalModel(data, penalty_weights=weights)
    for penalty in (0, 0.2, 5):
        fit = model.fit(penalty, solver=solver, tol=1e-13)
        assert fit.precision.loc["b", "c"] == 0
        assert fit.covariance.loc["a", "h"] == pytest.approx(
            data.cov(ddof=0).loc["a", "h"], abs=1e-5
        )


@pytest.mark.parametrize(
    "solver", ["cd", "cvxpy", pytest.param("r", marks=pytest.mark.r("rpy2", "glasso"))]
)
@pytest.mark.parametrize("p", [5, 60])
def test_unbounded_objective_raises_no_solution_error(rng, solver, p):
    upper_triangle = np.triu(rng.choice([-0.9, 0.9], (p, p)), 1)
    matrix = upper_triangle + upper_triangle.T + np.eye(p)
    min_eigenvalue = f"{np.linalg.eigvalsh(matrix)[0]:.3g}"
    with pytest.raises(gs.NoSolutionError, match=f"{min_eigenvalue}.*nearest_covariance"):
        GraphicalModel.from_covariance(matrix).fit(0.05, solver=solver)
    for rule in ("auto", "ebic"):
        with pytest.raises(gs.NoSolutionError, match="indefinite"):
            GraphicalModel.from_covariance(matrix, 1000).fit(rule, solver=solver)
    assert GraphicalModel.from_covariance(gs.nearest_covariance(matrix)).fit(0.05).converged


def test_cvxpy_raises_above_size_limit():
    model = gs.GraphicalModel.from_covariance(gs.simulate.chain(201, 0.5).covariance)
    with pytest.raises(gs.TooLargeError, match=r"at most 200 .* 201"):
        model.fit(0.1, solver="cvxpy")
