"""Fits along a sequence of penalties."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._reporting.summary import Reportable, Summary
from .fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Path(Sequence[Fit], Reportable):
    """A sequence of certified fits, largest penalty first, each stored sparsely."""

    def __init__(self, fits: list[Fit]) -> None:
        self._fits = fits

    def __getitem__(self, index: Any) -> Any:
        return Path(self._fits[index]) if isinstance(index, slice) else self._fits[index]

    def __len__(self) -> int:
        return len(self._fits)

    def summary(self) -> Summary:
        """Return a summary with a row for each fit."""
        return Summary("Path of fits", [self.table])

    def __repr__(self) -> str:
        return f"<Path: {len(self)} fits>"

    @property
    def penalties(self) -> np.ndarray:
        """The penalty of each fit."""
        return np.array([fit.penalty for fit in self])

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per fit: its penalty, edge count, convergence and, if n is known, criteria."""
        columns = ["penalty", "n_edges", "objective", "duality_gap", "converged", "n_iter"]
        if all(fit.nobs is not None for fit in self):
            columns += ["llf", "aic", "bic"]
        return pd.DataFrame({name: [getattr(fit, name) for fit in self] for name in columns})

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each edge's partial correlation against the penalty."""
        from .._reporting.plots.curves import plot_path

        return plot_path(self.penalties, [fit.state.network for fit in self], ax)
