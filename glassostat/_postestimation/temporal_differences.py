"""Tests of the differences between two groups of subjects, with subjects as the units."""

import numpy as np
import pandas as pd

from .._models.pair_estimates.estimator import estimate_precision_entries, list_pairs
from .._models.temporal.effects import Effects
from .._models.temporal.networks import build_own_residual_input
from .._models.temporal.state import TemporalState
from .._network.tables import build_pair_table, format_group_headers
from .temporal_tables import adjust_pvalues, build_effect_table, compute_unit_factors


def build_difference_table(groups: dict[object, TemporalState]) -> pd.DataFrame:
    """Tabulate Welch's test of every lagged effect, and of every contemporaneous pair at lag 0."""
    names = next(iter(groups.values())).names
    headers = format_group_headers(list(groups))
    p = len(names)
    lagged = [_get_lagged_effects(state) for state in groups.values()]
    table = build_effect_table(names, _compare_effects(headers, lagged, is_fisher_z=False))
    if p > 1:
        pairs = list_pairs(p)
        partials = [_estimate_fisher_z(state, pairs) for state in groups.values()]
        columns = {"lag": np.zeros(pairs.shape[1], int)}
        columns |= _compare_effects(headers, partials, is_fisher_z=True)
        table = pd.concat([table, build_pair_table(names, pairs[0] * p + pairs[1], columns)])
    table["qvalue"] = adjust_pvalues(table["pvalue"].to_numpy())
    return table.sort_values("pvalue", kind="stable", ignore_index=True)


def _get_lagged_effects(state: TemporalState) -> Effects:
    """Return them in the data's units, since the groups' standard deviations may differ."""
    estimates, std_errors, df = state.group.effects
    factors = compute_unit_factors(state.group)
    return Effects(estimates * factors, std_errors * factors, df)


def _estimate_fisher_z(state: TemporalState, pairs: np.ndarray) -> Effects:
    model = state.model
    own_input = build_own_residual_input(
        model.build_panel("The comparison"),
        model.settings.lags,
        model.options,
        trend=model.settings.trend,
    )
    estimates = estimate_precision_entries(
        own_input or state.contemporaneous.estimator_input, pairs
    )
    return Effects(estimates.fisher_z, estimates.fisher_z_std_error, estimates.df)


def _compare_effects(headers: list, effects: list[Effects], *, is_fisher_z: bool) -> dict:
    first, second = (np.tanh(item.estimates) if is_fisher_z else item.estimates for item in effects)
    with np.errstate(invalid="ignore"):  # a pair without an estimate has an infinite error
        pvalues = np.nan_to_num(effects[0].subtract(effects[1]).compute_pvalues(), nan=1)
    return {headers[0]: first, headers[1]: second, "difference": first - second, "pvalue": pvalues}
