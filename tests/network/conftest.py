import numpy as np
import pytest
from scipy.linalg import block_diag

import glassostat as gs

COMMUNITY_SIZES = [7, 6, 5, 4]


@pytest.fixture
def true_communities():
    """The community code of each column of `block_data`."""
    return np.repeat([1, 2, 3, 4], COMMUNITY_SIZES)


@pytest.fixture(scope="module")
def block_data():
    blocks = [np.full((size, size), 0.6) for size in COMMUNITY_SIZES]
    covariance = block_diag(*blocks) + 0.25 + np.eye(22)
    return gs.simulate.Population(np.linalg.inv(covariance)).sample(1500, seed=0)
