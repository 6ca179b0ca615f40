test_that("a formula specifies the variables, and the covariates after |", {
  survey <- make_survey_data()
  expected <- glassostat(survey, covariates = c("site", "age"), weights = "w")$precision
  expect_equal(glassostat(~ . | site + age, data = survey, weights = w)$precision, expected)
  expect_equal(glassostat(~ . - w | site + age, survey, weights = survey$w)$precision, expected)
  expect_equal(glassostat(~ V1 + exp(V2), survey)$variables, c("V1", "exp(V2)"))
  expect_equal(nobs(glassostat(~ V1 + V2 | site * age, survey)), 393)
  expect_error(glassostat(V1 ~ V2, survey), "no response")
  expect_error(glassostat(~ V1 * V2, survey), "no interactions")
  expect_error(glassostat(survey, clusters = "school"), "'school'")
})

test_that("after a formula, the data and the penalty are accepted in either order", {
  x <- make_chain_data()
  expected <- glassostat(x, 0.2)
  fits <- list(
    glassostat(~ ., 0.2, x),
    glassostat(~ ., x, 0.2),
    glassostat(~ ., x, penalty = 0.2)
  )
  for (fit in fits) {
    expect_equal(coef(fit), coef(expected))
    expect_equal(as.list(getCall(fit))[c("penalty", "data")], alist(penalty = 0.2, data = x))
  }
})

test_that("new rows are encoded with the transformations and levels of the fitted rows", {
  survey <- make_survey_data()
  fit <- glassostat(~ V1 + scale(V2) + V3 | poly(age, 2) + site, survey)
  expect_equal(fitted(fit, survey[1:2, ]), fitted(fit)[1:2, ])
  expect_equal(score_samples(fit, survey[7, ]), score_samples(fit)[7])
  expect_equal(score_samples(fit, survey[1:2, ]), score_samples(fit)[1:2])
  expect_equal(dim(simulate(fit, 2, covariates = survey[1:2, ])), c(2, 3))
})

test_that("update changes the formula, the data or an option", {
  survey <- make_survey_data()
  x <- survey[1:5]
  fit <- glassostat(~ . - w - age | site, survey)
  expect_equal(deparse(formula(fit)), "~V1 + V2 + V3 + V4 + V5 | site")
  updated_fit <- update(fit, ~ . - V5 | . + age, penalty = 0.1)
  expected <- glassostat(survey, 0.1, columns = 1:4, covariates = survey[c("site", "age")])
  expect_equal(coef(updated_fit), coef(expected))
  expect_equal(nobs(update(fit, data = survey[1:100, ])), 97)
  expect_equal(update(glassostat(x), ~ . - V1)$variables, names(x)[-1])
  expect_equal(nobs(update(glassostat(x), data = x[1:50, ])), 50)
  expect_equal(update(refit(glassostat(x, 0.9)), penalty = 0.3), refit(glassostat(x, 0.3)))
})

test_that("an unpenalised fit predicts like lm, and simulates its covariance", {
  x <- make_chain_data()
  fit <- glassostat(x, 0)
  regression <- lm(V3 ~ ., x)
  expect_equal(fitted(fit)$V3, unname(fitted(regression)))
  expect_equal(residuals(fit)$V3, unname(residuals(regression)))
  prediction <- predict(fit, transform(x[5:6, ], V3 = NA), se.fit = TRUE)
  expected <- transform(x[5:6, ], V3 = fitted(regression)[5:6])
  expect_equal(prediction$fit, expected, ignore_attr = TRUE)
  expect_equal(rownames(prediction$fit), c("5", "6"))
  expect_equal(prediction$se.fit$V3, rep(sqrt(mean(residuals(regression)^2)), 2))
  expect_equal(cov(simulate(fit, 50000, seed = 1)), fit$covariance, tolerance = 0.03)
  expect_equal(augment(fit)$.resid_V3, residuals(fit)$V3)
  expect_equal(mean_score(fit, x), mean(score_samples(fit)))
})

test_that("coef, confint and vcov describe the same edges", {
  fit <- glassostat(make_chain_data())
  intervals <- confint(fit, level = 0.999)
  expect_equal(dimnames(intervals), list(names(coef(fit)), c("0.05 %", "99.95 %")))
  half_widths <- (intervals[, 2] - intervals[, 1]) / 2
  expect_equal(sqrt(diag(vcov(fit))), half_widths / qnorm(0.9995), tolerance = 0.02)
  expect_equal(rownames(confint(fit, "V1 -- V5")), "V1 -- V5")
})

test_that("anova computes the likelihood-ratio test of nested graphs", {
  fit <- glassostat(make_chain_data())
  saturated_fit <- glassostat(make_chain_data(), 0)
  table <- anova(fit, saturated_fit, n_resamples = 1000, seed = 1)
  deviance <- 2 * (saturated_fit$llf - fit$llf)
  # The simulated mean has a relative standard error of 0.02, and the Bartlett factor is near 1.
  expect_equal(table$Chisq[2], deviance, tolerance = 0.08)
  expect_lt(abs(table[["Pr(>Chisq)"]][2] - pchisq(table$Chisq[2], 6, lower.tail = FALSE)), 0.02)
  set.seed(1)
  first <- anova(fit, saturated_fit, n_resamples = 10)
  set.seed(1)
  expect_identical(anova(fit, saturated_fit, n_resamples = 10), first)
})

test_that("every result has tidy and glance methods", {
  x <- make_chain_data()
  fit <- glassostat(x)
  stability <- bootstrap_network(fit, 5)
  results <- list(
    fit, inference(fit), bounds(fit), verify(fit), stability, difference_test(stability),
    case_dropping(fit, 5), glassostat_path(x), neighborhoods(x, 0.2),
    compare_groups(x, rep(1:2, 200), n_permutations = 9), theory_constants(simulate_chain(4, 0.2))
  )
  for (result in results) {
    expect_true(all(c("term", "estimate") %in% names(tidy(result))))
    expect_gt(nrow(tidy(result)), 0)
    expect_equal(nrow(glance(result)), 1)
    expect_false("analysis" %in% names(glance(result)))
  }
  table <- tidy(fit, conf.int = TRUE)
  expect_equal(cbind(table$conf.low, table$conf.high), unname(confint(fit)))
  expect_true(all(table$p.value < 1e-6))
})

test_that("qgraph and igraph accept a fit", {
  fit <- glassostat(make_chain_data())
  expect_equal(sort(qgraph::qgraph(fit, DoNotPlot = TRUE)$Edgelist$weight), sort(unname(coef(fit))))
  expect_equal(unname(qgraph::centrality(fit)$OutDegree), centralities(fit)$strength)
  graph <- igraph::as.igraph(fit, side = c(V5 = "end"))
  expect_equal(igraph::E(graph)$distance, 1 / unname(coef(fit)))
  expect_equal(igraph::V(graph)$side, c(NA, NA, NA, NA, "end"))
  expect_equal(as.data.frame(fit), fit$edges)
})

test_that("Python's messages use R syntax, except in quoted user input", {
  x <- make_chain_data()
  expect_error(glassostat(cor(x)), "glassostat(cov = S, nobs = n)", fixed = TRUE)
  expect_error(glassostat(x, serial = "a=True"), "TRUE, FALSE or \"auto\"; got 'a=True'")
  expect_error(glassostat(x, method = "kendall", center = FALSE), "center = FALSE has")
  covariance_fit <- glassostat(cov = cor(x), penalty = 0.1)
  expect_error(bootstrap_network(covariance_fit), "glassostat(x)", fixed = TRUE)
})

test_that("rule names are case-insensitive", {
  x <- make_chain_data()
  expect_equal(glassostat(x, "EBIC")$edges, glassostat(x, EBIC())$edges)
})

test_that("worker processes terminate when R exits", {
  skip_on_os("windows")
  worker_pids <- run_in_subprocess(c(
    "invisible(bootstrap_network(glassostat(swiss, 0.2), 4, n_jobs = 2))",
    "worker_pool <- reticulate::import('glassostat._utils.worker_pool') # used without n_jobs",
    "run_batch <- reticulate::py_eval('list')",
    "batches <- reticulate::iterate(worker_pool$run_with_workers(run_batch, 1:8, 2L, 1L))",
    "code <- '[x.pid for x in __import__(\"multiprocessing\").active_children()]'",
    "writeLines(format(reticulate::py_eval(code)))"
  ))
  expect_equal(length(worker_pids), 3, info = paste(worker_pids, collapse = "\n"))
  expect_false(any(tools::pskill(as.integer(worker_pids), signal = 0)))
})

test_that("rstandard divides the residuals by their standard deviations", {
  fit <- glassostat(make_chain_data(), 0)
  expected <- sweep(residuals(fit), 2, sqrt(diag(fit$precision)), `*`)
  expect_equal(rstandard(fit), expected)
})
