"""Annealing of a spring layout. Lengths are in units of about the distance between close nodes."""

import math

import numpy as np

from . import compile_inline, compile_kernel

NODE_SPACING = 1.15
"""The minimum distance between nodes of the same community."""

# The terms of the energy, tuned visually on networks of questionnaires, stocks and genes.
_REPULSION = 0.5
_REPULSION_RANGE = 5.0  # more distant nodes do not repel each other
_MAX_STIFFNESS = 30.0  # the coefficient of a squared shortfall from a spacing or a clearance
_EDGE_CLEARANCE = 0.55  # between a node and a strong edge of other nodes
_MAX_CLEARED_FRACTION = 0.999  # of an edge's length; under 1, which excludes its target
_GRAVITY = 0.2  # the attraction to the origin, which keeps components together

# The stiffness grows geometrically, so that nodes can first pass through each other.
_MIN_STIFFNESS = 0.1
_CLEARANCE_START = 0.6  # the fraction of the iterations after which edges repel nodes
_MOMENTUM = 0.85
_BASE_CURVATURE = 8.0  # with the next, an estimate of the Hessian, whose inverse is the step size
_CURVATURE_PER_STIFFNESS = 4.0
_MAX_DISPLACEMENT = 0.8  # of a node in the first iteration; it decreases linearly
_MIN_DISTANCE = 1e-9  # avoids division by zero


@compile_kernel
def anneal_layout(
    positions: np.ndarray,
    endpoints: np.ndarray,
    attractions: np.ndarray,
    community_codes: np.ndarray,
    community_spacing: float,
    cleared_edge_count: int,
    iteration_count: int,
    order: np.ndarray,
    workspace: np.ndarray,
) -> float:
    """Overwrite the complex `positions` by descent with momentum, and return their energy.

    `endpoints` has shape (edge_count, 2), strongest first. Nodes avoid the first
    `cleared_edge_count` edges. `order` is a permutation of the nodes, which is sorted by x in
    place. `workspace` is complex and zero, with shape (2, p).
    """
    p = len(positions)
    gravity = _GRAVITY / math.sqrt(p)
    gradient = workspace[0]
    velocities = workspace[1]
    energy = 0.0
    for iteration in range(iteration_count):
        progress = iteration / iteration_count
        stiffness = _MIN_STIFFNESS * (_MAX_STIFFNESS / _MIN_STIFFNESS) ** progress
        energy = 0.0
        for i in range(p):
            gradient[i] = 2 * gravity * positions[i]
            energy += gravity * _compute_length(positions[i]) ** 2
        for edge in range(len(attractions)):
            source = endpoints[edge, 0]
            target = endpoints[edge, 1]
            offset = positions[source] - positions[target]
            length = _compute_length(offset)
            energy += attractions[edge] * length
            gradient[source] += offset * (attractions[edge] / length)
            gradient[target] -= offset * (attractions[edge] / length)
            if edge < cleared_edge_count and progress > _CLEARANCE_START:
                energy += _add_clearance(positions, source, target, stiffness, gradient)
        _sort_by_x(positions, order)
        energy += _add_repulsion(
            positions, order, community_codes, community_spacing, stiffness, gradient
        )

        step_size = 1 / (_BASE_CURVATURE + _CURVATURE_PER_STIFFNESS * stiffness)
        max_displacement = _MAX_DISPLACEMENT * (1 - progress)
        for i in range(p):
            velocity = _MOMENTUM * velocities[i] - step_size * gradient[i]
            velocities[i] = velocity * min(max_displacement / _compute_length(velocity), 1.0)
            positions[i] += velocities[i]
    return energy


@compile_inline
def _compute_length(vector: complex) -> float:
    return math.sqrt(vector.real * vector.real + vector.imag * vector.imag) + _MIN_DISTANCE


@compile_inline
def _sort_by_x(positions: np.ndarray, order: np.ndarray) -> None:
    """Sort `order` by insertion, since one iteration changes it little."""
    for rank in range(1, len(order)):
        node = order[rank]
        index = rank
        while index > 0 and positions[order[index - 1]].real > positions[node].real:
            order[index] = order[index - 1]
            index -= 1
        order[index] = node


@compile_inline
def _add_repulsion(
    positions: np.ndarray,
    order: np.ndarray,
    community_codes: np.ndarray,
    community_spacing: float,
    stiffness: float,
    gradient: np.ndarray,
) -> float:
    """Add the gradient of the repulsion and overlap of close nodes, and return their energy."""
    energy = 0.0
    for rank in range(len(order)):
        i = order[rank]
        for other_rank in range(rank + 1, len(order)):
            j = order[other_rank]
            offset = positions[j] - positions[i]
            if offset.real > _REPULSION_RANGE:
                break
            if abs(offset.imag) > _REPULSION_RANGE:
                continue
            distance = _compute_length(offset)
            ratio = min(distance / _REPULSION_RANGE, 1.0)
            is_within_community = community_codes[i] == community_codes[j]
            spacing = NODE_SPACING if is_within_community else community_spacing
            overlap = max(spacing - distance, 0.0)
            energy += _REPULSION * (ratio - math.log(ratio) - 1) + stiffness * overlap * overlap
            derivative = _REPULSION * (ratio - 1) / distance - 2 * stiffness * overlap
            gradient[j] += offset * (derivative / distance)
            gradient[i] -= offset * (derivative / distance)
    return energy


@compile_inline
def _add_clearance(
    positions: np.ndarray, source: int, target: int, stiffness: float, gradient: np.ndarray
) -> float:
    """Add the gradient of other nodes' overlap with one edge, and return its energy."""
    direction = positions[target] - positions[source]
    inverse_square = 1 / _compute_length(direction) ** 2
    energy = 0.0
    for i in range(len(positions)):
        offset = positions[i] - positions[source]
        fraction = (offset.real * direction.real + offset.imag * direction.imag) * inverse_square
        if not _MIN_DISTANCE < fraction < _MAX_CLEARED_FRACTION:
            continue
        offset -= fraction * direction
        distance = _compute_length(offset)
        overlap = max(_EDGE_CLEARANCE - distance, 0.0)
        energy += stiffness * overlap * overlap
        force = offset * (2 * stiffness * overlap / distance)
        gradient[i] -= force
        gradient[source] += (1 - fraction) * force
        gradient[target] += fraction * force
    return energy
