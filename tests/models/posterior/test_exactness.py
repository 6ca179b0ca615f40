"""The sampler has the stated posterior, and its diagnostics are ArviZ's."""

import warnings

import numpy as np
import pytest
from scipy import signal, stats

from glassostat._covariance.latent_intervals import LatentIntervals
from glassostat._kernels.latent_draws import draw_truncated_normals
from glassostat._kernels.precision_moves import PrecisionState
from glassostat._models.posterior.convergence import compute_convergence
from glassostat._models.posterior.observation_models import BoundedRowModel, RowDesign
from validation.posterior_exactness import (
    CASES,
    compare_with_quadrature,
    compute_calibration_pvalue,
)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_posterior_matches_quadrature(case, rng):
    errors = compare_with_quadrature(case, case.node_count, 6000, rng)
    # About four standard errors, of the nodes and the draws together.
    assert errors["probability"] < 0.04
    assert errors["partial correlation"] < 0.03
    assert errors["log diagonal"] < 0.05


def test_ranks_of_prior_draws_are_uniform(rng):
    assert compute_calibration_pvalue(CASES["gaussian"], 150, rng) > 0.001


@pytest.mark.parametrize(
    ("lower", "upper"),
    [(-np.inf, np.inf), (-0.5, 1), (-1, 4), (0.1, np.inf), (1, 3), (-np.inf, -40), (8, 8.01)],
)
def test_truncated_normals_have_their_distribution(lower, upper, rng):
    values = draw_truncated_normals(np.full(5000, lower, float), np.full(5000, upper, float), rng)
    assert stats.kstest(values, stats.truncnorm(lower, upper).cdf).pvalue > 0.001


@pytest.mark.parametrize(
    ("lower", "upper"), [(-np.inf, np.inf), (-1.2, 3), (-0.5, 1), (0.1, np.inf), (-np.inf, -6)]
)
def test_slice_steps_converge_to_the_truncated_normal(lower, upper, rng):
    n = 20_000
    bounds = [np.full((n, 1), value, float) for value in (lower, upper, np.clip(0, lower, upper))]
    model = BoundedRowModel(LatentIntervals(*bounds), RowDesign(np.ones((0, n)), np.ones(n), 1, n))
    state = PrecisionState(np.eye(1), np.eye(1), None, None)
    for _ in range(40):
        model.draw_latent_values(state, rng)
    assert stats.kstest(model.rows.residuals[0], stats.truncnorm(lower, upper).cdf).pvalue > 0.001


@pytest.mark.parametrize("draw_count", [100, 501])
def test_rhat_and_sample_size_match_arviz(draw_count, rng):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        arviz = pytest.importorskip("arviz")
    noise = rng.standard_normal((4, draw_count))
    correlated = signal.lfilter([1], [1, -0.9], noise)
    antithetic = signal.lfilter([1], [1, 0.5], noise)
    chain_indices = np.arange(4)[:, None]
    draws = np.array(
        [
            noise,
            correlated,
            antithetic,
            np.maximum(correlated, 1),
            noise + chain_indices,
            noise * (1 + chain_indices),
        ]
    )
    rhats, sample_sizes = compute_convergence(draws)
    np.testing.assert_allclose(rhats, [arviz.rhat(chains) for chains in draws], rtol=1e-9)
    np.testing.assert_allclose(sample_sizes, [arviz.ess(chains) for chains in draws], rtol=1e-9)
