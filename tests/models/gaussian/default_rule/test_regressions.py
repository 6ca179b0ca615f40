"""The pair tests from nodewise regressions."""

import warnings

import numpy as np
import pytest

import glassostat as gs
from glassostat._models.gaussian.default_rule.regressions import NodewiseRegressions, PairTester


def build_regressions(observations, is_edge_matrix):
    """Return the regressions of the graph with this adjacency matrix, with every pair as a slot."""
    tester = PairTester(gs.GraphicalModel(observations, method="pearson").state.estimator_input)
    pairs = np.triu_indices(len(is_edge_matrix), 1)
    return NodewiseRegressions(tester, np.array(pairs), is_edge_matrix[pairs] != 0)


def compute_all_tests(regressions):
    return regressions.test_pairs(np.arange(len(regressions.is_edge)))


def test_null_statistics_have_unit_variance_and_match_partial_correlation_test():
    null_statistics = []
    for seed in range(10):
        observations = gs.simulate.chain(30, 0.8).sample(200, seed)
        regressions = build_regressions(observations, np.eye(30, k=1))
        null_statistics.append(compute_all_tests(regressions).z[~regressions.is_edge])
    assert np.std(null_statistics) == pytest.approx(1, abs=0.05)
    # For a pair with one common neighbour and no other, the test is of the partial correlation.
    triple = observations[[0, 1, 2]]
    inverse = np.linalg.inv(triple.corr())
    deviance = -196.5 * np.log(1 - inverse[0, 2] ** 2 / (inverse[0, 0] * inverse[2, 2]))
    z = compute_all_tests(build_regressions(triple, np.eye(3, k=1))).z[1]
    assert z**2 == pytest.approx(deviance, 1e-3)


@pytest.mark.parametrize("duplicate_noise", [1, 1e-6])
def test_tests_after_toggling_edges_match_those_of_new_regressions(rng, duplicate_noise):
    observations = gs.simulate.random(20, 4, seed=0).sample(300, seed=0)
    observations[19] = observations[0] + duplicate_noise * rng.normal(size=300)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gs.DataWarning)
        regressions = build_regressions(observations, np.zeros((20, 20)))
        for _ in range(50):
            regressions.toggle_edges(rng.choice(190, 10, replace=False))
        adjacency = np.zeros((20, 20))
        adjacency[np.triu_indices(20, 1)] = regressions.is_edge
        expected = compute_all_tests(build_regressions(observations, adjacency))
    tests = compute_all_tests(regressions)
    np.testing.assert_allclose(tests.z, expected.z, atol=1e-6)
    np.testing.assert_array_equal(tests.class_codes, expected.class_codes)


def test_pair_class_counts_match_classes_from_pair_tests():
    population = gs.simulate.random(30, 4, seed=0)
    regressions = build_regressions(population.sample(500, seed=0), np.array(population.precision))
    class_counts = regressions.count_pair_classes()
    expected = np.bincount(compute_all_tests(regressions).class_codes, minlength=len(class_counts))
    np.testing.assert_array_equal(class_counts, expected)
