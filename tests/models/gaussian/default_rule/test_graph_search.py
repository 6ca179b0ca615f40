"""The graph that the default rule selects."""

import networkx as nx
import numpy as np
import pytest
from statsmodels.datasets import anes96

import glassostat as gs
from glassostat._covariance import pearson
from scenarios.families import build_family
from scenarios.metrics import compute_recovery_metrics
from scenarios.populations import combine_populations, draw_causal_population
from tests.helpers import (
    build_chain_edges,
    compute_relative_difference,
    draw_white_noise,
    get_edge_set,
    get_summary_text,
)


def compute_mean_metrics(populations, n, rule="auto"):
    replicates = []
    for seed, population in enumerate(populations):
        fit = gs.GraphicalModel(population.sample(n, seed)).fit(rule)
        replicates.append(compute_recovery_metrics(fit.precision, population))
    return {name: np.mean([metrics[name] for metrics in replicates]) for name in replicates[0]}


def test_default_rule_recovers_chain_and_returns_refit(data):
    model = gs.GraphicalModel(data)
    fit = model.fit()
    assert get_edge_set(fit) == build_chain_edges("abcdefgh")
    assert "refit" in str(fit.summary())
    lasso_fit = model.fit(fit.penalty)
    assert compute_relative_difference(fit.penalized.precision, lasso_fit.precision) < 1e-3
    assert compute_relative_difference(fit.precision, fit.penalized.refit().precision) < 1e-3
    assert get_edge_set(model.fit(solver="cvxpy")) == get_edge_set(fit)


def test_summary_reports_empty_graph():
    fit = gs.GraphicalModel.from_covariance(gs.simulate.chain(10, 0.1).covariance, 100).fit()
    assert fit.edges.empty
    assert "graph is empty" in str(fit.summary())


@pytest.mark.parametrize("name", build_family("Incoherent", 7))
def test_default_rule_is_consistent_without_incoherence(name):
    assert compute_mean_metrics([build_family("Incoherent", 7)[name]], 20_000)["f1"] >= 0.97


def test_weak_edges_are_recovered_together_with_strong_edges():
    population = combine_populations(gs.simulate.chain(30, 0.95), gs.simulate.chain(30, 0.25))
    assert compute_mean_metrics([population], 3000)["sensitivity"] == 1


def test_higher_fdr_increases_sensitivity_and_false_discoveries(rng):
    populations = [draw_causal_population(50, 2, rng) for _ in range(12)]
    low, medium, high = (
        compute_mean_metrics(populations, 150, gs.Auto(fdr)) for fdr in (0.01, 0.05, 0.25)
    )
    assert low["sensitivity"] < medium["sensitivity"] < high["sensitivity"]
    assert low["fdp"] < medium["fdp"] <= 0.08 < high["fdp"] <= 0.3
    with pytest.raises(ValueError, match="fdr"):
        gs.Auto(1)


@pytest.mark.parametrize("shape", [(5, 60), (30, 10), (200, 20), (60, 300)])
def test_white_noise_averages_under_one_edge_in_small_problems(rng, shape):
    assert sum(gs.GraphicalModel(rng.standard_normal(shape)).fit().n_edges for _ in range(20)) < 20


@pytest.mark.parametrize(("n", "p"), [(200, 20), (5, 100), (128, 200), (100, 2000)])
def test_white_noise_averages_under_one_edge_up_to_2000_variables(n, p):
    fits = [gs.GraphicalModel(draw_white_noise(n, p, seed)).fit() for seed in range(5)]
    assert np.mean([fit.n_edges for fit in fits]) < 1


@pytest.mark.parametrize("seed", range(5))
def test_graph_is_invariant_to_column_order(seed):
    observations = draw_causal_population(40, 3, np.random.default_rng(seed)).sample(150, seed)
    shuffled = observations.sample(frac=1, axis=1, random_state=seed)
    graphs = (gs.GraphicalModel(table).fit().graph for table in (observations, shuffled))
    assert nx.utils.edges_equal(*(graph.edges for graph in graphs))


def test_factored_and_dense_correlations_give_same_graph(monkeypatch):
    observations = gs.simulate.chain(600, 0.6).sample(80, seed=0)
    expected = get_edge_set(gs.GraphicalModel(observations).fit())
    monkeypatch.setattr(pearson, "MIN_FACTORED_SIZE", 100)
    assert get_edge_set(gs.GraphicalModel(observations).fit()) == expected


def test_selected_edges_agree_with_qvalues_on_survey_data():
    survey = anes96.load_pandas().data.drop(columns="popul")
    table = gs.GraphicalModel(survey, method="pearson").fit().inference()
    assert table["selected"][table["qvalue"] < 0.05].all()
    assert table["selected"][table["qvalue"] > 0.25].sum() <= 1


def test_positively_correlated_blocks_have_few_negative_edges(rng):
    factors = rng.standard_normal((57, 10))
    observations = 2 * np.repeat(factors, 20, axis=1) + rng.standard_normal((57, 200))
    edges = gs.GraphicalModel(observations).fit(gs.Auto(confirm=False)).edges
    assert len(edges) >= 190
    assert (edges["partial_correlation"] < 0).mean() < 0.02


def test_unequal_scales_do_not_affect_unstandardized_graph():
    scale = np.where(np.arange(20) % 10 == 3, 100, 1)
    observations = gs.simulate.chain(20, 0.5).sample(500, seed=0) * scale
    fit = gs.GraphicalModel(observations, standardize=False).fit()
    assert get_edge_set(fit) == build_chain_edges(range(20))


def test_penalty_weights_shift_prior_odds():
    matrix = np.eye(8)
    matrix[0, 1] = matrix[1, 0] = 0.2
    matrix[2, 3] = matrix[3, 2] = 0.1

    def select_edges(weights):
        return get_edge_set(
            gs.GraphicalModel.from_covariance(matrix, 400, penalty_weights=weights).fit()
        )

    assert select_edges(None) == select_edges(np.full((8, 8), 50)) == {(0, 1)}
    assert select_edges({(0, 1): 50, (2, 3): 0.02}) == {(2, 3)}


def test_singular_repaired_matrix_does_not_give_dense_graph():
    items = gs.simulate.chain(30, 0.7).sample(120, seed=0) > 0.8
    repaired = gs.GraphicalModel(items, method="polychoric").sample_covariance
    assert np.linalg.eigvalsh(repaired)[0] < 1e-8
    assert gs.GraphicalModel.from_covariance(repaired, 120).fit().n_edges < 435 / 2


def test_saved_count_of_omitted_edges_is_reported(tmp_path):
    """Earlier versions limited the size of a component, and saved the count."""
    fit = gs.GraphicalModel(gs.simulate.chain(8, 0.5).sample(200, seed=0)).fit()
    assert "too large to refit" not in get_summary_text(fit)
    object.__setattr__(fit.state.estimate, "omitted_edge_count", 12)
    fit.save(tmp_path / "fit")
    assert "The search found 12 more edges" in get_summary_text(gs.load(tmp_path / "fit"))
