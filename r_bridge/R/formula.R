# Splits `~ variables | covariates` into two expressions. `covariates` is NULL without a `|`.
split_formula <- function(formula) {
  right_side <- formula[[length(formula)]]
  has_covariates <- is.call(right_side) && identical(right_side[[1]], as.name("|"))
  if (!has_covariates) return(list(variables = right_side, covariates = NULL))
  list(variables = right_side[[2]], covariates = right_side[[3]])
}

# The inverse of split_formula(), in the environment `env`.
join_formula <- function(variables, covariates, env) {
  right_side <- if (is.null(covariates)) variables else call("|", variables, covariates)
  build_one_sided_formula(right_side, env)
}

build_one_sided_formula <- function(right_side, env) stats::as.formula(call("~", right_side), env)

# The formula of the result of parse_formula(), in which any `.` is expanded.
build_expanded_formula <- function(terms) {
  join_formula(terms$variables[[2]], terms$covariates[[2]], environment(terms$variables))
}

# Evaluates an argument such as `weights = w`. As in lm(), a column of `data` takes precedence over
# a variable of the caller. A bare column name is returned as a string, so that `.` excludes it.
evaluate_row_argument <- function(expression, data, caller_env) {
  if (is.name(expression) && as.character(expression) %in% colnames(data)) {
    return(as.character(expression))
  }
  eval(expression, as.data.frame(data), caller_env)
}

# Returns the terms objects of the `variables` and of the `covariates` (NULL if there are none).
# A `.` expands to the columns that are neither in the other part nor among `reserved_columns`.
# Their environment has only the local variables that the terms use.
parse_formula <- function(formula, data, reserved_columns) {
  if (length(formula) != 2) {
    raise_error(
      "value", "The formula must have no response; got ", deparse1(formula),
      ". Write it as ~ a + b | covariates."
    )
  }
  if (!is.null(data)) data <- as.data.frame(data)
  expressions <- split_formula(formula)
  env <- environment(formula)

  excluded_columns <- c(reserved_columns, all.vars(expressions$covariates))
  variable_terms <- build_terms(expressions$variables, data, excluded_columns, env)
  if (is.null(variable_terms) || any(attr(variable_terms, "order") > 1)) {
    raise_error(
      "value", "Before any `|`, the formula must be a sum of variables with no interactions; got ",
      deparse1(expressions$variables), "."
    )
  }

  covariate_terms <- NULL
  if (!is.null(expressions$covariates)) {
    excluded_columns <- c(reserved_columns, all.vars(variable_terms))
    covariate_terms <- build_terms(expressions$covariates, data, excluded_columns, env)
  }
  terms <- list(variables = variable_terms, covariates = covariate_terms)
  term_expressions <- as.call(c(as.name("list"), lapply(terms, attr, "variables")))
  captured_env <- capture_environment(term_expressions, env, names(data))
  lapply(terms, function(part) if (!is.null(part)) structure(part, .Environment = captured_env))
}

# The terms object of one part of a formula, or NULL if it has no terms. It records the parameters
# of transformations such as scale(), the factor levels and the prototypes of the columns and of the
# terms, so that new rows are encoded alike.
build_terms <- function(expression, data, excluded_columns, env) {
  dot_columns <- data[!names(data) %in% excluded_columns]
  expanded_terms <- stats::terms(build_one_sided_formula(expression, env), data = dot_columns)
  term_labels <- attr(expanded_terms, "term.labels")
  if (length(term_labels) == 0) return(NULL)

  expanded_formula <- stats::reformulate(term_labels, env = env)
  if (!is.null(data)) data <- as_plain_table(data, all.vars(expanded_formula))
  model_frame <- stats::model.frame(expanded_formula, data, na.action = stats::na.pass)
  terms <- stats::terms(model_frame)
  model_frame <- as_plain_model_frame(model_frame, terms)
  is_coded <- vapply(model_frame, has_category_codes, logical(1))
  model_frame[is_coded] <- lapply(model_frame[is_coded], factor)
  structure(
    terms,
    levels = stats::.getXlevels(terms, model_frame),
    prototypes = extract_prototypes(data, model_frame)
  )
}

# A term such as I(x - 1) inherits the value labels of x, which no longer apply, so it loses them.
as_plain_model_frame <- function(model_frame, terms) {
  model_frame <- as_plain_table(model_frame)
  is_transformed <- vapply(as.list(attr(terms, "variables"))[-1], is.call, logical(1))
  model_frame[is_transformed] <- lapply(model_frame[is_transformed], `attr<-`, "labels", NULL)
  model_frame
}

# Evaluates the result of build_terms() in `data`. A term such as I(end - start) selects its own
# units, so both the columns and the terms are converted to the fitted units.
evaluate_terms <- function(terms, data) {
  prototypes <- attr(terms, "prototypes")
  if (!is.null(data)) {
    data <- convert_to_prototypes(as_plain_table(as.data.frame(data), all.vars(terms)), prototypes)
  }
  model_frame <- stats::model.frame(terms, data, na.action = stats::na.pass)
  convert_to_prototypes(as_plain_model_frame(model_frame, terms), prototypes)
}

# Evaluates the result of parse_formula() in `data`, as the model's `data` and `covariates`.
build_formula_tables <- function(terms, data) {
  variables <- evaluate_terms(terms$variables, data)
  variables[] <- lapply(variables, drop) # scale() returns a one-column matrix
  covariates <- build_covariate_table(terms$covariates, data)
  list(data = variables, covariates = convert_covariates(covariates, variables))
}

# Main effects keep their names and levels. Interactions and splines need R's design matrix.
build_covariate_table <- function(terms, data) {
  if (is.null(terms)) return(NULL)
  model_frame <- evaluate_terms(terms, data)
  has_interactions <- any(attr(terms, "order") > 1)
  has_matrix_terms <- any(vapply(model_frame, is.matrix, logical(1)))
  if (!has_interactions && !has_matrix_terms) return(model_frame)

  fitted_levels <- attr(terms, "levels")
  for (name in names(fitted_levels)) {
    is_ordered <- attr(terms, "dataClasses")[[name]] == "ordered" # this selects the contrasts
    column <- model_frame[[name]]
    model_frame[[name]] <- apply_levels(column, fitted_levels[[name]], is_ordered, name)
  }
  attr(model_frame, "terms") <- terms # so that model.matrix() does not evaluate them again
  stats::model.matrix(terms, model_frame)[, -1, drop = FALSE] # without the intercept
}

apply_levels <- function(column, levels, is_ordered, column_name) {
  # An integer and a double, such as 1e5, can have different strings.
  if (is.numeric(column)) {
    level_indices <- match(column, suppressWarnings(as.numeric(levels)), incomparables = NA)
  } else {
    level_indices <- match(column, levels)
  }
  new_levels <- column[is.na(level_indices) & !is.na(column)]
  if (length(new_levels) > 0) {
    raise_error("value", "Covariate '", column_name, "' has the new level '", new_levels[1], "'.")
  }
  factor(level_indices, seq_along(levels), labels = levels, ordered = is_ordered)
}
