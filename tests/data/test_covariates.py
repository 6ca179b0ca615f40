"""Reading covariates, and regressing them out."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glassostat as gs
from glassostat import GraphicalModel
from scenarios.studies import Study
from tests.helpers import (
    build_chain_edges,
    compute_relative_difference,
    get_edge_set,
    get_summary_text,
    mask_at_random,
)


@pytest.fixture
def confounded_data(data, rng):
    batch = rng.choice(["u", "v", "w"], 400)
    age = rng.normal(5e8, 1e8, 400)
    shift = 2.0 * (batch == "u") - (batch == "v") + age / 1e8
    return data.add(shift, axis=0).assign(batch=batch, age=age)


def test_covariates_are_regressed_out(confounded_data):
    design = pd.get_dummies(confounded_data[["batch"]], dtype=float).assign(
        age=confounded_data.age / 1e8
    )
    observations = confounded_data.iloc[:, :8]
    slopes = np.linalg.lstsq(design, observations, rcond=None)[0]
    residuals = observations - design.to_numpy() @ slopes
    residual_covariance = residuals.T @ residuals / 397
    model_from_names = gs.GraphicalModel(confounded_data, covariates=["batch", "age"])
    model_from_table = gs.GraphicalModel(
        observations, covariates=confounded_data[["age", "batch"]].iloc[::-1]
    )
    for model in (model_from_names, model_from_table):
        assert model.nobs == 397
        assert compute_relative_difference(model.sample_covariance, residual_covariance) < 1e-10
    fit = model_from_names.fit()
    assert get_edge_set(fit) == build_chain_edges("abcdefgh")
    assert gs.GraphicalModel(confounded_data, columns=list("abcdefgh")).fit().n_edges > 12
    expected = stats.multivariate_normal(cov=fit.covariance).logpdf(residuals[:5]).mean()
    assert fit.score(confounded_data[:5]) == pytest.approx(expected)


@pytest.mark.parametrize("missing", ["pairwise", "em"])
def test_covariates_allow_missing_values(confounded_data, missing):
    model = gs.GraphicalModel(
        mask_at_random(confounded_data, 0.05), covariates=["batch", "age"], missing=missing
    )
    assert get_edge_set(model.fit()) == build_chain_edges("abcdefgh")
    assert model.fit("cv").converged
    assert "with a missing covariate" in str(model.fit().summary())


@pytest.mark.parametrize("method", ["spearman", "kendall", "polychoric"])
@pytest.mark.parametrize("ordinal_count", [0, 3, 5])
def test_latent_methods_regress_covariates_out_of_latent_variables(rng, method, ordinal_count):
    true_covariance = gs.simulate.chain(5, 0.7).covariance
    n = 6000
    covariates = pd.DataFrame({"age": rng.standard_normal(n), "rare": rng.random(n) < 0.2})
    observations = Study().draw_sample(true_covariance, n, rng).values
    observations += covariates.to_numpy(float) @ rng.random((2, 5))
    for j in range(ordinal_count):
        observations[:, j] = np.searchsorted([0.8, 1.4, 2][: 1 + j], observations[:, j])
    observations[rng.random(observations.shape) < 0.03] = np.nan
    model = gs.GraphicalModel(observations, covariates=covariates, method=method)
    # The tolerance is 2.5 standard errors.
    np.testing.assert_allclose(model.sample_covariance, true_covariance, atol=0.045)
    assert model.fit().n_edges == 4


def test_score_is_invariant_to_covariate_shift(data, rng):
    shift = rng.standard_normal(400)
    observations = data.add(2 * shift, axis=0).assign(shift=shift)
    expected_score = gs.GraphicalModel(data, method="nonparanormal").fit(0.05).score(data)
    model = gs.GraphicalModel(observations, covariates="shift", method="nonparanormal")
    adjusted_fit = model.fit(0.05)
    assert adjusted_fit.score(observations) == pytest.approx(expected_score, abs=0.15)


@pytest.mark.parametrize("convert", [lambda z: z.astype(object), lambda z: z.map(Decimal)])
def test_numeric_covariate_is_continuous_for_any_dtype(data, convert):
    z = data.pop("a").round(1)
    covariate = convert(z).mask(z.index < 2, pd.NA)
    fit = GraphicalModel(data, covariates=covariate).fit()
    assert fit.nobs == 397
    assert "'a' as a slope" in get_summary_text(fit)
    with pytest.raises(TypeError, match=r"'a' is not numeric.*'-?\d,\d'.*decimal mark"):
        GraphicalModel(data, covariates=z.astype(str).str.replace(".", ","))


def test_integer_covariate_with_few_values_warns_it_may_be_categorical(data):
    batch = pd.Series(np.arange(400) % 5 + 1, name="batch")
    with pytest.warns(gs.DataWarning, match="'batch' has integers .* categorical"):
        assert GraphicalModel(data, covariates=batch).nobs == 399
    assert GraphicalModel(data, covariates=batch - batch.mean()).nobs == 399
    for labels in (batch.astype("category"), batch.astype(str)):
        assert "'batch' by its 5 levels" in get_summary_text(
            GraphicalModel(data, covariates=labels).fit()
        )


@pytest.mark.parametrize(
    "covariate",
    [
        pd.Series(1000 + np.arange(400) ** 2 % 97, name="subject_id"),
        pd.Series(101 + np.arange(400) % 40, name="unit"),
    ],
    ids=lambda covariate: covariate.name,
)
def test_identifier_as_covariate_warns_until_it_is_centered(data, covariate):
    with pytest.warns(gs.DataWarning, match=f"'{covariate.name}' has integers that may be labels"):
        gs.GraphicalModel(data, covariates=covariate)
    gs.GraphicalModel(data, covariates=covariate - covariate.mean())
