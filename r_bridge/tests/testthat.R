library(testthat)
library(glassostat)

test_check("glassostat")
