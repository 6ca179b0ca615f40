"""An R interpreter embedded in this process through rpy2."""

import os
from types import ModuleType
from typing import Any

from .errors import import_optional

_INSTALL_INSTRUCTIONS = (
    'This feature requires R and rpy2: install R, then run pip install ".[r]" in the glassostat '
    "source directory. With R 4.6 or later, run pip install --upgrade rpy2 rpy2-rinterface instead."
)


def import_robjects() -> ModuleType:
    """Import rpy2.robjects, which starts R, or raise ImportError with installation instructions."""
    original_library_path = os.environ.get("LD_LIBRARY_PATH")
    robjects = import_optional("rpy2.robjects", _INSTALL_INSTRUCTIONS)
    # rpy2 sets LD_LIBRARY_PATH for R, which makes worker processes load the wrong libpython.
    if original_library_path is None:
        os.environ.pop("LD_LIBRARY_PATH", None)
    else:
        os.environ["LD_LIBRARY_PATH"] = original_library_path
    return robjects


def call_r(function_source: str, *arguments: Any) -> Any:
    """Evaluate `function_source` in R, and call the resulting function."""
    robjects = import_robjects()
    # rpy2's conversion rules are per thread, and the user may have changed them.
    with robjects.default_converter.context():
        return robjects.r(function_source)(*arguments)
