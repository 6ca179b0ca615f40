"""The arrowheads and self-loops of a directed network. Lengths are in node radii."""

import numpy as np

_TIP_DISTANCE = 1.05  # from the target's centre
_MIN_HEAD_LENGTH = 0.6
_ADDED_HEAD_LENGTH = 0.25  # for the strongest edge
_HEAD_HALF_WIDTH = 0.45  # as a fraction of the head's length
_LOOP_DISTANCE = 1.4  # from the node's centre to the loop's
_LOOP_RADIUS = 0.7
_LOOP_ANGLES = np.linspace(-np.pi, np.pi, 49)  # from the node, around the loop, and back to it


def build_arrows(
    curves: list[np.ndarray], relative_weights: np.ndarray, node_radius: float, center: np.ndarray
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return each curve up to its arrowhead, and the head's triangle.

    A curve that ends where it starts becomes a loop, on the side away from `center`.
    """
    shafts = []
    heads = []
    for curve, weight in zip(curves, relative_weights, strict=True):
        target = curve[-1]
        if np.array_equal(curve[0], target):
            curve = _build_loop(target, target - center, node_radius)
        head_length = (_MIN_HEAD_LENGTH + _ADDED_HEAD_LENGTH * weight) * node_radius
        tip = _trim_curve(curve, target, _TIP_DISTANCE * node_radius)[-1]
        shaft = _trim_curve(curve, target, _TIP_DISTANCE * node_radius + head_length)
        half_base = _HEAD_HALF_WIDTH * (tip - shaft[-1])[::-1] * (1, -1)
        shafts.append(shaft)
        heads.append(np.array([tip, shaft[-1] + half_base, shaft[-1] - half_base]))
    return shafts, heads


def _build_loop(position: np.ndarray, direction: np.ndarray, node_radius: float) -> np.ndarray:
    offsets = _LOOP_DISTANCE + _LOOP_RADIUS * np.exp(1j * _LOOP_ANGLES)
    offsets *= node_radius * np.exp(1j * np.arctan2(direction[1], direction[0]))
    return position + np.column_stack([offsets.real, offsets.imag])


def _trim_curve(curve: np.ndarray, target: np.ndarray, distance: float) -> np.ndarray:
    """Cut the curve where it last comes within `distance` of `target`."""
    distances = np.linalg.norm(curve - target, axis=1)
    outside_indices = np.flatnonzero(distances[:-1] > distance)
    if not len(outside_indices):
        return curve[[0, 0]]
    last = outside_indices[-1]
    fraction = (distances[last] - distance) / (distances[last] - distances[last + 1])
    return np.vstack([curve[: last + 1], curve[last] + fraction * (curve[last + 1] - curve[last])])
