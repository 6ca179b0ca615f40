"""The rows of all groups, with each group's own margins removed so that they can be permuted."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._covariance.levels.residuals import compute_level_residuals
from .._covariance.methods import Pearson
from .._covariance.options import ModelOptions
from .._covariance.pearson import compute_residuals
from .._data.observations import Observations
from .._utils.memory import require_memory

_POOLING_COPY_COUNT = 5  # of the data, at the peak


class PooledRows(NamedTuple):
    """The exchangeable observations of all groups, the options to fit them, and their groups."""

    observations: Observations
    options: ModelOptions
    group_codes: np.ndarray


def pool_groups(
    observations: Observations, options: ModelOptions, group_codes: np.ndarray
) -> PooledRows:
    """Remove each group's own margins, so that permuting tests only the dependence.

    A difference in means or scales would otherwise appear as correlation in every permuted group.
    Tied ranks, ordinal categories and the input of a custom method cannot be changed, and stay.
    """
    method = options.method
    # A cluster level regresses its covariates out again, since it has two sets of slopes.
    regressor_count = observations.regressors.shape[1] if options.cluster_level else options.center
    if not method.accepts_residuals:  # the group becomes a covariate instead
        indicators = group_codes[:, None] == np.arange(1, group_codes.max() + 1)
        regressors = np.hstack([observations.regressors, indicators])
        observations = observations._replace(regressors=regressors)
    has_covariates = observations.regressors.shape[1] > regressor_count
    is_fixed = method.find_fixed_margins(observations.values)
    if has_covariates and is_fixed.any():  # each row keeps its covariates
        return PooledRows(observations, options, group_codes)

    require_memory(
        _POOLING_COPY_COUNT * observations.values.nbytes,
        "Pooling the groups",
        "Use fewer rows or columns.",
    )
    values = observations.values.copy()
    is_usable = np.ones(len(group_codes), bool)
    for code in range(group_codes.max() + 1):
        row_indices = np.flatnonzero(group_codes == code)
        scores = _standardize_group(observations.select_rows(row_indices), options)
        if has_covariates:
            regressors = np.asarray(observations.regressors[row_indices])
            scores, rank = _decorrelate_residuals(scores, regressors)
            is_usable[row_indices[:rank]] = False
        values[row_indices] = np.where(is_fixed, values[row_indices], scores)
    if method.has_columnwise_scores:  # its transform has been applied
        options = options._replace(method=Pearson())
    regressors = observations.regressors[:, :regressor_count]
    pooled = observations._replace(values=values, regressors=regressors)
    return PooledRows(pooled.select_rows(is_usable), options, group_codes[is_usable])


def _standardize_group(observations: Observations, options: ModelOptions) -> np.ndarray:
    """Return the group's residuals, divided by their mean absolute value unless units matter."""
    values = options.method.compute_scores(observations)
    if options.cluster_level:
        residuals = compute_level_residuals(values, observations, options.cluster_level)
    else:
        residuals = compute_residuals(
            values, observations.regressors, options.center, observations.weights
        )
    scores = residuals.get_unweighted_scores()
    if not (options.standardize or options.method.is_latent):
        return scores * residuals.scale
    # One extreme row would determine a standard deviation.
    observed_counts = np.maximum(np.sum(~np.isnan(scores), axis=0), 1)
    return scores / np.maximum(np.nansum(np.abs(scores), axis=0) / observed_counts, 1e-150)


def _decorrelate_residuals(residuals: np.ndarray, regressors: np.ndarray) -> tuple[np.ndarray, int]:
    """Return Theil's uncorrelated residuals, valid after the first `rank` rows, and that rank.

    If ordinary residuals were permuted, a small group would count for more rows than it has
    degrees of freedom.
    """
    basis, singular_values, _ = np.linalg.svd(regressors, full_matrices=False)
    rank = int(np.sum(singular_values > 1e-9 * singular_values[0]))
    left, cosines, right = np.linalg.svd(basis[:rank, :rank])
    correction = left.T @ np.nan_to_num(residuals[:rank]) / (1 + cosines[:, None])
    return residuals - basis[:, :rank] @ right.T @ correction, rank
