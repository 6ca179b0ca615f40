"""The kernels' pipeline gives the results of numba's own, and counts references correctly."""

import sys

import numba
import numpy as np
import pytest

from glassostat._kernels import compile_inline_allocating, compile_kernel
from tests.helpers import start_python

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="needs compilation")


@pytest.fixture(autouse=True)
def use_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def test_primitives_match_numba():
    def apply_primitives(matrix, index, value):
        result = np.zeros((2, 4), np.float32)
        result[0, 0] = min(value, 1, 2.5)
        result[0, 1] = max(1, value)
        result[0, index] = int(matrix[index, index] / -2)
        result[-1, 0] = matrix[np.uint32(1), index]
        result[1, 1] = matrix.T[0, index]
        result[1, 2] = np.empty(3 - index).size
        return result, int(np.uint32(3)) - 4, max(np.uint32(1), index)

    expected_function = numba.njit(apply_primitives)
    kernel = compile_kernel(apply_primitives)
    matrix = np.arange(12.0).reshape(3, 4)
    for index, value in [(-1, np.nan), (2, -3.0), (-2, 7.0)]:
        np.testing.assert_equal(
            kernel(matrix, index, value), expected_function(matrix, index, value)
        )
    assert kernel.nopython_signatures == expected_function.nopython_signatures


def test_arrays_are_neither_leaked_nor_freed_early():
    @compile_inline_allocating
    def select_array(first, second, use_first):
        return first if use_first else second

    def shuffle_arrays(first, second, count):
        view = first[1:]
        for step in range(count):
            if step == 3:
                return view
            if step % 2:
                second = select_array(view, np.zeros(2), step == 1)
        return select_array(first, second, count == 0)

    kernel = compile_kernel(shuffle_arrays)
    first = np.arange(3.0)
    second = np.ones(2)
    initial_counts = (sys.getrefcount(first), sys.getrefcount(second))
    results = [kernel(first, second, count).tolist() for count in range(5)]
    assert results == [[0, 1, 2], [1, 1], [1, 2], [1, 2], [1, 2]]
    assert (sys.getrefcount(first), sys.getrefcount(second)) == initial_counts


NESTED_KERNELS_SOURCE = """
import numpy as np
from glassostat._kernels import compile_inline, compile_kernel

@compile_kernel
def inner(size):
    return np.zeros(size) + 2

@compile_inline
def middle(size):
    return inner(size)[0]

@compile_kernel
def outer(size):
    return middle(size) + inner(3).sum()
"""


def test_cached_kernel_calls_another_that_is_compiled_again(tmp_path):
    (tmp_path / "nested.py").write_text(NESTED_KERNELS_SOURCE)
    code = f"""
import sys
sys.path.append({str(tmp_path)!r})
from nested import inner, outer
print(outer(1), outer.stats.cache_hits.total(), inner.stats.cache_hits.total())
try:
    outer(-1)
except ValueError as error:
    print(error)
"""

    def run_kernels():
        return start_python(code, NUMBA_CACHE_DIR=str(tmp_path)).communicate()[0].splitlines()

    assert run_kernels() == ["8.0 0 0", "negative dimensions not allowed"]
    assert run_kernels()[0] == "8.0 1 1"
    for path in tmp_path.rglob("nested.inner*"):
        path.unlink()
    assert run_kernels() == ["8.0 1 0", "negative dimensions not allowed"]
