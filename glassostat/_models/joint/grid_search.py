"""A pattern search on the grid of a joint fit's settings."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from scipy.special import expit

from .program import JointProgramSettings

# A step multiplies a penalty by √2, and the odds of the shrinkage by 1.5.
_LOG_PENALTY_STEP = math.log(2) / 2
_LOG_ODDS_STEP = 0.4
_MIN_PENALTY_STEP = -19  # stands for 0: under 0.002 of the largest penalty, fits are only slower
_MAX_SHRINKAGE_STEP = 12  # at this step the shrinkage is 1, and at its negative 0
_MAX_START_STEP = 5  # further out, the loss is too flat in the shrinkage to search from
_EXPONENT_STEP = 0.1  # down from 1
_STRIDES = (4, 2, 1)
_STEP_RANGES = {
    "penalty": (_MIN_PENALTY_STEP, 4),  # a fold's graph may not be empty at step 0
    "similarity": (_MIN_PENALTY_STEP, 4),
    "shrinkage": (-_MAX_SHRINKAGE_STEP, _MAX_SHRINKAGE_STEP),
    "exponent": (0, 5),  # a root above the square root magnifies the smallest, noisiest eigenvalues
}
_START_PENALTY = 0.5  # in standard errors of a shrunk correlation


class GridPoint(NamedTuple):
    """The shrinkage's target, and the steps of the four tuned numbers."""

    target: str
    shrinkage: int = 0
    exponent: int = 0
    penalty: int = _MIN_PENALTY_STEP
    similarity: int = _MIN_PENALTY_STEP

    @property
    def fraction(self) -> float:
        """The weight of the target in a group of the mean size."""
        if abs(self.shrinkage) == _MAX_SHRINKAGE_STEP:
            return float(self.shrinkage > 0)
        return float(expit(_LOG_ODDS_STEP * self.shrinkage))

    def to_settings(
        self, max_penalty: float, coupling: str, similarity: float | None
    ) -> JointProgramSettings:
        """Return the settings, with the point's own similarity unless one is given."""
        penalty, own_similarity = (
            max_penalty * math.exp(_LOG_PENALTY_STEP * step) * (step > _MIN_PENALTY_STEP)
            for step in (self.penalty, self.similarity)
        )
        return JointProgramSettings(
            penalty=penalty,
            similarity=own_similarity if similarity is None else similarity,
            coupling=coupling,
            shrinkage=self.fraction,
            target=self.target,
            exponent=1 - _EXPONENT_STEP * self.exponent,
        )


def find_best_point(
    compute_loss: Callable[[GridPoint], float],
    blend: GridPoint,
    std_error: float,
    group_count: int,
    min_improvement: float,
    tuned_coupling: str | None,
) -> GridPoint:
    """Search from near the best unpenalised `blend`, which the result never does worse than.

    `std_error` is that of one group's correlation. Coupled fits are slow, so the similarity is
    tuned last, and under the "group" coupling only if a first trial of it lowers the loss.
    """

    def build_start(shrinkage_step: int) -> GridPoint:
        start = blend._replace(shrinkage=shrinkage_step)
        fraction = start.fraction
        variance_ratio = (1 - fraction) ** 2 + fraction * (2 - fraction) / group_count
        ratio = _START_PENALTY * std_error * math.sqrt(variance_ratio)
        step = round(math.log(ratio) / _LOG_PENALTY_STEP)
        return start._replace(penalty=max(step, _MIN_PENALTY_STEP + 1))

    start = build_start(max(min(blend.shrinkage, _MAX_START_STEP), -_MAX_START_STEP))
    # The exponent may do the work of the penalty, and some of that of the shrinkage.
    geometric_start = _move_point(start, "penalty", -_STRIDES[0])._replace(
        exponent=_STEP_RANGES["exponent"][1], shrinkage=start.shrinkage - _STRIDES[1]
    )
    axes = ("exponent", "penalty", "shrinkage")
    start = min(start, geometric_start, key=compute_loss)
    best = min(blend, search_grid(compute_loss, start, axes, min_improvement), key=compute_loss)
    if tuned_coupling is None:
        return best

    # The similarity may do the work of the penalty, or that of the shrinkage.
    unshrunk = build_start(-_MAX_START_STEP)
    trial = min(
        _move_point(best, "penalty", -_STRIDES[0])._replace(similarity=unshrunk.penalty),
        unshrunk._replace(similarity=unshrunk.penalty + _STRIDES[0]),
        key=compute_loss,
    )
    if tuned_coupling == "group" and compute_loss(trial) >= compute_loss(best):
        return best
    coupled = search_grid(compute_loss, trial, ("similarity", *axes), min_improvement)
    return min(best, coupled, key=compute_loss)


def search_grid(
    compute_loss: Callable[[GridPoint], float],
    start: GridPoint,
    axes: tuple[str, ...],
    min_improvement: float,
) -> GridPoint:
    """Move along one axis at a time while the loss falls, with ever shorter strides."""
    best = start
    for stride in _STRIDES:
        previous = None
        while best != previous:
            previous = best
            for axis in axes:
                for move in (stride, -stride):
                    origin = best
                    while (
                        compute_loss(point := _move_point(best, axis, move))
                        < compute_loss(best) - min_improvement
                    ):
                        best = point
                    if best != origin:
                        break
    return best


def _move_point(point: GridPoint, axis: str, move: int) -> GridPoint:
    lower, upper = _STEP_RANGES[axis]
    steps: dict = {axis: min(max(getattr(point, axis) + move, lower), upper)}
    return point._replace(**steps)
