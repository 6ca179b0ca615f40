"""Pairwise and listwise deletion, and the choice between them and EM."""

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from glassostat import GraphicalModel
from tests.helpers import (
    build_chain_edges,
    estimate_correlation,
    get_edge_set,
    get_summary_text,
    mask_at_random,
)


def test_pairwise_and_listwise_deletion_match_pandas(data):
    incomplete = mask_at_random(data + 1e6, 0.2)
    np.testing.assert_allclose(
        estimate_correlation(incomplete, missing="pairwise"), (incomplete - 1e6).corr(), atol=1e-9
    )
    pair_counts = incomplete.notna().T.astype(int) @ incomplete.notna()
    mean_pair_count = pair_counts.to_numpy()[np.triu_indices(8, 1)].mean()
    assert gs.GraphicalModel(incomplete, missing="pairwise").nobs == pytest.approx(mean_pair_count)
    listwise = gs.GraphicalModel(incomplete, missing="drop").sample_covariance
    np.testing.assert_allclose(listwise, incomplete.dropna().cov(ddof=0), atol=1e-8)


@pytest.mark.parametrize("missing", ["pairwise", "em"])
@pytest.mark.parametrize("rule", ["auto", "ebic", "rate"])
def test_mostly_missing_column_adds_no_false_edges(missing, rule):
    false_edge_count = 0
    for seed in range(5):
        observations = gs.simulate.chain(15, 0.3).sample(1000, seed=seed)
        observations["sparse"] = pd.Series(np.random.default_rng(seed + 9).standard_normal(50))
        fit = gs.GraphicalModel(observations, missing=missing).fit(rule)
        assert get_edge_set(fit) >= build_chain_edges(range(15))
        false_edge_count += fit.graph.degree["sparse"]
    assert false_edge_count <= 1


def test_values_missing_at_random_add_no_false_edges_by_default():
    observations = gs.simulate.chain(10, 0.6).sample(5000, 0)
    observations[[3, 5]] = observations[[3, 5]].mask(observations[4] > 0, axis=0)
    fit = GraphicalModel(observations).fit()
    pairwise_fit = GraphicalModel(observations, missing="pairwise").fit()
    assert get_edge_set(fit) == build_chain_edges(range(10)) != get_edge_set(pairwise_fit)
    assert "handled by maximum likelihood" in get_summary_text(fit)
    for model in (
        GraphicalModel(observations[:25]),
        GraphicalModel(observations, method="spearman"),
    ):
        assert "handled pairwise" in get_summary_text(model.fit())
