"""The frozen state of a model and of a result, which analyses, reports and storage take."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._data.table import InputTable
from .._diagnostics.covariance import (
    ConstantInGroup,
    describe_method,
    describe_missing_values,
    describe_sample_size,
)
from .._diagnostics.method_choice import MethodChoice
from .._network.network import Network
from .._utils.diagnostic import Diagnostic
from .base import Estimate
from .estimator_input import EstimatorInput


@dataclass(frozen=True, eq=False)
class ModelState:
    """An estimator's input, with its labels, its table and the `diagnostics` of reading that."""

    names: pd.Index
    estimator_input: EstimatorInput
    table: InputTable | None = None
    diagnostics: tuple[Diagnostic, ...] = ()

    @property
    def has_chosen_method(self) -> bool:
        """Whether the default rule chose the method."""
        return any(isinstance(diagnostic, MethodChoice) for diagnostic in self.diagnostics)

    def label_matrix(self, matrix: np.ndarray) -> pd.DataFrame:
        """Label the rows and columns of a (p, p) matrix."""
        return pd.DataFrame(matrix, index=self.names, columns=self.names, copy=False)

    def collect_diagnostics(self) -> list[Diagnostic]:
        """Return every finding about the data, in the order of a summary."""
        covariance = self.estimator_input.covariance
        return [
            *self.diagnostics,
            *describe_method(self.estimator_input.options.method, self.names, self.table),
            *describe_sample_size(covariance, not self.estimator_input.options.cluster_level),
            *self.estimator_input.sampling_diagnostics,
            *describe_missing_values(covariance),
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class ResultState(ModelState):
    """A model's state with an estimate of any kind."""

    estimate: Estimate

    @property
    def model(self) -> ModelState:
        """The state without its estimate."""
        return ModelState(self.names, self.estimator_input, self.table, self.diagnostics)

    @property
    def network(self) -> Network:
        """The estimated network."""
        return self.estimate.network

    def collect_diagnostics(self) -> list[Diagnostic]:
        """Return every finding about the data and the estimate."""
        return super().collect_diagnostics() + self.estimate.list_diagnostics()


def describe_constant_columns(groups: Mapping[Any, ModelState]) -> Iterator[Diagnostic]:
    """Report the columns that do not vary within each labelled group."""
    for label, group in groups.items():
        constant_columns = list(group.estimator_input.covariance.constant_columns)
        if constant_columns:
            yield ConstantInGroup(label, list(group.names[constant_columns]))
