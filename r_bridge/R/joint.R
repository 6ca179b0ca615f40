#' Fit several groups' networks jointly
#'
#' By default, one search decides for each pair whether its edge is absent, common to the groups, or
#' different. With a numeric `penalty`, it solves the convex joint graphical lasso, in which each
#' group's likelihood is weighted by its size divided by the mean group size.
#'
#' With `"cv"`, each group's covariance is first shrunk towards the groups' mean, and ten-fold
#' cross-validation chooses that shrinkage and both penalties. That fit predicts best.
#'
#' By default, `differs` is a test of equal partial correlations, at the rule's false discovery
#' rate. For the convex program it only describes the estimates.
#'
#' @inheritParams compare_groups
#' @inheritParams glassostat
#' @param penalty [Auto()], [CV()], the name of one of those, or a number.
#' @param similarity The weight of the coupling penalty. It goes with a numeric `penalty`. With
#'   [CV()], it is fixed if it is given.
#' @param coupling The penalty on each entry: its Euclidean norm across the groups (`"group"`), or
#'   its differences between all groups (`"fused"`) or consecutive ones (`"chain"`).
#' @return A report with `print` and `plot` methods. It has each group's fit in `fits`, the table
#'   `edges` with a column for each group and `differs`, `objective`, `duality_gap`, and after
#'   [CV()] the table `selection`, whose first row was chosen. It can be passed to [verify()],
#'   [bootstrap_network()], [mean_score()], [common_network()] and [save_fit()].
#' @examples
#' joint <- glassostat_joint(iris, by = "Species")
#' joint
#' plot(glassostat_joint(iris, "Species", 0.1, similarity = 0.05, coupling = "fused"))
#' @export
glassostat_joint <- function(x, by = NULL, penalty = "auto", similarity = NULL, coupling = "group",
                             ..., solver = "cd", tol = 1e-8, max_iter = 5000) {
  stacked <- stack_groups(
    x, by,
    argument_expressions = c(substitute(x), substitute(by)), options = list(...)
  )
  inputs <- build_model_inputs(x = stacked$x, ..., row_arguments = list(by = stacked$by))
  if (is_string(penalty) && tolower(penalty) == "cv") penalty <- CV(folds = 10)
  fit <- call_python(
    "joint_fit",
    inputs = inputs, penalty = penalty, similarity = similarity, coupling = coupling,
    solver = solver, tol = tol, max_iter = max_iter
  )
  structure(attach_group_prototypes(fit, inputs), terms = attr(inputs, "terms"))
}

#' The network that the groups of a joint fit have in common
#'
#' Fits the default rule to all rows, after removing each group's means and scales. With ten or more
#' groups, those are the independent units. The graph, its intervals and its bootstrap are then
#' about the population from which the groups, such as subjects, were drawn.
#'
#' @param fit A result of [glassostat_joint()].
#' @return A fit, as from [glassostat()].
#' @examples
#' common_network(glassostat_joint(iris, by = "Species"))
#' @export
common_network <- function(fit) {
  call_python("common", fit = extract_state(fit, "glassostat_joint"))
}

# Runs a scoring command on `new_rows`, whose groups are `by`: a column name, or a label per row.
score_joint_fit <- function(command, fit, new_rows, covariates, by) {
  if (is.null(new_rows) || is.null(by)) {
    raise_error("value", "Scoring a joint fit requires `new_rows`, and their groups as `by`.")
  }
  by <- resolve_row_arguments(list(by = by), new_rows)$by
  first_fit <- structure(fit$fits[[1]], terms = attr(fit, "terms"))
  arguments <- list(command = command, fit = extract_state(fit, "glassostat_joint"), by = by)
  do.call(call_python, c(arguments, build_new_data_arguments(first_fit, new_rows, covariates)))
}

# `unsupported_options` is a named list of the other arguments of bootstrap_network().
bootstrap_several_networks <- function(fit, n_resamples, seed, n_jobs, unsupported_options) {
  kind <- if (inherits(fit, "glassostat_joint")) "joint" else "temporal"
  option_names <- names(unsupported_options)[lengths(unsupported_options) > 0]
  if (length(option_names) > 0) {
    raise_error(
      "value", "The bootstrap of a ", kind, " fit accepts only `n_resamples`, `seed` and ",
      "`n_jobs`; got `", option_names[1], "`."
    )
  }
  call_python(
    paste0(kind, "_bootstrap"),
    fit = extract_state(fit, paste0("glassostat_", kind)), n_resamples = n_resamples,
    seed = resolve_seed(seed), n_jobs = as_optional_integer(n_jobs)
  )
}

#' @export
plot.glassostat_joint <- function(x, ...) plot_fits(x$fits, ...)

#' @export
plot.glassostat_joint_bootstrap <- function(x, top = 20, ...) {
  edges <- select_top_rows(x$edges, top)
  draw_dot_chart(
    note = attr(edges, "note"),
    row_labels = format_pair_names(edges),
    values = get_group_columns(edges, length(x$groups)),
    xlab = "Fraction of resamples with the edge",
    right_labels = format_percent(edges$differs),
    right_title = "Resamples in which it differs",
    legend_labels = names(x$groups),
    ...
  )
  invisible(x)
}

# The matrix of the per-group columns of `edges`, which follow `source` and `target`.
get_group_columns <- function(edges, group_count) as.matrix(edges[2 + seq_len(group_count)])

# Stacks the tidy() tables of `group_results`, with `group` and the `differs` of `joint_edges`.
tidy_groups <- function(group_results, joint_edges) {
  tidy_group <- function(result, group_label) {
    table <- tidy(result)
    table$differs <- joint_edges$differs[match(table$term, format_pair_names(joint_edges))]
    cbind(group = rep(group_label, nrow(table)), table)
  }
  tables <- Map(tidy_group, group_results, names(group_results))
  do.call(rbind, unname(tables))
}

#' @export
tidy.glassostat_joint <- function(x, ...) tidy_groups(x$fits, x$edges)

#' @export
tidy.glassostat_joint_bootstrap <- function(x, ...) tidy_groups(x$groups, x$edges)

#' @export
as.data.frame.glassostat_joint <- function(x, ...) as.data.frame(x$edges, ...)
