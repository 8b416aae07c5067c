# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv-lowest/bin

# These runs compile every kernel again, so they take only the tests that can tell them something.
BOUNDS_TESTS := tests/test_tour.py tests/engine/test_cox.py tests/utility/test_scores.py
LOWEST_TESTS := $(BOUNDS_TESTS) tests/runtime tests/data/test_files.py tests/data/test_formats.py \
	tests/data/test_studies.py tests/cli/test_trouble.py tests/results/test_saving.py tests/app/test_hosting.py

# The tests already keep both cores busy, and idle BLAS threads would spin on them.
test-app test-library test-long kernels test-bounds test-lowest test-r: export OPENBLAS_NUM_THREADS := 1

.PHONY: demo app test test-app test-library test-long kernels test-bounds test-lowest test-released test-r lint docs

demo: .venv/core
	$(BIN)/bayesift demo

app: .venv/all
	$(BIN)/bayesift app

# The browser's tests spend much of their time waiting, so the others run beside them and give way to them.
test: kernels
	$(MAKE) --jobs 2 --output-sync --keep-going test-app test-library

test-app:
	$(BIN)/pytest -q --durations 5 -m "not long" tests/app

# In the order of their names, the files that come last are short, so both workers end together.
test-library:
	nice $(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder --durations 10 -m "not long" \
		--ignore tests/app --ignore tests/test_tour.py

test-long: kernels
	$(BIN)/pytest -q -n 2 --dist loadfile -m long

# One process compiles the kernels first. Otherwise each worker would compile them all.
kernels: .venv/dev
	$(BIN)/pytest -q tests/test_tour.py

# An overrun aborts the process, which would lose its message if pytest held the file descriptors.
test-bounds: .venv/dev
	BAYESIFT_BOUNDSCHECK=1 $(BIN)/pytest -q --capture=sys $(BOUNDS_TESTS)

# It checks bounds too, which spares CI a third compilation.
test-lowest: .venv-lowest/installed
	BAYESIFT_BOUNDSCHECK=1 $(LOWEST)/pytest -q --capture=sys --disable-warnings $(LOWEST_TESTS)

test-released: .venv/dev
	$(BIN)/pytest -q tests/released_docs.py

# R CMD check, which runs the package's tests, must end without so much as a note. It is given an empty repository,
# since it would otherwise look one up on the network. Then the examples in the package's page are run.
test-r: export RETICULATE_PYTHON := $(CURDIR)/$(BIN)/python
test-r: export LC_ALL := C.UTF-8
test-r: kernels
	rm -rf .r-check && mkdir -p .r-check/src/contrib && touch .r-check/src/contrib/PACKAGES
	cd .r-check && echo 'options(repos = c(CRAN = "file://$(CURDIR)/.r-check"))' > .Rprofile && R CMD build ../r
	cd .r-check && R_PROFILE_USER=$(CURDIR)/.r-check/.Rprofile _R_CHECK_TESTS_NLINES_=0 R CMD check --no-manual bayesift_*.tar.gz
	grep -qx 'Status: OK' .r-check/bayesift.Rcheck/00check.log
	cd .r-check && sed -n '/^```r$$/,/^```$$/{/^```/!p;}' ../docs/coming-from-r.md > page.R
	cd .r-check && R_LIBS=bayesift.Rcheck Rscript page.R > page.txt

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/python .ci/structure.py

docs: .venv/dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict --quiet

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/all: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[all]"
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable ".[all]" --group dev
	touch $@

# The lowest version that pyproject.toml allows of each dependency, and today's test tools.
.venv-lowest/installed: .venv/dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --quiet --python .venv-lowest --resolution lowest-direct --editable ".[all]"
	$(BIN)/uv pip install --quiet --python .venv-lowest --group test
	touch $@
