# Column classes that are sent to Python as they are.
SUPPORTED_COLUMN_CLASSES <- c("factor", "Date", "POSIXct", "integer64")

# A labelled covariate is categorical if more than this fraction of its distinct values have labels.
# A measurement has labels only for its end points or for special codes.
MIN_LABELED_FRACTION <- 0.5

# Converts a column to a type that Python can read. SPSS's user-missing values become NA. The result
# keeps any value `labels` and `units` as attributes.
as_plain_column <- function(column) {
  if (inherits(column, "POSIXlt")) return(as.POSIXct(column))
  is_classed_vector <- is.object(column) && is.atomic(column)
  if (!is_classed_vector || inherits(column, SUPPORTED_COLUMN_CLASSES)) return(column)

  values <- structure(as.vector(unclass(column)), dim = dim(column))
  if (inherits(column, "difftime")) return(as.difftime(values, units = units(column)))
  # haven's is.na() method applies only once that package is loaded, so read its attributes.
  is_user_missing <- values %in% attr(column, "na_values")
  na_range <- attr(column, "na_range")
  if (length(na_range) > 0) {
    is_user_missing <- is_user_missing | (values >= na_range[1] & values <= na_range[2])
  }
  values <- replace(values, which(is.na(column) | is_user_missing), NA)
  structure(values, labels = get_value_labels(column), units = get_units(column))
}

get_value_labels <- function(column) attr(column, "labels", exact = TRUE)

# The units of a difftime, or of a column from the packages units or Hmisc, as a string; or NULL.
get_units <- function(column) {
  units <- attr(column, "units", exact = TRUE)
  if (!is.list(units)) return(units)
  products <- vapply(unclass(units), paste, character(1), collapse = "*")
  paste(products, collapse = "/")
}

# Whether a result of as_plain_column() has numbers that stand for categories.
has_category_codes <- function(column) {
  labels <- get_value_labels(column)
  if (is.null(labels) || !is.numeric(column)) return(FALSE)
  isTRUE(mean(unique(column[!is.na(column)]) %in% labels) > MIN_LABELED_FRACTION)
}

# Makes the labelled `covariate_names` of `table` categorical for Python. The levels are the numeric
# codes, which is not valid in R, so that new rows match whether or not they have labels.
encode_labeled_covariates <- function(table, covariate_names = names(table)) {
  if (!is.data.frame(table) || length(covariate_names) == 0) return(table)
  columns <- unclass(table)
  for (index in which(names(columns) %in% covariate_names)) {
    column <- columns[[index]]
    if (!has_category_codes(column)) next
    codes <- sort(unique(as.vector(column)))
    columns[[index]] <- structure(match(column, codes), levels = codes, class = "factor")
  }
  structure(columns, class = "data.frame")
}

is_date_or_time <- function(column) inherits(column, c("Date", "POSIXct"))

# An empty vector with the class, units and time zone of `column`, or NULL if it has none of them.
extract_prototype <- function(column) {
  if (is_date_or_time(column) || inherits(column, "difftime")) return(unname(column[0]))
  if (!is.null(get_units(column))) structure(numeric(), units = get_units(column))
}

# A named list of the prototypes of the columns of the data frames among `...`, or NULL.
extract_prototypes <- function(...) {
  columns <- do.call(c, lapply(Filter(is.data.frame, list(...)), as.list))
  has_attributes <- lengths(lapply(columns, attributes)) > 0
  prototypes <- Filter(Negate(is.null), lapply(columns[has_attributes], extract_prototype))
  if (length(prototypes) > 0) prototypes[!duplicated(names(prototypes))]
}

# Converts `column` to the class, units and time zone of `prototype`, which may be NULL. Plain
# numbers are taken to have those units.
convert_to_prototype <- function(column, prototype, column_name) {
  if (is_date_or_time(column) && is_date_or_time(prototype)) {
    return(convert_date_or_time(column, prototype))
  }
  if (inherits(column, "difftime")) {
    if (!inherits(prototype, "difftime")) {
      raise_error(
        "type", "Column '", column_name, "' is a difftime, but the fit has no time units for it. ",
        "Convert it to the fitted units with as.numeric(x, units = ...)."
      )
    }
    units(column) <- units(prototype)
  }
  distinct_units <- unique(c(get_units(prototype), get_units(column)))
  if (length(distinct_units) > 1) {
    raise_error(
      "value", "Column '", column_name, "' must have the units '", distinct_units[1], "'; got '",
      distinct_units[2], "'."
    )
  }
  column
}

# A date corresponds to its midnight, and a time to its date in its own time zone.
convert_date_or_time <- function(column, prototype) {
  if (inherits(prototype, "Date")) return(as.Date(as.POSIXlt(column)))
  time_zone <- c(attr(prototype, "tzone"), "")[1]
  if (inherits(column, "Date")) column <- as.POSIXct(format(column), time_zone, format = "%F")
  structure(column, tzone = time_zone)
}

# Converts the columns of new rows to the result of extract_prototypes() for the fitted rows.
convert_to_prototypes <- function(table, prototypes) {
  if (!is.data.frame(table)) return(table)
  for (index in seq_along(table)) {
    column <- .subset2(table, index)
    if (is.null(extract_prototype(column))) next
    name <- names(table)[index]
    table[[index]] <- convert_to_prototype(column, prototypes[[name]], name)
  }
  table
}
