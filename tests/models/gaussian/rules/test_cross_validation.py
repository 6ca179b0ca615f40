import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

import glassostat as gs


@pytest.mark.parametrize("splitter", [KFold(3), TimeSeriesSplit(3), GroupKFold(3)], ids=repr)
def test_cv_loss_matches_independent_fits_on_each_fold(data, splitter):
    data = data * np.linspace(1, 2, 400)[:, None] + np.linspace(0, 0.5, 400)[:, None]
    groups = np.arange(400) % 7 if isinstance(splitter, GroupKFold) else None
    fit = gs.GraphicalModel(data).fit(gs.CV(splitter, groups))
    table = fit.selection.table

    def compute_loss(penalty):
        splits = splitter.split(data, groups=groups)
        return -2 * np.mean(
            [
                gs.GraphicalModel(data.iloc[train]).fit(penalty).score(data.iloc[test])
                for train, test in splits
            ]
        )

    best_index = table["loss"].idxmin()
    assert fit.penalty == table["penalty"][best_index]
    assert 0 < best_index < len(table) - 1
    expected = compute_loss(table["penalty"][1]) - compute_loss(fit.penalty)
    assert table["loss"][1] - table["loss"][best_index] == pytest.approx(expected, abs=2e-3)


def test_cv_extends_grid_to_small_penalties():
    fit = gs.GraphicalModel(gs.simulate.random(6, 6, seed=0).sample(100_000, seed=0)).fit("cv")
    assert fit.penalty < fit.selection.table["penalty"].max() / 200
