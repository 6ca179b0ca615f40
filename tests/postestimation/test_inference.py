"""Confidence intervals and tests for the entries of the precision matrix."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glassostat as gs
from scenarios.studies import Study
from tests.helpers import build_chain_edges, get_edge_set


def test_inference_table_is_consistent_and_scale_equivariant(data):
    fit = gs.GraphicalModel(data * np.arange(1, 9)).fit()
    table = fit.inference()
    assert len(table) == 28
    significant = table[table["qvalue"] < 0.01]
    significant_edges = set(zip(significant["source"], significant["target"], strict=True))
    assert significant_edges == build_chain_edges("abcdefgh")
    assert table["selected"].sum() == len(get_edge_set(fit))
    np.testing.assert_allclose(table["qvalue"], stats.false_discovery_control(table["pvalue"]))
    unscaled_table = gs.GraphicalModel(data).fit(0.9).inference()
    np.testing.assert_allclose(unscaled_table["pvalue"], table["pvalue"])
    assert unscaled_table["precision"][0] == pytest.approx(2 * table["precision"][0])
    assert (fit.inference(0.5)["ci_lower"] > table["ci_lower"]).all()


def test_estimates_match_least_squares_with_covariates(data, rng):
    observations = data[["a", "b", "c"]].assign(age=rng.random(400))
    first_pair = gs.GraphicalModel(observations, covariates="age").fit().inference().iloc[0]
    inverse = np.linalg.inv(observations.cov() * 399)
    # The intercept, the covariate and c take 3 degrees of freedom, and the log's bias takes 1.5.
    # The rows' leverages then move the estimate by a small fraction of its standard error.
    assert first_pair["precision"] == pytest.approx(inverse[0, 1] * (400 - 4.5), rel=1e-3)
    assert first_pair["partial_correlation"] == pytest.approx(
        -inverse[0, 1] / np.sqrt(inverse[0, 0] * inverse[1, 1])
    )


def test_from_covariance_uses_gaussian_variance(data):
    expected = gs.GraphicalModel(data).fit().inference()
    table = gs.GraphicalModel.from_covariance(data.cov(ddof=0), 400).fit().inference()
    np.testing.assert_allclose(table["partial_correlation"], expected["partial_correlation"])
    assert (table["pvalue"] <= expected["pvalue"] * (1 + 1e-9)).all()
    assert "Gaussian variance" in table.attrs["notes"][0]


@pytest.mark.parametrize(("n", "rho"), [(100, 0.99), (30, 0.9)])
def test_strongly_correlated_pair_has_fishers_interval(n, rho):
    width_ratios = []
    for seed in range(50):
        rows = gs.simulate.chain(2, rho).sample(n, seed)
        pair = gs.GraphicalModel(rows).fit().inference().iloc[0]
        fisher_limits = stats.pearsonr(rows[0], rows[1]).confidence_interval()
        limits = [pair["partial_lower"], pair["partial_upper"]]
        width_ratios.append(np.ptp(np.arctanh(limits)) / np.ptp(np.arctanh(fisher_limits)))
    assert 1 <= np.median(width_ratios) <= 1.05
    assert max(width_ratios) < 2


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
@pytest.mark.parametrize("n", [16, 60])
@pytest.mark.parametrize(
    "study",
    [
        Study(),
        Study(tails="t", tail_df=3, weights="log-normal"),
        Study(dependence="clusters", cluster_size=4),
        Study(dependence="autoregressive", missing="at random"),
        Study(margins="skewed", method="nonparanormal"),
        Study(margins="ordinal", method="polychoric"),
    ],
)
def test_estimates_intervals_and_pvalues_agree(study, n, level, rng):
    values, options = study.draw_sample(gs.simulate.chain(10, 0.6).covariance, n, rng)
    table = gs.GraphicalModel(values, **options).fit().inference(level)
    is_significant = table["pvalue"] < 1 - level
    for estimate, lower, upper in (
        ("precision", "ci_lower", "ci_upper"),
        ("partial_correlation", "partial_lower", "partial_upper"),
    ):
        assert table[estimate].between(table[lower], table[upper]).all()
        assert (is_significant == ((table[lower] > 0) | (table[upper] < 0))).all()
    assert (np.sign(table["precision"]) == -np.sign(table["partial_correlation"])).all()


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
def test_outlier_in_unrelated_column_leaves_a_pairs_test_unchanged(rng):
    rows = np.c_[gs.simulate.chain(2, 0.8).sample(500, rng), rng.standard_normal(500)]
    expected = gs.GraphicalModel(rows).fit().inference().iloc[0]
    rows[0, 2] = 1000
    pair = gs.GraphicalModel(rows).fit().inference().iloc[0]
    assert pair["pvalue"] < 1e-50
    columns = ["ci_lower", "ci_upper", "partial_lower", "partial_upper"]
    np.testing.assert_allclose(pair[columns].astype(float), expected[columns].astype(float), 0.03)


def test_collinear_pairs_have_infinite_intervals(data):
    fit = gs.GraphicalModel(data.assign(copy=data["a"])).fit()
    with pytest.warns(gs.DataWarning, match="collinear"):
        table = fit.inference().set_index(["source", "target"])
    assert table.loc[("a", "copy"), "ci_upper"] == np.inf
    assert table.loc[("f", "g"), "qvalue"] < 1e-6
    assert not table.isna().any(axis=None)
    assert fit.bounds().precision_max_error is None


@pytest.mark.parametrize("method", ["spearman", "kendall", "polychoric"])
def test_rank_methods_have_intervals_but_no_bounds(data, method):
    fit = gs.GraphicalModel(data, method=method).fit()
    table = fit.inference()
    pearson_table = gs.GraphicalModel(data).fit().inference()
    np.testing.assert_allclose(table["partial_upper"], pearson_table["partial_upper"], atol=0.08)
    assert fit.bounds().covariance_max_error is None
    assert "bootstrap" in fit.bounds().withheld["precision_max_error"]


def test_indefinite_polychoric_matrix_gives_infinite_intervals():
    """Intervals that condition only on each pair's neighbours have under 50% coverage here."""
    population = gs.simulate.Population(np.eye(30) + 1.5)
    fit = gs.GraphicalModel(population.sample(400, seed=0) > 0, method="polychoric").fit()
    with pytest.warns(gs.DataWarning, match="indefinite.*every interval is infinite"):
        table = fit.inference()
    assert (table[["partial_lower", "partial_upper", "pvalue"]] == [-1, 1, 1]).all(axis=None)
    assert (table["ci_upper"] == np.inf).all()


def test_jackknife_is_invariant_to_row_order(data):
    fit = gs.GraphicalModel(data, method="spearman").fit()
    reversed_fit = gs.GraphicalModel(data[::-1], method="spearman").fit()
    pd.testing.assert_frame_equal(fit.inference(), reversed_fit.inference())


@pytest.mark.parametrize(
    ("parameter", "column"),
    [("partial_correlation", "partial_correlation"), ("precision", "precision")],
)
def test_edge_covariance_matches_monte_carlo_covariance(rng, parameter, column):
    population = gs.simulate.chain(4, 0.7)
    fit = gs.GraphicalModel(population.sample(50_000, rng)).fit()
    edge_covariance = fit.edge_covariance(parameter) * 50
    tables = (
        gs.GraphicalModel(population.sample(1000, rng)).fit(0).inference() for _ in range(600)
    )
    draws = pd.DataFrame(table.set_index(["source", "target"])[column] for table in tables)
    expected = draws[edge_covariance.index].cov()
    np.testing.assert_allclose(edge_covariance, expected, atol=0.15 * expected.max(axis=None))


def assert_unbounded(table):
    columns = ["ci_lower", "ci_upper", "partial_lower", "partial_upper", "pvalue"]
    assert (table[columns] == [-np.inf, np.inf, -1, 1, 1]).all(axis=None)


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
@pytest.mark.parametrize(
    "options",
    [{}, {"method": "spearman"}, {"method": "nonparanormal"}, {"weights": np.arange(400) % 3 + 1}],
)
def test_column_that_is_constant_in_one_group_has_unbounded_intervals(data, options):
    data.loc[:199, "a"] = 1.0
    fits = gs.JointModel(data, np.arange(400) // 200, **options).fit().fits
    with pytest.warns(gs.DataWarning, match="7 pairs .* constant"):
        table = fits[0].inference()
    assert_unbounded(table[table["source"] == "a"])
    assert np.isfinite(table.loc[table["source"] != "a", "std_err"]).all()
    assert np.isfinite(fits[1].inference()["std_err"]).all()
    bounds = fits[0].bounds()
    assert bounds.precision_max_error is None
    assert bounds.covariance_max_error is None


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
def test_singular_jackknife_replicate_gives_unbounded_intervals():
    rows = [[0, 1], [2, 3], [1, 0], [3, 4], [5, 2]]
    fit = gs.GraphicalModel(rows, clusters=[0, 0, 1, 1, 1]).fit()
    with pytest.warns(gs.DataWarning, match="1 pair had too few"):
        assert_unbounded(fit.inference())


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
def test_identical_clusters_give_unbounded_intervals(data):
    rows = np.tile(data.iloc[:40, :3], (2, 1))
    assert_unbounded(gs.GraphicalModel(rows, clusters=np.arange(80) // 40).fit().inference())


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
def test_compared_group_with_one_cluster_refuses_intervals_and_resamples(data):
    labels = np.arange(400) // 200
    fit = gs.compare(data, labels, clusters=labels, n_permutations=2).fits[0]
    for method in (fit.inference, fit.bootstrap):
        with pytest.raises(ValueError, match="requires at least two clusters"):
            method()


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
def test_mostly_missing_column_leaves_other_intervals_narrow(rng):
    widths = []
    for _ in range(10):
        rows = gs.simulate.chain(10, 0.5).sample(300, rng)
        rows.loc[15:, 0] = np.nan
        table = gs.GraphicalModel(rows).fit().inference().query("source >= 2")
        widths.append(np.median(table["partial_upper"] - table["partial_lower"]))
    assert np.median(widths) < 0.4  # 0.23 without that column, and 1.6 given it


@pytest.mark.parametrize("method", ["copula", "polychoric"])
@pytest.mark.parametrize("sign", [-1, 1])
def test_interval_of_mutually_exclusive_items_is_one_sided(method, sign):
    correlation = np.eye(4)
    correlation[0, 1] = correlation[1, 0] = -0.95
    latent = gs.simulate.Population(np.linalg.inv(correlation)).sample(600, seed=0)
    items = (latent > 0.8) * [1.0, -sign, 1, 1]
    items.loc[:9, 0] = np.nan
    table = gs.GraphicalModel(items, method=method).fit().inference()
    limits = table[["partial_lower", "partial_upper"]].to_numpy()
    assert limits[0, 0] <= sign * 0.95 <= limits[0, 1]
    assert (sign * limits[0] > 0).all()
    assert np.isinf(table[["ci_lower", "ci_upper"]]).sum(axis=1).tolist() == [1, 0, 0, 0, 0, 0]
    assert (np.abs(limits[1:]) < 0.6).all()
    assert "In 1 pair of ordinal columns" in table.attrs["notes"][-1]
