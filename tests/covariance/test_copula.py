"""The copula of tied, skewed and incomplete columns."""

import itertools

import numpy as np
import pytest
from scipy.stats import multivariate_normal

import glassostat as gs
from glassostat._covariance.interval_sites import TiedValues
from glassostat._covariance.latent_intervals import LatentIntervals
from scenarios.studies import Study

COVARIANCE = gs.simulate.chain(4, 0.6).covariance


def estimate_latent_correlation(values, method="copula", **options):
    covariance = gs.GraphicalModel(values, method=method, **options).sample_covariance.to_numpy()
    return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))


def test_row_likelihoods_match_gaussian_integrals():
    lower = np.array([[-np.inf, 0.5, -0.3, -np.inf], [0.2, 0.2, -np.inf, 1.0]])
    upper = np.array([[0.5, 1.2, np.inf, np.inf], [0.2, 0.2, np.inf, 1.0]])
    ties = TiedValues(LatentIntervals(lower, upper, lower))
    box, point = ties.compute_log_likelihoods(np.linalg.inv(COVARIANCE))
    marginal = multivariate_normal(cov=COVARIANCE[:3, :3], seed=0)
    assert box == pytest.approx(
        np.log(marginal.cdf(upper[0, :3], lower_limit=lower[0, :3])), abs=0.01
    )
    known = [0, 1, 3]
    expected = multivariate_normal(cov=COVARIANCE[np.ix_(known, known)]).logpdf(lower[1, known])
    assert point == pytest.approx(expected)


def test_probabilities_of_all_ordinal_rows_sum_to_one(rng):
    values = Study(margins="floor").draw_sample(COVARIANCE, 1000, rng).values
    fit = gs.GraphicalModel(values, method="copula").fit()
    probabilities = np.exp(fit.score_samples(np.array(list(itertools.product(range(4), repeat=4)))))
    assert probabilities.sum() == pytest.approx(1, abs=0.01)
    assert probabilities[0] == pytest.approx(np.mean(values.sum(axis=1) == 0), abs=0.03)


@pytest.mark.parametrize("margins", ["skewed", "censored", "mixed", "ordinal", "floor"])
@pytest.mark.parametrize("missing", [None, "at random"])
def test_latent_correlations_are_recovered(margins, missing, rng):
    study = Study(margins=margins, missing=missing, missing_fraction=0.3)
    values = study.draw_sample(COVARIANCE, 8000, rng).values
    np.testing.assert_allclose(estimate_latent_correlation(values), COVARIANCE, atol=0.045)


def test_items_that_are_missing_when_a_neighbor_is_high_keep_their_chain(rng):
    latent = rng.multivariate_normal(np.zeros(4), COVARIANCE, 5000)
    items = np.digitize(latent, [-1, -0.3, 0.3, 1]).astype(float)
    items[:, [0, 2]] = np.where(
        (items[:, [1]] > 2) & (rng.random((5000, 2)) < 0.85), np.nan, items[:, [0, 2]]
    )
    assert sorted(gs.GraphicalModel(items, method="copula").fit().graph.edges) == [
        (0, 1),
        (1, 2),
        (2, 3),
    ]
    assert gs.GraphicalModel(items, method="polychoric").fit().n_edges > 3


@pytest.mark.parametrize("n", [60, 3000])
def test_covariates_act_on_the_latent_variables(n, rng):
    covariate = rng.standard_normal(n)
    latent = rng.multivariate_normal(np.zeros(4), COVARIANCE, n) + covariate[:, None]
    items = np.digitize(latent, [-1, 0, 1])
    actual = estimate_latent_correlation(items, covariates=covariate)
    np.testing.assert_allclose(actual, COVARIANCE, atol=3 / np.sqrt(n))
    fit = gs.GraphicalModel(items, covariates=covariate, method="copula").fit()
    slopes = fit.state.estimator_input.margins.coefficients[1] / covariate.std()
    np.testing.assert_allclose(slopes, np.sqrt(0.5), atol=3 / np.sqrt(n))


def test_matrices_have_the_columns_units(rng):
    values = Study(margins="mixed").draw_sample(COVARIANCE, 500, rng).values * [1, 10, 100, 1000]
    fit = gs.GraphicalModel(values, method="copula").fit()
    np.testing.assert_allclose(np.diag(fit.covariance), values.var(axis=0), rtol=1e-3)
    np.testing.assert_allclose(fit.location, values.mean(axis=0))
