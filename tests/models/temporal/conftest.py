import numpy as np
import pytest

from scenarios.diaries import Diary, draw_dynamics

NAMES = list("abcd")


@pytest.fixture(scope="session")
def dynamics():
    return draw_dynamics(len(NAMES), np.random.default_rng(0))


@pytest.fixture(scope="session")
def draw_table(dynamics):
    def draw_named_table(design, seed=0):
        table = design.draw_table(dynamics, np.random.default_rng(seed))
        return table.rename(columns=dict(enumerate(NAMES)))

    return draw_named_table


@pytest.fixture(scope="session")
def diary(draw_table):
    return draw_table(Diary(20, 40, (0.1, 0.05), prompts=8, missed_fraction=0.1))


@pytest.fixture(scope="session")
def fit(diary):
    return Diary(prompts=8).build_model(diary).fit()
