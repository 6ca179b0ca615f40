"""Differences between edges or between centralities, over resamples or posterior draws."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._utils.errors import TooLargeError
from .._utils.memory import require_memory
from .._utils.validation import require_choice, require_count, require_number
from .centrality import list_centralities
from .draws import BYTES_PER_TABLE_ROW, Draws, compute_difference_ranges
from .network import Network

_MAX_COMPARED_COUNT = 2000  # edges or variables in a difference test: their pairs take a minute
_DIFFERENCE_TOL = 1e-12  # a smaller difference is rounding

_BYTES_PER_DRAW = 32  # peak memory, including the temporary copies


class DifferenceTester(NamedTuple):
    """A labelled `network` and the `draws` of its weights.

    `compute_centrality` takes a name, and returns the estimates, shape (p,), and their draws.
    """

    names: pd.Index
    network: Network
    draws: Draws
    compute_centrality: Callable[[str], tuple[np.ndarray, np.ndarray]]

    def tabulate_differences(self, what: str, level: float, top: int | None) -> pd.DataFrame:
        """Compare each two of the `top` edges, or of the `top` variables by a centrality."""
        choices = ("edges", *list_centralities(self.network, include_bridge=True))
        require_choice("what", what, choices)
        level = require_number("level", level, above=0, below=1)
        labels, estimates, draws = self._select_compared(what, top)
        i, j = np.triu_indices(len(estimates), 1)
        lower, upper = compute_difference_ranges(draws, level)
        return pd.DataFrame(
            {
                "first": labels[i],
                "second": labels[j],
                "difference": estimates[i] - estimates[j],
                "lower": lower,
                "upper": upper,
                "significant": (lower > _DIFFERENCE_TOL) | (upper < -_DIFFERENCE_TOL),
            }
        )

    def count_values(self, what: str) -> int:
        """Return the number of edges, or of variables, before `top` limits it."""
        return self.network.edge_count if what == "edges" else len(self.names)

    def _select_compared(
        self, what: str, top: int | None
    ) -> tuple[pd.Index, np.ndarray, np.ndarray]:
        """Return the labels, the estimates in descending order, and a column of draws for each."""
        count = self.count_values(what)
        if top is not None:
            count = min(count, require_count("top", top))
        if count > _MAX_COMPARED_COUNT:
            raise TooLargeError(
                f"At most {_MAX_COMPARED_COUNT:,} can be compared, not {count:,}: give top."
            )
        draw_count = self.draws.weights.shape[0]
        require_memory(
            _BYTES_PER_DRAW * count * draw_count + BYTES_PER_TABLE_ROW * count**2 / 2,
            f"Comparing {count:,} values in {draw_count:,} draws",
            "Give a smaller top.",
        )
        if what != "edges":
            estimates, draws = self.compute_centrality(what)
            indices = _find_largest(estimates, count)
            return self.names[indices], estimates[indices], draws[:, indices]

        indices = _find_largest(self.network.weights, count)
        sources, targets = (self.names[nodes[indices]] for nodes in self.network.endpoints)
        separator = " -> " if self.network.directed else " -- "
        labels = [separator.join(map(str, pair)) for pair in zip(sources, targets, strict=True)]
        column_indices = self.draws.keys.searchsorted(self.network.keys[indices])
        draws = self.draws.weights[:, column_indices].toarray()
        return pd.Index(labels, dtype=object), self.network.weights[indices], draws


def _find_largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the largest absolute values, ordered by descending signed value."""
    indices = np.argsort(-np.abs(values), kind="stable")[:count]
    return indices[np.argsort(-values[indices], kind="stable")]
