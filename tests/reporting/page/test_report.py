"""The text, the tables and the file of a report."""

import html
import json
import re
import sys

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from glassostat._api.report import writer
from glassostat._postestimation.methods_text.paragraph import describe_methods
from glassostat._reporting.page import content
from tests.helpers import REPOSITORY_ROOT

STORED_FITS = [
    path
    for path in sorted(REPOSITORY_ROOT.glob("tests/storage/format_[34]/*.glassostat"))
    if "posterior" not in path.name
]


@pytest.fixture
def render_report(tmp_path):
    """A function that returns a report without its code."""

    def render_page(fit, *analyses, **options):
        fit.write_report(tmp_path / "report.html", *analyses, **options)
        page = (tmp_path / "report.html").read_text("utf-8")
        return page[: page.index('id="plot-data"')]

    return render_page


def get_methods(page):
    return html.unescape(" ".join(re.findall('class="prose">(.*?)</p>', page)))


def get_tables(page):
    documents = re.findall(
        'class="data-table"><script type="application/json">(.*?)</script>', page
    )
    return [
        pd.DataFrame({column["header"]: column["values"] for column in json.loads(text)["columns"]})
        for text in documents
    ]


def fit_groups(data, *arguments, **options):
    return gs.JointModel(data, data.index % 2).fit(*arguments, **options)


def fit_panel(data, method="pearson", **options):
    return gs.TemporalModel(data, subject=data.index // 40, method=method).fit(**options)


def build_model(data, **options):
    return gs.GraphicalModel(data, **options)


def remove_values(data):
    return data.mask(np.eye(*data.shape, dtype=bool))


# Each case has a function that fits, and phrases that its methods must and must not have.
METHODS_CASES = {
    "default": (
        lambda data: build_model(data).fit(gs.Auto(0.1)),
        ["8 variables from 400 rows", "chosen from the data", "rate of 0.1.", "7 of the 28"],
        ["penalty", "Missing"],
    ),
    "lasso": (
        lambda data: build_model(data, penalize_diagonal=True, standardize=False).fit(0.25),
        ["estimated by the graphical lasso", "of 0.25.", "diagonal", "own units"],
        ["search", "maximum-likelihood", "chosen"],
    ),
    "start of the default": (
        lambda data: build_model(data).fit().penalized,
        ["estimated by the graphical lasso"],
        ["false discovery"],
    ),
    "pruned ebic": (
        lambda data: build_model(data, method="kendall").fit(gs.EBIC(0.25)).refit(prune=True),
        ["Kendall's", "selected by the graphical lasso", "γ = 0.25", "removed", "Dempster, 1972"],
        ["Pearson", "search"],
    ),
    "ebic with heavy tails": (
        lambda data: build_model(data.mul(1 + 3 * (data.index % 9 == 0), axis=0)).fit("ebic"),
        ["allows for heavy tails", "not reduced for heavy tails"],
        ["serial"],
    ),
    "cv with em": (
        lambda data: build_model(remove_values(data), missing="em").fit(gs.CV(3)),
        ["3-fold", "EM algorithm"],
        ["pairwise"],
    ),
    "stars with pairwise deletion": (
        lambda data: build_model(remove_values(data), missing="pairwise").fit(gs.StARS(0.1, 4)),
        ["4 subsamples", "threshold of 0.1", "pairwise deletion"],
        ["EM"],
    ),
    "rate with a design": (
        lambda data: build_model(
            remove_values(data).assign(w=1 + data.index % 3, age=np.sin(data.index)),
            missing="drop",
            weights="w",
            covariates=["age"],
            clusters=data.index // 4,
        ).fit("rate"),
        ["392 rows", "left out 8 rows", "for 'age'", "weighted", "98 clusters", "2.5·√"],
        ["Missing"],
    ),
    "copula": (
        lambda data: build_model(remove_values((data > 0.5) + 0.0)[:60], method="copula").fit(0.2),
        ["whole rows", "missing at random"],
        ["EM algorithm", "Pearson"],
    ),
    "covariance": (
        lambda data: gs.GraphicalModel.from_covariance(data.cov(), 400).fit(),
        ["covariance matrix of 400 observations"],
        ["Pearson", "rows"],
    ),
    "factor search": (
        lambda data: build_model(data).fit(hidden=1),
        ["1 hidden factor", "fixed in advance", "conditional on the factors", "search"],
        ["low-rank"],
    ),
    "factor lasso": (
        lambda data: build_model(data).fit(0.1, hidden_penalty=0.2),
        ["low-rank", "penalties of 0.1 and 0.2"],
        ["search", "Friedman"],
    ),
    "neighborhoods": (
        lambda data: build_model(data).neighborhoods(0.2, rule="and"),
        ["Meinshausen", "both of its regressions"],
        ["graphical lasso", "merged"],
    ),
    "joint search": (fit_groups, ["2 independent groups of 200 rows", "Welch"], ["Danaher"]),
    "joint lasso": (
        lambda data: fit_groups(data, 0.1, similarity=0.05, coupling="chain"),
        ["Danaher", "weight of 0.05", "consecutive groups", "not tested"],
        ["search", "shrunk"],
    ),
    "joint cv": (lambda data: fit_groups(data, gs.CV(2)), ["Danaher", "2-fold"], ["search"]),
    "one group": (lambda data: fit_groups(data).fits[0], ["200 rows", "joint fit"], ["search"]),
    "common": (lambda data: fit_groups(data).common, ["400 rows", "of all groups"], []),
    "panel": (
        lambda data: fit_panel(data, "nonparanormal"),
        ["400 rows of 10 subjects", "390 had", "normal scores", "Nickell", "between-subjects"],
        ["generalised"],
    ),
    "series": (
        lambda data: gs.TemporalModel(data, lags=2, trend=True).fit(0.1, effects="all"),
        ["2 lags", "one series", "trends were removed", "All were kept", "penalty of 0.1"],
        ["Nickell", "between-subjects", "normal scores"],
    ),
    "innovations": (lambda data: fit_panel(data).contemporaneous, ["390 rows", "innovations"], []),
}


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
@pytest.mark.parametrize("case_name", METHODS_CASES)
def test_methods_describe_the_fit_and_list_what_they_cite(case_name, data, render_report):
    fit_model, expected, unexpected = METHODS_CASES[case_name]
    page = render_report(fit_model(data))
    methods = get_methods(page)
    assert [phrase for phrase in expected if phrase not in methods] == [], methods
    assert [phrase for phrase in unexpected if phrase in methods] == [], methods
    cited = set(re.findall(r"\(([A-Z]\w+)[^()]*, (\d{4})\)", methods))
    assert set(re.findall(r"<li>(\w+),.*?\((\d{4})\)\. ", page)) == cited


@pytest.mark.filterwarnings("ignore::glassostat.ConvergenceWarning")
def test_every_stored_fit_has_methods():
    assert len(STORED_FITS) > 100
    for path in STORED_FITS:
        fit = gs.load(path)
        methods = describe_methods(fit.state, has_communities=False)
        assert f" {len(fit.state.names)} variable" in methods, path.name
        assert "None" not in methods, path.name


def test_loaded_fit_gives_the_same_report(data, render_report, tmp_path):
    fit = gs.GraphicalModel(remove_values(data)).fit()
    fit.save(tmp_path / "fit")
    assert render_report(gs.load(tmp_path / "fit")) == render_report(fit)


def test_tables_and_layout_are_those_of_the_fit(render_report):
    fit = gs.GraphicalModel(gs.simulate.random(30, 3, seed=0).sample(500, seed=0)).fit()
    page = render_report(fit)
    edges, centralities = get_tables(page)
    assert list(edges) == ["Source", "Target", "Partial correlation", "Probability"]
    assert edges["Target"].tolist() == fit.edges["target"].astype(str).tolist()
    np.testing.assert_allclose(edges["Partial correlation"], fit.edges["partial_correlation"], 1e-5)
    expected = fit.centrality().loc[centralities["Variable"].astype(int)]
    np.testing.assert_allclose(centralities.iloc[:, 1:-1], expected, 1e-5)
    diagram = json.loads(re.search('id="diagram-data">(.*?)</script>', page)[1])
    np.testing.assert_allclose(diagram["positions"], list(fit.layout().values()), atol=0.005)
    assert "strongest edges are shown" not in page


@pytest.mark.filterwarnings("ignore::glassostat.ConvergenceWarning")
def test_each_analysis_gets_a_section_and_a_sentence(data, render_report):
    fit = gs.GraphicalModel(data).fit()
    posterior = fit.sample_posterior(20, n_chains=2)
    bootstrap = fit.bootstrap(3)
    comparison = gs.compare(data, data.index % 2, n_permutations=9)
    page = render_report(fit, posterior, bootstrap, fit.case_dropping(4), comparison)
    headings = re.findall("<h2>(.*?)</h2>", page)
    assert headings[-4:] == ["Posterior", "Bootstrap", "Case dropping", "Comparison"]
    for phrase in ("2 chains of 20", "3 bootstrap resamples", "4 subsamples", "9 permutations"):
        assert phrase in get_methods(page)
    tables = get_tables(page)
    assert tables[2]["Evidence"].tolist() == posterior.edges["evidence"].tolist()
    np.testing.assert_allclose(tables[4]["Inclusion"], bootstrap.edges["inclusion"], 1e-5)
    np.testing.assert_allclose(tables[6]["p-value"], comparison.edges["pvalue"], 1e-5)
    assert "Warning (Posterior)" in page
    assert page.count("The default rule chose") == 1


def test_temporal_analyses_have_a_table_for_each_network(data, render_report):
    fit = fit_panel(data)
    comparison = gs.compare_temporal(data, data.index // 200, subject=data.index // 40)
    page = render_report(fit, fit.bootstrap(2), comparison)
    assert len(get_tables(page)) == 3 * 3 + 1
    assert "resamples of subjects" in get_methods(page)


def test_warnings_are_shown_without_row_values_or_labels(data, render_report):
    data.index = [f"patient-{index}" for index in data.index]
    data.loc["patient-17", "c"] = 987.654
    with pytest.warns(gs.DataWarning, match="patient-17"):
        fit = gs.GraphicalModel(data, method="pearson").fit()
    page = render_report(fit)
    assert 'class="warning"><strong>' in page
    assert "patient" not in page
    assert "987.6" not in page


def test_subject_labels_are_not_shown(data, render_report):
    subjects = [f"patient-{index // 40}" for index in data.index]
    assert "patient" not in render_report(gs.TemporalModel(data, subject=subjects).fit())


def test_row_label_in_a_format_3_warning_is_not_shown(render_report):
    fit = gs.load(REPOSITORY_ROOT / "tests/storage/format_3/alerts_data.glassostat")
    assert "in row 5" in str(fit.summary())
    assert "1 column: 'c'. Edges may come" in html.unescape(render_report(fit))


def test_omitted_edges_are_announced(data, render_report, monkeypatch):
    monkeypatch.setattr(writer, "MAX_ROW_COUNT", 5)
    monkeypatch.setattr(content, "MAX_ROW_COUNT", 5)
    page = render_report(gs.GraphicalModel(data).fit())
    assert "Only the 5 strongest edges" in page
    assert '"omittedCount":2' in page
    assert len(get_tables(page)[0]) == 5


@pytest.mark.filterwarnings("ignore::glassostat.ConvergenceWarning")
def test_analyses_of_another_fit_are_refused(data, render_report):
    fit = gs.GraphicalModel(data[:200]).fit()
    other_fit = gs.GraphicalModel(data[200:]).fit()
    with pytest.raises(ValueError, match="posterior of another network"):
        render_report(fit, other_fit.sample_posterior(20))
    with pytest.raises(ValueError, match="case dropping of another network"):
        render_report(fit, other_fit.case_dropping(2))
    with pytest.raises(ValueError, match="comparison of other rows"):
        render_report(fit, gs.compare(data[200:], np.arange(200) % 2, n_permutations=2))
    comparison = gs.compare_temporal(data + 1, data.index // 200, subject=data.index // 40)
    with pytest.raises(ValueError, match="comparison of other rows"):
        render_report(fit_panel(data), comparison)


def test_comparison_is_accepted_by_any_fit_of_its_rows(data, render_report, tmp_path):
    data = remove_values(data)
    comparison = gs.compare(data, data.index % 2, n_permutations=2)
    reordered_fit = gs.GraphicalModel(data.iloc[::-1, ::-1].dropna()).fit()
    reordered_fit.save(tmp_path / "fit")
    joint_fit = fit_groups(data)
    group_fit = gs.GraphicalModel(data[1::2]).fit()
    for fit in (reordered_fit, gs.load(tmp_path / "fit"), joint_fit, joint_fit.common, group_fit):
        assert "2 permutations" in get_methods(render_report(fit, comparison))


@pytest.mark.filterwarnings("ignore::glassostat.ConvergenceWarning")
def test_methods_state_the_power_of_a_tempered_likelihood(data, render_report):
    fit = gs.GraphicalModel(data.assign(w=1 + 8 * (data.index % 2)), weights="w").fit()
    posterior = fit.sample_posterior(20)
    expected = f"to the power {1 / posterior.state.estimate.inflation:.2g},"
    assert expected in get_methods(render_report(fit, posterior))


def test_stated_inflation_gives_the_effective_sample_size(render_report):
    fit = gs.GraphicalModel(gs.datasets.load_voters()).fit()
    assert f"(about {944 / fit.nobs:.2f})" in render_report(fit)


def test_refused_report_leaves_the_file_unchanged(data, tmp_path, monkeypatch):
    model = gs.GraphicalModel(data)
    fit = model.fit()
    path = tmp_path / "report.html"
    path.write_text("earlier")
    with pytest.raises(TypeError, match="got Fit"):
        fit.write_report(path, fit)
    with pytest.raises(ValueError, match="bootstrap of another network"):
        fit.write_report(path, model.fit(0.3).bootstrap(2))
    with pytest.raises(ValueError, match="comparison of other variables"):
        fit.write_report(path, gs.compare(data[["a", "b"]], data.index % 2, n_permutations=2))
    with pytest.raises(ValueError, match="2 values for 8"):
        fit.write_report(path, groups=[1, 2])
    path.chmod(0o400)
    with pytest.raises(PermissionError):
        fit.write_report(path)
    monkeypatch.setattr(writer, "_MAX_VARIABLE_COUNT", 7)
    with pytest.raises(gs.TooLargeError, match="at most 7 variables; got 8"):
        fit.write_report(path)
    monkeypatch.setitem(sys.modules, "bokeh", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[report\]"'):
        fit.write_report(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
