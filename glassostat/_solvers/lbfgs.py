"""The search direction of preconditioned L-BFGS."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np


class StepHistory:
    """The last `max_length` steps s, each with its change y in the gradient."""

    def __init__(self, max_length: int) -> None:
        self.updates: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=max_length)
        self._last_point: tuple[np.ndarray, np.ndarray] | None = None

    def record_point(self, values: np.ndarray, gradient: np.ndarray) -> None:
        """Store the step from the previous point, unless `values` is that point's own array."""
        if self._last_point is not None and values is not self._last_point[0]:
            last_values, last_gradient = self._last_point
            self.updates.append((values - last_values, gradient - last_gradient))
        self._last_point = (values, gradient)

    def compute_last_curvature(self) -> float:
        """Return |sᵀy|, the last step's squared norm under the Hessian, or infinity if none."""
        return abs(float(np.dot(*self.updates[-1]))) if self.updates else math.inf

    def compute_direction(
        self,
        gradient: np.ndarray,
        is_free: np.ndarray,
        apply_preconditioner: Callable[[list[np.ndarray]], list[np.ndarray]],
    ) -> np.ndarray:
        """Apply the two-loop recursion to the entries in the mask `is_free`."""
        updates = [(s * is_free, y * is_free) for s, y in self.updates]
        updates = [(s, y) for s, y in updates if s @ y > 0]
        direction = -gradient
        alphas = []
        for s, y in reversed(updates):
            alpha = s @ direction / (s @ y)
            alphas.append(alpha)
            direction = direction - alpha * y
        if not updates:
            return apply_preconditioner([direction])[0] * is_free
        s, y = updates[-1]
        direction, preconditioned_y = apply_preconditioner([direction, y])
        direction *= is_free * (s @ y / (y @ preconditioned_y))
        for (s, y), alpha in zip(updates, reversed(alphas), strict=True):
            direction += (alpha - y @ direction / (s @ y)) * s
        return direction
