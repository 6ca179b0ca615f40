import importlib.util
import os
import shutil
import subprocess
import sys
from functools import cache

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import settings

import glassostat as gs
from glassostat._utils import parallel
from scenarios.rscript import run_r
from tests.helpers import REPOSITORY_ROOT

R_PACKAGE_DEPENDENCIES = {"codetools", "generics", "igraph", "qgraph", "reticulate"}

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
# A worker process would not see a test's patches, and pytest-xdist already uses every core.
parallel.count_usable_cores = lambda: 1


@cache
def find_installed_r_dependencies():
    """Return "R", the names of its packages, and "rpy2", as far as they are installed."""
    if not shutil.which("Rscript"):
        return set()
    installed = {"R", *run_r("unname(rownames(installed.packages()))")}
    if importlib.util.find_spec("rpy2"):
        installed.add("rpy2")
    return installed


def pytest_runtest_setup(item):
    marks = list(item.iter_markers("r"))
    if not marks:
        return
    required = {"R"}.union(*(mark.args for mark in marks))
    if "run_with_r_package" in item.fixturenames:
        required |= R_PACKAGE_DEPENDENCIES
    missing = required - find_installed_r_dependencies()
    if missing:
        reason = f"not installed: {', '.join(sorted(missing))}"
        if os.environ.get("REQUIRE_R"):
            pytest.fail(reason)
        pytest.skip(reason)


@pytest.fixture(scope="session")
def run_with_r_package(tmp_path_factory):
    """A `run_r` that first loads the R package, configured to use this Python."""
    library = str(tmp_path_factory.mktemp("r"))
    source = REPOSITORY_ROOT / "r_bridge"
    options = ["--no-docs", "--no-byte-compile", "--no-test-load"]
    subprocess.run(["R", "CMD", "INSTALL", *options, "-l", library, source], check=True)
    setup = "Sys.setenv(RETICULATE_PYTHON = python)\nlibrary(glassostat, lib.loc = library)\n"

    def run_code(code, **variables):
        return run_r(setup + code, python=sys.executable, library=library, **variables)

    return run_code


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def data():
    """400 rows from the chain a - b - ... - h."""
    return gs.simulate.chain(8, 0.5).sample(400, seed=0).set_axis(list("abcdefgh"), axis=1)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")
