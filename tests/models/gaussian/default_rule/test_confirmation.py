"""The second test of the default's edges, given the common factors."""

import numpy as np
import pytest
from scipy.linalg import block_diag

import glassostat as gs
from glassostat._linalg.correlation import DenseCorrelation, FactoredCorrelation
from glassostat._linalg.principal_components import compute_principal_components
from glassostat._models.gaussian.default_rule.confirmation import find_factor_components
from glassostat._models.gaussian.default_rule.regressions import NodewiseRegressions, PairTester
from scenarios.graph_families import draw_population
from scenarios.large_graphs import draw_expression_sample
from scenarios.metrics import compute_recovery_metrics
from tests.helpers import get_edge_set, get_summary_text


def draw_dense_precision(p, rng):
    """Link half of the pairs, with positive edges so strong that the variables share a factor."""
    adjacency = np.triu(rng.random((p, p)) < 0.5, 1)
    adjacency = 1.0 * (adjacency + adjacency.T)
    return np.eye(p) - 0.99 * adjacency / np.linalg.eigvalsh(adjacency)[-1]


def compute_least_squares_z(values, i, j, neighbors, weights):
    """Test j in the regression of i on it, the neighbours, and the other variables' components."""
    regressors = [*np.setdiff1d(neighbors, j), j]
    others = np.setdiff1d(np.arange(values.shape[1]), [i, *regressors])
    columns = np.c_[values[:, others] @ weights[others], values[:, regressors], values[:, i]]
    inverse = np.linalg.inv(np.cov(columns.T))
    partial = -inverse[-1, -2] / np.sqrt(inverse[-1, -1] * inverse[-2, -2])
    df = len(values) - 2.5 - (columns.shape[1] - 2)
    return np.sign(partial) * np.sqrt(-df * np.log(1 - partial**2))


def test_statistics_match_least_squares(rng):
    precision = block_diag(draw_dense_precision(8, rng), draw_dense_precision(8, rng))
    values = gs.simulate.Population(precision).sample(500, seed=0).to_numpy()
    values = values / values.std(axis=0)
    model = gs.GraphicalModel.from_covariance(np.corrcoef(values.T), 500)
    tester = PairTester(model.state.estimator_input)
    components = find_factor_components(tester)
    assert len(components.variances) == 2
    pairs = np.array(np.triu_indices(16, 1))
    is_edge = rng.random(120) < 0.2
    adjacency = np.zeros((16, 16), bool)
    adjacency[tuple(pairs)] = adjacency[tuple(pairs[::-1])] = is_edge
    expected = [
        [
            compute_least_squares_z(values, i, j, np.flatnonzero(adjacency[i]), components.weights)
            for i, j in (pair, pair[::-1])
        ]
        for pair in pairs.T
    ]
    tests = NodewiseRegressions(tester, pairs, is_edge).test_pairs_given_components(components)
    assert tests.z == pytest.approx(np.mean(expected, axis=1), abs=0.01)


def test_subspace_iteration_finds_factors_in_any_column_order(rng):
    values = rng.normal(size=(60, 2)) @ rng.normal(size=(2, 150)) + rng.normal(size=(60, 150))
    matrix = np.corrcoef(values.T)
    factor = (values - values.mean(axis=0)).T / values.std(axis=0)[:, None] / np.sqrt(60)
    eigenvalues, eigenvectors = compute_principal_components(DenseCorrelation(matrix))
    assert eigenvalues[:2] == pytest.approx(np.linalg.eigvalsh(matrix)[:-3:-1])
    _, reversed_vectors = compute_principal_components(FactoredCorrelation(factor[::-1]))
    assert np.abs(reversed_vectors[::-1]) == pytest.approx(np.abs(eigenvectors), abs=1e-8)


@pytest.mark.parametrize(("block_count", "block_size", "n"), [(1, 60, 1000), (3, 25, 400)])
def test_dense_positive_graphs_have_few_false_edges(rng, block_count, block_size, n):
    blocks = [draw_dense_precision(block_size, rng) for _ in range(block_count)]
    population = gs.simulate.Population(block_diag(*blocks))
    fits = [gs.GraphicalModel(population.sample(n, seed)).fit() for seed in range(3)]
    assert min(fit.n_edges for fit in fits) >= 50
    assert np.mean([compute_recovery_metrics(f.precision, population)["fdp"] for f in fits]) < 0.15


def test_factor_does_not_remove_edges_that_rows_can_show():
    covariance = 0.5 + 0.5 * np.eye(10)
    fit = gs.GraphicalModel(gs.simulate.Population(np.linalg.inv(covariance)).sample(3000, 0)).fit()
    assert fit.n_edges == 45


def test_confirmed_edges_of_wide_data_do_not_depend_on_column_order():
    observations = draw_expression_sample(400, seed=0)
    original, reversed_fit = (
        gs.GraphicalModel(values, method="pearson").fit()
        for values in (observations, observations[:, ::-1])
    )
    assert original.state.estimate.unconfirmed_edge_count > 0
    assert {(399 - j, 399 - i) for i, j in get_edge_set(reversed_fit)} == get_edge_set(original)


def test_communities_include_the_unconfirmed_edges(rng, tmp_path):
    factors = rng.standard_normal((60, 4))
    fit = gs.GraphicalModel(2 * np.repeat(factors, 15, axis=1) + rng.normal(size=(60, 60))).fit()
    assert fit.n_edges < 30
    fit.save(tmp_path / "fit.glassostat")
    for result in (fit, gs.load(tmp_path / "fit.glassostat")):
        assert result.communities().tolist() == np.repeat([1, 2, 3, 4], 15).tolist()


def test_star_keeps_its_edges():
    population = gs.simulate.star(80, 79, 0.7)
    fit = gs.GraphicalModel(population.sample(200, seed=0)).fit()
    assert compute_recovery_metrics(fit.precision, population)["sensitivity"] > 0.9


def test_reverse_coded_items_keep_as_many_edges(rng):
    population = gs.simulate.Population(draw_dense_precision(25, rng))
    samples = [population.sample(400, seed) for seed in range(4)]
    original_count, reversed_count = (
        sum(gs.GraphicalModel(sample * signs).fit().n_edges for sample in samples)
        for signs in (1, np.resize([1, -1], 25))
    )
    assert reversed_count == pytest.approx(original_count, rel=0.25)


def test_children_of_shared_hubs_are_not_linked(rng):
    population = draw_population("shared hubs", 25, 5, 0.8, rng)
    fit = gs.GraphicalModel(population.sample(300, seed=0)).fit()
    assert compute_recovery_metrics(fit.precision, population)["f1"] > 0.95


def test_unconfirmed_edges_are_reported_and_known_edges_remain(rng, tmp_path):
    observations = gs.simulate.Population(draw_dense_precision(40, rng)).sample(60, seed=0)
    weights = np.ones((40, 40))
    weights[0, 1] = weights[1, 0] = 0
    fit = gs.GraphicalModel(observations, penalty_weights=weights).fit()
    assert fit.precision.loc[0, 1] != 0
    assert len(get_edge_set(fit)) < 10
    unconfirmed_fit = fit.model.fit(gs.Auto(confirm=False))
    assert get_edge_set(fit) < get_edge_set(unconfirmed_fit)
    assert f"leaves out {unconfirmed_fit.n_edges - fit.n_edges} edges" in get_summary_text(fit)
    fit.save(tmp_path / "fit.glassostat")
    assert "cannot tell from a common factor" in get_summary_text(
        gs.load(tmp_path / "fit.glassostat")
    )
