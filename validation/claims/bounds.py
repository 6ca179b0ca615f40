"""The claim about the sampling errors of `bounds()`."""

import math

import numpy as np
import pandas as pd

import glassostat as gs
from glassostat._covariance.methods import Feature
from glassostat._covariance.registry import METHODS
from scenarios.studies import Study
from validation.claim import Claim, Limit
from validation.claims.intervals import estimate_inference_cost
from validation.scenario import Scenario

_LEVEL = 0.95
_MATRIX_SYMBOLS = {"precision": "Θ", "covariance": "Σ"}
_OUTLYING_CELLS = Study(tails="outlying cells", method="cellwise", missing="at random")


def _run_replicate(scenario, rng):
    sample = scenario.draw_sample(rng)
    fit = gs.GraphicalModel(sample.values, **sample.options).fit()
    bounds = fit.bounds(_LEVEL)
    replicate = {}
    units = scenario.get_unit_products(fit.model)
    population = scenario.population
    truths = {
        "precision": population.precision / units,
        "covariance": population.covariance * units,
    }
    for name, truth in truths.items():
        errors = getattr(fit, name).to_numpy() - truth
        replicate[f"{name} error"] = np.abs(errors).max()
        replicate[f"{name} bound"] = getattr(bounds, f"{name}_max_error")
    return replicate


def _summarize_replicates(scenario, replicates):
    """Compare each bound with the real error, whose 95% quantile is the oracle's bound."""
    table = pd.DataFrame(replicates, dtype=float)
    metrics = {}
    for name, symbol in _MATRIX_SYMBOLS.items():
        errors = table[f"{name} error"]
        bounds = table[f"{name} bound"]
        metrics[f"{symbol} stated"] = bounds.notna().mean()
        metrics[f"{symbol} exceeded"] = (errors > bounds).mean()
        metrics[f"{symbol} bound / oracle"] = bounds.median() / errors.quantile(_LEVEL)
    return metrics


def _list_limits(symbol):
    return (
        Limit(f"{symbol} exceeded", mean=(0, 0.05), each=(0, 0.12)),
        # A bound is an estimate's distance from the fit plus that estimate's own bound.
        Limit(f"{symbol} bound / oracle", mean=(0, 3)),
        Limit(f"{symbol} stated", mean=(0.6, math.inf), is_higher_better=True),
    )


CLAIMS = [
    Claim(
        name="bounds",
        statement="no entry's error exceeds the 95% bound",
        limits=(*_list_limits("Θ"), *_list_limits("Σ")),
        run_replicate=_run_replicate,
        summarize=_summarize_replicates,
        cost=lambda scenario: 15 + scenario.p + 2 * estimate_inference_cost(scenario),
        is_applicable=lambda scenario: Feature.BOUNDS in METHODS[scenario.study.method].supports,
        min_replicate_count=2,
        fixed_scenarios=(
            Scenario("outlying-cells", "scale-free", 9, 92, _OUTLYING_CELLS, strength=0.3),
            Scenario("sorted-t-rows", "chain", 10, 5000, Study(tails="t", order="by column")),
        ),
    )
]
