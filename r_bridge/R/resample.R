run_resampling <- function(command, fit, n_resamples, block_length, clusters, communities,
                           seed, n_jobs) {
  validate_result(fit, ESTIMATED_NETWORK_CLASSES)
  call_on_network(
    command, fit,
    n_resamples = n_resamples,
    block_length = block_length,
    clusters = as_plain_column(unname(clusters)),
    seed = resolve_seed(seed),
    n_jobs = as_optional_integer(n_jobs),
    communities = as_group_factor(communities, fit$variables, "communities")
  )
}

call_on_bootstrap <- function(command, bootstrap, ...) {
  call_python(command, fit = extract_state(bootstrap, "glassostat_bootstrap"), ...)
}

#' Measure stability by resampling
#'
#' Each resample repeats the whole estimator, including selection. The percentile ranges of the
#' resamples are not confidence intervals: see [inference()] for those. `case_dropping` drops 5 to
#' 75 percent of the rows.
#'
#' A bootstrap stores its [draws()]. It supports [centralities()], [communities()] and
#' [difference_test()], and batches with different seeds are merged by `+` or `c`.
#'
#' @param fit A fit or [neighborhoods()] of observations, not of `cov`; for the bootstrap, also a
#'   [glassostat_joint()] or a [glassostat_temporal()].
#' @param n_resamples The number of resamples.
#' @param block_length Resample blocks of this many consecutive rows. For serially dependent rows, a
#'   length is selected by default.
#' @param clusters A label for each row; whole clusters are resampled. By default, the fit's.
#' @param communities For bridge centralities; by default, those of [communities()].
#' @param statistic A function from a resample's matrix of edge weights, as [as.matrix()] returns
#'   it for `fit`, to one or more numbers.
#' @param seed A seed. By default one is drawn from R's random state, so [set.seed()] applies.
#'   The result does not depend on `n_jobs`.
#' @param n_jobs The number of processes. By default a long run uses every core, unless it has a
#'   `statistic`.
#' @return A report with `print` and `plot` methods. That of `bootstrap_network` has `edges` and any
#'   `statistic`, with a row per resample. That of `case_dropping` has `cs_coefficient` and `table`.
#'   Equal true values can give a CS coefficient of up to about 0.5, since a subsample shares the
#'   full sample's errors. So it does not show that the variables differ.
#' @examples
#' fit <- glassostat(swiss, 0.2)
#' stability <- bootstrap_network(fit, 50, statistic = function(w) sum(abs(w)) / 2)
#' plot(stability)
#' quantile(stability$statistic[[1]])
#' case_dropping(fit, 50)
#' @export
bootstrap_network <- function(fit, n_resamples = 1000, block_length = NULL, clusters = NULL,
                              communities = NULL, statistic = NULL, seed = NULL, n_jobs = NULL) {
  if (inherits(fit, c("glassostat_joint", "glassostat_temporal"))) {
    unsupported_options <- list(
      block_length = block_length, clusters = clusters,
      communities = communities, statistic = statistic
    )
    return(bootstrap_several_networks(
      fit,
      n_resamples = n_resamples, seed = seed, n_jobs = n_jobs,
      unsupported_options = unsupported_options
    ))
  }
  if (!is.null(statistic)) statistic <- match.fun(statistic)
  bootstrap <- run_resampling(
    "bootstrap", fit,
    n_resamples = n_resamples, block_length = block_length, clusters = clusters,
    communities = communities, seed = seed, n_jobs = n_jobs
  )
  if (!is.null(statistic)) {
    bootstrap$statistic <- evaluate_statistic(statistic, bootstrap, fit$variables)
  }
  bootstrap
}

# Returns a data frame with a row per successful resample, and a column per value of `statistic`.
evaluate_statistic <- function(statistic, bootstrap, variables) {
  edges <- draws(bootstrap)
  success_count <- bootstrap$n_resamples - bootstrap$n_failed
  # Explicit levels keep the resamples that have no edges.
  edges_by_resample <- split(edges, factor(edges$resample, levels = seq_len(success_count)))
  values <- lapply(edges_by_resample, function(resample_edges) {
    unlist(statistic(build_adjacency_matrix(resample_edges, variables)))
  })
  table <- data.frame(do.call(rbind, unname(values)), check.names = FALSE)
  is_unnamed_scalar <- is.null(names(values[[1]])) && length(values[[1]]) == 1
  if (is_unnamed_scalar) names(table) <- "statistic"
  table
}

#' @rdname bootstrap_network
#' @export
case_dropping <- function(fit, n_resamples = 1000, block_length = NULL, clusters = NULL,
                          communities = NULL, seed = NULL, n_jobs = NULL) {
  run_resampling(
    "case_dropping", fit,
    n_resamples = n_resamples, block_length = block_length, clusters = clusters,
    communities = communities, seed = seed, n_jobs = n_jobs
  )
}

#' Draws and difference tests
#'
#' As in bootnet, a difference is `significant` if the central `level` interval of its resampled
#' values excludes 0. There is no correction for multiple comparisons.
#'
#' @param x The result of [bootstrap_network()], or of [sample_posterior()], whose draws then take
#'   the place of the resamples.
#' @param communities For a posterior's bridge centralities, as in [centralities()].
#' @param what `"edges"`, or the name of a centrality.
#' @param level The fraction of the resamples that the interval contains.
#' @param top Compare only this many edges or variables, the largest in absolute value.
#' @return A data frame. `difference_test`: a row for each pair of edges or variables, with a `plot`
#'   method. `draws`: a row for each edge of each resample.
#' @examples
#' stability <- bootstrap_network(glassostat(swiss, 0.2), 50)
#' plot(difference_test(stability, "strength"))
#' head(draws(stability))
#' @export
difference_test <- function(x, what = "edges", level = 0.95, top = NULL, communities = NULL) {
  is_posterior <- inherits(x, "glassostat_posterior")
  if (!is_posterior && !is.null(communities)) {
    raise_error("value", "A bootstrap has its own `communities`: give them to bootstrap_network().")
  }
  tests <- if (is_posterior) {
    call_on_posterior(
      "posterior_difference_test", x,
      what = what, level = level, top = top,
      communities = as_group_factor(communities, x$variables, "communities")
    )
  } else {
    call_on_bootstrap("bootstrap_difference_test", x, what = what, level = level, top = top)
  }
  structure(
    tests,
    what = what, is_posterior = is_posterior, class = c("glassostat_differences", "data.frame")
  )
}

#' @rdname difference_test
#' @export
draws <- function(x) {
  if (inherits(x, "glassostat_posterior")) return(call_on_posterior("posterior_draws", x))
  call_on_bootstrap("bootstrap_draws", x)
}

#' @export
c.glassostat_bootstrap <- function(...) {
  batches <- unname(list(...))
  statistic_tables <- lapply(batches, `[[`, "statistic")
  if (length(unique(lapply(statistic_tables, names))) > 1) {
    raise_error("value", "Bootstrap batches can be merged only if they have the same `statistic`.")
  }
  states <- lapply(batches, extract_state, classes = "glassostat_bootstrap")
  merged <- call_python("merge", fits = states)
  merged$statistic <- do.call(rbind, statistic_tables)
  merged
}

#' @export
`+.glassostat_bootstrap` <- function(e1, e2) c(e1, e2)
