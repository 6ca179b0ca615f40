"""Report what `method="auto"` chose, and why."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from .._utils.diagnostic import Diagnostic
from .._utils.text import format_argument, format_count

Reason: TypeAlias = Literal[
    "counts", "margins", "ties", "tails", "cells", "group_means", "no_artefacts", "size", "gaussian"
]
"""What decided. If groups differ, the first in this order does."""

_EXPLANATIONS: dict[Reason, str] = {
    "gaussian": "nothing in the data speaks against it",
    "no_artefacts": "its graph does not show the false edges that a copula would predict",
    "size": "the table has too few rows or too many columns to test a copula for its ties",
    "counts": "the rows are counts or parts of a whole, whose totals would link all columns",
    "cells": "single values are outliers, which would weaken Pearson's correlations",
    "tails": "a few rows are extreme, and would dominate Pearson's correlations",
    "margins": "columns are skewed or heavy-tailed, which would distort Pearson's correlations",
    "ties": "Pearson's graph shows the false edges that ratings or other tied values produce",
    "group_means": "the groups' ratings differ in mean, which weakens their correlations unequally",
}


@dataclass(frozen=True)
class MethodChoice(Diagnostic):
    """The name of the chosen method, and the finding that decided."""

    method_name: str
    reason: Reason

    def format_message(self) -> str:
        argument = format_argument("method", self.method_name)
        return f"The default rule chose {argument}, because {_EXPLANATIONS[self.reason]}."


@dataclass(frozen=True)
class UniformRows(Diagnostic):
    """Rows that were left out because all their values are equal."""

    row_count: int
    severity = "caution"

    def format_message(self) -> str:
        return (
            f"{format_count(self.row_count, 'row')} with the same answer to every item were left "
            "out, since hardly any other row comes close to that. They would link all columns. "
            f"To keep them, name a method, such as {format_argument('method', 'pearson')}."
        )
