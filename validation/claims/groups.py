"""The claims about the default joint fit and about `compare`."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

import glassostat as gs
from scenarios.metrics import compute_false_discovery_proportion, compute_recovery_metrics
from scenarios.studies import Study
from validation.claim import Claim, Limit
from validation.group_oracle import estimate_oracle_z, find_union_graph, run_oracle_test
from validation.group_samples import (
    draw_group_populations,
    draw_groups,
    find_differing_pairs,
    get_layout,
    list_group_sizes,
    list_studies,
)
from validation.scenario import SEASONAL_SCENARIOS, Scenario

_LEVEL = 0.05
_MIN_ORACLE_DISCOVERIES = 10  # over all replicates; a ratio of fewer is mostly noise
_MIN_ORACLE_POWER = 0.5  # of the overall test, likewise
_NULL_PERMUTATION_COUNT = 19  # the fewest that give a p-value of 0.05
_POWER_PERMUTATION_COUNT = 39
# Milliseconds for a replicate. Slower scenarios could not be rerun often enough.
_MAX_JOINT_COST = 600
_MAX_COMPARISON_COST = 300

_get_populations = lru_cache(maxsize=1)(draw_group_populations)


class _DifferenceReplicate(NamedTuple):
    """The mask of the pairs i < j that differ, and the result of `estimate_oracle_z`."""

    differs: np.ndarray
    oracle_z: np.ndarray


def _run_difference_replicate(scenario, rng):
    populations = _get_populations(scenario)
    model = gs.JointModel(**draw_groups(scenario, populations, rng))
    edges = model.fit().edges
    differs = np.zeros((scenario.p, scenario.p), bool)
    differs[edges.source.to_numpy(int), edges.target.to_numpy(int)] = edges.differs
    return _DifferenceReplicate(
        differs=differs[np.triu_indices(scenario.p, 1)],
        oracle_z=estimate_oracle_z(model, populations),
    )


def _summarize_differences(scenario, replicates):
    populations = _get_populations(scenario)
    is_differing = find_differing_pairs(populations)
    differs, oracle_z = map(np.array, zip(*replicates, strict=True))
    metrics = {
        "FDR": np.mean([compute_false_discovery_proportion(row, is_differing) for row in differs])
    }
    is_edge = find_union_graph(populations)[np.triu_indices(scenario.p, 1)]
    oracle_count = np.sum(run_oracle_test(oracle_z, populations, _LEVEL) & is_differing[is_edge])
    if oracle_count >= _MIN_ORACLE_DISCOVERIES:
        metrics["power / oracle"] = np.sum(differs & is_differing) / oracle_count
    return metrics


def _run_recovery_replicate(scenario, rng):
    populations = _get_populations(scenario)
    arguments = draw_groups(scenario, populations, rng)
    model = gs.JointModel(**arguments)
    group_labels = arguments.pop("by").astype(str)
    pooled_fit = gs.GraphicalModel(**arguments, covariates=group_labels).fit()

    def compute_mean_f1(fits):
        return np.nanmean(
            [
                compute_recovery_metrics(fit.precision, population)["f1"]
                for fit, population in zip(fits, populations, strict=True)
            ]
        )

    return (
        compute_mean_f1(model.fit().fits.values()),
        compute_mean_f1([pooled_fit] * len(populations)),
        compute_mean_f1(group.fit() for group in model.models.values()),
    )


def _summarize_recovery(scenario, replicates):
    joint_f1, pooled_f1, separate_f1 = np.nanmean(replicates, axis=0)
    return {"F1": joint_f1, "F1 less the better": joint_f1 - max(pooled_f1, separate_f1)}


def _run_null_replicate(scenario, rng):
    populations = [scenario.population] * get_layout(scenario).group_count
    comparison = gs.compare(
        **draw_groups(scenario, populations, rng, allows_linkage=True),
        centrality="strength",
        n_permutations=_NULL_PERMUTATION_COUNT,
        seed=int(rng.integers(2**31)),
    )
    return {
        "overall test": comparison.pvalue <= _LEVEL,
        "total strength": comparison.strength_pvalue <= _LEVEL,
        "any strength": comparison.centrality.adjusted_pvalue.min() <= _LEVEL,
    }


def _run_power_replicate(scenario, rng):
    populations = _get_populations(scenario)
    arguments = draw_groups(scenario, populations, rng)
    comparison = gs.compare(
        **arguments, n_permutations=_POWER_PERMUTATION_COUNT, seed=int(rng.integers(2**31))
    )
    return comparison.pvalue <= _LEVEL, estimate_oracle_z(gs.JointModel(**arguments), populations)


def _summarize_power(scenario, replicates):
    """Compare with an oracle that rejects if it makes any discovery, which is Simes' test."""
    is_rejected, oracle_z = map(np.array, zip(*replicates, strict=True))
    oracle_power = run_oracle_test(oracle_z, _get_populations(scenario), _LEVEL).any(axis=1).mean()
    metrics = {"power": is_rejected.mean()}
    if oracle_power >= _MIN_ORACLE_POWER:
        metrics["power / oracle"] = is_rejected.mean() / oracle_power
    return metrics


def _estimate_covariance_cost(scenario):
    """Return the approximate milliseconds to draw all groups and estimate their covariances."""
    return sum(
        replace(scenario, n=size, study=study).estimate_cost()
        for size, study in zip(list_group_sizes(scenario), list_studies(scenario), strict=True)
    )


def _estimate_joint_cost(scenario):
    is_plain = all(
        study.method in ("pearson", "nonparanormal") and study.missing is None
        for study in list_studies(scenario)
    )
    cost_per_variable = 3 if scenario.family in ("dense", "one factor") else 0.5
    search_cost = get_layout(scenario).group_count * (10 + cost_per_variable * scenario.p)
    return search_cost + _estimate_covariance_cost(scenario) * (3 if is_plain else 40)


def _estimate_comparison_cost(scenario, permutation_count=_NULL_PERMUTATION_COUNT):
    return 15 + (permutation_count + 3) * _estimate_covariance_cost(scenario)


def _has_edges(scenario):
    return scenario.family != "empty"


_EQUAL = {"differing_fraction": 0}
_FLOOR_ITEMS = Study(margins="floor", method="polychoric")
_SERIES = Study(dependence="autoregressive", dependence_level=0.8)
_NOISE_SCENARIOS = (
    *SEASONAL_SCENARIOS,
    Scenario("floor-items", "chain", 8, 500, _FLOOR_ITEMS, mean_shift=1, **_EQUAL),
    Scenario("one-series", "random", 10, 300, second_study=_SERIES, **_EQUAL),
    Scenario(
        "one-incomplete",
        "autoregression",
        p=8,
        n=1000,
        strength=0.8,
        second_study=Study(missing="completely at random", missing_fraction=0.3),
        **_EQUAL,
    ),
    Scenario("one-short-drift", "random", 30, 50, second_study=Study("drift", 0.7), **_EQUAL),
    Scenario(
        "one-volatile-series",
        "random",
        p=148,
        n=231,
        study=Study("band-passed"),
        second_study=Study("band-passed", tails="volatility"),
        **_EQUAL,
    ),
    Scenario(
        "one-incomplete-wide",
        "scale-free",
        p=25,
        n=25,
        strength=0.93,
        size_ratio=1.5,
        second_study=Study(missing="at random", missing_fraction=0.1),
        **_EQUAL,
    ),
    Scenario(
        "incomplete-strong-pair",
        "chain",
        p=2,
        n=86,
        strength=0.98,
        population_seed=5,  # selects the layout with four groups
        size_ratio=4,
        second_study=Study(missing="one column", missing_fraction=0.04),
        **_EQUAL,
    ),
)

CLAIMS = [
    Claim(
        name="differs",
        statement="`differs` of the default joint fit holds its false discovery rate at 0.05",
        limits=(
            Limit("FDR", mean=(0, 0.07), each=(0, 0.15)),
            Limit("power / oracle", mean=(0.8, math.inf), is_higher_better=True),
        ),
        run_replicate=_run_difference_replicate,
        summarize=_summarize_differences,
        cost=_estimate_joint_cost,
        is_applicable=lambda scenario: _estimate_joint_cost(scenario) <= _MAX_JOINT_COST,
        fixed_scenarios=(
            Scenario("strong-chain", "autoregression", 30, 2000, strength=0.9, **_EQUAL),
            Scenario("three-of-twelve", "small world", 12, 20_000, differing_fraction=0.25),
            *_NOISE_SCENARIOS,
        ),
        min_replicate_count=2,
        uses_groups=True,
    ),
    Claim(
        name="joint_graph",
        statement="the default joint fit's F1 is near the better of pooled and separate fits",
        limits=(
            Limit("F1", is_higher_better=True),
            Limit("F1 less the better", mean=(-0.02, math.inf), is_higher_better=True),
        ),
        run_replicate=_run_recovery_replicate,
        summarize=_summarize_recovery,
        cost=lambda scenario: 2 * _estimate_joint_cost(scenario),
        is_applicable=lambda scenario: (
            _has_edges(scenario) and _estimate_joint_cost(scenario) <= _MAX_JOINT_COST
        ),
        min_replicate_count=1,
        uses_groups=True,
    ),
    Claim(
        name="compare",
        statement="`compare` rejects 5% of true null hypotheses",
        limits=(
            Limit("overall test", mean=(0.03, 0.07), each=(0, 0.12)),
            # These cannot reject where the common graph is empty, so they have no lower limit.
            # A limit in each scenario would more than double the cost of the reruns.
            Limit("total strength", mean=(0, 0.07)),
            Limit("any strength", mean=(0, 0.07)),
        ),
        run_replicate=_run_null_replicate,
        cost=_estimate_comparison_cost,
        is_applicable=lambda scenario: _estimate_comparison_cost(scenario) <= _MAX_COMPARISON_COST,
        fixed_scenarios=_NOISE_SCENARIOS,
        uses_groups=True,
    ),
    Claim(
        name="compare_power",
        statement="`compare` detects unequal networks nearly as often as an oracle",
        limits=(
            Limit("power", is_higher_better=True),
            Limit("power / oracle", mean=(0.8, math.inf), is_higher_better=True),
        ),
        run_replicate=_run_power_replicate,
        summarize=_summarize_power,
        cost=lambda scenario: _estimate_comparison_cost(scenario, _POWER_PERMUTATION_COUNT),
        is_applicable=lambda scenario: (
            _has_edges(scenario)
            and scenario.differing_fraction > 0
            and _estimate_comparison_cost(scenario) <= _MAX_COMPARISON_COST
        ),
        uses_groups=True,
    ),
]
