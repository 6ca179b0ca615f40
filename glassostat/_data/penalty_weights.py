"""Read and validate penalty weights: a matrix, a dict of pairs, an edge table or a graph."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from .._linalg.penalty_weights import WeightMatrix
from .._linalg.sparse_factor import MIN_SPARSE_SIZE
from .._utils.memory import require_memory
from .._utils.text import format_names, format_value
from .columns import is_number
from .frames import as_frame, has_column_labels, has_default_labels
from .matrices import align_square_frame, describe_entry

_WEIGHT_SYMMETRY_TOL = 1e-6  # on the relative difference between the weights of (i, j) and (j, i)
# The signed edge attributes of a fit's graph, whose absolute value is its `weight` attribute.
_FITTED_EDGE_ATTRIBUTES = ("partial_correlation", "coefficient")


class _WeightEntries(NamedTuple):
    """The penalty weights at (i, j) and at (j, i), as arrays that broadcast together."""

    i: np.ndarray
    j: np.ndarray
    weights: np.ndarray
    transposed_weights: np.ndarray


def read_penalty_weights(
    weights: Any, names: pd.Index, penalize_diagonal: bool
) -> WeightMatrix | None:
    """Return a symmetric weight matrix, in which unspecified weights are 1.

    Pairs of many variables give a sparse matrix of weight − 1.
    """
    if weights is None:
        return None
    p = len(names)
    is_labelled = has_column_labels(weights)
    if not isinstance(weights, pd.DataFrame) and hasattr(weights, "is_multigraph"):
        weights = _read_graph(weights)
    elif is_labelled and not isinstance(weights, Mapping):
        weights = as_frame(weights)
        if _is_edge_table(weights, names):
            weights = _read_edge_table(weights)
    if isinstance(weights, Mapping) and p >= MIN_SPARSE_SIZE:
        return _build_sparse_weights(weights, names, penalize_diagonal)

    require_memory(32 * p * p, f"penalty_weights for {p:,} variables", "Use fewer columns.")
    if isinstance(weights, Mapping):
        entries = _read_pair_weights(weights, names)
        matrix = np.ones((p, p))
        matrix[entries.i, entries.j] = entries.weights
    else:
        matrix = _read_weight_matrix(as_frame(weights), is_labelled, names)
    if not penalize_diagonal:
        np.fill_diagonal(matrix, 1)
    i, j = np.indices((p, p), sparse=True)
    _validate_weights(_WeightEntries(i, j, matrix, matrix.T), names)
    return (matrix + matrix.T) / 2


def _read_weight_matrix(frame: pd.DataFrame, is_labelled: bool, names: pd.Index) -> np.ndarray:
    """Match by label, unless the matrix has only default labels that name no variable."""
    frame = align_square_frame(frame, "penalty_weights")
    if is_labelled and (frame.columns.isin(names).any() or not has_default_labels(frame.columns)):
        _require_known_names(frame.columns, names)
        frame = frame.reindex(index=names, columns=names, fill_value=1.0)
    p = len(names)
    if frame.shape != (p, p):
        raise ValueError(f"penalty_weights must be {p}×{p}; got shape {frame.shape}.")
    return np.array(frame.to_numpy(dtype=float, na_value=np.nan), order="C")


def _is_edge_table(frame: pd.DataFrame, names: pd.Index) -> bool:
    """Distinguish an edge table from a matrix whose variables include "source" and "target"."""
    if "source" not in frame or "target" not in frame:
        return False
    is_matrix = frame.shape[0] == frame.shape[1] and frame.columns.isin(names).all()
    return not (is_matrix and all(map(is_number, frame["source"])))


def _read_edge_table(frame: pd.DataFrame) -> dict[tuple[Any, Any], float]:
    weights = frame.get("weight", [None] * len(frame))
    return _collect_edge_weights(zip(frame["source"], frame["target"], weights, strict=True))


def _read_graph(graph: Any) -> dict[tuple[Any, Any], float]:
    """Read the `weight` attribute of each edge of a networkx graph."""
    edge_attributes = [attributes for _, _, attributes in graph.edges(data=True)]
    for attribute_name in _FITTED_EDGE_ATTRIBUTES:
        if edge_attributes and all(
            attributes.get("weight") == abs(attributes.get(attribute_name, np.nan))
            for attributes in edge_attributes
        ):
            raise ValueError(
                "penalty_weights is the graph of a fit, whose weights are edge strengths and not "
                'penalty weights. Set them first, as in nx.set_edge_attributes(graph, 0, "weight").'
            )
    return _collect_edge_weights(graph.edges(data="weight"))


def _collect_edge_weights(edges: Iterable[tuple[Any, Any, Any]]) -> dict[tuple[Any, Any], float]:
    """Map each (source, target) to its weight, which must be given and have only one value."""
    weight_by_pair: dict[tuple[Any, Any], float] = {}
    for source, target, weight in edges:
        if not is_number(weight):
            raise ValueError(
                'Each edge of penalty_weights must have a numeric "weight", such as 0 to leave it '
                f"unpenalised or {format_value(np.inf)} to forbid it; the edge "
                f"({format_names([source, target])}) has {format_value(weight)}."
            )
        previous_weight = weight_by_pair.get((source, target))
        if previous_weight is not None and previous_weight != weight:
            raise ValueError(
                "penalty_weights must have one weight for each edge; the edge "
                f"({format_names([source, target])}) has {format_names([previous_weight, weight])}."
            )
        weight_by_pair[source, target] = weight
    return weight_by_pair


def _require_known_names(requested_names: Iterable[Any], names: pd.Index) -> None:
    unknown_names = [name for name in requested_names if name not in names]
    if unknown_names:
        raise ValueError(
            f"penalty_weights must name variables of the model; got {format_names(unknown_names)}."
        )


def _validate_weights(entries: _WeightEntries, names: pd.Index) -> None:
    """Raise ValueError unless the weights are nonnegative, symmetric and finite on the diagonal."""

    def reject_entries(
        is_invalid: np.ndarray, constraint: str, show_transposed: bool = False
    ) -> None:
        if not is_invalid.any():
            return
        i, j, weight, transposed_weight = (
            field[is_invalid][0] for field in np.broadcast_arrays(*entries)
        )
        details = describe_entry(names, i, j, weight)
        if show_transposed:
            details += f", but {describe_entry(names, j, i, transposed_weight)}"
        raise ValueError(f"penalty_weights must be {constraint}; {details}.")

    weights = entries.weights
    reject_entries(~(weights >= 0), "at least 0")
    is_symmetric = np.isclose(weights, entries.transposed_weights, _WEIGHT_SYMMETRY_TOL, atol=0)
    reject_entries(~is_symmetric, "symmetric", show_transposed=True)
    reject_entries(np.isinf(weights) & (entries.i == entries.j), "finite on the diagonal")


def _read_pair_weights(weights: Mapping, names: pd.Index) -> _WeightEntries:
    """Convert a mapping from pairs of names to weights into the entries of both triangles."""
    for pair in weights:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise TypeError(
                "The keys of penalty_weights must be pairs of variable names; "
                f"got {format_value(pair)}."
            )
        _require_known_names(pair, names)
    weight_by_pair = {pair[::-1]: weight for pair, weight in weights.items()} | dict(weights)
    index_pairs = [list(map(names.get_loc, pair)) for pair in weight_by_pair]
    i, j = np.array(index_pairs, int).reshape(-1, 2).T
    return _WeightEntries(
        i=i,
        j=j,
        weights=np.array(list(weight_by_pair.values()), float),
        transposed_weights=np.array([weight_by_pair[pair[::-1]] for pair in weight_by_pair], float),
    )


def _build_sparse_weights(weights: Mapping, names: pd.Index, penalize_diagonal: bool) -> csr_array:
    """Return weight − 1 as a sparse matrix, so that pairs with the default weight are omitted."""
    entries = _read_pair_weights(weights, names)
    is_penalized = penalize_diagonal | (entries.i != entries.j)
    entries = _WeightEntries(*(field[is_penalized] for field in entries))
    _validate_weights(entries, names)
    offsets = (entries.weights + entries.transposed_weights) / 2 - 1
    p = len(names)
    return csr_array((offsets, (entries.i, entries.j)), shape=(p, p))
