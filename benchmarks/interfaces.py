"""The time of every feature in every interface, on small, typical, large, tall and wide data.

To time another checkout, run this file as a script, with that checkout as PYTHONPATH.
"""

import argparse
import re
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.signal import lfilter

import glassostat as gs
from benchmarks.tables import print_table
from benchmarks.timing import time_call
from glassostat.sklearn import GraphicalLasso, GraphicalLassoCV
from scenarios.datasets import load_dataset
from scenarios.rscript import run_r

ALL_SHAPES = SMALL, TYPICAL, LARGE, TALL, WIDE = (
    (200, 10),
    (1000, 100),
    (3000, 1000),
    (100_000, 100),
    (100, 1000),
)
# A task that takes seconds at some shapes is not timed at all of them.
MODERATE = (SMALL, TYPICAL)
BUDGET_SECONDS = 0.1  # for the repetitions of a fast call
MAX_REPEATED_SECONDS = 1
SUBJECT_LENGTH = 20

R_TIMING_SCRIPT = """
library(glassostat)
invisible(inference(glassostat(swiss)))  # its imports would exhaust the time budget
fit <- glassostat(x)
index <- seq_len(nrow(x))
subjects <- (index - 1) %/% subject_length
incomplete <- replace(x, matrix(runif(prod(dim(x))) < 0.05, nrow(x)), NA)
lapply(calls, function(code) {
  call <- str2lang(code)
  time_call(function() { eval(call); NULL }, budget_seconds)$seconds
})
"""
# R adds only the conversion of rows and results, so few tasks need the large shapes.
R_TASKS = {
    "R: given penalty, pearson": (ALL_SHAPES, "glassostat(x, penalty)"),
    "R: default, auto": (ALL_SHAPES, "glassostat(x)"),
    "R: default, auto, ratings": (MODERATE, "glassostat(ratings)"),
    "R: default, student_t": (MODERATE, 'glassostat(x, method = "student_t")'),
    "R: default, cellwise": (MODERATE, 'glassostat(x, method = "cellwise")'),
    "R: default, counts": (MODERATE, 'glassostat(counts, method = "counts")'),
    "R: formula, weights and clusters, pearson": (
        MODERATE,
        "glassostat(~ ., penalty, data = x, weights = 1 + index %% 3, clusters = subjects)",
    ),
    "R: within clusters, pearson": (
        MODERATE,
        'glassostat(x, clusters = subjects, cluster_level = "within")',
    ),
    "R: two groups, auto": (MODERATE, "glassostat_joint(x, index %% 2)"),
    "R: two groups by CV, pearson": ((SMALL,), 'glassostat_joint(x, index %% 2, "cv")'),
    "R: temporal panel, pearson": ((SMALL,), "glassostat_temporal(x, subject = subjects)"),
    "R: posterior, 100 draws, pearson": (MODERATE, "sample_posterior(fit, 100, n_chains = 1)"),
    "R: inference, pearson": ((*MODERATE, LARGE), "inference(fit)"),
    "R: predict, pearson": ((*MODERATE, TALL), "predict(fit, incomplete)"),
    "R: save and load": (ALL_SHAPES, "load_fit(save_fit(fit, tempfile()))"),
    "R: 10 resamples, pearson": (MODERATE, "bootstrap_network(fit, 10)"),
}


@cache
def draw_tables(n, p):
    """Return tables of n × p values that have the same graph, by their kind."""
    rng = np.random.default_rng(0)
    population = gs.simulate.random(p, seed=7)
    gaussian = population.sample(n, seed=0)
    standardized = gaussian / gaussian.std()
    log_depths = rng.normal(2, 0.5, (n, 1))
    return {
        "gaussian": gaussian,
        "incomplete": gaussian.mask(rng.random((n, p)) < 0.05),
        "ratings": standardized.round().clip(-2, 2),
        "series": lfilter([1], [1, -0.5], gaussian, axis=0),
        "t3": population.sample(n, seed=0, df=3),
        "outliers": standardized.mask(rng.random((n, p)) < 0.01, 10),
        "skewed": np.exp(standardized),
        "counts": pd.DataFrame(rng.poisson(np.exp(standardized + log_depths))),
    }


def choose_penalty(n, p):
    return float(np.clip(2 * np.sqrt(np.log(p) / n), 0.05, 0.35))


def fit_model(data, rule="auto", **options):
    return gs.GraphicalModel(data, **options).fit(rule)


def build_fitting_tasks(n, p):
    """Return the shapes and the call of each task that starts from the rows, by label."""
    tables = draw_tables(n, p)
    data = tables["gaussian"]
    penalty = choose_penalty(n, p)
    index = np.arange(n)
    subjects = index // SUBJECT_LENGTH
    joint_model = partial(gs.JointModel, data, by=index % 2)
    not_tall = (*MODERATE, LARGE, WIDE)

    def build_given(kind, shapes=ALL_SHAPES, **options):
        return shapes, partial(fit_model, tables[kind], penalty, **options)

    def build_default(kind, shapes=ALL_SHAPES, **options):
        return shapes, partial(fit_model, tables[kind], **options)

    def fit_temporal(**options):
        return gs.TemporalModel(tables["series"], **options).fit()

    return {
        "Given penalty, pearson": build_given("gaussian"),
        "Given penalty, pearson, two covariates": build_given("gaussian", covariates=[0, 1]),
        "Given penalty, pearson, pairwise": build_given("incomplete", missing="pairwise"),
        "Given penalty, pearson, EM": build_given(
            "incomplete", (*MODERATE, TALL, WIDE), missing="em"
        ),
        "Given penalty, spearman": build_given("gaussian", method="spearman"),
        "Given penalty, kendall": build_given("gaussian", (*MODERATE, WIDE), method="kendall"),
        "Given penalty, nonparanormal": build_given("gaussian", method="nonparanormal"),
        "Given penalty, polychoric": build_given(
            "ratings", (*MODERATE, TALL, WIDE), method="polychoric"
        ),
        "Given penalty, student_t": build_given("t3", method="student_t"),
        "Given penalty, cellwise": build_given("outliers", method="cellwise"),
        "Given penalty, copula, ratings": build_given(
            "ratings", (*MODERATE, TALL), method="copula"
        ),
        "Given penalty, counts": build_given("counts", (*MODERATE, WIDE), method="counts"),
        "Default, pearson": build_default("gaussian", method="pearson"),
        "Default, auto": build_default("gaussian"),
        "Default, auto, t3 rows": build_default("t3", not_tall),
        "Default, auto, outlying cells": build_default("outliers", (*MODERATE, WIDE)),
        "Default, auto, skewed": build_default("skewed", not_tall),
        "Default, auto, ratings": build_default("ratings"),
        "Default, auto, counts": build_default("counts", MODERATE),
        "Default, auto, weights and clusters": build_default(
            "gaussian", weights=1 + index % 3, clusters=subjects
        ),
        "Default, auto, series": build_default("series"),
        "Within clusters, pearson": build_default(
            "gaussian", clusters=subjects, cluster_level="within"
        ),
        "Between clusters, pearson": build_default(
            "gaussian", (*MODERATE, TALL), clusters=index // 4, cluster_level="between"
        ),
        "Temporal series, pearson": ((*MODERATE, TALL), fit_temporal),
        "Temporal panel, pearson": ((SMALL,), partial(fit_temporal, subject=subjects)),
        "Two groups, auto": (ALL_SHAPES, lambda: joint_model().fit()),
        "Two groups, convex, pearson": (
            ALL_SHAPES,
            lambda: joint_model().fit(penalty, similarity=penalty / 3),
        ),
        "Two groups by CV, pearson": (MODERATE, lambda: joint_model().fit("cv")),
        "One hidden factor, auto": (not_tall, lambda: gs.GraphicalModel(data).fit(hidden=1)),
        "Hidden factors, convex, pearson": (
            not_tall,
            lambda: gs.GraphicalModel(data).fit(penalty, hidden_penalty=2),
        ),
        "EBIC, pearson": (ALL_SHAPES, partial(fit_model, data, "ebic")),
        "CV, pearson": (ALL_SHAPES, partial(fit_model, data, "cv")),
        "StARS, pearson": ((*MODERATE, TALL), partial(fit_model, data, "stars")),
        "Path, pearson": ((*MODERATE, WIDE), lambda: gs.GraphicalModel(data).path()),
        "Neighbourhoods, pearson": (
            not_tall,
            lambda: gs.GraphicalModel(data).neighborhoods(penalty).edges,
        ),
        "10 permutations, auto": (
            (*MODERATE, WIDE),
            partial(gs.compare, data, by=index % 2, n_permutations=10),
        ),
        "scikit-learn: default, auto": (ALL_SHAPES, partial(GraphicalLasso().fit, data)),
        "scikit-learn: CV, pearson": (MODERATE, partial(GraphicalLassoCV().fit, data)),
    }


def build_analysis_tasks(n, p):
    """Return the shapes and the call of each task that starts from a default fit, by label."""
    tables = draw_tables(n, p)
    fit = fit_model(tables["gaussian"], method="pearson")
    not_tall = (*MODERATE, LARGE, WIDE)

    def render_plot():
        figure = Figure()
        fit.plot(figure.add_subplot())
        figure.draw_without_rendering()

    def save_and_load():
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "fit")
            fit.save(path)
            gs.load(path)

    tasks = {
        "Summary": (not_tall, lambda: str(fit.summary())),
        "Inference, pearson": (ALL_SHAPES, fit.inference),
        "Bounds, pearson": (not_tall, fit.bounds),
        "Centralities": (not_tall, fit.centrality),
        "Communities": (not_tall, lambda: fit.refit().communities()),  # a fit caches its own
        "Score, pearson": (ALL_SHAPES, partial(fit.score, tables["gaussian"])),
        "Predict, pearson": (ALL_SHAPES, partial(fit.predict, tables["incomplete"])),
        "Sample, pearson": (ALL_SHAPES, partial(fit.sample, n)),
        "Save and load": (ALL_SHAPES, save_and_load),
        "Plot": ((*MODERATE, LARGE), render_plot),
    }
    kinds = {"pearson": "gaussian", "student_t": "t3", "copula": "ratings", "counts": "counts"}
    for method, kind in kinds.items() if (n, p) in MODERATE else ():
        method_fit = fit_model(tables[kind], method=method)
        tasks[f"10 resamples, {method}"] = (MODERATE, partial(method_fit.bootstrap, 10))
        tasks[f"Posterior, 100 draws, {method}"] = (
            MODERATE if method == "pearson" else (SMALL,),
            partial(method_fit.sample_posterior, 100, n_chains=1),
        )
    return tasks


def build_slow_input_calls():
    """Return the calls on inputs whose cost is in estimating S, by label."""
    large = draw_tables(*LARGE)
    calls = {}
    for level_count in (500, 1000, 2000):
        levels = pd.DataFrame({"subject": pd.Categorical(np.arange(5 * level_count) // 5)})
        data = gs.simulate.random(20, seed=7).sample(len(levels), seed=0)
        label = f"A covariate of {level_count} levels, {len(levels)} × 20, auto"
        calls[label] = partial(fit_model, data, covariates=levels)
    fit_given = partial(fit_model, rule=choose_penalty(*LARGE))
    calls["3000 × 1000, polychoric"] = partial(fit_given, large["ratings"], method="polychoric")
    calls["3000 × 1000, pearson, EM"] = partial(fit_given, large["incomplete"], missing="em")
    prices = run_r('data(stockdata, package = "huge"); stockdata$data[, 1:20]')
    starts = np.linspace(0, 0.95 * len(prices), 20)
    prices = np.where(np.arange(len(prices))[:, None] < starts, np.nan, prices)
    calls["20 prices, staggered starts, pearson, EM"] = partial(fit_given, prices, missing="em")
    for name in ("bfi", "spi", "stocks"):
        for method in ("pearson", "auto"):
            calls[f"{name}, {method}"] = partial(fit_model, load_dataset(name), method=method)
    for method in ("pearson", "copula", "polychoric"):
        fit = fit_model(load_dataset("bfi").dropna(), method=method)
        calls[f"20 resamples of bfi, {method}"] = partial(fit.bootstrap, 20, n_jobs=1)
    return calls


def measure_milliseconds(call):
    """Time a quick call again, because its first run may load kernels and modules."""
    seconds = time_call(call, thread_count=2, budget_seconds=0).seconds
    if seconds < MAX_REPEATED_SECONDS:
        seconds = time_call(call, thread_count=2, budget_seconds=BUDGET_SECONDS).seconds
    return 1000 * seconds


def time_shape(shape, pattern):
    """Return the milliseconds of each task that has this shape, and a label matching `pattern`."""

    def select_calls(tasks):
        return {
            label: call
            for label, (shapes, call) in tasks.items()
            if shape in shapes and pattern.search(label)
        }

    milliseconds = {}
    tasks = build_fitting_tasks(*shape) | build_analysis_tasks(*shape)
    for label, call in select_calls(tasks).items():
        if shape == SMALL:
            call()  # compiles its kernels
        milliseconds[label] = measure_milliseconds(call)
    r_calls = select_calls(R_TASKS)
    if r_calls:
        tables = draw_tables(*shape)
        seconds = run_r(
            R_TIMING_SCRIPT,
            thread_count=2,
            calls=r_calls,
            x=tables["gaussian"],
            penalty=choose_penalty(*shape),
            subject_length=SUBJECT_LENGTH,
            budget_seconds=BUDGET_SECONDS,
            **{kind: tables[kind] for kind in ("ratings", "counts") if shape in MODERATE},
        )
        milliseconds |= {label: 1000 * value for label, value in seconds.items()}
    return milliseconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=["shapes", "slow"], help="by default, both")
    parser.add_argument("--tasks", type=re.compile, default="", help="a pattern in their labels")
    parser.add_argument("--quick", action="store_true", help="only the two smallest shapes")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    warm_up = draw_tables(1000, 300)  # the size from which large problems have their own kernels
    fit_model(warm_up["incomplete"], missing="em")
    fit_model(warm_up["ratings"], 0.3, method="polychoric")
    if arguments.table != "slow":
        columns = {
            f"{n:,} × {p:,}": time_shape((n, p), arguments.tasks)
            for n, p in (MODERATE if arguments.quick else ALL_SHAPES)
        }
        table = pd.DataFrame(columns).rename_axis("task").reset_index()
        print_table("Milliseconds on two threads, by rows × columns", table)
    if arguments.table != "shapes":
        records = [
            {"input": label, "milliseconds": measure_milliseconds(call)}
            for label, call in build_slow_input_calls().items()
            if arguments.tasks.search(label)
        ]
        print_table("Inputs that are slow to correlate, on two threads", records)


if __name__ == "__main__":
    main()
