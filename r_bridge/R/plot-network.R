POINTS_PER_INCH <- 72
POINTS_PER_LINE_WIDTH <- 0.75

#' Draw networks
#'
#' Blue edges are positive, and dashed orange ones negative. `plot_fits` draws several networks with
#' one layout and one scale. The layout and the figure are those of the Python package. If Python is
#' unavailable, qgraph draws the networks with its own layout.
#'
#' @param x A fit, or the result of [neighborhoods()].
#' @param fits A list of such results for the same variables. Its names are the titles.
#' @param layout `"spring"`, `"circle"`, `"groups"`, or coordinates such as a previous plot's.
#' @param groups The grouping that colours the nodes: a label for each variable, a list of each
#'   group's variables, or `"communities"`.
#' @param labels Whether to label the nodes, or how many to label, in order of strength. By default
#'   all of up to 150 are labelled if they fit, and otherwise 20.
#' @param descriptions A string for each variable, listed in the legend.
#' @param rings `TRUE` draws each variable's predictability around it; or a fraction per variable.
#' @param size A centrality's name, or a value for each variable, which scales the node's area.
#' @param threshold Edges with a smaller absolute weight are not drawn.
#' @param maximum The weight of the widest edge: its partial correlation, or its coefficient.
#' @param isolates Whether to draw variables with no edge. By default, only if they are few.
#' @param ... Arguments of [qgraph::qgraph()], which then draws the same nodes in the same layout.
#'   Unknown arguments raise an error.
#' @param nodes Draw only these variables: their names or indices, or a logical for each variable.
#' @param radius Also draw the variables within this many edges of `nodes`. By default it is 1 for a
#'   single variable, and otherwise 0.
#' @param main The title of each network.
#' @return The layout, invisibly, with `NA` for a variable that is not drawn. It is deterministic
#'   and does not change R's random state.
#' @examples
#' layout <- plot(glassostat(swiss), groups = "communities", rings = TRUE)
#' plot_fits(list(sparse = glassostat(swiss, 0.5), dense = glassostat(swiss, 0.1)), layout = layout)
#' plot(glassostat(mtcars), nodes = "mpg", radius = 1)
#' @export
plot.glassostat <- function(x, ...) plot_fits(list(x), ...)

#' @export
plot.glassostat_neighborhoods <- plot.glassostat

#' @rdname plot.glassostat
#' @export
plot_fits <- function(fits, layout = "spring", groups = NULL, labels = NULL, descriptions = NULL,
                      rings = NULL, size = NULL, threshold = 0, maximum = NULL, isolates = NULL,
                      ..., nodes = NULL, radius = NULL, main = names(fits)) {
  variables <- get_common_variables(fits)
  titles <- rep_len(if (is.null(main)) "" else as.character(main), length(fits))
  if (isTRUE(rings)) rings <- "predictability"
  if (isFALSE(rings)) rings <- NULL
  options <- list(
    layout = read_layout(layout, variables), threshold = threshold, maximum = maximum,
    labels = labels, isolates = isolates, radius = radius
  )
  # These options name something that Python computes, or else have a value for each variable.
  computed_options <- Filter(is_string, list(rings = rings, size = size))
  if (identical(groups, "communities")) computed_options$groups <- groups
  node_options <- list(
    groups = groups, descriptions = descriptions, rings = rings, size = size, nodes = nodes
  )
  node_options[names(computed_options)] <- NULL
  node_options <- read_node_options(drop_null_elements(node_options), variables)

  needs_python <- length(c(computed_options, nodes, radius)) > 0
  if (!needs_python && !can_start_python()) {
    figure <- arrange_without_python(fits, options, node_options)
    return(invisible(draw_with_qgraph(fits, titles, figure, options, node_options, list(...))))
  }
  previous_par <- graphics::par(mar = rep(0, 4))
  on.exit(graphics::par(previous_par))
  # Only a new plot tells the size of the next figure region, and qgraph starts its own.
  if (...length() == 0) graphics::plot.new()
  figure <- call_python(
    "arrange_networks",
    fits = lapply(unname(fits), extract_state, get_plotted_classes()),
    titles = as.list(titles),
    options = c(options, computed_options),
    node_options = list2DF(node_options, nrow = length(variables)),
    figure_size = POINTS_PER_INCH * graphics::par("pin"),
    character_widths = measure_characters(c(variables, unlist(lapply(node_options, as.character))))
  )
  if (...length() == 0) {
    draw_shapes(figure$shapes)
  } else {
    draw_with_qgraph(fits, titles, figure, options, node_options, list(...))
  }
  invisible(`rownames<-`(figure$layout, variables))
}

get_plotted_classes <- function() c(NETWORK_CLASSES, "glassostat_posterior")

drop_null_elements <- function(elements) elements[!vapply(elements, is.null, logical(1))]

get_common_variables <- function(fits) {
  for (fit in fits) validate_result(fit, get_plotted_classes())
  if (length(unique(lapply(fits, `[[`, "variables"))) != 1) {
    raise_error("value", "All `fits` must have the same variables, in the same order.")
  }
  fits[[1]]$variables
}

# Returns the name of a layout, or an unlabelled matrix of coordinates.
read_layout <- function(layout, variables) {
  if (is.null(layout) || is_string(layout)) {
    return(match.arg(layout, c("spring", "circle", "groups")))
  }
  if (!identical(dim(layout), c(length(variables), 2L))) {
    raise_error(
      "value", "`layout` must be a matrix with a row for each of the ", length(variables),
      " variables and 2 columns; got ", NROW(layout), " by ", NCOL(layout), "."
    )
  }
  unname(as.matrix(layout))
}

# Converts each option to a vector with a value for each variable.
read_node_options <- function(node_options, variables) {
  readers <- list(groups = as_group_factor, nodes = as_node_mask)
  read_option <- function(values, name) {
    read_values <- if (name %in% names(readers)) readers[[name]] else align_to_variables
    read_values(values, variables, name)
  }
  Map(read_option, node_options, names(node_options))
}

as_node_mask <- function(nodes, variables, argument_name) {
  if (is.logical(nodes)) return(align_to_variables(nodes, variables, argument_name) %in% TRUE)
  known_nodes <- if (is.numeric(nodes)) seq_along(variables) else variables
  if (!all(nodes %in% known_nodes)) {
    raise_error(
      "value", "`", argument_name, "` must name variables of the fit; got ",
      toString(setdiff(nodes, known_nodes)), "."
    )
  }
  known_nodes %in% nodes
}

# Starting reticulate inside rpy2 can abort the process.
can_start_python <- function() {
  if (!is.null(bridge$call)) return(TRUE)
  if (identical(commandArgs()[1], "rpy2")) return(FALSE)
  tryCatch(
    is.function(bridge$call <- import_entry_point()),
    glassostat_setup_error = function(error) {
      message("Python is unavailable, so qgraph draws the network with its own layout.")
      FALSE
    }
  )
}

convert_font_size <- function(points) points / (graphics::par("ps") * graphics::par("cex"))

# Returns the width at font size 1 of each character in `texts`, and of the printable ASCII ones.
measure_characters <- function(texts) {
  characters <- unlist(strsplit(c(intToUtf8(32:126), enc2utf8(texts[!is.na(texts)])), ""))
  characters <- unique(characters)
  widths <- graphics::strwidth(characters, "inches", cex = convert_font_size(12))
  stats::setNames(POINTS_PER_INCH * widths / 12, characters)
}

# Draws the layers that Python arranged. Coordinates and widths are in points.
draw_shapes <- function(shapes) {
  figure_size <- POINTS_PER_INCH * graphics::par("pin")
  graphics::plot.window(c(0, figure_size[1]), c(0, figure_size[2]), xaxs = "i", yaxs = "i", asp = 1)
  draw_paths(shapes$lines, function(x, y, k) {
    line_width <- shapes$lines$width[k] / POINTS_PER_LINE_WIDTH
    graphics::lines.default(x, y, col = shapes$lines$color[k], lwd = line_width, lend = "butt")
  })
  draw_polygons(shapes$polygons)
  circles <- shapes$circles
  for (width in unique(circles$width)) {
    k <- circles$width == width
    graphics::symbols(
      circles$x[k], circles$y[k],
      circles = circles$radius[k], inches = FALSE, add = TRUE,
      bg = circles$color[k], fg = circles$outline[k], lwd = width / POINTS_PER_LINE_WIDTH
    )
  }
  draw_polygons(shapes$backgrounds)
  texts <- shapes$texts
  for (alignment in unique(texts$alignment)) {
    k <- texts$alignment == alignment
    graphics::text(
      texts$x[k], texts$y[k], texts$text[k],
      adj = c(alignment, 0.5), cex = convert_font_size(texts$size[k]), font = 1 + texts$is_bold[k],
      col = texts$color[k]
    )
  }
}

# Calls `draw_path` with the coordinates and the index of each path of a layer.
draw_paths <- function(layer, draw_path) {
  offsets <- cumsum(c(0, layer$count))
  for (k in seq_along(layer$count)) {
    rows <- offsets[k] + seq_len(layer$count[k])
    draw_path(layer$vertices[rows, 1], layer$vertices[rows, 2], k)
  }
}

draw_polygons <- function(layer) {
  draw_paths(layer, function(x, y, k) graphics::polygon(x, y, col = layer$color[k], border = NA))
}

#' @export
plot.glassostat_comparison <- function(x, what = c("networks", "edges"), ...) {
  if (match.arg(what) == "networks") plot_fits(x$fits, ...) else plot_group_edges(x, ...)
}
