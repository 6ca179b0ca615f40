#' Fit a graphical lasso
#'
#' Minimises `tr(S Theta) - logdet(Theta) + penalty * sum(w * abs(Theta))`. The sum covers both
#' triangles and by default excludes the diagonal; S has the divisor n. The result is a plain list
#' that can be saved with [saveRDS()], and stores the data so that it can be refitted later. Of a
#' calling function's variables, it stores only those that the formula uses.
#'
#' Errors and warnings have the classes `glassostat_error` and `glassostat_warning`, and a
#' subclass such as `glassostat_no_solution_error` or `glassostat_data_warning`.
#'
#' @param x A data frame, tibble or matrix with a row per observation. Or a formula, such as
#'   `~ a + log(b) + c` or `~ . - id | age + site`, with any covariates after the `|`.
#' @param penalty A number, a rule (see [rules]) or a rule's name.
#' @param data The table in which a formula's variables are evaluated. A data frame may also
#'   directly follow the formula, as in [lm()]: `glassostat(~ a + b, my_data)`.
#' @param columns The columns to fit, by name or index.
#' @param covariates Column names, or a table, to regress out. Factors and strings are categories,
#'   and so is a haven column if most of its distinct values have labels. Other numbers are slopes.
#' @param cov,nobs A covariance or correlation matrix and its sample size, instead of `x`.
#' @param weights A column name, or a weight for each row. Only their ratios matter.
#' @param clusters A column name, or a label for each row, such as its subject or school. Rows
#'   with the same label may be arbitrarily dependent.
#' @param cluster_level With `clusters`: `"within"` for the network of the rows' deviations from
#'   their cluster's mean, `"between"` for that of the clusters' true means, or `"pooled"` for that
#'   of the rows as they are. The default pools them, and warns if the levels clearly differ.
#' @param serial Whether the rows are serially dependent: `TRUE`, `FALSE`, or by default (`"auto"`)
#'   detected from the data. The default rule, intervals, bounds, folds and resamples then account
#'   for the dependence.
#' @param method How correlations are estimated. Under `"auto"`, the default, the default rule
#'   chooses from the data, and other penalties use `"pearson"`. Its other choices are `"student_t"`
#'   for heavy tails and outlying rows, `"cellwise"` for outlying values, `"copula"` for ordinal,
#'   binary, censored and skewed columns, and `"counts"` for sequencing counts and compositions.
#'   Also `"spearman"`, `"kendall"`, `"nonparanormal"` and
#'   `"polychoric"`, for which ordered factors and integers with up to 21 values are ordinal.
#' @param missing How to handle missing values: `"pairwise"`, `"em"`, `"drop"` or `"raise"`. The
#'   default, `"auto"`, is EM if `method` supports it and there are enough rows, and otherwise
#'   pairwise.
#' @param center Whether to subtract the means, which is the default.
#' @param standardize Whether to apply the penalty to correlations. Results are in the data's units.
#' @param penalty_weights A matrix, a data frame with `source`, `target` and `weight`, or an igraph
#'   with the edge attribute `weight`. A weight of 0 leaves an edge unpenalised, and `Inf` excludes
#'   it. Pairs that are not listed have the weight 1.
#' @param penalize_diagonal Whether to penalise the diagonal too.
#' @param hidden The number of hidden factors to condition the graph on, or `"auto"` to select it.
#'   The fit has `n_hidden` and `loadings`. Its edges and partial correlations are conditional on
#'   the factors, while its `covariance` and `precision` are marginal.
#' @param hidden_penalty With a numeric `penalty`, solve the convex program in which the precision
#'   is a sparse matrix minus a low-rank one. This is the penalty on the low-rank matrix's trace.
#' @param solver `"cd"`, the native solver, or `"cvxpy"`.
#' @param tol The fit has converged when its duality gap is at most `tol` times p.
#' @param max_iter The maximum number of sweeps over the variables.
#' @return A list of class `glassostat`: the matrices `precision`, `covariance` and
#'   `partial_correlation` (`NULL` above 5000 variables); the table `edges`; `variables`, `method`,
#'   `location`, `penalty`, `nobs`, `objective`, `duality_gap`, `converged`, `n_iter`, `llf`, `aic`,
#'   `bic`, `refit`, `selection` and, after the default rule's search, its `fdr`. Its
#'   `format_version` and `state` are for reloading.
#' @examples
#' fit <- glassostat(swiss)
#' summary(fit)
#' glassostat(~ . | Catholic, data = swiss)
#' glassostat(cov = cor(swiss), nobs = 47, penalty = 0.3)
#' @export
glassostat <- function(x = NULL, penalty = "auto", data = NULL,
                       columns = NULL, covariates = NULL,
                       cov = NULL, nobs = NULL,
                       weights = NULL, clusters = NULL, serial = NULL,
                       method = NULL, missing = NULL, center = NULL, standardize = TRUE,
                       penalty_weights = NULL, penalize_diagonal = FALSE,
                       hidden = NULL, hidden_penalty = NULL,
                       solver = "cd", tol = 1e-8, max_iter = 5000, cluster_level = NULL) {
  call <- match.call()
  # That solver uses rpy2, which would start R inside R.
  if (identical(solver, "r")) {
    raise_error("value", "`solver = \"r\"` is not available in R. Call glasso::glasso() directly.")
  }
  if (inherits(x, "formula")) {
    if (is.data.frame(penalty)) {
      # The data directly follow the formula, as in lm(), so a third argument is the penalty.
      third_argument <- data
      data <- penalty
      penalty <- if (is.null(third_argument)) "auto" else third_argument
      call <- swap_argument_names(call, "penalty", "data")
    }
    weights <- evaluate_row_argument(substitute(weights), data, parent.frame())
    clusters <- evaluate_row_argument(substitute(clusters), data, parent.frame())
  }
  inputs <- build_model_inputs(
    x = x, data = data,
    columns = columns, covariates = covariates,
    cov = cov, nobs = nobs,
    weights = weights, clusters = clusters, cluster_level = cluster_level, serial = serial,
    method = method, missing = missing, center = center, standardize = standardize,
    penalty_weights = penalty_weights, penalize_diagonal = penalize_diagonal
  )
  fit <- call_python(
    "fit",
    inputs = inputs, penalty = penalty, hidden = hidden, hidden_penalty = hidden_penalty,
    solver = solver, tol = tol, max_iter = max_iter
  )
  structure(
    fit,
    call = capture_call(call, x, data, inputs),
    terms = attr(inputs, "terms"), prototypes = attr(inputs, "prototypes")
  )
}

swap_argument_names <- function(call, first_name, second_name) {
  original_names <- names(call)
  names(call)[original_names == first_name] <- second_name
  names(call)[original_names == second_name] <- first_name
  call
}

#' Rules that select the penalty
#'
#' `Auto`, the default, searches over graphs starting from the lasso's, and returns the unpenalised
#' refit. `EBIC` is qgraph's rule, `CV` cross-validates the likelihood, `StARS` selects by stability
#' across subsamples, and `Rate` is `c * sqrt(log(p) / n)`.
#'
#' @param fdr The target false discovery rate of the edges. Increase it to find more true edges.
#' @param confirm Whether to remove the edges that the rows cannot tell from a common factor.
#'   Without that, the fit predicts better, but half of its edges can be false.
#' @param gamma The weight of EBIC's complexity penalty for the size of the model space.
#' @param refit Whether to score and return unpenalised refits.
#' @param folds A number of folds, or a list of `list(train = , test = )` row indices.
#' @param groups A label for each row; rows with the same label stay in one fold.
#' @param threshold The maximum instability.
#' @param n_subsamples The number of subsamples.
#' @param seed A seed. By default one is drawn from R's random state, so [set.seed()] applies.
#' @param c The constant of the rate.
#' @return A value for the `penalty` of [glassostat()].
#' @examples
#' glassostat(swiss, EBIC(gamma = 0.25))
#' glassostat(swiss, CV(folds = 3))
#' @name rules
NULL

# Accepts a number, a rule, a rule's constructor or a rule's name. A randomised rule given by name
# is constructed in R, so that set.seed() applies to it.
resolve_penalty <- function(penalty) {
  if (is.function(penalty)) return(penalty())
  if (!is_string(penalty)) return(penalty)
  rule_name <- tolower(penalty)
  switch(rule_name, cv = CV(), stars = StARS(), rule_name)
}

#' @rdname rules
#' @export
Auto <- function(fdr = 0.05, confirm = TRUE) list(rule = "auto", fdr = fdr, confirm = confirm)

#' @rdname rules
#' @export
EBIC <- function(gamma = 0.5, refit = FALSE) list(rule = "ebic", gamma = gamma, refit = refit)

#' @rdname rules
#' @export
CV <- function(folds = 5, groups = NULL, seed = NULL) {
  if (is.list(folds)) folds <- unname(folds)
  list(rule = "cv", folds = folds, groups = unname(groups), seed = resolve_seed(seed))
}

#' @rdname rules
#' @export
StARS <- function(threshold = 0.05, n_subsamples = 20, seed = NULL) {
  list(
    rule = "stars", threshold = threshold, n_subsamples = n_subsamples, seed = resolve_seed(seed)
  )
}

#' @rdname rules
#' @export
Rate <- function(c = 2.5) list(rule = "rate", c = c)

#' Fit along a path of penalties
#'
#' @inheritParams glassostat
#' @param penalties By default 30 values, decreasing on a log scale from the smallest penalty that
#'   gives the empty graph.
#' @param ... The model's options, as for [glassostat()].
#' @return A list with `penalties`, a `table` with a row per fit, and all fits' `edges`. It has
#'   `print`, `plot` and `tidy` methods.
#' @examples
#' plot(glassostat_path(swiss))
#' @export
glassostat_path <- function(x = NULL, penalties = NULL, ..., tol = 1e-8, max_iter = 5000) {
  inputs <- build_model_inputs(x = x, ...)
  call_python("path", inputs = inputs, penalties = penalties, tol = tol, max_iter = max_iter)
}

#' Select a graph by one lasso per variable
#'
#' @inheritParams glassostat_path
#' @param penalty The lasso's penalty.
#' @param rule Keep an edge if either regression selects it (`"or"`) or if both do (`"and"`).
#' @return A report with `edges` and the standardised `coefficients`, a row per regression. An
#'   edge's weight is its `coefficient`, the mean of the pair's two. Like a fit, it has `plot`,
#'   `as.matrix`, `as.igraph`, [centralities()], [bootstrap_network()] and [save_fit()].
#' @examples
#' network <- neighborhoods(swiss, 0.2)
#' network$edges
#' plot(network)
#' @export
neighborhoods <- function(x = NULL, penalty, rule = "or", ...) {
  inputs <- build_model_inputs(x = x, ...)
  call_python("neighborhoods", inputs = inputs, penalty = penalty, rule = rule)
}

#' Repair an indefinite covariance matrix
#'
#' @param cov A symmetric matrix.
#' @return The matrix with the same variances and the nearest valid correlations.
#' @examples
#' nearest_covariance(matrix(c(1, 2, 2, 1), 2))
#' @export
nearest_covariance <- function(cov) {
  repaired <- call_python("nearest_covariance", cov = as_plain_table(cov))
  structure(repaired, dimnames = dimnames(cov))
}
