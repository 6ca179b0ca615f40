"""The cross-validated joint fit, its scores, and the common network."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import fractional_matrix_power
from scipy.stats import multivariate_normal, wishart

import glassostat as gs
from glassostat._models.joint.shrinkage import shrink_matrix
from scenarios.blends import score_best_blend, stack_groups

CHAIN = gs.simulate.chain(6, 0.5)


def draw_groups(covariances, row_count, rng):
    return [rng.multivariate_normal(np.zeros(len(c)), c, row_count) for c in covariances]


def test_shrinkage_is_the_posterior_mean_under_a_fixed_prior():
    # A prior of 30 rows is half of the weight beside 30 rows, and three quarters beside 10.
    assert shrink_matrix(np.array(1.0), np.array(5.0), 0.5, 10 / 30) == pytest.approx(4)


def test_exponent_gives_the_geometric_mean(rng):
    first, second = wishart(9, np.eye(4)).rvs(2, rng)
    middle = shrink_matrix(first, second, 0, exponent=0.5)
    np.testing.assert_allclose(middle @ np.linalg.solve(second, middle), first)


def test_subjects_are_predicted_better_than_by_the_best_blend(rng):
    mean = np.asarray(gs.simulate.chain(20, 0.5).covariance)
    signs = np.where(rng.random((6, 20)) < 0.1, -1, 1)
    covariances = mean * signs[:, None] * signs[..., None]
    train, test = (draw_groups(covariances, count, rng) for count in (30, 300))
    fit = gs.JointModel(*stack_groups(train)).fit(gs.CV(3), similarity=0)
    assert fit.score(*stack_groups(test)) > score_best_blend(train, test) + 0.2


def test_equal_groups_are_shrunk_and_unrelated_ones_are_not(rng):
    def fit_shrinkage(covariances):
        model = gs.JointModel(*stack_groups(draw_groups(covariances, 100, rng)))
        chosen = model.fit(gs.CV(3), similarity=0).selection.iloc[0]
        return 1 - (1 - chosen["shrinkage"]) * chosen["exponent"]

    assert fit_shrinkage([CHAIN.covariance] * 12) > 0.7
    assert fit_shrinkage(wishart(8, np.eye(6)).rvs(4, rng)) < 0.15


def test_chain_coupling_tunes_both_penalties_for_a_change_point(rng):
    signs = np.array([1, -1] * 3)
    covariances = [CHAIN.covariance] * 4 + [CHAIN.covariance * np.outer(signs, signs)] * 4
    train, test = (stack_groups(draw_groups(covariances, count, rng)) for count in (30, 300))
    model = gs.JointModel(*train)
    fit = model.fit(gs.CV(3), coupling="chain")
    assert fit.selection["similarity"][0] > fit.selection["penalty"][0] > 0
    assert fit.score(*test) > model.fit(gs.CV(3), similarity=0).score(*test) + 0.05


@pytest.mark.parametrize("similarity", [0, 0.05])
def test_solution_is_that_of_the_shrunk_covariances(grouped_data, similarity):
    data = grouped_data[::10]
    fit = gs.JointModel(data, "site").fit(gs.CV(2), similarity=similarity)
    assert fit.converged
    assert fit.verify().agrees
    penalty, _, shrinkage, exponent, shrinks_variances, _ = fit.selection.iloc[0]
    assert shrinkage > 0.1
    assert not shrinks_variances  # the groups' scales are 1, 2 and 3
    if not similarity:
        correlations = data.groupby("site").corr()
        mean = correlations.groupby(level=1).mean().to_numpy()
        own = mean @ fractional_matrix_power(np.linalg.solve(mean, correlations.loc["v"]), exponent)
        blend = (1 - shrinkage) * own + shrinkage * mean
        expected = gs.GraphicalModel.from_covariance(blend).fit(penalty).partial_correlation
        np.testing.assert_allclose(fit.fits["v"].partial_correlation, expected, atol=1e-4)


def test_result_ignores_units_even_if_a_column_is_constant_in_a_group(grouped_data):
    data = grouped_data[::10].assign(a=lambda frame: frame.a.where(frame.site != "u", 0))
    first, second = (
        gs.JointModel(data.assign(a=data.a * unit), "site").fit(gs.CV(3)) for unit in (1, 1e4)
    )
    pd.testing.assert_frame_equal(first.edges, second.edges, atol=1e-4)


def test_cv_fit_is_saved_and_resampled(grouped_data, tmp_path):
    fit = gs.JointModel(grouped_data, "site").fit(gs.CV(2))
    for include_data in (False, True):
        fit.save(tmp_path / "fit", include_data)
        restored = gs.load(tmp_path / "fit")
        assert str(restored.summary()) == str(fit.summary())
        assert restored.score(grouped_data, "site") == fit.score(grouped_data, "site")
        pd.testing.assert_frame_equal(restored.selection, fit.selection)
    assert restored.bootstrap(2).edges["u"].max() == 1


def test_each_row_is_scored_by_its_own_group(grouped_data):
    fit = gs.JointModel(grouped_data, "site").fit()
    rows = grouped_data.sample(30, random_state=0)
    expected = [
        multivariate_normal(fit.fits[site].location, fit.fits[site].covariance).logpdf(values)
        for site, *values in rows.itertuples(index=False)
    ]
    pd.testing.assert_series_equal(
        fit.score_samples(rows, "site"), pd.Series(expected, rows.index, name="score")
    )
    assert fit.score(rows.drop(columns="site"), rows["site"]) == pytest.approx(np.mean(expected))
    with pytest.raises(ValueError, match="labels of the fitted groups, 'u', 'v', 'w'; got 'x'"):
        fit.score(rows.assign(site="x"), "site")


def test_common_network_ignores_the_subjects_own_edges_and_means(rng, tmp_path):
    precisions = np.tile(CHAIN.precision, (12, 1, 1))
    precisions[:, 0, 5] = precisions[:, 5, 0] = rng.normal(0, 0.15, 12).clip(-0.3, 0.3)
    precisions[0, 0, 3] = precisions[0, 3, 0] = 0.5
    groups = draw_groups(np.linalg.inv(precisions), 2000, rng)
    joint = gs.JointModel(*stack_groups([3 * rows + k for k, rows in enumerate(groups)])).fit()
    common = joint.common
    assert sorted(common.graph.edges) == [(k, k + 1) for k in range(5)]
    expected_variances = np.mean([np.var(3 * rows, axis=0) for rows in groups], axis=0)
    np.testing.assert_allclose(np.diag(common.covariance), expected_variances, rtol=1e-3)
    common.save(tmp_path / "common", data=True)
    pd.testing.assert_frame_equal(gs.load(tmp_path / "common").inference(), common.inference())
    joint.save(tmp_path / "joint")
    with pytest.raises(ValueError, match="The common network needs the rows"):
        gs.load(tmp_path / "joint").common  # noqa: B018


@pytest.mark.parametrize("method", ["pearson", "polychoric", "copula", "student_t"])
def test_groups_that_differ_in_mean_have_no_common_edge(method, rng):
    groups = [np.round(rng.standard_normal((100, 4)) + shift) for shift in (0, 1, 2)]
    joint = gs.JointModel(*stack_groups(groups), method=method).fit(gs.CV(2), similarity=0)
    assert joint.common.n_edges == 0


def test_column_that_one_subject_lacks_is_named(rng):
    rows = pd.DataFrame(rng.normal(size=(60, 3)), columns=list("abc"))
    rows.loc[:19, "b"] = np.nan
    with pytest.raises(ValueError, match="In group 0: These columns have no observed values: 'b'"):
        gs.JointModel(rows, by=np.arange(60) // 20).fit("cv")
