"""Penalty selection by the stability of the graph across subsamples."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ...._solvers.records import SolverOptions
from ...._utils.errors import EstimationError
from ...._utils.parallel import draw_task_seeds
from ...._utils.text import format_argument
from ...._utils.validation import require_count, require_number
from ...estimator_input import EstimatorInput
from .base import ChosenPenalty, Rule
from .folds import BYTES_PER_SPLIT, FoldGrid, get_fold_edge_keys

# Strides are numbers of steps on the penalty grid, where a larger step is a smaller penalty. They
# are finer than those of cross-validation, because instability changes faster than its loss.
_COARSE_STRIDE = 27

# Instability at most about triples in a stride. Below this fraction of the threshold, the scan
# therefore skips two steps without risking an expensive fit far past the threshold.
_SKIP_INSTABILITY_FRACTION = 0.03
_MAX_INTERPOLATIONS = 3  # if these miss the crossing, instability is too irregular: bisect instead

# With n rows in a subsample, instability is at most 6·n / p. It is at most twice the fraction of
# pairs that are edges, and at small n the lasso selects at most about 1.5·n·p edges.
_MAX_INSTABILITY_FACTOR = 6

# Up to this mean degree fits are cheap, so the scan continues past a crossing of the threshold.
_MAX_SPARSE_DEGREE = 6

_BYTES_PER_VARIABLE = 200  # for the edge keys of a subsample's sparse fits in one round


@dataclass(frozen=True)
class StARS(Rule):
    """Stability selection: the smallest penalty at which the graph is stable across subsamples.

    Instability is the mean over pairs of ``2f(1 − f)``, where f is the fraction of subsamples that
    select the edge. Subsamples have ``10·sqrt(n)`` rows, or ``0.8·n`` if n ≤ 144.

    Parameters
    ----------
    threshold
        The maximum instability. R's huge doubles both the instability and the threshold.
    n_subsamples
        The number of subsamples.
    seed
        The random seed for drawing the subsamples.
    n_jobs
        The number of subsamples fitted in parallel, as in joblib.
    """

    threshold: float = 0.05
    n_subsamples: int = 20
    seed: int | None = 0
    n_jobs: int | None = field(default=None, repr=False)
    needs_rows = True

    def __post_init__(self) -> None:
        require_number("threshold", self.threshold, above=0, below=0.5)
        require_count("n_subsamples", self.n_subsamples, at_least=2)

    def choose_penalty(
        self, estimator_input: EstimatorInput, solver: SolverOptions
    ) -> ChosenPenalty:
        splits = [(mask, None) for mask in self._draw_subsamples(estimator_input)]
        grid = FoldGrid(estimator_input, splits, get_fold_edge_keys, self.n_jobs, "StARS")
        p = estimator_input.size
        n_pairs = max(p * (p - 1) / 2, 1)
        max_sparse_edges = min(n_pairs, _MAX_SPARSE_DEGREE * p) / 2
        unpenalized_keys = estimator_input.problem.weights.find_pair_keys(0)
        instability: dict[int, float] = {}
        edge_counts: dict[int, float] = {}  # the mean over the subsamples

        def evaluate_steps(steps: Iterable[int]) -> None:
            for step, edge_keys in grid.measure_steps(steps):
                keys, counts = np.unique(np.concatenate(edge_keys), return_counts=True)
                frequencies = counts / len(edge_keys)
                edge_counts[step] = frequencies.sum()
                # An unpenalised edge is absent where its correlation is 0, at every penalty.
                frequencies[np.isin(keys, unpenalized_keys)] = 1
                instability[step] = np.sum(2 * frequencies * (1 - frequencies)) / n_pairs

        def is_sparse(step: int) -> bool:
            return edge_counts[step] <= max_sparse_edges

        def find_first_unstable_step() -> int | None:
            # True edges of equal strength are all unstable where they enter the path, and stable
            # later. Crossings before the last sparse and stable step are therefore ignored.
            unstable_steps = {step for step in instability if instability[step] > self.threshold}
            last_stable_step = max(
                set(filter(is_sparse, instability)) - unstable_steps, default=-math.inf
            )
            return min((step for step in unstable_steps if step > last_stable_step), default=None)

        # Lower the penalty until the graph is dense and the instability has exceeded the threshold.
        evaluate_steps(range(0, 4 * _COARSE_STRIDE, _COARSE_STRIDE))
        while not grid.is_exhausted:
            last_step = max(instability)
            if not is_sparse(last_step) and find_first_unstable_step() is not None:
                break
            step = self._choose_next_step(instability, is_sparse(last_step))
            evaluate_steps([step])
            # Instability is at most twice the fraction of pairs that are edges. Unless that rules
            # out a crossing, the skipped steps are needed after all.
            if 2 * edge_counts.get(step, math.inf) > self.threshold * n_pairs:
                evaluate_steps(range(last_step + _COARSE_STRIDE, step, _COARSE_STRIDE))

        # While the largest penalty is unstable, extend the grid to larger ones.
        while find_first_unstable_step() == min(instability):
            evaluate_steps([min(instability) - _COARSE_STRIDE])

        # Narrow the bracket around the crossing, until its ends are adjacent.
        first_unstable_step = find_first_unstable_step()
        interpolation_count = 0
        while first_unstable_step is not None and first_unstable_step - 1 not in instability:
            stable_step = max(step for step in instability if step < first_unstable_step)
            step = (stable_step + first_unstable_step) // 2
            if interpolation_count < _MAX_INTERPOLATIONS:
                crossing = self._predict_crossing(instability, stable_step, first_unstable_step)
                step = min(max(round(crossing), stable_step + 1), first_unstable_step - 1)
                interpolation_count += 1
            evaluate_steps([step])
            if step not in instability:  # a fit did not converge
                break
            if instability[step] > self.threshold:
                first_unstable_step = step

        steps = sorted(instability)
        selected_step = max(
            step for step in steps if first_unstable_step is None or step < first_unstable_step
        )
        columns = {"instability": np.array([instability[step] for step in steps])}
        return grid.choose_step(self, selected_step, steps, columns)

    def _choose_next_step(self, instability: dict[int, float], is_sparse: bool) -> int:
        """Return the step to measure after the last one, whose graph may be sparse."""
        *_, previous_step, last_step = sorted(instability)
        if instability[last_step] < _SKIP_INSTABILITY_FRACTION * self.threshold:
            return last_step + 3 * _COARSE_STRIDE
        next_step = last_step + _COARSE_STRIDE
        if is_sparse or instability[last_step] <= instability[previous_step]:
            return next_step
        crossing = self._predict_crossing(instability, previous_step, last_step)
        return min(math.floor(crossing) + 1, next_step)

    def _predict_crossing(self, instability: dict[int, float], first: int, second: int) -> float:
        """Return the step at the threshold, if √instability is linear in the step."""
        first_root = math.sqrt(instability[first])
        slope = (math.sqrt(instability[second]) - first_root) / (second - first)
        return first + (math.sqrt(self.threshold) - first_root) / slope

    def _draw_subsamples(self, estimator_input: EstimatorInput) -> list[np.ndarray]:
        """Return the row mask of each subsample."""
        observations = estimator_input.build_resampling_rows("StARS")
        n, p = observations.values.shape
        row_count = n
        level = estimator_input.options.cluster_level
        if level and level.name == "between":
            _, n = observations.design.label_units(np.arange(row_count))
        subsample_size = max(int(10 * math.sqrt(n) if n > 144 else 0.8 * n), 2)  # as in R's huge
        max_instability = _MAX_INSTABILITY_FACTOR * subsample_size / p
        if max_instability <= self.threshold:
            raise EstimationError(
                f"StARS requires a threshold below {max_instability:.2g}, the maximum instability "
                f"of {p:,} variables in subsamples of {subsample_size} rows; got "
                f"{format_argument('threshold', self.threshold)}. Lower threshold, or use the "
                "default rule."
            )
        bytes_per_subsample = row_count + _BYTES_PER_VARIABLE * p + BYTES_PER_SPLIT
        seeds = draw_task_seeds(
            self.seed, int(self.n_subsamples), "n_subsamples", bytes_per_subsample
        )
        row_order = estimator_input.compute_canonical_row_order("StARS")
        design = observations.design.select_rows(row_order)
        row_ranks = np.argsort(row_order)
        return [
            design.draw_subsample(subsample_size / n, np.random.default_rng(seed))[row_ranks]
            for seed in seeds
        ]
