"""The nodes, edges and labels of network plots."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import glassostat as gs


def get_node_centers(ax):
    boxes = [path.get_extents() for path in ax.collections[-1].get_paths()]
    return np.array([box.p0 + box.size / 2 for box in boxes])


def get_node_radii(ax):
    return np.array([path.get_extents().width / 2 for path in ax.collections[-1].get_paths()])


def test_network_plot_shows_every_edge_and_name(data):
    fit = gs.GraphicalModel(data.assign(a=-data.a)).fit()
    ax = fit.plot(groups={"a": "_first"})
    lines = ax.collections[0]
    assert len(lines.get_segments()) == 7
    assert len(np.unique(lines.get_colors()[:, :3], axis=0)) == 2
    assert (np.diff(lines.get_linewidths()) > 0).all()
    assert [text.get_text() for text in ax.texts] == list("abcdefgh")
    assert ax.get_legend().get_texts()[-1].get_text().strip() == "_first"


@pytest.mark.parametrize("seed", range(4))
def test_nodes_are_unclipped_and_overlap_no_node_or_strong_edge(seed):
    fit = gs.GraphicalModel(gs.simulate.random(28, 3, seed=seed).sample(500, seed=0)).fit()
    ax = fit.plot()
    centers = get_node_centers(ax)
    radii = get_node_radii(ax)
    assert pdist(centers).min() > 3 * radii.max()
    assert (centers.min(axis=0) - radii.max() > ax.viewLim.p0).all()
    assert (centers.max(axis=0) + radii.max() < ax.viewLim.p1).all()
    for line in ax.collections[0].get_segments()[-10:]:
        points = np.linspace(line[:-1], line[1:], 30).reshape(-1, 2)
        assert np.sum(cdist(points, centers).min(axis=0) < 0.9 * radii) == 2


def test_edge_curves_around_collinear_node(data):
    fit = gs.GraphicalModel(data[["a", "b", "c"]]).fit()
    ax = fit.plot(layout={"a": (0, 0), "c": (1, 0), "b": (2, 0)})
    curved_edge = max(ax.collections[0].get_segments(), key=len)
    assert cdist(curved_edge, [(1, 0)]).min() > get_node_radii(ax)[2]


def test_many_isolates_are_omitted_and_only_hubs_are_labeled(rng):
    observations = np.hstack(
        [gs.simulate.star(9, 8, 0.7).sample(400, 0), rng.standard_normal((400, 200))]
    )
    fit = gs.GraphicalModel(observations).fit(0.4)
    ax = fit.plot(labels=1)
    assert len(get_node_centers(ax)) == 9
    assert [label.get_text() for label in ax.texts] == [
        "0",
        "Not drawn: 200 variables with no edge",
    ]
    assert len(get_node_centers(fit.plot(isolates=True))) == 209


def test_rings_sizes_threshold_and_colors_encode_their_values():
    fit = gs.GraphicalModel(gs.simulate.random(24, 3, seed=0).sample(500, seed=0)).fit()
    ax = fit.plot(rings=True, size="strength", threshold=0.2, groups=range(24))
    table = fit.centrality()
    edges, _, rings, nodes = ax.collections
    assert len(edges.get_segments()) == (fit.edges["partial_correlation"].abs() >= 0.2).sum()
    assert len(np.unique(nodes.get_facecolor(), axis=0)) == 24
    centers = get_node_centers(ax)
    radii = get_node_radii(ax)
    assert np.corrcoef(radii**2, table["strength"])[0, 1] == pytest.approx(1)
    arc_starts = np.array([path.vertices[0] for path in rings.get_paths()]) - centers
    arc_fractions = np.arctan2(*arc_starts.T) / (2 * np.pi)
    np.testing.assert_allclose(
        np.exp(2j * np.pi * (arc_fractions - table["predictability"])), 1, atol=1e-6
    )


def test_comparison_panels_share_layout_and_edge_scale(data):
    comparison = gs.compare(data, data.index % 2, n_permutations=9)
    left, right = comparison.plot()
    np.testing.assert_array_equal(get_node_centers(left), get_node_centers(right))
    widths = np.concatenate([ax.collections[0].get_linewidths() for ax in (left, right)])
    edge_weights = [
        np.sort(fit.edges["partial_correlation"].abs()) for fit in comparison.fits.values()
    ]
    assert np.corrcoef(widths, np.concatenate(edge_weights))[0, 1] == pytest.approx(1)
    lines = comparison.plot_edges().lines[1:]
    np.testing.assert_array_equal(
        [line.get_xdata() for line in lines], comparison.edges[["first", "second"]].T
    )


def get_texts(ax):
    return [text.get_text() for text in ax.texts]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"nodes": "d"}, "cde"),
        ({"nodes": "a", "radius": 3}, "abcd"),
        ({"nodes": ["h", "b", "a"]}, "abh"),
        ({"nodes": ["h", "b", "a"], "isolates": False}, "ab"),
        ({"nodes": {"a", "h"}, "radius": 1}, "abgh"),
        ({"nodes": np.arange(8) > 5}, "gh"),
        ({"nodes": "a", "radius": 0}, "a"),
    ],
)
def test_nodes_and_radius_select_a_subset_or_a_neighborhood(data, options, expected):
    ax = gs.GraphicalModel(data).fit().plot(**options)
    assert get_texts(ax) == [*expected, f"Not drawn: {8 - len(expected)} other variables"]


def test_subset_keeps_the_centralities_and_positions_of_the_full_network(data):
    fit = gs.GraphicalModel(data).fit()
    layout = fit.layout()
    ax = fit.plot(nodes="d", size="strength", layout=layout)
    np.testing.assert_allclose(get_node_centers(ax), [layout[name] for name in "cde"])
    strengths = fit.centrality()["strength"][list("cde")]
    assert np.corrcoef(get_node_radii(ax) ** 2, strengths)[0, 1] == pytest.approx(1)
    assert np.argmax(ax.collections[-1].get_linewidths()) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nodes": ["a", "z"]}, "got 'z'"),
        ({"nodes": []}, "at least one"),
        ({"radius": 1}, "radius requires nodes"),
        ({"nodes": "a", "radius": -1}, "radius"),
    ],
)
def test_invalid_nodes_are_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        gs.GraphicalModel(data).fit().plot(**options)


def test_many_communities_are_all_colored_and_numbered():
    covariance = np.kron(np.eye(43), np.full((5, 5), 0.5)) + 0.5 * np.eye(215)
    fit = gs.GraphicalModel.from_covariance(covariance, nobs=500).fit(0.2)
    ax = fit.plot(groups="communities", labels=False)
    assert get_texts(ax) == [str(number) for number in range(1, 44)]
    assert len(np.unique(ax.collections[-1].get_facecolor(), axis=0)) == 43
    assert "43 communities" in ax.get_legend().get_texts()[-1].get_text()
    communities = fit.communities().to_numpy()
    distances = cdist(*[get_node_centers(ax)] * 2) + 1e9 * np.eye(215)
    np.testing.assert_array_equal(communities[distances.argmin(axis=1)], communities)


def test_legend_has_a_key_of_edge_widths():
    ax = gs.GraphicalModel(gs.simulate.random(24, 3, seed=0).sample(500, seed=0)).fit(0.05).plot()
    legend = ax.get_legend()
    weights = np.abs([float(text.get_text()) for text in legend.get_texts()])
    widths = [line.get_linewidth() for line in legend.get_lines()]
    assert len(weights) >= 3
    assert np.corrcoef(weights, widths)[0, 1] > 0.999
    assert max(widths) == max(ax.collections[0].get_linewidths())


@pytest.mark.filterwarnings("ignore::glassostat.ConvergenceWarning")
def test_difference_plots_count_the_values_that_they_omit(data):
    fit = gs.GraphicalModel(data).fit()
    bootstrap = fit.bootstrap(5)
    assert get_texts(bootstrap.plot_differences()) == []
    ax = bootstrap.plot_differences(top=4)
    assert get_texts(ax) == ["Not drawn: 3 of 7 edges"]
    ax.figure.canvas.draw()
    label_bottom = min(label.get_window_extent().y0 for label in ax.get_xticklabels())
    note_box = ax.texts[0].get_window_extent()
    assert 0 <= note_box.y0 < note_box.y1 <= label_bottom
    ax = fit.sample_posterior(20).plot_differences(what="strength", top=6)
    assert get_texts(ax) == ["Not drawn: 2 of 8 variables"]


def test_dot_plots_count_the_rows_that_they_omit(data):
    fit = gs.GraphicalModel(data).fit()
    expected = "Not drawn: 23 of 28 pairs, with 2 of the graph's 7 edges"
    assert get_texts(fit.plot_intervals(top=5)) == [expected]
    assert get_texts(fit.plot_centrality(top=6)) == ["Not drawn: 2 of 8 variables"]
    assert "with 2 of the graph's 7 edges" in get_texts(fit.bootstrap(5).plot(top=5))[0]
    ax = fit.plot_intervals(top=None)
    assert (len(ax.get_yticks()), get_texts(ax)) == (28, [])
