"""The result of neighbourhood selection."""

from functools import cached_property
from typing import Any

import pandas as pd

from .._models.neighborhoods.estimator import NeighborhoodEstimate
from .._postestimation.facts import collect_data_facts
from .._reporting import MAX_EDGES_SHOWN
from .._reporting.summary import Summary
from .._utils.diagnostic import format_diagnostics
from .._utils.memory import require_matrix_memory
from .network_result import NetworkResult


class Neighborhoods(NetworkResult):
    """A graph selected by one lasso regression per variable.

    The weight of an edge is its `coefficient`: the mean of the pair's two coefficients.

    Attributes
    ----------
    penalty, rule
        The arguments of `GraphicalModel.neighborhoods`.
    """

    def __init__(self, model: Any, estimate: NeighborhoodEstimate, *, quiet: bool = False) -> None:
        super().__init__(model, estimate, quiet=quiet)
        self.penalty = estimate.estimator.penalty
        self.rule = estimate.estimator.rule
        self._sparse_coefficients = estimate.coefficients

    def __repr__(self) -> str:
        return f"<Neighborhoods: {self.n_edges} edges, penalty={self.penalty:.4g}>"

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """Row j holds the standardised coefficients of variable j's regression."""
        require_matrix_memory(len(self.state.names), 8, "The coefficient matrix")
        return self.state.label_matrix(self._sparse_coefficients.toarray())

    def summary(self) -> Summary:
        """Describe the graph and the data."""
        facts = collect_data_facts(self.state)
        facts |= {"Penalty": self.penalty, "Rule": self.rule, "Edges": self.n_edges}
        notes = format_diagnostics(self.state.collect_diagnostics())
        return Summary("Neighbourhood selection", [facts, self.edges.head(MAX_EDGES_SHOWN), *notes])
