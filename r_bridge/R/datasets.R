#' The example data of the manual
#'
#' Six answers of 944 respondents to the 1996 American National Election Study. The data are in the
#' public domain, and are read from the Python package statsmodels.
#'
#' @return A data frame. `party` (0 to 6) and `views` (1 to 7) run from left to right. `vote` is 0
#'   for Clinton and 1 for Dole. `age` is in years, and `educ` (1 to 7) and `income` (1 to 24) are
#'   ordinal.
#' @examples
#' head(load_voters())
#' @export
load_voters <- function() call_python("load_voters")
