draw_count_table <- function() {
  latent <- as.matrix(sample_rows(simulate_chain(20, 0.5), 400, seed = 1))
  rates <- withr::with_seed(1, exp(1.5 + latent + rnorm(400)))
  matrix(withr::with_seed(2, rpois(8000, rates)), 400, dimnames = list(NULL, letters[1:20]))
}

test_that("the default fits counts and proportions by the count model", {
  x <- draw_count_table()
  fit <- glassostat(x)
  expect_equal(fit$method, "counts")
  steps <- abs(match(fit$edges$source, letters) - match(fit$edges$target, letters))
  expect_equal(sum(steps == 1), 19)
  expect_lte(sum(steps > 1), 2)
  edges <- glassostat(x / rowSums(x), method = "counts")$edges
  expect_setequal(paste(edges$source, edges$target), paste(fit$edges$source, fit$edges$target))
  expect_warning(glassostat(x, method = "pearson"), 'Use method = "counts"')
  expect_error(glassostat(-x, method = "counts"), "negative values")
})

test_that("a count fit scores, predicts, simulates and is saved", {
  x <- draw_count_table()
  fit <- glassostat(x, method = "counts")
  expect_gt(mean_score(fit, x), mean_score(glassostat(x, 1, method = "counts"), x))
  incomplete <- x
  incomplete[, "e"] <- NA
  expect_gt(cor(predict(fit, incomplete)[, "e"], x[, "e"], method = "spearman"), 0.7)
  expect_equal(dim(residuals(fit)), dim(x))
  drawn <- as.matrix(simulate(fit, 400, seed = 1))
  expect_equal(drawn, round(drawn))
  expect_equal(mean(log1p(drawn)), mean(log1p(x)), tolerance = 0.1)
  path <- withr::local_tempfile()
  save_fit(fit, path)
  expect_equal(mean_score(load_fit(path), x), mean_score(fit, x))
  expect_output(print(summary(fit)), "log abundances")
})
