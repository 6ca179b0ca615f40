import numpy as np
import pytest

import glassostat as gs


def test_path_matches_single_fits():
    observations = gs.simulate.random(130, 2, seed=0).sample(100, seed=0)
    model = gs.GraphicalModel(
        observations, penalize_diagonal=True, penalty_weights={(0, 1): np.inf}
    )
    path = model.path()
    assert (np.diff(path.penalties) < 0).all()
    assert path.table["converged"].all()
    assert path[0].n_edges == 0 < path[1].n_edges
    for fit in path[::4]:
        assert fit.objective == pytest.approx(model.fit(fit.penalty).objective, abs=130e-8)
    assert model.path([0.2, 0.5]).penalties.tolist() == [0.5, 0.2]
