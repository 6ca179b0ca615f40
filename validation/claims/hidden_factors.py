"""The claim about `fit(hidden="auto")`."""

import math

import numpy as np
import pandas as pd

import glassostat as gs
from scenarios.latent_factors import add_factors, draw_loadings
from scenarios.studies import Study
from validation.claim import Claim, Limit
from validation.scenario import Scenario

_FACTOR_COUNTS = (0, 0, 1, 2, 3)
# In these, a block of edges and a factor are the same model, or nearly so.
_UNIDENTIFIED_FAMILIES = ("cliques", "dense", "one factor")
_VARIABLE_COUNTS = range(18, 61)  # three factors on six variables each; the time grows as p³
_MIN_ROWS_PER_VARIABLE = 5
_MIN_ORACLE_EDGES = 10  # a ratio of fewer is mostly noise


def _choose_loadings(scenario):
    """Return loadings on all variables if the population's seed is even, and otherwise on six."""
    factor_count = _FACTOR_COUNTS[scenario.population_seed % len(_FACTOR_COUNTS)]
    rng = np.random.default_rng([scenario.population_seed, 1])
    return draw_loadings(scenario.p, factor_count, rng, is_dense=scenario.population_seed % 2 == 0)


def _count_edges(scenario, fit):
    """Return the numbers of true and of false edges."""
    entries = scenario.population.precision[fit.edges["source"], fit.edges["target"]]
    return np.count_nonzero(entries), np.sum(entries == 0)


def _run_replicate(scenario, rng):
    """Fit the variables with their factors. The oracle's sample is drawn without the factors."""
    loadings = _choose_loadings(scenario)
    covariance = add_factors(scenario.population.covariance, loadings)
    sample = scenario.study.draw_sample(covariance, scenario.n, rng)
    fit = gs.GraphicalModel(sample.values, **sample.options).fit(hidden="auto")
    oracle_sample = scenario.draw_sample(rng)
    oracle_fit = gs.GraphicalModel(oracle_sample.values, **oracle_sample.options).fit()
    true_count, false_count = _count_edges(scenario, fit)
    factor_count = loadings.shape[1]
    return {
        "extra factor" if factor_count else "spurious factor": fit.n_hidden > factor_count,
        "all factors found": fit.n_hidden >= factor_count if factor_count else math.nan,
        "false fraction": false_count / max(fit.n_edges, 1),
        "true edges": true_count,
        "oracle's true edges": _count_edges(scenario, oracle_fit)[0],
    }


def _summarize_replicates(scenario, replicates):
    metrics = pd.DataFrame(replicates).astype(float).mean().to_dict()
    if metrics["oracle's true edges"] >= _MIN_ORACLE_EDGES:
        metrics["power / oracle"] = metrics["true edges"] / metrics["oracle's true edges"]
    return metrics


def _is_applicable(scenario):
    return (
        scenario.p in _VARIABLE_COUNTS
        and scenario.n >= _MIN_ROWS_PER_VARIABLE * scenario.p
        and scenario.family not in _UNIDENTIFIED_FAMILIES
    )


CLAIMS = [
    Claim(
        name="hidden_factors",
        statement='hidden="auto" finds no factor where there is none, and the graph beside any',
        limits=(
            Limit("spurious factor", mean=(0, 0.05)),
            Limit("extra factor"),  # beside real ones; the manual promises no rate
            Limit("false fraction", mean=(0, 0.15)),
            Limit("all factors found", mean=(0.6, math.inf), is_higher_better=True),
            Limit("power / oracle", mean=(0.7, math.inf), is_higher_better=True),
        ),
        run_replicate=_run_replicate,
        summarize=_summarize_replicates,
        cost=lambda scenario: 10 * scenario.p + 3 * scenario.estimate_cost(),
        is_applicable=_is_applicable,
        min_replicate_count=1,
        fixed_scenarios=(
            Scenario("local-factors", "chain", 30, 2000, strength=0.6, population_seed=9),
            Scenario("t3-noise", "chain", 30, 500, Study(tails="t", tail_df=3)),
            Scenario("incomplete-tree", "tree", 30, 600, Study(missing="at random"), strength=0.92),
            Scenario("drift", "chain", 20, 1000, Study("drift", 0.6), strength=0.3),
        ),
    )
]
