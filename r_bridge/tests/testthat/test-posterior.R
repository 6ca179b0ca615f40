survey <- make_survey_data()
fit <- glassostat(survey[1:5], method = "pearson")
posterior <- sample_posterior(fit, 250, seed = 1)

test_that("the posterior classifies every pair of a chain", {
  pairs <- tidy(posterior)
  expect_equal(nrow(pairs), 10)
  expect_setequal(pairs$term[pairs$evidence == "present"], CHAIN_EDGE_NAMES)
  expect_true(all(pairs$conf.low <= pairs$estimate & pairs$estimate <= pairs$conf.high))
  expect_true(all(tidy(posterior, conf.level = 0.5)$conf.high[1:4] < pairs$conf.high[1:4]))
  expect_equal(glance(posterior)$n_present, 4)
  expect_output(print(posterior), "Pairs present: +4")
  expect_match(summary(posterior)$latex, "Posterior")
  expect_true(all(fit$edges$probability > 0.99))
})

test_that("set.seed fixes the draws, and short chains warn", {
  sample_briefly <- function() {
    set.seed(3)
    expect_warning(result <- sample_posterior(fit, 10), class = "glassostat_convergence_warning")
    result$edges
  }
  expect_identical(sample_briefly(), sample_briefly())
})

test_that("centralities, differences and draws have intervals and indices from 1", {
  table <- centralities(posterior, "strength")
  expect_true(all(table$lower < table$estimate & table$estimate < table$upper))
  tests <- difference_test(posterior, "strength")
  expect_true(tests$significant[tests$first == "V3" & tests$second == "V1"])
  bridges <- difference_test(posterior, "bridge_strength", communities = c(1, 1, 2, 2, 2))
  expect_true(bridges$first[1] %in% c("V2", "V3"))
  expect_equal(range(draws(posterior)$chain), c(1, 4))
  expect_equal(range(draws(posterior)$draw), c(1, 250))
})

test_that("a posterior predicts, and is saved and loaded", {
  expect_equal(mean_score(posterior, survey), mean_score(fit, survey), tolerance = 0.01)
  incomplete <- transform(survey[1:3, 1:5], V2 = NA)
  expect_equal(predict(posterior, incomplete), predict(fit, incomplete), tolerance = 0.05)
  expect_equal(dim(simulate(posterior, 3)), c(3, 5))
  restored <- load_fit(save_fit(posterior, withr::local_tempfile()))
  expect_s3_class(restored, "glassostat_posterior")
  expect_identical(restored$edges, posterior$edges)
})

test_that("the plots show the evidence", {
  withr::local_pdf(NULL)
  expect_equal(plot(posterior)["V1", "V2"], "Present, positive")
  expect_identical(plot(posterior, "intervals"), posterior)
  expect_equal(dim(plot_centrality(posterior)), c(5, 2))
  shapes <- capture_shapes(plot(posterior, "network", rings = TRUE, groups = "communities"))
  expect_equal(count_drawn_edges(shapes), 4)
})
