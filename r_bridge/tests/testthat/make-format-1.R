# Generated format-1.rds. Each later format has a separate file.
library(glassostat)
x <- sample_rows(simulate_chain(4, 0.6), 80, seed = 1)
items <- as.data.frame(lapply(x, cut, c(-Inf, -0.5, 0.5, Inf), ordered_result = TRUE))
items[1:4, 2] <- NA
fits <- list(
  refit(glassostat(cbind(x, batch = c("u", "v")), covariates = "batch"), prune = TRUE),
  glassostat(items, CV(3, groups = rep(1:8, 10)), method = "polychoric"),
  glassostat(cov = cov(x), nobs = 80, penalty = 0.1, penalty_weights = matrix(2, 4, 4))
)
saveRDS(fits, "format-1.rds")
