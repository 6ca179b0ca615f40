# Generated format-4-list-state.rds, with the first version after 0.4.0, whose `state` is a list.
library(glassostat)
x <- sample_rows(simulate_chain(5, 0.6), 120, seed = 1)
rownames(x) <- paste0("row", 1:120)
x$V1[1:9] <- NA
x$V5 <- as.integer(x$V5 > 0)
fits <- list(
  numeric = glassostat(x, 0.1), # its state has R's serialised table
  coded = glassostat(transform(x, V5 = factor(V5)), 0.1)
)
results <- list(fits = fits, bootstrap = bootstrap_network(fits$numeric, 3, seed = 1))
saveRDS(results, "format-4-list-state.rds")
