"""The claims about `method="counts"`. A scenario's Gaussian rows become log abundances."""

import math
from typing import NamedTuple

import numpy as np

import glassostat as gs
from scenarios.counts import draw_counts, draw_deviations
from scenarios.metrics import compute_recovery_metrics
from validation.claim import Claim, Limit
from validation.claims import intervals
from validation.scenario import Scenario

_ZERO_FRACTIONS = (0.02, 0.1, 0.3, 0.6)  # a scenario's is at its population_seed, modulo 4
_MIN_VARIABLE_COUNT = 20  # the manual claims less for fewer
_MAX_STRENGTH = 0.8  # and for stronger correlations
_MAX_CELL_COUNT = 70_000
_MIN_FOUND_EDGES = 10  # for a false fraction
_MIN_ORACLE_F1 = 0.5  # for a ratio to it
_TARGET_PREFIX = "counts-900x70"


class _CountScenario(NamedTuple):
    """A scenario whose samples are counts, and whose population is that of their log abundances."""

    scenario: Scenario

    @property
    def p(self):
        return self.scenario.p

    @property
    def deviations(self):
        return draw_deviations(self.p, np.random.default_rng(self.scenario.population_seed))

    @property
    def zero_fraction(self):
        return _ZERO_FRACTIONS[self.scenario.population_seed % len(_ZERO_FRACTIONS)]

    @property
    def population(self):
        precision = self.scenario.population.precision
        return gs.simulate.Population(precision / np.outer(self.deviations, self.deviations))

    def get_unit_products(self, model):
        """Return 1, since `population` is already on the fit's scale."""
        return 1

    def convert_sample(self, sample, rng, **departures):
        """Replace the values by counts, which are drawn again until every column has a read."""
        while True:
            counts = draw_counts(
                sample.values,
                rng,
                deviations=self.deviations,
                zero_fraction=self.zero_fraction,
                **departures,
            )
            if counts.any(axis=0).all():
                return sample._replace(values=counts, options=sample.options | {"method": "counts"})

    def draw_sample(self, rng):
        return self.convert_sample(self.scenario.draw_sample(rng), rng)


def _is_applicable(scenario):
    study = scenario.study
    return (
        not (study.margins or study.tails or study.missing or study.order)
        and scenario.family != "one factor"  # the row effect absorbs it, as the manual says
        and scenario.p >= _MIN_VARIABLE_COUNT
        and scenario.strength <= _MAX_STRENGTH
        and scenario.n * scenario.p <= _MAX_CELL_COUNT
    )


def _fit_sample(sample):
    return gs.GraphicalModel(sample.values, **sample.options).fit()


def _run_graph_replicate(scenario, rng):
    """Compare with an oracle that sees the log abundances, with equally costly Gaussian noise."""
    counted = _CountScenario(scenario)
    latent = scenario.draw_sample(rng)
    fit = _fit_sample(counted.convert_sample(latent, rng))
    # The noise has excess zeros and overdispersion, which the model does not describe.
    noise = scenario.study.draw_sample(np.eye(scenario.p), scenario.n, rng)
    noise_fit = _fit_sample(counted.convert_sample(noise, rng, dispersion=0.5, dropout=0.2))
    metrics = {"edges in noise": noise_fit.n_edges}
    if not np.triu(scenario.population.precision, 1).any():
        return metrics

    recovery = compute_recovery_metrics(fit.precision, scenario.population)
    sizes = fit.state.estimator_input.covariance.pairwise_size
    errors = np.sqrt(sizes.compute_error_variances()) * rng.standard_normal(latent.values.shape)
    oracle = _fit_sample(latent._replace(values=latent.values + errors))
    oracle_f1 = compute_recovery_metrics(oracle.precision, scenario.population)["f1"]
    is_target = scenario.name.startswith(_TARGET_PREFIX)
    return metrics | {
        "false fraction": recovery["fdp"] if fit.n_edges >= _MIN_FOUND_EDGES else math.nan,
        "F1 / oracle": recovery["f1"] / oracle_f1 if oracle_f1 >= _MIN_ORACLE_F1 else math.nan,
        "F1 at 900 × 70": recovery["f1"] if is_target else math.nan,
    }


def _estimate_cost(scenario):
    """Return the approximate milliseconds of one estimate."""
    return 10 + scenario.n * scenario.p / 450


(_INTERVALS,) = intervals.CLAIMS

CLAIMS = [
    Claim(
        name="count graph",
        statement="Counts with varying depth and up to 60% zeros give their log abundances' graph",
        limits=(
            Limit("edges in noise", mean=(0, 0.5), each=(0, 2)),
            Limit("false fraction", mean=(0, 0.1)),
            Limit("F1 / oracle", mean=(0.95, math.inf), is_higher_better=True),
            Limit("F1 at 900 × 70", mean=(0.88, 1), is_higher_better=True),
        ),
        run_replicate=_run_graph_replicate,
        cost=lambda scenario: 3 * _estimate_cost(scenario),
        is_applicable=_is_applicable,
        min_replicate_count=1,
        fixed_scenarios=tuple(
            Scenario(
                f"{_TARGET_PREFIX}-{family}-{fraction}",
                family,
                70,
                900,
                strength=0.6,
                population_seed=index,
            )
            for family in ("chain", "random")
            for index, fraction in enumerate(_ZERO_FRACTIONS)
        ),
    ),
    _INTERVALS._replace(
        name="count intervals",
        statement="The intervals and q-values of counts meet the same limits as those of any data",
        run_replicate=lambda scenario, rng: _INTERVALS.run_replicate(_CountScenario(scenario), rng),
        cost=lambda scenario: 42 * _estimate_cost(scenario),
        is_applicable=lambda scenario: _is_applicable(scenario) and scenario.p <= 50,
        fixed_scenarios=(
            Scenario("twenty-rows", "autoregression", 37, 20, strength=0.75, population_seed=2),
        ),
        min_replicate_count=1,
    ),
]
