test_that("citation() has the release's year and version", {
  reference <- utils::citation("glassostat")
  expect_match(reference$year, "^20[0-9]{2}$")
  expect_equal(reference$note, paste("Version", utils::packageVersion("glassostat")))
})
