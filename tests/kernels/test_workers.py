"""Compilation in worker processes and ahead of use, and the manifest that both read."""

import json
import shutil
import time
from pathlib import Path

import numba
import psutil
import pytest

import glassostat as gs
from glassostat._kernels.compiler.manifest import MANIFEST_PATH
from tests.helpers import start_python
from tests.kernels.workloads import record_manifest

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="needs compilation")

KERNEL_NAMES = ("first", "second", "third", "fourth")
KERNEL_SOURCE = """
@compile_kernel
def {name}(value):
    return value + 1
"""
PREAMBLE = """
import os, time, psutil
import glassostat as gs
from glassostat._kernels.small import first, second, third, fourth

def count_compilations():
    kernels = (first, second, third, fourth)
    assert [kernel(1.0) for kernel in kernels] == [2.0] * 4
    return sum(kernel.stats.cache_misses.total() for kernel in kernels)
"""


@pytest.fixture(scope="module")
def package_root(tmp_path_factory):
    """The directory of a copy of the package, whose manifest lists only four small kernels."""
    root = tmp_path_factory.mktemp("package")
    ignore_caches = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(gs.__file__).parent, root / "glassostat", ignore=ignore_caches)
    sources = [KERNEL_SOURCE.format(name=name) for name in KERNEL_NAMES]
    (package / "_kernels/small.py").write_text("from . import compile_kernel\n" + "".join(sources))
    names = (*KERNEL_NAMES, "removed_kernel")
    lines = [json.dumps(["default", f"small.{name}", "float64"]) for name in names]
    (package / "_kernels/compiler" / MANIFEST_PATH.name).write_text("\n".join(lines))
    return root


@pytest.fixture
def start_script(package_root, tmp_path):
    def start_process(code, **environment):
        defaults = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_NUM_THREADS": "2"}
        return start_python(PREAMBLE + code, cwd=package_root, **defaults | environment)

    return start_process


def test_worker_compiles_the_later_kernels_and_exits(start_script):
    process = start_script("""
first(1.0)
deadline = time.monotonic() + 60
while psutil.Process().children() and time.monotonic() < deadline:
    time.sleep(0.05)
print(len(psutil.Process().children()), count_compilations())
""")
    assert process.communicate()[0].split() == ["0", "1"]


@pytest.mark.parametrize("exit_code", ["", "os._exit(0)"])
def test_worker_ends_with_its_parent(start_script, tmp_path, exit_code):
    process = start_script(f"""
from glassostat._kernels.compiler import workers
print(workers._start_workers("default")[0].pid, flush=True)
{exit_code}
""")
    worker_pid = int(process.communicate()[0])
    deadline = time.monotonic() + 60
    while is_running(worker_pid):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert not list(tmp_path.rglob("*.nbc"))


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_simultaneous_processes_compile_each_kernel_once(start_script):
    code = "print(count_compilations(), len(psutil.Process().children()))"
    processes = [start_script(code, NUMBA_NUM_THREADS="1") for _ in range(2)]
    outputs = [process.communicate()[0].split() for process in processes]
    assert sum(int(compilation_count) for compilation_count, _ in outputs) == len(KERNEL_NAMES)
    assert [worker_count for _, worker_count in outputs] == ["0", "0"]


def test_nothing_is_compiled_after_compile_kernels(start_script, tmp_path):
    code = "print(len(psutil.Process().children()) if gs.compile_kernels().is_dir() else None)"
    assert start_script(code).communicate()[0].split() == ["0"]
    assert start_script("print(count_compilations())").communicate()[0].split() == ["0"]


def test_compile_kernels_requires_a_writable_directory(monkeypatch):
    monkeypatch.setattr("glassostat._kernels.compiler.cache.KernelCache.is_writable", False)
    with pytest.raises(OSError, match="NUMBA_CACHE_DIR"):
        gs.compile_kernels()


def test_manifest_is_current():
    recorded_lines = set(record_manifest())
    expected_lines = set(MANIFEST_PATH.read_text(encoding="utf-8").splitlines())
    assert recorded_lines == expected_lines, "Run `python -m tests.kernels.workloads`."
