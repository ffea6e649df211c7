# `make demo` and `make test` need only Python 3.11 or later, and set up the rest in .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet

.PHONY: demo test lint install

install: .venv/base

demo: .venv/base
	$(BIN)/vedette demo

test: lint
	sh tests/system-packages.sh .venv/servers
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pyright -p firmware
	$(BIN)/lint-imports

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Vedette needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/python
	$(PIP) --editable .
	@touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(PIP) --editable '.[cloud,flash,ray,dev]'
	$(PIP) --upgrade --target .venv/typings 'micropython-esp32-stubs==1.29.*'
	@touch $@ .venv/base
