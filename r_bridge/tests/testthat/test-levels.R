test_that("each cluster level has its own network, and pooling them warns", {
  person <- rep(1:100, each = 4)
  x <- transform(make_chain_data(), V1 = -V1) + make_chain_data(500)[400 + person, ]
  x$person <- person
  within <- glassostat(x, clusters = "person", cluster_level = "within")
  deviations <- sapply(x[1:5], function(column) column - ave(column, person))
  expect_equal(diag(within$covariance), colSums(deviations^2) / 300, tolerance = 1e-6)
  expect_lt(coef(within)[["V1 -- V2"]], 0)
  between <- update(within, cluster_level = "between")
  expect_gt(coef(between)[["V1 -- V2"]], 0)
  expect_warning(glassostat(x, clusters = "person"), 'cluster_level = "within"')
  expect_error(predict(between), 'not available with cluster_level = "between"')
})
