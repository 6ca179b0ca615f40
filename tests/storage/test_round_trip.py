"""A saved and loaded fit equals the original."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold

import glassostat as gs

METHODS = ["pearson", "spearman", "kendall", "nonparanormal", "polychoric"]
PENALTIES = [
    0.1,
    "auto",
    gs.EBIC(0.25, True),
    "cv",
    gs.StARS(n_subsamples=4),
    gs.Rate(2),
    gs.CV(GroupKFold(3), np.arange(400) % 9),
]


@pytest.fixture
def save_and_load(tmp_path):
    def run_round_trip(fit, data=False):
        fit.save(tmp_path / "fit", data)
        return gs.load(tmp_path / "fit")

    return run_round_trip


@pytest.fixture
def survey_data(data, rng):
    observations = data.round().mask(rng.random(data.shape) < 0.05)
    observations["h"] = pd.cut(data["h"], [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"])
    return observations.assign(site=["u", "v"] * 200, age=rng.random(400), w=1 + rng.random(400))


def assert_fits_equal(fit, restored_fit, observations):
    assert str(restored_fit.summary()) == str(fit.summary())
    pd.testing.assert_frame_equal(restored_fit.edges, fit.edges, check_exact=True)
    pd.testing.assert_series_equal(restored_fit.location, fit.location, check_exact=True)
    pd.testing.assert_frame_equal(
        restored_fit.predict(observations), fit.predict(observations), check_exact=True
    )
    pd.testing.assert_frame_equal(restored_fit.refit().edges, fit.refit().edges)
    if fit.state.estimator_input.options.method.name != "polychoric":
        assert restored_fit.score(observations) == fit.score(observations)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("penalty", PENALTIES, ids=repr)
def test_round_trip_preserves_every_method_and_rule(save_and_load, survey_data, method, penalty):
    design = {"covariates": ["site", "age"], "weights": "w"}
    fit = gs.GraphicalModel(survey_data, method=method, **design).fit(penalty)
    assert_fits_equal(fit, save_and_load(fit), survey_data)
    fit_with_data = save_and_load(fit, data=True)
    assert_fits_equal(fit, fit_with_data, survey_data)
    pd.testing.assert_frame_equal(fit_with_data.bootstrap(1).edges, fit.bootstrap(1).edges)


def test_round_trip_preserves_matrix_input_callable_method_and_refit(save_and_load, data):
    matrix_model = gs.GraphicalModel.from_covariance(
        data.cov(), 400, penalty_weights={("a", "b"): np.inf}
    )
    callable_method_fit = gs.GraphicalModel(
        data, method=lambda observations: observations.cov()
    ).fit()
    for fit in (
        matrix_model.fit().penalized,
        matrix_model.fit(0.1).refit(prune=True),
        callable_method_fit,
    ):
        assert_fits_equal(fit, save_and_load(fit, data=True), data)
    with pytest.raises(ValueError, match="function, which is not saved"):
        save_and_load(callable_method_fit, data=True).bootstrap(2)


@pytest.mark.parametrize(
    "names",
    [
        pd.RangeIndex(3),
        pd.Index([5, 1, 9], name="id"),
        pd.Index(["0", 0, 0.5]),
        pd.Index([("a", 1), ("a", 2), ("b", None)], tupleize_cols=False),
        pd.date_range("2020-03-28", periods=3, tz="Europe/Paris"),
        pd.period_range("2020", periods=3, freq="Q"),
        pd.interval_range(0, 3),
        pd.Index([datetime.date(2020, 1, 1), b"x", Decimal("1.5")]),
        pd.Index(["größe\n", "是", '"']),
    ],
    ids=lambda names: str(names.dtype),
)
def test_round_trip_preserves_types_of_names(save_and_load, data, names):
    observations = data.iloc[:, :3].set_axis(names, axis=1).set_index([data.index % 2, data.index])
    restored_fit = save_and_load(gs.GraphicalModel(observations).fit(), data=True)
    pd.testing.assert_index_equal(restored_fit.model.names, names, exact=True)
    assert list(map(type, restored_fit.model.names)) == list(map(type, names))
    pd.testing.assert_frame_equal(
        restored_fit.predict(), observations, check_freq=False, check_column_type=False
    )


@pytest.mark.parametrize("p", [8, 2600])
def test_observations_are_not_saved_by_default(save_and_load, tmp_path, rng, p):
    observations = pd.DataFrame(rng.standard_normal((57, p)) + rng.standard_normal((57, 1)))
    model = gs.GraphicalModel(observations, weights=1 + rng.random(57), clusters=np.arange(57) // 2)
    fit = model.fit(0.8)
    restored_fit = save_and_load(fit)
    for name, array in np.load(tmp_path / "fit").items():
        assert name == "glassostat.json" or 57 not in array.shape
    calls_requiring_data = [restored_fit.bootstrap, restored_fit.predict, restored_fit.model.fit]
    if p < 57:
        assert restored_fit.model.fit(0.8).objective == pytest.approx(fit.objective)
        calls_requiring_data.append(restored_fit.inference)
    for call in calls_requiring_data:
        with pytest.raises(ValueError, match="data=True"):
            call()


@pytest.mark.parametrize(
    "rule",
    [
        gs.CV([(np.arange(399), 399)]),
        gs.CV([(np.arange(300)[:, None], np.arange(300, 400)[:, None])]),
        gs.CV(3, seed=True, n_jobs=True),
        gs.CV(3, seed=[[1, 2], [3, 4]]),
        gs.CV(3, seed=np.random.SeedSequence(0)),
        gs.StARS(n_subsamples=3, seed=np.random.PCG64(0), n_jobs=True),
        gs.EBIC(refit=None),
        gs.EBIC(refit="yes"),
    ],
)
def test_round_trip_accepts_every_rule_that_fits(data, tmp_path, rule):
    fit = gs.GraphicalModel(data).fit(rule)
    fit.save(tmp_path / "fit", data=True)
    pd.testing.assert_frame_equal(gs.load(tmp_path / "fit").edges, fit.edges)


def test_round_trip_accepts_a_long_range_of_unused_categories(data, tmp_path):
    ratings = pd.Categorical(data.index % 5, categories=pd.RangeIndex(10**6), ordered=True)
    fit = gs.GraphicalModel(data.assign(rating=ratings)).fit(0.1)
    fit.save(tmp_path / "fit")
    pd.testing.assert_frame_equal(gs.load(tmp_path / "fit").edges, fit.edges)
