"""The state of a joint fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ..gaussian.state import FitState
from ..state import ModelState
from .estimators import JointEstimate


@dataclass(frozen=True, eq=False)
class JointState:
    """The groups' labels and models, and their joint estimate."""

    labels: list[Any]
    models: list[ModelState]
    estimate: JointEstimate

    @property
    def names(self) -> pd.Index:
        """The variables' names."""
        return self.models[0].names

    @cached_property
    def groups(self) -> list[FitState]:
        """The state of each group's fit."""
        return [
            FitState(**vars(model), estimate=estimate)
            for model, estimate in zip(self.models, self.estimate.groups, strict=True)
        ]
