"""Live comparisons with R packages, on the real data that they distribute."""

import numpy as np
import pytest

import glassostat as gs
from scenarios.datasets import load_dataset, load_leukemia_lineages
from scenarios.rscript import run_r
from tests.helpers import build_dataset_param, compute_relative_difference


@pytest.mark.r("glasso")
@pytest.mark.parametrize(
    ("name", "penalty", "penalize_diagonal"),
    [
        build_dataset_param("bfi", 0.03, False),
        build_dataset_param("bfi", 0.1, True),
        build_dataset_param("stocks", 0.3, False),
    ],
)
def test_precision_matches_glasso(name, penalty, penalize_diagonal):
    matrix = load_dataset(name).dropna().corr().to_numpy()
    code = "glasso::glasso(s, rho, thr = 1e-10, penalize.diagonal = diagonal)$wi"
    expected = run_r(code, s=matrix, rho=penalty, diagonal=penalize_diagonal)
    model = gs.GraphicalModel.from_covariance(matrix, penalize_diagonal=penalize_diagonal)
    fit = model.fit(penalty, tol=1e-16)
    assert compute_relative_difference(fit.precision, expected) < 1e-6
    assert ((fit.precision != 0) == (expected != 0)).all(axis=None)


@pytest.mark.r("psych", "qgraph")
def test_ebic_matches_qgraph_penalty_and_edges():
    observations = load_dataset("bfi").dropna()
    expected = run_r(
        """fit <- qgraph::EBICglasso(cor(x), nrow(x), returnAllResults = TRUE)
        list(penalty = fit$lambda[which.min(fit$ebic)], network = unname(fit$optnet))""",
        x=observations,
    )
    fit = gs.GraphicalModel(observations).fit(gs.EBIC())
    network = fit.partial_correlation.to_numpy() - np.eye(25)
    assert fit.penalty == pytest.approx(expected["penalty"])
    assert ((network != 0) == (expected["network"] != 0)).all()
    np.testing.assert_allclose(network, expected["network"], atol=1e-4)  # qgraph's tolerance


@pytest.mark.r("psych", "qgraph")
@pytest.mark.parametrize("is_binary", [False, True])
def test_polychoric_matches_cor_auto(is_binary):
    items = load_dataset("bfi")
    if is_binary:
        items = items.iloc[:, :8]
        items = (items > 3).where(items.notna()).astype(float)
    expected = run_r("unclass(qgraph::cor_auto(x))", x=items)
    model = gs.GraphicalModel(items, method="polychoric")
    np.testing.assert_allclose(model.sample_covariance, expected, atol=1e-3)


@pytest.mark.r("psych", "huge")
def test_nonparanormal_matches_huge():
    observations = load_dataset("bfi").dropna().to_numpy()
    expected = run_r("cor(huge::huge.npn(x, verbose = FALSE))", x=observations)
    np.testing.assert_allclose(
        gs.GraphicalModel(observations, method="nonparanormal").sample_covariance,
        expected,
        atol=1e-12,
    )


@pytest.mark.r("ALL")
def test_adjusting_for_lineage_removes_most_edges():
    expression = load_dataset("ALL 200")
    unadjusted_fit = gs.GraphicalModel(expression).fit(0.5)
    adjusted_fit = gs.GraphicalModel(expression, covariates=load_leukemia_lineages()).fit(0.5)
    assert adjusted_fit.nobs == 127
    assert adjusted_fit.n_edges < unadjusted_fit.n_edges / 2
