"""Tables as plain columns, which summaries and R read without the overhead of a DataFrame."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class LabelColumn:
    """The column ``labels[codes]``, such as the names of the edges' sources."""

    labels: pd.Index
    codes: np.ndarray

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice) -> LabelColumn:
        return LabelColumn(self.labels, self.codes[rows])

    def tolist(self) -> list[Any]:
        """Return the labels of the rows, as an array's method of this name does."""
        return list(map(self.labels.tolist().__getitem__, self.codes.tolist()))


@dataclass(frozen=True, eq=False)
class Table:
    """At least one named column. All have the same length."""

    columns: dict[Any, np.ndarray | LabelColumn]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def select_first_rows(self, row_count: int) -> Table:
        """Return at most `row_count` rows."""
        return Table({name: column[:row_count] for name, column in self.columns.items()})

    def to_frame(self) -> pd.DataFrame:
        """Return the DataFrame that the public API gives."""
        return pd.DataFrame(
            {
                name: column.labels[column.codes] if isinstance(column, LabelColumn) else column
                for name, column in self.columns.items()
            }
        )
