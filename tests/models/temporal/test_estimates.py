"""The estimates of a temporal model, against statsmodels and against the truth."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import fdrcorrection
from statsmodels.tsa.api import VAR

import glassostat as gs
from scenarios.diaries import Diary, Dynamics
from tests.models.temporal.conftest import NAMES


@pytest.fixture(scope="module")
def series(draw_table):
    return draw_table(Diary(1, 300))[NAMES] * [1, 10, 0.1, 3]


@pytest.mark.parametrize(("lags", "trend"), [(1, False), (3, False), (2, True)])
def test_complete_graph_matches_statsmodels(series, lags, trend):
    fit = gs.TemporalModel(series, lags=lags, trend=trend).fit(0, effects="all")
    expected = VAR(series).fit(lags, trend="ct" if trend else "c")
    lagged = slice(1 + trend, None)
    np.testing.assert_allclose(fit.temporal.coefficients, expected.params[lagged], rtol=1e-9)
    covariance = expected.sigma_u_mle * expected.nobs / (expected.nobs - 1 - trend)
    np.testing.assert_allclose(fit.contemporaneous.covariance, covariance, rtol=1e-6)
    # The errors are the classical ones, except where the robust ones are larger.
    ratios = fit.inference()["std_err"] / expected.stderr[lagged].to_numpy().ravel()
    assert ratios.min() == pytest.approx(1)
    assert ratios.max() < 1.3


def test_given_graph_is_generalized_least_squares(series):
    """If b's equation lacks a predictor, a's is least squares given b's residual."""
    pair = series[["a", "b"]].assign(b=series["b"] + 10 * series["a"])
    effects = pd.DataFrame({"source": ["a", "b", "b"], "target": ["a", "a", "b"]})
    fit = gs.TemporalModel(pair, trend=False).fit(effects=effects)
    earlier, later = (rows - rows.mean(axis=0) for rows in (pair.values[:-1], pair.values[1:]))
    slope = earlier[:, 1] @ later[:, 1] / (earlier[:, 1] @ earlier[:, 1])
    regressors = np.c_[earlier, later[:, 1] - slope * earlier[:, 1]]
    expected = np.c_[np.linalg.lstsq(regressors, later[:, 0], rcond=None)[0][:2], [0, slope]]
    np.testing.assert_allclose(fit.temporal.coefficients, expected, atol=2e-3)


def test_search_finds_the_graph_and_no_later_lag(draw_table, dynamics):
    fit = gs.TemporalModel(draw_table(Diary(1, 1500))[NAMES], lags=2).fit()
    np.testing.assert_array_equal(fit.temporal.coefficients.loc[1] != 0, dynamics.coefficients != 0)
    assert (fit.temporal.edges["lag"] == 1).all()
    np.testing.assert_array_equal(fit.contemporaneous.precision != 0, dynamics.precision != 0)
    assert fit.between is None


@pytest.mark.parametrize(
    ("design", "options"),
    [
        (Diary(800, 10, (0.15, 0.05)), {}),
        (Diary(800, 10, missing_fraction=0.15), {"trend": False}),
        (Diary(400, 20, prompts=4, is_unequal=True), {}),
        (Diary(400, 20, slope_spread=3), {}),
        (Diary(800, 12), {"lags": 2}),
        (Diary(2000, 5), {}),
    ],
)
def test_short_panels_are_unbiased(draw_table, dynamics, design, options):
    fit = design.build_model(draw_table(design), **options).fit()
    assert fit.trend == bool(design.slope_spread)
    errors = fit.inference()["coefficient"].to_numpy().reshape(-1, 4, 4).copy()
    errors[0] -= dynamics.coefficients
    assert np.abs(errors.diagonal(axis1=1, axis2=2).mean(axis=1)).max() < 0.02
    assert np.abs(errors).max() < 0.06


@pytest.mark.filterwarnings("ignore:The series are too short")
def test_three_rows_for_each_subject_give_bounded_estimates(draw_table, dynamics):
    design = Diary(500, 3)
    for seed in range(4):
        fit = design.build_model(draw_table(design, seed)).fit(effects="all")
        np.testing.assert_allclose(fit.temporal.coefficients, dynamics.coefficients, atol=0.5)


def test_between_network_is_free_of_the_dynamics(rng):
    dynamics = Dynamics(np.array([[0.6, 0.25], [0, 0.6]]), np.array([[1, -0.6], [-0.6, 1]]))
    design = Diary(3000, 10)
    table = design.draw_table(dynamics, rng)
    assert table.groupby("subject")[[0, 1]].mean().corr().iloc[0, 1] > 0.4
    between = design.build_model(table).fit(0).between
    np.testing.assert_allclose(between.covariance, np.eye(2), atol=0.15)


def test_outcomes_missing_at_random_are_unbiased(rng):
    rows = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 4000)
    rows[1:, 0] += 0.5 * rows[:-1, 1]
    rows[rows[:, 0] > 0.5, 1] = np.nan
    estimates = gs.TemporalModel(rows).fit(effects="all").temporal.coefficients
    np.testing.assert_allclose(estimates, [[0, 0], [0.5, 0]], atol=0.08)


def test_covariate_removes_a_common_cause(draw_table, dynamics):
    design = Diary(30, 60, prompts=6)
    table = draw_table(design)
    table["hour"] = pd.Categorical(table["time"])
    table[NAMES] += np.sin(table[["time"]].to_numpy()) * 2
    fit = design.build_model(table, covariates="hour").fit(effects="all")
    np.testing.assert_allclose(fit.temporal.coefficients, dynamics.coefficients, atol=0.09)
    assert (fit.predict(table) - table[NAMES]).std().max() < 1.3


def test_results_do_not_depend_on_row_order_column_order_or_units(diary, fit, rng):
    changed = diary.iloc[rng.permutation(len(diary)), ::-1].assign(b=diary["b"] * 1e6 + 1e9)
    other = gs.TemporalModel(changed, "subject", "day", "time").fit()
    columns = ["source", "target", "standardized", "probability"]
    pd.testing.assert_frame_equal(other.temporal.edges[columns], fit.temporal.edges[columns])
    for name in ("contemporaneous", "between"):
        # The solver stops at a duality gap of 1e-8, which bounds the squared error.
        actual = getattr(other, name).partial_correlation.loc[NAMES, NAMES]
        np.testing.assert_allclose(actual, getattr(fit, name).partial_correlation, atol=1e-4)


def test_nonparanormal_ignores_monotone_transforms(series):
    plain, skewed = (
        gs.TemporalModel(rows, method="nonparanormal").fit()
        for rows in (series, np.exp(series / series.std()))
    )
    np.testing.assert_allclose(plain.temporal.coefficients, skewed.temporal.coefficients, atol=0.02)
    assert (skewed.forecast(2)["lower"] > 0).all()


def test_intervals_invert_the_tests(fit):
    table = fit.inference(0.8)
    assert ((table["lower"] * table["upper"] > 0) == (table["pvalue"] < 0.2)).all()
    np.testing.assert_allclose(table["qvalue"], fdrcorrection(table["pvalue"])[1])
    assert table["selected"].sum() == fit.temporal.n_edges == len(fit.temporal.edges)


def test_subjects_are_shrunk_between_their_own_estimates_and_the_group(dynamics):
    design = Diary(40, 80, (0.15, 0.15), scale_spread=0.3)
    truth = design.draw_coefficients(dynamics, np.random.default_rng(1))
    table = design.draw_table(dynamics, np.random.default_rng(1))
    fit = design.build_model(table, trend=False).fit()
    shrunken = np.array([subject.temporal.coefficients for subject in fit.subjects.values()])
    own = [VAR(rows.values[:, :4]).fit(1) for _, rows in table.groupby("subject")]
    for rival in (
        np.array([result.params[1:] for result in own]),
        fit.temporal.coefficients.values,
    ):
        assert np.mean((shrunken - truth) ** 2) < 0.8 * np.mean((rival - truth) ** 2)
    variances = [subject.covariance.iloc[0, 0] for subject in fit.subjects.values()]
    assert np.corrcoef(variances, [result.sigma_u[0, 0] for result in own])[0, 1] > 0.95
