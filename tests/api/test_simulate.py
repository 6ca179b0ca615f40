"""The public module `glassostat.simulate`."""

import numpy as np
import pytest
from scipy import stats

import glassostat as gs
from glassostat import simulate


def test_populations_match_definitions():
    np.testing.assert_allclose(simulate.chain(4, 0.5).covariance[0], [1, 0.5, 0.25, 0.125])
    np.testing.assert_allclose(
        simulate.star(4, 2, 0.5).covariance[1], [0.5, 1, 0.25, 0], atol=1e-15
    )
    assert np.count_nonzero(np.triu(simulate.grid(3, 0.1).precision, 1)) == 12
    assert np.count_nonzero(np.triu(simulate.scale_free(30, seed=0).precision, 1)) == 29
    assert np.linalg.eigvalsh(simulate.random(30, seed=0).precision)[0] == pytest.approx(0.1)
    with pytest.raises(ValueError, match="positive definite"):
        simulate.grid(5, 0.4)


def test_population_accepts_fit(data):
    fit = gs.GraphicalModel(data).fit()
    population = simulate.Population(fit)
    np.testing.assert_allclose(population.covariance, fit.covariance)
    assert list(population.sample(3, seed=0)) == list(data)


@pytest.mark.parametrize(("df", "kurtosis"), [(None, 0), (10, 1)])
def test_samples_have_expected_covariance_and_kurtosis(df, kurtosis):
    population = simulate.chain(3, 0.5)
    observations = population.sample(400_000, df=df, seed=0)
    np.testing.assert_allclose(observations.cov(), population.covariance, atol=0.01)
    np.testing.assert_allclose(stats.kurtosis(observations), kurtosis, atol=0.1)


@pytest.mark.parametrize("n", [2, 10])
def test_sample_covariance_has_wishart_moments(n):
    population = simulate.chain(3, 0.5)
    draws = np.array([population.sample_covariance(n, seed) for seed in range(20_000)])
    np.testing.assert_allclose(draws.mean(axis=0), population.covariance, atol=0.03)
    np.testing.assert_allclose(draws.var(axis=0), (1 + population.covariance**2) / n, rtol=0.08)


def test_recovery_improves_with_sample_size():
    table = simulate.recovery(simulate.chain(20, 0.3), [50, 5000], penalty=gs.Rate(3), trials=20)
    assert table["nobs"].tolist() == [50, 5000]
    assert table["success"][0] == 0
    assert table["success"][1] >= 0.9
    assert table["max_error"][1] < table["max_error"][0] / 2
    heavy_tailed = simulate.recovery(
        simulate.chain(20, 0.3), 5000, penalty=gs.Rate(3), trials=20, df=4
    )
    assert heavy_tailed["success"][0] < table["success"][1]


def test_planned_sample_size_reaches_target_and_half_does_not():
    population = simulate.chain(15, 0.25)
    n = simulate.plan(population, target=0.8, trials=40).nobs
    sensitivity = simulate.recovery(population, [n // 2, n], trials=100, seed=1)["sensitivity"]
    assert sensitivity[0] < 0.6
    assert sensitivity[1] > 0.75
    assert simulate.plan(population, max_nobs=20, trials=5).nobs is None


def test_random_draws_are_reproducible_only_with_seed():
    population = simulate.chain(4, 0.5)
    for draw in (
        lambda **options: population.sample(9, **options),
        lambda **options: population.sample_covariance(9, **options),
        lambda **options: simulate.random(20, **options).precision,
        lambda **options: simulate.scale_free(20, **options).precision,
    ):
        assert not np.array_equal(draw(), draw())
        assert np.array_equal(draw(seed=1), draw(seed=1))
