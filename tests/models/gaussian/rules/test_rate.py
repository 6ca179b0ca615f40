import numpy as np
import pytest

import glassostat as gs


def test_rate_penalty_matches_formula(data):
    assert gs.GraphicalModel(data).fit(gs.Rate(2)).penalty == pytest.approx(
        2 * np.sqrt(np.log(8) / 400)
    )
