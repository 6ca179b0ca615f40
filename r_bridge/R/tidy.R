#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @importFrom generics augment
#' @export
generics::augment

# Appends `term` to a table of pairs, and a copy of a column for each `broom_name = "column"`.
add_broom_columns <- function(pairs, ...) {
  pairs <- as.data.frame(pairs)
  source_columns <- c(...)
  broom_columns <- stats::setNames(pairs[source_columns], names(source_columns))
  cbind(pairs, term = format_pair_names(pairs), broom_columns)
}

# Returns a data frame with one row.
extract_scalar_fields <- function(result) {
  fields <- unclass(result)[setdiff(names(result), c("format_version", "analysis"))]
  is_scalar <- function(field) is.atomic(field) && length(field) == 1
  data.frame(Filter(is_scalar, fields))
}

prefix_column_names <- function(table, prefix) stats::setNames(table, paste0(prefix, names(table)))

#' Tidy a fit, or any other result
#'
#' Every result has `tidy` and `glance`. Tables of pairs keep their columns, and add broom's:
#' `term`, `estimate` and, where they exist, `conf.low`, `conf.high`, `p.value` and `adj.p.value`.
#'
#' @param x A fit, or another result of this package.
#' @param conf.int,conf.level Whether to return the edges' rows of [inference()], which needs
#'   Python, and their level. The estimates are then those on which the intervals are centred.
#' @param newdata A table with the fit's columns. By default, the fitted rows.
#' @param ... Unused.
#' @return A data frame. `tidy`: a row per edge. `glance`: one row. `augment`: the rows, with each
#'   variable's [fitted()] value and residual.
#' @examples
#' fit <- glassostat(swiss)
#' tidy(fit, conf.int = TRUE)
#' glance(fit)
#' head(augment(fit))
#' @export
tidy.glassostat <- function(x, conf.int = FALSE, conf.level = 0.95, ...) { # nolint: broom's names
  if (!conf.int) return(add_broom_columns(x$edges, estimate = "partial_correlation"))
  pairs <- tidy(inference(x, conf.level))
  data.frame(pairs[match(format_pair_names(x$edges), pairs$term), ], row.names = NULL)
}

#' @rdname tidy.glassostat
#' @export
glance.glassostat <- function(x, ...) {
  data.frame(
    n_variables = length(x$variables),
    n_edges = nrow(x$edges),
    nobs = replace_null_with_na(x$nobs),
    penalty = x$penalty,
    logLik = replace_null_with_na(x$llf),
    AIC = replace_null_with_na(x$aic),
    BIC = replace_null_with_na(x$bic),
    duality_gap = x$duality_gap,
    converged = x$converged
  )
}

#' @rdname tidy.glassostat
#' @export
augment.glassostat <- function(x, newdata = NULL, ...) {
  fitted <- stats::fitted(x, newdata)
  residuals <- stats::residuals(x, newdata)
  observed <- if (is.null(newdata)) fitted + residuals else newdata
  cbind(
    observed,
    prefix_column_names(fitted, ".fitted_"),
    prefix_column_names(residuals, ".resid_")
  )
}

#' @export
tidy.glassostat_inference <- function(x, ...) {
  add_broom_columns(
    x,
    estimate = "partial_correlation", conf.low = "partial_lower", conf.high = "partial_upper",
    p.value = "pvalue", adj.p.value = "qvalue"
  )
}

#' @export
glance.glassostat_inference <- function(x, ...) {
  data.frame(n_pairs = nrow(x), n_selected = sum(x$selected), n_discoveries = sum(x$qvalue < 0.05))
}

#' @export
tidy.glassostat_path <- function(x, ...) {
  add_broom_columns(x$edges, estimate = "partial_correlation")
}

#' @export
glance.glassostat_path <- function(x, ...) {
  data.frame(
    n_penalties = length(x$penalties), max_penalty = max(x$penalties),
    min_penalty = min(x$penalties), converged = all(x$table$converged)
  )
}

#' @export
tidy.glassostat_neighborhoods <- function(x, ...) {
  add_broom_columns(x$edges, estimate = "coefficient")
}

#' @export
tidy.glassostat_bootstrap <- function(x, ...) {
  add_broom_columns(x$edges, estimate = get_weight_name(x$edges), std.error = "std")
}

#' @export
tidy.glassostat_case_dropping <- function(x, ...) {
  data.frame(term = names(x$cs_coefficient), estimate = unname(x$cs_coefficient))
}

#' @export
tidy.glassostat_comparison <- function(x, ...) {
  add_broom_columns(
    x$edges,
    estimate = "difference", p.value = "pvalue", adj.p.value = "adjusted_pvalue"
  )
}

#' @export
glance.glassostat_comparison <- function(x, ...) cbind(extract_scalar_fields(x), p.value = x$pvalue)

#' @export
tidy.glassostat_differences <- function(x, ...) {
  cbind(as.data.frame(x), term = paste(x$first, x$second, sep = " vs "), estimate = x$difference)
}

#' @export
glance.glassostat_differences <- function(x, ...) {
  data.frame(n_comparisons = nrow(x), n_significant = sum(x$significant))
}

#' @export
tidy.glassostat_record <- function(x, ...) {
  estimates <- unlist(Filter(is.numeric, extract_scalar_fields(x)))
  data.frame(term = names(estimates), estimate = unname(estimates))
}

#' @export
glance.glassostat_record <- function(x, ...) extract_scalar_fields(x)

#' @export
tidy.glassostat_report <- tidy.glassostat_record

#' @export
glance.glassostat_report <- glance.glassostat_record
