import pytest

import glassostat as gs
from tests.helpers import build_chain_edges, get_edge_set


def test_stars_selects_last_penalty_below_instability_threshold():
    fit = gs.GraphicalModel(gs.simulate.chain(30, 0.5).sample(300, seed=0)).fit("stars")
    table = fit.selection.table
    index = table.index[table["penalty"] == fit.penalty][0]
    assert table["instability"][: index + 1].max() <= 0.05 < table["instability"][index + 1]
    assert table["penalty"][index + 1] > 0.99 * fit.penalty
    assert get_edge_set(fit) >= build_chain_edges(range(30))


@pytest.mark.parametrize("p", [4, 10, 20])
def test_stars_ignores_instability_peak_from_equally_strong_edges(p):
    fit = gs.GraphicalModel(gs.simulate.chain(p, 0.5).sample(2000, seed=0)).fit("stars")
    assert get_edge_set(fit) >= build_chain_edges(range(p))
    assert fit.n_edges <= p * (p - 1) / 4


@pytest.mark.filterwarnings("ignore::glassostat.DataWarning")
def test_stars_ignores_instability_of_unpenalized_edge():
    """The edge is absent at every penalty from the subsamples in which column 0 is constant."""
    rows = [[1, 0.3, 1.2], [0, -0.8, 0.1], [0, 1.1, -0.6], [0, 0.2, 0.9], [0, -1.4, -0.2]]
    fit = gs.GraphicalModel(rows, penalty_weights={(0, 1): 0}).fit("stars")
    assert (0, 1) in get_edge_set(fit)
    assert fit.selection.table["instability"][0] == 0
    assert fit.penalty < 2


def test_stars_measures_few_penalties_past_the_threshold_and_agrees_across_threads():
    model = gs.GraphicalModel(gs.simulate.chain(300, 0.5).sample(400, seed=0), method="pearson")
    serial, threaded = (
        model.fit(gs.StARS(n_subsamples=6, n_jobs=n_jobs)).selection.table for n_jobs in (1, 2)
    )
    assert serial.equals(threaded)
    assert 0.05 < serial["instability"].max() < 0.065
