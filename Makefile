# Each target sets up the environment that it needs in $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-oldest lint docs bench

demo: $(VENV)/.has-dask
	$(BIN)/posteriori demo

test: $(VENV)/.has-test
	$(BIN)/pytest -q -n auto --dist worksteal

# The tests again, in an environment of their own that has the lowest version of each declared dependency.
test-oldest:
	mkdir -p .venv-oldest
	$(PYTHON) .ci/lowest_versions.py > .venv-oldest/lowest.txt
	$(MAKE) test VENV=.venv-oldest PIP_OPTIONS="--constraint .venv-oldest/lowest.txt"

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-bench
	$(BIN)/python benchmarks/performance.py

docs: $(VENV)/.has-lint
	$(BIN)/mkdocs build --strict

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_OPTIONS) --editable ".[$*]"
	touch $@
