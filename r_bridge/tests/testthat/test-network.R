test_that("centralities match qgraph's, and communities match the population's", {
  fit <- glassostat(make_community_data(), "ebic")
  actual <- centralities(fit, split(1:12, TRUE_COMMUNITIES))
  expected <- qgraph::centrality(fit$partial_correlation - diag(12))
  expect_equal(actual$strength, unname(expected$OutDegree))
  expect_equal(actual$expected_influence, unname(expected$OutExpectedInfluence))
  expect_equal(2 * actual$betweenness, unname(expected$Betweenness))
  expect_equal(actual$closeness, unname(expected$Closeness))
  is_bridge <- outer(TRUE_COMMUNITIES, TRUE_COMMUNITIES, "!=")
  expect_equal(actual$bridge_strength, unname(rowSums(abs(as.matrix(fit)) * is_bridge)))
  expect_equal(unname(communities(fit)), TRUE_COMMUNITIES)
  expect_named(redundant_items(fit), c("source", "target", "overlap"))
})

test_that("serialised bootstrap batches merge, and the result supports tests and plots", {
  fit <- glassostat(make_community_data())
  get_first_edge <- function(adjacency) c(first = adjacency[1, 2])
  run_batch <- function(seed) bootstrap_network(fit, 6, statistic = get_first_edge, seed = seed)
  merged <- run_batch(1) + unserialize(serialize(run_batch(2), NULL))
  edge_draws <- subset(draws(merged), source == "V1" & target == "V2")
  expect_equal(merged$statistic$first[edge_draws$resample], edge_draws$partial_correlation)
  expect_equal(nrow(merged$statistic), 12)
  expect_equal(communities(merged)$stability, rep(1, 12))
  degrees <- subset(centralities(merged), centrality == "degree")
  expect_equal(degrees$estimate, centralities(fit)$degree)
  expect_equal(nrow(difference_test(merged, "strength")), 66)
  expect_error(run_batch(1) + run_batch(1), "own seed")
  withr::local_pdf(NULL)
  tests <- difference_test(merged, top = 30)
  is_significant <- plot(tests)
  expect_equal(sum(is_significant, na.rm = TRUE), 2 * sum(tests$significant))
  sorted_strength <- sort(centralities(fit)$strength, decreasing = TRUE)
  expect_equal(unname(plot_centrality(merged)[, 1]), sorted_strength)
  expect_equal(plot_centrality(merged, "bridge_strength"), plot_centrality(fit, "bridge_strength"))
  expect_equal(rownames(plot_matrix(fit, rep(1:2, 6)))[1:2], c("V1", "V3"))
})

test_that("compare_groups accepts labels or tables, with paired and clustered rows", {
  x <- make_chain_data(600)
  men <- x[1:300, ]
  women <- x[301:600, 5:1]
  run_comparison <- function(...) compare_groups(..., n_permutations = 19, seed = 1)
  expect_equal(run_comparison(men, women), run_comparison(x, rep(c("men", "women"), each = 300)))
  waves <- cbind(x, wave = rep(1:3, each = 200), id = 1:200, school = 1:20)
  comparison <- run_comparison(
    waves, "wave",
    paired = "id", clusters = "school", centrality = "degree"
  )
  expect_equal(sapply(comparison$fits, nobs), c(`1` = 200, `2` = 200, `3` = 200))
  expect_equal(comparison$centrality[["2"]], centralities(comparison$fits[[2]])$degree)
  circles <- capture_shapes(plot(comparison))$circles
  expect_length(circles$y, 15)
  expect_equal(circles$y[1:5], circles$y[11:15])
  withr::with_pdf(NULL, expect_identical(plot(comparison, "edges"), comparison))
})
