# Colours from the Okabe-Ito palette, which colour-blind readers can distinguish.
POSITIVE_COLOR <- "#0072B2"
NEGATIVE_COLOR <- "#D55E00"
SERIES_COLORS <- c("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")

# The same palette, lightened as a background for black text.
GROUP_COLORS <- c("#ECB740", "#80C7EE", "#40B696", "#F4EB71", "#D99ABD", "#4095C5", "#E08640")

# The lower limit of a plot's scale, which must be positive even for an empty graph.
MIN_PLOT_SCALE <- 1e-9

# A larger heatmap is drawn as a raster image, which is faster than a rectangle per cell.
MAX_VECTOR_HEATMAP_SIZE <- 150

# The CS coefficient is the largest dropped fraction whose correlation stays above this value.
CS_CORRELATION_THRESHOLD <- 0.7

get_sign_colors <- function(values) ifelse(values < 0, NEGATIVE_COLOR, POSITIVE_COLOR)

# With more groups than the palette has colours, hues are evenly spaced and luminance alternates.
get_group_colors <- function(group_count) {
  if (group_count <= length(GROUP_COLORS)) return(GROUP_COLORS[seq_len(group_count)])
  hues <- 360 * seq_len(group_count) / group_count
  grDevices::hcl(h = hues, c = 60, l = rep_len(c(85, 68), group_count))
}

# R's filled symbols start at pch = 15.
get_series_symbols <- function(series_indices) 14 + series_indices

format_percent <- function(fractions) sprintf("%.0f%%", 100 * fractions)

format_display_names <- function(identifiers) chartr("_", " ", identifiers)

format_weight_label <- function(edges) {
  labels <- c(
    partial_correlation = "Partial correlation", coefficient = "Coefficient",
    standardized = "Standardised coefficient"
  )
  labels[[get_weight_name(edges)]]
}

# The margin, in lines of text, that axis labels need.
compute_label_margin <- function(labels) 1.5 + 0.35 * max(nchar(labels), 0)

draw_top_legend <- function(labels, ...) {
  graphics::legend(
    "bottom", legend = labels, ...,
    inset = 1, xpd = TRUE, horiz = TRUE, bty = "n", cex = 0.75
  )
}

# Returns the first `top` rows, or all if it is NULL. Their attribute `note` counts the others.
select_top_rows <- function(table, top, noun = "pairs") {
  if (is.null(top) || top >= nrow(table)) return(table)
  note <- sprintf("Not drawn: %d of %d %s", nrow(table) - as.integer(top), nrow(table), noun)
  is_edge <- table[["selected"]]
  omitted_count <- sum(is_edge[-seq_len(top)])
  if (omitted_count > 0) {
    note <- sprintf("%s, with %d of the graph's %d edges", note, omitted_count, sum(is_edge))
  }
  structure(utils::head(table, top), note = note)
}

# Draws a row per label, with a point for each series. `values`, and any interval limits `lower` and
# `upper`, have the shape (n_labels, n_series). `right_labels` annotate the rows on the right axis.
draw_dot_chart <- function(row_labels, values, xlab, lower = NULL, upper = NULL,
                           right_labels = NULL, right_title = "", legend_labels = colnames(values),
                           col = NULL, pch = NULL, note = NULL, ...) {
  series_indices <- base::col(values)
  if (is.null(col)) col <- SERIES_COLORS[series_indices]
  if (is.null(pch)) pch <- get_series_symbols(series_indices)
  previous_par <- graphics::par(mar = c(4 + length(note), compute_label_margin(row_labels), 2, 4))
  on.exit(graphics::par(previous_par))

  row_positions <- rev(seq_along(row_labels))
  series_offsets <- 0.5 * ((series_indices - 0.5) / ncol(values) - 0.5)
  y <- row_positions[row(values)] - series_offsets
  plot(
    c(values), y,
    xlim = range(0, values, lower, upper, finite = TRUE), ylim = c(0.5, length(row_labels) + 0.5),
    xlab = xlab, ylab = "", yaxt = "n", col = col, pch = pch, cex = 0.8,
    panel.first = graphics::abline(v = 0, h = row_positions, col = "grey90"),
    ...
  )
  if (length(lower) > 0) graphics::segments(lower, y, upper, y, col = col)

  draw_row_axis <- function(side, labels) {
    # axis() would silently omit labels that overlap, so they shrink with the rows.
    row_height <- graphics::par("pin")[2] / length(labels) / graphics::par("csi")
    graphics::axis(
      side,
      at = row_positions, labels = labels, las = 1, tick = FALSE,
      cex.axis = min(0.7, row_height), gap.axis = -1
    )
  }
  draw_row_axis(side = 2, row_labels)
  if (length(right_labels) > 0) draw_row_axis(side = 4, right_labels)
  graphics::mtext(right_title, side = 4, line = 2.8)
  if (length(note) > 0) {
    graphics::mtext(note, side = 1, line = 4, adj = 1, cex = 0.7, col = "grey40")
  }
  if (length(legend_labels) > 0) {
    legend_indices <- seq_along(legend_labels)
    draw_top_legend(
      legend_labels,
      col = SERIES_COLORS[legend_indices], pch = get_series_symbols(legend_indices)
    )
  }
}

# Draws each pair's weight, as a filled circle if the pair is an edge of the graph.
draw_edge_intervals <- function(edges, lower, upper, xlab, ...) {
  draw_dot_chart(
    row_labels = format_pair_names(edges),
    values = cbind(get_edge_weights(edges)),
    xlab = xlab,
    lower = lower,
    upper = upper,
    col = get_sign_colors(get_edge_weights(edges)),
    pch = ifelse(edges$selected, 19, 1),
    note = attr(edges, "note"),
    panel.last = draw_top_legend(c("In the graph", "Not in it"), pch = c(19, 1)),
    ...
  )
}

#' @export
plot.glassostat_bootstrap <- function(x, top = 30, ...) {
  edges <- select_top_rows(x$edges, top)
  draw_edge_intervals(
    edges,
    lower = edges$spread_lower,
    upper = edges$spread_upper,
    xlab = paste0(format_weight_label(edges), ", with the middle 95% of resamples"),
    right_labels = format_percent(edges$inclusion),
    right_title = "Resamples with the edge",
    ...
  )
  invisible(x)
}

#' @export
plot.glassostat_inference <- function(x, top = 30, ...) {
  edges <- select_top_rows(x[order(-abs(x$partial_correlation)), ], top)
  draw_edge_intervals(
    edges,
    lower = edges$partial_lower,
    upper = edges$partial_upper,
    xlab = "Partial correlation, with its confidence interval",
    ...
  )
  invisible(x)
}

plot_group_edges <- function(comparison, top = 20, ...) {
  edges <- select_top_rows(comparison$edges, top)
  draw_dot_chart(
    note = attr(edges, "note"),
    row_labels = format_pair_names(edges),
    values = get_group_columns(edges, length(comparison$fits)),
    xlab = "Partial correlation",
    right_labels = sprintf("%.3f", edges$adjusted_pvalue),
    right_title = "Adjusted p-value",
    legend_labels = names(comparison$fits),
    ...
  )
  invisible(comparison)
}

# Returns the named columns of centralities(). `communities` defaults to the detected ones.
select_centralities <- function(fit, centrality_names, communities) {
  if (inherits(fit, "glassostat_posterior")) {
    return(as.data.frame(build_centrality_matrices(fit, centrality_names, communities)$estimate))
  }
  if (is.null(communities)) communities <- communities(fit)
  table <- centralities(fit, communities)
  validate_centrality_names(centrality_names, names(table))
  table[centrality_names]
}

validate_centrality_names <- function(centrality_names, valid_names) {
  unknown_names <- setdiff(centrality_names, valid_names)
  if (length(unknown_names) > 0) {
    raise_error(
      "value", "A centrality must be one of ", toString(valid_names), "; got ",
      toString(unknown_names), "."
    )
  }
}

# Returns `estimate`, `spread_lower` and `spread_upper`, each of shape (p, n_centralities).
build_centrality_matrices <- function(result, centrality_names, communities) {
  table <- centralities(result, which = centrality_names, communities = communities)
  names(table) <- sub("^(lower|upper)$", "spread_\\1", names(table))
  validate_centrality_names(centrality_names, unique(table$centrality))
  cell_factors <- list(
    factor(table$variable, levels = unique(table$variable)),
    factor(table$centrality, levels = centrality_names)
  )
  pivot_column <- function(column) tapply(column, cell_factors, identity)
  lapply(table[c("estimate", "spread_lower", "spread_upper")], pivot_column)
}

#' Draw centralities, or the matrix of edge weights
#'
#' @param x A fit, or the result of [neighborhoods()]; for `plot_centrality`, also its
#'   [bootstrap_network()], which adds the central 95% range of the resamples, or its
#'   [sample_posterior()], which adds credible intervals.
#' @param which The names of the centralities. If their units differ, each is drawn as a fraction of
#'   its largest absolute value.
#' @param communities For bridge centralities, as in [centralities()].
#' @param top The number of variables to draw, the highest by the first centrality; `NULL` for all.
#' @param groups As for [plot.glassostat()]. They order the matrix.
#' @param ... Passed to the plotting function.
#' @return The values drawn, as a matrix, invisibly.
#' @examples
#' fit <- glassostat(swiss)
#' plot_centrality(fit, c("strength", "bridge_strength"))
#' plot_matrix(fit, groups = "communities")
#' @export
plot_centrality <- function(x, which = c("strength", "expected_influence"), communities = NULL,
                            top = 40, ...) {
  is_bootstrap <- inherits(x, "glassostat_bootstrap")
  is_posterior <- inherits(x, "glassostat_posterior")
  if (is_bootstrap || is_posterior) {
    matrices <- build_centrality_matrices(x, which, communities)
  } else {
    matrices <- list(estimate = as.matrix(select_centralities(x, which, communities)))
  }
  has_common_unit <- length(which) == 1 || all(grepl("strength|influence", which))
  # The lower limit avoids 0 / 0 for a centrality that is zero everywhere.
  column_scales <- if (has_common_unit) 1 else pmax(apply(abs(matrices$estimate), 2, max), 1e-300)
  top_rows <- select_top_rows(data.frame(index = order(-matrices$estimate[, 1])), top, "variables")
  matrices <- lapply(matrices, function(values) {
    t(t(values[top_rows$index, , drop = FALSE]) / column_scales)
  })

  xlab <- paste0(
    "Centrality",
    if (!has_common_unit) " as a fraction of the largest",
    if (is_bootstrap) ", with the middle 95% of resamples",
    if (is_posterior) ", with 95% credible intervals"
  )
  draw_dot_chart(
    row_labels = rownames(matrices$estimate),
    values = matrices$estimate,
    xlab = xlab,
    lower = matrices$spread_lower,
    upper = matrices$spread_upper,
    legend_labels = format_display_names(which),
    note = attr(top_rows, "note"),
    ...
  )
  invisible(matrices$estimate)
}

# Draws the symmetric matrix `values` with its first row at the top. `block_sizes` are the sizes of
# consecutive diagonal blocks to outline.
draw_heatmap <- function(values, colors, limits, legend_labels, legend_colors, legend_title,
                         block_sizes = NULL, ...) {
  labels <- rownames(values)
  label_margin <- compute_label_margin(labels)
  previous_par <- graphics::par(mar = c(label_margin, label_margin, 3, 1), pty = "s")
  on.exit(graphics::par(previous_par))

  cell_boundaries <- 0:nrow(values) + 0.5
  graphics::image(
    cell_boundaries, cell_boundaries, values,
    zlim = limits, col = colors, ylim = rev(range(cell_boundaries)), axes = FALSE, ann = FALSE,
    ...
  )
  for (side in 1:2) {
    graphics::axis(side, seq_along(labels), labels, las = 2, cex.axis = 0.6, gap.axis = -0.2)
  }
  graphics::box()
  if (length(block_sizes) > 0) {
    block_ends <- cumsum(block_sizes) + 0.5
    block_starts <- block_ends - block_sizes
    graphics::rect(block_starts, block_starts, block_ends, block_ends, border = "grey30")
  }
  draw_top_legend(legend_labels, fill = legend_colors, title = legend_title)
}

# Returns a factor with each variable's group, or NULL. A community of one variable becomes NA.
resolve_plot_groups <- function(groups, fit) {
  if (!identical(groups, "communities")) return(as_group_factor(groups, fit$variables, "groups"))
  community_codes <- communities(fit)
  non_singleton_codes <- which(tabulate(community_codes) > 1)
  community_labels <- paste("Community", non_singleton_codes, recycle0 = TRUE)
  factor(community_codes, levels = non_singleton_codes, labels = community_labels)
}

#' @rdname plot_centrality
#' @export
plot_matrix <- function(x, groups = NULL, ...) {
  groups <- resolve_plot_groups(groups, x)
  variable_order <- if (is.null(groups)) seq_along(x$variables) else order(groups)
  values <- as.matrix(x)[variable_order, variable_order, drop = FALSE]
  limit <- max(abs(values), MIN_PLOT_SCALE)
  colors <- grDevices::colorRampPalette(c(NEGATIVE_COLOR, "white", POSITIVE_COLOR))(201)
  draw_heatmap(
    values,
    colors = colors,
    limits = c(-limit, limit),
    legend_labels = signif(limit * seq(-1, 1, length.out = 5), 2),
    legend_colors = colors[seq(1, length(colors), length.out = 5)],
    legend_title = format_weight_label(x$edges),
    block_sizes = tabulate(as.integer(groups)),
    useRaster = nrow(values) > MAX_VECTOR_HEATMAP_SIZE,
    ...
  )
  invisible(values)
}

#' @export
plot.glassostat_differences <- function(x, ...) {
  is_significant <- build_symmetric_matrix(
    labels = unique(c(x$first[1], x$second)), first_labels = x$first, second_labels = x$second,
    values = x$significant, fill = NA
  )
  colors <- c("grey89", "grey17")
  draw_heatmap(
    is_significant,
    colors = colors,
    limits = 0:1,
    legend_labels = c("Not shown to differ", "Differ"),
    legend_colors = colors,
    legend_title = paste(
      if (isTRUE(attr(x, "is_posterior"))) "Posterior" else "Bootstrapped",
      "differences in", format_display_names(attr(x, "what"))
    ),
    ...
  )
  invisible(is_significant)
}

#' @export
plot.glassostat_path <- function(x, ...) {
  pair_codes <- factor(format_pair_names(x$edges))
  penalty_indices <- match(x$edges$penalty, x$penalties)
  # Shape (n_penalties, n_pairs). A path with no edges gets one curve at zero.
  curves <- matrix(0, length(x$penalties), max(nlevels(pair_codes), 1))
  curves[cbind(penalty_indices, pair_codes)] <- x$edges$partial_correlation
  graphics::matplot(
    x$penalties, curves,
    type = "l", lty = 1, log = if (min(x$penalties) > 0) "x" else "",
    col = grDevices::adjustcolor(get_sign_colors(colSums(curves)), alpha.f = 0.6),
    xlab = "Penalty", ylab = "Partial correlation",
    ...
  )
  draw_top_legend(
    c("A positive edge", "A negative edge"),
    col = c(POSITIVE_COLOR, NEGATIVE_COLOR), lty = 1
  )
  invisible(x)
}

#' @export
plot.glassostat_case_dropping <- function(x, ...) {
  statistic_names <- setdiff(names(x$table), "dropped")
  fifth_percentiles <- stats::aggregate(
    x$table[statistic_names],
    by = x$table["dropped"], FUN = stats::quantile, probs = 0.05
  )
  symbols <- c(15:19, 3, 4)
  graphics::matplot(
    fifth_percentiles$dropped, fifth_percentiles[statistic_names],
    type = "b", lty = 1, pch = symbols, col = SERIES_COLORS,
    xlab = "Fraction dropped", ylab = "Correlation with the full sample (5th percentile)",
    ...
  )
  graphics::abline(h = CS_CORRELATION_THRESHOLD, lty = 3)
  graphics::legend(
    "bottomleft", legend = format_display_names(statistic_names),
    col = SERIES_COLORS, pch = symbols, bty = "n", cex = 0.8
  )
  invisible(x)
}
