"""A result's state as a stored record, and back. Nothing is estimated again."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import BitGenerator, Generator, RandomState, SeedSequence

from .._covariance.estimate import CovarianceEstimate
from .._data.labels import RowLabels
from .._data.observations import Observations
from .._data.table import InputTable
from .._models.estimator_input import EstimatorInput, RowlessInput
from .._models.gaussian.rules.cross_validation import CV
from .._models.gaussian.state import FitState
from .._models.joint.state import JointState
from .._models.state import ResultState
from .._models.temporal.state import TemporalState
from .._utils.diagnostic import StoredMessage, emit_diagnostics
from .._utils.text import format_value
from .archive import Members, encode_members, write_archive, write_atomically
from .disclosure import assess_disclosure, remove_row_labels
from .records import OmittedCorrelation, StoredJoint, StoredResult, StoredTemporal
from .small_integers import compress_matrix
from .values import ExternalPart

EXTERNAL_VALUES = ExternalPart("values")
EXTERNAL_ROW_LABELS = ExternalPart("row_labels")

_RANDOM_STATE_TYPES = (Generator, BitGenerator, RandomState, SeedSequence)


def save_result(
    state: ResultState | JointState | TemporalState,
    path: str | os.PathLike[str],
    *,
    include_rows: bool,
) -> None:
    """Write a result to a file."""
    if not isinstance(include_rows, bool | np.bool_):  # any text, even "no", would count as true
        raise TypeError(
            f"data must be {format_value(True)} or {format_value(False)}; got "
            f"{format_value(include_rows)}."
        )
    members = encode_result(state, include_rows=include_rows)
    write_atomically(path, partial(write_archive, members=members))


def encode_result(
    state: ResultState | JointState | TemporalState,
    *,
    include_rows: bool,
    has_external_table: bool = False,
) -> Members:
    """Encode a result with its rows, or with nothing that has a value for each row.

    With `has_external_table`, the reader must supply `EXTERNAL_VALUES` and `EXTERNAL_ROW_LABELS`.
    """
    stored: StoredResult | StoredJoint | StoredTemporal
    if isinstance(state, JointState):
        fits = [_to_stored(group, include_rows) for group in state.groups]
        stored = StoredJoint(state.labels, fits, state.estimate._replace(groups=[]))
        table = state.models[0].table
    elif isinstance(state, TemporalState):
        stored = _to_stored_temporal(state, include_rows)
        table = state.table
    else:
        stored = _to_stored(state, include_rows)
        table = state.table
    row_count = len(table.values) if table else 0
    if not include_rows:
        return encode_members(stored, partial(_prepare_without_rows, row_count))
    if table and has_external_table:
        return encode_members(stored, partial(_prepare_with_external_table, table))
    return encode_members(stored, partial(_prepare_with_rows, row_count, {}))


def restore_state(stored: Any, source_name: str) -> ResultState | JointState | TemporalState:
    """Rebuild the state that an archive held."""
    if isinstance(stored, StoredJoint):
        models = [_from_stored(fit).model for fit in stored.fits]
        estimate = stored.estimate._replace(groups=[fit.estimate for fit in stored.fits])
        return JointState(stored.labels, models, estimate)
    if isinstance(stored, StoredTemporal):
        return _from_stored_temporal(stored)
    if not isinstance(stored, StoredResult):
        raise ValueError(f"{source_name} does not hold a fit.")
    return _from_stored(stored)


def _to_stored(state: ResultState, include_rows: bool) -> StoredResult:
    estimator_input = state.estimator_input
    stored = StoredResult(
        names=state.names,
        options=estimator_input.options,
        covariance=estimator_input.covariance,
        estimate=state.estimate,
        table=state.table,
        diagnostics=state.diagnostics,
    )
    if not include_rows:
        reveals_row, diagnostics = assess_disclosure(state)
        emit_diagnostics(diagnostics)
        if reveals_row:
            stored = stored._replace(covariance=_omit_correlation(stored.covariance))
    if isinstance(stored.covariance.correlation, OmittedCorrelation):
        stored = stored._replace(leading_eigenvalues=estimator_input.leading_eigenvalues)
    if not estimator_input.is_from_rows:
        return stored
    if include_rows:
        observations = estimator_input.require_observations("Saving the data")
        return stored._replace(design=observations.design)
    return stored._replace(
        margins=estimator_input.margins,
        sampling_diagnostics=estimator_input.sampling_diagnostics,
        row_count=estimator_input.row_count,
    )


def _to_stored_temporal(state: TemporalState, include_rows: bool) -> StoredTemporal:
    networks: dict[str, Any] = {
        "contemporaneous": _to_stored(state.contemporaneous, include_rows),
        "between": state.between and _to_stored(state.between, include_rows),
    }
    stored = StoredTemporal(**vars(state) | networks)
    if include_rows:
        return stored
    # The subjects' labels and estimates describe individuals. One series is its own group.
    has_subjects = "subject" in state.model.settings.column_names
    return stored._replace(
        model=replace(state.model, rows=None),
        subjects=None if has_subjects else state.subjects,
        innovation_rows=state.innovation_rows[:0],
    )


def _from_stored_temporal(stored: StoredTemporal) -> TemporalState:
    networks: dict[str, Any] = {
        "contemporaneous": FitState(**vars(_from_stored(stored.contemporaneous))),
        "between": stored.between and FitState(**vars(_from_stored(stored.between))),
    }
    return TemporalState(**stored._asdict() | networks)


def _omit_correlation(covariance: CovarianceEstimate) -> CovarianceEstimate:
    omitted: Any = OmittedCorrelation(len(covariance.scale))
    return covariance._replace(correlation=omitted)


def _from_stored(stored: StoredResult) -> ResultState:
    covariance = stored.covariance
    if covariance.pairwise_size:  # equal counts are stored as one number
        p = len(stored.names)
        counts = np.broadcast_to(covariance.pairwise_size.counts, (p, p))
        covariance = covariance._replace(
            pairwise_size=covariance.pairwise_size._replace(counts=counts)
        )
    estimator_input: EstimatorInput
    if stored.margins:
        estimator_input = RowlessInput(
            covariance,
            stored.options,
            stored.margins,
            stored.sampling_diagnostics,
            stored.leading_eigenvalues,
            stored.row_count,
        )
    else:
        estimator_input = EstimatorInput(
            covariance,
            stored.options,
            _restore_observations(stored),
            leading_eigenvalues=stored.leading_eigenvalues,
        )
    return ResultState(
        stored.names, estimator_input, stored.table, stored.diagnostics, estimate=stored.estimate
    )


def _restore_observations(stored: StoredResult) -> Observations | None:
    if not (stored.design and stored.table):
        return None
    row_indices = stored.design.row_indices
    regressors = stored.table.coding.build_regressors(stored.table.covariates)
    return Observations(stored.table.values[row_indices], regressors[row_indices], stored.design)


def _prepare_part(part: Any) -> Any:
    """Remove random state, unused labels, and the repeats of a broadcast number."""
    if isinstance(part, _RANDOM_STATE_TYPES):  # a seed whose state can have advanced
        return None
    if isinstance(part, pd.MultiIndex):  # a subset keeps the labels of the rows that it excludes
        return part.remove_unused_levels()
    if isinstance(part, np.ndarray) and part.size > 1 and not any(part.strides):
        return part.flat[0].item()
    return part


def _prepare_with_rows(row_count: int, compressed_by_id: dict[int, Any], part: Any) -> Any:
    if isinstance(part, InputTable):  # the groups of a joint fit share one, which is stored once
        if id(part.values) not in compressed_by_id:
            compressed_by_id[id(part.values)] = compress_matrix(part.values)
        return part._replace(values=compressed_by_id[id(part.values)])
    if isinstance(part, CV):  # a splitter is code, so its splits are stored
        return replace(part, folds=part.get_explicit_splits(row_count) or part.folds)
    return _prepare_part(part)


def _prepare_with_external_table(table: InputTable, part: Any) -> Any:
    if part is table:
        return table._replace(values=EXTERNAL_VALUES)
    if isinstance(part, pd.Index) and part.is_(table.row_labels.labels):  # or a view of them
        return EXTERNAL_ROW_LABELS
    return _prepare_with_rows(len(table.values), {}, part)


def _prepare_without_rows(row_count: int, part: Any) -> Any:
    if isinstance(part, CV):
        splits = part.get_explicit_splits(row_count)
        return replace(part, folds=max(len(splits), 2) if splits else part.folds, groups=None)
    if isinstance(part, InputTable):
        no_labels = RowLabels(pd.RangeIndex(0), is_explicit=False)
        return part._replace(
            values=part.values[:0], covariates=pd.DataFrame(), row_labels=no_labels
        )
    if isinstance(part, StoredMessage):
        return replace(part, text=remove_row_labels(part.text))
    return _prepare_part(part)
