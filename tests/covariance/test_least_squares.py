"""Least squares with an absorbed factor, against the same regression on its indicators."""

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from glassostat._covariance.least_squares import LeastSquares
from glassostat._data import regressors as regressors_module
from glassostat._data.covariates import CovariateCoding, read_covariates
from tests.helpers import mask_at_random


def build_covariates(rng, n=120):
    subjects = rng.integers(12, size=n)
    return pd.DataFrame(
        {
            "dose": rng.normal(size=n),
            "subject": pd.Categorical(subjects),
            "site": pd.Categorical(subjects % 3),  # the subjects determine it
            "visit": pd.Categorical(rng.integers(4, size=n)),
        }
    )


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("excluded_level", [None, 0, 5])
def test_absorbed_factor_gives_fit_rank_and_leverages_of_indicators(rng, intercept, excluded_level):
    covariates, _ = read_covariates(build_covariates(rng))
    regressors = CovariateCoding.from_covariates(covariates, intercept).build_regressors(covariates)
    weights = rng.lognormal(size=120) * (covariates.subject != excluded_level).to_numpy()
    root_weights = np.sqrt(weights)[:, None]
    values = rng.normal(size=(120, 3)) * root_weights
    dense = np.asarray(regressors) * root_weights
    hat_matrix = dense @ np.linalg.pinv(dense, 1e-10)

    regression = LeastSquares(regressors, weights)
    coefficients = regression.compute_coefficients(values)
    assert regression.rank == np.linalg.matrix_rank(dense)
    np.testing.assert_allclose(dense @ coefficients, hat_matrix @ values, atol=1e-10)
    residuals = regression.subtract_fit(values, coefficients)
    np.testing.assert_allclose(residuals, values - hat_matrix @ values, atol=1e-10)
    np.testing.assert_allclose(regression.compute_leverages(), hat_matrix.diagonal(), atol=1e-10)
    np.testing.assert_allclose(weights @ regressors, weights @ np.asarray(regressors))


@pytest.mark.parametrize(
    ("method", "missing"),
    [("pearson", "pairwise"), ("pearson", "em"), ("student_t", "em"), ("cellwise", "pairwise")],
)
def test_fit_and_prediction_build_no_indicators(rng, monkeypatch, method, missing):
    covariates = build_covariates(rng)[["dose", "subject"]]
    data = mask_at_random(gs.simulate.chain(4, 0.5).sample(120, seed=0), 0.05)
    dummies = pd.get_dummies(covariates, drop_first=True, dtype=float)
    options = {"method": method, "missing": missing}
    expected = gs.GraphicalModel(data, covariates=dummies, **options).fit(0.1)

    monkeypatch.delattr(regressors_module, "build_indicators")
    fit = gs.GraphicalModel(data, covariates=covariates, **options).fit(0.1)
    np.testing.assert_allclose(fit.precision, expected.precision, atol=1e-6)
    np.testing.assert_allclose(
        fit.predict(data, covariates=covariates),
        expected.predict(data, covariates=dummies),
        atol=1e-6,
    )
