"""The complexity penalties that information criteria add to the deviance."""

import math

import numpy as np

from ...._linalg.precision import Precision
from ...estimator_input import EstimatorInput


def compute_edge_complexity(
    estimator_input: EstimatorInput, precision: Precision, complexity_per_edge: float
) -> float:
    """Return the sum over edges of `complexity_per_edge`, adjusted for pairwise sample sizes.

    Each edge's term is multiplied by its relative null variance, to which the deviance reduction
    from a false edge is proportional.

    The deviance uses `nobs` for every pair. It therefore overstates the reduction from a true edge
    with partial correlation r by (pair_nobs − nobs)·log(1 − r²), which could offset many false
    edges that precede it on the path. Each edge's term is at least this excess.
    """
    covariance = estimator_input.covariance
    if covariance.pairwise_size is None:
        return complexity_per_edge * precision.n_edges
    pair_nobs = covariance.pairwise_size.compute_pair_nobs(precision.rows, precision.columns)
    excess_deviance = (pair_nobs - covariance.nobs) * np.log1p(
        -(precision.compute_partial_correlations() ** 2)
    )
    excess_deviance /= estimator_input.variance_inflation.dependence_factor
    complexities = complexity_per_edge * covariance.compute_edge_null_variances(precision)
    return float(np.maximum(complexities, excess_deviance).sum()) / 2  # each edge is listed twice


def compute_graph_complexity(
    estimator_input: EstimatorInput, precision: Precision, n: float
) -> float:
    """Return max(E·log n, E + 2·log C(M, E)), for a graph with E of M possible edges.

    Pairwise sample sizes adjust it as in `compute_edge_complexity`.
    """
    p = estimator_input.size
    n_edges = precision.n_edges
    n_pairs = p * (p - 1) // 2
    log_graph_count = math.lgamma(n_pairs + 1) - math.lgamma(n_pairs - n_edges + 1)
    log_graph_count -= math.lgamma(n_edges + 1)
    complexity_per_edge = max(math.log(n), 1 + 2 * log_graph_count / max(n_edges, 1))
    return compute_edge_complexity(estimator_input, precision, complexity_per_edge)
