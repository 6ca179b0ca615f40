"""Write files that together hold every record of the schema, and what each gives when loaded.

Existing files are never replaced, since later releases must open them as they are. After adding a
record, add a result that has it and run ``python -m tests.storage.format_4.generate``.
"""

import json
import warnings
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd

import glassostat as gs
from glassostat._storage.archive import encode_members, read_archive, write_archive
from scenarios.counts import draw_counts
from scenarios.data_kinds import COVARIATE_KINDS, DATA_KINDS
from scenarios.graph_families import standardize_population
from tests.storage.format_3.snapshots import to_json_values, to_pair_mapping

DIRECTORY = Path(__file__).parent


def load_result(path):
    if path.suffix == ".glassostat":
        return gs.load(path)
    with path.open("rb") as file:  # a bootstrap is stored only inside R objects
        return read_archive(file, path.name)


def serialize_result(result):
    if isinstance(result, gs.TemporalFit):
        return {"edges": to_pair_mapping(result.temporal.edges)}
    snapshot = {"edges": to_pair_mapping(result.edges)}
    if isinstance(result, gs.Fit) and not result.state.estimator_input.options.cluster_level:
        snapshot["sample"] = to_json_values(result.sample(2, seed=0))
    if isinstance(result, gs.NetworkResult):
        snapshot["severities"] = [diagnostic.severity for diagnostic in result.state.diagnostics]
    return snapshot


def list_stored_tags(path):
    tags = set()
    with ZipFile(path) as archive:
        json.loads(archive.read("glassostat.json"), object_hook=lambda x: tags.add(x.get("type")))
    return tags


def build_results():
    """Yield names and results: first new ones, and then those of the files of format 3."""
    n = 60
    indices = np.arange(n)
    rng = np.random.default_rng(0)
    data = gs.simulate.chain(4, 0.6).sample(n, seed=0).set_axis(list("abcd"), axis=1)
    ratings = (1.3 * data).round().clip(-2, 2)
    ratings.loc[:4, "a"] = ratings["a"][5:].mean()
    neighborhoods = gs.GraphicalModel(data).neighborhoods(0.2, "and")
    yield "neighborhoods", neighborhoods
    yield "neighborhoods_bootstrap", neighborhoods.bootstrap(3)
    yield "imputed_ratings", gs.GraphicalModel(ratings, method="polychoric").fit(0.1)
    yield "posterior", gs.GraphicalModel(data, method="pearson").fit().sample_posterior(100)
    yield "wide", gs.GraphicalModel(rng.standard_normal((8, 12))).fit(0.6)

    tables = {
        "labels": data.assign(
            counter=indices,
            subject_id=100 + indices % 20,
            date=20240101 + indices % 28,
            answer=np.where(data["a"] > 0, "yes", "no"),
            duration=pd.to_timedelta(rng.random(n), unit="h"),
        ),
        "summary_rows": pd.concat([data, data.agg(["mean", "std"])]),
        "codes": ratings.assign(b=ratings["b"].mask(indices < 5, 99)),
        "trends": (data + 1).cumsum(),
        "total": data.assign(total=data.sum(axis=1)),
        "rounded_mean": data.assign(mean=data.mean(axis=1).round(1)),
        "outlier": data.assign(c=data["c"].mask(indices == 5, 60.5)),
    }
    for name, table in tables.items():
        yield name, gs.GraphicalModel(table).fit(0.3)
    design = {"covariates": indices % 5, "weights": indices % 4, "clusters": indices // 3}
    yield "design", gs.GraphicalModel(data, **design).fit(0.2)

    counts = draw_counts(
        gs.simulate.chain(10, 0.5).sample(80, seed=0).to_numpy(), np.random.default_rng(0)
    )
    yield "counts", gs.GraphicalModel(counts, method="counts").fit()
    yield "counts_as_values", gs.GraphicalModel(counts / counts.sum(axis=1, keepdims=True)).fit(0.3)

    yield from build_method_results()
    yield from build_repeated_measures_results()

    for path in sorted((DIRECTORY.parent / "format_3").iterdir()):
        if path.suffix in (".glassostat", ".state"):
            yield path.stem, load_result(path)


def build_method_results():
    population = standardize_population(gs.simulate.chain(8, 0.6).precision)
    values = DATA_KINDS["outlying cells"](population, 300, np.random.default_rng(0))
    yield "cellwise", gs.GraphicalModel(values, method="cellwise").fit()
    for kind in ("t3", "log-normal", "mixed"):
        values = DATA_KINDS[kind](population, 300, np.random.default_rng(0))
        yield f"auto_{kind.replace('-', '_')}", gs.GraphicalModel(values).fit()
    values = DATA_KINDS["skewed with shifted cells"](population, 600, np.random.default_rng(0))
    yield "cellwise_copula", gs.GraphicalModel(values).fit()
    draw_sample = COVARIATE_KINDS["skewed errors with a covariate"]
    values, options = draw_sample(population, 600, np.random.default_rng(0))
    yield "residual_copula", gs.GraphicalModel(values, **options).fit()
    ratings = np.random.default_rng(0).integers(5, size=(100, 10))
    ratings[:5] = 4
    yield "uniform_rows", gs.GraphicalModel(ratings).fit()


def build_repeated_measures_results():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(30), 20)
    within = gs.simulate.chain(3, 0.6).sample(600, seed=0).to_numpy()
    between = gs.simulate.chain(3, -0.8).sample(30, seed=1).to_numpy()[subjects]
    panel = pd.DataFrame(within + between, columns=list("abc"))
    yield "levels_differ", gs.GraphicalModel(panel, clusters=subjects).fit()
    centered = panel.assign(c=panel["c"] - panel["c"].groupby(subjects).transform("mean"))
    yield "between", gs.GraphicalModel(centered, clusters=subjects, cluster_level="between").fit()
    walks = pd.DataFrame(rng.standard_normal((600, 3))).groupby(subjects).cumsum()
    yield (
        "between_walks",
        gs.GraphicalModel(walks, clusters=subjects, cluster_level="between").fit(),
    )
    joint = gs.JointModel(panel[:120], by=subjects[:120]).fit("cv")
    yield "joint_cv", joint
    yield "joint_common", joint.common
    yield "temporal_panel", gs.TemporalModel(panel, subject=subjects).fit()
    yield "temporal_innovations", gs.TemporalModel(panel[:100]).fit().contemporaneous
    yield "temporal_series_data", gs.TemporalModel(panel[:20]).fit()
    yield "temporal_walks", gs.TemporalModel(walks, subject=subjects, trend=False).fit()
    explosive = walks.groupby(subjects).cumsum()
    yield "temporal_explosive", gs.TemporalModel(explosive, subject=subjects, trend=False).fit()
    trending = panel.assign(a=panel["a"] + np.arange(600) % 20, b=panel["b"].mask(subjects == 0, 1))
    yield "temporal_trends", gs.TemporalModel(trending, subject=subjects).fit()
    mostly_pairs = np.r_[subjects[:400], 100 + np.arange(200) // 2]
    yield "temporal_short", gs.TemporalModel(panel, subject=mostly_pairs).fit()
    hours = np.cumsum(np.tile([14, 10], 300))
    times = pd.Timestamp("2020-01-01 19:00") + pd.to_timedelta(hours, unit="h")
    yield "temporal_nights", gs.TemporalModel(panel, time=times).fit()
    sparse_times = np.cumsum(rng.choice([1, 3, 4, 5, 7, 9], 600))
    yield "temporal_sparse", gs.TemporalModel(panel, time=sparse_times).fit()


def iter_written_files():
    for name, result in build_results():
        if isinstance(result, gs.Bootstrap):
            path = DIRECTORY / f"{name}.state"
        else:
            path = DIRECTORY / f"{name}.glassostat"
        if path.exists():
            continue
        if isinstance(result, gs.Bootstrap):
            with path.open("wb") as file:
                write_archive(file, encode_members(result))
        else:
            result.save(path, data=name.endswith("_data"))
        yield path


def write_fixtures():
    """Keep each new file that adds a tag."""
    expected_path = DIRECTORY / "expected.json"
    expected = json.loads(expected_path.read_text()) if expected_path.exists() else {}
    tags = set().union(*(list_stored_tags(DIRECTORY / name) for name in expected))
    for path in iter_written_files():
        if list_stored_tags(path) <= tags:
            path.unlink()
            continue
        tags |= list_stored_tags(path)
        expected[path.name] = serialize_result(load_result(path))
    lines = [f'"{name}": {json.dumps(entry)}' for name, entry in expected.items()]
    expected_path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", gs.DataWarning)
    write_fixtures()
