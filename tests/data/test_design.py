"""Row weights and clusters."""

import numpy as np
import pandas as pd
import pytest

import glassostat as gs

METHODS = ["pearson", "spearman", "kendall", "polychoric"]


@pytest.mark.parametrize(
    ("method", "missing"), [*((name, "pairwise") for name in METHODS), ("pearson", "em")]
)
@pytest.mark.parametrize("missing_fraction", [0, 0.1])
def test_integer_weights_are_equivalent_to_repeated_rows(
    data, rng, method, missing, missing_fraction
):
    observations = data.assign(**data[["a", "b", "c"]].round().clip(-1, 2))
    observations = observations.mask(rng.random(observations.shape) < missing_fraction)
    repeat_counts = rng.integers(4, size=400)
    options = {"method": method, "missing": missing}
    weighted = gs.GraphicalModel(observations.assign(w=7.0 * repeat_counts), weights="w", **options)
    repeated = gs.GraphicalModel(
        observations.loc[observations.index.repeat(repeat_counts)], **options
    )
    np.testing.assert_allclose(weighted.sample_covariance, repeated.sample_covariance, atol=2e-6)
    np.testing.assert_allclose(weighted.fit(1).location, repeated.fit(1).location, atol=2e-6)


def test_weights_with_covariates_match_weighted_least_squares(data, rng):
    weights = rng.exponential(size=400)
    model = gs.GraphicalModel(data, covariates="a", weights=weights)
    inverse = np.linalg.inv(np.cov(data.T, aweights=weights, ddof=0))[1:, 1:]
    np.testing.assert_allclose(model.sample_covariance, np.linalg.inv(inverse) * 400 / 399)
    assert model.nobs == pytest.approx(weights.sum() ** 2 / (weights @ weights) - 1)
    assert "With their weights, the 400 rows have an effective sample size of" in str(
        model.fit().summary()
    )


@pytest.mark.parametrize("rule", ["auto", "ebic", "cv", "stars", "rate"])
@pytest.mark.parametrize("method", ["pearson", "nonparanormal"])
def test_rows_with_negligible_weight_do_not_affect_any_rule(data, rng, rule, method):
    star_data = gs.simulate.star(8, 7, 0.8).sample(400, seed=0).set_axis(data.columns, axis=1)
    observations = pd.concat([data, star_data]).assign(w=np.repeat([1, 1e-6], 400))
    observations = observations.sample(frac=1, random_state=0)
    fit = gs.GraphicalModel(observations, weights="w", method=method).fit(rule)
    assert fit.partial_correlation.loc["a", "c":].abs().max() < 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": np.r_[-1, np.ones(399)]}, "row 0 has -1"),
        ({"weights": np.r_[np.ones(399), np.nan]}, "row 399 has nan"),
        ({"weights": np.zeros(400)}, "400 rows with a weight of 0"),
        ({"weights": np.r_[1e9, np.ones(399)]}, "so unequal"),
        ({"weights": "w"}, "weights must name columns .* 'w'"),
        ({"weights": np.arange(400), "method": np.cov}, "weights works with"),
        ({"clusters": np.ones(400)}, "two labels"),
        ({"clusters": [None, *range(399)]}, "every row"),
    ],
)
def test_invalid_weights_or_clusters_raise(data, options, message):
    with pytest.raises(ValueError, match=message):
        gs.GraphicalModel(data, **options)


@pytest.mark.parametrize("rule", ["auto", "ebic", "rate"])
def test_cluster_means_add_no_false_edges(rng, rule):
    subject_codes = rng.integers(15, size=600)
    observations = pd.DataFrame(
        rng.standard_normal((600, 20)) + rng.standard_normal((15, 20))[subject_codes]
    )
    model = gs.GraphicalModel(observations.assign(subject=subject_codes), clusters="subject")
    fit = model.fit(rule)
    assert fit.n_edges == 0 < gs.GraphicalModel(observations).fit(rule).n_edges
    assert "15 clusters" in str(fit.summary())
    assert fit.bootstrap(2).unit == "clusters"


def test_cluster_variance_inflation_matches_design_effect(rng):
    clusters = rng.integers(400, size=4000)
    # The intraclass correlation is 1/3.
    observations = rng.normal(size=(400, 20))[clusters] + rng.normal(size=(4000, 20)) * 2**0.5
    cluster_sizes = np.bincount(clusters)
    expected = 1 + (cluster_sizes @ cluster_sizes / 4000 - 1) / 3**2
    model = gs.GraphicalModel(observations, clusters=clusters)
    inflation = model.state.estimator_input.variance_inflation
    assert inflation.dependence_factor == pytest.approx(expected, rel=0.1)
