#' Refit a graph without a penalty
#'
#' `refit` returns the maximum-likelihood estimate on a fit's graph. `penalized` returns the
#' penalised fit from which a refit was derived.
#'
#' @param object,fit A fit.
#' @param prune Whether to first remove the edges that the default rule's search would remove.
#' @param ... Unused.
#' @return A fit.
#' @examples
#' penalized(refit(glassostat(swiss, 0.2), prune = TRUE))
#' @export
refit.glassostat <- function(object, prune = FALSE, ...) {
  derived_fit <- call_on_fit("refit", object, prune = prune)
  attach_call(derived_fit, source_fit = object, function_name = "refit", prune = prune)
}

#' @rdname refit.glassostat
#' @export
penalized <- function(fit) {
  derived_fit <- call_on_fit("penalized", fit)
  attach_call(derived_fit, source_fit = fit, function_name = "penalized")
}

# Gives `derived_fit` the terms and prototypes of `source_fit`, and the call
# `function_name(<source call>, ...)`, so that update() repeats both steps.
attach_call <- function(derived_fit, source_fit, function_name, ...) {
  source_call <- attr(source_fit, "call")
  call <- if (!is.null(source_call)) as.call(list(as.name(function_name), source_call, ...))
  structure(
    derived_fit,
    call = call, terms = attr(source_fit, "terms"), prototypes = attr(source_fit, "prototypes")
  )
}

#' Intervals, tests and error bounds
#'
#' `inference` computes intervals and q-values for every pair, selected or not, by least squares.
#' `bounds` reports the optimisation error, simultaneous bounds on the statistical error, and the
#' conditions of the theory. A bound that is not valid at `level` is `NULL`, with the reason in
#' `withheld`.
#'
#' @param fit A fit.
#' @param level The confidence level.
#' @return `inference`: a data frame with a row per pair. `bounds`: a report with a `print` method.
#' @examples
#' fit <- glassostat(swiss)
#' head(inference(fit))
#' bounds(fit)
#' @export
inference <- function(fit, level = 0.95) {
  if (inherits(fit, "glassostat_temporal")) {
    return(call_on_temporal_fit("temporal_inference", fit, level = level))
  }
  call_on_fit("inference", fit, level = level)
}

#' @rdname inference
#' @export
bounds <- function(fit, level = 0.95) call_on_fit("bounds", fit, level = level)

#' Check a fit with a reference solver
#'
#' Solves the same program with cvxpy, and compares the solutions.
#'
#' @param fit A fit.
#' @return A list with `agrees` and `max_difference`.
#' @examples
#' verify(glassostat(swiss, 0.2))$agrees
#' @export
verify <- function(fit) call_python("verify", fit = extract_state(fit, FIT_CLASSES))
