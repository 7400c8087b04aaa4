# Each target sets up what it needs in $(VENV). Pass Snakemake's arguments as ARGS="...".
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# CI and the benchmarks need dlib, which PyPI has as source only, and Firefox's driver.
CONDA_ENV = .ci/env/main
CONDA ?= $(shell command -v micromamba || command -v conda)

.PHONY: run test lint bench models slurm

run: $(VENV)/.base
	$(BIN)/python -m nonlex run $(ARGS)

test: $(VENV)/.test
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m pytest -n auto --dist worksteal $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports
	$(BIN)/python -m snakemake --lint

bench: | $(CONDA_ENV)
	$(MAKE) VENV=$(CONDA_ENV) $(CONDA_ENV)/.oracles
	$(CONDA_ENV)/bin/python -m benchmarks $(ARGS)

models: $(VENV)/.recipes
	$(BIN)/python -m recipes ../shared $(ARGS)

slurm: $(VENV)/.slurm
	PATH="$(abspath $(BIN)):$$PATH" tests/workflow/slurm.sh $(ARGS)

$(CONDA_ENV):
	@test -n "$(CONDA)" || { echo "Install micromamba or conda: dlib comes from conda-forge."; exit 1; }
	$(CONDA) create --yes --quiet --prefix "$(CURDIR)/$@" --override-channels \
		--channel conda-forge python=3.11 'dlib=*=cpu*' geckodriver pip

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "nonlex needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q src
	touch $@

$(addprefix $(VENV)/.,test lint oracles recipes slurm): $(VENV)/.%: $(VENV)/.base
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
