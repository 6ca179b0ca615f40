"""Penalty selection by cross-validation of the Gaussian likelihood."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...._solvers.records import SolverOptions
from ...._utils.errors import EstimationError
from ...._utils.memory import require_memory
from ...._utils.text import format_count, format_value
from ...._utils.validation import require_count
from ...estimator_input import EstimatorInput
from .base import ChosenPenalty, Rule
from .folds import BYTES_PER_SPLIT, FoldGrid, Split, compute_test_loss
from .loss_search import COARSE_STRIDE, find_loss_minimum
from .penalty_grid import GRID_RATIO, compute_min_penalty_ratio

# The number of penalties in the initial coarse grid. If n <= p, the loss has its minimum at a
# larger penalty, and the fits past the minimum are expensive.
_INITIAL_GRID_SIZE = 9
_INITIAL_GRID_SIZE_WIDE = 6


@dataclass(frozen=True, eq=False)
class CV(Rule):
    """Cross-validation of the Gaussian likelihood: best for prediction, but selects many edges.

    Parameters
    ----------
    folds
        A number of shuffled folds, a scikit-learn splitter, or a list of (train, test) row
        indices.
    groups
        A label for each row, aligned with the rows in the same way as covariates. Rows with the
        same label are assigned to the same fold.
    seed
        The random seed for assigning rows to folds.
    n_jobs
        The number of folds fitted in parallel, as in joblib.
    """

    folds: Any = 5
    groups: Any = field(default=None, repr=False)
    seed: int | None = 0
    n_jobs: int | None = field(default=None, repr=False)
    needs_rows = True

    def __post_init__(self) -> None:
        if isinstance(self.folds, Iterable) and not isinstance(self.folds, str):
            # A generator can be consumed only once.
            object.__setattr__(self, "folds", list(self.folds))
        elif isinstance(self.folds, str) or not hasattr(self.folds, "split"):
            require_count("folds", self.folds, at_least=2)

    def __repr__(self) -> str:
        folds = f"<{len(self.folds)} splits>" if isinstance(self.folds, list) else self.folds
        return f"CV(folds={folds})"

    def choose_penalty(
        self, estimator_input: EstimatorInput, solver: SolverOptions
    ) -> ChosenPenalty:
        splits = self.build_splits(estimator_input)
        grid = FoldGrid(estimator_input, splits, compute_test_loss, self.n_jobs, "Cross-validation")
        is_wide = len(splits[0][0]) <= estimator_input.size
        grid_size = _INITIAL_GRID_SIZE_WIDE if is_wide else _INITIAL_GRID_SIZE
        # Unequal penalty weights can require a longer grid.
        extension_ratio = compute_min_penalty_ratio(estimator_input.selection_problem, 1)
        extra_steps = int(math.log(extension_ratio) / math.log(GRID_RATIO))
        best_step, losses = find_loss_minimum(grid, grid_size * COARSE_STRIDE + extra_steps)

        steps = sorted(losses)
        loss_table = np.array([losses[step] for step in steps])
        columns = {
            "loss": loss_table.mean(axis=1),
            "std_err": loss_table.std(axis=1) / math.sqrt(max(len(splits) - 1, 1)),
        }
        return grid.choose_step(self, best_step, steps, columns)

    def get_explicit_splits(self, n: int) -> list[tuple[np.ndarray, np.ndarray]] | None:
        """Return the (train, test) indices among `n` rows, or None if `folds` is a number."""
        splits = self.folds
        if hasattr(splits, "split"):
            splits = list(splits.split(np.empty((n, 1)), None, self.groups))
        if not isinstance(splits, list):
            return None
        return [(np.arange(n)[train], np.arange(n)[test]) for train, test in splits]

    def build_splits(
        self, estimator_input: EstimatorInput, *, is_contiguous: bool = False
    ) -> Sequence[Split]:
        """Return the (train, test) masks of the splits that have enough of the input's rows.

        If `is_contiguous`, each fold of a series is one block, set apart from its training rows.
        """
        design = estimator_input.build_resampling_rows("Cross-validation").design
        row_order = estimator_input.compute_canonical_row_order("Cross-validation")
        row_indices = design.row_indices
        n = design.total_row_count
        if self.groups is not None:
            shape = np.shape(self.groups)
            if shape != (n,):
                raise ValueError(
                    f"groups must have one label for each of the {n} rows; got shape "
                    f"{format_value(list(shape))}."
                )
            design = design._replace(clusters=pd.factorize(np.asarray(self.groups))[0])

        explicit_splits = self.get_explicit_splits(n)
        if explicit_splits is not None:
            splits = [
                (np.isin(row_indices, train), np.isin(row_indices, test))
                for train, test in explicit_splits
            ]
        else:
            fold_count = min(int(self.folds), len(row_indices))  # further folds would be empty
            byte_count = fold_count * (2 * len(row_indices) + BYTES_PER_SPLIT)
            require_memory(byte_count, f"Cross-validation on {fold_count:,} folds", "Reduce folds.")
            rng = np.random.default_rng(self.seed)
            ordered_codes = design.select_rows(row_order).assign_folds(fold_count, rng)
            fold_codes = ordered_codes[np.argsort(row_order)]
            splits = [(fold_codes != k, fold_codes == k) for k in range(fold_count)]
            if is_contiguous and design.serial and design.clusters is None:
                splits = _split_series(len(row_indices), fold_count, design.block_length // 2)

        splits = [(train, test) for train, test in splits if train.sum() >= 2 and test.any()]
        if not splits:
            raise EstimationError(
                "Cross-validation requires a fold with at least 2 training rows and 1 test row, "
                f"but folds gives none on {format_count(len(row_indices), 'row')}. Pass a numeric "
                "penalty instead."
            )
        return splits


def _split_series(n: int, fold_count: int, margin: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Test on each contiguous fold, and train on the rows that are over `margin` away from it."""
    positions = np.arange(n)
    return [
        (
            (positions < fold[0] - margin) | (positions > fold[-1] + margin),
            np.isin(positions, fold),
        )
        for fold in np.array_split(positions, fold_count)
    ]
