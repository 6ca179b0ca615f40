"""Anderson acceleration of a fixed-point iteration, safeguarded by the loss."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from .._linalg.guarded import solve_linear_system

_MAX_HISTORY_LENGTH = 8  # the number of recent iterates that an extrapolation combines
_GRAM_RIDGE = 1e-10  # the residuals become linearly dependent near convergence
_STEP_LENGTHS = [0.5**k for k in range(8)]  # the backtracking sequence if extrapolation is rejected


def iterate_with_extrapolation(
    apply_step: Callable[[np.ndarray], tuple[np.ndarray, float]], state: np.ndarray, loss_tol: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each accepted state with its image under `apply_step`.

    `apply_step(state)` returns the image and the loss of `state`, or raises LinAlgError if `state`
    is invalid. A yielded state is always the argument of the most recent call.

    A candidate is accepted if it increases the loss by at most `loss_tol`. The iteration ends when
    even the shortest step is rejected.
    """
    images = deque[np.ndarray](maxlen=_MAX_HISTORY_LENGTH)
    residuals = deque[np.ndarray](maxlen=_MAX_HISTORY_LENGTH)
    gram = np.empty((0, 0))  # the inner products of `residuals`
    image, loss = apply_step(state)
    while True:
        yield state, image
        residual = image - state
        images.append(image)
        residuals.append(residual)
        dropped_count = len(gram) - (len(residuals) - 1)
        gram = np.pad(gram[dropped_count:, dropped_count:], (0, 1))
        gram[-1] = gram[:, -1] = [np.vdot(residual, other) for other in residuals]
        for candidate in _generate_candidates(state, residual, images, gram):
            try:
                new_image, new_loss = apply_step(candidate)
            except np.linalg.LinAlgError:
                new_loss = np.inf
            if new_loss <= loss + loss_tol:
                break
            while len(residuals) > 1:  # a rejection restarts the history
                images.popleft()
                residuals.popleft()
        else:
            return
        state = candidate
        image = new_image
        loss = new_loss


def _generate_candidates(
    state: np.ndarray, residual: np.ndarray, images: deque[np.ndarray], gram: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the extrapolated state, and then steps of decreasing length along `residual`.

    The extrapolation is the affine combination of `images` that minimises the combined residual.
    """
    if len(gram) > 1 and gram.diagonal().all():
        regularized_gram = gram + _GRAM_RIDGE * np.diag(gram.diagonal())
        weights = solve_linear_system(regularized_gram, np.ones(len(gram)))
        extrapolated = np.zeros_like(state)
        for weight, image in zip((weights / weights.sum()).tolist(), images, strict=True):
            extrapolated += weight * image
        yield extrapolated
    for step_length in _STEP_LENGTHS:
        yield state + step_length * residual
