PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test test-fast test-minimum test-windows lint

demo: $(VENV)/.core
	@$(BIN)/donegate demo

test: $(VENV)/.dev
	$(BIN)/python -m pytest -q -n auto --dist worksteal

test-fast: $(VENV)/.dev
	$(BIN)/python -m pytest -q -n auto --dist worksteal --fast

# The adapters and the gate, with each dependency at the lowest version that pyproject.toml allows.
EXTRAS := claude-agent-sdk documents jsonschema langchain langgraph mcp openai-agents otel \
	pydantic-ai smolagents
test-minimum: $(VENV)/.dev
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(VENV)-minimum
	$(BIN)/uv pip install -q --python $(VENV)-minimum --resolution lowest-direct \
		-r pyproject.toml $(EXTRAS:%=--extra %) 'opentelemetry-sdk>=1.20' 'pytest>=8'
	$(BIN)/uv pip install -q --python $(VENV)-minimum -e . anthropic hypothesis pytest-xdist
	$(VENV)-minimum/bin/python -m pytest -q -n auto --dist worksteal tests/integrations \
		$(patsubst %,tests/gate/test_%.py,answers gate journal telemetry)

# Needs Wine and micromamba. ARGS go to pytest.
test-windows: $(VENV)/.dev
	.ci/windows $(ARGS)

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
