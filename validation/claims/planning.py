"""The claim about `simulate.plan`."""

import math

import numpy as np

import glassostat as gs
from validation.claim import Claim, Limit

_TARGET = 0.8
_TRIAL_COUNT = 3  # fewer than the default, which adds noise to each plan but little bias
_MAX_ROW_COUNT = 20_000
_VARIABLE_COUNTS = range(10, 31)


def _measure_sensitivity(population, row_count, rng):
    """Return the fraction of the true edges that the default finds in new rows."""
    edges = gs.GraphicalModel(population.sample(row_count, rng)).fit().precision.to_numpy() != 0
    return edges[np.triu(population.precision, 1) != 0].mean()


def _run_replicate(scenario, rng):
    population = scenario.population
    plan = gs.simulate.plan(
        population,
        target=_TARGET,
        max_nobs=_MAX_ROW_COUNT,
        trials=_TRIAL_COUNT,
        seed=int(rng.integers(2**31)),
        n_jobs=1,
    )
    if plan.nobs is None:
        return {"planned": False}
    return {
        "planned": True,
        "sensitivity": _measure_sensitivity(population, plan.nobs, rng),
        "with half the rows": _measure_sensitivity(population, plan.nobs // 2, rng),
    }


CLAIMS = [
    Claim(
        name="plan",
        statement="the planned rows reach a sensitivity of 0.8, and half as many do not",
        limits=(
            Limit("sensitivity", mean=(_TARGET - 0.05, 1), is_higher_better=True),
            Limit("with half the rows", mean=(0, _TARGET - 0.05)),
            Limit("planned", mean=(0.8, math.inf), is_higher_better=True),
        ),
        run_replicate=_run_replicate,
        cost=lambda scenario: 100 + 5 * scenario.p,
        is_applicable=lambda scenario: (
            scenario.p in _VARIABLE_COUNTS and scenario.family != "empty"
        ),
        min_replicate_count=1,
    )
]
