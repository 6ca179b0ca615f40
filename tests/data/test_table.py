"""The containers and dtypes in which observations are accepted."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import glassostat as gs
from glassostat import GraphicalModel
from tests.helpers import set_read_only

INPUT_CONVERTERS = {
    "units": lambda table: table * np.logspace(-8, 8, 8),
    "huge mean": lambda table: table + 1e9,
    "float32": lambda table: table.astype("float32"),
    "integers": lambda table: table.astype(int),
    "nullable": lambda table: table.astype("Int64"),
    "arrow": lambda table: table.astype("double[pyarrow]"),
    "arrow table": pa.Table.from_pandas,
    "objects": lambda table: table.astype(object),
    "decimals": lambda table: table.map(Decimal),
    "dict": lambda table: table.to_dict("list"),
    "lists": lambda table: table.to_numpy().tolist(),
    "fortran": np.asfortranarray,
    "strided": lambda table: np.repeat(table.to_numpy(), 2, axis=1)[:, ::2],
    "read-only": lambda table: set_read_only(table.to_numpy(copy=True)),
    "empty rows": lambda table: table.reindex(range(-3, 405)),
    "masked": lambda table: np.ma.masked_equal(np.vstack([table, np.full(8, 999)]), 999),
    "nested names": lambda table: pd.concat(
        {"u": table.iloc[:, :4], "v": table.iloc[:, 4:]}, axis=1
    ),
}


@pytest.mark.parametrize("input_format", INPUT_CONVERTERS)
@pytest.mark.parametrize("penalty", [0.1, "auto"])
def test_every_input_format_matches_float_dataframe(data, input_format, penalty):
    table = (data * 10).round()
    expected = gs.GraphicalModel(table).fit(penalty, tol=1e-14)
    fit = gs.GraphicalModel(INPUT_CONVERTERS[input_format](table)).fit(penalty, tol=1e-14)
    assert fit.nobs == 400
    np.testing.assert_allclose(fit.partial_correlation, expected.partial_correlation, atol=1e-6)


def test_polars_and_single_rows_are_accepted(data, monkeypatch):
    fit = GraphicalModel(data).fit(0.1)
    monkeypatch.delattr(pl.DataFrame, "to_pandas")  # it requires pyarrow, which is optional
    table = pl.DataFrame(data.to_dict("list"))
    pd.testing.assert_frame_equal(GraphicalModel(table).fit(0.1).precision, fit.precision)
    for row in (data.iloc[0], data.iloc[0][::-1], data.to_numpy()[0]):
        assert fit.score(row) == pytest.approx(fit.score(data[:1]))
