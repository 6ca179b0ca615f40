"""One table, read once and split into groups of rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._covariance.estimate import require_estimable
from .._data.observations import Observations
from .._data.source import TableSource
from .._linalg.correlation import DenseCorrelation
from .._models.estimator_input import EstimatorInput
from .._models.state import ModelState
from .._utils.errors import TooLargeError
from .._utils.memory import require_memory
from .._utils.text import format_count, format_value
from .model import GraphicalModel

_MIN_GROUP_SIZE = 5  # with fewer rows, no pair can be tested


class GroupedData(NamedTuple):
    """The model of all rows, each fitted row's group code (−1 for none), and the groups' labels.

    `pair_labels` has the value of `paired` for every row of the data, fitted or not.
    """

    state: ModelState
    group_codes: np.ndarray
    labels: list[Any]
    pair_labels: pd.Series | None = None

    @classmethod
    def from_data(
        cls, data: Any, by: Any, options: dict[str, Any], paired: Any = None
    ) -> GroupedData:
        """Read the data. A column that `by` or `paired` names is not a variable."""
        source = TableSource.from_data(data, options.get("columns"), options.get("layer"))
        group_labels = source.read_column(by, "by")
        pair_labels = None if paired is None else source.read_column(paired, "paired")
        state = GraphicalModel(source.reserve_columns(by, paired), **options).state
        row_indices = state.estimator_input.require_observations("Grouping").design.row_indices
        group_codes, labels = pd.factorize(group_labels.iloc[row_indices], sort=True)
        if len(labels) < 2:
            raise ValueError(f"by must have two or more groups, but it has {len(labels)}.")
        return cls(state, group_codes, labels.tolist(), pair_labels)

    @property
    def observations(self) -> Observations:
        """The fitted rows of all groups."""
        return self.state.estimator_input.require_observations("Grouping")

    def build_models(self) -> dict[Any, GraphicalModel]:
        """Return each group's model. A column that is constant in one has no edges there."""
        covariance = self.state.estimator_input.covariance
        if isinstance(covariance.correlation, DenseCorrelation):
            p = len(self.state.names)
            matrix_count = len(self.labels) * (2 if covariance.pairwise_size else 1)
            require_memory(
                8 * matrix_count * p * p,
                f"Estimating the correlations of {p:,} variables in {len(self.labels):,} groups",
                "Use fewer columns or fewer groups.",
            )
        return {
            label: self._build_model(self.group_codes == code, label)
            for code, label in enumerate(self.labels)
        }

    def _build_model(self, is_member: np.ndarray, label: Any) -> GraphicalModel:
        if is_member.sum() < _MIN_GROUP_SIZE:
            raise ValueError(
                f"Group {format_value(label)} has {format_count(is_member.sum(), 'row')}; it needs "
                f"{_MIN_GROUP_SIZE}."
            )
        observations = self.observations.select_rows(is_member)
        options = self.state.estimator_input.options
        try:
            estimator_input = EstimatorInput.from_observations(observations, options)
            covariance = estimator_input.covariance._replace(constant_columns=())
            require_estimable(covariance, self.state.names, observations)
        except ValueError as error:
            error_type = TooLargeError if isinstance(error, TooLargeError) else ValueError
            raise error_type(f"In group {format_value(label)}: {error}") from None
        return GraphicalModel.from_state(replace(self.state, estimator_input=estimator_input))
