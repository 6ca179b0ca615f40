test_that("scores, refits, centralities and bounds are consistent with the fit", {
  x <- make_chain_data()
  fit <- glassostat(x)
  expect_equal(mean_score(fit, x) * 400, fit$llf)
  expect_equal(refit(penalized(fit))$precision, fit$precision, tolerance = 1e-3)
  expect_equal(centralities(fit)["V3", "betweenness"], 4)
  expect_gt(bounds(fit)$precision_max_error, 0)
  expect_output(print(bounds(fit)), "Optimisation error")
})

test_that("resampling is independent of n_jobs, accepts clusters and can be plotted", {
  withr::local_pdf(NULL)
  fit <- glassostat(make_chain_data())
  sequential <- plot(bootstrap_network(fit, 10, seed = 0))
  parallel <- bootstrap_network(fit, 10, seed = 0, n_jobs = 2)
  expect_identical(sequential$edges, parallel$edges)
  expect_gt(plot(case_dropping(fit, 20))$cs_coefficient[["edges"]], 0.5)
  expect_equal(bootstrap_network(fit, 3, clusters = factor(rep(1:40, 10)))$n_resamples, 3)
})

test_that("paths and neighbourhood selection recover the chain's edges", {
  withr::local_pdf(NULL)
  x <- make_chain_data()
  expect_equal(plot(glassostat_path(x, c(0.3, 0.9)))$table$n_edges, c(0, 4))
  expect_equal(nrow(tidy(glassostat_path(x, 0.3))), 4)
  expect_equal(nrow(neighborhoods(x, 0.2, "and")$edges), 4)
})

test_that("compare_groups detects an edge whose sign differs", {
  x <- make_chain_data()
  x$V1[1:200] <- -x$V1[1:200]
  comparison <- compare_groups(x, rep(c("u", "v"), each = 200), n_permutations = 19)
  expect_equal(comparison$pvalue, 0.05)
})

test_that("the theory functions return the known values for a chain and a diamond", {
  truth <- simulate_chain(64, 0.2)
  expect_equal(theory_constants(truth)$alpha, 1 - 2 * 0.2 - 0.2^2)
  expect_equal(theory_guarantee(truth, 1000)$required_nobs, 1.8225384e14, tolerance = 1e-6)
  diamond <- simulate_diamond(0.23)
  expect_false(theory_witness(diamond, diamond$covariance, 1e-3)$succeeds)
})

test_that("simulated populations have the requested graph, which large samples recover", {
  expect_equal(sum(simulate_scale_free(9)$precision != 0), 9 + 2 * 8)
  expect_equal(population(simulate_grid(2, 0.1)$precision), simulate_grid(2, 0.1))
  expect_equal(recovery(simulate_star(6, 3, 0.5), c(5, 2000), trials = 5)$sensitivity[2], 1)
  expect_lt(plan_rows(simulate_random(6), trials = 5)$nobs, 1000)
})
