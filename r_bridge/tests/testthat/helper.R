set.seed(1)

CHAIN_EDGE_NAMES <- paste0("V", 1:4, " -- V", 2:5)

# The same rows at each call, from a chain graph on V1 to V5.
make_chain_data <- function(row_count = 400) {
  sample_rows(simulate_chain(5, 0.5), row_count, seed = 1)
}

# The chain data, with a categorical covariate, a numeric covariate and weights.
make_survey_data <- function() {
  cbind(make_chain_data(), site = c("u", "v", "w", "z"), age = sin(1:400), w = 1 + (1:400) %% 3)
}

# Runs `code` in a new R process, and returns the lines of its stdout and stderr.
run_in_subprocess <- function(code, python = Sys.getenv("RETICULATE_PYTHON")) {
  script <- withr::local_tempfile(lines = c("library(glassostat)", "pdf(NULL)", code))
  withr::local_envvar(RETICULATE_PYTHON = python, R_TESTS = "")
  system2(file.path(R.home("bin"), "Rscript"), script, stdout = TRUE, stderr = TRUE)
}

# Evaluates `code`, and returns the qgraph object of each network that it draws.
capture_graphs <- function(code) {
  graphs <- list()
  record_graph <- function(x) graphs[[length(graphs) + 1]] <<- x
  namespace <- asNamespace("qgraph")
  tracer <- bquote(.(record_graph)(x))
  suppressMessages(trace("plot.qgraph", tracer, print = FALSE, where = namespace))
  on.exit(suppressMessages(untrace("plot.qgraph", where = namespace)))
  withr::with_pdf(NULL, code)
  graphs
}

# Evaluates `code`, and returns the shapes of the last network figure that it draws.
capture_shapes <- function(code) {
  captured <- new.env()
  namespace <- asNamespace("glassostat")
  tracer <- bquote(assign("shapes", shapes, envir = .(captured)))
  suppressMessages(trace("draw_shapes", tracer, print = FALSE, where = namespace))
  on.exit(suppressMessages(untrace("draw_shapes", where = namespace)))
  withr::with_pdf(NULL, code)
  captured$shapes
}

# The legend's lines, which follow the edges, each have a label such as "+0.5".
count_drawn_edges <- function(shapes) {
  length(shapes$lines$count) - sum(grepl("^[+-][0-9]", shapes$texts$text))
}

TRUE_COMMUNITIES <- rep(1:3, each = 4)

# Twelve variables, which correlate more strongly within TRUE_COMMUNITIES than between them.
make_community_data <- function() {
  covariance <- kronecker(diag(3), matrix(0.6, 4, 4)) + 0.2 + diag(12)
  sample_rows(solve(covariance), 1500, seed = 1)
}
