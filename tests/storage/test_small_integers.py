"""Rows of small integers are stored in one byte for each value, and all rows exactly."""

from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest

import glassostat as gs
from glassostat._storage.npy import encode_npy
from tests.storage.editing import DAMAGE_MESSAGE, EditableArchive

SHAPE = (300, 4)


def list_table_dtypes(path):
    with ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        arrays = [np.load(BytesIO(archive.read(name))) for name in names]
    return [array.dtype for array in arrays if array.shape == SHAPE]


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
@pytest.mark.parametrize(
    ("last_value", "expected_dtype"),
    [
        (-127, "i1"),
        (127, "i1"),
        (np.nan, "i1"),
        (-128, "f8"),
        (257, "f8"),
        (0.5, "f8"),
        (1e20, "f8"),
    ],
)
def test_rows_are_restored_exactly(rng, tmp_path, last_value, expected_dtype):
    values = rng.integers(1, 7, SHAPE).astype(float)
    values[-1, 0] = last_value
    gs.GraphicalModel(values).fit(0.1).save(tmp_path / "fit", data=True)
    assert list_table_dtypes(tmp_path / "fit") == [np.dtype(expected_dtype)]
    np.testing.assert_array_equal(gs.load(tmp_path / "fit").state.table.values, values, strict=True)


def test_groups_store_their_rows_once_and_wider_codes_are_refused(rng, tmp_path):
    path = tmp_path / "fit"
    model = gs.JointModel(rng.integers(1, 7, SHAPE), np.arange(SHAPE[0]) % 3)
    model.fit(0.1, similarity=0.1).save(path, data=True)
    assert list_table_dtypes(path) == [np.int8]
    archive = EditableArchive(path.read_bytes())
    archive.replace_value("fits/0/table/values/parts/0", lambda codes: codes.astype(float))
    path.write_bytes(archive.to_bytes())
    with pytest.raises(ValueError, match=DAMAGE_MESSAGE):
        gs.load(path)


MATRIX = np.arange(12.0).reshape(3, 4)


@pytest.mark.parametrize(
    "array",
    [MATRIX, MATRIX.T, MATRIX[::2, 1:], MATRIX[:0], MATRIX[:, 0], np.arange(3).astype("M8[s]")],
)
def test_member_is_what_numpy_saves(array):
    expected = BytesIO()
    np.save(expected, array)
    assert b"".join(encode_npy(array)) == expected.getvalue()
