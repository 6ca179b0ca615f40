# A formula or a function refers to the environment in which it was written, and saveRDS() writes
# all of that environment's variables. These functions copy only the variables that are used.

# Whether serialize() writes only a reference to `env`, and none of its variables.
is_top_level <- function(env) {
  is_attached_package <- startsWith(environmentName(env), "package:")
  is_root <- any(vapply(c(globalenv(), baseenv(), emptyenv()), identical, logical(1), env))
  is_root || is_attached_package || isNamespace(env)
}

# `env` and its ancestors, up to and including the first top-level one.
list_scopes <- function(env) {
  if (is_top_level(env)) list(env) else c(env, list_scopes(parent.env(env)))
}

# Returns an environment with the local variables of `env` that `expression` uses, except for
# `column_names`, which a table provides. Its parent is the top-level ancestor of `env`.
capture_environment <- function(expression, env, column_names = NULL) {
  closure <- as.function(list(expression), if (is.null(env)) globalenv() else env)
  environment(capture_closure(closure, column_names, visited = list()))
}

# Returns `closure` with such an environment. `visited` has the `original` and the `copy` of each
# function that is being captured, so that recursive functions terminate.
capture_closure <- function(closure, column_names, visited) {
  if (is.primitive(closure) || is_top_level(environment(closure))) return(closure)
  for (pair in visited) if (identical(pair$original, closure)) return(pair$copy)

  scopes <- list_scopes(environment(closure))
  local_scopes <- utils::head(scopes, -1)
  # codetools warns about style, such as a `...` that belongs to an enclosing function.
  references <- suppressWarnings(codetools::findGlobals(closure, merge = FALSE))
  values <- find_local_values(references$functions, local_scopes, mode = "function")
  variable_names <- setdiff(references$variables, column_names)
  variables <- find_local_values(variable_names, local_scopes, mode = "any")
  code <- as.call(c(as.name("list"), formals(closure), body(closure)))
  for (name in setdiff(names(variables), names(values))) {
    values[name] <- list(select_used_elements(variables[[name]], name, code))
  }

  copy <- utils::removeSource(closure)
  dots <- find_enclosing_dots(closure, local_scopes)
  create_frame <- as.function(alist(... = , environment()), scopes[[length(scopes)]]) # nolint
  environment(copy) <- do.call(create_frame, capture_value(dots, visited), quote = TRUE)
  visited <- c(visited, list(list(original = closure, copy = copy)))
  list2env(lapply(values, capture_value, visited = visited), environment(copy))
  copy
}

# A named list of the values of those `variable_names` that one of `scopes` defines.
find_local_values <- function(variable_names, scopes, mode) {
  values <- list()
  for (name in variable_names) {
    # An argument without a value raises an error here, but the code may never evaluate it.
    try(silent = TRUE, {
      scope <- Find(function(scope) exists(name, scope, mode = mode, inherits = FALSE), scopes)
      if (!is.null(scope)) values[name] <- list(get(name, scope))
    })
  }
  values
}

# The values of the `...` of an enclosing function, if `closure` uses them.
find_enclosing_dots <- function(closure, scopes) {
  uses_dots <- "..." %in% setdiff(all.names(body(closure)), names(formals(closure)))
  scope <- if (uses_dots) Find(function(scope) exists("...", scope, inherits = FALSE), scopes)
  if (is.null(scope)) list() else eval(quote(list(...)), scope)
}

# If `code` uses the variable `name` only as in `name$a`, returns those elements of its `value`.
select_used_elements <- function(value, name, code) {
  if (!is.list(value) && !is.environment(value)) return(value)
  element_names <- unique(list_element_names(code, as.name(name)))
  if (anyNA(element_names) || !all(element_names %in% names(value))) return(value)
  lapply(stats::setNames(nm = element_names), function(element_name) value[[element_name]])
}

# The element name of each `symbol$a` or `symbol[["a"]]` in `code`, and NA for any other use.
list_element_names <- function(code, symbol) {
  if (identical(code, symbol)) return(NA_character_)
  if (!is.call(code)) return(character())
  if (length(code) == 3 && identical(code[[2]], symbol)) {
    is_literal_index <- identical(code[[1]], as.name("[[")) && is_string(code[[3]])
    if (is_literal_index || identical(code[[1]], as.name("$"))) return(as.character(code[[3]]))
  }
  unlist(lapply(as.list(code), list_element_names, symbol = symbol))
}

# Captures the functions and formulas in `value`, which may be a list or a call.
capture_value <- function(value, visited = list()) {
  if (is.function(value)) return(capture_closure(value, column_names = NULL, visited))
  if (inherits(value, "formula")) {
    environment(value) <- capture_environment(value[[length(value)]], environment(value))
    return(value)
  }
  if (typeof(value) != "list" && !is.call(value)) return(value)
  elements <- unclass(value)
  for (index in seq_along(elements)) {
    if (is.recursive(elements[[index]])) {
      elements[[index]] <- capture_value(elements[[index]], visited)
    }
  }
  if (is.object(value)) structure(elements, class = oldClass(value)) else elements
}

# Whether a call's argument contains a table, as after do.call(), and not only code.
has_inlined_table <- function(argument) {
  if (!is.call(argument)) return(!is.null(dim(argument)) || typeof(argument) == "list")
  any(vapply(as.list(argument), has_inlined_table, logical(1)))
}

# Returns the `call` of glassostat() to store in its fit. `x` and `data` are those arguments'
# values, and `inputs` is from build_model_inputs(). An inlined table keeps only the used columns.
capture_call <- function(call, x, data, inputs) {
  arguments <- as.list(call)
  if (is.function(arguments[[1]])) arguments[[1]] <- quote(glassostat::glassostat)
  if (inherits(arguments[["penalty_weights"]], "igraph")) {
    arguments$penalty_weights <- inputs$penalty_weights
  }
  terms <- attr(inputs, "terms")
  table_name <- if (is.null(terms) && !is.null(x)) "x" else "data"
  has_table <- has_inlined_table(arguments[[table_name]])
  if (has_table) {
    table <- if (table_name == "x") x else data
    if (!is.null(terms)) table <- as.data.frame(table)
    row_expressions <- arguments[intersect(c("weights", "clusters"), names(arguments))]
    used_names <- c(
      if (is.null(terms)) colnames(inputs$data) else unlist(lapply(terms, all.vars)),
      attr(inputs, "reserved_columns"),
      unlist(lapply(row_expressions, all.vars))
    )
    arguments[[table_name]] <- as_plain_table(table, used_names)
    arguments$columns <- unlist(inputs$columns) # names, since indices would now be wrong
  }
  if (is.null(terms)) return(capture_value(as.call(arguments)))

  arguments$x <- NA # a placeholder, because `terms` already has the captured environment
  call <- capture_value(as.call(arguments))
  # An omitted column cannot be subtracted from `.`, so the formula is then expanded.
  formula <- if (has_table) build_expanded_formula(terms) else x
  call$x <- build_one_sided_formula(formula[[2]], environment(terms$variables))
  call
}
