"""Errors and warnings that callers may want to catch or filter."""

import importlib
import sys
import warnings
from pathlib import Path
from types import ModuleType

_PACKAGE_DIRECTORY = str(Path(__file__).parents[1])


class EstimationError(ValueError):
    """The arguments are valid, but these observations give no estimate.

    A resample that raises it counts as failed. Other errors end the resampling.
    """


class NoSolutionError(EstimationError):
    """The objective is unbounded below, so no estimate exists."""


class TooLargeError(EstimationError):
    """The computation is past a size limit. Raised before anything large is allocated."""


class ConvergenceWarning(UserWarning):
    """An iteration stopped before it reached its tolerance."""


class DataWarning(UserWarning):
    """The data can be fitted, but the result is likely to mislead."""


def emit_warning(message: str, category: type[Warning]) -> None:
    """Issue a warning that points at the first caller outside the package."""
    frame = sys._getframe()
    stack_level = 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE_DIRECTORY):
        frame = frame.f_back
        stack_level += 1
    warnings.warn(message, category, stacklevel=stack_level)


def import_optional(module: str, remedy: str) -> ModuleType:
    """Import an optional dependency, or raise an ImportError that ends with `remedy`."""
    try:
        return importlib.import_module(module)
    except Exception as error:  # a broken R installation raises RuntimeError or a cffi error
        raise ImportError(f"{module} could not be loaded ({error}). {remedy}") from error
