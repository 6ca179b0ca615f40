# Generated format-2.rds, with the first release of that format.
library(glassostat)
x <- sample_rows(simulate_chain(4, 0.6), 80, seed = 1)
incomplete <- transform(x, V1 = replace(V1, 1:9, NA), batch = c("u", "v"))
fits <- list(
  glassostat(incomplete, Auto(0.2), covariates = "batch", serial = TRUE),
  refit(glassostat(round(2 * x), CV(3, seed = 1), method = "polychoric"), prune = TRUE),
  penalized(glassostat(cov = cov(x), nobs = 80))
)
saveRDS(fits, "format-2.rds")
