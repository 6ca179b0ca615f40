"""Validate decoded records: first the types of their fields, and then their invariants."""

from collections.abc import Hashable
from functools import cache
from typing import Any, get_type_hints

import numpy as np

from .._covariance.estimate import CovarianceEstimate, PairwiseSampleSize
from .._data.covariates import CovariateCoding
from .._linalg.correlation import Correlation
from .._models.base import Estimate
from .._models.gaussian.estimates import RuleScores
from .._models.gaussian.rules.base import Rule
from .._models.gaussian.rules.cross_validation import CV
from .._models.gaussian.rules.ebic import EBIC
from .._models.gaussian.rules.stars import StARS
from .._resampling.bootstrap import Bootstrap
from . import temporal_invariants  # noqa: F401 (registers its rules)
from .annotations import Predicate, compile_predicate
from .checks import require
from .invariants import Dimensions, validate_invariants
from .records import OmittedCorrelation, StoredJoint, StoredResult, StoredTemporal
from .schema import SCHEMA_BY_CLASS

# The fields whose stored type differs from their annotation.
_STORED_TYPES: dict[tuple[type, str], Any] = {
    (StoredResult, "estimate"): Estimate,
    (StoredJoint, "labels"): list[Hashable],
    (CovariateCoding, "names"): list[Hashable],
    (CovarianceEstimate, "correlation"): Correlation | OmittedCorrelation,
    (PairwiseSampleSize, "counts"): np.ndarray | float,  # equal counts are one number
    (RuleScores, "rule"): Rule,
    (CV, "folds"): int | list[tuple[np.ndarray, np.ndarray | int]],
    (CV, "groups"): np.ndarray | None,
    (CV, "seed"): Any,  # NumPy validates a seed when it is used
    (StARS, "seed"): Any,
    (CV, "n_jobs"): int | bool | None,
    (StARS, "n_jobs"): int | bool | None,
    (EBIC, "refit"): Hashable,  # only its truth value is used
}


def validate_content(content: Any) -> None:
    """Raise an error unless the content of an archive is a consistent result."""
    require(
        isinstance(content, StoredResult | StoredJoint | StoredTemporal | Bootstrap),
        "the content must be a result",
    )
    root = content.fits[0] if isinstance(content, StoredJoint) else content
    _validate_field_types(root)
    validate_record(content, Dimensions.from_root(root))


def validate_record(value: Any, dimensions: Dimensions) -> None:
    """Validate the records in `value`. A record's invariants can rely on those of its fields."""
    if type(value) in (list, tuple):
        for item in value:
            validate_record(item, dimensions)
    elif type(value) in SCHEMA_BY_CLASS:
        _validate_field_types(value)
        for attribute in SCHEMA_BY_CLASS[type(value)].attributes.values():
            field = getattr(value, attribute)
            if isinstance(value, StoredTemporal) and isinstance(field, StoredResult):
                validate_content(field)  # it has its own rows, and so its own dimensions
            else:
                validate_record(field, dimensions)
        validate_invariants(value, dimensions)


def _validate_field_types(record: Any) -> None:
    record_class: type = type(record)
    for attribute, matches in _compile_field_predicates(record_class).items():
        value = getattr(record, attribute)
        if not matches(value):
            raise TypeError(
                f"{record_class.__name__}.{attribute} must not be this {type(value).__name__}."
            )


@cache
def _compile_field_predicates(record_class: type) -> dict[str, Predicate]:
    annotations = get_type_hints(record_class)
    return {
        attribute: compile_predicate(
            _STORED_TYPES.get((record_class, attribute), annotations[attribute])
        )
        for attribute in SCHEMA_BY_CLASS[record_class].attributes.values()
    }
