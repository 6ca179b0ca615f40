"""The claims about `method="auto"`. Its oracle is the named method with the best mean F1."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

import glassostat as gs
from scenarios.data_kinds import COVARIATE_KINDS, DATA_KINDS
from scenarios.graph_families import compute_partial_correlations, draw_population
from scenarios.metrics import compute_false_discovery_proportion
from scenarios.studies import Sample
from validation.claim import Claim, Limit
from validation.scenario import Scenario

_SPARSE_FAMILIES = ("chain", "small world", "random", "scale-free", "cliques", "tree")
_ROW_COUNTS = (200, 600, 2000, 20_000)
_ITEM_METHODS = ("pearson", "copula", "polychoric")
_CONTINUOUS_METHODS = ("pearson", "student_t", "cellwise", "copula", "spearman")


@dataclass(frozen=True)
class _KindScenario(Scenario):
    """A kind of data. Each replicate has its own sparse population, of 10 to 25 variables."""

    kind: str = "Gaussian"

    def format_settings(self):
        return self.name


def _draw_replicate(scenario, rng):
    """Return the population and the sample."""
    if not isinstance(scenario, _KindScenario):
        return scenario.population, scenario.draw_sample(rng)
    family = rng.choice(_SPARSE_FAMILIES)
    p = int(rng.integers(10, 26))
    population = draw_population(family, p, rng.uniform(2, 4), rng.uniform(0.45, 0.75), rng)
    if scenario.kind in COVARIATE_KINDS:
        return population, COVARIATE_KINDS[scenario.kind](population, scenario.n, rng)
    return population, Sample(DATA_KINDS[scenario.kind](population, scenario.n, rng), {})


def _fit_default(sample, method):
    return gs.GraphicalModel(sample.values, **sample.options | {"method": method}).fit()


def _run_replicate(scenario, rng):
    population, sample = _draw_replicate(scenario, rng)
    is_edge = np.abs(compute_partial_correlations(population.precision)) > 1e-9
    are_items = np.all(np.nan_to_num(sample.values) % 1 == 0)
    replicate = {}
    for method in ("auto", *(_ITEM_METHODS if are_items else _CONTINUOUS_METHODS)):
        precision = _fit_default(sample, method).precision.to_numpy()
        is_selected = compute_partial_correlations(precision) != 0
        replicate[method] = 2 * np.sum(is_selected & is_edge) / (is_selected.sum() + is_edge.sum())
        if method in ("auto", "pearson"):
            replicate[f"{method} false"] = compute_false_discovery_proportion(is_selected, is_edge)
    return replicate


def _summarize_replicates(scenario, replicates):
    means = pd.DataFrame(replicates).mean()
    return {
        "F1": means["auto"],
        "F1 below the best": means.drop(["auto", "auto false", "pearson false"]).max()
        - means["auto"],
        "false": means["auto false"],
        "Pearson's F1": means["pearson"],
        "Pearson's false": means["pearson false"],
    }


def _is_non_gaussian(scenario):
    is_sparse = scenario.family in _SPARSE_FAMILIES and 10 <= scenario.p <= 50
    return is_sparse and scenario.n >= 200 and bool(scenario.study.tails or scenario.study.margins)


def _estimate_cost(scenario):
    return 100 + scenario.n * scenario.p / 200


def _run_gaussian_replicate(scenario, rng):
    return {"Pearson": _fit_default(scenario.draw_sample(rng), "auto").method == "pearson"}


CLAIMS = [
    Claim(
        name="method_choice",
        statement="the default's graph is nearly as good as the best named method's",
        limits=(
            Limit("F1 below the best", mean=(-1, 0.03), each=(-1, 0.03)),
            Limit("false", mean=(0, 0.07), each=(0, 0.1)),
            Limit("F1", mean=(0.7, math.inf), is_higher_better=True),
            Limit("Pearson's F1", is_higher_better=True),
            Limit("Pearson's false"),
        ),
        run_replicate=_run_replicate,
        summarize=_summarize_replicates,
        cost=_estimate_cost,
        is_applicable=_is_non_gaussian,
        min_replicate_count=2,
        fixed_scenarios=tuple(
            _KindScenario(f"{kind}, n={n}", "chain", 18, n, kind=kind)
            for kind in DATA_KINDS | COVARIATE_KINDS
            for n in _ROW_COUNTS
        ),
    ),
    Claim(
        name="gaussian_choice",
        statement="on Gaussian data the default is Pearson's correlation",
        limits=(Limit("Pearson", mean=(0.98, math.inf), is_higher_better=True),),
        run_replicate=_run_gaussian_replicate,
        cost=lambda scenario: 10 + scenario.p + 2 * scenario.estimate_cost(),
        is_applicable=lambda scenario: not (scenario.study.tails or scenario.study.margins),
        min_replicate_count=2,
    ),
]
