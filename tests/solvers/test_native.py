"""The coordinate descent solver."""

import signal
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

import glassostat as gs
from glassostat._linalg import correlation
from glassostat._solvers import driver, problem
from glassostat._solvers.records import SolverOptions
from tests.helpers import (
    build_penalty_matrix,
    compute_reference_gap,
    compute_relative_difference,
    draw_correlated_sample,
    get_edge_set,
    start_python,
)

# Tuples of (seed, n, p, penalty).
PROBLEM_STRATEGY = st.tuples(
    st.integers(0, 10**6), st.integers(4, 120), st.integers(2, 40), st.floats(0.02, 0.7)
)


@given(PROBLEM_STRATEGY)
def test_solution_is_symmetric_definite_and_satisfies_kkt_conditions(case):
    seed, n, p, penalty = case
    observations = draw_correlated_sample(np.random.default_rng(seed), n, p)
    fit = gs.GraphicalModel.from_covariance(np.corrcoef(observations.T)).fit(penalty, tol=1e-16)
    theta = fit.precision.to_numpy()
    sigma = fit.covariance.to_numpy()
    assert (theta == theta.T).all()
    assert (sigma == sigma.T).all()
    assert np.linalg.eigvalsh(theta)[0] > 0
    np.testing.assert_allclose(theta @ sigma, np.eye(p), atol=1e-9)
    residual = sigma - np.corrcoef(observations.T)
    penalties = build_penalty_matrix(p, penalty)
    assert (np.abs(residual) <= penalties + 1e-6).all()
    np.testing.assert_allclose(
        residual[theta != 0], (penalties * np.sign(theta))[theta != 0], atol=1e-6
    )


@given(PROBLEM_STRATEGY)
def test_solution_is_equivariant_under_permutation_and_scaling(case):
    seed, n, p, penalty = case
    rng = np.random.default_rng(seed)
    observations = draw_correlated_sample(rng, n, p)
    order = rng.permutation(p)
    scale = 10 ** rng.uniform(-6, 6, p)
    fit = gs.GraphicalModel.from_covariance(np.cov(observations.T)).fit(penalty, tol=1e-16)
    transformed = observations[:, order] * scale
    transformed_model = gs.GraphicalModel.from_covariance(np.cov(transformed.T))
    transformed_fit = transformed_model.fit(penalty, tol=1e-16)
    expected = fit.precision.to_numpy()[np.ix_(order, order)] / np.outer(scale, scale)
    assert compute_relative_difference(transformed_fit.precision, expected) < 1e-6


@given(PROBLEM_STRATEGY, st.sampled_from([1e-2, 1e-5, 1e-8]))
def test_duality_gap_bounds_suboptimality(case, tol):
    seed, n, p, penalty = case
    observations = draw_correlated_sample(np.random.default_rng(seed), n, p)
    model = gs.GraphicalModel.from_covariance(np.cov(observations.T))
    approximate_fit = model.fit(penalty, tol=tol)
    exact_fit = model.fit(penalty, tol=1e-16)
    assert 0 <= approximate_fit.duality_gap <= tol * p
    assert approximate_fit.objective - exact_fit.objective <= approximate_fit.duality_gap + 1e-11


@pytest.mark.parametrize(("p", "penalty"), [(300, 0.2), (600, 0.25), (512, 0.3), (200, 0.01)])
def test_large_fits_have_small_reference_gap(rng, p, penalty):
    matrix = np.corrcoef(draw_correlated_sample(rng, 150, p).T)
    fit = gs.GraphicalModel.from_covariance(matrix).fit(penalty)
    theta = fit.precision.to_numpy()
    penalties = build_penalty_matrix(p, penalty)
    objective = np.sum(matrix * theta + penalties * np.abs(theta)) - np.linalg.slogdet(theta)[1]
    assert fit.objective == pytest.approx(objective, abs=1e-9)
    # The package's dual point is the solver's iterate, which gives a smaller gap than Θ⁻¹.
    assert compute_reference_gap(matrix, theta, penalties) < 1e-6 * p


@pytest.mark.parametrize("isolate_count", [0, 30])
def test_solution_is_invariant_to_reordering_and_thread_count(rng, monkeypatch, isolate_count):
    factors = rng.standard_normal((200, 12))
    observations = factors[:, rng.integers(12, size=840)] + 0.6 * rng.standard_normal((200, 1))
    observations = np.c_[observations, np.zeros((200, isolate_count))] + rng.standard_normal(
        (200, 840 + isolate_count)
    )
    variable_weights = rng.uniform(0.48, 0.52, 840 + isolate_count)
    weights = np.add.outer(variable_weights, variable_weights)
    model = gs.GraphicalModel(observations, penalty_weights=weights)

    def fit_precisions(thread_count, min_reordered_size):
        for module in (correlation, problem, driver):
            monkeypatch.setattr(module, "MIN_REORDERED_SIZE", min_reordered_size)
        with threadpool_limits(thread_count):
            fit = model.path([0.45, 0.35], tol=1e-12)[1]
            return fit.precision.to_numpy(), fit.refit().precision.to_numpy()

    unordered_results = fit_precisions(1, 10**6)
    reordered_results = fit_precisions(1, 100)
    assert np.array_equal(reordered_results, fit_precisions(2, 100))
    for expected, actual in zip(unordered_results, reordered_results, strict=True):
        assert not np.array_equal(expected, actual)  # confirms that the variables were reordered
        assert compute_relative_difference(expected, actual) < 1e-4


def test_working_set_grows_to_hold_all_edges_of_hub():
    covariance = gs.simulate.star(500, 499, 0.6).covariance
    fit = gs.GraphicalModel.from_covariance(covariance).fit(0.3, tol=1e-14)
    assert fit.graph.degree[0] == 499
    penalties = build_penalty_matrix(500, 0.3)
    assert compute_reference_gap(covariance, fit.precision.to_numpy(), penalties) < 1e-8


@pytest.mark.parametrize("max_iter", [1, 2, 3])
def test_reaching_max_iter_warns_and_returns_valid_gap(rng, max_iter):
    model = gs.GraphicalModel(rng.standard_normal((60, 1)) + 0.3 * rng.standard_normal((60, 80)))
    with pytest.warns(gs.ConvergenceWarning, match="Raise max_iter"):
        fit = model.fit(0.02, max_iter=max_iter)
    assert not fit.converged
    assert fit.n_iter == max_iter
    assert np.linalg.eigvalsh(fit.precision)[0] > 0
    assert fit.objective - model.fit(0.02).objective <= fit.duality_gap < np.inf
    assert "not converged" in str(fit.summary())


def test_unpenalized_edges_converge_on_singular_matrix(rng):
    weights = np.where(np.abs(np.subtract.outer(range(30), range(30))) <= 2, 0.0, 1)
    observations = rng.standard_normal((6, 30))
    fit = gs.GraphicalModel(observations, penalty_weights=weights).fit(0.1)
    assert fit.converged
    assert fit.verify().agrees


def test_indefinite_matrix_is_solved_if_optimum_exists():
    matrix = np.array([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]])
    fit = gs.GraphicalModel.from_covariance(matrix).fit(0.45, tol=1e-14)
    np.testing.assert_allclose(fit.covariance, (matrix + np.eye(3)) / 2, atol=1e-6)


def test_solution_matches_closed_forms():
    diagonal_model = gs.GraphicalModel.from_covariance(np.diag([1.0, 4, 5]))
    np.testing.assert_allclose(diagonal_model.fit(0.1).precision, np.diag([1, 0.25, 0.2]))
    assert gs.GraphicalModel.from_covariance([[4]]).fit(0).precision.iloc[0, 0] == 0.25
    bivariate_model = gs.GraphicalModel.from_covariance(
        [[1, 0.6], [0.6, 1]], penalize_diagonal=True
    )
    np.testing.assert_allclose(
        bivariate_model.fit(0.1).covariance, [[1.1, 0.5], [0.5, 1.1]], atol=1e-6
    )
    np.testing.assert_allclose(bivariate_model.fit(1e30).covariance, np.eye(2) * 1e30)


def test_zero_penalty_gives_inverse_covariance(data):
    fit = gs.GraphicalModel(data).fit(0)
    np.testing.assert_allclose(fit.precision, np.linalg.inv(data.cov(ddof=0)), atol=1e-12)
    assert "nearly complete" in str(fit.summary())


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_solution_is_equivariant_under_scaling_of_covariance_and_penalty(data, factor):
    fit = gs.GraphicalModel.from_covariance(data.cov(), standardize=False).fit(0.1)
    scaled_model = gs.GraphicalModel.from_covariance(data.cov() * factor, standardize=False)
    scaled_fit = scaled_model.fit(0.1 * factor)
    assert get_edge_set(fit) == get_edge_set(scaled_fit)
    assert compute_relative_difference(scaled_fit.precision * factor, fit.precision) < 1e-6


INTERRUPTED_FIT_SCRIPT = """
import signal
import threading

import numpy as np

import glassostat as gs
from glassostat._solvers import ascent

signal.signal(signal.SIGINT, signal.default_int_handler)
original_kernel = ascent.run_ascent
calls = []

def count_kernel_calls(*arguments):
    calls.append(1)
    if len(calls) == 2:
        print("running", flush=True)
    return original_kernel(*arguments)

ascent.run_ascent = count_kernel_calls
model = gs.GraphicalModel(np.random.default_rng(0).standard_normal((50, 1200)))
try:
    model.fit(0.05, tol=1e-30)
except KeyboardInterrupt:
    for thread in threading.enumerate()[1:]:
        thread.join()
    print(len(calls), model.fit(0.6).converged)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_sigint_stops_fit_and_later_fits_converge():
    process = start_python(INTERRUPTED_FIT_SCRIPT)
    assert process.stdout.readline() == "running\n"
    process.send_signal(signal.SIGINT)
    call_count, converged = process.communicate()[0].split()
    assert int(call_count) <= 4
    assert converged == "True"


@pytest.mark.parametrize("penalize_diagonal", [False, True])
def test_larger_penalty_starts_from_the_previous_solution(penalize_diagonal):
    data = gs.simulate.random(150, seed=0).sample(300, seed=0)
    model = gs.GraphicalModel(data, method="pearson", penalize_diagonal=penalize_diagonal)
    program = model.state.estimator_input.problem
    path = driver.PathSolver(program, SolverOptions())
    iteration_counts = []
    for penalty in (0.05, 0.0501, 0.2, 0.3):  # the last splits into components
        warm = path.solve(penalty)
        cold = driver.PathSolver(program, SolverOptions()).solve(penalty)
        assert warm.objective == pytest.approx(cold.objective, abs=150e-8)
        iteration_counts.append((warm.n_iter, cold.n_iter))
    assert iteration_counts[1][0] < iteration_counts[1][1]
