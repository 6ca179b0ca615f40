"""Convert the tables and columns of other libraries to pandas, keeping labels and level order."""

from typing import Any

import numpy as np
import pandas as pd

from .._utils.memory import require_memory
from .._utils.text import format_names, format_value

# The peak memory of building a model, as a multiple of one float64 copy of the table: the
# converted input, the model's copy, the residuals and a temporary.
_DENSE_COPY_COUNT = 4


def as_frame(data: Any) -> pd.DataFrame:
    """View a DataFrame, an array, a dict of columns or another library's table as a DataFrame."""
    if isinstance(data, pd.DataFrame):
        frame = data
    elif is_anndata(data):
        require_dense_memory(*data.shape)
        frame = data.to_df()
    elif hasattr(data, "get_columns"):  # Polars, whose to_pandas requires PyArrow
        frame = pd.DataFrame(
            {column.name: _convert_polars_column(column) for column in data.get_columns()}
        )
    elif _is_from_library(data, "pyarrow") and hasattr(data, "schema"):
        frame = data.to_pandas(types_mapper=_get_dictionary_dtype)
    elif hasattr(data, "to_pandas"):
        frame = pd.DataFrame(data.to_pandas())
    elif isinstance(data, dict):
        frame = pd.DataFrame({name: _convert_foreign_column(data[name]) for name in data})
    elif isinstance(data, pd.Series) or _is_structured_array(data):
        frame = pd.DataFrame(data)
    else:
        if np.ndim(data) != 2:
            raise ValueError(
                "The data must be two-dimensional, with one row per observation and one column "
                f"per variable; got type {type(data).__name__} with shape {np.shape(data)}."
            )
        if hasattr(data, "toarray"):
            require_dense_memory(*data.shape)
            data = data.toarray()
        frame = pd.DataFrame(data, copy=False)
    if isinstance(frame.columns, pd.MultiIndex):
        frame = frame.set_axis(frame.columns.to_flat_index(), axis=1)
    return frame


def as_series(values: Any) -> pd.Series:
    """View a one-dimensional sequence as a Series."""
    name = values.name if _is_from_library(values, "polars") else None
    return normalize_column(pd.Series(_convert_foreign_column(values), name=name or None))


def normalize_column(column: pd.Series) -> pd.Series:
    """Convert Arrow dictionaries to categoricals, and time differences to `timedelta64`."""
    if isinstance(column.dtype, pd.ArrowDtype):
        import pyarrow as pa

        arrow_type = column.dtype.pyarrow_dtype
        if pa.types.is_dictionary(arrow_type):
            categorical = _convert_arrow_dictionary(pa.array(column.array), column.name)
            return pd.Series(categorical, column.index, name=column.name)
        if pa.types.is_duration(arrow_type):
            return column.astype(f"timedelta64[{arrow_type.unit}]")
    elif column.dtype == object and pd.api.types.infer_dtype(column.dropna()) == "timedelta":
        return pd.to_timedelta(column)
    return column


def is_anndata(data: Any) -> bool:
    """Return whether `data` is an AnnData object, without importing that package."""
    return not isinstance(data, pd.DataFrame) and hasattr(data, "obs_names")


def is_one_dimensional(values: Any) -> bool:
    """Return whether `values` is one column, and not a table."""
    shape = getattr(values, "shape", None)
    if shape is None:
        return not isinstance(values, dict) and np.ndim(values) == 1
    return len(shape) == 1 and not _is_structured_array(values)


def has_column_labels(data: Any) -> bool:
    """Return False for arrays and nested lists, whose columns have only indices."""
    if isinstance(data, np.ndarray):
        return _is_structured_array(data)
    if isinstance(data, list):
        return bool(data) and isinstance(data[0], dict)
    return isinstance(data, pd.DataFrame) or not (
        isinstance(data, tuple) or hasattr(data, "toarray")
    )


def has_default_labels(labels: pd.Index) -> bool:
    """Return whether `labels` are 0, 1, 2 and so on."""
    return labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(len(labels)))


def require_dense_memory(row_count: int, column_count: int) -> None:
    """Raise TooLargeError unless a table of this shape can be expanded and fitted."""
    require_memory(
        8 * _DENSE_COPY_COUNT * row_count * column_count,
        f"A dense table of {row_count:,} rows and {column_count:,} columns",
        "Select fewer variables with columns, or use fewer rows.",
    )


def _is_structured_array(data: Any) -> bool:
    dtype = getattr(data, "dtype", None)
    return bool(getattr(dtype, "names", None))


def _is_from_library(value: Any, library_name: str) -> bool:
    return type(value).__module__.partition(".")[0] == library_name


def _convert_foreign_column(values: Any) -> Any:
    """Convert a Polars or Arrow column to values that pandas accepts. Others are unchanged."""
    if _is_from_library(values, "polars"):
        return _convert_polars_column(values)
    if _is_from_library(values, "pyarrow"):
        if _get_dictionary_dtype(values.type):
            return pd.arrays.ArrowExtensionArray(values)
        return values.to_pandas().array
    return values


def _convert_polars_column(column: Any) -> Any:
    dtype_name = type(column.dtype).__name__
    if dtype_name == "Enum":
        return pd.Categorical(column.to_list(), column.dtype.categories.to_list(), ordered=True)
    if dtype_name == "Categorical":
        return pd.Categorical(column.to_list(), ordered=False)
    if column.dtype.is_numeric() or dtype_name == "Duration":
        return column.to_numpy()
    return column.to_list()


def _get_dictionary_dtype(arrow_type: Any) -> pd.ArrowDtype | None:
    """Keep a dictionary in Arrow's form, since PyArrow's conversion can reorder its levels."""
    import pyarrow as pa

    return pd.ArrowDtype(arrow_type) if pa.types.is_dictionary(arrow_type) else None


def _convert_arrow_dictionary(array: Any, name: Any) -> pd.Categorical:
    """Convert a dictionary array, each of whose chunks may have a subset of the levels."""
    chunks = getattr(array, "chunks", [array])
    level_lists = [chunk.dictionary.drop_null().to_pylist() for chunk in chunks]
    level_lists.sort(key=len, reverse=True)
    levels = pd.Index(list(dict.fromkeys(level for part in level_lists for level in part)))
    if array.type.ordered:
        for chunk_levels in level_lists[1:]:
            indices = levels.get_indexer(chunk_levels)
            if (np.diff(indices) < 0).any() or (indices >= len(level_lists[0])).any():
                raise ValueError(
                    f"The chunks of the ordered Arrow column {format_value(name)} must agree on "
                    f"its levels; got {format_names(level_lists[0])} and "
                    f"{format_names(chunk_levels)}. Encode all chunks with one dictionary."
                )
    return pd.Categorical(array.to_pylist(), levels, ordered=array.type.ordered)
