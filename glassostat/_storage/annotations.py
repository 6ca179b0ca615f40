"""Test decoded values against type annotations."""

import datetime
import sys
from collections.abc import Callable, Hashable
from decimal import Decimal
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Protocol, Union, get_args, get_origin
from uuid import UUID

import pandas as pd

Predicate = Callable[[Any], bool]

_SCALAR_TYPES = frozenset(
    {NoneType, bool, int, float, str, bytes, Decimal, UUID}
    | {datetime.date, datetime.datetime, datetime.time}
    | {type(pd.NA), type(pd.NaT), pd.Timestamp, pd.Timedelta, pd.Period, pd.Interval}
)


@cache
def compile_predicate(annotation: Any) -> Predicate:
    """Return a function that tests whether a value has the type `annotation`.

    `Hashable` stands for a label: a scalar, or a tuple of labels. As in the public arguments, an
    `int` may be a float without a fraction, and a `bool` may be 0 or 1.
    """
    if annotation in _PREDICATES:
        return _PREDICATES[annotation]
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Literal:
        return lambda value: isinstance(value, str) and value in arguments
    if origin in (Union, UnionType):
        alternatives = [compile_predicate(argument) for argument in arguments]
        return lambda value: any(matches(value) for matches in alternatives)
    if origin is list or (origin is tuple and ... in arguments):
        matches_item = compile_predicate(arguments[0])
        return lambda value: type(value) is origin and all(map(matches_item, value))
    if origin is tuple:
        return _compile_tuple_predicate(arguments)
    if origin is dict:
        matches_item = _compile_tuple_predicate(arguments)
        return lambda value: type(value) is dict and all(map(matches_item, value.items()))
    if Protocol in annotation.__bases__:
        members = [name for name in dir(annotation) if not name.startswith("_")]
        return lambda value: all(hasattr(value, name) for name in members)
    return lambda value: isinstance(value, origin or annotation)


def _compile_tuple_predicate(item_annotations: tuple[Any, ...]) -> Predicate:
    predicates = [compile_predicate(annotation) for annotation in item_annotations]

    def matches_tuple(value: Any) -> bool:
        if type(value) is not tuple or len(value) != len(predicates):
            return False
        return all(matches(item) for matches, item in zip(predicates, value, strict=True))

    return matches_tuple


def _is_label(value: Any) -> bool:
    return type(value) in _SCALAR_TYPES or (type(value) is tuple and all(map(_is_label, value)))


def _is_real(value: Any) -> bool:
    return isinstance(value, float) or (type(value) is int and abs(value) <= sys.float_info.max)


_PREDICATES: dict[Any, Predicate] = {
    Any: lambda value: True,
    Hashable: _is_label,
    None: lambda value: value is None,
    bool: lambda value: isinstance(value, int | float) and value in (0, 1),
    int: lambda value: _is_real(value) and float(value).is_integer(),
    float: _is_real,
}
