#!/usr/bin/env bash
# Builds the R package and runs R CMD check, which runs its examples and tests.
set -euo pipefail
package_directory=$(cd "$(dirname "$0")/.." && pwd)

skip_check() {
  echo "The R package's tests did NOT run: $1."
  test -z "${REQUIRE_R:-}"
  exit
}
command -v Rscript >/dev/null || skip_check "R is not installed"
missing_packages=$(Rscript -e '
  required <- c("codetools", "generics", "igraph", "qgraph", "reticulate", "testthat", "withr")
  cat(setdiff(required, rownames(installed.packages())))')
test -z "$missing_packages" || skip_check "R lacks the packages $missing_packages"

build_directory=$(mktemp -d)
trap 'rm -rf "$build_directory"' EXIT
cd "$build_directory"
# An empty local repository keeps the check off the network.
mkdir -p repository/src/contrib
touch repository/src/contrib/PACKAGES
echo "options(repos = c(CRAN = 'file://$build_directory/repository'))" >profile
# Tests that need a suggested package skip without it, unless R is required.
if [ -z "${REQUIRE_R:-}" ]; then
  export _R_CHECK_FORCE_SUGGESTS_=false
else
  expected_skips="SKIP 0 |"
fi
# The build runs the vignette, so the check need not run it again.
build_options=
check_options=--no-vignettes
if ! Rscript -e 'stopifnot(rmarkdown::pandoc_available())' 2>/dev/null; then
  echo "The R package's vignette was NOT checked: it needs rmarkdown and pandoc."
  test -z "${REQUIRE_R:-}"
  build_options=--no-build-vignettes
  check_options=--ignore-vignettes
fi
R CMD build $build_options "$package_directory" >/dev/null
# With any inst/doc, the check warns unless it finds qpdf. The package has no PDF to compress.
R_PROFILE_USER=$build_directory/profile R_QPDF=true \
  _R_CHECK_CRAN_INCOMING_=false _R_CHECK_SYSTEM_CLOCK_=false \
  R CMD check --as-cran --no-manual $check_options glassostat_*.tar.gz
test_report=glassostat.Rcheck/tests/testthat.Rout
sed -n '/^\[ FAIL/,$p' $test_report
grep -qF "[ FAIL 0 | WARN 0 | ${expected_skips:-}" $test_report
! grep -E '^Status:.*(WARNING|ERROR)' glassostat.Rcheck/00check.log
