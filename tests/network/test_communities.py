import networkx as nx
import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from glassostat._network.communities import find_communities
from glassostat._network.network import Network
from scenarios.datasets import load_dataset


def test_communities_are_recovered_in_any_column_order_and_are_stable(
    block_data, true_communities, rng
):
    fit = gs.GraphicalModel(block_data[rng.permutation(22)]).fit()
    np.testing.assert_array_equal(fit.communities().sort_index(), true_communities)
    assert fit.bootstrap(20).communities["stability"].min() > 0.9
    first_misassigned = pd.Series(np.r_[2, true_communities[1:]])
    bootstrap = fit.bootstrap(20, communities=first_misassigned)
    stability = bootstrap.communities["stability"].sort_index()
    assert stability[0] == 0 < stability[1:].min()


@pytest.mark.r("psych")
@pytest.mark.parametrize(
    ("method", "rule"), [("pearson", "auto"), ("polychoric", "auto"), ("pearson", "ebic")]
)
def test_bfi_communities_match_five_traits(method, rule):
    fit = gs.GraphicalModel(load_dataset("bfi"), method=method).fit(rule)
    np.testing.assert_array_equal(fit.communities(), np.repeat([1, 2, 3, 4, 5], 5))


@pytest.mark.parametrize(("factor_correlation", "expected_count"), [(1, 1), (0.6, 2)])
@pytest.mark.parametrize("n", [300, 3000])
def test_exchangeable_items_have_one_community_per_factor(
    rng, n, factor_correlation, expected_count
):
    factor_codes = np.arange(12) % 2
    covariance = 0.5 * np.where(factor_codes[:, None] == factor_codes, 1, factor_correlation)
    np.fill_diagonal(covariance, 1)
    for _ in range(5):
        items = rng.multivariate_normal(np.zeros(12), covariance, n) * rng.choice([-1, 1], 12)
        communities = gs.GraphicalModel(items).fit().communities()
        np.testing.assert_array_equal(communities, 1 + factor_codes % expected_count)


def build_network(adjacency):
    keys = np.flatnonzero(np.triu(adjacency, 1))
    return Network(len(adjacency), keys, adjacency.take(keys))


@pytest.mark.parametrize("density", [0.02, 0.1, 0.5])
def test_modularity_is_that_of_networkx_in_any_node_order(rng, density):
    p = 60
    adjacency = np.triu(rng.random((p, p)) * (rng.random((p, p)) < density), 1)
    adjacency += adjacency.T
    graph = nx.from_numpy_array(adjacency)
    codes = find_communities(build_network(adjacency))
    partition = [set(np.flatnonzero(codes == code)) for code in np.unique(codes)]
    peer_modularities = [
        nx.community.modularity(graph, nx.community.louvain_communities(graph, seed=seed))
        for seed in range(5)
    ]
    assert nx.community.modularity(graph, partition) >= np.median(peer_modularities) - 1e-9
    assert (np.diff(np.bincount(codes)) <= 0).all()

    order = rng.permutation(p)
    permuted_codes = find_communities(build_network(adjacency[np.ix_(order, order)]))
    np.testing.assert_array_equal(
        permuted_codes[:, None] == permuted_codes, codes[order, None] == codes[order]
    )
