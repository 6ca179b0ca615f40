"""The alignment of per-variable arguments with the variables."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from glassostat._data.variables import read_groups

NAMES = pd.Index([2, 0, 1])
LEVELS = ["low", "high"]
GROUPS = pd.Categorical(["high", "low", "low"], LEVELS, ordered=True)


@pytest.mark.parametrize(
    "groups",
    [
        GROUPS,
        pd.Series(GROUPS[[1, 2, 0]]),
        {"low": [0, 1], "high": [2]},
        pl.Series(list(GROUPS), dtype=pl.Enum(LEVELS)),
        pa.array(GROUPS),
    ],
)
def test_groups_keep_labels_and_level_order(groups):
    group_codes, labels = read_groups(groups, NAMES, "groups")
    assert group_codes.tolist() == [1, 0, 0]
    assert labels.tolist() == LEVELS


def test_default_labels_that_partly_name_variables_are_refused():
    with pytest.raises(ValueError, match="only some name variables"):
        read_groups(pd.Series(GROUPS), pd.Index([1, 2, 3]), "groups")
