test_that("a fit is a plain list that satisfies the optimality conditions", {
  x <- make_chain_data()
  fit <- glassostat(x, 0.1, tol = 1e-14)
  expect_identical(dimnames(fit$precision), list(names(x), names(x)))
  expect_true(all(rapply(unclass(fit), is.atomic)))
  dual <- cov2cor(fit$covariance) - cor(x)
  is_edge <- fit$precision != 0 & row(dual) != col(dual)
  expect_equal(dual[is_edge], 0.1 * sign(fit$precision[is_edge]), tolerance = 1e-5)
  expect_true(verify(fit)$agrees)
})

test_that("every input type gives the same fit", {
  x <- make_chain_data()
  expected <- glassostat(x)$precision
  expect_equal(glassostat(unname(as.matrix(x)))$precision, expected)
  expect_equal(glassostat(ts(x))$precision, expected)
  expect_equal(glassostat(cbind(x, id = "a"), columns = -6)$precision, expected)
  expect_equal(glassostat(cov = cov(x) * 399 / 400, nobs = 400)$precision, expected)
  skip_if_not_installed("tibble")
  expect_equal(glassostat(tibble::as_tibble(x))$precision, expected)
})

test_that("a third positional argument is an error unless x is a formula", {
  expect_error(
    glassostat(make_chain_data(), 0.2, "kendall"), "`x` must be a formula",
    class = "glassostat_value_error"
  )
})

test_that("integer and logical NA are missing values", {
  x <- data.frame(a = as.integer(3 * make_chain_data()$V1), b = make_chain_data()$V2 > 0)
  x$a[1:20] <- NA
  x$b[11:40] <- NA
  fit <- glassostat(x, 0, missing = "pairwise")
  expect_equal(nobs(fit), 360)
  expect_equal(cov2cor(fit$covariance), cor(x, use = "pairwise"))
})

test_that("penalty weights and covariates are passed to Python", {
  x <- make_chain_data()
  excluded_edge <- data.frame(source = "V1", target = "V2", weight = Inf)
  expect_equal(glassostat(x, 0.1, penalty_weights = excluded_edge)$precision[1, 2], 0)
  expect_equal(nrow(glassostat(x, 0.1, penalty_weights = matrix(99, 5, 5))$edges), 0)
  expect_equal(nobs(glassostat(x, covariates = "V5")), 399)
  expect_equal(nobs(glassostat(x, covariates = rep(c("u", "v", "w", "z"), 100))), 397)
})

test_that("every rule selects a penalty and can be bootstrapped", {
  x <- make_chain_data()
  expect_equal(glassostat(x, Rate(2))$penalty, 2 * sqrt(log(5) / 400))
  rules <- list(
    Auto(),
    "ebic",
    EBIC(gamma = 0, refit = TRUE),
    CV(folds = list(list(train = 1:300, test = 301:400))),
    CV(folds = 3, groups = rep(1:8, 50)),
    StARS(threshold = 0.1, n_subsamples = 5)
  )
  for (rule in rules) {
    fit <- glassostat(x, rule)
    expect_true(fit$penalty %in% fit$selection$table$penalty)
    expect_equal(bootstrap_network(fit, 2)$n_failed, 0)
  }
})

test_that("serial dependence is detected, unless serial = FALSE", {
  set.seed(1)
  x <- replicate(20, as.numeric(arima.sim(list(ar = 0.7), 300)))
  expect_lt(nrow(glassostat(x)$edges), 2)
  iid_fit <- glassostat(x, Auto(0.2), serial = FALSE)
  expect_gt(nrow(iid_fit$edges), nrow(glassostat(x, serial = FALSE)$edges))
  expect_output(print(bootstrap_network(iid_fit, 2)), "rows")
  expect_output(print(bootstrap_network(glassostat(x), 2)), "blocks")
})

test_that("the S3 methods agree with the fit's fields and with each other", {
  fit <- glassostat(make_chain_data())
  expect_output(print(fit), "5 variables, 4 edges")
  expect_output(print(summary(fit)), "Duality gap")
  expect_setequal(names(coef(fit)), CHAIN_EDGE_NAMES)
  expect_equal(c(AIC(fit), BIC(fit)), c(fit$aic, fit$bic))
  intervals <- confint(fit, names(coef(fit)))
  expect_true(all(intervals[, "2.5 %"] < coef(fit) & coef(fit) < intervals[, "97.5 %"]))
  expect_equal(tidy(fit, conf.int = TRUE)$partial_lower, unname(intervals[, 1]))
  expect_equal(glance(fit)$n_edges, 4)
  expect_equal(igraph::E(igraph::as.igraph(fit))$weight, abs(unname(coef(fit))))
  withr::local_pdf(NULL)
  expect_identical(plot(fit, groups = c(1, 1, 2, 2, 3)), plot(fit))
  expect_length(qgraph::qgraph(fit$partial_correlation)$Edgelist$weight, 4)
})

test_that("a tidy row has the estimate, the interval and the test of one estimator", {
  fit <- glassostat(make_chain_data(), 0.3)
  edges <- tidy(fit, conf.int = TRUE)
  expect_equal(edges$term, names(coef(fit)))
  expect_true(all(edges$conf.low < edges$estimate & edges$estimate < edges$conf.high))
  expect_true(all(edges$ci_lower < edges$precision & edges$precision < edges$ci_upper))
  expect_equal(edges$estimate, edges$partial_correlation)
  expect_false("estimate" %in% names(inference(fit)))
})

test_that("graphs with zero or one edge keep their column types and dimensions", {
  withr::local_pdf(NULL)
  x <- make_chain_data()
  for (fit in list(glassostat(x, 1), glassostat(x[1:2]), glassostat(x[1]))) {
    expect_type(fit$edges$source, "character")
    expect_equal(nrow(plot(fit)), length(fit$variables))
    expect_equal(nrow(refit(fit)$edges), nrow(tidy(fit)))
  }
})

test_that("errors and warnings are classed conditions", {
  x <- make_chain_data()
  expect_error(glassostat(cbind(x, k = 1)), "constant: 'k'", class = "glassostat_value_error")
  expect_error(glassostat(iris), "'Species'.*'setosa'", class = "glassostat_error")
  expect_error(glassostat(cbind(x, day = Sys.Date() + 1:400)), "'day' is not numeric")
  expect_error(glassostat(x[1:3, ], 0), "rank 2", class = "glassostat_no_solution_error")
  expect_error(glassostat(x, cov = cov(x)), class = "glassostat_error")
  expect_warning(glassostat(cbind(x, id = 1:400)), "'id'", class = "glassostat_data_warning")
  expect_warning(glassostat(x, 0.01, max_iter = 1), class = "glassostat_convergence_warning")
  x[7, 2] <- Inf
  expect_error(glassostat(x), "'V2'.*row 7")
})

test_that("the default rule chooses the method, and other penalties use Pearson's", {
  set.seed(1)
  latent <- matrix(rnorm(3000 * 6), 3000) %*% chol(0.7^abs(outer(1:6, 1:6, "-")))
  ratings <- as.data.frame((latent > 0.5) + (latent > 1.2))
  fit <- glassostat(ratings)
  expect_equal(fit$method, "copula")
  expect_equal(nrow(fit$edges), 5)
  expect_match(paste(capture.output(summary(fit)), collapse = " "), 'chose method = "copula"')
  expect_equal(unname(diag(fit$covariance)), unname(diag(cov(ratings))), tolerance = 0.01)
  expect_equal(glassostat(ratings, 0.1)$method, "pearson")
  expect_equal(glassostat(latent / sqrt(rchisq(3000, 3)))$method, "student_t")
})

test_that("a fit states its method, sets a LaTeX table, and labels latent predictability", {
  fit <- glassostat(make_chain_data(), Auto(fdr = 0.1), method = "spearman")
  expect_output(print(fit), "^Graph search: .* target FDR 0.1$")
  expect_output(print(penalized(fit)), "^Graphical lasso: .* penalty")
  code <- toLatex(fit)
  expect_s3_class(code, "Latex")
  expect_equal(length(code) - match("\\endfoot", code) - 1, nrow(fit$edges))
  expect_output(print(centralities(fit)), "latent variables")
})
