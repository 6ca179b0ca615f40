TIME_ARGUMENT_NAMES <- c("subject", "day", "time")

#' Temporal, contemporaneous and between-subject networks
#'
#' `glassostat_temporal` fits a sparse vector autoregression to one series, or to many subjects'
#' series. No lag crosses from one subject or day to the next, or over a missed prompt.
#' `compare_temporal` tests whether two groups of subjects differ in their lagged effects or their
#' contemporaneous partial correlations.
#'
#' @param x A data frame or matrix with a row for each subject and time, or a formula.
#' @param subject,day,time Each is a column's name, or a value for each row. `time` is a prompt's
#'   number, a date or a clock time. Without it the rows must be in time order, with an empty row
#'   for a missed prompt.
#' @param lags The number of earlier rows that predict a row.
#' @param penalty As for [glassostat()], for both undirected networks. The `fdr` of [Auto()] also
#'   applies to the lagged effects.
#' @param effects `"auto"` selects the lagged effects, and `"all"` keeps them all. A data frame with
#'   the columns `source`, `target` and optionally `lag` lists those to fit.
#' @param interval The time between two prompts; for dates, a `difftime` or text such as `"90min"`.
#'   By default it is the spacing of regular times, or else the median
#'   of the gaps without a missed prompt.
#' @param trend Whether to remove each subject's linear trends. By default this is tested.
#' @param data,columns,covariates,penalty_weights As for [glassostat()].
#' @param method `"pearson"`, or `"nonparanormal"` to model each column's normal scores.
#' @param missing `"auto"` uses every observed value. `"drop"` treats an incomplete row as a missed
#'   prompt, and `"raise"` refuses it.
#' @param by A column's name, or a label for each row, that is constant within each subject.
#' @param ... The model's options, as for `glassostat_temporal`.
#' @return `glassostat_temporal`: a report with `temporal`, a directed network whose `edges` go from
#'   an earlier `source` to a `target`; `contemporaneous` and `between`, which are fits; and
#'   `trend`. `between` is `NULL` with fewer than five subjects. The report has `plot`, `tidy` and
#'   [predict][predict.glassostat_temporal] methods, and can be passed to [inference()],
#'   [subject_networks()], [bootstrap_network()] and [save_fit()].
#'
#'   `compare_temporal`: a report with `pvalue`, each group's `fits`, and `edges`, in which the rows
#'   at `lag` 0 are contemporaneous.
#' @examples
#' fit <- glassostat_temporal(diff(log(EuStockMarkets)))
#' fit$temporal$edges
#' plot(fit)
#' centralities(fit$temporal)
#' @export
glassostat_temporal <- function(x, subject = NULL, day = NULL, time = NULL, lags = 1,
                                penalty = "auto", effects = "auto", interval = NULL, trend = "auto",
                                data = NULL, columns = NULL, covariates = NULL, method = "pearson",
                                missing = "auto", penalty_weights = NULL) {
  inputs <- build_temporal_inputs(
    x, list(subject = subject, day = day, time = time),
    lags = lags, interval = interval, trend = trend, data = data, columns = columns,
    covariates = covariates, method = method, missing = missing, penalty_weights = penalty_weights
  )
  if (is.data.frame(effects)) effects <- as_plain_table(effects)
  fit <- call_python("temporal_fit", inputs = inputs, penalty = penalty, effects = effects)
  structure(fit, terms = attr(inputs, "terms"), prototypes = attr(inputs, "prototypes"))
}

#' @rdname glassostat_temporal
#' @export
compare_temporal <- function(x, by, subject, day = NULL, time = NULL, ...) {
  inputs <- build_temporal_inputs(x, list(subject = subject, day = day, time = time, by = by), ...)
  call_python("compare_temporal", inputs = inputs)
}

# A row argument that names a column keeps that name, so that new rows need only have the column.
build_temporal_inputs <- function(x, row_arguments, lags = NULL, interval = NULL, trend = NULL,
                                  data = NULL, columns = NULL, covariates = NULL, method = NULL,
                                  missing = NULL, penalty_weights = NULL) {
  inputs <- build_model_inputs(
    x = x, data = data, columns = columns, covariates = covariates, method = method,
    missing = missing, penalty_weights = penalty_weights, row_arguments = row_arguments
  )
  inputs[c("standardize", "penalize_diagonal")] <- NULL
  table <- if (inherits(x, "formula")) data else x
  inputs$data <- as.data.frame(inputs$data, optional = TRUE)
  for (name in intersect(TIME_ARGUMENT_NAMES, names(drop_null_elements(row_arguments)))) {
    column_name <- row_arguments[[name]]
    values <- if (is_string(column_name)) table[, column_name, drop = TRUE] else column_name
    values <- convert_times(values)
    if (is_string(column_name) && !column_name %in% names(inputs$data)) {
      inputs$data[[column_name]] <- values
      values <- column_name
    }
    inputs[[name]] <- values
  }
  if (inherits(interval, "difftime")) interval <- paste0(as.double(interval, units = "secs"), "s")
  inputs[c("lags", "interval", "trend")] <- list(lags, interval, trend)
  inputs
}

# A difftime, such as a clock time, becomes a time on one date, whatever its units.
convert_times <- function(values) {
  if (inherits(values, "difftime")) return(.POSIXct(as.double(values, units = "secs"), "UTC"))
  as_group_labels(as_plain_column(unname(values)))
}

call_on_temporal_fit <- function(command, fit, ...) {
  call_python(command, fit = extract_state(fit, "glassostat_temporal"), ...)
}

#' Each subject's networks
#'
#' They are shrunk towards the group's, the more so for a short series, and are not sparse.
#'
#' @param fit The result of [glassostat_temporal()].
#' @param subjects The labels of some subjects; by default all.
#' @return A list by subject. Each has the networks `temporal` and `contemporaneous`, its `mean`,
#'   and the `covariance` of its innovations.
#' @examples
#' fit <- glassostat_temporal(ChickWeight[c("weight", "Chick")], subject = "Chick")
#' subject_networks(fit, "1")[["1"]]$temporal$edges
#' @export
subject_networks <- function(fit, subjects = NULL) {
  labels <- if (!is.null(subjects)) as.list(as.character(as_group_labels(subjects)))
  call_on_temporal_fit("subject_networks", fit, subjects = labels)
}

#' Predict and forecast from a temporal fit
#'
#' `predict` predicts each row from the rows before it. `forecast` continues from each subject's
#' last row. A fitted subject has its own levels and coefficients. A new one has the group's
#' coefficients, and the mean of its earlier rows.
#'
#' @param object The result of [glassostat_temporal()].
#' @param newdata A table like the fitted one, which is the default.
#' @param steps The number of prompts to forecast.
#' @param level The level of the prediction intervals.
#' @param subject,day,time Values for the rows of `newdata`. By default they are the columns that
#'   the fit named.
#' @param ... Unused.
#' @return A data frame. `predict`: the fit's columns. `forecast`: a row for any `subject`, `step`
#'   and `variable`, with `forecast`, `lower` and `upper`.
#' @examples
#' fit <- glassostat_temporal(diff(log(EuStockMarkets)))
#' head(predict(fit))
#' forecast(fit, steps = 2)
#' @export
predict.glassostat_temporal <- function(object, newdata = NULL, subject = NULL, day = NULL,
                                        time = NULL, ...) {
  call_on_history("temporal_predict", object, newdata, list(subject, day, time))
}

#' @importFrom generics forecast
#' @export
generics::forecast

#' @rdname predict.glassostat_temporal
#' @export
forecast.glassostat_temporal <- function(object, steps = 1, newdata = NULL, level = 0.95,
                                         subject = NULL, day = NULL, time = NULL, ...) {
  call_on_history(
    "temporal_forecast", object, newdata, list(subject, day, time),
    steps = steps, level = level
  )
}

# `time_arguments` has the caller's value, or NULL, for each of TIME_ARGUMENT_NAMES.
call_on_history <- function(command, fit, newdata, time_arguments, ...) {
  get_values <- function(values, name) {
    if (is.null(values)) values <- fit$time_columns[[name]]
    if (is_string(values)) {
      values <- if (values %in% colnames(newdata)) newdata[, values, drop = TRUE]
    }
    if (!is.null(values)) list2DF(list(values = convert_times(values)))
  }
  arguments <- build_new_data_arguments(fit, newdata, covariates = NULL)
  if (is.data.frame(arguments$covariates)) {
    arguments$new_rows <- cbind(arguments$new_rows, arguments$covariates)
  }
  arguments$covariates <- NULL
  time_values <- stats::setNames(
    Map(get_values, time_arguments, TIME_ARGUMENT_NAMES), TIME_ARGUMENT_NAMES
  )
  do.call(call_on_temporal_fit, c(list(command, fit, ...), arguments, time_values))
}

list_temporal_networks <- function(fit) {
  drop_null_elements(unclass(fit)[c("temporal", "contemporaneous", "between")])
}

#' @export
plot.glassostat_temporal <- function(x, ...) {
  networks <- list_temporal_networks(x)
  plot_fits(stats::setNames(networks, tools::toTitleCase(names(networks))), ...)
}

#' @export
tidy.glassostat_temporal <- function(x, ...) {
  tidy_network <- function(network, name) {
    edges <- network$edges
    is_lagged <- name == "temporal"
    data.frame(
      network = rep(name, nrow(edges)), edges[c("source", "target")],
      lag = if (is_lagged) edges$lag else rep(0L, nrow(edges)),
      term = format_pair_names(edges),
      estimate = if (is_lagged) edges$coefficient else edges$partial_correlation
    )
  }
  networks <- list_temporal_networks(x)
  do.call(rbind, unname(Map(tidy_network, networks, names(networks))))
}

#' @export
plot.glassostat_temporal_bootstrap <- function(x, ...) plot(x$temporal, ...)

#' @export
tidy.glassostat_temporal_bootstrap <- function(x, ...) tidy(x$temporal)

#' @export
plot.glassostat_temporal_comparison <- function(x, ...) {
  plot_fits(lapply(x$fits, `[[`, "temporal"), ...)
}

#' @export
tidy.glassostat_temporal_comparison <- function(x, ...) {
  add_broom_columns(x$edges, estimate = "difference", p.value = "pvalue", adj.p.value = "qvalue")
}

#' @export
plot.glassostat_network <- function(x, ...) plot_fits(list(x), ...)

#' @export
tidy.glassostat_network <- function(x, ...) {
  estimate <- if (is_directed(x$edges)) "coefficient" else get_weight_name(x$edges)
  add_broom_columns(x$edges, estimate = estimate)
}

#' @export
as.data.frame.glassostat_network <- function(x, ...) as.data.frame(x$edges, ...)

#' @export
as.matrix.glassostat_network <- function(x, ...) as.matrix.glassostat(x)

#' @export
as.igraph.glassostat_network <- function(x, ...) as.igraph.glassostat(x, ...)
