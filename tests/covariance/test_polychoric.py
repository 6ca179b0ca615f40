"""Polychoric and polyserial correlations."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import glassostat as gs
from glassostat import GraphicalModel
from glassostat._r_bridge.migration import _read_inputs
from glassostat._utils import memory
from tests.helpers import (
    build_chain_edges,
    estimate_correlation,
    get_edge_set,
    get_summary_text,
    mask_at_random,
)


def estimate_thresholds(category_codes):
    cumulative_fractions = np.r_[0, np.bincount(category_codes).cumsum()] / len(category_codes)
    return np.clip(stats.norm.ppf(cumulative_fractions), -9, 9)


def test_polychoric_and_polyserial_maximize_likelihood(data):
    x = np.digitize(data.a, [-1, 0, 0.3])
    y = np.digitize(data.b, [-0.5, 1])
    z = stats.zscore(data.c)
    correlation = estimate_correlation(np.column_stack([x, y, z]), method="polychoric")
    x_thresholds = estimate_thresholds(x)
    y_thresholds = estimate_thresholds(y)

    def compute_polychoric_loss(rho):
        normal = stats.multivariate_normal(cov=[[1, rho], [rho, 1]])
        cdf = normal.cdf(np.stack(np.meshgrid(x_thresholds, y_thresholds, indexing="ij"), axis=-1))
        cell_probabilities = np.diff(np.diff(cdf, axis=0), axis=1)
        return -np.log(cell_probabilities[x, y]).sum()

    def compute_polyserial_loss(rho):
        conditional = stats.norm(rho * z, np.sqrt(1 - rho * rho))
        probabilities = conditional.cdf(y_thresholds[y + 1]) - conditional.cdf(y_thresholds[y])
        return -np.log(probabilities).sum()

    for compute_loss, estimate in (
        (compute_polychoric_loss, correlation.loc[0, 1]),
        (compute_polyserial_loss, correlation.loc[1, 2]),
    ):
        expected = optimize.minimize_scalar(compute_loss, bounds=(0, 0.9)).x
        assert estimate == pytest.approx(expected, abs=1e-4)


def test_polychoric_adds_no_false_edges():
    model = gs.GraphicalModel(
        gs.simulate.chain(25, 0.5).sample(2800, seed=0) > 1, method="polychoric"
    )
    selected_edges = get_edge_set(model.fit())
    assert model.nobs == pytest.approx(2800 / 5.2, rel=0.05)
    assert selected_edges >= build_chain_edges(range(25))
    assert len(selected_edges) <= 25


def test_polychoric_handles_skewed_items_with_empty_cells():
    latent = gs.simulate.chain(12, 0.5).sample(150, seed=0)
    items = latent.apply(lambda column: np.digitize(column, [1, 1.6, 2.1]))
    items[0] = np.digitize(latent[0], np.linspace(-1.5, 1.5, 6))
    model = gs.GraphicalModel(mask_at_random(items, 0.1), method="polychoric")
    assert np.abs(np.triu(model.sample_covariance, 1)).max() < 0.9
    assert len(get_edge_set(model.fit()) - build_chain_edges(range(12))) <= 1


@pytest.mark.parametrize("category_count", [9, 11])
def test_items_with_many_categories_are_treated_as_ordinal(category_count):
    latent = gs.simulate.chain(3, 0.6).sample(20_000, 0)
    observations = latent.apply(np.digitize, bins=np.linspace(0.8, 2.6, category_count - 1)).assign(
        age=latent[2]
    )
    fit = GraphicalModel(observations.drop(columns=2), method="polychoric").fit(0)
    assert fit.covariance.loc[0, 1] == pytest.approx(0.6, abs=0.02)
    assert "Taken as ordinal: 0, 1. Taken as continuous: 'age'." in get_summary_text(fit)


def sample_floor_items(n, cuts=(0.5, 1.2, 1.8)):
    latent = gs.simulate.chain(3, 0.6).sample(n, 0)
    return latent.apply(np.digitize, bins=cuts).astype(float)


def get_ordinal_mask(observations, method="polychoric"):
    return GraphicalModel(
        observations, method=method
    ).state.estimator_input.options.method.is_ordinal


@pytest.mark.parametrize("n", [20, 2000])
def test_standardized_ratings_give_the_same_correlations(n):
    items = sample_floor_items(n, cuts=(-1, 0, 1))
    pd.testing.assert_frame_equal(
        estimate_correlation((items - items.mean()) / items.std(), method="polychoric"),
        estimate_correlation(items, method="polychoric"),
        atol=1e-5,
    )


@pytest.mark.parametrize("cuts", [(1,), (0.5, 1.2, 1.8), np.linspace(0, 2.2, 20)])
def test_half_point_does_not_change_the_correlations(cuts):
    items = sample_floor_items(2000, cuts)
    expected = estimate_correlation(items, method="polychoric")
    items.loc[(items[0] == 1).idxmax(), 0] = 0.5
    assert get_ordinal_mask(items).all()
    np.testing.assert_allclose(
        estimate_correlation(items, method="polychoric"), expected, atol=0.005
    )


@pytest.mark.parametrize("has_covariate", [False, True])
@pytest.mark.parametrize(("missing_count", "decimals"), [(1, 16), (400, 2)])
def test_imputed_means_are_treated_as_missing(
    rng, tmp_path, missing_count, decimals, has_covariate
):
    items = sample_floor_items(2000)
    items.iloc[:missing_count, 0] = np.nan
    options = {"method": "polychoric", "covariates": rng.random(2000) if has_covariate else None}
    expected = GraphicalModel(items, **options).fit()
    filled = items.fillna(items.mean().round(decimals))
    GraphicalModel(filled, **options).fit().save(tmp_path / "fit", data=True)
    fit = gs.load(tmp_path / "fit")
    pd.testing.assert_frame_equal(fit.edges, expected.edges)
    pd.testing.assert_frame_equal(fit.inference(), expected.inference())
    assert fit.nobs == expected.nobs
    assert set(fit.sample(500, seed=0)[0]) == {0, 1, 2, 3}
    assert "In 0, values that equal the column's mean" in get_summary_text(fit)


def test_imputed_mean_is_found_in_standardized_ratings():
    items = sample_floor_items(2000)
    items.iloc[:400, 0] = np.nan
    standardized = ((items - items.mean()) / items.std()).fillna(0)
    np.testing.assert_allclose(
        estimate_correlation(standardized, method="polychoric"),
        estimate_correlation(items, method="polychoric"),
        atol=1e-5,
    )


@pytest.mark.parametrize(
    "edit_table",
    [lambda x: x[:1500], lambda x: x.round(1), lambda x: ((x - x.mean()) / x.std()).round(3)],
    ids=["rows removed", "one decimal", "standardized and rounded"],
)
def test_imputed_mean_is_found_in_an_edited_table(edit_table):
    items = sample_floor_items(2000, [-1.5, -0.7, 0.2, 1])
    items.iloc[:400, 0] = np.nan
    edited = edit_table(items.fillna(items.mean()))
    np.testing.assert_allclose(
        estimate_correlation(edited, method="polychoric"),
        estimate_correlation(items.loc[edited.index], method="polychoric"),
        atol=1e-5,
    )


@pytest.mark.parametrize(
    "levels", [(1, 2, 2.5, 3, 4), (0, 0.5, 1), (0, 0, 0.1, 0.3), (*[0] * 29, 1, 30)]
)
@pytest.mark.filterwarnings("ignore:.*like a code for missing")
def test_valid_level_that_equals_the_mean_is_not_missing(rng, levels):
    column = np.tile(levels, 30)
    items = np.column_stack([column, rng.integers(3, size=len(column))])
    model = GraphicalModel(items, method="polychoric")
    assert model.state.estimator_input.options.method.imputed_means is None


@pytest.mark.parametrize("n", [8, 20, 30])
def test_short_continuous_columns_are_not_ordinal(rng, n):
    assert not get_ordinal_mask(rng.normal(50, 1, (n, 3)).round(1)).any()


@pytest.mark.parametrize(("stored", "is_ordinal"), [({}, False), ({"most_levels": 21}, True)])
def test_r_list_formats_read_only_integer_columns_as_ordinal(stored, is_ordinal):
    items = sample_floor_items(500, np.linspace(-1, 1, 8))
    items[1] = items[1].clip(upper=3) / 2
    items[2] = items[2].clip(upper=3)
    method = _read_inputs({"method": "polychoric", **stored})["method"]
    assert get_ordinal_mask(items, method).tolist() == [is_ordinal, False, True]


def test_thousand_ordered_levels_are_solved():
    latent = gs.simulate.chain(20, 0.6).sample(3000, 0)
    items = latent.apply(lambda column: pd.qcut(column, 1000, labels=range(1000)))
    np.testing.assert_allclose(
        estimate_correlation(items, method="polychoric"), latent.corr(), atol=0.02
    )


def test_cross_tabulation_checks_the_memory_limit(monkeypatch):
    items = sample_floor_items(2000, np.linspace(-2, 2, 20))
    monkeypatch.setattr(memory, "_MAX_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(memory, "get_memory_limit", lambda: 10**4)
    with pytest.raises(gs.TooLargeError, match="up to 21 levels"):
        GraphicalModel(items, method="polychoric")
