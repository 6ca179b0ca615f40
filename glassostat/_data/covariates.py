"""Covariates as a matrix of regressors, coded the same way for fitted rows and for new ones."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.diagnostic import Diagnostic
from .._utils.errors import TooLargeError
from .._utils.language import select_wording
from .._utils.text import format_count, format_names, format_value
from .categories import encode_levels
from .columns import is_number, require_unique_names, to_float_array
from .frames import normalize_column
from .identifiers import is_balanced, is_identifier_name
from .regressors import MANY_LEVELS_REMEDY, FactorRegressors, Regressors, build_indicators
from .source import TableSource, list_names

# Some methods and analyses build each level's indicator, and then take n·q² operations: minutes at
# this limit.
_MAX_LEVEL_COUNT = 5000
_MAX_CATEGORY_CODE = 12  # integers up to this are plausible labels of batches, sites or months


@dataclass(frozen=True)
class CovariateTerms(Diagnostic):
    """The number of levels of each covariate; None for one that is used as a slope."""

    level_counts: dict[Any, int | None]

    def format_message(self) -> str:
        terms = []
        for name, count in self.level_counts.items():
            usage = "as a slope" if count is None else f"by its {format_count(count, 'level')}"
            terms.append(f"{format_value(name)} {usage}")
        return f"The covariates are {', '.join(terms)}."


@dataclass(frozen=True)
class PossibleCategoryCodes(Diagnostic):
    """Numeric covariates whose values may be labels."""

    names: list[Any]
    severity = "caution"

    def format_message(self) -> str:
        return (
            f"Covariate {format_names(self.names)} has integers that may be labels, and is used "
            "as one slope. If they label subjects, batches or groups, make it "
            f"{_format_categorical()}. If a slope is intended, subtract its mean."
        )


def split_covariates(source: TableSource, covariates: Any) -> tuple[TableSource, pd.DataFrame]:
    """Return the other columns and the covariates, which are column names or a separate table."""
    if covariates is None:
        labels = source.row_labels.labels
        return source, pd.DataFrame(np.empty((len(labels), 0)), labels, copy=False)
    if np.isscalar(covariates) or isinstance(covariates, list | tuple | pd.Index):
        names = list_names(covariates)
        remaining = source._replace(reserved_names=(*source.reserved_names, *names))
        return remaining, source.select_columns(names, "covariates")
    return source, source.row_labels.align_table(covariates, "covariates")


def read_covariates(covariates: pd.DataFrame) -> tuple[pd.DataFrame, list[Any]]:
    """Copy each covariate, as a categorical column or as floats. Also name the time differences."""
    require_unique_names(covariates.columns)
    columns = {}
    duration_names = []
    for name, original_column in covariates.items():
        column = normalize_column(original_column)
        if _is_categorical(name, column):
            columns[name] = _to_categorical(column)
        else:
            columns[name] = to_float_array(column.to_frame())[:, 0]
        if column.dtype.kind == "m":
            duration_names.append(name)
    return pd.DataFrame(columns, covariates.index) if columns else covariates, duration_names


def _to_categorical(column: pd.Series) -> pd.Categorical:
    """Keep the observed levels, in the order of the categories or else sorted by their text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = list(column.cat.remove_unused_categories().cat.categories)
    else:
        levels = sorted(column.dropna().unique(), key=str)
    categories = pd.Index(levels, dtype=object, tupleize_cols=False)
    return pd.Categorical.from_codes(encode_levels(column, categories, "A covariate"), categories)


def _is_categorical(name: Any, column: pd.Series) -> bool:
    """Return True for categories and text. Raise for text that parses as measurements."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if not (column.dtype.kind == "O" or pd.api.types.is_string_dtype(column)):
        return False
    distinct = pd.Series(column.dropna().unique(), dtype=object)
    if all(map(is_number, distinct)):
        return False
    parsed = pd.to_numeric(distinct.astype(str).str.replace(",", "."), errors="coerce").dropna()
    is_mostly_numeric = len(parsed) > len(distinct) / 2
    if is_mostly_numeric and ((parsed % 1).any() or len(parsed) > _MAX_CATEGORY_CODE):
        example = next(value for value in distinct if not is_number(value))
        raise TypeError(
            f"Covariate {format_value(name)} is not numeric, but most of its values are numbers "
            f"stored as text: it has {format_value(example)}. Convert it to numbers (check the "
            f"decimal mark and the code for missing values), or make it {_format_categorical()}."
        )
    return True


def _format_categorical() -> str:
    return select_wording(python="categorical", r="a factor")


def describe_covariates(covariates: pd.DataFrame) -> list[Diagnostic]:
    """Report how the result of `read_covariates` is used, and which slopes may be labels."""
    level_counts: dict[Any, int | None] = {}
    ambiguous_names = []
    for name, column in covariates.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            level_counts[name] = column.nunique()
            continue
        level_counts[name] = None
        if _may_be_labels(name, column):
            ambiguous_names.append(name)
    diagnostics: list[Diagnostic] = []
    if level_counts:
        diagnostics.append(CovariateTerms(level_counts))
    if ambiguous_names:
        diagnostics.append(PossibleCategoryCodes(ambiguous_names))
    return diagnostics


def _may_be_labels(name: Any, column: pd.Series) -> bool:
    """Return whether a numeric covariate has repeated integers that look like category codes."""
    levels, counts = np.unique(column.dropna().to_numpy(), return_counts=True)
    has_repeats = 2 < len(levels) <= len(column) / 2
    if not has_repeats or levels[0] < 0 or (levels % 1).any():
        return False
    return levels[-1] <= _MAX_CATEGORY_CODE or is_balanced(counts) or is_identifier_name(name)


class CovariateCoding(NamedTuple):
    """The term of each covariate: its levels, or its (mean, standard deviation)."""

    names: list[Any]
    terms: list[pd.Index | tuple[float, float]]
    intercept: bool

    @classmethod
    def from_covariates(cls, covariates: pd.DataFrame, intercept: bool) -> CovariateCoding:
        """Derive the coding from the result of `read_covariates`."""
        terms: list[pd.Index | tuple[float, float]] = []
        level_counts = {}
        for name, column in covariates.items():
            if isinstance(column.dtype, pd.CategoricalDtype):
                terms.append(column.cat.categories)
                level_counts[name] = len(column.cat.categories)
            else:  # standardised, so that its units cannot affect the numerical rank
                terms.append((column.mean() if intercept else 0.0, column.std() or 1.0))
        _require_few_levels(level_counts)
        return cls(list(covariates.columns), terms, intercept)

    def build_regressors(self, covariates: pd.DataFrame) -> Regressors:
        """Return the intercept and the coded covariates, shape (n, q), with NaN where missing.

        The factor with the most levels stays as codes.
        """
        blocks = [np.ones((len(covariates), int(self.intercept)))]
        level_counts = [len(term) if isinstance(term, pd.Index) else 0 for term in self.terms]
        factor = None
        for (name, column), term in zip(covariates.items(), self.terms, strict=True):
            if isinstance(term, tuple):
                mean, standard_deviation = term
                blocks.append((to_float_array(column.to_frame()) - mean) / standard_deviation)
                continue
            description = f"Covariate {format_value(name)}"
            level_codes = encode_levels(normalize_column(column), term, description)
            levels = range(int(self.intercept), len(term))
            if factor is None and len(term) == max(level_counts) > 1:
                factor = (level_codes, levels, sum(block.shape[1] for block in blocks))
            else:
                blocks.append(build_indicators(level_codes, levels))
        return FactorRegressors(np.hstack(blocks), *factor) if factor else np.hstack(blocks)


def _require_few_levels(level_counts: dict[Any, int]) -> None:
    total_count = sum(level_counts.values())
    if total_count > _MAX_LEVEL_COUNT:
        name = max(level_counts, key=level_counts.__getitem__)
        raise TooLargeError(
            f"The covariates may have at most {_MAX_LEVEL_COUNT:,} levels in total; got "
            f"{total_count:,}, of which {format_value(name)} has {level_counts[name]:,}. "
            f"{MANY_LEVELS_REMEDY}"
        )
