# Generated format-4.rds, with a development version of 0.4.0 that wrote that format.
library(glassostat)
x <- sample_rows(simulate_chain(5, 0.6), 120, seed = 1)
design <- transform(x, V1 = replace(V1, 1:9, NA), batch = c("u", "v"), w = 1:3, school = 1:40)
subject <- rep(1:6, each = 20)
fits <- list(
  glassostat(design, covariates = "batch", weights = "w", clusters = "school"),
  glassostat(~ V1 + V2 + V3 | V4, data = round(x), method = "copula"),
  glassostat(x, method = "student_t"),
  glassostat(round(20 * exp(x)), method = "counts"),
  glassostat(x, clusters = subject, cluster_level = "within"),
  glassostat(cov = cov(x), nobs = 120, penalty = EBIC()),
  glassostat(x, hidden = 1)
)
results <- list(
  fits = fits,
  joint = glassostat_joint(x, design$batch),
  neighborhoods = neighborhoods(x, 0.2),
  temporal = glassostat_temporal(x, subject = subject),
  posterior = suppressWarnings(sample_posterior(glassostat(x), 20, n_chains = 2, seed = 1)),
  bootstrap = bootstrap_network(fits[[1]], 3, seed = 1)
)
saveRDS(results, "format-4.rds")
