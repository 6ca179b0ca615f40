"""Edits with valid CRCs and a valid checksum, which only validation can detect."""

import tracemalloc
from pathlib import Path
from typing import get_type_hints

import numpy as np
import pytest

import glassostat as gs
from glassostat._r_bridge.results import restore_result
from glassostat._storage.invariants import validate_invariants
from glassostat._storage.schema import SCHEMA_BY_TAG
from scenarios.rscript import run_r
from tests.helpers import REPOSITORY_ROOT

from .editing import DAMAGE_MESSAGE, EditableArchive, encode_array, encode_npy

FIXTURE_DIRECTORY = Path(__file__).parent / "format_3"
MAX_LOAD_BYTES = 2**22

PRECISION = "estimate/solution/precision"
SOLVER = "estimate/estimator/base/solver"


def set_first_entry(value):
    def replace_array(array):
        array.flat[0] = value
        return array

    return replace_array


def build_node(tag, *parts):
    return {"type": tag, "parts": list(parts)}


def nest_in_tuples(node, depth):
    for _ in range(depth):
        node = build_node("tuple", node)
    return node


@pytest.fixture
def archive(data, tmp_path):
    observations = data.assign(site=["u", "v"] * 200)
    fit = gs.GraphicalModel(observations, covariates="site").fit(0.1).refit()
    fit.save(tmp_path / "fit", data=True)
    return EditableArchive((tmp_path / "fit").read_bytes())


@pytest.fixture
def assert_rejected(tmp_path):
    def load_and_check(archive, cause):
        path = tmp_path / "edited"
        path.write_bytes(archive.to_bytes())
        tracemalloc.start()
        try:
            with pytest.raises(ValueError, match=DAMAGE_MESSAGE) as caught:
                gs.load(path)
            _, peak_bytes = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert cause in str(caught.value.__cause__)
        assert peak_bytes < MAX_LOAD_BYTES

    return load_and_check


@pytest.mark.parametrize(
    ("path", "replacement", "cause"),
    [
        (f"{PRECISION}/rows", set_first_entry(10**8), "rows must be in range(0, 8)"),
        (f"{PRECISION}/columns", set_first_entry(-1), "columns must be in range(0, 8)"),
        (f"{PRECISION}/columns", set_first_entry(7), "entries must be symmetric"),
        (f"{PRECISION}/rows", lambda rows: np.roll(rows, 2), "grouped by row"),
        (f"{PRECISION}/rows", lambda rows: rows.astype(float), "rows must be an array of int64"),
        (f"{PRECISION}/values", set_first_entry(0.01), "values must be symmetric"),
        (f"{PRECISION}/values", lambda values: values * 9, "partial correlations"),
        (f"{PRECISION}/diagonal", set_first_entry(np.nan), "diagonal must be finite"),
        ("covariance/scale", set_first_entry(0), "scale must be positive"),
        ("covariance/coefficients", lambda array: array[1:], "shape (2, 8)"),
        ("covariance/correlation/matrix", np.triu, "matrix must be symmetric"),
        ("covariance/correlation/matrix", np.asfortranarray, "row-major"),
        ("covariance/constant", build_node("tuple", 8), "a constant column"),
        ("design/positions", set_first_entry(400), "row_indices must be in range(0, 400)"),
        ("design/total", 10**9, "total_row_count"),
        ("options", None, "StoredResult.options"),
        ("options/center", "no", "ModelOptions.center"),
        ("estimate/estimator", {"type": "auto"}, "RefittedEstimate.estimator"),
        (f"{SOLVER}/name", "other", "solver must be one of"),
        ("names", build_node("range", 0, 10**9, 1, None), "the file's size"),
        ("names", build_node("index", ["a"], "S1000000000", None), "must be an array"),
        ("names/parts/0/0", build_node("decimal", "1e999999999"), "exponent"),
        ("names/parts/0/0", build_node("range", 0, 9, 1, None), "the parts of"),
        ("names/parts/0/0", nest_in_tuples("a", 200), "nested"),
        ("names/parts/0/0", build_node("time_zone", "dateutil", "/x/y", None), "database key"),
    ],
)
def test_load_rejects_invalid_value(archive, assert_rejected, path, replacement, cause):
    archive.replace_value(path, replacement)
    assert_rejected(archive, cause)


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        (encode_npy((10**4, 10**4), "<f8", bytes(64)), "match its member's size"),
        (encode_npy((0, 10**12), "<f8", b""), "bounded length"),
        (encode_npy((8,), "|O", bytes(64)), "numeric"),
    ],
    ids=["large", "empty", "objects"],
)
def test_load_rejects_invalid_npy_header(archive, assert_rejected, member, cause):
    archive.members["0.npy"] = member
    assert_rejected(archive, cause)


def test_load_rejects_table_that_repeats_one_array(archive, assert_rejected):
    row_count = 20_000
    column_count = 2000
    archive.members["column.npy"] = encode_array(np.zeros(row_count))
    axes = [build_node("range", 0, length, 1, None) for length in (row_count, column_count)]
    columns = [{"type": "array", "file": "column.npy"}] * column_count
    archive.replace_value("table/covariates", build_node("table", *axes, *columns))
    assert_rejected(archive, "the file's size")


def test_load_rejects_index_as_column(archive, assert_rejected):
    archive.replace_value("table/covariates/parts/2", build_node("range", 0, 400, 1, None))
    assert_rejected(archive, "columns must be arrays")


def test_load_accepts_many_groups_that_share_row_labels(tmp_path, rng):
    fit = gs.JointModel(rng.standard_normal((2000, 2)), by=np.arange(2000) % 20).fit(
        0.5, similarity=0
    )
    fit.save(tmp_path / "fit", data=True)
    first_model, *other_models = gs.load(tmp_path / "fit").state.models
    labels = first_model.table.row_labels.labels
    assert all(model.table.row_labels.labels is labels for model in other_models)


def test_load_accepts_other_byte_order(archive, tmp_path):
    expected_edges = gs.load(tmp_path / "fit").edges
    for name in archive.members:
        array = archive.read_array(name)
        archive.members[name] = encode_array(array.astype(array.dtype.newbyteorder()))
    (tmp_path / "fit").write_bytes(archive.to_bytes())
    assert gs.load(tmp_path / "fit").edges.equals(expected_edges)


def test_load_validates_format_3(assert_rejected):
    archive = EditableArchive((FIXTURE_DIRECTORY / "rule_default.glassostat").read_bytes())
    archive.replace_value(f"{PRECISION}/rows", set_first_entry(10**8))
    assert_rejected(archive, "rows must be in range")


@pytest.mark.parametrize(
    ("path", "replacement"),
    [
        ("kept/partial/parts/1", set_first_entry(10**8)),
        ("kept/partial/parts/2", lambda row_starts: row_starts * np.roll(row_starts > 0, -1)),
        ("kept/codes", set_first_entry(-1)),
        ("n_resamples", 10**9),
    ],
)
def test_r_state_of_bootstrap_is_validated(path, replacement):
    archive = EditableArchive((FIXTURE_DIRECTORY / "bootstrap_blocks.state").read_bytes())
    assert restore_result({"format_version": 3, "state": archive.to_bytes()}).n_resamples
    archive.replace_value(path, replacement)
    with pytest.raises(ValueError, match=DAMAGE_MESSAGE):
        restore_result({"format_version": 3, "state": archive.to_bytes()})


@pytest.mark.r
@pytest.mark.parametrize("file_name", ["format-1.rds", "format-2.rds"])
def test_r_list_formats_are_validated(file_name):
    path = REPOSITORY_ROOT / "r_bridge" / "tests" / "testthat" / file_name
    stored = run_r(
        "fit <- readRDS(path)[[1]]; unclass(fit)[c('format_version', 'inputs', 'state')]",
        path=str(path),
    )
    assert restore_result(stored).n_edges
    stored["state"]["solution"]["rows"][0] = 10**8
    with pytest.raises(ValueError, match=DAMAGE_MESSAGE):
        restore_result(stored)


def test_every_record_with_arrays_has_invariants():
    default_rule = validate_invariants.dispatch(object)
    tags_without_rule = []
    for tag, schema in SCHEMA_BY_TAG.items():
        annotations = get_type_hints(schema.record_class)
        has_arrays = any("array" in str(annotations[name]) for name in schema.attributes.values())
        if has_arrays and validate_invariants.dispatch(schema.record_class) is default_rule:
            tags_without_rule.append(tag)
    assert tags_without_rule == []
