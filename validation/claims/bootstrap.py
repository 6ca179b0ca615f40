"""The claim about a bootstrap's `difference_test` of strengths."""

import math

import numpy as np

import glassostat as gs
from validation.claim import Claim, Limit

_RESAMPLE_COUNT = 60
_MAX_COST = 1000  # milliseconds for one replicate
_ORACLE_SAMPLE_COUNT = 20


def _compute_true_strengths(population):
    scale = np.sqrt(population.precision.diagonal())
    return np.abs(population.precision / np.outer(scale, scale)).sum(axis=0) - 1


def _fit_sample(scenario, rng):
    sample = scenario.draw_sample(rng)
    return gs.GraphicalModel(sample.values, **sample.options).fit()


def _run_replicate(scenario, rng):
    """Count a significant difference as wrong if the true one is zero or has the other sign.

    The oracle knows the standard deviation of the estimated difference, from other samples.
    """
    bootstrap = _fit_sample(scenario, rng).bootstrap(_RESAMPLE_COUNT, seed=int(rng.integers(2**31)))
    table = bootstrap.difference_test("strength")
    first = table["first"].to_numpy(int)
    second = table["second"].to_numpy(int)
    strengths = _compute_true_strengths(scenario.population)
    true_signs = np.sign(np.round(strengths[first] - strengths[second], 9))
    signs = np.sign(table["lower"] + table["upper"]) * table["significant"]

    fits = (_fit_sample(scenario, rng) for _ in range(_ORACLE_SAMPLE_COUNT))
    draws = np.array([fit.centrality()["strength"] for fit in fits])
    std_errors = np.std(draws[:, first] - draws[:, second], axis=0, ddof=1)
    oracle_signs = table["difference"] > 1.96 * std_errors
    differs = true_signs != 0
    return {
        "wrong": np.mean((signs != 0) & (signs != true_signs)),
        "power": np.mean((signs == true_signs)[differs]),
        "oracle's power": np.mean((oracle_signs == true_signs)[differs]),
    }


def _estimate_cost(scenario):
    fit_cost = 5 + scenario.p / 2 + scenario.estimate_cost()
    return (_RESAMPLE_COUNT + _ORACLE_SAMPLE_COUNT) * fit_cost


CLAIMS = [
    Claim(
        name="strength_differences",
        statement="`difference_test` calls at most 5% of the pairs of strengths wrongly",
        limits=(
            Limit("wrong", mean=(0, 0.05), each=(0, 0.12)),
            Limit("power", mean=(0.1, math.inf), is_higher_better=True),
            Limit("oracle's power", is_higher_better=True),
        ),
        run_replicate=_run_replicate,
        cost=_estimate_cost,
        is_applicable=lambda scenario: scenario.p > 2 and _estimate_cost(scenario) <= _MAX_COST,
        min_replicate_count=1,
    )
]
