"""Ill-conditioned and nearly collinear data converge under the default settings."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import glassostat as gs
from glassostat._solvers import ascent
from tests.helpers import (
    build_penalty_matrix,
    compute_reference_gap,
    draw_white_noise,
    get_edge_set,
    get_summary_text,
)


def draw_sample_with_duplicate_column():
    observations = draw_white_noise(100, 30)
    observations[:, 1] = observations[:, 0]
    return observations


def draw_compositions():
    amounts = np.exp(draw_white_noise(100, 30) / 2)
    return amounts / amounts.sum(axis=1, keepdims=True)


def draw_sample_in_two_units(n, p, repeated_count, decimals):
    """Draw a chain, and append its first columns again, converted to centimetres and rounded."""
    observations = gs.simulate.chain(p, 0.6).sample(n, seed=0).to_numpy()
    return np.c_[observations, np.round(2.54 * observations[:, :repeated_count], decimals)]


def draw_smooth_spectra(n, p):
    rng = np.random.default_rng(0)
    peaks = np.exp(-(((np.linspace(0, 1, p) - np.linspace(0, 1, 8)[:, None]) / 0.2) ** 2))
    return rng.standard_normal((n, 8)) @ peaks + 0.01 * rng.standard_normal((n, p))


# Each case has observations and a penalty.
ILL_CONDITIONED_CASES = {
    "one factor": (draw_white_noise(200, 1, 1) + 0.3 * draw_white_noise(200, 30), 0.1),
    "one strong factor": (draw_white_noise(200, 1, 1) + 0.05 * draw_white_noise(200, 100), 0.01),
    "AR(1) 0.99": (gs.simulate.chain(100, 0.99).sample(50, seed=0), 0.01),
    "duplicates": (draw_sample_with_duplicate_column(), 0.001),
    "n=5": (draw_white_noise(5, 100), 0.01),
    "n=3": (draw_white_noise(3, 50), 0.001),
    "n=2": (draw_white_noise(2, 20), 0.1),
    "compositions": (draw_compositions(), 0.05),
}


@pytest.mark.filterwarnings("ignore:.*parts of a whole")
@pytest.mark.parametrize("name", ILL_CONDITIONED_CASES)
def test_ill_conditioned_data_converge_at_fixed_penalty(name):
    observations, penalty = ILL_CONDITIONED_CASES[name]
    model = gs.GraphicalModel(observations)
    fit = model.fit(penalty)
    exact_fit = model.fit(penalty, tol=1e-16)
    p = len(model.names)
    scale = np.std(np.asarray(observations), axis=0)
    assert fit.converged
    assert fit.objective - exact_fit.objective <= 1e-8 * p
    theta = exact_fit.precision * np.outer(scale, scale)
    penalties = build_penalty_matrix(p, penalty)
    assert compute_reference_gap(np.corrcoef(observations.T), theta, penalties) < 1e-8 * p


@pytest.mark.filterwarnings("ignore:.*parts of a whole")
@pytest.mark.parametrize("name", ILL_CONDITIONED_CASES)
def test_ill_conditioned_data_converge_under_default_rule(name):
    observations, _ = ILL_CONDITIONED_CASES[name]
    fit = gs.GraphicalModel(observations).fit()
    assert fit.converged
    assert np.isfinite(fit.precision).all(axis=None)


def test_duplicate_columns_give_edge_and_summary_note():
    fit = gs.GraphicalModel(draw_sample_with_duplicate_column()).fit()
    assert get_edge_set(fit) == {(0, 1)}
    assert "No maximum-likelihood estimate" in str(fit.summary())


@pytest.mark.parametrize(
    ("n", "p", "repeated_count", "decimals"), [(200, 10, 3, 2), (500, 20, 4, 1), (500, 20, 4, 2)]
)
@pytest.mark.parametrize("penalty", ["auto", 1e-4])
def test_variables_recorded_in_two_units_converge(n, p, repeated_count, decimals, penalty):
    observations = draw_sample_in_two_units(n, p, repeated_count, decimals)
    fit = gs.GraphicalModel(observations).fit(penalty)
    scale = observations.std(axis=0)
    precision = fit.precision.to_numpy() * np.outer(scale, scale)
    if penalty == "auto":
        penalties = np.where(precision, 0, np.inf)
    else:
        penalties = build_penalty_matrix(len(precision), penalty)
    duality_gap = compute_reference_gap(np.corrcoef(observations.T), precision, penalties)
    assert duality_gap < 1e-6 * len(precision)


def test_numerically_singular_refit_falls_back_to_ridge():
    fit = gs.GraphicalModel(draw_sample_in_two_units(50, 20, 4, 4)).fit()
    assert fit.converged
    assert all(fit.graph.has_edge(k, 20 + k) for k in range(4))
    assert "shrunk by 0.1%" in get_summary_text(fit)


@pytest.mark.parametrize("allow_newton", [True, False])
def test_smooth_spectra_converge_with_and_without_newton(monkeypatch, allow_newton):
    if not allow_newton:  # as in a graph too large for Newton's method
        monkeypatch.setattr(ascent, "MAX_NEWTON_UNKNOWNS", 0)
    with threadpool_limits(1):
        fit = gs.GraphicalModel(draw_smooth_spectra(200, 40)).fit()
    assert fit.converged
    assert 2 * (fit.llf - fit.model.fit(1).llf) > 30_000
    assert fit.n_edges > 39
