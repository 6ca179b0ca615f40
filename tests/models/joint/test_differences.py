"""Which edges differ between the groups of a default joint fit."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.oneway import anova_oneway

import glassostat as gs
from glassostat._models.joint.differences import compute_welch_pvalues
from glassostat._models.joint.edge_prior import GroupTests
from glassostat._models.pair_estimates.estimates import PairEstimates
from scenarios.studies import Study


def find_differing_pairs(first, second, **options):
    labels = np.repeat([0, 1], [len(first), len(second)])
    edges = gs.JointModel(np.vstack([first, second]), labels, **options).fit().edges
    return sorted(edges.query("differs")[["source", "target"]].to_numpy().tolist())


def test_halves_of_strong_chain_do_not_differ():
    rows = gs.simulate.chain(30, 0.9).sample(4000, seed=0)
    assert find_differing_pairs(rows[:2000], rows[2000:]) == []


def test_missing_values_in_one_group_are_not_a_difference():
    rng = np.random.default_rng(0)
    covariance = gs.simulate.chain(8, 0.8).covariance
    incomplete_study = Study(missing="completely at random", missing_fraction=0.3)
    first = Study().draw_sample(covariance, 2000, rng).values
    second = incomplete_study.draw_sample(covariance, 2000, rng).values
    assert find_differing_pairs(first, second) == []


def test_latent_mean_of_ordinal_items_is_not_a_difference():
    rng = np.random.default_rng(0)
    covariance = gs.simulate.chain(8, 0.6).covariance
    study = Study(margins="floor")
    groups = [study.draw_sample(covariance, 2000, rng, mean).values for mean in (0, 1)]
    assert find_differing_pairs(*groups, method="polychoric") == []


def test_only_removed_edges_of_ring_differ():
    ring = np.eye(12) - 0.4 * (np.roll(np.eye(12), 1, axis=0) + np.roll(np.eye(12), -1, axis=0))
    removed_edges = [[0, 1], [4, 5], [8, 9]]
    reduced = ring.copy()
    for i, j in removed_edges:
        reduced[i, j] = reduced[j, i] = 0
    first = gs.simulate.Population(ring).sample(20_000, seed=0)
    second = gs.simulate.Population(reduced).sample(20_000, seed=1)
    assert find_differing_pairs(first, second) == removed_edges


def build_estimates(sample):
    """Return one pair whose estimate is the mean of `sample`."""
    return PairEstimates.from_unidentified(np.array([[0], [1]]))._replace(
        fisher_z=np.array([sample.mean()]),
        fisher_z_std_error=np.array([stats.sem(sample)]),
        df=np.array([len(sample) - 1.0]),
    )


@pytest.mark.parametrize("group_count", [2, 4])
def test_pvalue_matches_welch_anova_over_estimable_groups(group_count, rng):
    samples = [rng.normal(k / 2, 1 + k, 6 + 3 * k) for k in range(group_count)]
    estimates = [build_estimates(sample) for sample in samples]
    unidentified = PairEstimates.from_unidentified(estimates[0].pairs)
    expected = anova_oneway(samples, use_var="unequal").pvalue
    np.testing.assert_allclose(compute_welch_pvalues([*estimates, unidentified]), expected)
    assert compute_welch_pvalues([estimates[0], unidentified]).tolist() == [1]


def test_pair_without_degrees_of_freedom_in_any_group_has_a_pooled_z_of_zero():
    tests = GroupTests(z=np.zeros((2, 1)), inverse_std_errors=np.zeros((2, 1)))
    assert tests.compute_pooled_z().tolist() == [0]
