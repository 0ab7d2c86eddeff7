# Every target sets up what it needs from Python 3.15 and make. `make help` lists them.

PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(shell command -v python$(PYTHON_VERSION) || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin
CONFIG ?= configs/binding.toml
ARGS ?=

# Stamps: depend on INSTALLED to use hpes, on DEV_INSTALLED to test, lint or benchmark it.
INSTALLED := $(VENV)/.installed
DEV_INSTALLED := $(VENV)/.dev-installed

# Wheels only: compiling NumPy or SciPy takes many minutes, and needs Fortran.
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check \
  --only-binary :all: -c constraints.txt
EXPLAIN_FAILURE := { echo "The install failed. If pip found no matching distribution, that library" \
  "has no wheel for this Python and machine, and hpes never compiles one." \
  "It is tested on Python $(PYTHON_VERSION): make PYTHON=python$(PYTHON_VERSION)" >&2; exit 1; }

.DEFAULT_GOAL := help
.PHONY: help install search test lint

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-20s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

install: $(INSTALLED) ## Install hpes into .venv

search: $(INSTALLED) ## Tune learned binding; or CONFIG=configs/transmission.toml ARGS="--trials 100"
	@$(BIN)/hpes search $(CONFIG) $(ARGS)

# One process more than there are cores, since many tests wait for others.
TEST_JOBS = $(shell $(BIN)/python -c 'import os; print(min(os.process_cpu_count() + 1, 4))')

test: $(DEV_INSTALLED) ## Run the tests
	$(BIN)/pytest -n $(TEST_JOBS) --dist worksteal $(ARGS)

lint: $(DEV_INSTALLED) ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

include $(sort $(wildcard make/*.mk))

IS_RECENT := -c 'import sys; sys.exit(sys.version_info < tuple(map(int, "$(PYTHON_VERSION)".split("."))))'
RECENT_VENV := $(VENV)/.python-$(PYTHON_VERSION)

# Only a folder that is a virtual environment is ever cleared.
$(RECENT_VENV):
	@$(BIN)/python $(IS_RECENT) 2>/dev/null || { \
	  $(PYTHON) $(IS_RECENT) || { echo "hpes needs Python $(PYTHON_VERSION) or newer." \
	    "Name one, as in: make PYTHON=python$(PYTHON_VERSION)" >&2; exit 1; }; \
	  $(PYTHON) -m venv $(if $(wildcard $(VENV)/pyvenv.cfg),--clear) $(VENV); }
	@touch $@

$(INSTALLED): pyproject.toml constraints.txt $(RECENT_VENV)
	@echo "Installing hpes into $(VENV)" >&2
	@$(PIP_INSTALL) -e . || $(EXPLAIN_FAILURE)
	@touch $@

$(DEV_INSTALLED): pyproject.toml constraints.txt $(RECENT_VENV)
	@echo "Installing hpes and its development tools into $(VENV)" >&2
	@$(PIP_INSTALL) -e '.[dev]' || $(EXPLAIN_FAILURE)
	@touch $(INSTALLED) $@
