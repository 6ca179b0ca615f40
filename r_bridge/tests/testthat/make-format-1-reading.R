# Generated format-1-reading.rds, with release 0.2.0, from columns that are now parsed differently.
library(glassostat)
x <- sample_rows(simulate_chain(4, 0.6), 80, seed = 1)
fits <- list(
  glassostat(round(2 * x), method = "polychoric"),
  glassostat(cbind(x, dose = c("0,5", "1,5")), covariates = "dose"),
  glassostat(transform(x, V1 = replace(V1, 1:9, NA)))
)
saveRDS(fits, "format-1-reading.rds")
