"""The default graph compared with other packages' defaults, on known graphs and on real data."""

import warnings

import numpy as np
import pandas as pd

import glassostat as gs
from benchmarks.peer_graphs import PEERS, compute_peer_graph
from benchmarks.tables import print_table, tabulate_in_parallel
from benchmarks.timing import time_call
from scenarios.datasets import load_dataset
from scenarios.families import FAMILIES, build_family, draw_family_sample, list_family_cases
from scenarios.metrics import compute_recovery_metrics

SEEDS = range(10)
PEER_SEEDS = SEEDS[:1]  # the peers are too slow for more
WIDE_FDR = 0.2  # the alternative to the default fdr that is reported for p > n
LARGE_SAMPLE_SIZE = 20_000  # at which a consistent estimator should recover the graph
RULES = {"default": "auto", "unconfirmed": gs.Auto(confirm=False), "EBIC": "ebic", "CV": "cv"}


def evaluate_default_graph(family_name, population_name, n, seed):
    population, observations = draw_family_sample(family_name, population_name, n, seed)
    metrics = compute_recovery_metrics(gs.GraphicalModel(observations).fit().precision, population)
    return {"family": family_name, "population": population_name, "n": n, "seed": seed} | metrics


def evaluate_peer_graphs(family_name, population_name, n, seed):
    """Return the F1 of glassostat and of each peer, which is NaN if the peer fails."""
    population, observations = draw_family_sample(family_name, population_name, n, seed)
    model = gs.GraphicalModel(observations)
    graphs = {"ours": model.fit().precision, "ours, raised": model.fit(gs.Auto(WIDE_FDR)).precision}
    for peer in PEERS:
        graphs[peer], _ = compute_peer_graph(peer, observations)
    f1_scores = {
        label: np.nan if graph is None else compute_recovery_metrics(graph, population)["f1"]
        for label, graph in graphs.items()
    }
    return {"family": family_name, "p > n": observations.shape[1] > n} | f1_scores


def report_family_recovery():
    table = tabulate_in_parallel(evaluate_default_graph, list_family_cases(SEEDS))
    table = table.rename(columns={"fdp": "false"})
    cell_means = table.groupby(["family", "population", "n"], sort=False)[["f1", "false"]].mean()
    aggregations = {
        "F1": ("f1", "mean"),
        "worst F1": ("f1", "min"),
        "false": ("false", "mean"),
        "worst false": ("false", "max"),
    }
    family_means = cell_means.groupby("family", sort=False).agg(**aggregations)
    print_table("Means, and the worst population and n", family_means.reset_index())
    print_table("The worst cells", cell_means.nlargest(3, "false").reset_index())


def report_large_sample_recovery():
    tasks = [
        (family_name, population_name, LARGE_SAMPLE_SIZE, seed)
        for family_name in FAMILIES
        for seed in SEEDS
        for population_name in build_family(family_name, seed)
    ]
    table = tabulate_in_parallel(evaluate_default_graph, tasks)
    f1_scores = table.groupby(["family", "population"])["f1"].agg(["mean", "min"])
    print_table(
        f"The lowest F1 at n = {LARGE_SAMPLE_SIZE:,}", f1_scores.nsmallest(4, "mean").reset_index()
    )


def report_peer_recovery():
    table = tabulate_in_parallel(evaluate_peer_graphs, list_family_cases(PEER_SEEDS))
    records = []
    for peer in PEERS:
        finished_cases = table.dropna(subset=peer)
        f1_gain = finished_cases["ours"] - finished_cases[peer]
        records.append(
            {
                "peer": peer,
                "cases": len(finished_cases),
                "its F1": finished_cases[peer].mean(),
                "ours": finished_cases["ours"].mean(),
                "our worst deficit": -f1_gain.min(),
            }
        )
    print_table("Mean F1 over the cases that each peer finishes", records)
    wide_cases = table[table["p > n"]]
    wide_means = wide_cases.groupby("family")[["ours", "ours, raised", "huge StARS"]].mean()
    print_table(f"Mean F1 with p > n; raised is fdr={WIDE_FDR}", wide_means.reset_index())


def _compute_speedups(observations):
    timing = time_call(lambda: gs.GraphicalModel(observations).fit(), budget_seconds=0.2)
    record = {"ours, ms": 1000 * timing.seconds}
    for peer in ("ggmModSelect", "BDgraph"):
        _, peer_seconds = compute_peer_graph(peer, observations)
        record[peer] = peer_seconds / timing.seconds
    return record


def report_speed():
    records = []
    for case in list_family_cases(PEER_SEEDS):
        _, observations = draw_family_sample(*case)
        if observations.shape[1] == 30:
            records.append(_compute_speedups(observations))
    table = pd.DataFrame(records)
    summary = pd.DataFrame({"geometric mean": np.exp(np.log(table).mean()), "least": table.min()})
    print_table(
        "At p = 30: glassostat's time, and each peer's ratio to it", summary.T.reset_index()
    )


def load_real_datasets():
    stocks = load_dataset("stocks")
    return {
        "bfi": load_dataset("bfi").dropna(),
        "bfi, 400 rows": load_dataset("bfi").dropna()[:400],
        "spi": load_dataset("spi"),
        "spi, 400 rows": load_dataset("spi")[:400],
        "stocks, clipped at 5 sd": (stocks / stocks.std()).clip(-5, 5),
        "ALL 500": load_dataset("ALL 500"),
    }


def evaluate_split_halves(name, observations, rule, seed):
    """Fit two random halves, and return their agreement and the first fit's held-out score."""
    row_count = len(observations)
    is_in_first_half = np.random.default_rng(seed).permutation(row_count) < row_count / 2
    second_half = observations[~is_in_first_half]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gs.DataWarning)
        first_fit = gs.GraphicalModel(observations[is_in_first_half]).fit(RULES[rule])
        second_fit = gs.GraphicalModel(second_half).fit(RULES[rule])
    empty_fit = first_fit.model.fit(1)
    common_edge_count = len(first_fit.edges.merge(second_fit.edges, on=["source", "target"]))
    strengths = [fit.partial_correlation.abs().sum() for fit in (first_fit, second_fit)]
    both_have_edges = first_fit.n_edges > 0 and second_fit.n_edges > 0
    return {
        "data": name,
        "rule": rule,
        "edges": first_fit.n_edges,
        "held-out gain": first_fit.score(second_half) - empty_fit.score(second_half),
        "edges agree": 2 * common_edge_count / max(first_fit.n_edges + second_fit.n_edges, 1),
        "strengths agree": np.corrcoef(strengths)[0, 1] if both_have_edges else 0,
    }


def report_split_halves():
    tasks = [
        (name, observations, rule, seed)
        for name, observations in load_real_datasets().items()
        for rule in RULES
        for seed in range(4)
    ]
    table = tabulate_in_parallel(evaluate_split_halves, tasks)
    means = table.groupby(["data", "rule"], sort=False).mean()
    print_table("Half of the rows against the other half", means.reset_index())


def main():
    report_family_recovery()
    report_large_sample_recovery()
    report_peer_recovery()
    report_speed()
    report_split_halves()


if __name__ == "__main__":
    main()
