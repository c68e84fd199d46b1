PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint lab pins

demo: $(READY)
	$(BIN)/kpnb run 00_quickstart

# Most of the tests' time goes to start-up and tiny models, so two processes beat two threads.
test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q --numprocesses 2 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: $(READY)
	PATH="$(CURDIR)/$(BIN):$$PATH" jupyter lab notebooks

# After changing a dependency: empty constraints.txt, delete .venv, and run this.
pins: $(READY)
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "kpnb needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@echo "Installing the dependencies. This takes a few minutes, once."
	$(PIP) torch
	$(PIP) --editable '.[bench,dev,lab]'
	touch $@
