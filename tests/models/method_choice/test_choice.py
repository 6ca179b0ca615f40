"""What `method="auto"` chooses, and what a fit then does."""

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from scenarios.data_kinds import COVARIATE_KINDS, DATA_KINDS
from scenarios.graph_families import standardize_population
from tests.helpers import get_edge_set

POPULATION = standardize_population(gs.simulate.chain(12, 0.6).precision)
EXPECTED_METHODS = {
    "Gaussian": "pearson",
    "t3": "student_t",
    "t10": "student_t",
    "outlying rows": "student_t",
    "shifted rows": "student_t",
    "outlying cells": "cellwise",
    "log-normal": "copula",
    "log-t": "copula",
    "floor items": "copula",
    "binary items": "copula",
    "Ising": "pearson",
    "censored": "copula",
    "mixed": "copula",
    "ordinal at random": "copula",
    "skewed with zeros": "copula",
    "skewed with outlying rows": "copula",
    "skewed with outlying cells": "copula",
    "skewed with shifted cells": "copula",
    "slightly shifted cells": "cellwise",
    "t4 with outlying cells": "student_t",
    "ratings with codes": "copula",
    "ratings with clustered codes": "copula",
    "rounded with shifted cells": "cellwise",
    "t5 with shifted cells": "copula",
}


def draw_kind(kind, n=4000):
    return DATA_KINDS[kind](POPULATION, n, np.random.default_rng(0))


def get_summary_text(result):
    return " ".join(str(result.summary()).split())


@pytest.mark.filterwarnings("ignore:.*like a code for missing")
@pytest.mark.parametrize(("kind", "method"), EXPECTED_METHODS.items())
def test_default_chooses_the_method_and_finds_the_chain(kind, method):
    fit = gs.GraphicalModel(draw_kind(kind)).fit()
    assert fit.method == method
    assert f'chose method="{method}", because' in get_summary_text(fit)
    is_true = np.abs(fit.edges["source"] - fit.edges["target"]) == 1
    assert is_true.sum() == 11
    assert (~is_true).sum() <= 1


@pytest.mark.filterwarnings("ignore:One row gives")
@pytest.mark.parametrize(
    "kind", ["t4 with outlying cells", "outlying cells", "skewed with shifted cells", "floor items"]
)
def test_documented_calls_work_on_a_default_fit(kind, tmp_path):
    values = draw_kind(kind, 1000)[:, :6]
    model = gs.GraphicalModel(values)
    fit = model.fit()
    assert fit.method != "pearson"
    assert np.isfinite(fit.bounds().precision_max_error)
    assert fit.score(values) > model.fit(0.01).score(values) - (fit.method == "cellwise")
    assert fit.predict(np.where(np.eye(6), np.nan, values[:6])).notna().all(axis=None)
    assert fit.bootstrap(2, statistic=lambda f: f.method == fit.method).statistic.all(axis=None)
    assert gs.likelihood_ratio(fit, model.fit(0), n_resamples=10)["pvalue"][1] > 0.001
    fit.save(tmp_path / "fit")
    loaded = gs.load(tmp_path / "fit")
    assert get_summary_text(loaded) == get_summary_text(fit)
    pd.testing.assert_frame_equal(loaded.sample(3, seed=0), fit.sample(3, seed=0))


@pytest.mark.parametrize("penalty", [0.1, "ebic", "cv"])
def test_other_penalties_use_pearson(penalty):
    values = draw_kind("floor items", 1000)
    model = gs.GraphicalModel(values)
    assert model.fit().method == "copula"
    expected = gs.GraphicalModel(values, method="pearson").fit(penalty)
    pd.testing.assert_frame_equal(model.fit(penalty).precision, expected.precision)


@pytest.mark.parametrize(
    "kind",
    [
        "t4 with outlying cells",
        "outlying cells",
        "skewed with shifted cells",
        "mixed",
        "ordinal at random",
    ],
)
def test_choice_and_estimate_do_not_depend_on_order_or_units(kind, rng):
    values = draw_kind(kind, 500)
    fit = gs.GraphicalModel(values).fit()
    changed = gs.GraphicalModel((values * 4 + 8)[rng.permutation(500), ::-1]).fit()
    assert changed.method == fit.method
    actual = changed.partial_correlation.to_numpy()[::-1, ::-1]
    np.testing.assert_allclose(actual, fit.partial_correlation, atol=1e-4)


def test_groups_share_the_method_that_the_smaller_one_needs():
    values = np.vstack([draw_kind("Gaussian", 600), draw_kind("t3", 300)])
    by = np.arange(900) < 600
    assert {fit.method for fit in gs.JointModel(values, by).fit().fits.values()} == {"student_t"}
    comparison = gs.compare(values, by, n_permutations=19)
    assert {fit.method for fit in comparison.fits.values()} == {"student_t"}


def test_straightliners_are_left_out_with_a_warning():
    values = draw_kind("straightliners", 1000)
    with pytest.warns(gs.DataWarning, match="rows with the same answer to every item"):
        fit = gs.GraphicalModel(values).fit()
    clean = gs.GraphicalModel(values[np.ptp(values, axis=1) > 0]).fit()
    assert get_edge_set(fit) == get_edge_set(clean)
    assert gs.GraphicalModel(values, method="pearson").fit().n_edges > fit.n_edges + 5


def test_straightliners_are_found_among_standardized_items_beside_an_age(rng):
    items = draw_kind("straightliners", 1000)
    table = np.c_[(items - items.mean(axis=0)) / items.std(axis=0), rng.integers(18, 80, 1000)]
    with pytest.warns(gs.DataWarning, match=f"^{np.sum(np.ptp(items, axis=1) == 0)} rows with"):
        gs.GraphicalModel(table).fit()


def test_covariate_that_adds_to_skewed_noise_gives_no_edges(rng):
    covariate = rng.standard_normal(3000)
    values = np.exp(rng.standard_normal((3000, 15))) + 2 * covariate[:, None]
    assert gs.GraphicalModel(values, covariates=covariate).fit().n_edges <= 1


@pytest.mark.parametrize("kind", COVARIATE_KINDS)
def test_default_finds_the_chain_beside_a_strong_covariate(kind):
    values, options = COVARIATE_KINDS[kind](POPULATION, 1500, np.random.default_rng(0))
    fit = gs.GraphicalModel(values, **options).fit()
    assert fit.method == "copula"
    assert get_edge_set(fit) == {(j, j + 1) for j in range(11)}


def test_copula_of_residuals_samples_and_scores_around_the_regression(rng, tmp_path):
    table = pd.DataFrame(draw_kind("log-normal", 1500)[:, :4], columns=list("abcd"))
    covariate = pd.DataFrame({"age": rng.standard_normal(1500)})
    table = table.add(3 * covariate["age"], axis=0).join(covariate)
    fit = gs.GraphicalModel(table, covariates=["age"]).fit()
    assert "the copula is that of the residuals" in get_summary_text(fit)
    fit.save(tmp_path / "fit")
    loaded = gs.load(tmp_path / "fit")
    sample = loaded.sample(1500, seed=0, covariates=covariate).sub(3 * covariate["age"], axis=0)
    np.testing.assert_allclose(sample.median(), 1, atol=0.15)
    clean = draw_kind("log-normal", 1500)[:, :4]
    assert loaded.score(table) == pytest.approx(
        gs.GraphicalModel(clean).fit().score(clean), abs=0.3
    )
    assert gs.likelihood_ratio(fit, fit.model.fit(0), n_resamples=10)["pvalue"][1] > 0.001


def test_skewed_columns_with_uneven_weights_get_the_copula(rng):
    weights = np.exp(1.25 * rng.standard_normal(600))
    assert gs.GraphicalModel(draw_kind("mixed", 600), weights=weights).fit().method == "copula"


def test_skewed_measurements_among_more_ratings_get_the_copula():
    assert gs.GraphicalModel(draw_kind("mixed", 100)[:, :11]).fit().method == "copula"


def test_rare_independent_items_with_missing_values_give_no_edges(rng):
    for _ in range(5):
        items = np.where(rng.random((200, 20)) < 0.4, np.nan, rng.random((200, 20)) < 0.08)
        assert gs.GraphicalModel(items).fit().n_edges <= 1


def test_rows_at_the_floor_of_every_item_are_kept():
    values = draw_kind("floor items", 1000)
    values[:150] = 0
    assert len(gs.GraphicalModel(values, serial=False).fit().fitted()) == 1000


def test_dominant_row_warns_only_if_pearson_is_used():
    values = draw_kind("Gaussian", 300)
    values[17, 2] = 1000
    model = gs.GraphicalModel(values)
    assert model.fit().method != "pearson"
    with pytest.warns(gs.DataWarning, match="it is row 17"):
        model.fit(0.1)


def test_dominant_row_is_found_if_it_has_a_large_weight():
    values = draw_kind("Gaussian", 300)
    values[17, 2] = 1000
    weights = np.where(np.arange(300) == 17, 4.0, 1.0)
    with pytest.warns(gs.DataWarning, match="it is row 17"):
        gs.GraphicalModel(values, weights=weights, method="pearson")


def test_default_fit_reuses_estimate_of_artefact_test_only_under_same_settings():
    ratings = np.digitize(gs.simulate.chain(6, 0.6).sample(3000, seed=0), [0.5, 1.2])
    model = gs.GraphicalModel(ratings)
    fit = model.fit()
    assert fit.method == "copula"
    assert fit.state.estimate is fit.state.estimator_input.trial_estimate
    named = gs.GraphicalModel(ratings, method="copula").fit()
    np.testing.assert_allclose(fit.precision, named.precision)
    assert model.fit(gs.Auto(fdr=0.3)).state.estimate.estimator.fdr == 0.3
