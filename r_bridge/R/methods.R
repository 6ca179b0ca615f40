#' @importFrom generics refit
#' @export
generics::refit

#' Methods for a fit
#'
#' All except `confint`, `vcov`, `anova` and `toLatex` work without Python. `confint` and `vcov`
#' describe the estimates of [inference()], which do not depend on the graph, for the pairs of
#' `coef`. `toLatex` sets every edge in a captioned table for a paper, with those intervals.
#'
#' `anova` tests nested graphs of the same data by the likelihood ratio of their refits. Its
#' p-values are valid for graphs that were specified without these data, as by `penalty_weights`.
#' `Chisq` is scaled to a null mean of `Df`. That mean, and the variance from which the p-value is
#' computed, come from samples in which the smaller graph is true, and which have the data's
#' weights, tails, dependent rows, margins and missing values.
#'
#' @param x,object A fit.
#' @param parm Edges by their index in `coef`, or any pairs as `"source -- target"`.
#' @param level The confidence level. For `toLatex`, `NULL` omits the intervals.
#' @param type Whether to use the partial correlations or the precision entries.
#' @param n_resamples The number of samples for each test. The default is 2000 / `Df`, from 40 to
#'   1000. More make the p-value depend less on `seed`.
#' @inheritParams bootstrap_network
#' @param ... For `anova`, further fits. For `as.igraph`, named vertex attributes.
#' @return `summary`: a list with `text`, `html` and `latex`, and a `print` method. `coef`: the
#'   edges' values. `confint`, `vcov`: a matrix with a row per edge. `as.data.frame`: the edges.
#'   `as.matrix`: the partial correlations with a zero diagonal, which is how qgraph reads a fit.
#'   `as.igraph`: a graph whose `weight` is the absolute `partial_correlation`. igraph's path
#'   functions treat `weight` as a length, so pass them the edges' `distance`, its reciprocal.
#' @examples
#' fit <- glassostat(swiss)
#' cbind(coef(fit), confint(fit), sqrt(diag(vcov(fit))))
#' anova(fit, glassostat(swiss, 0))
#' graph <- igraph::as.igraph(fit, mean = colMeans(swiss))
#' igraph::betweenness(graph, weights = igraph::E(graph)$distance)
#' @name glassostat-methods
NULL

# Only a table of lagged effects has standardised coefficients.
is_directed <- function(edges) "standardized" %in% names(edges)

format_pair_names <- function(pairs) {
  lags <- if ("lag" %in% names(pairs)) pairs$lag else as.integer(is_directed(pairs))
  suffixes <- ifelse(lags > 1, paste0(" (lag ", lags, ")"), "")
  paste0(pairs$source, ifelse(lags > 0, " -> ", " -- "), pairs$target, suffixes, recycle0 = TRUE)
}

# The column of an edge table that has the signed weights.
get_weight_name <- function(edges) {
  if (is_directed(edges)) return("standardized")
  if ("partial_correlation" %in% names(edges)) "partial_correlation" else "coefficient"
}

get_edge_weights <- function(edges) edges[[get_weight_name(edges)]]

replace_null_with_na <- function(x) if (is.null(x)) NA_real_ else x

#' @rdname glassostat-methods
#' @export
print.glassostat <- function(x, ...) {
  title <- if (x$refit) "Graphical lasso refit" else "Graphical lasso"
  setting <- sprintf("penalty %.4g", x$penalty)
  if (!is.null(x$fdr)) {
    title <- "Graph search"
    setting <- sprintf("target FDR %g", x$fdr)
  }
  convergence_note <- if (x$converged) "" else " (not converged)"
  cat(sprintf(
    "%s: %d variables, %d edges, %s%s\n",
    title, length(x$variables), nrow(x$edges), setting, convergence_note
  ))
  invisible(x)
}

#' @rdname glassostat-methods
#' @export
summary.glassostat <- function(object, ...) object$summary

#' @rdname glassostat-methods
#' @importFrom utils toLatex
#' @export
toLatex.glassostat <- function(object, level = 0.95, ...) {
  code <- call_on_fit("to_latex", object, level = level)
  structure(strsplit(code, "\n", fixed = TRUE)[[1]], class = "Latex")
}

#' @rdname glassostat-methods
#' @importFrom stats coef
#' @export
coef.glassostat <- function(object, type = c("partial_correlation", "precision"), ...) {
  stats::setNames(object$edges[[match.arg(type)]], format_pair_names(object$edges))
}

#' @rdname glassostat-methods
#' @importFrom stats confint
#' @export
confint.glassostat <- function(object, parm, level = 0.95,
                               type = c("partial_correlation", "precision"), ...) {
  pairs <- inference(object, level)
  limit_columns <- switch(match.arg(type),
    partial_correlation = c("partial_lower", "partial_upper"),
    precision = c("ci_lower", "ci_upper")
  )
  intervals <- as.matrix(pairs[limit_columns])
  percentiles <- format(50 + c(-50, 50) * level, trim = TRUE, scientific = FALSE, digits = 3)
  dimnames(intervals) <- list(format_pair_names(pairs), paste(percentiles, "%"))

  if (missing(parm)) parm <- seq_len(nrow(object$edges))
  pair_names <- if (is.character(parm)) parm else format_pair_names(object$edges)[parm]
  intervals[pair_names, , drop = FALSE]
}

#' @rdname glassostat-methods
#' @importFrom stats vcov
#' @export
vcov.glassostat <- function(object, type = c("partial_correlation", "precision"), ...) {
  call_on_fit("edge_covariance", object, of = match.arg(type))
}

#' @rdname glassostat-methods
#' @importFrom stats anova
#' @export
anova.glassostat <- function(object, ..., n_resamples = NULL, seed = NULL, n_jobs = NULL) {
  states <- unname(lapply(list(object, ...), extract_state))
  tests <- call_python(
    "likelihood_ratio", fits = states, n_resamples = as_optional_integer(n_resamples),
    seed = resolve_seed(seed), n_jobs = as_optional_integer(n_jobs)
  )
  names(tests) <- c("Edges", "logLik", "Df", "Chisq", "Pr(>Chisq)")
  heading <- "Likelihood-ratio tests of nested graphs\n"
  structure(tests, heading = heading, class = c("anova", "data.frame"))
}

#' @rdname glassostat-methods
#' @importFrom stats logLik
#' @export
logLik.glassostat <- function(object, ...) {
  if (is.null(object$llf)) {
    raise_error("value", "The log-likelihood requires the sample size. Pass `nobs` with `cov`.")
  }
  factor_count <- sum(object$n_hidden) # 0 in formats 1 and 2, which have no `n_hidden`
  p <- length(object$variables)
  # Edges, diagonal entries and loadings, minus the rotations of the factors.
  df <- nrow(object$edges) + p * (1 + factor_count) - choose(factor_count, 2)
  structure(object$llf, df = df, nobs = object$nobs, class = "logLik")
}

#' @rdname glassostat-methods
#' @importFrom stats nobs
#' @export
nobs.glassostat <- function(object, ...) replace_null_with_na(object$nobs)

#' @rdname glassostat-methods
#' @export
as.data.frame.glassostat <- function(x, ...) as.data.frame(x$edges, ...)

#' @export
as.data.frame.glassostat_neighborhoods <- as.data.frame.glassostat

#' @rdname glassostat-methods
#' @export
as.matrix.glassostat <- function(x, ...) {
  validate_result(x, NETWORK_CLASSES)
  build_adjacency_matrix(x$edges, x$variables)
}

#' @export
as.matrix.glassostat_neighborhoods <- as.matrix.glassostat

# The (p, p) matrix of the weights of `edges`, with zeros elsewhere. If they are directed, its rows
# are the sources, and a pair has its strongest lag, which is listed first.
build_adjacency_matrix <- function(edges, variables) {
  if (is_directed(edges)) {
    result <- matrix(0, length(variables), length(variables), dimnames = list(variables, variables))
    indices <- cbind(match(edges$source, variables), match(edges$target, variables))
    result[indices[rev(seq_len(nrow(edges))), , drop = FALSE]] <- rev(get_edge_weights(edges))
    return(result)
  }
  build_symmetric_matrix(
    labels = variables, first_labels = edges$source, second_labels = edges$target,
    values = get_edge_weights(edges), fill = 0
  )
}

# A matrix with the dimnames `labels`, `values` in both entries of each pair, and `fill` elsewhere.
build_symmetric_matrix <- function(labels, first_labels, second_labels, values, fill) {
  result <- matrix(fill, length(labels), length(labels), dimnames = list(labels, labels))
  i <- match(first_labels, labels)
  j <- match(second_labels, labels)
  result[cbind(i, j)] <- values
  result[cbind(j, i)] <- values
  result
}

#' @rawNamespace S3method(qgraph::getWmat, glassostat)
getWmat.glassostat <- function(x, ...) as.matrix(x) # nolint: name from qgraph

#' @rawNamespace S3method(qgraph::getWmat, glassostat_neighborhoods)
getWmat.glassostat_neighborhoods <- getWmat.glassostat # nolint: name from qgraph

#' @rdname glassostat-methods
#' @importFrom igraph as.igraph
#' @export
as.igraph.glassostat <- function(x, ...) {
  validate_result(x, NETWORK_CLASSES)
  weight <- abs(get_edge_weights(x$edges))
  edges <- cbind(x$edges, weight = weight, distance = 1 / weight)
  vertices <- data.frame(name = x$variables)
  vertex_attributes <- list(...)
  vertices[names(vertex_attributes)] <- Map(
    align_to_variables,
    values = vertex_attributes,
    argument_name = names(vertex_attributes),
    MoreArgs = list(variables = x$variables)
  )
  igraph::graph_from_data_frame(edges, directed = is_directed(x$edges), vertices = vertices)
}

#' @export
as.igraph.glassostat_neighborhoods <- as.igraph.glassostat

#' @export
print.glassostat_summary <- function(x, ...) {
  cat(x$text, "\n", sep = "")
  invisible(x)
}

#' @export
summary.glassostat_report <- function(object, ...) object$summary

#' @export
print.glassostat_report <- function(x, ...) {
  print(x$summary)
  invisible(x)
}

#' @export
print.glassostat_path <- function(x, ...) {
  print(x$table, ...)
  invisible(x)
}

#' @export
print.glassostat_record <- function(x, ...) {
  print(unclass(x), ...)
  invisible(x)
}
