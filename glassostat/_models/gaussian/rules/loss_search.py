"""The search of the penalty grid for the lowest held-out loss, in few fits near the minimum."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from .folds import FoldGrid

# Strides are numbers of steps on the penalty grid, where a larger step is a smaller penalty.
COARSE_STRIDE = 45
_FINE_STRIDE = 5

# A parabola can overestimate the distance to the minimum, so this is over twice the longest move.
_FAR_MINIMUM_DISTANCE = 8 * COARSE_STRIDE
_MIN_STEP = -400  # 7 times the penalty at which the graph of the full sample is empty


def find_loss_minimum(grid: FoldGrid, initial_stop: int) -> tuple[int, dict[int, np.ndarray]]:
    """Return the best step, and the splits' losses at each measured step.

    The search starts from the coarse steps below `initial_stop`.
    """
    search = _LossSearch(grid)
    search.measure_steps(range(0, initial_stop, COARSE_STRIDE))
    search.add_smaller_penalties()
    search.add_larger_penalties()
    search.narrow_bracket()
    return search.best_step, search.losses


class _LossSearch:
    """The splits' `losses` by step, and the `best_step`: the first with the lowest mean."""

    def __init__(self, grid: FoldGrid) -> None:
        self._grid = grid
        self._mean_losses: dict[int, float] = {}
        self.losses: dict[int, np.ndarray] = {}
        self.best_step = 0

    def measure_steps(self, steps: Iterable[int]) -> None:
        """Record the losses at `steps`, up to the first at which a fit does not converge."""
        for step, split_losses in self._grid.measure_steps(steps):
            self.losses[step] = np.array(split_losses)
            self._mean_losses[step] = float(self.losses[step].mean())
        self.best_step = min(sorted(self.losses), key=self._mean_losses.__getitem__)

    def add_smaller_penalties(self) -> None:
        """Add three steps while the best is one of the last two, or the third if that suffices."""
        while not (self._grid.is_exhausted or self._is_past_minimum()):
            last_steps = sorted(self.losses)[-3:]
            if self.best_step not in last_steps[-2:]:
                return
            new_steps = [last_steps[-1] + k * COARSE_STRIDE for k in (1, 2, 3)]
            distance = self._find_vertex(last_steps) - self.best_step
            if self.best_step == last_steps[-1] and distance > _FAR_MINIMUM_DISTANCE:
                self.measure_steps(new_steps[-1:])
                if new_steps[-1] in self.losses:
                    continue
            for step in new_steps:
                self.measure_steps([step])
                if step not in self.losses or self._is_past_minimum():
                    break

    def add_larger_penalties(self) -> None:
        """Add a step while the best is the first, since a fold's graph may not be empty there."""
        while self.best_step == min(self.losses) and self.best_step > _MIN_STEP:
            next_loss = self._mean_losses.get(self.best_step + COARSE_STRIDE, -math.inf)
            if self._mean_losses[self.best_step] >= next_loss:
                return
            self.measure_steps([self.best_step - COARSE_STRIDE])

    def narrow_bracket(self) -> None:
        """Interpolate until the best step has a bound at the fine stride on both sides."""
        bounds = {min(self.losses) - COARSE_STRIDE, *self.losses, max(self.losses) + COARSE_STRIDE}
        while True:
            best = self.best_step
            lower = max(step for step in bounds if step < best)
            upper = min(step for step in bounds if step > best)
            inner_steps = np.setdiff1d(range(lower, upper, _FINE_STRIDE), [lower, best])
            if not len(inner_steps):
                return
            target = self._find_vertex([lower, best, upper])
            if math.isinf(target):  # bisect the longer side
                target = (best + (upper if upper - best > best - lower else lower)) / 2
            step = int(inner_steps[np.abs(inner_steps - target).argmin()])
            bounds.add(step)
            self.measure_steps([step])

    def _is_past_minimum(self) -> bool:
        """Return whether the last step is worse than the best in every split."""
        return bool(np.all(self.losses[max(self.losses)] > self.losses[self.best_step]))

    def _find_vertex(self, steps: list[int]) -> float:
        """Return the minimiser of the parabola through the losses of three steps, or infinity."""
        first, middle, last = steps
        losses = [self._mean_losses.get(step, math.inf) for step in steps]
        first_slope = (losses[1] - losses[0]) / (middle - first)
        last_slope = (losses[2] - losses[1]) / (last - middle)
        if not 0 < last_slope - first_slope < math.inf:
            return math.inf
        return (first + middle + (last - first) * first_slope / (first_slope - last_slope)) / 2
