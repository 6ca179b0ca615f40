"""Summaries as text, HTML and LaTeX."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import glassostat as gs


def test_special_characters_in_names_are_escaped(data):
    fit = gs.GraphicalModel(
        data.rename(columns={"a": "<b>", "b": "a_b%", "c": "$x$", "d": "\\&é"})
    ).fit()
    summary = fit.summary()
    assert "<b>" in summary.as_text()
    assert "<b>" not in summary.as_html()
    assert "&lt;b&gt;" in summary.as_html()
    for escaped in (r"a\_b\%", r"\$x\$", r"\textless{}b\textgreater{}", r"\textbackslash{}\&é"):
        assert escaped in summary.as_latex()
    buffer = io.BytesIO()
    nx.write_graphml(fit.graph, buffer)
    assert nx.utils.edges_equal(
        nx.parse_graphml(buffer.getvalue()).edges(data=True), fit.graph.edges(data=True)
    )


def test_line_break_in_name_is_escaped(data):
    plain_summary = str(gs.GraphicalModel(data).fit().summary())
    summary = str(gs.GraphicalModel(data.rename(columns={"a": "x\ny"})).fit().summary())
    assert summary.count("\n") == plain_summary.count("\n")
    assert r"x\ny" in summary


def test_results_render_as_html_and_latex_aligns_decimal_points(data):
    model = gs.GraphicalModel(data.rename(columns={"a": "<b>"}))
    fit = model.fit()
    results = [fit, fit.bootstrap(2), fit.case_dropping(2), fit.bounds(), fit.selection]
    results += [model.path(), model.neighborhoods(0.2), fit.verify()]
    for result in results:
        assert "<table" in result._repr_html_()
        assert "<b>" not in result._repr_html_()
    latex = gs.Summary("", [pd.DataFrame({"x": ["u", "v"], "y": [-12.5, 3e-9]})]).as_latex()
    assert "{lr@{}l}" in latex
    assert "u & $-$12 & .5 \\\\\nv & 3 & e$-$09" in latex


def get_summary_text(result):
    return " ".join(str(result.summary()).split())


def test_summary_has_row_count_effective_size_and_method(data, tmp_path):
    model = gs.GraphicalModel(data.round().clip(0, 2), method="polychoric")
    fit = model.fit(gs.Auto(fdr=0.1))
    fit.save(tmp_path / "fit")
    assert model.nobs < 0.8 * len(data)
    for result in (fit, gs.load(tmp_path / "fit"), model.fit(0.1), model.neighborhoods(0.1)):
        text = get_summary_text(result)
        assert f"Rows: {len(data)} " in text
        assert f"Effective n: {model.nobs:.0f} " in text
        assert "Correlation: polychoric" in text
    text = get_summary_text(fit)
    assert text.startswith("Graph search")
    assert "Target FDR: 0.1 " in text
    assert "Penalty:" not in text
    assert get_summary_text(fit.penalized).startswith("Graphical lasso =")
    assert get_summary_text(model.fit("ebic").refit()).startswith("Graphical lasso refit")


def test_effective_size_allows_for_clusters(data):
    repeated = pd.concat([data] * 3)
    text = get_summary_text(gs.GraphicalModel(repeated, clusters=repeated.index).fit(0.1))
    assert f"Rows: {3 * len(data):,} " in text
    effective_size = int(text.split("Effective n: ")[1].split()[0])
    assert effective_size == pytest.approx(len(data), rel=0.15)


def test_predictability_is_labelled_only_if_it_is_not_the_observed_r_squared(data):
    latent_fit = gs.GraphicalModel(data, method="spearman").fit(0.1)
    (note,) = latent_fit.centrality().attrs["notes"]
    assert "latent" in note
    assert note in get_summary_text(latent_fit)
    assert gs.GraphicalModel(data).fit(0.1).centrality().attrs["notes"] == []


def test_empty_graph_of_one_factor_gets_advice_that_finds_the_edges(rng):
    noise = rng.standard_normal((100, 100))
    assert "no dependence stands out" in get_summary_text(gs.GraphicalModel(noise).fit("ebic"))
    noise[:, 1] += noise[:, 0]
    model = gs.GraphicalModel(noise + rng.standard_normal((100, 1)))
    text = get_summary_text(model.fit("ebic"))
    assert "graph is empty: the variables are correlated" in text
    assert 'hidden="auto"' in text
    fit = model.fit(hidden="auto")
    assert fit.n_hidden == 1
    assert fit.graph.has_edge(0, 1)


def test_latex_table_has_every_edge_with_its_interval(data):
    fit = gs.GraphicalModel(data.rename(columns={"a": "a_%"})).fit(0.001)
    assert fit.n_edges > 15
    latex = fit.to_latex(level=0.9)
    assert r"90\% confidence" in latex
    lines = latex.split("\\endfoot\n")[1].splitlines()[:-1]
    rows = [line[:-3].replace(" & .", ".").replace("$-$", "-").split(" & ") for line in lines]
    expected = fit.edges.merge(fit.inference(0.9), on=["source", "target"], suffixes=("", "_full"))
    assert [row[0] for row in rows] == expected["source"].replace("a_%", r"a\_\%").tolist()
    columns = ["partial_correlation", "partial_correlation_full", "partial_lower", "partial_upper"]
    np.testing.assert_allclose(np.array(rows)[:, 2:].astype(float), expected[columns], atol=5e-4)
    assert "Lower" not in fit.to_latex(level=None)
    assert "0 edges" in fit.model.fit(1).to_latex()
