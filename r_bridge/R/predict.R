call_on_predictor <- function(command, fit, ...) {
  call_python(command, fit = extract_state(fit, c("glassostat", "glassostat_posterior")), ...)
}

# Runs a command on `new_rows`, or on the fitted rows if that is NULL.
call_on_rows <- function(command, fit, new_rows, covariates, ...) {
  data_arguments <- build_new_data_arguments(fit, new_rows, covariates)
  do.call(call_on_predictor, c(list(command = command, fit = fit, ...), data_arguments))
}

#' Predict, compute residuals and simulate
#'
#' `predict` imputes each missing value by its conditional mean given the row's observed values.
#' `fitted` computes that mean for every value, given the others in its row, and `residuals` are the
#' observed minus the fitted values. `rstandard` divides each residual by its standard deviation, so
#' that columns are comparable. `simulate` draws new rows. With a rank or polychoric method, all are
#' transformed through the fitted marginal distributions, so a mean becomes a median.
#'
#' A `difftime`, `Date` or `POSIXct` column is converted to the units of the fitted column.
#'
#' @param object,model A fit.
#' @param newdata A table with the fit's columns and covariates. By default, the fitted rows.
#' @param se.fit Whether to also return each imputed value's standard deviation.
#' @param covariates The rows' covariates, if they are not among their columns. For `simulate`, a
#'   table with `nsim` rows; by default the covariates are held at their means.
#' @param standardize Whether to divide each residual by its conditional standard deviation.
#' @param nsim The number of rows to draw.
#' @param seed A seed. By default one is drawn from R's random state, so [set.seed()] applies.
#' @param ... Unused.
#' @return A data frame with the fit's columns; with `se.fit`, a list of `fit` and `se.fit`.
#' @examples
#' fit <- glassostat(swiss)
#' predict(fit, transform(swiss[1:3, ], Fertility = NA), se.fit = TRUE)
#' head(residuals(fit))
#' simulate(fit, 3)
#' @importFrom stats predict
#' @export
predict.glassostat <- function(object, newdata = NULL,
                               se.fit = FALSE, # nolint: name from stats
                               covariates = NULL, ...) {
  prediction <- call_on_rows("predict", object, newdata, covariates, return_std = se.fit)
  if (se.fit) stats::setNames(prediction, c("fit", "se.fit")) else prediction
}

#' @rdname predict.glassostat
#' @importFrom stats fitted
#' @export
fitted.glassostat <- function(object, newdata = NULL, covariates = NULL, ...) {
  call_on_rows("fitted", object, newdata, covariates)
}

#' @rdname predict.glassostat
#' @importFrom stats residuals
#' @export
residuals.glassostat <- function(object, newdata = NULL, covariates = NULL,
                                 standardize = FALSE, ...) {
  call_on_rows("residuals", object, newdata, covariates, standardize = standardize)
}

#' @rdname predict.glassostat
#' @importFrom stats rstandard
#' @export
rstandard.glassostat <- function(model, newdata = NULL, covariates = NULL, ...) {
  call_on_rows("residuals", model, newdata, covariates, standardize = TRUE)
}

#' @rdname predict.glassostat
#' @importFrom stats simulate
#' @export
simulate.glassostat <- function(object, nsim = 1, seed = NULL, covariates = NULL, ...) {
  if (!is.null(covariates)) {
    covariate_terms <- attr(object, "terms")$covariates
    if (!is.null(covariate_terms)) covariates <- build_covariate_table(covariate_terms, covariates)
    covariates <- convert_to_prototypes(as_covariate_table(covariates), attr(object, "prototypes"))
  }
  call_on_predictor("sample", object, n = nsim, seed = resolve_seed(seed), covariates = covariates)
}

#' Score rows by their likelihood
#'
#' `score_samples` computes each row's log density in the data's units, over its observed values.
#' `mean_score` computes the mean of those, like Python's `fit.score()`.
#'
#' @param fit A fit, or a joint fit.
#' @param by For a joint fit, the name of the column with the rows' groups, or their labels.
#' @param new_rows A table with the fit's columns. `score_samples` defaults to the fitted rows.
#' @param covariates The new rows' covariates, if they are not among its columns.
#' @return `score_samples`: a number for each row. `mean_score`: one number.
#' @examples
#' fit <- glassostat(swiss[1:40, ], 0.2)
#' score_samples(fit, swiss[41:47, ])
#' mean_score(fit, swiss[41:47, ])
#' @export
score_samples <- function(fit, new_rows = NULL, covariates = NULL, by = NULL) {
  call_scorer("score_samples", fit, new_rows, covariates, by)
}

#' @rdname score_samples
#' @export
mean_score <- function(fit, new_rows, covariates = NULL, by = NULL) {
  call_scorer("score", fit, new_rows, covariates, by)
}

call_scorer <- function(command, fit, new_rows, covariates, by) {
  if (inherits(fit, "glassostat_joint")) {
    return(score_joint_fit(paste0("joint_", command), fit, new_rows, covariates, by))
  }
  if (!is.null(by)) raise_error("value", "`by` applies only to a joint fit.")
  call_on_rows(command, fit, new_rows, covariates)
}
