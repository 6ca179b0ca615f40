"""Series are detected, and independent rows are not, whether or not they are sorted."""

import numpy as np
import pytest

import glassostat as gs
from scenarios.studies import draw_filtered_noise
from tests.helpers import get_edge_set

pytestmark = pytest.mark.filterwarnings("ignore::glassostat.DataWarning")


def is_series(observations, **options):
    return gs.GraphicalModel(observations, **options).state.estimator_input.is_series


def draw_drift(n, p, step_sd, rng):
    return rng.standard_normal((n, p)) + step_sd * rng.standard_normal((n, p)).cumsum(axis=0)


def draw_three_walks(p, rng):
    observations = rng.standard_normal((300, p))
    observations[:, 1:4] = observations[:, 1:4].cumsum(axis=0)
    return observations


def draw_season(period, shape, rng):
    return draw_filtered_noise([1], np.r_[1, np.zeros(period - 1), -0.7], shape, rng)


def draw_floor_items(factor, rng):
    latent = 0.7 * factor + 0.7 * rng.standard_normal((len(factor), 10))
    return np.searchsorted([0.5, 1.2, 1.8], latent + np.linspace(-0.5, 1, 10))


SERIES = {
    "weak drift": lambda rng: draw_drift(300, 20, 0.07, rng),
    "slow drift": lambda rng: draw_drift(50_000, 5, 0.002, rng),
    "three walks in 10 columns": lambda rng: draw_three_walks(10, rng),
    "three walks in 200 columns": lambda rng: draw_three_walks(200, rng),
    "two columns": lambda rng: draw_filtered_noise([1], [1, -0.7], (300, 2), rng),
    "three columns": lambda rng: draw_filtered_noise([1], [1, -0.5], (300, 3), rng),
    "negative autocorrelation": lambda rng: draw_filtered_noise([1], [1, 0.6], (300, 8), rng),
    "oscillation": lambda rng: draw_filtered_noise([1], [1, 0, 0.8], (400, 10), rng),
    "monthly season": lambda rng: draw_season(12, (240, 10), rng),
    "weekly season": lambda rng: draw_season(52, (520, 10), rng),
}


@pytest.mark.parametrize("name", SERIES)
def test_series_is_detected_and_has_few_false_edges(rng, name):
    fits = [gs.GraphicalModel(SERIES[name](rng)).fit() for _ in range(5)]
    assert all(fit.state.estimator_input.is_series for fit in fits)
    assert sum(fit.n_edges for fit in fits) <= 2


def test_series_is_detected_with_weights_missing_values_or_a_time_column(rng):
    observations = draw_filtered_noise([1], [1, -0.6], (400, 4), rng)
    assert is_series(observations, weights=np.exp(1.5 * rng.standard_normal(400)))
    assert is_series(np.where(rng.random((400, 4)) < 0.3, np.nan, observations))
    assert is_series(np.c_[np.arange(400), observations])


@pytest.mark.parametrize("n", [30, 60, 200])
def test_independent_rows_are_rarely_taken_for_a_series(rng, n):
    """About four block lengths and signs are tested, each at the level 0.05 / n."""
    population = gs.simulate.chain(40, 0.6)
    assert sum(is_series(population.sample(n, rng)) for _ in range(300)) <= max(
        300 * 4 * 0.05 / n, 1
    )


@pytest.mark.parametrize("n", [500, 20_000])
@pytest.mark.parametrize("key", ["total", "subscale", "item", "unrecorded"])
def test_sorted_floor_items_keep_their_graph(rng, key, n):
    factor = rng.standard_normal((n, 1))
    items = draw_floor_items(factor, rng)
    summed = {"total": items, "subscale": items[:, :5], "item": items[:, 7:8], "unrecorded": factor}
    fit = gs.GraphicalModel(items[summed[key].sum(axis=1).argsort(kind="stable")]).fit()
    assert not fit.state.estimator_input.is_series
    assert get_edge_set(fit) == get_edge_set(gs.GraphicalModel(items).fit())


def test_rare_counts_are_not_taken_for_a_series(rng):
    assert sum(is_series(rng.poisson(0.03, (500, 30))) for _ in range(100)) <= 1
