"""The claims about `likelihood_ratio`: its level, and its power beside an oracle's."""

import math

import numpy as np

import glassostat as gs
from scenarios.graph_families import standardize_population
from scenarios.studies import Study
from validation.claim import Claim, Limit
from validation.scenario import Scenario

_LEVEL = 0.05
_RESAMPLE_COUNT = 20  # fewer than the default, which lowers the power and should keep the level
_FEW_PAIRS = 3
_ORACLE_SAMPLE_COUNT = 40
_SIGNAL = 2.5  # the alternative's shift of the statistic, in null standard deviations
_MAX_EIGENVALUE_CHANGE = 0.6  # relative, in Θ; it keeps the alternative positive definite
_MAX_SAMPLE_COST = 40  # milliseconds; each test simulates many samples


def _choose_graphs(scenario):
    """Return the adjacency matrices of the smaller graph and of the pairs that the larger adds.

    The smaller is the true graph. The larger adds all other pairs, a few, or about p of them.
    """
    p = scenario.p
    is_edge = scenario.population.precision != 0
    absent_pairs = np.argwhere(np.triu(~is_edge))
    added_count = (len(absent_pairs), _FEW_PAIRS, p)[scenario.population_seed % 3]
    rng = np.random.default_rng(scenario.population_seed)
    is_added = np.zeros((p, p), bool)
    is_added[tuple(rng.permutation(absent_pairs)[:added_count].T)] = True
    return is_edge, is_added | is_added.T


def _fit_graphs(scenario, covariance, rng):
    sample = scenario.study.draw_sample(covariance, scenario.n, rng)
    is_edge, is_added = _choose_graphs(scenario)
    return [
        gs.GraphicalModel(
            sample.values, penalty_weights=np.where(graph, 1, np.inf), **sample.options
        ).fit(0)
        for graph in (is_edge, is_edge | is_added)
    ]


def _is_rejected(fits, rng):
    table = gs.likelihood_ratio(*fits, n_resamples=_RESAMPLE_COUNT, seed=int(rng.integers(2**31)))
    return table["pvalue"].iloc[1] <= _LEVEL


def _compute_loss_difference(fits):
    smaller, larger = fits
    return 2 * (larger.llf - smaller.llf) / smaller.nobs


def _run_null_replicate(scenario, rng):
    fits = _fit_graphs(scenario, scenario.population.covariance, rng)
    return {"type I error": _is_rejected(fits, rng)}


def _build_alternative(scenario, loss_difference, rng):
    """Return a covariance with the added pairs as edges, which raise the loss by about so much."""
    population = scenario.population
    change = np.triu(_choose_graphs(scenario)[1] * rng.choice([-1, 1], population.precision.shape))
    scale = np.sqrt(population.precision.diagonal())
    change = (change + change.T) * np.outer(scale, scale)
    eigenvalues = np.linalg.eigvals(population.covariance @ change).real
    size = min(
        math.sqrt(2 * loss_difference / np.sum(eigenvalues**2)),
        _MAX_EIGENVALUE_CHANGE / np.abs(eigenvalues).max(),
    )
    return standardize_population(population.precision + size * change).covariance


def _run_power_replicate(scenario, rng):
    """Compare the test with an oracle, which has the statistic's quantile under the true null."""
    null_differences = [
        _compute_loss_difference(_fit_graphs(scenario, scenario.population.covariance, rng))
        for _ in range(_ORACLE_SAMPLE_COUNT)
    ]
    # With this definition of the quantile, the oracle's expected level is exact.
    critical_value = np.quantile(null_differences, 1 - _LEVEL, method="weibull")
    covariance = _build_alternative(scenario, _SIGNAL * np.std(null_differences), rng)
    fits = _fit_graphs(scenario, covariance, rng)
    power = float(_is_rejected(fits, rng))
    oracle_power = float(_compute_loss_difference(fits) > critical_value)
    return {
        "power": power,
        "oracle's power": oracle_power,
        "power − oracle's": power - oracle_power,
    }


def _estimate_sample_cost(scenario):
    return 1 + scenario.estimate_cost() + scenario.p**2 / 2000


def _is_applicable(scenario):
    has_absent_pair = not scenario.population.precision.all()
    return _estimate_sample_cost(scenario) <= _MAX_SAMPLE_COST and has_absent_pair


_AR = Study(dependence="autoregressive", dependence_level=0.7)
_TEN_CLUSTERS = Study(dependence="clusters", cluster_size=50)
_MISSING = Study(missing="completely at random")
_ORDINAL = Study(margins="ordinal", method="polychoric")

CLAIMS = [
    Claim(
        name="likelihood_ratio",
        statement="likelihood_ratio rejects 5% of true graphs",
        limits=(Limit("type I error", mean=(0.03, 0.07), each=(0, 0.12)),),
        run_replicate=_run_null_replicate,
        cost=lambda scenario: (_RESAMPLE_COUNT + 6) * _estimate_sample_cost(scenario),
        is_applicable=_is_applicable,
        min_replicate_count=3,
        fixed_scenarios=(
            Scenario("few-rows", "chain", p=40, n=100),
            Scenario("missing-values", "chain", 20, 200, _MISSING),
            Scenario("ordinal-items", "chain", 15, 500, _ORDINAL),
            Scenario("wide-series", "chain", 40, 300, _AR),
            Scenario("strong-series", "chain", 30, 600, _AR, strength=0.98, population_seed=2),
            Scenario("few-clusters", "chain", 30, 500, _TEN_CLUSTERS),
            Scenario("wide-t3", "chain", 100, 25, Study(tails="t", tail_df=3), population_seed=2),
            Scenario(
                "drift-cells",
                "causal",
                11,
                1600,
                Study("drift", 0.66, tails="outlying cells", method="cellwise"),
                mean_degree=1,
            ),
            Scenario("dense-drift", "dense", 34, 700, Study("drift", 0.4), strength=0.3),
        ),
    ),
    Claim(
        name="likelihood_ratio_power",
        statement="likelihood_ratio has nearly the power of a test that knows the null quantile",
        limits=(
            Limit("power", is_higher_better=True),
            Limit("oracle's power", is_higher_better=True),
            Limit("power − oracle's", mean=(-0.1, math.inf), is_higher_better=True),
        ),
        run_replicate=_run_power_replicate,
        cost=lambda scenario: (
            (_RESAMPLE_COUNT + 3 * _ORACLE_SAMPLE_COUNT) * _estimate_sample_cost(scenario)
        ),
        is_applicable=_is_applicable,
        min_replicate_count=1,
    ),
]
