"""Counts: accuracy and speed beside SpiecEasi, on its own generators and on ours.

SpiecEasi and pyPLNmodels, which has the microcosm table, are used where they are installed.
"""

import argparse
import importlib.util
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import glassostat as gs
from benchmarks.tables import print_table
from scenarios.counts import draw_counts
from scenarios.metrics import compute_recovery_metrics
from scenarios.rscript import run_r

_GRAPH_TYPES = ("cluster", "band", "scale_free")
# The ranges of the log abundances' standard deviations. The second is near that of gut taxa.
_DEVIATION_RANGES = ((0.7, 1.5), (1.5, 3))
_GENERATOR_CODE = """
    library(SpiecEasi)
    data(amgut1.filt)
    rarefied <- round(min(rowSums(amgut1.filt)) * prop.table(as.matrix(amgut1.filt), 1))
    margins <- get_comm_params(rarefied, 2, "zinegbin")
    set.seed(seed)
    lapply(strsplit(types, " ")[[1]], function(type) {
      precision <- graph2prec(SpiecEasi::make_graph(type, ncol(rarefied), ncol(rarefied)))
      counts <- synth_comm_from_counts(
        rarefied, 2, "zinegbin", cov2cor(prec2cov(precision)), margins, nrow(rarefied))
      list(counts = unname(counts), precision = matrix(precision, nrow(precision)))
    })"""
_PEER_CODE = """
    library(SpiecEasi)
    set.seed(1)
    seconds <- system.time(
      fit <- spiec.easi(x, method = "mb", lambda.min.ratio = 0.01, nlambda = 15, verbose = FALSE))
    list(seconds = seconds[[1]], graph = unname(as.matrix(getRefit(fit))))"""


def _fit_counts(counts):
    """Return the default rule's fit, and its CPU seconds."""
    start = time.process_time()
    fit = gs.GraphicalModel(counts, method="counts").fit()
    return fit, time.process_time() - start


def _compare_on_sample(name, counts, population, has_peer):
    fit, seconds = _fit_counts(counts)
    metrics = compute_recovery_metrics(fit.precision, population)
    record = {"data": name, "F1": metrics["f1"], "false": metrics["fdp"], "seconds": seconds}
    if has_peer:
        peer = run_r(_PEER_CODE, x=counts.astype(float))
        record["SpiecEasi's F1"] = compute_recovery_metrics(peer["graph"], population)["f1"]
        record["speed ratio"] = peer["seconds"] / seconds
    return record


def _iter_own_samples(rng):
    population = gs.simulate.chain(70, 0.5)
    for low, high in _DEVIATION_RANGES:
        for zero_fraction in (0.3, 0.6):
            latent = population.sample(900, rng).to_numpy()
            deviations = rng.uniform(low, high, 70)
            counts = draw_counts(latent, rng, deviations=deviations, zero_fraction=zero_fraction)
            yield f"chain, sd {low} to {high}, {zero_fraction:.0%} zeros", counts, population


def _iter_peer_samples(seed):
    samples = run_r(_GENERATOR_CODE, seed=seed, types=" ".join(_GRAPH_TYPES))
    for name, sample in zip(_GRAPH_TYPES, samples, strict=True):
        yield name, np.asarray(sample["counts"]), gs.simulate.Population(sample["precision"])


def report_accuracy(seeds):
    """Print the means over one sample for each seed."""
    has_peer = run_r('requireNamespace("SpiecEasi")')
    if not has_peer:
        print("SpiecEasi is not installed, so it and its generators are left out.")
    _fit_counts(np.random.default_rng(0).poisson(5, (50, 10)))  # loads the kernels
    records = []
    for seed in seeds:
        samples = list(_iter_own_samples(np.random.default_rng(seed)))
        samples += _iter_peer_samples(seed) if has_peer else []
        records += [_compare_on_sample(*sample, has_peer) for sample in samples]
    print_table("Counts", pd.DataFrame(records).groupby("data", sort=False).mean().reset_index())


def report_microcosm():
    """Print the time for a table of 921 samples and 1209 taxa."""
    package = importlib.util.find_spec("pyPLNmodels")
    if not package:
        print("pyPLNmodels is not installed, so its microcosm table is left out.")
        return
    path = Path(package.origin).parent / "load_data" / "data" / "microcosm" / "counts.tsv"
    fit, seconds = _fit_counts(pd.read_csv(path, sep="\t").select_dtypes("number"))
    print_table("Microcosm", [{"edges": fit.n_edges, "seconds": seconds}])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    warnings.simplefilter("ignore", gs.DataWarning)
    report_accuracy(parser.parse_args().seeds)
    report_microcosm()
