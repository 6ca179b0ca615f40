"""The choice of each pair's conditioning set, and of the estimator of its errors.

Conditioning on all other variables has exact Gaussian theory. Conditioning on neighbours, for small
n relative to p, is a variant of Ren, Sun, Zhang and Zhou (2015), supported by simulation only.
"""

import math
from collections.abc import Callable

import numpy as np

from ..._covariance.methods import Counts, Pearson
from ..._covariance.robust import StudentT
from ..._linalg.dense import is_semidefinite
from ..._linalg.precision import Precision
from ..._utils.memory import require_matrix_memory
from ..estimator_input import EstimatorInput
from ..gaussian.default_rule.graph_search import DEFAULT_FDR, search_graph
from ..neighborhoods.regression import compute_nodewise_coefficients
from .common_scale import estimate_common_scale_variance
from .estimates import PairEstimates
from .jackknife import should_use_jackknife
from .least_squares import count_rows, estimate_by_least_squares
from .resampled import estimate_by_jackknife
from .scatter import COLLINEARITY_TOL

# The minimum n / p for inverting S. The intervals are then at most √2 times as wide.
MIN_ROWS_PER_VARIABLE = 2
# With fewer rows, S is still inverted if undetected edges add this fraction to the variance of z,
# and n − p leaves these degrees of freedom. The intervals are then wide, but they hold.
_MAX_EXCESS_VARIANCE = 0.25
_MIN_RESIDUAL_DF = 10
_BYTES_PER_ENTRY = 200  # of a p×p matrix, at the peak
_CHI_SQUARE_MEDIAN = 0.455  # with one degree of freedom


def estimate_pairs(
    estimator_input: EstimatorInput, pairs: np.ndarray, neighbors: np.ndarray | None
) -> PairEstimates:
    """Estimate each pair given the neighbours of both its variables, or given all variables."""
    estimator_input.require_nobs("Inference")
    _require_inference_memory(estimator_input.size)
    estimator_input = estimator_input.inference_input
    if should_use_jackknife(estimator_input):
        return estimate_by_jackknife(estimator_input, pairs, neighbors)
    return estimate_by_least_squares(estimator_input, pairs, neighbors)


def estimate_precision_entries(
    estimator_input: EstimatorInput,
    pairs: np.ndarray,
    check_cost: Callable[[np.ndarray], None] | None = None,
) -> PairEstimates:
    """Estimate each pair given all variables if S can be inverted, and else given its neighbours.

    If neighbours are needed, `check_cost` is called with their adjacency matrix, and may raise an
    error to prevent the computation.
    """
    estimates = _estimate_conditionally(estimator_input, pairs, check_cost)
    return estimates.add_scale_variance(estimate_common_scale_variance(estimator_input))


def _estimate_conditionally(
    estimator_input: EstimatorInput,
    pairs: np.ndarray,
    check_cost: Callable[[np.ndarray], None] | None,
) -> PairEstimates:
    if is_latent_indefinite(estimator_input):
        return PairEstimates.from_unidentified(pairs)
    p = estimator_input.size
    usable_count = _count_usable_rows(estimator_input)
    has_many_rows = usable_count >= MIN_ROWS_PER_VARIABLE * p
    if has_many_rows and _is_invertible(estimator_input):
        estimates = estimate_pairs(estimator_input, pairs, None)
        # Under pairwise deletion, one poorly observed column can make a replicate's S indefinite.
        if estimates.is_estimable.all() or not estimator_input.options.method.is_product_moment:
            return estimates
    neighbors = _select_neighbors(estimator_input)
    if check_cost:
        check_cost(neighbors)
    estimates = estimate_pairs(estimator_input, pairs, neighbors)

    is_null = estimates.is_estimable & (pairs[0] != pairs[1])
    if has_many_rows:  # otherwise the neighbours are partly the null pairs with the largest errors
        is_null &= ~neighbors[pairs[0], pairs[1]]
    if not is_null.any():
        return estimates
    variances = estimates.fisher_z_std_error**2
    excess = _estimate_excess_variance(estimates.fisher_z[is_null], variances[is_null])
    has_residual_df = usable_count >= p + _MIN_RESIDUAL_DF
    if excess > _MAX_EXCESS_VARIANCE and has_residual_df and _is_invertible(estimator_input):
        return estimate_pairs(estimator_input, pairs, None)
    bias_variance = excess * np.median(variances[is_null])
    estimates = estimates._replace(fisher_z_std_error=np.sqrt(variances + bias_variance))
    return estimates if has_many_rows else _correct_overfitted_scales(estimator_input, estimates)


def _correct_overfitted_scales(
    estimator_input: EstimatorInput, estimates: PairEstimates
) -> PairEstimates:
    """Under heavy tails, estimate `log_scale` given the neighbours that rescaled rows select.

    Pearson's neighbours are partly selected to fit the largest rows, which have much of the
    residual variance. That does not bias z, and lowers its variance.
    """
    options = estimator_input.options
    is_pearson = isinstance(options.method, Pearson) and not options.cluster_level
    if not is_pearson or estimator_input.variance_inflation.tail_factor == 1:
        return estimates
    rescaled_input = EstimatorInput.from_observations(
        estimator_input.require_observations("Inference"), options._replace(method=StudentT())
    )
    scales = estimate_pairs(estimator_input, estimates.pairs, _select_neighbors(rescaled_input))
    is_corrected = estimates.is_estimable & scales.is_estimable
    return estimates._replace(
        log_scale=np.where(is_corrected, scales.log_scale, estimates.log_scale),
        log_scale_std_error=np.where(
            is_corrected, scales.log_scale_std_error, estimates.log_scale_std_error
        ),
    )


def _estimate_excess_variance(fisher_z: np.ndarray, variances: np.ndarray) -> float:
    """Return the fraction that undetected edges add to the variances: Efron's empirical null.

    In a sparse graph the median pair is no edge, so it can be large only through such a bias.
    """
    return max(float(np.median(fisher_z**2 / variances)) / _CHI_SQUARE_MEDIAN - 1, 0)


def list_pairs(p: int, *, include_diagonal: bool = False) -> np.ndarray:
    """Return all pairs i < j, or i ≤ j, in the order of their keys."""
    _require_inference_memory(p)
    return np.array(np.triu_indices(p, 0 if include_diagonal else 1))


def _require_inference_memory(p: int) -> None:
    require_matrix_memory(p, _BYTES_PER_ENTRY, "Inference on all pairs")


def is_latent_indefinite(estimator_input: EstimatorInput) -> bool:
    """Return whether the latent correlations are indefinite, although n is enough to invert S.

    The confidence set for Θ is then unbounded. Regression on neighbours is not a valid fallback:
    such correlations arise most often from dense graphs, in which neighbours are missed.
    """
    covariance = estimator_input.covariance
    if not covariance.repair or estimator_input.options.method.is_product_moment:
        return False
    if isinstance(estimator_input.options.method, Counts):  # there the cause is rare columns
        return False
    nobs = covariance.pairwise_size.nobs if covariance.pairwise_size else covariance.nobs
    return bool(nobs and nobs >= MIN_ROWS_PER_VARIABLE * estimator_input.size)


def _count_usable_rows(estimator_input: EstimatorInput) -> float:
    """Return the sample size that limits the number of variables to condition on.

    Weights and dependence do not lower the rank of a cross-product, so there all rows count that
    the least observed column has.
    """
    options = estimator_input.options
    if options.cluster_level or not options.method.is_product_moment:
        return estimator_input.compute_independent_nobs("Inference")
    observations = estimator_input.observations
    missing_count = np.isnan(observations.values).sum(axis=0).max() if observations else 0
    return count_rows(estimator_input) - missing_count


def _is_invertible(estimator_input: EstimatorInput) -> bool:
    covariance = estimator_input.covariance
    if covariance.constant_columns or covariance.repair:
        return False
    matrix = covariance.correlation.to_dense()
    sizes = covariance.pairwise_size
    if sizes and isinstance(estimator_input.options.method, Counts):
        # S must stay definite without the sampling noise that rare columns add to its eigenvalues.
        noise_level = math.sqrt(len(matrix) / sizes.nobs)
        matrix = matrix - np.diag(noise_level * sizes.compute_error_variances())
    return is_semidefinite(matrix, COLLINEARITY_TOL)


def _select_neighbors(estimator_input: EstimatorInput) -> np.ndarray:
    """Return the union of the scaled lasso's edges and those of a graph search started there."""
    n = estimator_input.compute_independent_nobs("Inference")
    df = max(n - estimator_input.options.center, 1)
    universal_penalty = math.sqrt(2 * math.log(estimator_input.size) / df)
    options = estimator_input.options._replace(
        penalty_weights=None, standardize=True, penalize_diagonal=False
    )
    unweighted_input = EstimatorInput(
        estimator_input.covariance,
        options,
        estimator_input.observations,
        variance_inflation=estimator_input.variance_inflation,
    )
    # This problem penalises poorly known pairs more, or their noise would make them neighbours.
    problem = unweighted_input.selection_problem
    neighbors = compute_nodewise_coefficients(problem, universal_penalty, scaled=True) != 0
    neighbors |= neighbors.T
    graph = search_graph(
        unweighted_input,
        Precision.from_dense(neighbors),
        DEFAULT_FDR,
        grow=True,
    ).graph
    neighbors[graph.rows, graph.columns] = True
    return neighbors
