"""The normal score transform: its density, its inverse, and what its knots reveal."""

import io
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import glassostat as gs
from glassostat._covariance import knots
from glassostat._covariance.transforms import NormalScoreTransform

MARGINS = {
    "gaussian": lambda z: z,
    "lognormal": np.exp,
    "t3": lambda z: stats.t.ppf(stats.norm.cdf(z), 3),
    "zero-inflated": lambda z: np.maximum(np.expm1(z), 0),
    "rating": lambda z: np.digitize(z, [-1.3, -0.5, 0.4, 1.3]) + 1.0,
}


def sample_margin(name, n, seed=0):
    return MARGINS[name](gs.simulate.chain(3, 0.5).sample(n, seed).to_numpy())


def fit_nonparanormal(values, **options):
    return gs.GraphicalModel(values, method="nonparanormal", **options).fit(0.05)


def fit_column(column, weights=None):
    return NormalScoreTransform.from_values(np.array(column, float)[:, None], weights)


def draw_column(transform, n=10_000):
    return transform.invert(stats.norm.ppf((np.arange(n)[:, None] + 0.5) / n))[:, 0]


@pytest.mark.parametrize("n", [8, 30, 2000])
@pytest.mark.parametrize("margin", MARGINS)
@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
def test_density_integrates_to_one(margin, n):
    fit = fit_nonparanormal(sample_margin(margin, n))
    edges = np.sinh(np.linspace(-6, 6, 20_001))
    rows = np.full((len(edges) - 1, 3), np.nan)
    rows[:, 0] = (edges[1:] + edges[:-1]) / 2
    assert np.exp(fit.score_samples(rows)) @ np.diff(edges) == pytest.approx(1, abs=0.003)


def test_density_given_a_covariate_integrates_to_one(data):
    fit = fit_nonparanormal(np.exp(data[["a", "b", "c"]]), covariates="b")
    rows = pd.DataFrame({"a": np.arange(-20, 80, 0.005), "b": 1.5, "c": np.nan})
    assert np.exp(fit.score_samples(rows)).sum() * 0.005 == pytest.approx(1, abs=0.003)


@pytest.mark.parametrize("distribution", [stats.norm(), stats.lognorm(1), stats.t(3)])
@pytest.mark.parametrize(("n", "max_divergence"), [(200, 0.12), (5000, 0.012)])
def test_held_out_density_is_near_the_true_one(rng, distribution, n, max_divergence):
    transform = NormalScoreTransform.from_values(distribution.rvs((n, 40), random_state=rng), None)
    values = distribution.rvs((1000, 40), random_state=rng)
    log_density = stats.norm.logpdf(transform.apply(values))
    log_density += transform.compute_log_jacobian(values)
    assert 0 < np.mean(distribution.logpdf(values) - log_density) < max_divergence


@pytest.mark.parametrize("distribution", [stats.poisson(40), stats.nbinom(2, 0.15)])
def test_counts_with_chance_ties_keep_their_tails(rng, distribution):
    values = distribution.rvs((50, 200), random_state=rng).astype(float)
    transform = NormalScoreTransform.from_values(values, None)
    assert transform.apply(values).std(axis=0).max() < 1.9
    draws = transform.invert(rng.standard_normal((1000, 200)))
    assert np.mean(draws.std(axis=0) / values.std(axis=0)) == pytest.approx(1, abs=0.1)
    np.testing.assert_array_equal(draws, np.abs(draws.round()))


@pytest.mark.parametrize("margin", MARGINS)
def test_score_changes_with_units_by_the_log_of_the_scale(margin):
    train = sample_margin(margin, 200)
    test = sample_margin(margin, 50, seed=1)
    scales = np.array([1e-6, 3.7, 1e4])
    rescaled_scores = fit_nonparanormal((train - 7) * scales).score_samples((test - 7) * scales)
    expected = fit_nonparanormal(train).score_samples(test) - np.log(scales).sum()
    np.testing.assert_allclose(rescaled_scores, expected, atol=1e-6)


def test_level_midway_between_two_others_is_merged_alike_in_any_units():
    column = np.repeat([1.0, 2, 3], [20, 1, 9])
    for scale in np.linspace(0.1, 3, 30):
        np.testing.assert_array_equal(
            fit_column(column * scale).knots.scores, fit_column(column).knots.scores
        )


def test_outlier_lowers_the_score_but_has_bounded_influence_on_predictions():
    fit = fit_nonparanormal(sample_margin("gaussian", 500))
    rows = np.array([[0, np.nan, 0], [6, np.nan, 0], [4e6, np.nan, 0]])
    scores = fit.score_samples(rows)
    assert scores[0] - 5 > scores[1] > scores[2] + 1e9
    predictions = fit.predict(rows)[1]
    assert predictions[0] < predictions[1] == predictions[2] < 3


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
def test_outlier_does_not_change_the_cross_validated_penalty(data):
    contaminated = data.copy()
    contaminated.loc[data["a"].idxmax(), "a"] = 1e9
    losses = [
        gs.GraphicalModel(table, method="nonparanormal").fit("cv").selection.table["loss"].min()
        for table in (data, contaminated)
    ]
    assert losses[1] == pytest.approx(losses[0], abs=0.02)


@pytest.mark.parametrize("method", ["nonparanormal", "spearman", "kendall", "polychoric"])
def test_file_without_rows_holds_no_value_of_a_row(data, rng, tmp_path, method):
    data["b"] = np.maximum(data["b"], 0)
    data["c"] = np.digitize(data["c"], [-1, 0, 1]).astype(float)
    data.loc[0, "c"] = 1.2345
    weights = rng.lognormal(0, 1, len(data))
    gs.GraphicalModel(data, method=method, weights=weights).fit(0.1).save(tmp_path / "fit")
    with ZipFile(tmp_path / "fit") as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        arrays = [np.load(io.BytesIO(archive.read(name))).ravel() for name in names]
    values, counts = np.unique(data, return_counts=True)
    assert not np.isin(values[counts == 1], np.concatenate(arrays)).any()


@pytest.mark.parametrize("n", [9, 30, 1000])
def test_knots_do_not_depend_on_the_size_of_an_outlier(rng, n):
    column = rng.standard_normal(n)
    first, second = (fit_column([*column, outlier]).knots for outlier in (1e3, 1e9))
    np.testing.assert_equal(first, second)
    assert np.abs(first.values).max() < 10


def test_knots_do_not_single_out_the_heaviest_row(rng):
    column = rng.standard_normal(500)
    weights = np.ones(500)
    weights[0] = 300
    np.testing.assert_equal(fit_column(column, weights).knots, fit_column(column).knots)


def test_weights_shift_the_distribution(rng):
    column = rng.standard_normal(5000)
    draws = draw_column(fit_column(column, np.exp(column / 2)))
    assert (draws.mean(), draws.std()) == pytest.approx((0.5, 1), abs=0.04)


def test_column_of_two_rows_is_not_recoverable():
    first = fit_column([10.31, 14.52]).knots
    np.testing.assert_equal(first, fit_column([10.07, 14.11]).knots)


@pytest.mark.parametrize("zero_fraction", [0.02, 0.5, 0.95])
def test_draws_reproduce_a_point_mass(rng, zero_fraction):
    column = rng.lognormal(size=1000) * (rng.random(1000) > zero_fraction)
    draws = draw_column(fit_column(column))
    assert np.mean(draws == 0) == pytest.approx(np.mean(column == 0), abs=0.002)
    assert np.median(draws[draws > 0]) == pytest.approx(np.median(column[column > 0]), rel=0.2)
    assert draws.min() == 0


@pytest.mark.parametrize("n", [3, 12, 30, 1000])
def test_draws_from_a_positive_column_are_positive(rng, n):
    assert draw_column(fit_column(rng.lognormal(size=n))).min() > 0


@pytest.mark.parametrize("counts", [(2, 7, 12, 7, 2), (900, 80, 3, 12, 5), (2, 2, 3, 2, 2)])
def test_draws_reproduce_the_levels_of_a_rating_scale(counts):
    levels = np.array([-1.7, -0.6, 0.1, 2.5, 9.9])
    values, draw_counts = np.unique(
        draw_column(fit_column(levels.repeat(counts))), return_counts=True
    )
    np.testing.assert_array_equal(values, levels)
    n = sum(counts)
    np.testing.assert_allclose(draw_counts / 10_000, np.array(counts) / n, atol=0.5 / n + 2e-4)


@pytest.mark.parametrize(("n", "level_count"), [(6, 5), (40, 30), (3000, 1000)])
@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
def test_ordered_columns_are_sampled_as_valid_categories(rng, n, level_count):
    dtype = pd.CategoricalDtype([f"level {k}" for k in range(level_count)], ordered=True)
    items = pd.DataFrame(
        {
            name: pd.Categorical.from_codes(rng.permutation(n) % level_count, dtype=dtype)
            for name in "ab"
        }
    )
    sample = gs.GraphicalModel(items, method="spearman").fit(0.1).sample(2000, seed=0)
    assert (sample.dtypes == dtype).all()
    assert sample.notna().all(axis=None)
    assert sample["a"].nunique() > level_count / 2


def test_columns_are_fitted_independently_of_their_batch(rng, monkeypatch):
    values = np.hstack([sample_margin(name, 100) for name in MARGINS])
    values[rng.random(values.shape) < np.linspace(0, 1, values.shape[1])] = np.nan
    weights = rng.lognormal(size=100)
    expected = NormalScoreTransform.from_values(values, weights).knots
    monkeypatch.setattr(knots, "_ENTRY_BATCH_SIZE", 1)
    np.testing.assert_equal(NormalScoreTransform.from_values(values, weights).knots, expected)


@given(
    st.lists(
        st.tuples(
            st.sampled_from([np.nan, 0.0, 1.0, 2.5, 1e12]) | st.floats(-1e3, 1e3, width=32),
            st.sampled_from([1.0, 1.0, 1e-30, 7.0, 1e9]),
        ),
        min_size=1,
        max_size=80,
    )
)
def test_transform_is_finite_and_increasing_for_any_column(rows):
    column, weights = np.array(rows).T
    transform = fit_column(column, weights)
    grid = np.sinh(np.linspace(-30, 30, 201))[:, None]
    assert (np.diff(transform.apply(grid), axis=0) >= 0).all()
    assert np.isfinite(transform.compute_log_jacobian(grid)).all()
    assert (np.diff(draw_column(transform, 200)) >= 0).all()


def test_ties_that_differ_by_rounding_give_the_same_density(rng):
    changes = (0.15 * sample_margin("gaussian", 1000)).round(1)
    baselines = rng.integers(10, 60, changes.shape) / 10
    differences = (baselines + changes) - baselines
    assert len(np.unique(differences)) > len(np.unique(changes))
    expected, actual = (
        np.sum(NormalScoreTransform.from_values(values, None).compute_log_jacobian(values))
        for values in (changes, differences)
    )
    assert actual == pytest.approx(expected)
    scores = [fit_nonparanormal(x[:500]).score(x[500:]) for x in (changes, differences)]
    assert scores[1] == pytest.approx(scores[0], abs=0.02)
