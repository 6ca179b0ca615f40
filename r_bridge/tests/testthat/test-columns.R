SITE_CODES <- c(north = 307, east = 101, south = 205, west = 1e5)

test_that("labelled covariates are categories by every route", {
  skip_if_not_installed("haven")
  x <- cbind(make_chain_data(), age = sin(1:400), site = unname(SITE_CODES))
  x[1:2] <- x[1:2] + 3 * (x$site == 205)
  as_factors <- transform(x, site = factor(site))
  labeled <- x
  labeled$site <- haven::labelled(x$site, SITE_CODES)
  fit_functions <- list(
    function(data) glassostat(data, covariates = "site"),
    function(data) glassostat(~ . | site, data),
    function(data) glassostat(~ V1 + V2 + V3 | site * age, data),
    function(data) glassostat_joint(unname(split(data, x$age > 0)), covariates = "site")$fits[[1]]
  )
  for (fit_data in fit_functions) {
    fit <- fit_data(labeled)
    expected <- fit_data(as_factors)
    expect_equal(fit$precision, expected$precision)
    expect_equal(fitted(fit, labeled[3:4, ]), fitted(expected, as_factors[3:4, ]))
    expect_equal(fitted(fit, x[3:4, ]), fitted(expected, as_factors[3:4, ]))
    expect_error(fitted(fit, transform(x, site = 7)), "new level")
  }
  expect_equal(nobs(glassostat(x[1:5], covariates = labeled$site)), 397)
  expect_warning(
    expect_warning(fit <- glassostat(~ V1 + V2 | as.numeric(site), labeled), "may be labels"),
    "code for missing"
  )
  expect_equal(nobs(fit), 399)
})

test_that("a measurement with a few labels is a slope, without its user-missing values", {
  skip_if_not_installed("haven")
  x <- cbind(make_chain_data(), age = replace(round(50 + 20 * sin(1:400)), 1:40, NA))
  labeled <- x
  labels <- c(oldest = 70, refused = -99)
  labeled$age <- haven::labelled_spss(replace(x$age, 1:40, -99), labels, na_values = -99)
  for (formula in c(~ V1 + V2 | age, ~ scale(age) + V1)) {
    fields <- c("precision", "location")
    actual <- suppressWarnings(glassostat(formula, labeled))
    expect_equal(actual[fields], suppressWarnings(glassostat(formula, x))[fields])
  }
})

test_that("labelled variables and groups are ordered by their codes", {
  skip_if_not_installed("haven")
  x <- data.frame(lapply(make_chain_data(), findInterval, c(-1, 1)))
  labeled <- x
  labeled[] <- lapply(x, haven::labelled, c(often = 1, always = 2, never = 0))
  expected <- glassostat(x, method = "polychoric")$precision
  expect_equal(glassostat(labeled, method = "polychoric")$precision, expected)
  wave <- haven::labelled(rep(c(10, 2, 1, 3), 100), c(after = 10, before = 1))
  expect_named(glassostat_joint(x, wave)$fits, c("1", "2", "3", "10"))
})

test_that("an integer identifier after | gives a warning, and a measurement does not", {
  x <- make_chain_data()
  x$age <- withr::with_seed(1, sample(18:70, 400, replace = TRUE))
  x$subject_id <- x$age + 1000L
  x$unit <- rep(101:140, 10)
  for (name in c("subject_id", "unit")) {
    expect_warning(
      glassostat(as.formula(paste("~ V1 + V2 |", name)), x), paste0(name, ".* a factor"),
      class = "glassostat_data_warning"
    )
  }
  expect_silent(glassostat(~ V1 + V2 | age + scale(subject_id) + factor(unit), x))
})

test_that("a difftime in other units is converted for new rows", {
  x <- make_chain_data()
  x$V1 <- as.difftime(x$V1, units = "days")
  x$V5 <- as.difftime(x$V5, units = "weeks")
  new_rows <- x[1:3, ]
  units(new_rows$V1) <- "hours"
  units(new_rows$V5) <- "mins"
  fits <- list(
    refit(glassostat(x, covariates = "V5")),
    glassostat(~ V1 + V2 + V4 | V5, x),
    glassostat(~ as.numeric(V1) + V2 + V4 | poly(as.numeric(V5), 2), x),
    glassostat_joint(x, rep(1:2, 200), covariates = "V5")$fits[[1]]
  )
  for (fit in fits) {
    expect_equal(fitted(fit, new_rows), fitted(fit, x[1:3, ]))
    expect_equal(simulate(fit, 3, 1, new_rows["V5"]), simulate(fit, 3, 1, x[1:3, "V5", FALSE]))
  }
  loaded_fit <- load_fit(save_fit(fits[[1]], withr::local_tempfile()))
  expect_error(fitted(loaded_fit, new_rows), "'V1' is a difftime", class = "glassostat_type_error")
})

test_that("dates, times and their differences are converted for new rows", {
  x <- make_chain_data()
  x$day <- as.Date("2020-01-01") + round(30 * x$V3)
  x$start <- as.POSIXct("2020-01-01", tz = "UTC")
  x$end <- x$start + c(30, 3600 * (10 + x$V4[-1])) # in seconds, but in hours without row 1
  fit <- glassostat(~ V1 + V2 + V5 | as.numeric(day) + I(end - start), x)
  new_rows <- transform(x[2:4, ], day = as.POSIXct(format(day), tz = "Asia/Tokyo"))
  new_rows$start <- as.Date("2020-01-01")
  expect_equal(fitted(fit, new_rows), fitted(fit)[2:4, ], ignore_attr = "row.names")
})

test_that("an ordered covariate keeps its contrasts if new rows have strings", {
  survey <- make_survey_data()
  fit <- glassostat(~ V1 + V2 | site * age, transform(survey, site = ordered(site)))
  expect_equal(fitted(fit, survey[1:4, ]), fitted(fit)[1:4, ])
})

test_that("penalty_weights accepts an igraph with edge weights", {
  x <- make_chain_data()
  fit_graph <- function(graph) glassostat(x, 0.1, penalty_weights = graph)$precision
  edges <- data.frame(source = c("V3", "V1"), target = c("V2", "V5"), weight = c(Inf, 0))
  expect_equal(fit_graph(igraph::graph_from_data_frame(edges)), fit_graph(edges))
  unnamed_graph <- igraph::make_graph(c(3, 2, 1, 5), directed = FALSE)
  expect_error(fit_graph(unnamed_graph), "no edge attribute `weight`")
  igraph::E(unnamed_graph)$weight <- edges$weight
  expect_equal(fit_graph(unnamed_graph), fit_graph(edges))
  expect_error(fit_graph(igraph::add_edges(unnamed_graph, 2:3, weight = 1)), "several for 2 -- 3")
  expect_error(fit_graph(igraph::as.igraph(glassostat(x))), "graph of a fit")
})

test_that("cov accepts a lower triangle", {
  full <- cor(make_chain_data())
  rows <- Map(head, asplit(full, 1), 1:5)
  for (triangle in list(replace(full, upper.tri(full), NA), rows)) {
    expect_equal(
      glassostat(cov = triangle, nobs = 400)$precision, glassostat(cov = full, nobs = 400)$precision
    )
  }
})

test_that("a two-level factor is a binary variable", {
  x <- transform(make_chain_data(), V1 = V1 > 0)
  expected <- coef(glassostat(x))
  x$V1 <- factor(x$V1, labels = c("no", "yes"))
  expect_equal(coef(glassostat(x)), expected)
  expect_equal(coef(glassostat(~ ., x)), expected)
})
