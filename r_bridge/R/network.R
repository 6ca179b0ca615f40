# Returns one value per variable. Named `values` are matched by name, with NA for any variable that
# they omit; otherwise they are matched by position.
align_to_variables <- function(values, variables, argument_name) {
  if (any(names(values) %in% variables)) return(unname(values[variables]))
  if (length(values) != length(variables)) {
    raise_error(
      "value", "`", argument_name, "` must have one value per variable; got ", length(values),
      " values for ", length(variables), " variables."
    )
  }
  unname(values)
}

# Returns a factor with each variable's group. `groups` has a label per variable or, as in qgraph,
# is a list with the variable names or indices of each group.
as_group_factor <- function(groups, variables, argument_name) {
  if (is.null(groups)) return(NULL)
  if (!is.list(groups)) return(factor(align_to_variables(groups, variables, argument_name)))

  get_member_names <- function(group) {
    if (is.numeric(group)) variables[group] else as.character(group)
  }
  member_names <- unlist(lapply(groups, get_member_names))
  is_invalid <- duplicated(member_names) | !member_names %in% variables
  if (any(is_invalid)) {
    raise_error(
      "value", "`", argument_name, "` has unknown or repeated variables: ",
      toString(unique(member_names[is_invalid])), "."
    )
  }
  group_labels <- if (is.null(names(groups))) seq_along(groups) else names(groups)
  member_labels <- rep(group_labels, lengths(groups))
  factor(member_labels[match(variables, member_names)], levels = group_labels)
}

#' Centralities, communities and redundant items
#'
#' `centralities` computes strength, expected influence, betweenness, closeness, predictability and
#' degree, and with `communities` the bridge strength and bridge expected influence. `communities`
#' uses the Louvain algorithm, and is deterministic. With up to 2000 variables, it merges two
#' communities of a fit if the correlations between them are at least 0.8 of those within them.
#' In a temporal network, the sums and the degree count both directions and also have `in_` and
#' `out_` forms, and only `self_loop` counts a variable's effect on itself.
#' Under a latent method, predictability is that of the latent variables, and the table says so.
#' For a bootstrap, both report stability across the resamples.
#' `redundant_items` lists the pairs that may measure the same construct.
#'
#' @param x,fit A fit, or the result of [neighborhoods()], which has no predictability. `x` may be
#'   the [bootstrap_network()] of either.
#' @param communities Each variable's community, or a list of each community's variables.
#' @param threshold The minimum weighted topological overlap of a listed pair.
#' @param ... Unused.
#' @return A data frame; for a fit's communities, a named vector.
#' @examples
#' fit <- glassostat(swiss)
#' centralities(fit, communities(fit))
#' redundant_items(fit)
#' @export
centralities <- function(x, ...) UseMethod("centralities")

#' @rdname centralities
#' @export
centralities.glassostat <- function(x, communities = NULL, ...) {
  communities <- as_group_factor(communities, x$variables, "communities")
  call_on_network("centrality", x, communities = communities)
}

#' @export
print.glassostat_centralities <- function(x, ...) {
  NextMethod()
  writeLines(strwrap(attr(x, "notes")))
  invisible(x)
}

#' @export
centralities.glassostat_neighborhoods <- centralities.glassostat

#' @export
centralities.glassostat_network <- centralities.glassostat

#' @export
centralities.glassostat_bootstrap <- function(x, ...) call_on_bootstrap("bootstrap_centrality", x)

#' @rdname centralities
#' @export
communities <- function(x, ...) UseMethod("communities")

#' @export
communities.glassostat <- function(x, ...) call_on_network("communities", x)

#' @export
communities.glassostat_neighborhoods <- communities.glassostat

#' @export
communities.glassostat_network <- communities.glassostat

#' @export
communities.glassostat_bootstrap <- function(x, ...) call_on_bootstrap("bootstrap_communities", x)

#' @rdname sample_posterior
#' @export
centralities.glassostat_posterior <- function(
    x, which = c("strength", "expected_influence", "predictability"), communities = NULL,
    level = 0.95, ...) {
  communities <- as_group_factor(communities, x$variables, "communities")
  call_on_posterior(
    "posterior_centrality", x,
    which = which, communities = communities, level = level
  )
}

#' @export
communities.glassostat_posterior <- function(x, ...) call_on_posterior("posterior_communities", x)

# This package masks igraph's function of the same name, so other objects are forwarded to it.
#' @export
communities.default <- function(x, ...) igraph::communities(x)

#' @rdname centralities
#' @export
redundant_items <- function(fit, threshold = 0.25) {
  call_on_network("redundant_items", fit, threshold = threshold)
}
