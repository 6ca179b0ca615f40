"""What leaves the process by default holds nothing about one row, or says that it does."""

import copy
import io
import json
import pickle
import re
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, LeaveOneOut

import glassostat as gs
from glassostat._covariance.registry import METHODS
from glassostat.sklearn import GraphicalLasso, GraphicalLassoCV
from tests.helpers import REPOSITORY_ROOT, get_summary_text

ROW_COUNT = 97  # no other dimension of a fit has this length
PLANTED_LABEL = "patient-"
PLANTED_CLUSTER = "household-"
ROW_INDICES = np.arange(ROW_COUNT)
DESIGNS = {
    "independent": {},
    "weights": {"weights": "weight"},
    "clusters": {"clusters": "household"},
    "covariates": {"covariates": ["age", "site"]},
    "series": {"serial": True},
    "dropped rows": {"missing": "drop"},
}

pytestmark = pytest.mark.filterwarnings("ignore:One row gives over half")


@pytest.fixture
def survey(rng):
    """A table in which every label and every continuous value identifies one row."""
    table = gs.simulate.chain(5, 0.5).sample(ROW_COUNT, seed=1).set_axis(list("abcde"), axis=1)
    table.loc[3, "c"] = 14.123456789
    table.loc[[5, 50], "d"] = np.nan
    table["weight"] = rng.lognormal(size=ROW_COUNT)
    table["age"] = rng.uniform(20, 80, ROW_COUNT)
    table["site"] = np.where(ROW_INDICES % 2, "north", "south")
    table["household"] = [f"{PLANTED_CLUSTER}{index // 3}" for index in ROW_INDICES]
    return table.set_axis([f"{PLANTED_LABEL}{index}" for index in ROW_INDICES])


def adapt_to_method(table, method):
    """Return the table, with positive variables if the method requires them."""
    if method != "counts":
        return table
    return table.assign(**{name: np.exp(table[name] / 2) for name in "abcde"})


def find_leaks(content, table):
    """Search bytes for the table's labels and numbers, as text, as doubles and as row arrays."""
    leaks = [label for label in (PLANTED_LABEL, PLANTED_CLUSTER) if label.encode() in content]
    numbers = [np.array(re.findall(rb"-?\d+\.\d{6,}(?:e-?\d+)?", content), float)]
    for offset in range(8):
        numbers.append(np.frombuffer(content, float, (len(content) - offset) // 8, offset))
    values = table.select_dtypes(float).to_numpy().ravel()
    stored = np.concatenate(numbers)
    stored = np.sort(stored[np.isfinite(stored)])
    lower, upper = np.sort([values * (1 - 1e-10), values * (1 + 1e-10)], axis=0)
    leaks += values[stored.searchsorted(lower) < stored.searchsorted(upper)].tolist()
    for shape in re.findall(rb"'shape': \(([\d, ]*)\)", content):
        if str(ROW_COUNT).encode() in re.findall(rb"\d+", shape):
            leaks.append(shape)
    return leaks


def save_to_bytes(result, tmp_path, **options):
    result.save(tmp_path / "result", **options)
    return (tmp_path / "result").read_bytes()


def render_reports(*results):
    summaries = [result.summary() for result in results]
    texts = [summary.as_text() + summary.as_html() + summary.as_latex() for summary in summaries]
    return "".join(texts).encode()


def get_stored_tags(content):
    document = zipfile.ZipFile(io.BytesIO(content)).read("glassostat.json")
    return set(re.findall(r'"type": "(\w+)"', json.dumps(json.loads(document))))


def test_search_finds_the_rows_when_they_are_saved(survey, tmp_path):
    fit = gs.GraphicalModel(survey, columns=list("abcde")).fit()
    leaks = find_leaks(save_to_bytes(fit, tmp_path, data=True), survey)
    assert {PLANTED_LABEL, 14.123456789, b"97, 5"} <= set(leaks)


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
@pytest.mark.parametrize("method", METHODS)
def test_default_outputs_hold_no_label_or_value_of_a_row(survey, tmp_path, method, design):
    survey = adapt_to_method(survey, method)
    options = {"columns": list("abcde"), "method": method, **design}
    model = gs.GraphicalModel(survey, **options)
    fit = model.fit()
    group_labels = np.where(ROW_INDICES < 48, "first", "second")
    results = [
        fit,
        model.fit(gs.CV(GroupKFold(2), groups=survey["household"])),
        model.fit(hidden=1),
        model.neighborhoods(0.2),
        gs.JointModel(survey, group_labels, **options).fit(),
    ]
    comparison = gs.compare(survey, group_labels, n_permutations=2, **options)
    content = render_reports(*results, fit.bounds(), fit.bootstrap(2), comparison)
    with warnings.catch_warnings(action="ignore", category=gs.DataWarning):
        content += b"".join(save_to_bytes(result, tmp_path) for result in results)
    assert find_leaks(content, survey) == []


@pytest.mark.parametrize(
    "estimator",
    [GraphicalLassoCV(), GraphicalLasso(0.1), *(GraphicalLasso(method=name) for name in METHODS)],
    ids=repr,
)
def test_pickled_estimator_works_without_its_rows(survey, estimator):
    survey = adapt_to_method(survey, getattr(estimator, "method", None))
    table = survey[list("abce")]
    content = pickle.dumps(estimator.fit(table))
    assert find_leaks(content, survey) == []
    restored = pickle.loads(content)
    np.testing.assert_array_equal(restored.mahalanobis(table), estimator.mahalanobis(table))
    pd.testing.assert_frame_equal(restored.result_.fitted(table), estimator.result_.fitted(table))
    assert len(estimator.result_.fitted()) == ROW_COUNT


def test_deep_copy_of_an_estimator_keeps_its_rows(data):
    estimator = GraphicalLasso(0.01).fit(data[:5].set_axis(map(frozenset, data), axis=1))
    copied = copy.deepcopy(estimator)
    assert copied.precision_ is not estimator.precision_
    pd.testing.assert_frame_equal(copied.result_.fitted(), estimator.result_.fitted())


@pytest.mark.filterwarnings("ignore:One row gives")
@pytest.mark.parametrize("method", ["pearson", "copula"])
def test_pickling_warns_if_a_variance_reveals_an_outlier(data, method):
    data.loc[7, "c"] = 1000
    estimator = GraphicalLasso(method=method).fit(data)
    with pytest.warns(gs.DataWarning, match="variance of 'c'.* reveal"):
        pickle.dumps(estimator)


@pytest.mark.parametrize("decimals", [0, 8])
def test_moments_of_a_rank_estimator_do_not_depend_on_an_outlier(data, decimals):
    first, second = (
        GraphicalLasso(0.1, method="spearman").fit(
            data.assign(c=data["c"].round(decimals).mask(data.index == 7, outlier))
        )
        for outlier in (30, 1000)
    )
    np.testing.assert_array_equal(first.location_, second.location_)
    np.testing.assert_array_equal(first.covariance_, second.covariance_)
    np.testing.assert_allclose(first.location_, data.mean(), atol=0.1)


def test_saving_a_format_3_fit_removes_the_row_label_from_its_warning(tmp_path):
    fit = gs.load(REPOSITORY_ROOT / "tests/storage/format_3/alerts_data.glassostat")
    assert "(the first in row 5)" in get_summary_text(fit)
    with pytest.warns(gs.DataWarning, match="reveal"):
        fit.save(tmp_path / "fit")
    assert "1 column: 'c'. Edges may come" in get_summary_text(gs.load(tmp_path / "fit"))


@pytest.mark.parametrize("p", [200, 2600])
@pytest.mark.parametrize("from_matrix", [False, True])
def test_singular_covariance_is_not_saved(rng, tmp_path, p, from_matrix):
    rows = rng.standard_normal((20, p)) + rng.standard_normal((20, 1))
    model = gs.GraphicalModel(rows)
    if from_matrix:
        model = gs.GraphicalModel.from_covariance(model.sample_covariance, 20)
    fit = model.fit(0.85).refit()
    assert len(save_to_bytes(fit, tmp_path)) < 500 * p
    loaded = gs.load(tmp_path / "result")
    assert str(loaded.summary()) == str(fit.summary())
    assert loaded.score(rows) == fit.score(rows)
    for call in (lambda: loaded.model.sample_covariance, lambda: loaded.model.fit(0.5)):
        with pytest.raises(ValueError, match=r"would reveal a row.*data=True"):
            call()
    assert save_to_bytes(loaded, tmp_path) == save_to_bytes(fit, tmp_path)


def test_summary_keeps_its_hint_of_factors_without_the_covariance(rng, tmp_path):
    rows = rng.standard_normal((60, 70)) + 2 * rng.standard_normal((60, 2)) @ rng.random((2, 70))
    fit = gs.GraphicalModel(rows).fit(gs.Auto(fdr=0.4))
    assert "omitted_correlation" in get_stored_tags(save_to_bytes(fit, tmp_path))
    assert 'hidden="auto"' in get_summary_text(gs.load(tmp_path / "result"))


def test_covariance_is_not_saved_if_a_difference_of_columns_isolates_a_row(data, tmp_path):
    assert "dense" in get_stored_tags(save_to_bytes(gs.GraphicalModel(data).fit(0.2), tmp_path))
    corrected = data.assign(corrected=data["a"] + (data.index == 7))
    content = save_to_bytes(gs.GraphicalModel(corrected).fit(0.8), tmp_path)
    assert "dense" not in get_stored_tags(content)


@pytest.mark.parametrize("missing", ["auto", "pairwise"])
def test_covariance_is_not_saved_if_missing_values_hide_an_isolated_row(data, tmp_path, missing):
    incomplete = data.assign(b=data["b"].mask(data.index == 4))
    fit = gs.GraphicalModel(incomplete, missing=missing).fit(0.5)
    assert "dense" in get_stored_tags(save_to_bytes(fit, tmp_path))
    flagged = incomplete.assign(flag=1.0 * data.index.isin([3, 4]))
    fit = gs.GraphicalModel(flagged, missing=missing).fit(0.5)
    assert "dense" not in get_stored_tags(save_to_bytes(fit, tmp_path))


def test_saving_warns_if_edges_give_the_covariances_of_an_isolating_combination(data, tmp_path):
    model = gs.GraphicalModel(data.assign(corrected=data["a"] + (data.index == 7)))
    with pytest.warns(gs.DataWarning, match="combination of 'a', 'corrected' varies in only one"):
        model.fit(0).save(tmp_path / "fit")
    model.fit(0.8).save(tmp_path / "fit")


def test_rows_that_a_subset_excludes_leave_no_labels(survey, tmp_path):
    table = survey.set_index("site", append=True)[list("abce")][:50]
    content = save_to_bytes(gs.GraphicalModel(table).fit(0.2), tmp_path, data=True)
    assert len(set(re.findall(PLANTED_LABEL.encode() + rb"\d+", content))) == 50
    assert gs.load(tmp_path / "result").fitted().index.equals(table.index)


def test_covariate_of_a_dropped_row_does_not_affect_the_file(rng, data, tmp_path):
    data["income"] = rng.normal(5e4, 1e4, len(data))
    data.loc[7, "a"] = np.nan
    contents = []
    for income in (2e4, 9e4):
        data.loc[7, "income"] = income
        fit = gs.GraphicalModel(data, covariates="income", missing="drop").fit(0.1)
        with zipfile.ZipFile(io.BytesIO(save_to_bytes(fit, tmp_path))) as archive:
            contents.append([archive.read(name) for name in archive.namelist()])
    assert contents[0] == contents[1]


@pytest.mark.parametrize(
    ("build_model", "message"),
    [
        (lambda x: gs.GraphicalModel(x, covariates=np.where(x.index == 7, "u", "v")), "one row"),
        (lambda x: gs.GraphicalModel(x, covariates=1.0 * (x.index == 7)), "one row"),
        (lambda x: gs.GraphicalModel(x.assign(rare=x.index == 7)), "variance of 'rare'"),
        (lambda x: gs.GraphicalModel(x.assign(h=x["h"][:2])), "variance of 'h'"),
        (
            lambda x: gs.GraphicalModel(
                x.assign(a=x["a"][9:]), covariates=np.where(x.index < 10, "u", "v")
            ),
            "one row",
        ),
        (lambda x: gs.GraphicalModel(x[:5]), "edges from 5 rows"),
    ],
    ids=["level", "indicator", "rare value", "two values", "level with one value", "dense graph"],
)
def test_saving_warns_if_the_estimates_reveal_a_row(data, tmp_path, build_model, message):
    fit = build_model(data).fit(0.01)
    with pytest.warns(gs.DataWarning, match=f"{message}.* reveal"):
        fit.save(tmp_path / "fit")
    fit.save(tmp_path / "fit", data=True)


@pytest.mark.parametrize("value", ["no", "False", 0.5, None])
def test_data_argument_must_be_boolean(data, tmp_path, value):
    with pytest.raises(TypeError, match="data must be True or False"):
        gs.GraphicalModel(data).fit(0.2).save(tmp_path / "fit", data=value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("include_rows", [False, True])
def test_fit_by_leave_one_out_is_saved(data, tmp_path, include_rows):
    fit = gs.GraphicalModel(data[:30]).fit(gs.CV(LeaveOneOut()))
    fit.save(tmp_path / "fit", data=include_rows)
    pd.testing.assert_frame_equal(gs.load(tmp_path / "fit").selection.table, fit.selection.table)
