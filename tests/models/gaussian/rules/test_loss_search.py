import numpy as np
import pytest

from glassostat._models.gaussian.rules.loss_search import find_loss_minimum


class MockGrid:
    """Two splits with the loss of a function, whose fits do not converge after `max_step`."""

    def __init__(self, compute_loss, max_step=np.inf):
        self.compute_loss = compute_loss
        self.max_step = max_step
        self.is_exhausted = False

    def measure_steps(self, steps):
        for step in steps:
            if step > self.max_step:
                self.is_exhausted = True
                return
            yield step, (self.compute_loss(step), self.compute_loss(step) + 1)


@pytest.mark.parametrize("minimum", [-130, 0, 25, 355, 520, 2015])
@pytest.mark.parametrize(
    "shape",
    [np.square, np.abs, lambda x: np.exp(x / 100) - x / 100],
    ids=["parabola", "kink", "skewed"],
)
def test_search_finds_the_minimum_of_the_fine_grid(shape, minimum):
    best_step, losses = find_loss_minimum(MockGrid(lambda step: shape(step - minimum)), 405)
    assert best_step == minimum
    assert {minimum - 5, minimum + 5} <= losses.keys()


def test_search_measures_one_coarse_step_past_a_clear_minimum():
    _, losses = find_loss_minimum(MockGrid(lambda step: (step - 505) ** 2), 405)
    assert [step for step in sorted(losses) if step >= 495] == [495, 500, 505, 510, 540]


def test_search_ends_at_the_last_step_that_converges():
    best_step, _ = find_loss_minimum(MockGrid(lambda step: -step, max_step=733), 405)
    assert best_step == 730
