"""Choose the method from the data. Pearson's stays unless a test shows that it is harmed."""

from __future__ import annotations

from dataclasses import replace
from typing import get_args

import numpy as np

from ..._covariance.copula import find_tied_columns
from ..._covariance.estimate import compute_transformed_residuals
from ..._covariance.methods import Counts
from ..._covariance.ordinal import is_rating_scale
from ..._diagnostics.checks import DominantRow
from ..._diagnostics.method_choice import MethodChoice, Reason, UniformRows
from ..._diagnostics.row_effects import RowMultiplier
from ..estimator_input import EstimatorInput
from ..state import ModelState
from .candidates import (
    MAX_MILD_DISTORTION,
    MAX_TESTED_SIZE,
    PURPOSE,
    Choice,
    estimate_by_method,
    is_copula_evident,
    is_testable,
    try_copula,
)
from .continuous_columns import choose_for_continuous_columns, find_rounded_columns_with_outliers
from .marginal_tests import compute_distortion, may_have_ties
from .uniform_rows import find_uniform_rows

_MAX_TESTED_GROUP_COUNT = 5  # the largest; each test can cost a fit
_MIN_GROUP_SHIFT = 0.6  # in standard deviations; a smaller one hardly changes the attenuation
_MIN_ROW_COUNT = 20  # with fewer, no test has power
_MIN_MEASURED_FRACTION = 0.25  # fewer skewed columns do not decide for the ratings beside them


def choose_method(states: list[ModelState]) -> list[ModelState]:
    """Return the states of one or more groups under one method, which any of them may need.

    States whose method was named by the caller, or already chosen, are returned as they are.
    """
    if not states[0].estimator_input.options.chooses_method or states[0].has_chosen_method:
        return states
    states = [_drop_uniform_rows(state) for state in states]
    inputs = [state.estimator_input for state in states]
    by_size = sorted(inputs, key=lambda group: -group.require_nobs(PURPOSE))
    choices = {group: _choose_input(group) for group in by_size[:_MAX_TESTED_GROUP_COUNT]}
    decisive = min(choices, key=lambda group: get_args(Reason).index(choices[group].reason))
    chosen, reason = choices[decisive]
    if reason == "no_artefacts" and 1 < len(inputs) <= _MAX_TESTED_GROUP_COUNT:
        chosen, reason = _choose_for_shifted_ratings(decisive, inputs) or choices[decisive]
    method = chosen.options.method
    if chosen is not decisive:
        inputs = [
            chosen if group is decisive else estimate_by_method(group, method) for group in inputs
        ]
        states = list(map(_replace_input, states, inputs))
    choice = MethodChoice(method.name, reason)
    return [replace(state, diagnostics=(*state.diagnostics, choice)) for state in states]


def _choose_for_shifted_ratings(
    pearson: EstimatorInput, groups: list[EstimatorInput]
) -> Choice | None:
    """Return the copula if the groups' ratings lie at different parts of their scales.

    Pearson's correlations are then attenuated unequally, and differ although the networks do not.
    """
    is_tied = find_tied_columns(pearson.require_observations(PURPOSE).values)
    if not is_tied.any() or not is_testable(pearson):
        return None
    means = [np.nanmean(group.require_observations(PURPOSE).values, axis=0) for group in groups]
    scale = np.mean([group.covariance.scale for group in groups], axis=0)
    if np.mean((np.ptp(means, axis=0) / scale)[is_tied]) < _MIN_GROUP_SHIFT:
        return None
    return try_copula(pearson, is_tied, "group_means", is_evident=True)


def _replace_input(state: ModelState, estimator_input: EstimatorInput) -> ModelState:
    """Also drop the warnings that apply only to Pearson's correlation."""
    diagnostics = tuple(
        diagnostic
        for diagnostic in state.diagnostics
        if not isinstance(diagnostic, DominantRow | RowMultiplier)
    )
    return replace(state, estimator_input=estimator_input, diagnostics=diagnostics)


def _drop_uniform_rows(state: ModelState) -> ModelState:
    observations = state.estimator_input.require_observations(PURPOSE)
    if not may_have_ties(observations.values):
        return state
    is_uniform = find_uniform_rows(observations.values)
    if not is_uniform.any():
        return state
    remaining = observations.select_rows(~is_uniform)
    return replace(
        state,
        estimator_input=EstimatorInput.from_observations(remaining, state.estimator_input.options),
        diagnostics=(*state.diagnostics, UniformRows(int(is_uniform.sum()))),
    )


def _choose_input(pearson: EstimatorInput) -> Choice:
    observations = pearson.require_observations(PURPOSE)
    n, p = observations.values.shape
    unchanged = Choice(pearson, "gaussian")
    if n < _MIN_ROW_COUNT or p < 2 or not pearson.options.center:
        return unchanged
    if pearson.has_row_multiplier:
        return Choice(estimate_by_method(pearson, Counts()), "counts")
    is_tied = np.zeros(p, bool)
    if may_have_ties(observations.values):
        is_tied = find_tied_columns(observations.values)
        is_tied &= ~find_rounded_columns_with_outliers(pearson, is_tied)
    # The norms and margins of mostly tied rows are not Gaussian in any case.
    choice = choose_for_continuous_columns(pearson, is_tied) if is_tied.mean() <= 0.5 else None
    if choice:
        return choice
    if not is_tied.any():
        return unchanged
    return _choose_for_tied_columns(pearson, is_tied) or Choice(pearson, "no_artefacts")


def _choose_for_tied_columns(pearson: EstimatorInput, is_tied: np.ndarray) -> Choice | None:
    """Return the copula if measurements are censored or skewed, or if ratings give artefacts."""
    observations = pearson.require_observations(PURPOSE)
    is_measured = np.array([not is_rating_scale(column) for column in observations.values.T])
    if is_measured.mean() > _MIN_MEASURED_FRACTION and pearson.size <= MAX_TESTED_SIZE:
        residuals = compute_transformed_residuals(observations, pearson.options)
        distortion = compute_distortion(residuals, is_measured)
        if distortion > MAX_MILD_DISTORTION or np.mean(is_measured & is_tied) > 0.5:
            is_evident = is_copula_evident(pearson, distortion)
            return try_copula(pearson, is_tied, "margins", is_evident=is_evident)
    return try_copula(pearson, is_tied, "ties") if is_testable(pearson) else Choice(pearson, "size")
