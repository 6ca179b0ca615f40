"""The likelihood of new rows, each under the fit of its own group."""

from typing import Any

import numpy as np
import pandas as pd

from .._data.labels import find_label_indices
from .._data.source import TableSource
from .._models.joint.state import JointState
from .._utils.text import format_names
from .prediction import RowPredictor


def compute_joint_scores(state: JointState, new_rows: Any, by: Any, covariates: Any) -> pd.Series:
    """Return each row's log density. `by` names a column of `new_rows`, or has their groups."""
    row_groups = TableSource.from_data(new_rows).read_column(by, "by")
    label_codes, labels = pd.factorize(row_groups, use_na_sentinel=False)
    group_indices = find_label_indices(state.labels, labels)
    if (group_indices < 0).any():
        raise ValueError(
            f"by must have the labels of the fitted groups, {format_names(state.labels)}; got "
            f"{format_names(labels[group_indices < 0])}."
        )
    _, observations, row_labels = RowPredictor.from_data(state.groups[0], new_rows, covariates)
    scores = np.empty(len(row_labels))
    for label_code, group_index in enumerate(group_indices):
        is_member = label_codes == label_code
        predictor = RowPredictor(
            state.groups[group_index], observations.select_rows(is_member), row_labels[is_member]
        )
        scores[is_member] = predictor.compute_log_likelihoods()
    return pd.Series(scores, row_labels, name="score")
