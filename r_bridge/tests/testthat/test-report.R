render_report <- function(...) {
  path <- withr::local_tempfile(fileext = ".html")
  write_report(..., path = path)
  paste(readLines(path, encoding = "UTF-8", warn = FALSE), collapse = "\n")
}

expect_phrases <- function(page, phrases) {
  missing_phrases <- Filter(function(phrase) !grepl(phrase, page, fixed = TRUE), phrases)
  testthat::expect_equal(missing_phrases, character())
}

test_that("a report has the fit, its analyses and its options, and no row label", {
  x <- make_chain_data()
  rownames(x) <- paste0("patient-", seq_len(nrow(x)))
  fit <- glassostat(x)
  comparison <- compare_groups(x, rep(1:2, 200), n_permutations = 9)
  page <- render_report(
    fit, suppressWarnings(sample_posterior(fit, 20)), bootstrap_network(fit, 3),
    case_dropping(fit, 4), unserialize(serialize(comparison, NULL)),
    title = "<b>", groups = list(first = 1:2, second = 3:5), descriptions = c(V2 = "An item")
  )
  expect_phrases(page, c(
    "5 variables from 400 rows", "chains of 20 draws", "3 bootstrap resamples", "4 subsamples",
    "9 permutations", "Adjusted p-value", "method = ", "<h1>&lt;b&gt;</h1>",
    '"groupLabels":["first","second"]', '"descriptions":["","An item","","",""]'
  ))
  expect_false(grepl("patient-", page, fixed = TRUE))
})

test_that("every kind of fit has a report", {
  x <- make_chain_data()
  expect_phrases(render_report(neighborhoods(x, 0.2)), "neighbourhood selection")
  expect_phrases(render_report(glassostat(cov = cov(x), nobs = 400)), "given covariance matrix")
  joint <- glassostat_joint(x, rep(1:2, 200))
  expect_phrases(render_report(joint, bootstrap_network(joint, 2)), "within each group")
  subjects <- rep(1:10, each = 40)
  panel <- glassostat_temporal(x, subject = subjects)
  comparison <- compare_temporal(x, subjects > 5, subject = subjects)
  page <- render_report(panel, bootstrap_network(panel, 2), comparison)
  expect_phrases(page, c("vector autoregression", "resamples of subjects", "q-value"))
})

test_that("a report refuses other objects, and analyses of another fit", {
  fit <- glassostat(make_chain_data())
  expect_error(render_report(fit, fit), "got glassostat", class = "glassostat_type_error")
  other <- bootstrap_network(glassostat(make_chain_data(), 0.3), 2)
  expect_error(render_report(fit, other), "another network", class = "glassostat_value_error")
  other_fit <- glassostat(make_chain_data()[1:200, ])
  expect_error(render_report(fit, case_dropping(other_fit, 2)), "case dropping of another network")
  posterior <- suppressWarnings(sample_posterior(other_fit, 20))
  expect_error(render_report(fit, posterior), "posterior of another network")
  comparison <- compare_groups(make_chain_data() + 1, rep(1:2, 200), n_permutations = 2)
  expect_error(render_report(fit, comparison), "comparison of other rows")
})

test_that("the installer requests the report's libraries", {
  expect_equal(add_report_extra("/src/glassostat"), "/src/glassostat[report]")
  expect_equal(add_report_extra("git+file:///src"), "glassostat[report] @ git+file:///src")
})
