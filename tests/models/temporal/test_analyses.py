"""Forecasts, the bootstrap, the comparison of groups, figures and files."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.api import VAR

import glassostat as gs
from scenarios.diaries import Diary, Dynamics
from tests.models.temporal.conftest import NAMES


def test_forecasts_match_statsmodels(draw_table):
    """They differ only in the mean, which here is that of all rows."""
    series = draw_table(Diary(1, 2000))[NAMES]
    fit = gs.TemporalModel(series, lags=2).fit(effects="all")
    expected = VAR(series).fit(2)
    limits = expected.forecast_interval(series.to_numpy()[-2:], 5)
    forecasts = fit.forecast(5)
    for column, values in zip(("forecast", "lower", "upper"), limits, strict=True):
        np.testing.assert_allclose(forecasts[column], values.ravel(), atol=0.01)
    np.testing.assert_allclose(fit.predict()[2:], expected.fittedvalues, atol=0.01)


@pytest.mark.parametrize("subject_offset", [0, 100])
def test_prediction_uses_only_earlier_rows(diary, fit, subject_offset):
    rows = diary.assign(subject=diary["subject"] + subject_offset)
    changed = rows.copy()
    changed.loc[2, NAMES] += 5
    differences = (fit.predict(changed[::-1]) - fit.predict(rows)).abs().max(axis=1)
    assert differences[:3].max() < 1e-12
    assert differences[3] > 0.1


def test_forecast_is_the_prediction_of_the_next_row(diary, fit):
    next_rows = diary.groupby("subject").tail(1).assign(time=lambda rows: rows["time"] + 1)
    next_rows[NAMES] = np.nan
    predictions = fit.predict(pd.concat([diary, next_rows], ignore_index=True)).tail(20)
    np.testing.assert_allclose(fit.forecast()["forecast"], predictions.values.ravel(), atol=1e-9)
    with pytest.raises(ValueError, match="need their day, as the column 'day'"):
        fit.predict(diary.drop(columns="day"))


def test_bootstrap_resamples_subjects_or_rows(diary, fit):
    by_subject = fit.bootstrap(6)
    assert (by_subject.unit, by_subject.n_failed) == ("subjects", 0)
    assert by_subject.temporal.edges["inclusion"][0] == 1
    assert "self_loop" in set(by_subject.temporal.centrality["centrality"])
    assert "Between" in str(by_subject.summary())
    by_row = gs.TemporalModel(diary[NAMES].diff()).fit().bootstrap(6)
    assert (by_row.unit, by_row.between) == ("lagged rows", None)
    assert 0.01 < by_row.temporal.edges["std"][0] < 0.1


def test_comparison_finds_only_the_effect_that_differs(dynamics, rng):
    changed = dynamics.coefficients.copy()
    changed[0, 0] += 0.3
    first = Diary(40, 40, (0.1, 0.05)).draw_table(dynamics._replace(coefficients=changed), rng)
    second = Diary(80, 12, (0.1, 0.05)).draw_table(dynamics, rng)
    table = pd.concat([first.assign(arm="x"), second.assign(arm="y", subject=second.subject + 40)])
    comparison = gs.compare_temporal(table, "arm", "subject", time="time")
    assert comparison.pvalue < 0.001
    found = comparison.edges.query("qvalue < 0.05")
    assert found[["source", "target", "lag"]].to_numpy().tolist() == [[0, 0, 1]]
    assert found["difference"][0] == pytest.approx(0.3, abs=0.12)
    with pytest.raises(ValueError, match="one label for all rows of a subject; subject 0"):
        gs.compare_temporal(table.drop(columns="arm"), table["time"] > 5, "subject", time="time")


def test_comparison_does_not_take_varying_dynamics_for_a_contemporaneous_difference(rng):
    dynamics = Dynamics(0.3 * np.eye(3), np.linalg.inv(0.98 + 0.02 * np.eye(3)))
    first = Diary(60, 30).draw_table(dynamics, rng)
    second = Diary(60, 30, (0.15, 0.1)).draw_table(dynamics, rng)
    table = pd.concat([first, second.assign(subject=second["subject"] + 60)], ignore_index=True)
    pairs = gs.compare_temporal(table, table["subject"] < 60, "subject", time="time").edges
    assert pairs.query("lag == 0")["pvalue"].min() > 0.01


def test_plot_has_a_panel_for_each_network(fit):
    assert [ax.get_title() for ax in fit.plot()] == ["Temporal", "Contemporaneous", "Between"]


def test_saved_fit_with_rows_gives_the_same_results(fit, tmp_path):
    fit.save(tmp_path / "fit", data=True)
    loaded = gs.load(tmp_path / "fit")
    assert str(loaded.summary()) == str(fit.summary())
    pd.testing.assert_frame_equal(loaded.forecast(2), fit.forecast(2))
    pd.testing.assert_frame_equal(loaded.between.refit().edges, fit.between.refit().edges)
    pd.testing.assert_frame_equal(*(item.bootstrap(1).temporal.edges for item in (loaded, fit)))


def test_default_file_has_nothing_about_a_subject(diary, tmp_path):
    table = diary.assign(subject="person" + diary["subject"].astype(str))
    fit = gs.TemporalModel(table, "subject", "day", "time").fit()
    fit.save(tmp_path / "fit")
    with np.load(tmp_path / "fit") as archive:
        members = [np.asarray(archive[name]) for name in archive.files]
    assert not any(b"person" in member.tobytes() for member in members)
    assert not any({20, len(table)} & set(member.shape) for member in members)
    loaded = gs.load(tmp_path / "fit")
    pd.testing.assert_frame_equal(loaded.inference(), fit.inference())
    assert np.isfinite(loaded.forecast(2, table)["forecast"]).all()
    with pytest.raises(ValueError, match="saved without them"):
        _ = loaded.subjects
