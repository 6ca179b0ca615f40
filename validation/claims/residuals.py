"""The claim about `residuals(standardize=True)`."""

import math

import numpy as np

import glassostat as gs
from validation.claim import Claim, Limit

_NEW_ROW_COUNT = 200
_CRITICAL_VALUE = 1.96
_FAULT_SIZE = 3  # in conditional standard deviations
_MIN_ROWS_PER_VARIABLE = 10  # the residuals treat the fit as exact


def _run_replicate(scenario, rng):
    """Score new rows in arbitrary units, and again with one faulty value in each row.

    The oracle's residuals are those of the true precision matrix.
    """
    sample = scenario.draw_sample(rng)
    units = np.exp(3 * rng.standard_normal(scenario.p))
    fit = gs.GraphicalModel(sample.values * units, **sample.options).fit()
    precision = scenario.population.precision
    deviations = precision.diagonal() ** -0.5
    clean = scenario.population.sample(_NEW_ROW_COUNT, rng).to_numpy()
    is_faulty = rng.integers(scenario.p, size=(_NEW_ROW_COUNT, 1)) == np.arange(scenario.p)
    faulty = clean + _FAULT_SIZE * deviations * is_faulty

    def flag_values(rows):
        return np.abs(fit.residuals(rows * units, standardize=True).to_numpy()) > _CRITICAL_VALUE

    oracle_flags = np.abs(faulty @ precision * deviations) > _CRITICAL_VALUE
    return {
        "false alarms": flag_values(clean).mean(),
        "power / oracle": flag_values(faulty)[is_faulty].sum() / oracle_flags[is_faulty].sum(),
    }


def _is_applicable(scenario):
    study = scenario.study
    return not (study.margins or study.tails) and scenario.n >= _MIN_ROWS_PER_VARIABLE * scenario.p


CLAIMS = [
    Claim(
        name="standardized_residuals",
        statement="5% of new values' standardised residuals exceed 1.96, and faulty values' do",
        limits=(
            Limit("false alarms", mean=(0.03, 0.07)),
            Limit("power / oracle", mean=(0.9, math.inf), is_higher_better=True),
        ),
        run_replicate=_run_replicate,
        cost=lambda scenario: 30 + scenario.p + 2 * scenario.estimate_cost(),
        is_applicable=_is_applicable,
        min_replicate_count=1,
    )
]
