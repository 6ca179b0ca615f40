"""A full network analysis of bfi from R, compared with the same loops over qgraph.

glassostat uses all cores, as it does by default, and its times include starting its workers.
The loops over qgraph use one. `benchmarks.features` compares single fits on one thread.
"""

import argparse

from joblib import cpu_count

from benchmarks.tables import print_table
from scenarios.rscript import run_r

RESAMPLE_COUNT = 1000
# The resamples that glassostat and qgraph run. Their times are extrapolated to RESAMPLE_COUNT.
MEASURED_COUNTS = {"pearson": (1000, 100), "auto": (200, 5), "polychoric": (200, 5)}

SETUP_SCRIPT = """
library(qgraph)
library(glassostat)
pdf(NULL)
set.seed(1)
is_ordinal <- method != "pearson"
survey <- if (is_ordinal) psych::bfi else na.omit(psych::bfi[1:26])
x <- survey[1:25]
n <- nrow(x)
measure_seconds <- function(code) system.time(code)[[3]]
"""
GLASSOSTAT_SCRIPT = """
# Start Python, and load the modules and kernels of each step.
fit <- glassostat(x, rule, method = method)
plot(fit)
resamples <- bootstrap_network(fit, 2)
invisible(list(centralities(resamples), communities(resamples)))
invisible(compare_groups(x, survey$gender, n_permutations = 2, method = method))
c(
  estimate = measure_seconds({
    fit <- glassostat(x, rule, method = method)
    centralities(fit)
    communities(fit)
    plot(fit)
  }),
  bootstrap = measure_seconds({
    resamples <- bootstrap_network(fit, resample_count)
    centralities(resamples)
    communities(resamples)
    difference_test(resamples)
    difference_test(resamples, "strength")
  }),
  `case dropping` = measure_seconds(case_dropping(fit, resample_count)),
  comparison = measure_seconds(
    compare_groups(x, survey$gender, n_permutations = resample_count, method = method)
  )
)
"""
QGRAPH_SCRIPT = """
compute_correlation <- if (is_ordinal) cor_auto else cor
x <- as.matrix(x)
fit_network <- function(row_indices) {
  EBICglasso(compute_correlation(x[row_indices, ]), length(row_indices))
}
describe_network <- function(weights) {
  graph <- igraph::graph_from_adjacency_matrix(abs(weights), "undirected", TRUE)
  list(
    weights = weights,
    centrality = centrality(weights),
    communities = igraph::cluster_louvain(graph)
  )
}
dropped_fractions <- rep_len(seq(0.05, 0.75, length.out = 10), resample_count)
qgraph(describe_network(fit_network(1:n))$weights)  # load its dependencies
c(
  estimate = measure_seconds(qgraph(describe_network(fit_network(1:n))$weights, layout = "spring")),
  bootstrap = measure_seconds(for (i in 1:resample_count) {
    describe_network(fit_network(sample(n, replace = TRUE)))
  }),
  `case dropping` = measure_seconds(for (fraction in dropped_fractions) {
    centrality(fit_network(sample(n, n * (1 - fraction))))
  }),
  comparison = measure_seconds(for (i in 1:resample_count) {
    lapply(split(1:n, sample(survey$gender)), fit_network)
  })
)
"""


def time_steps(script, resample_count, **options):
    """Return the seconds of each step, at RESAMPLE_COUNT resamples."""
    seconds = run_r(SETUP_SCRIPT + script, resample_count=resample_count, **options)
    return seconds.where(seconds.index == "estimate", seconds * RESAMPLE_COUNT / resample_count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", choices=MEASURED_COUNTS, default="pearson")
    parser.add_argument("--rule", choices=("auto", "ebic"), default="auto")
    parser.add_argument("--cores", type=int, default=cpu_count())
    parser.add_argument("--quick", action="store_true", help="run a fifth of the resamples")
    options = parser.parse_args()
    own_count, peer_count = (
        count // 5 if options.quick else count for count in MEASURED_COUNTS[options.method]
    )

    table = time_steps(QGRAPH_SCRIPT, peer_count, method=options.method).to_frame("qgraph")
    table["glassostat"] = time_steps(
        GLASSOSTAT_SCRIPT,
        own_count,
        thread_count=options.cores,
        rule=options.rule,
        method=options.method,
    )
    table.loc["all"] = table.sum()
    table["×"] = table["qgraph"] / table["glassostat"]
    print_table(
        f"Seconds for method {options.method} and rule {options.rule}, with {RESAMPLE_COUNT} "
        f"resamples of each kind, on {options.cores} cores",
        table.reset_index(names="step"),
    )


if __name__ == "__main__":
    main()
