"""The finite-sample guarantee."""

import math

import numpy as np
import pytest

from glassostat import simulate, theory
from tests.theory.reference import REFERENCE_VALUES, build_four_node_star, fit_unstandardized


@pytest.mark.parametrize("case", ["n_200", "n_1000", "n_100000", "n_corrected_requirement"])
def test_guarantee_matches_reference_values(case):
    values = REFERENCE_VALUES["theorem_chain_p64_rho_0.2_tau3_gaussian"]
    expected = values[case]
    guarantee = theory.guarantee(simulate.chain(64, 0.2), expected["n"], tail=theory.SubGaussian(1))
    assert guarantee.required_nobs == pytest.approx(values["n_theorem1_corrected"])
    assert guarantee.required_nobs_selection == pytest.approx(values["n_theorem2_corrected"])
    assert guarantee.failure_probability == values["failure_probability"]
    reference_keys = {
        "delta": "delta",
        "penalty": "lambda",
        "max_error": "max_norm_bound",
        "frobenius_error": "frobenius_bound",
        "spectral_error": "spectral_bound",
        "covariance_max_error": "covariance_max_bound_cor4a",
        "covariance_spectral_error": "covariance_spectral_bound_cor4b",
        "covariance_kkt_error": "covariance_max_bound_from_kkt",
    }
    for attribute, key in reference_keys.items():
        assert getattr(guarantee, attribute) == pytest.approx(expected[key])


def test_guarantee_does_not_hold_without_incoherence():
    guarantee = theory.guarantee(simulate.diamond(0.25), 1e30)
    assert not guarantee.holds
    assert guarantee.required_nobs == guarantee.max_error == math.inf


@pytest.mark.parametrize(
    "population",
    [simulate.chain(64, 0.2), simulate.grid(4, 0.1), build_four_node_star(0.2)],
    ids=repr,
)
def test_every_bound_holds_at_required_sample_size(population):
    required_nobs = theory.guarantee(population, 2).required_nobs_selection
    assert not theory.guarantee(population, 0.99 * required_nobs).holds_selection
    n = math.ceil(1.01 * required_nobs)
    guarantee = theory.guarantee(population, n)
    assert guarantee.holds_selection
    for seed in range(5):
        covariance = population.sample_covariance(n, seed)
        fit = fit_unstandardized(covariance, guarantee.penalty, tol=1e-18)
        precision_error = fit.precision.to_numpy() - population.precision
        covariance_error = fit.covariance.to_numpy() - population.covariance
        assert (np.sign(fit.precision) == np.sign(population.precision)).all(axis=None)
        assert np.abs(precision_error).max() <= guarantee.max_error
        assert np.linalg.norm(precision_error) <= guarantee.frobenius_error
        assert np.linalg.norm(precision_error, 2) <= guarantee.spectral_error
        assert np.abs(covariance_error).max() <= guarantee.covariance_kkt_error
        assert guarantee.covariance_kkt_error <= guarantee.covariance_max_error
        assert np.linalg.norm(covariance_error, 2) <= guarantee.covariance_spectral_error
        witness = theory.witness(population, covariance, guarantee.penalty)
        assert all(lemma == (True, True) for lemma in witness.lemmas.values())
        np.testing.assert_allclose(witness.precision, fit.precision, atol=1e-8)
