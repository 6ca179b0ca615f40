# Two tables whose columns V1 repeat `first` and `second`.
make_tables <- function(first, second) {
  tables <- list(a = data.frame(V1 = 0, V2 = sin(1:200)), b = data.frame(V1 = 0, V2 = cos(1:200)))
  tables$a$V1 <- rep(first, length.out = 200)
  tables$b$V1 <- rep(second, length.out = 200)
  tables
}

stack_first_columns <- function(first, second) {
  stack_tables(make_tables(first, second), options = list())$x$V1
}

make_ordered <- function(...) ordered(c(...), levels = c(...))

test_that("tables with different levels and column orders give the result of one table", {
  x <- make_chain_data()
  levels <- c("never", "rarely", "often", "always")
  x[] <- lapply(x, cut, c(-Inf, -1, 0, 1, Inf), levels, ordered_result = TRUE)
  site <- rep(c("a", "b"), each = 200)
  x$V1[site == "a" & x$V1 == "never"] <- "rarely"
  tables <- lapply(split(x, site), droplevels)
  tables$b <- rev(tables$b)
  run_comparison <- function(...) compare_groups(..., n_permutations = 19, seed = 1)
  expect_equal(run_comparison(tables)$edges, run_comparison(x, site)$edges)
  expect_equal(glassostat_joint(tables)$edges, glassostat_joint(x, site)$edges)
})

test_that("levels are merged in their only consistent order", {
  merge_levels <- function(...) levels(stack_first_columns(...))
  expect_equal(merge_levels(make_ordered("z", "a"), make_ordered("m", "z")), c("m", "z", "a"))
  expect_equal(merge_levels(ordered(c(1, 9, 20)), ordered(c(1, 10))), c("1", "9", "10", "20"))
  expect_equal(merge_levels(make_ordered(3, 2), make_ordered(2, 1)), c("3", "2", "1"))
  expect_equal(merge_levels(factor("yes"), factor(c("no", "yes"))), c("no", "yes"))
  expect_equal(merge_levels(factor(c("u", "v")), factor(c("w", "x"))), c("u", "v", "w", "x"))
  expected <- rep(make_ordered("low", "high"), 200)
  expect_identical(stack_first_columns(factor(c("low", "high")), expected[1:2]), expected)
  expect_identical(stack_first_columns(c("low", "high"), expected[1:2]), expected)
  expect_identical(stack_first_columns(NA_real_, expected[1:2]), replace(expected, 1:200, NA))
})

test_that("conflicting or undetermined orders are rejected by name", {
  for (second in list(make_ordered("high", "low"), make_ordered("low", "mid"), "other")) {
    expect_error(
      glassostat_joint(make_tables(make_ordered("low", "high"), second)),
      "column 'V1'.*low < high in table 'a'", class = "glassostat_value_error"
    )
  }
})

test_that("units are converted, and incompatible types are rejected by name", {
  days <- as.difftime(1, units = "days")
  hours <- as.difftime(12, units = "hours")
  expect_equal(stack_first_columns(days, hours), rep(days * c(1, 0.5), each = 200))
  noon <- as.POSIXct("2020-01-01 12:00", tz = "Asia/Tokyo")
  expect_equal(unique(stack_first_columns(as.Date("2020-01-01"), noon)), noon - c(43200, 0))
  expect_equal(unique(stack_first_columns(TRUE, 0)), c(1, 0))
  for (pair in list(list(ordered(1:3), 1:3), list(1, "1"), list(days, 1), list(TRUE, 1:2))) {
    expect_error(
      glassostat_joint(do.call(make_tables, pair)), "'V1' must have the same type.*table 'b'",
      class = "glassostat_type_error"
    )
  }
  tables <- make_tables(1:3, 1:3)
  attr(tables$a$V1, "units") <- "cm"
  attr(tables$b$V1, "units") <- "m"
  expect_error(glassostat_joint(tables), "'V1' must have the units 'cm'; got 'm'")
})

test_that("unselected columns need not be compatible", {
  tables <- split(cbind(id = 1, make_chain_data()), c("a", "b"))
  tables$b$id <- "text"
  expected <- glassostat_joint(lapply(tables, `[`, -1))$edges
  expect_equal(glassostat_joint(tables, columns = -1)$edges, expected)
})

test_that("value labels are merged, and conflicting codes are rejected", {
  skip_if_not_installed("haven")
  first <- haven::labelled(c(1, 2), c(agree = 1, disagree = 2))
  merged <- stack_first_columns(first, haven::labelled(3, c(unsure = 3)))
  expect_equal(attr(merged, "labels"), c(agree = 1, disagree = 2, unsure = 3))
  reversed <- haven::labelled(c(1, 2), c(disagree = 1, agree = 2))
  expect_error(stack_first_columns(first, reversed), "'V1'.*label 'agree' has the codes 1, 2")
})
