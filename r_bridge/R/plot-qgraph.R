# qgraph draws a network if the caller passes its arguments, or if Python is unavailable.

# A longer label would be unreadable if it were scaled to fit its node.
MAX_SCALED_LABEL_LENGTH <- 8

# Returns the edges to draw: of a posterior, those that are present.
select_drawn_edges <- function(fit, threshold) {
  edges <- fit$edges[abs(get_edge_weights(fit$edges)) >= threshold, ]
  if (inherits(fit, "glassostat_posterior")) edges[edges$evidence == "present", ] else edges
}

# The fields of Python's figure that draw_with_qgraph() reads. It draws and labels every node.
arrange_without_python <- function(fits, options, node_options) {
  indices <- seq_along(fits[[1]]$variables)
  repeat_for_fits <- function(values) do.call(rbind, rep(list(values), length(fits)))
  sizes <- if (is.null(node_options$size)) rep(1, length(indices)) else node_options$size
  nodes <- list(
    indices = indices,
    labeled = if (!isFALSE(options$labels)) indices,
    groups = node_options$groups,
    radii = repeat_for_fits(sqrt(abs(sizes) / max(abs(sizes), MIN_PLOT_SCALE))),
    rings = repeat_for_fits(node_options$rings)
  )
  list(layout = options$layout, nodes = nodes)
}

# Draws a panel for each fit, and returns the layout. `overrides` are the caller's arguments.
draw_with_qgraph <- function(fits, titles, figure, options, node_options, overrides) {
  nodes <- figure$nodes
  variables <- fits[[1]]$variables[nodes$indices]
  adjacencies <- lapply(fits, function(fit) {
    adjacency <- build_adjacency_matrix(select_drawn_edges(fit, options$threshold), fit$variables)
    adjacency[nodes$indices, nodes$indices, drop = FALSE]
  })
  maximum <- options$maximum
  if (is.null(maximum)) maximum <- max(abs(unlist(adjacencies)), MIN_PLOT_SCALE)
  is_labeled <- seq_along(variables) %in% nodes$labeled
  is_scaled <- all(is_labeled) && max(nchar(variables)) <= MAX_SCALED_LABEL_LENGTH
  layout <- figure$layout
  if (is.matrix(layout)) layout <- layout[nodes$indices, , drop = FALSE]
  common_arguments <- c(
    list(
      posCol = POSITIVE_COLOR, negCol = NEGATIVE_COLOR, maximum = maximum, cut = 0, minimum = 0,
      edgelist = FALSE, weighted = TRUE, border.color = "grey30", pieColor = "grey40",
      labels = replace(variables, !is_labeled, ""), label.scale = is_scaled,
      label.cex = if (is_scaled) 1.1 else 0.7, mar = rep(5, 4)
    ),
    build_group_style(nodes$groups, node_options$descriptions[nodes$indices])
  )
  if (length(fits) > 1) {
    previous_par <- graphics::par(mfrow = rev(grDevices::n2mfrow(length(fits))))
    on.exit(graphics::par(previous_par))
    common_arguments$legend <- FALSE
  }
  # Slightly below qgraph's default, so that short edges stay visible.
  node_size <- 6.5 * exp(-length(variables) / 80) + 1
  for (k in seq_along(fits)) {
    is_temporal <- is_directed(fits[[k]]$edges)
    panel_arguments <- drop_null_elements(list(
      input = adjacencies[[k]], layout = layout, lty = 1 + (adjacencies[[k]] < 0),
      directed = is_temporal, diag = is_temporal, title = titles[k],
      vsize = node_size * nodes$radii[k, ], pie = if (!is.null(nodes$rings)) nodes$rings[k, ]
    ))
    layout <- run_qgraph(utils::modifyList(c(common_arguments, panel_arguments), overrides))$layout
  }
  `rownames<-`(layout, variables)
}

# qgraph only warns about an unknown argument; here it is an error.
run_qgraph <- function(arguments) {
  reject_unknown_arguments <- function(condition) {
    message <- conditionMessage(condition)
    if (grepl("not arguments of qgraph", message)) {
      argument_names <- sub(".*: ", "", message)
      raise_error("value", "Neither plot() nor qgraph() has the argument ", argument_names, ".")
    }
  }
  withCallingHandlers(do.call(qgraph::qgraph, arguments), warning = reject_unknown_arguments)
}

build_group_style <- function(groups, descriptions) {
  if (all(is.na(groups))) {
    return(drop_null_elements(list(color = "grey95", nodeNames = descriptions, legend.cex = 0.35)))
  }
  group_indices <- split(seq_along(groups), groups, drop = TRUE)
  legend_line_count <- 2 * length(group_indices) + length(descriptions)
  drop_null_elements(list(
    groups = group_indices,
    color = get_group_colors(length(group_indices)),
    nodeNames = descriptions,
    legend.cex = min(0.45, 10 / legend_line_count),
    GLratio = if (is.null(descriptions)) 4 else 1.8 # the graph's width over the legend's
  ))
}
