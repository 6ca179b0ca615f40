"""Values as JSON. A value that JSON lacks is an object with its `type` and its contents."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd

from .annotations import compile_predicate
from .checks import require
from .codecs import CODECS, Codec
from .npy import DTYPE_KINDS
from .schema import SCHEMA_BY_CLASS, SCHEMA_BY_TAG

_MAX_DEPTH = 128  # a result has about 10 levels, and one more for each chained refit
# Each element of a stored index or table takes at least one byte, and is counted up to four times:
# as a code, and as an element of a categorical, an index and a table.
_MAX_ELEMENTS_PER_BYTE = 8
# A range takes a few bytes. As a MultiIndex's level or as categories, most of it can be unused.
_RANGE_ELEMENT_ALLOWANCE = 2**25
_JSON_TYPES = frozenset({NoneType, bool, int, str})
_CONTAINER_TYPES = (np.ndarray, pd.Index, pd.Categorical)


@dataclass(frozen=True)
class ExternalPart:
    """Stands for an array or an index that is not stored. The reader supplies it under `name`."""

    name: str


def encode_value(root: Any, prepare: Callable[[Any], Any]) -> tuple[Any, dict[str, np.ndarray]]:
    """Return a value's JSON form and the arrays that it names, applying `prepare` to each part."""
    arrays: dict[str, np.ndarray] = {}
    name_by_id: dict[int, str] = {}

    def register_array(array: np.ndarray) -> str:
        name = name_by_id.setdefault(id(array), f"{len(arrays)}.npy")
        arrays[name] = array
        return name

    def encode_part(value: Any) -> Any:
        if type(value) in _JSON_TYPES:
            return value
        value = prepare(_convert_numpy_scalar(value) if isinstance(value, np.generic) else value)
        schema = SCHEMA_BY_CLASS.get(type(value))
        if schema:
            node = {"type": schema.tag}
            for key, attribute in schema.attributes.items():
                node[key] = encode_part(getattr(value, attribute))
            return node
        if isinstance(value, np.ndarray) and value.dtype.kind in DTYPE_KINDS:
            return {"type": "array", "file": register_array(value)}
        if isinstance(value, ExternalPart):
            return {"type": "array", "file": value.name}
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, numbers.Real) and math.isfinite(value):
            return float(value)
        if isinstance(value, list):
            return [item if type(item) is str else encode_part(item) for item in value]
        value_type: type = type(value)
        for tag, codec in _list_codecs(value_type):
            if codec.accepts(value):
                return {"type": tag, "parts": [encode_part(part) for part in codec.split(value)]}
        raise TypeError(f"{value!r} is a {type(value).__name__}, which cannot be saved. Use text.")

    return encode_part(root), arrays


@cache
def _list_codecs(value_type: type) -> list[tuple[str, Codec]]:
    return [item for item in CODECS.items() if issubclass(value_type, item[1].value_class)]


def _convert_numpy_scalar(value: np.generic) -> Any:
    """Return the Python scalar. For nanoseconds, item() would return an integer."""
    if isinstance(value, np.datetime64):
        return pd.Timestamp(value)
    return pd.Timedelta(value) if isinstance(value, np.timedelta64) else value.item()


class ValueDecoder:
    """Rebuilds values from their JSON form, in memory proportional to the archive's `byte_count`.

    A node can name an array many times, or declare a long range. So the elements of all indexes
    and tables are counted against one budget, before pandas copies them.
    """

    def __init__(self, arrays: dict[str, np.ndarray], byte_count: int) -> None:
        self._arrays = arrays
        self._element_budget = _MAX_ELEMENTS_PER_BYTE * byte_count + _RANGE_ELEMENT_ALLOWANCE
        self._container_by_node: dict[str, Any] = {}

    def decode_node(self, node: Any, depth: int = 0) -> Any:
        """Return the value of a node. The records in it are not yet validated."""
        if not isinstance(node, list | dict):
            return node
        require(depth < _MAX_DEPTH, f"values must be nested less than {_MAX_DEPTH} levels deep")
        if isinstance(node, list):
            return [
                item if type(item) is str else self.decode_node(item, depth + 1) for item in node
            ]
        tag = node["type"]
        if tag == "array":
            return self._arrays[node["file"]]
        if tag in CODECS:
            return self._decode_general_value(node, CODECS[tag], depth)
        schema = SCHEMA_BY_TAG[tag]
        attributes = {
            schema.attributes[key]: self.decode_node(child, depth + 1)
            for key, child in node.items()
            if key != "type"
        }
        return schema.record_class(**attributes)

    def _decode_general_value(self, node: dict[str, Any], codec: Codec, depth: int) -> Any:
        if not codec.is_container:
            return codec.build(*self._decode_parts(node, codec, depth))
        key = repr(node)  # the groups of a joint fit repeat the same labels, which count once
        if key not in self._container_by_node:
            parts = self._decode_parts(node, codec, depth)
            self._charge_elements(parts)
            container = codec.build(*parts)
            self._charge_elements(container)
            self._container_by_node[key] = container
        return self._container_by_node[key]

    def _decode_parts(self, node: dict[str, Any], codec: Codec, depth: int) -> list[Any]:
        parts = self.decode_node(node["parts"], depth)
        is_valid = type(parts) is list and compile_predicate(codec.part_types)(tuple(parts))
        require(is_valid, f"the parts of a {node['type']} must have the types of its codec")
        return parts

    def _charge_elements(self, value: Any) -> None:
        if isinstance(value, list):
            for item in value:
                if type(item) is not str:
                    self._charge_elements(item)
        elif isinstance(value, _CONTAINER_TYPES):
            self._element_budget -= math.prod(value.shape)
            require(self._element_budget >= 0, "indexes and tables must fit in the file's size")
