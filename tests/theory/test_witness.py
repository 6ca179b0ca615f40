"""The primal-dual witness."""

import numpy as np
import pytest

from glassostat import simulate, theory
from tests.theory.reference import fit_unstandardized


@pytest.mark.parametrize(("rho", "is_recovered"), [(0.22, True), (0.23, False)])
def test_diamond_is_recovered_only_under_signed_incoherence(rho, is_recovered):
    population = simulate.diamond(rho)
    fit = fit_unstandardized(population.covariance, 1e-3, tol=1e-12)
    assert (np.sign(fit.precision) == np.sign(population.precision)).all(axis=None) == is_recovered
    assert theory.witness(population, population.covariance, 1e-3).succeeds == is_recovered


def test_witness_succeeds_if_and_only_if_no_false_edge_is_selected():
    population = simulate.chain(12, 0.3)
    outcomes = set()
    for seed in range(20):
        covariance = population.sample_covariance(500, seed)
        fit = fit_unstandardized(covariance, 0.13, tol=1e-16)
        witness = theory.witness(population, covariance, 0.13)
        assert witness.succeeds == (not fit.precision.to_numpy()[population.precision == 0].any())
        assert not witness.lemmas[6].condition
        outcomes.add(witness.succeeds)
    assert outcomes == {True, False}
