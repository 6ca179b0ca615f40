"""Maximum likelihood with missing values, by the EM algorithm."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from threadpoolctl import threadpool_limits

import glassostat as gs
from glassostat._covariance import em, imputation, monotone_pattern
from tests.helpers import get_summary_text, mask_at_random


def test_em_maximizes_observed_data_likelihood(data):
    incomplete = data.iloc[:, :3].assign(
        b=data.b.where(data.a < 0.5), c=data.c.where(data.index % 4 > 0)
    )
    fit = gs.GraphicalModel(incomplete, missing="em").fit(0)
    groups_by_pattern = incomplete.groupby([incomplete.b.isna(), incomplete.c.isna()])
    observed_blocks = [group.dropna(axis=1) for _, group in groups_by_pattern]

    def compute_loss(parameters):
        mean = parameters[:3]
        cholesky = np.zeros((3, 3))
        cholesky[np.tril_indices(3)] = parameters[3:]
        loss = 0
        for block in observed_blocks:
            indices = incomplete.columns.get_indexer(block.columns)
            covariance = cholesky[indices] @ cholesky[indices].T
            loss -= stats.multivariate_normal(mean[indices], covariance).logpdf(block).sum()
        return loss

    optimum = optimize.minimize(compute_loss, [0, 0, 0, 1, 0, 1, 0, 0, 1])
    assert -fit.score(incomplete) * 400 == pytest.approx(optimum.fun, abs=1e-6)
    assert "EM converged" in str(fit.summary())


@pytest.mark.parametrize(
    ("n", "p", "missing_fraction"), [(300, 12, 0.3), (40, 90, 0.05), (90, 70, 0.1)]
)
def test_em_converges_to_fixed_point_of_reference_step(n, p, missing_fraction):
    observations = mask_at_random(gs.simulate.chain(p, 0.5).sample(n, seed=0), missing_fraction)
    model = gs.GraphicalModel(observations, missing="em")
    covariance = model.sample_covariance.to_numpy()
    prior_weight = model.state.estimator_input.covariance.em.regularized
    scatter = prior_weight * np.diag(observations.var(ddof=0))
    residual_sum = 0
    for row in (observations - model.fit(1).location).to_numpy(copy=True):
        is_missing = np.isnan(row)
        is_observed = ~is_missing
        cross_covariance = covariance[np.ix_(is_observed, is_missing)]
        slopes = np.linalg.solve(covariance[np.ix_(is_observed, is_observed)], cross_covariance)
        row[is_missing] = row[is_observed] @ slopes
        missing_block = np.ix_(is_missing, is_missing)
        scatter[missing_block] += covariance[missing_block] - cross_covariance.T @ slopes
        scatter += np.outer(row, row)
        residual_sum += row
    assert np.abs(scatter / (n + prior_weight) - covariance).max() < 1e-6
    assert np.abs(residual_sum / n).max() < 1e-6


def test_em_warns_at_max_iter(data, monkeypatch):
    monkeypatch.setattr(em, "MAX_ITER", 2)
    with pytest.warns(gs.ConvergenceWarning, match="EM did not converge in 2"):
        gs.GraphicalModel(mask_at_random(data, 0.2), missing="em")


def test_em_reports_unbounded_likelihood():
    observations = mask_at_random(gs.simulate.chain(20, 0.5).sample(30, seed=0), 0.4)
    fit = gs.GraphicalModel(observations, missing="em").fit()
    assert "no maximum" in get_summary_text(fit)


@pytest.mark.parametrize("missing_fraction", [0.03, 0.15, 0.35, 0.6])
def test_em_detects_collinear_columns_at_any_convergence_rate(data, missing_fraction):
    model = gs.GraphicalModel(
        mask_at_random(data.assign(twice=2 * data.a), missing_fraction), missing="em"
    )
    assert "no maximum" in get_summary_text(model.fit(0.1))


def draw_staggered_walks(rng, n=600, p=12):
    """Return random walks with a common trend, half of which start late."""
    walks = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1))).cumsum(axis=0)
    starts = np.linspace(0, 0.9 * n, p) * (np.arange(p) % 2)
    return np.where(np.arange(n)[:, None] < starts, np.nan, walks)


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
def test_em_on_late_starting_series_converges_to_nested_regressions(rng):
    walks = draw_staggered_walks(rng)
    model = gs.GraphicalModel(walks, method="pearson", missing="em")
    progress = model.state.estimator_input.covariance.em
    assert progress.converged
    assert progress.n_iter < 40
    rows = walks[~np.isnan(walks[:, -1])]
    expected = np.linalg.lstsq(np.c_[rows[:, :-1], np.ones(len(rows))], rows[:, -1])[0][:-1]
    covariance = model.sample_covariance.to_numpy()
    slopes = np.linalg.solve(covariance[:-1, :-1], covariance[:-1, -1])
    np.testing.assert_allclose(slopes, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [(monotone_pattern, "_MAX_NESTED_ROW_FRACTION", 0), (em, "_MIN_SINGLE_PRECISION_SIZE", 0)],
)
def test_em_estimate_is_independent_of_blocks_and_precision(rng, monkeypatch, module, name, value):
    data = mask_at_random(gs.simulate.chain(6, 0.5).sample(300, seed=0), 0.1)
    data.iloc[:100, 2] = data.iloc[:180, 4] = np.nan
    options = {
        "missing": "em",
        "weights": rng.lognormal(size=300),
        "covariates": pd.DataFrame({"age": rng.normal(size=300), "site": list("abc") * 100}),
    }
    expected = gs.GraphicalModel(data, **options).fit(0)
    monkeypatch.setattr(module, name, value)
    fit = gs.GraphicalModel(data, **options).fit(0)
    np.testing.assert_allclose(fit.covariance, expected.covariance, atol=1e-5)
    np.testing.assert_allclose(fit.location, expected.location, atol=1e-5)


def test_shards_of_rows_give_the_same_estimate_on_any_threads(data, monkeypatch):
    incomplete = data.mask(np.random.default_rng(0).random(data.shape) < 0.2)

    def estimate_covariance(thread_count):
        with threadpool_limits(thread_count):
            return gs.GraphicalModel(incomplete, missing="em").sample_covariance.to_numpy()

    expected = estimate_covariance(1)
    monkeypatch.setattr(imputation, "_MIN_PARALLEL_OPERATIONS", -np.inf)
    monkeypatch.setattr(imputation, "_NANOSECONDS_PER_OPERATION", 1e4)
    monkeypatch.setattr(imputation, "_MAX_OPERATIONS_PER_BATCH", 1e4)
    np.testing.assert_allclose(estimate_covariance(1), expected, atol=1e-10)
    np.testing.assert_array_equal(estimate_covariance(2), estimate_covariance(1))


def test_supplied_distances_do_not_change_the_imputation(rng):
    precision = np.asarray(gs.simulate.random(13, 6, seed=0).precision)
    values = rng.standard_normal((50, 13))
    is_missing = rng.random(values.shape) < np.linspace(0, 1, 50)[:, None]
    expected = values.copy()
    distances = imputation.impute_missing_values(expected, is_missing, precision, None).distances
    imputation.impute_missing_values(values, is_missing, precision, None, distances=distances)
    np.testing.assert_allclose(values, expected, atol=1e-12)
