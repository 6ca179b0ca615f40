test_that("a joint fit finds the differing edge, and can be verified, saved and bootstrapped", {
  withr::local_pdf(NULL)
  x <- make_chain_data(800)
  x$V1[1:400] <- -x$V1[1:400]
  site <- rep(c("u", "v"), each = 400)
  joint_fits <- list(
    glassostat_joint(x, site),
    glassostat_joint(x, site, penalty = 0.2, similarity = 0.1, coupling = "fused")
  )
  for (fit in joint_fits) {
    expect_equal(subset(fit$edges, differs)$source, "V1")
    estimates <- sapply(fit$fits, function(group_fit) coef(group_fit)[["V1 -- V2"]])
    expect_equal(sign(estimates), c(u = -1, v = 1))
    expect_true(verify(fit)$agrees)
    expect_equal(load_fit(save_fit(fit, withr::local_tempfile(), data = TRUE)), fit)
    expect_equal(sum(tidy(fit)$differs), 2)
    expect_equal(nrow(plot(fit)), 5)
    stability <- plot(bootstrap_network(fit, 5))
    expect_equal(stability$edges$differs[1], 1)
    expect_equal(nrow(communities(stability$groups$u)), 5)
    expect_true(glance(fit)$converged)
    expect_equal(glance(stability)$n_resamples, 5)
  }
  expect_error(glassostat_joint(x, replace(site, 3, NA)), "such as row 3")
})

test_that("a hidden factor is detected, and the fit can be scored and bootstrapped", {
  hidden_factor <- withr::with_seed(1, rnorm(1500))
  x <- sample_rows(simulate_chain(20, 0.4), 1500, seed = 1) + hidden_factor
  fit <- glassostat(x, hidden = "auto")
  expect_equal(dim(fit$loadings), c(20, fit$n_hidden))
  expect_equal(fit$n_hidden, 1)
  expect_equal(nrow(fit$edges), 19)
  expect_equal(AIC(fit), fit$aic)
  expect_equal(mean_score(fit, x) * 1500, fit$llf)
  expect_equal(bootstrap_network(fit, 2)$n_failed, 0)
  expect_true(verify(glassostat(x, 0.05, hidden_penalty = 0.5))$agrees)
  expect_error(confint(fit), "hidden factors; see bootstrap_network")
})

test_that("a cross-validated joint fit scores new rows, and has a common network", {
  x <- cbind(make_chain_data(), subject = rep(1:4, each = 100) + 0)
  is_train <- seq_len(400) %% 2 == 0
  fit <- glassostat_joint(x[is_train, ], "subject", "cv", similarity = 0)
  expect_gt(fit$selection$shrinkage[1], 0.5)
  new_rows <- x[!is_train, ]
  scores <- score_samples(fit, new_rows, by = "subject")
  expect_equal(unname(scores[51:100]), unname(score_samples(fit$fits[["2"]], new_rows[51:100, ])))
  expect_equal(mean_score(fit, new_rows[1:5], by = new_rows$subject), mean(scores))
  expect_error(mean_score(fit, new_rows), "their groups as `by`")
  expect_setequal(tidy(common_network(fit))$term, CHAIN_EDGE_NAMES)
})
