#' Test whether groups' networks differ
#'
#' A permutation test at one common penalty: overall, for each edge, and for centralities. The
#' tables have partial correlations without the lasso's shrinkage. Differences are studentised, so
#' the groups may differ in size, tails, missing values and autocorrelation.
#'
#' @inheritParams glassostat_path
#' @inheritParams bootstrap_network
#' @param x The rows of all groups, or a formula with `data`; or a list with a table for each group.
#'   The tables' columns are matched by name, and their factor levels are merged in order.
#' @param by The name of the column with the group labels, or the labels. Or the table of a second
#'   group, if `x` is that of the first.
#' @param penalty A number, or a rule for the pooled rows. By default `sqrt(log(p) / n)` for the
#'   smallest group.
#' @param paired A column name, or a label for each row: the unit, such as a person, that is
#'   observed in several groups.
#' @param clusters A column name, or a cluster label for each row.
#' @param centrality The names of the centralities to test.
#' @param n_permutations The number of permutations.
#' @return A report with `print` and `plot` methods. It has `pvalue`, `strength_pvalue`, the tables
#'   `edges` and `centrality`, and each group's fit in `fits`.
#' @examples
#' comparison <- compare_groups(iris, by = "Species", n_permutations = 99)
#' comparison
#' plot(comparison)
#' @export
compare_groups <- function(x, by = NULL, penalty = NULL, paired = NULL, clusters = NULL,
                           centrality = c("strength", "expected_influence"), communities = NULL,
                           ..., n_permutations = 1000, seed = NULL, n_jobs = NULL) {
  stacked <- stack_groups(
    x, by,
    argument_expressions = c(substitute(x), substitute(by)),
    options = list(..., clusters = clusters, paired = paired)
  )
  inputs <- build_model_inputs(
    x = stacked$x, ...,
    clusters = clusters, row_arguments = list(by = stacked$by, paired = paired)
  )
  comparison <- call_python(
    "compare_groups",
    inputs = inputs, penalty = penalty, centrality = as.list(centrality),
    communities = as_group_factor(communities, get_input_variables(inputs), "communities"),
    n_permutations = n_permutations, seed = resolve_seed(seed), n_jobs = as_optional_integer(n_jobs)
  )
  attach_group_prototypes(comparison, inputs)
}

# The names of the network's variables in the result of build_model_inputs().
get_input_variables <- function(inputs) {
  columns <- if (is.null(inputs$columns)) colnames(inputs$data) else unlist(inputs$columns)
  if (is.data.frame(inputs$covariates)) columns else setdiff(columns, unlist(inputs$covariates))
}
