"""The matrix of regressors, in which one factor can stand as codes instead of its indicators."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal, overload

import numpy as np

from .._utils.memory import require_memory

MANY_LEVELS_REMEDY = (
    "Merge levels, or subtract each level's means from the columns and pass the levels as clusters."
)
_REGRESSOR_COPY_COUNT = 4  # at the peak of least squares, with its workspace


def build_indicators(level_codes: np.ndarray, levels: range) -> np.ndarray:
    """Return one column for each of `levels`, with NaN in the rows whose code is −1."""
    n = len(level_codes)
    require_memory(
        8 * _REGRESSOR_COPY_COUNT * n * len(levels),
        f"Coding {levels.stop:,} levels of the covariates in {n:,} rows",
        MANY_LEVELS_REMEDY,
    )
    return np.where(level_codes[:, None] < 0, np.nan, level_codes[:, None] == np.array(levels))


@dataclass(frozen=True, eq=False)
class FactorRegressors:
    """A matrix of shape (n, q): `other_columns`, with a factor's indicators at `first_column`.

    `level_codes` are −1 where missing. `levels` are those that have a column, which excludes level
    0 if the first of `other_columns` is an intercept. Products and the selection of rows use
    the codes. `np.asarray` and the selection of columns build the indicators.
    """

    other_columns: np.ndarray
    level_codes: np.ndarray
    levels: range
    first_column: int

    __array_priority__ = 1  # makes `array @ self` call `__rmatmul__`

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of regressors."""
        return len(self), self.other_columns.shape[1] + len(self.levels)

    def __len__(self) -> int:
        return len(self.level_codes)

    @overload
    def __getitem__(self, key: np.ndarray) -> FactorRegressors: ...

    @overload
    def __getitem__(self, key: tuple[Any, Any]) -> np.ndarray: ...

    def __getitem__(self, key: Any) -> Regressors:
        if isinstance(key, tuple):
            return np.asarray(self)[key]
        return replace(
            self, other_columns=self.other_columns[key], level_codes=self.level_codes[key]
        )

    def take(self, indices: np.ndarray, axis: Literal[0]) -> FactorRegressors:
        """Return the rows at `indices`."""
        return self[indices]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        indicators = build_indicators(self.level_codes, self.levels)
        before, after = np.hsplit(self.other_columns, [self.first_column])
        return np.hstack([before, indicators, after])

    def __matmul__(self, coefficients: np.ndarray) -> np.ndarray:
        indicator_columns = slice(self.first_column, self.first_column + len(self.levels))
        effects = np.zeros((self.levels.stop + 1, *coefficients.shape[1:]))
        effects[self.levels.start : -1] = coefficients[indicator_columns]
        effects[-1] = np.nan
        slopes = np.delete(coefficients, indicator_columns, axis=0)
        return self.other_columns @ slopes + effects[self.level_codes]

    def __rmatmul__(self, weights: np.ndarray) -> np.ndarray:
        totals = np.bincount(self.level_codes, weights, self.levels.stop)
        return self.merge_terms(weights @ self.other_columns, totals[self.levels.start :])

    def merge_terms(self, other_terms: np.ndarray, level_terms: np.ndarray) -> np.ndarray:
        """Join the rows that belong to `other_columns` and to `levels`, in the columns' order."""
        before, after = np.split(other_terms, [self.first_column])
        return np.concatenate([before, level_terms, after])


Regressors = np.ndarray | FactorRegressors
