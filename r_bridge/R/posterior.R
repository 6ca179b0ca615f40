EVIDENCE_LABELS <- c("Present, positive", "Present, negative", "Inconclusive", "Absent")

call_on_posterior <- function(command, posterior, ...) {
  call_python(command, fit = extract_state(posterior, "glassostat_posterior"), ...)
}

#' Sample the posterior of a network
#'
#' Gives every pair a probability, a Bayes factor and a credible interval, averaged over graphs. The
#' fit's method sets the model of the observations, and the prior is learned from the data. The
#' fit's graph only starts the chains. At most 1000 variables are allowed.
#'
#' A posterior supports [draws()], [difference_test()], [plot_centrality()], [save_fit()], and
#' `predict`, `fitted`, `residuals`, `simulate` and [mean_score()] as a fit does.
#'
#' @param fit A fit.
#' @param n_draws The draws of each chain. By default the chains run until they converge.
#' @param n_chains The number of chains. They run on as many threads as BLAS may use.
#' @param seed A seed. By default one is drawn from R's random state, so [set.seed()] applies.
#'   The result does not depend on the number of threads.
#' @param x A posterior.
#' @param type What to draw: the `"evidence"` of every pair as a matrix, the `"network"` of the
#'   edges that are present, or the `"intervals"` of the `top` strongest pairs.
#' @param top The number of intervals to draw.
#' @param which One or more of the names in [centralities()].
#' @param communities For bridge centralities, as in [centralities()].
#' @param level,conf.level The posterior probability of an interval.
#' @param ... For `plot`, passed to the plotting function; for a network, as in [plot.glassostat()].
#' @return `sample_posterior`: a report with `print`, `summary` and `glance` methods. Its `edges`
#'   has a row for every pair: the posterior mean `partial_correlation`, the `lower` and `upper`
#'   limits of its 95% interval, the `probability` of an edge, its `bayes_factor`, and the
#'   `evidence`: "present", "absent" or "inconclusive". It also has the matrices `precision`,
#'   `covariance` and `partial_correlation`, the chains' `diagnostics`, and whether they
#'   `converged`. `centralities`: a row for each variable and centrality, with its interval.
#' @examples
#' posterior <- sample_posterior(glassostat(swiss), seed = 1)
#' head(tidy(posterior))
#' plot(posterior)
#' centralities(posterior, "strength")
#' @export
sample_posterior <- function(fit, n_draws = NULL, n_chains = 4, seed = NULL) {
  posterior <- call_on_fit(
    "sample_posterior", fit,
    n_draws = n_draws, n_chains = n_chains, seed = resolve_seed(seed)
  )
  structure(posterior, terms = attr(fit, "terms"), prototypes = attr(fit, "prototypes"))
}

#' @rdname sample_posterior
#' @export
plot.glassostat_posterior <- function(x, type = c("evidence", "network", "intervals"), top = 30,
                                      ...) {
  switch(match.arg(type),
    evidence = plot_evidence(x, ...),
    network = plot_fits(list(x), ...),
    intervals = plot_credible_intervals(x, top, ...)
  )
}

plot_evidence <- function(posterior, ...) {
  edges <- posterior$edges
  color_codes <- match(edges$evidence, c("present", NA, "inconclusive", "absent"))
  color_codes[color_codes == 1 & edges$partial_correlation < 0] <- 2
  cells <- build_symmetric_matrix(
    labels = posterior$variables, first_labels = edges$source, second_labels = edges$target,
    values = color_codes, fill = 5
  )
  colors <- c(POSITIVE_COLOR, NEGATIVE_COLOR, "#C8C8C8", "white")
  draw_heatmap(
    cells,
    colors = c(colors, "grey17"),
    limits = c(0.5, 5.5),
    legend_labels = EVIDENCE_LABELS,
    legend_colors = colors,
    legend_title = NULL,
    useRaster = nrow(cells) > MAX_VECTOR_HEATMAP_SIZE,
    ...
  )
  invisible(matrix(EVIDENCE_LABELS[cells], nrow(cells), dimnames = dimnames(cells)))
}

plot_credible_intervals <- function(posterior, top, ...) {
  all_edges <- posterior$edges
  all_edges$selected <- all_edges$evidence == "present"
  edges <- select_top_rows(all_edges, top)
  draw_edge_intervals(
    edges,
    lower = edges$lower,
    upper = edges$upper,
    xlab = "Partial correlation, with its 95% credible interval",
    right_labels = sprintf("%.2f", edges$probability),
    right_title = "Probability of an edge",
    ...
  )
  invisible(posterior)
}

#' @rdname sample_posterior
#' @export
tidy.glassostat_posterior <- function(x, conf.level = 0.95, ...) { # nolint: broom's name
  edges <- x$edges
  if (!identical(conf.level, 0.95)) {
    edges <- call_on_posterior("posterior_intervals", x, level = conf.level)
  }
  add_broom_columns(
    edges,
    estimate = "partial_correlation", conf.low = "lower", conf.high = "upper"
  )
}

#' @export
glance.glassostat_posterior <- function(x, ...) {
  data.frame(
    n_variables = length(x$variables),
    n_present = sum(x$edges$evidence == "present"),
    n_absent = sum(x$edges$evidence == "absent"),
    n_inconclusive = sum(x$edges$evidence == "inconclusive"),
    n_chains = x$n_chains,
    n_draws = x$n_draws,
    max_rhat = max(x$diagnostics$rhat),
    min_ess = min(x$diagnostics$ess),
    converged = x$converged
  )
}

#' @export
as.matrix.glassostat_posterior <- function(x, ...) build_adjacency_matrix(x$edges, x$variables)

#' @export
as.data.frame.glassostat_posterior <- function(x, ...) x$edges

#' @export
predict.glassostat_posterior <- function(object, ...) predict.glassostat(object, ...)

#' @export
fitted.glassostat_posterior <- function(object, ...) fitted.glassostat(object, ...)

#' @export
residuals.glassostat_posterior <- function(object, ...) residuals.glassostat(object, ...)

#' @export
simulate.glassostat_posterior <- function(object, nsim = 1, seed = NULL, ...) {
  simulate.glassostat(object, nsim, seed, ...)
}
