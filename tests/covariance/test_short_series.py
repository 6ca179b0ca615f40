"""Intervals allow for short series and drifts, and rarely for the order of independent rows."""

import numpy as np
import pytest

import glassostat as gs
from glassostat._covariance.pearson import compute_residuals
from glassostat._covariance.short_series import has_lag_one_correlation
from glassostat._models.pair_estimates.estimator import estimate_pairs, list_pairs
from scenarios.studies import Study

pytestmark = pytest.mark.filterwarnings("ignore::glassostat.DataWarning")


def compute_detection_rate(study, shape, replicate_count, rng):
    n, p = shape
    covariance = gs.simulate.chain(p, 0.9).covariance
    samples = (study.draw_sample(covariance, n, rng).values for _ in range(replicate_count))
    return np.mean(
        [
            has_lag_one_correlation(values, compute_residuals(values, np.ones((n, 1)), True))
            for values in samples
        ]
    )


def estimate_all_pairs(values, **options):
    estimator_input = gs.GraphicalModel(values, **options).state.estimator_input
    return estimate_pairs(estimator_input, list_pairs(values.shape[1]), None)


@pytest.mark.parametrize("shape", [(22, 3), (40, 60), (150, 10)])
def test_false_detection_rate_is_near_the_level(rng, shape):
    assert compute_detection_rate(Study(tails="t", tail_df=3), shape, 400, rng) <= 0.03
    assert compute_detection_rate(Study(order="by total"), shape, 5, rng) == 0


def test_short_series_and_short_drift_are_detected(rng):
    assert compute_detection_rate(Study("band-passed"), (22, 3), 20, rng) >= 0.9
    assert compute_detection_rate(Study("drift", 0.75), (45, 15), 20, rng) >= 0.9


def test_short_series_widens_intervals_unless_serial_is_false(rng):
    values = Study("band-passed").draw_sample(gs.simulate.chain(3, 0.95).covariance, 22, rng).values
    assert not gs.GraphicalModel(values).state.estimator_input.is_series
    default, serial, independent = (
        estimate_all_pairs(values, serial=serial).fisher_z_std_error
        for serial in ("auto", True, False)
    )
    np.testing.assert_array_equal(default, serial)
    assert default.mean() > 1.1 * independent.mean()


def test_small_pvalues_of_band_passed_noise_are_not_too_frequent(rng):
    samples = (Study("band-passed").draw_sample(np.eye(49), 187, rng).values for _ in range(100))
    pvalues = np.array([estimate_all_pairs(values).compute_pvalues() for values in samples])
    assert np.mean(pvalues < 0.002) < 1.15 * 0.002


def test_polychoric_intervals_cover_under_weighted_drift(rng):
    study = Study("drift", 0.66, weights="informative", margins="binary", method="polychoric")
    samples = (study.draw_sample(np.eye(5), 3000, rng) for _ in range(10))
    pvalues = [
        estimate_all_pairs(values, **options).compute_pvalues() for values, options in samples
    ]
    assert np.mean(np.array(pvalues) < 0.05) < 0.1
