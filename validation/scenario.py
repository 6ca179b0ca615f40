"""A scenario, and the distribution from which scenarios are drawn."""

import itertools
import math
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from scenarios.graph_families import GRAPH_FAMILIES, draw_population
from scenarios.studies import ORDINAL_MARGINS, OUTLIER_METHODS, SERIAL_STRUCTURES, Study

_MAX_VARIABLE_COUNT = 200
_MIN_ROW_COUNT = 20
_MAX_ROW_COUNT = 50_000
_MIN_CLUSTER_COUNT = 10
# Limits on n·p, so that each scenario can be replicated many times.
_MAX_CELL_COUNT = 1_000_000
_MAX_SLOW_CELL_COUNT = 100_000  # with EM, or a method that estimates each pair separately


@dataclass(frozen=True)
class Scenario:
    """A population, a sample size and a study, and how a second group would differ.

    Attributes
    ----------
    name
        What reproduces the scenario: "seed:index", or the key of a fixed scenario.
    family, mean_degree, strength, population_seed
        The arguments of `draw_population`. The strength is about the largest correlation.
    size_ratio, mean_shift, second_study
        The second group has `size_ratio` times the rows, a latent mean that is higher by
        `mean_shift`, and its own dependence, tails or missing values if `second_study` is given.
    differing_fraction
        The fraction of the edges that differ, in claims about groups that do differ.
    """

    name: str
    family: str
    p: int
    n: int
    study: Study = Study()  # noqa: RUF009 (it is frozen)
    mean_degree: float = 2
    strength: float = 0.5
    population_seed: int = 0
    size_ratio: float = 1
    mean_shift: float = 0
    second_study: Study | None = None
    differing_fraction: float = 0.2

    @cached_property
    def population(self):
        """The population, which has unit variances."""
        rng = np.random.default_rng(self.population_seed)
        return draw_population(self.family, self.p, self.mean_degree, self.strength, rng)

    def get_unit_products(self, model):
        """Return the factors from the population's covariance to the one that `model` estimates.

        The copula gives the latent variables the standard deviations of the sample.
        """
        if self.study.method != "copula":
            return 1
        scale = np.sqrt(np.diag(model.sample_covariance))
        return np.outer(scale, scale)

    def draw_sample(self, rng):
        """Draw the rows of one replicate."""
        return self.study.draw_sample(self.population.covariance, self.n, rng)

    def estimate_cost(self):
        """Return the approximate milliseconds to draw a sample and estimate its covariance."""
        nanoseconds_per_cell = 40 + self.p / 5
        overhead = 1
        if self.study.method == "copula":
            nanoseconds_per_cell += 2000
            overhead += 8 + self.p**2 / 50
        if self.study.method in ("student_t", "cellwise"):
            nanoseconds_per_cell += 200
            overhead += 3
        if self.study.is_slow:
            nanoseconds_per_cell += 100 + 10 * self.p
            overhead += 1 + self.p**2 / 400
        return overhead + self.n * self.p * nanoseconds_per_cell / 1e6 + self.p**2 / 10_000

    def format_settings(self):
        """Return one line with every setting that has an effect."""
        parts = [f"{self.name} {self.family}, p={self.p}, n={self.n}, strength={self.strength}"]
        parts += _describe_study(self.study, Study())
        return ", ".join(parts)

    def format_group_settings(self):
        """Return how the second group differs."""
        parts = [f"size_ratio={self.size_ratio}", f"mean_shift={self.mean_shift}"]
        return ", ".join(parts + _describe_study(self.second_study or self.study, self.study))


def _describe_study(study, reference):
    names = [field.name for field in fields(study)]
    changed = [name for name in names if getattr(study, name) != getattr(reference, name)]
    return [f"{name}={getattr(study, name)}" for name in changed]


def _draw_log_uniform(low, high, rng):
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _choose_option(options, rng):
    return options[rng.integers(len(options))]


def _draw_serial_structure(rng):
    return {
        "dependence": _choose_option(SERIAL_STRUCTURES, rng),
        "dependence_level": round(rng.uniform(0.2, 0.85), 2),
    }


def _draw_clusters(rng):
    return {
        "dependence": "clusters",
        "dependence_level": round(rng.uniform(0.1, 0.6), 2),
        "cluster_size": round(_draw_log_uniform(2, 100, rng)),
    }


def _draw_order(rng):
    return {"order": _choose_option(("by column", "by total"), rng)}


def _draw_tails(rng):
    tails = _choose_option(("t", "t", "t", "volatility", "outlying rows", "outlying cells"), rng)
    return {"tails": tails} | (
        {"tail_df": _choose_option((3, 4, 6, 10, 20), rng)} if tails == "t" else {}
    )


def _draw_weights(rng):
    if rng.random() < 1 / 3:
        return {"weights": "informative"}
    return {"weights": "log-normal", "log_weight_sd": round(rng.uniform(0.3, 1.5), 2)}


def _draw_margins(rng):
    margins = _choose_option(("skewed",) * 3 + ORDINAL_MARGINS + ("censored", "mixed"), rng)
    if margins in ("skewed", "censored"):
        return {
            "margins": margins,
            "method": _choose_option(("nonparanormal", "spearman", "kendall"), rng),
        }
    return {"margins": margins, "method": "polychoric"}


def _draw_missing(rng):
    return {
        "missing": _choose_option(("completely at random", "at random", "one column"), rng),
        "missing_fraction": round(_draw_log_uniform(0.02, 0.3, rng), 2),
    }


def _draw_study(rng):
    """Draw each property independently. About one study in six has none."""
    settings = {}
    row_structures = (_draw_serial_structure, _draw_clusters, _draw_order)
    if rng.random() < 0.4:
        settings |= rng.choice(row_structures, p=(0.45, 0.35, 0.2))(rng)
    for draw_settings in (_draw_tails, _draw_weights, _draw_margins, _draw_missing):
        if rng.random() < 0.25:
            settings |= draw_settings(rng)
    return Study(**settings)


def _draw_method(study, rng):
    """Use the default's method for such data if only it is consistent, or else half the time."""
    if study.margins is None and study.tails is None:
        return study
    method = "copula" if study.margins else OUTLIER_METHODS.get(study.tails, "student_t")
    candidate = replace(study, method=method)
    is_used = candidate.is_modelled and (not study.is_modelled or rng.random() < 0.5)
    return candidate if is_used else study


def _draw_second_study(study, rng):
    """Give half of the second groups their own serial structure, tails or missing values."""
    noise_sources = [_draw_tails, _draw_missing]
    if study.dependence != "clusters" and study.order is None:
        noise_sources.append(_draw_serial_structure)
    second_study = replace(study, **_choose_option(noise_sources, rng)(rng))
    return second_study if rng.random() < 0.5 and second_study.is_modelled else None


def draw_scenario(seed, index):
    """Draw the scenario "seed:index"."""
    rng = np.random.default_rng([seed, index])
    study = _draw_method(_draw_study(rng), rng.spawn(1)[0])
    p = round(_draw_log_uniform(2, _MAX_VARIABLE_COUNT, rng))
    max_cell_count = _MAX_SLOW_CELL_COUNT if study.is_slow else _MAX_CELL_COUNT
    max_row_count = min(_MAX_ROW_COUNT, max_cell_count / p)
    n = round(_draw_log_uniform(max(p / 2, _MIN_ROW_COUNT), max_row_count, rng))
    if study.dependence == "clusters":
        study = replace(study, cluster_size=min(study.cluster_size, n // _MIN_CLUSTER_COUNT))
    return Scenario(
        name=f"{seed}:{index}",
        family=_choose_option(list(GRAPH_FAMILIES), rng),
        p=p,
        n=n,
        study=study,
        mean_degree=round(_draw_log_uniform(1, 8, rng), 1),
        strength=round(math.tanh(_draw_log_uniform(0.2, math.atanh(0.99), rng)), 2),
        population_seed=int(rng.integers(2**31)),
        size_ratio=_choose_option((1, 1, 1.5, 4), rng),
        mean_shift=_choose_option((0, 0.5), rng),
        second_study=_draw_second_study(study, rng),
        differing_fraction=_choose_option((0, 0.1, 0.3, 1), rng),
    )


def draw_scenarios(seed, is_eligible, count, *, is_modelled=True):
    """Return the seed's first `count` eligible scenarios, of the kind `is_modelled`."""
    drawn = (draw_scenario(seed, index) for index in itertools.count())
    of_kind = (scenario for scenario in drawn if scenario.study.is_modelled == is_modelled)
    return list(itertools.islice(filter(is_eligible, of_kind), count))


SEASONAL_SCENARIOS = tuple(
    Scenario(f"season-{period}", "chain", 10, 500, Study("seasonal", level, period=period))
    for period, level in ((2, -0.8), (12, 0.7), (52, 0.7))
)
"""Fixed scenarios for several claims. Their rows have no autocorrelation at lag 1."""
