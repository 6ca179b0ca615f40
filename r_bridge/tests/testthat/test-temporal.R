# Twelve subjects, in each of whom a raises the next value of b.
make_diary <- function(effect = 0.6) {
  withr::local_seed(1)
  diary <- expand.grid(beep = 1:8, day = 1:5, id = 1:12)
  values <- matrix(stats::rnorm(3 * nrow(diary)), ncol = 3, dimnames = list(NULL, letters[1:3]))
  values[-1, "b"] <- values[-1, "b"] + effect * values[-nrow(values), "a"]
  values[, "c"] <- stats::filter(values[, "c"], 0.5, "recursive")
  cbind(diary, values + matrix(stats::rnorm(36), 12)[diary$id, ])
}

diary <- make_diary()
fit <- glassostat_temporal(diary, "id", "day", "beep")

test_that("a temporal fit has directed effects, whatever the rows' order and the times' class", {
  expect_setequal(tidy(fit$temporal)$term, c("a -> b", "c -> c"))
  expect_s3_class(fit$contemporaneous, "glassostat")
  expect_output(print(fit), "Subjects: +12")
  expect_equal(tidy(fit)$estimate[1], fit$temporal$edges$coefficient[1])

  shuffled <- diary[sample(nrow(diary)), ]
  shuffled$day <- as.Date("2024-01-01") + shuffled$day
  shuffled$beep <- as.difftime(90 * shuffled$beep, units = "mins")
  other <- glassostat_temporal(
    ~ a + b + c, "id", "day", "beep",
    data = shuffled, interval = as.difftime(1.5, units = "hours")
  )
  expect_equal(other$temporal$edges, fit$temporal$edges)
  expect_equal(predict(other, shuffled), predict(fit)[rownames(shuffled), ], ignore_attr = TRUE)
  expect_error(glassostat_temporal(diary, "id", time = "beep"), "duplicates.*give day")
})

test_that("a temporal network has directed centralities, matrices and plots", {
  weights <- as.matrix(fit$temporal)
  expect_equal(weights["b", "a"], 0)
  table <- centralities(fit$temporal)
  expect_equal(table["a", "out_strength"], weights["a", "b"])
  expect_equal(table$self_loop, unname(diag(weights)))
  expect_true(igraph::is_directed(igraph::as.igraph(fit$temporal)))
  expect_equal(capture_shapes(plot(fit))$polygons$count, c(3, 3)) # two arrowheads
  edges <- capture_graphs(plot(fit, border.width = 2))[[1]]$Edgelist
  expect_setequal(paste(edges$from, edges$to), c("1 2", "3 3"))
  expect_true(all(edges$directed))
})

test_that("a temporal fit has intervals, subjects, forecasts, a bootstrap and a file", {
  tests <- inference(fit)
  expect_equal(tests$qvalue, stats::p.adjust(tests$pvalue, "BH"))
  subject <- subject_networks(fit, 3)[["3"]]
  expect_equal(subject$mean, colMeans(diary[diary$id == 3, letters[1:3]]))
  expect_equal(nrow(centralities(subject$contemporaneous)), 3)
  expect_equal(dim(forecast(fit, 2)), c(12 * 2 * 3, 6))

  stability <- bootstrap_network(fit, 3)
  expect_equal(tidy(stability)$inclusion[1], 1)
  expect_true("out_strength" %in% centralities(stability$temporal)$centrality)
  expect_error(bootstrap_network(fit$temporal), class = "glassostat_type_error")

  loaded <- load_fit(save_fit(fit, withr::local_tempfile()))
  expect_equal(loaded$temporal$edges, fit$temporal$edges)
  expect_equal(dim(predict(loaded, diary[1:5, ])), c(5, 3))
  expect_error(subject_networks(loaded), "data = TRUE")
})

test_that("compare_temporal finds the effect that differs", {
  other <- transform(make_diary(effect = 0), id = id + 12)
  both <- cbind(rbind(diary, other), arm = rep(c("x", "y"), each = nrow(diary)))
  comparison <- compare_temporal(both, "arm", "id", "day", "beep")
  expect_lt(comparison$pvalue, 0.01)
  expect_equal(tidy(comparison)$term[1], "a -> b")
})
