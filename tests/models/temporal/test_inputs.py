"""Times, gaps and columns as users have them."""

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from scenarios.diaries import Diary, Dynamics
from tests.models.temporal.conftest import NAMES

START = pd.Timestamp("2024-03-28 08:00")


def build_model(table, **options):
    return gs.TemporalModel(table, "subject", "day", "time", **options)


def get_positions(model_state):
    rows = model_state.rows
    return np.diff(rows.timeline.positions) == 1, rows.row_indices


def test_no_lag_crosses_a_subject_a_night_or_a_missed_prompt(diary, fit):
    keys = set(zip(diary["subject"], diary["day"], diary["time"], strict=True))
    expected = sum((subject, day, time - 1) in keys for subject, day, time in keys)
    assert fit.state.counts.lagged_rows == expected


def build_timestamps(table):
    return START + pd.to_timedelta(table["day"] * 1440 + table["time"] * 90, "min")


@pytest.mark.parametrize(
    "convert_times",
    [
        lambda table: table["time"] * 0.1,
        lambda table: table["time"].astype(str),
        lambda table: pd.to_timedelta(table["time"], "h"),
        lambda table: build_timestamps(table).dt.strftime("%H:%M"),
        lambda table: build_timestamps(table).dt.time,
        lambda table: build_timestamps(table).astype(str),
        lambda table: build_timestamps(table).dt.tz_localize("Europe/Paris"),
        lambda table: pd.Categorical.from_codes(table["time"], list("hgfedcba"), ordered=True),
        lambda table: pd.PeriodIndex.from_ordinals(table["time"], freq="M"),
        lambda table: table["time"] + np.sin(np.arange(len(table))) / 5,
    ],
)
def test_every_kind_of_time_gives_the_same_lags(diary, fit, convert_times):
    model = build_model(diary.assign(time=convert_times(diary)), trend=True)
    np.testing.assert_equal(get_positions(model.state), get_positions(fit.state.model))


def test_timestamps_alone_do_not_cross_nights(diary, fit):
    table = diary.assign(time=build_timestamps(diary)).drop(columns="day")
    for interval in (None, "90min"):
        model = gs.TemporalModel(table, "subject", time="time", interval=interval)
        np.testing.assert_equal(get_positions(model.state), get_positions(fit.state.model))


def test_an_empty_row_is_a_missed_prompt(diary, fit):
    keys = ["subject", "day", "time"]
    grid = pd.MultiIndex.from_product([range(20), range(5), range(8)], names=keys)
    table = diary.set_index(keys).reindex(grid).reset_index().drop(columns="time")
    other = gs.TemporalModel(table, "subject", "day").fit()
    pd.testing.assert_frame_equal(other.temporal.edges, fit.temporal.edges)


def test_a_missing_value_keeps_its_row(diary, fit):
    table = diary.assign(a=diary["a"].mask(diary.index % 4 == 0))
    assert build_model(table).fit().state.counts == fit.state.counts
    assert build_model(table, missing="drop").fit().state.counts.rows == table["a"].count()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"time": lambda t: t["time"] // 2}, {}, "duplicates: rows 0 and 1 both have subject 0"),
        ({"time": "03/04/2024"}, {}, "time must be numbers, dates.*'03/04/2024'"),
        ({"day": lambda t: t["day"].mask(t.index == 3)}, {}, "day is missing in 1 row.*row 3"),
        ({"day": lambda t: t.index}, {}, "No row directly follows"),
        ({"c": 1.0}, {}, "constant within every subject: 'c'"),
        ({"c": lambda t: t["subject"] / 7}, {}, "constant within every subject: 'c'"),
        ({"c": lambda t: t["a"] + t["b"]}, {}, "'a', 'b', 'c' must vary independently"),
        ({"c": lambda t: t["day"]}, {}, "'c' must vary independently"),
        ({"c": lambda t: t["c"].where(t["time"] == 0)}, {}, "never observed in successive.*'c'"),
        ({"c": lambda t: (t.index == t.index[-1]) * 1.0}, {}, "'c' must vary independently"),
        ({"c": lambda t: t["a"].shift(fill_value=0)}, {}, "such as a lagged copy"),
        ({}, {"lags": 7}, "needs at least .* more rows"),
        ({}, {"method": "polychoric"}, "method must be one of .*got 'polychoric'"),
        ({}, {"trend": "yes"}, "trend must be"),
        ({"time": build_timestamps}, {"interval": 90}, "positive duration"),
    ],
)
def test_invalid_input_is_named(diary, change, options, message):
    with pytest.raises(ValueError, match=message):
        build_model(diary.assign(**change), **options)


@pytest.mark.parametrize(
    "effects", [{"source": ["a"], "target": ["z"]}, {"source": ["a"], "target": ["b"], "lag": [2]}]
)
def test_invalid_effects_are_named(diary, effects):
    with pytest.raises(ValueError, match=r"effects must.*got ('z'|2)"):
        build_model(diary).fit(effects=pd.DataFrame(effects))


def test_subjects_with_constant_missing_or_single_rows_are_fitted(diary):
    table = diary.copy()
    table.loc[table["subject"] == 0, NAMES] = 1.0
    table.loc[table["subject"] == 1, "b"] = np.nan
    table = table[(table["subject"] != 2) | ~table["subject"].duplicated()]
    fit = build_model(table).fit()
    assert "never vary" in str(fit.summary())
    for subject in fit.subjects.values():
        assert np.isfinite(subject.temporal.coefficients).all(axis=None)
        assert np.linalg.eigvalsh(subject.covariance).min() > 0
    assert np.isfinite(fit.forecast()["upper"]).all()


def draw_timestamps(hours, answered_fraction, rng):
    """Return 20 subjects' answers to prompts at about these `hours` of 20 days."""
    table = pd.MultiIndex.from_product([range(20), range(20), hours], names=["id", "day", "hour"])
    table = table.to_frame(index=False).sample(frac=answered_fraction, random_state=rng)
    elapsed = 24 * table["day"] + table["hour"] + rng.uniform(0, 0.5, len(table))
    table["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(elapsed, "h")
    table[NAMES] = rng.normal(size=(len(table), len(NAMES)))
    return table


@pytest.mark.parametrize(("hours", "fraction"), [([9, 15, 21], 0.6), (range(9, 22, 3), 0.5)])
def test_missed_prompts_do_not_lengthen_the_interval(hours, fraction, rng):
    table = draw_timestamps(hours, fraction, rng)
    by_stamp = gs.TemporalModel(table, "id", time="time", columns=NAMES).fit()
    by_prompt = gs.TemporalModel(table, "id", "day", "hour", columns=NAMES).fit()
    assert by_stamp.state.counts == by_prompt.state.counts


def test_short_nights_warn_unless_the_times_are_evenly_spaced(rng):
    with pytest.warns(gs.DataWarning, match="nights are short enough"):
        gs.TemporalModel(draw_timestamps([9, 19], 0.8, rng), "id", time="time", columns=NAMES)
    model = gs.TemporalModel(draw_timestamps([9, 21], 0.8, rng), "id", time="time", columns=NAMES)
    assert not model.state.diagnostics


def test_random_event_times_keep_most_rows(rng):
    times = rng.exponential(size=2000).cumsum()
    fit = gs.TemporalModel(rng.normal(size=(2000, 2)), time=times).fit()
    assert fit.state.counts.lagged_rows > 1200


def test_trends_are_removed_or_named(draw_table, dynamics):
    series = draw_table(Diary(1, 400))[NAMES] + np.linspace(0, 6, 400)[:, None]
    fit = gs.TemporalModel(series).fit()
    assert fit.trend
    assert np.sum((fit.temporal.coefficients != 0).values & (dynamics.coefficients == 0)) <= 1
    assert "count as lagged" in str(gs.TemporalModel(series, trend=False).fit().summary())


@pytest.mark.parametrize(("autoregression", "slope_spread"), [(0.8, 0), (0.3, 2)])
def test_persistence_is_told_from_trends_in_a_short_panel(autoregression, slope_spread, rng):
    design = Diary(80, 10, slope_spread=slope_spread)
    for _ in range(4):
        table = design.draw_table(Dynamics(autoregression * np.eye(4), np.eye(4)), rng)
        assert design.build_model(table).state.settings.trend == bool(slope_spread)


def test_short_persistent_series_warn_and_keep_finite_errors(rng):
    design = Diary(20, 5)
    table = design.draw_table(Dynamics(0.9 * np.eye(4), np.eye(4)), rng)
    with pytest.warns(gs.DataWarning, match="too short for their persistence"):
        fit = design.build_model(table, trend=False).fit()
    table = fit.inference()
    assert table["std_err"].max() < 1  # the range of a positive autoregression
    autoregressions = table.query("source == target")
    assert ((autoregressions["lower"] < 0.9) & (autoregressions["upper"] > 0.9)).all()


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
def test_estimate_is_continuous_where_the_bias_correction_loses_its_solution():
    """The same innovations drive ever more persistent series."""
    design = Diary(40, 8)
    estimates = []
    is_solved = []
    for autoregression in np.linspace(0.6, 0.9, 13):
        dynamics = Dynamics(np.diag([autoregression, 0.3]), np.eye(2))
        table = design.draw_table(dynamics, np.random.default_rng(0))
        fit = design.build_model(table, trend=False).fit()
        estimates.append(fit.inference()["coefficient"][0])
        is_solved.append(fit.state.group.is_solved)
    assert is_solved[0]
    assert not is_solved[-1]
    assert np.abs(np.diff(estimates)).max() < 0.08
    assert estimates[-1] == pytest.approx(0.9, abs=0.1)


def test_random_walks_warn(rng):
    with pytest.warns(gs.DataWarning, match="may not be stationary"):
        gs.TemporalModel(rng.normal(size=(300, 3)).cumsum(axis=0)).fit()
