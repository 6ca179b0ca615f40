"""Inputs on which a graphical lasso tends to be slow.

To time another checkout, run this file as a script, with that checkout in PYTHONPATH.
"""

import argparse
import re
import time
import warnings
from functools import partial

import numpy as np
from scipy.signal import lfilter
from scipy.stats import wishart
from threadpoolctl import threadpool_limits

import glassostat as gs
from benchmarks.tables import print_table
from glassostat.sklearn import GraphicalLassoCV


def _fit_model(observations, penalty="auto", **options):
    return gs.GraphicalModel(observations, **options).fit(penalty)


def _fit_path(observations):
    return gs.GraphicalModel(observations, method="pearson").path()


def _fit_subjects(subjects):
    labels = np.repeat(range(len(subjects)), len(subjects[0]))
    return gs.JointModel(np.vstack(subjects), labels, method="pearson").fit()


def _assert_fit_raises(observations, rule):
    try:
        _fit_model(observations, rule)
    except ValueError:
        return
    raise AssertionError(f"fit({rule!r}) was expected to raise ValueError.")


def _draw_smooth_curves(rng):
    grid = np.linspace(0, 1, 150)
    kernel = np.exp(-(np.subtract.outer(grid, grid) ** 2) / (2 * 0.1**2))
    curves = rng.standard_normal((300, 150)) @ kernel
    return curves / curves.std() + 0.01 * rng.standard_normal(curves.shape)


def _draw_near_duplicates(rng):
    observations = gs.simulate.random(50, seed=0).sample(200, seed=0).to_numpy()
    return np.hstack([observations, observations[:, :10] + 1e-3 * rng.standard_normal((200, 10))])


def _draw_staggered_series(rng):
    series = rng.standard_normal((1000, 1500))
    start_indices = rng.integers(800, size=1500)
    series[np.arange(1000)[:, None] < start_indices] = np.nan
    return series


def _draw_scans(rng, subject_count, time_count=156, region_count=116):
    """Return series like resting fMRI: seven networks, correlated neighbours, unequal subjects."""
    regions = np.arange(region_count)
    distances = np.abs(np.subtract.outer(regions, regions))
    mean = 0.2 + 0.3 * (distances % 7 == 0) + 0.5 * 0.6**distances
    df = 2 * region_count
    roots = np.linalg.cholesky(wishart(df, mean / df).rvs(subject_count, rng))
    noise = rng.standard_normal((subject_count, time_count, region_count))
    return lfilter([1], [1, -0.5], noise, axis=1) @ roots.transpose(0, 2, 1)


def build_calls():
    rng = np.random.default_rng(20)
    smooth_curves = _draw_smooth_curves(rng)
    near_duplicates = _draw_near_duplicates(rng)
    staggered_series = _draw_staggered_series(rng)
    large_data = gs.simulate.random(1000, seed=7).sample(3000, seed=0)
    wide_data = large_data[:100].mask(rng.random((100, 1000)) < 0.05)
    noise = rng.standard_normal((15, 1600))
    scans = _draw_scans(rng, 20)
    fit_pearson = partial(_fit_model, method="pearson")
    return {
        "Smooth curves, 300 × 150, by default": partial(_fit_model, smooth_curves),
        "StARS on noise, 15 × 1600, refused": partial(_assert_fit_raises, noise, "stars"),
        "CV with ten near-duplicates, 200 × 60": partial(fit_pearson, near_duplicates, "cv"),
        "CV, 3000 × 1000": partial(fit_pearson, large_data, "cv"),
        "StARS, 3000 × 1000": partial(fit_pearson, large_data, "stars"),
        "The path, 3000 × 1000": partial(_fit_path, large_data),
        "GraphicalLassoCV, 3000 × 1000": partial(GraphicalLassoCV().fit, large_data),
        "CV, 100 × 1000": partial(fit_pearson, large_data[:100], "cv"),
        "StARS, 100 × 1000": partial(fit_pearson, large_data[:100], "stars"),
        "Joint fit of 5 scans, 156 × 116": partial(_fit_subjects, scans[:5]),
        "Joint fit of 10 scans": partial(_fit_subjects, scans[:10]),
        "Joint fit of 20 scans": partial(_fit_subjects, scans),
        "1500 series with staggered starts": partial(gs.GraphicalModel, staggered_series),
        "EM, 100 × 1000": partial(gs.GraphicalModel, wide_data, missing="em"),
        "Kendall, 3000 × 1000": partial(gs.GraphicalModel, large_data, method="kendall"),
        "Ten resamples, 3000 × 1000": lambda: _fit_model(large_data).bootstrap(10),
        "The same, as two jobs": lambda: _fit_model(large_data).bootstrap(10, n_jobs=2),
    }


def load_kernels():
    """Run small fits, so that no case pays for imports or compilation."""
    _fit_subjects(_draw_scans(np.random.default_rng(0), 2, 60, 20))
    _fit_path(gs.simulate.random(250, seed=0).sample(100, seed=0))


def measure_call(label, call, thread_count):
    """Time one run. The CPU time omits that of any worker processes."""
    with threadpool_limits(thread_count):
        wall_start = time.perf_counter()
        cpu_start = time.process_time()
        call()
        cpu_seconds = time.process_time() - cpu_start
        seconds = time.perf_counter() - wall_start
    return {"case": label, "seconds": seconds, "CPU seconds": cpu_seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression of cases")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    load_kernels()
    records = [
        measure_call(label, call, arguments.threads)
        for label, call in build_calls().items()
        if re.search(arguments.pattern, label)
    ]
    print_table(f"One run of each case, with --threads {arguments.threads}", records)


if __name__ == "__main__":
    main()
