"""A second test of the search's edges, which allows for many weak edges that the graph lacks.

Such edges add up to common factors. A sparse graph can explain a factor only by linking its
variables almost at random, and the search finds each of those links significant given the others.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from ...._kernels.component_tests import Components
from ...._linalg.principal_components import (
    compute_min_factor_eigenvalue,
    compute_principal_components,
)
from .graph_search import GraphSearch, decode_pair_keys
from .regressions import PairTester, PairTests

_MAX_COMPONENT_COUNT = 5
_MIN_ROWS_PER_COMPONENT = 15  # each costs a degree of freedom, and makes the regressors collinear

# The second test has less power than the search's, and ignores that the search selected the edge.
# This line calibrates its log odds, by a logistic regression on simulated graphs with factors.
_LOG_ODDS_SLOPE = 0.5
_LOG_ODDS_INTERCEPT = 1.2

# It removes edges only while their expected false fraction exceeds this multiple of `fdr`, because
# it still overstates that fraction in sparse graphs.
_MAX_FDR_RATIO = 2

# Its critical z is 0. A cap on insignificant pairs would remove half of a large hub's edges.
_UNCAPPED_FDR = 0.5


def find_confirmed_keys(search: GraphSearch, components: Components, fdr: float) -> np.ndarray:
    """Return the keys of a finished search's edges that remain beside the `components`."""
    log_odds = _LOG_ODDS_INTERCEPT + _LOG_ODDS_SLOPE * _compute_log_odds(search, components)
    is_forced = np.isinf(log_odds)
    order = np.argsort(-log_odds)[np.count_nonzero(is_forced) :]
    excess_false_counts = (expit(-log_odds[order]) - _MAX_FDR_RATIO * fdr).cumsum()
    return np.delete(search.edge_keys, order[excess_false_counts > 0])


def find_factor_components(tester: PairTester) -> Components:
    """Return the principal components that are well above the noise."""
    correlation = tester.correlation
    eigenvalues, eigenvectors = compute_principal_components(correlation)
    min_eigenvalue = compute_min_factor_eigenvalue(correlation.size, tester.nobs)
    max_count = min(_MAX_COMPONENT_COUNT, 1 + int(tester.nobs / _MIN_ROWS_PER_COMPONENT))
    count = np.count_nonzero(eigenvalues[:max_count] > min_eigenvalue)
    weights = eigenvectors[:, :count].copy()
    shrinkage = tester.source.shrinkage
    return Components(
        weights,
        covariances=(1 - shrinkage) * correlation.multiply(weights) + shrinkage * weights,
        variances=(1 - shrinkage) * eigenvalues[:count] + shrinkage,
    )


def _compute_log_odds(search: GraphSearch, components: Components) -> np.ndarray:
    """Return each edge's log odds by the second test, under a prior that is fitted to that test.

    Edges that stand for a factor replace each other, so their variables have few other neighbours,
    and few in common. The prior would count that as evidence, so it has no negative slopes.
    """
    regressions = search.regressions
    tests = regressions.test_pairs_given_components(components)
    # Signs relative to the factors' do not depend on which items are reverse-coded.
    i, j = decode_pair_keys(search.pair_keys, len(components.weights))
    factor_covariances = (components.weights[i] * components.weights[j]) @ components.variances
    tests = tests._replace(z=np.where(factor_covariances < 0, -tests.z, tests.z))
    offsets = search.weight_prior.compute_log_odds(search.pair_keys)
    is_unconstrained = np.isfinite(offsets)
    prior = search.initial_prior.run_em(
        PairTests(tests.z[is_unconstrained], tests.class_codes[is_unconstrained]),
        regressions.count_pair_classes(),
        has_slope=search.prior.coefficients[1:] > 0,
    )
    return (prior.compute_log_odds(tests, _UNCAPPED_FDR) + offsets)[regressions.is_edge]
