"""Graphs conditional on latent factors."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glassostat as gs
from scenarios.datasets import load_dataset
from scenarios.latent_factors import (
    add_factors,
    draw_factor_sample,
    draw_loadings,
    evaluate_factor_recovery,
)
from scenarios.studies import Study
from tests.fixed_scenarios import measure_fixed_scenario
from tests.helpers import get_summary_text


@pytest.fixture
def model(rng):
    """A chain of 30 variables plus two factors, rescaled and shifted."""
    chain_data = gs.simulate.chain(30, 0.4).sample(1500, rng)
    factors = rng.standard_normal((1500, 2))
    loadings = rng.normal(0, 0.7, (2, 30))
    return gs.GraphicalModel(3 * (chain_data + factors @ loadings) + 1)


@pytest.mark.parametrize("seed", range(24))
def test_convex_fit_matches_cvxpy(seed):
    rng = np.random.default_rng(seed)
    p = int(rng.integers(3, 15))
    n = rng.choice([10, 19, 200])
    observations = gs.simulate.random(p, 2, seed=rng).sample(n, rng) * rng.uniform(0.5, 2, p)
    observations += rng.standard_normal((n, 2)) @ rng.standard_normal((2, p))
    option_variants = [
        {},
        {"standardize": False},
        {"penalize_diagonal": True},
        {"penalty_weights": {(0, 1): np.inf}},
    ]
    penalty = rng.uniform(0.03, 0.3)
    model = gs.GraphicalModel(observations, **option_variants[seed % 4])
    fit = model.fit(penalty, hidden_penalty=penalty * rng.uniform(1, 5))
    verification = fit.verify()
    assert verification.agrees
    assert verification.objective_difference >= -verification.reference_gap - 1e-12
    assert verification.objective_difference <= fit.duality_gap + 1e-12


def test_objective_matches_definition_and_gap_bounds_suboptimality(model):
    model = gs.GraphicalModel.from_covariance(model.sample_covariance, standardize=False)
    converged_fit = model.fit(0.5, hidden_penalty=3)
    with pytest.warns(gs.ConvergenceWarning):
        unconverged_fit = model.fit(0.5, hidden_penalty=3, max_iter=3)
    assert 0 < unconverged_fit.objective - converged_fit.objective <= unconverged_fit.duality_gap
    sparse = converged_fit.sparse_precision.toarray()
    marginal = converged_fit.precision.to_numpy()
    loss = np.vdot(model.sample_covariance, marginal) - np.linalg.slogdet(marginal)[1]
    penalty_terms = 0.5 * np.abs(np.triu(sparse, 1)).sum() * 2 + 3 * np.trace(sparse - marginal)
    assert converged_fit.objective == pytest.approx(loss + penalty_terms)
    assert np.linalg.matrix_rank(sparse - marginal, 1e-9) == converged_fit.n_hidden >= 2


def test_auto_recovers_chain_and_two_factors(model):
    fit = model.fit(hidden="auto")
    assert (fit.n_hidden, fit.loadings.shape) == (2, (30, 2))
    assert (fit.edges["target"] - fit.edges["source"] == 1).sum() == 29 >= 0.95 * fit.n_edges
    pd.testing.assert_frame_equal(model.fit(hidden=2).edges, fit.edges)
    assert fit.bic < model.fit().bic
    assert fit.verify().agrees
    assert 'hidden="auto"' in str(model.fit().summary())
    assert "guarantee, intervals and bounds do not apply" in get_summary_text(fit)
    assert model.fit(0.05, hidden_penalty=0.6).refit(prune=True).n_hidden == 2


@pytest.mark.parametrize("factor_count", [0, 1, 4])
def test_auto_recovers_factor_count_and_graph_in_random_populations(factor_count):
    replicates = pd.DataFrame(
        evaluate_factor_recovery(*draw_factor_sample(factor_count, seed), factor_count)
        for seed in range(100, 104)
    )
    assert replicates["is_factor_count_correct"].mean() == 1
    assert replicates["f1"].mean() > 0.85


@pytest.mark.parametrize("arguments", [{"hidden": 2}, {"penalty": 0.05, "hidden_penalty": 0.6}])
def test_sample_score_save_and_bootstrap_include_factors(model, tmp_path, arguments):
    fit = model.fit(**arguments)
    np.testing.assert_allclose(fit.precision @ fit.covariance, np.eye(30), atol=1e-9)
    sample = fit.sample(50_000, seed=0)
    np.testing.assert_allclose(
        sample.cov(), fit.covariance, atol=0.02 * fit.covariance.max(axis=None)
    )
    density = stats.multivariate_normal(fit.location[1:], fit.covariance.iloc[1:, 1:])
    is_first_column = np.arange(30) == np.zeros((9, 1))
    np.testing.assert_allclose(
        fit.score_samples(sample[:9].mask(is_first_column)), density.logpdf(sample.iloc[:9, 1:])
    )
    assert fit.score_samples().sum() == pytest.approx(fit.llf)
    fit.save(tmp_path / "fit", data=True)
    restored_fit = gs.load(tmp_path / "fit")
    assert str(restored_fit.summary()) == str(fit.summary())
    assert restored_fit.score(sample[:9]) == fit.score(sample[:9])
    bootstrap = restored_fit.bootstrap(3, statistic=lambda resample_fit: resample_fit.n_hidden)
    assert bootstrap.statistic["statistic"].tolist() == [2] * 3


@pytest.mark.parametrize("seed", range(4))
def test_ring_is_recovered_beside_factors_on_six_variables_in_any_order_and_units(seed):
    rng = np.random.default_rng(seed)
    adjacency = np.roll(np.eye(30), 1, axis=0) + np.roll(np.eye(30), -1, axis=0)
    loadings = draw_loadings(30, 3, rng, is_dense=False)
    covariance = add_factors(np.linalg.inv(np.eye(30) - 0.4 * adjacency), 1.3 * loadings)
    table = pd.DataFrame(Study().draw_sample(covariance, 2000, rng).values)
    fit = gs.GraphicalModel(table).fit(hidden=3)
    assert adjacency[fit.edges["source"], fit.edges["target"]].sum() == 30 >= 0.9 * fit.n_edges
    transformed = (table * rng.uniform(0.01, 100, 30))[rng.permutation(30)]
    partials = gs.GraphicalModel(transformed).fit(hidden=3).partial_correlation
    np.testing.assert_allclose(
        partials.loc[table.columns, table.columns], fit.partial_correlation, atol=1e-3
    )


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
def test_auto_takes_no_outlying_row_for_a_factor(rng):
    covariance = gs.simulate.chain(30, 0.4).covariance
    samples = [Study(tails="t", tail_df=3).draw_sample(covariance, 500, rng) for _ in range(10)]
    counts = [gs.GraphicalModel(sample.values).fit(hidden="auto").n_hidden for sample in samples]
    assert counts == [0] * 10


@pytest.mark.r("psychTools")
@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
@pytest.mark.parametrize("name", ["incomplete-tree", "drift"])
def test_auto_finds_no_factor_in_strong_edges_or_a_drift(name):
    assert measure_fixed_scenario("hidden_factors", name, 2)["spurious factor"] == 0


def test_auto_does_not_fit_polychoric_noise_in_symptom_items():
    items = load_dataset("symptoms").dropna()[:300]
    assert 1 <= gs.GraphicalModel(items, method="polychoric").fit(hidden="auto").n_hidden <= 4


@pytest.mark.r("psych")
def test_auto_continues_past_local_score_minimum_on_bfi():
    fit = gs.GraphicalModel(load_dataset("bfi"), method="polychoric").fit(hidden="auto")
    assert fit.n_hidden >= 5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.fit(hidden=23), "identify at most 22"),
        (lambda model: model.fit(hidden=-1), "at least 0"),
        (lambda model: model.fit(0.1, hidden=2), "together with hidden_penalty"),
        (lambda model: model.fit(0.1, hidden=2, hidden_penalty=1), "not both"),
        (lambda model: model.fit(0.1, hidden_penalty=0), "greater than 0"),
        (lambda model: model.fit(hidden=2).inference(), "does not apply"),
        (lambda model: model.fit(hidden=2).bounds(), "guarantee, does not apply"),
    ],
)
def test_invalid_argument_raises_error_naming_cause(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)
