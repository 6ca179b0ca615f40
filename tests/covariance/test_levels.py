"""The within- and between-cluster models, against independent oracles and through every call."""

import itertools

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from glassostat._covariance.methods import Feature
from glassostat._covariance.registry import METHODS
from scenarios.panels import draw_lag_matrix, draw_panel

LEVELS = ("within", "between")
WITHIN = np.array([[1, -0.4, 0], [-0.4, 1, 0], [0, 0, 1.0]])
BETWEEN = np.array([[1, 0.7, 0], [0.7, 1, 0], [0, 0, 1.0]])
TRUTH = {"within": WITHIN, "between": BETWEEN}


def build_model(values, subjects, level, **options):
    return gs.GraphicalModel(values, clusters=subjects, cluster_level=level, **options)


def estimate_matrix(values, subjects, level, **options):
    return build_model(values, subjects, level, **options).sample_covariance.to_numpy()


@pytest.fixture(scope="module")
def panel():
    return draw_panel(WITHIN, BETWEEN, [8] * 80, np.random.default_rng(0))


def test_balanced_clusters_match_the_analysis_of_variance(panel):
    frame = pd.DataFrame(panel.values)
    groups = frame.groupby(panel.subjects)
    deviations = (frame - groups.transform("mean")).to_numpy()
    within = np.cov(deviations.T, ddof=80)
    np.testing.assert_allclose(estimate_matrix(*panel, "within"), within, atol=1e-12)
    between = groups.mean().cov() - within / 8
    np.testing.assert_allclose(estimate_matrix(*panel, "between"), between, atol=1e-12)
    assert build_model(*panel, "within").nobs == pytest.approx(560)


def test_within_covariates_match_a_regression_with_fixed_effects(rng):
    values, subjects = draw_panel(WITHIN, BETWEEN, rng.integers(1, 9, 30), rng)
    covariates = np.column_stack([rng.standard_normal(len(values)), np.sin(subjects)])
    design = np.column_stack([covariates, np.eye(30)[subjects]])
    residuals = values - design @ np.linalg.lstsq(design, values, rcond=None)[0]
    actual = estimate_matrix(values, subjects, "within", covariates=covariates)
    np.testing.assert_allclose(actual, np.cov(residuals.T, ddof=31), atol=1e-12)


def test_missing_values_match_a_loop_over_pairs_of_rows(rng):
    values, subjects = draw_panel(WITHIN, BETWEEN, [5] * 20, rng)
    values[rng.random(100) < 0.3, 1] = np.nan
    differences = [
        first - second
        for subject in range(20)
        for first, second in itertools.combinations(values[subjects == subject], 2)
    ]
    pairs = pd.DataFrame(differences)[[0, 1]].dropna().to_numpy()
    expected = pairs[:, 0] @ pairs[:, 1] / np.prod(np.linalg.norm(pairs, axis=0))
    matrix = estimate_matrix(values, subjects, "within")
    assert matrix[0, 1] / np.sqrt(matrix[0, 0] * matrix[1, 1]) == pytest.approx(expected)
    assert matrix[1, 1] == pytest.approx(np.mean(pairs[:, 1] ** 2) / 2)


@pytest.mark.parametrize("level", LEVELS)
def test_short_unequal_series_with_trends_weights_and_missing_values_are_unbiased(level, rng):
    sizes = rng.integers(1, 25, 6000)
    values, subjects = draw_panel(
        WITHIN, BETWEEN / 4, sizes, rng, draw_lag_matrix(WITHIN, 0.5, rng)
    )
    covariate = rng.standard_normal(len(values))
    day = pd.Series(subjects).groupby(subjects).cumcount().to_numpy()
    values += (covariate + day / 10)[:, None]
    values[rng.random(values.shape) < 0.15] = np.nan
    weights = rng.uniform(0.5, 2, len(values))
    actual = estimate_matrix(values, subjects, level, covariates=covariate, weights=weights)
    expected = WITHIN if level == "within" else BETWEEN / 4
    np.testing.assert_allclose(actual, expected, atol=0.03)


def test_a_covariate_of_the_cluster_is_removed_between_clusters(rng):
    values, subjects = draw_panel(WITHIN, BETWEEN, [3] * 4000, rng)
    age = rng.standard_normal(4000)[subjects]
    actual = estimate_matrix(values + 2 * age[:, None], subjects, "between", covariates=age)
    np.testing.assert_allclose(actual, BETWEEN, atol=0.08)


@pytest.mark.parametrize("level", LEVELS)
def test_results_ignore_units_and_the_order_of_independent_rows(panel, level, rng):
    values, subjects = panel
    expected = estimate_matrix(values, subjects, level)
    units = np.array([1e-6, 1, 1e6])
    for order in (rng.permutation(640), np.argsort(values[:, 0]), np.argsort(values.sum(axis=1))):
        actual = estimate_matrix(values[order], subjects[order], level)
        np.testing.assert_allclose(actual, expected, atol=1e-10)
    rescaled = estimate_matrix((values + 1000) * units, subjects, level)
    np.testing.assert_allclose(rescaled / np.outer(units, units), expected, atol=1e-10)


def test_interleaved_series_give_the_same_estimate(rng):
    values, subjects = draw_panel(WITHIN, BETWEEN, [12] * 50, rng, 0.5 * np.eye(3))
    order = np.argsort(np.arange(600) % 12, kind="stable")
    model = build_model(values[order], subjects[order], "between")
    np.testing.assert_allclose(
        model.sample_covariance, estimate_matrix(values, subjects, "between")
    )
    assert "taken as a series" in " ".join(str(model.fit().summary()).split())


def test_zero_between_covariance_gives_an_empty_graph_and_names_the_columns(rng):
    panel = draw_panel(WITHIN, np.zeros((3, 3)), [10] * 100, rng, 0.4 * np.eye(3))
    with pytest.warns(gs.DataWarning, match="cluster means of .* vary no more"):
        fit = build_model(*panel, "between").fit()
    assert fit.n_edges == 0
    with pytest.warns(gs.DataWarning, match="infinite interval"):
        assert (fit.inference()["pvalue"] == 1).all()


def test_indefinite_between_covariance_is_repaired(rng):
    panel = draw_panel(np.eye(12), np.ones((12, 12)), [4] * 60, rng)
    fit = build_model(*panel, "between").fit()
    assert np.linalg.eigvalsh(fit.model.sample_covariance)[0] > -1e-9
    assert "indefinite" in str(fit.summary())


def test_a_column_that_is_constant_within_clusters_belongs_to_the_between_level(panel):
    trait = pd.Series(panel.values[:, 2]).groupby(panel.subjects).transform("first")
    frame = pd.DataFrame(panel.values[:, :2]).assign(trait=trait)
    with pytest.raises(ValueError, match=r"constant within clusters.*'trait'"):
        build_model(frame, panel.subjects, "within")
    variance = build_model(frame, panel.subjects, "between").sample_covariance.loc["trait", "trait"]
    assert variance == pytest.approx(trait[::8].var())


def test_persistent_short_series_warn(rng):
    panel = draw_panel(WITHIN, BETWEEN, [8] * 300, rng, 0.85 * np.eye(3))
    with pytest.warns(gs.DataWarning, match="short for their serial dependence"):
        build_model(*panel, "between")


def test_pooling_warns_only_if_the_levels_differ_and_none_was_given(panel, rng):
    with pytest.warns(gs.DataWarning, match=r"-0\.\d+ within clusters and \+0\.\d+ between"):
        default = gs.GraphicalModel(panel.values, clusters=panel.subjects)
    np.testing.assert_array_equal(default.sample_covariance, estimate_matrix(*panel, "pooled"))
    values, subjects = draw_panel(BETWEEN, BETWEEN, [8] * 80, rng)
    assert not gs.GraphicalModel(values, clusters=subjects).state.diagnostics


@pytest.mark.parametrize("level", LEVELS)
def test_analyses_find_the_level(panel, level, tmp_path):
    model = build_model(*panel, level)
    expected = TRUTH[level][0, 1]
    for rule in ("auto", "ebic", "cv", gs.StARS(n_subsamples=5), "rate"):
        assert model.fit(rule).partial_correlation.loc[0, 1] * expected > 0
    assert model.fit(hidden="auto").n_hidden == 0
    fit = model.fit()
    assert list(fit.graph.edges) == [(0, 1)]
    row = fit.inference(0.999).set_index(["source", "target"]).loc[0, 1]
    assert row["partial_lower"] < expected < row["partial_upper"]
    assert np.abs(fit.covariance - TRUTH[level]).max().max() < fit.bounds().covariance_max_error
    assert fit.bootstrap(20).edges["mean"].iloc[0] == pytest.approx(row["partial_correlation"], 0.1)
    for data in (False, True):
        fit.save(tmp_path / "fit", data=data)
        assert str(gs.load(tmp_path / "fit").summary()) == str(fit.summary())
    pd.testing.assert_frame_equal(gs.load(tmp_path / "fit").inference(), fit.inference())


@pytest.mark.parametrize("level", LEVELS)
def test_groups_are_compared_at_their_level(level, rng):
    first = draw_panel(WITHIN, BETWEEN, [6] * 80, rng)
    second = draw_panel(WITHIN, WITHIN, [6] * 80, rng)
    values = np.vstack([first.values, second.values])
    groups = np.repeat([0, 1], 480)
    options = {"clusters": np.repeat(np.arange(160), 6), "cluster_level": level}
    pvalue = gs.compare(values, groups, n_permutations=39, **options).pvalue
    assert (pvalue < 0.05) == (level == "between")
    joint = gs.JointModel(values, groups, **options).fit()
    assert joint.edges["differs"].sum() == (level == "between")


@pytest.mark.parametrize(
    "call",
    [
        lambda fit, panel: fit.predict(),
        lambda fit, panel: fit.score(panel.values),
        lambda fit, panel: fit.sample(3),
        lambda fit, panel: fit.bootstrap(5, clusters=panel.subjects // 2),
        lambda fit, panel: gs.likelihood_ratio(fit, fit.model.fit(0.0)),
    ],
)
def test_calls_that_need_whole_rows_refuse_by_name(panel, call):
    with pytest.raises(ValueError, match='not available with cluster_level="within"'):
        call(build_model(*panel, "within").fit(), panel)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clusters": None}, "requires clusters"),
        ({"clusters": np.arange(640)}, "clusters of at least 2 rows"),
        ({"clusters": np.arange(640) // 2, "serial": True}, "three or more rows"),
        ({"cluster_level": "both"}, "cluster_level must be"),
        ({"method": "kendall"}, "works with method=.*not 'kendall'"),
        ({"missing": "em"}, 'cannot be combined with missing="em"'),
        ({"center": False}, "cannot be combined with center=False"),
        ({"clusters": np.arange(640) // 320, "cluster_level": "between"}, "at least 3"),
    ],
)
def test_unsupported_options_are_named(panel, options, message):
    with pytest.raises(ValueError, match=message):
        gs.GraphicalModel(
            panel.values, **{"clusters": panel.subjects, "cluster_level": "within"} | options
        )


def test_only_product_moment_methods_opt_in(panel):
    names = {name for name, method in METHODS.items() if Feature.CLUSTER_LEVELS in method.supports}
    assert names - {"auto"} == {"pearson", "nonparanormal"}
    latent = estimate_matrix(np.exp(panel.values), panel.subjects, "within", method="nonparanormal")
    assert latent[0, 1] == pytest.approx(-0.4, abs=0.1)
