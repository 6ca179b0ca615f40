"""The package imports each public name when it is first used."""

import glassostat as gs
from tests.helpers import start_python


def test_import_loads_no_numerical_library():
    code = "import sys, glassostat; print({'numba', 'pandas', 'scipy'} & set(sys.modules))"
    assert start_python(code).communicate()[0].strip() == "set()"


def test_public_names_are_listed_and_importable():
    assert set(gs.__all__) <= set(dir(gs))
    assert [getattr(gs, name).__name__.rpartition(".")[2] for name in gs.__all__] == gs.__all__
    assert not hasattr(gs, "no_such_name")
