"""The validation suite's own logic, and a quick slice of every claim."""

import numpy as np
import pytest

from scenarios.studies import OUTLIER_METHODS
from validation.claim import Claim, Limit
from validation.claims import CLAIMS
from validation.report import format_worst_scenarios, tabulate_limits
from validation.runner import Settings, measure_claim
from validation.scenario import draw_scenario, draw_scenarios

SLICE_SCENARIO_COUNT = 15  # the cheaper half of twice as many


def build_claim(run_replicate):
    limits = (Limit("error", mean=(0, 0.07), each=(0, 0.12)),)
    return Claim("mock", "", limits, run_replicate, cost=lambda scenario: 1)


def test_scenarios_are_reproducible_and_span_the_stated_ranges():
    scenarios = [draw_scenario(0, index) for index in range(2000)]
    assert draw_scenario(0, 17) == scenarios[17] != draw_scenario(1, 17)
    assert {scenario.p for scenario in scenarios} >= {2, 200}
    assert max(scenario.n for scenario in scenarios) > 45_000
    assert min(scenario.n / scenario.p for scenario in scenarios) < 0.55
    assert max(scenario.strength for scenario in scenarios) == 0.99


@pytest.mark.parametrize("index", range(12))
def test_sample_covariance_approaches_that_of_the_population(index, rng):
    def is_eligible(scenario):
        study = scenario.study
        return study.margins is None and study.tails not in OUTLIER_METHODS and 2 < scenario.p < 10

    scenarios = draw_scenarios(0, is_eligible, index + 1)
    covariance = scenarios[-1].population.covariance
    estimates = []
    for _ in range(40):
        values, options = scenarios[-1].study.draw_sample(covariance, 2000, rng)
        is_complete = ~np.isnan(values).any(axis=0)  # a missing column may be biased by design
        estimates.append(np.cov(values[:, is_complete].T, aweights=options.get("weights")))
    expected = covariance[np.ix_(is_complete, is_complete)]
    np.testing.assert_allclose(np.mean(estimates, axis=0), expected, atol=0.15)


def test_reruns_confirm_a_real_failure_and_clear_chance_ones():
    scenarios = draw_scenarios(0, lambda scenario: True, 100)
    faulty = scenarios[40]
    claim = build_claim(lambda s, rng: {"error": rng.random() < (0.6 if s == faulty else 0.03)})
    measurements = measure_claim(claim, scenarios, Settings(0, budget=10, rerun_count=3, n_jobs=1))
    assert (measurements.first["error"] > 0.12).sum() > 1
    row = tabulate_limits(claim, measurements).iloc[0]
    assert (row["outside"], row["holds"]) == (1, False)
    assert measurements.final.loc[faulty.name, "replicates"] == 640
    assert faulty.format_settings() in format_worst_scenarios(claim, scenarios, measurements)


def test_refused_replicates_are_counted_and_not_scored():
    def refuse_sample(scenario, rng):
        raise ValueError("too few rows")

    scenarios = [draw_scenario(0, 0)]
    table = measure_claim(build_claim(refuse_sample), scenarios, Settings(0, 10, 1, 1)).final
    assert table["refused"].tolist() == [1]
    assert table["error"].isna().all()


@pytest.mark.parametrize("claim", CLAIMS.values(), ids=CLAIMS)
def test_slice_is_consistent_with_the_limits_on_the_means(claim):
    """A slice is too small to confirm a limit, but it shows one missed by 3 standard errors."""
    candidates = draw_scenarios(0, claim.is_applicable, 2 * SLICE_SCENARIO_COUNT)
    scenarios = sorted(candidates, key=claim.cost)[:SLICE_SCENARIO_COUNT]
    table = measure_claim(claim, scenarios, Settings(0, budget=100, rerun_count=0, n_jobs=1)).first
    assert table["refused"].mean() < 0.2
    for limit in claim.limits:
        values = table[limit.metric].dropna()
        if len(values) < 5:
            continue
        low, high = limit.mean
        margin = 3 * values.sem()
        if limit.is_higher_better:
            assert values.mean() + margin >= low, limit.metric
        else:
            assert values.mean() - margin <= high, limit.metric
