# `x` is a precision matrix, or a population or fit that has one.
extract_precision <- function(x) {
  is_result <- is.list(x) && !is.data.frame(x)
  as_plain_table(if (is_result) x$precision else x)
}

#' The theory of Ravikumar, Wainwright, Raskutti and Yu
#'
#' A population's constants, the guarantee of Theorems 1 and 2 with their corollaries, and the
#' primal-dual witness of one sample. The error bounds are valid only if `holds` is `TRUE`.
#'
#' @param precision The true precision matrix, a population or a fit.
#' @param nobs The sample size.
#' @param tail The tail condition.
#' @param tau Greater than 2; the guarantee fails with probability at most `p^(2 - tau)`.
#' @param sample_covariance The sample's covariance matrix.
#' @param penalty The penalty, in the units of `sample_covariance`.
#' @param sigma The sub-Gaussian parameter; 1 for Gaussian data.
#' @param m,k Moments of order `4 * m` are at most `k`.
#' @return A list, with the field names of the Python result.
#' @examples
#' truth <- simulate_chain(10, 0.2)
#' theory_constants(truth)$alpha
#' theory_guarantee(truth, 1000, BoundedMoments(2, 105))$required_nobs
#' theory_witness(truth, cov(sample_rows(truth, 5000)), 0.08)$succeeds
#' @export
theory_constants <- function(precision) {
  call_python("constants", precision = extract_precision(precision))
}

#' @rdname theory_constants
#' @export
theory_guarantee <- function(precision, nobs, tail = SubGaussian(), tau = 3) {
  call_python(
    "guarantee",
    precision = extract_precision(precision), nobs = nobs, tail = tail, tau = tau
  )
}

#' @rdname theory_constants
#' @export
theory_witness <- function(precision, sample_covariance, penalty) {
  call_python(
    "witness",
    precision = extract_precision(precision),
    sample_covariance = as_plain_table(sample_covariance),
    penalty = penalty
  )
}

#' @rdname theory_constants
#' @export
SubGaussian <- function(sigma = 1) list(kind = "sub_gaussian", sigma = sigma)

#' @rdname theory_constants
#' @export
BoundedMoments <- function(m, k) list(kind = "bounded_moments", m = m, k = k)

#' Populations with a known graph
#'
#' @param precision A positive definite matrix, or a fit.
#' @param p The number of variables.
#' @param rho The correlation between adjacent variables.
#' @param spokes The number of the hub's neighbours.
#' @param side,omega The lattice's side length, and its off-diagonal precision entry.
#' @param degree The mean degree.
#' @param links The number of edges added with each new node.
#' @param smallest_eigenvalue The smallest eigenvalue of the precision matrix, whose diagonal is 1.
#' @param population A population.
#' @param n The number of rows.
#' @param df Degrees of freedom of a multivariate t; by default rows are Gaussian.
#' @param seed A seed. By default one is drawn from R's random state, so [set.seed()] applies.
#' @return A list with `precision` and `covariance`; from `sample_rows`, a data frame.
#' @examples
#' glassostat(sample_rows(simulate_star(8, 4, 0.4), 500))
#' @export
population <- function(precision) {
  call_python("population", precision = extract_precision(precision))
}

#' @rdname population
#' @export
simulate_chain <- function(p, rho) call_python("population", graph = "chain", p = p, rho = rho)

#' @rdname population
#' @export
simulate_star <- function(p, spokes, rho) {
  call_python("population", graph = "star", p = p, spokes = spokes, rho = rho)
}

#' @rdname population
#' @export
simulate_grid <- function(side, omega) {
  call_python("population", graph = "grid", side = side, omega = omega)
}

#' @rdname population
#' @export
simulate_diamond <- function(rho) call_python("population", graph = "diamond", rho = rho)

#' @rdname population
#' @export
simulate_random <- function(p, degree = 3, smallest_eigenvalue = 0.1, seed = NULL) {
  call_python(
    "population",
    graph = "random", p = p, degree = degree,
    smallest_eigenvalue = smallest_eigenvalue, seed = resolve_seed(seed)
  )
}

#' @rdname population
#' @export
simulate_scale_free <- function(p, links = 1, smallest_eigenvalue = 0.1, seed = NULL) {
  call_python(
    "population",
    graph = "scale_free", p = p, links = links,
    smallest_eigenvalue = smallest_eigenvalue, seed = resolve_seed(seed)
  )
}

#' @rdname population
#' @export
sample_rows <- function(population, n, seed = NULL, df = NULL) {
  call_python(
    "sample_rows",
    precision = extract_precision(population), n = n, seed = resolve_seed(seed), df = df
  )
}

#' The sample size needed to recover a graph
#'
#' `recovery` simulates fits at given sample sizes. `plan_rows` searches for the sample size at
#' which the mean of the metric `goal` reaches `target`.
#'
#' @inheritParams bootstrap_network
#' @param population A population, a precision matrix or a pilot fit.
#' @param nobs Sample sizes.
#' @param penalty A number or a rule.
#' @param trials The number of simulated samples of each size.
#' @param goal `"sensitivity"`, the fraction of true edges selected, or `"success"`, exact recovery
#'   of the signed graph.
#' @param target The required mean of `goal`.
#' @param ... `prune`, `df`, `standardize`, `center` and, for `plan_rows`, `max_nobs`.
#' @return `recovery`: a data frame with a row per sample size. `plan_rows`: a list of `nobs` and
#'   such a `table`.
#' @examples
#' truth <- simulate_chain(8, 0.3)
#' recovery(truth, c(50, 500), trials = 10)
#' plan_rows(truth, trials = 10)$nobs
#' @export
recovery <- function(population, nobs, penalty = "auto", trials = 100, seed = NULL, n_jobs = NULL,
                     ...) {
  call_python(
    "recovery",
    population = extract_precision(population), nobs = nobs, penalty = penalty,
    trials = trials, seed = resolve_seed(seed), n_jobs = as_optional_integer(n_jobs), ...
  )
}

#' @rdname recovery
#' @export
plan_rows <- function(population, goal = "sensitivity", target = 0.8, penalty = "auto", trials = 50,
                      seed = NULL, n_jobs = NULL, ...) {
  call_python(
    "plan",
    population = extract_precision(population), goal = goal, target = target, penalty = penalty,
    trials = trials, seed = resolve_seed(seed), n_jobs = as_optional_integer(n_jobs), ...
  )
}
