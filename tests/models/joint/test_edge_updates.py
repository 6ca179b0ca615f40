import numpy as np
import pytest
from scipy.stats import norm

import glassostat as gs
from glassostat._linalg.precision import Precision
from glassostat._models.gaussian.default_rule.regressions import PairTester
from glassostat._models.joint import edge_prior
from glassostat._models.joint.edge_prior import GroupTests, JointPrior
from glassostat._models.joint.edge_updates import GroupGraphs, update_group_graphs
from glassostat._models.joint.graph_search import _JointGraphSearch, pool_inputs


def fit_prior_to_noise(nobs):
    z = 3 * np.random.default_rng(0).standard_normal((3, 50))
    return JointPrior.from_tests(GroupTests(z, np.full(z.shape, 8.0)), 100, nobs)


def test_cached_tests_equal_those_of_the_final_graphs():
    population = gs.simulate.chain(12, 0.5)
    models = [gs.GraphicalModel(population.sample(2000, seed=seed)) for seed in range(3)]
    testers = [PairTester(model.state.estimator_input) for model in models]
    pairs = np.array(np.triu_indices(12, 1))
    all_indices = np.arange(pairs.shape[1])
    graphs = GroupGraphs(testers, pairs, np.random.default_rng(0).random((3, 66)) < 0.3)

    def compute_log_odds(pair_indices):
        return np.abs(graphs.test_pairs(pair_indices).z)

    update_group_graphs(graphs, compute_log_odds(all_indices), 5.0, compute_log_odds)

    assert (graphs.is_edge == (pairs[1] - pairs[0] == 1)).all()
    expected = GroupGraphs(testers, pairs, graphs.is_edge.copy()).test_pairs(all_indices)
    np.testing.assert_allclose(graphs.test_pairs(all_indices), expected, atol=1e-8)


def test_log_odds_equal_a_direct_sum_over_classes_and_effect_sizes():
    prior = fit_prior_to_noise(200)
    z = np.array([4.0, -0.5, -3.0])
    means = 8 * prior.effect_sizes
    edge = norm.pdf(z[:, None], means, np.hypot(1, 0.15 * means))
    null = norm.pdf(z)[:, None]
    joint = np.zeros(3)
    total = 0
    for code, probability in enumerate(edge_prior._EDGE_PROBABILITIES):
        edge_terms = probability * edge
        weights = prior.class_weights[code] * prior.effect_weights
        if code >= edge_prior._SHARED_CLASS_COUNT:
            edge_terms = edge_terms @ prior.effect_weights[:, None]
            weights = prior.class_weights[[code]]
        likelihoods = edge_terms + (1 - probability) * null
        total += likelihoods.prod(axis=0) @ weights
        joint += edge_terms / likelihoods * likelihoods.prod(axis=0) @ weights

    log_odds, _ = prior.compute_log_odds(GroupTests(z[:, None], np.full((3, 1), 8.0)))
    assert log_odds[:, 0] == pytest.approx(np.log(joint / (total - joint)))


def test_log_odds_of_many_conflicting_groups_do_not_underflow():
    z = np.tile([40.0, -40.0, 0.0], 200)[:, None]
    prior = fit_prior_to_noise(1e6)
    log_odds, is_common = prior.compute_log_odds(GroupTests(z, np.full(z.shape, 100.0)))
    assert ((log_odds > 5) == (z != 0)).all()
    assert not is_common.any()


def test_candidates_of_many_groups_are_limited_and_include_the_strongest():
    p = 80
    empty = Precision.from_pairs(np.empty((2, 0), int), p)
    samples = np.random.default_rng(0).standard_normal((12, 200, p))
    samples[7, :, 1] += samples[7, :, 0]
    groups = [gs.GraphicalModel(rows, method="pearson").state.estimator_input for rows in samples]
    search = _JointGraphSearch(groups, [empty] * 12, pool_inputs(groups), empty, 0.05)
    group_keys = [np.sort(keys) for keys in np.array_split(np.flatnonzero(np.tri(p, k=-1).T), 12)]
    group_keys[0], group_keys[7] = group_keys[7], group_keys[0]

    keys = search._select_group_candidates(group_keys)

    assert len(keys) == 16 * p
    assert 1 in keys
