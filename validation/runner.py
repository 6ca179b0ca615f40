"""Measure a claim in many scenarios, and measure the worst of them again."""

import warnings
import zlib
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from validation.claim import UNLIMITED, is_outside

_MAX_REPLICATE_COUNT = 100  # in the first stage
_RERUN_FACTOR = 4  # each stage has this many times the replicates of the one before
_WORST_COUNT = 3  # scenarios of each metric that are rerun even if they meet its limit


class Settings(NamedTuple):
    """The seed, the milliseconds for each scenario in the first stage, and the stages after it."""

    seed: int
    budget: float
    rerun_count: int
    n_jobs: int


class Measurements(NamedTuple):
    """Tables with a row for each scenario, and a column for each metric.

    `first` gives unbiased means. In `final`, the rows that looked worst are replaced by those of
    more, and new, replicates.
    """

    first: pd.DataFrame
    final: pd.DataFrame


def measure_scenario(claim, scenario, settings, stage):
    """Measure as many replicates as the budget of this stage allows."""
    affordable_count = min(int(settings.budget / claim.cost(scenario)), _MAX_REPLICATE_COUNT)
    replicate_count = max(affordable_count, claim.min_replicate_count) * _RERUN_FACTOR**stage
    seed = [settings.seed, stage, zlib.crc32(scenario.name.encode())]
    return measure_replicates(claim, scenario, replicate_count, seed)


def measure_replicates(claim, scenario, replicate_count, seed):
    """Return the claim's metrics, the number of replicates, and the fraction that were refused."""
    replicates = []
    refusals = Counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for rng in np.random.default_rng(seed).spawn(replicate_count):
            try:
                replicates.append(claim.run_replicate(scenario, rng))
            except ValueError as error:
                refusals[str(error)] += 1
            except Exception as error:
                error.add_note(f"In the scenario {scenario.format_settings()}")
                raise
        metrics = claim.summarize(scenario, replicates) if replicates else {}
    return {limit.metric: metrics.get(limit.metric, np.nan) for limit in claim.limits} | {
        "replicates": len(replicates),
        "refused": refusals.total() / replicate_count,
        "refusal": refusals.most_common(1)[0][0] if refusals else "",
    }


def measure_stage(claim, scenarios, settings, stage):
    """Return a table of `measure_scenario`, indexed by the scenarios' names."""
    tasks = (delayed(measure_scenario)(claim, scenario, settings, stage) for scenario in scenarios)
    rows = Parallel(settings.n_jobs, batch_size=1)(tasks)
    return pd.DataFrame(rows, [scenario.name for scenario in scenarios])


def sort_worst_first(table, limit):
    """Return the metric's values, from the worst scenario to the best."""
    return table[limit.metric].dropna().sort_values(ascending=limit.is_higher_better)


def measure_claim(claim, scenarios, settings):
    """Measure every scenario, and then, in each further stage, those that look worst."""
    first = measure_stage(claim, scenarios, settings, stage=0)
    final = first.copy()
    for stage in range(1, settings.rerun_count + 1):
        suspect_names = set()
        for limit in claim.limits:
            if limit.each != UNLIMITED:
                values = sort_worst_first(final, limit)
                suspect_names.update(values.index[:_WORST_COUNT])
                suspect_names.update(values.index[is_outside(values, limit.each)])
        suspects = [scenario for scenario in scenarios if scenario.name in suspect_names]
        if suspects:
            rerun = measure_stage(claim, suspects, settings, stage)
            final.loc[rerun.index] = rerun
    return Measurements(first, final)
