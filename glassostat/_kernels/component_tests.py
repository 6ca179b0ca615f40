"""The test of a pair given one variable's neighbours and the leading principal components."""

from typing import NamedTuple

import numpy as np

from . import compile_inline, compile_kernel
from .correlation_source import CorrelationSource, get_correlation
from .pair_tests import PairTestInput, compute_noise_fraction, get_neighbor
from .regressions import Regressions, Slots

_MIN_PIVOT = 1e-9  # the neighbours span a component exactly if they are all other variables


class Components(NamedTuple):
    """Uncorrelated linear combinations of the variables, under the shrunken S."""

    weights: np.ndarray  # shape (p, component_count)
    covariances: np.ndarray  # of each variable with each component, of the same shape
    variances: np.ndarray  # shape (component_count,)


@compile_inline
def _fill_system(
    source: CorrelationSource,
    slots: Slots,
    regressions: Regressions,
    components: Components,
    i: int,
    system: np.ndarray,
) -> None:
    """Overwrite a row of `system` for each regressor of i: its neighbours, and then the components.

    The components exclude i's own term. The columns are the covariances with the regressors, and
    then two for each slot: the covariance with its variable, and that variable's weight in the
    regressor.
    """
    weights, covariances, variances = components
    degree = regressions.degrees[i]
    size = degree + len(variances)
    start = slots.starts[i]
    for slot in range(start, slots.starts[i + 1]):
        j = slots.partners[slot]
        column = size + 2 * (slot - start)
        for a in range(degree):
            neighbor = get_neighbor(slots, regressions, i, a)
            system[a, column] = get_correlation(source, neighbor, j)
            system[a, column + 1] = neighbor == j
        correlation = get_correlation(source, i, j)
        for k in range(len(variances)):
            system[degree + k, column] = covariances[j, k] - weights[i, k] * correlation
            system[degree + k, column + 1] = weights[j, k]
        row = regressions.slot_rows[slot] - 1
        for a in range(size if row >= 0 else 0):
            system[row, a] = system[a, column]
    for k in range(len(variances)):
        for m in range(k, len(variances)):
            own_terms = weights[i, k] * covariances[i, m] + weights[i, m] * system[degree + k, size]
            system[degree + k, degree + m] = (variances[k] if k == m else 0.0) - own_terms


@compile_inline
def _whiten_rows(system: np.ndarray, size: int, width: int) -> None:
    """Multiply `system` by the inverse Cholesky factor of its first `size` columns."""
    for a in range(np.uint64(size)):
        scale = 1 / np.sqrt(max(system[a, a], _MIN_PIVOT))
        for c in range(a, np.uint64(width)):
            system[a, c] *= scale
        for b in range(a + np.uint64(1), np.uint64(size)):
            multiplier = system[a, b]
            for c in range(b, np.uint64(width)):
                system[b, c] -= multiplier * system[a, c]


@compile_kernel
def score_slots(
    test_input: PairTestInput,
    slots: Slots,
    regressions: Regressions,
    components: Components,
    z: np.ndarray,
    start_variable: int,
    stop_variable: int,
) -> None:
    """Test the partners of each variable in [start_variable, stop_variable).

    The variable is regressed on its neighbours, the components and the partner. The test is of the
    partner's total coefficient, which includes its terms in the components. So it remains a test
    of an edge, also where a common factor links every pair. Overwrites those slots of `z`.
    """
    source, noise, df, z_factors = test_input
    for i in range(start_variable, stop_variable):
        start = slots.starts[i]
        size = regressions.degrees[i] + len(components.variances)
        width = size + 2 * (slots.starts[i + 1] - start)
        system = np.empty((size, width))
        _fill_system(source, slots, regressions, components, i, system)
        _whiten_rows(system, size, width)
        residual_variance = 1.0
        for a in range(size):
            residual_variance -= system[a, size] ** 2

        for slot in range(start + 1, slots.starts[i + 1]):
            j = slots.partners[slot]
            column = size + 2 * (slot - start)
            correlation = get_correlation(source, i, j)
            coef = 0.0
            coef_variance = 0.0  # times the degrees of freedom, over the residual variance
            covariance = correlation
            partner_variance = 1.0
            direct_weight = 1.0  # of the partner's residual in the total coefficient
            for a in range(size):
                coef += system[a, column + 1] * system[a, size]
                coef_variance += system[a, column + 1] ** 2
                covariance -= system[a, column] * system[a, size]
                partner_variance -= system[a, column] ** 2
                direct_weight -= system[a, column + 1] * system[a, column]
            own_variance = residual_variance
            is_edge = regressions.slot_rows[slot] > 0
            if not is_edge:
                partner_variance = max(partner_variance, source.shrinkage)
                coef += direct_weight * covariance / partner_variance
                coef_variance += direct_weight**2 / partner_variance
                own_variance -= covariance**2 / partner_variance

            explained = coef**2 / coef_variance
            null_variance = max(own_variance, source.shrinkage) + explained
            # To first order. With the product of the two noises, z is too small for floor items.
            pair_noise = noise[i] + noise[j] * coef_variance * null_variance
            null_variance += compute_noise_fraction(correlation) * pair_noise
            deviance = -max(df - size + is_edge, 0.0) * np.log(1 - explained / null_variance)
            z[slot] = np.copysign(np.sqrt(deviance), coef) * z_factors[slots.pair_indices[slot]]
