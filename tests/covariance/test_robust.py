"""The t scatter and the cellwise method."""

import tracemalloc

import numpy as np
import pytest
from scipy.stats import multivariate_t

import glassostat as gs
from glassostat._covariance import pearson
from glassostat._covariance.gross_errors import has_gross_errors
from tests.helpers import get_edge_set

CHAIN = gs.simulate.chain(12, 0.6)
CHAIN_EDGES = get_edge_set(gs.GraphicalModel.from_covariance(CHAIN.covariance, 1e4).fit())


def draw_t_rows(n, df, rng, population=CHAIN):
    scales = np.sqrt((df - 2) / rng.chisquare(df, (n, 1)))
    return population.sample(n, seed=rng).to_numpy() * scales


def get_tails(fit):
    return fit.state.estimator_input.covariance.tails


def test_t_scatter_matches_the_maximum_likelihood_estimate(rng):
    values = draw_t_rows(3000, 4, rng)
    fit = gs.GraphicalModel(values, method="student_t").fit(0)
    df = get_tails(fit).df
    assert df == pytest.approx(4, abs=0.4)
    location = values.mean(axis=0)
    scatter = np.cov(values.T)
    for _ in range(200):
        residuals = values - location
        weights = (df + 12) / (df + np.sum(residuals @ np.linalg.inv(scatter) * residuals, axis=1))
        location = np.average(values, axis=0, weights=weights)
        scatter = residuals.T * weights @ residuals / len(values)
    np.testing.assert_allclose(get_tails(fit).scatter_ratio * fit.covariance, scatter, atol=0.015)
    expected_score = multivariate_t(location, scatter, df).logpdf(values).mean()
    assert fit.score(values) == pytest.approx(expected_score, abs=0.005)


def test_t_scatter_of_gaussian_rows_is_nearly_pearsons():
    data = CHAIN.sample(1000, seed=0)
    robust = gs.GraphicalModel(data, method="student_t").sample_covariance
    np.testing.assert_allclose(robust, gs.GraphicalModel(data).sample_covariance, atol=0.01)


def test_shifted_rows_are_left_out_and_have_finite_low_scores():
    values = CHAIN.sample(2000, seed=0).to_numpy(copy=True)
    clean = gs.GraphicalModel(values[100:]).sample_covariance
    values[:100] += 6
    fit = gs.GraphicalModel(values, method="student_t", serial=False).fit()
    np.testing.assert_allclose(fit.model.sample_covariance, clean, atol=0.02)
    assert get_tails(fit).outlier_fraction == pytest.approx(0.05, abs=0.005)
    assert "of them are left out" in " ".join(str(fit.summary()).split())
    scores = fit.score_samples(values)
    assert -60 < scores[:100].median() < scores[100:].quantile(0.01)


def test_wide_t_scatter_is_factored_and_finds_more_edges_than_pearson(rng, monkeypatch):
    monkeypatch.setattr(pearson, "MIN_FACTORED_SIZE", 100)
    values = draw_t_rows(80, 3, rng, gs.simulate.chain(200, 0.6))
    fit = gs.GraphicalModel(values, method="student_t").fit()
    assert fit.state.estimator_input.covariance.correlation.factor.shape == (200, 80)
    is_true = np.abs(fit.edges["source"] - fit.edges["target"]) == 1
    assert is_true.sum() > 170
    assert is_true.mean() > 0.9


@pytest.mark.parametrize("outlier", [6, -999])
def test_cellwise_covariance_is_close_to_that_without_the_outliers(rng, outlier):
    values = CHAIN.sample(3000, seed=0).to_numpy()
    corrupted = np.where(
        rng.random(values.shape) < 0.03, outlier + rng.random(values.shape), values
    )
    model = gs.GraphicalModel(corrupted, method="cellwise")
    np.testing.assert_allclose(model.sample_covariance, np.cov(values.T), atol=0.04)
    assert get_edge_set(model.fit()) == CHAIN_EDGES


def test_cellwise_keeps_the_rare_category_of_a_binary_column(rng):
    values = np.c_[CHAIN.sample(1000, seed=0), rng.random(1000) < 0.03]
    variance = gs.GraphicalModel(values, method="cellwise").sample_covariance.iloc[-1, -1]
    assert variance == pytest.approx(values[:, -1].var(), rel=0.01)


def test_cellwise_partial_correlations_have_no_bias_from_undetected_outliers(rng):
    values = CHAIN.sample(10_000, seed=0).to_numpy()
    corrupted = np.where(
        rng.random(values.shape) < 0.05, 5 * rng.standard_normal(values.shape), values
    )
    actual = gs.GraphicalModel(corrupted, method="cellwise").fit(0).partial_correlation
    expected = gs.GraphicalModel(values).fit(0).partial_correlation
    assert np.diag(actual - expected, 1).mean() == pytest.approx(0, abs=0.005)


@pytest.mark.parametrize("method", ["student_t", "copula"])
def test_gross_errors_give_the_covariance_of_missing_values(rng, method):
    values = draw_t_rows(1000, 8, rng)
    is_error = rng.random(values.shape) < 0.02
    model = gs.GraphicalModel(np.where(is_error, 999 + values, values), method=method)
    expected = gs.GraphicalModel(np.where(is_error, np.nan, values), method=method)
    np.testing.assert_allclose(model.sample_covariance, expected.sample_covariance, atol=0.02)
    assert "appear to be errors" in " ".join(str(model.fit().summary()).split())


def test_copula_keeps_a_separated_mode_that_other_columns_predict():
    values = CHAIN.sample(1000, seed=0).to_numpy()
    separated, expected = (
        gs.GraphicalModel(table, method="copula").fit(0).partial_correlation
        for table in (values + 50 * (values > 1.8), values)
    )
    np.testing.assert_allclose(separated, expected, atol=1e-9)


def test_search_for_gross_errors_in_wide_data_needs_no_square_matrix(rng):
    values = rng.normal(size=(60, 6000))
    values[0, ::50] = 1000
    tracemalloc.start()
    has_gross_errors(values, include_rows=True)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 8 * 6000**2 / 3
