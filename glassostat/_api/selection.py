"""A rule's scores along the path."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from .._reporting.summary import Reportable, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Selection(Reportable):
    """How a rule chose the penalty.

    Attributes
    ----------
    rule
        The rule.
    penalty
        Its choice.
    table
        A row per penalty tried, largest first.
    criterion
        The column of `table` that it minimised or thresholded.
    """

    rule: object
    penalty: float
    table: pd.DataFrame
    criterion: str

    def summary(self) -> Summary:
        """Tabulate the result."""
        return Summary(f"{self.rule} chose {self.penalty:.4g}", [self.table])

    def __repr__(self) -> str:
        return f"<Selection: {self.rule} chose {self.penalty:.4g} out of {len(self.table)}>"

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the criterion against the penalty, and mark the choice."""
        from .._reporting.plots.curves import plot_selection

        return plot_selection(self.table, self.criterion, self.penalty, ax)
