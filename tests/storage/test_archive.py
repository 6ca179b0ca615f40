"""Damaged files, failed writes and permissions."""

import json
import os
import stat
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import glassostat as gs
from glassostat._storage.archive import FORMAT_VERSION
from glassostat._storage.files import open_replacement
from glassostat._storage.results import save_result

from .editing import DAMAGE_MESSAGE, EditableArchive

requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="requires POSIX permissions")


@pytest.fixture
def fit(data):
    return gs.GraphicalModel(data).fit(0.1)


@pytest.fixture
def path(fit, tmp_path):
    fit.save(tmp_path / "fit", data=True)
    return tmp_path / "fit"


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def assert_rejected(path, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=f"fit {DAMAGE_MESSAGE}"):
        gs.load(path)


def test_load_rejects_corrupt_unrelated_or_newer_files(path, tmp_path):
    valid_bytes = path.read_bytes()
    corrupt_bytes = valid_bytes[:20000] + bytes([valid_bytes[20000] ^ 1]) + valid_bytes[20001:]
    np.savez(tmp_path / "other.npz", x=np.ones(3))
    unrelated_bytes = (tmp_path / "other.npz").read_bytes()
    for content in (b"", b"a,b", valid_bytes[:-30], corrupt_bytes, unrelated_bytes):
        assert_rejected(path, content)
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("glassostat.json", json.dumps({"format": FORMAT_VERSION + 1}))
    with pytest.raises(ValueError, match="newer glassostat"):
        gs.load(path)


def test_load_rejects_flipped_bit_in_npy_header(path):
    content = bytearray(path.read_bytes())
    # This bit shortens the header's padding, so the shape is intact and the data are shifted.
    header_start = content.rindex(b"\x93NUMPY", 0, content.index(b"(400, 8)"))
    content[header_start + 8] ^= 0b10000
    assert_rejected(path, content)


@pytest.mark.parametrize(
    ("node_path", "replacement"),
    [("covariance/nobs", 4000.0), ("covariance/scale", lambda scale: 2 * scale)],
)
def test_checksum_detects_edit_that_validation_accepts(path, node_path, replacement):
    archive = EditableArchive(path.read_bytes())
    archive.replace_value(node_path, replacement)
    path.write_bytes(archive.to_bytes())
    gs.load(path)
    assert_rejected(path, archive.to_bytes(update_checksum=False))
    archive.checksum = b""
    assert_rejected(path, archive.to_bytes())


def test_load_rejects_compressed_members(path):
    archive = EditableArchive(path.read_bytes())
    assert_rejected(path, archive.to_bytes(compression=zipfile.ZIP_DEFLATED))


def test_failed_save_preserves_existing_file(data, path):
    with pytest.raises(TypeError, match="frozenset"):
        gs.GraphicalModel(data.rename(columns={"a": frozenset()})).fit().save(path)
    assert list(path.parent.iterdir()) == [path]
    assert gs.load(path).model.names[0] == "a"


def test_save_refuses_file_that_cannot_be_loaded(fit, path):
    original_bytes = path.read_bytes()
    invalid_state = replace(fit.state, names=fit.state.names[1:])
    with pytest.raises(ValueError, match=r"was not saved to .* could not be loaded again"):
        save_result(invalid_state, path, include_rows=True)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == original_bytes


@requires_posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666], ids=oct)
def test_save_keeps_mode_and_never_exceeds_it(fit, path, mode):
    path.chmod(mode)
    os.utime(path, (0, 0))
    fit.save(path)
    assert get_mode(path) == mode
    assert path.stat().st_mtime > 0
    with open_replacement(path) as file:
        assert not stat.S_IMODE(os.fstat(file.fileno()).st_mode) & ~mode


@requires_posix
def test_new_file_has_default_mode(path):
    other_path = path.with_name("other")
    other_path.touch()
    assert get_mode(path) == get_mode(other_path)


@requires_posix
def test_save_keeps_group_or_else_removes_its_permissions(fit, path, monkeypatch):
    group_ids = {*os.getgroups(), *([1] if os.geteuid() == 0 else [])} - {path.stat().st_gid}
    if not group_ids:
        pytest.skip("requires a second group")
    os.chown(path, -1, min(group_ids))
    path.chmod(0o640)
    fit.save(path)
    assert (path.stat().st_gid, get_mode(path)) == (min(group_ids), 0o640)

    def deny_chown(*arguments):
        raise PermissionError

    monkeypatch.setattr(os, "chown", deny_chown)
    fit.save(path)
    assert get_mode(path) == 0o600


def test_save_refuses_read_only_file(fit, path):
    original_bytes = path.read_bytes()
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        fit.save(path)
    assert path.read_bytes() == original_bytes


@requires_posix
def test_save_refuses_path_that_is_not_a_regular_file(fit, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="regular file"):
        fit.save(tmp_path / "pipe")
    with pytest.raises(IsADirectoryError):
        fit.save(tmp_path)
