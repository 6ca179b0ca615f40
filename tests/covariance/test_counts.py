"""The count model: its integrals, its estimates, and what a fit does with rows."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.special import softmax
from scipy.stats import multinomial, multivariate_normal, norm, poisson

import glassostat as gs
from glassostat._covariance.counts.cells import (
    compute_log_probabilities,
    compute_sensitivities,
    compute_sites,
)
from glassostat._covariance.counts.detection import is_count_table
from glassostat._covariance.counts.identification import identify_covariance
from glassostat._data.observations import Observations
from scenarios.counts import draw_counts
from tests.helpers import build_chain_edges, get_edge_set, get_summary_text, mask_at_random


def build_model(table, **options):
    return gs.GraphicalModel(table, method="counts", **options)


def draw_chain(n, p, rho=0.5):
    return gs.simulate.chain(p, rho).sample(n, seed=0).to_numpy()


def to_proportions(table):
    return table.div(table.sum(axis=1), axis=0)


def detect_counts(values):
    values = np.array(values, float)
    return is_count_table(Observations.from_independent_rows(values, np.ones((len(values), 1))))


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(0)
    return pd.DataFrame(draw_counts(draw_chain(400, 20), rng, zero_fraction=0.1)).add_prefix("t")


@pytest.fixture(scope="module")
def fit(counts):
    return build_model(counts).fit()


@pytest.mark.parametrize(
    ("count", "mean", "variance"),
    [(0, -6, 1), (0, 3, 9), (0, -12, 30), (1, -3, 4), (7, 2, 0.01), (900, 2, 2)],
)
def test_site_and_probability_match_quadrature(count, mean, variance):
    nodes, step = np.linspace(-80, 20, 200_001, retstep=True)
    density = norm.pdf(nodes, mean, np.sqrt(variance)) * poisson.pmf(count, np.exp(nodes))
    posterior_mean = np.average(nodes, weights=density)
    posterior_variance = np.average((nodes - posterior_mean) ** 2, weights=density)
    arguments = [np.full((1, 1), float(value)) for value in (count, mean, variance)]
    value, precision = (array.item() for array in compute_sites(*arguments))
    assert precision == pytest.approx(1 / posterior_variance - 1 / variance, rel=0.01)
    site_mean = (mean / variance + value * precision) / (1 / variance + precision)
    assert site_mean - mean == pytest.approx(posterior_mean - mean, rel=0.01, abs=1e-4)
    expected = np.log(density.sum() * step)
    assert compute_log_probabilities(*arguments).item() == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("mean", "variance"), [(-3, 1), (0, 0.5), (-2, 4), (3, 0.1)])
def test_sensitivities_match_a_sum_over_counts(mean, variance):
    z, step = np.linspace(-6, 6, 601, retstep=True)
    rates = np.exp(mean + np.sqrt(variance) * z)
    joint = poisson.pmf(np.arange(2000)[:, None], rates) * norm.pdf(z) * step
    probabilities = joint.sum(axis=1) + 1e-300
    for order, polynomial in [(1, z), (2, z**2 - 1), (3, z**3 - 3 * z)]:
        expected = np.sum((joint @ z) * (joint @ polynomial) / probabilities)
        actual = compute_sensitivities(np.full((1, 1), mean), np.array([variance]), order)
        assert actual.item() == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("p", [10, 30])
def test_sparsity_identifies_the_covariance(p):
    covariance = gs.simulate.chain(p, 0.5).covariance
    centering = np.eye(p) - 1 / p
    identified = identify_covariance(centering @ covariance @ centering, np.zeros(p), 1e6)
    np.testing.assert_allclose(identified, covariance, atol=0.01)


def test_correlations_of_rare_columns_are_not_attenuated(rng):
    latent = draw_chain(3000, 40, 0.6)
    log_rates = 1.5 * latent - 1 + rng.normal(0, 0.7, (3000, 1))
    fit = build_model(rng.poisson(np.exp(log_rates))).fit()
    covariance = fit.model.sample_covariance.to_numpy()
    assert covariance.diagonal().mean() == pytest.approx(2.25, rel=0.05)
    assert np.diag(covariance, 1).mean() / covariance.diagonal().mean() == pytest.approx(
        0.6, abs=0.03
    )
    assert get_edge_set(fit) >= build_chain_edges(range(40))
    assert fit.n_edges <= 41


def test_structural_zeros_do_not_hide_the_graph(rng):
    latent = draw_chain(500, 30)
    is_present = latent > rng.uniform(-2, 0, 30)
    fit = build_model(
        rng.poisson(np.exp(5 + latent / 2 + rng.normal(size=(500, 1))) * is_present)
    ).fit()
    assert len(get_edge_set(fit) ^ build_chain_edges(range(30))) <= 2


@pytest.mark.parametrize(
    "draw_table",
    [
        lambda rng: rng.poisson(rng.lognormal(2, 1, 100) * rng.lognormal(0, 0.3, (500, 1))),
        lambda rng: rng.dirichlet(np.full(10, 2), 500),
        lambda rng: 100 * softmax(rng.normal(size=(500, 10)), axis=1).round(3),
        lambda rng: draw_counts(rng.normal(size=(500, 60)), rng, zero_fraction=0.6, dropout=0.3),
        lambda rng: draw_counts(rng.normal(size=(60, 120)), rng, dispersion=1),
    ],
    ids=["poisson", "dirichlet", "percentages", "sparse", "wide"],
)
def test_default_finds_no_edges_in_independent_abundances(draw_table, rng):
    table = draw_table(rng)
    table = table[:, table.any(axis=0)]
    with warnings.catch_warnings():
        warnings.simplefilter("error", gs.DataWarning)
        fit = gs.GraphicalModel(table).fit()
    assert fit.method == "counts"
    assert fit.n_edges == 0
    with pytest.warns(gs.DataWarning, match='Use method="counts"'):
        gs.GraphicalModel(table, method="pearson")


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.iloc[::-1, ::-1],
        to_proportions,
        lambda table: 100 * to_proportions(table),
    ],
    ids=["reversed", "proportions", "percentages"],
)
def test_estimate_is_invariant(counts, fit, convert):
    actual = build_model(convert(counts)).sample_covariance.loc[counts.columns, counts.columns]
    pd.testing.assert_frame_equal(actual, fit.model.sample_covariance, atol=1e-9)


def test_sparse_input_gives_the_same_estimate(counts, fit):
    actual = build_model(csr_array(counts.to_numpy())).sample_covariance
    np.testing.assert_allclose(actual, fit.model.sample_covariance)


def test_weights_act_as_repeated_rows(counts, fit):
    """Only ratios are compared, because the effective sample size affects the rest."""
    weights = 1 + np.arange(400) % 3
    repeated = build_model(counts.loc[counts.index.repeat(weights)], serial=False)
    centering = np.eye(20) - 1 / 20
    weighted_error, unweighted_error = (
        np.abs(
            centering
            @ (model.sample_covariance - repeated.sample_covariance).to_numpy()
            @ centering
        ).mean()
        for model in (build_model(counts, weights=weights), fit.model)
    )
    assert weighted_error < unweighted_error / 3


def test_covariate_removes_a_batch_effect_even_if_a_column_is_absent_from_a_batch(rng):
    batch = np.arange(400) % 2
    table = draw_counts(rng.normal(size=(400, 20)) + np.outer(batch, rng.normal(0, 2, 20)), rng)
    table[batch == 1, 0] = 0
    rule = gs.Auto(confirm=False)  # the default would take the batch for a common factor
    assert build_model(table).fit(rule).n_edges > 5
    assert build_model(table, covariates=batch).fit(rule).n_edges == 0


def test_missing_values_and_empty_rows_keep_the_correlations(counts, fit):
    table = mask_at_random(counts.astype(float), 0.05)
    table.iloc[:3] = 0
    incomplete = build_model(table).fit()
    difference = incomplete.model.sample_covariance - fit.model.sample_covariance
    assert np.abs(np.diag(difference, 1)).mean() < 0.05
    assert incomplete.score_samples().isna().tolist()[:4] == [True, True, True, False]


@pytest.mark.parametrize(
    ("convert", "options", "message"),
    [
        (lambda table: table.assign(t3=-table.t3), {}, "negative values: 't3'"),
        (lambda table: table.iloc[:, :3], {}, "at least 4 columns"),
        (lambda table: table.assign(t3=0), {}, "constant: 't3'"),
        (lambda table: table, {"center": False}, "center=False has no meaning"),
    ],
)
def test_invalid_input_is_refused_by_name(counts, convert, options, message):
    with pytest.raises(ValueError, match=message):
        build_model(convert(counts), **options)


def test_score_is_the_probability_of_a_row_given_its_total(counts, rng):
    fit = build_model(counts.iloc[:, :4]).fit(0.05)
    rows = np.array([row for row in itertools.product(range(7), repeat=4) if sum(row) == 6])
    proportions = softmax(rng.multivariate_normal(fit.location, fit.covariance, 20_000), axis=1)
    expected = [multinomial.pmf(row, 6, proportions).mean() for row in rows[::7]]
    actual = np.exp(fit.score_samples(pd.DataFrame(rows, columns=counts.columns[:4])))
    np.testing.assert_allclose(actual[::7], expected, rtol=0.06)
    assert actual.sum() == pytest.approx(1, abs=0.02)


def test_score_of_an_exact_composition_is_the_logistic_normal_density():
    table = softmax(draw_chain(200, 6), axis=1)
    fit = build_model(table).fit()
    contrasts = np.column_stack([np.eye(5), -np.ones(5)])
    ratios = multivariate_normal(contrasts @ fit.location, contrasts @ fit.covariance @ contrasts.T)
    expected = ratios.logpdf(np.log(table) @ contrasts.T) - np.log(table).sum(axis=1)
    np.testing.assert_allclose(fit.score_samples(), expected, atol=1e-3)


def test_prediction_follows_the_depth_and_the_graph(counts, fit):
    name = counts.median().idxmax()
    rows = counts.assign(**{name: np.nan})
    errors = [
        np.std(np.log(counts[name] + 0.5) - np.log(candidate.predict(rows)[name]))
        for candidate in (fit, fit.model.fit(1))
    ]
    assert errors[0] < 0.9 * errors[1]
    depth_ratios = fit.predict(10 * rows)[name] / fit.predict(rows)[name]
    assert depth_ratios.median() == pytest.approx(10, rel=0.15)
    np.testing.assert_allclose(fit.predict(rows)[name], fit.fitted()[name], rtol=0.05)
    assert fit.residuals(standardize=True).std().mean() == pytest.approx(1, abs=0.1)


def test_sample_resembles_the_table_and_survives_saving(counts, fit, tmp_path):
    sample = fit.sample(2000, seed=0)
    assert (sample == sample.round()).all(axis=None)
    np.testing.assert_allclose(np.log1p(sample).mean(), np.log1p(counts).mean(), atol=0.15)
    np.testing.assert_allclose((sample == 0).mean(), (counts == 0).mean(), atol=0.06)
    fit.save(tmp_path / "fit")
    loaded = gs.load(tmp_path / "fit")
    pd.testing.assert_frame_equal(loaded.sample(2000, seed=0), sample)
    assert loaded.score(counts) == fit.score(counts)
    assert "log abundances" in get_summary_text(loaded)
    np.testing.assert_allclose(build_model(to_proportions(counts)).fit().sample(5).sum(axis=1), 1)


def test_likelihood_ratio_rejects_only_the_wrong_graph(counts, fit):
    fits = (fit.model.fit(1), fit, fit.model.fit(0))
    pvalues = gs.likelihood_ratio(*fits, n_resamples=20, n_jobs=1)["pvalue"].to_numpy()
    assert pvalues[1] < 1e-6 < 0.01 < pvalues[2]
    clustered = build_model(counts, clusters=np.arange(400) // 4)
    with pytest.raises(ValueError, match="requires independent rows"):
        gs.likelihood_ratio(clustered.fit(1), clustered.fit())


def test_detection_requires_a_multiplier_of_each_row(counts, rng):
    factor = rng.normal(size=(500, 1))
    items = factor + rng.normal(size=(500, 20))
    floor_items = np.digitize(items, [0.5, 1.2, 1.8])
    share = rng.uniform(0, 100, 500)
    assert detect_counts(counts)
    assert detect_counts(to_proportions(counts).iloc[:, counts.mean().argsort()[1:]])
    assert detect_counts(rng.multinomial(300, rng.dirichlet(np.ones(8), 100)))
    for table in [
        items,
        np.exp(items),
        items > 0,
        floor_items,
        np.column_stack([floor_items, rng.integers(18, 80, 500)]),
        np.clip(np.rint(10 * np.exp(items)), 0, 100),  # visual analogue scales
        np.rint(100 + 15 * items),  # test scores
        rng.poisson(np.exp(2 + rng.normal(size=(500, 20)))),  # no row effect
        rng.poisson(np.exp(2 + factor * np.linspace(-0.7, 1, 20))),  # loadings of both signs
        items.argsort(axis=1),  # rankings
        np.eye(6)[rng.integers(6, size=500)],
        np.column_stack([share, 100 - share, rng.random((500, 5))]),
    ]:
        assert not detect_counts(table)


def test_default_chooses_the_method_for_anndata(counts, fit):
    anndata = pytest.importorskip("anndata")
    cells = anndata.AnnData(csr_array(counts.to_numpy(np.float32)))
    np.testing.assert_allclose(gs.GraphicalModel(cells).fit().precision, fit.precision)


def test_positive_chain_with_deep_reads_has_few_false_edges(rng):
    """Its row sums of Θ are weaker than the noise's leading eigenvector."""
    latent = draw_chain(2000, 30, 0.6)
    table = draw_counts(latent, rng, deviations=np.ones(30), zero_fraction=0.002)
    assert 29 <= build_model(table).fit().n_edges <= 31


def test_counts_are_detected_as_they_are_processed(rng):
    table = draw_counts(rng.standard_normal((500, 25)), rng, zero_fraction=0.02).astype(float)
    assert detect_counts(np.c_[table, rng.normal(7, 0.5, 500)])
    assert detect_counts(table * rng.uniform(0.99, 1.01, table.shape))
    assert detect_counts(table / np.exp(np.log(table + 0.5).mean(axis=1, keepdims=True)))
    assert detect_counts(rng.multinomial(rng.integers(500, 5000, 500), np.full(20, 0.05)))
