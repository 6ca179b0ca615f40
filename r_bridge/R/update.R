#' Change a fit's formula or options, and fit again
#'
#' @param object,x A fit.
#' @param formula. Changes to the variables, and after a `|` to the covariates, as in
#'   `~ . - a | . + age`.
#' @param ... Arguments of [glassostat()] to change.
#' @param evaluate If `FALSE`, return the new call.
#' @return `update`: a fit. `formula`: the fit's formula, with any `.` expanded.
#' @examples
#' fit <- glassostat(~ ., data = swiss)
#' update(fit, ~ . - Catholic | Catholic, penalty = 0.2)
#' @importFrom stats update
#' @export
update.glassostat <- function(object, formula., ..., evaluate = TRUE) { # nolint: name from stats
  changes <- match.call(expand.dots = FALSE)$...
  call <- stats::getCall(object)
  if (is.null(call)) {
    raise_error(
      "value", "`object` has no call to update, because it was loaded from a file or extracted ",
      "from another result. Call glassostat() instead."
    )
  }
  has_new_formula <- !missing(formula.)
  if (has_new_formula) changes$x <- update_formula(stats::formula(object), formula.)
  converts_to_formula <- has_new_formula && is.null(attr(object, "terms"))
  call <- update_call(call, changes, converts_to_formula)
  if (evaluate) eval(call, parent.frame()) else call
}

# Applies `changes` to the glassostat() call, which may be nested in refit() or penalized().
# `converts_to_formula` is TRUE if the call's `x` was a table and becomes a formula.
update_call <- function(call, changes, converts_to_formula) {
  function_name <- as.character(call[[1]])[1]
  if (function_name %in% c("refit", "penalized")) {
    call[[2]] <- update_call(call[[2]], changes, converts_to_formula)
    return(call)
  }
  arguments <- as.list(call)
  if (converts_to_formula) {
    if (!is.null(arguments$x)) arguments$data <- arguments$x
    arguments[c("columns", "covariates")] <- NULL
  }
  if ("data" %in% names(changes) && is.null(arguments$data)) arguments$x <- NULL
  arguments[names(changes)] <- changes
  as.call(Filter(Negate(is.null), arguments))
}

# Applies stats::update() to the variables and to the covariates separately. The result has the
# local variables of both formulas, and those of `old_formula` take precedence.
update_formula <- function(old_formula, new_formula) {
  old_env <- environment(old_formula)
  new_env <- capture_environment(new_formula[[length(new_formula)]], environment(new_formula))
  new_values <- if (is_top_level(new_env)) list() else as.list(new_env)
  old_names <- if (!is_top_level(old_env)) names(old_env)
  env <- list2env(new_values[setdiff(names(new_values), old_names)], parent = old_env)
  update_expression <- function(old_expression, new_expression) {
    if (is.null(new_expression)) return(old_expression)
    if (is.null(old_expression)) old_expression <- 1
    updated_formula <- stats::update(
      build_one_sided_formula(old_expression, env),
      build_one_sided_formula(new_expression, env)
    )
    updated_formula[[2]]
  }
  expressions <- Map(update_expression, split_formula(old_formula), split_formula(new_formula))
  join_formula(expressions$variables, expressions$covariates, env)
}

#' @rdname update.glassostat
#' @importFrom stats formula
#' @export
formula.glassostat <- function(x, ...) {
  terms <- attr(x, "terms")
  if (is.null(terms)) {
    return(join_formula(build_sum(x$variables), build_sum(x$covariate_names), globalenv()))
  }
  build_expanded_formula(terms)
}

# The expression `a + b + c` for the names a, b and c, or NULL for no names.
build_sum <- function(variable_names) {
  Reduce(function(left, right) call("+", left, right), lapply(variable_names, as.name))
}

#' @importFrom stats getCall
#' @export
getCall.glassostat <- function(x, ...) attr(x, "call")
