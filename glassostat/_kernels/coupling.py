"""The penalty that couples one entry of Θ across groups: its proximal and coordinate steps."""

import numpy as np

from . import compile_inline, compile_kernel

# Kinds of coupling penalty.
GROUP_COUPLING = 0  # the Euclidean norm of the groups' values
FUSED_COUPLING = 1  # the absolute differences between all pairs of groups
CHAIN_COUPLING = 2  # the absolute differences between consecutive groups

# Row indices of `scratch`. A segment is a run of adjacent groups that are fused to one value.
VALUE = 0  # each group's value
CURVATURE = 1  # each group's quadratic coefficient in `minimize_coordinate`
LINEAR_TERM = 2  # each group's linear coefficient in `minimize_coordinate`
_SEGMENT_SUM = 3  # the sum of each segment's input values
_SEGMENT_VALUE = 4
_SEGMENT_SIZE = 5  # the number of groups in each segment
_KNOT_POSITION = 6  # the knots of a piecewise linear function, in a double-ended queue
_KNOT_SLOPE = 7  # the change in its slope at each knot
_LOWER_BOUND = 8  # the interval to which each group's value clips that of the next group
_UPPER_BOUND = 9
PROX_ROW_COUNT = 10

# Newton's method for the norm converges quadratically, so after a relative step of this size the
# error is rounding.
_NORM_TOL = 1e-8
_MAX_NORM_ITER = 50  # a few suffice; this bounds the loop if a value is not finite


@compile_inline
def _apply_all_pairs_prox(scratch: np.ndarray, order: np.ndarray, similarity: float) -> None:
    """Overwrite VALUE with the proximal point of `similarity` · Σ |differences of all pairs|.

    It keeps the order of the values, in which the penalty is linear. So it is an isotonic
    regression, which pools adjacent violators. Overwrites `order` with that order.
    """
    group_count = len(order)
    for k in range(group_count):  # insertion sort
        index = k
        while index and scratch[VALUE, order[index - 1]] > scratch[VALUE, k]:
            order[index] = order[index - 1]
            index -= 1
        order[index] = k

    segment_count = 0
    for stop in range(1, group_count + 1):
        total = scratch[VALUE, order[stop - 1]]
        size = 1.0
        while True:
            # The slope is the number of groups below the segment, less the number above it.
            value = total / size - similarity * (stop - size - (group_count - stop))
            if not segment_count or scratch[_SEGMENT_VALUE, segment_count - 1] < value:
                break
            segment_count -= 1
            total += scratch[_SEGMENT_SUM, segment_count]
            size += scratch[_SEGMENT_SIZE, segment_count]
        scratch[_SEGMENT_SUM, segment_count] = total
        scratch[_SEGMENT_SIZE, segment_count] = size
        scratch[_SEGMENT_VALUE, segment_count] = value
        segment_count += 1

    index = 0
    for a in range(segment_count):
        for _ in range(int(scratch[_SEGMENT_SIZE, a])):
            scratch[VALUE, order[index]] = scratch[_SEGMENT_VALUE, a]
            index += 1


@compile_inline
def _apply_chain_prox(scratch: np.ndarray, group_count: int, similarity: float) -> None:
    """Overwrite VALUE with the proximal point of `similarity` · Σ |consecutive differences|.

    This is dynamic programming, in linear time. Minimised over the groups before k, the objective
    has the derivative D_k(x) = x − VALUE_k + clip(D_{k−1}(x), ±similarity) in group k's value.
    """
    first = group_count  # the knots of the clipped D are first, ..., last
    last = first - 1
    for k in range(group_count):
        outer_term = similarity if k else 0.0
        bound = similarity if k < group_count - 1 else 0.0  # the last group needs the root of D
        left_slope = right_slope = 1.0
        left_offset = -scratch[VALUE, k] - outer_term
        right_offset = -scratch[VALUE, k] + outer_term
        while first <= last and left_slope * scratch[_KNOT_POSITION, first] + left_offset < -bound:
            left_slope += scratch[_KNOT_SLOPE, first]
            left_offset -= scratch[_KNOT_SLOPE, first] * scratch[_KNOT_POSITION, first]
            first += 1
        while first <= last and right_slope * scratch[_KNOT_POSITION, last] + right_offset > bound:
            right_slope -= scratch[_KNOT_SLOPE, last]
            right_offset += scratch[_KNOT_SLOPE, last] * scratch[_KNOT_POSITION, last]
            last -= 1
        first -= 1
        last += 1
        scratch[_LOWER_BOUND, k] = (-bound - left_offset) / left_slope
        scratch[_UPPER_BOUND, k] = (bound - right_offset) / right_slope
        scratch[_KNOT_POSITION, first] = scratch[_LOWER_BOUND, k]
        scratch[_KNOT_POSITION, last] = scratch[_UPPER_BOUND, k]
        scratch[_KNOT_SLOPE, first] = left_slope
        scratch[_KNOT_SLOPE, last] = -right_slope

    value = 0.0
    for k in range(group_count - 1, -1, -1):
        value = min(max(value, scratch[_LOWER_BOUND, k]), scratch[_UPPER_BOUND, k])
        scratch[VALUE, k] = value


@compile_inline
def apply_prox(
    coupling: int, penalty: float, similarity: float, scratch: np.ndarray, order: np.ndarray
) -> bool:
    """Overwrite VALUE with its proximal point, and return whether any value is nonzero.

    `scratch` has shape (PROX_ROW_COUNT, 2 · group_count), and `order` is an integer buffer of
    shape (group_count,). The result has exact zeros and exact ties.
    """
    group_count = len(order)
    max_magnitude = 0.0
    for k in range(group_count):
        max_magnitude = max(max_magnitude, abs(scratch[VALUE, k]))
    if coupling != GROUP_COUPLING and max_magnitude > penalty and similarity:
        # This much already fuses all groups, and more would only add rounding error.
        fusion_penalty = min(similarity, 2 * group_count * max_magnitude)
        if coupling == FUSED_COUPLING:
            _apply_all_pairs_prox(scratch, order, fusion_penalty)
        else:
            _apply_chain_prox(scratch, group_count, fusion_penalty)
    squared_norm = 0.0
    for k in range(group_count):  # soft thresholding
        scratch[VALUE, k] -= min(max(scratch[VALUE, k], -penalty), penalty)
        squared_norm += scratch[VALUE, k] * scratch[VALUE, k]
    if coupling == GROUP_COUPLING and squared_norm:
        shrink_factor = max(1 - similarity / np.sqrt(squared_norm), 0.0)
        for k in range(group_count):
            scratch[VALUE, k] *= shrink_factor
        return shrink_factor > 0
    return squared_norm > 0


@compile_inline
def _minimize_with_group_penalty(
    penalty: float, similarity: float, scratch: np.ndarray, group_count: int
) -> None:
    """Overwrite VALUE with the exact minimiser of `minimize_coordinate`'s function.

    It is x_k = u_k·r / (c_k·r + similarity), where u is the soft-thresholded linear term. Its norm
    r solves h(r) = 1, for the concave, increasing h(r) = 1 / ‖u_k / (c_k·r + similarity)‖. Newton's
    method therefore approaches r from below.
    """
    squared_norm = 0.0
    max_curvature = 0.0
    for k in range(group_count):
        linear_term = scratch[LINEAR_TERM, k]
        scratch[VALUE, k] = linear_term - min(max(linear_term, -penalty), penalty)
        squared_norm += scratch[VALUE, k] * scratch[VALUE, k]
        max_curvature = max(max_curvature, scratch[CURVATURE, k])
    norm = (np.sqrt(squared_norm) - similarity) / max_curvature
    if norm <= 0:
        for k in range(group_count):
            scratch[VALUE, k] = 0
        return
    for _ in range(_MAX_NORM_ITER):
        squared_sum = 0.0
        slope = 0.0
        for k in range(group_count):
            reciprocal = 1 / (scratch[CURVATURE, k] * norm + similarity)
            term = (scratch[VALUE, k] * reciprocal) ** 2
            squared_sum += term
            slope += term * scratch[CURVATURE, k] * reciprocal
        step = (np.sqrt(squared_sum) - 1) * squared_sum / slope
        norm += step
        if step <= _NORM_TOL * norm:
            break
    for k in range(group_count):
        scratch[VALUE, k] *= norm / (scratch[CURVATURE, k] * norm + similarity)


@compile_inline
def _minimize_over_segment(
    penalty: float,
    similarity: float,
    scratch: np.ndarray,
    order: np.ndarray,
    start: int,
    stop: int,
    fuses_all_pairs: bool,
) -> None:
    """Move the tied, nonzero VALUE of the groups order[start:stop] toward its optimum.

    The penalty is linear until the value reaches zero or an adjacent segment's, so it stops there.
    """
    group_count = len(order)
    value = scratch[VALUE, order[start]]
    lower = 0.0 if value > 0 else -np.inf
    upper = np.inf if value > 0 else 0.0
    curvature = 0.0
    linear_term = 0.0
    for a in range(start, stop):
        curvature += scratch[CURVATURE, order[a]]
        linear_term += scratch[LINEAR_TERM, order[a]] - np.sign(value) * penalty
    for a in (start - 1, stop):
        if not 0 <= a < group_count:
            continue
        other_value = scratch[VALUE, order[a]]
        is_below = other_value < value
        slope = similarity
        if fuses_all_pairs:  # the groups are sorted, so this one stands for all on its side
            is_below = a < start
            slope *= (stop - start) * (start if is_below else group_count - stop)
        if is_below:
            lower = max(lower, other_value)
            linear_term -= slope
        else:
            upper = min(upper, other_value)
            linear_term += slope
    for a in range(start, stop):
        scratch[VALUE, order[a]] = min(max(linear_term / curvature, lower), upper)


@compile_inline
def minimize_coordinate(
    coupling: int, penalty: float, similarity: float, scratch: np.ndarray, order: np.ndarray
) -> None:
    """Overwrite VALUE, the current x, to decrease Σ_k (c_k·x_k² / 2 − b_k·x_k) + penalty(x).

    c is CURVATURE and b is LINEAR_TERM. The only fixed point is the minimum. A small group with a
    singular S can have a c_k thousands of times below the others', so a step size common to all
    groups would hardly move it.
    """
    group_count = len(order)
    if coupling == GROUP_COUPLING or not similarity:
        _minimize_with_group_penalty(penalty, similarity, scratch, group_count)
        return

    # The fusion penalty's proximal operator needs a common step size. That step splits and merges
    # the segments, and each segment then moves with its own curvature.
    max_curvature = 0.0
    for k in range(group_count):
        max_curvature = max(max_curvature, scratch[CURVATURE, k])
        order[k] = k
    for k in range(group_count):
        scratch[VALUE, k] *= max_curvature - scratch[CURVATURE, k]
        scratch[VALUE, k] += scratch[LINEAR_TERM, k]
    apply_prox(coupling, penalty, similarity, scratch, order)
    for k in range(group_count):
        scratch[VALUE, k] /= max_curvature
    start = 0
    for stop in range(1, group_count + 1):
        value = scratch[VALUE, order[start]]
        if stop == group_count or scratch[VALUE, order[stop]] != value:
            if value:
                _minimize_over_segment(
                    penalty, similarity, scratch, order, start, stop, coupling == FUSED_COUPLING
                )
            start = stop


@compile_kernel
def apply_prox_to_columns(
    coupling: int, penalties: np.ndarray, similarities: np.ndarray, points: np.ndarray
) -> None:
    """Overwrite each column of `points` with its proximal point.

    `points` has shape (group_count, pair_count), and `penalties` and `similarities` (pair_count,).
    """
    group_count = len(points)
    scratch = np.empty((PROX_ROW_COUNT, 2 * group_count))
    order = np.empty(group_count, np.int64)
    for pair in range(points.shape[1]):
        for k in range(group_count):
            scratch[VALUE, k] = points[k, pair]
        apply_prox(coupling, penalties[pair], similarities[pair], scratch, order)
        for k in range(group_count):
            points[k, pair] = scratch[VALUE, k]
