"""A claim of the manual, with the limits that its measurements must meet."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

UNLIMITED = (-math.inf, math.inf)


class Limit(NamedTuple):
    """The ranges of one metric: of its mean over the scenarios, and of its value in each.

    A metric is NaN in a scenario to which it does not apply. Higher values are worse, unless
    `is_higher_better`.
    """

    metric: str
    mean: tuple[float, float] = UNLIMITED
    each: tuple[float, float] = UNLIMITED
    is_higher_better: bool = False


def average_replicates(scenario, replicates):
    """Return the mean of each metric, over the replicates in which it is not NaN."""
    return pd.DataFrame(replicates).astype(float).mean().to_dict()


class Claim(NamedTuple):
    """A statement, and how to measure it in a scenario.

    Attributes
    ----------
    run_replicate
        A function of (scenario, rng). It may raise `ValueError` if the package refuses the data.
    summarize
        A function of (scenario, replicates) that returns the value of each metric.
    cost
        A function of the scenario that returns one replicate's approximate milliseconds.
    is_applicable
        A function of the scenario. The claim is measured only where it is true.
    fixed_scenarios
        Scenarios in which the claim once failed. They are run beside the random ones.
    """

    name: str
    statement: str
    limits: tuple[Limit, ...]
    run_replicate: Callable
    cost: Callable
    summarize: Callable = average_replicates
    is_applicable: Callable = lambda scenario: True
    fixed_scenarios: tuple = ()
    min_replicate_count: int = 4
    uses_groups: bool = False


def is_outside(values, limits):
    """Mark the values that are outside the closed range `limits`. NaN is not."""
    return np.less(values, limits[0]) | np.greater(values, limits[1])
