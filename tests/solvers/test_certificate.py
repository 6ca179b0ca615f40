"""The duality gap certificate."""

import numpy as np
import pytest

from glassostat._linalg.precision import Precision
from glassostat._solvers.certificate import certify_solution
from glassostat._solvers.records import Block
from tests.helpers import build_penalty_matrix


@pytest.mark.parametrize(("p", "degree"), [(5, 2), (33, 9), (65, 1), (150, 5), (450, 2), (450, 30)])
def test_certificate_matches_dense_formula(rng, p, degree):
    upper_triangle = np.triu(rng.uniform(-1, 1, (p, p)) * (rng.random((p, p)) < degree / p), 1)
    theta = upper_triangle + upper_triangle.T
    theta += np.diag(rng.uniform(0.2, 1, p) - np.linalg.eigvalsh(theta)[0])
    noise = rng.standard_normal((2, p, p)) * 1e-5
    covariance, inverse_estimate = np.linalg.inv(theta) + noise + noise.transpose(0, 2, 1)
    penalties = build_penalty_matrix(p, 2e-5)
    dual = np.clip(inverse_estimate, covariance - penalties, covariance + penalties)
    dual[theta != 0] = (covariance + penalties * np.sign(theta))[theta != 0]
    residual = theta @ dual - np.eye(p)
    residual_norm = np.sqrt(np.trace(residual @ residual))

    block = Block(covariance, penalties)
    solution = certify_solution(block, Precision.from_dense(theta), inverse_estimate, 0)
    assert solution.logdet == pytest.approx(np.linalg.slogdet(theta)[1], abs=1e-10)
    assert solution.trace == pytest.approx(np.sum(covariance * theta), abs=1e-10)
    assert solution.penalty_term == pytest.approx(np.sum(penalties * np.abs(theta)), rel=1e-12)
    expected_gap = residual_norm * residual_norm / (2 * (1 - residual_norm))
    assert 1 <= solution.duality_gap / expected_gap < 1 + 1e-5
    indefinite = theta - (np.linalg.eigvalsh(theta)[0] + 1e-6) * np.eye(p)
    assert certify_solution(block, Precision.from_dense(indefinite), inverse_estimate, 0) is None


def test_certificate_bounds_suboptimal_and_rejects_indefinite_solutions():
    block = Block(np.array([[1, 0.6], [0.6, 1]]), np.full((1, 2), 0.1))
    optimal_covariance = np.array([[1, 0.5], [0.5, 1]])
    optimum = certify_solution(
        block, Precision.from_dense(np.linalg.inv(optimal_covariance)), optimal_covariance, 0
    )
    assert optimum.duality_gap < 1e-25
    for theta in (np.eye(2), 1.01 * np.linalg.inv(optimal_covariance), 5 * optimal_covariance):
        solution = certify_solution(block, Precision.from_dense(theta), np.linalg.inv(theta), 0)
        assert solution.duality_gap >= solution.objective - optimum.objective - 1e-15 > 0
    indefinite = Precision.from_dense(np.array([[1.0, 2], [2, 1]]))
    assert certify_solution(block, indefinite, optimal_covariance, 0) is None
