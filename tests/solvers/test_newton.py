"""Newton refinement."""

import numpy as np
import pytest

import glassostat as gs
from glassostat._linalg.precision import Precision
from glassostat._solvers import newton
from glassostat._solvers.certificate import certify_solution
from glassostat._solvers.newton import refine_with_newton
from glassostat._solvers.records import Block, SolverOptions
from tests.helpers import build_penalty_matrix, compute_reference_gap, draw_correlated_sample


@pytest.mark.parametrize("seed", range(8))
def test_newton_converges_from_identity(seed):
    rng = np.random.default_rng(seed)
    covariance = np.corrcoef(draw_correlated_sample(rng, 12 + 10 * seed, 15).T)
    penalties = np.triu(rng.choice([0.05, 0.1, np.inf], (15, 15)), 1)
    penalties[0, 1] = 0
    block = Block(covariance, penalties + penalties.T)
    initial_solution = certify_solution(block, Precision.from_dense(np.eye(15)), np.eye(15), 0)
    precision = refine_with_newton(
        block, initial_solution, SolverOptions(tol=1e-14)
    ).precision.to_dense()
    assert compute_reference_gap(covariance, precision, block.penalties) < 1e-10


def test_newton_solves_nearly_complete_graph_through_its_zero_entries(monkeypatch, rng):
    monkeypatch.setattr(newton, "MAX_NEWTON_UNKNOWNS", 60)
    covariance = np.corrcoef(draw_correlated_sample(rng, 200, 25).T)
    block = Block(covariance, build_penalty_matrix(25, 5e-4))
    initial_fit = gs.GraphicalModel.from_covariance(covariance).fit(6e-4)
    initial_solution = initial_fit.state.estimate.solution
    precision = refine_with_newton(block, initial_solution, SolverOptions(tol=1e-14)).precision
    assert 240 < precision.n_edges < 300
    assert compute_reference_gap(covariance, precision.to_dense(), block.penalties) < 1e-10
