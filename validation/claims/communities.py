"""The claim about `communities()`, on items that measure one factor or several."""

import math

import numpy as np

import glassostat as gs
from validation.claim import Claim, Limit
from validation.scenario import Scenario

_FACTOR_COUNTS = (1, 2, 1, 3, 5)
_MIN_ITEMS_PER_FACTOR = 4
_MAX_FACTOR_CORRELATION = 0.6
_VARIABLE_COUNTS = range(6, 61)
_MIN_ROW_COUNT = 300
_MIN_STRENGTH = 0.3  # the correlation of two items of one factor


def _run_replicate(scenario, rng):
    """Draw exchangeable items of each factor. The oracle is the true partition."""
    p = scenario.p
    factor_count = _FACTOR_COUNTS[scenario.population_seed % len(_FACTOR_COUNTS)]
    factor_count = min(factor_count, p // _MIN_ITEMS_PER_FACTOR)
    population_rng = np.random.default_rng(scenario.population_seed)
    factor_correlation = population_rng.uniform(0, _MAX_FACTOR_CORRELATION)
    factor_codes = np.arange(p) % factor_count
    is_same_factor = factor_codes[:, None] == factor_codes
    covariance = scenario.strength * np.where(is_same_factor, 1, factor_correlation)
    np.fill_diagonal(covariance, 1)
    sample = scenario.study.draw_sample(covariance, scenario.n, rng)
    codes = gs.GraphicalModel(sample.values, **sample.options).fit().communities().to_numpy()
    if factor_count == 1:
        return {"one factor split": codes.max() > 1}
    return {"factors recovered": np.array_equal(codes[:, None] == codes, is_same_factor)}


def _is_applicable(scenario):
    return (
        scenario.p in _VARIABLE_COUNTS
        and scenario.n >= _MIN_ROW_COUNT
        and scenario.strength >= _MIN_STRENGTH
    )


CLAIMS = [
    Claim(
        name="communities",
        statement="the items of one factor are one community, and those of several are not",
        limits=(
            Limit("one factor split", mean=(0, 0.1)),
            Limit("factors recovered", mean=(0.85, math.inf), is_higher_better=True),
        ),
        run_replicate=_run_replicate,
        cost=lambda scenario: 20 + 2 * scenario.p + 2 * scenario.estimate_cost(),
        is_applicable=_is_applicable,
        min_replicate_count=1,
        fixed_scenarios=(Scenario("twelve-items", "one factor", 12, 500),),
    )
]
