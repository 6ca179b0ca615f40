"""The guarded operations, and the rule that no other module bypasses them."""

import ast
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import glassostat as gs
from glassostat._linalg import guarded
from glassostat._utils import memory, threads

PRODUCT_FUNCTIONS = {"dot", "matmul"}


def get_untransposed_source(node):
    """Return the source of x if `node` is x.T or x.mT, and otherwise None."""
    is_transpose = isinstance(node, ast.Attribute) and node.attr in ("T", "mT")
    return ast.unparse(node.value) if is_transpose else None


def find_gram_products(source):
    """Return the line numbers of products of an expression with its own transpose."""
    line_numbers = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
            left, right = node.left, node.right
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in PRODUCT_FUNCTIONS:
            left, right = [node.func.value, *node.args][-2:]
        else:
            continue
        if ast.unparse(left) == get_untransposed_source(right) or (
            ast.unparse(right) == get_untransposed_source(left)
        ):
            line_numbers.append(node.lineno)
    return line_numbers


def test_gram_products_are_recognized():
    source = "x.T @ x / n\na.b[i] @ a.b[i].T\nnp.dot(x.T, x)\nx.dot(x.T)\nx.T @ y\nx @ x"
    assert sorted(find_gram_products(source)) == [1, 2, 3, 4]


def test_only_guarded_module_has_gram_products():
    """NumPy computes them by syrk, on which OpenBLAS can crash. Use `compute_gram_matrix`."""
    paths = Path(gs.__file__).parent.rglob("*.py")
    offending_files = {path.name for path in paths if find_gram_products(path.read_text("utf-8"))}
    assert offending_files == {"guarded.py"}


class ThreadRecordingArray(np.ndarray):
    """An array whose matrix product and NumPy routines return the current thread count."""

    def __matmul__(self, other):
        return threads.get_thread_count()

    def __array_function__(self, function, types, arguments, options):
        return threads.get_thread_count()


OPERATION_NAMES = [
    "compute_gram_matrix",
    "compute_cholesky",
    "compute_signed_logdet",
    "invert_matrix",
    "compute_pseudoinverse",
    "compute_eigenvalues",
    "compute_eigenpairs",
]


@pytest.mark.skipif(
    not threads.get_blas_controller().lib_controllers, reason="needs a BLAS with a controller"
)
@pytest.mark.parametrize("name", OPERATION_NAMES)
def test_only_very_large_matrix_gets_one_thread(name, monkeypatch):
    monkeypatch.setattr(memory, "get_memory_limit", lambda: np.inf)
    with threadpool_limits(2):
        for order, expected_thread_count in ((12_000, 2), (15_000, 1)):
            matrix = np.broadcast_to(0.0, (order, order)).view(ThreadRecordingArray)
            assert getattr(guarded, name)(matrix) == expected_thread_count


@pytest.mark.parametrize("name", OPERATION_NAMES)
def test_operation_beyond_memory_limit_raises(name, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1e9))
    with pytest.raises(gs.TooLargeError, match="a 1,000,000×1,000,000 matrix"):
        getattr(guarded, name)(np.broadcast_to(0.0, (10**6, 10**6)))


def test_gram_matrix_of_transpose_is_identical_to_product(rng):
    matrix = rng.standard_normal((300, 40))
    np.testing.assert_array_equal(guarded.compute_gram_matrix(matrix.T), matrix @ matrix.T)
