import math

import pytest

import glassostat as gs
from glassostat._models.gaussian.default_rule import start_graph


def scan_scores(observations):
    fit = gs.GraphicalModel(observations, method="pearson").fit()
    return fit.state.estimate.start.scores.table["score"]


@pytest.mark.parametrize(
    "population", [gs.simulate.random(60, 3, seed=0), gs.simulate.grid(7, 0.24)]
)
def test_steep_strides_reach_same_score_with_fewer_fits(monkeypatch, population):
    observations = population.sample(3000, seed=0)
    scores = scan_scores(observations)
    monkeypatch.setattr(start_graph, "_STEEP_DECREASE_THRESHOLD", math.inf)
    reference_scores = scan_scores(observations)
    assert len(scores) < len(reference_scores)
    # The first score is 0, and the scan disregards a change of under 1% of the decrease from it.
    assert scores.min() == pytest.approx(reference_scores.min(), rel=0.01)
