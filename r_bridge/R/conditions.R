# A condition of the classes glassostat_<type>, glassostat_<severity> and <severity>, where
# `severity` is "error" or "warning".
build_condition <- function(type, message, severity) {
  structure(
    list(message = message, call = NULL),
    class = c(paste0("glassostat_", c(type, severity)), severity, "condition")
  )
}

# Raises an error of class glassostat_<category>_error. `...` is concatenated into its message.
raise_error <- function(category, ...) {
  stop(build_condition(paste0(category, "_error"), paste0(...), "error"))
}

# Converts an exception or a warning in Python's reply, a list of `type` and `message`.
convert_python_condition <- function(python_condition, severity) {
  build_condition(python_condition$type, python_condition$message, severity)
}
