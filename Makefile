# `make demo`, `make check` and `make test` need only Python 3.11 or later, and set up the rest in .venv.
PYTHON ?= python3
CONSTRAINTS ?= constraints.txt
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet

.PHONY: demo check test servers lint install constraints

install: .venv/base

demo: .venv/base
	$(BIN)/vedette demo

# About a minute, with no root: the linters, and the tests that start no server and train nothing.
check: lint
	$(BIN)/pytest --quick -n 2 --dist worksteal

test: | $(BIN)/python
	$(MAKE) -j 2 lint servers
	$(BIN)/pytest -n 4 --dist worksteal

servers: | $(BIN)/python
	sh tests/system-packages.sh .venv/servers
	sh tests/home-assistant.sh .venv/servers/home-assistant $(BIN)/python

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pyright -p firmware
	$(BIN)/lint-imports
	sh tests/scripts/check.sh

# A local suffix such as +cpu names one index's build, which others lack.
constraints:
	{ echo '# The tested versions, written by `make constraints`. See CONTRIBUTING.md.'; \
	  $(BIN)/python -m pip freeze --exclude vedette | sed 's/+.*//'; } > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Vedette needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/python
	$(PIP) --editable .
	@touch $@

.venv/dev: pyproject.toml $(CONSTRAINTS) | $(BIN)/python
	$(PIP) $(addprefix --constraint ,$(CONSTRAINTS)) --editable '.[cloud,flash,ray,dev]'
	$(PIP) --upgrade --target .venv/typings 'micropython-esp32-stubs==1.29.*'
	@touch $@ .venv/base
