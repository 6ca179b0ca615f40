ANALYSIS_CLASSES <- paste0("glassostat_", c(
  "posterior", "bootstrap", "joint_bootstrap", "temporal_bootstrap", "case_dropping", "comparison",
  "temporal_comparison"
))

#' Write a fit as one HTML file
#'
#' The file works offline, and holds no row of the data. It has a network to zoom, search and
#' filter; a methods paragraph with references; the summary and its warnings; and tables of the
#' edges and the centralities. At most 10,000 variables are allowed.
#'
#' @param fit A fit, a joint or temporal fit, or the result of [neighborhoods()].
#' @param path The file's path. An existing file is replaced only once the new one is complete.
#' @param ... Any results of [sample_posterior()], [bootstrap_network()], [case_dropping()],
#'   [compare_groups()] or [compare_temporal()]. Each gets a section.
#' @param title The heading of the page.
#' @param groups What colours the nodes, as in [plot.glassostat()]. By default, the communities.
#' @param descriptions A string for each variable, which the network shows and searches.
#' @return The path, invisibly.
#' @examples
#' fit <- glassostat(swiss)
#' write_report(fit, tempfile(fileext = ".html"), bootstrap_network(fit, 20), title = "Swiss")
#' @export
write_report <- function(fit, path, ..., title = NULL, groups = NULL, descriptions = NULL) {
  state <- extract_state(fit, c(FIT_CLASSES, "glassostat_neighborhoods", "glassostat_temporal"))
  variables <- if (inherits(fit, "glassostat_joint")) fit$fits[[1]]$variables else fit$variables
  if (identical(groups, "communities")) groups <- NULL
  node_options <- drop_null_elements(list(groups = groups, descriptions = descriptions))
  call_python(
    "write_report",
    fit = state,
    path = normalizePath(path, mustWork = FALSE),
    analyses = lapply(unname(list(...)), extract_analysis),
    title = title,
    node_options = list2DF(read_node_options(node_options, variables), nrow = length(variables))
  )
  invisible(path)
}

# A result without a state has its description as `analysis`, and is sent with its tables.
extract_analysis <- function(result) {
  if (!inherits(result, ANALYSIS_CLASSES)) {
    raise_error(
      "type", "`...` must be posteriors, bootstraps, case droppings or comparisons; got ",
      class(result)[1], "."
    )
  }
  if (is.null(result[["analysis"]])) return(extract_state(result, ANALYSIS_CLASSES))
  unclass(result)[setdiff(names(result), c("fits", "groups"))]
}
