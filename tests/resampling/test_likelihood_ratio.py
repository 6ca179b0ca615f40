"""Likelihood-ratio tests of nested graphs."""

import joblib
import numpy as np
import pytest
from scipy import stats

import glassostat as gs
from scenarios.studies import Study
from tests.fixed_scenarios import measure_fixed_scenario


def fit_banded_graph(observations, options, bandwidth, from_covariance=False):
    indices = np.arange(observations.shape[1])
    weights = np.where(np.abs(np.subtract.outer(indices, indices)) <= bandwidth, 0, np.inf)
    if from_covariance:
        covariance = np.cov(observations.T)
        nobs = len(observations)
        return gs.GraphicalModel.from_covariance(
            covariance, nobs=nobs, penalty_weights=weights
        ).fit(0.1)
    return gs.GraphicalModel(observations, penalty_weights=weights, **options).fit(0.1)


def compute_null_scores(study, p, n, rng, *, from_covariance=False):
    """Return Φ⁻¹(1 − p-value) in 25 tests of a true chain against the complete graph."""
    covariance = gs.simulate.chain(p, 0.5).covariance
    pvalues = []
    for seed in range(25):
        observations, options = study.draw_sample(covariance, n, rng)
        fits = [
            fit_banded_graph(observations, options, bandwidth, from_covariance)
            for bandwidth in (1, p)
        ]
        pvalues.append(gs.likelihood_ratio(*fits, n_resamples=10, seed=seed)["pvalue"][1])
    return stats.norm.isf(pvalues)


STUDIES = {
    "few rows": (Study(), 40, 100),
    "t3 rows": (Study(tails="t", tail_df=3), 20, 100),
    "weights": (Study(weights="log-normal", log_weight_sd=1.5), 30, 200),
    "ten clusters": (Study(dependence="clusters", cluster_size=30), 30, 300),
    "series": (Study(dependence="autoregressive", dependence_level=0.8), 20, 300),
    "EM": (Study(missing="completely at random"), 12, 150),
    "polychoric": (Study(margins="ordinal", method="polychoric"), 10, 400),
}


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
@pytest.mark.parametrize("name", STUDIES)
def test_null_pvalues_are_centered_and_not_overdispersed(rng, name):
    scores = compute_null_scores(*STUDIES[name], rng)
    # Three standard errors of 25 standard normal values.
    assert abs(scores.mean()) < 0.6
    assert scores.std() < 1.42


@pytest.mark.parametrize(("name", "replicate_count"), [("wide-t3", 10), ("dense-drift", 3)])
def test_dominant_rows_and_frequencies_do_not_cause_rejections(name, replicate_count):
    metrics = measure_fixed_scenario("likelihood_ratio", name, replicate_count)
    assert round(metrics["type I error"] * replicate_count) <= 1


def test_null_pvalues_from_covariance_are_centered(rng):
    assert abs(compute_null_scores(Study(), 40, 100, rng, from_covariance=True).mean()) < 0.6


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
@pytest.mark.parametrize(
    "study",
    [
        Study(),
        Study(dependence="autoregressive", dependence_level=0.7),
        Study(tails="t"),
        Study(weights="informative"),
        Study(margins="ordinal", method="polychoric"),
    ],
)
def test_each_graph_is_tested_against_next_smaller_one(rng, study):
    observations, options = study.draw_sample(gs.simulate.chain(6, 0.5).covariance, 500, rng)
    fits = [fit_banded_graph(observations, options, bandwidth) for bandwidth in (2, 0, 1)]
    table = gs.likelihood_ratio(*fits, n_resamples=40)
    assert table["df"][1:].tolist() == [5, 4]
    assert table["pvalue"][1] < 1e-6
    assert table["pvalue"][2] > 0.01


def test_many_gaussian_rows_give_classical_test_for_any_n_jobs(rng):
    observations = gs.simulate.chain(5, 0.5).sample(1000, rng)
    fits = [fit_banded_graph(observations, {}, bandwidth) for bandwidth in (1, 4)]
    table = gs.likelihood_ratio(*fits)
    deviance = 2 * (fits[1].llf - fits[0].llf)
    # The simulated mean has a relative standard error of 0.03.
    assert table["statistic"][1] == pytest.approx(deviance, rel=0.1)
    assert table["pvalue"][1] == pytest.approx(stats.chi2.sf(deviance, 6), abs=0.07)
    with joblib.parallel_config("threading"):
        assert gs.likelihood_ratio(*fits, n_jobs=2).equals(table)


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
def test_graph_with_unbounded_likelihood_is_refused(rng):
    model = gs.GraphicalModel(rng.standard_normal((10, 20)))
    with pytest.raises(ValueError, match="edges is unbounded"):
        gs.likelihood_ratio(model.fit(1), model.fit(0.001))


def test_too_few_resamples_are_refused(data):
    model = gs.GraphicalModel(data)
    with pytest.raises(ValueError, match="n_resamples must be finite and at least 10"):
        gs.likelihood_ratio(model.fit(1), model.fit(0), n_resamples=9)


def test_likelihood_ratio_requires_nested_graphs_and_same_rows(data):
    single_edge_fits = [
        gs.GraphicalModel(data, penalty_weights={("a", name): 0}).fit(1) for name in "bc"
    ]
    with pytest.raises(ValueError, match="not nested"):
        gs.likelihood_ratio(*single_edge_fits)
    with pytest.raises(ValueError, match="same rows"):
        gs.likelihood_ratio(single_edge_fits[0], gs.GraphicalModel(data[1:]).fit(0))


@pytest.mark.parametrize(("method", "is_rejected"), [("auto", False), ("pearson", True)])
def test_true_graph_of_binary_items_is_tested_under_the_chosen_method(method, is_rejected):
    items = gs.simulate.chain(4, 0.7).sample(3000, seed=0) > 0
    forbidden_edges = dict.fromkeys([(0, 2), (0, 3), (1, 3)], np.inf)
    fits = [
        gs.GraphicalModel(items, method=method, penalty_weights=weights).fit(0)
        for weights in (forbidden_edges, None)
    ]
    assert (gs.likelihood_ratio(*fits, n_resamples=20)["pvalue"][1] < 0.05) == is_rejected
