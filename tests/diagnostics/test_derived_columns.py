"""The detection of columns that are functions of other columns."""

import numpy as np
import pandas as pd
import pytest

import glassostat as gs
from glassostat import GraphicalModel


def to_composition(table):
    return np.exp(table / 3).div(np.exp(table / 3).sum(axis=1), axis=0)


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize(
    ("add_dependency", "message"),
    [
        (lambda table: table.assign(t=table.a + table.b + table.c), "'a', 'b', 'c', 't' determine"),
        (
            lambda table: table.assign(t=table.a + 6 - table.b, u=table.c[5:]).drop(columns="c"),
            "'a', 'b', 't' determine",
        ),
        (
            lambda table: table.assign(t=table.iloc[:, :3].mean(axis=1).round(2)),
            "'t' is, .* 'a', 'b', 'c'\\.",
        ),
        (
            lambda table: table.assign(t=table.iloc[:, :5].mean(axis=1).round()),
            "'t' is, .* 'd', 'e'\\.",
        ),
        (lambda table: table.sub(table.mean(axis=1), axis=0), "'h' determine .* parts of a whole"),
        (to_composition, 'parts of a whole.* method="counts"'),
        (lambda table: to_composition(table).round(3), "parts of a whole"),
        (
            lambda table: to_composition(pd.concat([table, table**1.5], axis=1, ignore_index=True))[
                :25
            ],
            "parts of a whole",
        ),
    ],
)
def test_warning_names_sums_means_and_compositions(likert_items, add_dependency, message, method):
    with pytest.warns(gs.DataWarning, match=message):
        GraphicalModel(add_dependency(likert_items), method=method)


@pytest.mark.parametrize(("n", "p"), [(300, 10), (30, 50)])
@pytest.mark.parametrize(
    "compute_total",
    [
        lambda table: table.sum(axis=1),
        lambda table: table.mean(axis=1),
        lambda table: table.mean(axis=1).round(2),
    ],
)
def test_total_as_covariate_causes_warning(rng, compute_total, n, p):
    noise = pd.DataFrame(rng.standard_normal((n, p)))
    table = noise.assign(age=rng.normal(40, 9, n), total=compute_total(noise))
    with pytest.warns(gs.DataWarning, match="'total'.* links them all.* covariates"):
        GraphicalModel(table, covariates=["age", "total"])


def test_dependence_among_covariates_causes_no_warning(data, rng):
    covariates = pd.get_dummies(rng.choice(list("xyz"), 400), dtype=float)
    covariates["age"] = rng.normal(40, 9, 400)
    covariates["year"] = rng.normal(2000, 9, 400)
    covariates["birth_year"] = (covariates.year - covariates.age).round()
    GraphicalModel(data, covariates=covariates)
