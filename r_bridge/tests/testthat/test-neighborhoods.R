test_that("the network functions use the coefficients as edge weights", {
  withr::local_pdf(NULL)
  network <- neighborhoods(make_chain_data(), 0.2)
  expected <- (network$coefficients + t(network$coefficients)) / 2
  expect_equal(as.matrix(network), expected)
  expect_equal(plot_matrix(network), expected)
  expect_equal(centralities(network)$strength, unname(rowSums(abs(expected))))
  expect_equal(unname(qgraph::centrality(network)$OutDegree), centralities(network)$strength)
  expect_equal(plot_centrality(network, "degree")[, 1], c(V2 = 2, V3 = 2, V4 = 2, V1 = 1, V5 = 1))
  expect_named(communities(network), network$variables)
  expect_equal(nrow(redundant_items(network, 0.5)), 0)
  expect_equal(igraph::E(igraph::as.igraph(network))$distance, 1 / network$edges$coefficient)
  expect_equal(as.data.frame(network), network$edges)
  expect_output(print(network), "Neighbourhood selection")
})

test_that("neighbourhoods are drawn alone, or beside a fit", {
  x <- make_chain_data()
  network <- neighborhoods(x, 0.2)
  weights <- network$edges$coefficient
  shapes <- capture_shapes(plot(network, groups = "communities", threshold = weights[2]))
  expect_equal(count_drawn_edges(shapes), 2)
  shapes <- capture_shapes(plot_fits(list(network, glassostat(x)), size = "strength"))
  expect_equal(count_drawn_edges(shapes), 8)
  expect_error(capture_shapes(plot(network, rings = TRUE)), "[Pp]redictability")
})

test_that("neighbourhoods can be resampled", {
  withr::local_pdf(NULL)
  network <- neighborhoods(make_chain_data(), 0.2)
  stability <- plot(bootstrap_network(network, 6, statistic = function(w) w["V1", "V2"]))
  edge_draws <- subset(draws(stability), source == "V1" & target == "V2")
  expect_equal(stability$statistic$statistic, edge_draws$coefficient)
  expect_equal(tidy(stability)$estimate[1:4], network$edges$coefficient)
  expect_equal(plot_centrality(stability), plot_centrality(network))
  expect_equal(dim(plot(difference_test(stability, top = 3))), c(3, 3))
  stability_batch <- bootstrap_network(network, 2, statistic = function(w) w["V1", "V2"])
  expect_equal((stability + stability_batch)$n_resamples, 8)
  expect_gt(plot(case_dropping(network, 20, seed = 1))$cs_coefficient[["edges"]], 0.5)
})

test_that("neighbourhoods can be saved, and are rejected where a precision matrix is required", {
  network <- neighborhoods(make_chain_data(), 0.2, "and")
  file <- withr::local_tempfile()
  expect_identical(load_fit(save_fit(network, file, data = TRUE)), network)
  expect_identical(load_fit(save_fit(network, file))$coefficients, network$coefficients)
  expect_error(inference(network), "got glassostat_neighborhoods", class = "glassostat_type_error")
})

test_that("neighbourhoods from release 0.3.0 print and tidy", {
  fields <- neighborhoods(make_chain_data(), 0.2)[c("edges", "coefficients", "penalty", "rule")]
  stored <- structure(fields, class = c("glassostat_neighborhoods", "glassostat_record"))
  expect_output(print(stored), "coefficients")
  expect_equal(tidy(stored)$estimate, fields$edges$coefficient)
  expect_equal(glance(stored)$rule, "or")
  for (analyze in list(plot, centralities, igraph::as.igraph, plot_matrix)) {
    expect_error(analyze(stored), "no `state`", class = "glassostat_value_error")
  }
})
