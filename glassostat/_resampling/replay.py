"""Repeat a result's estimator on resampled rows, and record the failures."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._covariance.options import ModelOptions
from .._covariance.variance_inflation import VarianceInflation
from .._data.design import require_unit_labels
from .._data.observations import Observations
from .._diagnostics.covariance import ConstantInResamples
from .._models.base import Estimate, Estimator
from .._models.estimator_input import EstimatorInput
from .._models.state import ModelState, ResultState
from .._network.network import Network
from .._reporting.summary import Reportable
from .._utils.diagnostic import Diagnostic, format_diagnostics
from .._utils.errors import EstimationError
from .._utils.memory import require_memory
from .._utils.replicates import FailedReplicates, ReplicateRunner
from .._utils.validation import require_count

BYTES_PER_RESAMPLE = 2000
"""The memory of the Python objects in one resample's task and measurement, without their data."""

_MEASUREMENT_COPY_COUNT = 5  # at the peak of stacking the measurements into one table

RowSampler = Callable[[np.random.Generator], np.ndarray]
"""Draws the indices, or the mask, of one resample's rows."""

Measure = Callable[[ModelState, Estimate], Any]
"""Reduces one resample's model and estimate to what an analysis keeps."""


@dataclass(frozen=True, eq=False, repr=False)
class ResamplingResult(Reportable):
    """The counts that every result of resampling has."""

    n_resamples: int
    failures: dict[str, int]
    constant: pd.Series
    unit: str

    @property
    def n_failed(self) -> int:
        return sum(self.failures.values())

    @property
    def notes(self) -> list[str]:
        diagnostics: list[Diagnostic] = []
        if self.failures:
            diagnostics.append(FailedReplicates(self.failures, self.n_resamples))
        if len(self.constant):
            diagnostics.append(ConstantInResamples(self.constant))
        return format_diagnostics(diagnostics)

    def merge_counts(self, other: ResamplingResult) -> ResamplingResult:
        """Return the counts of two batches together."""
        return ResamplingResult(
            n_resamples=self.n_resamples + other.n_resamples,
            failures=dict(Counter(self.failures) + Counter(other.failures)),
            constant=self.constant.add(other.constant, fill_value=0).astype(int),
            unit=self.unit,
        )

    def _get_facts(self) -> dict[str, Any]:
        return {"Resamples": self.n_resamples, "Unit": self.unit, "Failed": self.n_failed}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.n_resamples} resamples, {self.n_failed} failed>"


class Resample(NamedTuple):
    """What was measured on one resample, and the indices of the columns that were constant."""

    measurement: Any
    constant_columns: tuple[int, ...]


def prepare_resampling(state: ModelState, block_length: int | None, clusters: Any) -> Observations:
    """Return the fitted rows, with the caller's `block_length` or `clusters` in their design."""
    observations = state.estimator_input.build_resampling_rows("Resampling")
    design = observations.design
    if block_length is not None and (clusters is not None or design.clusters is not None):
        raise ValueError("Give block_length or clusters, not both.")
    if clusters is not None and state.table:
        remedy = "Omit clusters: the model's own are resampled."
        state.estimator_input.options.require_pooled("Resampling other clusters", remedy)
        cluster_codes = state.table.row_labels.encode_labels(clusters, "clusters")
        require_unit_labels(cluster_codes[design.row_indices], "clusters")
        design = design._replace(clusters=cluster_codes)
    elif block_length is not None:
        design = design._replace(block_length=require_count("block_length", block_length))
    n = len(observations.values)
    if design.block_length > n // 2:
        raise ValueError(
            f"block_length is {design.block_length}, but {n} rows allow at most {n // 2}."
        )
    return observations._replace(design=design)


def require_converged(converged: bool) -> None:
    """Fail a replicate whose estimate did not meet its tolerance."""
    if not converged:
        raise EstimationError("The fit did not converge.")


def replay_estimator(
    state: ResultState,
    observations: Observations,
    measure: Measure,
    tasks: Sequence[tuple[RowSampler, int]],
    n_jobs: int | None,
    label: str,
) -> tuple[list[Any], ResamplingResult]:
    """Measure the estimate on the rows that each (sampler, seed) draws; None where that fails."""
    fit_resample = partial(
        _fit_resample,
        state.names,
        observations,
        state.estimator_input.options,
        state.estimator_input.serial_inflation,
        state.estimate.estimator,
        measure,
    )
    runner = ReplicateRunner(fit_resample, tasks, n_jobs, label)
    return collect_resamples(runner, len(tasks), state.names, observations.design.unit)


def collect_resamples(
    runner: ReplicateRunner[Resample], n_resamples: int, names: pd.Index, unit: str
) -> tuple[list[Any], ResamplingResult]:
    """Return each resample's measurement, or None if it failed, and the counts."""
    measurements = []
    constant_counts = np.zeros(len(names), int)
    is_size_checked = False
    for resample in runner.iter_results():
        measurements.append(resample.measurement if resample else None)
        if not resample:
            continue
        constant_counts[list(resample.constant_columns)] += 1
        if not is_size_checked:
            # A resample can have many more edges than the fit, and a statistic can have any size.
            measurement_bytes = _MEASUREMENT_COPY_COUNT * _count_bytes(resample.measurement)
            description = f"Storing {n_resamples:,} resamples"
            require_memory(n_resamples * measurement_bytes, description, "Reduce n_resamples.")
            is_size_checked = True
    constant = pd.Series(constant_counts, names, name="resamples")[constant_counts > 0]
    return measurements, ResamplingResult(n_resamples, runner.failures, constant, unit)


def _count_bytes(value: Any) -> int:
    """Return the approximate size of a measurement, including the arrays in its containers."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, Network):
        return value.keys.nbytes + value.weights.nbytes
    if isinstance(value, pd.Series):
        return value.to_numpy().nbytes
    if isinstance(value, dict):
        return sum(map(_count_bytes, value.values()))
    if isinstance(value, tuple | list):
        return sum(map(_count_bytes, value))
    return sys.getsizeof(value)


def _fit_resample(
    names: pd.Index,
    observations: Observations,
    options: ModelOptions,
    serial_inflation: VarianceInflation | None,
    estimator: Estimator,
    measure: Measure,
    task: tuple[RowSampler, int],
) -> Resample:
    draw_rows, seed = task
    resampled = observations.select_rows(draw_rows(np.random.default_rng(seed)))
    estimator_input = EstimatorInput.from_observations(resampled, options, serial_inflation)
    estimate = estimator.compute_estimate(estimator_input)
    require_converged(estimate.converged)
    measurement = measure(ModelState(names, estimator_input), estimate)
    return Resample(measurement, estimator_input.covariance.constant_columns)
