# Returns one table or formula `x` and its group labels `by`, also if `x` is a list of tables, or if
# `x` and `by` are two tables. These two are labelled by `argument_expressions`, the caller's
# unevaluated arguments, if those are distinct names. `options` are the model's other arguments.
stack_groups <- function(x, by, argument_expressions, options) {
  if (NCOL(by) > 1) {
    are_names <- all(vapply(argument_expressions, is.name, logical(1)))
    are_distinct <- !anyDuplicated(argument_expressions)
    x <- list(x, by)
    names(x) <- if (are_names && are_distinct) argument_expressions else c("x", "by")
  }
  if (is.list(x) && !is.data.frame(x)) return(stack_tables(x, options))
  if (is.null(by)) {
    raise_error("value", "`by` is required, unless `x` is a list with a table for each group.")
  }
  list(x = x, by = by)
}

# Columns are matched by name, and have the order of the first table. A column that `options` do not
# select is filled with NA, so that it need not be compatible between the tables.
stack_tables <- function(tables, options) {
  group_labels <- if (is.null(names(tables))) seq_along(tables) else names(tables)
  tables <- lapply(tables, function(table) as.data.frame(as_plain_table(table)))
  names(tables) <- group_labels
  if (length(unique(lapply(tables, function(table) sort(names(table))))) != 1) {
    raise_error("value", "The tables of all groups must have the same column names.")
  }
  row_counts <- vapply(tables, nrow, integer(1), USE.NAMES = FALSE)
  column_names <- names(tables[[1]])
  used_names <- c(
    resolve_column_names(options[["columns"]], column_names),
    unlist(Filter(is.character, options))
  )
  columns <- lapply(stats::setNames(nm = column_names), function(name) {
    if (!name %in% used_names) return(rep(NA, sum(row_counts)))
    stack_columns(lapply(tables, .subset2, name), name)
  })
  list(
    x = list2DF(columns, sum(row_counts)),
    by = factor(rep(group_labels, row_counts), levels = group_labels)
  )
}

# Concatenates `columns`, a list by group of the results of as_plain_column().
stack_columns <- function(columns, column_name) {
  is_observed <- !vapply(columns, function(column) all(is.na(column)), logical(1))
  if (!any(is_observed)) return(rep(NA, sum(lengths(columns))))
  # The type of a column of NA says nothing about the variable.
  columns[!is_observed] <- lapply(columns[!is_observed], function(column) rep(NA, length(column)))
  column_type <- get_common_type(columns[is_observed], column_name)
  if (column_type == "categorical") return(stack_categories(columns, column_name))
  if (column_type == "integer64") {
    # That class stores integers in the bits of doubles, and its NA has the bits of -0.
    columns[!is_observed] <- lapply(lengths(columns[!is_observed]), rep, x = -1 / Inf)
    return(structure(unlist(lapply(unname(columns), unclass)), class = "integer64"))
  }

  prototypes <- Filter(Negate(is.null), lapply(columns, extract_prototype))
  is_date <- vapply(prototypes, inherits, logical(1), what = "Date")
  # Times take precedence over dates, which would lose the time of day.
  prototype <- if (length(prototypes) > 0) prototypes[[which.min(is_date)]]
  columns <- lapply(columns, convert_to_prototype, prototype = prototype, column_name = column_name)
  values <- do.call(c, lapply(unname(columns), function(column) as.vector(unclass(column))))
  attributes(values) <- attributes(prototype)
  structure(values, labels = merge_value_labels(columns, column_name))
}

# Columns of the same type can be stacked.
get_column_type <- function(column) {
  if (is.list(column) || NCOL(column) > 1) return("list or matrix")
  if (is.factor(column) || is.character(column)) return("categorical")
  if (is_date_or_time(column)) return("date or time")
  if (is.object(column)) class(column)[1] else mode(column)
}

get_common_type <- function(columns, column_name) {
  types <- vapply(columns, get_column_type, character(1))
  if ("list or matrix" %in% types) {
    raise_error(
      "type", "Column '", column_name, "' must be an atomic vector; got a list or a matrix. ",
      "Split it into separate columns."
    )
  }
  if (setequal(types, c("logical", "numeric")) && all(unlist(columns) %in% c(0, 1, NA))) {
    return("numeric")
  }
  types <- types[!duplicated(types)]
  if (length(types) > 1) {
    raise_error(
      "type", "Column '", column_name, "' must have the same type in all tables; got ",
      paste0(types, " in table '", names(types), "'", collapse = " and "), "."
    )
  }
  types[[1]]
}

# The result is ordered if any column is, and only the ordered columns then determine the order.
stack_categories <- function(columns, column_name) {
  values <- unlist(lapply(columns, as.character), use.names = FALSE)
  if (!any(vapply(columns, is.factor, logical(1)))) {
    return(structure(values, labels = merge_value_labels(columns, column_name)))
  }
  is_ordered <- any(vapply(columns, is.ordered, logical(1)))
  sequences <- lapply(Filter(if (is_ordered) is.ordered else is.factor, columns), levels)
  all_levels <- union(unlist(sequences), values[!is.na(values)])
  sorted_levels <- sort_levels(all_levels, sequences)
  if (is_ordered && is.null(sorted_levels)) {
    orders <- vapply(sequences, paste, character(1), collapse = " < ")
    unordered_levels <- setdiff(all_levels, unlist(sequences))
    raise_error(
      "value", "The levels of column '", column_name, "' have a conflicting or undetermined ",
      "order: ", paste0(orders, " in table '", names(orders), "'", collapse = "; "),
      if (length(unordered_levels) > 0) paste0("; no order for ", toString(unordered_levels)),
      ". Give it the same levels in all tables, with factor(x, levels, ordered = TRUE)."
    )
  }
  factor(values, if (is.null(sorted_levels)) all_levels else sorted_levels, ordered = is_ordered)
}

# Returns the order of `levels` that agrees with all `sequences`, or NULL unless there is exactly
# one. Levels that are numbers are sorted as numbers, if that agrees with all `sequences`.
sort_levels <- function(levels, sequences) {
  is_consistent <- function(candidate) {
    !any(vapply(sequences, function(sequence) is.unsorted(match(sequence, candidate)), logical(1)))
  }
  numbers <- suppressWarnings(as.numeric(levels))
  has_numeric_order <- !anyNA(numbers) && !anyDuplicated(numbers)
  if (has_numeric_order && is_consistent(levels[order(numbers)])) return(levels[order(numbers)])

  edges <- lapply(sequences, function(sequence) {
    indices <- match(sequence, levels)
    rbind(utils::head(indices, -1), indices[-1])
  })
  graph <- igraph::make_graph(unlist(edges, use.names = FALSE), n = length(levels))
  if (!igraph::is_dag(graph)) return(NULL)
  indices <- as.integer(igraph::topo_sort(graph))
  # A topological order is unique if and only if edges join all of its consecutive vertices.
  is_unique <- length(indices) == 1 ||
    all(graph[from = utils::head(indices, -1), to = indices[-1]] > 0)
  if (is_unique) levels[indices]
}

# The union of the columns' value labels, or NULL. A label must have the same codes in all tables
# that use it, unless its code does not occur in the data. A code may be worded differently.
merge_value_labels <- function(columns, column_name) {
  label_sets <- lapply(unname(columns), get_value_labels)
  labels <- unlist(label_sets)
  if (is.null(labels)) return(NULL)
  used_labels <- labels[labels %in% unlist(lapply(columns, unique))]
  for (label in unique(names(used_labels))) {
    code_sets <- lapply(label_sets, function(set) sort(as.character(set[names(set) == label])))
    code_sets <- unique(Filter(length, code_sets))
    if (length(code_sets) > 1) {
      raise_error(
        "value", "Column '", column_name, "' must have the same coding in all tables; the label '",
        label, "' has the codes ", toString(unique(unlist(code_sets))), "."
      )
    }
  }
  labels[!duplicated(labels)]
}

# Gives each group's fit in `result` the column prototypes of `inputs`, for converting new rows.
attach_group_prototypes <- function(result, inputs) {
  result$fits <- lapply(result$fits, structure, prototypes = attr(inputs, "prototypes"))
  result
}
