"""The adjustment for serial dependence, clusters and heavy tails."""

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from scenarios.studies import SERIAL_STRUCTURES, Study, draw_filtered_noise
from tests.helpers import build_chain_edges, get_edge_set, get_summary_text

pytestmark = pytest.mark.filterwarnings("ignore::glassostat.DataWarning")


NOISE_STUDIES = [
    Study(),
    Study(tails="volatility"),
    *(Study(tails="t", tail_df=df) for df in (3, 5, 10)),
    *(Study(dependence=structure, dependence_level=0.7) for structure in SERIAL_STRUCTURES),
]


@pytest.mark.parametrize("study", NOISE_STUDIES)
def test_every_noise_type_averages_under_one_false_edge(rng, study):
    fits = (
        gs.GraphicalModel(study.draw_sample(np.eye(30), 300, rng).values).fit() for _ in range(10)
    )
    assert sum(fit.n_edges for fit in fits) < 10


def test_mixed_serial_and_white_columns_average_under_one_false_edge(rng):
    def count_edges(**options):
        observations = np.hstack(
            [
                draw_filtered_noise([1], [1, -coefficient], (400, 15), rng)
                for coefficient in (0.7, 0)
            ]
        )
        return gs.GraphicalModel(observations, **options).fit().n_edges

    assert sum(count_edges() for _ in range(10)) < 10
    assert sum(count_edges(serial=False) for _ in range(10)) > 50


@pytest.mark.parametrize("sort_keys", [["total"], [0], [0, 7, 11]])
def test_sorting_rows_leaves_graph_and_inference_unchanged(rng, sort_keys):
    latent = rng.standard_normal((900, 1)) + rng.standard_normal((900, 15))
    observations = pd.DataFrame(latent).round()
    order = observations.assign(total=observations.sum(axis=1)).sort_values(sort_keys).index
    expected = gs.GraphicalModel(observations).fit()
    fit = gs.GraphicalModel(observations.loc[order]).fit()
    assert get_edge_set(fit) == get_edge_set(expected)
    pd.testing.assert_frame_equal(fit.inference(), expected.inference())


def test_serial_dependence_is_reported_and_resampled_in_blocks(rng):
    noise = draw_filtered_noise([1], [1, -0.7], (1500, 10), rng)
    observations = noise @ np.linalg.cholesky(gs.simulate.chain(10, 0.5).covariance).T
    fit = gs.GraphicalModel(observations, serial="auto").fit(0.05)
    iid_fit = gs.GraphicalModel(observations, serial=False).fit(0.05)
    assert fit.precision.equals(iid_fit.precision)
    inflation = fit.state.estimator_input.variance_inflation
    assert inflation.dependence_factor == pytest.approx(
        1.49 / 0.51, rel=0.15
    )  # (1 + ρ²) / (1 − ρ²)
    assert "rows are a series" in get_summary_text(fit)
    block_bootstrap = fit.bootstrap(100)
    row_bootstrap = iid_fit.bootstrap(100)
    assert block_bootstrap.unit.startswith("blocks")
    assert row_bootstrap.unit == "rows"
    assert block_bootstrap.edges["std"][:9].mean() > 1.3 * row_bootstrap.edges["std"][:9].mean()
    assert fit.model.fit("cv").penalty > iid_fit.model.fit("cv").penalty
    with pytest.raises(ValueError, match="serial must be"):
        gs.GraphicalModel(observations, serial="yes")


def test_dependence_factor_of_a_slow_drift_matches_the_variance_of_correlations(rng):
    n = 5000
    pairs = np.triu_indices(10, 1)
    z_scores = []
    for _ in range(20):
        observations = rng.standard_normal((n, 10)) + 0.02 * rng.standard_normal((n, 10)).cumsum(0)
        inflation = gs.GraphicalModel(observations).state.estimator_input.variance_inflation
        factors = inflation.compute_pair_dependence_factors(*pairs)
        z_scores.append(np.corrcoef(observations.T)[pairs] * np.sqrt(n / factors))
    assert np.std(z_scores) == pytest.approx(1, abs=0.1)


def test_irregular_weights_reduce_the_serial_share_of_the_variance(rng):
    observations = draw_filtered_noise([1], [1, -0.7], (20_000, 10), rng)
    weights = rng.choice([1, 9], len(observations))
    estimator_input = gs.GraphicalModel(observations, weights=weights).state.estimator_input
    expected = 1 + (1.49 / 0.51 - 1) * 25 / 41  # the excess is divided by Kish's design effect
    assert estimator_input.variance_inflation.dependence_factor == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("method", ["pearson", "spearman", "kendall"])
def test_independent_rare_counts_have_no_edges(rng, method):
    assert gs.GraphicalModel(rng.poisson(0.02, (500, 100)), method=method).fit().n_edges == 0


def test_rare_columns_that_share_a_row_neither_hide_nor_add_edges(rng):
    chain = gs.simulate.chain(10, 0.3).sample(500, rng)
    rare_columns = np.eye(500, 3).repeat(2, axis=1)
    fit = gs.GraphicalModel(np.c_[chain, rare_columns]).fit()
    assert get_edge_set(fit) == build_chain_edges(range(10))


def test_slopes_that_vary_between_clusters_give_no_edges(rng):
    clusters = np.repeat(np.arange(30), 100)
    edge_count = 0
    for _ in range(40):
        observations = rng.standard_normal((3000, 6))
        observations[:, 3:] += rng.normal(0, 0.5, (30, 3))[clusters] * observations[:, :3]
        edge_count += gs.GraphicalModel(observations, clusters=clusters).fit().n_edges
    assert edge_count <= 4


@pytest.mark.parametrize("p", [10, 70])
def test_fourth_moments_match_their_definition_in_both_representations(p):
    data = gs.simulate.chain(p, 0.3).sample(200, seed=0, df=4)
    fit = gs.GraphicalModel(data, method="pearson").fit(0.5)
    moments = fit.state.estimator_input.variance_inflation.fourth_moments
    squares = ((data - data.mean()) / data.std(ddof=0)).to_numpy() ** 2
    i, j = np.triu_indices(p)
    np.testing.assert_allclose(moments.get_entries(i, j), (squares.T @ squares / 200)[i, j])


def test_resamples_of_series_inherit_its_dependence_factor(rng):
    study = Study(dependence="autoregressive", dependence_level=0.7)
    series = study.draw_sample(np.eye(5), 300, rng).values
    fit = gs.GraphicalModel(series, method="pearson").fit()

    def get_factor(result):
        return result.state.estimator_input.variance_inflation.dependence_factor

    assert get_factor(fit) > 1.5
    factors = fit.bootstrap(3, seed=0, statistic=get_factor).statistic
    np.testing.assert_allclose(factors, get_factor(fit))
