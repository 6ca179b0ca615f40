"""The posterior: Monte Carlo error and time beside BDgraph, large problems, and held-out scores.

Arguments select reports: peer, sizes, large or scores. With QUICK=1 the runs are shorter and fewer.
Times are CPU seconds, on one thread.
"""

import os
import sys
import time
import warnings

import numpy as np
from threadpoolctl import threadpool_limits

import glassostat as gs
from benchmarks.tables import print_table
from scenarios.datasets import load_dataset
from scenarios.rscript import run_r

_IS_QUICK = bool(os.getenv("QUICK"))
_SEEDS = range(303, 305 if _IS_QUICK else 306)
_DRAW_COUNT = 500 if _IS_QUICK else None
_ORDINAL_ROW_COUNT = 300  # BDgraph's copula takes minutes on all rows

_BDGRAPH_CODE = """
lapply(seeds, function(seed) {
  set.seed(seed)
  seconds <- system.time(
    fit <- BDgraph::bdgraph(x, method = method, iter = iter, cores = 1, verbose = FALSE)
  )[["user.self"]]
  probabilities <- t(fit$p_links)
  c(seconds, probabilities[lower.tri(probabilities)])
})
"""


def _time_posterior(fit, **options):
    start = time.process_time()
    posterior = fit.sample_posterior(**options)
    return time.process_time() - start, posterior


def _compute_agreement(classes):
    """Return the mean fraction of the pairs that two seeds put in the same class."""
    return np.mean([first == second for k, first in enumerate(classes) for second in classes[:k]])


def _describe_runs(seconds, probabilities):
    """Variance falls in proportion to time, so their product compares samplers at equal error."""
    variance = np.var(probabilities, axis=0, ddof=1).mean()
    return {"seconds": np.mean(seconds), "error": np.sqrt(variance)}, np.mean(seconds) * variance


def report_peer():
    """Compare the seeds' standard deviation of the edge probabilities, on bfi."""
    items = load_dataset("bfi").dropna()
    has_peer = run_r('requireNamespace("BDgraph", quietly = TRUE)')
    if not has_peer:
        print("BDgraph is not installed, so its columns are left out.")
    records = []
    for name, rows, method, peer_method in (
        ("Gaussian", items, "pearson", "ggm"),
        ("Ordinal", items[:_ORDINAL_ROW_COUNT], "polychoric", "gcgm"),
    ):
        fit = gs.GraphicalModel(rows, method=method).fit()
        fit.sample_posterior(8)  # compile
        seconds, posteriors = zip(
            *(_time_posterior(fit, n_draws=_DRAW_COUNT, seed=seed) for seed in _SEEDS), strict=True
        )
        tables = [posterior.edges.sort_values(["source", "target"]) for posterior in posteriors]
        record, cost = _describe_runs(seconds, [table["probability"] for table in tables])
        record["same class"] = _compute_agreement(
            [table["evidence"].to_numpy() for table in tables]
        )
        if has_peer:
            values = (
                (rows - rows.mean()) / rows.std() if peer_method == "ggm" else rows
            ).to_numpy()
            iteration_count = 5000 if _IS_QUICK else 20_000
            runs = run_r(
                _BDGRAPH_CODE,
                x=values,
                method=peer_method,
                iter=iteration_count,
                seeds=np.array(_SEEDS),
            )
            peer_seconds, peer_probabilities = np.split(np.array(runs), [1], axis=1)
            peer_record, peer_cost = _describe_runs(peer_seconds, peer_probabilities)
            record |= {f"BDgraph's {key}": value for key, value in peer_record.items()}
            record["× at equal error"] = peer_cost / cost
        records.append({"data": name} | record)
    print_table(f"bfi, with {len(_SEEDS)} seeds", records)


def _measure_default_run(name, rows, method):
    fit = gs.GraphicalModel(rows, method=method).fit()
    seconds, posterior = _time_posterior(fit, seed=_SEEDS[0])
    diagnostics = posterior.diagnostics
    record = {"data": name, "seconds": seconds, "R-hat": f"{diagnostics['rhat'].max():.3f}"}
    return record | {"ESS": diagnostics["ess"].min()}


def report_sizes():
    cases = [("bfi", "copula"), ("spi", "pearson")] + ([] if _IS_QUICK else [("spi", "copula")])
    records = [
        _measure_default_run(f"{name}, {method}", load_dataset(name), method)
        for name, method in cases
    ]
    print_table("The default run of four chains", records)


def report_large():
    """Time 500 variables, which takes minutes and so is skipped with QUICK=1."""
    if not _IS_QUICK:
        rows = gs.simulate.random(500, seed=0).sample(1000, 0)
        record = _measure_default_run("random graph, 1000 × 500", rows, "pearson")
        print_table("The default run of four chains, on 500 variables", [record])


def _measure_gains(table, n, method, seed):
    """Fit n random rows. Return CV's, the default's and the posterior's gain on the others."""
    rows = table.sample(frac=1, random_state=seed).to_numpy()
    fit = gs.GraphicalModel(rows[:n], method=method).fit()
    model = gs.GraphicalModel(rows[:n], method=fit.method)  # under "auto", CV would use Pearson's
    results = (model.fit("cv"), fit, fit.sample_posterior(250, n_chains=1, seed=seed))
    return np.array([result.score(rows[n:]) for result in results]) - model.fit(1).score(rows[n:])


def report_scores():
    """Compare the mean held-out gains over independent columns, with the same method for all."""
    records = []
    for name, p, n, method in (
        ("bfi", 25, 100, "auto"),
        ("bfi", 25, 1000, "auto"),
        ("symptoms", 20, 150, "auto"),
        ("spi", 135, 300, "auto"),
        ("ALL 100", 100, 90, "auto"),
        ("stocks", 100, 250, "auto"),
        ("stocks", 100, 250, "pearson"),
    ):
        table = load_dataset(name).iloc[:, :p].dropna()
        gains = np.array([_measure_gains(table, n, method, seed) for seed in _SEEDS])
        cv, default, posterior = gains.mean(axis=0)
        record = {"data": f"{name}, {n} × {p}", "method": method, "CV's gain": cv}
        record |= {"default": default / cv, "posterior": posterior / cv}
        records.append(record | {"worst split": (gains[:, 2] / gains[:, 0]).min()})
    print_table("Held-out gain, as a fraction of CV's", records)


_REPORTS = {
    "peer": report_peer,
    "sizes": report_sizes,
    "large": report_large,
    "scores": report_scores,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for name in sys.argv[1:] or _REPORTS:
            _REPORTS[name]()
