"""The cross-validated joint fit of many subjects, beside the best blend with their mean covariance.

Each further argument is a CSV file with a subject column and then the variables, in time order.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import wishart

import glassostat as gs
from benchmarks.tables import print_table
from scenarios.blends import score_best_blend, stack_groups
from scenarios.datasets import load_dataset

_MIN_ROW_COUNT = 30  # of a subject, for both halves together


def draw_subjects(subject_count, row_count, p):
    """Return subjects whose covariances are Wishart draws around that of a chain."""
    rng = np.random.default_rng(0)
    mean = np.asarray(gs.simulate.chain(p, 0.5).covariance)
    covariances = wishart(5 * p, mean / (5 * p)).rvs(subject_count, rng)
    return [rng.multivariate_normal(np.zeros(p), matrix, row_count) for matrix in covariances]


def iter_cases(paths, is_quick):
    """Yield each case's name and subjects."""
    yield "simulated", draw_subjects(10, 200, 30) if is_quick else draw_subjects(50, 2000, 100)
    returns = load_dataset("stocks").iloc[:, :30].clip(-0.1, 0.1)  # splits are not returns
    yield "stocks in ten periods", np.array_split(returns.to_numpy(), 10)
    for path in paths:
        table = pd.read_csv(path, index_col=0).dropna()
        subjects = [rows.to_numpy(float) for _, rows in table.groupby(level=0)]
        yield path.stem, [rows for rows in subjects if len(rows) >= _MIN_ROW_COUNT]


def measure_case(name, subjects):
    """Fit the first half of each subject's rows, and score the second."""
    train_groups = [rows[: len(rows) // 2] for rows in subjects]
    test_groups = [rows[len(rows) // 2 :] for rows in subjects]
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        fit = gs.JointModel(*stack_groups(train_groups), method="pearson").fit("cv")
    seconds = time.process_time() - start
    return {
        "data": name,
        "subjects": len(subjects),
        "p": subjects[0].shape[1],
        "ours": f"{fit.score(*stack_groups(test_groups)):.2f}",
        "best blend": f"{score_best_blend(train_groups, test_groups):.2f}",
        "CPU seconds": seconds,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    records = [measure_case(*case) for case in iter_cases(arguments.paths, arguments.quick)]
    print_table("The mean log density of held-out rows", records)
