"""Temporal models beside graphicalVAR and mlVAR, where those R packages are installed."""

import argparse
import subprocess
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal
from statsmodels.stats.multitest import fdrcorrection
from statsmodels.tsa.api import VAR

import glassostat as gs
from benchmarks.tables import print_table
from benchmarks.timing import time_call
from scenarios.diaries import Diary, compute_f1, draw_dynamics, score_lagged_effects
from scenarios.metrics import compute_false_discovery_proportion
from scenarios.rscript import run_r

_SEED = 2027
_SPREAD = (0.15, 0.08)
_COARSE_GRID = 10  # penalties for each of graphicalVAR's two matrices; its default is 50
_SERIES_SIZES = ((8, 100), (10, 150), (10, 400))  # variables and rows
_TIMEOUT_SECONDS = 180  # graphicalVAR needs over 60 s for one diary, and mlVAR about 30 s
_QUICK_TIMEOUT_SECONDS = {"graphicalVAR": 10, "mlVAR": 40}

_GRAPHICAL_VAR_CODE = """
lapply(series, function(x) {
  results <- lapply(c(0, 0.5), function(gamma) {
    graphicalVAR::graphicalVAR(x, nLambda = grid, gamma = gamma, verbose = FALSE)
  })
  lapply(results, function(fit) list(unname(t(fit$beta[, -1])), unname(fit$kappa)))
})"""
_PEER_CALLS = {
    "graphicalVAR": """graphicalVAR::graphicalVAR(x, vars = variables, dayvar = "day",
        beepvar = "time", idvar = "subject", nLambda = grid, verbose = FALSE)""",
    "mlVAR": """mlVAR::mlVAR(x, variables, "subject", dayvar = "day", beepvar = "time",
        verbose = FALSE)""",
}
# Each study's columns for the subject, the day and the prompt, and the range of its items.
_STUDIES = {
    "Fried2021": (["subj_id", "dayvar", "beepvar"], slice(1, 11)),
    "Rowland2020": (["subj_id", "dayno", "beep"], slice(4, 12)),
    "Vrijen2018": (["subj_id", "dayvar", "beepvar"], slice(3, 10)),
}


def is_installed(package):
    found = run_r("requireNamespace(package, quietly = TRUE)", package=package)
    if not found:
        print(f"\n{package} is not installed, so it is left out.")
    return found


def score_graphs(coefficients, precision, dynamics):
    is_selected, is_edge = np.asarray(coefficients) != 0, dynamics.coefficients != 0
    pairs = np.triu_indices(len(is_edge), 1)
    scores = {
        "Temporal F1": compute_f1(is_selected, is_edge),
        "False": compute_false_discovery_proportion(is_selected, is_edge),
    }
    if precision is not None:
        is_pair = np.asarray(precision)[pairs] != 0
        scores["Contemporaneous F1"] = compute_f1(is_pair, dynamics.precision[pairs] != 0)
    return scores


def report_series(draw_count, sizes):
    has_peer = is_installed("graphicalVAR")
    records = []
    for p, row_count in sizes:
        draws = []
        for rng in np.random.default_rng([_SEED, row_count]).spawn(draw_count):
            dynamics = draw_dynamics(p, rng)
            rows = Diary(1, row_count).draw_table(dynamics, rng).to_numpy()[:, :p]
            fit = gs.TemporalModel(rows).fit()
            is_rejected = fdrcorrection(VAR(rows).fit(1).pvalues[1:].ravel())[0].reshape(p, p)
            graphs = {
                "glassostat": (fit.temporal.coefficients, fit.contemporaneous.precision),
                "Least squares, BH": (is_rejected, None),
            }
            draws.append((dynamics, rows, graphs))
        if has_peer:
            series = [rows for _, rows, _ in draws]
            results = run_r(_GRAPHICAL_VAR_CODE, series=series, grid=_COARSE_GRID)
            for (_, _, graphs), result in zip(draws, results, strict=True):
                graphs |= zip(("graphicalVAR, 0", "graphicalVAR, 0.5"), result, strict=True)
        records += [
            {"Size": f"{row_count} × {p}", "Method": method} | score_graphs(*graph, dynamics)
            for dynamics, _, graphs in draws
            for method, graph in graphs.items()
        ]
    table = pd.DataFrame(records).groupby(["Size", "Method"], sort=False).mean().reset_index()
    print_table(f"One series, {draw_count} draws", table)


def report_panels(draw_count):
    records = []
    for row_count in (10, 20, 50, 200):
        for spread in ((0, 0), _SPREAD):
            design = Diary(100, row_count, spread)
            for rng in np.random.default_rng([_SEED, row_count]).spawn(draw_count):
                dynamics = draw_dynamics(6, rng)
                fit = design.build_model(design.draw_table(dynamics, rng)).fit()
                scores = score_lagged_effects(fit, dynamics)
                scores["false between edges"] = fit.between.n_edges
                records.append({"Rows": row_count, "Subjects differ": any(spread)} | scores)
    table = pd.DataFrame(records).groupby(["Rows", "Subjects differ"]).mean().reset_index()
    print_table(f"100 subjects, 6 variables, {draw_count} draws", table.drop(columns="F1 - BH"))


def iter_diaries(directory):
    """Yield the studies in a copy of jmbh/EmotionTimeSeries, or else one simulated diary."""
    keys = ["subject", "day", "time"]
    if directory is None:
        print("\nNo --diaries were given, so the diary is simulated.")
        rng = np.random.default_rng(_SEED)
        design = Diary(80, 56, _SPREAD, prompts=4, missed_fraction=0.1)
        yield "Simulated", design.draw_table(draw_dynamics(8, rng), rng).rename(columns=str)
        return
    for name, (key_names, items) in _STUDIES.items():
        path = str(directory / "DataClean" / name / f"data_{name}.RDS")
        table = run_r("as.data.frame(readRDS(path))", path=path)
        table = table.iloc[:, items].astype(float).join(table[key_names].set_axis(keys, axis=1))
        yield name, table.dropna(subset=keys).drop_duplicates(keys)


def fit_diary(table):
    return gs.TemporalModel(table, "subject", "day", "time").fit()


def measure_held_out_rows(diary, variables):
    """Fit each subject's first three quarters, and score the predictions of the rest."""
    diary = diary.dropna()
    subjects = diary.groupby("subject")
    is_held_out = subjects.cumcount() >= 0.75 * subjects["time"].transform("size")
    train = diary[~is_held_out]
    fit = fit_diary(train)
    errors = (diary[variables] - fit.predict(diary))[is_held_out]
    means = train.groupby("subject")[variables].mean().loc[diary["subject"][is_held_out]]
    baseline = diary[variables][is_held_out] - means.to_numpy()

    first_rows = diary[is_held_out].groupby("subject").head(1).set_index("subject")[variables]
    actual = first_rows.stack().rename_axis(["subject", "variable"])
    limits = fit.forecast().set_index(["subject", "variable"]).reindex(actual.index)

    table = fit.contemporaneous.state.table
    innovations = pd.DataFrame(table.values, table.row_labels.labels).groupby(train["subject"])
    own = {label: rows.values.T @ rows.values / len(rows) for label, rows in innovations}
    mean = np.mean(list(own.values()), axis=0)
    is_lagged = diary.groupby(["subject", "day"])["time"].diff() == 1
    test = errors[is_lagged[is_held_out]].groupby(diary["subject"])

    def score_covariances(get_covariance):
        densities = [
            np.atleast_1d(multivariate_normal(cov=get_covariance(label)).logpdf(rows))
            for label, rows in test
            if label in own
        ]
        return np.concatenate(densities).mean()

    best_blend = max(
        score_covariances(lambda label, w=weight: w * own[label] + (1 - w) * mean)
        for weight in np.linspace(0, 0.9, 10)
    )
    return {
        "Squared error / mean's": ((errors**2).mean() / (baseline**2).mean()).mean(),
        "Forecast coverage": actual.between(limits["lower"], limits["upper"]).mean(),
        "Gain on best blend": score_covariances(lambda label: fit.subjects[label].covariance)
        - best_blend,
    }


def measure_null_rates(diary, variables, rng):
    """Give half of the items to other subjects, and split the subjects at random."""
    moved = list(variables[rng.permutation(len(variables))[: len(variables) // 2]])
    labels = diary["subject"].unique()
    donors = diary[["subject", "day", "time", *moved]].copy()
    recipients = pd.Series(np.roll(labels, rng.integers(1, len(labels))), labels)
    donors["subject"] = donors["subject"].map(recipients)
    fit = fit_diary(diary.drop(columns=moved).merge(donors))
    tests = fit.inference()
    is_null = tests["source"].isin(moved) != tests["target"].isin(moved)
    is_second = diary["subject"].isin(rng.permutation(labels)[: len(labels) // 3])
    comparison = gs.compare_temporal(diary, is_second, "subject", day="day", time="time")
    return {
        "Null p < 0.05": np.mean(tests["pvalue"][is_null] < 0.05),
        "Null among edges": tests["selected"][is_null].sum() / fit.temporal.n_edges,
        "Random groups differ": comparison.pvalue < 0.05,
    }


def report_diaries(directory, draw_count):
    records = []
    for name, diary in iter_diaries(directory):
        diary = diary.sort_values(["subject", "day", "time"])
        variables = diary.columns.drop(["subject", "day", "time"])
        rngs = np.random.default_rng(_SEED).spawn(draw_count)
        rates = pd.DataFrame([measure_null_rates(diary, variables, rng) for rng in rngs]).mean()
        records.append({"Data": name} | measure_held_out_rows(diary, variables) | dict(rates))
    print_table(f"Diaries, with {draw_count} draws of each null", records)


def time_peer(peer, table, variables, timeout):
    """Return the seconds of the peer's fit, and whether it timed out, which makes them a bound."""
    code = f"loadNamespace(peer); time_call(function() {_PEER_CALLS[peer]}, 0)$seconds"
    arguments = {"peer": peer, "x": table, "variables": variables, "grid": 50}
    try:
        return run_r(code, timeout=timeout, **arguments), False
    except subprocess.TimeoutExpired:
        start_r = partial(run_r, "loadNamespace(peer); 0", **arguments)
        return timeout - time_call(start_r, budget_seconds=0).seconds, True


def report_speed(directory, *, is_quick):
    peers = [peer for peer in _PEER_CALLS if is_installed(peer)]
    records = []
    for name, diary in iter_diaries(directory):
        variables = diary.columns.drop(["subject", "day", "time"])
        variation = diary.groupby("subject")[variables].std().min(axis=1)
        one_subject = diary[diary["subject"] == variation.idxmax()]
        for peer, table in (("graphicalVAR", one_subject), ("mlVAR", diary)):
            seconds = time_call(partial(fit_diary, table)).seconds
            record = {"Data": name, "Rows": len(table), "Peer": peer, "glassostat, s": seconds}
            if peer in peers:
                timeout = _QUICK_TIMEOUT_SECONDS[peer] if is_quick else _TIMEOUT_SECONDS
                peer_seconds, has_timed_out = time_peer(peer, table, variables, timeout)
                prefix = "> " if has_timed_out else ""
                record["Peer, s"] = f"{prefix}{peer_seconds:.1f}"
                record["Ratio"] = f"{prefix}{peer_seconds / seconds:.0f}"
            records.append(record)
        if is_quick:
            break
    print_table("Speed, with each peer's defaults", records)

    rng = np.random.default_rng(_SEED)
    design = Diary(50, 1000, (0.05, 0.01))
    scans = design.draw_table(draw_dynamics(100, rng), rng)
    timing = time_call(lambda: design.build_model(scans).fit().subjects, budget_seconds=0)
    print(f"\n100 regions × 1000 times × 50 subjects, with their networks: {timing.seconds:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="few draws, and one timed diary")
    parser.add_argument("--diaries", type=Path, help="a copy of github.com/jmbh/EmotionTimeSeries")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", gs.DataWarning)
    if arguments.quick:
        report_series(1, _SERIES_SIZES[:1])
    else:
        report_series(10, _SERIES_SIZES)
    report_panels(3 if arguments.quick else 40)
    report_diaries(arguments.diaries, 2 if arguments.quick else 20)
    report_speed(arguments.diaries, is_quick=arguments.quick)
