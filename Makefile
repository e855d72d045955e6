PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-fast lint

demo: .venv/installed
	$(BIN)/race tune studies/quickstart.py

test: .venv/installed
	$(BIN)/pytest -n 3 --dist loadfile

test-fast: .venv/installed
	$(BIN)/pytest -n auto --dist loadfile -m "not slow"

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev,highs,scip]"
	touch $@
