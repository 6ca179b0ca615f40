"""Properties of all plots, and the plots of tables and matrices."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import glassostat as gs

MARKUP_NAMES = {"a": r"$\nonsense{$", "b": "_x$y$", "c": "<b>"}
DESCRIPTIONS = {name: name for name in MARKUP_NAMES.values()}
PLOTS = {
    "network": lambda fit, ax: fit.plot(ax, groups=list(MARKUP_NAMES.values()) * 2 + ["u", None]),
    "network with options": lambda fit, ax: fit.plot(
        ax,
        layout="groups",
        groups="communities",
        rings=True,
        size="strength",
        descriptions=DESCRIPTIONS,
    ),
    "circle": lambda fit, ax: fit.plot(ax, layout="circle", labels=2, threshold=0.3),
    "panels": lambda fit, ax: gs.plot_fits({MARKUP_NAMES["a"]: fit}, [ax])[0],
    "centrality": lambda fit, ax: fit.plot_centrality(ax, which=["closeness", "bridge_strength"]),
    "bootstrap centrality": lambda fit, ax: fit.bootstrap(5).plot_centrality(ax),
    "differences": lambda fit, ax: fit.bootstrap(5).plot_differences(ax),
    "ordered matrix": lambda fit, ax: fit.plot_matrix(ax, groups="communities"),
    "matrix": lambda fit, ax: fit.plot_matrix(ax),
    "intervals": lambda fit, ax: fit.plot_intervals(ax),
    "path": lambda fit, ax: fit.model.path().plot(ax),
    "selection": lambda fit, ax: fit.selection.plot(ax),
    "cv": lambda fit, ax: fit.model.fit("cv").selection.plot(ax),
    "bootstrap": lambda fit, ax: fit.bootstrap(5).plot(ax),
    "case dropping": lambda fit, ax: fit.case_dropping(10).plot(ax),
    "recovery": lambda fit, ax: gs.simulate.recovery(fit, [20, 200], trials=2).plot(ax),
}


@pytest.mark.parametrize("name", PLOTS)
@pytest.mark.parametrize("is_graph_empty", [False, True])
def test_plots_use_supplied_axes_and_do_not_parse_names(data, rng, name, is_graph_empty):
    observations = (data.apply(rng.permutation) if is_graph_empty else data).rename(
        columns=MARKUP_NAMES
    )
    _, ax = plt.subplots()
    assert PLOTS[name](gs.GraphicalModel(observations).fit(), ax) is ax
    ax.figure.canvas.draw()  # raises if a name is parsed as mathtext
    assert ax.has_data()


def assert_forest_plot_matches(ax, table, lower_column, upper_column):
    bars, markers = ax.collections
    np.testing.assert_allclose(
        [bar[:, 0] for bar in bars.get_segments()], table[[lower_column, upper_column]]
    )
    np.testing.assert_allclose(markers.get_offsets()[:, 0], table["partial_correlation"])
    names = [f"{edge.source} – {edge.target}" for edge in table.itertuples()]
    assert [label.get_text() for label in ax.get_yticklabels()] == names


def test_interval_plot_matches_inference_at_requested_level(data):
    fit = gs.GraphicalModel(data).fit()
    table = fit.inference(0.8).sort_values("partial_correlation", key=abs, ascending=False)
    assert_forest_plot_matches(
        fit.plot_intervals(level=0.8, top=9), table[:9], "partial_lower", "partial_upper"
    )


def test_bootstrap_and_case_dropping_plots_match_tables(data):
    fit = gs.GraphicalModel(data).fit(0.1)
    bootstrap = fit.bootstrap(20)
    ax = bootstrap.plot(top=12)
    edges = bootstrap.edges[:12]
    assert_forest_plot_matches(ax, edges, "spread_lower", "spread_upper")
    inclusion_labels = [label.get_text() for label in ax.child_axes[0].get_yticklabels()]
    assert inclusion_labels == [f"{rate:.0%}" for rate in edges["inclusion"]]

    case_dropping = fit.case_dropping(30)
    lines = {line.get_label(): line.get_ydata() for line in case_dropping.plot().lines}
    for name, lower_quantiles in case_dropping.table.groupby("dropped").quantile(0.05).items():
        np.testing.assert_allclose(lines[name.replace("_", " ").capitalize()], lower_quantiles)


def test_centrality_and_difference_plots_match_tables(data):
    fit = gs.GraphicalModel(data).fit(0.1)
    ax = fit.plot_centrality()
    table = fit.centrality().sort_values("strength", ascending=False)
    np.testing.assert_allclose(ax.lines[2].get_xdata(), table["expected_influence"])
    assert [label.get_text() for label in ax.get_yticklabels()] == list(table.index)
    bootstrap = fit.bootstrap(30)
    cells = bootstrap.plot_differences(what="strength").collections[0].get_array()
    expected = bootstrap.difference_test("strength")["significant"]
    np.testing.assert_array_equal(cells[np.triu_indices(8, 1)], expected)


def test_isolated_edges_are_visible_in_large_matrix_plot():
    matrix = np.eye(2000)
    matrix[3, 1500] = matrix[1500, 3] = 0.5
    matrix[700, 900] = matrix[900, 700] = 0.102
    ax = gs.GraphicalModel.from_covariance(matrix).fit(0.1).plot_matrix()
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
    for x, y in ax.transData.transform([(1500, 3), (700, 900)]).astype(int):
        patch = pixels[y - 2 : y + 3, x - 2 : x + 3].astype(int)
        assert (patch[..., 2] - patch[..., 0]).max() > 30  # blue channel minus red channel
