fit <- glassostat(make_community_data())

test_that("plot applies its options, and rejects invalid ones", {
  capture_nodes <- function(...) lapply(capture_shapes(plot(fit, ...))$circles, utils::head, 12)
  colors <- capture_nodes(groups = "communities")$color
  expect_equal(match(colors, unique(colors)), TRUE_COMMUNITIES)
  expect_equal(capture_nodes(groups = split(1:12, TRUE_COMMUNITIES))$color, colors)
  expect_length(unique(capture_nodes(groups = 1:12)$color), 12)
  expect_equal(rank(capture_nodes(size = "strength")$radius), rank(centralities(fit)$strength))
  expect_length(capture_shapes(plot(fit, rings = TRUE))$polygons$count, 24)
  expect_equal(sum(capture_shapes(plot(fit, labels = 2))$texts$text %in% fit$variables), 2)
  shapes <- capture_shapes(plot(fit, threshold = max(coef(fit)), isolates = FALSE, main = "Title"))
  expect_equal(c(count_drawn_edges(shapes), length(shapes$circles$x)), c(1, 2))
  expect_true("Title" %in% shapes$texts$text)
  expect_equal(sd(rowSums(withr::with_pdf(NULL, plot(fit, layout = "circle"))^2)), 0)
  expect_error(capture_nodes(groups = 1:5), "5 values for 12")
})

test_that("nodes and radius select a subset or a neighbourhood", {
  withr::local_pdf(NULL)
  chain <- glassostat(make_chain_data())
  list_drawn_nodes <- function(...) rownames(stats::na.omit(plot(chain, ...)))
  expect_equal(list_drawn_nodes(nodes = "V1"), c("V1", "V2"))
  expect_equal(list_drawn_nodes(nodes = 1, radius = 2), c("V1", "V2", "V3"))
  expect_equal(list_drawn_nodes(nodes = c("V5", "V2")), c("V2", "V5"))
  expect_equal(list_drawn_nodes(nodes = 1:5 > 3), c("V4", "V5"))
  expect_error(plot(chain, nodes = "V9"), "got V9", class = "glassostat_value_error")
  expect_error(plot(chain, radius = 1), "requires nodes", class = "glassostat_value_error")
  expect_error(plot(chain, layout = plot(chain, nodes = "V1")), "no position for")
})

test_that("long labels stay in the figure, and overlap no other label", {
  x <- sample_rows(simulate_chain(20, 0.5), 400, seed = 1)
  colnames(x) <- paste0("abcdefgh", 11:30)
  texts <- capture_shapes(plot(glassostat(x)))$texts
  k <- texts$text %in% colnames(x)
  expect_equal(sum(k), 20)
  size <- min(texts$size[k])
  expect_gte(size, 6)
  width <- withr::with_pdf(NULL, 72 * strwidth(colnames(x)[1], "inches")) * size / 12
  expect_true(all(texts$x[k] > width / 2 & texts$x[k] < 7 * 72 - width / 2))
  expect_false(any(dist(texts$x[k]) < width & dist(texts$y[k]) < size))
})

test_that("qgraph's arguments make it draw the same nodes in the same layout", {
  layout <- withr::with_pdf(NULL, plot(fit))
  graph <- capture_graphs(plot(fit, groups = "communities", rings = TRUE, shape = "square"))[[1]]
  nodes <- graph$graphAttributes$Nodes
  expect_equal(unique(nodes$shape), "square")
  expect_equal(unlist(nodes$pie), centralities(fit)$predictability)
  expect_equal(match(nodes$color, get_group_colors(3)), TRUE_COMMUNITIES)
  expect_equal(diag(cor(graph$layout, layout)), c(1, 1))
  expect_error(capture_graphs(plot(fit, colour = "red")), "argument colour")
})

test_that("a dot chart counts the rows that it omits", {
  pairs <- data.frame(selected = c(TRUE, TRUE, TRUE, FALSE))
  expected <- "Not drawn: 2 of 4 pairs, with 1 of the graph's 3 edges"
  expect_equal(attr(select_top_rows(pairs, 2), "note"), expected)
  expect_identical(select_top_rows(pairs, NULL), pairs)
})
