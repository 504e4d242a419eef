# Each target sets up the environment that it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench

demo: .venv/.has-dask
	$(BIN)/posteriori demo

test: .venv/.has-test
	$(BIN)/pytest -q -n auto --dist worksteal

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.has-bench
	$(BIN)/python benchmarks/performance.py

docs: .venv/.has-lint
	$(BIN)/mkdocs build --strict

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
