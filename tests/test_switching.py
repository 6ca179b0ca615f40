"""Each row of the manual's page on switching, compared with the package that it names."""

import re

import numpy as np
import pytest

from tests.helpers import REPOSITORY_ROOT

PAGE_TEXT = (REPOSITORY_ROOT / "docs" / "switching.md").read_text("utf-8")
# Each section has one table with rows of (peer call, glassostat call).
EQUIVALENT_CALLS, SIMILAR_CALLS = (
    re.findall(r"^\| `(.*?)`[^|]*\| `(.*?)`", section, re.M)
    for section in PAGE_TEXT.split("\n## ")[1:]
)

SETUP_SCRIPT = """
library(glasso)
library(huge)
library(qgraph)
set.seed(1)
latent <- cbind(matrix(rnorm(2000), 400) + rnorm(400), rnorm(400))
datasets <- list(
  items = as.matrix(na.omit(psych::bfi[1:10])),
  # glasso() does not terminate on the covariance matrix in the original units.
  series = scale(matrix(Seatbelts, nrow(Seatbelts))[, 1:6]) %*% diag(1:6),
  ratings = pmin(pmax(round(5 + 1.7 * latent), 0), 10)
)
rho <- 0.1
rhos <- c(0.3, 0.2)
# Returns the variables that the page's calls use.
build_variables <- function(x) {
  colnames(x) <- paste0("A", seq_len(ncol(x)))
  list(x = x, S = cov(x), R = cor(x), fit = glassostat(x, 0.15))
}
compute_partials <- function(theta) -cov2cor((theta + t(theta)) / 2)[upper.tri(theta)]
"""
MAX_DIFFERENCE_SCRIPT = """
compute_path_differences <- function(expected, actual) {
  thetas <- if (is.null(expected$icov)) asplit(expected$wi, 3) else expected$icov
  partials <- unlist(lapply(lapply(thetas, as.matrix), compute_partials))
  expected_weights <- sort(abs(partials), TRUE)
  actual_weights <- sort(abs(actual$edges$partial_correlation), TRUE)
  expected_weights - c(actual_weights, 0 * expected_weights)[seq_along(expected_weights)]
}
compute_differences <- function(expected, actual) {
  if (is.matrix(actual)) {
    expected - actual
  } else if (inherits(actual, "glassostat")) {
    compute_partials(expected$wi) - compute_partials(actual$precision)
  } else if (inherits(actual, "glassostat_path")) {
    compute_path_differences(expected, actual)
  } else if (is.data.frame(actual)) {
    is_connected <- all(is.finite(expected$ShortestPathLengths))
    c(
      expected$OutDegree - actual$strength, expected$Betweenness - 2 * actual$betweenness,
      if (is_connected) expected$Closeness / actual$closeness - 1
    )
  } else {
    coefficients <- if (is.null(expected$beta)) expected$wi else expected$beta[[1]]
    t(as.matrix(coefficients)) - actual$coefficients
  }
}
unlist(lapply(datasets, function(x) {
  variables <- build_variables(x)
  evaluate_call <- function(code) eval(str2lang(code), variables)
  mapply(function(peer_call, glassostat_call) {
    max(abs(compute_differences(evaluate_call(peer_call), evaluate_call(glassostat_call))))
  }, peer_calls, glassostat_calls)
}))
"""
# Each value is the largest absolute difference between the two sides of a statement on the page.
EXCEPTIONS_SCRIPT = """
compare_partials <- function(correlation, x, ...) {
  expected <- glasso(correlation, rho, penalize.diagonal = FALSE)$wi
  max(abs(compute_partials(expected) - compute_partials(glassostat(x, rho, ...)$precision)))
}
compare_polychoric <- function(x) {
  x <- as.data.frame(x)
  compare_partials(cor_auto(x), x, method = "polychoric")
}
incomplete <- replace(latent, sample(length(latent), 200), NA)
pairwise <- cor(incomplete, use = "pairwise")
wide <- matrix(rnorm(200), 10) + rnorm(10)
exclusive <- cbind(rep(c(1, 0), c(12, 388)), rep(c(0, 1), c(388, 12)))
count_edges <- function(...) nrow(glassostat(datasets$series, EBIC(), ...)$edges)

fit <- build_variables(datasets$ratings)$fit
stopifnot(identical(centralities(fit)$degree > 0, rep(c(TRUE, FALSE), c(5, 1))))
component_closeness <- centrality(as.matrix(fit)[1:5, 1:5])$Closeness
list(
  equal = c(
    pairwise = compare_partials(pairwise, incomplete, missing = "pairwise"),
    peer_closeness = max(centrality(fit)$Closeness),
    closeness = max(abs(centralities(fit)$closeness / c(component_closeness, Inf) -
      c(rep((4 / 5)^2, 5), 0))),
    gaussian_column = compare_polychoric(cbind(latent[, 1], latent[, 2:3] > 0))
  ),
  different = c(
    em = compare_partials(pairwise, incomplete),
    default_levels = compare_polychoric(datasets$ratings),
    indefinite = compare_partials(huge.npn(wide, "skeptic"), wide, method = "spearman"),
    scaled_ratings = compare_polychoric(scale(datasets$items)),
    empty_cell = compare_polychoric(exclusive),
    skewed_column = compare_polychoric(cbind(exp(latent[, 1]), latent[, 2:3] > 0)),
    series_edges = count_edges(serial = FALSE) - count_edges()
  )
)
"""
PEER_TOL = 1e-3  # the peers stop at a change of about 1e-4


@pytest.mark.r("glasso", "huge", "psych")
def test_equivalent_calls_give_equal_results(run_with_r_package):
    peer_calls, glassostat_calls = np.array(EQUIVALENT_CALLS).T
    differences = run_with_r_package(
        SETUP_SCRIPT + MAX_DIFFERENCE_SCRIPT,
        peer_calls=peer_calls,
        glassostat_calls=glassostat_calls,
    )
    assert len(differences) == 3 * 11
    assert differences[~(differences < PEER_TOL)].to_dict() == {}


@pytest.mark.r("glasso", "huge", "psych")
def test_results_differ_as_documented(run_with_r_package):
    differences = run_with_r_package(SETUP_SCRIPT + EXCEPTIONS_SCRIPT)
    assert (differences["equal"] < PEER_TOL).all(), differences["equal"]
    assert (differences["different"] > PEER_TOL).all(), differences["different"]


@pytest.mark.r("glasso", "huge", "psych")
def test_similar_calls_return_nonempty_results(run_with_r_package):
    _, glassostat_calls = np.array(SIMILAR_CALLS).T
    code = """
    variables <- list(x = datasets$items, fit = glassostat(datasets$items))
    variables$boot <- bootstrap_network(variables$fit, 5)
    lengths(lapply(glassostat_calls, function(code) eval(str2lang(code), variables)))
    """
    result_lengths = run_with_r_package(SETUP_SCRIPT + code, glassostat_calls=glassostat_calls)
    assert np.count_nonzero(result_lengths) == len(SIMILAR_CALLS) == 10
