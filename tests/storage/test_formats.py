"""Files of formats 3 and 4 must load, and give the results that they gave when written."""

import json
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from glassostat._storage.schema import SCHEMA_BY_TAG
from tests.storage.format_4.generate import list_stored_tags, load_result, serialize_result

from .format_3.snapshots import (
    SAMPLE_ROW_COUNT,
    format_summaries,
    serialize_recomputed_results,
    serialize_stored_results,
)

FIXTURE_DIRECTORY = Path(__file__).parent / "format_3"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())
FILES_WITH_DATA = [name for name, entry in EXPECTED.items() if "recomputed" in entry]
FILES_WITH_TEXTS = [name for name, entry in EXPECTED.items() if entry["texts"]]
# In 0.3.0 these fits drew only fitted values, and their score was that of the normal scores.
LATENT_METHODS = ["spearman", "kendall", "nonparanormal", "polychoric"]
LATENT_FILES = [
    *(f"method_{name}{suffix}.glassostat" for name in LATENT_METHODS for suffix in ("", "_data")),
    "method_spearman_complete_data.glassostat",
]
# In 0.3.0 a series had another estimate of its dependence, and so other blocks.
SERIES_FILES = ["series_data.glassostat", "series_blocks_data.glassostat"]
# In 0.3.0 random splits followed the row order, ties in the graph search followed the column order,
# and CV tried other penalties.
RESELECTED_FILES = [
    "rule_cv_splitter_data.glassostat",
    "rule_cv_groups_data.glassostat",
    "rule_stars_data.glassostat",
    "joint_search_data.glassostat",
]
FORMAT_4_DIRECTORY = Path(__file__).parent / "format_4"
FORMAT_4_EXPECTED = json.loads((FORMAT_4_DIRECTORY / "expected.json").read_text())

# Stored results differ only by rounding, and expected.json has 12 significant digits.
STORED_TOL = 1e-9
# A solver may stop one sweep earlier or later on another machine. At the default tol=1e-8, an
# entry's relative error is at most about sqrt(2 * tol * p), which is 4e-4 for p = 8.
RECOMPUTED_TOL = 1e-3

# fmt: off
RECORD_TAGS = {
    "fit", "options", "method", "input", "row_labels", "coding", "design", "margins",
    "covariance", "dense", "factored", "information", "repair", "em", "penalized", "refitted",
    "scores", "solution", "precision", "solver", "lasso", "noise_weighted_lasso", "tuned_lasso",
    "refit", "pruned_refit", "searched_refit", "auto", "ebic", "cv", "stars", "rate",
    "factor_lasso", "factor_search", "joint", "joint_estimate", "joint_lasso", "joint_search",
    "part_of_joint", "bootstrap", "draws", "network",
}
VALUE_TAGS = {
    "array", "float", "tuple", "mapping", "bytes", "decimal", "missing", "timestamp", "datetime",
    "date", "timedelta", "period", "interval", "range", "levels", "index", "categorical",
    "series", "table", "sparse",
}
# fmt: on


def load_fixture(file_name):
    return load_result(FIXTURE_DIRECTORY / file_name)


def flatten_json(node, path=""):
    """Return a mapping from the path of each leaf, such as "/edges/a -- b/0", to its value."""
    if not node or not isinstance(node, dict | list):
        return {path: node}
    leaves = {}
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        leaves |= flatten_json(child, f"{path}/{key}")
    return leaves


def assert_json_close(actual, expected, tol):
    expected_leaves = {
        path: pytest.approx(value, rel=tol, abs=tol) if isinstance(value, float) else value
        for path, value in flatten_json(expected).items()
    }
    assert flatten_json(actual) == expected_leaves


def assert_intervals_compatible(actual, expected):
    """0.3.0 had other standard errors, so each estimate need only lie in the other interval."""
    if isinstance(expected, str):  # the call was refused
        assert actual == expected
        return
    assert actual.keys() == expected.keys()
    for pair, (is_selected, *_, partial_correlation, _, _, _, _) in actual.items():
        was_selected, *_, lower, upper, _, _ = expected[pair]
        assert is_selected == was_selected
        assert lower <= partial_correlation <= upper


@pytest.mark.parametrize("file_name", EXPECTED)
def test_load_restores_stored_results(file_name):
    expected = EXPECTED[file_name]
    actual = serialize_stored_results(load_fixture(file_name), expected["new_rows"])
    if file_name in LATENT_FILES:
        actual |= {key: expected["stored"][key] for key in ("sample", "score")}
    if file_name == "bootstrap_failures.state":
        # Stabilities are derived from the 11 draws. In 0.3.0 Louvain split one of them otherwise.
        communities = (actual["communities"], expected["stored"]["communities"])
        np.testing.assert_allclose(*communities, atol=1 / 11 + STORED_TOL)
        actual["communities"] = expected["stored"]["communities"]
    assert_json_close(actual, expected["stored"], STORED_TOL)


@pytest.mark.parametrize("file_name", LATENT_FILES)
def test_latent_fit_draws_nearly_the_stored_sample(file_name):
    fit = load_fixture(file_name)
    actual = fit.sample(SAMPLE_ROW_COUNT, seed=1)
    expected = pd.DataFrame(EXPECTED[file_name]["stored"]["sample"], columns=actual.columns)
    for name, column in fit.sample(1000, seed=0).items():
        if column.nunique() <= 3:
            assert actual[name].tolist() == expected[name].tolist()
        else:  # the standard error of a quantile of 60 rows is 0.16 to 0.3 standard deviations
            np.testing.assert_allclose(actual[name], expected[name], atol=0.3 * column.std())


@pytest.mark.parametrize("method", LATENT_METHODS)
def test_latent_fit_without_rows_agrees_with_that_with_rows(method):
    """They differ slightly, since the stored quantiles only approximate the weighted rows."""
    with_rows = load_fixture(f"method_{method}_data.glassostat")
    without_rows = load_fixture(f"method_{method}.glassostat")
    expected = with_rows.sample(1000, seed=0)
    actual = without_rows.sample(1000, seed=0)
    for name in ("a", "d"):
        assert (actual[name] == expected[name]).mean() > 0.97
    for name in ("b", "c"):
        assert (actual[name] - expected[name]).abs().mean() < 0.05 * expected[name].std()
    if method != "polychoric":
        rows = expected.assign(site="north", visit=2)
        assert without_rows.score(rows) == pytest.approx(with_rows.score(rows), abs=0.05)


@pytest.mark.parametrize("file_name", FILES_WITH_DATA)
def test_loaded_fit_reproduces_refit_inference_and_bootstrap(file_name):
    actual = serialize_recomputed_results(load_fixture(file_name))
    expected = dict(EXPECTED[file_name]["recomputed"])
    tables = (actual.pop("inference"), expected.pop("inference"))
    if file_name == "noise_weighted_data.glassostat":  # a replicate of its pairwise S is indefinite
        tables = tables[::-1]
    assert_intervals_compatible(*tables)
    if file_name in SERIES_FILES:
        assert load_fixture(file_name).bootstrap(2).unit.startswith("blocks")
        actual["bootstrap"] = expected["bootstrap"]
    if file_name == "joint_search_data.glassostat":  # in 0.3.0, `differs` had another test
        for pair, row in expected["bootstrap"].items():
            actual["bootstrap"][pair][-1] = row[-1]
    if file_name in RESELECTED_FILES:
        assert actual["bootstrap"]
        actual["bootstrap"] = expected["bootstrap"]
    assert_json_close(actual, expected, RECOMPUTED_TOL)


@pytest.mark.parametrize("file_name", FILES_WITH_TEXTS)
def test_summary_includes_stored_texts(file_name):
    summary = format_summaries(load_fixture(file_name))
    for text in EXPECTED[file_name]["texts"]:
        assert text in summary


def test_fixtures_cover_every_format_3_tag():
    tags = set()
    for file_name in EXPECTED:
        with ZipFile(FIXTURE_DIRECTORY / file_name) as file:
            document = json.loads(file.read("glassostat.json"))
        assert document["format"] == 3
        tags |= {tag for path, tag in flatten_json(document).items() if path.endswith("/type")}
    assert tags == RECORD_TAGS | VALUE_TAGS


@pytest.mark.parametrize("file_name", FORMAT_4_EXPECTED)
def test_format_4_file_loads(file_name):
    actual = serialize_result(load_result(FORMAT_4_DIRECTORY / file_name))
    assert_json_close(actual, FORMAT_4_EXPECTED[file_name], STORED_TOL)


def test_format_4_fixtures_cover_every_record():
    tags = set().union(*(list_stored_tags(FORMAT_4_DIRECTORY / name) for name in FORMAT_4_EXPECTED))
    assert set(SCHEMA_BY_TAG) - tags == set()
