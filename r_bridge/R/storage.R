#' Save a fit in the file format shared with Python
#'
#' Unlike [saveRDS()], it omits the observations by default. The file does not store the call or the
#' formula, so a loaded fit matches the columns of new rows to the names in its `variables`.
#'
#' @param fit A fit, a joint or temporal fit, a posterior or the result of [neighborhoods()].
#' @param path The file's path. An existing file is replaced only once the new one is complete.
#' @param data Whether to store the observations. Intervals, bounds, rules and resampling need them.
#' @return `save_fit`: the path, invisibly. `load_fit`: the fit.
#' @examples
#' file <- save_fit(glassostat(swiss), tempfile(fileext = ".glassostat"))
#' load_fit(file)
#' @export
save_fit <- function(fit, path, data = FALSE) {
  if (!isTRUE(data) && !isFALSE(data)) {
    raise_error("type", "`data` must be TRUE or FALSE; got ", deparse(data, nlines = 1), ".")
  }
  normalized_path <- normalizePath(path, mustWork = FALSE)
  classes <- union(FIT_CLASSES, ESTIMATED_NETWORK_CLASSES)
  state <- extract_state(fit, c(classes, "glassostat_posterior", "glassostat_temporal"))
  call_python("save", fit = state, path = normalized_path, data = data)
  invisible(path)
}

#' @rdname save_fit
#' @export
load_fit <- function(path) call_python("load", path = normalizePath(path, mustWork = FALSE))
