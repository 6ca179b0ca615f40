"""Imports that are deferred until a package's attribute is first used."""

import ast
import importlib
import sys
from collections.abc import Callable
from typing import Any


def defer_imports(package_name: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return the `__getattr__` and `__dir__` of a package that imports under TYPE_CHECKING.

    The names are read from those import statements, so that they need no second list.
    """
    package: Any = sys.modules[package_name]
    statements = ast.parse(package.__loader__.get_source(package_name)).body
    (conditional,) = (statement for statement in statements if isinstance(statement, ast.If))
    module_names = {
        alias.name: statement.module
        for statement in conditional.body
        if isinstance(statement, ast.ImportFrom)
        for alias in statement.names
    }

    def import_attribute(name: str) -> Any:
        if name not in module_names:
            raise AttributeError(f"module {package_name!r} has no attribute {name!r}")
        module = importlib.import_module(f".{module_names[name] or name}", package_name)
        value = getattr(module, name) if module_names[name] else module
        setattr(package, name, value)
        return value

    def list_attributes() -> list[str]:
        return sorted({*vars(package), *module_names})

    return import_attribute, list_attributes
