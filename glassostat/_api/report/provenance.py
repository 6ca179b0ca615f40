"""Whether an analysis belongs to the fit whose report it is passed to."""

from __future__ import annotations

import hashlib
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._diagnostics.derived_rows import DerivedRows
from ..._models.joint.state import JointState
from ..._models.temporal.state import TemporalState
from ..._network.network import Network

_MAX_SAMPLED_ROW_COUNT = 32  # of each group
_MIN_SHARED_FRACTION = 0.5  # of a group's rows; the caller may have removed some before the fit


class Provenance(NamedTuple):
    """The origin of an analysis, as values that JSON can hold.

    An analysis of one fit has that fit's `network_digests`. A comparison makes its own fits, so
    it has `row_checksums` instead: those of a sample of each group's rows.
    """

    variables: list[str]
    network_digests: list[str] | None = None
    row_checksums: list[list[int]] | None = None

    @classmethod
    def from_networks(cls, names: pd.Index, networks: Iterable[Network]) -> Provenance:
        """Identify the fit that has these networks."""
        return cls(_list_variables(names), network_digests=list(map(_compute_digest, networks)))

    @classmethod
    def from_groups(cls, states: Sequence[Any]) -> Provenance:
        """Identify the rows of the groups' fits."""
        names = states[0].names
        row_checksums = [
            list(_iter_checksums(rows[:: math.ceil(len(rows) / _MAX_SAMPLED_ROW_COUNT)], names))
            for rows in map(_get_fitted_rows, states)
        ]
        return cls(_list_variables(names), row_checksums=row_checksums)

    def describe_mismatch(self, state: Any, networks: list[Network]) -> str | None:
        """Return what differs from the fit with this state and these networks, if anything."""
        if self.variables != _list_variables(state.names):
            return "other variables"
        if self.network_digests not in (None, list(map(_compute_digest, networks))):
            return "another network"
        rows = _get_table_rows(state)
        if self.row_checksums and rows is not None:
            # The fit may be of all groups, or of only one.
            checksums = list(_iter_checksums(rows, state.names))
            shared_fractions = [np.isin(group, checksums).mean() for group in self.row_checksums]
            if max(shared_fractions) < _MIN_SHARED_FRACTION:
                return "other rows"
        return None


def _list_variables(names: pd.Index) -> list[str]:
    return sorted(map(str, names))


def _compute_digest(network: Network) -> str:
    """Return a hash of a network's edges and rounded weights."""
    content = network.keys.astype("<i8").tobytes() + network.weights.round(6).tobytes()
    return hashlib.sha256(content).hexdigest()


def _iter_checksums(rows: np.ndarray, names: pd.Index) -> Iterator[int]:
    """Yield each row's checksum, which depends neither on the column order nor on a NaN's bits."""
    column_order = np.argsort(list(map(str, names)))
    for row in rows:
        yield zlib.crc32(np.fmin(row[column_order], np.inf).astype("<f8").tobytes())


def _get_fitted_rows(state: Any) -> np.ndarray:
    if isinstance(state, TemporalState):
        return state.table.values[state.model.require_rows("The report").row_indices]
    return state.estimator_input.require_observations("The report").values


def _get_table_rows(state: Any) -> np.ndarray | None:
    """Return the caller's rows, or None if the fit does not have them."""
    model = state.models[0] if isinstance(state, JointState) else state
    is_derived = any(isinstance(diagnostic, DerivedRows) for diagnostic in model.diagnostics)
    if is_derived or model.table is None or not len(model.table.values):
        return None
    return model.table.values
