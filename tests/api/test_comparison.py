"""Permutation tests of differences between groups."""

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from glassostat._covariance.pearson import compute_residuals
from glassostat._resampling.permutation_statistic import _estimate_mean_lag_factor
from scenarios.studies import Study

COVARIANCE = gs.simulate.chain(8, 0.4).covariance
SERIES = Study(dependence="autoregressive", dependence_level=0.85)
FLOOR_ITEMS = Study(margins="floor", method="polychoric")


def draw_two_groups(rng, first_study, second_study, sizes, mean_shift=0):
    first = first_study.draw_sample(COVARIANCE, sizes[0], rng)
    second = second_study.draw_sample(COVARIANCE, sizes[1], rng, mean_shift)
    rows = np.vstack([first.values, second.values])
    return {"data": rows, "by": np.repeat([0, 1], sizes), "method": first_study.method}


def draw_wide_groups_with_covariate(rng):
    site_codes = rng.integers(5, size=60)
    rows = rng.standard_normal((60, 100)) + rng.standard_normal((5, 100))[site_codes]
    return {"data": rows, "by": np.arange(60) < 20, "covariates": site_codes.astype(str)}


def draw_subject_series(rng):
    """Draw two groups of ten subjects, each with a series of 50 rows and its own covariance."""
    covariances = [np.cov(Study().draw_sample(COVARIANCE, 30, rng).values.T) for _ in range(20)]
    rows = np.vstack([SERIES.draw_sample(covariance, 50, rng).values for covariance in covariances])
    return {"data": rows, "by": np.arange(1000) < 500, "clusters": np.arange(1000) // 50}


def draw_short_series(rng):
    """Draw two series that are each too short to be detected reliably."""
    study = Study(dependence="moving average", dependence_level=0.25, tails="t", tail_df=4)
    covariance = 0.7 + 0.3 * np.eye(40)
    rows = np.vstack([study.draw_sample(covariance, 70, rng).values for _ in range(2)])
    return {"data": rows, "by": np.arange(140) < 70}


NULL_CASES = {
    "short series": draw_short_series,
    "unequal sizes and means": lambda rng: draw_two_groups(rng, Study(), Study(), (60, 400), 2),
    "series against rows": lambda rng: draw_two_groups(rng, SERIES, Study(), (200, 600)),
    "two drifts": lambda rng: draw_two_groups(rng, *[Study(dependence="drift")] * 2, (400, 400)),
    "t3 against Gaussian": lambda rng: draw_two_groups(
        rng, Study(tails="t", tail_df=3), Study(), (100, 400)
    ),
    "floor items": lambda rng: draw_two_groups(rng, FLOOR_ITEMS, FLOOR_ITEMS, (200, 400), 1),
    "wide with a covariate": draw_wide_groups_with_covariate,
    "ten subjects against ten": draw_subject_series,
}


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
@pytest.mark.parametrize("case", NULL_CASES)
def test_compare_controls_type_i_error(case):
    rejection_counts = np.zeros(3)
    for seed in range(40):
        arguments = NULL_CASES[case](np.random.default_rng(seed))
        result = gs.compare(**arguments, centrality="strength", n_permutations=19, seed=seed)
        node_pvalue = result.centrality["adjusted_pvalue"].min()
        rejection_counts += np.array([result.pvalue, result.strength_pvalue, node_pvalue]) <= 0.05
    assert rejection_counts.max() <= 7  # Binomial(40, 0.05) exceeds 7 with probability 0.001


def compute_mean_null_pvalues(covariance, studies, row_count, replicate_count):
    """Return the mean overall and total strength p-values, which are 0.6 if they are uniform."""
    labels = np.repeat(np.arange(len(studies)), row_count)
    pvalues = []
    for rng in np.random.default_rng(0).spawn(replicate_count):
        rows = np.vstack(
            [study.draw_sample(covariance, row_count, rng).values for study in studies]
        )
        result = gs.compare(rows, labels, method="pearson", n_permutations=4)
        pvalues.append([result.pvalue, result.strength_pvalue])
    return np.mean(pvalues, axis=0)


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
@pytest.mark.parametrize(
    ("second_study", "p", "row_count"),
    [(Study("drift", 0.7), 30, 50), (Study("band-passed"), 90, 120)],
)
def test_strength_test_is_unbiased_if_one_group_is_a_series(second_study, p, row_count):
    covariance = gs.simulate.chain(p, 0.6).covariance
    _, mean_pvalue = compute_mean_null_pvalues(covariance, [Study(), second_study], row_count, 15)
    assert mean_pvalue > 0.42  # 2.5 standard errors under 0.6


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
def test_strength_test_is_unbiased_if_one_wide_group_is_incomplete():
    covariance = gs.simulate.chain(15, 0.93).covariance
    studies = [Study(), Study(missing="completely at random", missing_fraction=0.1)]
    _, mean_pvalue = compute_mean_null_pvalues(covariance, studies, 18, 12)
    assert mean_pvalue > 0.4


def test_strength_test_detects_edges_of_the_smaller_group():
    groups = [gs.simulate.chain(6, 0.6).sample(200, 0), gs.simulate.chain(6, 0).sample(2000, 1)]
    labels = np.repeat([0, 1], [200, 2000])
    result = gs.compare(np.vstack(groups), labels, n_permutations=19)
    assert result.strength_pvalue == 0.05
    assert result.strength_difference > 1.5


@pytest.mark.parametrize(("shift", "expected"), [(0, "pearson"), (1.5, "copula")])
def test_ratings_with_different_means_are_compared_by_the_copula(shift, expected):
    labels = np.repeat([0, 1], 200)
    latent = gs.simulate.chain(5, 0.4).sample(400, seed=0).to_numpy() + shift * labels[:, None]
    result = gs.compare(np.digitize(latent, [-1.2, -0.4, 0.4, 1.2]), labels, n_permutations=1)
    assert [fit.method for fit in result.fits.values()] == [expected] * 2


def test_lag_factor_matches_bartlett_formula_for_a_long_season(rng):
    values = Study("seasonal", 0.7, period=52).draw_sample(np.eye(100), 500, rng).values
    residuals = compute_residuals(values, np.ones((500, 1)), True)
    season_counts = np.arange(1, 10)
    expected = 1 + 2 * np.sum(0.49**season_counts * (1 - 52 * season_counts / 500))
    assert _estimate_mean_lag_factor(residuals) == pytest.approx(expected, rel=0.1)


def test_missing_values_are_not_outliers_in_a_strongly_correlated_pair(rng):
    rows = gs.simulate.chain(2, 0.98).sample(4000, rng).to_numpy(copy=True)
    rows[2000:, 1] += 0.2 * rng.standard_normal(2000)
    labels = np.arange(4000) >= 2000
    expected = gs.compare(rows, labels, n_permutations=1).statistic
    rows[2000::20, 1] = np.nan
    assert gs.compare(rows, labels, n_permutations=1).statistic == pytest.approx(expected, rel=0.1)


def test_two_variables_give_sample_correlations_and_fisher_statistic():
    first = gs.simulate.chain(2, 0.9).sample(20_000, seed=0)
    second = gs.simulate.chain(2, 0.8).sample(10_000, seed=1)
    labels = np.arange(30_000) >= 20_000
    comparison = gs.compare(np.vstack([first, second]), labels, penalty=0.3, n_permutations=1)
    expected = [group.corr().iloc[0, 1] for group in (first, second)]
    np.testing.assert_allclose(comparison.edges.loc[0, ["first", "second"]].tolist(), expected)
    expected_statistic = np.ptp(np.arctanh(expected)) / np.sqrt(1 / 20_000 + 1 / 10_000)
    assert comparison.statistic == pytest.approx(expected_statistic, rel=0.03)


def test_pair_that_differs_most_is_listed_although_no_fit_has_it(data):
    data.loc[data.index % 2 == 1, "a"] *= -1
    comparison = gs.compare(data, data.index % 2, penalty=1, n_permutations=19)
    assert [fit.n_edges for fit in comparison.fits.values()] == [0, 0]
    assert set(comparison.edges["source"]) == {"a"}
    assert comparison.edges["adjusted_pvalue"].min() == comparison.pvalue == 0.05


@pytest.mark.parametrize("method", ["pearson", "kendall", "polychoric"])
def test_compare_detects_differing_edge(method):
    chain_precision = gs.simulate.chain(6, 0.4).precision
    modified_precision = chain_precision.copy()
    modified_precision[0, 4] = modified_precision[4, 0] = -0.45
    groups = {
        "u": gs.simulate.Population(chain_precision).sample(500, seed=0),
        "v": gs.simulate.Population(modified_precision).sample(900, 1),
    }
    observations = pd.concat(groups, names=["group"]).round().clip(-2, 2).reset_index("group")
    comparison = gs.compare(observations, by="group", n_permutations=99, method=method)
    assert comparison.pvalue == 0.01
    significant_edges = comparison.edges[comparison.edges["adjusted_pvalue"] <= 0.05]
    assert significant_edges[["source", "target"]].values.tolist() == [[0, 4]]
    assert comparison.fits["u"].penalty == comparison.fits["v"].penalty
    assert "u (n = " in str(comparison.summary())


def test_compare_detects_edge_and_centrality_differences_among_three_groups():
    rho_by_group = {"u": 0.0, "v": 0.0, "w": 0.6}
    observations = pd.concat(
        {
            label: gs.simulate.chain(3, rho).sample(300, seed=ord(label))
            for label, rho in rho_by_group.items()
        }
    )
    comparison = gs.compare(
        observations,
        observations.index.get_level_values(0),
        centrality=["predictability", "strength"],
        n_permutations=99,
    )
    assert comparison.pvalue == comparison.strength_pvalue == 0.01
    top_edge = comparison.edges.iloc[0]
    partials = gs.GraphicalModel(observations.loc["w"]).fit(0).partial_correlation
    expected = partials.loc[top_edge["source"], top_edge["target"]]
    assert top_edge["w"] == pytest.approx(expected, abs=0.005)
    assert top_edge["difference"] == np.ptp(top_edge[list(rho_by_group)])
    strength = comparison.centrality.query("centrality == 'strength'")
    assert strength["w"].iloc[1] == pytest.approx(partials[1].drop(1).sum(), abs=0.01)
    assert (strength["adjusted_pvalue"] == 0.01).all()
    predictability = comparison.centrality.query("centrality == 'predictability'")
    expected = comparison.fits["w"].centrality()["predictability"]
    np.testing.assert_allclose(predictability["w"], expected)


def test_paired_comparison_has_more_power_than_unpaired(data):
    follow_up = data.assign(a=data["a"] + 0.12 * data["h"])
    waves = [wave.assign(wave=k, person=data.index) for k, wave in enumerate([data, follow_up])]
    observations = pd.concat(waves, ignore_index=True).sample(frac=1, random_state=0)
    assert gs.compare(observations, "wave", paired="person", n_permutations=99).pvalue == 0.01
    assert gs.compare(observations.drop(columns="person"), "wave", n_permutations=99).pvalue > 0.2


def test_column_constant_in_one_group_is_isolated_in_that_group(data):
    comparison = gs.compare(
        data.assign(a=data.a * (data.index % 2)), data.index % 2, n_permutations=9
    )
    assert comparison.fits[0].graph.degree["a"] == 0 < comparison.fits[1].graph.degree["a"]
    assert "in group 0: 'a'" in str(comparison.summary())


def test_compare_reports_invalid_groups_and_too_few_units(data):
    with pytest.raises(ValueError, match="it has 1"):
        gs.compare(data, np.ones(400))
    with pytest.raises(ValueError, match="more than one group"):
        gs.compare(data, data.index % 2, paired=data.index)
    with pytest.raises(ValueError, match="in one cluster"):
        gs.compare(data, data.index % 2, paired=data.index // 2, clusters=data.index % 7)
    with pytest.warns(gs.DataWarning, match="too few independent units"):
        gs.compare(data, data.index // 200, clusters=data.index // 100, n_permutations=9)
