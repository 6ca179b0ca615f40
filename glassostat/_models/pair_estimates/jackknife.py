"""The bias and the variance of any function of S, from leaving out groups of independent units."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._covariance.estimate import (
    CovarianceEstimate,
    compute_transformed_residuals,
    estimate_covariance,
)
from ..._covariance.methods import Counts
from ..._covariance.options import ModelOptions
from ..._data.design import SamplingDesign
from ..._data.observations import Observations
from ..._utils.memory import can_allocate
from ..._utils.replicates import ReplicateRunner
from ..estimator_input import EstimatorInput

GROUP_COUNT = 40  # its t quantile makes a 95% interval 3% wider than the normal one would
_BLOCK_MULTIPLIER = 4  # the variance of a series is then understated by about 3%
_NO_GROUP = -1
_BYTES_PER_CACHED_ENTRY = 32  # of a replicate's S and pair counts, with a margin

Statistic = Callable[[CovarianceEstimate], np.ndarray]

# The input whose replicates are cached, and their estimates, beginning with that of all rows.
_replicate_cache = ContextVar[tuple[EstimatorInput | None, list[CovarianceEstimate]]](
    "replicate_cache"
)


class JackknifeResult(NamedTuple):
    """Statistics of shape (k, m), and their biases.

    `covariance` has shape (k, k, m), and `df` degrees of freedom.
    """

    value: np.ndarray
    bias: np.ndarray
    covariance: np.ndarray
    df: float


def should_use_jackknife(estimator_input: EstimatorInput) -> bool:
    """Return whether S needs the jackknife, because its errors have no closed form."""
    if estimator_input.observations is None:
        return False
    return (
        not estimator_input.options.method.is_product_moment
        or estimator_input.covariance.pairwise_size is not None
        or estimator_input.observations.design.clusters is not None
    )


@contextmanager
def cache_replicates(estimator_input: EstimatorInput) -> Iterator[None]:
    """Let the jackknives of `estimator_input` in this context share their estimates of S."""
    byte_count = _BYTES_PER_CACHED_ENTRY * GROUP_COUNT * estimator_input.size**2
    token = _replicate_cache.set((estimator_input if can_allocate(byte_count) else None, []))
    try:
        yield
    finally:
        _replicate_cache.reset(token)


def run_jackknife(estimator_input: EstimatorInput, statistic: Statistic) -> JackknifeResult:
    """Estimate S again without each group. A repair would bias it, so only counts get one."""
    observations = estimator_input.build_resampling_rows("The jackknife", _BLOCK_MULTIPLIER)
    options = estimator_input.options
    observations, method = options.method.prepare_jackknife(observations)
    options = options._replace(method=method)
    row_order = estimator_input.compute_canonical_row_order("The jackknife")
    group_codes = _assign_groups(observations.design, row_order)
    fractions = np.bincount(group_codes, observations.weights) / len(group_codes)
    if options.method.is_latent:  # its units are constants, and not estimates
        statistic = partial(_evaluate_at_scale, statistic, estimator_input.covariance.scale)
    estimate_without = partial(_estimate_without_group, observations, options, group_codes)
    replicates = _iter_replicates(estimator_input, estimate_without, statistic, len(fractions))
    value = next(replicates)
    bias = np.zeros(value.shape)
    covariance = np.zeros((len(value), *value.shape))
    for replicate, fraction in zip(replicates, fractions, strict=True):
        deviation = replicate - value
        bias += (1 - fraction) * deviation
        covariance += (1 - fraction) * deviation * deviation[:, None]
    return JackknifeResult(value, bias, covariance, df=max(1 / float(fractions @ fractions) - 1, 1))


def _iter_replicates(
    estimator_input: EstimatorInput,
    estimate_without: Callable[[int], CovarianceEstimate],
    statistic: Statistic,
    group_count: int,
) -> Iterator[np.ndarray]:
    """Yield the statistic of all rows, and then without each group."""
    cached_input, cached_estimates = _replicate_cache.get((None, []))
    should_cache = cached_input is estimator_input
    if should_cache and cached_estimates:
        yield from map(statistic, cached_estimates)
        return

    def run_replicate(group_code: int) -> tuple[np.ndarray, list[CovarianceEstimate]]:
        estimate = estimate_without(group_code)
        return statistic(estimate), [estimate] if should_cache else []

    value, estimates = run_replicate(_NO_GROUP)
    yield value
    runner = ReplicateRunner(run_replicate, range(group_count), None, "Jackknife")
    for value, new_estimates in runner.require_results():
        estimates += new_estimates
        yield value
    cached_estimates += estimates


def _evaluate_at_scale(
    statistic: Statistic, scale: np.ndarray, covariance: CovarianceEstimate
) -> np.ndarray:
    return statistic(covariance._replace(scale=scale))


def _assign_groups(design: SamplingDesign, row_order: np.ndarray) -> np.ndarray:
    """Assign units to groups pseudo-randomly, numbering the units as they occur in `row_order`."""
    unit_codes, unit_count = design.label_units(np.arange(len(row_order)))
    unit_groups = np.empty(unit_count, int)
    permutation = np.random.default_rng(0).permutation(unit_count)
    unit_groups[pd.unique(unit_codes[row_order])] = permutation % GROUP_COUNT
    return unit_groups[unit_codes]


def _estimate_without_group(
    observations: Observations, options: ModelOptions, group_codes: np.ndarray, group_code: int
) -> CovarianceEstimate:
    remaining = observations.select_rows(group_codes != group_code)
    residuals = compute_transformed_residuals(remaining, options)
    # Rare columns make most tables of counts indefinite, even in a pair's neighbourhood.
    repaired = isinstance(options.method, Counts)
    return estimate_covariance(remaining, residuals, options, repaired=repaired)
