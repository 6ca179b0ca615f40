PYTHON ?= python3
ifeq ($(OS),Windows_NT)
BIN := $(CURDIR)/.venv/Scripts
export RETICULATE_PYTHON := $(BIN)/python.exe
else
BIN := $(CURDIR)/.venv/bin
export RETICULATE_PYTHON := $(BIN)/python
export R_LIBS := $(CURDIR)/.cache/r-library$(if $(R_LIBS),:$(R_LIBS))
endif

# One process for each core, but few enough for their memory.
PYTEST := pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-python test-r test-oldest lint lint-r docs vignettes r-package validate bench

demo: .venv/installed
	$(BIN)/python examples/demo.py

# The kernels are compiled first, or else each test process would compile its own copy.
test: .venv/dev
	$(BIN)/python -c "import glassostat; glassostat.compile_kernels()"
	$(MAKE) --no-print-directory --jobs=2 test-python test-r

# The test processes already use every core, and OpenBLAS's idle threads would spin beside them.
# Tests of threads set their own number. test-oldest keeps the threads, but lets idle ones sleep.
test-python test-r: export OPENBLAS_NUM_THREADS := 1
test-oldest: export OPENBLAS_THREAD_TIMEOUT := 4

test-python: .venv/dev
	$(BIN)/$(PYTEST)

test-r: .venv/dev
	@bash r_bridge/tools/check.sh

# The tests that need no R, with every dependency at the lower bound that pyproject.toml declares.
# anndata is tested only here, because it would hold the main environment back to pandas 2.
test-oldest: .cache/oldest/installed
	.cache/oldest/bin/$(PYTEST) -m "not r"

.cache/oldest/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	grep -oE '"[a-z-]+>=[0-9.]+' $< | sed 's/"//; s/>=/==/' >$(@D)/constraints.txt
	$(@D)/bin/pip install -q -c $(@D)/constraints.txt -e ".[test]" anndata
	touch $@

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# lintr resolves the package's own functions in its installed copy.
lint-r: r-package
	Rscript -e 'lints <- lintr::lint_package("r_bridge"); print(lints); quit(status = length(lints) > 0)'

docs: .venv/dev
	$(BIN)/mkdocs build --strict --quiet

# With QUICK=1 they run at a reduced size, and their output is thrown away.
vignettes: .venv/dev r-package
	$(BIN)/python vignettes/render.py $(ONLY)

r-package: .venv/installed
	mkdir -p .cache/r-library
	R CMD INSTALL --no-test-load --library=.cache/r-library r_bridge

# For example: make validate OPTIONS="--claims intervals --seed 7"
validate: .venv/dev
	$(BIN)/python -m validation $(OPTIONS)

BENCHMARKS ?= speed features r_workflow interfaces large_problems worst_cases recovery \
  joint subjects latent_factors posterior counts temporal
export GLASSOFAST_RSCRIPT ?= $(CURDIR)/.cache/glassofast/bin/Rscript

bench: .venv/dev r-package $(GLASSOFAST_RSCRIPT)
	$(BIN)/pip install -q -e ".[bench]"
	for name in $(BENCHMARKS); do \
	  env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks.$$name || exit; \
	done

$(CURDIR)/.cache/glassofast/bin/Rscript:
	micromamba create -q -y -p $(CURDIR)/.cache/glassofast -c conda-forge r-glassofast

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev: .venv/installed
	$(BIN)/pip install -q --no-compile -e ".[dev]"
	if command -v Rscript >/dev/null; then $(BIN)/pip install -q -e ".[r]" || test -z "$$REQUIRE_R"; fi
	touch $@
