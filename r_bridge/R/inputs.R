is_string <- function(x) is.character(x) && length(x) == 1

# Converts `x` to a base data frame or matrix, with only `selected_columns` (all, if NULL).
# Unnamed columns get R's default names V1, V2, ...
as_plain_table <- function(x, selected_columns = NULL) {
  if (is.data.frame(x)) {
    is_selected <- is.null(selected_columns) | names(x) %in% selected_columns
    columns <- unclass(x)[is_selected]
    is_classed <- vapply(columns, is.object, logical(1))
    columns[is_classed] <- lapply(columns[is_classed], as_plain_column)
    return(structure(columns, class = "data.frame", row.names = .row_names_info(x, 0)))
  }
  if (length(dim(x)) != 2) {
    raise_error("type", "Expected a data frame or matrix; got class ", class(x)[1], ".")
  }
  x <- as.matrix(x)
  column_names <- if (is.null(colnames(x))) paste0("V", seq_len(ncol(x))) else colnames(x)
  attributes(x) <- list(dim = dim(x), dimnames = list(rownames(x), column_names))
  is_selected <- is.null(selected_columns) | column_names %in% selected_columns
  if (all(is_selected)) x else x[, is_selected, drop = FALSE]
}

# `cov` is a table, or a list with the rows of a lower triangle. Python completes a triangle.
convert_covariance <- function(cov) {
  is_row_list <- is.list(cov) && is.null(dim(cov))
  if (is_row_list && length(cov) > 0 && all(lengths(cov) == seq_along(cov))) {
    cov <- do.call(rbind, lapply(cov, function(row) unname(row)[seq_along(cov)]))
  }
  if (is.matrix(cov) && is.null(colnames(cov)) && nrow(cov) == ncol(cov)) {
    colnames(cov) <- rownames(cov)
  }
  as_plain_table(cov)
}

convert_penalty_weights <- function(penalty_weights) {
  if (is.null(penalty_weights)) return(NULL)
  if (inherits(penalty_weights, "igraph")) return(convert_weighted_graph(penalty_weights))
  if (is.data.frame(penalty_weights)) return(as_plain_table(penalty_weights))
  as.matrix(penalty_weights)
}

# Returns an edge table. If the vertices have no names, returns a matrix in the variables' order.
convert_weighted_graph <- function(graph) {
  endpoints <- igraph::as_edgelist(graph)
  weights <- igraph::edge_attr(graph, "weight")
  remedy <- "To leave its edges unpenalised, set igraph::E(graph)$weight <- 0."
  if (length(weights) != nrow(endpoints)) {
    raise_error("value", "The igraph in `penalty_weights` has no edge attribute `weight`. ", remedy)
  }
  fitted_weights <- get_edge_weights(igraph::edge_attr(graph))
  if (length(fitted_weights) > 0 && all(weights == abs(fitted_weights))) {
    raise_error(
      "value", "`penalty_weights` is the graph of a fit, whose weights are edge strengths and not ",
      "penalty weights. ", remedy
    )
  }
  edges <- data.frame(source = endpoints[, 1], target = endpoints[, 2], weight = as.double(weights))
  pairs <- cbind(pmin(edges$source, edges$target), pmax(edges$source, edges$target))
  is_conflict <- duplicated(pairs) & !duplicated(cbind(pairs, edges$weight))
  if (any(is_conflict)) {
    raise_error(
      "value", "`penalty_weights` must have one weight per pair; got several for ",
      format_pair_names(edges[is_conflict, ])[1], "."
    )
  }
  if (igraph::is_named(graph)) return(edges[!duplicated(pairs), ])
  vertex_indices <- seq_len(igraph::vcount(graph))
  unname(build_symmetric_matrix(vertex_indices, edges$source, edges$target, edges$weight, fill = 1))
}

# Converts `covariates` to a list of column names of `data`, or to a table. A character vector with
# a value for each row of `data` is one categorical covariate.
convert_covariates <- function(covariates, data) {
  if (is.null(covariates)) return(NULL)
  if (is.character(covariates) && length(covariates) < nrow(data)) return(as.list(covariates))
  as_covariate_table(covariates)
}

as_covariate_table <- function(covariates) {
  # as.data.frame() has no method for a labelled vector unless its package is loaded.
  if (is.null(dim(covariates)) && is.atomic(covariates)) {
    covariates <- list2DF(list(covariates = unname(covariates)))
  }
  covariate_table <- as_plain_table(as.data.frame(covariates))
  # Without row names, Python aligns the rows by position, as R does.
  rownames(covariate_table) <- NULL
  covariate_table
}

# A row argument, such as `weights`, is a value for each row or the name of a column of `data`.
# Returns the named list `row_arguments` with every column name replaced by that column.
resolve_row_arguments <- function(row_arguments, data) {
  resolve_argument <- function(value, argument_name) {
    if (is_string(value)) {
      if (!value %in% colnames(data)) {
        raise_error(
          "value", "`", argument_name, "` must name a column of the data; got '", value, "'."
        )
      }
      value <- if (is.data.frame(data)) data[[value]] else data[, value]
    }
    value <- as_plain_column(unname(value))
    if (argument_name == "by") as_group_labels(value) else value
  }
  Map(resolve_argument, row_arguments, names(row_arguments))
}

# Whole numbers become integers, so that Python names a group "1", as R does, and not "1.0".
as_group_labels <- function(by) {
  if (!is.double(by) || is.object(by)) return(by)
  integers <- suppressWarnings(as.integer(by))
  if (identical(as.double(integers), as.vector(by))) integers else by
}

# Builds the keyword arguments of Python's model from those of glassostat(). `row_arguments` holds
# any row arguments besides `weights` and `clusters`. The result has the attributes "prototypes",
# from extract_prototypes(); "reserved_columns", which row arguments name; and for a formula
# "terms", from parse_formula().
build_model_inputs <- function(x = NULL, data = NULL,
                               columns = NULL, covariates = NULL,
                               cov = NULL, nobs = NULL,
                               weights = NULL, clusters = NULL, cluster_level = NULL, serial = NULL,
                               method = NULL, missing = NULL, center = NULL, standardize = TRUE,
                               penalty_weights = NULL, penalize_diagonal = FALSE,
                               row_arguments = list()) {
  penalty_options <- list(
    standardize = standardize,
    penalty_weights = convert_penalty_weights(penalty_weights),
    penalize_diagonal = penalize_diagonal
  )
  covariance_options <- list(
    method = method, missing = missing, center = center, serial = serial,
    cluster_level = cluster_level
  )
  column_options <- list(columns = columns, covariates = covariates)
  row_arguments <- c(list(weights = weights, clusters = clusters), row_arguments)

  validate_data_source(x = x, data = data, cov = cov, nobs = nobs)
  if (is.function(method)) {
    raise_error(
      "type", "`method` must be a string; got a function. Pass the matrix it computes as `cov`."
    )
  }
  if (!is.null(cov)) {
    reject_data_options(c(column_options, covariance_options, row_arguments))
    return(c(list(cov = convert_covariance(cov), nobs = nobs), penalty_options))
  }

  if (is.null(x)) x <- data
  reserved_columns <- unlist(Filter(is_string, row_arguments))
  if (inherits(x, "formula")) {
    if (any(lengths(column_options) > 0)) {
      raise_error(
        "value", "`columns` and `covariates` cannot be combined with a formula. ",
        "Write the formula as ~ variables | covariates."
      )
    }
    terms <- parse_formula(x, data, reserved_columns)
    tables <- build_formula_tables(terms, data)
  } else {
    data <- if (is.data.frame(x)) x else as_plain_table(x)
    terms <- NULL
    tables <- select_tables(data, columns, covariates, reserved_columns)
  }
  row_values <- resolve_row_arguments(row_arguments, data)
  prototypes <- extract_prototypes(tables$data, tables$covariates)
  if (is.data.frame(tables$covariates)) {
    tables$covariates <- encode_labeled_covariates(tables$covariates)
  } else {
    tables$data <- encode_labeled_covariates(tables$data, unlist(tables$covariates))
  }
  structure(
    c(tables, row_values, covariance_options, penalty_options),
    terms = terms, prototypes = prototypes, reserved_columns = reserved_columns
  )
}

# Requires exactly one of: a table, a formula, or a covariance matrix.
validate_data_source <- function(x, data, cov, nobs) {
  has_observations <- !is.null(x) || !is.null(data)
  has_covariance <- !is.null(cov)
  if (has_observations == has_covariance) {
    raise_error("value", "Pass exactly one of the data `x` and a covariance matrix `cov`.")
  }
  if (has_observations && !is.null(nobs)) {
    raise_error("value", "`nobs` applies only to `cov`; with `x`, it is the number of rows.")
  }
  if (!is.null(x) && !is.null(data) && !inherits(x, "formula")) {
    raise_error(
      "value", "With `data`, `x` must be a formula; got class ", class(x)[1],
      ". Pass the arguments after `penalty` by name."
    )
  }
}

# Raises an error if any option in the named list is set, since a model from `cov` has no rows.
reject_data_options <- function(options) {
  option_names <- names(options)[lengths(options) > 0]
  if (length(option_names) > 0) {
    raise_error("value", "`", option_names[1], "` requires the data `x`; got `cov`.")
  }
}

# `columns` has names, indices or a mask, or is NULL for all of `column_names`.
resolve_column_names <- function(columns, column_names) {
  if (is.null(columns)) return(column_names)
  if (is.numeric(columns) || is.logical(columns)) column_names[columns] else columns
}

# The model's `data`, `columns` and `covariates`. The table omits the columns that are not selected,
# and the `reserved_columns`, which row arguments name.
select_tables <- function(data, columns, covariates, reserved_columns) {
  variables <- setdiff(resolve_column_names(columns, colnames(data)), reserved_columns)
  covariate_columns <- if (is.character(covariates)) covariates
  data <- as_plain_table(data, c(variables, covariate_columns))
  list(
    data = data,
    columns = if (!is.null(columns)) as.list(variables),
    covariates = convert_covariates(covariates, data)
  )
}

# The `new_rows` and `covariates` arguments of a Python command that applies `fit` to new data.
build_new_data_arguments <- function(fit, new_rows, covariates) {
  if (is.null(new_rows)) return(list())
  terms <- attr(fit, "terms")
  if (!is.null(terms)) {
    tables <- build_formula_tables(terms, new_rows)
    return(list(new_rows = tables$data, covariates = tables$covariates))
  }
  # Formats 1 and 2 store the covariates in `inputs`.
  fitted_covariates <- c(fit$covariate_names, names(fit$inputs$covariates))
  covariate_columns <- if (is.character(covariates)) covariates
  required_columns <- c(fit$variables, fitted_covariates, covariate_columns)
  has_all_variables <- all(fit$variables %in% colnames(new_rows))
  new_rows <- as_plain_table(new_rows, if (has_all_variables) required_columns)
  tables <- list(new_rows = new_rows, covariates = convert_covariates(covariates, new_rows))
  lapply(tables, convert_to_prototypes, prototypes = attr(fit, "prototypes"))
}
