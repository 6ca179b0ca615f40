"""The coverage of confidence intervals and error bounds, by simulation."""

import numpy as np
import pytest

import glassostat as gs
from scenarios.populations import draw_sum_score_population
from scenarios.studies import Study
from tests.fixed_scenarios import measure_fixed_scenario
from validation.claims import CLAIMS
from validation.runner import measure_replicates
from validation.scenario import Scenario

STUDIES = {
    "Gaussian": Study(),
    "t3": Study(tails="t", tail_df=3),
    "volatility": Study(tails="volatility"),
    "autoregressive": Study(dependence="autoregressive", dependence_level=0.8),
    "band-passed": Study(dependence="band-passed"),
    "weighted series": Study(dependence="moving average", weights="informative"),
    "drift and tails": Study(dependence="drift", tails="t"),
    "ten clusters": Study(dependence="clusters", cluster_size=40),
    "weights": Study(weights="log-normal", log_weight_sd=1.5),
    "polychoric": Study(margins="ordinal", method="polychoric"),
    "nonparanormal": Study(margins="skewed", method="nonparanormal"),
    "Kendall": Study(margins="skewed", method="kendall"),
    "EM": Study(missing="at random"),
}


@pytest.mark.parametrize("study", STUDIES.values(), ids=STUDIES)
def test_intervals_have_nominal_coverage_and_width(study):
    scenario = Scenario("test", "autoregression", p=10, n=400, study=study, strength=0.6)
    metrics = measure_replicates(CLAIMS["intervals"], scenario, replicate_count=40, seed=0)
    assert 0.925 <= metrics["coverage"] <= 0.98
    assert 0.9 <= metrics["coverage of edges"] <= 0.99
    assert 0.88 <= metrics["coverage of Θ's edges"] <= 0.99
    assert metrics["FDR"] <= 0.08
    assert metrics["width / oracle"] <= 1.3


def test_intervals_allow_for_a_drift_that_outlasts_the_jackknife_blocks():
    study = Study("drift", 0.25, missing="completely at random", missing_fraction=0.05)
    scenario = Scenario("test", "scale-free", p=10, n=5000, study=study)
    metrics = measure_replicates(CLAIMS["intervals"], scenario, replicate_count=8, seed=0)
    assert metrics["coverage"] >= 0.88


def test_qvalues_hold_their_level_in_noise_with_uneven_weights():
    scenario = Scenario("test", "empty", p=20, n=1000, study=STUDIES["weights"])
    metrics = measure_replicates(CLAIMS["intervals"], scenario, replicate_count=200, seed=0)
    assert metrics["FDR"] <= 0.08  # two standard errors above 0.05


def test_intervals_allow_for_undetected_neighbors_in_a_dense_graph():
    scenario = Scenario("test", "dense", p=100, n=150, strength=0.98)
    metrics = measure_replicates(CLAIMS["intervals"], scenario, replicate_count=4, seed=0)
    assert metrics["coverage"] >= 0.93


@pytest.mark.parametrize(("name", "replicate_count"), [("short-volatility", 80), ("wide-t3", 8)])
def test_precision_intervals_allow_for_the_common_scale(name, replicate_count):
    metrics = measure_fixed_scenario("intervals", name, replicate_count)
    assert metrics["coverage of Θ's edges"] >= 0.88


def test_count_intervals_are_not_shrunk_with_few_rows():
    assert measure_fixed_scenario("count intervals", "twenty-rows", 1)["coverage of edges"] >= 0.85


@pytest.mark.parametrize("name", ["outlying-cells", "sorted-t-rows"])
def test_bounds_are_near_the_real_error(name):
    metrics = measure_fixed_scenario("bounds", name, 2)
    assert metrics["Θ bound / oracle"] <= 4
    assert metrics["Σ bound / oracle"] <= 4


@pytest.mark.parametrize("study_name", ["Gaussian", "weights", "volatility", "autoregressive"])
def test_bounds_hold(study_name):
    scenario = Scenario("test", "small world", p=20, n=1000, study=STUDIES[study_name])
    metrics = measure_replicates(CLAIMS["bounds"], scenario, replicate_count=40, seed=0)
    for symbol in "ΘΣ":
        assert metrics[f"{symbol} stated"] >= 0.9
        assert metrics[f"{symbol} exceeded"] <= 0.075
        assert metrics[f"{symbol} bound / oracle"] <= 4


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
def test_intervals_cover_masked_edges_with_missing_values(rng):
    """Items are uncorrelated, but dependent given their sum."""
    population = draw_sum_score_population(30, np.random.default_rng(0))
    entries = population.precision[np.triu_indices(len(population.names), 1)]
    is_covered = []
    for _ in range(10):
        complete = population.sample(1500, rng)
        incomplete = complete.mask(rng.random(complete.shape) < 0.03)
        table = gs.GraphicalModel(incomplete).fit().inference()
        is_covered.append((table.ci_lower <= entries) & (entries <= table.ci_upper))
    assert np.mean(is_covered, axis=0)[entries != 0].mean() >= 0.92
