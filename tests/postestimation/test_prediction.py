"""Predictions, scores and samples from a fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glassostat as gs
from glassostat._linalg.precision import Precision
from glassostat._postestimation import conditional
from glassostat._utils import memory


@pytest.fixture
def fit():
    return gs.GraphicalModel(gs.simulate.random(12, seed=0).sample(300, seed=0) * 3 + 5).fit()


def compute_conditional_moments(fit, row, target_indices, observed_indices):
    """Return the Gaussian conditional means and standard deviations of the target variables."""
    sigma = fit.covariance.to_numpy()
    mean = fit.location.to_numpy()
    cross_covariance = sigma[np.ix_(observed_indices, target_indices)]
    slopes = np.linalg.solve(sigma[np.ix_(observed_indices, observed_indices)], cross_covariance)
    variances = np.diag(sigma[np.ix_(target_indices, target_indices)] - cross_covariance.T @ slopes)
    return mean[target_indices] + (row - mean)[observed_indices] @ slopes, np.sqrt(variances)


@pytest.mark.parametrize("batch_size", [50, 2**21])
def test_predictions_fitted_values_and_scores_match_gaussian_formulas(
    fit, rng, monkeypatch, batch_size
):
    monkeypatch.setattr(conditional, "_ENTRY_BATCH_SIZE", batch_size)
    missing_fractions = np.linspace(0, 0.7, 20)[:, None]
    observations = fit.sample(20, seed=1).mask(rng.random((20, 12)) < missing_fractions)
    observations.index += 100
    original = observations.copy()
    predictions, standard_deviations = fit.predict(observations, return_std=True)
    fitted = fit.fitted(observations)
    scores = fit.score_samples(observations)
    standardized = fit.residuals(observations, standardize=True)
    pd.testing.assert_frame_equal(standardized.isna(), observations.isna())
    pd.testing.assert_frame_equal(observations, original)
    pd.testing.assert_frame_equal(predictions[observations.notna()], observations, check_exact=True)
    pd.testing.assert_frame_equal(fit.residuals(observations), observations - fitted)
    for label, row in zip(observations.index, observations.to_numpy(), strict=True):
        missing = np.flatnonzero(np.isnan(row))
        observed = np.flatnonzero(~np.isnan(row))
        np.testing.assert_allclose(
            (predictions.loc[label, missing], standard_deviations.loc[label, missing]),
            compute_conditional_moments(fit, row, missing, observed),
        )
        mean, deviation = compute_conditional_moments(fit, row, observed[:1], observed[1:])
        assert fitted.loc[label, observed[0]] == pytest.approx(mean[0])
        expected_residual = (row[observed[0]] - mean[0]) / deviation[0]
        assert standardized.loc[label, observed[0]] == pytest.approx(expected_residual)
        density = stats.multivariate_normal(
            fit.location[observed], fit.covariance.loc[observed, observed]
        )
        assert scores[label] == pytest.approx(density.logpdf(row[observed]))
    np.testing.assert_allclose(fit.predict(np.full(12, np.nan)).iloc[0], fit.location)


def test_score_marginalizes_missing_values(data):
    fit = gs.GraphicalModel(data).fit()
    observed = list("acdfgh")
    density = stats.multivariate_normal(
        fit.location[observed], fit.covariance.loc[observed, observed]
    )
    assert fit.score(data.assign(b=np.nan, e=np.nan)) == pytest.approx(
        density.logpdf(data[observed]).mean()
    )


@pytest.mark.parametrize("hidden", [0, 1])
@pytest.mark.parametrize("method", ["pearson", "nonparanormal"])
def test_standardized_residuals_are_standard_normal(rng, method, hidden):
    latent = gs.simulate.chain(12, 0.5).sample(8000, seed=0) + hidden * rng.normal(size=(8000, 1))
    observations = (latent if method == "pearson" else np.exp(latent)) * np.logspace(-3, 3, 12)
    fit = gs.GraphicalModel(observations[:4000], method=method).fit(hidden=hidden)
    new_rows = observations[4000:].mask(rng.random((4000, 12)) < 0.4)
    residuals = fit.residuals(new_rows, standardize=True)
    np.testing.assert_allclose(residuals.mean(), 0, atol=0.1)
    np.testing.assert_allclose(residuals.std(), 1, atol=0.07)
    exceedance_rate = (residuals.abs() > 1.96).sum().sum() / residuals.count().sum()
    assert exceedance_rate == pytest.approx(0.05, abs=0.007)


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_standardized_residuals_find_a_faulty_column_in_small_units(data, method):
    observations = data * np.logspace(-3, 3, 8)
    fit = gs.GraphicalModel(observations[:300], method=method).fit()
    new_rows = observations[300:].copy()
    new_rows["b"] += 10 * observations["b"].std()
    assert (fit.residuals(new_rows, standardize=True).abs().idxmax(axis=1) == "b").all()


def test_oversized_sample_is_refused(fit):
    with pytest.raises(gs.TooLargeError, match="sample of 1,000,000,000,000 rows"):
        fit.sample(10**12)


@pytest.mark.parametrize("method_name", ["predict", "fitted", "score_samples"])
def test_conditioning_checks_the_memory_limit(fit, monkeypatch, method_name):
    monkeypatch.setattr(memory, "_MAX_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(memory, "get_memory_limit", lambda: 1000)
    with pytest.raises(gs.TooLargeError, match="fewer missing values"):
        getattr(fit, method_name)(np.full((10, 12), np.nan))


def test_samples_have_fitted_moments(fit):
    sample = fit.sample(200_000, seed=0)
    scale = np.sqrt(np.diag(fit.covariance))
    np.testing.assert_allclose((sample.mean() - fit.location) / scale, 0, atol=0.01)
    np.testing.assert_allclose(
        (sample.cov() - fit.covariance) / np.outer(scale, scale), 0, atol=0.012
    )
    assert not fit.sample(2).equals(fit.sample(2))


@pytest.mark.parametrize("method", ["pearson", "nonparanormal", "polychoric"])
def test_covariates_shift_predictions_and_samples(data, method):
    observations = data.assign(site=["u", "v"] * 200)
    observations["a"] += 3 * (observations["site"] == "v")
    fit = gs.GraphicalModel(observations, covariates="site", method=method).fit()
    sample = fit.sample(4000, 0, covariates=pd.DataFrame({"site": ["u", "v"] * 2000}))
    for table in (sample, fit.predict(observations.assign(a=np.nan))):
        assert table["a"][1::2].mean() - table["a"][::2].mean() == pytest.approx(3, abs=0.4)


def test_rank_method_predicts_and_samples_on_original_scale(data):
    observations = np.exp(2 * data).assign(
        b=pd.qcut(data["b"], [0, 0.7, 0.9, 1], ["no", "some", "much"])
    )
    fit = gs.GraphicalModel(observations, method="spearman").fit()
    sample = fit.sample(5000, seed=0)
    assert sample["b"].dtype == observations["b"].dtype
    assert (sample["b"] == "no").mean() == pytest.approx(0.7, abs=0.03)
    assert sample["c"].min() > 0
    assert stats.ks_2samp(sample["c"], observations["c"]).pvalue > 0.05
    predictions = fit.predict(observations.assign(e=np.nan))
    assert stats.spearmanr(predictions["e"], observations["e"]).statistic > 0.55


def test_predict_and_score_do_not_densify_precision(rng, monkeypatch):
    observations = np.repeat(rng.standard_normal((40, 1500)), 2, axis=1) + rng.random((40, 3000))
    fit = gs.GraphicalModel(observations).fit(0.8)
    monkeypatch.delattr(Precision, "to_dense")
    incomplete = fit.sample(5, seed=0).mask(rng.random((5, 3000)) < 0.2)
    assert np.isfinite(fit.predict(incomplete)).all(axis=None)
    assert np.isfinite(fit.score_samples(incomplete)).all()
