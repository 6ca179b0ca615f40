test_that("SPSS's user-missing values are treated as NA", {
  skip_if_not_installed("haven")
  x <- round(make_chain_data())
  with_na <- transform(x, V1 = replace(V1, 1:30, NA), V2 = replace(V2, 31:50, NA))
  x$V1 <- haven::labelled_spss(replace(x$V1, 1:30, 99), c(refused = 99), na_values = 99)
  x$V2 <- haven::labelled_spss(replace(x$V2, 31:50, c(-8, -9)), na_range = c(-9, -8))
  x$V3 <- haven::labelled(x$V3, c(neutral = 0))
  expect_equal(glassostat(x)$precision, glassostat(with_na)$precision)
})

test_that("unselected columns are ignored, even if Python cannot read them", {
  x <- make_chain_data()
  infinite_date <- as.Date(Inf, origin = "1970-01-01")
  wide_data <- cbind(x, day = infinite_date, text = "\xff", g = c("u", "v"))
  wide_data$nested <- rep(list(identity), 400)
  fit <- glassostat(wide_data, columns = 1:5)
  expect_identical(fit, glassostat(x), ignore_attr = "call")
  expect_equal(mean_score(fit, wide_data), mean_score(fit, x))
  expect_equal(nobs(glassostat(wide_data, columns = names(x), covariates = "g")), 399)
  expect_identical(
    compare_groups(wide_data, "g", columns = names(x), n_permutations = 9, seed = 1),
    compare_groups(x, wide_data$g, n_permutations = 9, seed = 1)
  )
  expect_error(glassostat(wide_data, columns = c("V1", "nothing")), "'nothing'")
})

test_that("latin1 column names are converted to UTF-8", {
  x <- make_chain_data()
  name <- "cost \x80"
  Encoding(name) <- "latin1"
  names(x)[1] <- name
  expect_identical(glassostat(x, columns = c(name, "V2"))$variables, c("cost \u20ac", "V2"))
})

test_that("set.seed makes every randomised function reproducible", {
  truth <- simulate_chain(5, 0.5)
  fit <- glassostat(make_chain_data(), 0.1)
  generators <- list(
    function() sample_rows(truth, 5),
    function() simulate_random(9),
    function() bootstrap_network(fit, 3)$edges,
    function() glassostat(make_chain_data(), CV())$selection,
    function() glassostat(make_chain_data(), "cv")$selection,
    function() recovery(truth, 50, trials = 2)
  )
  for (generate_result in generators) {
    results <- withr::with_seed(3, list(generate_result(), generate_result()))
    expect_false(identical(results[[1]], results[[2]]))
    expect_identical(withr::with_seed(3, generate_result()), results[[1]])
  }
})

test_that("the fit is invariant to row order and storage type", {
  skip_if_not_installed("tibble")
  x <- round(3 * make_chain_data())
  x$V2[x$V1 > 3] <- NA
  batch <- rep(c("u", "v", "w", "z"), 100)
  expected <- glassostat(x, covariates = batch)$precision
  row_order <- sample(400)
  integer_data <- data.frame(lapply(x, as.integer))[row_order, ]
  tables <- list(
    x[row_order, ], integer_data, as.matrix(integer_data), tibble::as_tibble(integer_data)
  )
  for (table in tables) {
    fit <- glassostat(table, covariates = factor(batch[row_order]))
    expect_equal(fit$precision, expected, tolerance = 1e-4)
  }
})
