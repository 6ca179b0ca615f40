"""The model of the network that the groups of a joint fit have in common."""

from dataclasses import replace

import numpy as np

from .._covariance.methods import Counts, Custom, Nonparanormal
from .._covariance.options import ModelOptions
from .._data.observations import Observations
from .._diagnostics.derived_rows import PooledGroupRows
from .._models.estimator_input import EstimatorInput
from .._models.joint.shrinkage import GroupMean
from .._models.joint.state import JointState
from .._resampling.permutation_pooling import pool_groups
from .._utils.text import format_argument
from .model import GraphicalModel

_MIN_SAMPLED_GROUPS = 10  # with fewer, the variance between groups cannot be estimated


def build_common_model(state: JointState) -> GraphicalModel:
    """Pool the groups' rows, after removing each group's means, scales and covariates' effects."""
    inputs = [model.estimator_input for model in state.models]
    groups = [group.require_observations("The common network") for group in inputs]
    row_indices = np.concatenate([group.design.row_indices for group in groups])
    group_codes = np.repeat(np.arange(len(groups)), [len(group.values) for group in groups])
    design = groups[0].design._replace(row_indices=row_indices)
    if design.clusters is None and len(groups) >= _MIN_SAMPLED_GROUPS:
        clusters = np.full(design.total_row_count, -1)
        clusters[row_indices] = group_codes
        design = design._replace(clusters=clusters)
    regressors = np.vstack([group.regressors for group in groups])
    stacked = Observations(np.vstack([group.values for group in groups]), regressors, design)
    options = _get_pooling_options(inputs[0].options, stacked)
    pooled, options, _ = pool_groups(stacked, options, group_codes)

    # The result is saved as a table and a design, so the pooled rows replace the table's own.
    table = state.models[0].table
    assert table
    values = np.full(table.values.shape, np.nan)
    values[pooled.design.row_indices] = pooled.values
    if not options.method.is_latent:
        values *= _compute_unit_factors(inputs, pooled, options)
    row_indices = np.sort(pooled.design.row_indices)
    observations = Observations(
        values[row_indices],
        table.coding.build_regressors(table.covariates)[row_indices],
        design._replace(row_indices=row_indices),
    )
    estimator_input = EstimatorInput.from_observations(observations, options)
    model = replace(
        state.models[0],
        estimator_input=estimator_input,
        table=table._replace(values=values),
        diagnostics=(PooledGroupRows(), *state.models[0].diagnostics),
    )
    return GraphicalModel.from_state(model)


def _get_pooling_options(options: ModelOptions, observations: Observations) -> ModelOptions:
    """Replace a latent method by normal scores, if the groups' margins would otherwise remain."""
    method = options.method
    if isinstance(method, Counts | Custom):
        raise ValueError(
            f"The common network is not available with {format_argument('method', method.name)}. "
            "Fit all rows together, with the group as a covariate."
        )
    if method.find_fixed_margins(observations.values).any():
        method = Nonparanormal()
    return options._replace(method=method, chooses_method=False)


def _compute_unit_factors(
    groups: list[EstimatorInput], pooled: Observations, options: ModelOptions
) -> np.ndarray:
    """Return the factors that give the pooled columns the groups' mean variances."""
    mean = GroupMean.from_estimates([group.covariance for group in groups], "covariance")
    pooled_scale = EstimatorInput.from_observations(pooled, options).covariance.scale
    return mean.scale / pooled_scale
