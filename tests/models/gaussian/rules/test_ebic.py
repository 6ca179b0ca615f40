import numpy as np
import pytest

import glassostat as gs


def test_ebic_matches_definition(data):
    fit = gs.GraphicalModel(data).fit(gs.EBIC(0.25), tol=1e-20)
    table = fit.selection.table
    max_penalty = np.abs(data.corr() - np.eye(8)).max(axis=None)
    grid = np.geomspace(max_penalty, max_penalty / 100, 100)
    path = fit.model.path(grid * (1 + 1e-9), tol=1e-20)
    expected = np.array([path_fit.bic + path_fit.n_edges * np.log(8) for path_fit in path])
    grid_indices = np.abs(np.subtract.outer(table["penalty"].to_numpy(), grid)).argmin(axis=1)
    np.testing.assert_allclose(table["penalty"], grid[grid_indices])
    expected_differences = (expected - expected[0])[grid_indices]
    np.testing.assert_allclose(table["ebic"] - table["ebic"][0], expected_differences, atol=1e-6)
    assert fit.penalty == pytest.approx(grid[np.argmin(expected)])
    assert fit.penalized is fit
    refit = fit.model.fit(gs.EBIC(refit=True))
    assert refit.penalized.llf < refit.llf


@pytest.mark.parametrize("seed", range(12))
def test_ebic_search_matches_exhaustive_grid_search(seed):
    population = gs.simulate.random(12, 1 + seed % 6, seed=seed)
    model = gs.GraphicalModel(population.sample(20 * 3 ** (seed % 5), seed=0))
    fit = model.fit("ebic")
    path = model.path(fit.selection.table["penalty"][0] * np.logspace(0, -2, 100))
    best_fit = min(path, key=lambda path_fit: path_fit.bic + 2 * path_fit.n_edges * np.log(12))
    assert fit.penalty == best_fit.penalty
