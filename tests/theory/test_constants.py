"""The constants of a population, such as its incoherence."""

import numpy as np
import pytest
from scipy.optimize import brentq

from glassostat import simulate, theory
from tests.theory.reference import REFERENCE_VALUES, build_four_node_star

REFERENCE_KEYS = {
    "alpha": "alpha",
    "k_sigma": "K_Sigma",
    "k_gamma": "K_Gamma",
    "degree": "d_including_diagonal",
    "sparsity": "s_ordered_offdiagonal_nonzeros",
    "theta_min": "theta_min",
    "signed_incoherence": "signed_incoherence",
    "lasso_incoherence": "lasso_incoherence_norm",
    "complexity": "complexity_K_eq70",
}


def assert_constants_match(population, expected):
    constants = theory.constants(population)
    for attribute, key in REFERENCE_KEYS.items():
        if expected.get(key) is not None:
            assert getattr(constants, attribute) == pytest.approx(
                expected[key], rel=1e-9, abs=1e-12
            )


@pytest.mark.parametrize("name", REFERENCE_VALUES["models"])
def test_constants_match_brute_force_values(name):
    expected = REFERENCE_VALUES["models"][name]
    parameter = float(name.rsplit("_", 1)[1])
    builders = {
        "diamond": simulate.diamond,
        "star4": build_four_node_star,
        "chain": lambda rho: simulate.chain(expected["p"], rho),
        "grid": lambda omega: simulate.grid(4, omega),
    }
    build_population = builders[name.split("_")[0]]
    assert_constants_match(build_population(parameter), expected)


def test_constants_match_values_for_paper_figures():
    for name, expected in REFERENCE_VALUES["star_rho_2.5_over_spokes"].items():
        spoke_count = int(name.split("_")[1])
        assert_constants_match(
            simulate.star(spoke_count + 4, spoke_count, 2.5 / spoke_count), expected
        )
    for name, expected in REFERENCE_VALUES["figure8_chain_p120"].items():
        assert_constants_match(simulate.chain(120, float(name.split("_")[1])), expected)


@pytest.mark.parametrize("seed", range(15))
def test_constants_match_kronecker_product_formulas(seed):
    scale = np.random.default_rng(seed).uniform(0.5, 2, 7)
    theta = simulate.random(7, 1 + seed % 3, seed=seed).precision * np.outer(scale, scale)
    sigma = np.linalg.inv(theta)
    support = theta.ravel() != 0
    gamma = np.kron(sigma, sigma)
    inverse = np.linalg.inv(gamma[np.ix_(support, support)])
    incoherence_matrix = gamma[np.ix_(~support, support)] @ inverse
    signs = (np.sign(theta) - np.eye(7)).ravel()[support]
    constants = theory.constants(theta)
    assert constants.alpha == pytest.approx(1 - np.linalg.norm(incoherence_matrix, np.inf))
    assert constants.k_gamma == pytest.approx(np.linalg.norm(inverse, np.inf))
    assert constants.k_sigma == pytest.approx(np.linalg.norm(sigma, np.inf))
    assert constants.signed_incoherence == pytest.approx(np.abs(incoherence_matrix @ signs).max())


@pytest.mark.parametrize(
    ("build_population", "constant", "level", "threshold"),
    [
        (simulate.diamond, "alpha", 0, 0.20711),
        (simulate.diamond, "signed_incoherence", 1, 0.22474),
        (simulate.diamond, "lasso_incoherence", 1, 0.5),
        (build_four_node_star, "alpha", 0, 0.41421),
        (build_four_node_star, "lasso_incoherence", 0.69, 0.69),  # equals rho, so reaches 1 at 1
    ],
)
def test_incoherence_thresholds_match_known_values(build_population, constant, level, threshold):
    def compute_residual(rho):
        return getattr(theory.constants(build_population(rho)), constant) - level

    root = brentq(compute_residual, 0.05, 0.7)
    assert root == pytest.approx(threshold, abs=1e-5)
