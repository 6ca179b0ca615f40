"""The `state` of an R result: an archive's members as raw vectors, without the ZIP container.

A fit of a numeric table does not send its rows back. Its state has `table`, in which R puts the
serialised table that it sent. Unlike R's own table, nothing can change those bytes in place.
"""

import json
from io import BytesIO
from typing import Any

import pandas as pd

from .._data.columns import to_float_array
from .._data.table import InputTable
from .._storage.archive import Members, decode_document, read_archive, report_damage
from .._storage.npy import encode_npy, read_npy
from .._storage.results import EXTERNAL_ROW_LABELS, EXTERNAL_VALUES
from .arguments import number_rows_from_one
from .conversion import to_python
from .r_serialization import deserialize_vector

_SOURCE_NAME = "This result's state"


def convert_members(members: Members) -> dict[str, Any]:
    """Return the state that holds `members`."""
    arrays = {name: b"".join(encode_npy(array)) for name, array in members.arrays.items()}
    return {"document": members.document, "arrays": arrays}


def is_plain_copy(table: InputTable | None, frame: pd.DataFrame | None) -> bool:
    """Return whether `table` has every column of `frame`, in order and without any coding."""
    if table is None or frame is None:
        return False
    has_coding = table.levels or table.binary_levels or table.duration_names
    return not has_coding and table.names.equals(frame.columns)


def read_state(state: bytes | dict[str, Any]) -> Any:
    """Return the validated content of a state. Those of version 0.4.0 and earlier are archives."""
    if isinstance(state, bytes):
        return read_archive(BytesIO(state), _SOURCE_NAME)
    with report_damage(_SOURCE_NAME):
        parts = [state["document"], state.get("table", b""), *state["arrays"].values()]
        byte_count = sum(map(len, parts))
        members: dict[str, Any] = {
            name: read_npy(BytesIO(data), len(data), byte_count)
            for name, data in state["arrays"].items()
        }
        if "table" in state:
            frame = number_rows_from_one(to_python(deserialize_vector(state["table"])))
            members[EXTERNAL_VALUES.name] = to_float_array(frame)
            members[EXTERNAL_ROW_LABELS.name] = frame.index
        return decode_document(json.loads(state["document"]), members, byte_count)
