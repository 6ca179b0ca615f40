"""Misleading data cause a warning that names the cause, and clean data cause none."""

import numpy as np
import pytest
from scipy import signal
from statsmodels import datasets

import glassostat as gs
from glassostat import GraphicalModel
from scenarios.datasets import load_dataset
from tests.helpers import build_dataset_param, get_summary_text


def insert_outlier(data, rng):
    data.loc[17, "c"] = -60
    return data


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (insert_outlier, "half of the variance in 1 column: 'c'.* it is row 17"),
        (lambda data, rng: data.cumsum(), "autocorrelation"),
        (lambda data, rng: data.assign(id=np.arange(400)), "'id' looks like a row number"),
        (
            lambda data, rng: data.assign(id=rng.permutation(400) + 1),
            "'id' looks like a row number",
        ),
        (
            lambda data, rng: data.assign(id=np.arange(400))[data.a < 1],
            "'id' looks like a row number",
        ),
        (
            lambda data, rng: data.round().mask(rng.random(data.shape) < 0.05, 99),
            "'a'.* value 99 repeats",
        ),
        (
            lambda data, rng: data.assign(b=data.b.mask(data.a > 1.5, -999)),
            "'b', the value -999 repeats",
        ),
    ],
)
def test_misleading_data_cause_warning_and_summary_note(data, rng, corrupt, message):
    with pytest.warns(gs.DataWarning, match=message) as recorded_warnings:
        model = GraphicalModel(corrupt(data, rng), method="pearson")
    assert recorded_warnings[0].filename == __file__
    # Only the warning identifies a row.
    text_without_row = str(recorded_warnings[0].message).removesuffix(" For 'c', it is row 17.")
    assert text_without_row in get_summary_text(model.fit())
    assert "row 17" not in get_summary_text(model.fit())


@pytest.mark.parametrize(("n", "p"), [(20, 500), (30, 10), (100, 100), (5000, 5)])
def test_independent_columns_cause_no_warning(rng, recwarn, n, p):
    for _ in range(20):
        GraphicalModel(rng.standard_normal((n, p)))
        GraphicalModel(rng.integers(1, 6, (n, p)))
        GraphicalModel(rng.permuted(np.arange(n)[:, None] % 2 * np.full(p, 0.1), axis=0))
    assert not recwarn.list


@pytest.mark.parametrize(
    ("transform", "advice"), [(np.exp, "log returns"), (np.negative, "differences")]
)
def test_trend_is_detected_in_series_with_leading_missing_values(rng, transform, advice):
    random_walks = transform(0.02 * rng.standard_normal((1200, 20)).cumsum(axis=0))
    random_walks[:600, 8:] = np.nan
    with pytest.warns(gs.DataWarning, match=f"autocorrelation.*use their {advice}"):
        GraphicalModel(random_walks, missing="pairwise")


@pytest.mark.parametrize(
    "name", [build_dataset_param(name) for name in ("bfi", "spi", "ALL 1000", "ALL")]
)
def test_clean_real_data_cause_no_warning(recwarn, name):
    GraphicalModel(load_dataset(name))
    assert not recwarn.list


@pytest.mark.parametrize("name", ["anes96", "fair", "statecrime"])
def test_clean_surveys_cause_no_missing_code_or_derived_column_warning(recwarn, name):
    GraphicalModel(getattr(datasets, name).load_pandas().data)
    messages = [str(warning.message) for warning in recwarn]
    assert not [message for message in messages if "code" in message or "links them" in message]


@pytest.mark.r("huge")
def test_stock_splits_cause_outlier_warning():
    with pytest.warns(gs.DataWarning, match="half of the variance"):
        gs.GraphicalModel(load_dataset("stocks"), method="pearson")


@pytest.mark.parametrize(
    ("n", "seconds_per_row"), [(200, 2), (200, 0.72), (1200, 0.72), (6000, 0.1)]
)
def test_band_passed_noise_causes_no_trend_warning(rng, recwarn, n, seconds_per_row):
    band = signal.butter(2, [0.01, 0.08], "bandpass", fs=1 / seconds_per_row, output="sos")
    noise = signal.sosfiltfilt(band, rng.standard_normal((3 * n, 12)), axis=0)
    GraphicalModel(noise[n : 2 * n])
    assert not recwarn.list
