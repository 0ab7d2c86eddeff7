# Every target sets up what it needs from Python 3.11+ and make. `make help` lists them.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CONFIG ?= configs/binding.toml
ARGS ?=

# Stamps: depend on INSTALLED to use hpes, on DEV_INSTALLED to test, lint or benchmark it.
INSTALLED := $(VENV)/.installed
DEV_INSTALLED := $(VENV)/.dev-installed
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.DEFAULT_GOAL := help
.PHONY: help install search test lint

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-20s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

install: $(INSTALLED) ## Install hpes into .venv

search: $(INSTALLED) ## Tune learned binding; or CONFIG=configs/transmission.toml ARGS="--trials 100"
	@$(BIN)/hpes search $(CONFIG) $(ARGS)

test: $(DEV_INSTALLED) ## Run the tests
	$(BIN)/pytest -n auto --maxprocesses 4 $(ARGS)

lint: $(DEV_INSTALLED) ## Check style and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

include $(sort $(wildcard make/*.mk))

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
	  "hpes needs Python 3.11 or newer: name one, as in make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/python
	$(PIP_INSTALL) -e .
	@touch $@

$(DEV_INSTALLED): pyproject.toml constraints.txt | $(BIN)/python
	$(PIP_INSTALL) -e '.[dev]'
	@touch $(INSTALLED) $@
