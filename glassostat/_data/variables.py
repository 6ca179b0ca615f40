"""Align every argument that has one value per variable with the variables of the model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._utils.text import format_count, format_names, format_value
from .frames import as_series, has_default_labels, normalize_column


def align_to_variables(values: Any, names: pd.Index, parameter_name: str) -> pd.Series:
    """Return `values` as a Series indexed by `names`.

    `values` is a mapping by name, which may omit variables, or a sequence in the order of `names`.
    """
    if isinstance(values, pd.Series) and not values.index.isin(names).any():
        values = values.array if isinstance(values.index, pd.RangeIndex) else values.to_dict()
    if isinstance(values, Mapping | pd.Series):
        series = values if isinstance(values, pd.Series) else pd.Series(values)
        if not series.index.isin(names).any():
            raise ValueError(
                f"{parameter_name} must name at least one variable of the model; "
                f"got {format_names(series.index) or 'no names'}."
            )
        is_positional = len(series) == len(names) and has_default_labels(series.index)
        if isinstance(values, pd.Series) and is_positional and not names.isin(series.index).all():
            raise ValueError(
                f"{parameter_name} has the default labels 0, 1, 2 and so on, of which only some "
                "name variables. Label it by variable, or pass a list to match by position."
            )
        return normalize_column(series).reindex(names)
    if np.ndim(values) != 1:
        raise TypeError(
            f"{parameter_name} must have one value per variable; got {format_value(values)}."
        )
    if len(values) != len(names):
        raise ValueError(
            f"{parameter_name} must have one value per variable; got "
            f"{format_count(len(values), 'value')} for {format_count(len(names), 'variable')}."
        )
    return as_series(values).set_axis(names)


def read_groups(groups: Any, names: pd.Index, parameter_name: str) -> tuple[np.ndarray, pd.Index]:
    """Return each variable's group code, or −1 if it has no group, and the group labels.

    `groups` has one label per variable, or is a mapping from each label to its variables' names.
    """
    if isinstance(groups, Mapping) and all(map(pd.api.types.is_list_like, groups.values())):
        member_names = pd.Index([name for members in groups.values() for name in members])
        invalid_names = member_names[member_names.duplicated() | ~member_names.isin(names)]
        if len(invalid_names):
            raise ValueError(
                f"{parameter_name} must list variables of the model, each at most once; got the "
                f"unknown or repeated names {format_names(invalid_names)}."
            )
        member_labels = [label for label, members in groups.items() for _ in members]
        groups = pd.Series(pd.Categorical(member_labels, list(groups)), member_names)
    labels = align_to_variables(groups, names, parameter_name)
    has_order = isinstance(labels.dtype, pd.CategoricalDtype) or labels.dtype.kind in "iuf"
    group_codes, group_labels = pd.factorize(labels.convert_dtypes(), sort=has_order)
    return group_codes, pd.Index(group_labels)


def read_communities(communities: Any, names: pd.Index) -> np.ndarray:
    """Return each variable's community code."""
    community_codes, _ = read_groups(communities, names, "communities")
    is_unlabelled = community_codes < 0
    if is_unlabelled.any():
        raise ValueError(
            "communities must assign every variable to a community; got no label for "
            f"{format_names(names[is_unlabelled])}."
        )
    return community_codes
