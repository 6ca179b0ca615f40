import math

import pytest

from glassostat import simulate, theory
from tests.theory.reference import REFERENCE_VALUES


def test_tail_functions_match_reference_values_and_invert():
    expected = REFERENCE_VALUES["lemma2_example_m2_Km105_maxSigma1_p64_tau3"]
    custom_tail = theory.TailFunction(lambda n, delta: expected["c_star"] * n**2 * delta**4)
    for tail in (theory.BoundedMoments(2, 105), custom_tail):
        assert tail.delta(nobs=1000, r=64**3) == pytest.approx(expected["delta_at_n_1000"])
        assert tail.nobs(delta=0.1, r=64**3) == pytest.approx(expected["n_for_delta_0p1"])
    population = simulate.chain(10, 0.2)
    custom_guarantee = theory.guarantee(
        population, 1e6, tail=lambda n, delta: math.exp(n * delta**2 / 3200) / 4
    )
    assert custom_guarantee.required_nobs == pytest.approx(
        theory.guarantee(population, 1e6).required_nobs
    )
    standardized_tail = theory.Standardized(theory.SubGaussian())
    nobs = standardized_tail.nobs(delta=0.1, r=9)
    assert standardized_tail.delta(nobs=nobs, r=9) == pytest.approx(0.1)
