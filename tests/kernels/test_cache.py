"""A damaged cache file causes one recompilation, and is then valid again."""

import tempfile

import numba
import pytest

from glassostat._kernels import compile_kernel

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="needs compilation")


def build_kernel():
    """Return a new dispatcher, which has to load its code as in a new process."""

    def add_one(value):
        return value + 1

    return compile_kernel(add_one)


def assert_recompiles_once():
    for expected_hit_count in (0, 1):
        kernel = build_kernel()
        assert kernel(1.5) == 2.5
        assert kernel.stats.cache_hits.total() == expected_hit_count


def flip_middle_bit(content):
    damaged = bytearray(content)
    damaged[len(content) // 2] ^= 1
    return damaged


@pytest.fixture(autouse=True)
def use_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", lambda content: b""),
        ("nbi", lambda content: content[:-20]),
        ("nbi", lambda content: bytes(len(content))),
        ("nbc", lambda content: b""),
        ("nbc", lambda content: content[:-20]),
        ("nbc", flip_middle_bit),
    ],
)
def test_damaged_cache_file_is_replaced(tmp_path, suffix, damage):
    build_kernel()(1.5)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert_recompiles_once()


def test_data_file_of_another_signature_is_replaced(tmp_path):
    kernel = build_kernel()
    kernel(1.5)
    kernel(1)
    float_path, integer_path = sorted(tmp_path.rglob("*.nbc"))
    float_path.write_bytes(integer_path.read_bytes())
    assert_recompiles_once()


@pytest.mark.parametrize("has_writable_directory", [True, False])
def test_read_only_cache_is_used(tmp_path, monkeypatch, has_writable_directory):
    build_kernel()(1.5)
    create_file = tempfile.TemporaryFile

    def create_file_if_writable(dir):  # permissions would not apply to the superuser
        if str(tmp_path) in dir or not has_writable_directory:
            raise PermissionError(dir)
        return create_file(dir=dir)

    monkeypatch.setattr(tempfile, "TemporaryFile", create_file_if_writable)
    kernel = build_kernel()
    assert kernel._cache.is_writable == has_writable_directory
    assert kernel(1.5) == 2.5
    assert kernel.stats.cache_hits.total() == 1
