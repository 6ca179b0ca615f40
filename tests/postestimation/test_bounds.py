"""Simultaneous error bounds, and the theoretical guarantee of a fit."""

import pytest

import glassostat as gs
from glassostat._covariance.estimate import estimate_covariance
from glassostat._models.pair_estimates import jackknife
from tests.helpers import compute_relative_difference


def test_precision_bound_is_withheld_for_wide_data():
    fit = gs.GraphicalModel(gs.simulate.chain(40, 0.5).sample(60, seed=0)).fit()
    bounds = fit.bounds()
    assert bounds.precision_max_error is None
    assert bounds.covariance_max_error > 0
    assert "below 2p = 80" in bounds.summary().as_html()
    with pytest.warns(gs.DataWarning, match="fewer than 2p"):
        fit.inference()


def test_guarantee_does_not_hold_if_conditions_fail():
    bounds = gs.GraphicalModel(gs.simulate.chain(10, 0.3).sample(1000, seed=0)).fit("rate").bounds()
    assert not bounds.guarantee.holds
    assert bounds.conditions["met"].tolist() == ["yes", "yes", "no", "no", "no"]
    assert "guarantees nothing" in str(bounds.summary())
    assert f"{bounds.guarantee.required_nobs:.2g}" in str(bounds.summary())


def test_optimization_error_bounds_distance_from_optimum(data):
    model = gs.GraphicalModel.from_covariance(data.corr(), 400)
    approximate_fit = model.fit(0.02, tol=1e-3)
    optimum = model.fit(0.02, tol=1e-18).precision
    error = compute_relative_difference(approximate_fit.precision, optimum)
    assert 0 < error <= approximate_fit.bounds().optimization_error


def test_guarantee_is_omitted_if_constants_are_too_expensive(rng):
    bounds = gs.GraphicalModel(rng.standard_normal((100, 400))).fit(0.15).bounds()
    assert bounds.guarantee is None
    assert "operations" in str(bounds.summary())


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
@pytest.mark.filterwarnings("ignore::glassostat.ConvergenceWarning")
def test_guarantee_is_withheld_for_nearly_duplicate_columns(data):
    table = data.assign(b=data["a"] + 1e-5 * data["b"], d=data["c"] + 1e-5 * data["d"])
    bounds = gs.GraphicalModel(table).fit(0).bounds()
    assert "ill-conditioned" in bounds.withheld["guarantee"]


def test_both_bounds_share_the_jackknife_replicates(data, monkeypatch):
    fit = gs.GraphicalModel(data.mask(data > 2), method="pearson").fit()
    calls = []

    def record_call(*arguments, **options):
        calls.append(None)
        return estimate_covariance(*arguments, **options)

    monkeypatch.setattr(jackknife, "estimate_covariance", record_call)
    shared = fit.bounds()
    assert len(calls) == 1 + jackknife.GROUP_COUNT
    monkeypatch.setattr(jackknife, "can_allocate", lambda byte_count: False)
    separate = fit.bounds()
    assert len(calls) == 3 * (1 + jackknife.GROUP_COUNT)
    assert shared.precision_max_error == separate.precision_max_error
    assert shared.covariance_max_error == separate.covariance_max_error
