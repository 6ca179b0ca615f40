"""The claims about `TemporalModel`. A scenario's population is that of the innovations."""

import math

import numpy as np
import pandas as pd

import glassostat as gs
from scenarios.diaries import Diary, draw_dynamics, score_lagged_effects
from scenarios.studies import Study
from validation.claim import Claim, Limit

_SERIES_ROW_COUNTS = (100, 150, 200)
_PANEL_ROW_COUNTS = (10, 10, 20, 50, 200)
_SPREAD = (0.12, 0.06)  # between subjects, of autoregressions and of other effects
_GROUP_DIFFERENCE = 0.25  # in one autoregression


def _draw_design(scenario, row_counts, subject_counts):
    """Return the scenario's dynamics and its `Diary`, which are the same in every replicate."""
    rng = np.random.default_rng([scenario.population_seed, 2])
    dynamics = draw_dynamics(scenario.p, rng, autoregression=rng.uniform(0.2, 0.4))
    is_panel = subject_counts != (1,)
    design = Diary(
        subjects=int(rng.choice(subject_counts)),
        rows=int(rng.choice(row_counts)),
        spread=_SPREAD if is_panel and rng.random() < 0.5 else (0, 0),
        scale_spread=rng.choice([0, 0.3]),
        is_unequal=is_panel and rng.random() < 0.3,
        missed_fraction=rng.choice([0, 0, 0.15]),
        missing_fraction=rng.choice([0, 0, 0.1]),
        tail_df=5 if rng.random() < 0.25 else None,
    )
    return dynamics._replace(precision=scenario.population.precision), design


def _run_series_replicate(scenario, rng):
    dynamics, design = _draw_design(scenario, _SERIES_ROW_COUNTS, (1,))
    fit = design.build_model(design.draw_table(dynamics, rng)).fit()
    return score_lagged_effects(fit, dynamics)


def _run_panel_replicate(scenario, rng):
    dynamics, design = _draw_design(scenario, _PANEL_ROW_COUNTS, (50, 100))
    fit = design.build_model(design.draw_table(dynamics, rng)).fit()
    return score_lagged_effects(fit, dynamics) | {"false between edges": fit.between.n_edges}


def _run_group_replicate(scenario, rng):
    """Compare groups of different sizes, lengths and scales, with one changed effect or none."""
    dynamics, first_design = _draw_design(scenario, (20, 50), (15, 40))
    second_design = first_design._replace(subjects=30, rows=30, spread=_SPREAD)
    second = second_design.draw_table(dynamics, rng)
    second[list(range(scenario.p))] = 1.5 * second[list(range(scenario.p))] + 1
    second["subject"] += first_design.subjects
    differs = rng.random() < 0.5
    coefficients = dynamics.coefficients.copy()
    coefficients[0, 0] -= differs * _GROUP_DIFFERENCE
    first = first_design.draw_table(dynamics._replace(coefficients=coefficients), rng)
    table = pd.concat([first.assign(group=1), second.assign(group=2)], ignore_index=True)
    comparison = gs.compare_temporal(table, "group", "subject", time="time")
    return {"power" if differs else "rejected": comparison.pvalue < 0.05}


def _has_size(variable_counts):
    return lambda scenario: scenario.p in variable_counts and scenario.study == Study()


CLAIMS = [
    Claim(
        name="temporal_series",
        statement="In one series, the search finds more lagged effects than tests, and few false",
        limits=(
            Limit("false fraction", mean=(0, 0.08), each=(0, 0.15)),
            Limit("coverage", mean=(0.92, 1), each=(0.9, 1), is_higher_better=True),
            Limit("coverage of edges", mean=(0.88, 1), is_higher_better=True),
            Limit("F1 - BH", mean=(0.1, math.inf), is_higher_better=True),
        ),
        run_replicate=_run_series_replicate,
        cost=lambda scenario: 8 * scenario.p,
        is_applicable=_has_size(range(8, 16)),
        min_replicate_count=1,
    ),
    Claim(
        name="temporal_panel",
        statement="In a panel, the mean lagged effects are unbiased, and stay within subjects",
        limits=(
            Limit("autoregression bias", mean=(-0.02, 0.02)),
            Limit("coverage", mean=(0.92, 1), each=(0.85, 1), is_higher_better=True),
            Limit("false fraction", mean=(0, 0.08)),
            Limit("false between edges", mean=(0, 1), each=(0, 1)),
            Limit("F1", mean=(0.75, 1), is_higher_better=True),
        ),
        run_replicate=_run_panel_replicate,
        cost=lambda scenario: 20 * scenario.p,
        is_applicable=_has_size(range(4, 11)),
        min_replicate_count=1,
    ),
    Claim(
        name="temporal_groups",
        statement="compare_temporal keeps its level where groups differ in size, length and scale",
        limits=(
            Limit("rejected", mean=(0, 0.07)),
            Limit("power", mean=(0.5, 1), is_higher_better=True),
        ),
        run_replicate=_run_group_replicate,
        cost=lambda scenario: 40 * scenario.p,
        is_applicable=_has_size(range(3, 7)),
        min_replicate_count=1,
    ),
]
