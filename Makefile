PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test test-fast lint

demo: $(VENV)/.core
	@$(BIN)/donegate demo

test: $(VENV)/.dev
	$(BIN)/python -m pytest -q -n auto --dist worksteal

test-fast: $(VENV)/.dev
	$(BIN)/python -m pytest -q -n auto --dist worksteal --fast

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

$(VENV)/.core: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	@touch $@

$(VENV)/.dev: $(VENV)/.core
	$(BIN)/python -m pip install -q -e ".[dev]"
	@touch $@
