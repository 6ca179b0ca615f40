"""The test of group differences by an oracle that knows every group's graph.

It tests only the edges of the true union graph. It estimates each one's Fisher z from the same S as
the package, given both variables' true neighbours, and takes the standard errors from the actual
errors of those estimates. It then applies Benjamini–Hochberg.
"""

import numpy as np
from scipy.special import chdtrc
from statsmodels.stats.multitest import fdrcorrection

from scenarios.graph_families import compute_partial_correlations

_MAX_CORRELATION = 1 - 1e-9  # keeps Fisher's z finite


def find_union_graph(populations):
    """Return the adjacency matrix of the pairs that are an edge in any population."""
    adjacency = np.any([population.precision != 0 for population in populations], axis=0)
    np.fill_diagonal(adjacency, False)
    return adjacency


def estimate_oracle_z(joint_model, populations):
    """Return Fisher's z of the union's edges, shape (group_count, edge_count).

    It is NaN where the neighbours leave a group no degrees of freedom, or S is singular on them.
    """
    adjacency = find_union_graph(populations)
    models = joint_model.models.values()
    covariances = np.array([model.sample_covariance for model in models])
    min_nobs = min(model.nobs for model in models)
    edges = np.argwhere(np.triu(adjacency))
    partials = np.full((len(covariances), len(edges)), np.nan)
    inverses = {}
    for index, (i, j) in enumerate(edges):
        members = np.flatnonzero(adjacency[i] | adjacency[j])
        if len(members) + 2 >= min_nobs:
            continue
        key = members.tobytes()
        if key not in inverses:
            inverses = {key: _invert_or_fill(covariances[:, members[:, None], members])}
        first, second = members.searchsorted([i, j])
        inverse = inverses[key]
        scale = np.sqrt(inverse[:, first, first] * inverse[:, second, second])
        partials[:, index] = -inverse[:, first, second] / scale
    return np.arctanh(np.clip(partials, -_MAX_CORRELATION, _MAX_CORRELATION))


def _invert_or_fill(matrices):
    try:
        return np.linalg.inv(matrices)
    except np.linalg.LinAlgError:
        return np.full(matrices.shape, np.nan)


def _compute_wald_statistics(values, variances):
    means = np.average(values, axis=1, weights=1 / variances)
    return np.sum((values - means[:, None]) ** 2 / variances[:, None], axis=1)


def run_oracle_test(estimates, populations, level):
    """Mark the discoveries among the union's edges, shape (replicate_count, edge_count).

    `estimates` stacks the replicates of `estimate_oracle_z`. A p-value is that of the χ²
    distribution, or of the actual errors' distribution where its tail is heavier.
    """
    partials = np.array([compute_partial_correlations(each.precision) for each in populations])
    errors = estimates - np.arctanh(partials[:, partials.any(axis=0)])
    is_estimated = np.isfinite(errors).all(axis=1)
    if not is_estimated.any():
        return is_estimated
    variances = np.nanmean(errors**2, axis=(0, 2))
    statistics = np.nan_to_num(_compute_wald_statistics(estimates, variances))
    null_statistics = np.sort(_compute_wald_statistics(errors, variances)[is_estimated])
    pvalues = np.maximum(
        chdtrc(len(populations) - 1, statistics),
        1 - null_statistics.searchsorted(statistics) / len(null_statistics),
    )
    return np.array([fdrcorrection(row, level)[0] for row in pvalues])
