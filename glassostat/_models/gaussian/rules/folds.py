"""The path of fits on each of several splits of the rows, with S estimated again in each."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...._covariance.estimate import compute_transformed_residuals, estimate_covariance
from ...._covariance.options import ModelOptions
from ...._covariance.pearson import MIN_FACTORED_SIZE, count_complete_pairs, scale_by_root_weights
from ...._data.observations import Observations
from ...._linalg.correlation import Correlation, DenseCorrelation, FactoredCorrelation
from ...._linalg.guarded import compute_gram_matrix
from ...._solvers.driver import PathSolver
from ...._solvers.problem import BYTES_PER_ENTRY
from ...._solvers.records import Solution, SolverOptions
from ...._utils.errors import NoSolutionError
from ...._utils.memory import can_allocate
from ...._utils.replicates import ReplicateRunner
from ...._utils.workers import prefer_threads
from ...estimator_input import EstimatorInput
from ..estimates import RuleScores
from .base import ChosenPenalty, Rule
from .penalty_grid import GRID_RATIO, compute_max_penalty, is_penalty_negligible, solve_or_raise

FOLD_SOLVER = SolverOptions(tol=1e-6)  # far below the noise between splits
# With more entries than this in all splits' matrices, each round estimates them again.
_MAX_CACHED_ENTRIES = 2**25
# From this many variables, a fold spends its time in kernels, which release the GIL.
MIN_THREADED_SIZE = 300

BYTES_PER_SPLIT = 10_000
"""The memory of the Python objects that are kept for each split, without their data."""

Split = tuple[np.ndarray, np.ndarray | None]
"""Masks of the training rows and, if there are any, of the test rows."""


class _Fold(NamedTuple):
    """The input from a split's training rows, the S of any test rows, and the path so far."""

    estimator_input: EstimatorInput
    test_correlation: Correlation | None
    path: PathSolver


class _FoldResult(NamedTuple):
    """The `measurements` of one split, which end early if there is a `stop_reason`."""

    measurements: list[Any]
    stop_reason: str | None
    constant_columns: tuple[int, ...]
    is_penalty_negligible: bool
    split: Split | _Fold


_Measure = Callable[[_Fold, Solution], Any]


class FoldGrid:
    """Measures the fits of every split at penalties ``max_penalty * GRID_RATIO**step``.

    It is `exhausted` once smaller penalties fail, or would change nothing.
    """

    def __init__(
        self,
        estimator_input: EstimatorInput,
        splits: Sequence[Split],
        measure: _Measure,
        n_jobs: int | None,
        label: str,
    ) -> None:
        self._splits: Sequence[Split | _Fold] = splits
        self._n_jobs = n_jobs
        self._label = label
        entry_count = len(splits) * estimator_input.size**2
        should_cache = entry_count <= _MAX_CACHED_ENTRIES and can_allocate(
            BYTES_PER_ENTRY * entry_count
        )
        # Worker processes would have to receive and return every cached matrix in each round.
        self._prefers_threads = should_cache and estimator_input.size >= MIN_THREADED_SIZE
        observations = estimator_input.require_observations(label)
        self._measure_split = partial(
            _measure_split, observations, estimator_input.options, measure, should_cache
        )
        self._max_penalty = compute_max_penalty(estimator_input.selection_problem)
        self._constant_counts = np.zeros(estimator_input.size, int)
        self._measured_steps: set[int] = set()
        self._stop_reason: str | None = None
        self.is_exhausted = False

    def measure_steps(self, steps: Iterable[int]) -> Iterator[tuple[int, tuple[Any, ...]]]:
        """Yield each new step with the splits' measurements, for as long as all converge."""
        new_steps = [step for step in steps if step not in self._measured_steps]
        if not new_steps:
            return iter(())
        has_largest_penalty = new_steps[0] < min(self._measured_steps, default=math.inf)
        self._measured_steps.update(new_steps)
        measure_split = partial(self._measure_split, list(map(self._get_penalty, new_steps)))
        with prefer_threads() if self._prefers_threads else nullcontext():
            runner = ReplicateRunner(measure_split, self._splits, self._n_jobs, self._label)
            results = list(runner.require_results())

        self._splits = [result.split for result in results]
        self._constant_counts = np.zeros_like(self._constant_counts)
        for result in results:
            self._constant_counts[list(result.constant_columns)] += 1
        stop_reasons = (result.stop_reason for result in results if result.stop_reason)
        self._stop_reason = next(stop_reasons, self._stop_reason)
        measurements = [result.measurements for result in results]
        if has_largest_penalty and not all(measurements):
            raise NoSolutionError(
                f"{self._label} cannot fit one of its subsets of the rows. {self._stop_reason}"
            )
        is_negligible = all(result.is_penalty_negligible for result in results)
        self.is_exhausted |= is_negligible or bool(self._stop_reason)
        return zip(new_steps, zip(*measurements, strict=False), strict=False)

    def choose_step(
        self, rule: Rule, step: int, steps: list[int], columns: dict[str, np.ndarray]
    ) -> ChosenPenalty:
        """Choose one `step` out of `steps`. The first of the `columns` is the criterion."""
        scores = RuleScores(
            rule=rule,
            table={"penalty": np.array(list(map(self._get_penalty, steps))), **columns},
            criterion=next(iter(columns)),
            constant_counts=self._constant_counts,
            stop_reason=self._stop_reason if step == steps[-1] else None,
        )
        return ChosenPenalty(self._get_penalty(step), scores)

    def _get_penalty(self, step: int) -> float:
        return self._max_penalty * GRID_RATIO**step


def get_fold_edge_keys(fold: _Fold, solution: Solution) -> np.ndarray:
    """Return the keys of the solution's edges."""
    return solution.precision.get_edge_keys()


def compute_test_loss(fold: _Fold, solution: Solution) -> float:
    """Return tr(SΘ) − logdet Θ for the S of the test rows."""
    assert fold.test_correlation
    return fold.test_correlation.compute_trace(solution.precision) - solution.logdet


def _measure_split(
    observations: Observations,
    options: ModelOptions,
    measure: _Measure,
    should_cache: bool,
    penalties: list[float],
    split: Split | _Fold,
) -> _FoldResult:
    fold = split if isinstance(split, _Fold) else _build_fold(observations, options, *split)
    estimator_input = fold.estimator_input
    estimator_input.selection_problem.cache_components(penalties)
    solutions = []
    stop_reason = None
    try:
        for penalty in penalties:
            solutions.append(solve_or_raise(fold.path, penalty))
    except NoSolutionError as error:  # the path ends here, but its larger penalties still count
        stop_reason = str(error)
    return _FoldResult(
        measurements=[measure(fold, solution) for solution in solutions],
        stop_reason=stop_reason,
        constant_columns=estimator_input.covariance.constant_columns,
        is_penalty_negligible=not stop_reason
        and is_penalty_negligible(estimator_input, penalties[-1], solutions[-1]),
        split=fold if should_cache else split,
    )


def _build_fold(
    observations: Observations,
    options: ModelOptions,
    is_train: np.ndarray,
    is_test: np.ndarray | None,
) -> _Fold:
    train_input = EstimatorInput.from_observations(observations.select_rows(is_train), options)
    test_correlation = None
    if is_test is not None:
        test_correlation = compute_test_correlation(train_input, observations.select_rows(is_test))
    matrix_input = EstimatorInput(train_input.covariance, options, None)  # frees the copied rows
    path = PathSolver(matrix_input.selection_problem, FOLD_SOLVER)
    return _Fold(matrix_input, test_correlation, path)


def compute_test_correlation(train_input: EstimatorInput, test_rows: Observations) -> Correlation:
    """Return the S of the test rows, at the location and scale of the training rows."""
    train = train_input.covariance
    options = train_input.options
    if options.cluster_level or not options.method.has_columnwise_scores:
        residuals = compute_transformed_residuals(test_rows, options)
        # The loss is linear in S, so a repair would only bias it.
        test = estimate_covariance(test_rows, residuals, options, repaired=False)
        scale_ratios = np.where(options.method.is_latent, 1, test.scale / train.scale)
        scale_ratios[list(test.constant_columns + train.constant_columns)] = 1
        return DenseCorrelation(test.correlation.to_dense() * np.outer(scale_ratios, scale_ratios))

    scores = train_input.margins.standardize_rows(test_rows)
    scores[:, list(train.constant_columns)] = 0
    is_observed = ~np.isnan(scores)
    scores[~is_observed] = 0
    scores = scale_by_root_weights(scores, test_rows.weights)
    if not is_observed.all():
        counts = count_complete_pairs(is_observed, test_rows.weights)
        means = compute_gram_matrix(scores) / np.maximum(counts, 1e-300)
        return DenseCorrelation(np.where(counts > 0, means, train.correlation.to_dense()))
    if scores.shape[1] < MIN_FACTORED_SIZE:
        return DenseCorrelation(compute_gram_matrix(scores) / len(scores))
    return FactoredCorrelation(np.divide(scores.T, math.sqrt(len(scores)), order="C"))
