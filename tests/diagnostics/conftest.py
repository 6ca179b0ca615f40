import pytest

import glassostat as gs


@pytest.fixture
def likert_items(rng):
    latent = gs.simulate.chain(8, 0.5).sample(600, rng).set_axis(list("abcdefgh"), axis=1)
    return (latent * 1.1 + 3).round().clip(1, 5)
