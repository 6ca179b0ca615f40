"""The convex joint programs, with a numeric penalty and similarity."""

import numpy as np
import pytest

import glassostat as gs
from glassostat._solvers import joint

COUPLINGS = ["group", "fused", "chain"]


def build_joint_model(samples, **options):
    group_codes = np.repeat(range(len(samples)), [len(sample) for sample in samples])
    return gs.JointModel(np.vstack(samples), group_codes, **options)


@pytest.mark.parametrize("coupling", COUPLINGS)
@pytest.mark.parametrize("seed", range(20))
def test_convex_fit_matches_cvxpy(coupling, seed):
    rng = np.random.default_rng(seed)
    p = int(rng.integers(2, 9))
    scale = rng.uniform(0.5, 2, 8)
    group_sizes = rng.choice([6, 15, 60], rng.integers(2, 6))
    samples = [gs.simulate.random(p, 1, seed=rng).sample(n, rng) * scale[:p] for n in group_sizes]
    option_variants = [
        {},
        {"standardize": False},
        {"penalize_diagonal": True},
        {"penalty_weights": {(0, 1): np.inf}},
    ]
    model = build_joint_model(samples, **option_variants[seed % 4])
    fit = model.fit(rng.uniform(0.02, 0.2), similarity=10 ** rng.uniform(-2, 0), coupling=coupling)
    verification = fit.verify()
    assert verification.agrees
    assert verification.objective_difference >= -verification.reference_gap - 1e-12
    assert verification.objective_difference <= fit.duality_gap + 1e-12


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_objective_matches_definition_and_gap_bounds_suboptimality(grouped_data, coupling):
    model = gs.JointModel(grouped_data[150:], "site", standardize=False)
    with pytest.warns(gs.ConvergenceWarning, match="joint fit has not converged"):
        unconverged_fit = model.fit(0.1, similarity=0.2, coupling=coupling, max_iter=1)
    converged_fit = model.fit(0.1, similarity=0.2, coupling=coupling)
    assert 0 < unconverged_fit.objective - converged_fit.objective <= unconverged_fit.duality_gap
    for fit in (unconverged_fit, converged_fit):
        thetas = np.array([group_fit.precision for group_fit in fit.fits.values()])
        off_diagonals = thetas * (1 - np.eye(6))
        group_sizes = np.array([250, 400, 400])
        losses = [
            -2 * group_fit.llf / group_fit.nobs - 6 * np.log(2 * np.pi)
            for group_fit in fit.fits.values()
        ]
        coupling_term = {
            "group": np.linalg.norm(off_diagonals, axis=0).sum(),
            "fused": np.abs(off_diagonals[:, None] - off_diagonals).sum() / 2,
            "chain": np.abs(np.diff(off_diagonals, axis=0)).sum(),
        }[coupling]
        assert fit.objective == pytest.approx(
            group_sizes @ losses / 350 + 0.1 * np.abs(off_diagonals).sum() + 0.2 * coupling_term
        )


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_splitting_into_components_preserves_solution(rng, monkeypatch, coupling):
    population = gs.simulate.random(130, 1, seed=0)
    model = build_joint_model([population.sample(n, rng) for n in (80, 200)])
    split_fit = model.fit(0.25, similarity=0.05, coupling=coupling)
    monkeypatch.setattr(joint, "MAX_BATCH_SIZE", 130)
    unsplit_fit = model.fit(0.25, similarity=0.05, coupling=coupling)
    assert split_fit.objective == pytest.approx(unsplit_fit.objective, abs=3e-6)
    assert len(split_fit.edges) == len(unsplit_fit.edges) > 20


def test_zero_similarity_separates_groups_and_large_similarity_fuses_them(grouped_data):
    model = gs.JointModel(grouped_data, "site")
    for label, fit in model.fit(0.1, similarity=0).fits.items():
        np.testing.assert_allclose(fit.precision, model.models[label].fit(0.1).precision, atol=1e-3)
    assert not model.fit(0.1, similarity=5, coupling="fused").edges["differs"].any()


def build_unequal_groups(seed, **options):
    """Three of the five groups have a singular S, and a fiftieth of the largest one's weight."""
    rng = np.random.default_rng(seed)
    samples = [
        rng.standard_normal((n, 15)) @ (np.eye(15) + 0.4 * rng.standard_normal((15, 15)))
        for n in (6, 20, 6, 300, 6)
    ]
    scale = rng.uniform(0.3, 3, 15)
    return build_joint_model([sample * scale for sample in samples], **options)


def test_small_groups_at_small_penalty_match_separate_fits():
    model = build_unequal_groups(5, standardize=False)
    fit = model.fit(0.003, similarity=0, max_iter=400)
    weights = np.array([6, 20, 6, 300, 6]) / (338 / 5)
    objectives = [
        group_model.fit(0.003 / weight).objective
        for group_model, weight in zip(model.models.values(), weights, strict=True)
    ]
    assert fit.objective == pytest.approx(weights @ objectives, abs=1e-6)


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_small_groups_at_small_penalty_and_similarity_converge(coupling):
    model = build_unequal_groups(5, standardize=False)
    assert model.fit(0.003, similarity=0.0003, coupling=coupling, max_iter=400).converged


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_groups_of_very_unequal_weight_match_cvxpy(rng, coupling):
    samples = [rng.standard_normal((n, 6)) + rng.standard_normal((n, 1)) for n in (5, 300, 5)]
    fit = build_joint_model(samples).fit(0.003, similarity=0.001, coupling=coupling)
    assert fit.verify().agrees


@pytest.mark.parametrize("penalty", [0, 0.1])
@pytest.mark.parametrize(
    ("coupling", "solver"), [("fused", "cd"), ("chain", "cd"), ("fused", "cvxpy")]
)
def test_unpenalized_duplicate_columns_have_no_fused_solution(
    grouped_data, penalty, coupling, solver
):
    table = grouped_data[["site", "a", "b"]].assign(copy=grouped_data["a"])
    model = gs.JointModel(table, "site", penalty_weights={("a", "copy"): 0})
    with pytest.raises(gs.NoSolutionError):
        model.fit(penalty, similarity=0.1, coupling=coupling, solver=solver)


def test_fusion_gives_solution_if_only_one_group_is_singular(rng):
    model = build_joint_model([rng.standard_normal((n, 6)) for n in (5, 50)])
    assert model.fit(0, similarity=0.1, coupling="fused").verify().agrees
