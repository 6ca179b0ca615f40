SECRET <- "confidential-value"

expect_no_secret <- function(result) {
  testthat::expect_length(grepRaw(SECRET, serialize(result, NULL), fixed = TRUE), 0)
}

reload <- function(result) unserialize(serialize(result, NULL))

test_that("a fit stores only the local variables that its formula uses", {
  fit_locally <- function(survey, unused_argument) {
    V1 <- SECRET # shadowed by a column
    value <- SECRET # shadowed by a parameter
    poly <- SECRET # not a function
    settings <- list(degree = 2, password = SECRET)
    offset <- 10
    shift <- function(value, count) if (count == 0) value else shift(value + offset, count - 1)
    transform_value <- function(value) log(shift(value, 2))
    glassostat(~ V1 + transform_value(V2) + V3 | poly(age, settings$degree), survey)
  }
  survey <- make_survey_data()
  fit <- fit_locally(cbind(survey, name = SECRET))
  for (result in list(fit, refit(fit), penalized(fit), formula(fit))) expect_no_secret(result)

  fit <- reload(fit)
  expect_equal(fitted(fit, survey[1:3, ]), fitted(fit)[1:3, ])
  expected <- glassostat(~ V1 + log(V2 + 20) + V3 | poly(age, 2), survey, 0.1)
  expect_equal(unname(coef(update(fit, penalty = 0.1))), unname(coef(expected)))

  update_locally <- function(fit) {
    password <- SECRET
    exponent <- 3
    update(fit, ~ . + I(V4^exponent), data = survey[1:100, ])
  }
  updated_fit <- reload(update_locally(fit))
  expect_no_secret(updated_fit)
  expect_equal(fitted(updated_fit, survey[1:3, ]), fitted(updated_fit)[1:3, ])
})

test_that("a formula without data keeps its vectors, and a closure keeps its dots", {
  fit_locally <- function(x, ...) {
    a <- x$V1
    round_value <- function(value) round(value, ...)
    glassostat(~ a + round_value(x$V2), 0.1)
  }
  fit <- fit_locally(cbind(make_chain_data(), name = SECRET), digits = 1)
  expect_no_secret(fit)
  expect_equal(coef(update(reload(fit))), coef(fit))
})

test_that("values that do.call inlines are reduced to what the fit uses", {
  fit_locally <- function(survey) {
    select_rule <- function() EBIC()
    graph <- igraph::make_graph(c("V1", "V2"), directed = FALSE)
    graph <- igraph::set_graph_attr(igraph::set_edge_attr(graph, "weight", value = 0), "x", SECRET)
    list(
      do.call(glassostat, list(~ . - name - age | site, survey, weights = "w")),
      do.call("glassostat", list(~ V1 + V2, data = survey, weights = quote(w / 2))),
      do.call(glassostat, list(survey, select_rule, columns = 2:4, covariates = "site")),
      do.call(glassostat, list(data = survey, columns = 2:4, penalty_weights = graph)),
      eval(bquote(glassostat(~ V1 + V2, data = head(.(survey), 100))))
    )
  }
  for (fit in fit_locally(cbind(name = SECRET, make_survey_data()))) {
    expect_no_secret(fit)
    expect_equal(coef(update(reload(fit))), coef(fit))
    expect_equal(update(reload(fit), penalty = 0.3)$penalty, 0.3)
  }
})

test_that("no other result refers to the caller's environment", {
  analyze_locally <- function(survey) {
    fit <- glassostat(~ V1 + V2, survey)
    list(
      neighborhoods(~ V1 + V2, 0.1, data = survey),
      glassostat_path(~ V1 + V2, 0.1, data = survey),
      glassostat_joint(~ V1 + V2, "site", data = survey),
      compare_groups(~ V1 + V2, "site", data = survey, n_permutations = 3),
      bootstrap_network(fit, 2, statistic = function(w) w[1, 2]),
      anova(fit, glassostat(~ V1 + V2, survey, 1))
    )
  }
  expect_no_secret(analyze_locally(cbind(make_survey_data(), name = SECRET)))
})
