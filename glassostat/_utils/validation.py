"""Validation of scalar arguments. `name` is the parameter's name, for the error message."""

import math
import numbers
from collections.abc import Collection
from typing import Any

from .text import format_value

_REAL_TYPES = (float, int, numbers.Real)  # the test of an abstract class is slow, so it is last


def require_number(
    name: str,
    value: Any,
    *,
    at_least: float = -math.inf,
    above: float = -math.inf,
    below: float = math.inf,
) -> float:
    """Return `value` as a float, or raise an error unless it is a finite number within bounds."""
    if isinstance(value, bool) or not isinstance(value, _REAL_TYPES):
        raise TypeError(f"{name} must be a number; got {format_value(value)}.")
    number = float(value)
    if not (number >= at_least and above < number < below):
        bounds = {"at least": at_least, "greater than": above, "less than": below}
        constraints = "".join(
            f" and {relation} {bound:g}"
            for relation, bound in bounds.items()
            if math.isfinite(bound)
        )
        raise ValueError(f"{name} must be finite{constraints}; got {format_value(value)}.")
    return number


def require_count(name: str, value: Any, *, at_least: int = 1) -> int:
    """Return `value` as an int, or raise an error unless it is an integer ≥ `at_least`."""
    if not require_number(name, value, at_least=at_least).is_integer():
        raise ValueError(f"{name} must be an integer; got {format_value(value)}.")
    return int(value)


def require_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Raise ValueError unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(
            f"{name} must be one of {format_value(list(choices))}; got {format_value(value)}."
        )
