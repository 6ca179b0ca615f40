"""The records that exist only in stored form."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._covariance.estimate import CovarianceEstimate
from .._covariance.margins import Margins
from .._covariance.options import ModelOptions
from .._data.design import SamplingDesign
from .._data.table import InputTable
from .._linalg.correlation import DenseCorrelation
from .._models.joint.estimators import JointEstimate
from .._models.temporal.autoregression import (
    AutoregressionEstimator,
    LaggedEstimate,
    SubjectEstimates,
)
from .._models.temporal.state import RowCounts, TemporalModelState
from .._utils.diagnostic import Diagnostic
from .._utils.text import format_argument


class StoredResult(NamedTuple):
    """One network's state.

    With its rows it has their `design`. Without them it has what was derived from them: the
    `margins`, the `sampling_diagnostics` and the `row_count`. Without S it has the
    `leading_eigenvalues` of S.
    """

    names: pd.Index
    options: ModelOptions
    covariance: CovarianceEstimate
    estimate: Any  # an Estimate of any model
    table: InputTable | None
    diagnostics: tuple[Diagnostic, ...]
    design: SamplingDesign | None = None
    margins: Margins | None = None
    sampling_diagnostics: tuple[Diagnostic, ...] = ()
    leading_eigenvalues: np.ndarray | None = None
    row_count: int | None = None


class StoredJoint(NamedTuple):
    """The groups' labels and fits, and their joint estimate with its own `groups` left empty."""

    labels: list[Any]
    fits: list[StoredResult]
    estimate: JointEstimate


class StoredTemporal(NamedTuple):
    """A `TemporalState`, with its undirected networks in stored form."""

    model: TemporalModelState
    estimator: AutoregressionEstimator
    group: LaggedEstimate
    subjects: SubjectEstimates | None
    contemporaneous: StoredResult
    between: StoredResult | None
    innovation_rows: np.ndarray
    counts: RowCounts
    diagnostics: tuple[Diagnostic, ...]

    @property
    def names(self) -> pd.Index:
        """The variables' names."""
        return self.model.names

    @property
    def table(self) -> InputTable:
        """The caller's table. The networks have their own."""
        return self.model.table


@dataclass(frozen=True)
class OmittedCorrelation:
    """Stands for a correlation matrix that was not saved, because it would reveal a row."""

    size: int

    def __getattr__(self, name: str) -> Any:
        if not hasattr(DenseCorrelation, name) or name.startswith("_"):
            raise AttributeError(name)
        raise ValueError(
            "This call needs the sample covariance, which was not saved because it would reveal "
            f"a row. Save the fit with {format_argument('data', True)}."
        )
