"""Results do not depend on the container, dtypes, order, units or labels of the data."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import glassostat as gs
from glassostat._r_bridge.conversion import to_vector
from scenarios.graph_families import draw_population
from scenarios.studies import Study
from tests.helpers import get_edge_set
from tests.test_contract import ESTIMATORS

METHODS = ["pearson", "nonparanormal", "spearman", "kendall", "polychoric"]
pytestmark = pytest.mark.filterwarnings("ignore::glassostat.DataWarning")


def draw_case(seed):
    """Return integer data, options and a penalty; some cases have missing values or covariates."""
    rng = np.random.default_rng(seed)
    p = rng.integers(3, 14)
    n = rng.integers(25, 300)
    method = METHODS[seed % 5]
    latent = gs.simulate.random(p, seed=rng).sample(n, rng)
    observations = (latent * rng.choice([1, 2, 30], p)).round().rename(columns="v{}".format)
    observations = observations.mask(rng.random(observations.shape) < rng.choice([0, 0.1]))
    options = {"method": method, "columns": list(observations), "serial": False}
    if seed % 5 < 2 and seed % 2:
        observations = observations.assign(
            age=rng.integers(18, 80, n), site=rng.choice(list("xyz"), n)
        )
        options["covariates"] = ["age", "site"]
    return observations, options, ["auto", "ebic", 0.1][seed % 3]


def convert_numeric_columns(convert):
    """Return a transformation that applies `convert` to every column except "site"."""

    def transform_table(table, rng):
        return table.apply(lambda column: column if column.name == "site" else convert(column))

    return transform_table


TRANSFORMATIONS = {
    "row order": lambda table, rng: table.iloc[rng.permutation(len(table))],
    "column order": lambda table, rng: table.iloc[:, rng.permutation(table.shape[1])],
    "repeated labels": lambda table, rng: table.set_axis(rng.integers(5, size=len(table))),
    "dates as labels": lambda table, rng: table.set_axis(pd.date_range("2020", periods=len(table))),
    "nested labels": lambda table, rng: pd.concat({"u": table[:9], "v": table[9:]}),
    "unused columns": lambda table, rng: table.assign(
        lists=[[1]] * len(table), infinite=np.inf, empty=None
    ),
    "empty rows": lambda table, rng: table.reindex(range(-2, len(table) + 2)),
    "nullable": convert_numeric_columns(lambda column: column.astype("Int16")),
    "float32": convert_numeric_columns(lambda column: column.astype("float32")),
    "objects": convert_numeric_columns(
        lambda column: column.astype(object).where(column.notna(), None)
    ),
    "decimals": convert_numeric_columns(lambda column: column.map(Decimal)),
    "sparse": convert_numeric_columns(lambda column: column.astype(pd.SparseDtype(float, 0))),
    "categories": lambda table, rng: table.astype({"site": "category"} if "site" in table else {}),
    "arrow": lambda table, rng: pa.Table.from_pandas(table),
    "arrow types": lambda table, rng: table.convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda table, rng: pl.from_pandas(table),
    "dict": lambda table, rng: table.to_dict("list"),
    "records": lambda table, rng: table.to_records(index=False),
}


def compute_fit_values(observations, options, penalty):
    if isinstance(observations, pd.DataFrame):
        options = options | {
            "columns": [name for name in observations if name in options["columns"]]
        }
    fit = gs.GraphicalModel(observations, **options).fit(penalty, tol=1e-13)
    partial = fit.partial_correlation.sort_index().sort_index(axis=1)
    score = 0 if options["method"] == "polychoric" else fit.score(observations)
    return np.r_[partial.to_numpy().ravel(), fit.nobs, score]


@pytest.mark.parametrize("seed", range(30))
def test_fit_is_invariant_to_data_representation(seed):
    observations, options, penalty = draw_case(seed)
    expected = compute_fit_values(observations, options, penalty)
    original = observations.copy()
    for name, transform in TRANSFORMATIONS.items():
        transformed = transform(observations, np.random.default_rng(seed))
        actual = compute_fit_values(transformed, options, penalty)
        np.testing.assert_allclose(actual, expected, atol=1e-4, err_msg=name)
    pd.testing.assert_frame_equal(observations, original)


METHOD_STUDIES = {
    "pearson": Study(tails="t", missing="completely at random", missing_fraction=0.05),
    "nonparanormal": Study(margins="skewed", method="nonparanormal", dependence="clusters"),
    "spearman": Study(margins="censored", method="spearman", weights="log-normal"),
    "kendall": Study(margins="skewed", method="kendall", tails="t"),
    "polychoric": Study(margins="ordinal", method="polychoric"),
}
SERIES_STUDY = Study(dependence="autoregressive", dependence_level=0.7)
# The graph search learns whether edges tend to be positive, so negating some columns matters.
SIGN_LEARNING_ESTIMATORS = {"auto", "pruned refit", "factor search"}
# A solver's iterates depend on the column order. Splits are solved to a duality gap of 1e-6, which
# can move the flat optimum of their criterion by a few steps of 0.5% in the penalty.
SPLIT_RULE_TOL = 0.01
EDGE_WEIGHT_TOL = 1e-3  # a duality gap of 1e-8 bounds an entry's error by about sqrt(2e-8 * p)


def compute_edge_weights(estimator_name, table, options):
    """Return the absolute edge weights as a matrix, in the order of the labels."""
    edges = ESTIMATORS[estimator_name](gs.GraphicalModel(table, **options)).edges
    weights = np.zeros((table.shape[1],) * 2)
    column = "coefficient" if estimator_name == "neighborhoods" else "partial_correlation"
    weights[edges.source.to_numpy(int), edges.target.to_numpy(int)] = edges[column].abs()
    return weights + weights.T


def build_equivalent_inputs(table, options, study, rng):
    """Return tables and options that describe the same sample, by name."""
    n, p = table.shape
    # Polychoric finds rating scales by their integer values.
    scales = rng.integers(1, 3, p) if study.method == "polychoric" else 10 ** rng.uniform(-3, 3, p)
    inputs = {
        "column order": (table.iloc[:, rng.permutation(p)], options),
        "units": ((table + rng.integers(-5, 5, p)) * scales, options),
        "all signs": (-table, options),
        "some signs": (table * rng.choice([-1, 1], p), options),
    }
    if study != SERIES_STUDY:
        order = rng.permutation(n)
        row_options = {name: options[name][order] for name in options.keys() - {"method"}}
        inputs["row order"] = (table.iloc[order], options | row_options)
    return inputs


@pytest.mark.parametrize("study_name", [*METHODS, "series"])
@pytest.mark.parametrize("estimator_name", ESTIMATORS)
def test_estimator_is_invariant_to_order_and_units(estimator_name, study_name):
    rng = np.random.default_rng(list(f"{estimator_name} {study_name}".encode()))
    study = METHOD_STUDIES.get(study_name, SERIES_STUDY)
    family = rng.choice(["random", "scale-free", "cliques", "causal", "dense"])
    population = draw_population(family, rng.integers(6, 13), 3, rng.uniform(0.5, 0.9), rng)
    values, options = study.draw_sample(population.covariance, rng.integers(100, 300), rng)
    table = pd.DataFrame(values)
    expected = compute_edge_weights(estimator_name, table, options)
    tol = SPLIT_RULE_TOL if estimator_name in ("cv", "stars") else EDGE_WEIGHT_TOL
    for name, equivalent in build_equivalent_inputs(table, options, study, rng).items():
        if name != "some signs" or estimator_name not in SIGN_LEARNING_ESTIMATORS:
            actual = compute_edge_weights(estimator_name, *equivalent)
            np.testing.assert_allclose(actual, expected, atol=tol, err_msg=name)


def list_unordered_edges(fit):
    return set(map(frozenset, get_edge_set(fit)))


@pytest.mark.parametrize(
    ("p", "n", "hidden"), [(11, 32, 0), (30, 20, 0), (20, 300, 0), (60, 200, 0), (20, 300, 1)]
)
def test_graph_with_an_omitted_factor_is_invariant_to_column_order(rng, p, n, hidden):
    """Many starting edges are then insignificant, and the order of their removal matters."""
    for _ in range(15):
        table = gs.simulate.random(p, seed=rng).sample(n, rng) + rng.standard_normal((n, 1))
        forward = gs.GraphicalModel(table).fit(hidden=hidden)
        backward = gs.GraphicalModel(table.iloc[:, ::-1]).fit(hidden=hidden)
        assert list_unordered_edges(forward) == list_unordered_edges(backward)


@pytest.mark.parametrize("dependence", ["clusters", "drift"])
def test_dependence_factor_of_many_columns_is_invariant_to_column_order(rng, dependence):
    study = Study(dependence=dependence, tails="volatility")
    values, options = study.draw_sample(np.eye(100), 400, rng)
    forward, backward = (
        gs.GraphicalModel(columns, **options).state.estimator_input.variance_inflation
        for columns in (values, values[:, ::-1])
    )
    assert forward.dependence_factor > 1.1
    assert backward.dependence_factor == pytest.approx(forward.dependence_factor)


@pytest.mark.r
def test_r_and_python_give_identical_precision(run_with_r_package):
    cases = [draw_case(seed) for seed in range(15)]
    calls = [
        {"x": to_vector(observations), "penalty": penalty} | options
        for observations, options, penalty in cases
    ]
    code = """lapply(calls, function(call) {
      call$columns <- unlist(call$columns)
      call$covariates <- unlist(call$covariates)
      do.call(glassostat, call)$precision
    })"""
    r_precisions = run_with_r_package(code, calls=calls)
    for (observations, options, penalty), r_precision in zip(cases, r_precisions, strict=True):
        expected = gs.GraphicalModel(observations, **options).fit(penalty).precision
        np.testing.assert_array_equal(r_precision, expected)
