test_that("a saved fit works in a new process, without Python and with it", {
  fit <- glassostat(make_chain_data())
  file <- withr::local_tempfile()
  saveRDS(fit, file)
  load_code <- sprintf("fit <- readRDS(%s)", deparse(file))
  output <- run_in_subprocess(
    c(
      load_code, "print(fit); summary(fit); plot(fit, groups = c(1, 1, 2, 2, 3)); tidy(fit)",
      "tryCatch(refit(fit), glassostat_setup_error = function(e) cat(conditionMessage(e)))"
    ),
    python = "/no/python/here"
  )
  expect_null(attr(output, "status"))
  expect_match(output, "Duality gap", all = FALSE)
  expect_match(output, "qgraph draws the network", all = FALSE)
  expect_match(output, "install_glassostat", all = FALSE)

  bootstrap_code <- "cat(sum(bootstrap_network(refit(fit), 5, seed = 0)$edges$std))"
  output <- run_in_subprocess(c(load_code, bootstrap_code))
  expected <- sum(bootstrap_network(refit(fit), 5, seed = 0)$edges$std)
  expect_equal(as.numeric(output), expected, tolerance = 1e-6)
})

test_that("fits stored in formats 1 and 2 can be used, and a newer format is rejected", {
  # Each was written by its make-*.R with the release that it names. Never regenerate them.
  files <- c("format-1.rds", "format-1-reading.rds", "format-2.rds")
  for (fit in do.call(c, lapply(test_path(files), readRDS))) {
    expect_equal(refit(fit)$nobs, fit$nobs)
    expect_equal(refit(refit(fit))$nobs, fit$nobs)
    expect_output(print(summary(fit)), "Graphical lasso")
    expect_equal(nrow(glance(fit)), 1)
    expect_setequal(names(coef(refit(fit))), names(coef(fit)))
    expect_equal(load_fit(save_fit(fit, withr::local_tempfile()))$edges, fit$edges)
    if (fit$refit) expect_equal(refit(fit)$precision, fit$precision)
    if (!is.null(fit$inputs$data)) expect_equal(bootstrap_network(fit, 2)$n_failed, 0)
  }
  fit$format_version <- 1000
  expect_error(refit(fit), "newer glassostat")
})

test_that("every result type stored in format 3 can be used", {
  results <- readRDS(test_path("format-3.rds"))
  file <- withr::local_tempfile()
  for (fit in c(results$fits, results$joint)) {
    expect_equal(load_fit(save_fit(fit, file, data = TRUE))$edges, fit$edges)
    expect_true(verify(fit)$agrees)
  }
  expect_equal(nrow(communities(results$bootstrap)), 6)
  loaded_fit <- load_fit(test_path("format-3.glassostat"))
  expect_true(is.finite(mean_score(loaded_fit, diag(6)[1:2, ])))
})

test_that("every result type stored in format 4 can be used", {
  results <- readRDS(test_path("format-4.rds"))
  file <- withr::local_tempfile()
  withr::local_pdf(NULL)
  for (result in c(results$fits, results[c("joint", "neighborhoods", "posterior")])) {
    expect_equal(result$format_version, 4)
    loaded_edges <- load_fit(save_fit(result, file, data = TRUE))$edges
    expect_equal(loaded_edges[names(result$edges)], result$edges)
  }
  for (result in c(results$fits[1], results[names(results) != "fits"])) {
    expect_output(print(result))
    expect_gt(nrow(tidy(result)), 0)
    expect_no_error(plot(result))
  }
  updated_fit <- update(results$fits[[2]], ~ . - V3, data = make_chain_data())
  expect_equal(updated_fit$variables, c("V1", "V2"))
  expect_equal(nrow(forecast(results$temporal)), 6 * 5)
  expect_equal(nrow(centralities(results$posterior, "strength")), 5)
  expect_equal(nrow(communities(results$bootstrap)), 5)
})

test_that("stored results whose state is a list can be used", {
  results <- readRDS(test_path("format-4-list-state.rds"))
  for (fit in results$fits) {
    expect_equal(rownames(residuals(fit)), paste0("row", 1:120))
    expect_equal(penalized(refit(fit))$precision, fit$precision)
    expect_true(verify(fit)$agrees)
  }
  expect_equal(residuals(results$fits$numeric), residuals(results$fits$coded))
  expect_equal(nrow(communities(results$bootstrap)), 5)
})

test_that("a fit that keeps R's serialised table has the rows of one that Python stores", {
  x <- make_chain_data(120)
  ratings <- as.data.frame(lapply(x, function(column) as.integer(round(column))))
  ratings[1, ] <- NA
  ratings$V2[5] <- NA
  labeled <- `rownames<-`(x, paste0("\u00e9", 1:120))
  for (table in list(unname(as.matrix(x)), x[120:3, ], labeled, ratings)) {
    fit <- glassostat(table, 0.1)
    loaded_fit <- load_fit(save_fit(fit, withr::local_tempfile(), data = TRUE))
    expect_named(fit$state, c("document", "arrays", "table"))
    expect_named(loaded_fit$state, c("document", "arrays"))
    expect_equal(residuals(loaded_fit), residuals(fit))
    expected <- residuals(fit, table)[rownames(residuals(fit)), ]
    expect_equal(residuals(fit), expected, ignore_attr = "row.names")
  }
  fit$state$table <- utils::head(fit$state$table, -8)
  expect_error(refit(fit), "truncated or damaged", class = "glassostat_value_error")
})

test_that("save_fit and load_fit round-trip a fit, with or without its data", {
  x <- make_chain_data()
  fit <- glassostat(x, method = "kendall")
  file <- withr::local_tempfile()
  loaded_fit <- load_fit(save_fit(fit, file, data = TRUE))
  fields <- setdiff(names(fit), "state") # only the new fit's has R's serialised table
  expect_identical(loaded_fit[fields], fit[fields])
  expect_identical(refit(loaded_fit), refit(fit), ignore_attr = "call")
  fit_without_data <- load_fit(save_fit(fit, file))
  expect_identical(fit_without_data[c("edges", "summary")], fit[c("edges", "summary")])
  expect_identical(mean_score(refit(fit_without_data), x), mean_score(fit, x))
  expect_error(bootstrap_network(fit_without_data), "data = TRUE")
  saveRDS(fit, file)
  expect_error(load_fit(file), "not a file that glassostat saved")
})

test_that("a version mismatch and an invalid source raise setup errors", {
  expect_error(check_version("0.0.1", "Reinstall."), "0.0.1", class = "glassostat_setup_error")
  expect_error(install_glassostat("glassostat"), "existing path or a git")
})

test_that("save_fit requires a logical `data`, and writes nothing otherwise", {
  fit <- glassostat(make_chain_data())
  file <- withr::local_tempfile()
  for (data in list("no", NA, 1, c(FALSE, FALSE), make_chain_data())) {
    expect_error(save_fit(fit, file, data), "TRUE or FALSE", class = "glassostat_type_error")
  }
  expect_false(file.exists(file))
})

test_that("save_fit signals Python's warning if the file reveals a row", {
  fit <- suppressWarnings(glassostat(make_chain_data(), covariates = c("v", rep("u", 399))))
  expect_warning(save_fit(fit, withr::local_tempfile()), "one row", class = "glassostat_warning")
})

test_that("compile_kernels returns the directory of the compiled code", {
  directory <- compile_kernels()
  expect_gt(length(list.files(directory, "run_sweeps.*[.]nbc$")), 0)
})
