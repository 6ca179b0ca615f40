import pandas as pd
import pytest

import glassostat as gs


@pytest.fixture
def grouped_data(rng):
    """Three chains. The second lacks a–b, and the third has c–d with the opposite sign."""
    thetas = [gs.simulate.chain(6, 0.5).precision.copy() for _ in range(3)]
    thetas[1][[0, 1], [1, 0]] = 0
    thetas[2][[2, 3], [3, 2]] *= -1
    samples = [
        (1 + k) * gs.simulate.Population(theta).sample(400, rng) + k
        for k, theta in enumerate(thetas)
    ]
    table = pd.concat(dict(zip("uvw", samples, strict=True)), names=["site"])
    table = table.set_axis(list("abcdef"), axis=1)
    return table.reset_index("site").reset_index(drop=True)
