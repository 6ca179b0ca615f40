# Makes the tests' Python the default environment, and an empty one both ./.venv and VIRTUAL_ENV.
# Returns the executable of the empty one.
set_up_environments <- function(env = parent.frame()) {
  data_directory <- withr::local_tempdir(.local_envir = env)
  withr::local_envvar(R_USER_DATA_DIR = data_directory, .local_envir = env)
  dir.create(dirname(get_default_virtualenv()), recursive = TRUE)
  python <- reticulate::py_config()$python
  file.symlink(dirname(dirname(python)), get_default_virtualenv())

  withr::local_dir(withr::local_tempdir(.local_envir = env), .local_envir = env)
  system2(python, c("-m", "venv", "--without-pip", ".venv"))
  withr::local_envvar(VIRTUAL_ENV = normalizePath(".venv"), .local_envir = env)
  get_python_executable(normalizePath(".venv"))
}

FIT_CODE <- "tryCatch(cat(nobs(glassostat(swiss, 0.2))), error = function(e) cat(e$message))"

test_that("the default environment takes precedence over VIRTUAL_ENV and ./.venv", {
  skip_on_os("windows")
  set_up_environments()
  code <- c(FIT_CODE, "cat(Sys.getenv('RETICULATE_PYTHON'))")
  expect_equal(run_in_subprocess(code, python = NA), "47")
})

test_that("use_python and RETICULATE_PYTHON take precedence over the default environment", {
  skip_on_os("windows")
  empty_python <- set_up_environments()
  use_code <- sprintf("reticulate::use_python('%s', required = TRUE)", empty_python)
  outputs <- list(
    run_in_subprocess(c(use_code, FIT_CODE), python = NA),
    run_in_subprocess(FIT_CODE, python = empty_python)
  )
  for (output in outputs) {
    expect_match(output, paste("reticulate is using", empty_python), fixed = TRUE, all = FALSE)
  }
})
