"""The claims about the graph of the default `fit()`.

The oracle knows each variable's true neighbours. It tests an edge by the partial correlation given
the other neighbours of one end, the end at which that correlation is larger in the population. It
also knows the standard errors, which are measured over the replicates, so its p-values of absent
edges are uniform. It applies Benjamini–Hochberg at the default's `fdr`, on the same S.
The ratio of power is capped at 1, so that a gain in one scenario cannot offset a loss in another.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

import glassostat as gs
from scenarios.metrics import compute_false_discovery_proportion
from scenarios.studies import Study
from validation.claim import Claim, Limit
from validation.scenario import SEASONAL_SCENARIOS, Scenario

_MIN_MEAN_EDGE_COUNT = 10  # with fewer edges, one false edge changes their fraction by over 0.1
_MIN_ORACLE_DISCOVERIES = 20  # over all replicates; a ratio of fewer is mostly noise
_RIDGE = 1e-9  # keeps the regressions finite if S is singular


class _Replicate(NamedTuple):
    """The default's graph, and the oracle's statistics, shape (2, edge_count)."""

    edge_count: int
    true_edge_count: int
    false_fraction: float
    oracle_statistics: np.ndarray


def _get_adjacency(scenario):
    return (scenario.population.precision != 0) & ~np.eye(scenario.p, dtype=bool)


def _compute_edge_statistics(covariance, adjacency):
    """Return Fisher's z of each edge, given the other neighbours of either end."""
    scale = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(scale, scale) + _RIDGE * np.eye(len(scale))
    partials = np.zeros(adjacency.shape)
    for j, is_neighbor in enumerate(adjacency):
        indices = np.r_[j, np.flatnonzero(is_neighbor)]
        inverse = np.linalg.inv(correlation[np.ix_(indices, indices)])
        variances = np.abs(inverse.diagonal())
        partials[j, is_neighbor] = -inverse[0, 1:] / np.sqrt(variances[0] * variances[1:])
    i, j = np.nonzero(np.triu(adjacency))
    return np.arctanh(np.clip([partials[i, j], partials[j, i]], _RIDGE - 1, 1 - _RIDGE))


def _run_replicate(scenario, rng):
    sample = scenario.draw_sample(rng)
    model = gs.GraphicalModel(sample.values, **sample.options)
    adjacency = _get_adjacency(scenario)
    pairs = np.triu_indices(scenario.p, 1)
    is_selected = model.fit().precision.to_numpy()[pairs] != 0
    return _Replicate(
        edge_count=is_selected.sum(),
        true_edge_count=np.sum(is_selected & adjacency[pairs]),
        false_fraction=compute_false_discovery_proportion(is_selected, adjacency[pairs]),
        oracle_statistics=_compute_edge_statistics(model.sample_covariance.to_numpy(), adjacency),
    )


def _count_oracle_discoveries(scenario, statistics):
    """Count the edges that the oracle finds in `statistics`, shape (replicates, 2, edge_count)."""
    from statsmodels.stats.multitest import fdrcorrection

    adjacency = _get_adjacency(scenario)
    df = scenario.n - 2 - adjacency.sum(axis=0)[np.array(np.nonzero(np.triu(adjacency)))]
    root_df = np.sqrt(np.maximum(df, 0))
    means = _compute_edge_statistics(scenario.population.covariance, adjacency) * root_df
    chosen = (np.abs(means).argmax(axis=0), np.arange(means.shape[1]))
    is_testable = df[chosen] > 0
    if not is_testable.any():
        return 0
    z_scores = np.array([row[chosen] for row in statistics * root_df])
    standard_error = np.sqrt(np.mean((z_scores - means[chosen])[:, is_testable] ** 2))
    rng = np.random.default_rng(scenario.population_seed)
    discovery_count = 0
    for pvalues in 2 * ndtr(-np.abs(z_scores) / standard_error):
        null_pvalues = rng.random(math.comb(scenario.p, 2) - len(pvalues))
        is_discovery, _ = fdrcorrection(np.r_[pvalues, null_pvalues], gs.Auto().fdr)
        discovery_count += is_discovery[: len(pvalues)].sum()
    return discovery_count


def _summarize_replicates(scenario, replicates):
    stacked = _Replicate(*map(np.array, zip(*replicates, strict=True)))
    metrics = {"false": stacked.false_fraction.mean()}
    if stacked.edge_count.mean() >= _MIN_MEAN_EDGE_COUNT:
        metrics["false, of 10 or more"] = metrics["false"]
    if not _get_adjacency(scenario).any():
        return metrics | {"edges in noise": stacked.edge_count.mean()}
    oracle_count = _count_oracle_discoveries(scenario, stacked.oracle_statistics)
    if oracle_count >= _MIN_ORACLE_DISCOVERIES:
        metrics["power / oracle"] = min(stacked.true_edge_count.sum() / oracle_count, 1)
    return metrics


def _estimate_cost(scenario):
    is_dense = scenario.family in ("dense", "one factor")
    return 6 + 2 * scenario.estimate_cost() + scenario.p * (0.5 + is_dense * scenario.p / 30)


CLAIMS = [
    Claim(
        name="default_graph",
        statement="About 5% of the default's edges are false, and it finds none in noise",
        limits=(
            Limit("false", mean=(0, 0.07)),
            Limit("false, of 10 or more", mean=(0, 0.07), each=(0, 0.15)),
            Limit("edges in noise", mean=(0, 0.2), each=(0, 1)),
            Limit("power / oracle", mean=(0.8, math.inf), is_higher_better=True),
        ),
        run_replicate=_run_replicate,
        summarize=_summarize_replicates,
        cost=_estimate_cost,
        min_replicate_count=2,
        fixed_scenarios=(
            *SEASONAL_SCENARIOS,
            Scenario("dense-weak-100", "dense", p=30, n=100, strength=0.5),
            Scenario("dense-weak-300", "dense", p=30, n=300, strength=0.3),
            Scenario("dense-positive", "dense", p=80, n=800, strength=0.9, population_seed=2),
            Scenario("five-hubs", "shared hubs", p=25, n=300, mean_degree=5, strength=0.75),
            Scenario("two-hubs", "shared hubs", p=22, n=100, mean_degree=2, strength=0.8),
            Scenario("weak-drift", "empty", 20, 300, Study("drift", dependence_level=0.4)),
            Scenario(
                "sorted-floor", "one factor", 10, 500, Study(margins="floor", order="by total")
            ),
            Scenario("wide-noise", "empty", p=1000, n=128),
            Scenario("short-noise", "empty", p=50, n=20),
        ),
    )
]
