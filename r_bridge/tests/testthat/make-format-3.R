# Generated format-3.rds and format-3.glassostat, with the first release of that format.
library(glassostat)
x <- sample_rows(simulate_chain(6, 0.6), 120, seed = 1)
design <- transform(x, V1 = replace(V1, 1:9, NA), batch = c("u", "v"), w = 1:3, school = 1:40)
fits <- list(
  glassostat(design, covariates = "batch", weights = "w", clusters = "school"),
  refit(glassostat(round(2 * x), CV(3, seed = 1), method = "polychoric"), prune = TRUE),
  glassostat(cov = cov(x), nobs = 120, penalty = EBIC()),
  glassostat(x, hidden = 1),
  glassostat(x, 0.1, hidden_penalty = 0.1)
)
joint <- list(glassostat_joint(x, design$batch), glassostat_joint(x, design$batch, 0.1, 0.1))
results <- list(fits = fits, joint = joint, bootstrap = bootstrap_network(fits[[1]], 3, seed = 1))
saveRDS(results, "format-3.rds")
save_fit(glassostat(x, Rate(), method = "kendall"), "format-3.glassostat")
