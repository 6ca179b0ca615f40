"""Shortest paths and Louvain's method, on a graph given as arcs in any order."""

import numpy as np

from . import compile_inline, compile_kernel

# Path lengths tie if they differ by less than this fraction of the last edge's length, which is
# about the accuracy of an edge weight at the default tol.
_TIE_TOL = 1e-4
# A smaller gain in modularity, as a fraction of the moved nodes' strength, is rounding error.
_MIN_RELATIVE_GAIN = 1e-9


@compile_inline
def _sort_by_code(codes: np.ndarray, starts: np.ndarray, order: np.ndarray) -> None:
    """Sort by counting, so that ``order[starts[k] : starts[k + 1]]`` has the indices of code k."""
    for code in range(len(starts)):
        starts[code] = 0
    for index in range(len(codes)):
        starts[codes[index]] += 1
    for code in range(1, len(starts)):
        starts[code] += starts[code - 1]
    for index in range(len(codes) - 1, -1, -1):
        starts[codes[index]] -= 1
        order[starts[codes[index]]] = index


@compile_inline
def _place_in_heap(
    heap: np.ndarray, positions: np.ndarray, distances: np.ndarray, node: int, position: int
) -> None:
    """Put `node` at the vacant `position` of a binary heap, or above it if it is nearer."""
    while position:
        parent = (position - 1) >> 1
        if distances[heap[parent]] <= distances[node]:
            break
        heap[position] = heap[parent]
        positions[heap[position]] = position
        position = parent
    heap[position] = node
    positions[node] = position


@compile_inline
def _pop_nearest(heap: np.ndarray, positions: np.ndarray, distances: np.ndarray, size: int) -> int:
    """Remove the root of a heap that then has `size` nodes. The vacancy first sinks to a leaf."""
    nearest = heap[0]
    position = 0
    while 2 * position + 1 < size:
        child = 2 * position + 1
        child += distances[heap[child + 1]] < distances[heap[child]]
        heap[position] = heap[child]
        positions[heap[position]] = position
        position = child
    if position < size:
        _place_in_heap(heap, positions, distances, heap[size], position)
    return nearest


@compile_kernel
def measure_shortest_paths(
    sources: np.ndarray,
    targets: np.ndarray,
    lengths: np.ndarray,
    first_origin: int,
    end_origin: int,
    betweenness: np.ndarray,
    closeness: np.ndarray,
) -> None:
    """Follow the paths from a range of origins, by Dijkstra's and Brandes's algorithms.

    Adds each node's fraction of those paths to `betweenness`, and sets the origins' `closeness`.
    """
    node_count = len(closeness)
    arc_count = len(sources)
    starts = np.empty(node_count + 1, np.int64)
    arcs = np.empty(arc_count, np.int64)
    _sort_by_code(sources, starts, arcs)
    neighbors = np.empty(arc_count, np.int64)
    sorted_lengths = np.empty(arc_count, np.float64)
    for slot in range(arc_count):
        neighbors[slot] = targets[arcs[slot]]
        sorted_lengths[slot] = lengths[arcs[slot]]

    heap = np.empty(node_count, np.int64)
    positions = np.empty(node_count, np.int64)
    reached = np.empty(node_count, np.int64)  # by ascending distance
    ranks = np.empty(node_count, np.int64)  # in `reached`, or −1
    distances = np.empty(node_count, np.float64)
    path_counts = np.empty(node_count, np.float64)
    dependencies = np.empty(node_count, np.float64)
    path_slots = np.empty(arc_count + 1, np.int64)  # the arcs that lie on a shortest path
    for origin in range(first_origin, end_origin):
        if starts[origin] == starts[origin + 1]:
            continue
        for node in range(node_count):
            distances[node] = np.inf
            ranks[node] = -1
            path_counts[node] = 0.0
            dependencies[node] = 0.0
        distances[origin] = 0.0
        heap[0] = origin
        heap_size = 1
        reached_count = 0
        total_distance = 0.0
        while heap_size:
            heap_size -= 1
            node = _pop_nearest(heap, positions, distances, heap_size)
            reached[reached_count] = node
            ranks[node] = reached_count
            reached_count += 1
            total_distance += distances[node]
            for slot in range(starts[node], starts[node + 1]):
                neighbor = neighbors[slot]
                distance = distances[node] + sorted_lengths[slot]
                if distance < distances[neighbor]:
                    if distances[neighbor] == np.inf:
                        positions[neighbor] = heap_size
                        heap_size += 1
                    distances[neighbor] = distance
                    _place_in_heap(heap, positions, distances, neighbor, positions[neighbor])
        if reached_count > 1:
            reached_fraction = (reached_count - 1) / (node_count - 1)
            closeness[origin] = reached_fraction * reached_fraction / total_distance

        path_arc_count = 0
        for rank in range(reached_count):
            node = reached[rank]
            for slot in range(starts[node], starts[node + 1]):
                neighbor = neighbors[slot]
                distance = distances[node] + (1 - _TIE_TOL) * sorted_lengths[slot]
                path_slots[path_arc_count] = slot
                path_arc_count += (ranks[neighbor] > rank) & (distance <= distances[neighbor])
        path_counts[origin] = 1.0
        for index in range(path_arc_count):
            slot = path_slots[index]
            path_counts[neighbors[slot]] += path_counts[sources[arcs[slot]]]
        for index in range(path_arc_count - 1, -1, -1):
            node = sources[arcs[path_slots[index]]]
            neighbor = neighbors[path_slots[index]]
            if node != origin:
                paths = path_counts[node] / path_counts[neighbor] * (1 + dependencies[neighbor])
                dependencies[node] += paths
                betweenness[node] += paths


@compile_kernel
def run_louvain(
    sources: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    strengths: np.ndarray,
    visit_order: np.ndarray,
    labels: np.ndarray,
) -> float:
    """Overwrite `labels` with a node for each node's community, and return the modularity.

    Each edge has an arc in both directions, and `strengths` has each node's sum of `weights`. The
    communities of one level are the groups that move as a whole in the next.
    """
    node_count = len(labels)
    arc_count = len(sources)
    groups = np.empty(node_count, np.int64)
    arc_groups = np.empty(arc_count, np.int64)
    starts = np.empty(node_count + 1, np.int64)
    arcs = np.empty(arc_count, np.int64)
    group_strengths = np.empty(node_count, np.float64)
    community_strengths = np.empty(node_count, np.float64)
    links = np.empty(node_count, np.float64)  # from the moving group to each community
    total_strength = 0.0
    for node in range(node_count):
        groups[node] = node
        links[node] = 0.0
        community_strengths[node] = strengths[node]
        total_strength += strengths[node]

    pass_count = 2
    while pass_count > 1:  # a level whose first pass moves nothing is the last
        for group in range(node_count):
            labels[group] = group
            group_strengths[group] = community_strengths[group]
        for arc in range(arc_count):
            arc_groups[arc] = groups[sources[arc]]
        _sort_by_code(arc_groups, starts, arcs)
        pass_count = 0
        has_moved = True
        while has_moved:
            pass_count += 1
            has_moved = False
            for index in range(node_count):
                group = visit_order[index]
                if starts[group] == starts[group + 1]:
                    continue
                for slot in range(starts[group], starts[group + 1]):
                    neighbor_group = groups[targets[arcs[slot]]]
                    if neighbor_group != group:
                        links[labels[neighbor_group]] += weights[arcs[slot]]
                strength = group_strengths[group]
                fraction = strength / total_strength
                current = labels[group]
                community_strengths[current] -= strength
                best_gain = links[current] - fraction * community_strengths[current]
                for slot in range(starts[group], starts[group + 1]):
                    community = labels[groups[targets[arcs[slot]]]]
                    gain = links[community] - fraction * community_strengths[community]
                    if links[community] > 0 and gain > best_gain + _MIN_RELATIVE_GAIN * strength:
                        best_gain = gain
                        labels[group] = community
                        has_moved = True
                    links[community] = 0.0
                links[current] = 0.0
                community_strengths[labels[group]] += strength
        for node in range(node_count):
            groups[node] = labels[groups[node]]

    modularity = 0.0
    for arc in range(arc_count):
        modularity += weights[arc] * (groups[sources[arc]] == groups[targets[arc]])
    for node in range(node_count):
        labels[node] = groups[node]
        modularity -= community_strengths[node] * community_strengths[node] / total_strength
    return modularity / total_strength
