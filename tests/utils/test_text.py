import numpy as np
import pytest

from glassostat._utils.language import use_language
from glassostat._utils.parallel import run_tasks
from glassostat._utils.text import format_argument, format_value


@pytest.mark.parametrize(
    ("value", "python_text", "r_text"),
    [
        (None, "x=None", "x = NULL"),
        (np.True_, "x=True", "x = TRUE"),
        (np.float64("nan"), "x=nan", "x = NA"),
        (-np.inf, "x=-inf", "x = -Inf"),
        (["a", 1], "x=['a', 1]", "x = c('a', 1)"),
        ("a=None", 'x="a=None"', 'x = "a=None"'),
    ],
)
def test_arguments_are_formatted_in_the_callers_syntax(value, python_text, r_text):
    with use_language("r"):
        assert format_argument("x", value) == r_text
    assert format_argument("x", value) == python_text


def test_worker_processes_use_the_callers_language():
    with use_language("r"):
        assert list(run_tasks(format_value, [None, "None"], 2, "")) == ["NULL", "'None'"]
