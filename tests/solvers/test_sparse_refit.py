"""The sparse solver's refit of ill-conditioned graphs with many cycles."""

import numpy as np
import pytest

import glassostat as gs
from glassostat._linalg import sparse_factor
from glassostat._linalg.correlation import DenseCorrelation
from glassostat._linalg.penalty_weights import PenaltyWeights
from glassostat._linalg.precision import Precision
from glassostat._solvers import preconditioners, problem, sparse
from glassostat._solvers.driver import solve_on_graph
from glassostat._solvers.records import SolverOptions
from glassostat._utils import threads
from scenarios.large_graphs import draw_expression_sample
from tests.helpers import compute_relative_difference, get_edge_set


@pytest.fixture(scope="module")
def observations():
    return draw_expression_sample(400, seed=0)


@pytest.fixture(scope="module")
def dense_fit(observations):
    return gs.GraphicalModel(observations, method="pearson").fit(gs.Auto(confirm=False))


@pytest.fixture
def refit_sparsely(monkeypatch, dense_fit):
    monkeypatch.setattr(problem, "MIN_SPARSE_SIZE", 2)

    def refit(correlation, graph=dense_fit.state.precision, **options):
        sparse_problem = problem.Problem(DenseCorrelation(correlation), PenaltyWeights(None))
        return solve_on_graph(sparse_problem, graph, SolverOptions(**options))

    return refit


@pytest.mark.parametrize("min_single_precision_size", [1, 10**6], ids=["single", "double"])
def test_refit_matches_covariances_within_certified_gap(
    monkeypatch, observations, dense_fit, refit_sparsely, min_single_precision_size
):
    monkeypatch.setattr(sparse_factor, "_MIN_SINGLE_PRECISION_SIZE", min_single_precision_size)
    correlation = np.corrcoef(observations.T)
    solution = refit_sparsely(correlation, tol=1e-16)
    theta = solution.precision.to_dense()
    np.testing.assert_array_equal(theta != 0, dense_fit.state.precision.to_dense() != 0)
    assert np.abs(np.linalg.inv(theta) - correlation)[theta != 0].max() < 1e-6

    approximate = refit_sparsely(correlation, tol=1e-5)
    assert 0 < approximate.loss - solution.loss <= approximate.duality_gap <= 1e-5 * 400
    _, expected_logdet = np.linalg.slogdet(approximate.precision.to_dense())
    assert approximate.logdet == pytest.approx(expected_logdet, abs=1e-10)


def test_score_matching_needs_fewer_iterations(monkeypatch, observations, refit_sparsely):
    correlation = np.corrcoef(observations.T)
    solution = refit_sparsely(correlation)
    monkeypatch.setattr(preconditioners, "_MAX_VARIANCE_ENTRIES_PER_VARIABLE", 0)
    simple_solution = refit_sparsely(correlation)
    assert solution.loss == pytest.approx(simple_solution.loss, abs=1e-8 * 400)
    assert solution.n_iter < min(35, simple_solution.n_iter / 3)


def test_indefinite_matrix_is_refitted_if_it_has_a_completion(refit_sparsely):
    correlation = np.eye(200)
    pairs = np.array([np.arange(200), np.roll(np.arange(200), 1)])
    correlation[pairs[0], pairs[1]] = correlation[pairs[1], pairs[0]] = 0.99
    solution = refit_sparsely(correlation, Precision.from_pairs(pairs, 200))
    assert solution.is_within_tolerance(1e-8)
    covariance = np.linalg.inv(solution.precision.to_dense())
    np.testing.assert_allclose(covariance[pairs[0], pairs[1]], 0.99, atol=1e-2)


def test_duplicate_column_raises_before_any_factorization(
    monkeypatch, observations, dense_fit, refit_sparsely
):
    graph = dense_fit.state.precision
    duplicated = observations.copy()
    duplicated[:, graph.rows[0]] = duplicated[:, graph.columns[0]]
    monkeypatch.delattr(sparse._RestrictedProblem, "minimize_objective")
    with pytest.raises(gs.NoSolutionError, match="collinear"):
        refit_sparsely(np.corrcoef(duplicated.T))


def test_default_fit_is_invariant_to_solver_and_column_order(monkeypatch, observations, dense_fit):
    monkeypatch.setattr(problem, "MIN_SPARSE_SIZE", 2)
    fit = gs.GraphicalModel(observations[:, ::-1], method="pearson").fit(gs.Auto(confirm=False))
    assert fit.converged
    assert {(399 - j, 399 - i) for i, j in get_edge_set(fit)} == get_edge_set(dense_fit)
    precision = np.asarray(fit.precision)[::-1, ::-1]
    assert compute_relative_difference(precision, dense_fit.precision) < 1e-3


def test_refit_does_not_depend_on_thread_count(monkeypatch, observations, refit_sparsely):
    correlation = np.corrcoef(observations.T)
    monkeypatch.setattr(preconditioners, "_MIN_LEADING_EIGENVALUE", 2)  # for several batches
    monkeypatch.setattr(threads, "_MIN_PARALLEL_NANOSECONDS", 0)
    values = []
    for thread_count in (1, 3):
        monkeypatch.setattr(threads, "get_thread_count", lambda count=thread_count: count)
        values.append(refit_sparsely(correlation).precision.values)
    np.testing.assert_array_equal(*values)


def test_barrier_does_not_slow_a_lattice(refit_sparsely):
    population = gs.simulate.grid(30, 0.245)
    correlation = np.corrcoef(population.sample(300, seed=0).T)
    solution = refit_sparsely(correlation, Precision.from_dense(population.precision))
    assert solution.is_within_tolerance(1e-8)
    assert solution.n_iter <= 14  # 10, and 20 if the barrier always starts
