"""A second search, from the inverse of S, where the first may have ended in a local optimum.

The children of several hubs correlate more with each other than with any one hub. The lasso then
links the children, and no single update of the search improves on that.
"""

from __future__ import annotations

import math

import numpy as np

from ...._linalg.dense import invert_positive_definite
from ...._linalg.precision import Precision
from ...._utils.memory import require_matrix_memory
from ...estimator_input import EstimatorInput
from .graph_search import GraphSearch, decode_pair_keys, search_graph
from .start_graph import score_graph

_MIN_ROWS_PER_VARIABLE = 2  # with fewer, the inverse is mostly noise
_MIN_START_Z = 1.3  # liberal, since the search removes false edges more easily than it adds hubs
_MAX_START_EDGE_RATIO = 2  # to the first search's edges, which limits the cost of a large problem
_MIN_UNSUPPORTED_FRACTION = 0.15  # of the first search's edges, with a z below `_MIN_START_Z`


def restart_search(estimator_input: EstimatorInput, search: GraphSearch, fdr: float) -> GraphSearch:
    """Return `search`, or one that starts from all partial correlations if that scores better."""
    tester = search.tester
    p = estimator_input.size
    matrix, is_factored, shrinkage = tester.source
    if is_factored or tester.nobs < _MIN_ROWS_PER_VARIABLE * p:
        return search
    require_matrix_memory(p, 32, "The graph search")
    inverse = invert_positive_definite((1 - shrinkage) * matrix + shrinkage * np.eye(p))
    scale = np.sqrt(inverse.diagonal())
    z = np.triu(np.abs(inverse) / np.outer(scale, scale), 1).ravel() * math.sqrt(tester.nobs - p)
    edge_count = len(search.edge_keys)
    unsupported_count = np.count_nonzero(z[search.edge_keys] < _MIN_START_Z)
    if unsupported_count <= _MIN_UNSUPPORTED_FRACTION * edge_count:
        return search

    (keys,) = (z >= _MIN_START_Z).nonzero()
    keys = keys[np.argsort(-z[keys])[: _MAX_START_EDGE_RATIO * edge_count]]
    keys = keys[search.weight_prior.compute_log_odds(keys) > -np.inf]
    start = Precision.from_pairs(decode_pair_keys(keys, p), p)
    second_search = search_graph(estimator_input, start, fdr, grow=True)
    first_score = score_graph(estimator_input, tester.nobs, search.graph)
    second_score = score_graph(estimator_input, tester.nobs, second_search.graph)
    # A dense start leaves edges that fit the noise, so each additional one is penalised twice.
    added_count = max(len(second_search.edge_keys) - edge_count, 0)
    is_better = second_score + added_count * math.log(tester.nobs) < first_score
    return second_search if is_better else search
