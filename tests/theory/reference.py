"""Values that were computed independently of the package, and the setting that they assume."""

import json
from pathlib import Path

import glassostat as gs
from glassostat import simulate

REFERENCE_VALUES = json.loads(Path(__file__).with_name("reference_values.json").read_text())


def build_four_node_star(rho):
    return simulate.star(4, 3, rho)


def fit_unstandardized(covariance, penalty, tol):
    """Fit the estimator that the theory describes, which penalises on the covariance scale."""
    return gs.GraphicalModel.from_covariance(covariance, standardize=False).fit(penalty, tol=tol)
