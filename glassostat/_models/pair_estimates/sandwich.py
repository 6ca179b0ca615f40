"""The errors of least-squares estimates in closed form, from each variable's regression.

Weights, heavy tails and volatility all give the rows unequal variances. So does a series, once
its rows are replaced by their cosine transform. One estimator therefore serves them all: the
delete-one jackknife, divided by the factor by which it overstates a regression's variance.
"""

from typing import NamedTuple

import numpy as np

from ..._linalg.dense import is_semidefinite
from ..._linalg.guarded import compute_gram_matrix, compute_pseudoinverse, invert_matrix

_MIN_LEVERAGE_COMPLEMENT = 1e-9  # the only row with some level of a covariate has leverage 1
# At a higher leverage, as with one outlying cell, a row's prediction error is mostly extrapolation.
_MIN_PREDICTION_COMPLEMENT = 0.1
_SINGULARITY_TOL = 1e-12  # on an eigenvalue over the trace; the pseudoinverse keeps any above it
_TINY = 1e-150  # avoids dividing by the zero residuals of a constant column


class NodewiseResiduals(NamedTuple):
    """The residuals of each variable's regression, and its leverages. Both have shape (n, p)."""

    values: np.ndarray
    leverage: np.ndarray
    is_given_all: bool


class Sandwich(NamedTuple):
    """Factors relative to independent Gaussian rows.

    `z_ratio` and `scale_ratio` multiply the variances of Fisher's z and of the log of
    sqrt(Θ_ii Θ_jj), and have shape (p, p). `log_bias` is that of each Θ_ii. `scale_influence` is
    each row's influence on the mean log residual variance. For a series, `serial_ratio` has
    Bartlett's factor of each variable's residuals with themselves, shape (p,).
    """

    z_ratio: np.ndarray
    scale_ratio: np.ndarray
    log_bias: np.ndarray
    scale_influence: np.ndarray
    serial_ratio: np.ndarray | None = None


def compute_nodewise_residuals(
    scores: np.ndarray, regressors: np.ndarray, neighbors: np.ndarray | None
) -> NodewiseResiduals:
    """Regress each column of `scores` on `regressors`, and on its neighbours or all other columns.

    The columns of `scores` are orthogonal to `regressors`. The residuals have unit norms.
    """
    regressor_leverage = np.einsum("ij,ji->i", regressors, compute_pseudoinverse(regressors))
    if neighbors is None:
        products = scores @ invert_matrix(compute_gram_matrix(scores))
        values = _normalize_columns(products)
        leverage = np.einsum("ij,ij->i", products, scores)[:, None] - values**2
    else:
        columns = np.ascontiguousarray(scores.T)
        values = np.empty(scores.shape, order="F")
        leverage = np.empty(scores.shape, order="F")
        for j, is_neighbor in enumerate(neighbors):
            predictors = columns[is_neighbor]
            solution = _invert_gram_matrix(compute_gram_matrix(predictors.T)) @ predictors
            values[:, j] = columns[j] - (solution @ columns[j]) @ predictors
            leverage[:, j] = np.einsum("ij,ij->j", solution, predictors)
        values = _normalize_columns(values)
    leverage += regressor_leverage[:, None]
    return NodewiseResiduals(values, leverage, is_given_all=neighbors is None)


def _invert_gram_matrix(gram: np.ndarray) -> np.ndarray:
    """Return the pseudoinverse, without its slow SVD if `gram` is clearly nonsingular."""
    if is_semidefinite(gram, _SINGULARITY_TOL * gram.trace()):
        return invert_matrix(gram)
    return compute_pseudoinverse(gram)


def _normalize_columns(matrix: np.ndarray) -> np.ndarray:
    return matrix / (np.linalg.norm(matrix, axis=0) + _TINY)


def compute_sandwich(
    nodewise: NodewiseResiduals, weights: np.ndarray | None = None, factor: float = 1.0
) -> Sandwich:
    """Compare the moments of the leave-one-out residuals with their Gaussian values.

    The ratios are floored at 1: a smaller estimate is mostly sampling error, and would reduce the
    coverage. `factor` restores the fourth moments of rows that were divided by their scales.
    """
    n, p = nodewise.values.shape
    r = np.clip(compute_gram_matrix(nodewise.values), -1, 1)

    complement = np.maximum(1 - nodewise.leverage, _MIN_LEVERAGE_COMPLEMENT)
    residuals = nodewise.values / np.sqrt(complement)
    squares = residuals**2
    # The squared errors in predicting each row from the others.
    deleted_squares = squares / np.maximum(complement, _MIN_PREDICTION_COMPLEMENT)
    # The jackknife overstates the variance by the first factor, and the inverse of S overstates
    # Θ_ii by the second. For Gaussian rows, both are n / df.
    gaussian_factor = n / np.maximum(n - nodewise.leverage.sum(axis=0), 1)
    overstatement = np.maximum(squares.sum(axis=0), 1)
    inflation = np.maximum(deleted_squares.sum(axis=0) / overstatement, 1)
    normalizer = np.sqrt(n / (overstatement * gaussian_factor))
    pair_normalizer = np.outer(normalizer, normalizer)

    # moment_ab[i, j] is the sum of residual_i^a · residual_j^b.
    moment_22 = compute_gram_matrix(squares)
    moment_31 = (squares * residuals).T @ residuals
    moment_4 = moment_22.diagonal()
    influence_variance = (
        moment_22
        - r * (moment_31 + moment_31.T)
        + r**2 / 4 * (moment_4[:, None] + moment_4 + 2 * moment_22)
    )
    z_ratio = influence_variance * pair_normalizer / np.maximum((1 - r**2) ** 2, 1e-12)
    if not nodewise.is_given_all and p > 1:
        # A pair's leverages omit the partner, so one row can hide its own influence.
        null_ratios = moment_22 * pair_normalizer / (1 + 2 * r**2)
        z_ratio = np.maximum(z_ratio, null_ratios[np.triu_indices(p, 1)].mean())

    influence = deleted_squares / (deleted_squares.sum(axis=0) + _TINY)
    influence -= 1 / n if weights is None else weights[:, None] / n
    covariance = compute_gram_matrix(influence * np.sqrt(n * overstatement / gaussian_factor))
    variances = covariance.diagonal()
    scale_ratio = (variances[:, None] + variances + 2 * covariance) / (4 + 4 * r**2)
    return Sandwich(
        z_ratio=np.maximum(z_ratio * factor, 1),
        scale_ratio=np.maximum(scale_ratio, 1),
        log_bias=np.log(inflation / gaussian_factor),
        scale_influence=influence.mean(axis=1),
    )
