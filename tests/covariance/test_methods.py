"""Every covariance method, under every selection rule."""

import numpy as np
import pytest

import glassostat as gs
from tests.helpers import build_chain_edges, get_edge_set, mask_at_random

METHOD_OPTIONS = [
    {"method": method, "missing": missing}
    for method in ("pearson", "spearman", "kendall", "nonparanormal", "polychoric")
    for missing in ("pairwise", "drop", "em")
    if missing != "em" or method in ("pearson", "nonparanormal")
]


@pytest.mark.parametrize("options", METHOD_OPTIONS, ids=str)
@pytest.mark.parametrize("rule", ["auto", "ebic", "cv", "stars", "rate"])
def test_every_method_and_rule_selects_all_chain_edges(options, rule):
    observations = gs.simulate.chain(24, 0.6).sample(800, seed=0)
    observations.iloc[:, ::2] = np.digitize(observations.iloc[:, ::2], [-1, 0, 1])
    fit = gs.GraphicalModel(mask_at_random(observations, 0.01), **options).fit(rule)
    assert get_edge_set(fit) >= build_chain_edges(range(24))
    assert fit.converged


def test_method_accepts_callable(data):
    model = gs.GraphicalModel(data, method=lambda observations: observations.cov())
    np.testing.assert_allclose(model.sample_covariance, data.cov())
    assert model.fit("cv").converged
