"""The solver of large, sparse components, compared with the dense solver."""

import numpy as np
import pytest

import glassostat as gs
from glassostat._covariance import pearson
from glassostat._data import penalty_weights
from glassostat._linalg.precision import Precision
from glassostat._solvers import driver, problem
from scenarios.large_graphs import draw_connected_sample
from tests.helpers import compute_relative_difference, get_edge_set


def force_sparse_solver(monkeypatch):
    """Lower the size thresholds of the sparse solver, and make any use of the dense one fail."""
    for module in (problem, penalty_weights):
        monkeypatch.setattr(module, "MIN_SPARSE_SIZE", 2)
    monkeypatch.setattr(pearson, "MIN_FACTORED_SIZE", 2)
    monkeypatch.setattr(problem, "_MAX_SPARSE_DEGREE", 100)
    monkeypatch.setattr(problem, "_SCREENED_PAIRS_PER_VARIABLE", 40)
    monkeypatch.setitem(driver.SOLVERS, "cd", None)


@pytest.mark.parametrize("graph_type", ["chain", "tree", "grid", "random", "strong"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"standardize": False},
        {"penalize_diagonal": True},
        {"penalty_weights": {(0, 1): 0, (2, 3): np.inf, (4, 5): 0.1}},
    ],
    ids=str,
)
def test_sparse_solver_matches_dense_solver(monkeypatch, graph_type, options):
    if graph_type == "strong":  # some edges have an absolute correlation below the penalty
        population = gs.simulate.random(200, 3, smallest_eigenvalue=0.02, seed=1)
        observations = population.sample(190, seed=0)
        penalty = 0.2
    else:
        observations, penalty = draw_connected_sample(graph_type, 225, 200)
    scale = np.linspace(1, 1.2, observations.shape[1])
    observations = observations / np.std(observations, axis=0) * scale
    dense_fit = gs.GraphicalModel(observations, **options).fit(penalty, tol=1e-14)
    dense_refit = dense_fit.refit()
    force_sparse_solver(monkeypatch)
    model = gs.GraphicalModel(observations, **options)
    fit = model.fit(penalty, tol=1e-14)
    approximate_fit = model.fit(penalty, tol=1e-5)
    assert get_edge_set(fit) == get_edge_set(dense_fit)
    assert compute_relative_difference(fit.precision, dense_fit.precision) < 1e-5
    suboptimality = approximate_fit.objective - dense_fit.objective
    assert -1e-10 <= suboptimality <= approximate_fit.duality_gap + 1e-10
    assert compute_relative_difference(fit.refit().precision, dense_refit.precision) < 1e-5


def test_edge_outside_initial_working_set_is_added(monkeypatch):
    matrix = np.eye(100)
    matrix[[0, 1, 1, 2], [1, 0, 2, 1]] = 0.7
    force_sparse_solver(monkeypatch)
    assert gs.GraphicalModel.from_covariance(matrix).fit(0.1).n_edges == 3


def test_collinear_refit_uses_ridge_and_max_iter_warns(monkeypatch):
    observations, _ = draw_connected_sample("chain", 200, 150)
    force_sparse_solver(monkeypatch)
    collinear_refit = gs.GraphicalModel(np.c_[observations, observations[:, 0]]).fit(0.4).refit()
    assert collinear_refit.state.estimate.ridge == 0.001
    with pytest.warns(gs.ConvergenceWarning):
        gs.GraphicalModel(observations).fit(0.2, max_iter=1)


def test_large_component_is_never_densified(monkeypatch, tmp_path):
    observations, penalty = draw_connected_sample("tree", 6500, 300)
    monkeypatch.delattr(Precision, "to_dense")
    monkeypatch.delattr(problem.Problem, "build_block")
    fit = gs.GraphicalModel(observations, penalty_weights={(0, 1): 0}).fit(penalty).refit()
    fit.save(tmp_path / "fit")
    assert str(gs.load(tmp_path / "fit").summary()) == str(fit.summary())
    assert fit.graph.has_edge(0, 1)
    assert np.bincount(fit.state.precision.label_components()).max() > 6300


def test_default_rule_solves_only_sparse_problems_on_large_tree(monkeypatch):
    observations, _ = draw_connected_sample("tree", 6500, 300)
    original_solve = driver.PathSolver.solve
    edge_counts = []

    def solve_and_record(self, penalty):
        solution = original_solve(self, penalty)
        edge_counts.append(solution.precision.n_edges)
        return solution

    monkeypatch.setattr(driver.PathSolver, "solve", solve_and_record)
    assert gs.GraphicalModel(observations).fit().n_edges == pytest.approx(6499, rel=0.01)
    assert max(edge_counts) < 1.3 * 6499
