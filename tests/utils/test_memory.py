"""Memory limits, and the error that a problem beyond them raises."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import glassostat as gs
from glassostat import GraphicalModel
from glassostat._utils import memory
from tests.helpers import start_python

GIB = 2**30


def limit_memory_to_20_megabytes(monkeypatch):
    monkeypatch.setattr(memory, "_MAX_UNCHECKED_BYTES", 0)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=2e7))


def parse_suggested_penalty(error_info):
    return float(str(error_info.value).split("A penalty of ")[1].split()[0])


def test_exceeding_memory_limit_raises_and_suggests_feasible_penalty(monkeypatch, rng):
    model = GraphicalModel(rng.standard_normal((40, 3000)))
    limit_memory_to_20_megabytes(monkeypatch)
    with pytest.raises(gs.TooLargeError, match=r"has 3,000 variables.* would fit") as error_info:
        model.fit(0.3)
    fit = model.fit(parse_suggested_penalty(error_info))
    assert fit.converged
    with pytest.raises(gs.TooLargeError, match=r"3,000 variables needs about .* limit"):
        fit.precision  # noqa: B018
    with pytest.raises(gs.TooLargeError, match="799 variables and edges"):
        gs.theory.constants(gs.simulate.chain(400, 0.2))


def test_memory_limit_applies_to_sparse_component_below_min_sparse_size(monkeypatch):
    model = GraphicalModel(gs.simulate.chain(1000, 0.6).sample(2000, seed=0))
    limit_memory_to_20_megabytes(monkeypatch)
    with pytest.raises(gs.TooLargeError, match=r"has 1,000 variables.* would fit") as error_info:
        model.fit(0.4)
    assert model.fit(parse_suggested_penalty(error_info)).converged


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_address_space_limit_is_respected():
    code = """
import resource

import numpy as np
import psutil

import glassostat as gs

model = gs.GraphicalModel(np.random.default_rng(0).standard_normal((20, 7000)))
model.fit(0.99)
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**30, -1))
try:
    model.fit(0.3)
except gs.TooLargeError:
    print("TooLargeError")
"""
    assert start_python(code).communicate()[0] == "TooLargeError\n"


def test_wide_data_with_missing_values_are_refused_before_any_matrix(monkeypatch, rng):
    rows = rng.standard_normal((50, 20_000))
    rows[0, 0] = np.nan
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1e9))
    with pytest.raises(gs.TooLargeError, match="20,000 variables' correlations"):
        GraphicalModel(rows)


@pytest.fixture
def mock_machine(tmp_path, monkeypatch):
    """A process of 1 GiB on a machine with 1 TiB available, and cgroup files in `tmp_path`."""
    process = SimpleNamespace(
        memory_info=lambda: SimpleNamespace(rss=GIB, vms=GIB), rlimit=lambda _: (-1, -1)
    )
    monkeypatch.setattr("psutil.Process", lambda: process)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1024 * GIB))
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "_CGROUP_MEMBERSHIP_FILE", tmp_path / "membership")
    for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE"):
        monkeypatch.delenv(f"SLURM_{name}", raising=False)


@pytest.mark.usefixtures("mock_machine")
@pytest.mark.parametrize(
    ("controller", "limit_file", "usage_file", "key_prefix"),
    [
        ("", "memory.max", "memory.current", ""),
        ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    ],
)
def test_cgroup_limit_excludes_page_cache_and_allows_absent_files(
    tmp_path, controller, limit_file, usage_file, key_prefix
):
    directory = tmp_path / controller / "job"
    (directory / "step").mkdir(parents=True)
    (directory / "step" / "memory.max").write_text("max\n")
    (tmp_path / "membership").write_text(f"3:cpu:/other\n0:{controller}:/job/step\n")
    (directory / limit_file).write_text(f"{8 * GIB}\n")
    assert memory.get_memory_limit() == 0.8 * 7 * GIB
    (directory / usage_file).write_text(f"{7 * GIB}\n")
    assert memory.get_memory_limit() == 0.8 * GIB
    (directory / "memory.stat").write_text(
        f"shmem 5\n{key_prefix}active_file {4 * GIB}\n{key_prefix}inactive_file {GIB}\n"
    )
    assert memory.get_memory_limit() == 0.8 * 6 * GIB


@pytest.mark.usefixtures("mock_machine")
@pytest.mark.parametrize(
    ("variables", "expected_gib"),
    [
        *(({"MEM_PER_NODE": size}, 15) for size in ("16384", "16G", "16gb", "16384M", "16777216K")),
        ({"MEM_PER_NODE": "0.5T"}, 511),
        ({"MEM_PER_NODE": "1"}, 0),
        *(({"MEM_PER_NODE": size}, 1024) for size in ("0", "0G", "", "unlimited")),
        ({"MEM_PER_CPU": "2G", "CPUS_ON_NODE": "4"}, 7),
        ({"MEM_PER_CPU": "2G", "CPUS_ON_NODE": ""}, 1),
    ],
)
def test_slurm_limit_is_parsed_with_units(monkeypatch, variables, expected_gib):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert memory.get_memory_limit() == 0.8 * expected_gib * GIB
