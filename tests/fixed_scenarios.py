"""Regression tests on the scenarios in which a validation claim once failed."""

from validation.claims import CLAIMS
from validation.runner import measure_replicates


def measure_fixed_scenario(claim_name, scenario_name, replicate_count):
    """Return the claim's metrics in one of its fixed scenarios."""
    claim = CLAIMS[claim_name]
    (scenario,) = (each for each in claim.fixed_scenarios if each.name == scenario_name)
    return measure_replicates(claim, scenario, replicate_count, seed=0)
