"""The test of whether an edge's partial correlation is unequal between groups."""

import numpy as np
from scipy.special import fdtrc

from ..._linalg.precision import Precision
from ..estimator_input import EstimatorInput
from ..pair_estimates.estimates import PairEstimates
from ..pair_estimates.estimator import estimate_pairs

_MAX_DF = 1e9  # stands for infinite degrees of freedom, which the F distribution does not accept


def find_differing_edges(
    groups: list[EstimatorInput], graphs: list[Precision], fdr: float
) -> np.ndarray:
    """Return the keys of the edges of any graph that differ, by Benjamini–Hochberg at `fdr`.

    Each pair is conditioned on its neighbours in the union of the graphs, so that every group
    estimates the same quantity. Whether a group's own graph has the edge is not evidence: an equal
    edge is often selected only in the larger group.
    """
    from statsmodels.stats.multitest import fdrcorrection

    p = groups[0].size
    neighbors = np.zeros((p, p), bool)
    for graph in graphs:
        neighbors[graph.rows, graph.columns] = True
    keys = np.flatnonzero(np.triu(neighbors))
    if not len(keys):
        return keys
    pairs = np.array(np.divmod(keys, p))
    pvalues = compute_welch_pvalues([estimate_pairs(group, pairs, neighbors) for group in groups])
    is_rejected, _ = fdrcorrection(pvalues, fdr)
    return keys[is_rejected]


def compute_welch_pvalues(estimates: list[PairEstimates]) -> np.ndarray:
    """Test each pair for equal Fisher's z by Welch's ANOVA, over the groups that can estimate it.

    The p-value is 1 if fewer than two can.
    """
    weights = np.array([group.fisher_z_std_error**-2 for group in estimates])
    is_testable = np.count_nonzero(weights, axis=0) >= 2
    weights = weights[:, is_testable]
    fisher_z = np.array([group.fisher_z[is_testable] for group in estimates])
    df = np.array([np.minimum(group.df[is_testable], _MAX_DF) for group in estimates])

    k = np.count_nonzero(weights, axis=0)
    means = np.average(fisher_z, axis=0, weights=weights)
    mean_squares = np.sum(weights * (fisher_z - means) ** 2, axis=0) / (k - 1)
    weight_errors = np.sum((1 - weights / weights.sum(axis=0)) ** 2 / df, axis=0, where=weights > 0)
    statistics = mean_squares / (1 + 2 * (k - 2) / (k**2 - 1) * weight_errors)
    pvalues = np.ones(len(is_testable))
    pvalues[is_testable] = fdtrc(k - 1, (k**2 - 1) / (3 * weight_errors), statistics)
    return pvalues
