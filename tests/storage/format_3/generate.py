"""Write the format-3 fixtures and expected.json. Run this under release 0.3.0 (commit f6e5c9c).

    git worktree add ../release-0.3.0 f6e5c9c
    PYTHONPATH=../release-0.3.0 python tests/storage/format_3/generate.py

The fixtures stand for files that users already have, so never write them with later code. The
private names below are those of 0.3.0, and must not follow later renames.

The committed files were written with pandas 3.1 and NumPy 2.4, so their text indexes have the
dtype "str", which pandas 2 reads as object.

Every record field has a non-default value in some file, except `cancelled` of the "solver"
record: its only other value is a threading.Event, which cannot be stored.
"""

import datetime
import json
import warnings
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch
from zipfile import ZipFile

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold
from snapshots import (
    format_summaries,
    serialize_recomputed_results,
    serialize_stored_results,
    to_json_values,
)

import glassostat as gs
from glassostat._storage import archive

OUTPUT_DIRECTORY = Path(__file__).parent
ROW_COUNT = 60
NEW_ROW_COUNT = 2
TEXT_FIELDS = ("alerts", "cautions", "notes", "row_notes", "cut_short", "unit")


class Fixture(NamedTuple):
    """A result to store, once for each value of `data` in data_options."""

    name: str
    result: Any
    data_options: tuple[bool, ...] = (True,)
    new_rows: pd.DataFrame | None = None  # By default, Gaussian rows without covariates.


def sample_chain(p=4, n=ROW_COUNT, seed=0):
    """Return rows of a chain graph, with a different mean and scale in each column."""
    rows = gs.simulate.chain(p, 0.6).sample(n, seed=seed) * np.linspace(1, 2, p) + np.arange(p)
    return rows.set_axis(list("abcdefghijklmnop"[:p]), axis=1)


def mask_values(rows, fraction, seed=0):
    return rows.mask(np.random.default_rng(seed).random(rows.shape) < fraction)


def sample_survey(n=ROW_COUNT, seed=0):
    """Return an integer item, an ordered category, two measurements and two covariates."""
    rows = sample_chain(n=n, seed=seed)
    rows["a"] = rows["a"].round().clip(-1, 1)
    rows["d"] = pd.cut(rows["d"], [-99, 2, 4, 99], labels=["low", "mid", "high"])
    return rows.assign(site=np.resize(["north", "south"], n), visit=np.arange(n) % 5)


def build_method_fixtures():
    weights = 1 + np.random.default_rng(1).random(ROW_COUNT)
    weights[7] = 0
    survey = mask_values(sample_survey(), 0.05)
    new_rows = sample_survey(NEW_ROW_COUNT, seed=9)
    for method in ("pearson", "spearman", "kendall", "nonparanormal", "polychoric"):
        model = gs.GraphicalModel(
            survey,
            method=method,
            covariates=["site", "visit"],
            weights=weights,
            clusters=np.arange(ROW_COUNT) // 2,
        )
        yield Fixture(f"method_{method}", model.fit(0.15), (False, True), new_rows)
    # Without missing values, all pair counts are equal and are stored as one number.
    model = gs.GraphicalModel(sample_chain(), method="spearman")
    yield Fixture("method_spearman_complete", model.fit())
    model = gs.GraphicalModel(sample_chain(), method=lambda rows: rows.cov())
    yield Fixture("method_custom", model.fit(0.15), (False, True))


def build_rule_fixtures():
    model = gs.GraphicalModel(sample_chain(), serial=False)
    groups = np.arange(ROW_COUNT) % 6
    rules = {
        "auto": gs.Auto(fdr=0.3),
        "ebic": gs.EBIC(gamma=0.25),
        "ebic_refit": gs.EBIC(gamma=0.75, refit=True),
        "cv_groups": gs.CV(3, groups=groups, seed=4, n_jobs=1),
        "stars": gs.StARS(threshold=0.15, n_subsamples=4, seed=5, n_jobs=1),
        "rate": gs.Rate(c=1.25),
    }
    for name, rule in rules.items():
        yield Fixture(f"rule_{name}", model.fit(rule))
    yield Fixture("rule_cv_splitter", model.fit(gs.CV(GroupKFold(3), groups)), (False, True))
    yield Fixture("rule_default", gs.GraphicalModel(sample_chain(seed=1)).fit(), (False, True))


def build_option_fixtures():
    rows = sample_chain()
    model = gs.GraphicalModel(
        mask_values(rows, 0.04),
        missing="drop",
        standardize=False,
        center=False,
        penalty_weights=1 + np.add.outer(np.arange(4), np.arange(4)) / 4,
        penalize_diagonal=True,
    )
    yield Fixture("options", model.fit(0.2, tol=1e-10, max_iter=900), (False, True))
    yield Fixture("array", gs.GraphicalModel(rows.to_numpy()).fit(0.1).refit())
    yield Fixture("pruned", gs.GraphicalModel(rows).fit(0.02).refit(prune=True))
    yield Fixture("cvxpy", gs.GraphicalModel(rows).fit(0.1, solver="cvxpy", tol=1e-5), (False,))

    weights = {("a", "b"): np.inf, ("a", "d"): 0}
    model = gs.GraphicalModel.from_covariance(rows.cov(), ROW_COUNT, penalty_weights=weights)
    yield Fixture("covariance", model.fit())
    model = gs.GraphicalModel.from_covariance(rows.corr())
    yield Fixture("covariance_without_nobs", model.fit(0.2), (False,))

    # With thousands of variables, S is stored as a factor and a dict of weights as a sparse array.
    with (
        patch("glassostat._covariance.pearson.FACTORED_FROM", 2),
        patch("glassostat._data.matrices.SPARSE_FROM", 2),
    ):
        model = gs.GraphicalModel(sample_chain(p=8, n=7), penalty_weights={("a", "b"): 0.5})
    yield Fixture("factored", model.fit(0.6), (False, True))


def build_note_fixtures():
    rows = sample_chain()
    outlier_rows = rows.copy()
    outlier_rows.iloc[5, 2] = 60
    model = gs.GraphicalModel(outlier_rows.assign(counter=np.arange(ROW_COUNT)))
    yield Fixture("alerts", model.fit(0.3), (False, True))

    series = sample_chain(n=ROW_COUNT + 2).rolling(3).mean().dropna()
    model = gs.GraphicalModel(series, serial=True)
    yield Fixture("series", model.fit(), (False, True))
    # Only a resample's design has block_length > 1, so it is assigned to the model here.
    model = gs.GraphicalModel(series, serial=True)
    model.state.evidence.rows = model.state.evidence.rows_in_units("Saving")
    yield Fixture("series_blocks", model.fit(0.2))

    sparse_rows = mask_values(sample_chain(p=6, n=24), 0.4, seed=1)
    model = gs.GraphicalModel(sparse_rows, missing="pairwise")
    yield Fixture("repaired", model.fit(0.3), (False,))

    unbalanced_rows = rows.assign(d=rows["d"].where(rows.index < 4))
    model = gs.GraphicalModel(unbalanced_rows, missing="em")
    yield Fixture("em_regularized", model.fit(0.2), (False,))
    model = gs.GraphicalModel(rows.assign(d=rows["d"].where(rows.index < 15)), missing="pairwise")
    yield Fixture("noise_weighted", model.fit("ebic"))

    model = gs.GraphicalModel(rows.assign(e=rows["a"]))
    yield Fixture("ridge", model.fit(0.2).refit(), (False,))

    def solve_or_raise(path_solver, penalty):
        if penalty < 0.3:
            raise gs.NoSolutionError(f"A fit at penalty {penalty:.3g} did not converge.")
        return path_solver.solve(penalty)

    # A search ends early only on large, nearly singular problems, so the failure is injected.
    with patch("glassostat._estimators.path_search.converged_at", solve_or_raise):
        fit = gs.GraphicalModel(rows).fit("ebic")
    assert fit.state.estimate.scores.cut_short
    yield Fixture("cut_short", fit, (False,))
    yield Fixture("unconverged", gs.GraphicalModel(rows).fit(0.01, max_iter=1), (False,))

    # The search omits edges only in components of thousands of variables.
    with patch.multiple(
        "glassostat._estimators.graph_search",
        _LARGEST_COMPONENT=2,
        _COMPONENT_GROWTH=0,
        _FEW_CYCLES=0,
    ):
        fit = gs.GraphicalModel(rows).fit()
    yield Fixture("omitted_edges", fit, (False,))


def build_hidden_factor_fixtures():
    # One factor and one edge. With more edges the loadings are barely identified, and the
    # non-convex refit of a resample differs between machines.
    rng = np.random.default_rng(2)
    rows = pd.DataFrame(rng.standard_normal((96, 7)), columns=list("abcdefg"))
    rows["b"] += rows["a"]
    model = gs.GraphicalModel(rows + 1.5 * rng.standard_normal((96, 1)))
    yield Fixture("hidden_count", model.fit(gs.Auto(fdr=0.1), hidden=1), (False, True))
    yield Fixture("hidden_auto", model.fit(hidden="auto"), (False,))
    yield Fixture("hidden_penalty", model.fit(0.15, hidden_penalty=0.3))


def build_joint_fixtures():
    rows = sample_chain(n=120)
    rows.loc[80:, "a"] *= -1
    model = gs.JointModel(rows, by=np.repeat(["x", "y", "z"], 40))
    yield Fixture("joint_search", model.fit(gs.Auto(fdr=0.1)), (False, True))
    yield Fixture("joint_chain", model.fit(0.1, similarity=0.04, coupling="chain"))
    model = gs.JointModel(rows[40:], by=np.repeat([2020, 2021], 40))
    yield Fixture("joint_fused", model.fit(0.12, similarity=0.05, coupling="fused"), (False,))
    rows.loc[80:, "d"] = 1.0
    model = gs.JointModel(rows[40:], by=np.repeat([False, True], 40))
    yield Fixture("joint_group_constant", model.fit(0.15, similarity=0.03))


def build_label_fixtures():
    n = 24
    days = pd.date_range("2020-03-20", periods=n)
    scalar_labels = [datetime.date(2020, 1, 2), b"\x00x", Decimal("1.50"), float("inf")]
    time_labels = [datetime.datetime(2020, 1, 2, 3), datetime.timedelta(hours=5), "größe 是", 7]
    column_and_row_labels = {
        "scalars": (
            pd.Index(scalar_labels),
            pd.Index([pd.NA, pd.NaT, *range(n - 2)], dtype=object),
        ),
        "times": (pd.Index(time_labels, dtype=object), days),
        "tuples": (
            pd.MultiIndex.from_product([["u", "v"], [1, 2]]),
            pd.MultiIndex.from_product([["s", "t"], days[: n // 2]], names=["subject", "day"]),
        ),
        "timestamps": (
            pd.date_range("2020-03-28", periods=4, tz="Europe/Paris"),
            pd.RangeIndex(10, 10 + 2 * n, 2, name="row"),
        ),
        "periods": (pd.period_range("2020", periods=4, freq="Q"), days - days[0]),
        "intervals": (
            pd.interval_range(0, 4, closed="left"),
            pd.Index([f"row {i}" for i in range(n)]),
        ),
        "integers": (pd.Index([5, 1, 9, 2], name="id"), pd.CategoricalIndex(["s", "t"] * (n // 2))),
    }
    for name, (column_labels, row_labels) in column_and_row_labels.items():
        rows = sample_chain(n=n).set_axis(column_labels, axis=1).set_axis(row_labels)
        yield Fixture(f"labels_{name}", gs.GraphicalModel(rows).fit(0.25))


def build_bootstrap_fixtures():
    rows = sample_chain(n=30)
    fit = gs.GraphicalModel(rows).fit(0.2)
    yield Fixture("bootstrap_blocks", fit.bootstrap(5, block_length=3))

    def compute_covariance(resample):
        if resample["a"].mean() > rows["a"].mean() + 0.1:
            raise ValueError("The mean of column a is out of range.")
        return resample.cov(ddof=0)

    # Column e is constant in the resamples without row 0.
    model = gs.GraphicalModel(rows.assign(e=rows.index == 0), method=compute_covariance)
    bootstrap = model.fit(0.2).bootstrap(
        12,
        communities={"first": ["a", "c"], "second": ["b", "d", "e"]},
        statistic=lambda fit: {"edge_count": fit.n_edges, "objective": fit.objective},
    )
    assert bootstrap.n_failed and len(bootstrap.constant)
    yield Fixture("bootstrap_failures", bootstrap)


def find_stored_texts(node):
    """Return the notes and warnings that a JSON node stores as text."""
    if isinstance(node, list):
        return [text for item in node for text in find_stored_texts(item)]
    if not isinstance(node, dict):
        return []
    texts = []
    for field in TEXT_FIELDS:
        value = node.get(field) or []
        if isinstance(value, dict):
            value = value["parts"]
        texts += [value] if isinstance(value, str) else value
    return texts + find_stored_texts(list(node.values()))


def encode_new_rows(fixture):
    """Return the rows to score, as the "values" and "covariates" that serialize_fit takes."""
    result = fixture.result
    if isinstance(result, gs.Bootstrap):
        return None
    fit = next(iter(result.fits.values())) if isinstance(result, gs.JointFit) else result
    p = len(fit.model.names)
    rows = fixture.new_rows
    if rows is None:
        rows = sample_chain(p, NEW_ROW_COUNT, seed=9).round(2)
    return {
        "values": to_json_values(rows.iloc[:, :p]),
        "covariates": rows.iloc[:, p:].to_dict("list"),
    }


def write_fixture(fixture, data):
    """Write one file, load it again, and return its name and its entry in expected.json."""
    is_bootstrap = isinstance(fixture.result, gs.Bootstrap)
    if is_bootstrap:
        path = OUTPUT_DIRECTORY / f"{fixture.name}.state"
        with path.open("wb") as file:
            archive.write(file, fixture.result)
        with path.open("rb") as file:
            loaded = archive.read(file, path.name)
    else:
        path = OUTPUT_DIRECTORY / f"{fixture.name}{'_data' if data else ''}.glassostat"
        fixture.result.save(path, data=data)
        loaded = gs.load(path)

    with ZipFile(path) as file:
        texts = sorted(set(find_stored_texts(json.loads(file.read("glassostat.json")))))
    assert all(text in format_summaries(loaded) for text in texts), path.name
    new_rows = encode_new_rows(fixture)
    entry = {
        "new_rows": new_rows,
        "texts": texts,
        "stored": serialize_stored_results(loaded, new_rows),
    }
    if data and not is_bootstrap:
        entry["recomputed"] = serialize_recomputed_results(loaded)
    return path.name, entry


def write_all_fixtures():
    if gs.__version__ != "0.3.0":
        raise RuntimeError(f"This script requires glassostat 0.3.0; got {gs.__version__}.")
    warnings.simplefilter("ignore", gs.DataWarning)
    warnings.simplefilter("ignore", gs.ConvergenceWarning)
    fixtures = [
        *build_method_fixtures(),
        *build_rule_fixtures(),
        *build_option_fixtures(),
        *build_note_fixtures(),
        *build_hidden_factor_fixtures(),
        *build_joint_fixtures(),
        *build_label_fixtures(),
        *build_bootstrap_fixtures(),
    ]
    lines = []
    for fixture in fixtures:
        for data in fixture.data_options:
            file_name, entry = write_fixture(fixture, data)
            lines.append(f'"{file_name}": {json.dumps(entry, allow_nan=False)}')
    (OUTPUT_DIRECTORY / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write_all_fixtures()
