PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint requirements.lock
# All but alfworld, which compiles for minutes and brings in GPL code.
EXTRAS := anthropic encryption google local mcp otel postgres semantic server temporal

.PHONY: demo test lint lock

demo: .venv/.demo
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/demo/demo.sh

test: lint
	@$(BIN)/python -m compileall -q src
	$(BIN)/pytest -q -rfEs --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache_win32
	$(BIN)/lint-imports

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 $(addprefix --extra ,$(EXTRAS)) --group dev \
		--no-header --no-annotate pyproject.toml --output-file requirements.lock

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/.demo: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable '.[local]' ruff
	@touch $@

.venv/.test: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable . --requirements pyproject.toml $(addprefix --extra ,$(EXTRAS)) --group dev
	@touch $@ .venv/.demo
