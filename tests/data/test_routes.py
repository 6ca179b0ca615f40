"""One awkward table gives the same results from every library."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import glassostat as gs

LEVELS = ["never", "sometimes", "always"]
GROUPS = ["pre", "mid", "post"]
NUMERIC_NAMES = [4, 2, 0]
VARIABLE_NAMES = [*NUMERIC_NAMES, 3, 1, 9]
COVARIATE_NAMES = [8, 7]
GROUP_NAME = 5
CLUSTER_NAME = 6


@pytest.fixture(scope="module")
def table():
    """Integer labels; ordered, binary and time columns; site codes; groups; missing values."""
    rng = np.random.default_rng(0)
    n = 300
    site_codes = rng.integers(3, size=n)
    latent = gs.simulate.chain(6, 0.5).sample(n, rng).to_numpy() + (site_codes == 1)[:, None]
    table = pd.DataFrame(latent[:, :3], columns=NUMERIC_NAMES)
    table[3] = pd.Categorical.from_codes(np.digitize(latent[:, 3], [0, 1]), LEVELS, ordered=True)
    table[1] = pd.Categorical(np.where(latent[:, 4] > 0, "yes", "no"))
    table[9] = pd.to_timedelta(np.rint(latent[:, 5] * 600 + 3600), "s")
    table = table.mask(rng.random(table.shape) < 0.05)
    table[8] = pd.Categorical.from_codes(site_codes, [307, 101, 205])
    table[7] = pd.to_timedelta(rng.integers(1, 900, n), "D")
    table[GROUP_NAME] = pd.Categorical.from_codes(rng.integers(3, size=n), GROUPS, ordered=True)
    table[CLUSTER_NAME] = pd.Categorical.from_codes(
        np.arange(n) // 3, [f"c{k}" for k in range(n // 3)], ordered=True
    )
    return table


def to_arrow_columns(table):
    return {name: pa.array(column) for name, column in table.items()}


def to_arrow_dtypes(table):
    columns = to_arrow_columns(table)
    return pd.DataFrame({name: pd.arrays.ArrowExtensionArray(columns[name]) for name in columns})


def to_arrow_chunks(table):
    """Put first a chunk whose dictionaries have only the levels of one row."""
    first_row = table[:1].apply(
        lambda column: column.cat.remove_unused_categories() if hasattr(column, "cat") else column
    )
    chunks = [
        pa.table(to_arrow_columns(part.rename(columns=str))) for part in (first_row, table[1:])
    ]
    return pa.concat_tables(chunks)


def to_polars(table):
    columns = []
    for name, column in table.items():
        if hasattr(column, "cat"):
            levels = list(map(str, column.cat.categories))
            values = [None if code < 0 else levels[code] for code in column.cat.codes]
            dtype = pl.Enum(levels) if column.cat.ordered else pl.Categorical
            columns.append(pl.Series(str(name), values, dtype))
        elif column.dtype.kind == "m":
            columns.append(pl.Series(str(name), column.to_numpy("timedelta64[ms]")))
        else:
            columns.append(pl.Series(str(name), column.to_numpy(), nan_to_null=True))
    return pl.DataFrame(columns)


def to_anndata(table):
    anndata = pytest.importorskip("anndata")
    table = table.rename(index=str, columns=str)
    matrix = table[list(map(str, NUMERIC_NAMES))]
    return anndata.AnnData(matrix, obs=table.drop(columns=matrix.columns))


# Each route's conversion of the table, and of a column label.
ROUTES = {
    "reordered columns": (lambda table: table.sort_index(axis=1), int),
    "nullable dtypes": (lambda table: table.convert_dtypes(), int),
    "other time units": (lambda table: table.astype({9: "m8[ms]", 7: "m8[s]"}), int),
    "objects": (lambda table: table.astype({0: object, 1: object, 9: object, 7: object}), int),
    "arrow dtypes": (to_arrow_dtypes, int),
    "arrow table": (pa.Table.from_pandas, int),
    "arrow table of arrow dtypes": (lambda table: pa.table(to_arrow_dtypes(table)), int),
    "arrow chunks": (to_arrow_chunks, str),
    "dict of arrow arrays": (to_arrow_columns, int),
    "polars": (to_polars, str),
    "dict of polars series": (lambda table: to_polars(table).to_dict(), str),
    "anndata": (to_anndata, str),
}


def fit_groups(data, convert_label):
    return gs.JointModel(
        data,
        by=convert_label(GROUP_NAME),
        columns=list(map(convert_label, VARIABLE_NAMES)),
        covariates=list(map(convert_label, COVARIATE_NAMES)),
        clusters=convert_label(CLUSTER_NAME),
    ).models


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_gives_same_fit_group_order_and_predictions(table, route):
    convert_table, convert_label = ROUTES[route]
    original = table.copy()
    converted = convert_table(table)
    expected_models = fit_groups(table, int)
    models = fit_groups(converted, convert_label)
    assert list(models) == GROUPS
    for group in GROUPS:
        expected = expected_models[group].fit(0.05)
        fit = models[group].fit(0.05)
        np.testing.assert_allclose(fit.precision, expected.precision, rtol=1e-6)
    expected_values = expected.predict(table)
    for fitted, new_rows in ((fit, converted), (fit, table), (expected, converted)):
        np.testing.assert_allclose(fitted.predict(new_rows), expected_values, rtol=1e-6)
    pd.testing.assert_frame_equal(table, original)


def test_awkward_table_matches_manual_coding(table):
    numbers = table[NUMERIC_NAMES].copy()
    numbers[3] = table[3].astype(object).map({"never": 1, "sometimes": 2, "always": 3})
    numbers[1] = table[1].astype(object).map({"no": 0, "yes": 1})
    numbers[9] = table[9].dt.total_seconds()
    covariates = np.column_stack([table[8] == 101, table[8] == 205, table[7].dt.days])
    expected = gs.GraphicalModel(numbers, covariates=covariates).fit(0.05)
    fit = gs.GraphicalModel(table, columns=VARIABLE_NAMES, covariates=COVARIATE_NAMES).fit(0.05)
    pd.testing.assert_frame_equal(fit.predict(), expected.predict(), rtol=1e-6)


@pytest.mark.parametrize(
    "route", ["arrow dtypes", "arrow chunks", "dict of arrow arrays", "polars"]
)
def test_separate_columns_keep_their_levels(table, route):
    convert_table, convert_label = ROUTES[route]
    converted = convert_table(table)
    groups = converted[convert_label(GROUP_NAME)]
    sites = converted[convert_label(8)]
    models = gs.JointModel(table[NUMERIC_NAMES], by=groups, covariates=sites).models
    expected = gs.JointModel(table[NUMERIC_NAMES], by=table[GROUP_NAME], covariates=table[8]).models
    assert list(models) == GROUPS
    np.testing.assert_allclose(models["pre"].sample_covariance, expected["pre"].sample_covariance)


def test_arrow_chunks_with_conflicting_orders_are_refused(data):
    chunks = [
        pa.array(pd.Categorical(["low", "high"] * 100, levels, ordered=True))
        for levels in (["low", "high"], ["high", "low"])
    ]
    with pytest.raises(ValueError, match=r"must agree on its levels; got 'low', 'high' and 'high'"):
        gs.JointModel(data, by=pa.chunked_array(chunks))


def test_loaded_fit_keeps_coding(table, tmp_path):
    fit = gs.GraphicalModel(table, columns=VARIABLE_NAMES, covariates=COVARIATE_NAMES).fit(0.05)
    fit.save(tmp_path / "fit")
    loaded = gs.load(tmp_path / "fit")
    pd.testing.assert_frame_equal(loaded.predict(to_polars(table)), fit.predict(table))
    assert str(loaded.summary()) == str(fit.summary())
