# Caches Python's entry point, as `call`, from the first use until R exits.
bridge <- new.env(parent = emptyenv())

FIT_CLASSES <- c("glassostat", "glassostat_joint")

# The results that are one network, as Python's NetworkResult is.
ESTIMATED_NETWORK_CLASSES <- c("glassostat", "glassostat_neighborhoods")

# These also include the parts of a temporal fit that cannot be resampled or saved on their own.
NETWORK_CLASSES <- c(ESTIMATED_NETWORK_CLASSES, "glassostat_network")

get_default_virtualenv <- function() {
  file.path(tools::R_user_dir("glassostat", "data"), "python")
}

get_python_executable <- function(virtualenv) {
  relative_path <- if (.Platform$OS.type == "windows") "Scripts/python.exe" else "bin/python"
  file.path(virtualenv, relative_path)
}

#' Install the Python package
#'
#' Creates a virtual environment, installs the Python package of the same name into it, and
#' compiles it as [compile_kernels()] does. That environment is used from then on, unless
#' `RETICULATE_PYTHON`, `RETICULATE_PYTHON_ENV` or reticulate's `use_` functions select another.
#' `VIRTUAL_ENV` and a project's `.venv` do not.
#'
#' @param source The directory of the glassostat repository, a wheel, or a `git+` URL.
#' @param python The executable of Python 3.11 or later that creates the environment.
#' @return The path of the environment's Python executable, invisibly.
#' @examples
#' # Installing takes a minute and needs the network, so this only shows the call.
#' quote(install_glassostat("~/src/glassostat"))
#' @export
install_glassostat <- function(source, python = Sys.which("python3")) {
  # A bare name would install whichever package has that name on the package index.
  if (file.exists(source)) {
    source <- normalizePath(source)
  } else if (!startsWith(source, "git+")) {
    raise_error("setup", "`source` must be an existing path or a git+ URL; got '", source, "'.")
  }

  # R puts the system's libraries first, and another Python would then load the wrong libpython.
  library_path <- Sys.getenv("LD_LIBRARY_PATH")
  on.exit(Sys.setenv(LD_LIBRARY_PATH = library_path))
  Sys.unsetenv("LD_LIBRARY_PATH")

  virtualenv <- get_default_virtualenv()
  virtualenv_python <- get_python_executable(virtualenv)
  run_python(python, c("-m", "venv", virtualenv))
  run_python(virtualenv_python, c("-m", "pip", "install", "--upgrade", add_report_extra(source)))
  message("Compiling the numerical code, which takes up to a minute.")
  # -P imports the installed package, even if the working directory is the repository.
  run_python(virtualenv_python, c("-P", "-c", "import glassostat; glassostat.compile_kernels()"))
  message("Installed. If Python is already running in this R session, restart R.")
  invisible(virtualenv_python)
}

#' Compile the numerical code ahead
#'
#' Compiles every method now, so that no later call waits for it. [install_glassostat()] does this,
#' so it is needed only with a Python environment of your own, or on another type of processor.
#' The machine code is cached in the directory that the environment variable `NUMBA_CACHE_DIR`
#' names, or else beside the Python package.
#'
#' @return The cache directory, invisibly.
#' @examples
#' # Compiling takes up to a minute, so this only shows the call.
#' quote(compile_kernels())
#' @export
compile_kernels <- function() {
  invisible(call_python("compile_kernels"))
}

# Returns pip's requirement for a path or a URL, with the libraries that write_report() needs.
add_report_extra <- function(source) {
  if (startsWith(source, "git+")) return(paste("glassostat[report] @", source))
  paste0(source, "[report]")
}

run_python <- function(executable, arguments) {
  if (!nzchar(executable) || system2(executable, shQuote(arguments)) != 0) {
    command_line <- paste(c(executable, arguments), collapse = " ")
    raise_error("setup", "The command `", command_line, "` failed. Python >= 3.11 is required.")
  }
}

# Whether the user selected a Python for reticulate, as opposed to one that it would discover.
has_explicit_python <- function() {
  # reticulate has no public accessor for the requests of its use_ functions.
  requested_pythons <- asNamespace("reticulate")$.globals$use_python_versions
  variables <- Sys.getenv(c("RETICULATE_PYTHON", "RETICULATE_PYTHON_ENV"))
  length(requested_pythons) > 0 || any(nzchar(variables))
}

# Imports the Python package, from the default environment unless the user selected another.
import_package <- function() {
  default_python <- get_python_executable(get_default_virtualenv())
  if (file.exists(default_python) && !has_explicit_python()) {
    # Only this variable precedes VIRTUAL_ENV, ./.venv and Poetry in every version of reticulate.
    Sys.setenv(RETICULATE_PYTHON = default_python)
    on.exit(Sys.unsetenv("RETICULATE_PYTHON"))
  }
  reticulate::import("glassostat")
}

format_setup_remedy <- function() {
  default_python <- get_python_executable(get_default_virtualenv())
  active_python <- if (reticulate::py_available()) reticulate::py_config()$python
  # The executables are symbolic links, which may have the same target.
  directories <- normalizePath(dirname(c(default_python, active_python)), mustWork = FALSE)
  if (file.exists(default_python) && length(unique(directories)) > 1) {
    return(paste0(
      "reticulate is using ", active_python, ". To use the environment of install_glassostat(), ",
      "restart R and first call Sys.setenv(RETICULATE_PYTHON = ", deparse(default_python), ")."
    ))
  }
  paste(
    "Run install_glassostat(<path of the repository>), or set RETICULATE_PYTHON to a Python",
    "that has the package, and restart R."
  )
}

# Starts Python, and returns the function that maps a serialised request to a serialised reply.
import_entry_point <- function() {
  package <- tryCatch(
    import_package(),
    error = function(error) {
      raise_error(
        "setup", "The Python package glassostat could not be imported (",
        trimws(conditionMessage(error)), "). ", format_setup_remedy()
      )
    }
  )
  check_version(package$`__version__`, format_setup_remedy())
  entry <- reticulate::import("glassostat._r_bridge.entry")
  # R skips Python's exit handlers, so worker processes would outlive it and keep a pipe open.
  reg.finalizer(bridge, function(bridge) entry$stop_workers(), onexit = TRUE)
  entry$handle_request
}

check_version <- function(actual_version, remedy) {
  expected_version <- as.character(utils::packageVersion("glassostat"))
  if (!identical(actual_version, expected_version)) {
    raise_error(
      "setup", "The Python package glassostat must have the R package's version, ",
      expected_version, "; got ", actual_version, ". ", remedy
    )
  }
}

# Re-encodes all strings and labels in `x`. Only R knows the encoding of its unmarked strings.
convert_to_utf8 <- function(x) {
  if (is.character(x)) {
    x <- enc2utf8(x)
  } else if (is.list(x)) {
    original_attributes <- attributes(x)
    x <- lapply(unclass(x), convert_to_utf8)
    attributes(x) <- original_attributes
  }
  label_attributes <- intersect(c("names", "levels", "dimnames", "row.names"), names(attributes(x)))
  for (name in label_attributes) {
    if (!is.numeric(attr(x, name))) attr(x, name) <- convert_to_utf8(attr(x, name))
  }
  x
}

# Runs a Python command with the named arguments `...`, and signals its warnings and error in R.
# Only serialised bytes are exchanged, so nothing depends on reticulate's type conversions.
# Write `command` as a complete string literal in every call, so that a search finds it.
call_python <- function(command, ...) {
  if (is.null(bridge$call)) bridge$call <- import_entry_point()
  arguments <- list(command = command, ...)
  arguments$penalty <- resolve_penalty(arguments$penalty)
  # c() drops the attributes, such as "terms", whose environments Python cannot deserialise.
  arguments$inputs <- c(arguments$inputs)

  # In a UTF-8 locale, a string is in UTF-8 or is marked with its encoding, which Python reads.
  if (!l10n_info()[["UTF-8"]]) arguments <- convert_to_utf8(arguments)
  table <- arguments$inputs[["data"]]
  if (!is.null(table)) {
    table <- serialize_value(table)
    arguments$inputs[["data"]] <- NULL
  }
  reply <- unserialize(bridge$call(serialize_value(arguments), table))
  for (python_warning in reply$warnings) {
    warning(convert_python_condition(python_warning, "warning"))
  }
  if (!is.null(reply$error)) stop(convert_python_condition(reply$error, "error"))
  value <- reply$value
  # A fit keeps the bytes that were sent, so that Python need not send the rows back.
  if (inherits(value, "glassostat") && "table" %in% names(value$state)) value$state$table <- table
  value
}

serialize_value <- function(value) serialize(value, NULL, xdr = FALSE, version = 2)

call_on_fit <- function(command, fit, ...) call_python(command, fit = extract_state(fit), ...)

call_on_network <- function(command, network, ...) {
  call_python(command, fit = extract_state(network, NETWORK_CLASSES), ...)
}

# The fields from which Python restores a result. Only formats 1 and 2 have `inputs`.
extract_state <- function(result, classes = "glassostat") {
  validate_result(result, classes)
  unclass(result)[intersect(c("format_version", "inputs", "state"), names(result))]
}

validate_result <- function(result, classes) {
  if (!inherits(result, classes)) {
    raise_error(
      "type", "Expected an object of class ", paste(classes, collapse = " or "), "; got ",
      class(result)[1], "."
    )
  }
  if (is.null(result$state)) {
    raise_error(
      "value", "This ", class(result)[1], " object has no `state`, so it supports only print() ",
      "and tidy(). Fit the data again."
    )
  }
}

# R's 100 is a double, but Python's seeds and job counts must be integers.
as_optional_integer <- function(x) if (is.null(x)) NULL else as.integer(x)

# A NULL seed is drawn from R's random number generator, so that set.seed() applies.
resolve_seed <- function(seed) {
  if (is.null(seed)) sample.int(.Machine$integer.max, 1) else as.integer(seed)
}
